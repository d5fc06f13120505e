"""Given a call's arguments, `explain`, `report` and the code show the variant that it runs."""

import inspect
import re

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import guarded, guarded_copy, integers, on_backend

ROW_SUMS = """
func.func @sums(%x: memref<?x?xf32> {tile.dims = ["m", "n"]},
                %y: memref<?xf32> {tile.dims = ["m"]}) {
  tile.reduce sum %x into %y dim 1 : memref<?x?xf32>, memref<?xf32>
  return
}
"""


@tilefold.jit
def double(x, y):
    rows = T.dynamic("rows")
    x: T.Tensor((rows, 512), "float32")
    y: T.Tensor((rows, 512), "float32")
    with T.Kernel(rows, 2, threads=64) as (row, half):
        for j in T.Parallel(256):
            y[row, half * 256 + j] = 2 * x[row, half * 256 + j]


def get_line(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if text in line)


def test_the_code_is_that_of_the_arrays_alignment():
    x, y, shifted = (guarded((3, 512), np.float32, offset) for offset in (0, 0, 1))
    kernel = double.compile()
    wide = re.compile(r"ld\.global\S*\.v[24]")
    assert wide.search(kernel.get_ptx())
    assert wide.search(kernel.get_ptx(x, y))
    assert not wide.search(kernel.get_ptx(shifted, y))
    assert double.get_ptx(shifted, y) == kernel.get_ptx(shifted, y)
    assert kernel.get_kernel_source(shifted, y) != kernel.get_kernel_source()


def test_the_thread_ir_of_a_variant_runs_that_call():
    x, y = guarded_copy(integers((3, 512)), 1), guarded((3, 512), np.float32)
    tilefold.compile(double.compile().get_mlir(x, y))(x, y)
    np.testing.assert_array_equal(y, 2 * x)


def test_nothing_runs(backend):
    x, y = integers((3, 512)), np.zeros((3, 512), np.float32)
    kernel = tilefold.compile(double.get_tir(), backend=backend)
    with on_backend(backend, x, y) as moved:
        assert kernel.report(*moved)["kernels"][0]["grid"] == [3, 2, 1]
    assert not y.any()


def test_a_launch_has_its_lines_and_its_grid():
    x = integers((3, 512))
    (declared,), (called,) = double.report()["kernels"], double.report(x, x.copy())["kernels"]
    assert (declared["grid"], called["grid"]) == ([None, 2, 1], [3, 2, 1])
    assert (called["strategy"], called["reason"], called["workspace_bytes"]) == (None, None, 0)
    (source,) = called["source"]
    store = get_line(double.func, "= 2 * x")
    assert source["file"] == __file__
    assert store in source["lines"]
    assert max(source["lines"]) == store
    assert re.search(r"grid +\? x 2 blocks", double.explain())
    assert re.search(
        rf"source +test_variants_shown\.py:.*{store}\n +grid +3 x 2 blocks\n +workspace +none\n",
        double.explain(x, x.copy()),
    )


def test_the_strategy_follows_the_extents():
    kernel = tilefold.compile(ROW_SUMS, out_idx=1)
    short, long = np.zeros((4096, 64), np.float32), np.zeros((2, 1 << 22), np.float32)
    (alone,), (shared,) = kernel.report(short)["kernels"], kernel.report(long)["kernels"]
    assert alone["strategy"] in ("persistent", "looped")
    assert shared["strategy"] == "split"
    assert shared["grid"][0] > 2
    assert 0 < shared["workspace_bytes"] <= kernel.get_workspace_bytes(long)
    assert shared["source"] == [{"file": "<string>", "lines": [4]}]
    assert re.search(r"strategy +split: ", kernel.explain(long))
    assert re.search(rf"workspace +{shared['workspace_bytes']} bytes", kernel.explain(long))


def test_a_scan_across_blocks_has_the_fields_name():
    program = """
    func.func @running(%x: memref<1000000xf32>, %y: memref<1000000xf32>) {
      tile.scan sum %x into %y : memref<1000000xf32>, memref<1000000xf32>
      return
    }
    """
    kernel = tilefold.compile(program, out_idx=1)
    # With static extents, a call adds nothing.
    assert kernel.report() == kernel.report(np.zeros(1000000, np.float32))
    assert kernel.report()["kernels"][0]["strategy"] == "decoupled look-back"


def test_a_grid_counts_the_blocks_of_its_clusters():
    @T.prim_func
    def main(x: T.Tensor((3, 8192), "float32"), y: T.Tensor((3,), "float32")):
        with T.ClusterKernel(3, cluster_dims=4, threads=128) as row:
            tile, total = T.alloc_fragment(8192, "float32"), T.alloc_fragment(1, "float32")
            T.copy(x[row, :], tile)
            T.reduce_sum(tile, total)
            T.copy(total, y[row])

    kernel = tilefold.compile(main, out_idx=1)
    lowered, x = tilefold.compile(kernel.get_mlir()), integers((3, 8192))
    for report in (kernel.report(), kernel.report(x), lowered.report()):
        assert [(each["grid"], each["cluster"]) for each in report["kernels"]] == [([12, 1, 1], 4)]


def test_a_launch_of_no_blocks_is_not_listed():
    x = np.zeros((0, 512), np.float32)
    assert double.report(x, x)["kernels"] == []
    assert "no kernel" in double.explain(x, x)


def test_computed_outputs_are_left_out_of_the_arguments():
    n = T.dynamic("n")

    @T.prim_func
    def main(x: T.Tensor((n,), "int32"), y: T.Tensor((n + 1,), "int32")):
        with T.Kernel(n + 1, threads=1) as i:
            y[i] = x[i]

    report = tilefold.compile(main, out_idx=1).report(np.zeros(4, np.int32))
    assert report["kernels"][0]["grid"] == [5, 1, 1]


def test_host_arrays_stand_for_those_of_a_gpu():
    kernel = tilefold.compile(ROW_SUMS, out_idx=1, backend="nvvm", arch="sm_80")
    assert ".target sm_80" in kernel.get_ptx(integers((3, 64)))


def test_arguments_are_checked_as_in_a_call():
    kernel = tilefold.compile(ROW_SUMS, out_idx=1)
    with pytest.raises(TypeError, match="takes 1 argument"):
        kernel.explain(integers((3, 64)), integers((3,)))
    with pytest.raises(TypeError, match="argument 'x'"):
        kernel.get_ptx(integers((3, 64), np.int32))
