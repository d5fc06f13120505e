"""Each case's arguments, its call in Tilefold, and the same in plain PyTorch."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from tilefold import ops

Call = Callable[..., Any]


class Case(NamedTuple):
    #: Takes a function that makes normal values of a shape, which it may shrink.
    make: Callable[[Call], list[Any]]
    ours: Call
    #: It also runs in float64, as the reference.
    plain: Call
    #: Whether `ours` is PyTorch code, for the back end of `torch.compile`.
    is_compiled: bool = False
    #: The best time of eager PyTorch, Inductor and QuACK on an H100, in microseconds.
    recorded: float | None = None
    #: Whether `plain` is a fair peer, whose time the host does not decide.
    times_plain: bool = True


def _route(logits: Any) -> tuple[Any, Any]:
    weights, experts = logits.softmax(-1).topk(8)
    return weights / weights.sum(-1, keepdim=True), experts


def _route_stably(logits: Any) -> tuple[Any, Any]:
    """Shares that tie in float32 need not in float64."""
    experts = logits.float().softmax(-1).sort(descending=True, stable=True)[1][:, :8]
    return logits.gather(-1, experts).softmax(-1), experts


def _take_first(k: int | None, x: Any) -> tuple[Any, Any]:
    values, positions = x.sort(descending=True, stable=True)
    return values[:, :k], positions[:, :k]


def _top_p_mask(logits: Any) -> Any:
    ordered, order = logits.softmax(-1).sort(descending=True, stable=True)
    drop = ordered.cumsum(-1) - ordered >= 0.9
    return logits.masked_fill(drop.scatter(-1, order, drop), -torch.inf)


def _recur(a: Any, b: Any) -> Any:
    """By doubling, in as many passes as the length has bits."""
    a, b, step = a.clone(), b.clone(), 1
    while step < a.shape[-1]:
        b[..., step:] += a[..., step:] * b[..., :-step]
        a[..., step:] *= a[..., :-step].clone()
        step *= 2
    return b


def _sum_segments(x: Any, offsets: Any) -> Any:
    return torch.segment_reduce(x, "sum", offsets=offsets, unsafe=True)


def _with_offsets(x: Any, mean_length: float, power: float) -> list[Any]:
    """The lengths are uniform numbers to that power, scaled."""
    generator = torch.Generator().manual_seed(0)
    weights = torch.rand(round(len(x) / mean_length), generator=generator).clamp(min=1e-6) ** power
    ends = torch.nn.functional.pad(weights.double().cumsum(0), (1, 0))
    return [x, (ends / ends[-1] * len(x)).round().long().to(x.device)]


def _with_one_giant(x: Any) -> list[Any]:
    """Half of the elements make one segment, and each other element its own."""
    ends = torch.arange(len(x) // 2, len(x) + 1, device=x.device)
    return [x, torch.nn.functional.pad(ends, (1, 0))]


def _segments(make: Callable[[Call], list[Any]], recorded: float | None = None) -> Case:
    return Case(make, ops.segment_reduce, _sum_segments, recorded=recorded, times_plain=False)


def _recurrence(*shape: int, recorded: float | None = None) -> Case:
    def make(normal: Call) -> list[Any]:
        return [normal(*shape).sigmoid(), normal(*shape)]

    return Case(make, ops.linear_recurrence, _recur, recorded=recorded, times_plain=False)


def _select(k: int | None, *shape: int) -> Case:
    ours = functools.partial(ops.topk, k=k) if k else functools.partial(ops.sort, descending=True)
    return Case(lambda normal: [normal(*shape)], ours, functools.partial(_take_first, k))


#: The first five come from models, and have a geometric mean of their own.
CASES = {
    "route": Case(lambda normal: [normal(131072, 256)], _route, _route_stably, True, 54.9, False),
    "top_k": _select(50, 256, 151936)._replace(
        ours=lambda x: tuple(x.topk(50)), is_compiled=True, recorded=639.5, times_plain=False
    ),
    "top_p": Case(
        lambda normal: [4 * normal(128, 151936)],
        functools.partial(ops.top_p_mask, p=0.9),
        _top_p_mask,
        recorded=2820.7,
    ),
    "recurrence": _recurrence(4, 1536, 8192, recorded=217.4),
    "segment_sum": _segments(lambda normal: _with_offsets(normal(1 << 20, 64), 21, -0.8), 6443.1),
    "long recurrences": _recurrence(4, 1 << 23),
    "even segments of values": _segments(lambda normal: _with_offsets(normal(1 << 26), 64, 0)),
    "skewed segments of values": _segments(lambda normal: _with_offsets(normal(1 << 26), 64, -0.8)),
    "one giant segment": _segments(lambda normal: _with_one_giant(normal(1 << 25))),
    **{
        f"top {k} of {rows}x{length}": _select(k, rows, length)._replace(times_plain=False)
        for k, rows, length in [(2048, 256, 151936), (50, 64, 1 << 20), (2048, 64, 1 << 20)]
    },
    **{
        f"sort of {n}": _select(None, (1 << 24) // n, n) for n in (32, 128, 1024, 4096, 8192, 32768)
    },
}
WORKLOADS = list(CASES)[:5]
