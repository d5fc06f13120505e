"""Replaces the sum of a one-hot row by its closed form.

It is the only reduction in cross-entropy's gradient, which without it is element-wise.
"""

import functools
import operator

import torch
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilefold.torch.compiler._nodes import (
    add_call,
    get_name,
    get_value,
    is_pointwise,
    is_same_shape,
    list_inputs,
)

_ATEN = torch.ops.aten


def _get_column(node: Node) -> Node | None:
    """Return it with one element for each row, if it is the same all along a row."""
    # An operand with no dimensions would take part in type promotion otherwise.
    if node.target is _ATEN.expand.default and get_value(node.args[0]).ndim:
        node = node.args[0]
    shape = getattr(get_value(node), "shape", ())
    return node if not shape or statically_known_true(shape[-1] == 1) else None


def _find_target(test: Node) -> Node | None:
    """Return the column with which it compares each position in a row, if it does."""
    if test.target is not _ATEN.eq.Tensor or not all(isinstance(x, Node) for x in test.args):
        return None
    target, row = _get_column(test.args[0]), test.args[1]
    iota = row.args[0] if row.target is _ATEN.reshape.default else row
    if target is None or row is iota or get_name(iota) != "prims.iota.default":
        return None
    counts = (iota.kwargs["start"], iota.kwargs["step"]) == (0, 1)
    is_row = statically_known_true(get_value(row).shape[-1] == get_value(iota).numel())
    is_plain = get_value(target).ndim and get_value(target).dtype == torch.int64
    return target if counts and is_row and is_plain else None


def _list_varying(node: Node) -> set[Node]:
    """Return what changes along a row and is not element-wise arithmetic of such values."""
    seen, found, pending = {node}, set(), [node]
    while pending:
        if _get_column(node := pending.pop()):
            continue
        if _find_target(node) or not is_pointwise(node):
            found.add(node)
        else:
            pending += set(list_inputs(node)) - seen
            seen.update(list_inputs(node))
    return found


def find_one_hot_test(total: Node) -> Node | None:
    """Return the comparison, if the node sums terms that change only through one."""
    if total.target is not _ATEN.sum.dim_IntList or total.kwargs or total.args[2:] != (True,):
        return None
    terms = get_value(total.args[0])
    if list(total.args[1] or ()) not in ([-1], [terms.ndim - 1]) or terms.dtype != torch.float32:
        return None
    varying = list(_list_varying(total.args[0]))
    target = _find_target(varying[0]) if len(varying) == 1 else None
    has_all_rows = target and is_same_shape(get_value(target).shape, get_value(total).shape)
    return varying[0] if has_all_rows else None


def resolve_one_hot_sum(total: Node, test: Node) -> None:
    """One term is that of the target, if the row has it. All others are equal."""
    call = functools.partial(add_call, total.graph)
    target, length = _find_target(test), test.args[1].args[0].args[0]

    def compute(node: Node, known: dict[Node, Node]) -> Node:
        if node not in known and not _get_column(node):
            args, kwargs = map_arg((node.args, node.kwargs), lambda x: compute(x, known))
            known[node] = call(node.target, *args, **kwargs)
        return known.get(node) or _get_column(node)

    with total.graph.inserting_before(total):
        bounds = call(_ATEN.ge.Scalar, target, 0), call(_ATEN.lt.Scalar, target, length)
        tests = call(_ATEN.logical_and.default, *bounds), call(_ATEN.ne.Tensor, target, target)
        one, other = (compute(total.args[0], {test: each}) for each in tests)
        rest = call(operator.sub, length, 1) if isinstance(length, Node) else length - 1
        result = call(_ATEN.add.Tensor, one, call(_ATEN.mul.Tensor, other, rest))
    # Inline, its many steps would make Inductor store a float32 copy of the rows.
    result.meta["inductor_realize_to_strides"] = True
    total.replace_all_uses_with(result)
