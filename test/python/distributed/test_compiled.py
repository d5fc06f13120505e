"""`torch.compile` over several ranks."""

import copy
import functools
import math

import pytest
import torch
from ranks import get_mesh
from shards import CUTS, LENGTH, assert_close, cut, distribute, draw, gather
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Shard, parallel

import tilefold.language as T
from tilefold import distributed, ops
from tilefold.torch import Region
from tilefold.torch.compiler._backend import Backend


def reducers_in_a_graph(world):
    factor, x = 1, torch.ones(2, dtype=torch.int64)
    reducer = T.Reducer(
        0, lambda a, b: a + b, map=lambda x, at: x * at * factor, with_position=True
    )

    def add_positions(x, lengths):
        return distributed.reduce(x, reducer, shard_lengths=lengths, group=world.group) + 1

    whole = torch.compile(add_positions, backend="aot_eager", fullgraph=True)
    assert whole(x, [2, 2]) == 7
    factor = 10
    assert whole(x, [2, 2]) == 61
    assert torch.compile(add_positions, backend="aot_eager")(x, None) == 61


def test_a_graph_follows_a_reducer_and_ends_where_lengths_are_exchanged(pool):
    pool.run(reducers_in_a_graph, 2, "sim")


def calls_in_a_graph(world):
    mesh, labels = get_mesh(world.device, [3]), torch.tensor([0, 11, 5]).to(world.device)

    def of_shards(x):
        y = distributed.cumsum(distributed.softmax(x, group=world.group), group=world.group)
        return distributed.cross_entropy(y, labels, shard_lengths=CUTS[3], group=world.group)

    def of_dtensors(x):
        y = ops.cumsum(ops.exp(ops.log_softmax(x)))
        return ops.cross_entropy(y, labels) + 0 * ops.global_norm([x])

    whole = draw(3, LENGTH)
    exact = whole.double().requires_grad_()
    loss = nn.functional.cross_entropy(exact.softmax(1).cumsum(1), labels.cpu())
    loss.backward()
    compile_it = functools.partial(torch.compile, backend="aot_eager", fullgraph=True)

    shard = cut(world, whole).clone().requires_grad_()
    (found := compile_it(of_shards)(shard)).backward()
    assert_close(found, loss)
    assert_close(shard.grad, cut(world, exact.grad).cpu(), exact.grad)

    x = distribute(mesh, whole, 1)
    (found := compile_it(of_dtensors)(x)).backward()
    assert_close(found.to_local(), loss)
    assert_close(gather(x.grad), exact.grad)


def test_calls_go_into_a_graph_whole(on_ranks):
    on_ranks(3, calls_in_a_graph)


#: Inductor would first compile C++ to learn which vector instructions there are.
OPTIONS = {"simulate": True, "cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = (
            nn.LayerNorm(8),
            nn.Linear(8, 12, False),
            nn.Linear(12, 8, False),
        )

    def forward(self, x):
        return self.down(self.up(self.norm(x)))


def parallel_training(world):
    side = math.isqrt(world.size)
    mesh, block = get_mesh(world.device, [side, side]), Block()
    exact, x, given = copy.deepcopy(block).double(), draw(2, 4, 8), draw(2, 4, 8)
    expected = exact(x.double())
    # FSDP takes the mean of the gradients of its ranks.
    expected.backward(given.double() / side)

    plan = {
        "norm": parallel.SequenceParallel(),
        "up": parallel.ColwiseParallel(input_layouts=Shard(1)),
        "down": parallel.RowwiseParallel(output_layouts=Shard(1)),
    }
    parallel.parallelize_module(block.to(world.device), mesh["dim1"], plan, src_data_rank=None)
    findings = []
    block.compile(backend=Backend(findings), options=OPTIONS, fullgraph=True)
    fully_shard(block, mesh=mesh["dim0"])

    def take(whole):
        return distribute(mesh, whole.detach(), 0, 1).to_local().detach()

    (y := block(take(x))).backward(take(given))
    assert_close(y, take(expected).cpu(), expected)
    for ours, theirs in zip(block.parameters(), exact.parameters(), strict=True):
        assert_close(gather(ours.grad), theirs.grad)
    assert all(isinstance(each, Region) for each in findings)
    assert {each.graph for each in findings} == {"forward", "backward"}
    norm = ops.global_norm(each.grad for each in block.parameters())
    assert_close(norm.to_local(), nn.utils.get_total_norm([x.grad for x in exact.parameters()]))


@pytest.mark.slow
def test_the_back_end_under_fsdp_and_tensor_parallelism(pool):
    pool.run(parallel_training, 4, "sim")


def test_the_same_over_nccl(nccl_pool):
    """Over gloo, the collectives of tensor parallelism cannot take a GPU's tensors."""
    nccl_pool.run(parallel_training, 1, "nvvm")
