"""Generates formulas from seeds, checked unfused in float64: see docs/internals/testing.md."""
