"""What `Kernel.get_profiler` returns."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tilefold._devices import choose_device, find_device_of
from tilefold._parameter import KernelParam
from tilefold.profiler._compare import Tolerances
from tilefold.profiler._runs import (
    check_written,
    collect_results,
    compare_results,
    count_unwritten,
    detach,
    get_input_params,
)
from tilefold.profiler._supply import TensorSupplyType, make_array
from tilefold.profiler._timing import do_bench

if TYPE_CHECKING:
    from tilefold._kernel import Kernel


class Profiler:
    """Checks and times a kernel, on inputs that it makes up unless `input_tensors` gives them.

    It makes them on the GPU, if PyTorch or CuPy has one and the kernel may run there.
    """

    __module__ = "tilefold.profiler"

    def __init__(self, kernel: "Kernel", supply_type: TensorSupplyType) -> None:
        if not isinstance(supply_type, TensorSupplyType):
            raise TypeError(f"expected a TensorSupplyType, got {supply_type!r}")
        self.func = kernel
        self.supply_type = supply_type

    def __call__(self, *args: Any) -> Any:
        return self.func(*args)

    def assert_allclose(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        atol: float | None = None,
        rtol: float = 1e-2,
        max_mismatched_ratio: float | None = None,
    ) -> None:
        """Raise `AssertionError` unless the kernel's results are close to the reference's.

        The results are the outputs. For a kernel that has none they are the arrays that it writes,
        which the reference either returns or writes too. An expected result of None is skipped.
        docs/guide/tuning.md describes the default tolerances.
        """
        inputs = self._get_inputs() if input_tensors is None else input_tensors
        expected = collect_results(self.func, inputs, reference_program)
        actual = collect_results(self.func, inputs)
        check_written(self.func, count_unwritten(self.func, inputs), expected, max_mismatched_ratio)
        compare_results(self.func, actual, expected, Tolerances(rtol, atol, max_mismatched_ratio))

    def manual_assert_close(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        manual_check_prog: Callable[[list[Any], list[Any]], object] | None = None,
    ) -> None:
        """Call `manual_check_prog` with a list of the kernel's results and the reference's."""
        if manual_check_prog is None:
            raise TypeError("manual_assert_close needs a manual_check_prog")
        inputs = self._get_inputs() if input_tensors is None else input_tensors
        actual = collect_results(self.func, inputs)
        manual_check_prog(actual, collect_results(self.func, inputs, reference_program))

    def assert_consistent(self, repeat: int = 10) -> None:
        """Raise `AssertionError` unless `repeat` more runs give the results of the first."""
        inputs = self._get_inputs()
        first = collect_results(self.func, inputs)
        for _ in range(repeat):
            again = collect_results(self.func, inputs)
            compare_results(self.func, again, first, Tolerances(1e-5, 1e-8, 0))

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        """Return what `func`, or else the kernel, gives for made-up inputs."""
        return (func or self.func)(*self._get_inputs())

    def do_bench(
        self,
        func: Callable[..., Any] | None = None,
        warmup: float = 25,
        rep: float = 100,
        n_warmup: int = 0,
        n_repeat: int = 0,
        input_tensors: Sequence[Any] | None = None,
        backend: str = "event",
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        dynamic_symbolic_constraints: Mapping[str, int] | None = None,
        device: object = None,
        early_stop_baseline: float | None = None,
    ) -> Any:
        """Return the milliseconds of `func`, or else the kernel, as `tilefold.do_bench` does.

        `dynamic_symbolic_constraints` gives made-up inputs their run-time extents, by name.
        """
        target = func or self.func
        if input_tensors is None:
            input_tensors = self._get_inputs(False, dynamic_symbolic_constraints)
        if target is self.func:
            input_tensors = list(map(detach, input_tensors))
        return do_bench(
            lambda: target(*input_tensors),
            *(warmup, rep, n_warmup, n_repeat, quantiles, backend, return_mode),
            device=find_device_of(input_tensors) if device is None else device,
            early_stop_baseline=early_stop_baseline,
        )

    # Programs written for TileLang call the next two, in spite of their names.

    def _get_params(self, with_output: bool = False) -> list[KernelParam]:
        return list(self.func.params) if with_output else get_input_params(self.func)

    def _get_inputs(
        self,
        with_output: bool = False,
        dynamic_symbolic_constraints: Mapping[str, int] | None = None,
    ) -> list[Any]:
        device, extents = choose_device(*self.func._backends), dynamic_symbolic_constraints or {}
        params = self._get_params(with_output)
        return [make_array(param, self.supply_type, device, extents) for param in params]
