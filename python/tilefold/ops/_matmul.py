"""matmul and matmul_reduce."""

from collections.abc import Callable, Sequence

from tilefold.formula import TracedArray
from tilefold.formula._array import choose_product_type
from tilefold.formula._products import HALVES
from tilefold.language._dtypes import float32
from tilefold.ops import _reductions
from tilefold.ops._checks import read_array
from tilefold.ops._dispatch import Array, op

_NAME = "matmul_reduce"

#: Those with one float for a result.
KINDS: dict[str, Callable[[Array, int], Array]] = {
    "sum": _reductions.sum,
    "mean": _reductions.mean,
    "prod": _reductions.prod,
    "abssum": _reductions.l1_norm,
    "sumsquare": _reductions.sum_square,
    "l2": _reductions.l2_norm,
    "logsum": _reductions.log_sum,
    "logsumexp": _reductions.logsumexp,
    "max": _reductions.amax,
    "min": _reductions.amin,
    "absmax": lambda x, dim: (_reductions.amax if x.shape[dim] else _reductions.sum)(abs(x), dim),
}


@op
def matmul(a: Array, b: Array) -> Array:
    """`a @ b`, as in NumPy."""
    return read_array("matmul", "a", a) @ read_array("matmul", "b", b)


def _check(a: TracedArray, b: TracedArray, bias: TracedArray | None, kinds: Sequence[str]) -> None:
    if isinstance(kinds, str) or not (
        isinstance(kinds, Sequence) and all(isinstance(kind, str) for kind in kinds)
    ):
        raise TypeError(
            f"{_NAME}: expected a sequence of kinds, such as ('mean', 'max'), found {kinds!r}"
        )
    types = choose_product_type(a, a), choose_product_type(b, b)
    if types[0] != types[1] or types[0] not in HALVES:
        raise TypeError(
            f"{_NAME}: expected two arrays of float16 or of bfloat16, "
            f"found {a.element_type} and {b.element_type}"
        )
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(
            f"{_NAME}: expected shapes (M, K) and (K, N), found {a.shape} and {b.shape}"
        )
    if bias is not None and not read_array(_NAME, "bias", bias).element_type.is_float:
        raise TypeError(f"{_NAME}: expected a floating-point bias, found {bias.element_type}")
    if bias is not None and bias.shape != b.shape[1:]:
        raise ValueError(f"{_NAME}: expected a bias of shape {b.shape[1:]}, found {bias.shape}")
    for kind in kinds:
        if kind not in KINDS:
            raise ValueError(f"{_NAME}: unknown kind {kind!r}; expected one of {', '.join(KINDS)}")
        if kind in ("max", "min") and b.shape[1] == 0:
            raise ValueError(f"{_NAME}: a row of no elements has no {kind}")


@op
def matmul_reduce(
    a: Array, b: Array, reductions: Sequence[str], bias: Array | None = None
) -> tuple[Array, tuple[Array, ...]]:
    """`a @ b + bias`, and a float32 statistic of each of its rows for each kind in `reductions`.

    The statistics are those of the float32 accumulator, before the product is rounded.
    """
    _check(read_array(_NAME, "a", a), read_array(_NAME, "b", b), bias, reductions)
    product = a @ b
    wide = product.astype(float32)
    wide = wide if bias is None else wide + bias.astype(float32)
    return wide.astype(product.element_type), tuple(KINDS[kind](wide, 1) for kind in reductions)
