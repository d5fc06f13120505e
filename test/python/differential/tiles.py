"""Random statements on slices, which the whole block runs: copies, fills, reductions and scans."""

from .draft import FLOATS, INTEGERS, get_kind
from .expressions import expression, inside, near_edge, position, subscript

SLICES = {":": 2, "a:": 2, ":b": 2, "a:b": 2, "-k:": 2, ":-k": 1, "a:a + c": 2}
COPIES = {"slices": 3, "from an origin": 3, "to an origin": 1, "overlapping": 2, "element": 1}
_REDUCIBLE = INTEGERS + FLOATS[:4]


def _span(draft, scope, extent):
    a, b = (near_edge(draft, scope, extent) for _ in range(2))
    k = draft.choice([position(draft, scope), "1", "2", "8"])
    forms = {"a:": f"{a}:", ":b": f":{b}", "a:b": f"{a}:{b}", "-k:": f"-{k}:", ":-k": f":-{k}"}
    forms["a:a + c"] = f"{a}:{a} + {draft.randint(2, 5)}"
    return forms.get(draft.pick("slice", SLICES), ":")


def _items(draft, scope, array, rank):
    """Slices `rank` of the array's dimensions, mostly the last, and has an index for the rest."""
    dims = range(len(array.extents))
    sliced = dims[-rank:] if draft.chance(0.8) else dims[:rank]
    return [
        (_span if dim in sliced else inside)(draft, scope, extent)
        for dim, extent in enumerate(array.extents)
    ]


def _slice(draft, scope, array, rank):
    return array.at(*_items(draft, scope, array, rank))


def _choose_source(draft, dtypes=None):
    """Floats that are summed come from the tame inputs."""

    def fits(array):
        if dtypes and (array.dtype not in dtypes or (array.is_float and array not in draft.tame)):
            return False
        return array.scope != "local"

    return draft.choice(list(filter(fits, draft.list_readable())))


def _pad(draft):
    if draft.chance(0.3):
        return ""
    draft.note("copy", "pad")
    return f", pad={draft.choice(['-1', '-1', '7', '300', '0.5', list(draft.case.scalars)[-1]])}"


def copy(draft, scope):
    source = _choose_source(draft)
    rank = draft.randint(1, len(source.extents))
    form = draft.pick("copy", COPIES)
    dtype = draft.choice([source.dtype, draft.dtype(), draft.dtype(), "float32"])
    dest = draft.add_destination(dtype, ["m", draft.extent()][-rank:])
    if form == "overlapping":
        rank = len(dest.extents)
        first = f"T.copy({source.at(*['0'] * len(source.extents))}, {dest.whole()})"
        return [first, f"{_slice(draft, scope, dest, rank)} = {_slice(draft, scope, dest, rank)}"]
    if form == "element":
        operands = subscript(draft, scope, source), subscript(draft, scope, dest)
    elif form == "from an origin":
        operands = subscript(draft, scope, source), dest.whole()
    elif form == "to an origin":
        spans = [_span(draft, scope, extent) for extent in source.extents[-rank:]]
        rows = [inside(draft, scope, extent) for extent in source.extents[:-rank]]
        operands = source.at(*rows, *spans), subscript(draft, scope, dest)
    else:
        target = dest.whole() if draft.chance(0.5) else _slice(draft, scope, dest, rank)
        operands = _slice(draft, scope, source, rank), target
    return [f"T.copy({', '.join(operands)}{_pad(draft)})"]


def fill(draft, scope):
    dest = draft.add_destination(draft.dtype(), ["m", draft.extent()][draft.randint(0, 1) :])
    place = _slice(draft, scope, dest, draft.randint(1, len(dest.extents)))
    value = expression(draft, scope, get_kind(dest.dtype), 1)
    return [draft.choice([f"T.fill({place}, {value})", f"{place} = {value}"])]


def _result_type(draft, source, kind):
    if kind != "sum" or draft.chance(0.5):
        return source.dtype
    return draft.choice(FLOATS[:2] if source.is_float else INTEGERS)


def reduce(draft, scope):
    source = _choose_source(draft, _REDUCIBLE)
    bitwise = [] if source.is_float else ["bitand", "bitor", "bitxor"]
    kind = draft.choice(["sum"] * 5 + ["max", "min"] + bitwise)
    dtype, rank = _result_type(draft, source, kind), len(source.extents)
    options = ", clear=False" * draft.chance(0.3)
    if rank == 2 and source.scope == "global" and draft.chance(0.4):
        draft.note("tile", "reduction of rows or columns")
        dim = draft.randint(0, 1)
        items = [_span(draft, scope, extent) for extent in source.extents]
        items[1 - dim] = ":"
        extents = ["m"] * (not source.is_by_block and draft.chance(0.5)) + [source.extents[1 - dim]]
        rows = [inside(draft, scope, extent) for extent in extents[:-1]]
        out = draft.add_output(dtype, extents).at(*rows, ":")
        return [f"T.reduce_{kind}({source.at(*items)}, {out}, dim={dim - 2}{options})"]
    items = _items(draft, scope, source, 1)
    options = ", dim=-2" * (":" not in items[-1]) + options
    dest = draft.add_destination(dtype, [draft.choice(["1", "4", "m"])])
    out = dest.at(inside(draft, scope, dest.extents[0]))
    return [f"T.reduce_{kind}({source.at(*items)}, {out}{options})"]


def scan(draft, scope):
    source = _choose_source(draft, _REDUCIBLE)
    kind, rank = draft.choice(["sum", "sum", "max", "min"]), draft.randint(1, len(source.extents))
    items = _items(draft, scope, source, rank)
    if source.scope == "global" and draft.chance(0.7):
        dest = draft.add_output(_result_type(draft, source, kind), source.extents)
        lines, operands = [], [source.at(*items), dest.at(*items)]
    else:
        draft.note("tile", "scan in place")
        dest = draft.add_destination(source.dtype, source.extents)
        first = source.at(*["0"] * len(source.extents))
        lines, operands = [f"T.copy({first}, {dest.whole()})"], [dest.at(*items)]
    if rank == 2 or draft.chance(0.4):
        dims = [dim - len(items) for dim, item in enumerate(items) if ":" in item]
        operands.append(f"dim={draft.choice(dims)}")
    else:
        draft.note("tile", "scan with the default dim")
    operands += [f"{option}=True" for option in ("reverse", "exclusive") if draft.chance(0.3)]
    return [*lines, f"T.cum{kind}({', '.join(operands)})"]
