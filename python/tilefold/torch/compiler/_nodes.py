"""What a node of Inductor's graph is, and whether a region can hold it."""

import operator
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.fx import Graph, Node, map_arg
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, statically_known_true
from torch.utils import _pytree as pytree

from tilefold._arrays import ELEMENT_TYPES, MAX_RANK
from tilefold._torch import is_symbolic
from tilefold.formula._shapes import MAX_SHORT_EXTENT
from tilefold.torch.compiler import _aten

#: Inductor computes these where they are used, as it does element-wise operators.
_FUSED_BY_INDUCTOR = {
    *("aten.cat", "aten.constant_pad_nd", "aten.select_scatter", "aten.slice_scatter"),
    *("aten.copy", "aten.flip", "aten.repeat", "prims.rev"),
}
#: These reduce or scan, though PyTorch does not tag them so.
_OTHER_REDUCTIONS = {
    *("aten.kthvalue", "aten.median", "aten.mode", "aten.nanmedian"),
    "prims.xor_sum",
}
#: A half row must hold whole vectors of 16-bit elements.
_VECTOR_LENGTH = 8


def get_name(node: Node) -> str:
    """Such as "aten.add.Tensor"."""
    if node.op != "call_function":
        return ""
    return _aten.GETITEM if node.target is operator.getitem else str(node.target)


def _get_family(node: Node) -> str:
    return get_name(node).rpartition(".")[0] or get_name(node)


def _has_tag(node: Node, tag: Any) -> bool:
    return tag in getattr(node.target, "tags", ())


def get_value(node: Node) -> Any:
    return node.meta.get("val")


def add_call(graph: Graph, target: Any, *args: Any, **kwargs: Any) -> Node:
    """Add a node, with its fake value. At least one argument is a node."""
    node = graph.call_function(target, args, kwargs)
    values, options = map_arg((args, kwargs), get_value)
    with detect_fake_mode(values):
        node.meta["val"] = target(*values, **options)
    return node


def list_tensors(node: Node) -> list[Any]:
    return [x for x in pytree.tree_leaves(get_value(node)) if isinstance(x, torch.Tensor)]


def find_subgraph(node: Node) -> Graph | None:
    """Return the function that the node names, if it names one."""
    if node.op != "get_attr":
        return None
    return getattr(operator.attrgetter(node.target)(node.graph.owning_module), "graph", None)


def list_inputs(node: Node) -> list[Node]:
    """A function is part of the operator that takes it."""
    return [each for each in node.all_input_nodes if find_subgraph(each) is None]


def is_number(node: Node) -> bool:
    return is_symbolic(get_value(node)) or isinstance(get_value(node), int | float)


def get_hint(number: Any) -> Any:
    """Return the value that a symbolic number has in this compilation, without a guard on it."""
    return number.node.hint if is_symbolic(number) else number


def count_elements(node: Node) -> int:
    return sum(get_hint(each.numel()) or 0 for each in list_tensors(node))


def count_bytes(node: Node) -> int:
    return sum((get_hint(each.numel()) or 0) * each.itemsize for each in list_tensors(node))


def is_backward(graph: Graph) -> bool:
    return any(x.name.startswith("tangents") for x in graph.find_nodes(op="placeholder"))


def is_view(node: Node) -> bool:
    source = node.args[0] if get_name(node) == _aten.GETITEM else node
    return get_name(source) in _aten.VIEWS


def is_reduction(node: Node) -> bool:
    """Scans count too."""
    is_known = get_name(node) in _aten.REDUCTIONS or _get_family(node) in _OTHER_REDUCTIONS
    return is_known or _has_tag(node, torch.Tag.reduction)


def is_pointwise(node: Node) -> bool:
    return _has_tag(node, torch.Tag.pointwise)


def is_trigonometric(node: Node) -> bool:
    """Each takes dozens of instructions."""
    return _get_family(node) in ("aten.sin", "aten.cos", "aten.tan", "aten.atan2")


def is_matrix_product(node: Node) -> bool:
    return _get_family(node) in ("aten.mm", "aten.addmm", "aten.bmm", "aten.baddbmm")


def is_random(node: Node) -> bool:
    return _get_family(node) in ("prims.inductor_random", "prims.inductor_randint")


def mutates(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable)


def needs_memory(user: Node) -> bool:
    """Whether Inductor must store its operands for it."""
    return not (is_pointwise(user) or _get_family(user) in _FUSED_BY_INDUCTOR)


def _find_tensor_obstacle(tensor: Any, *, simulates: bool) -> str:
    if not tensor.is_cuda and not (simulates and tensor.is_cpu):
        return f"its tensors are on {tensor.device.type}, not on a GPU"
    if str(tensor.dtype).removeprefix("torch.") not in ELEMENT_TYPES:
        return f"no kernel takes {tensor.dtype}"
    if tensor.layout is not torch.strided or tensor.ndim > MAX_RANK:
        return f"a tensor is not strided, or has more than {MAX_RANK} dimensions"
    if free_unbacked_symbols(tensor):
        return "a size depends on data"
    return "a tensor is empty" if get_hint(tensor.numel()) == 0 else ""


def is_same_shape(first: Any, second: Any) -> bool:
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(statically_known_true(a == b) for a, b in pairs)


def _is_dense(shape: Any, strides: Any) -> bool:
    expected = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if not (statically_known_true(size == 1) or statically_known_true(stride == expected)):
            return False
        expected = expected * size
    return True


def _has_plain_segments(node: Node) -> bool:
    """PyTorch shares a gradient among ties only where it is positive, so it keeps those."""
    options, kind = node.kwargs, node.args[-1]
    bounds = [x for x in (options.get("lengths"), options.get("offsets")) if x is not None]
    if len(bounds) != 1 or get_value(bounds[0]).ndim != 1 or options.get("axis", 0) != 0:
        return False
    return kind in ("sum", "mean") or (len(node.args) == 2 and kind in ("max", "min", "prod"))


def _is_pointwise_function(graph: Any) -> bool:
    calls = [each for each in graph.nodes if each.op not in ("placeholder", "output")]
    known = {*_aten.ELEMENTWISE, "aten.full", "aten.scalar_tensor"}
    return all(_get_family(each) in known and _has_usual_form(each) for each in calls)


def _feeds_only_products(node: Node) -> bool:
    return all(_feeds_only_products(x) if is_view(x) else is_matrix_product(x) for x in node.users)


def read_padding(node: Node) -> list[int]:
    """Return the amounts, if it adds zeros to a value that only matrix products read."""
    if (
        _get_family(node) != "aten.constant_pad_nd"
        or node.kwargs
        or node.args[2:] not in ((), (0,))
    ):
        return []
    is_static = all(isinstance(each, int) and each >= 0 for each in node.args[1])
    return list(node.args[1]) if is_static and _feeds_only_products(node) else []


def count_added_columns(node: Node) -> int:
    """Return how many zeros such padding appends to each row, if it does nothing else."""
    amounts = read_padding(node)
    return amounts[1] if amounts and sum(amounts) == amounts[1] else 0


def _joins_halves(result: Any, dim: int, pieces: list[Any]) -> bool:
    """A region computes both for each element, which is cheap where one warp holds the row."""
    length = result.shape[-1]
    if dim % result.ndim != result.ndim - 1 or is_symbolic(length) or length > MAX_SHORT_EXTENT:
        return False
    half = [*result.shape[:-1], length // 2]
    return length % (2 * _VECTOR_LENGTH) == 0 and all(is_same_shape(x.shape, half) for x in pieces)


def _has_usual_form(node: Node) -> bool:
    """Of some operators, only one use has a formula."""
    family, result = _get_family(node), get_value(node)
    values = [get_value(x) if isinstance(x, Node) else x for x in node.args]
    if family == "aten.as_strided":
        is_whole = statically_known_true(values[0].numel() == result.numel())
        is_dense = all(_is_dense(x.shape, x.stride()) for x in (values[0], result))
        offsets = values[0].storage_offset(), result.storage_offset()
        return bool(is_whole and is_dense and is_same_shape(offsets, (0, 0)))
    if family in ("aten.scatter", "aten.scatter_add"):
        x, dim, index, source = values
        rows = [1 if at == dim % max(x.ndim, 1) else size for at, size in enumerate(x.shape)]
        return (
            x.ndim > 0
            and is_same_shape(index.shape, rows)
            and is_same_shape(getattr(source, "shape", rows), rows)
        )
    if family == "aten.constant_pad_nd":
        return count_added_columns(node) > 0
    if family == "aten.cat":
        dim = node.kwargs.get("dim", values[1] if len(values) > 1 else 0)
        return _joins_halves(result, dim, list(map(get_value, values[0])))
    if family == "aten.slice_scatter":
        defaults: list[Any] = [None, None, 0, None, None, 1]
        _, source, dim, start, _, step = values + defaults[len(values) :]
        is_plain = not node.kwargs and step == 1 and not is_symbolic(start)
        return is_plain and _joins_halves(result, dim, [source]) and start in (0, source.shape[-1])
    if family in ("aten.segment_reduce", "aten._segment_reduce_backward"):
        return _has_plain_segments(node)
    if family == _aten.ASSOCIATIVE_SCAN:
        function = find_subgraph(node.args[0])
        return all(map(is_number, node.args[2])) and _is_pointwise_function(function)
    if family == "aten.gather":
        return bool(values[0].ndim == values[2].ndim > 0)
    if family == "aten.div" and node.kwargs.get("rounding_mode") == "trunc":
        return bool(result.is_floating_point())
    if family == "aten.round":
        return "decimals" not in node.kwargs
    if family in ("aten.cumsum", "aten.cumprod"):
        return bool(result.dtype != torch.bool)
    return True


def find_obstacle(node: Node, *, simulates: bool) -> str:
    """Return why no region can hold the node, if there is a reason."""
    if _aten.find_translation(get_name(node)) is None or mutates(node) or not list_tensors(node):
        return f"{get_name(node)} has no formula"
    inputs = list_inputs(node)
    tensors = [x for each in (node, *inputs) for x in list_tensors(each)]
    for tensor in tensors:
        if obstacle := _find_tensor_obstacle(tensor, simulates=simulates):
            return obstacle
    if len({each.device for each in tensors}) > 1:
        return "its tensors are on several devices"
    others = [each for each in inputs if not list_tensors(each)]
    if not all(is_number(x) and get_hint(get_value(x)) is not None for x in others):
        return "a number depends on data"
    if any(isinstance(each, complex) for each in node.args) or not _has_usual_form(node):
        return f"this use of {get_name(node)} has no formula"
    return ""
