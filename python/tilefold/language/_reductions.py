"""Reductions and scans of tiles, by any kind or reducer."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from tilefold.compat._hints import takes_hints
from tilefold.language._builder import Builder, Key, Node, get_kernel_builder, get_launch_builder
from tilefold.language._diagnostics import error
from tilefold.language._dtypes import DType
from tilefold.language._fusions import run_segments
from tilefold.language._indices import to_static, to_term
from tilefold.language._local_reductions import reduce_in_thread
from tilefold.language._memory import Array, Region
from tilefold.language._merges import spell_arrangement, spell_merge
from tilefold.language._operands import (
    Outline,
    fit_results,
    fit_sources,
    list_operands,
    list_types,
    skip_points,
    to_regions,
    to_sources,
)
from tilefold.language._reducers import Reducer
from tilefold.language._scalars import Scalar
from tilefold.language._views import emit_slice

Dims: TypeAlias = int | Sequence[int]
_FLAGS = ("nan_propagate", "fast_div")


def _get_dtypes(regions: Sequence[Region]) -> list[DType]:
    return [region.dtype for region in regions]


def _read_dims(dim: Dims) -> list[int]:
    return [to_static(each, "dim") for each in (dim if isinstance(dim, Sequence) else [dim])]


def _check_kind(kind: object) -> str:
    if not (isinstance(kind, str) and kind.isascii() and kind.isidentifier()):
        raise error(f"expected a kind, such as 'sum', or a T.Reducer, but found {kind!r}")
    return kind


def _spell_reducer(
    builder: Builder, reducer: object, sources: Sequence[Region], dests: Sequence[Region]
) -> str:
    if isinstance(reducer, Reducer):
        return reducer.define(builder, _get_dtypes(sources), _get_dtypes(dests))
    return _check_kind(reducer)


def _list_options(options: dict[str, Any]) -> list[str]:
    entries = []
    for name, value in options.items():
        if name in _FLAGS:
            entries += [name] * bool(value)
        elif name == "correction":
            entries += [f"correction = {to_static(value, name)}"] if value else []
        elif name == "accum_dtype":
            entries += [f"accumulator = {DType(value).element_type}"] if value else []
        else:
            raise error(f"a reduction has no option '{name}'")
    return entries


def _spell_options(options: dict[str, Any], clear: bool = True, more: Sequence[str] = ()) -> str:
    entries = ["clear = false"] * (not clear) + [*more, *_list_options(options)]
    return f" {{{', '.join(entries)}}}" if entries else ""


@takes_hints("reduce")
def reduce(
    buffer: object,
    out: object,
    reduce_type: str | Reducer,
    dim: Dims = -1,
    clear: bool = True,
    *,
    across: object = None,
    merge: str | None = None,
    position: Scalar = None,
    threads: Sequence[int] | None = None,
    read_width: int | None = None,
    write_width: int | None = None,
    offsets: object = None,
    **options: Any,
) -> None:
    """Reduce along one or more dimensions, which `out` drops or keeps with extent 1.

    Args:
        buffer, out: A buffer or a slice, or a tuple of them if the reducer takes or gives several.
        reduce_type: A kind, such as "sum", or a `T.Reducer`.
        clear: Whether `out` is overwritten. Otherwise its old value is combined in, once.
        across: An index of the block, or several: the blocks that differ only in those share `out`.
        merge: How they do: "ordered", the default with `across`; "atomic"; or "store".
        position: That of the tile's first element, for a reducer that uses positions.
        threads: How many lie along each dimension of `buffer`.
        read_width, write_width: How many neighbouring elements, and results, a thread takes.
        offsets: The bounds of segments along `dim`, for each of which `out` has a result.
        options: `accum_dtype`, and those of the kind: `nan_propagate`, `correction`, `fast_div`.
    """
    builder = get_kernel_builder("a reduction")
    sources, dests = to_sources(buffer, "a reduction"), to_regions(out, "a reduction")
    dims = _read_dims(dim)
    if all(dest.is_single() for dest in dests):
        dims = skip_points(sources[0], dims)
    clause = [*_spell_position(position), spell_merge(across, merge)]
    arrangement = spell_arrangement(threads, read_width, write_width)
    if offsets is not None:
        if clause != [""] or arrangement or not clear:
            raise error("a reduction by offsets takes no merge, position, widths or clear=False")
        reducer = _spell_reducer(builder, reduce_type, sources, dests)
        inputs, outline = fit_sources(sources, dims, dests, is_reduced=False)
        with fit_results(dests, outline.list_shapes(is_reduced=False)) as outputs:
            run_segments(reducer, inputs, outputs, offsets, outline.dims, _list_options(options))
        return
    if any(region.array.space == "local" for region in sources + dests):
        if clause != [""] or arrangement:
            raise error("a thread reduces a local buffer alone, with no merge, position or widths")
        reduce_in_thread(sources, dests, reduce_type, dims, clear, options)
        return
    reducer = _spell_reducer(builder, reduce_type, sources, dests)
    inputs, outline = fit_sources(sources, dims, dests, is_reduced=True)
    with fit_results(dests, outline.list_shapes(is_reduced=True)) as outputs:
        builder.perform(
            *(
                f"tile.reduce {reducer} ",
                *list_operands(inputs),
                " into ",
                *list_operands(outputs),
                f" dim {outline.dims}",
            ),
            *(*clause, _spell_options(options, clear, arrangement)),
            *(" : ", *list_types(inputs + outputs)),
        )


def _spell_position(position: Scalar) -> list[Any]:
    return [] if position is None else [" at ", to_term(position)]


def _spell_carry(keyword: str, buffers: list[Array]) -> list[Any]:
    return (
        [f" {keyword}(", *list_operands(buffers), " : ", *list_types(buffers), ")"]
        if buffers
        else []
    )


@takes_hints("scan")
def scan(
    src: object,
    dst: object,
    reduce_type: str | Reducer,
    dim: int = 0,
    reverse: bool = False,
    *,
    exclusive: bool = False,
    carry_in: object = None,
    carry_out: object = None,
    position: Scalar = None,
    offsets: object = None,
    **options: Any,
) -> None:
    """Reduce every prefix along a dimension. If `dst` is None, the scan is in place.

    Args:
        reverse: Whether it runs from the last element to the first.
        exclusive: Whether each element is left out of its own result.
        carry_in, carry_out: The state to start from, and where the last one goes: a buffer for each
            part of the state, shaped like the result of a reduction.
        position: That of the tile's first element, for a reducer that uses positions.
        offsets: The bounds of segments along `dim`, in each of which it starts afresh.
    """
    builder = get_kernel_builder("a scan")
    sources = to_sources(src, "a scan")
    dests = [] if dst is None else to_regions(dst, "a scan")
    carries = [
        [] if each is None else to_regions(each, "a carry") for each in (carry_in, carry_out)
    ]
    dims = _read_dims(dim)
    # With a carry for each element of a row, a scan of that one row is a step down the columns.
    if all(carry.is_single() for carry in (*carries[0], *carries[1])):
        dims = skip_points(sources[0], dims)
    reducer = _spell_reducer(builder, reduce_type, sources, dests or sources)
    inputs, outline = fit_sources(sources, dims, dests, is_reduced=False)
    dims, shapes, states = outline.dims, [outline.extents], outline.list_shapes(is_reduced=True)
    if offsets is not None:
        if any(carries) or position is not None:
            raise error("a scan by offsets takes no carry or position")
        keywords = ["exclusive"] * bool(exclusive) + ["reverse"] * bool(reverse)
        with fit_results(dests, shapes) as outputs:
            entries = _list_options(options)
            run_segments(reducer, inputs, outputs or inputs, offsets, dims, entries, keywords)
        return
    with (
        fit_results(dests, shapes) as outputs,
        fit_results(carries[0], states, is_written=False) as first,
        fit_results(carries[1], states) as last,
    ):
        builder.perform(
            *(
                f"tile.scan {reducer} ",
                *list_operands(inputs),
                " into " * bool(outputs),
                *list_operands(outputs),
            ),
            *(f" dim {dims}", " exclusive" * bool(exclusive), " reverse" * bool(reverse)),
            *_spell_position(position),
            *_spell_carry("carry_in", first),
            *_spell_carry("carry_out", last),
            *(_spell_options(options), " : ", *list_types(inputs + outputs)),
        )


class Reduction(Node):
    """A reduction in progress, from `T.reduce_begin`."""

    def __init__(self, reducer: str | Reducer, dims: list[int]) -> None:
        self.key = Key()
        self.reducer, self.dims = reducer, dims
        #: The first tile.
        self.sources: list[Region] = []
        #: Known at the first `T.reduce_finish`, when a reducer's types are.
        self.spelling: str | None = None


def reduce_begin(reduce_type: str | Reducer, dim: Dims = -1, **options: Any) -> Reduction:
    """Start a reduction that takes its input tile by tile, and crosses threads once, at the end."""
    builder = get_launch_builder("T.reduce_begin")
    state = Reduction(reduce_type, _read_dims(dim))
    location = builder.locate()

    def get_reducer() -> str:
        if state.spelling is None:
            raise error("this reduction never reaches a T.reduce_finish", location)
        return state.spelling

    suffix = f" dim {state.dims}{_spell_options(options)}"
    builder.perform("tile.reduce_begin ", get_reducer, suffix, result=state)
    return state


def _check_state(state: object, construct: str) -> None:
    if not isinstance(state, Reduction):
        raise error(f"{construct} takes the result of T.reduce_begin first, but found {state!r}")


def reduce_update(state: Reduction, src: object, position: Scalar = None) -> None:
    """Add a tile. `position` is that of its first element, for a reducer that uses positions."""
    builder = get_launch_builder("T.reduce_update")
    _check_state(state, "T.reduce_update")
    sources = to_sources(src, "T.reduce_update")
    state.sources = state.sources or sources
    inputs = [emit_slice(source) for source in sources]
    operands = [*list_operands(inputs), " into ", state, *_spell_position(position)]
    builder.perform("tile.reduce_update ", *operands, " : ", *list_types(inputs))


def reduce_finish(
    state: Reduction,
    out: object,
    clear: bool = True,
    *,
    across: object = None,
    merge: str | None = None,
    write_width: int | None = None,
) -> None:
    """Write the result so far, as `T.reduce` would. The reduction can go on afterwards."""
    builder = get_launch_builder("T.reduce_finish")
    _check_state(state, "T.reduce_finish")
    if not state.sources:
        raise error("T.reduce_finish must come after a T.reduce_update")
    dests = to_regions(out, "T.reduce_finish")
    state.spelling = state.spelling or _spell_reducer(builder, state.reducer, state.sources, dests)
    shapes = Outline(state.sources[0].extents, state.dims).list_shapes(is_reduced=True)
    with fit_results(dests, shapes) as outputs:
        operands = [state, " into ", *list_operands(outputs), spell_merge(across, merge)]
        operands.append(_spell_options({}, clear, spell_arrangement(write_width=write_width)))
        builder.perform("tile.reduce_finish ", *operands, " : ", *list_types(outputs))
