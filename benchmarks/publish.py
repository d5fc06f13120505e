"""Writes the tables and the plots of docs/guide/performance.md from a run's JSON, with no GPU."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import summary
from benchmarks.plot import draw_sweep, draw_workloads
from benchmarks.pytorch.results import WorkloadRun
from benchmarks.results import Result, Run
from benchmarks.training.results import TrainingRun

_PAGE = Path(__file__).parents[1] / "docs" / "guide" / "performance.md"
_TITLES = {
    "cases": "The standard cases",
    "examples": "The example programs",
    "random": "Random shapes",
    "sweep": "Row lengths",
}


def _format_cell(result: Result, contender: str) -> str:
    """The time over the floor. A star marks bits that did not repeat."""
    measurement = result.measurements.get(contender)
    if not measurement:
        return "failed" if contender in result.errors else ""
    return f"{result.over_floor(contender):.2f}" + ("" if measurement.repeats else r"\*")


def _format_table(results: Sequence[Result]) -> list[str]:
    names = summary.list_contenders(results)
    rows = [summary.format_head(["Case", "Floor, µs", *names])]
    for result in results:
        times = [_format_cell(result, name) for name in names]
        floor = f"{result.floor:.1f}" if result.floor else ""
        rows.append(summary.format_row([str(result.case), floor, *times]))
    return rows


def _format_source(run: Run | WorkloadRun | TrainingRun) -> str:
    return f"From `{run.command}`, on {run.device}."


def format_sections(run: Run, plot_name: str) -> dict[str, str]:
    """The Markdown of each suite that the run has."""
    source = _format_source(run)
    sections = {}
    for suite, results in summary.group_by_suite(run).items():
        if suite == "sweep":
            body = f"![The time over the floor, by row length]({plot_name})"
        else:
            body = "\n".join(_format_table(results))
        findings = [f"{summary.format_means(results)} {source}", *summary.list_faults(results)]
        sections[suite] = "\n\n".join([f"## {_TITLES[suite]}", body, *findings])
    if run.host_times:
        sections["host"] = f"## Host time\n\n{summary.format_host_times(run)} {source}"
    return sections


def update_page(text: str, sections: dict[str, str]) -> str:
    """Replace what stands between each section's markers, or else add it at the end."""
    for suite, section in sections.items():
        begin, end = f"<!-- benchmarks: {suite} -->", f"<!-- end of {suite} -->"
        block = f"{begin}\n{section}\n{end}"
        if old := re.search(f"{begin}.*?{end}", text, re.DOTALL):
            text = text[: old.start()] + block + text[old.end() :]
        else:
            text = f"{text.rstrip()}\n\n{block}\n"
    return text


def _publish(path: Path, page: Path) -> dict[str, str]:
    """Write a run's plot beside the page, and return its sections."""
    saved = json.loads(path.read_text(encoding="utf-8"))
    if isinstance(saved, dict) and saved.get("is_simulated"):
        sys.exit(f"error: {path} is from the simulator, whose times mean nothing")
    if "trainings" in saved:
        steps = TrainingRun.read(saved)
        parts = ["## Training steps", steps.format_table(), *steps.summarize()]
        return {"training": "\n\n".join([*parts, _format_source(steps)])}
    if "workloads" in saved:
        workloads, plot = WorkloadRun.read(saved), page.with_name(f"{page.stem}-pytorch.svg")
        plot.write_text(draw_workloads(workloads), encoding="utf-8")
        picture = f"![The time over the floor, by workload]({plot.name})"
        parts = [
            "## Workloads in PyTorch",
            picture,
            workloads.format_table(),
            *workloads.summarize(),
        ]
        return {"pytorch": "\n\n".join([*parts, _format_source(workloads)])}
    run, plot = Run.load(path), page.with_name(f"{page.stem}-sweep.svg")
    if sweep := summary.group_by_suite(run).get("sweep"):
        plot.write_text(draw_sweep(sweep), encoding="utf-8")
    return format_sections(run, plot.name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="JSON")
    parser.add_argument("--page", type=Path, default=_PAGE, help="default: %(default)s")
    arguments = parser.parse_args()
    page: Path = arguments.page
    try:
        text = page.read_text(encoding="utf-8") if page.exists() else "# Performance\n"
        for path in arguments.runs:
            text = update_page(text, _publish(path, page))
        page.write_text(text, encoding="utf-8")
    except OSError as error:
        sys.exit(f"error: {error}")
    except (KeyError, TypeError, ValueError) as error:
        sys.exit(f"error: expected what a benchmark's --json writes: {error!r}")


if __name__ == "__main__":
    main()
