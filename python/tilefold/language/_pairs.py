"""Pairs of floats, as in CUDA's `half2`. Each is two scalars to the rest of the compiler."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from tilefold.language._arithmetic import maximum, minimum
from tilefold.language._buffers import Buffer
from tilefold.language._copies import fill
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, VectorType, bfloat16, float16, float32
from tilefold.language._indices import show_extents
from tilefold.language._math import fma
from tilefold.language._memory import VectorBuffer
from tilefold.language._scalars import Index, Scalar, cast

_BY_HALVES = "store it, and work on its halves through a T.view as scalars"


@dataclass(frozen=True)
class PairType(VectorType):
    element: DType

    def __call__(self, *halves: Scalar) -> "Pair":
        if len(halves) != 2:
            raise error(f"T.{self} takes two scalars, but found {len(halves)} argument(s)")
        return Pair(self, *(cast(half, self.element) for half in halves))

    def __repr__(self) -> str:
        return f"{self.element}x2"


def _refuse(symbol: str, advice: str) -> Callable[..., NoReturn]:
    def method(pair: "Pair", *_: object) -> NoReturn:
        raise error(f"{pair!r} has no {symbol}; {advice}")

    return method


@dataclass(frozen=True, eq=False)
class Pair:
    dtype: PairType
    first: Scalar
    second: Scalar

    def __repr__(self) -> str:
        return f"a {self.dtype}"

    __add__ = __radd__ = _refuse("'+'", "use T.add2 on two pairs")
    __sub__ = __rsub__ = __neg__ = _refuse("'-'", "use T.sub2 on two pairs")
    __mul__ = __rmul__ = _refuse("'*'", "use T.mul2 on two pairs")
    __abs__ = _refuse("abs", "use T.abs2")
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _refuse("division", _BY_HALVES)
    __mod__ = __rmod__ = _refuse("'%'", _BY_HALVES)
    __pow__ = __rpow__ = _refuse("'**'", _BY_HALVES)

    def __eq__(self, other: object) -> bool:
        raise error(f"cannot compare {self!r}")

    __lt__ = __le__ = __gt__ = __ge__ = __eq__

    def __bool__(self) -> bool:
        raise error(f"{self!r} is not a condition")

    __hash__ = object.__hash__


class PairBuffer(VectorBuffer):
    """Keeps each pair along the last dimension of a buffer of scalars."""

    def __init__(self, scalars: Buffer) -> None:
        self.scalars, self.dtype = scalars, PairType(scalars.dtype)

    @property
    def shape(self) -> tuple[Index, ...]:
        return show_extents(self.scalars.extents[:-1])

    def __getitem__(self, subscript: Any) -> Pair:
        return Pair(self.dtype, *(self.scalars[place] for place in self._locate(subscript)))

    def __setitem__(self, subscript: Any, pair: Pair) -> None:
        self._check(pair)
        first, second = self._locate(subscript)
        self.scalars[first], self.scalars[second] = pair.first, pair.second

    def fill(self, value: Any) -> None:
        """A scalar fills both halves."""
        if not isinstance(value, Pair):
            fill(self.scalars, value)
            return
        self._check(value)
        self.scalars[..., 0], self.scalars[..., 1] = value.first, value.second

    def _check(self, pair: object) -> None:
        if not isinstance(pair, Pair) or pair.dtype != self.dtype:
            raise error(f"expected a {self.dtype}, but found {pair!r}")

    def __iter__(self) -> NoReturn:
        raise error(f"cannot iterate over {self!r}; loop over its indices")

    def _locate(self, subscript: Any) -> list[tuple[Any, ...]]:
        indices = subscript if isinstance(subscript, tuple) else (subscript,)
        if len(indices) != len(self.shape) or any(isinstance(each, slice) for each in indices):
            raise error(f"{self!r} takes one index for each of its {len(self.shape)} dimension(s)")
        return [(*indices, half) for half in range(2)]

    def __repr__(self) -> str:
        return f"a buffer of {self.dtype}"


def _define(name: str, function: Callable[..., Scalar], count: int) -> Callable[..., Pair]:
    def apply(*pairs: Pair) -> Pair:
        are_pairs = len(pairs) == count and all(isinstance(each, Pair) for each in pairs)
        if not are_pairs or len({each.dtype for each in pairs}) != 1:
            raise error(f"T.{name} takes {count} pair(s) of one type, but found {list(pairs)}")
        firsts, seconds = [each.first for each in pairs], [each.second for each in pairs]
        return pairs[0].dtype(function(*firsts), function(*seconds))

    apply.__name__ = name
    return apply


bfloat16x2, float16x2, float32x2 = PairType(bfloat16), PairType(float16), PairType(float32)

abs2 = _define("abs2", abs, 1)
add2 = _define("add2", operator.add, 2)
sub2 = _define("sub2", operator.sub, 2)
mul2 = _define("mul2", operator.mul, 2)
max2 = _define("max2", maximum, 2)
min2 = _define("min2", minimum, 2)
fma2 = _define("fma2", fma, 3)
