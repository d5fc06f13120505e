"""Segments and selections of whole tensors, each of which is a small `tile.fusion`."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from tilefold.language._builder import Builder, get_kernel_builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType, boolean, get_limits, int64
from tilefold.language._indices import format_shape, is_same, to_term
from tilefold.language._ir import Argument, Op, Value, quote, separate
from tilefold.language._memory import Array, to_region
from tilefold.language._scalars import Expr, Index, hold_as
from tilefold.language._terms import Term
from tilefold.language._views import emit_slice


def _require(builder: Builder, holds: Any, message: str) -> None:
    if not isinstance(holds, Expr) or holds.get_number() is not None:
        if not holds:
            raise error(message)
        return
    builder.perform("cf.assert ", holds, f", {quote(message)}")


def _expect_shape(builder: Builder, array: Array, shape: Sequence[Index]) -> None:
    message = f"expected {array!r} to have shape {format_shape(shape)}"
    if len(array.extents) != len(shape):
        raise error(f"{message}, but found {format_shape(array.extents)}")
    for extent, expected in zip(array.extents, shape, strict=True):
        if not is_same(extent, expected):
            _require(builder, extent == expected, message)


def _replace(items: Sequence[Any], at: int, item: Any) -> list[Any]:
    return [*items[:at], item, *items[at + 1 :]]


def _list(values: Sequence[Any]) -> list[Any]:
    return separate([each] for each in values)


def _spell_types(dtypes: Sequence[DType]) -> str:
    return ", ".join(each.value_type for each in dtypes)


class _Body:
    def __init__(self, builder: Builder, rank: int) -> None:
        self._builder = builder
        self.indices = [Value(builder.block) for _ in range(rank)]

    def define(self, dtypes: Sequence[DType], *parts: Any) -> list[Term]:
        builder, terms = self._builder, [Term(each) for each in dtypes]
        results = tuple(builder.define(each, Value(builder.block)) for each in terms)
        builder.append(Op(builder.resolve(*parts), builder.locate(), results))
        return terms

    def load(self, array: Array) -> Term:
        indices = _list(self.indices[: len(array.extents)])
        return self.define(
            [array.dtype], "tile.load ", array, "[", *indices, "] : ", array.get_type
        )[0]

    def store(
        self, terms: Sequence[Term], dests: Sequence[Array], indices: Sequence[Value]
    ) -> None:
        for term, dest in zip(terms, dests, strict=False):
            element = hold_as(Expr(term), dest.dtype)
            self._builder.perform(
                "tile.store ", element, ", ", dest, "[", *_list(indices), "] : ", dest.get_type
            )


@contextlib.contextmanager
def _fusion(builder: Builder, extents: Sequence[Index]) -> Iterator[_Body]:
    bounds = builder.resolve(
        *_list([str(n) if isinstance(n, int) else to_term(n) for n in extents])
    )
    block = builder.open("branch")
    body = _Body(builder, len(extents))
    yield body
    builder.close(block)
    indices = _list([Argument(each, None) for each in body.indices])
    builder.perform("tile.fusion (", *indices, ") in (", *bounds, ") ", block)


def _spell_signs(sources: Sequence[Array], dests: Sequence[Array]) -> list[str]:
    signs = {"unsigned_sources": sources, "unsigned_results": dests}
    return [word for word, arrays in signs.items() if arrays and arrays[0].dtype.kind == "uint"]


def _spell_attributes(entries: Sequence[str]) -> str:
    return f" {{{', '.join(entries)}}}" if entries else ""


def select_whole(
    construct: str, source: Array, dests: Sequence[Array], dim: int, *, descending: bool
) -> None:
    builder = get_kernel_builder(construct)
    shape = source.extents
    count = shape[dim] if construct == "T.sort" else dests[0].extents[dim]
    _require(builder, count <= shape[dim], f"{construct}: k is larger than the length of a row")
    for dest in dests:
        _expect_shape(builder, dest, _replace(shape, dim, count))
    for dest in dests[1:]:
        if dest.dtype.kind not in ("int", "uint"):
            raise error(f"positions need an integer destination, but found {dest.dtype}")
        if dest.dtype.bits < 64:
            holds = shape[dim] <= get_limits(dest.dtype)[1] + 1
            _require(builder, holds, f"{dest.dtype} cannot hold the positions of {source!r}")
    with _fusion(builder, [*shape, count]) as body:
        *indices, slot = body.indices
        element, dtypes = body.load(source), [source.dtype, int64]
        results = body.define(
            dtypes,
            *("tile.select ", slot, " of ", element, f" dim {dim}", " descending" * descending),
            _spell_attributes(_spell_signs([source], [])),
            f" : {source.dtype.value_type} -> {_spell_types(dtypes)}",
        )
        body.store(results, dests, _replace(indices, dim, slot))


def run_segments(
    reducer: str,
    sources: Sequence[Array],
    dests: Sequence[Array],
    offsets: object,
    dims: Sequence[int],
    options: Sequence[str],
    keywords: Sequence[str] | None = None,
) -> None:
    """A reduction, or with `keywords` a scan."""
    builder = get_kernel_builder("offsets")
    if builder.get_enclosing("launch") is not None:
        raise error("offsets cut whole tensors into segments, so this must be outside T.Kernel")
    bounds, shape = emit_slice(to_region(offsets, "offsets")), sources[0].extents
    if len(bounds.extents) != 1 or bounds.dtype.kind not in ("int", "uint"):
        found = f"{format_shape(bounds.extents)} of {bounds.dtype}"
        raise error(f"expected offsets to be integers of rank 1, but found {found}")
    if len(dims) != 1 or not -len(shape) <= dims[0] < len(shape):
        raise error(f"expected one dim of {len(shape)} with offsets, but found {list(dims)}")
    dim = dims[0] % len(shape)
    _require(builder, bounds.extents[0] > 0, "offsets must not be empty")
    counted = _replace(shape, dim, bounds.extents[0] - 1)
    for array in sources:
        _expect_shape(builder, array, shape)
    for array in dests:
        _expect_shape(builder, array, counted if keywords is None else shape)

    builder.use(bounds)
    dtypes = [each.dtype for each in dests]
    types = f"{_spell_types([each.dtype for each in sources])}"
    attributes = _spell_attributes([*options, *_spell_signs(sources, dests)])
    with _fusion(
        builder, shape if keywords is not None else [*shape, dests[0].extents[dim]]
    ) as body:
        elements, indices = _list(list(map(body.load, sources))), body.indices[: len(shape)]
        if keywords is None:
            slot = body.indices[-1]
            results = body.define(
                dtypes,
                *(f"tile.segment {reducer} ", *elements, f" dim {dim} by ", bounds, "[", slot, "]"),
                *(attributes, " : ", bounds.get_type, f", {types} -> {_spell_types(dtypes)}"),
            )
            body.store(results, dests, _replace(indices, dim, slot))
            return
        edges = body.define(
            [int64, boolean, boolean],
            *("tile.locate ", indices[dim], " in ", bounds, " : ", bounds.get_type),
            " -> i64, i1, i1",
        )
        results = body.define(
            dtypes,
            *(f"tile.prefix {reducer} ", *elements, ", ", edges[2 if "reverse" in keywords else 1]),
            f" dim {dim} {' '.join([*keywords, 'segmented'])}{attributes}",
            f" : {types}, i1 -> {_spell_types(dtypes)}",
        )
        body.store(results, dests, indices)
