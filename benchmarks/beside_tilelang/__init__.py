"""The same kernels through Tilefold and TileLang. See docs/beside-tilelang.md."""
