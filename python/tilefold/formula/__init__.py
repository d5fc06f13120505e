"""Traces functions of whole arrays into linalg on tensors, which the compiler fuses.

A `TracedArray` records a graph of nodes, on the shapes of one call. `_shapes` then makes as many
extents dynamic as the graph allows, `_program` writes the program, and `_plan` compiles and calls
it. Calls whose programs have the same text share a kernel.
"""

from tilefold.formula._array import TracedArray
from tilefold.formula._fuse import FusedFunction, fuse

__all__ = ["FusedFunction", "TracedArray", "fuse"]
