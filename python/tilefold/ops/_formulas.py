"""What softmax, log_softmax, layer_norm and rms_norm do to a tile, in the language."""

import abc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import tilefold.language as T

_WITH_INFINITY = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class Rows:
    """A fragment whose rows run along `axis`."""

    tile: Any
    axis: int
    #: The array that the tile comes from, and the index of its first element there.
    array: Any
    corner: tuple[Any, ...]

    def allocate_statistic(self) -> Any:
        """A fragment with one element for each row."""
        shape = [1 if dim == self.axis else n for dim, n in enumerate(self.tile.shape)]
        return T.alloc_fragment(shape, self.tile.dtype)

    def load_statistic(self, array: Any) -> Any:
        """The first element of each of these rows in `array`."""
        statistic = self.allocate_statistic()
        T.copy(array[(*self.corner[: self.axis], 0, *self.corner[self.axis + 1 :])], statistic)
        return statistic

    def copy(self) -> "Rows":
        tile = T.alloc_fragment(self.tile.shape, self.tile.dtype)
        T.copy(self.tile, tile)
        return replace(self, tile=tile)

    def reduce(self, kind: str) -> Any:
        statistic = self.allocate_statistic()
        T.reduce(self.tile, statistic, kind, self.axis)
        return statistic

    def update(self, function: Callable[[Any, tuple[Any, ...], Any], Any]) -> None:
        """Replace each value by `function(value, its row's index, its position in the row)`."""
        for indices in T.Parallel(*self.tile.shape):
            index = indices if isinstance(indices, tuple) else (indices,)
            row = (*index[: self.axis], 0, *index[self.axis + 1 :])
            position = self.corner[self.axis] + index[self.axis]
            self.tile[index] = function(self.tile[index], row, position)


class Formula(abc.ABC):
    #: The reducer that summarises a row in one pass, and the names of its results.
    kind: str
    statistics: tuple[str, ...]
    #: An element that changes no statistic, if there is one.
    neutral: float | None

    @classmethod
    def can_pad(cls, dtype: str) -> bool:
        """Whether an input of this type can hold the neutral element."""
        return cls.neutral == 0 or (cls.neutral is not None and dtype in _WITH_INFINITY)

    @abc.abstractmethod
    def normalize(self, rows: Rows) -> None:
        """Replace whole rows by their results."""

    @abc.abstractmethod
    def apply(self, rows: Rows, statistics: Sequence[Any]) -> None:
        """Replace parts of rows by their results, given what `kind` found for each row."""


class Softmax(Formula):
    # Subtracting the logsumexp alone would lose the sum beside a large maximum.
    kind, statistics = "logsumexp", ("logsumexp", "largest", "total")
    neutral: float | None = -math.inf

    def __init__(self, result_dtype: str) -> None:
        # The approximation is good to some 20 bits.
        self.exp = T.fast_exp if T.dtype(result_dtype).bits <= 16 else T.exp

    @staticmethod
    def get_total(statistics: Sequence[Any], row: tuple[Any, ...]) -> Any:
        """NaN if the largest element is infinite, as the sum of exp(x - largest) then is."""
        _, largest, total = statistics
        return T.if_then_else(T.isinf(largest[row]), math.nan, total[row])

    def normalize(self, rows: Rows) -> None:
        largest = rows.reduce("max")
        rows.update(lambda value, row, _: self.exp(value - largest[row]))
        total = rows.reduce("sum")
        rows.update(lambda value, row, _: value * (1 / total[row]))

    def apply(self, rows: Rows, statistics: Sequence[Any]) -> None:
        def share(value: Any, row: tuple[Any, ...], _: Any) -> Any:
            return self.exp(value - statistics[1][row]) * (1 / self.get_total(statistics, row))

        rows.update(share)


class LogSoftmax(Softmax):
    def normalize(self, rows: Rows) -> None:
        largest = rows.reduce("max")
        rows.update(lambda value, row, _: value - largest[row])
        weights = rows.copy()
        weights.update(lambda value, *_: self.exp(value))
        total = weights.reduce("sum")
        rows.update(lambda value, row, _: value - T.log(total[row]))

    def apply(self, rows: Rows, statistics: Sequence[Any]) -> None:
        def shift(value: Any, row: tuple[Any, ...], _: Any) -> Any:
            return value - statistics[1][row] - T.log(self.get_total(statistics, row))

        rows.update(shift)


@dataclass
class _Norm(Formula):
    length: Any
    #: Vectors as long as a row, or None.
    weight: Any
    bias: Any
    eps: Any

    def scale(self, value: Any, mean_square: Any, position: Any) -> Any:
        unit = value * T.rsqrt(mean_square + self.eps)
        weight, bias = (
            None if vector is None else T.cast(vector[position], unit.dtype)
            for vector in (self.weight, self.bias)
        )
        if weight is None:
            return unit if bias is None else unit + bias
        return unit * weight if bias is None else T.fma(unit, weight, bias)

    def scale_by_squares(self, rows: Rows, squares: Any) -> None:
        count = T.cast(self.length, rows.tile.dtype)
        rows.update(lambda value, row, position: self.scale(value, squares[row] / count, position))


class RMSNorm(_Norm):
    kind, statistics, neutral = "sumsquare", ("squares",), 0.0

    def normalize(self, rows: Rows) -> None:
        self.scale_by_squares(rows, rows.reduce("sumsquare"))

    def apply(self, rows: Rows, statistics: Sequence[Any]) -> None:
        self.scale_by_squares(rows, statistics[0])


class LayerNorm(_Norm):
    kind, statistics, neutral = "welford", ("mean", "variance"), None

    def normalize(self, rows: Rows) -> None:
        # In registers, centring first is as accurate as Welford's method, with fewer divisions.
        # A plain sum would round, and equal elements would then deviate from their own mean.
        first, count = rows.load_statistic(rows.array), T.cast(self.length, rows.tile.dtype)
        has_spare_bits = rows.array.dtype.bits < rows.tile.dtype.bits
        distances = rows if has_spare_bits else rows.copy()
        distances.update(lambda value, row, _: value - first[row])
        total = distances.reduce("sum")
        if has_spare_bits:
            rows.update(lambda value, row, _: value - total[row] / count)
            self.scale_by_squares(rows, rows.reduce("sumsquare"))
            return

        # The mean has no more bits than an element, so the deviations add up to what it missed.
        rows.update(lambda value, row, _: value - (first[row] + total[row] / count))
        missed, squares = rows.reduce("sum"), rows.reduce("sumsquare")

        def scale(value: Any, row: tuple[Any, ...], position: Any) -> Any:
            error = missed[row] / count
            return self.scale(value - error, T.abs(squares[row] / count - error * error), position)

        rows.update(scale)

    def apply(self, rows: Rows, statistics: Sequence[Any]) -> None:
        mean, variance = statistics
        rows.update(lambda value, row, at: self.scale(value - mean[row], variance[row], at))


SOFTMAXES = {"softmax": Softmax, "log_softmax": LogSoftmax}
NORMS: dict[str, type[_Norm]] = {"layer_norm": LayerNorm, "rms_norm": RMSNorm}
FORMULAS: dict[str, type[Formula]] = {**SOFTMAXES, **NORMS}
