"""Whole training steps of three models, under each compiler: see benchmarks/README.md."""
