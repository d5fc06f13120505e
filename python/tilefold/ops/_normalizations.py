"""softmax, log_softmax, layer_norm and rms_norm."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from tilefold._arrays import MAX_RANK, allocate_like
from tilefold.ops._checks import choose_float_dtype, read_dims
from tilefold.ops._declarations import declare, name_extents
from tilefold.ops._dispatch import Array, Call, dispatch, find_call, get_kernel
from tilefold.ops._formulas import FORMULAS
from tilefold.ops._libraries import ArrayType, is_float
from tilefold.ops._row_kernels import RowOp, write_program
from tilefold.ops._row_tiling import choose_dynamic_dims, choose_tiling
from tilefold.ops._whole import WholeOp, prepare_allocating


def _prepare_rows(
    x: ArrayType, name: str, axis: int, dtype: str, vectors: tuple[str | None, ...] = ()
) -> Call:
    """The call takes the input, and then a norm's weight, bias and eps."""
    if axis > 1 and x.is_contiguous:
        # With one dimension that counts rows, no batch or sequence length changes the kernel.
        merged, shape = x.merge_leading(axis), x.shape
        on_rows = _prepare_rows(merged, name, 1, dtype, vectors)

        def call_on_rows(x: Any, *others: Any) -> Any:
            rows = x.reshape(merged.shape)
            # The input stands in for a weight or a bias that is missing.
            return on_rows(rows, *[rows if each is x else each for each in others]).reshape(shape)

        return call_on_rows
    formula = FORMULAS[name]
    compute_dtype = "float64" if "float64" in (x.dtype, dtype) else "float32"
    pads = formula.can_pad(x.dtype)
    tiling = choose_tiling(x, axis, compute_dtype, pads=pads)
    declared = declare(x, name_extents(x.shape, choose_dynamic_dims(x, axis, tiling, pads=pads)))
    op = RowOp(name, declared, axis, dtype, compute_dtype, tiling, vectors)
    kernel = get_kernel(write_program, op, range(-1, 0))
    if tiling.is_resident:
        return kernel

    summary = WholeOp(name, formula.kind, (axis,), compute_dtype, keepdim=True)
    summarize = prepare_allocating(x, summary._replace(results=formula.statistics))

    def call(x: Any, *others: Any) -> Any:
        found = summarize(x)
        return kernel(x, *(found if isinstance(found, list) else [found, found]), *others)

    return call


def _prepare_softmax(x: ArrayType, name: str, dim: Any, requested: Any) -> Call:
    library, shape = x.library, x.shape
    (axis,) = read_dims(name, (dim,), len(shape)) or (0,)
    dtype = choose_float_dtype(name, x.dtype, requested)
    if 0 in shape:
        return lambda x: allocate_like(x, shape, dtype)
    if x.strides is None:
        return lambda x: dispatch(_prepare_softmax, library.make_contiguous(x), name, axis, dtype)
    # Tiles that span the merged trailing dimensions read longer runs.
    if not 0 < len(shape) <= MAX_RANK or (x.is_contiguous and len(shape) > axis + 2):
        groups = (shape[:axis], shape[axis : axis + 1], shape[axis + 1 :])
        merged = tuple(map(math.prod, groups))
        return lambda x: dispatch(_prepare_softmax, x.reshape(merged), name, 1, dtype).reshape(
            shape
        )
    return _prepare_rows(x, name, axis, dtype)


def softmax(x: Array, dim: int = -1, dtype: Any = None) -> Array:
    """The exponentials along `dim`, scaled to add up to 1."""
    return dispatch(_prepare_softmax, x, "softmax", dim, dtype)


def log_softmax(x: Array, dim: int = -1, dtype: Any = None) -> Array:
    """The logarithm of the softmax, which stays finite where the softmax underflows."""
    return dispatch(_prepare_softmax, x, "log_softmax", dim, dtype)


def _check_norm(x: ArrayType, vectors: Sequence[ArrayType], name: str) -> int:
    """Return the number of trailing dimensions that make a row."""
    for array in (x, *vectors):
        if not is_float(array.dtype):
            raise TypeError(f"{name}: expected a floating-point type, found {array.dtype}")
    if not x.shape:
        raise ValueError(f"{name}: expected an array of rank 1 or more, found rank 0")
    count = max(len(vectors[0].shape), 1) if vectors else 1
    for vector in vectors:
        if vector.shape != x.shape[-count:]:
            raise ValueError(
                f"{name}: expected a weight or bias of shape {x.shape[-count:]}, as the input's "
                f"{x.shape} ends, found {vector.shape}"
            )
    return count


def _prepare_norm(
    x: ArrayType, weight: ArrayType | None, bias: ArrayType | None, name: str
) -> Call:
    library, shape = x.library, x.shape
    vectors = [each for each in (weight, bias) if each]
    count = _check_norm(x, vectors, name)
    if 0 in shape:
        dtype = x.dtype
        return lambda x, *_: allocate_like(x, shape, dtype)

    has_matrix_form = x.strides is not None and count == 1 and len(shape) <= MAX_RANK
    if not has_matrix_form or not all(each.is_contiguous for each in vectors):
        length = math.prod(shape[-count:])
        copies_x = not (has_matrix_form or x.is_contiguous)
        copies_vectors = not all(each.is_contiguous for each in vectors)

        def flatten(vector: Any) -> Any:
            if vector is None:
                return None
            return (library.make_contiguous(vector) if copies_vectors else vector).reshape(length)

        def call_on_matrix(x: Any, weight: Any, bias: Any, eps: float) -> Any:
            matrix = (library.make_contiguous(x) if copies_x else x).reshape(-1, length)
            return _run_norm(name, matrix, flatten(weight), flatten(bias), eps).reshape(shape)

        return call_on_matrix

    dtypes = tuple(each.dtype if each else None for each in (weight, bias))
    call = _prepare_rows(x, name, len(shape) - 1, x.dtype, dtypes)
    if weight and bias:
        return call
    return lambda x, weight, bias, eps: call(
        x, x if weight is None else weight, x if bias is None else bias, eps
    )


def _run_norm(name: str, x: Any, weight: Any, bias: Any, eps: Any) -> Any:
    if eps.__class__ is not float and not isinstance(eps, numbers.Real):
        raise TypeError(f"{name}: expected a number for eps, found {eps!r}")
    return find_call(_prepare_norm, x, (weight, bias), name)(x, weight, bias, eps)


def layer_norm(
    x: Array, weight: Array | None = None, bias: Array | None = None, eps: float = 1e-5
) -> Array:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the dimensions of `weight`."""
    return _run_norm("layer_norm", x, weight, bias, eps)


def rms_norm(x: Array, weight: Array | None = None, eps: float = 1e-5) -> Array:
    """`x / sqrt(mean(x * x) + eps) * weight`, over the dimensions of `weight`."""
    return _run_norm("rms_norm", x, weight, None, eps)
