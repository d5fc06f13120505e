"""Processes that stay for all the tests, and run a function as the ranks of a group."""

import datetime
import functools
import gc
import math
import multiprocessing.connection
import os
import traceback

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh

#: The ranks of each size of group. In the smaller ones, a process has another rank than its own.
MEMBERS = {1: [0], 2: [1, 3], 3: [1, 2, 3], 4: [0, 1, 2, 3]}
_GROUPS = {}
_PATIENCE_SECONDS = 300
_PRELOADED = ["torch._dynamo", "torch.distributed.tensor", "tilefold.distributed", "pytest"]


class World:
    """What a rank knows of its group. That of all the processes is the default one."""

    def __init__(self, group, device):
        self.group, self.device = group, device
        self.rank, self.size = dist.get_rank(group), dist.get_world_size(group)

    def gather(self, value):
        values = [None] * self.size
        dist.all_gather_object(values, value, self.group)
        return values


def get_mesh(device, shape):
    """Of the ranks of the group of that size. Its dimensions are "dim0" and "dim1"."""
    return _make_mesh(device, tuple(shape))


@functools.cache
def _make_mesh(device, shape):
    names = tuple(f"dim{at}" for at in range(len(shape)))
    if len(shape) == 1:
        return DeviceMesh.from_group(
            _GROUPS[shape[0]] or dist.group.WORLD, device, mesh_dim_names=names
        )
    ranks = torch.arange(dist.get_world_size()).view(shape)
    return DeviceMesh.from_group(_GROUPS["grid"], device, ranks, mesh_dim_names=names)


def _join(rank, count, transport, store):
    timeout = datetime.timedelta(seconds=_PATIENCE_SECONDS)
    device = torch.device("cuda", 0) if transport == "nccl" else None
    dist.init_process_group(transport, f"file://{store}", timeout, count, rank, device_id=device)
    _GROUPS.update(
        {size: dist.new_group(MEMBERS[size]) for size in range(2, count)} | {count: None}
    )
    grid = torch.arange(count).view(math.isqrt(count), -1)
    _GROUPS["grid"] = [dist.new_subgroups_by_enumeration(x.tolist())[0] for x in (grid.T, grid)]


def _serve(rank, count, transport, store, connection, environment):
    os.environ.update(environment, GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    torch.set_num_threads(1)
    gc.freeze()  # Collections would go over all of PyTorch's modules again and again.
    _join(rank, count, transport, store)
    while True:
        function, size, backend, arguments = connection.recv()
        os.environ.pop("TILEFOLD_BACKEND", None)
        os.environ.update({} if backend == "sim" else {"TILEFOLD_BACKEND": backend})
        torch.manual_seed(0)
        try:
            function(World(_GROUPS[size], "cpu" if backend == "sim" else "cuda"), *arguments)
        except BaseException:
            connection.send(f"rank {MEMBERS[size].index(rank)}: {traceback.format_exc()}")
        else:
            connection.send(None)


class Pool:
    def __init__(self, folders, count, transport):
        self._count, self._transport = count, transport
        self._folders, self._processes, self._connections = folders, [], []

    def _start(self):
        # A server that has imported PyTorch forks them sooner, but a fork cannot use CUDA.
        context = multiprocessing.get_context(
            "spawn" if torch.cuda.is_available() else "forkserver"
        )
        context.set_forkserver_preload(_PRELOADED)
        store = self._folders.mktemp("ranks") / "store"
        for rank in range(self._count):
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_serve,
                args=(rank, self._count, self._transport, store, theirs, dict(os.environ)),
            )
            process.start()
            theirs.close()
            self._processes.append(process)
            self._connections.append(ours)

    def run(self, function, size, backend, *arguments):
        """Call `function(world, *arguments)` on each rank."""
        if not self._processes:
            self._start()
        waiting = [self._connections[rank] for rank in MEMBERS[size]]
        for connection in waiting:
            connection.send((function, size, backend, arguments))
        while waiting:
            ready = multiprocessing.connection.wait(waiting, _PATIENCE_SECONDS)
            try:
                failure = ready[0].recv() if ready else "the ranks hang"
            except EOFError:
                failure = "a rank has crashed"
            if failure:
                # The others may be waiting for this one.
                self.close()
                pytest.fail(failure, pytrace=False)
            waiting.remove(ready[0])

    def close(self):
        for process in self._processes:
            process.kill()
            process.join()
        self._processes, self._connections = [], []
