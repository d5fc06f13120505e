"""The same kernels through Tilefold and TileLang. See docs/guide/beside-tilelang.md."""
