"""Runs one reduction or scan of a whole array. The compiler chooses the kernel."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilefold._arrays import MAX_RANK, allocate_like
from tilefold.ops._declarations import (
    MAX_STATIC_EXTENT,
    Declaration,
    declare,
    name_extents,
    sort_by_stride,
)
from tilefold.ops._dispatch import Call, dispatch, get_kernel
from tilefold.ops._libraries import ArrayType, is_float
from tilefold.ops._overlap import share_memory


class WholeOp(NamedTuple):
    """A checked op, in the dialect's terms."""

    name: str
    kind: str
    #: In order, and counted from the front. Empty for an array of rank 0.
    dims: tuple[int, ...]
    dtype: str
    is_scan: bool = False
    keepdim: bool = False
    keywords: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    #: In the order of the kind's destinations.
    results: tuple[str, ...] = ("y",)

    def get_result_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        if self.is_scan:
            return shape
        if self.keepdim:
            return tuple(1 if dim in self.dims else n for dim, n in enumerate(shape))
        return tuple(n for dim, n in enumerate(shape) if dim not in self.dims)


def _spell_type(array: Declaration) -> str:
    def spell(sizes: Sequence[int | str]) -> list[str]:
        return ["?" if isinstance(size, str) else str(size) for size in sizes]

    layout = f", strided<[{', '.join(spell(array.strides))}]>" if array.strides else ""
    return f"memref<{'x'.join([*spell(array.shape), array.element_type])}{layout}>"


def _spell_argument(name: str, array: Declaration) -> str:
    names = ", ".join(f'"{size}"' for size in array.shape if isinstance(size, str))
    return f"%{name}: {_spell_type(array)}" + (f" {{tile.dims = [{names}]}}" if names else "")


def write_program(spec: tuple[WholeOp, tuple[Declaration, ...]]) -> str:
    op, arrays = spec
    attributes = list(op.attributes)
    if op.kind in ("max", "min"):
        # Elements are compared as they are, and only the result is converted.
        if not is_float(arrays[0].dtype):
            attributes.append(f"accumulator = {arrays[0].element_type}")
    elif is_float(arrays[0].dtype) and not is_float(op.dtype) and not op.kind.startswith("arg"):
        # Each element is truncated, not the result.
        attributes.append(f"accumulator = {arrays[1].element_type}")
    words = [
        f"tile.{'scan' if op.is_scan else 'reduce'} {op.kind} %x",
        f"into {', '.join('%' + name for name in op.results)} dim {list(op.dims)}",
        *op.keywords,
        *([f"{{{', '.join(attributes)}}}"] if attributes else []),
        f": {', '.join(map(_spell_type, arrays))}",
    ]
    arguments = ", ".join(map(_spell_argument, ("x", *op.results), arrays))
    return f"func.func @{op.name}({arguments}) {{\n  {' '.join(words)}\n  return\n}}\n"


def _choose_dynamic_dims(x: ArrayType, op: WholeOp) -> set[int]:
    """Those that count rows, and those whose extent would not change the kernel."""
    dynamic = {dim for dim, n in enumerate(x.shape) if not 0 < n <= MAX_STATIC_EXTENT}
    if x.is_contiguous:
        # Each dimension in front of those that the op runs along, as in (batch, tokens, width).
        return dynamic | {0, *range(op.dims[0])}
    dynamic |= set(sort_by_stride(x)[-1:])
    return dynamic if 0 in op.dims else dynamic | {0}


def _prepare_kernel(x: ArrayType, op: WholeOp, outs: Sequence[ArrayType] = ()) -> Call:
    shape = name_extents(x.shape, _choose_dynamic_dims(x, op))
    result_shape = op.get_result_shape(shape)
    if outs:
        arrays = (declare(x, shape), *(declare(out, result_shape) for out in outs))
        return get_kernel(write_program, (op, arrays))
    arrays = (declare(x, shape), *[Declaration(op.dtype, result_shape)] * len(op.results))
    return get_kernel(write_program, (op, arrays), range(1, len(arrays)))


def _map_results(function: Call, results: Any) -> Any:
    return list(map(function, results)) if isinstance(results, list) else function(results)


def _prepare_reshaped(x: ArrayType, op: WholeOp) -> Call:
    """For the ranks that the dialect lacks. The library copies what it cannot view."""
    shape, first = x.shape, min(op.dims, default=0)
    others = [dim for dim in range(first, len(shape)) if dim not in op.dims]
    groups = (range(first), op.dims, others)
    order = [dim for group in groups for dim in group]
    merged = tuple(math.prod(shape[dim] for dim in group) for group in groups)
    merged_op, result_shape = op._replace(dims=(1,)), op.get_result_shape(shape)
    permute = x.library.permute

    def call(x: Any) -> Any:
        results = dispatch(prepare_allocating, permute(x, order).reshape(merged), merged_op)
        return _map_results(lambda result: result.reshape(result_shape), results)

    return call


def _has_kernel(x: ArrayType, op: WholeOp) -> bool:
    has_results = 0 not in op.get_result_shape(x.shape)
    return has_results and x.strides is not None and 0 < len(x.shape) <= MAX_RANK


def prepare_allocating(x: ArrayType, op: WholeOp) -> Call:
    """The call takes the input, and returns the result or a list of several."""
    library, shape = x.library, op.get_result_shape(x.shape)
    if _has_kernel(x, op):
        return _prepare_kernel(x, op)
    if 0 in shape:
        names = list(op.results) if len(op.results) > 1 else op.results[0]
        return lambda x: _map_results(lambda _: allocate_like(x, shape, op.dtype), names)
    if x.strides is None:
        return lambda x: dispatch(prepare_allocating, library.make_contiguous(x), op)
    return _prepare_reshaped(x, op)


def prepare_writing(x: ArrayType, op: WholeOp, outs: Sequence[ArrayType]) -> Call:
    """The call takes the input, and then an array for each result."""
    library, shape = x.library, op.get_result_shape(x.shape)
    for out in outs:
        if out.shape != shape:
            raise ValueError(f"{op.name}: expected out of shape {shape}, found {out.shape}")
        if out.dtype != op.dtype:
            raise TypeError(f"{op.name}: expected out of type {op.dtype}, found {out.dtype}")
        steps = out.strides or (1,) * len(shape)
        if 0 not in shape and any(n > 1 and not s for n, s in zip(shape, steps, strict=True)):
            raise ValueError(f"{op.name}: several elements of out share one address")

    def check_apart(outs: Sequence[Any]) -> None:
        if len(outs) > 1 and share_memory(library, *outs):
            raise ValueError(f"{op.name}: the two arrays of out share an element")

    def write_copies(x: Any, *outs: Any) -> None:
        check_apart(outs)
        results = dispatch(prepare_allocating, x, op)
        for out, result in zip(outs, results if len(outs) > 1 else [results], strict=True):
            library.assign(out, result)

    if not _has_kernel(x, op) or any(out.strides is None for out in outs):
        return write_copies

    get_address, x_bytes = library.get_address, x.span_bytes
    out_bytes = [out.span_bytes for out in outs]
    widest = max(out_bytes)
    kernel = functools.cache(functools.partial(_prepare_kernel, x, op, outs))

    def write(x: Any, *outs: Any) -> None:
        start, previous = get_address(x), None
        for out, size in zip(outs, out_bytes, strict=True):
            address = get_address(out)
            if -size < address - start < x_bytes:
                write_copies(x, *outs)
                return
            if previous is not None and abs(address - previous) < widest:
                check_apart(outs)
            previous = address
        kernel()(x, *outs)

    return write
