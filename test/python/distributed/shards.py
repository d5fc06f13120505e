"""Compares an op on shards with one computation in float64, by PyTorch, on the whole arrays."""

import contextlib
import functools
import math
from typing import NamedTuple
from unittest import mock

import torch
import torch.distributed as dist
import torch.nn.functional as functional
from ranks import get_mesh
from torch.distributed.tensor import DTensor, Shard, distribute_tensor
from torch.utils._python_dispatch import TorchDispatchMode

#: The lengths of the shards of a row of 12, for each number of ranks.
CUTS = {2: [5, 7], 3: [0, 11, 1], 4: [4, 0, 8, 0]}
LENGTH = 12
#: A rounding of the result, and for the wide types some of the arithmetic.
TOLERANCES = {
    torch.bfloat16: 2**-8,
    torch.float16: 2**-10,
    torch.float32: 1e-5,
    torch.float64: 1e-12,
}


class Sharded(NamedTuple):
    """An argument that is cut. Any other tensor is whole on each rank."""

    whole: torch.Tensor
    dim: int = -1


def draw(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=torch.float64).to(dtype)


def cut(world, x, dim=-1, lengths=None):
    return x.split(lengths or CUTS[world.size], dim)[world.rank].to(world.device)


def assert_close(found, exact, whole=None):
    """An error counts against the element, or against the mean magnitude of the whole array."""
    found, exact = found.detach().cpu(), exact.detach()
    if not found.is_floating_point():
        assert found.tolist() == exact.tolist()
        return
    magnitudes = (exact if whole is None else whole).detach().abs().nan_to_num(0, 0, 0)
    scale, tolerance = magnitudes.mean().nan_to_num().item(), TOLERANCES[found.dtype]
    torch.testing.assert_close(
        found.double(), exact.double(), rtol=tolerance, atol=tolerance * scale, equal_nan=True
    )


def get_bits(x):
    return x.detach().cpu().contiguous().flatten().view(torch.uint8).tolist()


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple) else (results,)


def compare(world, ours, exact, *arguments, dim=None, lengths=None, gradients=True):
    """`ours` also takes `group`. Its results are cut along `dim`, or else whole on every rank."""

    def prepare(x, is_exact):
        whole = x.whole if isinstance(x, Sharded) else x
        if not torch.is_tensor(whole):
            return x
        if is_exact:
            whole = whole.double() if whole.is_floating_point() else whole
        else:
            whole = cut(world, whole, x.dim, lengths) if whole is not x else x.to(world.device)
        return whole.clone().requires_grad_(gradients and whole.is_floating_point())

    def cut_result(y):
        return y if dim is None else cut(world, y, dim, lengths).cpu()

    shards, wholes = ([prepare(x, is_exact) for x in arguments] for is_exact in (False, True))
    results, expected = as_tuple(ours(*shards, group=world.group)), as_tuple(exact(*wholes))
    for y, whole in zip(results, expected, strict=True):
        assert y.device.type == world.device
        assert_close(y, cut_result(whole), whole)
        if dim is None:
            assert world.gather(get_bits(y)) == [get_bits(y)] * world.size
    if not gradients:
        return results

    pairs = [pair for pair in zip(results, expected, strict=True) if pair[0].is_floating_point()]
    given = [draw(*whole.shape, dtype=y.dtype) for y, whole in pairs]
    torch.autograd.backward([y for y, _ in pairs], [cut_result(g).to(world.device) for g in given])
    torch.autograd.backward([whole for _, whole in pairs], [g.double() for g in given])
    for x, shard, whole in zip(arguments, shards, wholes, strict=True):
        if not (torch.is_tensor(shard) and shard.requires_grad):
            continue
        if isinstance(x, Sharded):
            assert_close(shard.grad, cut(world, whole.grad, x.dim, lengths).cpu(), whole.grad)
        else:
            assert_close(sum(world.gather(shard.grad.cpu())), whole.grad)
    return results


@contextlib.contextmanager
def counting():
    """Gives a list of the bytes that this rank sends in each collective of Tilefold's."""
    sent, all_gather = [], dist.all_gather_into_tensor

    def count(gathered, message, group):
        sent.append(message.nbytes)
        all_gather(gathered, message, group)

    with mock.patch.object(dist, "all_gather_into_tensor", count):
        yield sent


def scan_exactly(step, identity, x, reverse=False, exclusive=False):
    """`step` scans along the last dimension."""
    y = step(x.flip(-1) if reverse else x)
    if exclusive:
        y = torch.cat([torch.full_like(y[..., :1], identity), y[..., :-1]], -1)
    return y.flip(-1) if reverse else y


def recur_exactly(a, b, initial=None, reverse=False):
    a, b = torch.broadcast_tensors(torch.as_tensor(a, dtype=torch.float64), b)
    state, states = 0 if initial is None else initial, {}
    for at in range(b.shape[-1])[:: -1 if reverse else 1]:
        state = states[at] = a[..., at] * state + b[..., at]
    return torch.stack([states[at] for at in sorted(states)], -1)


def draw_extremes(dtype=torch.float32):
    """Rows with ties between shards, masked shards, infinities and NaN."""
    x = torch.randint(-2, 3, (6, LENGTH)).to(dtype)
    x[1], x[2, :5], x[3, 9], x[4, 2], x[4, 11] = -math.inf, -math.inf, math.inf, math.nan, math.nan
    return x


class Collectives(TorchDispatchMode):
    """Sees those of any kind, whoever starts them."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if "c10d" in operator.namespace:
            self.names.append(operator.name())
        return operator(*args, **(kwargs or {}))


def cross_entropy_exactly(logits, target, weight=None, **options):
    """PyTorch's, with a gradient for the weight, in which all but a mean's divisor is linear."""
    if weight is None or target.is_floating_point():
        return functional.cross_entropy(logits, target, weight, **options)
    each = functools.partial(
        functional.cross_entropy, logits, target, **options | {"reduction": "none"}
    )
    loss = sum(
        share * each(unit)
        for share, unit in zip(weight, torch.eye(len(weight)).double(), strict=True)
    )
    count = weight[target[target != options.get("ignore_index", -100)]].sum()
    return {"none": loss, "sum": loss.sum(), "mean": loss.sum() / count}[
        options.get("reduction", "mean")
    ]


def distribute(mesh, x, *placements):
    placements = [Shard(each) if isinstance(each, int) else each for each in placements]
    x = distribute_tensor(x.to(mesh.device_type), mesh, placements, src_data_rank=None)
    return x.requires_grad_(x.is_floating_point())


def gather(x):
    """On the host, since gloo lacks some of these collectives for a GPU's tensors."""
    mesh = get_mesh("cpu", x.device_mesh.shape)
    local = x.to_local().detach().cpu()
    return DTensor.from_local(
        local, mesh, x.placements, shape=x.shape, stride=x.stride()
    ).full_tensor()
