"""PyTorch's tensors, streams and graphs."""

import numpy as np
import pytest

import tilefold
from arrays import random
from programs import CUMSUM, EXAMPLES, ROW_SUM, do_nothing


def to_torch(torch, array, backend):
    dtype = getattr(torch, array.dtype.name)
    device = "cpu" if backend == "sim" else "cuda"
    return torch.from_numpy(array.astype(np.float32)).to(device, dtype)


def from_torch(tensor, dtype=np.float32):
    return tensor.cpu().float().numpy().astype(dtype)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_tensors_in_and_out(torch, backend, example):
    values = random((5, 1000), example.dtype)
    x = to_torch(torch, values, backend)
    y = tilefold.compile(example.program(1000), out_idx=1, backend=backend)(x)
    assert (y.device, y.dtype) == (x.device, x.dtype)
    example.check(values, from_torch(y, example.dtype))


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 0), (2, 1, 5)], ids=str)
def test_an_output_is_an_ordinary_tensor(torch, backend, shape):
    declared = "".join(f"{extent}x" for extent in shape)
    kernel = tilefold.compile(
        do_nothing("memref<1xf32>", f"memref<{declared}bf16>"), out_idx=1, backend=backend
    )
    x = to_torch(torch, np.zeros(1, np.float32), backend)
    y, usual = kernel(x), x.new_empty(shape, dtype=torch.bfloat16)
    assert (y.shape, y.stride(), y.dtype, y.device) == (
        shape,
        usual.stride(),
        usual.dtype,
        x.device,
    )
    assert y.resize_(100).numel() == 100


@pytest.mark.parametrize("rows", [0, 3])
def test_a_view_at_an_offset(torch, backend, rows):
    values = random(1 + rows * 96, np.float32)
    x = to_torch(torch, values, backend)[1:].view(rows, 96)
    y = tilefold.compile(ROW_SUM.program(96), out_idx=1, backend=backend)(x)
    ROW_SUM.check(values[1:].reshape(rows, 96), from_torch(y))


def test_a_parameter_is_a_tensor(torch, backend):
    values = random((3, 96), np.float32)
    x = torch.nn.Parameter(to_torch(torch, values, backend))
    with torch.no_grad():
        y = tilefold.compile(ROW_SUM.program(96), out_idx=1, backend=backend)(x)
    assert not y.requires_grad
    ROW_SUM.check(values, from_torch(y))


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda x: x.t(), ValueError, "contiguous"),
        (lambda x: x[:1].expand(8, 8), ValueError, "contiguous"),
        (lambda x: x.half(), TypeError, "found f16"),
        (lambda x: x.cfloat(), TypeError, "complex64"),
        (lambda x: x.to_sparse(), TypeError, "storage$"),
    ],
)
def test_refuses_a_wrong_tensor(torch, spoil, error, message):
    with pytest.raises(error, match=f"'x'.*{message}"):
        tilefold.compile(ROW_SUM.program(8))(spoil(torch.zeros(8, 8)), torch.zeros(8))


def test_mixes_with_cupy(torch, cupy, gpu_backend):
    values = random((5, 96), np.float32)
    x, y = to_torch(torch, values, gpu_backend), cupy.empty(5, np.float32)
    tilefold.compile(ROW_SUM.program(96), backend=gpu_backend)(x, y)
    ROW_SUM.check(values, y.get())


def test_runs_in_the_order_of_the_current_stream(torch, gpu_backend):
    kernel = tilefold.compile(ROW_SUM.program(1024), out_idx=1, backend=gpu_backend)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(65536, 1024, device="cuda")
        kernel(x)
        for _ in range(50):
            x += 1
        np.testing.assert_array_equal(from_torch(kernel(x)), 50 * 1024)


@pytest.mark.parametrize("warm", [True, False], ids=["warm", "first call"])
def test_a_graph_captures_the_call(torch, gpu_backend, warm):
    kernel = tilefold.compile(CUMSUM.program(1000), out_idx=1, backend=gpu_backend)
    x = torch.zeros(5, 1000, device="cuda")
    if warm:
        kernel(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = kernel(x)
    for seed in range(2):
        values = random((5, 1000), np.float32, seed)
        x.copy_(torch.from_numpy(values))
        graph.replay()
        CUMSUM.check(values, from_torch(y))
