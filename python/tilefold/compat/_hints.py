"""TileLang's tuning hints. They change no result, and the compiler makes these choices itself."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_COMPILING = ("target_host", "execution_backend", "verbose", "pass_configs", "compile_flags")
_COPYING = ("coalesced_width", "disable_tma", "eviction_policy", "prefer_instruction")

#: For each function or family, its hints. Those that may be passed by position have that.
_OPTIONS: dict[str, dict[str, int | None]] = {
    "compile": dict.fromkeys(_COMPILING),
    "jit": dict.fromkeys((*_COMPILING, "debug_root_path")),
    "copy": dict.fromkeys((*_COPYING, "loop_layout", "annotations")),
    "fill": {"annotations": 2},
    "transpose": {"annotations": 2},
    "clear": {"annotations": 1},
    "loop": {"annotations": None},
    "Parallel": dict.fromkeys(("coalesced_width", "prefer_async", "annotations")),
    "Pipelined": {"order": 3, "stage": 4, "annotations": 5},
    "gemm": {"annotations": 7},
    "reduce": {"batch": 5, "annotations": 6},
    "reduce_sum": {"batch": 4, "annotations": 5},
    "reduce_max": {"batch": 4, "annotations": 6},
    "reduce_abssum": {"batch": 3, "annotations": 4},
    "scan": {"annotations": 5},
    "cumsum": {"annotations": 4},
    "alloc_reducer": {"replication": 3},
    "finalize_reducer": {"batch": 2, "annotations": 3},
    "atomic_add": {"use_tma": 4, "annotations": 5},
    "atomic_max": {"annotations": 4},
    "print": {"warp_group_id": 2, "warp_id": 3},
}


def drop_hints(family: str, options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in _OPTIONS[family]}


def takes_hints(family: str) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Let a function be called with those of TileLang's function of that name."""
    positions = set(_OPTIONS[family].values())

    def decorate(function: Callable[..., _Result]) -> Callable[..., _Result]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> _Result:
            kept = (each for position, each in enumerate(args) if position not in positions)
            return function(*kept, **drop_hints(family, kwargs))

        return call

    return decorate


def ignore(*args: Any, **kwargs: Any) -> None:
    """A statement that is only a hint."""
