"""Random expressions. Each has a typed value, and can stand as an operand without brackets."""

import re

from .draft import INTEGERS, SIGNED, get_kind

_SMALL_LITERALS = [0, 1, 1, 2, 3, 4, 5, 7, 8, 31, 32, -1, -1, -2, -7]
_LARGE_LITERALS = [127, 128, 255, 256, -128, 40503, 65535, 2**28, 2**31 - 1, -(2**31), 2**31]
_HUGE_LITERALS = [2**32 - 1, 2**32, 2**33 + 5, -(2**40), 2**63 - 1, 2**63, 2**64 - 1]
_FLOAT_LITERALS = ["0.5", "0.1", "1.0", "-2.5", "3.0", "32.0", "300.0", "1e10"]
_COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]

#: `p` and `q` are positions, `c` is a small number, and `n` is the extent.
SUBSCRIPTS = {
    **{"p": 8, "p - 1": 4, "p + 1": 2, "p - q": 1, "p + q": 1, "2 * p": 1, "p // 2": 1},
    **{"-1 - p": 3, "-p": 3, "~p": 1, "-p - q": 1, "-c + -p": 1, "-2 * p": 1, "-p // 2": 1},
    **{
        "-1 + p": 1,
        "-p + 1": 1,
        "-n + c": 1,
        "c": 1,
        "-1": 1,
        "-c": 1,
        "n - p": 1,
        "n - 1 - p": 1,
        "n - c": 1,
        "n": 1,
    },
    **{"T.int8(-p)": 1, "T.int32(p) - 1": 1, "T.int8(p + 126) + 128": 1, "T.max(p - 2, -1)": 1},
}


def literal(draft):
    among = draft.choices([_SMALL_LITERALS, _LARGE_LITERALS, _HUGE_LITERALS], [7, 3, 1])[0]
    return str(draft.choice(among))


def position(draft, scope):
    """Mostly the index of a near loop."""
    if scope.indices and draft.chance(0.7):
        return draft.choice(scope.indices[-2:])
    return draft.choice(scope.positions)


def near_edge(draft, scope, extent):
    form = draft.pick("subscript", SUBSCRIPTS)
    parts = {"p": position(draft, scope), "q": draft.choice(scope.positions), "n": extent}
    parts["c"] = str(draft.choice([1, 2, 3, 5, 8]))
    return "".join(parts.get(piece, piece) for piece in re.split(r"\b", form))


def inside(draft, scope, extent):
    """An index that is in range, from either end."""
    within = f"{position(draft, scope)} % {extent}"
    return draft.choice(["0", "-1", f"{extent} - 1", within, within, f"-1 - {within}"])


def subscript(draft, scope, array, depth=0):
    def draw(extent, is_last):
        is_checked = array.scope == "fragment" or (array.scope != "global" and extent == "1")
        if is_checked and scope.level == "parallel":
            # The bare index of a loop that is surely longer would be refused.
            name, length = draft.choice(scope.own)
            fitting = [name] * 4 * (draft.measure(length) <= int(extent))
            shifted = [f"{name} - 1", f"{name} + 1", f"-1 - {name}"]
            return draft.choice([*fitting, *shifted, inside(draft, scope, extent)])
        if not is_last and draft.chance(0.7):
            return inside(draft, scope, extent)
        if depth > 0 and draft.chance(0.2):
            draft.note("subscript", "any integer")
            value = integer(draft, scope.but(allows_effects=False), depth - 1)
            return draft.choice([value, f"{value} % {extent}", f"{value} & 7"])
        if draft.chance(0.05):
            draft.note("subscript", "unsigned")
            value = f"T.{draft.choice(INTEGERS[4:])}({position(draft, scope)})"
            return draft.choice([value, f"-{value}", f"~{value}", f"{value} - 1"])
        return near_edge(draft, scope, extent)

    last = len(array.extents) - 1
    return array.at(*(draw(extent, dim == last) for dim, extent in enumerate(array.extents)))


def load(draft, scope, kind, depth=0):
    arrays = [array for array in draft.list_readable() if get_kind(array.dtype) == kind]
    return subscript(draft, scope, draft.choice(arrays), depth)


def _shape(draft):
    draft.note("expression", ".shape")
    return f"{draft.choice(draft.inputs).name}.shape[-1]"


def _leaf(draft, scope, kind, depth):
    named = [text for text, its_kind in scope.values if its_kind == kind]
    if scope.is_in_helper:
        # A plain function does not load the variables that a list or an object holds.
        named = [text for text in named if text.isidentifier()]
    if kind == "int" and scope.prefers_indices and draft.chance(0.85):
        return draft.choice([position(draft, scope), position(draft, scope), _shape(draft)])
    roll = draft.random()
    if named and roll < 0.35:
        return draft.choice(named[-4:])
    if kind == "int" and roll < 0.55:
        return position(draft, scope)
    if kind == "int" and roll < 0.6:
        return _shape(draft)
    if roll < 0.66:
        draft.note("expression", "typed constant")
        number = literal(draft) if kind == "int" else draft.choice(_FLOAT_LITERALS)
        return f"T.{draft.dtype(kind)}({number})"
    return load(draft, scope, kind, depth)


def _operand(draft, scope, kind, depth):
    """What may stand beside a typed value of this kind, and leave the result of that kind."""
    roll = draft.random()
    if roll < 0.25:
        return literal(draft) if kind == "int" else draft.choice([*_FLOAT_LITERALS, "2", "-3"])
    if roll < 0.3:
        return draft.choice(["n", "m", "(n - 1)"])
    if roll < 0.35:
        return condition(draft, scope, depth - 1)
    return expression(draft, scope, "int" if roll < 0.45 else kind, depth)


def _pair(draft, scope, kind, depth):
    pair = [expression(draft, scope, kind, depth - 1), _operand(draft, scope, kind, depth - 1)]
    return draft.shuffled(pair)


def cast(draft, value, dtype):
    forms = [f'T.cast({value}, "{dtype}")', f"T.{dtype}({value})", f'{value}.astype("{dtype}")']
    return draft.choice(forms)


def _choice(draft, scope, kind, depth, form):
    test, (then, otherwise) = condition(draft, scope, depth - 1), _pair(draft, scope, kind, depth)
    if kind == "int" and _may_update(scope) and draft.chance(0.3):
        then, otherwise = draft.shuffled([_atomic(draft, scope), draft.choice([then, otherwise])])
    elif _may_assign(scope) and draft.chance(0.3):
        then, otherwise = draft.shuffled([_call_macro(draft, scope, kind), otherwise])
    if form == "T.if_then_else" or scope.is_in_helper:
        return f"T.if_then_else({test}, {then}, {otherwise})"
    return f"({then} if {test} else {otherwise})"


def _may_update(scope):
    return scope.own and scope.allows_effects and not scope.is_in_helper


def own_place(draft, scope, array):
    """An element that no other iteration or thread names."""

    def draw(name, extent):
        if array.scope == "fragment":
            return draft.choice([name, name, f"-1 - {name}"])
        forms = [f"{name} - 1", f"{name} + 1", f"-1 - {name}", f"~{name}", f"{extent} - {name}"]
        forms += [f"{name} - {draft.choice(list(draft.case.scalars)[:2])}", f"2 * {name}"]
        return name if draft.chance(0.6) else draft.choice(forms)

    draft.busy.add(array)
    return array.at(*(draw(*pair) for pair in scope.own))


def _atomic(draft, scope):
    draft.note("expression", "atomic")
    dtype = draft.choice(["int32", "int64", "uint32"])
    place = own_place(draft, scope, draft.add_output(dtype, [extent for _, extent in scope.own]))
    kind = draft.choice(["add", "add", "max", "min", "or"])
    return f"T.atomic_{kind}({place}, {integer(draft, scope, 0)}, return_prev=True)"


def _call_helper(draft, scope, kind, depth):
    name = draft.name("helper")
    value, where = draft.name("p"), draft.name("p")
    inner = scope.plus(values=[(value, kind)]).but(is_in_helper=True)
    array = draft.choice([each for each in draft.inputs if len(each.extents) == 1])
    element = array.at(draft.choice([where, f"{where} - 1", f"-{where}"]))
    element = cast(draft, element, draft.dtype(kind))
    body = [f"return {expression(draft, inner, kind, depth)} + {element}"]
    free = draft.define(name, [value, where], body)
    arguments = [expression(draft, scope, kind, 0), near_edge(draft, scope, "n"), *free]
    return f"{name}({', '.join(arguments)})"


def _may_assign(scope):
    return scope.variables and scope.allows_effects and not scope.is_in_helper


def _call_macro(draft, scope, kind):
    """An operand that changes a variable, which the expression around it may also read."""
    draft.note("expression", "assignment in an operand")
    name, variable, step = draft.name("macro"), draft.name("r"), draft.name("p")
    body = [f"{variable} += {step}", f"return T.{draft.dtype(kind)}({variable})"]
    draft.define(name, [variable, step], body, [variable])
    return f"{name}({draft.choice(scope.variables)[0]}, {integer(draft, scope, 0)})"


def _divisor(draft, scope, depth):
    if draft.chance(0.5):
        number = draft.choice([1, 2, 3, 4, 7, 32, 100, -1, -1, -3, -8, 2**28])
        is_typed = abs(number) < 128 and draft.chance(0.3)
        return f"T.{draft.choice(INTEGERS)}({number})" if is_typed else str(number)
    return f"({integer(draft, scope, depth - 1)} | T.{draft.choice(['int8', 'uint8'])}(1))"


def _shift_count(draft, scope, depth):
    if draft.chance(0.6):
        return str(draft.choice([0, 1, 2, 5, 7, 8, 20, 30, 31, 32, 33, 63, 64, 70]))
    return position(draft, scope) if draft.chance(0.5) else integer(draft, scope, depth - 1)


def _shared_form(draft, scope, kind, depth, form):
    """The forms that integers and floats both have."""
    match form:
        case "cast":
            source = draft.choice(["int", "int", "int", "float", "float", "bool"])
            return cast(draft, expression(draft, scope, source, depth - 1), draft.dtype(kind))
        case "min" | "max":
            prefix = "T." if scope.is_in_helper or draft.chance(0.7) else ""
            return f"{prefix}{form}({', '.join(_pair(draft, scope, kind, depth))})"
        case "T.if_then_else" | "if else":
            return _choice(draft, scope, kind, depth, form)
        case "helper":
            return _call_helper(draft, scope, kind, depth - 1)
        case "macro" if _may_assign(scope):
            return _call_macro(draft, scope, kind)
        case "macro":
            return _leaf(draft, scope, kind, depth)
        case "**":
            return f"({expression(draft, scope, kind, depth - 1)} ** {draft.randint(2, 3)})"
        case "abs":
            return f"{draft.choice(['abs', 'T.abs'])}({expression(draft, scope, kind, depth - 1)})"
        case "negation":
            return f"(-{expression(draft, scope, kind, depth - 1)})"
    return f"({f' {form} '.join(_pair(draft, scope, kind, depth))})"


_SHARED_FORMS = {
    **{"+": 5, "-": 5, "*": 5, "cast": 6, "min": 2, "max": 2, "abs": 1, "negation": 2},
    **{"T.if_then_else": 2, "if else": 2, "helper": 2, "macro": 3, "**": 1},
}
INTEGER_FORMS = {
    **_SHARED_FORMS,
    **{"&": 1, "|": 1, "^": 1, "~": 1, "<<": 2, ">>": 2, "//": 3, "%": 3},
    **{"T.ceildiv": 2, "T.truncdiv": 1, "T.truncmod": 1, "T.clamp": 1},
}
FLOAT_FORMS = {**_SHARED_FORMS, "/": 4, "//": 6, "%": 3, "of an integer": 2, "rounding": 2}
CONDITION_FORMS = {
    **{"comparison": 10, "chain": 1, "and": 2, "or": 2, "not": 1},
    **{"&": 1, "cast": 1, "T.isnan": 0.5, "in": 1},
}


def integer(draft, scope, depth):
    if depth <= 0 or draft.chance(0.12):
        return _leaf(draft, scope, "int", depth)
    match form := draft.pick("integer", INTEGER_FORMS):
        case "~":
            return f"(~{integer(draft, scope, depth - 1)})"
        case "<<" | ">>":
            return (
                f"({integer(draft, scope, depth - 1)} {form} {_shift_count(draft, scope, depth)})"
            )
        case "//" | "%":
            return f"({integer(draft, scope, depth - 1)} {form} {_divisor(draft, scope, depth)})"
        case "T.ceildiv" | "T.truncdiv" | "T.truncmod":
            return f"{form}({integer(draft, scope, depth - 1)}, {_divisor(draft, scope, depth)})"
        case "T.clamp":
            limits = f"{draft.choice([0, 1])}, {draft.choice(['n', '9', '255', '70000'])}"
            return f"T.clamp({integer(draft, scope, depth - 1)}, {limits})"
    return _shared_form(draft, scope, "int", depth, form)


def floating(draft, scope, depth):
    if depth <= 0 or draft.chance(0.12):
        return _leaf(draft, scope, "float", depth)
    match form := draft.pick("float", FLOAT_FORMS):
        case "/" | "//" | "%":
            divisor = draft.choice([*_FLOAT_LITERALS, "3"])
            if draft.chance(0.4):
                # Many quotients by a tenth round up to a whole number.
                divisor = draft.choice(["0.1", f"T.{draft.dtype('float')}(0.1)"])
            elif draft.chance(0.4):
                divisor = f"(abs({floating(draft, scope, depth - 1)}) + 1)"
            return f"({floating(draft, scope, depth - 1)} {form} {divisor})"
        case "rounding":
            function = draft.choice(["floor", "ceil", "trunc", "nearbyint"])
            return f"T.{function}({floating(draft, scope, depth - 1)})"
        case "of an integer":
            # Not of an index: where that is static, Python computes with it in doubles.
            return f"({load(draft, scope, 'int')} {draft.choice(['/ 3', '* 0.5', '+ 0.1'])})"
    return _shared_form(draft, scope, "float", depth, form)


def _comparison(draft, scope, depth):
    if draft.chance(0.45):
        pair = [position(draft, scope), draft.choice(["0", "1", "2", "n - 1", *scope.positions])]
    else:
        pair = _pair(draft, scope, draft.choice(["int", "int", "int", "float"]), depth + 1)
    return f" {draft.choice(_COMPARISONS)} ".join(pair)


def condition(draft, scope, depth):
    form = draft.pick("condition", CONDITION_FORMS) if depth > 0 else "comparison"
    if scope.is_in_helper and form in ("in", "chain", "and", "or", "not"):
        form = "&"
    match form:
        case "comparison":
            return f"({_comparison(draft, scope, depth - 1)})"
        case "chain":
            return f"({draft.randint(-1, 1)} <= {integer(draft, scope, depth - 1)} < n)"
        case "cast":
            value = expression(draft, scope, draft.choice(["int", "float"]), depth - 1)
            return cast(draft, value, "bool")
        case "in":
            items = draft.choice(["(1, 4)", "[0, -1, 2]", "(3, n)"])
            return f"({integer(draft, scope, depth - 1)} {draft.choice(['in', 'not in'])} {items})"
        case "T.isnan":
            return f"T.isnan({floating(draft, scope, depth - 1)})"
        case "not":
            return f"(not {expression(draft, scope, draft.choice(['int', 'bool']), depth - 1)})"
        case "&":
            first, second = (condition(draft, scope, depth - 1) for _ in range(2))
            return f"({first} {draft.choice('&|^')} {second})"
    kinds = draft.choices(["bool", "int"], [4, 1], k=draft.choice([2, 2, 3]))
    operands = [expression(draft, scope, kind, depth - 1) for kind in kinds]
    if _may_update(scope) and draft.chance(0.4):
        operands[-1] = f"{_atomic(draft, scope)} > 2"
    elif _may_assign(scope) and draft.chance(0.3):
        operands[-1] = _call_macro(draft, scope, "int")
    return f"({f' {form} '.join(operands)})"


def expression(draft, scope, kind, depth):
    if kind == "bool" and depth <= 0 and draft.chance(0.3):
        named = [text for text, its_kind in scope.values if its_kind == kind and text.isalnum()]
        if named:
            return draft.choice(named)
    return {"int": integer, "float": floating, "bool": condition}[kind](draft, scope, depth)


def small_integer(draft, scope):
    """A signed value from 0 to 3 that comes from memory."""
    return f"(T.{draft.choice(SIGNED)}({load(draft, scope, 'int')}) & 3)"
