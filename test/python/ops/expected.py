"""What each op must give, in float64 NumPy, and inputs on which a fault shows."""

import ml_dtypes
import numpy as np


def _logsumexp(x):
    largest = np.nan_to_num(x.max(-1, keepdims=True), nan=0, posinf=0, neginf=0)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(x - largest).sum(-1)) + largest[..., 0]


# Each of these runs along the last axis.
REDUCTIONS = {
    "sum": lambda x: x.sum(-1),
    "mean": lambda x: x.mean(-1),
    "amax": lambda x: x.max(-1),
    "amin": lambda x: x.min(-1),
    "prod": lambda x: x.prod(-1),
    "l1_norm": lambda x: np.abs(x).sum(-1),
    "l2_norm": lambda x: np.sqrt(np.square(x).sum(-1)),
    "sum_square": lambda x: np.square(x).sum(-1),
    "log_sum": lambda x: np.log(x.sum(-1)),
    "logsumexp": _logsumexp,
    "argmax": lambda x: x.argmax(-1),
    "argmin": lambda x: x.argmin(-1),
    "var": lambda x: x.var(-1, ddof=1),
    "std": lambda x: x.std(-1, ddof=1),
    "var_mean": lambda x: (x.var(-1, ddof=1), x.mean(-1)),
}
SCANS = {"cumsum": np.add, "cumprod": np.multiply, "logcumsumexp": np.logaddexp}
ROWS = {
    "softmax": lambda x: np.exp(x - _logsumexp(x)[..., None]),
    "log_softmax": lambda x: x - _logsumexp(x)[..., None],
    "layer_norm": lambda x, eps=1e-5: (
        (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)
    ),
    "rms_norm": lambda x, eps=1e-5: x / np.sqrt(np.square(x).mean(-1, keepdims=True) + eps),
}
NORMS = ["layer_norm", "rms_norm"]
#: Every op that can run along the last dimension alone.
OPS = [*REDUCTIONS, *SCANS, *ROWS]


def along(name, dim=-1):
    """The keywords that make an op run along `dim`. A norm takes only the last."""
    return {} if name in NORMS else {"dim": dim}


def _reduce(name, x, dim=None, keepdim=False):
    dims = sorted(np.atleast_1d(range(x.ndim) if dim is None else dim) % max(x.ndim, 1))
    kept = [n for axis, n in enumerate(x.shape) if axis not in dims]
    length = np.prod([x.shape[axis] for axis in dims], dtype=int)
    results = REDUCTIONS[name](np.moveaxis(x, dims, range(-len(dims), 0)).reshape(*kept, length))
    shape = [1 if axis in dims else n for axis, n in enumerate(x.shape)] if keepdim else kept
    if isinstance(results, tuple):
        return tuple(np.reshape(each, shape) for each in results)
    return np.reshape(results, shape)


def _scan(name, x, dim=-1, reverse=False, exclusive=False):
    order = slice(None, None, -1 if reverse else 1)
    rows = np.moveaxis(x, dim, -1)[..., order]
    start = np.full((*rows.shape[:-1], 1), SCANS[name].identity, x.dtype)
    prefixes = SCANS[name].accumulate(np.concatenate([start, rows], -1), -1)
    return np.moveaxis(
        (prefixes[..., :-1] if exclusive else prefixes[..., 1:])[..., order], -1, dim
    )


def compute(name, x, **options):
    x = x.astype(np.float64)
    if name in REDUCTIONS:
        return _reduce(name, x, **options)
    if name in SCANS:
        return _scan(name, x, **options)
    dim = options.pop("dim", -1)
    return np.moveaxis(ROWS[name](np.moveaxis(x, dim, -1), **options), -1, dim)


def make_input(name, shape, dtype=np.float32, seed=0):
    """Sums do not cancel, and products neither vanish nor overflow."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal(shape)
    if "prod" in name:
        values = np.exp(noise / np.sqrt(max(noise.size, 1))) * rng.choice([-1, 1], shape)
    else:
        values = np.abs(noise) + 1 if name == "log_sum" else 2 * noise + 1.5
    return np.asarray(values).astype(dtype)


def assert_close(actual, expected, dtype=np.float32):
    """Within one rounding to `dtype`, and some tens of the accumulator's at the results' scale."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, dtype)
        return
    assert actual.shape == expected.shape
    if expected.dtype.kind == "i":
        np.testing.assert_array_equal(actual, expected, strict=True)
        return
    assert actual.dtype == dtype
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    slack = 64 * np.finfo(np.float64 if dtype == np.float64 else np.float32).eps * scale
    limits = ml_dtypes.finfo(dtype)
    np.testing.assert_allclose(
        actual.astype(np.float64),
        expected,
        rtol=float(limits.eps),
        atol=slack + float(limits.smallest_subnormal),
    )
