"""The reductions. Every rank gets the whole result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tilefold import ops
from tilefold.distributed._exchange import Exchange
from tilefold.distributed._operation import Operation, Tensors
from tilefold.distributed._states import (
    States,
    as_gradient,
    as_scalar,
    drop,
    fill_state,
    fold,
    fold_moments,
    get_ends,
    get_first,
    is_empty,
    merge,
    merge_moments,
    require,
    widened,
)
from tilefold.formula import TracedArray
from tilefold.formula._folds import record
from tilefold.formula._graph import Reduction
from tilefold.language._dtypes import DType, float64, get_limits, int64, widen
from tilefold.ops._checks import choose_float_dtype, read_array, read_correction, read_flag
from tilefold.ops._dispatch import Array, op
from tilefold.ops._kinds import _choose_operands, _read_reduced_dims
from tilefold.ops._reductions import _freeze
from tilefold.torch.gradients._elementwise import get_sign

#: The dialect's kind that reduces a shard, and the one that merges the states.
_KINDS = {
    **dict.fromkeys(["sum", "mean", "log_sum"], ("sum", "sum")),
    **dict.fromkeys(["sum_square", "l2_norm"], ("sumsquare", "sum")),
    **dict.fromkeys(["amax", "absmax"], ("max", "max")),
    **{x: (x, x) for x in ("prod", "logsumexp", "any", "all", "bitand", "bitor", "bitxor")},
    "amin": ("min", "min"),
    "l1_norm": ("abssum", "sum"),
}
#: The kinds that `ops` has no function for, and the elements that they take.
OTHER_KINDS = {"absmax": "floats", **dict.fromkeys(["bitand", "bitor", "bitxor"], "integers")}
#: Those of a `_Reduction`.
_Fields = tuple[str, tuple[int, ...], str, bool]
#: No distance from it overflows.
_LARGEST_PIVOT = 2.0**100
_NO_ELEMENT = "there is no element in any shard"


@dataclass(frozen=True)
class _Reduction(Operation):
    keepdim: bool

    def _finish(self, result: Array) -> Array:
        return (result if self.keepdim else drop(result, self.dims)).astype(self.dtype)

    def _restore_dims(self, gradient: Array, x: Array) -> Array:
        shape = [1 if at in self.dims else size for at, size in enumerate(x.shape)]
        return widened(gradient).reshape(shape)

    def _choose_state_type(self, x: Array) -> DType:
        dtype = DType(self.dtype)
        return float64 if dtype.is_float and x.element_type is float64 else widen(dtype)


@dataclass(frozen=True)
class Fold(_Reduction):
    """Its state is one value, and an element's gradient follows from the merged one."""

    def forward(self, exchange: Exchange, x: Any) -> tuple[Tensors, Tensors]:
        result, statistic = self._merge(exchange.gather(self._summarize, x))
        # Where the gradient takes only the shape, an element is enough to keep.
        is_linear = self.name in ("sum", "mean", "log_sum") and x.requires_grad
        return [result], [x.new_empty(()).expand(x.shape) if is_linear else x, statistic]

    def _read(self, x: Array) -> Array:
        if self.name in OTHER_KINDS:
            return abs(x) if self.name == "absmax" else x
        return TracedArray(_choose_operands(x, self.name, self.dtype).source)

    def _summarize(self, x: Array) -> list[Array]:
        kind = _KINDS[self.name][0]
        dtype = None if kind in ("max", "min", "any", "all") else self._choose_state_type(x)
        return [fold(kind, self._read(x), self.dims, dtype)]

    @op
    def _merge(self, states: States) -> tuple[Array, Array]:
        result = statistic = merge(_KINDS[self.name][1], *states.open())
        count = merge("sum", states.get_lengths())
        match self.name:
            case "mean":
                result = statistic / (statistic := count.astype(statistic.element_type))
            case "log_sum":
                result = ops.log(statistic)
            case "l2_norm":
                result = statistic = ops.sqrt(statistic)
            case "amax" | "amin":
                result = require(result, count > 0, f"{self.name}: {_NO_ELEMENT}")
            case "absmax":
                result = ops.maximum(result, 0)
        return self._finish(result), statistic if DType(self.dtype).is_float else None

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        return [self._derive(*gradients, *saved)]

    @op
    def _derive(self, gradient: Array, x: Array, statistic: Array) -> Array:
        g, wide = self._restore_dims(gradient, x), x.astype(statistic.element_type)
        match self.name:
            case "mean" | "log_sum":
                g = g / statistic
            case "l1_norm":
                g = g * get_sign(wide)
            case "sum_square":
                g = 2 * g * wide
            case "l2_norm":
                g = g * ops.where(statistic == 0, 0, wide / statistic)
            case "logsumexp":
                g = g * ops.exp(wide - statistic)
        return as_gradient(g, x)


@dataclass(frozen=True)
class Extreme(Fold):
    """The ties of all ranks share the gradient."""

    gathers_backward = True

    def get_least_length(self) -> int:
        return int(self.name != "absmax")

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        x, extreme = saved
        ties = exchange.gather(self._count_ties, x, extreme)
        return [self._share(gradients[0], x, extreme, ties)]

    def _count_ties(self, x: Array, extreme: Array) -> list[Array]:
        return [fold("sum", (self._read(x) == extreme).astype(int64), self.dims)]

    @op
    def _share(self, gradient: Array, x: Array, extreme: Array, ties: States) -> Array:
        g = self._restore_dims(gradient, x) / merge("sum", *ties.open())
        g = g * (self._read(x) == extreme)
        return as_gradient(g * get_sign(widened(x)) if self.name == "absmax" else g, x)


@dataclass(frozen=True)
class Product(Fold):
    """An element's gradient is the product of the others, also where it is 0 itself."""

    gathers_backward = True

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        return [self._divide(gradients[0], saved[0], exchange.gather(self._skip_zeros, saved[0]))]

    def _skip_zeros(self, x: Array) -> list[Array]:
        others = ops.where(x == 0, 1, x.astype(self._choose_state_type(x)))
        return [fold("prod", others, self.dims), fold("sum", (x == 0).astype(int64), self.dims)]

    @op
    def _divide(self, gradient: Array, x: Array, states: States) -> Array:
        products, zeros = states.open()
        others = merge("prod", products) / ops.where(x == 0, 1, x.astype(products.element_type))
        is_alone = merge("sum", zeros) == (x == 0).astype(int64)
        return as_gradient(self._restore_dims(gradient, x) * ops.where(is_alone, others, 0), x)


@dataclass(frozen=True)
class Moments(_Reduction):
    """`var`, `std` and `var_mean`."""

    correction: int

    def forward(self, exchange: Exchange, x: Any) -> tuple[Tensors, Tensors]:
        results, statistics = self._merge(exchange.gather(self._summarize, x))
        return results, [x, *statistics]

    def _summarize(self, x: Array) -> list[Array]:
        # A large mean has too few bits to tell how the shards differ. Distances have enough.
        dtype = self._choose_state_type(x)
        pivot = get_first(x, self.dims).astype(dtype)
        pivot = ops.where(abs(pivot) < _LARGEST_PIVOT, pivot, 0)
        return [pivot, *fold_moments(x.astype(dtype) - pivot, self.dims, dtype)]

    @op
    def _merge(self, states: States) -> tuple[list[Array], list[Array]]:
        count, mean, squares = merge_moments(states.get_lengths(), *states.open())
        freedom = ops.maximum(count - self.correction, 0)
        results, slope = [squares / freedom, mean], 2 / freedom
        if self.name == "std":
            root = ops.sqrt(results[0])
            results, slope = [root], ops.where(root == 0, 0, 1 / (freedom * root))
        results = results if self.name == "var_mean" else results[:1]
        statistics = [x.astype(states.parts[0].element_type) for x in (mean, slope, count)]
        return list(map(self._finish, results)), statistics

    def backward(
        self, exchange: Exchange, needs: Sequence[bool], gradients: Tensors, saved: Tensors
    ) -> Tensors:
        return [self._derive(gradients, *saved)]

    @op
    def _derive(
        self, gradients: Tensors, x: Array, mean: Array, slope: Array, count: Array
    ) -> Array:
        of_spread, *of_mean = (self._restore_dims(each, x) for each in gradients)
        # A variance that is not used may be NaN, as that of one element is.
        g = of_spread * (ops.where(of_spread == 0, 0, slope) if of_mean else slope)
        g = g * (x.astype(mean.element_type) - mean)
        return as_gradient(g + of_mean[0] / count if of_mean else g, x)


@dataclass(frozen=True)
class Position(_Reduction):
    """`argmax` and `argmin`."""

    #: The extents of the whole array along `dims`, but for the first.
    inner: tuple[int, ...]
    #: Where the shard starts along each, if the ranks cut more than the first.
    origin: tuple[int, ...] = field(default=(), repr=False)

    def get_least_length(self) -> int:
        return 1

    def forward(self, exchange: Exchange, x: Any) -> tuple[Tensors, Tensors]:
        return [self._merge(exchange.gather(self._summarize, x))], []

    def _summarize(self, x: Array) -> list[Array]:
        dtype, dims = widen(x.element_type), self.dims
        kept = [1 if at in dims else size for at, size in enumerate(x.shape)]
        if is_empty(x, dims):
            last = get_ends(dtype)[self.name == "argmin"]
            return [fill_state(x, dims, last, dtype), fill_state(x, dims, 0, int64)]
        source, dims = (x, dims) if dims else (x[None], (0,))
        keeps_nan = ("nan_propagate",) * dtype.is_float
        reduction = Reduction("fold", self.name, dims, (int64, dtype), (), keeps_nan)
        rows = [dim for at, dim in enumerate(source.node.dims) if at not in dims]
        position, value = map(TracedArray, record(reduction, [widened(source).node], rows))
        return [value.reshape(kept), self._place(position, x).reshape(kept)]

    def _place(self, position: Array, x: Array) -> Array:
        """Return a position in the shard as one in the whole array, if the origin is known."""
        if not self.origin:
            return position
        placed, stride = 0, 1
        for at, start, extent in zip(
            self.dims[::-1], self.origin[::-1], (*self.inner[::-1], 1), strict=True
        ):
            size = as_scalar(x.shape[at])
            placed = placed + (position % size + as_scalar(start)) * as_scalar(stride)
            position, stride = position // size, stride * extent
        return placed

    @op
    def _merge(self, states: States) -> Array:
        values, positions = states.open()
        positions = positions if self.origin else positions + states.get_starts()
        extreme = fold(self.name.removeprefix("arg"), values, [0])
        wins = (states.get_lengths() > 0) & ((values == extreme) | (values != values))
        none = get_limits(int64)[1]
        first = merge("min", ops.where(wins, positions, none))
        first = require(first, first != none, f"{self.name}: {_NO_ELEMENT}")
        if (dtype := DType(self.dtype)).bits < 64:
            message = f"{self.name}: {dtype} cannot hold a position"
            first = require(first, first <= get_limits(dtype)[1], message)
        return self._finish(first)


@op
def _read(x: Array, name: str, dtype: Any, dim: Any, keepdim: Any) -> _Fields:
    source = read_array(name, "x", x).element_type
    if name in ("var", "std", "var_mean"):
        dtype = choose_float_dtype(name, str(source), dtype)
    elif name not in OTHER_KINDS:
        dtype = str(_choose_operands(x, name, dtype).dtype)
    elif source.is_float != (OTHER_KINDS[name] == "floats"):
        raise TypeError(f"{name}: expected {OTHER_KINDS[name]}, found {source}")
    elif dtype is not None:
        raise TypeError(f"{name}: it keeps the type of its elements, and takes no dtype")
    dims, keepdim = _read_reduced_dims(x, name, dim), read_flag(name, "keepdim", keepdim)
    return name, dims, dtype or str(source), keepdim


def prepare_reduction(
    name: str, x: Any, dim: Any, keepdim: Any, dtype: Any, correction: Any = 1
) -> tuple[Operation, Tensors]:
    fields: _Fields = _read(x, name, dtype, _freeze(name, dim), keepdim)
    if name in ("var", "std", "var_mean"):
        return Moments(*fields, read_correction(name, correction)), [x]
    if name in ("argmax", "argmin"):
        return Position(*fields, tuple(int(x.shape[at]) for at in fields[1][1:])), [x]
    classes = {"prod": Product, **dict.fromkeys(["amax", "amin", "absmax"], Extreme)}
    return classes.get(name, Fold)(*fields), [x]
