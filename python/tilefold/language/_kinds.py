"""A function for each named kind of reduction and scan. `options` go to `T.reduce` or `T.scan`."""

from typing import Any, Protocol

from tilefold.compat._hints import takes_hints
from tilefold.language._reductions import Dims, reduce, scan


class _Reduce(Protocol):
    def __call__(
        self, buffer: object, out: object, dim: Dims = -1, clear: bool = True, **options: Any
    ) -> None: ...


class _ReduceExtremum(Protocol):
    def __call__(
        self,
        buffer: object,
        out: object,
        dim: Dims = -1,
        clear: bool = True,
        nan_propagate: bool = False,
        **options: Any,
    ) -> None: ...


class _Scan(Protocol):
    def __call__(
        self, src: object, dst: object = None, dim: int = 0, reverse: bool = False, **options: Any
    ) -> None: ...


def _name(function: Any, name: str, summary: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return function


def _define_reduce(kind: str) -> _Reduce:
    @takes_hints("reduce_sum")
    def function(
        buffer: object, out: object, dim: Dims = -1, clear: bool = True, **options: Any
    ) -> None:
        reduce(buffer, out, kind, dim, clear, **options)

    _name(function, f"reduce_{kind}", f"`T.reduce` with the kind '{kind}'.")
    return function


def _define_extremum(kind: str) -> _ReduceExtremum:
    @takes_hints("reduce_max")
    def function(
        buffer: object,
        out: object,
        dim: Dims = -1,
        clear: bool = True,
        nan_propagate: bool = False,
        **options: Any,
    ) -> None:
        reduce(buffer, out, kind, dim, clear, nan_propagate=nan_propagate, **options)

    _name(function, f"reduce_{kind}", f"`T.reduce` with the kind '{kind}'. NaN is skipped.")
    return function


def _define_scan(name: str, kind: str) -> _Scan:
    @takes_hints("cumsum")
    def function(
        src: object, dst: object = None, dim: int = 0, reverse: bool = False, **options: Any
    ) -> None:
        scan(src, dst, kind, dim, reverse, **options)

    _name(function, name, f"`T.scan` with the kind '{kind}'.")
    return function


reduce_sum = _define_reduce("sum")
reduce_prod = _define_reduce("prod")
reduce_sumsquare = _define_reduce("sumsquare")
reduce_l2 = _define_reduce("l2")
reduce_mean = _define_reduce("mean")
reduce_logsum = _define_reduce("logsum")
reduce_logsumexp = _define_reduce("logsumexp")
reduce_bitand = _define_reduce("bitand")
reduce_bitor = _define_reduce("bitor")
reduce_bitxor = _define_reduce("bitxor")
reduce_any = _define_reduce("any")
reduce_all = _define_reduce("all")
reduce_max = _define_extremum("max")
reduce_min = _define_extremum("min")
reduce_absmax = _define_extremum("absmax")
reduce_argmax = _define_extremum("argmax")
reduce_argmin = _define_extremum("argmin")

cumsum = _define_scan("cumsum", "sum")
cumprod = _define_scan("cumprod", "prod")
cummax = _define_scan("cummax", "max")
cummin = _define_scan("cummin", "min")
logcumsumexp = _define_scan("logcumsumexp", "logsumexp")


@takes_hints("reduce_abssum")
def reduce_abssum(buffer: object, out: object, dim: Dims = -1, **options: Any) -> None:
    """`T.reduce` with the kind 'abssum'. As in TileLang, `clear` has no position here."""
    reduce(buffer, out, "abssum", dim, **options)


def reduce_welford(
    src: object,
    mean: object,
    var: object,
    dim: Dims = -1,
    correction: int = 0,
    count: object = None,
    fast_div: bool = False,
    **options: Any,
) -> None:
    """The mean and the variance in one stable pass. `count` receives the number of elements."""
    outputs = [mean, var] + ([] if count is None else [count])
    reduce(src, outputs, "welford", dim, correction=correction, fast_div=fast_div, **options)


def reduce_moments(
    src: object,
    mean: object,
    var: object,
    dim: Dims = -1,
    correction: int = 0,
    count: object = None,
    fast_div: bool = False,
    **options: Any,
) -> None:
    """As `T.reduce_welford`, from the sums of x and of its square: cheaper, but it cancels."""
    outputs = [mean, var] + ([] if count is None else [count])
    reduce(src, outputs, "moments", dim, correction=correction, fast_div=fast_div, **options)
