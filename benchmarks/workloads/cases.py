"""Each workload's formula and arguments, at its real size and at one that suits the simulator."""

from typing import Any, Literal, NamedTuple

from benchmarks.results import Measurement
from benchmarks.workloads import formulas

Shape = tuple[int, ...]


class Operand(NamedTuple):
    shape: Shape
    dtype: str = "bfloat16"
    #: "labels" are "tokens" of which some are ignored. Both index the workload's last dimension.
    holds: Literal["normal", "tokens", "labels", "lower triangle"] = "normal"


class Workload(NamedTuple):
    name: str
    formula: Any
    shape: Shape
    small_shape: Shape
    #: How often a result's value is rounded to bfloat16 before the end.
    roundings: int = 0
    #: No result is known before all of the first argument has been read.
    reads_twice: bool = False

    def list_operands(self, shape: Shape) -> list[Operand]:
        whole, row, rows = Operand(shape), Operand(shape[-1:]), shape[:-1]
        labels = Operand(rows, "int64", "labels")
        return {
            "rms_norm": [whole, row],
            "add_rms_norm": [whole, whole, row],
            "layer_norm": [whole, row, row],
            "modulated_norm": [whole, *[Operand((shape[0], shape[-1]))] * 2],
            "group_norm_silu": [whole, *[Operand(shape[1:2])] * 2],
            "batch_norm_relu": [whole, *[Operand(shape[-1:], "float32")] * 2],
            "bias_gelu": [whole, row],
            "cross_entropy": [whole, labels],
            "masked_softmax": [whole, Operand(shape[-2:], "bool", "lower triangle")],
            "logprob_entropy": [whole, Operand(rows, "int64", "tokens")],
            "distill": [whole, whole],
            "norm_quantize": [whole, row],
            "swiglu_quantize": [whole],
            "rms_norm_backward": [whole, whole, row],
            "layer_norm_backward": [whole, whole, row],
            "cross_entropy_backward": [Operand((), "float32"), whole, labels],
        }[self.formula.__name__]


class Timing(NamedTuple):
    #: Of each launch.
    strategies: list[str]
    #: In microseconds.
    floor: float
    measurement: Measurement

    @property
    def over_floor(self) -> float:
        return self.measurement.microseconds / self.floor


#: Of one whose name ends in "_train", only the forward pass is run.
FORWARD = [
    Workload("add_rms_norm", formulas.add_rms_norm, (16384, 4096), (5, 4096), 2),
    Workload("add_rms_norm_train", formulas.add_rms_norm, (16384, 4096), (3, 1001), 2),
    Workload("rms_norm_train", formulas.rms_norm, (32768, 2048), (7, 2048), 1),
    Workload("head_norm_train", formulas.rms_norm, (524288, 128), (99, 128), 1),
    Workload("layer_norm_train", formulas.layer_norm, (65536, 768), (21, 768)),
    Workload("wide_layer_norm_train", formulas.layer_norm, (8192, 12288), (3, 12288)),
    Workload("modulated_norm_train", formulas.modulated_norm, (8, 4096, 3072), (2, 3, 3072)),
    Workload("group_norm_silu_train", formulas.group_norm_silu, (48, 320, 64, 64), (2, 96, 8, 8)),
    Workload(
        "batch_norm_relu_train",
        formulas.batch_norm_relu,
        (128, 56, 56, 256),
        (6, 14, 14, 64),
        reads_twice=True,
    ),
    Workload("bias_gelu_train", formulas.bias_gelu, (32768, 3072), (5, 3072)),
    Workload("cross_entropy", formulas.cross_entropy, (8192, 50257), (3, 50257)),
    Workload("cross_entropy_train", formulas.cross_entropy, (4096, 128256), (3, 128256)),
    Workload("masked_softmax_train", formulas.masked_softmax, (8, 16, 1024, 1024), (2, 3, 64, 64)),
    Workload("logprob_entropy", formulas.logprob_entropy, (4096, 151936), (2, 151936)),
    Workload("distill_train", formulas.distill, (2048, 128256), (2, 128256)),
    Workload("norm_quantize", formulas.norm_quantize, (16384, 7168), (3, 7168), 4),
    Workload("swiglu_quantize", formulas.swiglu_quantize, (32768, 4096), (5, 4096)),
]
BACKWARD = [
    Workload("rms_norm_backward", formulas.rms_norm_backward, (32768, 2048), (37, 2048)),
    Workload("layer_norm_backward", formulas.layer_norm_backward, (65536, 768), (75, 768)),
    Workload(
        "cross_entropy_backward", formulas.cross_entropy_backward, (4096, 128256), (3, 128256)
    ),
]
WORKLOADS = FORWARD + BACKWARD
