"""What a run of the models finds, in JSON and in words. Nothing here needs a GPU."""

import math
from dataclasses import dataclass, field
from typing import Any

from benchmarks.summary import format_head, format_row

MODELS = ("qwen3", "gpt2", "resnet18")

_REDUCTION_KERNELS = ("triton_red_", "triton_per_", "triton_spl_", "tilefold_")
#: The share of eager PyTorch's loss by which another may differ, at any step.
_LOSS_TOLERANCE = 0.02


@dataclass
class Training:
    model: str
    contender: str
    losses: list[float]
    step_milliseconds: float
    #: Those of the first step, with empty caches.
    compile_seconds: float | None
    #: The peak of PyTorch's tensors; and of what its allocator and the driver's pool reserve.
    tensor_bytes: int | None
    device_bytes: int | None
    #: The milliseconds that each kernel takes in a step.
    kernels: dict[str, float]

    @property
    def figures(self) -> dict[str, float | None]:
        """Eager PyTorch's kernels have other names, so it has no time in reductions."""
        reductions = [x for name, x in self.kernels.items() if name.startswith(_REDUCTION_KERNELS)]
        return {
            "Step, ms": self.step_milliseconds,
            "Reductions, ms": sum(reductions) or None,
            "Tensors, MiB": self.tensor_bytes and self.tensor_bytes / 2**20,
            "Device, MiB": self.device_bytes and self.device_bytes / 2**20,
            "Compiling, s": self.compile_seconds,
        }


@dataclass
class TrainingRun:
    command: str
    device: str
    is_simulated: bool
    trainings: list[Training] = field(default_factory=list)
    #: Why a model did not train under a contender.
    errors: list[str] = field(default_factory=list)

    @staticmethod
    def read(saved: dict[str, Any]) -> "TrainingRun":
        run = TrainingRun(**saved)
        run.trainings = [Training(**each) for each in saved["trainings"]]
        return run

    def _find(self, model: str, contender: str) -> Training | None:
        return next(
            (x for x in self.trainings if (x.model, x.contender) == (model, contender)), None
        )

    def _compare_losses(self, training: Training) -> float | None:
        """Return the largest relative difference from eager PyTorch's, if that has run."""
        if not all(map(math.isfinite, training.losses)):
            return math.inf
        if (eager := self._find(training.model, "eager")) is None or eager is training:
            return None
        return max(abs(a / b - 1) for a, b in zip(training.losses, eager.losses, strict=True))

    def _format_row(self, training: Training) -> str:
        inductor = self._find(training.model, "inductor")
        others = inductor.figures if inductor and training.contender == "tilefold" else {}
        cells = [f"{training.model}, {training.contender}"]
        for title, figure in training.figures.items():
            ratio = f" ({figure / other:.2f}x)" if figure and (other := others.get(title)) else ""
            cells.append(f"{figure:.{0 if figure >= 100 else 2}f}{ratio}" if figure else "")
        difference = self._compare_losses(training)
        return format_row([*cells, "" if difference is None else f"{difference:.3%}"])

    def format_table(self) -> str:
        titles = self.trainings[0].figures if self.trainings else {}
        head = format_head(["Model; ratios are to Inductor", *titles, "Loss, off eager's by"])
        return "\n".join([head, *map(self._format_row, self.trainings)])

    def format_losses(self) -> str:
        head = format_head(["Loss at step", *(f"{x.model}, {x.contender}" for x in self.trainings)])
        steps = enumerate(zip(*(each.losses for each in self.trainings), strict=True), 1)
        rows = [format_row([str(at), *(f"{x:.4f}" for x in losses)]) for at, losses in steps]
        return "\n".join([head, *rows])

    def summarize(self) -> list[str]:
        """A line for each fault."""
        strays = [
            f"{each.model}, {each.contender}: the loss does not follow eager PyTorch's"
            for each in self.trainings
            if (self._compare_losses(each) or 0) > _LOSS_TOLERANCE
        ]
        return [f"FAILED {fault.splitlines()[0]}" for fault in (*self.errors, *strays)]
