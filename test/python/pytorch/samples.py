"""A call of each differentiable op, beside the same in plain PyTorch."""

import functools
import itertools
from typing import NamedTuple

import torch
from torch.nn import functional

from tilefold import ops


class Sample(NamedTuple):
    ours: object
    theirs: object
    #: Those of the arguments, which all need a gradient.
    shapes: tuple = ((3, 5),)
    #: The elements lie between these.
    low: float = -2.0
    high: float = 2.0

    def make_inputs(self, device, dtype=torch.float64):
        generator = torch.Generator().manual_seed(0)
        values = (
            torch.rand(shape, generator=generator, dtype=torch.float64) for shape in self.shapes
        )
        scaled = (self.low + (self.high - self.low) * each for each in values)
        return [each.to(device, dtype).requires_grad_() for each in scaled]


def _alike(name, *args, theirs=None, **fields):
    ours, theirs = getattr(ops, name), theirs or getattr(torch, name)
    return Sample(lambda *x: ours(*x, *args), lambda *x: theirs(*x, *args), **fields)


def _labels(like, *values):
    return torch.tensor(values, device=like.device)


def _cross_entropy(weighted=False, **options):
    def call(function, x):
        weight = torch.linspace(0.5, 2, 5, dtype=x.dtype, device=x.device) if weighted else None
        return function(x, _labels(x, 4, -100, 0), weight=weight, **options)

    return Sample(lambda x: call(ops.cross_entropy, x), lambda x: call(functional.cross_entropy, x))


def _scan(name, reference, neutral, *, reverse, exclusive):
    def theirs(x):
        x = x.flip(1) if reverse else x
        y = reference(x, 1)
        y = y[0] if isinstance(y, tuple) else y
        y = torch.cat([torch.full_like(y[:, :1], neutral), y[:, :-1]], 1) if exclusive else y
        return (y.flip(1) if reverse else y).clamp(-9, 9)

    def ours(x):
        y = getattr(ops, name)(x, 1, reverse, exclusive)
        return (y[0] if isinstance(y, tuple) else y).clamp(-9, 9)

    return Sample(ours, theirs)


#: They leave out the first and the last element of seven.
_OFFSETS = (1, 3, 3, 6)


def _for_segments(function, *arrays):
    bounds = [(begin, end) for begin, end in itertools.pairwise(_OFFSETS) if begin < end]
    return [function(*(x[begin:end] for x in arrays)) for begin, end in bounds]


def _segment_reduce(kind, reference, **fields):
    def ours(x):
        # `opcheck` takes an empty segment's NaN to differ from itself.
        return ops.segment_reduce(x, _labels(x, *dict.fromkeys(_OFFSETS)), kind)

    def theirs(x):
        return torch.stack(_for_segments(lambda part: reference(part, 0, False), x))

    return Sample(ours, theirs, ((7, 2),), **fields)


def _segmented(ours, reference, shapes=((7, 2),)):
    return Sample(
        lambda *x: ours(*x, offsets=_labels(x[0], *_OFFSETS))[1:6],
        lambda *x: torch.cat(_for_segments(reference, *x)),
        shapes,
    )


def _recur(a, b, h=0, *, reverse=False):
    steps, states = torch.broadcast_tensors(a, b), {}
    for at in range(len(b))[:: -1 if reverse else 1]:
        h = states[at] = steps[0][at] * h + steps[1][at]
    return torch.stack([states[at] for at in range(len(b))])


def _packed_recurrence(reverse):
    def theirs(a, b, initial):
        states = iter(initial[::2])
        return torch.cat(_for_segments(lambda *x: _recur(*x, next(states), reverse=reverse), a, b))

    def ours(a, b, initial):
        offsets = _labels(a, *_OFFSETS)
        return ops.linear_recurrence(a, b, 0, initial=initial, reverse=reverse, offsets=offsets)[
            1:6
        ]

    return Sample(ours, theirs, ((7, 1), (7, 2), (3, 2)))


def _with_lengths(name, reference):
    def theirs(x):
        rows = [reference(row[:n], 0) for row, n in zip(x, (2, 5, 3), strict=True)]
        return torch.stack([functional.pad(y, (0, 5 - len(y))) if y.ndim else y for y in rows])

    return Sample(lambda x: getattr(ops, name)(x, 1, lengths=_labels(x, 2, 5, 3)), theirs)


def _top_p_mask(x):
    shares, order = x.softmax(-1).sort(descending=True)
    drop = shares.cumsum(-1) - shares >= 0.7
    return x.masked_fill(drop.scatter(-1, order, drop), -torch.inf)


PAIR, POSITIVE = ((3, 1, 5), (2, 5)), {"low": 0.3, "high": 2.0}
_ANYWHERE = """abs negative positive square exp exp2 expm1 sin cos atan sinh cosh tanh erf floor
    ceil trunc round sigmoid sign asinh"""
_OF_POSITIVES = "log log1p log2 log10 sqrt rsqrt reciprocal"
_BINARY = "add subtract multiply maximum minimum atan2 copysign hypot logaddexp"
_REDUCTIONS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "amax": torch.amax,
    "amin": torch.amin,
    "logsumexp": torch.logsumexp,
    "l1_norm": lambda x, *args: torch.linalg.vector_norm(x, 1, *args),
    "l2_norm": lambda x, *args: torch.linalg.vector_norm(x, 2, *args),
    "sum_square": lambda x, *args: torch.sum(x * x, *args),
    "var": lambda x, dim, keepdim: torch.var(x, dim, keepdim=keepdim),
    "std": lambda x, dim, keepdim: torch.std(x, dim, keepdim=keepdim),
    "var_mean": lambda x, dim, keepdim: torch.var_mean(x, dim, keepdim=keepdim),
}
_SCANS = {
    "cumsum": 0,
    "cumprod": 1,
    "logcumsumexp": -torch.inf,
    "cummax": -torch.inf,
    "cummin": torch.inf,
}
_IMAGES = (2, 4, 3, 2)

SAMPLES = {
    **{name: _alike(name) for name in _ANYWHERE.split()},
    **{name: _alike(name, **POSITIVE) for name in _OF_POSITIVES.split()},
    **{name: _alike(name, low=-0.9, high=0.9) for name in ("asin", "acos", "atanh", "tan")},
    "acosh": _alike("acosh", low=1.1, high=3.0),
    **{name: _alike(name, shapes=PAIR) for name in _BINARY.split()},
    **{name: _alike(name, shapes=PAIR, **POSITIVE) for name in ("divide", "pow", "remainder")},
    "floor_divide": _alike(
        "floor_divide", theirs=lambda a, b: torch.div(a, b, rounding_mode="floor"), shapes=PAIR
    ),
    "clip": _alike("clip", shapes=((3, 5), (5,), (3, 1))),
    "clip to numbers": _alike("clip", -1.0, 0.5),
    "where": Sample(
        lambda a, b: ops.where(a > 0, a, b), lambda a, b: torch.where(a > 0, a, b), PAIR
    ),
    **{
        f"{name} {dim}": _alike(name, dim, keepdim, theirs=theirs, shapes=((2, 3, 4),))
        for name, theirs in _REDUCTIONS.items()
        for dim, keepdim in [(1, False), ((0, 2), True)]
    },
    "matmul": _alike("matmul", shapes=((2, 3, 4), (4, 5))),
    "matmul of batches": _alike("matmul", shapes=((3, 4), (2, 4, 5))),
    "prod": _alike("prod", 1),
    "log_sum": _alike("log_sum", 0, theirs=lambda x, dim: x.sum(dim).log(), **POSITIVE),
    **{
        f"{name}{' reverse' * reverse}{' exclusive' * exclusive}": _scan(
            name, getattr(torch, name), neutral, reverse=reverse, exclusive=exclusive
        )
        for name, neutral in _SCANS.items()
        for reverse, exclusive in [(False, False), (True, False), (False, True)]
    },
    "global_norm": Sample(
        lambda *x: ops.global_norm(x), lambda *x: torch.cat([y.flatten() for y in x]).norm(), PAIR
    ),
    "global_avg_pool": _alike(
        "global_avg_pool", theirs=lambda x: x.mean((2, 3), True), shapes=(_IMAGES,)
    ),
    "global_max_pool": _alike(
        "global_max_pool", theirs=lambda x: x.amax((2, 3), True), shapes=(_IMAGES,)
    ),
    "softmax": _alike("softmax", 0),
    "log_softmax": _alike("log_softmax", 1),
    "layer_norm": Sample(
        ops.layer_norm,
        lambda x, w, b: functional.layer_norm(x, (4,), w, b),
        ((2, 3, 4), (4,), (4,)),
    ),
    "layer_norm of a matrix": Sample(
        ops.layer_norm, lambda x, w: functional.layer_norm(x, (3, 4), w), ((2, 3, 4), (3, 4))
    ),
    "rms_norm": Sample(
        ops.rms_norm, lambda x, w: functional.rms_norm(x, (5,), w, 1e-5), ((3, 5), (5,))
    ),
    "rms_norm with a residual": Sample(
        lambda x, r, w: ops.rms_norm(x, w, residual=r),
        lambda x, r, w: (functional.rms_norm(x + r, (5,), w, 1e-5), x + r),
        ((3, 5), (3, 5), (5,)),
    ),
    "group_norm": Sample(
        lambda x, w, b: ops.group_norm(x, 2, w, b),
        lambda x, w, b: functional.group_norm(x, 2, w, b),
        (_IMAGES, (4,), (4,)),
    ),
    "cross_entropy": _cross_entropy(),
    "cross_entropy of each row": _cross_entropy(weighted=True, reduction="none"),
    "cross_entropy smoothed": _cross_entropy(weighted=True, label_smoothing=0.2),
    "cross_entropy of probabilities": Sample(
        ops.cross_entropy, functional.cross_entropy, ((3, 5), (3, 5)), 0.0, 1.0
    ),
    **{
        f"segment_reduce {name}": _segment_reduce(name, theirs)
        for name, theirs in (_REDUCTIONS | {"prod": torch.prod}).items()
        if name != "var_mean"
    },
    "segment_softmax": _segmented(ops.segment_softmax, lambda x: x.softmax(0)),
    **{
        f"{name} by offsets": _segmented(
            functools.partial(getattr(ops, name), dim=0),
            functools.partial(getattr(torch, name), dim=0),
        )
        for name in ("cumsum", "cumprod", "logcumsumexp")
    },
    **{
        f"{name} with lengths": _with_lengths(name, getattr(torch, name))
        for name in ("sum", "mean", "amax", "std", "logsumexp", "softmax")
    },
    "linear_recurrence": Sample(
        lambda a, b, h: ops.linear_recurrence(a, b, 0, initial=h), _recur, ((5, 3), (5, 3), (3,))
    ),
    "linear_recurrence packed": _packed_recurrence(reverse=False),
    "linear_recurrence packed and reversed": _packed_recurrence(reverse=True),
    "topk": Sample(lambda x: ops.topk(x, 2), lambda x: tuple(x.topk(2))),
    "topk of one": Sample(lambda x: ops.topk(x, 1, 0), lambda x: tuple(x.topk(1, 0))),
    "sort": Sample(lambda x: ops.sort(x, 0), lambda x: tuple(x.sort(0))),
    "top_p_mask": Sample(
        lambda x: ops.top_p_mask(x, 0.7).clamp(min=-9), lambda x: _top_p_mask(x).clamp(min=-9)
    ),
    "astype": _alike("astype", torch.float64, theirs=torch.Tensor.to),
    "reshape": _alike("reshape", (4, 6), shapes=((2, 3, 4),)),
    "permute_dims": _alike("permute_dims", (2, 0, 1), theirs=torch.permute, shapes=((2, 3, 4),)),
    "expand_dims": _alike("expand_dims", 1, theirs=torch.unsqueeze),
    "squeeze": _alike("squeeze", 1, shapes=((3, 1, 5),)),
    "broadcast_to": _alike("broadcast_to", (2, 3, 4, 5), shapes=((3, 1, 5),)),
    **{
        f"take_along_axis of {count}": Sample(
            lambda x, n=count: ops.take_along_axis(x, _labels(x, [4, 4, 0], [1, 2, 1])[:, :n], 1),
            lambda x, n=count: torch.take_along_dim(x, _labels(x, [4, 4, 0], [1, 2, 1])[:, :n], 1),
            ((2, 5),),
        )
        for count in (1, 3)
    },
}
