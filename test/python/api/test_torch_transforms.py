"""Autograd, tracers and tensors that are not plain memory, with kernels, jit functions and ops."""

import subprocess
import sys

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from programs import ROW_SUM
from tilefold import ops

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@tilefold.jit
def scaled_sums(x, factor=1):
    rows, width = T.const("rows, width")
    x: T.Tensor((rows, width))
    y = T.empty(rows)
    with T.Kernel(rows, threads=1) as row:
        y[row] = 0
        for j in T.serial(width):
            y[row] += factor * x[row, j]
    return y


@tilefold.jit
def make_padded_sums(factor=1):
    rows = T.dynamic("rows")

    @T.prim_func
    def padded_sums(x: T.Tensor((rows, 8))):
        y = T.empty(rows + 1)
        with T.Kernel(rows + 1, threads=1) as row:
            y[row] = 0
            for j in T.serial(8):
                y[row] += factor * x[row, j]

        return y

    return padded_sums


@tilefold.jit
def write_sums(x: T.Tensor((4, 8)), y: T.Tensor(4)):
    with T.Kernel(4, threads=32) as row:
        T.reduce_sum(x[row, :], y[row])


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture
def x(torch, device):
    return torch.arange(32.0, device=device).reshape(4, 8)


@pytest.fixture(params=["kernel", "jit", "computed extent", "op"])
def row_sum(request):
    return {
        "kernel": tilefold.compile(ROW_SUM.program(8), out_idx=1),
        "jit": scaled_sums,
        "computed extent": lambda x: make_padded_sums()(x)[:-1],
        "op": lambda x: ops.sum(x, 1),
    }[request.param]


@pytest.fixture(params=["kernel", "jit", "op"])
def write(request):
    return {
        "kernel": tilefold.compile(ROW_SUM.program(8)),
        "jit": write_sums,
        "op": lambda x, y: ops.sum(x, 1, out=y),
    }[request.param]


@pytest.mark.parametrize("row_sum", ["kernel", "jit", "computed extent"], indirect=True)
def test_a_tensor_that_needs_a_gradient_is_refused_in_grad_mode(torch, row_sum, x):
    row_sum(x)
    x.requires_grad_()
    for tensor in (x, x * 1, torch.nn.Parameter(x)):
        with pytest.raises(ValueError, match=r"no gradients.*detach\(\).*no_grad\(\)"):
            row_sum(tensor)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert row_sum(x).equal(x.sum(1))


def test_an_output_that_needs_a_gradient_is_refused(write, x):
    y = x.new_zeros(4).requires_grad_()
    with pytest.raises(ValueError, match="no gradients"):
        write(x, y)
    assert not y.any()


def test_an_autograd_function_may_call_a_kernel(torch, row_sum, x):
    class RowSum(torch.autograd.Function):
        forward = staticmethod(lambda context, x: row_sum(x))
        backward = staticmethod(lambda context, gradient: gradient[:, None].expand(4, 8))
        jvp = staticmethod(lambda context, tangent: row_sum(tangent))

    with torch.autograd.forward_ad.dual_level():
        y = RowSum.apply(torch.autograd.forward_ad.make_dual(x, 2 * x))
        assert torch.autograd.forward_ad.unpack_dual(y).tangent.equal(2 * x.sum(1))
    (3 * RowSum.apply(x.requires_grad_())).sum().backward()
    assert (x.grad == 3).all()


def test_autograd_notices_a_write_to_a_view_of_what_it_saved(write, x):
    saved = x.new_ones(8)
    loss = (x.new_ones(8).requires_grad_() * saved).sum()
    write(x, saved[4:])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_only_what_is_written_gets_a_new_version(write, x):
    y, version = x.new_empty(4), x._version
    with pytest.raises(ValueError, match=r"shape|extent|dimension"):
        write(x[:3], y)
    assert y._version == 0
    write(x, y)
    assert (x._version, y._version) == (version, 1)


def test_a_run_that_fails_gives_a_new_version(torch):
    @tilefold.jit
    def racy(y: T.Tensor(1)):
        with T.Kernel(2, threads=1) as block:
            y[0] = block

    y = torch.zeros(1)
    with pytest.raises(tilefold.SimulationError):
        racy(y)
    assert y._version == 1


def test_an_inference_tensor_may_be_written(torch, write, x):
    with torch.inference_mode():
        y = x.new_empty(4)
        write(x, y)
    write(2 * x, y)
    assert y.equal(2 * x.sum(1))


def test_a_lazy_negation_is_refused_by_kernels(torch, x):
    for kernel in (scaled_sums, scaled_sums.compile(x)):
        with pytest.raises(ValueError, match=r"'x'.*resolve_neg\(\)"):
            kernel(torch._neg_view(x))
    with pytest.raises(ValueError, match=r"'y'.*resolve_neg\(\)"):
        write_sums(x, torch._neg_view(x.new_empty(4)))


def test_an_op_writes_through_a_lazy_negation(torch, x):
    assert ops.sum(x, 1, out=torch._neg_view(x.new_empty(4))).equal(x.sum(1))


def test_a_tangent_is_refused(torch, row_sum, x):
    with torch.autograd.forward_ad.dual_level(), torch.no_grad():
        dual = torch.autograd.forward_ad.make_dual(x, x)
        with pytest.raises(ValueError, match="forward-mode tangent"):
            row_sum(dual)
        assert row_sum(dual.detach()).equal(x.sum(1))


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_make_fx_records_a_call(torch, row_sum, x, pre_dispatch):
    from torch.fx.experimental.proxy_tensor import make_fx

    row_sum(x)
    assert make_fx(lambda x: row_sum(x), pre_dispatch=pre_dispatch)(x)(2 * x).equal(2 * x.sum(1))


def test_a_graph_refuses_other_sizes_than_it_was_traced_for(torch, x):
    from torch.fx.experimental.proxy_tensor import make_fx

    with pytest.raises(ValueError, match="not traced for arrays of these shapes"):
        make_fx(lambda x: ops.rms_norm(x))(x)(x[:, :5])


def test_meta_tensors_give_shapes(row_sum, x):
    y = row_sum(x.to("meta"))
    assert (y.shape, y.is_meta) == ((4,), True)


def test_a_meta_tensor_is_not_written_to_a_real_one(write, x):
    with pytest.raises((ValueError, NotImplementedError), match="meta"):
        write(x.to("meta"), x.new_empty(4))


@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_jit_trace_is_refused(torch, row_sum, x):
    row_sum(x)
    with pytest.raises(TypeError, match=r"jit.trace would leave.*export"):
        torch.jit.trace(lambda x: row_sum(x), x)


def test_a_custom_op_is_traced(torch, row_sum, x):
    from torch.fx.experimental.proxy_tensor import make_fx

    schema = "(Tensor x) -> Tensor"
    op = torch.library.custom_op("test::sums", lambda x: row_sum(x), mutates_args=(), schema=schema)
    for trace in (lambda f: make_fx(f)(x), lambda f: torch.jit.trace(f, x)):
        assert trace(lambda x: op(x))(2 * x).equal(2 * x.sum(1))


def test_a_mode_that_only_watches_is_no_obstacle(torch, row_sum, x):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False), torch.device(x.device):
        assert row_sum(x).equal(x.sum(1))


@pytest.mark.parametrize("name", ["vmap", "grad", "jvp", "functionalize"])
def test_function_transforms_are_refused(torch, row_sum, x, name):
    transform = {
        "vmap": lambda f: torch.vmap(f)(x[None]),
        "grad": lambda f: torch.func.grad(lambda x: f(x).sum())(x),
        "jvp": lambda f: torch.func.jvp(f, (x,), (x,)),
        "functionalize": lambda f: torch.func.functionalize(f)(x),
    }[name]
    with pytest.raises(TypeError, match=r"torch\.func"):
        transform(lambda x: row_sum(x))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda torch, x: x.to_sparse(), "to_dense"),
        (lambda torch, x: x.to_sparse_csr(), "to_dense"),
        (lambda torch, x: torch.nested.nested_tensor(list(x)), "unbind"),
        (lambda torch, x: torch.nested.nested_tensor(list(x), layout=torch.jagged), "NestedTensor"),
        (lambda torch, x: torch.masked.masked_tensor(x, x > 1), "MaskedTensor"),
        (lambda torch, x: torch._efficientzerotensor(x.shape, device=x.device), "but has 0"),
    ],
    ids=["coo", "csr", "nested", "jagged", "masked", "zero"],
)
def test_a_tensor_that_is_not_plain_memory_is_refused(torch, row_sum, x, spoil, message):
    spoiled = spoil(torch, x)
    with pytest.raises((TypeError, ValueError), match=message):
        row_sum(spoiled)


@pytest.mark.parametrize("row_sum", ["kernel", "jit", "computed extent"], indirect=True)
def test_a_kernel_refuses_a_dtensor(torch, row_sum):
    from torch.distributed.tensor import DeviceMesh, Replicate, distribute_tensor

    torch.distributed.init_process_group(
        "fake", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    try:
        x = distribute_tensor(torch.ones(5, 8), DeviceMesh("cpu", [0]), [Replicate()])
        with pytest.raises(TypeError, match=r"DTensor.*to_local\(\)"):
            row_sum(x[1:])
        assert row_sum(x[1:].to_local()).tolist() == [8] * 4
    finally:
        torch.distributed.destroy_process_group()


def test_a_subclass_over_plain_memory_is_taken(torch, row_sum, x):
    class Tagged(torch.Tensor):
        pass

    assert row_sum(x.as_subclass(Tagged)).equal(x.sum(1))


@pytest.mark.parametrize("size", [0, 4 * 40 - 1])
def test_an_input_beyond_its_storage_is_refused(row_sum, x, size):
    view = x.new_ones(5, 8)[1:]
    row_sum(view)
    view.untyped_storage().resize_(size)
    with pytest.raises(ValueError, match=f"needs 160 bytes of storage, but has {size}"):
        row_sum(view)


def test_an_output_beyond_its_storage_is_refused(write, x):
    y = x.new_ones(5)[1:]
    y.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="needs 20 bytes"):
        write(x, y)


@pytest.fixture
def torch_compile(torch):
    """The faults were in how Dynamo reads Python, so no code is generated."""
    torch.compiler.reset()
    return lambda function, whole=True: torch.compile(
        function, backend="aot_eager", fullgraph=whole
    )


def test_torch_compile_runs_a_call(torch_compile, row_sum, x):
    compiled = torch_compile(lambda x, factor: row_sum(x * factor) + 1)
    for rows in (4, 3, 2):
        assert compiled(x[:rows], rows).equal(rows * x[:rows].sum(1) + 1)


def test_torch_compile_sees_a_write(torch_compile, write, x):
    def step(x):
        y = x.new_zeros(4)
        write(x + 1, y)
        return y * 2

    assert torch_compile(step)(x).equal(2 * (x + 1).sum(1))


@pytest.mark.parametrize(
    "scale",
    [
        scaled_sums,
        lambda x, factor: scaled_sums.compile(x, factor)(x),
        lambda x, factor: make_padded_sums(factor)(x)[:-1],
        lambda x, factor: tilefold.compile(make_padded_sums.get_tir(factor))(x)[:-1],
        tilefold.autotune(configs=[{}], warmup=0, rep=0)(scaled_sums),
    ],
    ids=["eager", "compile", "factory", "get_tir", "autotune"],
)
def test_torch_compile_with_several_values_of_a_setting(torch_compile, x, scale, request):
    compiled = torch_compile(
        lambda x, factor: scale(x + 1, factor) + 1, "get_tir" not in request.node.name
    )
    for factor in (2, 3, 4, 2.5, 3.5):
        assert compiled(x, factor).equal(factor * (x + 1).sum(1) + 1)


def test_torch_compile_with_several_options_of_an_op(torch, torch_compile, x):
    compiled = torch_compile(lambda x, dim, eps: ops.rms_norm(ops.cumsum(x, dim), eps=eps))
    for dim, eps in [(0, 1.0), (1, 2.0), (-1, 3.0)]:
        expected = torch.nn.functional.rms_norm(x.cumsum(dim), (8,), eps=eps)
        torch.testing.assert_close(compiled(x, dim, eps), expected)


@pytest.mark.slow
def test_torch_compile_may_make_the_first_call_of_a_process(torch):
    script = """if True:
        import sys, tilefold, torch
        kernel = tilefold.compile(sys.argv[1], out_idx=1)
        compiled = torch.compile(lambda x: kernel(x + 1) + 1, backend="eager", fullgraph=True)
        assert compiled(torch.ones(2, 8)).tolist() == [17, 17]
    """
    subprocess.run([sys.executable, "-c", script, ROW_SUM.program(8)], check=True)


def test_torch_compile_leaves_numpy_arrays_alone(torch_compile, row_sum):
    compiled = torch_compile(lambda x: row_sum(x), whole=False)
    assert compiled(np.ones((4, 8), np.float32)).tolist() == [8] * 4
