"""matmul_reduce."""

from collections.abc import Sequence
from typing import Any

from tilefold._arrays import allocate_like
from tilefold.formula._declarations import Declaration
from tilefold.formula._kernels import get_kernel
from tilefold.formula._libraries import ArrayType, is_float
from tilefold.formula._plan import Call
from tilefold.ops._dispatch import Array, find_call
from tilefold.ops._matmul_kernel import KINDS, Matmul, Operand, write_program
from tilefold.ops._matmul_tiling import choose_tiling

_NAME = "matmul_reduce"


def check_operands(
    a: ArrayType, b: ArrayType, bias: ArrayType | None, kinds: Sequence[str]
) -> None:
    if a.dtype != b.dtype or a.dtype not in ("float16", "bfloat16"):
        raise TypeError(
            f"{_NAME}: expected two arrays of float16 or of bfloat16, found {a.dtype} and {b.dtype}"
        )
    if len(a.shape) != 2 or len(b.shape) != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(
            f"{_NAME}: expected shapes (M, K) and (K, N), found {a.shape} and {b.shape}"
        )
    if bias and not is_float(bias.dtype):
        raise TypeError(f"{_NAME}: expected a floating-point bias, found {bias.dtype}")
    if bias and bias.shape != b.shape[1:]:
        raise ValueError(f"{_NAME}: expected a bias of shape {b.shape[1:]}, found {bias.shape}")
    for kind in kinds:
        if kind not in KINDS:
            raise ValueError(f"{_NAME}: unknown kind {kind!r}; expected one of {', '.join(KINDS)}")
        if kind in ("max", "min") and b.shape[1] == 0:
            raise ValueError(f"{_NAME}: a row of no elements has no {kind}")


def _describe(array: ArrayType, shape: tuple[int | str, ...], name: str) -> Operand:
    """A kernel copies along an array's rows, so it takes a column-major one transposed."""
    assert array.strides is not None
    if array.is_contiguous:
        return Operand(Declaration(array.dtype, shape))
    is_transposed = array.strides[0] == 1 and array.strides[1] > 1
    step = -1 if is_transposed else 1
    inner = 1 if array.strides[::step][1] == 1 else f"{name}_step"
    return Operand(Declaration(array.dtype, shape[::step], (f"{name}_pitch", inner)), is_transposed)


def prepare_launch(types: tuple[ArrayType, ArrayType, ArrayType | None], *kinds: str) -> Call:
    a, b, bias = types
    check_operands(a, b, bias, kinds)
    library = a.library
    copied = (a.strides is None, b.strides is None, bias is not None and not bias.is_contiguous)
    if any(copied):

        def call_on_copies(*arrays: Any) -> Any:
            pairs = zip(arrays, copied, strict=True)
            a, b, bias = (library.make_contiguous(x) if copies else x for x, copies in pairs)
            return find_call(prepare_launch, a, (b, bias), *kinds)(a, b, bias)

        return call_on_copies

    (m, k), n = a.shape, b.shape[1]
    left, right = _describe(a, ("m", k), "a"), _describe(b, (k, n), "b")
    op = Matmul(left, right, n, k, bias.dtype if bias else None, kinds, choose_tiling(m, n, k))
    # The compiler cannot see that slabs cover the product, and would clear one that it allocated.
    makes_product, dtype = op.tiling.keeps_a, a.dtype
    kernel = get_kernel(write_program, op, range(-1 if makes_product else -2, 0))

    def call(a: Any, b: Any, bias: Any) -> Any:
        a = library.permute(a, (1, 0)) if left.is_transposed else a
        b = library.permute(b, (1, 0)) if right.is_transposed else b
        bias = b if bias is None else bias
        if makes_product:
            product = allocate_like(a, (m, n), dtype)
            statistics = kernel(a, b, bias, product)
        else:
            product, statistics = kernel(a, b, bias)
        return product, tuple(statistics[row] for row in range(len(kinds)))

    return call


def _prepare(types: tuple[ArrayType, ArrayType, ArrayType | None], *kinds: str) -> Call:
    if not any(each and each.context for each in types):
        return prepare_launch(types, *kinds)
    from tilefold.torch._matmul import prepare_watched

    return prepare_watched(types, *kinds)


def matmul_reduce(
    a: Array, b: Array, reductions: Sequence[str], bias: Array | None = None
) -> tuple[Array, tuple[Array, ...]]:
    """`a @ b + bias`, and a float32 statistic of each of its rows for each kind in `reductions`.

    The statistics are those of the float32 accumulator, before the product is rounded.
    """
    if isinstance(reductions, str) or not (
        isinstance(reductions, Sequence) and all(isinstance(kind, str) for kind in reductions)
    ):
        raise TypeError(
            f"{_NAME}: expected a sequence of kinds, such as ('mean', 'max'), found {reductions!r}"
        )
    if b is None:  # To `find_call`, that is an array that was left out.
        raise TypeError(f"{_NAME}: expected a NumPy, PyTorch or CuPy array, found NoneType")
    product, statistics = find_call(_prepare, a, (b, bias), *reductions)(a, b, bias)
    return product, statistics
