"""Ops and formulas on DTensors."""

import functools
import itertools

import pytest
import torch
import torch.nn.functional as functional
from ranks import get_mesh
from shards import (
    Collectives,
    assert_close,
    cross_entropy_exactly,
    distribute,
    draw,
    gather,
    recur_exactly,
)
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor.placement_types import _StridedShard

import tilefold
from tilefold import distributed, ops

partial = functools.partial
R, P = Replicate(), Partial()


def compare(ours, exact, arrays, placements, collectives=None, of_gradients=None):
    """`placements` are those of the first result, and `collectives` count those of each pass."""
    wholes = [gather(x) for x in arrays]
    wholes = [x.double().requires_grad_() if x.is_floating_point() else x for x in wholes]
    for _ in range(2 if collectives else 1):
        with Collectives() as forward:
            ours(*arrays)
    results, expected = (
        y if isinstance(y, tuple) else (y,) for y in (ours(*arrays), exact(*wholes))
    )
    assert results[0].placements == tuple(Shard(x) if isinstance(x, int) else x for x in placements)
    for y, whole in zip(results, expected, strict=True):
        assert y.shape == whole.shape
        assert_close(gather(y), whole)

    pairs = [pair for pair in zip(results, expected, strict=True) if pair[0].requires_grad]
    given = [draw(*y.shape) for y, _ in pairs]
    sharded = [
        distribute(y.device_mesh, g, *y.placements) for (y, _), g in zip(pairs, given, strict=True)
    ]
    with Collectives() as backward:
        leaves = [x for x in arrays if x.requires_grad and pairs]
        gradients = torch.autograd.grad([y for y, _ in pairs], leaves, sharded) if pairs else ()
    if pairs:
        torch.autograd.backward([y for _, y in pairs], [g.double() for g in given])
    for gradient, whole in zip(gradients, [x for x in wholes if x.requires_grad], strict=False):
        assert_close(gather(gradient), whole.grad)
    assert collectives in (None, (len(forward.names), len(backward.names)))
    assert of_gradients in (None, [each.placements for each in gradients[1:]])


def layer_norm(x, weight, bias):
    return functional.layer_norm(x, weight.shape, weight, bias)


def on_a_line(world):
    """Over three ranks, 4 rows leave one rank none, and 7 columns leave one rank one."""
    line = partial(distribute, get_mesh(world.device, [world.size]))
    x, vectors = draw(4, 7), [line(draw(7), R) for _ in range(2)]
    rows, columns = line(x, 0), line(x, 1)
    mean, cumsum = (partial(getattr(ops, name), dim=1) for name in ["mean", "cumsum"])
    compare(mean, partial(torch.mean, dim=1), [rows], [0], (0, 0))
    compare(mean, partial(torch.mean, dim=1), [columns], [R], (1, 0))
    compare(partial(ops.var_mean, dim=0), partial(torch.var_mean, dim=0), [columns], [0], (0, 0))
    compare(cumsum, partial(torch.cumsum, dim=1), [columns], [1], (1, 1))
    compare(ops.softmax, partial(torch.softmax, dim=1), [columns], [1], (1, 1))
    compare(ops.matmul, torch.matmul, [rows, line(draw(7, 3), R)], [0], (0, 0), [(P,)])
    compare(partial(ops.topk, k=2), partial(torch.topk, k=2), [columns], [R], (1, 0))
    compare(ops.layer_norm, layer_norm, [rows, *vectors], [0], (0, 0), [(P,)] * 2)
    compare(ops.layer_norm, layer_norm, [columns, *vectors], [1], (1, 1), [(P,)] * 2)

    def recur(b, a, initial):
        return ops.linear_recurrence(a, b, initial=initial)

    arrays = [columns, line(draw(4, 1), R), line(draw(4), R)]
    compare(recur, lambda b, a, h: recur_exactly(a, b, h), arrays, [1], (1, 1), [(P,)] * 2)


@pytest.mark.parametrize("size", [2, 3])
def test_ops_on_a_mesh_of_one_dimension(on_ranks, size):
    on_ranks(size, on_a_line)


def on_a_grid(world):
    grid, x = partial(distribute, get_mesh(world.device, [2, 2])), draw(3, 2, 7)
    both, nested = grid(x, 0, 2), grid(x, 2, 2)
    compare(partial(ops.sum, dim=1), partial(torch.sum, dim=1), [both], [0, 1], (0, 0))
    compare(partial(ops.amax, dim=0), partial(torch.amax, dim=0), [both], [R, 1], (1, 1))
    compare(ops.std, torch.std, [both], [R, R], (2, 0))
    compare(ops.argmax, torch.argmax, [grid(x.round().clip(max=1), 2, 0)], [R, R])
    compare(ops.cummax, partial(torch.cummax, dim=2), [nested], [2, 2], (2, 2))
    vectors = [grid(draw(7), R, 0), grid(draw(7), R, R)]
    compare(ops.layer_norm, layer_norm, [both, *vectors], [0, 2], (1, 1), [(P, Shard(0)), (P, P)])
    pool = partial(torch.mean, dim=2, keepdim=True)
    compare(ops.global_avg_pool, pool, [both], [0, R], (1, 0))
    arrays = [both, grid(draw(2), R, R)]
    compare(
        lambda x, w: ops.group_norm(x, 1, w),
        lambda x, w: functional.group_norm(x, 1, w),
        arrays,
        [0, 2],
        (1, 1),
    )
    each_channel = partial(ops.group_norm, groups=2), partial(functional.group_norm, num_groups=2)
    compare(*each_channel, [grid(x, 1, 2)], [1, 2])


def test_ops_on_a_mesh_of_two_dimensions(on_ranks):
    on_ranks(4, on_a_grid)


def losses(world):
    grid = partial(distribute, get_mesh(world.device, [2, 2]))
    logits, labels, weight = draw(5, 7), torch.tensor([6, -100, 0, 3, 4]), draw(7).abs()
    cases = [
        ((0, 1), (0, R), "mean", [R, R], (2, 0)),
        ((0, 1), (R, R), "none", [0, R], (1, 0)),
        ((1, 1), (R, R), "sum", [R, R], (2, 0)),
        ((0, R), (0, R), "mean", [R, R], (1, 0)),
        ((0, 0), (0, 0), "none", [0, 0], (0, 0)),
    ]
    for of_logits, of_labels, reduction, placements, collectives in cases:
        options = {"reduction": reduction, "label_smoothing": 0.1}

        def ours(logits, labels, weight, options=options):
            return ops.cross_entropy(logits, labels, weight=weight, **options)

        arrays = [grid(logits, *of_logits), grid(labels, *of_labels), grid(weight, R, R)]
        compare(ours, partial(cross_entropy_exactly, **options), arrays, placements, collectives)
    plain = labels.to(world.device)
    exact = partial(functional.cross_entropy, target=labels)
    compare(lambda x: ops.cross_entropy(x, plain), exact, [grid(logits, 0, 1)], [R, R])
    arrays = [grid(x, 0, 1) for x in (logits, draw(5, 7).softmax(1))]
    compare(ops.cross_entropy, functional.cross_entropy, arrays, [R, R], (2, 0))


def test_cross_entropy_of_sharded_rows_and_classes(on_ranks):
    on_ranks(4, losses)


def global_norms(world):
    mesh = get_mesh(world.device, [2, 2])
    layouts = [(0, 1), (_StridedShard(0, split_factor=2), 0), (R, 0), (R, R)]
    arrays = [distribute(mesh, draw(8, 3), *each) for each in layouts]

    def exact(*arrays):
        return torch.cat(arrays).norm()

    compare(lambda *arrays: ops.global_norm(arrays), exact, arrays, [R, R], (2, 0))
    on_a_row = draw(5, 3)
    norm = ops.global_norm([distribute(mesh["dim0"], on_a_row, 0), arrays[0]])
    assert norm.device_mesh == mesh
    assert_close(norm.to_local(), exact(on_a_row, gather(arrays[0])))


def test_the_global_norm_counts_each_element_once(on_ranks):
    on_ranks(4, global_norms)


def formulas(world):
    line = partial(distribute, get_mesh(world.device, [3]))

    def scale(library, x, weight):
        return library.softmax(x * weight, 1) / x.shape[0], weight * 2

    rows, weight = line(draw(7, 4), 0), line(draw(4), R)
    compare(tilefold.fuse(partial(scale, ops)), partial(scale, torch), [rows, weight], [0], (0, 0))
    compare(lambda x: ops.subtract(1, x), lambda x: 1 - x, [rows], [0], (0, 0))
    compare(lambda x: ops.permute_dims(x, (1, 0)), torch.t, [rows], [1], (0, 0))
    compare(ops.sort, torch.sort, [rows], [0], (0, 0))
    indices = line(torch.randint(4, (7, 2)), R)
    compare(ops.take_along_axis, partial(torch.take_along_dim, dim=1), [rows, indices], [0], (0, 0))


def test_formulas_and_other_ops_run_on_shards_that_they_do_not_cross(on_ranks):
    on_ranks(3, formulas)


def held_by_one_rank(world):
    line = partial(distribute, get_mesh("cpu", [3]))
    image = line(draw(2, 4, 1, 3), 2)
    compare(
        partial(ops.group_norm, groups=2),
        partial(functional.group_norm, num_groups=2),
        [image],
        [R],
    )
    single = line(draw(1, 4), 0)
    compare(ops.softmax, partial(torch.softmax, dim=1), [single], [0], (0, 0))


def test_a_dimension_that_one_rank_holds_is_gathered(pool):
    """Not on a GPU, where gloo crashes in DTensor's own all-gather."""
    pool.run(held_by_one_rank, 3, "sim")


def accumulated(world):
    mesh = get_mesh("cpu", [2])
    calls = [ops.add, lambda a, b: ops.rms_norm(a, residual=b)[1]]
    for call, placement in itertools.product(calls, [R, 0, 1]):
        a, b = (distribute(mesh, draw(4, 6), placement) for _ in range(2))
        for _ in range(2):
            ops.sum(call(a, b)).backward()
        assert [gather(x.grad).unique().tolist() for x in (a, b)] == [[2], [2]]


def test_equal_gradients_do_not_share_their_memory(pool):
    pool.run(accumulated, 2, "sim")


def redistributed(world):
    mesh = get_mesh("cpu", [2])
    terms, rows = draw(2, 4, 6), distribute(mesh, draw(4, 6), 0)
    unreduced = DTensor.from_local(terms[world.rank], mesh, [P]).requires_grad_()
    compare(partial(ops.amax, dim=1), partial(torch.amax, dim=1), [unreduced], [R])
    compare(lambda x: ops.global_norm([x]), torch.norm, [unreduced], [R])
    compare(ops.multiply, torch.mul, [rows, unreduced], [0])
    compare(ops.multiply, torch.mul, [rows, distribute(mesh, draw(4, 6), 1)], [0])
    compare(ops.layer_norm, layer_norm, [rows, *(distribute(mesh, draw(6), 0) for _ in "wb")], [0])
    compare(ops.add, torch.add, [rows, distribute(mesh, draw(1, 6), 0)], [0])

    # Tensor parallelism hands on tensors and gradients whose collectives are still under way.
    def ours(x):
        y = ops.softmax(x.redistribute(placements=[Shard(1)], async_op=True))
        return y.redistribute(placements=[Shard(0)], async_op=True)

    compare(ours, partial(torch.softmax, dim=1), [unreduced], [0])
    on_its_way = rows.redistribute(placements=[R], async_op=True).to_local()
    assert_close(distributed.sum(on_its_way, group=world.group), 2 * gather(rows).double().sum())

    # A gradient that arrives partial is added up first.
    columns = distribute(mesh, draw(4, 6), 1)
    ops.sum(columns, 1).backward(DTensor.from_local(torch.ones(4), mesh, [P]))
    assert gather(columns.grad).unique().tolist() == [2]


def test_arguments_that_lie_otherwise_are_redistributed(pool):
    pool.run(redistributed, 2, "sim")


def refusals(world):
    mesh = get_mesh("cpu", [2, 2])
    x, square = (distribute(mesh, draw(*shape), R, 1).detach() for shape in [(4, 6), (6, 6)])
    integers = partial(distribute, mesh, torch.tensor([0, 2, 4, 6]), R, R)
    crossing = [
        lambda: ops.sort(x),
        lambda: ops.sample(x, 0.5),
        lambda: ops.reshape(x, [24]),
        lambda: ops.cumsum(x, offsets=integers()),
        lambda: ops.linear_recurrence(x, x, offsets=integers()),
        lambda: ops.segment_reduce(x, integers(), dim=1),
        lambda: ops.softmax(x, lengths=integers()),
        lambda: ops.sum(x, 1, lengths=integers()),
        lambda: ops.group_norm(x, 2),
        lambda: ops.take_along_axis(x, distribute(mesh, torch.zeros(4, 6).long(), R, 1)),
        lambda: tilefold.fuse(lambda x: x - ops.mean(x, 1, keepdim=True))(x),
        lambda: tilefold.fuse(lambda x: x + ops.arange(x.shape[1]))(x),
        lambda: tilefold.fuse(lambda x: x[:, ::-1])(x),
        lambda: tilefold.fuse(lambda x: x[:, 1:])(x),
        lambda: tilefold.fuse(lambda x: x + x.T)(square),
    ]
    for call in crossing:
        with pytest.raises(ValueError, match="cannot run on shards of dim 1"):
            call()
    with pytest.raises(ValueError, match="are strided"):
        ops.cumsum(distribute(mesh, draw(8), _StridedShard(0, split_factor=2), 0))
    with pytest.raises(ValueError, match="on one mesh"):
        ops.add(x, distribute(mesh["dim0"], draw(4, 6), R))
    wrong_types = {
        "weight is a plain tensor": lambda: ops.rms_norm(x, torch.ones(6)),
        "only DTensors": lambda: ops.global_norm([x, torch.ones(6)]),
        "takes no DTensor": lambda: ops.cumsum(x, out=x),
        "goes to tilefold.ops": lambda: distributed.sum(x),
        "use matmul": lambda: ops.linear_cross_entropy(x, square, x[:, 0].long()),
    }
    for message, call in wrong_types.items():
        with pytest.raises(TypeError, match=message):
            call()

    logits, labels = distribute(mesh, draw(4, 6), 0, 1), torch.tensor([0, 1, 2, 6])
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(ops.exp(logits), logits, logits, create_graph=True)
    with pytest.raises(ValueError, match="a label is out of range"):
        ops.cross_entropy(logits, labels)


def test_what_would_be_local_is_an_error(pool):
    pool.run(refusals, 4, "sim")
