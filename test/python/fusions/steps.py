"""The steps of a formula. Each adds a few lines, from a variable `x`, and gives its last."""

import numpy as np

from generator.elements import ELEMENTS

from .draft import require
from .operands import (
    cast,
    pick_array_partner,
    pick_condition,
    pick_dim,
    pick_dims,
    pick_partner,
    to_float,
    to_number,
)
from .ragged_model import WITH_LENGTHS

#: Each keeps its argument within the function's domain.
FUNCTIONS = {
    "exp": "ops.exp(ops.minimum({}, 8))",
    "log": "ops.log(ops.abs({}) + 1.5)",
    "sqrt": "ops.sqrt(ops.abs({}))",
    "rsqrt": "ops.rsqrt(ops.abs({}) + 0.25)",
    "tanh": "ops.tanh({})",
    "sigmoid": "ops.sigmoid({})",
    "erf": "ops.erf({})",
    "abs": "ops.abs({})",
    "negative": "-{}",
    "clip": "ops.clip({}, -1, 2.5)",
}
ARITHMETIC = {
    "+": "{} + {}",
    "-": "{} - {}",
    "*": "{} * {}",
    "maximum": "ops.maximum({}, {})",
    "minimum": "ops.minimum({}, {})",
}
BITWISE = {"&": "{} & {}", "|": "{} | {}", "^": "{} ^ {}"}
REDUCTIONS = {
    **{"sum": 8, "amax": 4, "mean": 4, "amin": 1, "argmax": 1, "argmin": 1, "prod": 1, "any": 1},
    **{"all": 1, "logsumexp": 1, "var": 1, "std": 1, "l1_norm": 1, "l2_norm": 1, "sum_square": 1},
}
SCANS = {"cumsum": 5, "cumprod": 1, "cummax": 1, "cummin": 1, "logcumsumexp": 1}
_OF_FLOATS = {"mean", "var", "std", "logsumexp", "l2_norm", "logcumsumexp"}
_OF_SOMETHING = {"amax", "amin", "argmax", "argmin"}


def function(draft, x):
    name = draft.reach("function", draft.pick(list(FUNCTIONS)))
    # The reference takes it one element at a time.
    require(name != "erf" or draft.values[x].size < 10_000)
    return draft.let(FUNCTIONS[name].format(to_float(draft, x)))


def arithmetic(draft, x):
    element = draft.values[x].element
    if element.is_float and draft.chance(0.15):
        draft.reach("operator", "/")
        return draft.let(f"{x} / (ops.abs({pick_array_partner(draft, x)}) + 0.5)")
    forms = BITWISE if element.is_bool else ARITHMETIC | ({} if element.is_float else BITWISE)
    operands = [x, pick_partner(draft, x)]
    draft.random.shuffle(operands)
    return draft.let(forms[draft.reach("operator", draft.pick(list(forms)))].format(*operands))


def outer(draft, x):
    """Both operands are broadcast."""
    x = to_number(draft, x)
    value = draft.values[x]
    require(value.ndim in (1, 2, 3))
    shape = (draft.pick([2, 5, 33, 300]), *[1] * draft.random.randint(0, value.ndim))
    spread = f"{x}[{':, ' * (value.ndim - len(shape) + 1)}None]"
    form = draft.pick(list(ARITHMETIC.values()))
    require(value.size * shape[0] <= draft.limit)
    return draft.let(form.format(spread, draft.draw_array(shape, value.element)))


def where(draft, x):
    return draft.let(f"ops.where({pick_condition(draft, x)}, {x}, {pick_partner(draft, x)})")


def compare(draft, x):
    condition = pick_condition(draft, x)
    return draft.let(f"~{condition}")


def astype(draft, x):
    to = draft.pick(list(ELEMENTS.values())) if draft.chance(0.5) else draft.draw_float_type()
    return cast(draft, x, to)


def transpose(draft, x):
    rank = draft.values[x].ndim
    require(rank > 1)
    order = draft.random.sample(range(rank), rank)
    return draft.let_view(f"{x}.T" if rank == 2 else f"{x}.transpose{tuple(order)}")


def _draw_slice(draft, extent):
    if extent == 0 or draft.chance(0.5):
        return ":"
    start = draft.pick([0, 1, extent // 2, draft.random.randrange(extent)]) % extent
    if draft.chance(0.15):
        return str(start)
    stop = draft.pick(["", "", -1, draft.random.randint(start + 1, extent)])
    return f"{start or ''}:{stop}{draft.pick(['', '', '', ':2', ':3'])}"


def slicing(draft, x):
    parts = [_draw_slice(draft, extent) for extent in draft.values[x].shape]
    if draft.chance(0.2):
        parts.insert(draft.random.randint(0, len(parts)), "None")
    require(set(parts) - {":"} and len(parts) < 6)
    return draft.let_view(f"{x}[{', '.join(parts)}]")


def reshape(draft, x):
    """Splits a dimension, merges two, or does both, which no strides can express."""
    shape = list(draft.values[x].shape)
    require(shape and 0 not in shape)
    if len(shape) > 1 and draft.chance(0.6):
        dim = draft.random.randrange(len(shape) - 1)
        shape[dim : dim + 2] = [shape[dim] * shape[dim + 1]]
    if len(shape) == draft.values[x].ndim or draft.chance(0.3):
        dim = draft.random.randrange(len(shape))
        factor = draft.pick([n for n in range(2, 129) if shape[dim] % n == 0])
        shape[dim : dim + 1] = draft.random.sample([factor, shape[dim] // factor], 2)
    require(len(shape) < 6)
    if draft.chance(0.5):
        shape[draft.random.randrange(len(shape))] = -1
    return draft.let_view(f"{x}.reshape({', '.join(map(str, shape))})")


def gather(draft, x):
    dim, shape = pick_dim(draft, x), list(draft.values[x].shape)
    require(shape[dim] > 0)
    if draft.chance(0.25):
        indices = draft.let(f"ops.argmax({pick_like(draft, x)}, {dim}, keepdim=True)")
    else:
        count, shape[dim] = shape[dim], draft.pick([1, 1, 3, shape[dim]])
        indices = draft.draw_indices(shape, count, draft.pick([np.int64, np.int32]))
    return draft.let(f"ops.take_along_axis({x}, {indices}, {dim})")


def pick_like(draft, x):
    shape = draft.values[x].shape
    return draft.pick([name for name, each in draft.values.items() if each.shape == shape])


def iota(draft, x):
    require(draft.values[x].ndim > 0)
    bound = draft.random.randint(0, draft.values[x].shape[-1])
    condition = f"ops.arange({x}.shape[-1]) < {bound}"
    return draft.let(f"ops.where({condition}, {x}, {pick_partner(draft, x)})")


def _prepare(draft, x, kind):
    if kind in _OF_FLOATS:
        return to_float(draft, x)
    if kind in ("any", "all") and draft.chance(0.7):
        # Few elements decide it.
        return draft.let(f"{to_number(draft, x)} {'>' if kind == 'any' else '<'} 2")
    if kind in ("prod", "cumprod") and draft.values[x].element.is_float:
        # So near to 1 that no product overflows.
        return draft.let(f"1 + ops.tanh({x}) / {max(draft.values[x].size // 16, 2)}")
    return x


def reduce(draft, x, keepdim=None, dims=...):
    kind = draft.reach("reduction", draft.pick(REDUCTIONS))
    x = _prepare(draft, x, kind)
    dims = pick_dims(draft, x) if dims is ... else dims
    is_position = kind.startswith("arg")
    require(kind not in _OF_SOMETHING or draft.values[x].size)
    require(not (is_position and isinstance(dims, tuple)))
    keepdim = draft.chance(0.5) if keepdim is None else keepdim
    return draft.let(f"ops.{kind}({x}, {dims}{', keepdim=True' * keepdim})")


def reduce_and_use(draft, x):
    x = to_number(draft, x)
    result = reduce(draft, x, keepdim=True)
    if draft.values[result].element != draft.values[x].element:
        result = cast(draft, result, draft.values[x].element)
    return draft.let(draft.pick(list(ARITHMETIC.values())).format(x, result))


def scan(draft, x):
    kind = draft.reach("scan", draft.pick(SCANS))
    x = _prepare(draft, x, kind)
    options = [each for each in ("reverse", "exclusive") if draft.chance(0.25)]
    text = "".join(f", {draft.reach('scan', each)}=True" for each in options)
    part = draft.pick(["[0]", "[0]", "[1]"]) if kind in ("cummax", "cummin") else ""
    return draft.let(f"ops.{kind}({x}, {pick_dim(draft, x)}{text}){part}")


def rows_and_columns(draft, x):
    """As in the backward pass of a norm."""
    x = to_float(draft, x)
    rank = draft.values[x].ndim
    require(rank > 1)
    dy = draft.draw_array(draft.values[x].shape, draft.values[x].element)
    normal = draft.let(f"{x} * ops.rsqrt(ops.mean({x} * {x}, -1, keepdim=True) + 0.01)")
    columns = tuple(range(rank - 1))
    draft.let(f"ops.sum({dy} * {normal}, {columns})")
    if draft.chance(0.5):
        reduce(draft, dy, dims=columns if rank > 2 else 0)
    return draft.let(f"{dy} - {normal} * ops.mean({dy} * {normal}, -1, keepdim=True)")


def _write_log_softmax(draft, x, dim):
    if draft.chance(0.5):
        return draft.let(f"ops.log_softmax({x}, {dim})")
    shifted = draft.let(f"{x} - ops.amax({x}, {dim}, keepdim=True)")
    return draft.let(f"{shifted} - ops.log(ops.sum(ops.exp({shifted}), {dim}, keepdim=True))")


def _pick_logits(draft, x):
    require(draft.values[x].size)
    return to_float(draft, x), pick_dim(draft, x)


def softmax(draft, x):
    x, dim = _pick_logits(draft, x)
    if draft.chance(0.3):
        x = draft.let(f"ops.where({pick_condition(draft, x)}, {x}, -math.inf)")
        require(draft.values[x].size)
    if draft.chance(0.5):
        return draft.let(f"ops.softmax({x}, {dim})")
    powers = draft.let(f"ops.exp({x} - ops.amax({x}, {dim}, keepdim=True))")
    weighted = f"{powers} * {pick_partner(draft, x)}" if draft.chance(0.4) else powers
    if draft.chance(0.3):
        return draft.let(f"ops.sum({weighted}, {dim}) / ops.sum({powers}, {dim})")
    return draft.let(f"{weighted} / ops.sum({powers}, {dim}, keepdim=True)")


def entropy(draft, x):
    x, dim = _pick_logits(draft, x)
    logp = _write_log_softmax(draft, x, dim)
    return draft.let(f"-ops.sum(ops.exp({logp}) * {logp}, {dim})")


def divergence(draft, x):
    x, dim = _pick_logits(draft, x)
    other = draft.draw_array(draft.values[x].shape, draft.values[x].element)
    logp, logq = (_write_log_softmax(draft, each, dim) for each in (x, other))
    return draft.let(f"ops.sum(ops.exp({logp}) * ({logp} - {logq}), {dim})")


def cross_entropy(draft, x):
    require(draft.values[x].ndim == 2 and draft.values[x].size)
    rows, classes = draft.values[x].shape
    target = draft.draw_indices((rows,), classes, ignored=-100)
    reduction = draft.pick(["none", "sum", "mean"])
    return draft.let(f'ops.cross_entropy({to_float(draft, x)}, {target}, reduction="{reduction}")')


def variance(draft, x):
    x = to_float(draft, x)
    dims = pick_dims(draft, x)
    centred = draft.let(f"{x} - ops.mean({x}, {dims}, keepdim=True)")
    kind = draft.pick(["sum", "mean"])
    spread = draft.let(f"ops.{kind}({centred} * {centred}, {dims}, keepdim=True)")
    return spread if draft.chance(0.4) else draft.let(f"{centred} * ops.rsqrt({spread} + 0.01)")


def scaled_sum(draft, x):
    """It divides first, which keeps every term and the sum in range."""
    x, dim = _pick_logits(draft, x)
    shares = draft.let(f"ops.abs({x}) / ops.amax(ops.abs({x}), {dim}, keepdim=True)")
    factor = draft.pick(["", f" * {shares}", f" * ops.abs({x})"])
    return draft.let(f"ops.sum({shares}{factor}, {dim})")


def norm(draft, x):
    x = to_float(draft, x)
    value = draft.values[x]
    require(value.ndim > 0 and value.size)
    name, most = draft.pick([("rms_norm", 1), ("layer_norm", 2)])
    count = draft.random.randint(0, most)
    parameters = [draft.draw_array(value.shape[-1:], value.element) for _ in range(count)]
    return draft.let(f"ops.{name}({', '.join([x, *parameters])}, eps=0.01)")


def group_norm(draft, x):
    x = to_float(draft, x)
    value = draft.values[x]
    require(value.ndim > 1 and value.size)
    groups = draft.pick([n for n in range(1, 33) if value.shape[1] % n == 0])
    weight, bias = (draft.draw_array(value.shape[1:2], value.element) for _ in range(2))
    return draft.let(f"ops.group_norm({x}, {groups}, {weight}, {bias}, eps=0.01)")


def _pick_segments(draft, x):
    require(draft.values[x].size)
    dim = pick_dim(draft, x)
    return dim, draft.draw_offsets(draft.values[x].shape[dim])


def segment_reduce(draft, x):
    dim, offsets = _pick_segments(draft, x)
    for _ in range(draft.pick([1, 1, 2])):
        kind = draft.pick(REDUCTIONS)
        result = draft.let(
            f'ops.segment_reduce({_prepare(draft, x, kind)}, {offsets}, "{kind}", dim={dim})'
        )
    return result


def segment_scan(draft, x):
    kind, (dim, offsets) = draft.pick(SCANS), _pick_segments(draft, x)
    text = "".join(f", {each}=True" for each in ("reverse", "exclusive") if draft.chance(0.3))
    part = draft.pick(["[0]", "[0]", "[1]"]) if kind in ("cummax", "cummin") else ""
    return draft.let(
        f"ops.{kind}({_prepare(draft, x, kind)}, {dim}{text}, offsets={offsets}){part}"
    )


def segment_softmax(draft, x):
    dim, offsets = _pick_segments(draft, x)
    return draft.let(f"ops.segment_softmax({to_float(draft, x)}, {offsets}, dim={dim})")


def with_lengths(draft, x):
    kind, dim, shape = draft.pick(WITH_LENGTHS), pick_dim(draft, x), list(draft.values[x].shape)
    require(draft.values[x].size)
    length = shape.pop(dim)
    lengths, keepdim = draft.draw_counts(shape, 0, length), draft.chance(0.5)
    return draft.let(f"ops.{kind}({_prepare(draft, x, kind)}, {dim}, {keepdim}, lengths={lengths})")


def recurrence(draft, x):
    x, dim = _pick_logits(draft, x)
    require(draft.values[x].shape[dim] < 30_000)
    factors = draft.let(f"0.9 * ops.tanh({pick_array_partner(draft, x, draft.values[x].element)})")
    require(draft.values[factors].ndim <= draft.values[x].ndim)
    options = ", reverse=True" * draft.chance(0.4)
    if draft.chance(0.4):
        length = np.broadcast_shapes(draft.values[x].shape, draft.values[factors].shape)[dim]
        options += f", offsets={draft.draw_offsets(length)}"
    elif draft.chance(0.4):
        options += ", initial=0.5"
    return draft.let(f"ops.linear_recurrence({factors}, {x}, {dim}{options})")


def select(draft, x):
    dim, is_descending = pick_dim(draft, x), draft.chance(0.6)
    length = draft.values[x].shape[dim]
    k = min(draft.pick([1, 2, 8, 50, 700, 3000]), length)
    call = f"sort({x}, " if draft.chance(0.5) else f"topk({x}, {k}, "
    return draft.let_pair(f"ops.{call}{dim}, {is_descending})")


def _pick_distributions(draft, x):
    x = to_float(draft, x)
    value = draft.values[x]
    require(value.ndim and value.size and value.size < 100 * value.shape[-1])
    require(np.all(np.abs(value.magnitude) < 40))
    return x, value.shape[:-1]


def top_p_mask(draft, x):
    x, rows = _pick_distributions(draft, x)
    return draft.let(
        f"ops.top_p_mask({x}, {draft.draw_shares(rows) if draft.chance(0.5) else 0.77})"
    )


def sample(draft, x):
    x, rows = _pick_distributions(draft, x)
    options = {
        "temperature": lambda: f"{draft.draw_shares(rows)} + 1",
        "top_k": lambda: draft.draw_counts(rows, 1, draft.values[x].shape[-1]),
        "top_p": lambda: draft.draw_shares(rows),
    }
    text = "".join(f", {name}={draw()}" for name, draw in options.items() if draft.chance(0.5))
    return draft.let(f"ops.sample({x}, {draft.draw_shares(rows)}{text})")


def product(draft, x):
    """Either operand may be computed, transposed or batched. Most often a reduction follows."""
    shape = draft.values[x].shape
    require(len(shape) in (2, 3, 4) and draft.values[x].size < 20_000)
    element = ELEMENTS[draft.reach("product", draft.pick({"bf16": 4, "f16": 4, "f32": 1}))]
    own, is_left = cast(draft, x, element), draft.chance(0.7)
    other = [shape[-1 if is_left else -2], draft.pick([1, 3, 8, 16, 40, 64, 136, 300])]
    batch = [draft.pick([1, n, n]) for n in shape[:-2]] if draft.chance(0.4) else []
    is_transposed = draft.chance(0.5)
    partner = draft.draw_array((*batch, *other[:: 1 if is_left != is_transposed else -1]), element)
    if is_transposed:
        order = (*range(len(batch)), len(batch) + 1, len(batch))
        partner = draft.let_view(f"{partner}.transpose{order}")
    result = draft.let("ops.matmul({}, {})".format(*[own, partner][:: 1 if is_left else -1]))
    if draft.chance(0.3):
        return result
    draft.reach("product", "epilogue")
    return draft.pick([reduce, reduce, reduce_and_use, softmax, cross_entropy])(draft, result)


REDUCING_STEPS = {
    **{segment_reduce: 5, segment_scan: 3, segment_softmax: 1, with_lengths: 2, recurrence: 3},
    **{select: 7, top_p_mask: 2, sample: 2},
    **{reduce: 9, reduce_and_use: 7, scan: 7, rows_and_columns: 3, softmax: 3, entropy: 1},
    **{divergence: 1, cross_entropy: 1, variance: 3, norm: 2, group_norm: 1, scaled_sum: 2},
}
#: A large array is there for the strategies that only these have. Two are a selection's alone.
LARGE_STEPS = REDUCING_STEPS | {select: 20}
STEPS = {
    **{function: 6, arithmetic: 12, where: 3, compare: 1, astype: 3, gather: 3, iota: 1},
    **{transpose: 3, slicing: 4, reshape: 4, outer: 2, product: 8},
    **REDUCING_STEPS,
}
