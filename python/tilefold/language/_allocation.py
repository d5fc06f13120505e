"""Buffers that a kernel allocates."""

import math
from typing import Any

from tilefold.language._buffers import Buffer
from tilefold.language._builder import Builder, get_kernel_builder, get_launch_builder
from tilefold.language._diagnostics import error, unsupported
from tilefold.language._dtypes import DType, index_type
from tilefold.language._indices import read_shape, to_static, to_term
from tilefold.language._memory import Ref, Space, allocate
from tilefold.language._pairs import PairBuffer, PairType
from tilefold.language._scalars import Index, Scalar, hold_as
from tilefold.language._views import Reshaped

#: By TileLang's name for the scope.
_SPACES: dict[str, Space] = {
    "shared": "shared",
    "shared.dyn": "shared",
    "local": "local",
    "local.var": "local",
    "local.fragment": "fragment",
}


def _allocate(construct: str, shape: Any, dtype: object, scope: str) -> Buffer:
    builder = get_launch_builder(construct)
    if scope not in _SPACES:
        raise unsupported(f"the scope {scope!r}")
    extents = [to_static(extent, f"the shape of a {construct}") for extent in read_shape(shape)]
    return allocate(builder, Buffer(extents, DType(dtype), _SPACES[scope]))


def _allocate_any(construct: str, shape: Any, dtype: object, scope: str) -> Any:
    """Also takes a type of pairs."""
    if isinstance(dtype, PairType):
        return PairBuffer(_allocate(construct, (*read_shape(shape), 2), dtype.element, scope))
    return _allocate(construct, shape, dtype, scope)


def alloc_fragment(shape: Any, dtype: object, scope: str = "local.fragment") -> Buffer:
    """Allocate a tile that is spread over the registers of the block."""
    return _allocate("T.alloc_fragment", shape, dtype, scope)


def alloc_shared(shape: Any, dtype: object, scope: str = "shared.dyn") -> Any:
    """Allocate a buffer in the block's shared memory."""
    return _allocate_any("T.alloc_shared", shape, dtype, scope)


def alloc_local(shape: Any, dtype: object, scope: str = "local") -> Any:
    """Allocate a buffer of which each thread has its own."""
    return _allocate_any("T.alloc_local", shape, dtype, scope)


def allocate_workspace(
    builder: Builder, count: Index, dtype: DType, name: str | None = None, is_zeroed: bool = False
) -> Buffer:
    flat = Buffer([count], dtype, "global")
    # Its type has no static extent.
    flat.extents, flat.name = (hold_as(count, index_type),), name
    parts = ["tile.workspace ", to_term(count), " zeroed" * is_zeroed, " : ", flat.get_type()]
    builder.define(flat, builder.compute(*parts, block=builder.root))
    return flat


def alloc_global(shape: Any, dtype: object, scope: str = "global") -> Buffer:
    """Allocate global memory that lasts for one call, so that its launches can share it."""
    builder = get_kernel_builder("T.alloc_global")
    if builder.block is not builder.root:
        raise error("T.alloc_global must be outside T.Kernel")
    if scope != "global":
        raise unsupported(f"the scope {scope!r}")
    extents = read_shape(shape)
    return Reshaped(allocate_workspace(builder, math.prod(extents), DType(dtype)), extents)


def alloc_var(dtype: object, *args: Any, scope: str = "local.var", init: Scalar = None) -> Ref:
    """Allocate a variable of which each thread has its own. It starts as `init`, or as 0."""
    scopes = [argument for argument in args if isinstance(argument, str)] or [scope]
    values = [value for value in (*args, init) if not isinstance(value, str | None)] or [0]
    if len(scopes) > 1 or len(values) > 1:
        raise error("T.alloc_var takes a type, then at most one initial value and one scope")
    variable = Ref(_allocate("T.alloc_var", 1, dtype, scopes[0]), (0,))
    variable.write(values[0])
    return variable
