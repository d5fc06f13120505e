"""Reductions as models use them, each written as one formula: see benchmarks/README.md."""
