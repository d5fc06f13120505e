"""Writes the tables and the plot of docs/guide/performance.md from a run's JSON, with no GPU."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import summary
from benchmarks.plot import draw_sweep
from benchmarks.results import Result, Run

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
    rows = [["Case", "Floor, µs", *names], ["---", *["--:"] * (len(names) + 1)]]
    for result in results:
        times = [_format_cell(result, name) for name in names]
        floor = f"{result.floor:.1f}" if result.floor else ""
        rows.append([str(result.case), floor, *times])
    return [f"| {' | '.join(row)} |" for row in rows]


def format_sections(run: Run, plot_name: str) -> dict[str, str]:
    """The Markdown of each suite that the run has."""
    source = f"From `{run.command}`, on {run.device}."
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="JSON")
    parser.add_argument("--page", type=Path, default=_PAGE, help="default: %(default)s")
    arguments = parser.parse_args()
    page: Path = arguments.page
    plot = page.with_name(f"{page.stem}-sweep.svg")
    try:
        runs = [Run.load(path) for path in arguments.runs]
        text = page.read_text(encoding="utf-8") if page.exists() else "# Performance\n"
        for run in runs:
            text = update_page(text, format_sections(run, plot.name))
            if sweep := summary.group_by_suite(run).get("sweep"):
                plot.write_text(draw_sweep(sweep), encoding="utf-8")
        page.write_text(text, encoding="utf-8")
    except OSError as error:
        sys.exit(f"error: {error}")
    except (KeyError, TypeError, ValueError) as error:
        sys.exit(f"error: expected what python -m benchmarks --json writes: {error!r}")


if __name__ == "__main__":
    main()
