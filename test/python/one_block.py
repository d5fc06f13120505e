"""Runs a few lines of the tile language as the body of a launch."""

import re

import numpy as np

from arrays import assert_guards_intact, guarded, guarded_copy, run
from generator.elements import element_of

AFFINE = """
tile.reducer @affine identity {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i64
  tile.yield %one, %zero : i64, i64
} combine {
^bb0(%a0: i64, %b0: i64, %a1: i64, %b1: i64):
  %a = arith.muli %a0, %a1 : i64
  %scaled = arith.muli %a1, %b0 : i64
  %b = arith.addi %scaled, %b1 : i64
  tile.yield %a, %b : i64, i64
}
"""


def fragment(shape, layout=None):
    suffix = f", #tile.layout<{layout}>" if layout else ""
    return f"!tile.fragment<{shape}{suffix}>"


def shared(shape):
    return f"memref<{shape}, #gpu.address_space<workgroup>>"


def shape_of(array):
    """As a type spells it, such as 4x96xf32."""
    return "".join(f"{extent}x" for extent in array.shape) + element_of(array).name


def run_block(backend, body, threads=128, *, prelude="", arch=None, cluster=1, **buffers):
    """Runs `body` once, where each keyword names a value `%name` and a type `!name`.

    An array is an argument, a type is allocated, and an `int` is an `index` argument. Index
    constants such as `%c7` are defined.
    """
    aliases, parameters, allocations, arguments = [], [], [], []
    for name, buffer in buffers.items():
        if isinstance(buffer, str):
            aliases.append(f"!{name} = {buffer}")
            allocations.append(f"%{name} = tile.alloc : !{name}")
        else:
            aliases.append(f"!{name} = {_get_type(buffer)}")
            parameters.append(f"%{name}: !{name}")
            arguments.append(buffer)
    constants = sorted({"1", *re.findall(r"%c(\d+)\b", body)})
    lines = [
        *aliases,
        prelude,
        f"func.func @block({', '.join(parameters)}) {{",
        *(f"%c{number} = arith.constant {number} : index" for number in constants),
        f"tile.launch blocks(%block) in (%c1) threads({threads}) cluster({cluster}) {{",
        *allocations,
        body,
        "}",
        "return",
        "}",
    ]
    return run("\n".join(lines), backend, *arguments, arch=arch)


def apply(backend, op, x, results, threads=128, *, scope="fragment", **options):
    """Runs `op`, such as "reduce sum {} dim 1", on `x` as it lies in `scope`.

    The operands go in the braces. `results` are the destinations' values beforehand; returns
    their values afterwards.
    """
    ys = {f"y{i}": guarded_copy(np.asarray(each)) for i, each in enumerate(results)}
    buffers = {"x": guarded_copy(x), **ys}
    names = list(buffers)
    lines = []
    if scope != "global":
        allocate = {"fragment": fragment, "shared": shared}[scope]
        buffers |= {f"{name}_tile": allocate(shape_of(buffers[name])) for name in names}
        lines += [f"tile.copy %{name} to %{name}_tile : !{name}, !{name}_tile" for name in names]
        names = [f"{name}_tile" for name in names]
    operands = f"%{names[0]} into " + ", ".join(f"%{name}" for name in names[1:])
    lines.append(f"tile.{op.replace('{}', operands)} : " + ", ".join(f"!{name}" for name in names))
    if scope != "global":
        lines += [f"tile.copy %{name}_tile to %{name} : !{name}_tile, !{name}" for name in ys]
    run_block(backend, "\n".join(lines), threads, **options, **buffers)
    for y in ys.values():
        assert_guards_intact(y)
    return list(ys.values())


def reduce_rows(backend, kind, x, dtype=None, threads=128, *, flags="", **options):
    """Reduces the last dimension into one destination, which starts as garbage."""
    y = guarded(x.shape[:-1] or (1,), dtype or x.dtype)
    if y.dtype == bool:
        y[...] = kind not in ("max", "any")
    op = f"reduce {kind} {{}} " + (f"{{{flags}}}" if flags else "")
    return apply(backend, op, x, [y], threads, **options)[0]


def _get_type(argument):
    if isinstance(argument, int):
        return "index"
    if argument.flags.c_contiguous:
        return f"memref<{shape_of(argument)}>"
    strides = [stride // argument.itemsize for stride in argument.strides]
    return f"memref<{shape_of(argument)}, strided<{strides}>>"
