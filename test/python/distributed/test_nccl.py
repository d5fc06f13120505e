"""One rank over NCCL, where the host does not wait for a collective."""

import pytest
import torch
from shards import assert_close, counting, draw, recur_exactly

from tilefold import distributed

functional = torch.nn.functional

#: Each op and its meaning, as functions of rows and their labels.
CALLS = [
    (lambda x, _: distributed.var(x, 1), lambda x, _: x.var(1)),
    (lambda x, _: distributed.amax(x, 1), lambda x, _: x.amax(1)),
    (lambda x, _: distributed.softmax(x), lambda x, _: x.softmax(1)),
    (lambda x, _: distributed.layer_norm(x), lambda x, _: functional.layer_norm(x, x.shape[1:])),
    (lambda x, _: distributed.cumsum(x), lambda x, _: x.cumsum(1)),
    (lambda x, _: distributed.linear_recurrence(0.5, x), lambda x, _: recur_exactly(0.5, x)),
    (lambda x, _: distributed.topk(x, 3)[0], lambda x, _: x.topk(3)[0]),
    (lambda x, _: distributed.global_norm([x]), lambda x, _: x.norm()),
    (distributed.cross_entropy, functional.cross_entropy),
]
SHAPE = 200, 300


def run_step(calls, x, labels):
    """Each result, and the gradient of its sum with weights that differ."""
    found = []
    for call in calls:
        y = call(leaf := x.detach().requires_grad_(), labels)
        weights = torch.arange(y.numel(), device=y.device).view(y.shape) % 7 + 1
        found += [y.detach(), *torch.autograd.grad(y, leaf, weights.to(y.dtype))]
    return found


def captured(world):
    ours, exact = zip(*CALLS, strict=True)
    x, labels = draw(*SHAPE).cuda(), torch.randint(SHAPE[1], SHAPE[:1]).cuda()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        run_step(ours, x, labels)
        torch.cuda.set_sync_debug_mode("error")
        run_step(ours, x, labels)
        torch.cuda.set_sync_debug_mode("default")
    with (
        counting() as sent,
        torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
    ):
        found = run_step(ours, x, labels)
    # The backward passes of five have a collective.
    assert len(sent) == len(CALLS) + 5

    for _ in range(2):
        x.copy_(draw(*SHAPE))
        labels.copy_(torch.randint(SHAPE[1], SHAPE[:1]))
        graph.replay()
        expected = run_step(exact, x.cpu().double(), labels.cpu())
        for replayed, eager, whole in zip(found, run_step(ours, x, labels), expected, strict=True):
            assert_close(replayed, whole)
            assert torch.equal(replayed, eager)


@pytest.mark.parametrize("backend", ["nvvm", "cuda"])
def test_a_step_never_waits_and_can_be_captured(nccl_pool, backend):
    nccl_pool.run(captured, 1, backend)
