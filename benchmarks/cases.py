"""What is measured. Nothing here needs a GPU."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

ITEM_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}
REDUCTIONS = ("sum", "mean", "amax", "l2_norm", "argmax", "logsumexp", "var_mean")
SCANS = ("cumsum", "cumprod")
NORMS = ("layer_norm", "rms_norm")
OPS = (*REDUCTIONS, *SCANS, "softmax", *NORMS)
#: The values that `top_k` takes from a row, and the scans of `iterated_cumsum`.
TOP_K, SCAN_ROUNDS = 8, 8

_SWEEP_BYTES = 1 << 28
_RANDOM_BYTES = (16e6, 256e6)


@dataclass(frozen=True)
class Case:
    #: "cases", "examples", "random", "sweep" or "tilelang".
    suite: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    dim: int = -1
    #: The program in examples/ that stands in for `tilefold.ops`.
    example: str | None = None

    @property
    def length(self) -> int:
        return self.shape[self.dim]

    @property
    def input_bytes(self) -> int:
        return math.prod(self.shape) * ITEM_BYTES[self.dtype]

    @property
    def output_bytes(self) -> int:
        item = ITEM_BYTES[self.dtype]
        row_bytes = {
            "argmax": 8,
            "var_mean": 2 * item,
            "gemv": item,
            "quantize_fp8": self.length + 4,
            "top_k": TOP_K * (item + 4),
        }.get(self.op, item if self.op in REDUCTIONS else item * self.length)
        return math.prod(self.shape) // self.length * row_bytes

    def __str__(self) -> str:
        name = f"{self.example}.mlir" if self.example else self.op
        axis = "" if self.dim == -1 else f" dim {self.dim}"
        return f"{name} {self.dtype} {'x'.join(map(str, self.shape))}{axis}"


def parse_case(line: str) -> Case:
    """Read a line such as those of cases.csv."""
    op, dtype, extents, dim = line.split(",")
    shape = tuple(map(int, extents.split("x")))
    last = op not in NORMS or int(dim) == -1
    known = op in OPS and dtype in ITEM_BYTES
    if not (known and last and min(shape) > 0 and -len(shape) <= int(dim) < len(shape)):
        raise ValueError(f"no such case: {line}")
    return Case("cases", op, dtype, shape, int(dim))


def get_standard_cases() -> list[Case]:
    lines = Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()
    return [parse_case(line) for line in lines[1:]]


def get_example_cases() -> list[Case]:
    return [
        Case("examples", "sum", "float32", (16384, 4096), example="row_sum"),
        Case("examples", "softmax", "bfloat16", (16384, 4096), example="softmax"),
        Case("examples", "cumsum", "float32", (16384, 4096), example="cumsum"),
        Case("examples", "gemv", "float16", (16384, 16384), example="gemv"),
    ]


def draw_cases(seed: int, count: int = 100) -> list[Case]:
    """Draw ops, types, axes and shapes of 16 to 256 MB. Half of the extents are multiples of 8."""
    generator = random.Random(seed)

    def draw_between(low: float, high: float) -> int:
        return round(math.exp(generator.uniform(math.log(low), math.log(high))))

    def draw_extent(high: float) -> int:
        extent = draw_between(4, high)
        return generator.choice([extent, math.ceil(extent / 8) * 8])

    def draw_case() -> Case:
        op, dtype = generator.choice(OPS), generator.choice(list(ITEM_BYTES))
        elements = draw_between(*_RANDOM_BYTES) / ITEM_BYTES[dtype]
        axis = "last" if op in NORMS else generator.choice(["last", "last", "first", "middle"])
        if axis == "middle":
            inner = [draw_extent(1 << 11), draw_extent(1 << 11)]
        else:
            inner = [draw_extent(1 << 16 if op in NORMS else 1 << 21)]
        shape = (math.ceil(elements / math.prod(inner)), *inner)
        return Case("random", op, dtype, shape, {"last": -1, "first": 0, "middle": 1}[axis])

    return [draw_case() for _ in range(count)]


def get_sweep_cases(op: str, dtype: str) -> list[Case]:
    """Rows of each power of two from 2 to 2^24, and of an odd length between each two."""
    lengths = [1 << power for power in range(1, 25)]
    lengths += [3 << power | 1 for power in range(23)]
    elements = _SWEEP_BYTES // ITEM_BYTES[dtype]
    return [Case("sweep", op, dtype, (elements // length, length)) for length in sorted(lengths)]
