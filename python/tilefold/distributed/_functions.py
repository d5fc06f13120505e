"""The public functions of plain shards. Their arguments mean what they do in `tilefold.ops`."""

from collections.abc import Sequence
from typing import Any, Protocol

from tilefold.distributed._losses import prepare_cross_entropy
from tilefold.distributed._normalizations import prepare_group_norm, prepare_norm, prepare_softmax
from tilefold.distributed._operation import Operation, Tensors, run_on_shards
from tilefold.distributed._reducers import prepare_reducer
from tilefold.distributed._reductions import OTHER_KINDS, prepare_reduction
from tilefold.distributed._scans import prepare_recurrence, prepare_scan
from tilefold.distributed._selection import prepare_topk
from tilefold.language import Reducer
from tilefold.ops._kinds import REDUCTIONS
from tilefold.ops._reductions import Dims
from tilefold.ops._segments import _OTHER_NAMES


class _Reduce(Protocol):
    def __call__(
        self,
        x: Any,
        dim: Dims = None,
        keepdim: bool = False,
        dtype: Any = None,
        *,
        group: Any = None,
    ) -> Any: ...


class _Spread(Protocol):
    def __call__(
        self,
        x: Any,
        dim: Dims = None,
        keepdim: bool = False,
        dtype: Any = None,
        *,
        correction: int = 1,
        group: Any = None,
    ) -> Any: ...


class _Scan(Protocol):
    def __call__(
        self,
        x: Any,
        dim: int = -1,
        reverse: bool = False,
        exclusive: bool = False,
        dtype: Any = None,
        *,
        group: Any = None,
    ) -> Any: ...


def _name(function: Any, name: str, gives: str) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`ops.{name}` of the ranks' shards, joined along `dim`. {gives}"


_WHOLE, _SHARD = "Every rank gets the result.", "A rank gets its shard of the result."


def _define_reduction(name: str) -> _Reduce:
    def function(
        x: Any, dim: Dims = None, keepdim: bool = False, dtype: Any = None, *, group: Any = None
    ) -> Any:
        return run_on_shards(
            prepare_reduction, name, group, x=x, dim=dim, keepdim=keepdim, dtype=dtype
        )

    _name(function, name, _WHOLE)
    return function


def _define_spread(name: str) -> _Spread:
    def function(
        x: Any,
        dim: Dims = None,
        keepdim: bool = False,
        dtype: Any = None,
        *,
        correction: int = 1,
        group: Any = None,
    ) -> Any:
        options = {"dim": dim, "keepdim": keepdim, "dtype": dtype, "correction": correction}
        return run_on_shards(prepare_reduction, name, group, x=x, **options)

    _name(function, name, _WHOLE)
    return function


def _define_scan(name: str) -> _Scan:
    def function(
        x: Any,
        dim: int = -1,
        reverse: bool = False,
        exclusive: bool = False,
        dtype: Any = None,
        *,
        group: Any = None,
    ) -> Any:
        options = {"dim": dim, "reverse": reverse, "exclusive": exclusive, "dtype": dtype}
        return run_on_shards(prepare_scan, name, group, x=x, **options)

    _name(function, name, _SHARD)
    return function


sum = _define_reduction("sum")
mean = _define_reduction("mean")
amax = _define_reduction("amax")
amin = _define_reduction("amin")
prod = _define_reduction("prod")
l1_norm = _define_reduction("l1_norm")
l2_norm = _define_reduction("l2_norm")
sum_square = _define_reduction("sum_square")
log_sum = _define_reduction("log_sum")
logsumexp = _define_reduction("logsumexp")
argmax = _define_reduction("argmax")
argmin = _define_reduction("argmin")
any = _define_reduction("any")
all = _define_reduction("all")
var = _define_spread("var")
std = _define_spread("std")
var_mean = _define_spread("var_mean")
cumsum = _define_scan("cumsum")
cumprod = _define_scan("cumprod")
logcumsumexp = _define_scan("logcumsumexp")
cummax = _define_scan("cummax")
cummin = _define_scan("cummin")


def _prepare_kind(name: str, x: Any, kind: Any, **options: Any) -> tuple[Operation, Tensors]:
    if isinstance(kind, Reducer):
        return prepare_reducer(name, x, kind, **options)
    kinds = (*REDUCTIONS, *OTHER_KINDS)
    if not isinstance(kind, str) or _OTHER_NAMES.get(kind, kind) not in kinds:
        error = ValueError if isinstance(kind, str) else TypeError
        raise error(f"{name}: expected a T.Reducer or one of {', '.join(kinds)}, found {kind!r}")
    return prepare_reduction(_OTHER_NAMES.get(kind, kind), x, **options)


def reduce(
    x: Any,
    kind: str | Reducer,
    dim: int = -1,
    keepdim: bool = False,
    dtype: Any = None,
    *,
    shard_lengths: Sequence[int] | None = None,
    group: Any = None,
) -> Any:
    """Reduce by the name of a kind, or by a `T.Reducer`, whose sources `x` may hold in a tuple."""
    options = {"kind": kind, "dim": dim, "keepdim": keepdim, "dtype": dtype}
    return run_on_shards(_prepare_kind, "reduce", group, shard_lengths, x=x, **options)


def scan(
    x: Any,
    reducer: Reducer,
    dim: int = -1,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: Any = None,
    *,
    shard_lengths: Sequence[int] | None = None,
    group: Any = None,
) -> Any:
    """Scan by a `T.Reducer`, whose sources `x` may hold in a tuple."""
    options = {"dim": dim, "reverse": reverse, "exclusive": exclusive, "dtype": dtype}
    return run_on_shards(
        prepare_reducer, "scan", group, shard_lengths, x=x, reducer=reducer, **options
    )


def linear_recurrence(
    a: Any, b: Any, dim: int = -1, *, initial: Any = None, reverse: bool = False, group: Any = None
) -> Any:
    """`h[t] = a[t] * h[t - 1] + b[t]`, continued from shard to shard. `initial` is whole."""
    options = {"dim": dim, "initial": initial, "reverse": reverse}
    return run_on_shards(prepare_recurrence, "linear_recurrence", group, a=a, b=b, **options)


def softmax(x: Any, dim: int = -1, dtype: Any = None, *, group: Any = None) -> Any:
    """This rank's shard of the softmax along a sharded `dim`."""
    return run_on_shards(prepare_softmax, "softmax", group, x=x, dim=dim, dtype=dtype)


def log_softmax(x: Any, dim: int = -1, dtype: Any = None, *, group: Any = None) -> Any:
    """This rank's shard of the logarithm of the softmax along a sharded `dim`."""
    return run_on_shards(prepare_softmax, "log_softmax", group, x=x, dim=dim, dtype=dtype)


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    residual: Any = None,
    group: Any = None,
) -> Any:
    """A layer norm of sharded rows. `weight`, `bias` and `residual` are cut as `x` is."""
    arrays = {"x": x, "weight": weight, "bias": bias, "residual": residual}
    return run_on_shards(prepare_norm, "layer_norm", group, **arrays, eps=eps)


def rms_norm(
    x: Any, weight: Any = None, eps: float = 1e-5, *, residual: Any = None, group: Any = None
) -> Any:
    """An RMS norm of sharded rows. `weight` and `residual` are cut as `x` is."""
    arrays = {"x": x, "weight": weight, "residual": residual}
    return run_on_shards(prepare_norm, "rms_norm", group, **arrays, eps=eps)


def group_norm(
    x: Any,
    groups: int,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    group: Any = None,
) -> Any:
    """A group norm of (N, C, ...), which is sharded after C. `weight` and `bias` are whole."""
    arrays = {"x": x, "weight": weight, "bias": bias}
    return run_on_shards(prepare_group_norm, "group_norm", group, **arrays, groups=groups, eps=eps)


def topk(x: Any, k: int, dim: int = -1, largest: bool = True, *, group: Any = None) -> Any:
    """The `k` largest elements of all shards, or smallest, and their positions in the whole row."""
    return run_on_shards(prepare_topk, "topk", group, x=x, k=k, dim=dim, largest=largest)


def cross_entropy(
    logits: Any,
    target: Any,
    *,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    shard_lengths: Sequence[int] | None = None,
    group: Any = None,
) -> Any:
    """The loss of logits whose classes are sharded.

    Labels count over all classes, and every rank has them. Probabilities are cut as the logits are,
    and `weight` may be cut or whole.
    """
    arrays = {"logits": logits, "target": target, "weight": weight}
    options = {
        "ignore_index": ignore_index,
        "reduction": reduction,
        "label_smoothing": label_smoothing,
    }
    return run_on_shards(
        prepare_cross_entropy, "cross_entropy", group, shard_lengths, **arrays, **options
    )
