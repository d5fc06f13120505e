"""Runs generated Python source, so that a tracer finds it as it finds a notebook's cell."""

import contextlib
import itertools
import linecache

_NUMBERS = itertools.count()


@contextlib.contextmanager
def import_function(source, name):
    file, names = f"<{name} {next(_NUMBERS)}>", {"__name__": "generated"}
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    try:
        exec(compile(source, file, "exec"), names)
        yield names[name]
    finally:
        del linecache.cache[file]
