"""What the ranks send, and what happens when they disagree."""

import contextlib
import functools
import random
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist
from shards import Collectives, assert_close, counting, draw

import tilefold.language as T
from tilefold import distributed
from tilefold.distributed._forecast import Forecast, round_up
from tilefold.distributed._ranks import Ranks

partial = functools.partial
ROWS = 150
ADD = T.Reducer(0.0, lambda a, b: a + b)


def find_loss(x, group, **options):
    labels = torch.arange(len(x), device=x.device) % 4
    return distributed.cross_entropy(x, labels, group=group, **options)


#: Each op, and the collectives of its backward pass.
CALLS = [
    (partial(distributed.var_mean, dim=1), 0),
    (partial(distributed.amax, dim=1), 1),
    (distributed.cumsum, 1),
    (lambda x, group: distributed.linear_recurrence(x.tanh(), x, group=group), 1),
    (distributed.softmax, 1),
    (distributed.layer_norm, 1),
    (partial(distributed.topk, k=2), 0),
    (lambda x, group: distributed.global_norm([x, x], group=group), 0),
    (partial(find_loss, label_smoothing=0.1), 0),
]


def measure(call, x, group):
    """The bytes of each collective of a forward and a backward pass."""
    with counting() as forward:
        y = call(x, group=group)
    with counting() as backward:
        (y[0] if isinstance(y, tuple) else y).sum().backward()
    return forward, backward


def as_a_new_group():
    return mock.patch("tilefold.distributed._ranks._MEMORIES", {})


@as_a_new_group()
def counts(world):
    short, long = (draw(ROWS, n + world.rank).to(world.device).requires_grad_() for n in (4, 20))
    for call, in_backward in CALLS:
        measure(call, short, world.group)
        assert list(map(len, measure(call, short, world.group))) == [1, in_backward]
        with as_a_new_group():
            _, _, steady, _, longer = (
                measure(call, x, world.group) for x in [short] * 3 + [long] * 2
            )
        assert longer == steady
        assert steady[0][0] < 40 * ROWS
        with Collectives() as seen:
            measure(call, short, world.group)
        assert seen.names == ["c10d::_allgather_base_"] * (1 + in_backward)


def test_a_pass_has_one_collective_whose_bytes_do_not_grow_with_the_row(on_ranks):
    on_ranks(2, counts)


def test_a_loop_is_foreseen_from_its_third_step():
    generator = random.Random(0)
    for _ in range(200):
        sizes = [generator.randrange(1, 1 << generator.randrange(8, 30)) for _ in range(4)]
        layer = generator.choices(sizes, k=generator.randrange(1, 4))
        step = layer * generator.randrange(1, 40) + generator.choices(sizes, k=3)
        forecast = Forecast()
        for size in step * 2:
            forecast.record(size)
        for size in step:
            assert size <= forecast.get_size()
            forecast.record(size)
        for size in step * 2:
            assert size <= forecast.get_size() == round_up(size) <= max(size * 9 / 8, 1024)
            forecast.record(size)


def test_a_forecast_outlasts_its_memory():
    forecast, step = Forecast(), [5000, 100, 100, 1 << 24]
    for at in range(70000):
        assert at < 12 or forecast.get_size() == round_up(step[at % 4])
        forecast.record(step[at % 4])


def disagreements(world):
    group, is_odd = world.group, world.rank == 1
    x = torch.ones(3, 4, device=world.device)
    tall = torch.ones(3000, 4, device=world.device)
    usual = partial(distributed.sum, x, 1, group=group)
    others = {
        r"rank 0: sum\(.*\(3, \*\)\n  rank 1: sum\(.*\(3000, \*\)": partial(
            distributed.sum, tall, 1
        ),
        "rank 1: sum.*float64": partial(distributed.sum, x.double(), 1),
        "rank 1: amax": partial(distributed.amax, x, 1),
        r"rank 1: sum\(dims=\(0,\)": partial(distributed.sum, x, 0),
        "rank 1: cross_entropy": partial(find_loss, x),
        "rank 1: scan": partial(distributed.scan, x, ADD),
    }
    for message, other in others.items():
        # First the other call is new, and then all ranks know both.
        for _ in range(2):
            with pytest.raises(ValueError, match=f"(?s)the ranks disagree.*{message}"):
                other(group=group) if is_odd else usual()
            other(group=group)
            assert usual().tolist() == [4 * world.size] * 3

    refused = {
        "expected a floating-point type": partial(distributed.mean, x.long()),
        "dim 2 is out of range": partial(distributed.sum, x, 2),
        "expected a PyTorch tensor": partial(distributed.sum, np.ones(3)),
        "expected a weight or bias of shape": partial(distributed.rms_norm, x, x[0, :3]),
        "expected shard_lengths for 3 ranks": partial(find_loss, x, shard_lengths=[4, 5, 4]),
    }
    for message, other in refused.items():
        with pytest.raises((TypeError, ValueError), match=message):
            other(group=group) if is_odd else usual()

    with pytest.raises(ValueError, match="disagree on shard_lengths"):
        find_loss(x, group, shard_lengths=[9, 4, 4] if is_odd else [4, 4, 4])
    with pytest.raises(ValueError, match="with a gradient"):
        distributed.softmax(x.clone().requires_grad_(is_odd), group=group)
    with pytest.raises(ValueError, match="the ranks disagree"):
        distributed.reduce(x, T.Reducer(0.0, T.max) if is_odd else ADD, group=group)
    y = distributed.softmax(x.clone().requires_grad_(), group=group)
    with pytest.raises(ValueError, match="rank 1: the backward pass of softmax"):
        y.sum().backward() if is_odd else usual()
    assert usual().tolist() == [4 * world.size] * 3


def test_ranks_that_disagree_all_get_an_error_and_can_go_on(on_ranks):
    on_ranks(3, disagreements)


def different_labels(world):
    with pytest.raises(IndexError, match="the ranks have different labels"):
        distributed.cross_entropy(draw(2, 3), torch.tensor([0, world.rank]), group=world.group)


def test_ranks_with_different_labels_all_get_an_error(pool):
    pool.run(different_labels, 2, "sim")


def far_from_zero(world):
    x = draw(50, 16) + 1e5
    found = distributed.var(x.split(8, 1)[world.rank], 1, group=world.group)
    torch.testing.assert_close(found.double(), x.double().var(1), rtol=1e-6, atol=0)


def test_a_variance_keeps_its_bits_beside_a_large_mean(pool):
    pool.run(far_from_zero, 2, "sim")


def check_loss(world, lengths, **options):
    logits, labels = draw(5, sum(lengths)), torch.arange(5) % 4
    shard = logits.split(lengths, 1)[world.rank].to(world.device)
    exact = torch.nn.functional.cross_entropy(logits.double(), labels)
    assert_close(find_loss(shard, world.group, **options), exact)
    assert_close(distributed.argmax(shard, 1, group=world.group), logits.argmax(1))


def changing_lengths(world):
    for lengths in [[1, 4], [2, 4], [2, 3], [1, 3], [1, 4], [2, 4], [2, 4]]:
        with counting() as sent:
            check_loss(world, lengths)
    assert len(sent) == 2


def test_the_lengths_of_only_some_shards_may_change(on_ranks):
    on_ranks(2, changing_lengths)


@contextlib.contextmanager
def as_over_nccl():
    """The host reads no header of a call that it knows, and the group has made no call."""
    with mock.patch.object(Ranks, "is_synchronous", return_value=False), as_a_new_group():
        yield


def steady_steps(world):
    x = draw(ROWS, 9).split([4, 5], 1)[world.rank].to(world.device).requires_grad_()
    reading = mock.patch("tilefold.distributed._ranks._read_headers", side_effect=AssertionError)

    def step():
        x.grad = None
        sent = [measure(call, x, world.group) for call, _ in CALLS]
        return [list(map(len, each)) for each in sent], x.grad.tolist()

    with as_over_nccl():
        _, first = step()
        with reading:
            *_, last = [step() for _ in range(3)]
            assert last == ([[1, count] for _, count in CALLS], first)
        check_loss(world, [1, 4], shard_lengths=[1, 4])
        with reading:
            check_loss(world, [2, 4], shard_lengths=[2, 4])
        # Lengths that all change together need not be given.
        for lengths in [[1, 4], [2, 3], [1, 4]]:
            check_loss(world, lengths)


def test_a_steady_step_never_waits_for_the_host(on_ranks):
    on_ranks(2, steady_steps)


def unread_disagreements(world):
    """A failed assertion ends a process's use of its GPU, but not of the simulator."""
    x, tall, group = torch.ones(3, 4), torch.ones(3000, 4), world.group
    known = [partial(distributed.sum, each, 1, group=group) for each in (x, tall, x[:0])]
    known += [
        partial(distributed.cumsum, x, group=group),
        partial(distributed.topk, x, 2, group=group),
    ]
    new = partial(distributed.sum, x.double(), 1, group=group)
    refused = partial(distributed.sum, x, 5, group=group)
    for pair in [known[:2], known[1:3], known[3:], (known[0], new), (refused, known[1])]:
        with as_over_nccl():
            for call in known:
                call()
            with pytest.raises(ValueError, match=r"the ranks disagree|dim 5"):
                pair[world.rank]()
        dist.barrier(group)
    for changed in ([1, 5], [1, 3]):
        with as_over_nccl():
            check_loss(world, [1, 4])
            check_loss(world, [2, 3])
            with pytest.raises(ValueError, match="pass shard_lengths"):
                check_loss(world, changed)
    for call in (partial(distributed.argmax, dim=1), partial(distributed.topk, k=2)):
        with as_over_nccl():
            call(x, group=group)
            with pytest.raises(ValueError, match=r"no element|fewer than k"):
                call(x[:, :0], group=group)


def test_ranks_that_do_not_wait_find_a_disagreement_in_the_merge(pool):
    pool.run(unread_disagreements, 2, "sim")


def refusals(world):
    x = torch.ones(3, 4, requires_grad=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(distributed.l2_norm(x, group=world.group), x, create_graph=True)
    with pytest.raises(TypeError, match="expected a process group"):
        distributed.sum(x, group=dist.GroupMember.NON_GROUP_MEMBER)
    with pytest.raises(ValueError, match="one of sum, mean"):
        distributed.reduce(x, "median", group=world.group)
    with pytest.raises(ValueError, match=r"a weight of shape \(8,\), or \(4,\)"):
        find_loss(x, world.group, weight=torch.ones(5))
    with pytest.raises(TypeError, match="expected several arrays"):
        distributed.global_norm(x, group=world.group)


def test_bad_arguments(pool):
    pool.run(refusals, 2, "sim")


def test_a_call_needs_a_process_group():
    with pytest.raises(RuntimeError, match="init_process_group"):
        distributed.sum(torch.ones(3))
