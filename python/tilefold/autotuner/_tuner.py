"""`AutoTuner`: tuning as an explicit step."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, Self

from tilefold._kernel import Kernel, compile
from tilefold.autotuner._configs import Configs, get_name, read_configs
from tilefold.autotuner._inputs import get_autotune_inputs, set_autotune_inputs
from tilefold.autotuner._search import AutotuneResult, Search, Settings


class AutoTuner:
    """Tunes a function that takes a configuration's entries and returns a program or a kernel."""

    __module__ = "tilefold.autotuner"

    def __init__(self, fn: Callable[..., Any], configs: Configs) -> None:
        self._function = fn
        self._configs = read_configs(configs() if callable(configs) else configs, fn)
        self._options: dict[str, Any] = {}
        self._settings = Settings()
        self._inputs: list[Any] | None = None

    @classmethod
    def from_kernel(cls, kernel: Callable[..., Any], configs: Configs) -> Self:
        return cls(kernel, configs)

    def set_compile_args(self, out_idx: Any = None, target: Any = None, **options: Any) -> Self:
        """Give the arguments of `tilefold.compile`."""
        self._options = {"out_idx": out_idx, "target": target, **options}
        return self

    def set_profile_args(self, *args: Any, **kwargs: Any) -> Self:
        """Give the arguments of `tilefold.autotune` from `warmup` on."""
        self._settings = Settings(*args, **kwargs)
        self._inputs = get_autotune_inputs()
        return self

    def run(
        self,
        warmup: int | None = None,
        rep: int | None = None,
        timeout: float | None = None,
        *,
        early_stop: bool | None = None,
        early_stop_factor: float | None = None,
        use_pipeline: bool = False,
        enable_grouped_compile: bool = False,
        group_compile_size: int = 2,
    ) -> AutotuneResult:
        """Return the fastest configuration.

        What is given here outranks `set_profile_args`. The last three are TileLang's hints, which
        change nothing.
        """
        given: dict[str, Any] = {"warmup": warmup, "rep": rep, "timeout": timeout}
        given |= {"early_stop": early_stop, "early_stop_factor": early_stop_factor}
        changes = {name: value for name, value in given.items() if value is not None}
        settings = dataclasses.replace(self._settings, **changes)
        with set_autotune_inputs(self._inputs) if self._inputs else contextlib.nullcontext():
            return Search(get_name(self._function), self._configs, settings, self._build).run()

    def _build(self, **config: Any) -> Kernel:
        made = self._function(**config)
        return made if isinstance(made, Kernel) else self._compile(made)

    def _compile(self, program: Any) -> Kernel:
        return compile(program, **self._options)
