"""`autotune` and `AutoTuner`. Tests that choose a winner dictate the times."""

import re
import runpy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import on_backend, random, to_numpy
from programs import ROOT, ROW_SUM
from tilefold.autotuner import AutoTuner, set_autotune_inputs
from tilefold.profiler import Profiler

pytestmark = pytest.mark.usefixtures("cache_folder")

THREADS = {"threads": [32, 64, 128]}


def row_sum(rows=5, width=96, threads=128, kind="sum"):
    program = ROW_SUM.program(width).replace("threads(128)", f"threads({threads})")
    if rows:
        program = program.replace("?", str(rows)).replace(' {tile.dims = ["rows"]}', "")
    return program.replace("reduce sum", f"reduce {kind}")


def tune(configs=THREADS, function=row_sum, **settings):
    tuner = AutoTuner.from_kernel(function, configs).set_compile_args(out_idx=1, backend="sim")
    return tuner.set_profile_args(**settings).run()


@pytest.fixture
def timed(monkeypatch):
    """The threads of each kernel that is timed. 64 is fastest, and a reference takes 9 ms."""
    timed = []

    def do_bench(self, program, **options):
        if program is not self.func:
            return 9.0
        timed.append(int(re.search(r"array<i32: (\d+)", program.get_mlir())[1]))
        return 1.0 + abs(timed[-1] - 64)

    monkeypatch.setattr(Profiler, "do_bench", do_bench)
    return timed


def test_tunes_for_real(backend, capsys):
    tuner = AutoTuner(row_sum, THREADS).set_compile_args(out_idx=1, backend=backend)
    result = tuner.set_profile_args(ref_prog=lambda x: x.sum(1)).run(warmup=1, rep=2)
    assert result.config["threads"] in THREADS["threads"]
    assert min(result.latency, result.ref_latency) > 0
    result.kernel.get_profiler().assert_allclose(lambda x: x.sum(1))
    assert re.search("Tuning row_sum: 100%.* 3/3", capsys.readouterr().err)


def test_picks_the_fastest(timed):
    result = tune(ref_prog=lambda x: x.sum(1))
    assert timed == [32, 64, 128]
    for holder in (result, result.kernel):
        assert (holder.config, holder.latency, holder.ref_latency) == ({"threads": 64}, 1, 9)
    assert "__global__" in result.libcode


def test_remembers_on_disk(timed, cache_folder, monkeypatch, capsys):
    first = tune()
    capsys.readouterr()
    # In a folder of another name, nothing is in memory.
    monkeypatch.setenv("TILEFOLD_CACHE_DIR", str(cache_folder.rename(f"{cache_folder}2")))
    again = tune()
    assert (again.config, again.latency) == (first.config, first.latency)
    assert len(timed) == 3
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "change",
    [
        lambda: tune(function=lambda threads: row_sum(width=64, threads=threads)),
        lambda: tune(function=lambda threads: row_sum(width=96 - (threads == 64), threads=threads)),
        lambda: tune({"threads": [32, 64, 256]}),
        lambda: tune(rep=7),
        lambda: (tilefold.clear_cache(), tune()),
        lambda: (tilefold.disable_cache(), tune()),
    ],
    ids=["program", "the winner's program", "configs", "settings", "cleared", "disabled"],
)
def test_tunes_again_after_a_change(timed, change):
    tune()
    change()
    assert len(timed) == 6


def test_skips_and_reports_what_fails(timed):
    def refuse_small_blocks(threads, kind="sum"):
        assert threads > 32, "too few"
        return row_sum(threads=threads, kind=kind)

    configs = [{"threads": 32}, {"threads": 2048}, {"threads": 64, "kind": "min"}, {"threads": 128}]
    options = {"function": refuse_small_blocks, "ref_prog": lambda x: x.sum(1)}
    with pytest.warns(UserWarning, match=r"skipped 3 of 4 .*\n.*32}: .*too few") as caught:
        result = tune(configs, **options)
    assert caught[0].filename == __file__
    assert result.config == {"threads": 128}
    assert [(config, reason.split(":")[0]) for config, reason in result.skipped] == [
        (configs[0], "AssertionError"),
        (configs[1], "CompileError"),
        (configs[2], "AssertionError"),
    ]
    assert tune(configs, **options).skipped == result.skipped


@pytest.mark.parametrize("ref_prog", [lambda x: x + 1, None], ids=["reference", "none"])
def test_skips_a_configuration_that_leaves_a_tail_unwritten(timed, ref_prog):
    def increment(threads):
        @T.prim_func
        def main(x: T.Tensor(4100), y: T.Tensor(4100)):
            with T.Kernel(4100 // threads, threads=threads) as block:
                for i in T.Parallel(threads):
                    y[block * threads + i] = x[block * threads + i] + 1

        return main

    with pytest.warns(UserWarning, match=r"skipped 1 of 2 .*\n.*64}: .* 4 .*element"):
        assert tune({"threads": [100, 64]}, increment, ref_prog=ref_prog).config == {"threads": 100}


def test_a_remembered_winner_must_still_match_the_reference(timed):
    tune(ref_prog=lambda x: x.sum(1))
    with pytest.raises(RuntimeError, match="failed on 3 of 3"):
        tune(ref_prog=lambda x: x.sum(1) + 1)
    assert tune(ref_prog=lambda x: x.sum(1) + 1, skip_check=True).config == {"threads": 64}


def test_fails_if_nothing_compiles():
    with pytest.raises(RuntimeError, match="failed on 1 of 1") as caught:
        tune({"threads": [2048]})
    assert isinstance(caught.value.__cause__, tilefold.CompileError)


def test_a_fault_in_the_reference_is_not_blamed_on_a_configuration():
    with pytest.raises(ValueError, match="broadcast"):
        tune(ref_prog=lambda x: np.zeros(2) + np.zeros(3))


def test_a_manual_check_replaces_the_tolerances(timed):
    seen = []
    tune(ref_prog=lambda x: "theirs", manual_check_prog=lambda ours, theirs: seen.append(theirs))
    assert seen == [["theirs"]] * 3


def test_takes_inputs_from_the_user(timed):
    def dynamic(threads):
        return row_sum(rows=None, threads=threads)

    def reference(x):
        seen.append(len(x))
        return x.sum(1)

    seen = []
    with pytest.raises(ValueError, match="extent 'rows'"):
        tune(function=dynamic)
    with set_autotune_inputs(random((7, 96), np.float32)):
        tune(function=dynamic, ref_prog=reference)
    supply = lambda params: [random((3, params[0].shape[1]), params[0].dtype)]  # noqa: E731
    tune(function=dynamic, ref_prog=reference, supply_prog=supply)
    assert seen == [7, 3]


def test_tuning_leaves_the_users_arrays_alone():
    y = np.zeros(5, np.float32)
    with set_autotune_inputs(random((5, 96), np.float32), y):
        AutoTuner(row_sum, THREADS).run(warmup=0, rep=0)
    assert not y.any()


@pytest.mark.parametrize(
    ("configs", "error", "message"),
    [
        ([], ValueError, "empty"),
        ([{"warps": 2}], ValueError, "'warps', but row_sum takes only rows, width"),
        ([64], TypeError, "must be a dict"),
        ({"threads": 64}, TypeError, "must be a list"),
    ],
)
def test_refuses_wrong_configs(configs, error, message):
    with pytest.raises(error, match=message):
        tune(configs)


def test_the_decorator_needs_a_jit_function():
    with pytest.raises(TypeError, match=r"above tilefold\.jit"):
        tilefold.autotune(configs=THREADS)(row_sum)


def scale_factory(**settings):
    @tilefold.autotune(**{"configs": THREADS, **settings})
    @tilefold.jit(out_idx=1, backend="sim")
    def scale(size, factor, threads):
        @T.prim_func
        def main(x: T.Tensor(size, "float32"), y: T.Tensor(size, "float32")):
            with T.Kernel(1, threads=threads):
                for i in T.Parallel(size):
                    y[i] = factor * x[i]

        return main

    return scale


def eager_scale(**settings):
    @tilefold.autotune(configs=THREADS, **settings)
    @tilefold.jit
    def scale(x, factor: T.float32, threads=32):
        size = T.const("size")
        x: T.Tensor(size, "float32")
        y = T.empty((size,), "float32")
        with T.Kernel(1, threads=threads):
            for i in T.Parallel(size):
                y[i] = factor * x[i]
        return y

    return scale


def test_a_factory_is_tuned_once_for_each_set_of_arguments(timed):
    scale = scale_factory()
    kernel = scale(8, 2)
    assert (kernel.config, kernel.latency) == ({"threads": 64}, 1)
    assert kernel(np.ones(8, np.float32)).tolist() == [2] * 8
    assert scale(8, 2) is scale(factor=2, size=8) is scale.compile(8, 2) is kernel
    assert len(timed) == 3
    scale(8, 3)
    assert len(timed) == 6


def test_a_caller_who_sets_a_tuned_argument_is_obeyed(timed):
    scale = scale_factory()
    for kernel in (scale(8, 2, 96), scale(8, 2, threads=96)):
        assert kernel.config is None
        assert "array<i32: 96" in kernel.get_mlir()
    assert not timed


def test_configs_may_depend_on_the_arguments(timed):
    scale = scale_factory(configs=lambda size, factor: [{"threads": size, "pass_configs": {}}])
    assert [scale(size, 2).config["threads"] for size in (32, 128)] == [32, 128]


def test_an_unspecialised_argument_reuses_the_choice_but_not_the_kernel(timed):
    scale = scale_factory(do_not_specialize=["factor"])
    assert [scale(1, factor)(np.ones(1, np.float32))[0] for factor in (2, 3)] == [2, 3]
    assert scale(1, 3).config == {"threads": 64}
    assert len(timed) == 3
    with pytest.raises(ValueError, match="do_not_specialize names"):
        scale_factory(do_not_specialize=["scale"])


def test_a_tuned_argument_that_is_not_specialised_is_replaced(timed):
    scale = scale_factory(do_not_specialize=["threads"])
    assert [scale(8, 2, threads=seed).config for seed in (96, 32)] == [{"threads": 64}] * 2
    assert len(timed) == 3


def test_an_eager_kernel_is_tuned_on_its_own_arguments(backend):
    seen = []

    def reference(x, factor):
        seen.append(x)
        return factor * x

    scale, x = eager_scale(ref_prog=reference, warmup=1, rep=1), random(100, np.float32)
    with on_backend(backend, x) as (moved,):
        np.testing.assert_array_equal(to_numpy(scale(moved, 2.0)), 2 * x)
        assert seen[0] is moved


def test_an_eager_kernel_is_tuned_again_only_for_a_new_shape(timed):
    scale = eager_scale()
    for factor in (2.0, 3.0):
        assert scale(np.ones(4, np.float32), factor).tolist() == [factor] * 4
    assert len(timed) == 3
    assert scale.compile(np.ones(5, np.float32), 1.0).config == {"threads": 64}
    assert len(timed) == 6


def test_threads_share_one_tuning(timed):
    scale = scale_factory()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: scale(8, 2), range(8)))) == 1
    assert len(timed) == 3


def test_the_manuals_examples(tmp_path):
    manual = (ROOT / "docs/guide/tuning.md").read_text(encoding="utf-8")
    script = tmp_path / "tuning.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)))
    assert runpy.run_path(script)["result"].latency > 0
