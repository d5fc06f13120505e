"""Expects a device assertion to fail, whatever the back end."""

import os
import pickle
import subprocess
import sys

import pytest

import tilefold
from arrays import on_backend


def assert_fails(message, program, backend, *arguments):
    """Gives the report. A failure ends a GPU's context, so there it gets a process of its own."""
    kernel = tilefold.compile(program, backend=backend)
    if backend == "sim":
        with pytest.raises(tilefold.DeviceAssertionError) as caught:
            kernel(*arguments)
        assert caught.value.message == message
        return str(caught.value)
    return assert_call_fails(message, kernel, backend, *arguments)


def assert_call_fails(message, function, backend, *arguments):
    """On a GPU, for anything that can be pickled."""
    call = pickle.dumps((function, backend, arguments))
    # The function may be one of a test module's, whose folder pytest put on the path.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(
        [sys.executable, __file__], input=call, env=environment, capture_output=True, timeout=300
    )
    report = (result.stdout + result.stderr).decode(errors="replace")
    assert result.returncode != 0, report
    assert "cudaErrorAssert" in report, report
    assert f"Assertion `{message}` failed" in report, report
    return report


def _call(kernel, backend, arguments):
    os.environ["TILEFOLD_BACKEND"] = backend
    with on_backend(backend, *arguments) as moved:
        kernel(*moved)


if __name__ == "__main__":
    _call(*pickle.load(sys.stdin.buffer))
