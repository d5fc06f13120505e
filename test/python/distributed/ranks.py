"""Four processes that stay for all the tests, and run a function as the ranks of a group."""

import datetime
import functools
import multiprocessing.connection
import os
import traceback

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh

#: The ranks of each size of group. In the smaller ones, a process has another rank than its own.
MEMBERS = {2: [1, 3], 3: [1, 2, 3], 4: [0, 1, 2, 3]}
_GROUPS = {}
_PATIENCE_SECONDS = 40
_PRELOADED = ["torch._dynamo", "torch.distributed.tensor", "tilefold.distributed", "pytest"]


class World:
    """What a rank knows of its group. That of four ranks is the default one."""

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
    names = [f"dim{at}" for at in range(len(shape))]
    if len(shape) > 1:
        groups = [_GROUPS["columns"], _GROUPS["rows"]]
        return DeviceMesh.from_group(groups, device, [[0, 1], [2, 3]], mesh_dim_names=names)
    return DeviceMesh.from_group(_GROUPS[shape[0]], device, mesh_dim_names=names)


def _serve(rank, store, connection, environment):
    os.environ.update(environment, GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    timeout = datetime.timedelta(seconds=_PATIENCE_SECONDS)
    dist.init_process_group("gloo", f"file://{store}", timeout, len(MEMBERS[4]), rank)
    _GROUPS.update({2: dist.new_group(MEMBERS[2]), 3: dist.new_group(MEMBERS[3]), 4: None})
    for name, lines in {"rows": [[0, 1], [2, 3]], "columns": [[0, 2], [1, 3]]}.items():
        _GROUPS[name] = dist.new_subgroups_by_enumeration(lines)[0]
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
    def __init__(self, folders):
        self._folders, self._processes, self._connections = folders, [], []

    def _start(self):
        # A server that has imported PyTorch forks them, which saves each some seconds.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        store = self._folders.mktemp("ranks") / "store"
        for rank in MEMBERS[4]:
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(rank, store, theirs, dict(os.environ)))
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
