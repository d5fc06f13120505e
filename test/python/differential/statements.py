"""Random statements. Each gives its lines, and the scope of what follows it."""

import math

from . import tiles
from .case import EXPLICIT, indent
from .draft import INTEGERS, get_kind
from .expressions import (
    cast,
    condition,
    expression,
    integer,
    load,
    near_edge,
    own_place,
    position,
    small_integer,
    subscript,
)

_MOST_DEPTH = 3
_MOST_TRIPS = 40
_MOST_OUTPUTS = 6
LOOPS = {
    **{"T.serial": 3, "range": 2, "downwards": 3, "run-time start": 3, "run-time count": 2},
    **{"T.unroll": 6, "run-time step": 1, "T.grid": 1, "tuple": 1},
}
HOLDERS = {"name": 5, "list": 2, "dictionary": 1, "attribute": 1}
UPDATES = {"+": 5, "-": 2, "*": 1, "&": 1, "|": 1, "^": 1, "max": 2, "min": 2, "atomic": 1}
GROUPS = {"one": 2, "an index": 2, "j // c": 2, "j % c": 1, "j & 3": 1, "i + j": 1, "data": 3}
THREADS = {"store": 2, "branch": 2, "first lane": 2, "macro": 2}


def _kind(draft):
    return draft.choices(["int", "float", "bool"], [14, 6, 1])[0]


def _value(draft, scope, kind):
    scope = scope.but(prefers_indices=draft.chance(0.3))
    return expression(draft, scope, kind, draft.choice([1, 2, 2, 3]))


def _new_place(draft, scope, kind):
    """An element of a new buffer, which mostly has room for all of a value's bits."""
    widest = {"int": "int64", "float": "float64", "bool": "int8"}[kind]
    dtype = widest if draft.chance(0.7) else draft.dtype()
    if scope.own:
        extents = [extent for _, extent in scope.own]
        return own_place(draft, scope, draft.add_destination(dtype, extents)), get_kind(dtype)
    array = draft.add_output(dtype, [draft.extent()])
    if draft.chance(0.4):
        return subscript(draft, scope, array, 1), get_kind(dtype)
    return array.at(f"{position(draft, scope)} % {array.extents[0]}"), get_kind(dtype)


def _assign(draft, scope, target, target_kind, kind):
    value = _value(draft, scope, kind)
    # In a loop, a plain store would hide what the earlier iterations computed.
    if draft.chance(0.4):
        return f"{target} = {value}"
    is_bitwise = "float" not in (kind, target_kind) and draft.chance(0.2)
    return f"{target} {draft.choice('^|' if is_bitwise else '+++-*')}= {value}"


def _store(draft, scope):
    kind = _kind(draft)
    if scope.level == "block" and draft.outputs and draft.chance(0.25):
        array = draft.choice(draft.outputs)
        target = subscript(draft, scope, array, 1), get_kind(array.dtype)
    else:
        target = _new_place(draft, scope, kind)
    return [_assign(draft, scope, *target, kind)], scope


def _bind(draft, scope):
    name, kind = draft.name("a"), _kind(draft)
    if draft.chance(0.25):
        draft.note("statement", "named subscript")
        value = near_edge(draft, scope, f"{draft.inputs[0].name}.shape[-1]")
        value = draft.choice([f"T.int32({value})", f"-{position(draft, scope)}"])
        return [f"{name} = {value}"], scope.plus(positions=[name])
    if draft.chance(0.5):
        draft.note("statement", "annotated assignment")
        line = f"{name}: T.{draft.dtype(kind)} = {_value(draft, scope, _kind(draft))}"
    else:
        line = f"{name} = {_value(draft, scope, kind)}"
    return [line], scope.plus(values=[(name, kind)])


def _declare(draft, scope):
    name, kind = draft.name("v"), _kind(draft)

    def allocate():
        return f'T.alloc_var("{draft.dtype(kind)}", {expression(draft, scope, kind, 0)})'

    match draft.pick("variable", HOLDERS):
        case "name":
            value, places = allocate(), [name]
        case "list":
            value, places = f"[{allocate()}, {allocate()}]", [f"{name}[0]", f"{name}[-1]"]
        case "dictionary":
            value, places = f'{{"total": {allocate()}}}', [f'{name}["total"]']
        case "attribute":
            value, places = f"SimpleNamespace(total={allocate()})", [f"{name}.total"]
    pairs = [(place, kind) for place in places]
    return [f"{name} = {value}"], scope.plus(values=pairs, variables=pairs)


def _set_variable(draft, scope):
    target, kind = draft.choice(scope.variables[-3:])
    return [_assign(draft, scope, target, kind, draft.choice([kind, kind, "int"]))], scope


def _swap(draft, scope):
    """Both values are read before either is stored."""
    if scope.variables and draft.chance(0.6):
        first, second = (draft.choice(scope.variables)[0] for _ in range(2))
    elif scope.level == "block":
        array = draft.add_destination(draft.dtype(), [draft.extent()])
        first, second = (subscript(draft, scope, array) for _ in range(2))
    else:
        first, second = (_new_place(draft, scope, "int")[0] for _ in range(2))
    return [f"{first}, {second} = {second}, {first} + {integer(draft, scope, 1)}"], scope


def _branch(draft, scope):
    inner = scope.but(depth=scope.depth + 1)
    lines = [f"if {condition(draft, scope, 2)}:", *indent(block(draft, inner))]
    if draft.chance(0.15):
        lines += [f"elif {condition(draft, scope, 1)}:", *indent(block(draft, inner, 1))]
    if draft.chance(0.4):
        lines += ["else:", *indent(block(draft, inner, 1))]
    return lines, scope


def _jump(draft, scope):
    jump = draft.choice(scope.jumps)
    draft.note("statement", jump)
    before = _store(draft, scope)[0] if draft.chance(0.2) else []
    return [f"if {condition(draft, scope, 1)}:", *indent([*before, jump])], scope


def _draw_iterable(draft, scope, form):
    """Gives its text, and about how many trips it has."""
    n, step = draft.case.sizes["n"], draft.choice([1, 1, 2, 3])
    stop, trips = ("n", n) if scope.trips * n <= _MOST_TRIPS else ("3", 3)
    start = draft.choice([*list(draft.case.scalars)[:2], small_integer(draft, scope)])
    match form:
        case "T.serial" | "range":
            bounds = draft.choice([stop, stop, f"-2, {stop}", f"1, {stop} + 2, {step}", "-3, 0"])
            return f"{form}({bounds})", trips
        case "downwards":
            first = draft.choice([f"{stop} - 1", stop, f"{start} + 2", "-1"])
            return f"T.serial({first}, {draft.choice([-1, -1, 0, -3])}, -{step})", trips
        case "run-time start":
            bounds = draft.choice([stop, f"{start} + 3", f"{stop}, {step}"])
            return f"{draft.choice(['T.serial', 'range'])}({start}, {bounds})", trips
        case "run-time step":
            step = f"{small_integer(draft, scope)} + 1"
            bounds = draft.choice([f"{start}, {stop}, {step}", f"{stop}, {start}, -({step})"])
            return f"T.serial({bounds})", trips
        case "run-time count":
            value = integer(draft, scope.but(allows_effects=False), 1)
            count = draft.choice([f"{value} % 5", f"T.ceildiv(T.int32({value}), {2**29})"])
            return f"T.serial({count})", 3
    bounds = draft.choice(["1", "2", "3", "4", "-1, 2", "2, -1, -1", "0, 5, 2", "3, -3, -2", "0"])
    bounds = draft.choice(["-2, 0", "-1, -4, -1"]) if draft.chance(0.1) else bounds
    return f"T.unroll({bounds}, {EXPLICIT})", 3


def _loop(draft, scope):
    form, names = draft.pick("loop", LOOPS), [draft.name("i")]
    # A run-time condition cannot leave a loop that runs at compile time.
    jumps = () if form in ("T.unroll", "T.grid", "tuple") else ("break", "continue")
    if form == "tuple":
        # Its items are Python's numbers, which must meet a typed value to be positions.
        shifted = draft.name("a")
        inner = scope.enter_loop([shifted], 2, jumps)
        first = f"{shifted} = {names[0]} {draft.choice('+-*')} {position(draft, scope)}"
        head = f"for {names[0]} in {draft.choice(['(0, 1)', '(-1, 2)', '[-2, 0]'])}:"
        return [head, *indent([first, *block(draft, inner, 2)])], scope
    if form == "T.grid":
        names.append(draft.name("i"))
        iterable, trips = "T.grid(m, 2)", 2 * draft.case.sizes["m"]
    else:
        iterable, trips = _draw_iterable(draft, scope, form)
    body = block(draft, scope.enter_loop(names, trips, jumps), 2 if form == "T.unroll" else 3)
    return [f"for {', '.join(names)} in {iterable}:", *indent(body)], scope


def _while(draft, scope):
    counter = draft.name("w")
    lines = [f'{counter} = T.alloc_var("{draft.choice(["int8", "int32", "int64"])}")']
    inner = scope.enter_loop([counter], 4, ("break", "continue"))
    test, body = f"{counter} < {draft.randint(1, 5)}", [f"{counter} += 1"]
    if draft.chance(0.4):
        test += f" and {condition(draft, inner, 1)}"
    if draft.chance(0.25):
        test, body = "True", [f"if not ({test}):", "    break", *body]
    return [*lines, f"while {test}:", *indent(body + block(draft, inner))], scope


def _call_macro(draft, scope):
    name, kind = draft.name("macro"), _kind(draft)
    value, where = draft.name("p"), draft.name("p")
    parameters = [value, where]
    if draft.chance(0.3):
        draft.note("statement", "annotated parameter")
        parameters[0] += f": T.{draft.dtype(kind)}"
    arguments = [_value(draft, scope, kind), f"T.int32({near_edge(draft, scope, 'n')})"]
    inner = scope.plus(values=[(value, kind)], positions=[where])
    inner = inner.but(depth=scope.depth + 1, jumps=())
    if draft.chance(0.5):
        draft.note("statement", "T.Ref of an element")
        place, place_kind = _new_place(draft, scope, kind)
        parameters.append(draft.name("r"))
        arguments.append(place)
        inner = inner.plus(variables=[(parameters[-1], place_kind)])
    body = block(draft, inner)
    if returns := draft.chance(0.4):
        body.append(f"return {_value(draft, inner, kind)}")
    free = draft.define(name, parameters, body, [text for text, _ in inner.variables])
    if any(text in free for text, _ in scope.variables):
        draft.note("statement", "T.Ref of a variable")
    call = f"{name}({', '.join(arguments + free)})"
    if not returns:
        return [call], scope
    result = draft.name("a")
    return [f"{result} = {call}"], scope.plus(values=[(result, kind)])


def _group(draft, scope):
    """Gives an index that several iterations share, and the extent of what it indexes."""
    (i, rows), (j, columns) = scope.own[0], scope.own[-1]
    divisor = draft.choice([2, 3, 4, 32])
    match draft.pick("group", GROUPS):
        case "one":
            return draft.choice(["0", "-1"]), draft.choice(["1", "2"])
        case "an index":
            return draft.choice([(i, rows), (j, columns), (f"-1 - {i}", rows)])
        case "j // c":
            dividend = draft.choice([j, j, f"({j} + 1)"])
            return f"{dividend} // {divisor}", str(draft.measure(columns) // divisor + 1)
        case "j % c":
            return f"{j} % {divisor}", str(divisor)
        case "j & 3":
            return f"{j} & 3", "4"
        case "i + j":
            return f"{i} + {j}", str(draft.measure(rows) + draft.measure(columns))
    element = load(draft, scope, "int")
    return draft.choice([element, f"{element} % 5", f"{element} & 3"]), draft.choice(["5", "n"])


def _update(draft, scope):
    """An update of an element that iterations share, whose result is the same in any order."""
    op = draft.pick("update", UPDATES)
    outside, scope = scope, scope.but(allows_effects=False)
    index, extent = _group(draft, scope)
    value = integer(draft, scope, draft.randint(0, 2))
    if op == "atomic":
        array = draft.add_output(draft.choice(["int32", "uint64"]), [extent])
    elif op in ("+", "-", "max", "min") and draft.chance(0.3):
        array = draft.add_destination(draft.choice(["float32", "float64"]), [extent])
        value = f"T.float32({value} % 16) * 0.25"
    else:
        array = draft.add_destination(draft.choice(INTEGERS), [extent])
        # A wider extremum would wrap at each store, and the order would matter.
        value = cast(draft, value, array.dtype) if op in ("max", "min") else value
    draft.busy.add(array)
    place = array.at(index)
    if op == "atomic":
        line = f"T.atomic_{draft.choice(['add', 'max', 'min', 'or'])}({place}, {value})"
    elif op in ("max", "min"):
        line = f"{place} = T.{op}({', '.join(draft.shuffled([place, value]))})"
    else:
        line = draft.choice([f"{place} {op}= {value}"] * 2 + [f"{place} = {place} {op} {value}"])
    return [line], outside


def _parallel(draft, scope):
    extent = draft.choice([draft.extent(), draft.extent(), draft.choice(["32", "33", "64"])])
    extent = extent if scope.trips * draft.measure(extent) <= 2 * _MOST_TRIPS else "4"
    extents = ["m"] * (draft.measure(extent) <= 16 and draft.chance(0.3)) + [extent]
    names = [draft.name("i") for _ in extents]
    inner = scope.enter_loop(names, math.prod(map(draft.measure, extents)), ("continue",))
    inner = inner.but(level="parallel", own=tuple(zip(names, extents, strict=True)), variables=())
    if draft.chance(0.1):
        extents[-1] = f"T.min({extent}, {small_integer(draft, scope)} + 1)"
    body = block(draft, inner)
    draft.busy.clear()
    if len(names) > 1 and draft.chance(0.3):
        draft.note("statement", "nested T.Parallel")
        body = [f"for {names.pop()} in T.Parallel({extents.pop()}):", *indent(body)]
    return [f"for {', '.join(names)} in T.Parallel({', '.join(extents)}):", *indent(body)], scope


def _by_threads(draft, scope):
    """One statement that each thread runs on its own, and that starts by asking for its index."""
    thread, lane, warp = (f"T.get_{name}()" for name in ("thread_binding", "lane_idx", "warp_idx"))
    form, name = draft.pick("threads", THREADS), draft.name("macro")
    own = (warp, "4") if form == "first lane" else (thread, draft.choice(["n", "34"]))
    inner = scope.enter_loop([lane, warp, thread, warp], 4 if own[0] == warp else 16, ())
    inner = inner.but(level="thread", own=(own,), variables=())
    if form == "store":
        lines = _store(draft, inner)[0]
    elif form == "macro":
        body = [f"{draft.name('a')} = {thread}", *block(draft, inner.but(depth=_MOST_DEPTH), 2)]
        lines = [f"{name}({', '.join(draft.define(name, [], body, []))})"]
    else:
        test = f"{lane} == 0" if form == "first lane" else f"{thread} < {draft.randint(1, 34)}"
        lines = [f"if {test}:", *indent(block(draft, inner))]
    draft.busy.clear()
    return lines, scope


def _on_tiles(write):
    return lambda draft, scope: (write(draft, scope), scope)


STATEMENTS = {
    **{"store": _store, "name": _bind, "variable": _declare, "set a variable": _set_variable},
    **{"if": _branch, "jump": _jump, "for": _loop, "while": _while, "macro": _call_macro},
    **{"T.Parallel": _parallel, "update": _update, "threads": _by_threads, "swap": _swap},
    **{write.__name__: _on_tiles(write) for write in (tiles.copy, tiles.fill)},
    **{write.__name__: _on_tiles(write) for write in (tiles.reduce, tiles.scan)},
}


def _weigh(draft, scope, is_last):
    """A block ends with a statement that has an effect."""
    weights = {"store": 6, "swap": 0.7, "set a variable": 6 * bool(scope.variables)}
    if not is_last:
        weights |= {"name": 4, "variable": 4, "jump": 4 * bool(scope.jumps)}
    if scope.level == "parallel":
        weights["update"] = 6
    if scope.level == "block":
        weights |= {"copy": 4, "fill": 1, "reduce": 2, "scan": 1.5}
    if scope.depth < _MOST_DEPTH and len(draft.outputs) < _MOST_OUTPUTS:
        weights |= {"if": 2, "macro": 1.5}
        if scope.trips <= _MOST_TRIPS:
            weights |= {"for": 4 if scope.depth else 8, "while": 1}
        if scope.level == "block":
            weights["T.Parallel"] = 3 if scope.depth else 12
        if scope.depth == 0:
            weights["threads"] = 4
    return weights


def block(draft, scope, most=3, least=1):
    lines, outside = [], scope
    for left in reversed(range(draft.randint(least, most))):
        name = draft.pick("statement", _weigh(draft, scope, is_last=left == 0))
        more, scope = STATEMENTS[name](draft, scope)
        lines += more
        if len(draft.outputs) >= _MOST_OUTPUTS:
            break
    # What this block named or declared is stored, so that a wrong value shows.
    for text, kind in scope.values[len(outside.values) :]:
        lines.append(f"{_new_place(draft, scope, kind)[0]} = {text}")
    return lines
