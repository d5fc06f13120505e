"""What a call costs besides time: compilations, workspace and the order of its sums."""

import numpy as np
import pytest
from calls import choosing
from expected import along, make_input

import tilefold
from arrays import assert_same_bits, on_backend, to_numpy
from programs import ROOT
from tilefold import ops
from tilefold._arrays import get_numpy_dtype
from tilefold.formula import _kernels


@pytest.fixture
def borrowed(monkeypatch):
    """Kernels compile but do not run. Gives the bytes of their workspaces and outputs."""
    sizes = []

    def pretend(kernel, *arguments):
        inputs = [each for i, each in enumerate(kernel.params) if i not in kernel.out_idx]
        extents = {}
        for param, argument in zip(inputs, arguments, strict=True):
            extents.update(zip(param.shape, np.shape(argument), strict=True))
        outputs = [
            np.empty(
                [extents[n] if isinstance(n, str) else n for n in param.shape],
                get_numpy_dtype(param.dtype),
            )
            for param in (kernel.params[i] for i in kernel.out_idx)
        ]
        sizes.extend([kernel.get_workspace_bytes(*arguments), *(each.nbytes for each in outputs)])
        return outputs if len(outputs) > 1 else outputs[0]

    monkeypatch.setattr("tilefold._kernel._LazyKernel.__call__", pretend)
    return sizes


@pytest.fixture
def count_variants(cache_folder):
    _kernels._compile.cache_clear()
    for forget in _kernels.on_turnover:
        forget()
    # The cache has an entry for each variant that was lowered.
    return lambda: sum(p.is_file() and p.stat().st_size > 0 for p in cache_folder.rglob("*"))


BENCHMARKS = (ROOT / "benchmarks/cases.csv").read_text().split()[1:]
# Few rows, few columns and wide states are what take a workspace.
AWKWARD = [
    "var_mean,float32,1x67108864,-1",
    "var_mean,bfloat16,65536x2048,0",
    "argmax,bfloat16,4096x16384,0",
    "argmax,bfloat16,2048x2048,0",
    "cumsum,bfloat16,1048576x64,0",
    "cumsum,bfloat16,16384x4096,0",
    "cumsum,float32,33554432x2,0",
    "cumsum,float32,1024x65536,0",
    "cumsum,bfloat16,4000000x129,0",
    "cumsum,float32,4000000x65,0",
    "cumsum,bfloat16,4000x1030x128,1",
    "cumsum,bfloat16,1000x2100x264,1",
    "logcumsumexp,bfloat16,16384x4096,0",
    "logcumsumexp,float64,16384x2048,0",
    "logcumsumexp,bfloat16,134217728,-1",
    "softmax,bfloat16,65536x2048,0",
    "softmax,float32,4x16777216,-1",
    "layer_norm,float32,4x16777216,-1",
]


@pytest.mark.parametrize("case", [*BENCHMARKS, *AWKWARD])
def test_workspace_is_at_most_2_mb_and_2_percent(borrowed, case):
    name, dtype, shape, dim = case.split(",")
    # Nothing touches its pages.
    x = np.empty([int(n) for n in shape.split("x")], get_numpy_dtype(dtype))
    results = getattr(ops, name)(x, **along(name, int(dim)))
    returned = sum(each.nbytes for each in (results if name == "var_mean" else [results]))
    assert 0 <= sum(borrowed) - returned <= 2e6 + 0.02 * x.nbytes


def test_a_norm_over_several_dimensions_copies_no_dense_array(monkeypatch):
    monkeypatch.delattr("tilefold.formula._libraries.Library.make_contiguous")
    x, weight = np.ones((2, 3, 4), np.float32), np.full((3, 4), 2, np.float32)
    assert (ops.rms_norm(x, weight, eps=0.0) == 2).all()


@pytest.mark.parametrize(
    ("name", "shape", "dim"),
    [
        ("sum", (-1, 100), 1),
        ("sum", (-1, 100), 0),
        ("sum", (-1,), 0),
        ("sum", (2, -1, 64), 2),
        ("cumsum", (-1, 7), 1),
        ("softmax", (-1, 100), 1),
        ("softmax", (2, -1, 64), 2),
        ("rms_norm", (-1, 768), 1),
    ],
    ids=str,
)
def test_a_million_row_counts_take_at_most_eight_variants(
    borrowed, count_variants, name, shape, dim
):
    for rows in sorted({*range(1, 20), *(round(1.3**n) for n in range(53)), 4096, 1_000_000}):
        x = np.empty([rows if n < 0 else n for n in shape], np.float16)
        getattr(ops, name)(x, **along(name, dim))
    assert 1 <= count_variants() <= 8


@tilefold.fuse
def mean_of_squares(x):
    return ops.sum(x * x, -1) / x.shape[-1]


@pytest.mark.parametrize("name", ["sum", "cumsum", "softmax", "layer_norm", "a formula"])
@pytest.mark.parametrize("first", [1, 100, 2001])
def test_2000_row_lengths_take_at_most_eight_variants(borrowed, count_variants, name, first):
    op = getattr(ops, name, lambda x, dim: mean_of_squares(x))
    powers = {2**bits + offset for bits in range(12) for offset in (-1, 0, 1, 8)}
    lengths = range(first, first + 2000)
    for length in {*lengths[::37], *powers.intersection(lengths)}:
        op(np.empty((64, length), np.float16), **along(name))
    assert 1 <= count_variants() <= 8


@pytest.mark.parametrize(
    ("name", "shape", "dim"),
    [
        ("sum", (200_003,), 0),
        ("var_mean", (3000, 40), 0),
        ("cumsum", (200_003,), 0),
        ("logcumsumexp", (3000, 40), 0),
        ("softmax", (2, 70_001), 1),
        ("layer_norm", (2, 70_001), 1),
    ],
    ids=str,
)
def test_bits_repeat(backend, name, shape, dim):
    runs, shape = (2, shape) if backend == "sim" else (100, (shape[0] * 30, *shape[1:]))
    with choosing(backend), on_backend(backend, make_input(name, shape)) as (x,):

        def run():
            results = getattr(ops, name)(x, **along(name, dim))
            return to_numpy(results[0] if name == "var_mean" else results)

        first = run()
        for _ in range(runs - 1):
            assert_same_bits(run(), first)


def test_a_softmax_down_columns_has_the_classes_of_a_row():
    x = np.empty((100, 1240, 272), np.float32)
    assert "declared bound, 1536" in tilefold.fuse(lambda x: ops.softmax(x, 1)).get_kernel_source(x)
    assert "declared bound, 4096" in tilefold.fuse(lambda x: ops.sum(x, 1)).get_kernel_source(x)
