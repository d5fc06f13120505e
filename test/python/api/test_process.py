"""What a call does to the process around it: signals, memory, the driver and its contexts."""

import gc
import os
import signal
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from programs import ROW_SUM
from tilefold import ops
from tilefold.formula import _kernels

ENDLESS = """
func.func @spin(%y: memref<1xi64>, %trips: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  tile.launch blocks(%block) in (%c1) threads(64) {
    %total = scf.for %i = %c0 to %trips step %c1 iter_args(%sum = %one) -> i64 {
      %next = arith.addi %sum, %one : i64
      scf.yield %next : i64
    }
    tile.store %total, %y[%c0] : memref<1xi64>
  }
  return
}
"""


def test_ctrl_c_stops_the_simulator():
    kernel = tilefold.compile(ENDLESS, out_idx=0)
    assert kernel(3).tolist() == [4]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            kernel(1 << 60)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert kernel(4).tolist() == [5]


def test_ops_and_formulas_drop_the_kernels_of_old_shapes(monkeypatch):
    class Stub:
        def __call__(self, x):
            return x

    alive = weakref.WeakSet()

    def compile_stub(*_):
        alive.add(kernel := Stub())
        return kernel

    monkeypatch.setattr(_kernels, "compile_lazily", compile_stub)
    tail = tilefold.fuse(lambda x: x[1:])
    try:
        for length in range(3, 1000):
            # These extents are compiled in.
            tail(np.ones(length))
            ops.sum(np.ones((2, 2 + length // 200, 2 + length % 200)), 1)
        assert 0 < len(alive) <= 2 * _kernels.MAX_KERNELS
    finally:
        _kernels._compile.cache_clear()
        for forget in _kernels.on_turnover:
            forget()


def test_jit_drops_the_kernels_of_old_shapes(monkeypatch):
    monkeypatch.setattr("tilefold._jit._MAX_KERNELS", 3)

    @tilefold.jit
    def total(x):
        x: T.Tensor(T.const("n"))
        y = T.empty(1)
        with T.Kernel(1, threads=32):
            T.reduce_sum(x, y)
        return y

    first = weakref.ref(total.compile(n=1))
    for length in (2, 3, 4, 5, 1):
        assert total(np.ones(length, np.float32)).tolist() == [length]
    gc.collect()
    assert first() is None


def test_a_kernel_shows_its_code_after_a_call():
    kernel = tilefold.compile(ROW_SUM.path, -1)
    before = kernel.get_mlir(), kernel.get_kernel_source(), kernel.report()
    kernel(np.ones((1, 4096), np.float32))
    assert (kernel.get_mlir(), kernel.get_kernel_source(), kernel.report()) == before


def test_host_arrays_leave_the_gpu_to_forked_workers(cupy):
    script = """
import ctypes, os, numpy as np, tilefold.ops as ops
ops.softmax(np.ones((2, 100), np.float32))
ops.sum(np.ones(100, np.float32))
assert "libcuda" not in open("/proc/self/maps").read()
if os.fork() == 0:
    os._exit(ctypes.CDLL("libcuda.so.1").cuInit(0))
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def green_context(torch, cupy):
    """64 multiprocessors of GPU 0."""
    torch.zeros(1, device="cuda")
    return torch.cuda.GreenContext.create(64, 0)


def test_a_call_follows_its_producer_in_a_green_context(torch, green_context):
    x = torch.zeros(4, 256, device="cuda")
    ops.sum(x, 1)
    torch.cuda.synchronize()
    green_context.set_context()
    try:
        # Loading the kernel would wait for the producer.
        ops.sum(x, 1)
        x.fill_(0)
        torch.cuda._sleep(200_000_000)
        x.fill_(1)
        assert ops.sum(x, 1).tolist() == [256] * 4
    finally:
        green_context.pop_context()


@pytest.mark.parametrize("is_current", [True, False], ids=["context", "stream"])
def test_a_cluster_fits_a_green_context(torch, green_context, is_current):
    x = torch.randn(8, 128256, device="cuda")
    expected = torch.softmax(x, -1)
    torch.testing.assert_close(ops.softmax(x), expected)
    torch.cuda.synchronize()
    if is_current:
        green_context.set_context()
    try:
        with torch.cuda.stream(None if is_current else green_context.Stream()):
            torch.testing.assert_close(ops.softmax(x), expected)
    finally:
        if is_current:
            green_context.pop_context()
