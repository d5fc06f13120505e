"""Generates kernels as Python source, and compares the compiler with plain Python on them."""
