"""The ops take arrays as they come: strided, transposed, misaligned, empty, and as `out`."""

import numpy as np
import pytest
from calls import call, check
from expected import NORMS, OPS, REDUCTIONS, ROWS, SCANS, along, assert_close, compute, make_input
from numpy.testing import assert_array_equal

from arrays import assert_guards_intact, guarded, guarded_copy
from tilefold import ops

# One op for each way in which a call is prepared.
SOME = ["sum", "argmax", "cumsum", "softmax", "layer_norm"]
VIEWS = {
    "misaligned": lambda x: guarded_copy(x, offset=1),
    "transposed": lambda x: x.transpose(2, 0, 1),
    "rows with gaps": lambda x: x[:, 1:, 3:-2],
    "every third": lambda x: x[::2, :, ::3],
    "broadcast": lambda x: np.ndarray(x.shape, x.dtype, x, strides=(x.strides[0], 0, x.itemsize)),
    "flipped": lambda x: x[::-1, :, ::-1],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("name", "dim"), [(name, dim) for name in SOME for dim in [-1, 0][: 1 + (name not in NORMS)]]
)
def test_views(backend, name, dim, view):
    check(backend, name, VIEWS[view](make_input(name, (6, 9, 72), np.float16)), **along(name, dim))


@pytest.mark.parametrize("name", SOME)
def test_long_misaligned_rows(backend, name):
    check(backend, name, guarded_copy(make_input(name, (2, 40_003)), offset=3), **along(name))


def test_positions_are_those_of_the_view(backend):
    check(backend, "argmin", make_input("argmin", (6, 9, 72)).transpose(2, 0, 1))


@pytest.mark.parametrize("name", ["amax", "amin", "argmax", "argmin", "logsumexp"])
@pytest.mark.parametrize("dim", [0, 1])
def test_padding_never_wins(backend, name, dim):
    x = make_input(name, (6, 520), np.float16)
    x[:3] = [[-np.inf], [np.inf], [np.nan]]
    x[3, :-1], x[4, :-1] = -np.inf, np.inf
    check(backend, name, np.tile(x.T, 4) if dim == 0 else x, dim=dim)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sum", "argmax", "softmax"])
@pytest.mark.parametrize(("pitch", "dim"), [(1030, 0), (1028, 1)])
def test_large_arrays_with_an_even_pitch(backend, name, pitch, dim):
    check(backend, name, make_input(name, (2050, pitch), np.float16), dim=dim)


def test_strided_weight_and_bias(backend):
    x, vectors = make_input("", (5, 40)), make_input("", (40, 2), seed=1)
    weight, bias = vectors.T
    assert_close(
        call(backend, "layer_norm", x, weight, bias), compute("layer_norm", x) * weight + bias
    )


@pytest.mark.parametrize("name", SOME)
def test_what_only_numpy_has(name):
    x = make_input(name, (5, 40))
    packed = np.zeros(x.shape, [("tag", np.uint8), ("value", np.float32)])
    packed["value"] = x
    frozen = np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)
    for odd in [x.astype(x.dtype.newbyteorder()), packed["value"], frozen]:
        assert_close(getattr(ops, name)(odd, **along(name)), compute(name, x, **along(name)))


@pytest.mark.parametrize("name", SOME)
def test_more_dimensions_than_the_dialect_has(backend, name):
    check(backend, name, make_input(name, (2, 1, 2, 1, 3, 1, 2, 1, 2, 5)), **along(name, 4))


@pytest.mark.parametrize("name", ["sum", "argmax", "cumsum", "log_softmax"])
def test_rank_zero(backend, name):
    x = np.array(3, np.float32)
    assert_close(call(backend, name, x, 0), compute(name, x.reshape(1), dim=0).reshape(()))


@pytest.mark.parametrize("name", OPS)
def test_no_rows(backend, name):
    x = np.zeros((0, 5), np.float32)
    assert_close(call(backend, name, x, **along(name)), compute(name, x, **along(name)))


@pytest.mark.parametrize("name", [*SCANS, *ROWS])
def test_empty_rows_stay_empty(backend, name):
    assert call(backend, name, np.zeros((3, 0), np.float32)).shape == (3, 0)


OF_NOTHING = {
    **dict.fromkeys(["sum", "l1_norm", "l2_norm", "sum_square"], 0),
    **dict.fromkeys(["log_sum", "logsumexp"], -np.inf),
    **dict.fromkeys(["mean", "var", "std", "var_mean"], np.nan),
    "prod": 1,
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_of_nothing(backend, name):
    x = np.zeros((3, 0), np.float32)
    if name in OF_NOTHING:
        results = np.array(call(backend, name, x, 1))
        assert results.shape[-1] == 3
        assert_array_equal(results, OF_NOTHING[name])
    else:
        with pytest.raises(ValueError, match=rf"{name}: there is no element along dim \[1\]"):
            call(backend, name, x, 1)


@pytest.mark.parametrize("name", [name for name in [*REDUCTIONS, *SCANS] if name != "var_mean"])
def test_out(backend, name):
    x = make_input(name, (5, 40))
    expected = compute(name, x, dim=1)
    out = guarded(expected.shape, np.int64 if name.startswith("arg") else np.float32)
    call(backend, name, x, 1, out=out)
    assert_close(out, expected)
    assert_guards_intact(out)


def test_out_of_var_mean_and_of_a_pool(backend):
    x = make_input("", (2, 3, 40))
    both = guarded((2, 3, 2), np.float32)
    out = both[..., 0], both[..., 1]
    call(backend, "var_mean", x, 2, out=out)
    assert_close(out, compute("var_mean", x, dim=2))
    out = guarded((2, 3, 1), np.float32)
    call(backend, "global_max_pool", x, out=out)
    assert_close(out, compute("amax", x, dim=2, keepdim=True))


@pytest.mark.parametrize("view", [view for view in VIEWS if view != "broadcast"])
@pytest.mark.parametrize("name", ["sum", "cumsum"])
def test_a_view_as_out_gives_the_type(backend, name, view):
    out = guarded((4, 5, 12), np.float64, 1) if view == "misaligned" else None
    out = VIEWS[view](guarded((4, 5, 12), np.float64)) if out is None else out
    x = make_input(name, (*out.shape, 7) if name == "sum" else out.shape)
    call(backend, name, x, -1, out=out)
    assert_close(out, compute(name, x, dim=-1), np.float64)
    assert_guards_intact(out)


@pytest.mark.parametrize(
    ("name", "choose_out"),
    [("cumsum", lambda x: x), ("cumsum", lambda x: x.T), ("sum", lambda x: x[-1])],
    ids=["in place", "transposed", "a row"],
)
def test_out_may_overlap_the_input(backend, name, choose_out):
    x = make_input(name, (90, 90))
    expected = compute(name, x, dim=1)
    call(backend, name, x, 1, out=choose_out(x))
    assert_close(choose_out(x), expected)
