"""Asynchronous copies and the ops of tensor cores, each beside what it should give."""

import itertools

import numpy as np
from op_suite import SIZE, THREADS, Case, Suite, width

THREAD = np.arange(SIZE)
LANE = THREAD % 32
GROUP, PAIR = LANE // 4, LANE % 4 * 2


def _constants(**values):
    return "".join(f"%t_{name} = arith.constant {n} : index\n" for name, n in values.items())


def copy_cases(kind):
    """The first thread of each run copies the run's `%a` over its `%b`."""
    for count in (n for n in (1, 2, 4, 8, 16) if n * width(kind) in (32, 64, 128)):
        part, run = THREAD % count, THREAD % THREADS // count
        limits = {
            "": True,
            "valid %t_is_odd : i1": run % 2 == 1,
            "valid %t_some : index": part < run % (count + 1),
        }
        for pending, (valid, arrives) in enumerate(limits.items()):
            commits = "tile.async_commit\n" * (pending + 1)
            text = f"""{_constants(count=count, counts=count + 1)}gpu.barrier
memref.store %a, %global[%column] : !global
memref.store %b, %shared[%me] : !shared
gpu.barrier
%t_part = arith.remui %me, %t_count : index
%t_run = arith.divui %me, %t_count : index
%t_some = arith.remui %t_run, %t_counts : index
%t_odd = arith.andi %t_run, %c1 : index
%t_is_odd = arith.cmpi eq, %t_odd, %c1 : index
%t_leads = arith.cmpi eq, %t_part, %c0 : index
scf.if %t_leads {{
  tile.async_copy {count} from %global[%column] to %shared[%me] {valid} : !global, !shared
}}
{commits}tile.async_wait {pending}
gpu.barrier
%r = memref.load %shared[%me] : !shared"""
            yield Case(kind, text, lambda a, b, c, m=arrives: np.where(m, a, np.zeros_like(a)))


def ldmatrix_cases(kind):
    """The block's 128 values of `%a` are 16 rows, which the lanes name in a scrambled order."""
    for matrices, transposed in itertools.product([1, 2, 4], ["", "transposed"]):
        vector = f"vector<{2 * matrices}x{kind}>"
        for element in range(2 * matrices):
            text = f"""{_constants(element=element, three=3, eight=8)}gpu.barrier
memref.store %a, %shared[%me] : !shared
gpu.barrier
%t_high = arith.divui %me, %c16 : index
%t_spread = arith.muli %me, %t_three : index
%t_sum = arith.addi %t_spread, %t_high : index
%t_which = arith.remui %t_sum, %c16 : index
%t_first = arith.muli %t_which, %t_eight : index
%t_v = tile.ldmatrix {transposed} %shared[%t_first] : !shared, {vector}
vector.store %t_v, %registers[%c0] : !registers, {vector}
%r = memref.load %registers[%t_element] : !registers"""
            row, column = (GROUP, PAIR + element % 2)[:: -1 if transposed else 1]
            namer = (THREAD - LANE) % 128 + element // 2 * 8 + row
            source = THREAD // 128 * 128 + (3 * namer + namer // 16) % 16 * 8 + column
            yield Case(kind, text, lambda a, b, c, source=source: a[source])


def _small_integers(name, kind, count, seed):
    """A vector of numbers from -8 to 7, by thread and element, whose sums are exact."""
    t = f"%t_{name}"
    buffer, narrow = ("sums", "bitcast") if kind == "f32" else ("registers", "truncf")
    text = f"""{_constants(**{f"{name}_count": count, f"{name}_seed": seed})}
scf.for {t}_e = %c0 to {t}_count step %c1 {{
  {t}_key = arith.addi {t}_e, {t}_seed : index
  {t}_product = arith.muli {t}_key, %t_mixed : index
  {t}_hash = arith.remui {t}_product, %t_prime : index
  {t}_digit = arith.remui {t}_hash, %c16 : index
  {t}_signed = arith.subi {t}_digit, %t_eight : index
  {t}_word = arith.index_cast {t}_signed : index to i32
  {t}_wide = arith.sitofp {t}_word : i32 to f32
  {t}_value = arith.{narrow} {t}_wide : f32 to {kind}
  memref.store {t}_value, %{buffer}[{t}_e] : !{buffer}
}} {{tile.unroll}}
{t} = vector.load %{buffer}[%c0] : !{buffer}, vector<{count}x{kind}>
"""
    return text, [(seed + e) * (THREAD + 1009) % 251 % 16 - 8 for e in range(count)]


def mma_cases(kind):
    a_text, a_values = _small_integers("a", kind, 8, 11)
    b_text, b_values = _small_integers("b", kind, 4, 37)
    c_text, c_values = _small_integers("c", "f32", 4, 73)
    warp = THREAD // 32
    left, right = np.zeros((SIZE // 32, 16, 16)), np.zeros((SIZE // 32, 16, 8))
    for e, values in enumerate(a_values):
        left[warp, GROUP + 8 * (e // 2 % 2), PAIR + e % 2 + 8 * (e // 4)] = values
    for e, values in enumerate(b_values):
        right[warp, PAIR + e % 2 + 8 * (e // 2), GROUP] = values
    for e, values in enumerate(c_values):
        text = f"""{_constants(element=e, eight=8, prime=251, far=1009)}
%t_mixed = arith.addi %column, %t_far : index
{a_text}{b_text}{c_text}%t_d = tile.mma %t_a, %t_b, %t_c : vector<8x{kind}>, vector<4x{kind}>
vector.store %t_d, %sums[%c0] : !sums, vector<4xf32>
%r = memref.load %sums[%t_element] : !sums"""
        expected = (left @ right)[warp, GROUP + 8 * (e // 2), PAIR + e % 2] + values
        yield Case("f32", text, lambda a, b, c, expected=expected: expected)


MATRIX_SUITES = [
    *(
        Suite(f"async-{kind}", kind, list(copy_cases(kind)), cooperates=True)
        for kind in ("i8", "bf16", "f32", "i64")
    ),
    *(Suite(f"matrix-{k}", k, [*ldmatrix_cases(k), *mma_cases(k)]) for k in ("f16", "bf16")),
]
