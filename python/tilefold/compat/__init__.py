"""Runs programs written for TileLang: `install()`, or `python -m tilefold.compat script.py`."""

import importlib.util
import sys

from tilefold.compat._missing import MissingFinder

__all__ = ["install"]


def install() -> None:
    """Make `import tilelang`, and its usual submodules, resolve to Tilefold in this process."""
    # It needs the whole package, which itself takes its hints from here.
    from tilefold.compat._modules import build_modules

    if any(isinstance(finder, MissingFinder) for finder in sys.meta_path):
        return
    if "tilelang" in sys.modules:
        raise RuntimeError("TileLang is already imported; call tilefold.compat.install() before")
    modules = build_modules()
    if importlib.util.find_spec("tvm"):
        # The program may have a use for TVM itself.
        del modules["tvm"]
    sys.modules.update(modules)
    sys.meta_path.insert(0, MissingFinder({"tilelang", "tvm"} & modules.keys()))
