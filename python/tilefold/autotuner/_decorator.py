"""`autotune`: tuning at the first call of a `jit` function."""

import copy
import functools
import inspect
import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from tilefold._guards import Guard
from tilefold._jit import JitFunction
from tilefold._kernel import Kernel
from tilefold._pickling import Portable, find_by_name
from tilefold._torch import (
    call_in_graph,
    call_outside_graph,
    is_dynamo_active,
    is_dynamo_tracing,
    is_symbolic,
    is_traced,
)
from tilefold.autotuner._configs import Config, Configs, get_arguments, get_name, read_configs
from tilefold.autotuner._inputs import describe
from tilefold.autotuner._search import AutotuneResult, Search, Settings


class _Choice(NamedTuple):
    #: What to add to a call.
    arguments: Config
    #: The tuning that chose them, unless the caller did.
    result: AutotuneResult | None
    #: Of what the kernel and a function that lists configurations read from outside.
    guards: list[Guard]

    def holds(self) -> bool:
        for guard in self.guards:  # noqa: SIM110 (a generator takes longer than the guards do)
            if not guard.holds():
                return False
        return True


class TunedFunction:
    """A `jit` function whose callers leave out the arguments that its configurations set."""

    def __init__(
        self, jit: JitFunction, configs: Configs, settings: Settings, ignored: Iterable[str]
    ) -> None:
        if not isinstance(jit, JitFunction):
            raise TypeError(f"autotune goes above tilefold.jit, but was given {jit!r}")
        functools.update_wrapper(self, jit.func)
        self.func = jit.func
        self._jit = jit
        self._settings = settings
        self._configs = configs if callable(configs) else read_configs(configs, jit.func)
        parameters = inspect.signature(jit.func).parameters
        self._names = list(parameters)
        self._ignored = frozenset([ignored] if isinstance(ignored, str) else ignored)
        if unknown := sorted(self._ignored - set(parameters)):
            raise ValueError(f"do_not_specialize names {unknown}, which {self._name} does not take")
        self._choices: dict[Hashable, _Choice] = {}
        self._lock = threading.RLock()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_tracing():
            return call_in_graph(self, *args, **kwargs)
        arguments, result, _ = self._choose(args, kwargs)
        made = self._jit(*args, **kwargs | arguments)
        return result.label(made) if result and isinstance(made, Kernel) else made

    def compile(self, *args: Any, **kwargs: Any) -> Kernel:
        """Return the fastest kernel for these arguments."""
        if is_dynamo_active():
            chosen: Kernel = call_outside_graph(self.compile, *args, **kwargs)
            return chosen
        arguments, result, _ = self._choose(args, kwargs)
        kernel = self._jit.compile(*args, **kwargs | arguments)
        return result.label(kernel) if result else kernel

    def __reduce__(self) -> str | tuple[Any, ...]:
        if find_by_name(self) is self:
            return str(vars(self)["__qualname__"])
        state = self._jit, self._configs, vars(self._settings), self._ignored
        return object.__new__, (type(self),), Portable(state)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        jit, configs, settings, ignored = state
        TunedFunction.__init__(self, jit, configs, Settings(**settings), ignored)

    def __deepcopy__(self, memo: dict[int, Any]) -> "TunedFunction":
        jit = copy.deepcopy(self._jit, memo)
        if jit is self._jit:
            return self
        return TunedFunction(jit, self._configs, self._settings, self._ignored)

    @property
    def _name(self) -> str:
        return get_name(self.func)

    def _make_key(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Hashable:
        """This runs at every call, so it does not bind the arguments as `inspect` would."""
        named = dict(zip(self._names, args, strict=False), **kwargs)
        if len(args) > len(self._names):
            named["*"] = args[len(self._names) :]
        for name in self._ignored:
            named.pop(name, None)
        return frozenset(zip(named, map(describe, named.values()), strict=True))

    def _choose(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Choice:
        try:
            choice = self._choices.get(self._make_key(args, kwargs))
        except TypeError:
            choice = None  # Symbolic sizes cannot be looked up.
        if choice and choice.holds():
            return choice
        if any(is_traced(each) or is_symbolic(each) for each in (*args, *kwargs.values())):
            from tilefold.torch._kernels import call_on_real_tensors

            return call_on_real_tensors(self._choose, args, kwargs)
        if is_dynamo_active():
            chosen: _Choice = call_outside_graph(self._choose, args, kwargs)
            return chosen
        with self._lock:
            # Another thread may have tuned while this one waited.
            if (choice := self._choices.get(self._make_key(args, kwargs))) and choice.holds():
                return choice
            configs, guards = self._configs, []
            if callable(configs):
                guards.append(Guard(configs, {}, {}))
                with guards[0].watch():
                    configs = read_configs(configs(*args, **kwargs), self.func)
            given = dict(zip(self._names, args, strict=False)) | kwargs

            choice = _Choice({}, None, guards)
            fixed = given.keys() - (self._ignored & kwargs.keys())
            if not any(name in fixed for config in configs for name in config):
                build = functools.partial(self._jit.compile, *args, **kwargs)
                result = Search(self._name, configs, self._settings, build, given).run(depth=2)
                arguments = get_arguments(result.config)
                guards += self._jit._list_guards(*args, **kwargs | arguments)
                choice = _Choice(arguments, result, guards)
                self._ignore_scalars(result.kernel)
            self._choices[self._make_key(args, kwargs)] = choice
            return choice

    def _list_guards(self, /, *args: Any, **kwargs: Any) -> list[Guard]:
        arguments, _, guards = self._choose(args, kwargs)
        return guards + self._jit._list_guards(*args, **kwargs | arguments)

    def _ignore_scalars(self, kernel: Kernel) -> None:
        """A number that the kernel takes at run time is data, as an array's contents are."""
        if self._jit.is_eager:
            self._ignored |= {param.name for param in kernel.params if not param.is_array}


def autotune(
    *, configs: Configs, do_not_specialize: Iterable[str] | None = None, **settings: Any
) -> Callable[[JitFunction], TunedFunction]:
    """Decorate a `jit` function, so that it uses the fastest of `configs` for each new call.

    A call that sets any argument that the configurations set is not tuned, unless it does so by a
    keyword in `do_not_specialize`, which they then replace.

    Args:
        configs: A list of dicts of keyword arguments; or a dict of lists, for all combinations; or
            a function of the call's arguments that returns either.
        do_not_specialize: Arguments whose change does not call for tuning again.
        warmup, rep: The untimed and the timed runs, 25 and 100. On the simulator, milliseconds.
        timeout: A configuration whose first run took more seconds than this, 100, is skipped.
        supply_type: What made-up inputs hold.
        ref_prog: A function of the inputs. A configuration that disagrees with it is skipped.
        supply_prog: Makes the inputs, from a list of the kernel's input parameters.
        rtol, atol, max_mismatched_ratio: As for the profiler's `assert_allclose`.
        skip_check: Time `ref_prog`, but do not compare with it.
        manual_check_prog: Compares a list of results with `ref_prog`'s, in place of tolerances.
        cache_input_tensors: Changes nothing: inputs are reused whenever they fit.
        backend: How `do_bench` times.
        early_stop, early_stop_factor: Stop timing what is that many times, 2, slower than the best.
    """
    checked = Settings(**settings)
    return lambda jit: TunedFunction(jit, configs, checked, do_not_specialize or ())
