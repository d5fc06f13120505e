"""What the trials of a case found, and its rows in the tables. Nothing here needs a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean, median

from benchmarks.beside_tilelang.kernels import Tiling
from benchmarks.beside_tilelang.trials import PEER, PEER_ON_NVRTC
from benchmarks.cases import Case


@dataclass
class Comparison:
    case: Case
    floor: float
    #: By the compiler. A tiling that failed has no entry.
    microseconds: dict[str, dict[Tiling, float]]
    #: By the compiler, each for the tiling that is best for TileLang.
    compiling_seconds: dict[str, float] = field(default_factory=dict)

    def find_best_tiling(self, compiler: str) -> Tiling:
        times = self.microseconds[compiler]
        return min(times, key=times.__getitem__)

    def find_best_time(self, compiler: str) -> float:
        return min(self.microseconds[compiler].values())

    def find_speed_up(self, backend: str) -> float:
        """With each compiler at its best."""
        return self.find_best_time(PEER) / self.find_best_time(backend)

    def list_speed_ups(self, backend: str) -> list[float]:
        """With both compilers on one tiling, for each that both can run."""
        theirs, ours = self.microseconds[PEER], self.microseconds[backend]
        return [theirs[tiling] / ours[tiling] for tiling in theirs if tiling in ours]


def _format_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _format_heading(*columns: str) -> str:
    return f"{_format_row(*columns)}\n|---{'|--:' * (len(columns) - 1)}|"


def format_run_times(comparisons: Sequence[Comparison], backends: Sequence[str]) -> Iterator[str]:
    names = [f"`{backend}`" for backend in backends]
    yield _format_heading("Case", "Floor", "TileLang", *names, "Speed-up", "Tiling by tiling")
    for each in comparisons:
        times = [each.floor, *map(each.find_best_time, [PEER, *backends])]
        best = ", ".join(f"{each.find_speed_up(backend):.2f}" for backend in backends)
        paired = [ratio for backend in backends for ratio in each.list_speed_ups(backend)]
        spread = f"{min(paired):.2f} to {max(paired):.2f}"
        yield _format_row(str(each.case), *(f"{time:.1f}" for time in times), best, spread)
    yield ""
    for backend in backends:
        best_mean = geometric_mean(each.find_speed_up(backend) for each in comparisons)
        paired = [ratio for each in comparisons for ratio in each.list_speed_ups(backend)]
        yield (
            f"- Geometric mean of the speed-up on `{backend}`: {best_mean:.2f} with each compiler "
            f"at its best, and {geometric_mean(paired):.2f} over all {len(paired)} tilings."
        )


def format_compile_times(comparisons: Sequence[Comparison]) -> Iterator[str]:
    names = {PEER: "TileLang", PEER_ON_NVRTC: "TileLang, set to use NVRTC"}
    yield _format_heading("Compiler", "Least, s", "Median, s", "Most, s", "Speed-up, case by case")
    for compiler in comparisons[0].compiling_seconds:
        times = [each.compiling_seconds for each in comparisons]
        seconds = [each[compiler] for each in times]
        ratios = [each[PEER] / each[compiler] for each in times]
        yield _format_row(
            names.get(compiler, f"`{compiler}`"),
            *(f"{pick(seconds):.2f}" for pick in (min, median, max)),
            "" if compiler == PEER else f"{min(ratios):.1f} to {max(ratios):.1f}",
        )
