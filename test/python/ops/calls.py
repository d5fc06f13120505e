"""Calls an op on NumPy arrays, whatever the back end."""

import os
from unittest import mock

import numpy as np
from expected import assert_close, compute

from arrays import on_backend, to_numpy
from tilefold import ops


def choosing(backend):
    """Makes GPU arrays run on `backend`."""
    return mock.patch.dict(os.environ, TILEFOLD_BACKEND="" if backend == "sim" else backend)


def call(backend, name, *arguments, out=None, **options):
    outs = out if isinstance(out, tuple) else (out,)
    with choosing(backend), on_backend(backend, *outs, *arguments) as moved:
        outs, arguments = tuple(moved[: len(outs)]), moved[len(outs) :]
        if out is not None:
            options["out"] = outs if isinstance(out, tuple) else outs[0]
        results = getattr(ops, name)(*arguments, **options)
        many = results if isinstance(results, tuple) else (results,)
        assert all(type(each) is type(arguments[0]) for each in many)
        assert out is None or all(a is b for a, b in zip(many, outs, strict=True))
        many = tuple(np.array(to_numpy(each)) for each in many)
    return many if isinstance(results, tuple) else many[0]


def call_formula(backend, formula, *arguments):
    with choosing(backend), on_backend(backend, *arguments) as moved:
        results = formula(*moved)
        if isinstance(results, tuple):
            return tuple(np.array(to_numpy(each)) for each in results)
        return np.array(to_numpy(results))


def check(backend, name, x, **options):
    before = x.copy()
    assert_close(call(backend, name, x, **options), compute(name, x, **options), x.dtype)
    assert x.tobytes() == before.tobytes()
