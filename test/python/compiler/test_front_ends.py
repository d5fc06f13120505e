"""What torch-mlir and JAX emit runs as it comes."""

import re
from pathlib import Path

import numpy as np
import pytest

import tilefold
from arrays import evaluate, integers, random

FOLDER = Path(__file__).with_name("front_ends")
NAMES = sorted(path.stem for path in FOLDER.glob("*.mlir"))

# A warning would say that one thread computes each result.
pytestmark = pytest.mark.filterwarnings("error")


def read(name, length=300):
    text = (FOLDER / f"{name}.mlir").read_text("utf-8")
    sizes = {"300": length, "299": length - 1, "599": 2 * length - 1}
    return re.sub(r"(?<![\d.])(300|299|599)(?!\d)", lambda size: str(sizes[size[0]]), text)


def load(name, prefix):
    arrays = np.load(FOLDER / f"{name}.npz")
    return [arrays[key] for key in sorted(arrays) if key.startswith(prefix)]


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_the_frameworks_result(backend, name):
    (expected,) = load(name, "out")
    result = evaluate(FOLDER / f"{name}.mlir", backend, *load(name, "in"))
    tolerance = 1e-3 if expected.dtype == np.float16 else 1e-5
    # A sum that cancels keeps the rounding of its largest terms, in the framework too.
    scale = np.abs(np.nan_to_num(expected.astype(np.float64), posinf=0, neginf=0)).max()
    slack = tolerance / 10 * scale if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(result, expected, tolerance, slack, strict=True)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "jax_xent"])
def test_it_is_one_launch(name):
    assert len(tilefold.compile(read(name)).report(*load(name, "in"))["kernels"]) == 1


@pytest.mark.parametrize("shape", [(1, 1), (0, 5), (3, 70001), (700, 3)])
def test_dynamic_shapes(backend, shape):
    x = random(shape, np.float32)
    weights = np.exp(x.astype(np.float64))
    expected = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(evaluate(read("torchdyn_softmax"), backend, x), expected, 1e-5)
    np.testing.assert_array_equal(evaluate(read("torchdyn_argmax"), backend, x), x.argmax(1))


def test_an_argmax_of_nothing_is_its_start(backend):
    x = np.zeros((3, 0), np.float32)
    np.testing.assert_array_equal(evaluate(read("torchdyn_argmax"), backend, x), [0, 0, 0])


def test_each_argmax_treats_nan_as_it_is_written(backend):
    x = random((6, 300), np.float32)
    x[:, 7], x[:, 250] = 10, 20
    x[1, 100] = x[2, 0] = x[3] = x[4, 280:] = np.nan
    x[5] = -np.inf
    np.testing.assert_array_equal(evaluate(read("jax_argmax"), backend, x), x.argmax(1))
    # Nothing beats the NaN that its maximum has become.
    np.testing.assert_array_equal(
        evaluate(read("torch_argmax"), backend, x), [250, 7, 0, 0, 250, 0]
    )


def test_a_windowed_sum_is_a_scan(backend):
    x, program = integers((6, 100_000)), read("jax_cumsum", 100_000)
    np.testing.assert_array_equal(evaluate(program, backend, x), x.cumsum(1))
    assert "running sum" in tilefold.compile(program).explain()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("low[0, 69] high[0, 0]", "low[0, 0] high[0, 69]", lambda x: x[:, ::-1].cumsum(1)[:, ::-1]),
        # None of these windows is a scan's.
        ("dense<0.0", "dense<1.0", lambda x: x.cumsum(1) + np.arange(70, 0, -1)),
        (
            "low[0, 69] high[0, 0]",
            "low[0, 68] high[0, 1]",
            lambda x: np.stack([x[:, max(i - 68, 0) : i + 2].sum(1) for i in range(70)], 1),
        ),
    ],
)
def test_other_windows(backend, old, new, expected):
    x = integers((6, 70))
    result = evaluate(read("jax_cumsum", 70).replace(old, new), backend, x)
    np.testing.assert_array_equal(result, expected(x))


def test_reducers_and_their_parts_have_plain_names():
    kernel = tilefold.compile(read("jax_argmax"))
    records = kernel.report()["kernels"][0]["reductions"]
    assert [(each["reducer"], each["part_name"]) for each in records] == [
        ("argmax", "max"),
        ("argmax", "position"),
    ]
    assert [each["name"].partition(".")[2] for each in records] == ["max", "position"]
    assert "(max, position)" in kernel.explain()
    assert not re.search("[@#]", kernel.explain())
