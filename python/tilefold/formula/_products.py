"""Matrix products of nodes."""

from tilefold.formula._arithmetic import convert, multiply
from tilefold.formula._extents import broadcast_dims, equate
from tilefold.formula._folds import fold
from tilefold.formula._graph import Kind, Node, broadcast, make_literal, with_zero_gradient
from tilefold.formula._views import permute, regroup
from tilefold.language._dtypes import DType, float32, widen

#: The tensor cores multiply these exactly.
HALVES = ("float16", "bfloat16")


def transpose_matrices(x: Node) -> Node:
    rank = len(x.dims)
    return permute(x, [*range(rank - 2), rank - 1, rank - 2])


def multiply_rows(a: Node, b: Node) -> Node:
    """Each row of `a` times each of `b`, which has all of its batch dimensions or none."""
    equate(a.dims[-1], b.dims[-1])
    dims = [*a.dims[:-1], b.dims[-2]]
    if a.shape[-1] == 0:
        return with_zero_gradient(broadcast(make_literal(0, float32), dims), a, b)
    return Node(Kind.DOT, float32, dims, (a, b))


def _add_products(a: Node, b: Node) -> Node:
    """They broadcast, and are summed along the last dimension."""
    terms = multiply(*(convert(each, widen(each.dtype)) for each in (a, b)))
    return fold(terms, "sum", [len(terms.dims) - 1], terms.dtype, keepdim=False)[0]


def _insert_unit(x: Node, at: int) -> Node:
    return regroup(x, [*x.dims[:at], (), *x.dims[at:]])


def matmul(a: Node, b: Node, dtype: DType) -> Node:
    """NumPy's, of operands that are first rounded to `dtype`. A narrow float gives float32."""
    shapes = f"{a.shape} and {b.shape}"
    if not (a.dims and b.dims) or a.shape[-1] != b.shape[-min(len(b.dims), 2)]:
        raise ValueError(f"a matrix product cannot take shapes {shapes}")
    a, b = convert(a, dtype), convert(b, dtype)
    if len(b.dims) == 1:
        return _add_products(a, b)
    b = transpose_matrices(b)
    if len(a.dims) == 1:
        return _add_products(a, b)
    try:
        batch = broadcast_dims([a.dims[:-2], b.dims[:-2]])
    except ValueError:
        raise ValueError(f"the batch dimensions of shapes {shapes} do not broadcast") from None
    if dtype not in HALVES:
        return _add_products(_insert_unit(a, -1), _insert_unit(b, -2))

    def spread(x: Node) -> Node:
        whole = broadcast(x, [*batch, *x.dims[-2:]])
        return x if len(x.dims) == len(whole.dims) and x.shape == whole.shape else whole

    return multiply_rows(spread(a), b if len(b.dims) == 2 else spread(b))
