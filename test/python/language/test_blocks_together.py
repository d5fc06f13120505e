"""What the blocks and the launches of a kernel share."""

import itertools

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import evaluate, integers


def test_launches_share_global_memory(backend):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(x: T.Tensor((rows, 3, 100), "float32")):
        parts, y = T.alloc_global((rows, 3), "float32"), T.empty(rows)
        with T.Kernel(rows, 3) as (row, part):
            T.pdl_trigger()
            T.reduce_sum(x[row, part, :], parts[row, part])
        with T.Kernel(rows) as row:
            T.pdl_sync()
            T.reduce_max(parts[row, :], y[row])
        return y

    x = integers((5, 3, 100))
    np.testing.assert_array_equal(evaluate(main, backend, x), x.sum(2).max(1))
    assert tilefold.compile(main, arch="sm_90").get_ptx().count("griddepcontrol.wait") == 2


def rotate(blocks, trips):
    @T.prim_func
    def main(x: T.Tensor((blocks, 70), "float32")):
        y = T.empty((blocks, 70))
        with T.Kernel(blocks, threads=64) as block:
            row = T.alloc_fragment(70, "float32")
            T.copy(x[block, :], row)
            for _ in T.serial(trips):
                for j in T.Parallel(70):
                    y[block, j] = row[j]
                T.sync_grid()
                for j in T.Parallel(70):
                    row[j] = y[(block + 1) % blocks, j]
                T.sync_grid()
            T.copy(row, y[block, :])
        return y

    return main


@pytest.mark.parametrize("blocks", [1, 9])
def test_blocks_wait_for_each_other(backend, blocks):
    x = integers((blocks, 70))
    for _ in range(2):
        np.testing.assert_array_equal(evaluate(rotate(blocks, 3), backend, x), np.roll(x, -3, 0))


def test_a_grid_that_cannot_be_resident_is_refused(backend):
    with pytest.raises(Exception, match=r"can run at once|COOPERATIVE_LAUNCH_TOO_LARGE"):
        evaluate(rotate(20_000, 1), backend, np.zeros((20_000, 70), np.float32))


def sum_by_the_last(order):
    @T.prim_func
    def main(x: T.Tensor((8, 50), "float32"), tickets: T.Tensor(1, "int32")):
        rows, y = T.alloc_global((8, 50), "float32"), T.empty(50)
        with T.Kernel(8) as block:
            ticket = T.alloc_shared(1, "int32")
            T.copy(x[block, :], rows[block, :])
            if T.get_thread_binding() == 3:
                ticket[0] = T.atomic_add(tickets[0], 1, order, return_prev=True)
            if ticket[0] == 7:
                T.reduce_sum(rows, y, dim=0)
        return y

    return main


@pytest.mark.parametrize("order", ["acq_rel", "seq_cst"])
def test_an_atomic_orders_its_blocks_statements(backend, order):
    x = integers((8, 50))
    y = evaluate(sum_by_the_last(order), backend, x, np.zeros(1, np.int32))
    np.testing.assert_array_equal(y, x.sum(0))


@pytest.mark.parametrize("order", ["relaxed", "release", "acquire"])
def test_a_weaker_order_races(order):
    with pytest.raises(tilefold.SimulationError):
        evaluate(sum_by_the_last(order), "sim", integers((8, 50)), np.zeros(1, np.int32))


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float32"])
def test_a_flag_passes_data(backend, dtype):
    @T.prim_func
    def main(x: T.Tensor(50, "float32"), flag: T.Tensor(1, dtype)):
        passed, y = T.alloc_global(50, "float32"), T.empty(50)
        with T.Kernel(2) as block:
            is_first = T.get_thread_binding() == 0
            if block == 0:
                T.copy(x, passed)
                if is_first:
                    T.atomic_store(flag[0], 2, "release")
            else:
                if is_first:
                    while T.atomic_load(flag[0], "acquire") != 2:
                        pass
                T.copy(passed, y)
        return y

    x = integers(50)
    np.testing.assert_array_equal(evaluate(main, backend, x, np.zeros(1, dtype)), x)


def test_atomics_on_vectors(backend):
    @T.prim_func
    def main(x: T.Tensor((5, 12), "float32")):
        y = T.empty(12)
        with T.Kernel(5) as row:
            for j in T.Parallel(2):
                T.atomic_addx4(y[4 * j], x[row, 4 * j])
                T.atomic_addx2(y[8 + 2 * j], x[row, 8 + 2 * j])
        return y

    x = integers((5, 12))
    np.testing.assert_array_equal(evaluate(main, backend, x), x.sum(0))


@pytest.mark.parametrize(("domain", "group"), [((3, 7), 4), ((3, 7), 8), ((2, 3, 5), 2), ((9,), 8)])
def test_a_persistent_loop_takes_each_tile_once(backend, domain, group):
    @T.prim_func
    def main(x: T.Tensor(domain, "float32")):
        y = T.empty(domain)
        with T.Kernel(4, threads=1) as block:
            for tile in T.Persistent(domain, 4, block, group):
                T.atomic_add(y[tile], x[tile])
        return y

    x = integers(domain, low=1)
    np.testing.assert_array_equal(evaluate(main, backend, x), x)


def test_a_copy_that_runs_ahead(backend):
    @T.prim_func
    def main(x: T.Tensor((4, 512), "float32")):
        y = T.empty(4)
        with T.Kernel(1):
            stages = T.alloc_shared((2, 512), "float32")
            T.async_copy(x[0, :], stages[0, :])
            for k in T.serial(4):
                T.async_copy(x[k + 1, :], stages[(k + 1) % 2, :])
                T.ptx_wait_group(1)
                T.reduce_sum(stages[k % 2, :], y[k])
        return y

    x = integers((4, 512))
    np.testing.assert_array_equal(evaluate(main, backend, x), x.sum(1))
    assert "cp.async" in tilefold.compile(main).get_ptx()


def draw(count, sample, dtype, threads=32):
    @T.prim_func
    def main(seed: T.Tensor(1, "int64")):
        y = T.empty((2, 2, count), dtype=dtype)
        with T.Kernel(2, threads=threads) as block:
            T.rng_init(seed[0])
            for turn in T.serial(2):
                for j in T.Parallel(count):
                    y[block, turn, j] = sample()
        return y

    return main


def test_the_generator_is_philox(backend):
    @T.prim_func
    def main(seed: T.Tensor(1, "int64")):
        y = T.empty((2, 4), dtype="uint32")
        with T.Kernel(1, threads=1):
            T.rng_init(seed[0], 0)
            for j in T.serial(4):
                y[0, j] = T.rng_rand()
            T.rng_init(seed[0], 0)
            for j in T.Parallel(4):
                y[1, j] = T.rng_rand()
        return y

    # The published answer for a key and a counter of zeros.
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert evaluate(main, backend, np.int64([0])).tolist() == [words, words]


def test_random_numbers_repeat_for_a_seed_and_not_otherwise(backend):
    program = draw(100, lambda: T.uint64(T.rng_rand()) << 32 | T.rng_rand(), "uint64")
    first, again, other = (evaluate(program, backend, np.int64([seed])) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert len(np.unique(np.stack([first, other]).view(np.uint32))) == 4 * first.size


@pytest.mark.parametrize(("bit", "dist"), list(itertools.product([32, 64], ["uniform", "normal"])))
def test_random_floats(backend, bit, dist):
    program = draw(2500, lambda: T.rng_rand_float(bit, dist), f"float{bit}")
    y = evaluate(program, backend, np.int64([3]))
    mean, variance = (0.5, 1 / 12) if dist == "uniform" else (0, 1)
    assert abs(y.mean() - mean) < 0.04 * variance**0.5
    assert y.var() == pytest.approx(variance, rel=0.05)
