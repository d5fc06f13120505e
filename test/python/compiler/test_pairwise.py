"""Every schedule that cuts a row at powers of two gives the same bits."""

import numpy as np
import pytest

from arrays import assert_same_bits, random, run

LENGTH = 60_001

# The weights make each combine round, and its order matter.
AFFINE = """
tile.reducer @affine identity {
  %one = arith.constant 1.0 : f32
  %zero = arith.constant 0.0 : f32
  tile.yield %one, %zero : f32, f32
} map {
^bb0(%e: f32):
  %decay = arith.constant 0.99995 : f32
  tile.yield %decay, %e : f32, f32
} combine {
^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
  %scale = arith.mulf %a, %c : f32
  %sum = math.fma %b, %c, %d : f32
  tile.yield %scale, %sum : f32, f32
} finish {
^bb0(%a: f32, %b: f32):
  tile.yield %b : f32
}"""

FOLDS = {
    "many stack levels": "looped, tile = [1, 512], threads = 32",
    "two rows a block": "looped, tile = [2, 1024], threads = 64",
    "three warps": "looped, tile = [1, 2048], threads = 96",
    "no stack": "looped, tile = [1, 8192], threads = 256",
    "a streaming cluster": "looped, tile = [1, 1024], threads = 32, cluster = 2",
    "on chip": "cluster, tile = [1, 60001], threads = 512, cluster = 4",
    "split": "split, tile = [1, 512], threads = 32, split = 1, most_blocks = 6",
    "bundles": "split, tile = [1, 1024], threads = 64, split = 1, most_blocks = 99, bundle = 4",
}
SCANS = {
    "looped": "looped, tile = [1, 8192], threads = 256",
    "six warps": "looped, tile = [1, 8192], threads = 192",
    "look-back": "look_back, tile = [1, 8192], threads = 512, split = 1, windows = [3]",
    "a chain": "look_back, tile = [1, 8192], threads = 128, split = 1, windows = [1]",
}


def compute(backend, op, schedule, x):
    is_scan = op.startswith("prefix")
    y = np.empty(x.shape if is_scan else 2, np.float32)
    kind = f"memref<{'x'.join(map(str, y.shape))}xf32>"
    program = f"""{AFFINE}
    func.func @f(%x: memref<2x{LENGTH}xf32>, %y: {kind}) {{
      tile.fusion (%i, %j) in (2, {LENGTH}) {{
        %e = tile.load %x[%i, %j] : memref<2x{LENGTH}xf32>
        %r = tile.{op} : f32 -> f32
        tile.store %r, %y[{"%i, %j" if is_scan else "%i"}] : {kind}
      }} {f"{{tile.schedule = #tile.schedule<{schedule}>}}" if schedule else ""}
      return
    }}"""
    run(program, backend, x, y)
    return y


def check(backend, op, schedules):
    x = random((2, LENGTH), np.float32)
    chosen = compute(backend, op, None, x)
    for schedule in schedules.values():
        assert_same_bits(compute(backend, op, schedule, x), chosen)
    return x.astype(np.float64), chosen


@pytest.mark.parametrize("reducer", ["sum", "l2", "mean", "logsumexp"])
def test_a_fold(backend, reducer):
    x, y = check(backend, f"fold {reducer} %e dim 1", FOLDS)
    expected = {
        "sum": x.sum(1),
        "l2": np.linalg.norm(x, axis=1),
        "mean": x.mean(1),
        "logsumexp": np.log(np.exp(x).sum(1)),
    }
    np.testing.assert_allclose(y, expected[reducer], rtol=1e-5)


def test_a_reducer_that_does_not_commute(backend):
    x, found = random((2, LENGTH), np.float32), []
    for schedule in (
        "looped, tile = [1, 512], threads = 32",
        "looped, tile = [2, 2048], threads = 160",
        "split, tile = [1, 512], threads = 64, split = 1, most_blocks = 40, bundle = 4",
    ):
        program = f"""{AFFINE}
        func.func @f(%x: memref<2x{LENGTH}xf32>, %y: memref<2xf32>) {{
          tile.reduce @affine %x into %y dim 1 {{tile.schedule = #tile.schedule<{schedule}>}}
              : memref<2x{LENGTH}xf32>, memref<2xf32>
          return
        }}"""
        found.append(np.empty(2, np.float32))
        run(program, backend, x, found[-1])
        assert_same_bits(found[-1], found[0])
    weights = np.float64(np.float32(0.99995)) ** np.arange(LENGTH)[::-1]
    np.testing.assert_allclose(found[0], x @ weights, rtol=2e-3)


@pytest.mark.parametrize("options", ["", "exclusive reverse"])
@pytest.mark.parametrize("reducer", ["sum", "logsumexp", "@affine"])
def test_a_scan(backend, reducer, options):
    check(backend, f"prefix {reducer} %e dim 1 {options}", SCANS)
