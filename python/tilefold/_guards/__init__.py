"""Notices a change to the Python values that a kernel was traced with.

`_paths` lists what a function's source reads, `_walk` follows those paths through the objects and
into the functions that they reach, and `_guard` turns the reads that it finds into one expression.
"""

from tilefold._guards._guard import Guard

__all__ = ["Guard"]
