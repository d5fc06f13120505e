"""Generates tile programs from seeds, checked against NumPy: see docs/internals/testing.md."""
