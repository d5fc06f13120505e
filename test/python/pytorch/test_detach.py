"""Kernels that take tensors which require gradients, as TileLang's do."""

import pickle

import pytest
import torch
from kernels import add_into, square

import tilefold
import tilefold.language as T
from tilefold.compat._modules import build_modules

tilelang = build_modules()["tilelang"]


def doubling(threads=32):
    @T.prim_func
    def main(x: T.Tensor(4), unused: T.Tensor(4), y: T.Tensor(4)):
        with T.Kernel(1, threads=threads):
            for i in T.Parallel(4):
                y[i] = 2 * x[i]

    return main


def tune(module):
    tuner = module.AutoTuner.from_kernel(doubling, [{"threads": 32}])
    return tuner.set_compile_args(out_idx=-1).run(warmup=1, rep=1).kernel


MAKERS = {
    "compile": lambda module: module.compile(doubling(), -1),
    "jit": lambda module: module.jit(out_idx=-1)(doubling)(),
    "pickle": lambda module: pickle.loads(pickle.dumps(module.compile(doubling(), -1))),
    "tuner": lambda module: tune(module.autotuner),
}


@pytest.fixture
def x(device):
    return torch.arange(4.0, device=device).requires_grad_()


@pytest.mark.parametrize("maker", MAKERS)
def test_only_tilelangs_kernels_ignore_autograd(x, maker):
    theirs, ours = MAKERS[maker](tilelang), MAKERS[maker](tilefold)
    for unused in (x, None):
        y = theirs(x, unused)
        assert (y.tolist(), y.requires_grad) == ([0, 2, 4, 6], False)
        with pytest.raises(ValueError, match="a kernel has no gradients"):
            ours(x, unused)


def test_the_variant_of_such_a_call_is_shown(x):
    kernel = tilelang.compile(doubling(), -1)
    for unused in (x, None):
        assert ".entry" in kernel.get_ptx(x, unused)


def test_an_eager_kernel_writes_to_such_a_tensor(x):
    total = torch.ones_like(x, requires_grad=True)
    tilelang.jit(add_into.func)(x, total)
    assert (total.tolist(), total.grad_fn) == ([1, 2, 3, 4], None)


def test_other_mistakes_are_still_refused(x):
    with pytest.raises(ValueError, match=r"argument 'x'.*expected"):
        tilelang.compile(doubling(), -1)(x[:3], x)


def test_the_output_is_a_constant_in_a_graph(x):
    kernel = tilefold.jit(square.func, detach=True)
    torch.compile(lambda x: (kernel(x) * x).sum(), fullgraph=True, backend="aot_eager")(
        x
    ).backward()
    assert x.grad.tolist() == [0, 1, 4, 9]
