"""T.gemm gives exact products of small integers, whatever its shapes, operands and threads."""

import itertools
import re
import subprocess

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tracing import call, refused

import tilefold
import tilefold.language as T
from arrays import assert_guards_intact, guarded, guarded_copy, integers

Policy = T.GemmWarpPolicy
DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
each_policy = pytest.mark.parametrize("policy", Policy, ids=lambda policy: policy.name)
each_transpose = pytest.mark.parametrize("flips", list(itertools.product([0, 1], [0, 1])), ids=str)


def make_operands(m, n, k, dtype=np.float16):
    a, b = integers((m, k), dtype), integers((k, n), dtype, seed=1)
    return a, b, a.astype(np.float64) @ b.astype(np.float64)


def place(buffer, scope):
    if scope == "global":
        return buffer
    allocate = T.alloc_shared if scope == "shared" else T.alloc_fragment
    tile = allocate(buffer.shape, buffer.dtype)
    T.copy(buffer, tile)
    return tile


def check_tile(
    backend,
    shape,
    scopes=("shared", "shared", "fragment"),
    flips=(False, False),
    threads=128,
    dtype="float16",
    **options,
):
    """One gemm, into an accumulator that holds something."""
    a, b, product = make_operands(*shape, DTYPES[dtype])
    a, b = (each.T.copy() if flip else each for each, flip in zip((a, b), flips, strict=True))
    before = integers(product.shape, seed=2)

    @T.prim_func
    def kernel(A: T.Tensor(a.shape, dtype), B: T.Tensor(b.shape, dtype), C: T.Tensor(shape[:2])):
        with T.Kernel(1, threads=threads):
            left, right, total = map(place, (A, B, C), scopes)
            T.gemm(left, right, total, *flips, **options)
            if total is not C:
                T.copy(total, C)

    c = guarded_copy(before)
    call(backend, kernel, a, b, c)
    assert_array_equal(c, product + (0 if options.get("clear_accum") else before))
    assert_guards_intact(c)


@each_transpose
@pytest.mark.parametrize("scope", ["shared", "fragment"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_transposes(backend, flips, scope, dtype):
    check_tile(backend, (64, 32, 48), (scope, "shared", "fragment"), flips, dtype=dtype)


@each_policy
@pytest.mark.parametrize("threads", [1, 48, 96, 256, 1024])
def test_any_number_of_threads(backend, policy, threads):
    check_tile(backend, (64, 40, 32), threads=threads, policy=policy)
    check_tile(backend, (48, 64, 16), ("fragment", "shared", "fragment"), (1, 1), threads,
               policy=policy)  # fmt: skip


@each_transpose
@pytest.mark.parametrize("scope", ["shared", "fragment"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (17, 9, 16), (24, 40, 24), (5, 33, 19)], ids=str)
def test_ragged_tiles(backend, flips, scope, shape):
    check_tile(backend, shape, (scope, "shared", "fragment"), flips, threads=64)


@pytest.mark.parametrize("block_k", [16, 32, 64, 96, 128, 336])
def test_rows_of_every_swizzle(backend, block_k):
    check_tile(backend, (32, 16, block_k), flips=(0, 1), threads=32)


@pytest.mark.parametrize("clear", [False, True])
@pytest.mark.parametrize("scope", ["global", "shared", "fragment"])
def test_operands_in_any_scope(backend, scope, clear):
    check_tile(backend, (32, 24, 32), [scope] * 3, clear_accum=clear)


def tiled_matmul(m, n, k, out, tile=(32, 32, 32), stages=2):
    rows, columns, block_k = tile

    @T.prim_func
    def kernel(A: T.Tensor((m, k), "half"), B: T.Tensor((k, n), "half"), C: T.Tensor((m, n), out)):
        with T.Kernel(T.ceildiv(n, columns), T.ceildiv(m, rows), threads=64) as (bx, by):
            left = T.alloc_shared((rows, block_k), T.float16)
            right = T.alloc_shared((block_k, columns), T.float16)
            total = T.alloc_fragment((rows, columns), T.float32)
            T.clear(total)
            for step in T.Pipelined(T.ceildiv(k, block_k), num_stages=stages):
                T.copy(A[by * rows, step * block_k], left)
                T.copy(B[step * block_k, bx * columns], right)
                T.gemm(left, right, total)
            T.copy(total, C[by * rows, bx * columns])

    return kernel


@pytest.mark.parametrize("shape", [(64, 64, 96), (50, 72, 40), (33, 45, 71), (3, 2, 0)], ids=str)
@pytest.mark.parametrize("out", ["float16", "float32"])
@pytest.mark.parametrize("offset", [0, 1])
def test_tiles_that_hang_over_the_matrices(backend, shape, out, offset):
    a, b, product = make_operands(*shape)
    c = guarded(product.shape, out, offset)
    call(backend, tiled_matmul(*T.dynamic("m, n, k"), out), guarded_copy(a, offset), b, c)
    assert_array_equal(c, product.astype(out))
    assert_guards_intact(c)


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
@pytest.mark.parametrize("block_k", [16, 48, 64])
def test_pipelines_of_any_length(backend, stages, block_k):
    kernel = tiled_matmul(32, 32, T.dynamic("k"), "float32", (32, 32, block_k), stages)
    for k in (0, 8, 2 * block_k, 6 * block_k - 8):
        a, b, product = make_operands(32, 32, k)
        c = guarded(product.shape, np.float32)
        call(backend, kernel, a, b, c)
        assert_array_equal(c, product)


def test_a_pipeline_that_looks_at_its_accumulator_sees_every_product(backend):
    a, b, _ = make_operands(16, 16, 160)

    @tilefold.jit
    def kernel(A: T.Tensor(a.shape, "half"), B: T.Tensor(b.shape, "half")):
        running = T.empty((5, 16, 16))
        with T.Kernel(1, threads=32):
            left, right = T.alloc_shared((16, 32), "half"), T.alloc_shared((32, 16), "half")
            total = T.alloc_fragment((16, 16), T.float32)
            T.clear(total)
            for step in T.Pipelined(5, num_stages=3):
                T.copy(A[0, step * 32], left)
                T.copy(B[step * 32, 0], right)
                T.gemm(left, right, total)
                T.copy(total, running[step, :, :])
        return running

    a64, b64 = a.astype(np.float64), b.astype(np.float64)
    expected = [a64[:, :end] @ b64[:end] for end in range(32, 161, 32)]
    assert_array_equal(call(backend, kernel, a, b), expected)


def test_the_product_leaves_in_stores_of_16_bytes():
    ptx = tilefold.compile(tiled_matmul(256, 256, 256, "float16")).get_ptx()
    stores = {line.split()[0] for line in ptx.splitlines() if "st.global" in line}
    assert stores
    assert stores <= {"st.global.v4.b32", "st.global.v2.b64"}


def test_cuda_c_keeps_those_stores_whole(nvcc, tmp_path):
    kernel = tilefold.compile(tiled_matmul(T.dynamic("m"), 256, 256, "float16"))
    (tmp_path / "k.cu").write_text(kernel.get_kernel_source())
    subprocess.run([nvcc, "-arch=sm_90", "-ptx", "k.cu"], cwd=tmp_path, check=True)
    assert set(re.findall(r"st\.global\S*", (tmp_path / "k.ptx").read_text())) == {
        "st.global.v4.b32"
    }


def chain(first_policy, second_policy):
    @T.prim_func
    def kernel(A: T.Tensor((64, 32), "half"), B: T.Tensor((32, 32), "half"), C: T.Tensor((64, 32))):
        with T.Kernel(1):
            left, right = place(A, "shared"), place(B, "shared")
            first = T.alloc_fragment((64, 32), T.float32)
            second = T.alloc_fragment((64, 32), T.float32)
            halves, peaks = T.alloc_fragment((64, 32), T.float16), T.alloc_fragment(64, T.float32)
            T.gemm(left, right, first, policy=first_policy, clear_accum=True)
            T.reduce_max(first, peaks, dim=1)
            for i, j in T.Parallel(64, 32):
                halves[i, j] = first[i, j] - peaks[i]
            T.gemm(halves, right, second, policy=second_policy, clear_accum=True)
            T.copy(second, C)

    return kernel


@each_policy
@pytest.mark.parametrize("second", [Policy.FullRow, Policy.Square], ids=lambda each: each.name)
def test_a_product_feeds_the_next(backend, policy, second):
    a, b, product = make_operands(64, 32, 32)
    c = guarded((64, 32), np.float32)
    call(backend, chain(policy, second), a, b, c)
    assert_array_equal(c, (product - product.max(1, keepdims=True)) @ b.astype(np.float64))


def test_whole_rows_never_leave_the_registers():
    thread_ir = tilefold.compile(chain(Policy.FullRow, Policy.FullRow)).get_mlir()
    allocations = [line for line in thread_ir.splitlines() if "tile.alloc" in line]
    assert sum("workgroup" in line for line in allocations) == 2
    assert thread_ir.count("gpu.barrier") == 1


@each_policy
@pytest.mark.parametrize("dim", [0, 1])
def test_reductions_and_scans_skip_the_padding(backend, policy, dim):
    a, b, product = make_operands(40, 20, 16)

    @tilefold.jit
    def kernel(A: T.Tensor(a.shape, "half"), B: T.Tensor(b.shape, "half")):
        sums, running = T.empty(product.shape[1 - dim]), T.empty(product.shape)
        with T.Kernel(1, threads=96):
            total = T.alloc_fragment(product.shape, T.float32)
            T.gemm(A, B, total, policy=policy, clear_accum=True)
            T.reduce_sum(total, sums, dim=dim)
            T.cumsum(total, running, dim=dim)
        return sums, running

    sums, running = call(backend, kernel, a, b)
    assert_array_equal(sums, product.sum(dim))
    assert_array_equal(running, product.cumsum(dim))


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("arrangement", [{}, {"threads": (16, 4), "read_width": 2}], ids=str)
def test_an_epilogue_with_every_way_of_merging(backend, dim, arrangement):
    a, b, product = make_operands(70, 45, 37)
    kept = product.shape[1 - dim]

    @T.prim_func
    def kernel(
        A: T.Tensor(a.shape, "half"),
        B: T.Tensor(b.shape, "half"),
        norms: T.Tensor(kept, "float64"),
        merged: T.Tensor((3, kept)),
        parts: T.Tensor((3, kept)),
    ):
        with T.Kernel(3, 2, threads=64) as blocks:
            top, left = (block * 32 for block in blocks)
            total = T.alloc_fragment((32, 32), T.float32)
            T.gemm(A[top : top + 32, :], B[:, left : left + 32], total, clear_accum=True)
            real = total[:, : 45 - left] if dim else total[: 70 - top, :]
            own = slice((top, left)[1 - dim], (top, left)[1 - dim] + 32)
            T.reduce_l2(real, norms[own], dim, across=blocks[dim], **arrangement)
            for row, kind in enumerate(["sum", "max", "min"]):
                T.reduce(real, merged[row, own], kind, dim, merge="atomic", **arrangement)
            T.reduce_abssum(real, parts[blocks[dim], own], dim, **arrangement)

    norms, parts = np.full(kept, np.nan), np.zeros((3, kept), np.float32)
    merged = np.float32([[0], [-np.inf], [np.inf]]).repeat(kept, 1)
    call(backend, kernel, a, b, norms, merged, parts)
    assert_allclose(norms, np.linalg.norm(product, axis=dim), rtol=1e-7)
    assert_array_equal(merged, [product.sum(dim), product.max(dim), product.min(dim)])
    assert_array_equal(parts.sum(0), abs(product).sum(dim))


@pytest.mark.parametrize("scope", ["shared", "fragment", "global"])
@pytest.mark.parametrize("start", [0, 8, 3, 56])
def test_slices(backend, scope, start):
    """The last one hangs over the edge, where it reads zeros."""
    a, b = integers((2, 16, 64), np.float16), integers((64, 24), np.float16, seed=1)

    @tilefold.jit
    def kernel(A: T.Tensor(a.shape, "half"), B: T.Tensor(b.shape, "half")):
        C = T.empty((16, 40))
        with T.Kernel(1, threads=64):
            left, right = place(A, scope), place(B, scope)
            total = T.alloc_fragment((16, 40), T.float32)
            T.fill(total, 5)
            for turn in T.serial(2):
                depths = slice(start, start + 16)
                T.gemm(left[turn, :, depths], right[depths, 8:], total[:, 4:20],
                       clear_accum=turn == 0)  # fmt: skip
            T.copy(total, C)
        return C

    expected = np.full((16, 40), 5.0)
    left, right = a.astype(np.float64).sum(0), b.astype(np.float64)
    expected[:, 4:20] = left[:, start : start + 16] @ right[start : start + 16, 8:]
    assert_array_equal(call(backend, kernel, a, b), expected)


def test_every_kind_of_access_sees_through_a_swizzle(backend):
    a, b, _ = make_operands(16, 64, 64)

    @tilefold.jit
    def kernel(A: T.Tensor(a.shape, "half"), B: T.Tensor(b.shape, "half")):
        C, flat, columns = T.empty((16, 64)), T.empty(4096, dtype="half"), T.empty(64)
        with T.Kernel(1, threads=64):
            right, total = place(B, "shared"), T.alloc_fragment((16, 64), T.float32)
            thread = T.get_thread_binding()
            right[thread, 63 - thread] = 1
            for i in T.Parallel(64):
                T.atomic_add(right[i, i], 2)
            T.fill(right[5:9, 3:50], 3)
            T.gemm(A, right, total, clear_accum=True)
            T.copy(total, C)
            T.copy(T.reshape(right, 4096), flat)
            T.reduce_sum(right, columns, dim=0)
        return C, flat, columns

    changed = b.astype(np.float64)
    changed[range(64), range(63, -1, -1)] = 1
    changed += 2 * np.eye(64)
    changed[5:9, 3:50] = 3
    c, flat, columns = call(backend, kernel, a, b)
    assert_array_equal(c, a.astype(np.float64) @ changed)
    assert_array_equal(flat, changed.ravel())
    assert_array_equal(columns, changed.sum(0))


def test_given_layouts_that_tensor_cores_cannot_use(backend):
    a, b, product = make_operands(32, 16, 16)

    @tilefold.jit
    def kernel(A: T.Tensor(a.shape, "half"), B: T.Tensor(b.shape, "half")):
        C = T.empty((32, 16))
        with T.Kernel(1, threads=32):
            left, total = T.alloc_fragment((32, 16), "half"), T.alloc_fragment((32, 16), "float")
            by_rows = T.Fragment((32, 16), forward_thread_fn=lambda i, j: i)
            T.annotate_layout({left: by_rows, total: by_rows})
            T.copy(A, left)
            T.fill(total, 1)
            T.gemm(left, B, total)
            T.copy(total, C)
        return C

    assert_array_equal(call(backend, kernel, a, b), product + 1)


def test_two_policies_share_one_accumulator(backend):
    a, b, product = make_operands(64, 32, 16)

    @tilefold.jit
    def kernel(A: T.Tensor(a.shape, "half"), B: T.Tensor(b.shape, "half")):
        C = T.empty((64, 32))
        with T.Kernel(1):
            total = T.alloc_fragment((64, 32), T.float32)
            T.gemm(A, B, total, policy=Policy.FullCol, clear_accum=True)
            T.gemm(place(A, "fragment"), B, total, policy=Policy.FullRow)
            T.copy(total, C)
        return C

    assert_array_equal(call(backend, kernel, a, b), 2 * product)


MISTAKES = {
    "cannot multiply 16x32 by 16x32": lambda a, c: T.gemm(a, a, c),  # here
    "but the product is 32x32": lambda a, c: T.gemm(a, a, c, transpose_A=True),  # here
    "the other operand is of 'f32'": lambda a, c: T.gemm(c, a, c),  # here
    "but 'a' is 512": lambda a, c: T.gemm(T.reshape(a, 512), a, c),  # here
    "known at compile time": lambda a, c: T.gemm(a[: T.get_block_binding(), :], a, c),  # here
    "policy must be a T.GemmWarpPolicy": lambda a, c: T.gemm(a, a, c, policy="rows"),  # here
    "transpose_B must be True or False": lambda a, c: T.gemm(a, a, c, 0, a[0, 0] > 0),  # here
    "T.gemm takes a buffer or a slice": lambda a, c: T.gemm(a, 2, c),  # here
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_shown_at_their_line(message):
    def kernel(x: T.Tensor(1)):
        with T.Kernel(4):
            a, c = T.alloc_shared((16, 32), T.float16), T.alloc_fragment((16, 16), T.float32)
            MISTAKES[message](a, c)

    with refused(message):
        tilefold.compile(T.prim_func(kernel))
