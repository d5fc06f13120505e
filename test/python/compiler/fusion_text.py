"""Writes fusions, under schedules whose small tiles make each strategy cheap."""

import pytest

TYPES = {"float32": "f32", "int32": "i32"}
# The indices that each array runs along.
AXES = {"x": "ij", "y": "ij", "row": "i", "peak": "i", "column": "j", "total": ""}


def make_program(body, schedule, dynamic, arrays):
    """A fusion over the shape of `x`, whose element is `%e`. An array's type is `!name`."""
    aliases, parameters = [], []
    for name, array in arrays.items():
        axes = AXES[name]
        shape = "".join("?x" if dynamic else f"{extent}x" for extent in array.shape)
        aliases.append(f"!{name} = memref<{shape}{TYPES[array.dtype.name]}>")
        declared = []
        if dynamic and axes:
            declared.append(f"tile.dims = {list(axes)}".replace("'", '"'))
            bounds = ", ".join("64" if axis == "j" else "0" for axis in axes)
            declared.append(f"tile.extent_bounds = array<i64: {bounds}>")
        parameters.append(f"%{name}: !{name} {{{', '.join(declared)}}}")
    extents = "%m, %n" if dynamic else ", ".join(map(str, arrays["x"].shape))
    return f"""
    {" ".join(aliases)}
    func.func @f({", ".join(parameters)}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = memref.dim %x, %c0 : !x
      %n = memref.dim %x, %c1 : !x
      tile.fusion (%i, %j) in ({extents}) {{
        %e = tile.load %x[%i, %j] : !x
        {body}
      }} {{tile.schedule = #tile.schedule<{schedule}, threads = 32>}}
      return
    }}"""


HELD = {
    "persistent": "persistent, tile = [4, 64]",
    "cluster": "cluster, tile = [2, 64], cluster = 2",
}
LOOPED = {"looped": "looped, tile = [2, 16]"}
SPLIT = {
    "split": "split, tile = [2, 8], split = 1, most_blocks = 12",
    "two levels": "split, tile = [2, 8], split = 1, most_blocks = 64, bundle = 3",
    "together": "split, tile = [4, 8], split = 1, most_blocks = 64, piece = 1",
}
LOOK_BACK = {
    "a chain": "look_back, tile = [2, 8], split = 1, windows = [1]",
    "windows": "look_back, tile = [2, 4], split = 1, windows = [3, 2], lookahead = 2",
}
INNER_OUTER = {
    "one level": "inner_outer, tile = [2, 64], split = 0, most_blocks = 3, lookahead = 1",
    "two levels": "inner_outer, tile = [1, 64], split = 0, most_blocks = 5, bundle = 2",
    "together": "inner_outer, tile = [1, 64], split = 0, most_blocks = 5, piece = 8",
}


def each_of(schedules):
    return pytest.mark.parametrize("schedule", schedules.values(), ids=schedules)
