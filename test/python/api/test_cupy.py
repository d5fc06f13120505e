"""CuPy's arrays, streams and graphs."""

import sys

import numpy as np
import pytest

import tilefold
from arrays import guarded, on_backend, random
from generator.elements import ELEMENTS
from programs import CUMSUM, ROW_SUM, do_nothing


@pytest.mark.parametrize("name", [None, "nvvm", "cuda"])
def test_gpu_arrays_need_no_named_backend(cupy, monkeypatch, name):
    if name:
        monkeypatch.setenv("TILEFOLD_BACKEND", name)
    x = random((5, 96), np.float32)
    y = tilefold.compile(ROW_SUM.program(96), out_idx=1)(cupy.asarray(x))
    ROW_SUM.check(x, y.get())


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 1, 5)], ids=str)
@pytest.mark.parametrize("element_type", ELEMENTS)
def test_makes_inputs_and_outputs_of_every_type(cupy, monkeypatch, element_type, shape):
    # The profiler prefers PyTorch once any test has imported it.
    for name in [name for name in sys.modules if name.partition(".")[0] == "torch"]:
        monkeypatch.delitem(sys.modules, name)
    memref = f"memref<{''.join(f'{extent}x' for extent in shape)}{element_type}>"
    kernel = tilefold.compile(do_nothing(memref, memref), out_idx=1)
    x = kernel.get_profiler(tilefold.TensorSupplyType.One).run_once(lambda x: x)
    y, ones = kernel(x), np.ones(shape, ELEMENTS[element_type].dtype)
    assert isinstance(y, cupy.ndarray)
    assert (y.shape, y.dtype, y.flags.c_contiguous) == (shape, ones.dtype, True)
    assert cupy.ndarray(x.nbytes, np.uint8, x.data).get().tobytes() == ones.tobytes()


def test_runs_in_the_order_of_the_current_stream(cupy, gpu_backend):
    kernel = tilefold.compile(ROW_SUM.program(1024), backend=gpu_backend)
    with cupy.cuda.Stream(non_blocking=True):
        x, y = cupy.zeros((65536, 1024), np.float32), cupy.zeros(65536, np.float32)
        kernel(x, y)
        for _ in range(50):
            x += 1
        kernel(x, y)
        np.testing.assert_array_equal(y.get(), 50 * 1024)


@pytest.mark.parametrize("warm", [True, False], ids=["warm", "first call"])
def test_a_graph_captures_the_call(cupy, gpu_backend, warm):
    kernel = tilefold.compile(CUMSUM.program(1000), backend=gpu_backend)
    values = random((5, 1000), np.float32)
    result = guarded(values.shape, np.float32)
    stream = cupy.cuda.Stream(non_blocking=True)
    with on_backend(gpu_backend, np.ones_like(values), result) as (x, y), stream:
        if warm:
            kernel(x, y)
        y.fill(-1)
        stream.begin_capture()
        kernel(x, y)
        graph = stream.end_capture()
        cupy.cuda.runtime.deviceSynchronize()
        np.testing.assert_array_equal(y.get(), -1, "it ran during the capture")
        x.set(values)
        graph.launch()
        stream.synchronize()
    CUMSUM.check(values, result)
