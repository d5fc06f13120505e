"""Puts results into words. Nothing here needs a GPU."""

import statistics
from collections.abc import Sequence
from typing import Any

from benchmarks.results import BACKENDS, PEERS, Outcome, Result, Run

_CLIFF = 1.25


def group_by_suite(run: Run) -> dict[str, list[Result]]:
    suites: dict[str, list[Result]] = {}
    for result in run.results:
        suites.setdefault(result.case.suite, []).append(result)
    return suites


def list_contenders(results: Sequence[Result]) -> list[str]:
    seen = {name for result in results for name in (*result.measurements, *result.errors)}
    return [name for name in (*BACKENDS, *PEERS) if name in seen]


def format_time(result: Outcome[Any], contender: str) -> str:
    """Such as "86.2 (1.01x)". A star marks bits that did not repeat."""
    measurement = result.measurements.get(contender)
    if not measurement:
        return "failed" if contender in result.errors else ""
    star = "" if measurement.repeats else "*"
    ratio = f" ({result.over_floor(contender):.2f}x)" if result.floor else ""
    return f"{measurement.microseconds:.1f}{star}{ratio}"


def format_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def format_head(titles: Sequence[str]) -> str:
    """The first two lines of a Markdown table, whose columns after the first hold numbers."""
    return f"{format_row(titles)}\n{format_row(['---', *['--:'] * (len(titles) - 1)])}"


def format_mean(name: str, ratios: Sequence[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    if not known:
        return f"{name} none"
    some = "" if len(known) == len(ratios) else f" (of {len(known)})"
    return f"{name} {statistics.geometric_mean(known):.3f}x{some}"


def format_means(results: Sequence[Result]) -> str:
    contenders = list_contenders(results)
    ratios = {name: [result.over_floor(name) for result in results] for name in contenders}
    if any(result.best_peer for result in results):
        ratios["best repeatable peer"] = [each.over_floor(each.best_peer or "") for each in results]
    means = ", ".join(format_mean(name, each) for name, each in ratios.items())
    return f"Geometric mean over the floor, of {len(results)} cases: {means}."


def list_faults(results: Sequence[Result]) -> list[str]:
    return [
        f"FAILED {result.case}, {fault.splitlines()[0]}"
        for result in results
        for fault in result.faults
    ]


def summarize(results: Sequence[Result]) -> list[str]:
    """A sentence each for the means, the slow cases and the faults."""
    lines = [format_means(results)]
    for backend in (name for name in list_contenders(results) if name in BACKENDS):
        slow = [each for each in results if (each.over_floor(backend) or 0) > _CLIFF]
        listed = "; ".join(f"{each.case} ({each.over_floor(backend):.2f}x)" for each in slow)
        lines.append(f"Over {_CLIFF}x the floor on {backend}: {listed or 'none'}.")
        if any(result.best_peer for result in results):
            listed = "; ".join(
                f"{each.case} ({each.measurements[backend].microseconds:.1f} µs, "
                f"{each.best_peer} {each.measurements[each.best_peer].microseconds:.1f})"
                for each in results
                if each.best_peer and each.is_behind(backend)
            )
            lines.append(f"Behind a repeatable peer on {backend}: {listed or 'none'}.")
    return lines + list_faults(results)


def format_host_times(run: Run) -> str:
    times = ", ".join(f"`{name}` {time:.1f} µs" for name, time in run.host_times.items())
    return f"Host time of a call on a small tensor: {times}."
