"""Matrix products of other types than 16-bit floats."""

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import evaluate, integers, random

TYPES = [
    ("float32", "float32", "float32"),
    ("int8", "int8", "int32"),
    ("float8_e4m3fn", "float8_e5m2", "float32"),
    ("float16", "float16", "float16"),
]


def product(types, m, n, k, flips=(False, False), hold=T.alloc_shared, threads=128):
    left, right = (k, m) if flips[0] else (m, k), (n, k) if flips[1] else (k, n)

    @T.prim_func
    def main(a: T.Tensor(left, types[0]), b: T.Tensor(right, types[1])):
        c = T.empty((m, n), dtype=types[2])
        with T.Kernel(1, threads=threads):
            ours, theirs = hold(left, types[0]), T.alloc_shared(right, types[1])
            total = T.alloc_fragment((m, n), types[2])
            T.copy(a, ours)
            T.copy(b, theirs)
            T.fill(total, 1)
            T.gemm(ours, theirs, total, *flips)
            T.copy(total, c)
        return c

    return main


@pytest.mark.parametrize("hold", [T.alloc_shared, T.alloc_fragment])
@pytest.mark.parametrize(
    ("m", "n", "k", "flips"),
    [(64, 64, 64, (False, True)), (32, 24, 48, (False, False)), (19, 13, 21, (True, False))],
)
@pytest.mark.parametrize("types", TYPES, ids=lambda types: types[0])
def test_a_product(backend, types, m, n, k, flips, hold):
    a, b = integers((m, k), np.int64, -4, 5), integers((n, k), np.int64, -3, 4).T
    left, right = (
        np.ascontiguousarray(x.T if is_flipped else x).astype(T.dtype(name).as_numpy())
        for x, is_flipped, name in zip((a, b), flips, types, strict=False)
    )
    c = evaluate(product(types, m, n, k, flips, hold), backend, left, right)
    np.testing.assert_array_equal(c, a @ b + 1)


def test_bytes_sum_exactly_past_a_floats_digits(backend):
    a, b = np.full((16, 2048), 127, np.int8), np.full((2048, 8), -127, np.int8)
    c = evaluate(product(TYPES[1], 16, 8, 2048, threads=32), backend, a, b)
    np.testing.assert_array_equal(c, 1 - 2048 * 127**2)


def test_a_float_keeps_its_19_high_bits(backend):
    a = random((16, 16), np.float32) * 2**20
    c = evaluate(product(TYPES[0], 16, 16, 16), backend, a, np.eye(16, dtype=np.float32))
    np.testing.assert_array_equal(c, (a.view(np.uint32) & 0xFFFFE000).view(np.float32) + 1)


def test_bytes_need_an_integer_accumulator():
    with pytest.raises(tilefold.CompileError, match="accumulates in 'i32'"):
        tilefold.compile(product(("int8", "int8", "float32"), 16, 16, 16))
