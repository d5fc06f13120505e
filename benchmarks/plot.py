"""Draws the sweep over row lengths, and the workloads in PyTorch."""

import io
from collections.abc import Sequence

from matplotlib import rc_context, ticker
from matplotlib.figure import Figure

from benchmarks.pytorch.results import WorkloadRun
from benchmarks.results import BACKENDS, Result
from benchmarks.summary import list_contenders

_TICKS = (1, 1.25, 1.5, 2, 3, 4)


def draw_sweep(results: Sequence[Result]) -> str:
    """Return an SVG with a panel for each op. A peer's line may leave its panel."""
    titles = list(dict.fromkeys((each.case.op, each.case.dtype) for each in results))
    figure = Figure(figsize=(8, 0.6 + 2.2 * len(titles)), layout="constrained")
    panels = figure.subplots(len(titles), sharex=True, squeeze=False)[:, 0]
    for title, panel in zip(titles, panels, strict=True):
        points = [each for each in results if (each.case.op, each.case.dtype) == title]
        lengths, highest = [each.case.length for each in points], float(_TICKS[-1])
        for name in list_contenders(results):
            ratios = [each.over_floor(name) or float("nan") for each in points]
            is_ours = name in BACKENDS
            highest = max(highest, *ratios) if is_ours else highest
            panel.plot(lengths, ratios, ".-" if is_ours else "--", label=name, linewidth=1)
        panel.set_xscale("log", base=2)
        panel.set_yscale("log")
        panel.set(title=" ".join(title), ylabel="time / floor", ylim=(0.9, 1.05 * highest))
        panel.set_yticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
        panel.yaxis.set_minor_locator(ticker.NullLocator())
        panel.grid(alpha=0.3)
    panels[-1].set_xlabel("row length, at 256 MB of input")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return _write_svg(figure)


def draw_workloads(run: WorkloadRun) -> str:
    """Return an SVG with a row for each workload, and a mark for each contender."""
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(run.workloads)), layout="constrained")
    panel, names = figure.subplots(), [each.case for each in run.workloads]
    for (label, ratios), mark in zip(reversed(run.list_ratios().items()), "xo^s", strict=False):
        points = [ratio or float("nan") for ratio in ratios]
        panel.plot(points, names, mark, label=label, fillstyle="none")
    panel.set_xscale("log")
    panel.xaxis.set_major_locator(ticker.FixedLocator([*_TICKS, 6, 10, 20, 30]))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_locator(ticker.NullLocator())
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_xlabel("time / floor")
    panel.invert_yaxis()
    panel.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4)
    return _write_svg(figure)


def _write_svg(figure: Figure) -> str:
    text = io.StringIO()
    # Without a date or random identifiers, the same results give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sweep"}):
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
