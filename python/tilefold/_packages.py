"""Tells the libraries that are installed from the user's own code."""

import functools
import site
import sys
import sysconfig
from collections.abc import Mapping
from typing import Any


@functools.cache
def _get_library_folders() -> tuple[str, ...]:
    folders = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    return tuple(f"{folder}/" for folder in folders)


def get_package(variables: Mapping[str, Any]) -> str:
    """`variables` are a module's globals."""
    return str(variables.get("__name__")).partition(".")[0]


def is_installed(variables: Mapping[str, Any]) -> bool:
    if file := variables.get("__file__"):
        return str(file).startswith(_get_library_folders())
    return get_package(variables) in sys.stdlib_module_names
