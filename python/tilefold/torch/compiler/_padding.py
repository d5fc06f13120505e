"""Has the matrix products that read one computed value share one padded array.

Inductor pads an odd operand for each product by itself. The gradient of a vocabulary's logits is
read by two, and so would be written up to three times.
"""

from collections.abc import Callable

import torch
from torch.fx import Graph, Node

from tilefold.torch.compiler._nodes import (
    add_call,
    get_value,
    is_matrix_product,
    is_pointwise,
    is_view,
    read_padding,
)

_PAD = torch.ops.aten.constant_pad_nd.default
_PERMUTE = torch.ops.aten.permute.default


def _is_transpose(node: Node) -> bool:
    return node.target is _PERMUTE and list(node.args[1]) == [1, 0]


def _is_computed(node: Node) -> bool:
    return _is_computed(node.args[0]) if is_view(node) else is_pointwise(node)


def _share(matrix: Node, extra: int) -> None:
    graph, transposes = matrix.graph, list(filter(_is_transpose, matrix.users))
    pads = [x for x in matrix.users if read_padding(x) == [0, extra, 0, 0]]
    turned = [x for t in transposes for x in t.users if read_padding(x) == [0, 0, 0, extra]]
    uses = [x for each in (matrix, *transposes) for x in each.users if x not in transposes]
    if len(uses) < 2 or not all(x in pads + turned or is_matrix_product(x) for x in uses):
        return
    with graph.inserting_before(matrix.next):
        padded = add_call(graph, _PAD, matrix, [0, extra, 0, 0])
        plain = add_call(graph, torch.ops.aten.slice.Tensor, padded, 1, 0, -extra)
        transpose = add_call(graph, _PERMUTE, padded, [1, 0])
    matrix.replace_all_uses_with(plain, lambda user: user is not padded)
    for olds, new in ((pads, padded), (turned, transpose)):
        for old in olds:
            old.replace_all_uses_with(new)
    graph.eliminate_dead_code()


def share_padding(graph: Graph, is_holdable: Callable[[Node], bool]) -> None:
    extras = {}
    for pad in graph.find_nodes(op="call_function", target=_PAD):
        match read_padding(pad):
            case [0, int(extra), 0, 0] if extra > 0:
                extras[pad.args[0]] = extra
            case [0, 0, 0, int(extra)] if extra > 0 and _is_transpose(pad.args[0]):
                extras[pad.args[0].args[0]] = extra
    for matrix, extra in extras.items():
        if get_value(matrix).ndim == 2 and _is_computed(matrix) and is_holdable(matrix):
            _share(matrix, extra)
