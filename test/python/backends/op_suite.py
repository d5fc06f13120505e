"""Builds a kernel in the thread IR around a list of cases.

A `Suite` is one kernel. Each thread reads the bits of `%a`, `%b` and `%c`, runs every case on
them, and writes the bits of each `%r`.
"""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np

THREADS, BLOCKS = 128, 4
SIZE = THREADS * BLOCKS

INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
FLOATS = {
    "f32": np.float32,
    "f64": np.float64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}


def width(name):
    return INTEGERS[name] if name in INTEGERS else 8 * np.dtype(FLOATS[name]).itemsize


def to_bits(name, values):
    if name in INTEGERS:
        return np.array([int(each) % 2 ** width(name) for each in values], np.uint64)
    return np.asarray(values).astype(FLOATS[name]).view(f"u{width(name) // 8}").astype(np.uint64)


def from_bits(name, bits):
    """Floats in their own type; integers as Python's, signed."""
    if name in INTEGERS:
        return signed(bits.astype(object), width(name))
    return bits.astype(f"u{width(name) // 8}").view(FLOATS[name])


def signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


@dataclass(frozen=True)
class Case:
    result: str
    #: Defines `%r`. Other names of its own start with `%t`.
    text: str
    #: From the arrays a, b and c.
    reference: Callable
    #: The relative and the absolute error allowed. Without them, the bits must match.
    tolerance: tuple[float, float] | None = None


@dataclass(frozen=True)
class Suite:
    name: str
    operand: str
    cases: list[Case]
    arch: str = "sm_80"
    #: Adds a workspace, `%global`. On sm_90, the blocks are one cluster, with `%mbarriers`.
    cooperates: bool = False

    def inputs(self):
        """Every pair of 16 awkward values, then random ones."""
        rng = np.random.default_rng(0)
        bits = width(self.operand)
        if self.operand in INTEGERS:
            top = 2 ** (bits - 1)
            edges = [0, 1, -1, 2, -2, 3, 7, -7, bits - 1, bits, top, top - 1, top + 1]
            edges += [2**31, 2**31 - 1, 2**32 - 1]
            noise = [rng.integers(0, 2**64, SIZE // 2, np.uint64) for _ in range(3)]
        else:
            limits = ml_dtypes.finfo(FLOATS[self.operand])
            edges = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -1.5, 300.0, math.inf, -math.inf, math.nan]
            edges += [2.0**31, -(2.0**63), 1 + 2**-8, limits.max, limits.smallest_subnormal]
            noise = [4 * rng.standard_normal(SIZE // 2) for _ in range(3)]
        with np.errstate(all="ignore"):
            edges = to_bits(self.operand, edges)
        pairs = np.repeat(edges, 16), np.tile(edges, 16), np.roll(np.tile(edges, 16), 3)
        return np.hstack([pairs, [to_bits(self.operand, each) for each in noise]])

    def program(self):
        stored = "i8" if self.operand == "i1" else self.operand
        lines = [_read(name, row, self.operand) for row, name in enumerate("abc")]
        for row, case in enumerate(self.cases):
            text = f"{case.text}\n{_write(row, case.result)}"
            lines.append(re.sub(r"%(r\b|t_?\w*)", rf"%case{row}_\1", text))
        body = "\n".join(lines)
        inputs, outputs = f"memref<3x{SIZE}xui64>", f"memref<{len(self.cases)}x{SIZE}xui64>"
        parameter = ", %global: !global" * self.cooperates
        workspace = "%workspace = tile.workspace %count : !global" * self.cooperates
        argument = ", %workspace : !global" * self.cooperates
        axis, grid = "y", "blocks in (%c1, %blocks, %c1)"
        if self.cooperates and self.arch == "sm_90":
            axis, grid = "x", "clusters in (%blocks, %c1, %c1) blocks in (%blocks, %c1, %c1)"
        return f"""
!global = memref<?x{stored}>
!mbarriers = memref<8xi64, #gpu.address_space<workgroup>>
!bits = memref<?xi64>
!registers = memref<16x{stored}, #gpu.address_space<private>>
!sums = memref<4xf32, #gpu.address_space<private>>
!shared = memref<{THREADS}x{stored}, #gpu.address_space<workgroup>>
module attributes {{gpu.container_module, tile.arch = "{self.arch}"}} {{
gpu.module @kernels {{
gpu.func @ops_kernel(%x: !bits {{tile.name = "x", tile.readonly}},
  %y: !bits {{tile.name = "y"}}{parameter})
  kernel attributes {{known_block_size = array<i32: {THREADS}, 1, 1>, tile.shared_bytes = 1088}} {{
%registers = tile.alloc "registers" : !registers
%sums = tile.alloc "sums" : !sums
%shared = tile.alloc "shared" offset 0 : !shared
%mbarriers = tile.alloc "mbarriers" offset 1024 : !mbarriers
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c16 = arith.constant 16 : index
%size = arith.constant {THREADS} : index
%me = gpu.thread_id x
%block = gpu.block_id {axis}
%start = arith.muli %block, %size : index
%column = arith.addi %start, %me : index
{body}
gpu.return
}}
}}
func.func @ops(%x: {inputs} {{tile.readonly}}, %y: {outputs}) {{
%c1 = arith.constant 1 : index
%blocks = arith.constant {BLOCKS} : index
%threads = arith.constant {THREADS} : index
%bytes = arith.constant 1088 : i32
%count = arith.constant {SIZE} : index
{workspace}
%xs = tile.storage %x : {inputs} to !bits
%ys = tile.storage %y : {outputs} to !bits
gpu.launch_func @kernels::@ops_kernel {grid} threads in (%threads, %c1, %c1)
    dynamic_shared_memory_size %bytes args(%xs : !bits, %ys : !bits{argument})
return
}}
}}
"""


def _convert(value, result, steps):
    """Ops that take `value` through the types in `steps`, skipping repeats."""
    lines = []
    for number, (source, target) in enumerate(itertools.pairwise(steps)):
        if source != target:
            op = "extui" if width(source) < width(target) else "trunci"
            op = "bitcast" if {source, target} & FLOATS.keys() else op
            op = "index_cast" if "index" in (source, target) else op
            lines.append(f"{result}_{number} = arith.{op} {value} : {source} to {target}")
            value = f"{result}_{number}"
    return "\n".join(lines), value


def _read(name, row, kind):
    casts, value = _convert(f"%{name}_bits", f"%{name}", ["i64", f"i{width(kind)}", kind])
    return f"""%{name}_row = arith.constant {row * SIZE} : index
%{name}_at = arith.addi %{name}_row, %column : index
%{name}_bits = memref.load %x[%{name}_at] : !bits
{casts}""".replace(f"{value} =", f"%{name} =")


def _write(row, kind):
    casts, value = _convert("%r", "%t_out", [kind, f"i{width(kind)}", "i64"])
    return f"""{casts}
%t_row = arith.constant {row * SIZE} : index
%t_at = arith.addi %t_row, %column : index
memref.store {value}, %y[%t_at] : !bits"""
