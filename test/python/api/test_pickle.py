"""`pickle` and `deepcopy` of an object that holds kernels."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilefold
import tilefold.language as T


def scale(x, factor=2, threads=32):
    n = T.const("n")
    x: T.Tensor(n)
    y = T.empty(n)
    with T.Kernel(1, threads=threads):
        for i in T.Parallel(n):
            y[i] = x[i] * factor
    return y


@tilefold.jit(out_idx=-1)
def make_scale(n, threads=32):
    @T.prim_func
    def main(x: T.Tensor(n), y: T.Tensor(n)):
        with T.Kernel(1, threads=threads):
            for i in T.Parallel(n):
                y[i] = x[i] * 2

    return main


@tilefold.autotune(configs={"threads": [64]}, warmup=0, rep=0)
@tilefold.jit(out_idx=-1)
def make_tuned(n, threads):
    return make_scale.get_tir(n, threads)


class Model:
    def __init__(self):
        self.factor = 2

        @T.macro
        def multiply(value):
            return value * self.factor

        @tilefold.jit
        def local(x: T.Tensor(T.dynamic("n")), threads=32):
            y = T.empty(T.dynamic("n"))
            with T.Kernel(1, threads=threads):
                for i in T.Parallel(x.shape[0]):
                    y[i] = multiply(x[i])
            return y

        self.program = make_scale.get_tir(3)
        self.kernels = [
            make_scale(3),
            make_tuned(3),
            tilefold.compile(self.program.to_mlir(), 1, backend="sim"),
            tilefold.jit(scale),
            local,
            tilefold.autotune(configs=lambda x: [{"threads": 64}], warmup=0, rep=0)(local),
        ]
        self.factories = [make_scale, make_tuned, tilefold.jit(self.make, out_idx=-1)]

    def make(self, n):
        @T.prim_func
        def main(x: T.Tensor(n), y: T.Tensor(n)):
            with T.Kernel(1):
                for i in T.Parallel(n):
                    y[i] = x[i] * self.factor

        return main

    def check(self):
        made = [tilefold.compile(self.program, -1), *(make(3) for make in self.factories)]
        for kernel in self.kernels + made:
            assert kernel(np.float32([1, 2, 3])).tolist() == [2, 4, 6]
        assert self.kernels[1].config == {"threads": 64}


def unpickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, unpickle])
def test_a_copy_runs(duplicate):
    model = Model()
    model.check()
    duplicate(model).check()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, unpickle])
def test_a_copy_of_a_method_reads_the_copy_of_its_object(duplicate):
    model = Model()
    other = duplicate(model)
    other.factor = 3
    assert [each.factories[-1](1)(np.float32([1])) for each in (model, other)] == [2, 3]


def test_another_process_runs_it():
    here = Path(__file__).parent
    path = os.pathsep.join([str(here), *sys.path])
    script = "import pickle, sys; pickle.load(sys.stdin.buffer).check()"
    subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps(Model()),
        env=os.environ | {"PYTHONPATH": path, "TILEFOLD_DISABLE_CACHE": "1"},
        check=True,
    )


def test_a_kernel_keeps_its_back_end_and_target():
    kernel = tilefold.compile(make_scale.get_tir(3), -1, backend="nvvm", arch="sm_80")
    assert ".target sm_80" in unpickle(kernel).get_ptx()
    with pytest.raises(ValueError, match="host"):
        unpickle(kernel)(np.ones(3, np.float32))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, unpickle])
def test_a_program_with_a_computed_extent_is_copied(duplicate):
    @tilefold.jit
    def pad(x: T.Tensor(T.dynamic("n"))):
        y = T.empty(x.shape[0] + 1)
        with T.Kernel(1):
            T.clear(y)
        return y

    kernel, program = duplicate((pad.compile(), pad.get_tir()))
    for each in (kernel, tilefold.compile(program)):
        assert each(np.ones(2, np.float32)).tolist() == [0, 0, 0]


def test_a_torch_module_is_saved_and_copied(torch, tmp_path):
    module = torch.nn.Module()
    module.model = Model()
    torch.save(module, tmp_path / "module.pt")
    for other in (copy.deepcopy(module), torch.load(tmp_path / "module.pt", weights_only=False)):
        other.model.check()
