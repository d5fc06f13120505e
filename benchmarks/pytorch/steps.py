"""A workload's forward and backward pass, the bytes that they must move, and their check."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from benchmarks.reference import Call, WrongResultError, as_tuple
from benchmarks.workloads.cases import FORWARD
from benchmarks.workloads.functions import FUNCTIONS
from benchmarks.workloads.reference import make_inputs, widen

_BY_NAME = {workload.name: workload for workload in FORWARD}
#: The arguments that training must read again, where that is not the first one, once.
_REREADS = {"batch_norm_relu_train": (0, 0, 0, 0), "distill_train": (0, 1)}
# What f32 arithmetic may lose, as a share of a result's norm.
_LEAST_TOLERANCE = 2**-15


class Step:
    """Its tensors are the function's arguments and, in training, a gradient for each result."""

    def __init__(self, name: str) -> None:
        self._workload = _BY_NAME[name]
        self.function = FUNCTIONS[self._workload.formula.__name__]
        self._trains = name.endswith("_train")
        self._rereads = _REREADS.get(name, (0,)) if self._trains else ()
        self._count = len(self._workload.list_operands(self._workload.shape))

    def make_tensors(self, device: str) -> list[Tensor]:
        """They are small on the CPU."""
        shape = self._workload.small_shape if device == "cpu" else self._workload.shape
        tensors = make_inputs(self._workload, shape, device)
        if self.function is FUNCTIONS["batch_norm_relu"]:
            tensors[0] = tensors[0].movedim(-1, 1)  # Channels-last.
        if self._trains:
            # With the inputs' seed, a gradient would equal the first of them.
            torch.manual_seed(1)
            tensors += map(torch.randn_like, as_tuple(self.function(*tensors)))
        return tensors

    def run(self, function: Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        """Return the results, and then the arguments' gradients."""
        if not self._trains:
            return as_tuple(function(*tensors))
        inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors[: self._count]]
        results, leaves = as_tuple(function(*inputs)), [x for x in inputs if x.requires_grad]
        gradients = torch.autograd.grad(results, leaves, tensors[self._count :], allow_unused=True)
        return tuple(each.detach() for each in (*results, *gradients) if each is not None)

    def count_traffic(self, tensors: Sequence[Tensor]) -> tuple[int, int]:
        """Return the bytes read and written. The operands of a sum share one gradient."""
        read = [*tensors, *(tensors[at] for at in self._rereads)]
        written = {each.untyped_storage(): each for each in self.run(self.function, *tensors)}
        return sum(each.nbytes for each in read), sum(each.nbytes for each in written.values())


def _measure_error(actual: Tensor, exact: Tensor) -> list[float]:
    """The relative error of the whole, and that of the worst element."""
    norm, error = torch.linalg.vector_norm, actual.double() - exact
    return [float(norm(error, order) / norm(exact, order)) for order in (2, math.inf)]


class Reference:
    """A result may lie twice as far from float64 as eager PyTorch's does, and a rounding more."""

    def __init__(self, step: Step, tensors: Sequence[Tensor]) -> None:
        self._exact = step.run(step.function, *widen(tensors))
        eager = step.run(step.function, *tensors)
        self._types = [(each.dtype, each.shape) for each in eager]
        self._errors = list(map(_measure_error, eager, self._exact))

    def check(self, results: Sequence[Tensor]) -> None:
        if (types := [(each.dtype, each.shape) for each in results]) != self._types:
            raise WrongResultError(f"expected results of {self._types}, got {types}")
        for index, (actual, exact) in enumerate(zip(results, self._exact, strict=True)):
            rounding = max(torch.finfo(actual.dtype).eps / 2, _LEAST_TOLERANCE)
            for error, eager in zip(
                _measure_error(actual, exact), self._errors[index], strict=True
            ):
                if not error <= 2 * eager + rounding:
                    raise WrongResultError(
                        f"result {index} is off by {error:.2g}, and eager PyTorch's by {eager:.2g}"
                    )
