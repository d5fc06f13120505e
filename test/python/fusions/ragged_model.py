"""Segments, recurrences and selections on intervals. A segment is the plain op on a slice."""

import itertools

import numpy as np

import orders
from generator.elements import I64

from . import model
from .intervals import Value, any_unknown, as_float, get_roundoff, promote

#: A mass nearer than this to deciding otherwise leaves the outcome open.
_MARGIN = 1e-6


def _slice(x, dim, begin, end):
    return x[(slice(None),) * (dim % x.ndim) + (slice(begin, end),)]


def _concatenate(parts, dim):
    low, high = (np.concatenate([getattr(x, end) for x in parts], dim) for end in ("low", "high"))
    return Value(low, high, parts[0].element)


def _shift(positions, begin):
    return model.where(positions < 0, -1, positions + begin)


def _reduce_slice(kind, part, dim, begin):
    if not kind.startswith("arg"):
        return getattr(model, kind)(part, dim, True)
    if part.shape[dim]:
        return getattr(model, kind)(part, dim, True) + begin
    return Value.of(np.full(np.sum(part.low, dim, keepdims=True).shape, -1))


def segment_reduce(x, offsets, kind, dim):
    bounds = itertools.pairwise(offsets.low.tolist())
    return _concatenate(
        [_reduce_slice(kind, _slice(x, dim, *at), dim, at[0]) for at in bounds], dim
    )


def _cut(offsets, length):
    """What lies before and after the segments is one too."""
    return list(itertools.pairwise(sorted({0, length, *offsets.low.tolist()})))


def _with_offsets(scan):
    def run(x, dim, offsets=None, **options):
        if offsets is None:
            return scan(x, dim, **options)
        bounds = _cut(offsets, x.shape[dim])
        parts = [scan(_slice(x, dim, *at), dim, **options) for at in bounds]
        if isinstance(parts[0], Value):
            return _concatenate(parts, dim)
        positions = [_shift(each[1], at[0]) for each, at in zip(parts, bounds, strict=True)]
        return _concatenate([each[0] for each in parts], dim), _concatenate(positions, dim)

    return run


def segment_softmax(x, offsets, dim):
    def run(begin, end):
        part = _slice(x, dim, begin, end)
        if offsets.low[0] <= begin < offsets.low[-1]:
            # Each merge of two partial sums rescales one of them.
            return model.exp(part - model.logsumexp(part, dim, True)) + 0 * model.softmax(part, dim)
        return part.view(np.zeros_like)

    return _concatenate([run(*at) for at in _cut(offsets, x.shape[dim])], dim)


def _with_lengths(kind):
    def run(x, dim=None, keepdim=False, lengths=None):
        if lengths is None:
            return getattr(model, kind)(x, dim, keepdim)
        results = [
            _reduce_slice(kind, _slice(x, dim, 0, n), dim, 0)
            for n in np.unique(lengths.low).tolist()
        ]
        chosen = np.expand_dims(
            np.unique(lengths.low, return_inverse=True)[1].reshape(lengths.shape), dim
        )
        result = _concatenate(results, dim).view(lambda end: np.take_along_axis(end, chosen, dim))
        return result if keepdim else result.view(lambda end: end.squeeze(dim))

    return run


def linear_recurrence(a, b, dim, initial=0.0, reverse=False, offsets=None):
    """Any order of the steps errs by a few roundoffs of each term, for each step that it passes."""
    a, b, initial = map(as_float, promote(a, b, initial))
    shape = np.broadcast_shapes(a.shape, b.shape)
    starts = np.zeros(shape[dim] + 1, bool)
    bounds = [0, shape[dim]] if offsets is None else offsets.low
    starts[[0, -1, *bounds]] = True

    def lay_out(array):
        return np.moveaxis(np.broadcast_to(array, shape), dim, 0)

    factors, terms = (lay_out((x.low + x.high) / 2) for x in (a, b))
    spreads = [lay_out(x.high - x.low) for x in (a, b)]
    middle, error = np.empty(terms.shape), np.empty(terms.shape)
    for at in range(len(terms))[:: -1 if reverse else 1]:
        if starts[at + reverse]:
            is_inside = bounds[0] <= at < bounds[-1]
            h, size, slack = (initial.low, initial.magnitude, 0) if is_inside else (0, 0, 0)
        gain = np.abs(factors[at]) + spreads[0][at]
        slack = gain * slack + spreads[0][at] * size + spreads[1][at]
        h, size = factors[at] * h + terms[at], gain * size + np.abs(terms[at]) + spreads[1][at]
        middle[at] = h
        error[at] = slack = slack + 4 * get_roundoff(a.element) * size
    middle, error = np.moveaxis(middle, 0, dim), np.moveaxis(error, 0, dim)
    return Value.around(middle, middle, a.element, ~np.isfinite(middle + error), 1, error)


def topk(x, k, dim, largest):
    """Order statistics are monotonic. A position is known if its row is exact."""
    is_open = np.any(x.low < x.high, dim, keepdims=True)
    is_lost = is_open & np.any(x.unknown | (x.low != x.low), dim, keepdims=True)
    (low, positions), (high, _) = (
        orders.take_first(end, k, dim, largest) for end in (x.low, x.high)
    )
    return Value.between(low, high, x.element, is_lost), Value.between(
        positions, positions, I64, is_open
    )


def sort(x, dim, descending):
    return topk(x, x.shape[dim], dim, descending)


def _for_rows(function, logits, *per_row):
    """`function` gives a row's outcome and its margin. That is known if the row is exact."""
    rows = logits.shape[:-1]
    columns = [np.broadcast_to(getattr(each, "low", each), rows) for each in per_row]
    found = [function(logits.low[at], *(each[at] for each in columns)) for at in np.ndindex(rows)]
    outcomes = np.array([each for each, _ in found])
    is_sure = np.reshape([margin > _MARGIN for _, margin in found], rows)
    is_sure = is_sure & np.all((logits.low == logits.high) & (np.abs(logits.low) < 1e30), -1)
    return outcomes.reshape(rows + outcomes.shape[1:]), ~is_sure


def top_p_mask(logits, p):
    weights, is_open = _for_rows(lambda row, p: orders.keep_likeliest(row, top_p=p), logits, p)
    kept = np.where(weights > 0, logits.low, -np.inf)
    return Value.between(kept, kept, logits.element, is_open[..., None] | any_unknown(logits))


def sample(logits, uniform, temperature=1.0, top_k=None, top_p=None):
    def draw(row, u, t, k, p):
        return orders.draw(row, u, temperature=t, top_k=k, top_p=p)

    tokens, is_open = _for_rows(draw, logits, uniform, temperature, top_k, top_p)
    return Value.between(tokens, tokens, I64, is_open)


SCANS = ("cumsum", "cumprod", "cummax", "cummin", "logcumsumexp")
WITH_LENGTHS = ("sum", "mean", "amax", "amin", "argmax", "prod", "any", "logsumexp", "var")
OWN = segment_reduce, segment_softmax, linear_recurrence, topk, sort, top_p_mask, sample
OPS = {
    **{name: _with_offsets(getattr(model, name)) for name in SCANS},
    **{name: _with_lengths(name) for name in WITH_LENGTHS},
    **{function.__name__: function for function in OWN},
}
