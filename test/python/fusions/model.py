"""`tilefold.ops` on intervals. Each function has the error that its algorithms allow."""

import math

import numpy as np

from generator.elements import BOOL, I64

from .intervals import Value, any_unknown, as_float, compute_exactly, get_roundoff, promote

#: A sum of multiples of this is exact in any order, while their magnitudes' sum fits an f32.
_GRAIN = 2.0**-4


def _monotonic(function, roundoffs):
    """`roundoffs` gives the relative error from the argument's magnitude."""

    def apply(x):
        x = as_float(x)
        ends = [function(end) for end in x.ends]
        low, high = np.minimum(ends[0], ends[-1]), np.fmax(ends[0], ends[-1])
        size = np.where(np.isfinite(x.magnitude), x.magnitude, 0)
        return Value.around(low, high, x.element, x.unknown, roundoffs(size))

    return apply


# The approximate exponential rounds x log2(e) first.
exp = _monotonic(np.exp, lambda size: 6 + 2 * size)
sigmoid = _monotonic(lambda x: 1 / (1 + np.exp(-x)), lambda size: 14 + 2 * size)
log = _monotonic(np.log, lambda _: 4)
sqrt = _monotonic(np.sqrt, lambda _: 2)
rsqrt = _monotonic(lambda x: 1 / np.sqrt(x), lambda _: 6)
tanh = _monotonic(np.tanh, lambda _: 6)
erf = _monotonic(np.vectorize(math.erf, [np.float64]), lambda _: 6)


def abs(x):
    if not x.element.is_float:
        return compute_exactly(np.abs, x)
    low = np.where((x.low < 0) & (x.high > 0), 0, np.minimum(np.abs(x.low), np.abs(x.high)))
    return Value.between(low, x.magnitude, x.element, x.unknown)


def maximum(a, b):
    return compute_exactly(np.maximum, a, b)


def minimum(a, b):
    return compute_exactly(np.minimum, a, b)


def clip(x, low, high):
    return minimum(maximum(x, low), high)


def where(condition, a, b):
    a, b = promote(a, b)
    low, high = np.where(condition.low, a.low, b.low), np.where(condition.low, a.high, b.high)
    return Value.between(low, high, a.element, condition.unknown)


def arange(count):
    return Value.of(np.arange(count))


def take_along_axis(x, indices, axis):
    known = np.where(indices.unknown, 0, indices.low)
    taken = x.view(lambda end: np.take_along_axis(end, known, axis))
    return Value.between(taken.low, taken.high, x.element, any_unknown(taken, indices))


class _Reduction:
    def __init__(self, x, dim=None, keepdim=False):
        self._dims = tuple(range(x.ndim)) if dim is None else tuple(np.atleast_1d(dim))
        self._keepdim = keepdim
        self.length = math.prod(x.shape[each] for each in self._dims)

    def __call__(self, ufunc, array, identity):
        options = {"keepdims": self._keepdim, "initial": identity}
        return np.asarray(ufunc.reduce(array, self._dims, array.dtype, **options))


class _Scan:
    def __init__(self, x, dim=-1, reverse=False, exclusive=False):
        self._dim, self._step, self._exclusive = dim, -1 if reverse else 1, exclusive
        self.length = x.shape[dim]

    def __call__(self, ufunc, array, identity):
        rows = np.moveaxis(array, self._dim, -1)[..., :: self._step]
        start = np.full((*rows.shape[:-1], 1), identity, rows.dtype)
        prefixes = ufunc.accumulate(np.concatenate([start, rows], -1), -1, rows.dtype)
        prefixes = prefixes[..., :-1] if self._exclusive else prefixes[..., 1:]
        return np.moveaxis(prefixes[..., :: self._step], -1, self._dim)


def _count_roundoffs(length):
    """The worst order of n terms errs by n roundoffs, but errors of either sign grow as √n."""
    return min(length, 4 * math.sqrt(length)) + 2


def _find_unknown(x, along):
    return along(np.logical_or, x.unknown, False)


def _combine_exactly(ufunc, identity, x, along):
    low, high = (along(ufunc, end, identity) for end in (x.low, x.high))
    return Value.between(low, high, x.element, _find_unknown(x, along))


def _widen_integers(x):
    return x if x.dtype == np.uint64 else x.widen(I64)


def _add(x, along, may_be_exact=True):
    if not x.element.is_float:
        return _combine_exactly(np.add, 0, _widen_integers(x), along)
    magnitude = along(np.add, np.where(np.isfinite(x.magnitude), x.magnitude, 0), 0)
    error = _count_roundoffs(along.length) * get_roundoff(x.element) * magnitude
    is_whole = along(np.logical_and, (x.low == x.high) & (x.low % _GRAIN == 0), True)
    is_exact = may_be_exact & is_whole & (magnitude < _GRAIN * 2**24)
    unknown = _find_unknown(x, along) | (magnitude > np.finfo(np.float32).max)
    low, high = (along(np.add, end, 0) for end in (x.low, x.high))
    return Value.around(low, high, x.element, unknown, 0, error, is_exact)


def _multiply(x, along):
    if not x.element.is_float:
        return _combine_exactly(np.multiply, 1, _widen_integers(x), along)
    least = abs(x).low
    sign = along(np.multiply, np.sign(x.low), 1)
    ends = [sign * along(np.multiply, end, 1) for end in (least, x.magnitude)]
    # Some order of the factors could overflow, or the sign is open.
    exponents = along(np.add, np.abs(np.log2(np.where(least > 0, least, 1))), 0)
    is_open = along(np.logical_or, (least == 0) & (x.magnitude != 0), False)
    unknown = _find_unknown(x, along) | is_open | (exponents > 120)
    return Value.around(np.minimum(*ends), np.maximum(*ends), x.element, unknown, along.length)


def _get_limits(x):
    return (-np.inf, np.inf) if x.element.is_float else x.element.limits


def _take_greatest(x, along):
    return _combine_exactly(np.maximum, _get_limits(x)[0], x, along)


def _take_least(x, along):
    return _combine_exactly(np.minimum, _get_limits(x)[1], x, along)


def _add_exponentials(x, along):
    """The sum's relative error is the logarithm's absolute one, in the reference too."""
    x = as_float(x)
    low, high = (along(np.logaddexp, end, -np.inf) for end in (x.low, x.high))
    roundoffs = _count_roundoffs(along.length)
    error = (roundoffs + 16 + 4 * math.log(along.length + 1)) * get_roundoff(x.element)
    return Value.around(low, high, x.element, _find_unknown(x, along), roundoffs, error)


def _average(x, along):
    """It may be Welford's running mean, which rounds even where the sum would not."""
    total = _add(x, along, may_be_exact=False)
    return total / along.length if along.length else total * math.nan


def _over(kind, function):
    return lambda x, *options, **named: function(x, kind(x, *options, **named))


sum, cumsum = _over(_Reduction, _add), _over(_Scan, _add)
prod, cumprod = _over(_Reduction, _multiply), _over(_Scan, _multiply)
amax, amin = _over(_Reduction, _take_greatest), _over(_Reduction, _take_least)
logsumexp, logcumsumexp = _over(_Reduction, _add_exponentials), _over(_Scan, _add_exponentials)
mean = _over(_Reduction, _average)
any = _over(_Reduction, lambda x, along: _take_greatest(x.astype(BOOL), along))
all = _over(_Reduction, lambda x, along: _take_least(x.astype(BOOL), along))


def matmul(a, b):
    """Tensor cores cut each sum short, so their errors all have one sign."""
    terms = a[..., None] * b[..., None, :, :]
    total = sum(terms, -2)
    if not total.element.is_float:
        return total
    size = np.where(np.isfinite(terms.magnitude), terms.magnitude, 0).sum(-2)
    error = (a.shape[-1] / 4 + 4) * get_roundoff(total.element) * size
    is_exact = total.low == total.high
    return Value.around(total.low, total.high, total.element, total.unknown, 0, error, is_exact)


def _square(x):
    x = abs(x) if x.element.is_float else _widen_integers(x)
    return x * x


def l1_norm(x, dim=None, keepdim=False):
    return sum(abs(x if x.element.is_float else _widen_integers(x)), dim, keepdim)


def sum_square(x, dim=None, keepdim=False):
    return sum(_square(x), dim, keepdim)


def l2_norm(x, dim=None, keepdim=False):
    return _take_root(sum_square(as_float(x), dim, keepdim))


def _take_root(x):
    return sqrt(maximum(x, 0))


def var(x, dim=None, keepdim=False, *, correction=1):
    squares = sum_square(x - mean(x, dim, True), dim, keepdim)
    count = _Reduction(x, dim).length - correction
    return squares / count if count > 0 else squares * math.nan


def var_mean(x, dim=None, keepdim=False, *, correction=1):
    return var(x, dim, keepdim, correction=correction), mean(x, dim, keepdim)


def std(x, dim=None, keepdim=False, *, correction=1):
    return _take_root(var(x, dim, keepdim, correction=correction))


def _find_position(x, dim, keepdim, find, may_win):
    """It is known if only one element can win, or if all that can are exact."""
    first = np.asarray(find(x.low, dim, keepdims=keepdim))
    along = _Reduction(x, dim, keepdim)
    is_contested = along(np.add, may_win.astype(np.int64), 0) > 1
    is_open = is_contested & along(np.logical_or, may_win & (x.low != x.high), False)
    return Value.between(first, first, I64, is_open | _find_unknown(x, along))


def argmax(x, dim=None, keepdim=False):
    return _find_position(x, dim, keepdim, np.argmax, x.high >= amax(x, dim, True).low)


def argmin(x, dim=None, keepdim=False):
    return _find_position(x, dim, keepdim, np.argmin, x.low <= amin(x, dim, True).high)


def _scan_extremes(take, x, dim, reverse, exclusive):
    """The latest position wins among ties, and among NaNs."""
    along = _Scan(x, dim, reverse, exclusive)
    is_record = (x.low == take(x, _Scan(x, dim, reverse)).low) | (x.low != x.low)
    steps = _Scan(x, dim, reverse)(np.add, np.ones(x.shape, np.int64), 0) - 1
    latest = along(np.maximum, np.where(is_record, steps, -1), -1)
    positions = np.where(reverse & (latest >= 0), along.length - 1 - latest, latest)
    is_open = along(np.logical_or, (x.low < x.high), False)
    extremes = take(x, along)
    if exclusive and x.element.name == "f8E4M3FN":
        # An array of this type starts from its own limit, and a computed value from an infinity.
        limited = np.clip([extremes.low, extremes.high], *x.element.limits)
        is_start = latest < 0
        low = np.where(is_start, np.minimum(extremes.low, limited[0]), extremes.low)
        high = np.where(is_start, np.maximum(extremes.high, limited[1]), extremes.high)
        extremes = Value.between(low, high, x.element, _find_unknown(x, along))
    return extremes, Value.between(positions, positions, I64, is_open)


def cummax(x, dim=-1, reverse=False, exclusive=False):
    return _scan_extremes(_take_greatest, x, dim, reverse, exclusive)


def cummin(x, dim=-1, reverse=False, exclusive=False):
    return _scan_extremes(_take_least, x, dim, reverse, exclusive)


def softmax(x, dim=-1):
    powers = exp(x - amax(x, dim, True))
    return powers / sum(powers, dim, True)


def log_softmax(x, dim=-1):
    shifted = x - amax(x, dim, True)
    return shifted - log(sum(exp(shifted), dim, True))


def _scale_and_shift(x, weight, bias):
    y = x if weight is None else x * weight
    y = y if bias is None else y + bias
    return y.widen(x.element)


def rms_norm(x, weight=None, eps=1e-5):
    return _scale_and_shift(x * rsqrt(mean(_square(x), -1, True) + eps), weight, None)


def layer_norm(x, weight=None, bias=None, eps=1e-5):
    return _scale_and_shift(rms_norm(x - mean(x, -1, True), eps=eps), weight, bias)


def group_norm(x, groups, weight, bias, eps=1e-5):
    y = layer_norm(x.reshape(x.shape[0], groups, -1), eps=eps).reshape(x.shape)
    by_channel = (-1, *[1] * (x.ndim - 2))
    return _scale_and_shift(y, weight.reshape(by_channel), bias.reshape(by_channel))


def cross_entropy(logits, target, *, reduction="mean"):
    counts = target != -100
    picked = take_along_axis(log_softmax(logits), where(counts, target, 0)[:, None], -1)
    losses = where(counts, -picked[:, 0], 0)
    if reduction == "none":
        return losses
    return sum(losses) if reduction == "sum" else sum(losses) / sum(counts)
