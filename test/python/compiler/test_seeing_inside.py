"""`explain` and `plot_layout` show what the code that runs does."""

import re

import numpy as np
import pytest
from matplotlib.image import imread

import tilefold
import tilefold.language as T
from programs import ROOT

STAGE = re.compile(r"(?m)^  (registers|lanes|warps|blocks) +(\d+) +(\d+) +(\d+) +(\d+)")


def reducing(reduce, shape, dim, threads, dtype):
    kept = shape[1 - dim]

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor((kept,), dtype)):
        with T.Kernel(1, threads=threads):
            tile, result = T.alloc_fragment(shape, dtype), T.alloc_fragment(kept, dtype)
            T.copy(x, tile)
            reduce(tile, result, dim=dim)
            T.copy(result, y)

    return tilefold.compile(main, arch="sm_90")


def scanning(shape, dim, threads):
    @T.prim_func
    def main(x: T.Tensor(shape, "float32"), y: T.Tensor(shape, "float32")):
        with T.Kernel(1, threads=threads):
            tile = T.alloc_fragment(shape, "float32")
            T.copy(x, tile)
            T.cumsum(tile, dim=dim)
            T.copy(tile, y)

    return tilefold.compile(main, arch="sm_90")


def assert_counts_match_the_ptx(kernel, length):
    stages = np.array([row[1:] for row in STAGE.findall(kernel.explain())], int)
    merges, _, shuffles, barriers = stages.T
    assert merges.prod() >= length
    assert shuffles.sum() == kernel.get_ptx().count("shfl.sync")
    assert barriers.sum() == len(re.findall(r"\bbar(rier)?\.sync", kernel.get_ptx()))


SHAPES = [
    ((1, 4096), 1, 128),
    ((1, 4096), 1, 1024),
    ((4, 96), 1, 128),
    ((32, 32), 1, 32),
    ((64, 64), 0, 128),
    ((256, 8), 0, 256),
    ((128, 4), 1, 128),
]


@pytest.mark.parametrize(("shape", "dim", "threads"), SHAPES)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_a_reductions_shuffles_and_barriers(shape, dim, threads, dtype):
    assert_counts_match_the_ptx(reducing(T.reduce_sum, shape, dim, threads, dtype), shape[dim])


@pytest.mark.parametrize(("shape", "dim", "threads"), SHAPES)
def test_a_scans_shuffles_and_barriers(shape, dim, threads):
    assert_counts_match_the_ptx(scanning(shape, dim, threads), shape[dim])


def test_every_reduction_has_all_four_levels():
    text = tilefold.compile(ROOT / "examples/softmax.mlir").explain()
    assert repr(text) == str(text)
    assert [row[0] for row in STAGE.findall(text)] == ["registers", "lanes", "warps", "blocks"] * 2


def get_labels(figure):
    """By row and column, the thread and the register that the picture names."""
    cells = figure.axes[-1].texts
    return {
        tuple(int(place) for place in reversed(text.get_position())): tuple(
            int(number) for number in re.findall(r"\d+", text.get_text())
        )
        for text in cells
    }


def laying_out(shape, threads, get_thread):
    @T.prim_func
    def main(y: T.Tensor(shape, "int32")):
        with T.Kernel(1, threads=threads):
            marks = T.alloc_fragment(shape, "int32")
            T.annotate_layout({marks: T.Fragment(shape, forward_thread_fn=get_thread)})
            T.clear(marks)
            T.copy(marks, y)

    return tilefold.compile(main)


@pytest.mark.parametrize(
    ("shape", "threads", "get_thread"),
    [
        ((16, 32), 128, lambda i, j: i * 8 + j // 4),
        ((12, 16), 96, lambda i, j: i % 6 * 16 + j),
        ((8, 32), 32, lambda i, j: j % 4 * 8 + i),
    ],
)
def test_the_picture_names_the_threads_of_a_given_layout(shape, threads, get_thread):
    labels = get_labels(laying_out(shape, threads, get_thread).plot_layout("marks"))
    expected = {at: get_thread(*at) for at in np.ndindex(shape)}
    assert {at: thread for at, (thread, _) in labels.items()} == expected
    assert len(set(labels.values())) == len(labels)


def test_a_large_fragment_is_labelled_from_its_start():
    kernel = laying_out((64, 128), 256, lambda i, j: i % 2 * 128 + j)
    labels = get_labels(kernel.plot_layout("marks", start=(57, 100)))
    expected = {(i, j): (57 + i) % 2 * 128 + 100 + j for i, j in np.ndindex(7, 28)}
    assert {at: thread for at, (thread, _) in labels.items()} == expected


def test_a_row_is_labelled_from_a_plain_number():
    kernel = laying_out((4096,), 128, lambda i: i % 128)
    assert get_labels(kernel.plot_layout("marks", start=4000))[0, 0][0] == 4000 % 128


def test_the_picture_accounts_for_the_lanes_that_fill_a_warp():
    figure = reducing(T.reduce_sum, (2, 256), 1, 48, "float32").plot_layout("tile")
    assert "48 threads are rounded up to 64" in figure.get_suptitle()


def test_a_jit_function_explains_its_kernel():
    @tilefold.jit
    def clear(y: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=64):
            T.clear(y)

    assert clear.explain().endswith("It has no reduction or scan for threads to share.\n")
    with pytest.raises(TypeError, match=r"its own compile\(...\) gives its kernel"):
        tilefold.compile(clear)


def test_the_picture_goes_to_a_file_or_a_notebook(tmp_path):
    kernel = tilefold.compile(ROOT / "examples/softmax.mlir")
    figure = kernel.plot_layout("row_max", tmp_path / "layout.png")
    assert imread(tmp_path / "layout.png").std() > 0
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "the first of 128 that hold it" in figure.get_suptitle()


def test_what_is_not_there_is_refused(tmp_path):
    kernel = laying_out((8, 32), 32, lambda i, j: j)
    with pytest.raises(ValueError, match="no fragment named 'tile'; it has marks"):
        kernel.plot_layout("tile", tmp_path / "layout.png")
    with pytest.raises(ValueError, match="start must index 'marks'"):
        kernel.plot_layout("marks", tmp_path / "layout.png", start=(8, 0))
    assert not list(tmp_path.iterdir())
