"""Segments, recurrences and selections in PyTorch's graphs."""

import pytest
import torch
from test_backend import compile_it, draw, explain, run
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch.testing import assert_close

import tilefold
import tilefold.language as T
from tilefold import ops


def get_offsets(x):
    return torch.tensor([0, 2, 2, 3, len(x)], device=x.device)


def route(logits):
    weights, experts = logits.softmax(-1).topk(3)
    return weights / weights.sum(-1, keepdim=True), experts


def top_p(logits):
    ordered, order = logits.softmax(-1).sort(-1, descending=True)
    drop = ordered.cumsum(-1) - ordered > 0.9
    return logits.masked_fill(torch.zeros_like(drop).scatter(-1, order, drop), -torch.inf)


def pool(x, offsets):
    lengths = offsets.diff()
    return (
        torch.segment_reduce(x.tanh(), "sum", offsets=offsets).relu(),
        torch.segment_reduce(x, "mean", lengths=lengths).nan_to_num(),
        torch.segment_reduce(x, "mean", offsets=offsets, initial=2.0),
        torch.segment_reduce(x.detach(), "max", offsets=offsets, initial=0.5),
    )


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        route,
        top_p,
        pool,
        lambda x: (*x.sort(dim=0, stable=True), *x.topk(2, 0, False), *x.cummax(1)),
    ],
    ids=["route", "top_p", "pool", "along columns"],
)
def test_the_back_end_takes_them(device, function, dynamic):
    (x,) = draw(device, (9, 40))
    inputs = [x, get_offsets(x)] if function is pool else [x]
    assert_close(run(compile_it(function, dynamic=dynamic), inputs), run(function, inputs))
    if not dynamic:
        assert not explain(function, *inputs).skipped


@pytest.mark.slow
def test_a_router_is_one_launch(device):
    (region,) = explain(route, torch.randn(50, 64, device=device)).regions
    assert region.strategies == ("persistent",)


@pytest.mark.slow
@pytest.mark.parametrize("length", [50, 30_000])
def test_an_associative_scan(device, length):
    def combine(a0, b0, a1, b1):
        return [a0 * a1, b0 * a1 + b1]

    def recurrence(a, b):
        # The public function refuses host tensors, and then does just this.
        return 2 * associative_scan_op(combine, [a.sigmoid().T, b.T], ())[1].T

    a, b = torch.randn(2, 3, length, device=device)
    assert_close(compile_it(recurrence)(a, b), 2 * ops.linear_recurrence(a.sigmoid(), b))
    (region,) = explain(recurrence, a, b).regions
    assert len(region.strategies) == 1


@pytest.mark.slow
def test_ops_take_any_number_of_segments_in_one_graph(device):
    def attend(scores, x, offsets):
        return ops.segment_reduce(ops.segment_softmax(scores, offsets)[:, None] * x, offsets)

    graphs = []
    compiled = torch.compile(
        attend, backend=lambda graph, _: graphs.append(graph) or graph, dynamic=True, fullgraph=True
    )
    for length, count in [(20, 5), (33, 9)]:
        inputs = [
            *draw(device, (length,), (length, 3)),
            torch.linspace(0, length, count).long().to(device),
        ]
        assert_close(run(compiled, inputs), run(attend, inputs))
    assert len(graphs) == 1


def test_gradients_of_long_rows(device):
    a, b, x = draw(device, (2, 20_000), (2, 20_000), (20_000, 2), dtype=torch.float64)
    h = ops.linear_recurrence(a.tanh(), b)
    da, db = torch.autograd.grad(h.sum(), (a, b))
    assert_close(db[:, :-1], 1 + a.tanh()[:, 1:] * db[:, 1:])
    assert_close(da[:, 1:], (db * (1 - a.tanh() ** 2))[:, 1:] * h[:, :-1])

    offsets = torch.tensor([5, 9000, 9001, 19_000], device=device)
    (dx,) = torch.autograd.grad(ops.segment_reduce(x, offsets, "mean").sum(), x)
    counts = torch.tensor([5, 8995, 1, 9999, 1000], device=device)
    shares = (1 / counts.double() * torch.tensor([0, 1, 1, 1, 0], device=device)).repeat_interleave(
        counts
    )
    assert_close(dx, shares[:, None].expand_as(x))


def test_a_reducer_has_no_gradient(device):
    (x,) = draw(device, (9,))
    reducer = T.Reducer(0.0, lambda a, b: a + b)
    with pytest.raises(RuntimeError, match=r"a T\.Reducer has no gradient"):
        ops.segment_reduce(x, get_offsets(x), reducer)
    with torch.no_grad():
        assert_close(
            ops.segment_reduce(x, get_offsets(x), reducer), ops.segment_reduce(x, get_offsets(x))
        )


def test_sampling_from_logits_that_need_a_gradient(device):
    (logits,) = draw(device, (4, 30))
    formula = tilefold.fuse(lambda x: ops.sample(x, 0.4, top_k=9, top_p=0.8))
    assert torch.equal(formula(logits), formula(logits.detach()))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_narrow_associative_scan_rounds_once(device, dtype):
    def count(x):
        return associative_scan_op(lambda a, b: [a + b], [x], ())[0]

    compiled = compile_it(count, dynamic=True)
    for length in (3000, 5001):
        x = torch.ones(length, 2, dtype=dtype, device=device)
        assert torch.equal(compiled(x), x.float().cumsum(0).to(dtype))
