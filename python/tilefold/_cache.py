"""Where compiled code and tuning results are kept between processes."""

import functools
import os
from pathlib import Path

from tilefold import _native

_DEFAULT_MEGABYTES = 1024

#: What `enable_cache` or `disable_cache` last asked for. It outranks the environment.
_is_enabled: bool | None = None

_open = functools.cache(_native.open_cache)


def enable_cache() -> None:
    """Use the cache for kernels compiled from now on, as is the default."""
    global _is_enabled
    _is_enabled = True


def disable_cache() -> None:
    """Neither read nor write the cache for kernels compiled from now on."""
    global _is_enabled
    _is_enabled = False


def is_cache_enabled() -> bool:
    """Return whether the next kernel to be compiled will use the cache."""
    if _is_enabled is not None:
        return _is_enabled
    setting = os.environ.get("TILEFOLD_DISABLE_CACHE") or "0"
    if setting not in ("0", "1"):
        raise ValueError(f"TILEFOLD_DISABLE_CACHE must be 0 or 1, got {setting!r}")
    return setting == "0"


def clear_cache() -> None:
    """Forget all compiled code and tuning results. Kernels that exist still work."""
    _native.clear_cache(_open(get_folder(), _get_max_bytes()))


def get_cache() -> "_native.Cache | None":
    """Return the cache that the environment describes now, unless it is turned off."""
    return _open(get_folder(), _get_max_bytes()) if is_cache_enabled() else None


def get_folder() -> bytes:
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.environ.get("TILEFOLD_CACHE_DIR") or Path(home, "tilefold"))
    try:
        return os.fsencode(folder.expanduser().absolute())
    except RuntimeError:
        return b""  # A user with no home folder still gets the cache in memory.


def _get_max_bytes() -> int:
    setting = os.environ.get("TILEFOLD_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not setting.isdecimal():
        raise ValueError(f"TILEFOLD_CACHE_MB must be a whole number, got {setting!r}")
    return min(int(setting) << 20, 1 << 62)
