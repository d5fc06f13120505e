"""Draws which thread and register holds each element of a fragment."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

_WARP_SIZE = 32
#: The part of a fragment whose elements are labelled. A single row wraps to fill it.
_MOST_ROWS, _MOST_COLUMNS = 16, 32
_CELL_INCHES = 0.36


class LayoutFigure(Figure):
    """A notebook shows it without pyplot, which would show it twice."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


class Holders(NamedTuple):
    """For each element, the first thread that holds it and the register there."""

    thread: NDArray[np.int64]
    register: NDArray[np.int64]
    #: The threads that hold each element.
    copies: int


def find_holders(fragment: Mapping[str, Any]) -> Holders:
    """Read the digits of one of a report's fragments. Threads count on through a cluster."""
    coordinates = np.indices(fragment["shape"], sparse=True)

    def count(*levels: str) -> NDArray[np.int64]:
        number, unit = np.zeros(fragment["shape"], np.int64), 1
        for digit in (digit for level in levels for digit in fragment["layout"][level]):
            if digit["dim"] is not None:
                number += coordinates[digit["dim"]] // digit["stride"] % digit["radix"] * unit
            unit *= digit["radix"]
        return number

    digits = (digit for level in fragment["layout"].values() for digit in level)
    copies = math.prod(digit["radix"] for digit in digits if digit["dim"] is None)
    return Holders(count("lanes", "warps", "blocks"), count("registers"), copies)


def _colour(threads: NDArray[np.int64]) -> NDArray[np.float64]:
    """A hue for each warp, which fades from lane to lane and alternates between neighbours."""
    warp, lane = np.divmod(threads, _WARP_SIZE)
    hues = np.asarray(colormaps["tab10"](warp % 10))[..., :3]
    strength = (0.7 - 0.4 * lane / _WARP_SIZE - 0.15 * (lane % 2))[..., None]
    return np.where(threads[..., None] < 0, 1.0, 1 - strength * (1 - hues))


def _arrange(shape: Sequence[int]) -> NDArray[np.int64]:
    """The elements' row-major numbers as a matrix, with -1 after the end of a wrapped row."""
    size = math.prod(shape)
    width = shape[-1] if size > shape[-1] else min(size, _MOST_COLUMNS)
    return np.pad(np.arange(size), (0, -size % width), constant_values=-1).reshape(-1, width)


def _draw_cells(axes: Axes, holders: Holders, numbers: NDArray[np.int64]) -> None:
    shape = holders.thread.shape
    threads = np.where(numbers < 0, -1, holders.thread.flat[numbers])
    axes.pcolormesh(_colour(threads), edgecolors="white", linewidth=0.6)
    for (row, column), number in np.ndenumerate(numbers):
        if number >= 0:
            label = f"t{holders.thread.flat[number]}\nr{holders.register.flat[number]}"
            axes.text(column + 0.5, row + 0.5, label, ha="center", va="center", fontsize=6.5)

    starts = [np.unravel_index(number, shape) for number in numbers[:, 0]]
    if math.prod(shape) == shape[-1]:
        rows = [str(start[-1]) for start in starts]
        columns = [f"+{column}" for column in range(numbers.shape[1])]
    else:
        rows = [", ".join(map(str, start[:-1])) for start in starts]
        columns = [str(number % shape[-1]) for number in numbers[0]]
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.tick_params(length=0, labelsize=7, labeltop=True, labelbottom=False)
    axes.set(aspect="equal", frame_on=False)
    axes.invert_yaxis()


def _draw_overview(axes: Axes, holders: Holders, shown: NDArray[np.int64]) -> None:
    """The whole fragment, with a frame around the elements that are labelled."""
    threads = holders.thread.reshape(-1, holders.thread.shape[-1])
    axes.imshow(_colour(threads), aspect="auto", interpolation="nearest")
    rows, columns = np.divmod(shown[shown >= 0], threads.shape[1])
    corner = (columns.min() - 0.5, rows.min() - 0.5)
    size = (float(np.ptp(columns) + 1), float(np.ptp(rows) + 1))
    axes.add_patch(Rectangle(corner, *size, fill=False, linewidth=2, clip_on=False, zorder=3))
    axes.locator_params(integer=True, min_n_ticks=1)
    axes.tick_params(labelsize=7)


def _describe(kernel: Mapping[str, Any], fragment: Mapping[str, Any], holders: Holders) -> str:
    shape = "x".join(map(str, fragment["shape"]))
    title = f"{fragment['name']}: {shape} {fragment['element']}"
    copies = f", the first of {holders.copies} that hold it" if holders.copies > 1 else ""
    lines = [title, f"t is the thread{copies}; r is its register; each warp has a hue"]
    threads = kernel["threads"]
    whole_warps = threads + -threads % _WARP_SIZE
    if (holders.thread % whole_warps >= threads).any():
        lines.append(f"the block's {threads} threads are rounded up to {whole_warps}")
    if kernel["cluster"] > 1:
        lines.append(f"t counts through a cluster of {kernel['cluster']} blocks of {whole_warps}")
    return "\n".join(lines)


def draw_layout(
    kernel: Mapping[str, Any], fragment: Mapping[str, Any], start: Sequence[int] | None
) -> Figure:
    """Label the elements from `start` on, under an overview if that is not all of them."""
    shape = fragment["shape"]
    start = [0] * len(shape) if start is None else start
    if len(start) != len(shape) or not all(0 <= i < n for i, n in zip(start, shape, strict=True)):
        raise ValueError(f"start must index '{fragment['name']}' of shape {shape}, got {start}")
    holders, numbers = find_holders(fragment), _arrange(shape)
    top, left = divmod(int(np.ravel_multi_index(start, shape)), numbers.shape[1])
    if math.prod(shape) == shape[-1]:
        left = 0
    shown = numbers[top : top + _MOST_ROWS, left : left + _MOST_COLUMNS]

    height, width = np.multiply(shown.shape, _CELL_INCHES)
    heights = [height + 0.3]
    if shown.shape != numbers.shape:
        heights.insert(0, min(0.5 + 0.12 * math.prod(shape[:-1]), 2.5))
    size = (max(width + 0.8, 6), sum(heights) + 0.7)
    figure = LayoutFigure(figsize=size, dpi=110, layout="constrained")
    figure.suptitle(_describe(kernel, fragment, holders), fontsize=10, parse_math=False)
    *overview, cells = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    for axes in overview:
        _draw_overview(axes, holders, shown)
    _draw_cells(cells, holders, shown)
    return figure
