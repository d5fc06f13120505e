"""Hand-written reductions and scans across blocks, and the workspaces that they borrow."""

import ctypes

import numpy as np
import pytest
from launchers import CUDA_INVALID_VALUE, build_library

import tilefold
from arrays import integers, on_backend, run
from programs import ROOT

TICKET, CHAIN, CLUSTER = (
    (ROOT / "test" / "Target" / "Inputs" / f"{name}.mlir").read_text()
    for name in ("ticket", "chain", "cluster")
)


def edit(program, *replacements):
    for old, new in replacements:
        assert old in program
        program = program.replace(old, new)
    return program


def sum_rows(program, backend, shape):
    x, y = integers((*shape, 64)), np.zeros(shape[0], np.float32)
    run(program, backend, x, y)
    np.testing.assert_array_equal(y, x.sum((1, 2)))


def scan_columns(program, backend, rows):
    x = integers((rows, 64))
    y = np.zeros_like(x)
    run(program, backend, x, y)
    np.testing.assert_array_equal(y, x.cumsum(0))


def sum_clusters(program, backend, size=16):
    x = integers((9 * size, 64))
    y, z = np.zeros(9, np.float32), np.zeros(len(x), np.float32)
    run(program, backend, x, y, z)
    np.testing.assert_array_equal(y, x.reshape(9, -1).sum(1))
    np.testing.assert_array_equal(z, np.repeat(y, size))


DRAW = "%ticket = tile.rmw add acq_rel %one, %tickets[%row] : !words"
FENCED = edit(TICKET, (DRAW, f"tile.fence\n{DRAW.replace('acq_rel', 'relaxed')}\ntile.fence"))


@pytest.mark.parametrize("program", [TICKET, FENCED], ids=["acq_rel", "fences"])
def test_the_last_block_finishes_a_reduction(backend, program):
    for shape in [(1, 1), (3, 200), (1100, 2), (0, 5), (3, 7)]:
        sum_rows(program, backend, shape)


def test_a_scan_chains_blocks_by_ticket(backend):
    for rows in (1, 5000, 2):
        scan_columns(CHAIN, backend, rows)


@pytest.mark.parametrize("size", [2, 7, 8, 16])
def test_a_cluster_reduces(backend, size):
    sizes = ("constant 16 : index", f"constant {size} : index")
    sum_clusters(edit(CLUSTER, sizes, ("expect 128", f"expect {8 * size}")), backend, size)


def test_a_grid_is_whole_clusters(backend):
    x, y, z = (np.zeros(shape, np.float32) for shape in [(17, 64), 2, 17])
    with pytest.raises(ValueError, match="17 blocks along x, which is not whole clusters of 16"):
        run(CLUSTER, backend, x, y, z)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("add acq_rel", "add release", "no release and acquire lie between"),
        ("add acq_rel", "add acquire", "no release and acquire lie between"),
        ("gpu.barrier // the parts", "//", "data race: .* 'parts'"),
        ("tile.atomic_store", "//", "'tickets' is a zeroed workspace"),
        ("%rows zeroed", "%rows", "unwritten element of 'tickets'"),
        ("tile.workspace %warps", "tile.workspace %blocks", "out of bounds"),
    ],
)
def test_a_broken_ticket_is_reported(old, new, message):
    with pytest.raises(tilefold.SimulationError, match=message):
        sum_rows(edit(TICKET, (old, new)), "sim", (3, 20))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("arith.index_cast %ticket : i32 to index", "gpu.block_id x", "may not start until"),
        ("load acquire", "load relaxed", "data race: .* reads 'y'"),
        ("store release", "store relaxed", "data race: .* reads 'y'"),
        ("gpu.barrier // the prefix", "//", "data race: .* 'y'"),
        ("gpu.barrier // the row", "//", "data race: .* 'y'"),
    ],
)
def test_a_broken_chain_is_reported(old, new, message):
    with pytest.raises(tilefold.SimulationError, match=message):
        scan_columns(edit(CHAIN, (old, new)), "sim", 40)


def test_a_negative_workspace_is_refused():
    program = edit(TICKET, ("%warps = arith.muli %blocks, %c2", "%warps = arith.subi %c0, %c2"))
    with pytest.raises(ValueError, match=r"a workspace has 0 to 2\^40 elements"):
        sum_rows(program, "sim", (1, 1))


class Job:
    """Calls on arrays of its own. Few blocks of a chain are busy, so two jobs overlap."""

    def __init__(self, cupy, backend, seed, rows=3000):
        self.values = integers((rows, 64), seed=seed)
        self.x = cupy.asarray(self.values)
        self.scan, self.sums = cupy.zeros_like(self.x), cupy.zeros(rows // 100, np.float32)
        self.kernels = [tilefold.compile(each, backend=backend) for each in (CHAIN, TICKET)]
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        self.synchronize()

    def call(self, stream):
        with stream:
            self.kernels[0](self.x[:100], self.scan[:100])
            self.kernels[0](self.x, self.scan)
            self.kernels[1](self.x.reshape(-1, 100, 64), self.sums)

    def capture(self, stream):
        stream.begin_capture()
        self.call(stream)
        return stream.end_capture()

    def check(self):
        self.synchronize()
        np.testing.assert_array_equal(self.scan.get(), self.values.cumsum(0))
        np.testing.assert_array_equal(self.sums.get(), self.values.reshape(-1, 6400).sum(1))
        self.scan.fill(0)
        self.sums.fill(0)
        self.synchronize()


def test_streams_run_at_once(cupy, gpu_backend):
    jobs = [Job(cupy, gpu_backend, seed, rows=300) for seed in range(3)]
    for _ in range(10):
        for job in jobs * 10:
            job.call(job.stream)
        for job in jobs:
            job.check()


def test_graphs_of_one_stream_replay_at_once(cupy, gpu_backend):
    """The first call is captured, and the stream that captured goes on with calls of its own."""
    *jobs, eager = (Job(cupy, gpu_backend, seed, rows=300) for seed in range(3))
    for _ in range(3):
        graphs = [job.capture(eager.stream) for job in jobs]
        for _ in range(20):
            for job, graph in zip(jobs, graphs, strict=True):
                graph.launch(job.stream)
            eager.call(eager.stream)
        for job in [*jobs, eager]:
            job.check()


def test_a_workspace_grows_under_capture(cupy, gpu_backend):
    job = Job(cupy, gpu_backend, seed=0)
    graph = job.capture(job.stream)
    for _ in range(2):
        graph.launch(job.stream)
        job.check()


@pytest.fixture(scope="module")
def launchers(nvcc, tmp_path_factory):
    library = build_library(nvcc, tmp_path_factory.mktemp("launchers"), "sm_90", TICKET, CLUSTER)
    pointer, size = ctypes.c_void_p, ctypes.c_int64
    library.ticket_workspace_bytes.argtypes = [size, size]
    library.ticket_workspace_bytes.restype = size
    library.ticket_launch.argtypes = [pointer, pointer, size, size, pointer, pointer]
    library.cluster_launch.argtypes = [pointer, pointer, pointer, size, size, pointer]
    return library


def test_launchers_size_and_check_a_call(launchers):
    assert launchers.ticket_workspace_bytes(3, 20) == 256 + 512
    assert (
        launchers.ticket_launch(1 << 20, 1 << 30, 3, 20, (1 << 40) + 16, None) == CUDA_INVALID_VALUE
    )
    assert launchers.cluster_launch(1 << 20, 1 << 30, 1 << 40, 17, 2, None) == CUDA_INVALID_VALUE


def test_launchers_run_the_protocols(cupy, launchers):
    x = integers((3, 16, 64))
    by_ticket, by_cluster, by_block = (np.zeros(size, np.float32) for size in (3, 3, 48))
    workspace = cupy.zeros(launchers.ticket_workspace_bytes(3, 16), np.uint8)
    with on_backend("cuda", x, by_ticket, by_cluster, by_block) as moved:
        source, *results = (each.data.ptr for each in moved)
        for _ in range(2):
            assert launchers.ticket_launch(source, results[0], 3, 16, workspace.data.ptr, None) == 0
        assert launchers.cluster_launch(source, *results[1:], 48, 3, None) == 0
    for result in (by_ticket, by_cluster, by_block[::16]):
        np.testing.assert_array_equal(result, x.sum((1, 2)))
