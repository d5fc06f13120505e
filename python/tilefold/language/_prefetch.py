"""Brings global memory into L2 before it is needed."""

from tilefold.language._arithmetic import ceildiv, maximum, minimum
from tilefold.language._builder import get_launch_builder
from tilefold.language._copies import walk
from tilefold.language._diagnostics import error
from tilefold.language._indices import to_index, to_term
from tilefold.language._memory import to_region

_LINE_BYTES = 128


def prefetch(source: object) -> None:
    """Start to bring a slice of a global array into L2. It changes no result.

    What lies outside the array is left out, and so is an array that is not a dense argument.
    """
    builder = get_launch_builder("T.prefetch")
    region = to_region(source, "T.prefetch")
    buffer = region.array
    if buffer.space != "global":
        raise error(f"T.prefetch takes global memory, which {buffer!r} is not in")
    if buffer.strided or buffer.root is not buffer or not buffer.extents:
        return
    steps = [1] * (len(buffer.extents) - 1) + [_LINE_BYTES // buffer.dtype.bytes]
    starts = [maximum(start, 0) for start in region.origin]
    counts = [
        ceildiv(minimum(maximum(minimum(origin + size, extent) - start, 0), size), step)
        for origin, start, size, extent, step in zip(
            region.origin, starts, region.extents, buffer.extents, steps, strict=True
        )
    ]
    dtype = buffer.dtype
    stored = dtype.element_type if dtype.is_float else f"i{8 * dtype.bytes}"
    flat = f"memref<?x{stored}>"
    storage = builder.compute("tile.storage ", buffer, " : ", buffer.get_type, f" to {flat}")
    for indices in walk(list(map(to_index, counts)), region):
        offset = 0
        for start, index, step, extent in zip(starts, indices, steps, buffer.extents, strict=True):
            offset = offset * extent + start + index * step
        builder.perform("tile.prefetch ", storage, "[", to_term(offset), f"] : {flat}")
