"""Does the GPU's work in another process, since a kernel's fault ends a process's use of it."""

import faulthandler
import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def _call(module: str, name: str, seconds: float, *arguments: object) -> Any:
    function = getattr(importlib.import_module(module), name)
    # A kernel that never ends cannot be interrupted, so its process exits.
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        return function(*arguments)
    except Exception as error:
        # Not every library's exceptions can be pickled.
        raise RuntimeError(f"{type(error).__name__}: {error}") from error
    finally:
        faulthandler.cancel_dump_traceback_later()


class Worker:
    def __init__(self, module: str = "benchmarks.bench") -> None:
        self._module = module
        self._pool: ProcessPoolExecutor | None = None

    def call(self, name: str, *arguments: object, seconds: float = 30) -> Any:
        """Call a function of the module. After a RuntimeError the process is replaced."""
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._pool.submit(_call, self._module, name, seconds, *arguments).result()
        except RuntimeError:
            self.close()
            raise

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None
