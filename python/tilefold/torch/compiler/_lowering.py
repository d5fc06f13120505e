"""Lowers a region to a launch whose results are Inductor's own buffers.

So Inductor frees each by itself, reuses it, and counts it when it orders the kernels. The results
of an opaque operator would stay alive until the last had been taken from their list.
"""

from collections.abc import Sequence
from typing import Any

from torch._inductor import config, ir
from torch._inductor.lowering import register_lowering
from torch._inductor.utils import convert_shape_to_inductor
from torch._inductor.virtualized import V
from torch.fx import Node

from tilefold.torch.compiler._nodes import get_value, is_matrix_product, is_view
from tilefold.torch.compiler._regions import LAUNCH, REGION, choose_orders


class _Result(ir.InputsKernel):  # type: ignore[misc]
    """It is no operation of its own, but Inductor takes no plainer buffer to be in memory."""

    def __init__(self, layout: Any, launch: "_Launch") -> None:
        super().__init__(name=None, layout=layout, inputs=[])
        self._launch = launch
        self.name = V.graph.register_buffer(self)

    def get_defining_op(self) -> "_Launch":
        return self._launch

    def get_operation_name(self) -> Any:
        return self._launch.get_operation_name()

    def should_allocate(self) -> bool:
        return True


class _Launch(ir.ExternKernel):  # type: ignore[misc]
    def __init__(
        self, text: str, arrays: Sequence[Any], numbers: Sequence[Any], layouts: Sequence[Any]
    ) -> None:
        nothing = ir.NoneLayout(device=layouts[0].device)
        super().__init__(None, nothing, self.unwrap_storage(arrays), numbers, op_overload=LAUNCH)
        self.name = V.graph.register_buffer(self)
        V.graph.register_operation(self)
        self._text, self.results = text, [_Result(each, self) for each in layouts]

    def get_outputs(self) -> list[Any]:
        return [self, *self.results]

    def should_allocate(self) -> bool:
        return False

    def codegen(self, wrapper: Any) -> None:
        # Inductor has not allocated a result of which it needs only the shape.
        unread = [each for each in self.results if each.name in V.graph.removed_buffers]
        for each in unread:
            wrapper.writeline(wrapper.make_buffer_allocation(each))
        lists = (
            [each.codegen_reference() for each in self.inputs],
            map(wrapper.val_to_arg_str, self.constant_args),
            [each.name for each in self.results],
        )
        self.codegen_comment(wrapper)
        arguments = ", ".join(f"[{', '.join(each)}]" for each in lists)
        wrapper.writeline(f"{self.get_kernel_name()}({self._text!r}, {arguments})")
        for each in unread:
            wrapper.writeline(wrapper.make_buffer_free(each))


def _list_views(node: Node) -> list[Node]:
    return [node, *(x for user in node.users if is_view(user) for x in _list_views(user))]


def _wants_padding(result: Node, length: Any) -> bool:
    """On misaligned rows, a matrix product takes several times as long."""
    views = _list_views(result)
    # Inductor would copy these, to give them the strides that they have in eager code.
    if any(x.op == "output" for x in result.users) or any(
        x in V.graph.user_visible_output_strides for x in views
    ):
        return False
    operands = [get_value(x) for x in views if any(map(is_matrix_product, x.users))]
    return any(length in convert_shape_to_inductor(each.shape[-2:]) for each in operands)


def _make_layout(value: Any, order: Sequence[int], result: Node | None) -> Any:
    shape = convert_shape_to_inductor(value.shape)
    room = list(shape)
    can_pad = config.comprehensive_padding and not (value.is_cpu and config.disable_padding_cpu)
    if can_pad and result and order and _wants_padding(result, length := shape[order[-1]]):
        room[order[-1]], _ = ir.Layout._pad_strides([length, 1], [2, length], value.dtype)
    strides = ir.FlexibleLayout.fill_ordered(room, order[::-1])
    return ir.FixedLayout(value.device, value.dtype, shape, strides)


@register_lowering(REGION, type_promotion_kind=None)  # type: ignore[untyped-decorator]
def _lower(text: str, arrays: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
    arrays = list(map(ir.ExternKernel.realize_input, arrays))
    for each in filter(ir.is_storage_and_layout, arrays):
        ir.as_storage_and_layout(each, freeze=True)
    hint = V.graph.sizevars.size_hints
    orders = choose_orders(text, [(hint(x.get_size()), hint(x.get_stride())) for x in arrays])
    node = V.graph.current_node
    results = {each.args[1]: each for each in node.users}
    layouts = [
        _make_layout(value, orders[at], results.get(at)) for at, value in enumerate(get_value(node))
    ]
    return list(map(ir.TensorBox.create, _Launch(text, arrays, numbers, layouts).results))


def find_wrapper_obstacle() -> str:
    """Return why the code that Inductor is about to write cannot launch a region, if it cannot."""
    names = [x for x in ("cpp_wrapper", "fx_wrapper", "fallback_by_default") if getattr(config, x)]
    return f"Inductor's option '{names[0]}' is set" if names else ""
