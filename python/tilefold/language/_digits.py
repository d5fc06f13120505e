"""Reshapes a fragment so that each index of a parallel loop has a dimension of its own.

`x[g * 8 + m]` would send `x` through shared memory. As `x[g, m]` of a reshape, it stays in
registers.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tilefold._arrays import MAX_RANK
from tilefold.language import _affine
from tilefold.language._builder import Builder, suspend
from tilefold.language._ir import Op, Value, separate
from tilefold.language._memory import Access, Array
from tilefold.language._nests import Nest, find_split
from tilefold.language._scalars import Index
from tilefold.language._terms import Affine, InductionVar, as_term


class _Dim(NamedTuple):
    extent: int
    #: None where the access keeps the index that it has.
    position: Affine | None


def _divide(index: Affine, extent: Index) -> list[_Dim]:
    """Return a dimension for each loop's index in it, if they are its mixed-radix digits."""
    assert isinstance(extent, int)
    multiples, offset = _affine.get_multiples(index)
    whole, span = [_Dim(extent, None)], extent
    dims: list[_Dim] = []
    for atom, stride in sorted(multiples, key=lambda multiple: -multiple[1]):
        is_digit = isinstance(atom, InductionVar) and atom.count and atom.low >= 0
        if not is_digit or stride < 1 or span % stride or atom.high >= span // stride:
            return whole
        dims.append(_Dim(span // stride, atom))
        span = stride
    if not 0 <= offset < span:
        return whole
    return dims if span == 1 and dims else [*dims, _Dim(span, offset)]


def _find_dims(array: Array, indices: Sequence[Affine]) -> list[list[_Dim]] | None:
    """Return what each dimension becomes, if the array is all of a fragment."""
    ours, theirs = array.extents, array.root.extents
    is_visible = array.root.definition and array.root.definition.block.is_open
    is_static = all(isinstance(each, int) for each in (*ours, *theirs))
    if array.space != "fragment" or not (is_visible and is_static):
        return None
    dims = [_divide(index, extent) for index, extent in zip(indices, ours, strict=True)]
    is_whole = math.prod(ours) == math.prod(theirs) != 0
    return dims if is_whole and sum(map(len, dims)) <= MAX_RANK else None


def _reshape(builder: Builder, array: Array, dims: list[list[_Dim]]) -> Array:
    """It follows the allocation, since a reduction stops at a loop that makes a view of it."""
    shape, root = [dim.extent for dim in itertools.chain(*dims)], array.root
    if len(shape) == len(dims):
        return array
    view, source = Array(shape, array.dtype, "fragment", root), builder.use(root)
    parts = builder.resolve("tile.reshape ", source, " : ", root.get_type, " to ", view.get_type)
    result = builder.define(view, Value(source.block))
    ops = source.block.ops
    after = next(n for n, op in enumerate(ops, 1) if source in op.results)
    ops.insert(after, Op(parts, builder.locate(), (result,), is_pure=True))
    return view


def view_by_digits(
    builder: Builder, array: Array, indices: Sequence[Affine]
) -> tuple[Array, Sequence[Affine]]:
    """Return the same element, in a reshape if that makes its indices plain."""
    dims = _find_dims(array, indices)
    if dims is None:
        return array, indices
    return _reshape(builder, array, dims), [
        index if dim.position is None else dim.position
        for index, group in zip(indices, dims, strict=True)
        for dim in group
    ]


def _is_plain(array: Array, indices: Sequence[Affine]) -> bool:
    """Whether each index is made of loops' indices and constants, once the array is reshaped."""
    dims = _find_dims(array, indices)
    return dims is not None and all(dim.position is not None for dim in itertools.chain(*dims))


def split_for_fragments(builder: Builder, nest: Nest, accesses: Sequence[Access]) -> None:
    """Split a loop's indices into digits, if that makes a read such as `scale[j // 32]` plain."""
    places = [
        (each.array, each.indices)
        for each in accesses
        if each.array.space == "fragment" and each.indices is not None
    ]
    trial = dataclasses.replace(nest, splits=[])
    with suspend():
        while not all(_is_plain(array, trial.rewrite(at)) for array, at in places):
            ivs = trial.list_digits()
            split = find_split((index for _, at in places for index in trial.rewrite(at)), ivs)
            # Other sizes may cut across the digits of a layout that is fixed, as a gemm's is.
            if (
                not (split and split.is_exact and split.size.bit_count() == 1)
                or ivs[MAX_RANK - 1 :]
            ):
                return
            trial.splits.append(split)
    for split in trial.splits:
        nest.add_split(builder, split)


def _get_part(builder: Builder, position: Affine) -> Value:
    """The loop is closed, so the builder no longer finds its indices."""
    term = as_term(position)
    return term.definition or builder.use(term)


def redirect_accesses(builder: Builder, nest: Nest, accesses: Sequence[Access]) -> None:
    """Do the same to the loads and stores of a loop that is about to be emitted."""
    by_op = {each.op: each for each in accesses if each.kind == "store"}
    by_result = {each.value.term.definition: each for each in accesses if each.kind == "load"}
    for op in nest.body.walk_ops():
        access = by_result.get(op.results[0]) if op.results else by_op.get(op)
        if not access or access.indices is None or op.parts[0] != f"tile.{access.kind} ":
            continue
        with suspend():
            dims = _find_dims(access.array, nest.rewrite(access.indices))
        if dims is None:
            continue
        view = _reshape(builder, access.array, dims)
        start, end = op.parts.index("["), op.parts.index("]")
        indices = separate(
            [old if dim.position is None else _get_part(builder, dim.position)]
            for old, group in zip(op.parts[start + 1 : end : 2], dims, strict=True)
            for dim in group
        )
        buffer = op.parts[start - 1] if view is access.array else view
        op.parts[start - 1 : end] = builder.resolve(buffer, "[", *indices)
        op.parts[-1] = view.get_type
