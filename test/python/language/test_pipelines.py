"""T.Pipelined gives what T.serial does, and fetches ahead wherever that changes nothing."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tracing import call, refused

import tilefold
import tilefold.language as T
from arrays import guarded_copy, integers

WIDTH = 256


def write_kernel(body, stages=3, dtype="float32"):
    """`body(x, tile, i, emit)` is the loop's; `emit()` adds the tile, reversed, to row i of y."""
    rows, columns = T.dynamic("rows, columns")

    @T.prim_func
    def kernel(x: T.Tensor((rows, columns), dtype), y: T.Tensor((rows, WIDTH), dtype)):
        with T.Kernel(1, threads=64):
            tile = T.alloc_shared(WIDTH, dtype)
            T.clear(tile)
            for i in T.Pipelined(rows, num_stages=stages):

                def emit(i=i):
                    for j in T.Parallel(WIDTH):
                        y[i, j] += tile[WIDTH - 1 - j]

                body(x, tile, i, emit)

    return kernel


def run(backend, kernel, x):
    y = np.zeros((len(x), WIDTH), x.dtype)
    call(backend, kernel, x, y)
    return y[:, ::-1]


def count_slots(kernel):
    """Those of the largest shared buffer."""
    code = tilefold.compile(kernel).get_mlir()
    return max(map(int, re.findall(r"tile\.alloc.*memref<(\d+)x.*workgroup", code))) // WIDTH


def fetch(x, tile, i, emit):
    T.copy(x[i, 0], tile)
    emit()


@pytest.mark.parametrize("stages", [0, 1, 2, 3, 5])
def test_fewer_or_more_trips_than_stages(backend, stages):
    kernel = write_kernel(fetch, stages)
    for trips in (0, 1, 2, 4, 11):
        x = integers((trips, WIDTH))
        assert_array_equal(run(backend, kernel, x), x)


def test_a_trip_waits_for_its_own_tile_alone_at_one_barrier():
    @T.prim_func
    def kernel(x: T.Tensor((100, WIDTH)), y: T.Tensor(WIDTH)):
        with T.Kernel(1, threads=64):
            tile, total = T.alloc_shared(WIDTH, T.float32), T.alloc_fragment(WIDTH, T.float32)
            T.clear(total)
            for i in T.Pipelined(100, num_stages=4):
                T.copy(x[i, 0], tile)
                for j in T.Parallel(WIDTH):
                    total[j] += tile[WIDTH - 1 - j]
            T.copy(total, y)

    ptx = tilefold.compile(kernel).get_ptx()
    assert count_slots(kernel) == 4
    assert "ld.global" not in ptx
    assert set(re.findall(r"cp\.async\.wait_group (\d+)", ptx)) == {"2"}
    assert ptx.count("bar.sync") == ptx.count("wait_group")


@pytest.mark.parametrize("dtype", ["int8", "float16", "float64"])
@pytest.mark.parametrize("pad", [0, 7])
@pytest.mark.parametrize(("columns", "offset"), [(208, 0), (202, 2), (201, 1)])
def test_ragged_and_misaligned_rows(backend, dtype, pad, columns, offset):
    def body(x, tile, i, emit):
        T.copy(x[i, 0], tile, pad=pad)
        emit()

    x = guarded_copy(integers((5, columns), dtype), offset)
    expected = np.pad(x, ((0, 0), (0, WIDTH - columns)), constant_values=pad)
    assert_array_equal(run(backend, write_kernel(body, dtype=dtype), x), expected)


def gather(x, tile, i, emit):
    T.copy(x[T.int32(x[i, 0]), 0], tile)
    emit()


def change_in_place(x, tile, i, emit):
    T.copy(x[i, 0], tile)
    for j in T.Parallel(WIDTH):
        tile[j] *= 2
    emit()


def fetch_twice(x, tile, i, emit):
    fetch(x, tile, i, emit)
    fetch(x, tile, i + 1, emit)


def use_first(x, tile, i, emit):
    emit()
    T.copy(x[i, 0], tile)


def write_the_source(x, tile, i, emit):
    fetch(x, tile, i, emit)
    for j in T.Parallel(WIDTH):
        x[i + 1, j] += tile[j]


@T.macro
def fetch_at_times(x, tile, i, emit):
    if i % 2 == 0:
        T.copy(x[i, 0], tile)
    emit()


def fetch_a_part(x, tile, i, emit):
    T.copy(x[i, 0], tile[: WIDTH // 2])
    emit()


def follow_the_data(x, tile, i, emit):
    row = T.alloc_var(T.int32, T.int32(tile[0]))
    T.copy(x[row, 0], tile)
    emit()


def _follow(x):
    rows = [x[0]]
    while len(rows) < len(x):
        rows.append(x[int(rows[-1][0])])
    return rows


ZEROS = np.zeros((1, WIDTH))
#: What each body gives, and how many slots its tile gets.
BODIES = {
    gather: (lambda x: x[x[:, 0].astype(int)], 3),
    change_in_place: (lambda x: 2 * x, 3),
    fetch_twice: (lambda x: x + np.vstack([x[1:], ZEROS]), 3),
    use_first: (lambda x: np.vstack([ZEROS, x[:-1]]), 1),
    write_the_source: (lambda x: x.cumsum(0), 1),
    fetch_at_times: (lambda x: x[::2].repeat(2, 0), 1),
    fetch_a_part: (lambda x: x * (np.arange(WIDTH) < WIDTH // 2), 1),
    follow_the_data: (_follow, 1),
}


@pytest.mark.parametrize("body", BODIES, ids=lambda body: body.__name__)
def test_a_copy_runs_ahead_only_if_nothing_can_tell(backend, body):
    predict, slots = BODIES[body]
    x = integers((8, WIDTH), low=0, high=8)
    expected, kernel = np.array(predict(x)), write_kernel(body)
    assert_array_equal(run(backend, kernel, x), expected)
    assert count_slots(kernel) == slots


def test_nested_loops_that_start_anywhere_and_break(backend):
    @tilefold.jit
    def kernel(x: T.Tensor((9, WIDTH))):
        y = T.empty(WIDTH)
        with T.Kernel(1, threads=64):
            outer, inner, last = (T.alloc_shared(WIDTH, T.float32) for _ in range(3))
            total = T.alloc_fragment(WIDTH, T.float32)
            T.clear(total)
            for i in T.Pipelined(2, 7, num_stages=2):
                T.copy(x[i, 0], outer)
                for k in T.Pipelined(i, 9, num_stages=3):
                    T.copy(x[k, 0], inner)
                    for j in T.Parallel(WIDTH):
                        total[j] += outer[j] * inner[WIDTH - 1 - j]
            for i in T.Pipelined(9, num_stages=3):
                T.copy(x[i, 0], last)
                if i == 4:
                    break
                for j in T.Parallel(WIDTH):
                    total[j] += last[j]
            T.copy(total, y)
        return y

    x = integers((9, WIDTH))
    expected = sum(x[i] * x[i:, ::-1].sum(0) for i in range(2, 7)) + x[:4].sum(0)
    assert_array_equal(call(backend, kernel, x), expected)


def test_stages_give_way_when_shared_memory_is_short(backend):
    size = 20_000

    @T.prim_func
    def kernel(x: T.Tensor((5, size)), y: T.Tensor((5, size))):
        with T.Kernel(1, threads=256):
            tile = T.alloc_shared(size, T.float32)
            for i in T.Pipelined(5, num_stages=4):
                T.copy(x[i, 0], tile)
                T.copy(tile, y[i, 0])

    x, y = integers((5, size)), np.zeros((5, size), np.float32)
    call(backend, kernel, x, y)
    assert_array_equal(y, x)
    assert f"memref<{2 * size}xf32" in tilefold.compile(kernel, arch="sm_90").get_mlir()


def test_too_many_stages():
    def kernel(x: T.Tensor(1)):
        with T.Kernel(1):
            T.Pipelined(4, num_stages=17)  # here

    with refused("num_stages must be from 0 to 16, but it is 17"):
        T.prim_func(kernel)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float64"])
def test_a_prefetch_stays_inside_its_array(backend, dtype):
    @T.prim_func
    def kernel(x: T.Tensor((T.dynamic("rows"), 300), dtype), y: T.Tensor(4, dtype)):
        with T.Kernel(4) as block:
            T.prefetch(x[block * 8 - 4 : block * 8 + 4, block * 100 - 50 : block * 100 + 150])
            y[block] = x[block, 0]

    x, y = integers((11, 300), dtype, low=0), np.zeros(4, dtype)
    call(backend, kernel, x, y)
    assert_array_equal(y, x[:4, 0])
    assert "prefetch.global.L2" in tilefold.compile(kernel).get_ptx()


def test_only_global_memory_is_prefetched():
    def kernel(x: T.Tensor(1)):
        with T.Kernel(1):
            T.prefetch(T.alloc_shared(4, T.float32))  # here

    with refused("T.prefetch takes global memory"):
        T.prim_func(kernel)


def make_by_hand(place, slots=2):
    """Sums eight tiles. Each is fetched to `place(step)`, while the one before it is added."""

    @T.prim_func
    def kernel(x: T.Tensor((8, 4, 128)), y: T.Tensor((4, 128)), count: T.int32):
        with T.Kernel(1, threads=64):
            tiles = T.alloc_shared((4, 128 * slots), T.float32)
            total = T.alloc_fragment((4, 128), T.float32)
            T.clear(total)
            T.copy(x[0, :, :], tiles[:, :128])
            for step in T.serial(count):
                if step + 1 < count:
                    start = place(step + 1) * 128
                    T.async_copy(x[step + 1, :, :], tiles[:, start : start + 128])
                for i, j in T.Parallel(4, 128):
                    total[i, j] += tiles[3 - i, place(step) * 128 + 127 - j]
            T.copy(total, y)

    return kernel


@pytest.mark.parametrize(
    ("place", "slots", "overlaps"),
    [
        (lambda step: step % 2, 2, True),
        (lambda step: step % 3, 3, True),
        (lambda step: step & 3, 4, True),
        (lambda step: step // 2 % 2, 2, False),
        (lambda step: step * 2 % 2, 2, False),
    ],
    ids=["two", "three", "masked", "now and then the same", "always the same"],
)
def test_a_copy_to_another_slot_is_awaited_after_the_work(backend, place, slots, overlaps):
    x = np.arange(8 * 4 * 128, dtype=np.float32).reshape(8, 4, 128)
    y, expected, held = np.zeros_like(x[0]), np.zeros_like(x[0]), {0: x[0]}
    for step in range(7):
        if step < 6:
            held[place(step + 1)] = x[step + 1]
        expected += held[place(step)][::-1, ::-1]
    kernel = make_by_hand(place, slots)
    call(backend, kernel, x, y, 7)
    np.testing.assert_array_equal(y, expected)
    text = tilefold.compile(kernel).get_mlir(x, y, 7)
    assert (text.rindex("tile.async_wait") > text.index("arith.addf")) == overlaps


def test_a_slot_that_some_threads_have_no_part_in(backend):
    @T.prim_func
    def kernel(x: T.Tensor((8, 4, 224)), y: T.Tensor((4, 224))):
        with T.Kernel(1, threads=64):
            tiles = T.alloc_shared((2, 4, 224), T.float32)
            total = T.alloc_fragment((4, 224), T.float32)
            T.clear(total)
            T.copy(x[0, :, :], tiles[0, :, :])
            for step in T.serial(7):
                T.async_copy(x[step + 1, :, :], tiles[(step + 1) % 2, :, :])
                for i, j in T.Parallel(4, 224):
                    total[i, j] += tiles[step % 2, 3 - i, j]
            T.copy(total, y)

    x = np.arange(8 * 4 * 224, dtype=np.float32).reshape(8, 4, 224)
    y = np.zeros_like(x[0])
    call(backend, kernel, x, y)
    np.testing.assert_array_equal(y, x[:7, ::-1].sum(0))
    text = tilefold.compile(kernel).get_mlir()
    assert text.rindex("tile.async_wait") > text.index("arith.addf")
