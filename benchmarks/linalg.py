"""Times ops as front ends decompose them into linalg, beside the same op of `tilefold.ops`."""

import argparse
import re
import statistics
from pathlib import Path

import torch

import tilefold
from benchmarks.bench import describe_device, measure_repeats
from benchmarks.reference import Call
from benchmarks.summary import format_head, format_row
from benchmarks.timing import count_copies
from tilefold import ops

_PROGRAMS = Path(__file__).parents[1] / "test/python/compiler/front_ends"
_ROWS, _LENGTH = 16384, 4096
# Each is named as the programs are, and has its number of weights.
_OPS: dict[str, tuple[Call, int]] = {
    "softmax": (ops.softmax, 0),
    "logsoftmax": (ops.log_softmax, 0),
    "layernorm": (lambda x, weight, bias: ops.layer_norm(x, weight, bias, eps=1e-5), 2),
    "rmsnorm": (lambda x, weight: ops.rms_norm(x, weight, eps=1e-6), 1),
    "argmax": (lambda x: ops.argmax(x, -1), 0),
}


def resize(program: str) -> str:
    """The programs were exported for 6 rows of 300."""
    program = re.sub(r"(?<=[<\[])6(?=[x,\]])", str(_ROWS), program)
    program = re.sub(r"(?<![\d.])300(?!\d)", str(_LENGTH), program)
    program = program.replace("3.000000e+02", f"{_LENGTH}.0")
    return re.sub(r"0\.0033333\d+", str(1 / _LENGTH), program)


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.linalg", description=__doc__).parse_args()
    print(describe_device())
    print(format_head(["Program", "Launches", "µs", "`ops`, µs", "Ratio"]))
    x = torch.randn(_ROWS, _LENGTH, device="cuda")
    ratios = []
    for name, (op, count) in _OPS.items():
        weights = [torch.randn(_LENGTH, device="cuda") for _ in range(count)]
        copies = [[x.clone(), *weights] for _ in range(count_copies(x.nbytes))]
        peer = measure_repeats(op, copies, op(x, *weights), 3).microseconds
        for path in sorted(_PROGRAMS.glob(f"*_{name}.mlir")):
            if path.stem.startswith("torchdyn"):
                continue
            kernel = tilefold.compile(resize(path.read_text("utf-8")))
            result = kernel(x, *weights)
            torch.testing.assert_close(result, op(x, *weights).to(result.dtype))
            own = measure_repeats(kernel, copies, result, 3)
            if not own.repeats:
                raise SystemExit(f"{path.stem} changed its bits")
            ratios.append(own.microseconds / peer)
            launches = len(kernel.report(x, *weights)["kernels"])
            figures = f"{launches} {own.microseconds:.1f} {peer:.1f} {ratios[-1]:.3f}"
            print(format_row([path.stem, *figures.split()]))
    print(f"Geometric mean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")


if __name__ == "__main__":
    main()
