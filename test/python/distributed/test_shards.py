"""The functions of `tilefold.distributed`, on uneven and empty shards."""

import functools
import itertools
import math

import pytest
import torch
import torch.nn.functional as functional
from shards import (
    CUTS,
    LENGTH,
    Sharded,
    assert_close,
    compare,
    cross_entropy_exactly,
    cut,
    draw,
    draw_extremes,
    get_bits,
    recur_exactly,
    scan_exactly,
)

import tilefold.language as T
from tilefold import distributed, ops

partial = functools.partial
each_size = pytest.mark.parametrize("size", [2, 3, 4])

REDUCTIONS = {
    **{name: getattr(torch, name) for name in ["sum", "mean", "prod", "logsumexp", "amax", "amin"]},
    **{name: getattr(torch, name) for name in ["var", "std", "var_mean"]},
    "l1_norm": partial(torch.linalg.vector_norm, ord=1),
    "l2_norm": torch.linalg.vector_norm,
    "sum_square": lambda x, **options: torch.sum(x * x, **options),
}
SELECTIONS = ["argmax", "argmin", "any", "all"]


def reductions(world):
    x = Sharded(draw(3, LENGTH))
    for name, exact in REDUCTIONS.items():
        compare(world, partial(getattr(distributed, name), dim=1), partial(exact, dim=1), x)
    positive = Sharded(x.whole.abs())
    compare(world, partial(distributed.log_sum, dim=1), lambda x: x.sum(1).log(), positive)
    for name in SELECTIONS:
        ours, exact = (
            partial(getattr(distributed, name), dim=1),
            partial(getattr(torch, name), dim=1),
        )
        compare(world, ours, exact, Sharded(draw_extremes()), gradients=False)


@each_size
def test_reductions(on_ranks, size):
    on_ranks(size, reductions)


def reductions_of_extremes(world):
    for name in ["sum", "logsumexp", "amax", "amin"]:
        ours, exact = partial(getattr(distributed, name), dim=1), partial(REDUCTIONS[name], dim=1)
        compare(world, ours, exact, Sharded(draw_extremes()), gradients=False)
    ties = torch.randint(-1, 2, (3, LENGTH)).float()
    masked, zeros = draw(3, LENGTH), draw(3, LENGTH)
    masked[:, :4], zeros[0, 1], zeros[1, 2], zeros[1, 9] = -math.inf, 0, 0, 0
    for name, x in {"amax": ties, "logsumexp": masked, "prod": zeros, "l2_norm": zeros * 0}.items():
        ours = partial(getattr(distributed, name), dim=1)
        compare(world, ours, partial(REDUCTIONS[name], dim=1), Sharded(x))
    same = cut(world, torch.full((3, LENGTH), 1e30))
    variance, mean = distributed.var_mean(same, 1, group=world.group)
    assert variance.tolist() == [0] * 3
    assert mean.tolist() == [torch.tensor(1e30).item()] * 3


def test_reductions_of_ties_masks_and_zeros(on_ranks):
    on_ranks(4, reductions_of_extremes)


def reductions_with_options(world):
    x = Sharded(draw(LENGTH, 2, 3, dtype=torch.float64), 0)
    options = {"dim": (0, 2), "keepdim": True, "correction": 0}
    compare(world, partial(distributed.std, **options), partial(torch.std, **options), x)
    compare(world, distributed.mean, torch.mean, x)
    compare(world, distributed.argmin, torch.argmin, x, gradients=False)
    narrow = Sharded(draw(3, LENGTH, dtype=torch.bfloat16))
    (y,) = compare(
        world, partial(distributed.logsumexp, dim=1), partial(torch.logsumexp, dim=1), narrow
    )
    assert y.dtype is torch.bfloat16
    assert (
        distributed.sum(torch.tensor(2.0, device=world.device), group=world.group) == 2 * world.size
    )

    integers = torch.randint(-128, 128, (3, LENGTH), dtype=torch.int8)
    integers[0] = -128
    for name, dtype in [
        ("sum", None),
        ("amax", None),
        ("argmax", torch.int32),
        ("mean", torch.float16),
    ]:
        y = getattr(distributed, name)(cut(world, integers), 1, dtype=dtype, group=world.group)
        whole = getattr(ops, name)(integers, 1, dtype=dtype)
        assert (y.dtype, y.tolist()) == (whole.dtype, whole.tolist())
    for kind in ["and", "xor"]:
        exact = functools.reduce(getattr(torch, f"bitwise_{kind}"), integers.T)
        assert_close(
            distributed.reduce(cut(world, integers), f"bit{kind}", group=world.group), exact
        )
    ours = partial(distributed.reduce, kind="absmax")
    compare(world, ours, lambda x: x.abs().amax(1), Sharded(draw(3, LENGTH)))


def test_reductions_with_other_dims_and_types(on_ranks):
    on_ranks(3, reductions_with_options)


def nothing(world):
    no_columns, no_rows = (torch.ones(x, device=world.device) for x in [(3, 0), (0, 5)])
    assert distributed.sum(no_columns, 1, group=world.group).tolist() == [0] * 3
    assert distributed.mean(no_columns, 1, group=world.group).isnan().all()
    assert distributed.softmax(no_rows, group=world.group).shape == (0, 5)
    assert distributed.topk(no_columns, 0, group=world.group)[1].shape == (3, 0)
    for call in (partial(distributed.amax, dim=1), partial(distributed.topk, k=1)):
        with pytest.raises(ValueError, match=r"1 or more elements .* found 0"):
            call(no_columns, group=world.group)


def test_shards_that_are_all_empty(on_ranks):
    on_ranks(2, nothing)


SCANS = {
    "cumsum": (partial(torch.cumsum, dim=-1), 0),
    "cumprod": (partial(torch.cumprod, dim=-1), 1),
    "logcumsumexp": (partial(torch.logcumsumexp, dim=-1), -math.inf),
}


def scan_extremes_exactly(name, x, reverse, exclusive):
    def scan(at, identity):
        step = getattr(torch, name)
        return scan_exactly(lambda x: step(x, -1)[at], identity, x, reverse, exclusive)

    places = scan(1, LENGTH if reverse else -1)
    values = scan(0, -math.inf if name == "cummax" else math.inf)
    return values, LENGTH - 1 - places if reverse else places


def scans(world, flags):
    for reverse, exclusive in flags:
        options, x = {"reverse": reverse, "exclusive": exclusive}, draw(3, LENGTH)
        x[0, 6] = 0
        for name, (step, identity) in SCANS.items():
            ours = partial(getattr(distributed, name), **options)
            compare(
                world, ours, partial(scan_exactly, step, identity, **options), Sharded(x), dim=-1
            )
        name = "cummin" if reverse else "cummax"
        ours, exact = (
            partial(getattr(distributed, name), **options),
            partial(scan_extremes_exactly, name, **options),
        )
        compare(world, ours, exact, Sharded(x.round()), dim=-1)
        compare(world, ours, exact, Sharded(draw_extremes()), dim=-1, gradients=False)


@pytest.mark.parametrize(
    ("size", "flags"),
    [(2, [(False, False), (True, True)]), (3, [(True, False)]), (4, [(False, True)])],
)
def test_scans(on_ranks, size, flags):
    on_ranks(size, scans, flags)


def scans_of_columns(world):
    integers = Sharded(torch.randint(-9, 9, (LENGTH, 2), dtype=torch.int16), 0)
    for name in ["cumsum", "cummin"]:
        ours, exact = (partial(getattr(module, name), dim=0) for module in (distributed, torch))
        compare(world, ours, exact, integers, dim=0, gradients=False)
    ours, exact = partial(distributed.cumsum, dim=0), partial(torch.cumsum, dim=0)
    compare(world, ours, exact, Sharded(draw(LENGTH, 2, dtype=torch.bfloat16), 0), dim=0)

    # A shard that starts with zeros would show any carry that is below the sum before it.
    x = torch.rand(40, world.size, 300) ** 8
    x[..., 0] = 0
    y = distributed.cumsum(x[:, world.rank].to(world.device), group=world.group)
    assert (torch.cat(world.gather(y.cpu()), 1).diff() >= 0).all()


def test_scans_of_other_types_and_a_sum_that_never_falls(on_ranks):
    on_ranks(3, scans_of_columns)


def recurrences(world):
    def ours(a, b, initial, group, reverse=False):
        return distributed.linear_recurrence(a, b, initial=initial, reverse=reverse, group=group)

    a, b, reverse = draw(3, LENGTH), draw(3, LENGTH), world.size == 4
    a[1, 7] = 0
    exact = partial(recur_exactly, reverse=reverse)
    compare(world, partial(ours, reverse=reverse), exact, Sharded(a), Sharded(b), draw(3), dim=-1)
    if world.size == 3:
        compare(world, ours, recur_exactly, draw(3, 1), Sharded(b), None, dim=-1)
        compare(world, ours, recur_exactly, 0.5, Sharded(b), 2.0, dim=-1)


@each_size
def test_linear_recurrence(on_ranks, size):
    on_ranks(size, recurrences)


def softmaxes(world):
    x = draw(3, LENGTH)
    x[1, :5], x[2] = -math.inf, -1e9
    for name in ["softmax", "log_softmax"]:
        ours, exact = getattr(distributed, name), partial(getattr(torch, name), dim=-1)
        compare(world, ours, exact, Sharded(x), dim=-1)
        compare(world, ours, exact, Sharded(draw_extremes()), dim=-1, gradients=False)
    if world.size == 2:
        ours = partial(distributed.softmax, dim=0, dtype=torch.float32)
        narrow = Sharded(draw(LENGTH, 3, dtype=torch.bfloat16), 0)
        (y,) = compare(world, ours, partial(torch.softmax, dim=0), narrow, dim=0)
        assert y.dtype is torch.float32


@each_size
def test_softmax(on_ranks, size):
    on_ranks(size, softmaxes)


def norms(world):
    def layer_norm(x, weight=None, bias=None):
        return functional.layer_norm(x, [LENGTH], weight, bias)

    def rms_norm(x, weight, residual):
        return functional.rms_norm(x + residual, [LENGTH], weight, 1e-5), x + residual

    def with_residual(x, weight, residual, group):
        return distributed.rms_norm(x, weight, residual=residual, group=group)

    x, weight, bias = (Sharded(draw(*shape)) for shape in [(2, 3, LENGTH), [LENGTH], [LENGTH]])
    compare(world, distributed.layer_norm, layer_norm, x, weight, bias, dim=-1)
    compare(world, with_residual, rms_norm, x, weight, Sharded(draw(2, 3, LENGTH)), dim=-1)
    far = torch.stack([1e4 + draw(LENGTH) / 100, torch.full([LENGTH], 12345.678)])
    (y,) = compare(world, distributed.layer_norm, layer_norm, Sharded(far), dim=-1, gradients=False)
    assert not y[1].any()
    if world.size == 3:
        image = Sharded(draw(1, 4, LENGTH, 3), 2)
        compare(
            world, distributed.group_norm, functional.group_norm, image, 2, draw(4), draw(4), dim=2
        )


@each_size
def test_norms(on_ranks, size):
    on_ranks(size, norms)


def topk(world):
    def exact(x, k, largest=True):
        return tuple(each[..., :k] for each in x.sort(descending=largest, stable=True))

    def ours(x, k, largest=True, *, group):
        return distributed.topk(x, k, largest=largest, group=group)

    compare(world, ours, exact, Sharded(draw(6, LENGTH)), 6)
    # The spare slots of a short shard tie with the last of these elements.
    compare(world, ours, exact, Sharded(draw_extremes()), LENGTH, world.size == 4, gradients=False)
    if world.size == 3:
        lowest = Sharded(torch.full([LENGTH], -(2**63)))
        compare(world, ours, exact, lowest, 3, gradients=False)


@each_size
def test_topk(on_ranks, size):
    on_ranks(size, topk)


def global_norm(world):
    def ours(*shards, group):
        return distributed.global_norm(iter(shards), group=group)

    def exact(*arrays):
        return torch.cat([each.flatten() for each in arrays]).norm()

    compare(
        world, ours, exact, Sharded(draw(3, LENGTH)), Sharded(draw(LENGTH, dtype=torch.bfloat16))
    )
    arrays = [torch.ones(3, 5, device=world.device)] * world.rank
    assert_close(
        ours(*arrays, group=world.group), torch.tensor(15.0 * sum(range(world.size))).sqrt()
    )


@each_size
def test_global_norm(on_ranks, size):
    on_ranks(size, global_norm)


def compare_losses(world, logits, target, weight=None, lengths=None, gradients=True, **options):
    def ours(logits, target, weight, group):
        return distributed.cross_entropy(logits, target, weight=weight, group=group, **options)

    exact, sharded = (
        partial(cross_entropy_exactly, **options),
        Sharded(logits, min(1, logits.ndim - 1)),
    )
    return compare(
        world, ours, exact, sharded, target, weight, lengths=lengths, gradients=gradients
    )


def losses(world):
    logits, labels = draw(6, LENGTH), torch.tensor([0, 11, -100, 4, 5, -100])
    weight, masked = draw(LENGTH).abs(), logits.clone()
    masked[1, :5] = -math.inf
    compare_losses(world, masked, labels)
    compare_losses(world, logits + 1000, labels, Sharded(weight), label_smoothing=0.25)
    shares = Sharded(draw(6, LENGTH).softmax(1))
    reduction = {2: "mean", 3: "none", 4: "sum"}[world.size]
    compare_losses(world, logits, shares, weight, label_smoothing=0.1, reduction=reduction)


@each_size
def test_cross_entropy(on_ranks, size):
    on_ranks(size, losses)


def losses_with_options(world):
    labels = torch.tensor([0, 7, 3, 4])
    compare_losses(world, draw(4, 8), labels, lengths=[4, 4], label_smoothing=0.2)
    image, mostly_ignored = (
        draw(2, LENGTH, 3),
        torch.tensor([[3, 3, 9], [3, 0, 3]], dtype=torch.uint8),
    )
    compare_losses(
        world, image, mostly_ignored.long(), draw(LENGTH), ignore_index=3, reduction="none"
    )
    compare_losses(world, draw(LENGTH, dtype=torch.float64), torch.tensor(6), reduction="sum")
    (loss,) = compare_losses(world, draw(4, LENGTH, dtype=torch.bfloat16), labels)
    assert loss.dtype is torch.bfloat16
    (loss,) = compare_losses(world, draw(6, LENGTH), torch.full([6], -100))
    assert loss.isnan()


def test_cross_entropy_with_other_options(on_ranks):
    on_ranks(2, losses_with_options)


def labels_out_of_range(world):
    logits = cut(world, draw(6, LENGTH))
    for label in (LENGTH, -1):
        with pytest.raises(IndexError, match="a label is out of range"):
            distributed.cross_entropy(
                logits, torch.tensor([0, 1, 2, 3, 4, label]), group=world.group
            )


def test_a_label_out_of_range_fails_on_every_rank(pool):
    pool.run(labels_out_of_range, 3, "sim")


#: Of digits, the number that they spell and the position of the last one that is not 0.
SPELL = T.Reducer(
    (T.int64(0), T.int64(1), T.int64(-1)),
    lambda a, b: (a[0] * b[1] + b[0], a[1] * b[1], T.if_then_else(b[2] < 0, a[2], b[2])),
    map=lambda x, at: (x, 10, T.if_then_else(x == 0, -1, at)),
    finish=lambda state: (state[0], state[2]),
    with_position=True,
)


def spell_exactly(digits, reverse=False, exclusive=False):
    found = torch.zeros(2, *digits.shape, dtype=torch.int64)
    for row, at in itertools.product(*map(range, digits.shape)):
        places = range(LENGTH)[at + exclusive :][::-1] if reverse else range(at + 1 - exclusive)
        found[0, row, at] = int("".join(["0", *(str(int(digits[row, x])) for x in places)]))
        found[1, row, at] = [-1, *(x for x in places if digits[row, x])][-1]
    return tuple(found)


def reducers(world):
    digits = Sharded(torch.randint(-5, 10, (3, LENGTH), dtype=torch.int32).relu())
    ours = partial(distributed.reduce, kind=SPELL)
    compare(
        world, ours, lambda x: tuple(y[:, -1] for y in spell_exactly(x)), digits, gradients=False
    )
    options = {"reverse": world.size != 2, "exclusive": world.size != 3}
    ours = partial(distributed.scan, reducer=SPELL, shard_lengths=CUTS[world.size], **options)
    compare(world, ours, partial(spell_exactly, **options), digits, dim=-1, gradients=False)


@each_size
def test_a_reducer_keeps_the_order_and_counts_over_the_whole_row(on_ranks, size):
    on_ranks(size, reducers)


def reducer_of_two_sources(world):
    factor = 1.0
    dot = T.Reducer(0.0, lambda a, b: a + b, map=lambda x, y: x * y * factor, commutative=True)
    x, y = draw(LENGTH, 3, dtype=torch.float16), draw(LENGTH, 3)
    shards = cut(world, x, 0), cut(world, y, 0)
    for _ in range(2):
        factor *= 3
        found = distributed.reduce(shards, dot, 0, keepdim=True, group=world.group)
        assert_close(found, (x.double() * y).sum(0, keepdim=True) * factor)
    with pytest.raises(RuntimeError, match="has no gradient"):
        distributed.scan([each.requires_grad_() for each in shards], dot, group=world.group)


def test_a_reducer_takes_several_sources_and_follows_what_it_reads(on_ranks):
    on_ranks(2, reducer_of_two_sources)


def long_rows(world):
    lengths, labels = [9000, 1001], torch.tensor([5, 10000])
    x = Sharded(draw(2, sum(lengths)))
    (first,) = compare_losses(world, x.whole, labels, lengths=lengths)
    compare(
        world,
        distributed.cumsum,
        partial(torch.cumsum, dim=1),
        x,
        dim=-1,
        lengths=lengths,
        gradients=False,
    )
    (again,) = compare_losses(world, x.whole, labels, lengths=lengths, gradients=False)
    assert get_bits(again) == get_bits(first)


def test_rows_that_blocks_share_too(on_ranks):
    on_ranks(2, long_rows)
