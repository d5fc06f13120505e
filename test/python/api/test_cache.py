"""The compile cache, as processes and threads share it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilefold
from arrays import guarded, guarded_copy, on_backend, random, run
from programs import ROOT, ROW_SUM

pytestmark = pytest.mark.usefixtures("cache_folder")


def use_kernel(backend="sim", width=96):
    """Compiles a program, a variant for misaligned arrays and its PTX, and checks the results."""
    kernel = tilefold.compile(ROW_SUM.program(width), backend=backend)
    for offset in (0, 1):
        x, y = guarded_copy(random((3, width), np.float32), offset), guarded((3,), np.float32)
        with on_backend(backend, x, y) as moved:
            kernel(*moved)
        ROW_SUM.check(x, y)
    assert ".entry" in kernel.get_ptx()


def use_kernel_in_new_process(backend="sim"):
    code = f"import sys; sys.path += {sys.path!r}; import test_cache"
    subprocess.run(
        [sys.executable, "-c", f"{code}; test_cache.use_kernel({backend!r})"], check=True
    )


def list_entries(folder):
    """An entry that is written again is a new file, with a new inode."""
    return {path: path.stat().st_ino for path in folder.glob("llvmcache-*")}


def test_a_warm_process_builds_nothing(cache_folder, backend):
    use_kernel(backend)
    entries = list_entries(cache_folder)
    # Two variants' thread IR, then code for what ran on a GPU and the PTX that was asked for.
    assert len(entries) == {"sim": 3, "nvvm": 4, "cuda": 5}[backend]
    use_kernel_in_new_process(backend)
    assert list_entries(cache_folder) == entries


def test_damaged_entries_are_rebuilt(cache_folder):
    use_kernel()
    whole = {path: path.read_bytes() for path in list_entries(cache_folder)}
    damages = [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"?"]
    for (path, data), damage in zip(whole.items(), damages, strict=True):
        path.write_bytes(damage(data))
    use_kernel_in_new_process()
    assert {path: path.read_bytes() for path in whole} == whole


def test_memory_serves_a_program_again(cache_folder):
    use_kernel()
    for path in list_entries(cache_folder):
        path.unlink()
    use_kernel()
    assert not list_entries(cache_folder)


def test_a_cached_kernel_shows_the_same_code():
    def get_code():
        kernel = tilefold.compile(ROOT / "examples/softmax.mlir")
        return kernel.get_mlir(), kernel.get_kernel_source(), kernel.get_ptx()

    cold, warm = get_code(), get_code()
    tilefold.disable_cache()
    assert cold == warm == get_code()


def test_programs_and_targets_are_told_apart():
    x = random((3, 96), np.float32)
    for kind, expected in [("max", x.max(1)), ("min", x.min(1))]:
        y = np.empty(3, np.float32)
        run(ROW_SUM.program(96).replace("reduce sum", f"reduce {kind}"), "sim", x, y)
        np.testing.assert_array_equal(y, expected)
    for arch in ("sm_80", "sm_90"):
        assert f".target {arch}" in tilefold.compile(ROW_SUM.path, arch=arch).get_ptx()


def test_errors_are_given_every_time():
    for _ in range(2):
        with pytest.raises(tilefold.CompileError, match="'tile'"):
            tilefold.compile(ROW_SUM.program(1 << 24))


def test_threads_compile_at_once():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda width: use_kernel(width=width), [96, 96, 64, 96]))


def test_a_folder_that_cannot_be_made_stops_nothing(cache_folder):
    cache_folder.write_text("a file")
    use_kernel()
    assert cache_folder.read_text() == "a file"


def test_clearing_empties_memory_and_disk(cache_folder):
    use_kernel()
    names = list_entries(cache_folder).keys()
    tilefold.clear_cache()
    assert not list_entries(cache_folder)
    use_kernel()
    assert list_entries(cache_folder).keys() == names


@pytest.mark.parametrize(
    ("name", "value"), [("TILEFOLD_DISABLE_CACHE", "1"), ("TILEFOLD_CACHE_MB", "0")]
)
def test_the_environment_turns_it_off(cache_folder, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    use_kernel()
    assert not cache_folder.exists()


def test_a_program_turns_it_off_and_on(cache_folder):
    tilefold.disable_cache()
    use_kernel()
    assert not tilefold.is_cache_enabled()
    assert not cache_folder.exists()
    tilefold.enable_cache()
    use_kernel()
    assert list_entries(cache_folder)


def test_the_default_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("TILEFOLD_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    use_kernel()
    assert list_entries(tmp_path / "tilefold")
    assert (tmp_path / "tilefold").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("name", ["TILEFOLD_DISABLE_CACHE", "TILEFOLD_CACHE_MB"])
def test_refuses_a_wrong_setting(monkeypatch, name):
    monkeypatch.setenv(name, "-1")
    with pytest.raises(ValueError, match=f"{name} must be .*, got '-1'"):
        tilefold.compile(ROW_SUM.path)
