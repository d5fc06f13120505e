"""The cases, and the tilings that every compiler tries for each. Nothing here needs a GPU."""

from dataclasses import dataclass

from benchmarks.beside_tilelang.kernels import Tiling
from benchmarks.cases import Case

PEER = "tilelang"
#: TileLang with NVRTC in place of nvcc. Only its compiling is timed.
PEER_ON_NVRTC = "tilelang-nvrtc"

_ELEMENTS = 1 << 26
_SHORT, _LONG, _LONGEST = 128, 4096, 32768

#: By the length of a row: a block's rows and threads, for 8 to 128 elements a thread.
_ROW_BLOCKS = {
    _SHORT: [(8, 128), (16, 128), (32, 128), (64, 128), (32, 256), (8, 32)],
    _LONG: [(1, 32), (1, 64), (1, 128), (1, 256), (1, 512), (4, 128)],
    _LONGEST: [(1, 256), (1, 512), (1, 1024)],
}
#: By the axis and its length: tiles that span it, with their threads.
_SCAN_TILES = {
    (-1, _SHORT): [(8, _SHORT, 128), (16, _SHORT, 128), (32, _SHORT, 128), (32, _SHORT, 256)],
    (-1, _LONG): [(1, _LONG, 64), (1, _LONG, 128), (1, _LONG, 256), (4, _LONG, 256)],
    (0, _SHORT): [
        (_SHORT, 8, 64),
        (_SHORT, 16, 128),
        (_SHORT, 32, 128),
        (_SHORT, 64, 256),
        (_SHORT, 128, 512),
        (_SHORT, 256, 1024),
    ],
    (0, _LONG): [(_LONG, 4, 512), (_LONG, 8, 1024)],
}
#: By the axis: tiles that step along a long one. They give each warp a line of its own to scan.
_SCAN_CHUNKS = {
    -1: [(4, 256, 128), (4, 1024, 128), (8, 512, 256)],
    0: [
        (512, 8, 256),
        (256, 16, 256),
        (128, 32, 256),
        (256, 32, 512),
        (64, 64, 256),
        (128, 64, 512),
    ],
}


@dataclass(frozen=True)
class Trial:
    case: Case
    tiling: Tiling
    #: `PEER`, `PEER_ON_NVRTC`, or one of Tilefold's back ends.
    compiler: str


def _make_case(op: str, dtype: str, length: int, dim: int = -1) -> Case:
    others = _ELEMENTS // length
    return Case(PEER, op, dtype, (length, others) if dim == 0 else (others, length), dim)


def get_cases() -> list[Case]:
    found = [
        _make_case(op, "float32" if op == "top_k" else "bfloat16", length)
        for op in ("softmax", "rms_norm", "layer_norm", "quantize_fp8", "top_k")
        for length in _ROW_BLOCKS
    ]
    scans = [("cumsum", "float32"), ("cumsum", "bfloat16"), ("iterated_cumsum", "float32")]
    return found + [_make_case(*scan, length, dim) for scan in scans for dim, length in _SCAN_TILES]


def get_tilings(case: Case) -> list[Tiling]:
    if "cumsum" not in case.op:
        return [Tiling((rows, case.length), threads) for rows, threads in _ROW_BLOCKS[case.length]]
    # TMA cannot convert the elements that it moves.
    scopes = ["fragment", "shared", "tma"] if case.dtype == "float32" else ["fragment", "shared"]
    tilings = [
        Tiling((rows, columns), threads, scope)
        for rows, columns, threads in _SCAN_TILES[case.dim, case.length]
        for scope in scopes
    ]
    if case.op == "cumsum" and case.length == _LONG:
        tilings += [
            Tiling((rows, columns), threads, scope, stages)
            for rows, columns, threads in _SCAN_CHUNKS[case.dim]
            for scope, stages in [("shared", 0), ("shared", 2), ("tma", 2)]
        ]
    return tilings
