"""What each named kind gives, in NumPy."""

import numpy as np

from .elements import BOOL, ELEMENTS, F32, F64, FLOATS, I64, INTEGERS, convert
from .reference import Bounds, UnpredictableError
from .rounding import get_lowest_bits, get_roundoff, multiply_prefixes, sum_prefixes, within

ANY_DATA = ["small", "positive", "negative", "large mean", "sparse", "all bits", "special"]
_FINITE_DATA = ANY_DATA[:-1]


class Reducer:
    """A reducer with its types and options settled.

    `accumulate` takes each source as rows, and gives arrays with a column for every prefix, the
    empty one first. They mean something only to `finish` and `get_state`, which take any columns
    of them.
    """

    #: What the generator counts it as, and how an op names it.
    kind = name = ""
    definition = None
    sources = dests = ()
    #: The types of the state's parts, and the identity's values.
    state = identity = ()
    options = ()
    styles = ANY_DATA
    commutes = True
    has_finish = uses_position = needs_element = False
    #: Whether the reference can start from any state, and not only from the identity.
    takes_carry = True
    #: Whether results are never exact, and whether back ends may differ in them.
    is_approximate = uses_library = False

    def accumulate(self, sources, positions, start):
        raise NotImplementedError

    def finish(self, *prefixes):
        state = self.get_state(*prefixes)
        return [each.converted(to) for each, to in zip(state, self.dests, strict=True)]

    def get_state(self, *prefixes):
        return [Bounds.exactly(each) for each in prefixes]

    def _prepend(self, start, parts):
        """Each part of the mapped elements, after the state to start from."""
        rows = len(parts[0])
        return [
            np.column_stack(
                [convert(start[i], to) if start else np.full(rows, nil, to.dtype), part]
            )
            for i, (part, to, nil) in enumerate(zip(parts, self.state, self.identity, strict=True))
        ]


class _Named(Reducer):
    def __init__(self, draws, kind, source, dests, accumulator):
        self.kind = self.name = kind
        self.sources, self.dests, self.options = [source], dests, []
        self.accumulator = accumulator
        if draws.chance(0.15):
            self.accumulator = self._draw_accumulator(draws)
            self.options.append(f"accumulator = {self.accumulator}")

    def _draw_accumulator(self, draws):
        return draws.choice([F32, F64])

    def _draw_flag(self, draws, name):
        is_set = draws.chance(0.4)
        self.options += [name] * is_set
        return is_set

    def _widen(self, source):
        return convert(source, self.accumulator).astype(np.float64)


def _get_float_accumulator(source, dest):
    return F64 if F64 in (source, dest) else F32


def _get_ends(element):
    return (-np.inf, np.inf) if element.is_float else element.limits


def _holds(wide, narrow):
    return wide.limits[0] <= narrow.limits[0] and narrow.limits[1] <= wide.limits[1]


def _would_wrap(kind, source, dest):
    """Whether an extremum of integers cannot compare them in the destination's type."""
    if kind == "absmax" and not dest.is_signed:
        return dest.size < source.size or (dest.is_bool and not source.is_bool)
    return kind in ("max", "min", "absmax") and not _holds(dest, source)


def _convert_picked(picked, source, dest):
    """A conversion to e5m2 saturates, but an infinity among its elements stays one."""
    if source != dest or dest.name != "f8E5M2":
        return picked.converted(dest)
    return picked.map(lambda x: np.where(np.isinf(x), x.astype(dest.dtype), convert(x, dest)))


def _draw_float_dest(draws, source):
    return source if source.is_float and draws.chance(0.4) else draws.element(FLOATS)


class Fold(_Named):
    """A kind whose state is one number."""

    OPERATORS = (
        dict.fromkeys(["sum", "abssum", "sumsquare", "l2", "logsum"], np.add)
        | dict.fromkeys(["max", "absmax"], np.maximum)
        | dict.fromkeys(["bitor", "any"], np.bitwise_or)
        | dict.fromkeys(["bitand", "all"], np.bitwise_and)
        | {"prod": np.multiply, "min": np.minimum, "bitxor": np.bitwise_xor}
    )
    BITWISE = ("bitand", "bitor", "bitxor", "any", "all")

    def __init__(self, draws, kind, source):
        self.operator = self.OPERATORS[kind]
        self.has_finish = kind in ("l2", "logsum")
        self.is_approximate = self.uses_library = kind == "logsum"
        if self.has_finish:
            dest = _draw_float_dest(draws, source)
        elif draws.chance(0.55):
            dest = source
        elif kind in self.BITWISE:
            dest = draws.element([BOOL, *INTEGERS])
        else:
            dest = draws.element(FLOATS if draws.chance(0.8 * source.is_float + 0.1) else INTEGERS)
        if kind in ("any", "all"):
            self.accumulator = BOOL
        elif source.is_float or dest.is_float:
            self.accumulator = _get_float_accumulator(source, dest)
        elif _would_wrap(kind, source, dest):
            self.accumulator = source if source.name == "ui64" else I64
        else:
            self.accumulator = dest
        super().__init__(draws, kind, source, [dest], self.accumulator)
        self.compares_wide = not self.options and self.accumulator not in (dest, BOOL, F32, F64)
        # Without a name, a reduction could not go on from such a destination.
        if self.compares_wide and not _holds(self.accumulator, dest):
            self.options.append(f"accumulator = {self.accumulator}")
            self.compares_wide = False

        self.is_extremum = self.operator in (np.maximum, np.minimum)
        self.skips_nan = self.is_extremum and not self._draw_flag(draws, "nan_propagate")
        self.state, self.identity = [self.accumulator], [self._get_identity()]
        self.styles = {
            "prod": ["factors"],
            "logsum": ["positive", "large mean"],
            "any": ["sparse", "few bits"],
            "all": ["small", "positive"],
            **{each: ["few bits", "few bits", "all bits"] for each in self.BITWISE[:3]},
        }.get(kind, ANY_DATA)

    def _draw_accumulator(self, draws):
        if self.accumulator.is_float:
            return draws.choice([F32, F64, F64, ELEMENTS["f16"], ELEMENTS["bf16"]])
        return BOOL if self.accumulator.is_bool else draws.element(INTEGERS)

    def _get_identity(self):
        if self.kind in ("max", "min"):
            return _get_ends(self.accumulator)[self.kind == "min"]
        if self.operator is np.bitwise_and:
            return ~np.zeros((), self.accumulator.dtype)
        return int(self.kind == "prod")

    def accumulate(self, sources, positions, start):
        (x,) = sources
        if self.kind.startswith("abs") and (self.sources[0].is_float or x.dtype.kind == "i"):
            x = np.abs(x) if self.sources[0].is_float else np.abs(x).view(f"u{x.itemsize}")
        (x,) = self._prepend(start, [convert(x, self.accumulator)])
        if self.accumulator.is_float:
            x = x.astype(np.float64)
        # These would show how often the identity joins in, which is left open.
        if (self.kind == "absmax" and np.any(x < 0)) or (
            self.skips_nan and np.isnan(x[:, 0]).any()
        ):
            raise UnpredictableError

        lowest_bits = None
        if self.kind in ("sumsquare", "l2"):
            if self.accumulator.is_float:
                lowest_bits = get_lowest_bits(x)
                lowest_bits[:, 1:] **= 2
            x[:, 1:] *= x[:, 1:]
        if not self.accumulator.is_float:
            return [self.operator.accumulate(x, axis=1, dtype=x.dtype)]
        if self.is_extremum:
            x = np.where(self.skips_nan & np.isnan(x), self.identity[0], x)
            return self.operator.accumulate(x, axis=1), np.zeros(x.shape)
        if self.kind == "prod":
            return multiply_prefixes(x, self.accumulator)
        return sum_prefixes(x, self.accumulator, lowest_bits)

    def get_state(self, values, errors=None):
        return [Bounds.exactly(values) if errors is None else within(values, errors, *self.state)]

    def finish(self, *prefixes):
        (total,) = self.get_state(*prefixes)
        if self.kind == "l2":
            total = total.map(lambda end: np.sqrt(np.maximum(end, np.zeros((), end.dtype))))
        if self.kind == "logsum":
            if np.any((total.low < 0) & (total.high >= 0)):
                raise UnpredictableError
            logs = total.map(lambda end: np.log(end.astype(np.float64)))
            ends = [
                within(log, 4 * get_roundoff(self.accumulator) * np.abs(log), self.accumulator)
                for log in (logs.low, logs.high)
            ]
            total = Bounds(ends[0].low, ends[1].high)
        (dest,) = self.dests
        if self.compares_wide and self.kind != "absmax":
            end = dest.dtype.type(dest.limits[self.kind == "min"])
            return [total.map(lambda x: np.where(x == self.identity[0], end, convert(x, dest)))]
        if self.is_extremum:
            return [_convert_picked(total, *self.sources, dest)]
        return [total.converted(dest)]


class ArgExtremum(_Named):
    has_finish = uses_position = needs_element = True

    def __init__(self, draws, kind, source):
        dests = [draws.element(INTEGERS), source][: draws.randint(1, 2)]
        self.accumulator = F32 if source.is_float and source != F64 else source
        super().__init__(draws, kind, source, dests, self.accumulator)
        self.propagates = self._draw_flag(draws, "nan_propagate")
        worst = _get_ends(self.accumulator)[kind == "argmin"]
        if source.is_float and not self.propagates:
            worst = np.nan
        self.state, self.identity = [self.accumulator, I64], [worst, -1]

    def _draw_accumulator(self, draws):
        return F64 if self.accumulator.is_float else self.accumulator

    def accumulate(self, sources, positions, start):
        x, at = self._prepend(start, [convert(sources[0], self.accumulator), positions])
        is_nan = x != x
        keys = np.where(is_nan, x.dtype.type(0), x)
        if self.kind == "argmax":
            keys = -keys if self.accumulator.is_float else ~keys
        best_first = np.lexsort((at.astype(np.uint64), keys, is_nan ^ self.propagates))
        ranks = np.minimum.accumulate(best_first.argsort(axis=1), axis=1)
        winners = np.take_along_axis(best_first, ranks, axis=1)
        return [np.take_along_axis(each, winners, axis=1) for each in (x, at)]

    def finish(self, *prefixes):
        value, position = self.get_state(*prefixes)
        values = [_convert_picked(value, *self.sources, dest) for dest in self.dests[1:]]
        return [position.converted(self.dests[0]), *values]


class LogSumExp(_Named):
    has_finish = is_approximate = uses_library = True
    takes_carry = False
    identity = (-np.inf, 0)

    def __init__(self, draws, kind, source):
        dest = _draw_float_dest(draws, source)
        dests = [dest, *(draws.element(FLOATS) for _ in range(draws.choice([0, 0, 0, 1, 2])))]
        super().__init__(draws, kind, source, dests, _get_float_accumulator(source, dest))
        self.state = [self.accumulator] * 2

    def accumulate(self, sources, positions, start):
        x = np.pad(self._widen(sources[0]), [(0, 0), (1, 0)], constant_values=-np.inf)
        results = np.logaddexp.accumulate(x.astype(np.longdouble), axis=1)
        # At worst a term is rescaled at every merge: a difference, an exponential and a sum.
        roundings = 6 * (np.arange(x.shape[1]) + 2) + 2 * np.abs(results)
        return results, roundings * get_roundoff(self.accumulator), np.maximum.accumulate(x, axis=1)

    def get_state(self, results, errors, largest):
        if not np.isfinite(largest).all():
            raise UnpredictableError
        scaled = np.exp(results - largest)
        return [
            within(largest, 0, self.accumulator),
            within(scaled, scaled * np.expm1(errors), self.accumulator),
        ]

    def finish(self, results, errors, largest):
        found = [within(results, errors, self.accumulator), within(largest, 0, self.accumulator)]
        if len(self.dests) == 3:
            found.append(self.get_state(results, errors, largest)[1])
        return [each.converted(to) for each, to in zip(found, self.dests, strict=False)]


class Statistic(_Named):
    """mean, moments and welford."""

    has_finish = is_approximate = True
    takes_carry = False
    styles = _FINITE_DATA

    def __init__(self, draws, kind, source):
        dests = [_draw_float_dest(draws, source)]
        if kind != "mean":
            dests += [draws.element(FLOATS), draws.element(INTEGERS)][: draws.choice([1, 2, 2])]
        super().__init__(draws, kind, source, dests, _get_float_accumulator(source, dests[0]))
        self.state = [I64] + [self.accumulator] * (1 if kind == "mean" else 2)
        self.identity = [0] * len(self.state)
        self.uses_library = self.accumulator == F32 and self._draw_flag(draws, "fast_div")
        self.correction = 0 if kind == "mean" else draws.choice([0, 0, 1, 1, 2])
        if self.correction:
            self.options.append(f"correction = {self.correction}")

    def accumulate(self, sources, positions, start):
        x = np.pad(self._widen(sources[0]), [(0, 0), (1, 0)])
        if not np.all(np.abs(x) < self.accumulator.limits[1] ** 0.4):
            raise UnpredictableError
        count = np.broadcast_to(np.arange(x.shape[1]), x.shape)
        total, total_error = sum_prefixes(x, self.accumulator)
        squares, squares_error = sum_prefixes(x * x, self.accumulator, get_lowest_bits(x) ** 2)
        # Measured from the first element, the reference's own sums do not cancel.
        shifted = np.where(count > 0, x.astype(np.longdouble) - x[:, 1:2].sum(1, keepdims=True), 0)
        spread = (shifted**2).cumsum(axis=1) - shifted.cumsum(axis=1) ** 2 / count

        roundoff, division = get_roundoff(self.accumulator), self._get_division_error()
        mean = total / count
        mean_error = total_error / count + division * np.abs(mean)
        if self.kind == "welford":
            # Each merge moves the mean by a rounded share of a rounded difference, and the spread
            # feels the error of each mean in proportion to the deviations.
            largest = np.maximum.accumulate(np.abs(x), axis=1)
            mean_error = (count + 2) * (roundoff + division) * largest
            spread_error = 2 * mean_error * np.sqrt(count * spread) + count * mean_error**2
            spread_error += (count + 2) * (3 * roundoff + division) * spread
        else:
            spread_error = squares_error + roundoff * squares
            spread_error += mean_error * (np.abs(total) + total_error) + np.abs(mean) * total_error
        return (
            *(count, total, total_error, squares, squares_error),
            *(mean, mean_error, spread, spread_error + self.accumulator.tiniest),
        )

    def _get_division_error(self):
        """An approximate division is off by two units in the last place, or four roundings."""
        return get_roundoff(self.accumulator) * (5 if self.uses_library else 1)

    def get_state(self, count, *pairs):
        parts = [within(*pairs[i : i + 2], self.accumulator) for i in range(0, len(pairs), 2)]
        parts = parts[2:] if self.kind == "welford" else parts[: len(self.state) - 1]
        return [Bounds.exactly(count), *parts]

    def finish(self, count, *pairs):
        mean, mean_error, spread, spread_error = pairs[4:]
        freedom = np.maximum(count - self.correction, 0)
        error = spread_error + self._get_division_error() * (spread + spread_error)
        variance = within(spread / freedom, error / freedom, self.accumulator)
        # Whether a spread of about 0 over no degrees of freedom is NaN depends on its rounding.
        has_no_freedom = (count > 0) & (count <= self.correction)
        variance.low[has_no_freedom], variance.high[has_no_freedom] = np.nan, np.inf
        results = [within(mean, mean_error, self.accumulator), variance, Bounds.exactly(count)]
        return [each.converted(to) for each, to in zip(results, self.dests, strict=False)]


NAMED_KINDS = {
    **dict.fromkeys(Fold.OPERATORS, Fold),
    **dict.fromkeys(["argmax", "argmin"], ArgExtremum),
    **dict.fromkeys(["mean", "moments", "welford"], Statistic),
    "logsumexp": LogSumExp,
}
