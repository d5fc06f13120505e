"""The workloads as plain PyTorch, under each compiler: see benchmarks/README.md."""
