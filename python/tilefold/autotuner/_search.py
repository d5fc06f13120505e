"""Compiles, checks and times each configuration, unless the winner is remembered."""

import hashlib
import json
import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilefold import _native
from tilefold._arrays import is_array
from tilefold._cache import get_cache
from tilefold._devices import Device, Gpu, choose_device, find_device_of
from tilefold._errors import CompileError, SimulationError
from tilefold._kernel import Kernel
from tilefold._parameter import KernelParam
from tilefold.autotuner._configs import Config, get_arguments
from tilefold.autotuner._inputs import describe, get_autotune_inputs
from tilefold.language import PrimFunc
from tilefold.profiler import TensorSupplyType
from tilefold.profiler._compare import Tolerances
from tilefold.profiler._runs import (
    check_written,
    collect_results,
    compare_results,
    count_unwritten,
    get_input_params,
    protect_inputs,
)
from tilefold.profiler._timing import check_timing_options

#: How a kernel that compiled can turn out to be of no use. Anything else is the caller's to see.
_FAILURES = (AssertionError, CompileError, RuntimeError, SimulationError, TimeoutError, ValueError)


@dataclass(frozen=True)
class Settings:
    """How to check and time a kernel. `tilefold.autotune` describes the fields."""

    warmup: int = 25
    rep: int = 100
    timeout: float = 100
    supply_type: TensorSupplyType = TensorSupplyType.Auto
    ref_prog: Callable[..., Any] | None = None
    supply_prog: Callable[[list[KernelParam]], Sequence[Any]] | None = None
    rtol: float = 1e-2
    atol: float | None = None
    max_mismatched_ratio: float | None = None
    skip_check: bool = False
    manual_check_prog: Callable[[list[Any], list[Any]], object] | None = None
    cache_input_tensors: bool = False
    backend: str = "event"
    early_stop: bool = False
    early_stop_factor: float = 2.0

    def __post_init__(self) -> None:
        check_timing_options(self.warmup, self.rep, self.backend)
        if self.early_stop_factor < 1:
            raise ValueError(f"early_stop_factor must be 1 or more, got {self.early_stop_factor}")


@dataclass(frozen=True)
class AutotuneResult:
    """The fastest configuration, and its kernel. Times are in milliseconds."""

    __module__ = "tilefold.autotuner"

    kernel: Kernel
    config: Config
    latency: float
    #: The time of `ref_prog`, if there is one.
    ref_latency: float | None
    #: Each configuration that failed, with the reason.
    skipped: list[tuple[Config, str]]

    @property
    def func(self) -> PrimFunc | None:
        return self.kernel.prim_func

    @property
    def libcode(self) -> str:
        return self.kernel.get_kernel_source()

    def label(self, kernel: Kernel) -> Kernel:
        """Tell a kernel made from the configuration how it was chosen."""
        kernel.config, kernel.latency = self.config, self.latency
        kernel.ref_latency = self.ref_latency
        return kernel


@dataclass
class _Workload:
    """Inputs, and what the reference makes of them. Kernels with the same parameters share one."""

    params: list[KernelParam]
    inputs: Sequence[Any]
    expected: list[Any] | None = None


@dataclass
class Search:
    name: str
    configs: list[Config]
    settings: Settings
    build: Callable[..., Kernel]
    #: The arguments of the call that led to the search, by name. Some may be the kernel's inputs.
    arguments: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._kernels: dict[int, Kernel] = {}
        self._failures: dict[int, Exception] = {}
        self._workload: _Workload | None = None
        #: For want of a reference, how many elements of its outputs each kernel leaves unwritten.
        self._unwritten: dict[int, int] = {}

    def run(self, depth: int = 1) -> AutotuneResult:
        """`depth` counts our own frames above this one, for a warning to point past them."""
        cache, key = get_cache(), self._make_key()
        text = _native.find_in_cache(cache, key)
        record = json.loads(text) if text else None
        if not (record and self._still_holds(record)):
            record = self._try_all()
            _native.store_in_cache(cache, key, json.dumps(record))
            if self._failures:
                message = f"tuning {self.name} skipped {self._list_failures()}"
                warnings.warn(message, stacklevel=2 + depth)

        kernel, config = self._kernels[record["winner"]], self.configs[record["winner"]]
        skipped = [(self.configs[index], reason) for index, reason in record["skipped"]]
        result = AutotuneResult(kernel, config, record["latency"], record["ref_latency"], skipped)
        result.label(kernel)
        return result

    def _make_key(self) -> str:
        """Know the program by its code, so that a change to a helper or a global is noticed."""
        first = next(filter(None, map(self._compile, range(len(self.configs)))), None)
        if first is None:
            raise self._give_up()
        inputs = self._find_inputs(first) or []
        device = find_device_of(inputs) or choose_device(*first._backends)
        settings = [getattr(each, "__qualname__", each) for each in vars(self.settings).values()]
        arrays = describe([each for each in inputs if is_array(each)])
        target = device.get_name(), first._backends
        return repr(("autotune", _digest(first), self.configs, settings, arrays, target))

    def _still_holds(self, record: dict[str, Any]) -> bool:
        kernel = self._compile(record["winner"])
        if kernel is None or _digest(kernel) != record["digest"]:
            return False
        # The reference is not part of the key, and may have changed.
        return not self._is_checked() or self._try(record["winner"], None) is not None

    def _try_all(self) -> dict[str, Any]:
        from tqdm.auto import tqdm  # Slow to import, and not needed once the winner is known.

        latencies: dict[int, float] = {}
        with tqdm(range(len(self.configs)), f"Tuning {self.name}", unit="config") as progress:
            for index in progress:
                latency = self._try(index, min(latencies.values(), default=math.inf))
                if latency is not None:
                    latencies[index] = latency
                    progress.set_postfix_str(f"best {min(latencies.values()):.4g} ms", False)
        self._fail_incomplete()
        latencies = {i: latency for i, latency in latencies.items() if i not in self._failures}
        if not latencies:
            raise self._give_up()

        winner = min(latencies, key=latencies.__getitem__)
        ref_latency = None
        if self.settings.ref_prog:
            ref_latency = self._time(self._kernels[winner], self.settings.ref_prog, math.inf)
        return {
            "winner": winner,
            "digest": _digest(self._kernels[winner]),
            "latency": latencies[winner],
            "ref_latency": ref_latency,
            "skipped": [(index, _explain(error)) for index, error in self._failures.items()],
        }

    def _compile(self, index: int) -> Kernel | None:
        if index not in self._kernels and index not in self._failures:
            try:
                self._kernels[index] = self.build(**get_arguments(self.configs[index]))
            except Exception as error:  # The user's function may refuse in any way it likes.
                self._failures[index] = error
        return None if index in self._failures else self._kernels[index]

    def _try(self, index: int, best: float | None) -> float | None:
        """Return the configuration's time, or None if it fails. With no `best`, only check it."""
        kernel = self._compile(index)
        if kernel is None:
            return None
        workload = self._get_workload(kernel)
        try:
            self._check(index, workload)
            return math.inf if best is None else self._time(kernel, kernel, best)
        except _FAILURES as error:
            self._failures[index] = error
            return None

    def _is_checked(self) -> bool:
        return self.settings.ref_prog is not None and not self.settings.skip_check

    def _find_inputs(self, kernel: Kernel) -> Sequence[Any] | None:
        """Return the inputs that the user has given in one way or another."""
        params = get_input_params(kernel)
        if self._workload and self._workload.params == params:
            return self._workload.inputs
        inputs: Sequence[Any] | None = get_autotune_inputs()
        if inputs is None and self.settings.supply_prog:
            inputs = self.settings.supply_prog(params)
        if inputs is None and all(
            param.name in self.arguments and is_array(self.arguments[param.name]) == param.is_array
            for param in params
        ):
            inputs = [self.arguments[param.name] for param in params]
        if inputs is not None:
            self._workload = _Workload(params, inputs)
        return inputs

    def _get_workload(self, kernel: Kernel) -> _Workload:
        if self._find_inputs(kernel) is None:
            made_up = kernel.get_profiler(self.settings.supply_type).run_once(lambda *each: each)
            self._workload = _Workload(get_input_params(kernel), made_up)
        workload = self._workload
        assert workload is not None
        if workload.expected is None and self.settings.ref_prog and self._is_checked():
            workload.expected = collect_results(kernel, workload.inputs, self.settings.ref_prog)
        return workload

    def _check(self, index: int, workload: _Workload) -> None:
        settings, kernel = self.settings, self._kernels[index]
        start = time.perf_counter()
        actual = collect_results(kernel, workload.inputs)
        (find_device_of(workload.inputs) or Device()).synchronize()
        if 0 < settings.timeout < time.perf_counter() - start:
            raise TimeoutError(f"its first run took more than {settings.timeout} s")
        if settings.skip_check:
            return
        if workload.expected is None:
            self._unwritten[index] = sum(count_unwritten(kernel, workload.inputs))
        elif settings.manual_check_prog:
            settings.manual_check_prog(actual, workload.expected)
        else:
            unwritten = count_unwritten(kernel, workload.inputs)
            check_written(kernel, unwritten, workload.expected, settings.max_mismatched_ratio)
            tolerances = Tolerances(settings.rtol, settings.atol, settings.max_mismatched_ratio)
            compare_results(kernel, actual, workload.expected, tolerances)

    def _fail_incomplete(self) -> None:
        """A kernel may leave a part of an output alone, but not more than another does."""
        for index, count in self._unwritten.items():
            params = self._kernels[index].params
            least = min(n for i, n in self._unwritten.items() if self._kernels[i].params == params)
            if count > least:
                self._failures[index] = AssertionError(
                    f"it leaves {count} element(s) unwritten, and another configuration {least}"
                )

    def _time(self, kernel: Kernel, program: Callable[..., Any], best: float) -> float:
        settings = self.settings
        inputs = protect_inputs(kernel, self._get_workload(kernel).inputs)
        # A hundred runs on the simulator could take minutes, so there they are milliseconds.
        on_gpu = isinstance(find_device_of(inputs), Gpu)
        latency = kernel.get_profiler(settings.supply_type).do_bench(
            program,
            warmup=0 if on_gpu else settings.warmup,
            rep=0 if on_gpu else settings.rep,
            n_warmup=settings.warmup if on_gpu else 0,
            n_repeat=settings.rep if on_gpu else 0,
            input_tensors=inputs,
            backend=settings.backend,
            return_mode="median",
            early_stop_baseline=best * settings.early_stop_factor if settings.early_stop else None,
        )
        return float(latency)

    def _list_failures(self) -> str:
        lines = [f"{self.configs[i]}: {_explain(error)}" for i, error in self._failures.items()]
        return "\n  ".join([f"{len(lines)} of {len(self.configs)} configurations:", *lines])

    def _give_up(self) -> Exception:
        error = RuntimeError(f"tuning {self.name} failed on {self._list_failures()}")
        error.__cause__ = next(iter(self._failures.values()))
        return error


def _digest(kernel: Kernel) -> str:
    return hashlib.sha256(f"{kernel.out_idx}{kernel.get_mlir()}".encode()).hexdigest()


def _explain(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")
