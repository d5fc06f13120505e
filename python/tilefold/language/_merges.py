"""The options of a reduction that say how its result reaches memory."""

from collections.abc import Sequence

from tilefold.language._builder import get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._indices import is_same, read_shape, to_static
from tilefold.language._launch import Kernel, get_launch


def _find_grid_dims(launch: Kernel, across: object) -> list[int]:
    indices = across if isinstance(across, tuple | list) else [across]
    dims = [dim for dim, block in enumerate(launch.blocks) if any(block is i for i in indices)]
    if not dims or len(dims) != len(indices):
        raise error("'across' takes indices that T.Kernel gave, as they are, and each once")
    return dims


def spell_merge(across: object, merge: str | None) -> str:
    """Return the clause of a `tile.reduce` or a `tile.reduce_finish`."""
    if across is None and merge is None:
        return ""
    launch = get_launch(get_launch_builder("a merge across blocks"))
    dims = [] if across is None else _find_grid_dims(launch, across)
    if merge is None:
        merge = "ordered" if dims else "store"
    if merge == "atomic":
        return " atomic"
    if merge == "ordered":
        if not dims:
            raise error("an ordered merge needs 'across', the index in which its blocks differ")
        return f" across {dims}"
    if merge != "store":
        raise error(f"expected 'ordered', 'atomic' or 'store' for merge, but found {merge!r}")
    if not all(is_same(launch.grid[dim], 1) for dim in dims):
        raise error("with merge='store', the blocks along 'across' would overwrite one another")
    return ""


def spell_arrangement(
    threads: Sequence[int] | None = None,
    read_width: int | None = None,
    write_width: int | None = None,
) -> list[str]:
    """Return the attributes for those that are given."""
    widths = {"read_width": read_width, "write_width": write_width}
    entries = [f"{name} = {to_static(n, name)}" for name, n in widths.items() if n is not None]
    if threads is not None:
        counts = ", ".join(str(to_static(count, "threads")) for count in read_shape(threads))
        entries.append(f"threads = array<i64{': ' * bool(counts)}{counts}>")
    return entries
