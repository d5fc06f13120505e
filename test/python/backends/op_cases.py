"""Every op of the thread IR on every type, each beside what it should give."""

import math
import operator
import random

import ml_dtypes
import numpy as np
from op_suite import FLOATS, INTEGERS, SIZE, THREADS, Case, Suite, signed, width

# Integers


def _truncating_divide(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


#: Whether each op reads its operands as unsigned, and what it does with them.
INTEGER_OPS = {
    "addi": (False, operator.add),
    "subi": (False, operator.sub),
    "muli": (False, operator.mul),
    "divsi": (False, _truncating_divide),
    "divui": (True, operator.floordiv),
    "remsi": (False, lambda a, b: a - b * _truncating_divide(a, b)),
    "remui": (True, operator.mod),
    "andi": (False, operator.and_),
    "ori": (False, operator.or_),
    "xori": (False, operator.xor),
    "shli": (True, operator.lshift),
    "shrsi": (False, operator.rshift),
    "shrui": (True, operator.rshift),
    "minsi": (False, min),
    "minui": (True, min),
    "maxsi": (False, max),
    "maxui": (True, max),
}
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


def integer_op(op, kind, lhs, rhs, result):
    """The text of one op, and a function for it. An undefined result is replaced by `lhs`."""
    bits = width(kind)
    is_unsigned, function = INTEGER_OPS[op]
    is_shift, is_division = op.startswith("sh"), op.startswith(("div", "rem"))
    lowest = -(2 ** (bits - 1))
    can_overflow = is_division and not is_unsigned

    def reference(a, b):
        if (is_shift and b % 2**bits >= bits) or (is_division and b == 0):
            return a
        if can_overflow and (a, b) == (lowest, -1):
            return a
        return signed(function(a % 2**bits, b % 2**bits) if is_unsigned else function(a, b), bits)

    text = f"{result} = arith.{op} {lhs}, {rhs} : {kind}"
    own = f"%t_{result[1:]}"
    if is_shift or is_division:
        text = f"""{own}_any = arith.{op} {lhs}, {rhs} : {kind}
{own}_limit = arith.constant {bits if is_shift else 0} : {kind}
{own}_ok = arith.cmpi {"ult" if is_shift else "ne"}, {rhs}, {own}_limit : {kind}
{own + "_nonzero" if can_overflow else result} = arith.select {own}_ok, {own}_any, {lhs} : {kind}"""
    if can_overflow:
        text += f"""
{own}_lowest = arith.constant {lowest} : {kind}
{own}_minus = arith.constant -1 : {kind}
{own}_is_lowest = arith.cmpi eq, {lhs}, {own}_lowest : {kind}
{own}_negates = arith.cmpi eq, {rhs}, {own}_minus : {kind}
{own}_overflows = arith.andi {own}_is_lowest, {own}_negates : i1
{result} = arith.select {own}_overflows, {lhs}, {own}_nonzero : {kind}"""
    return text, np.frompyfunc(reference, 2, 1)


def _round_to(kind, values):
    """Python's integers, each rounded once. A long double holds 64 bits."""
    return np.array([np.longdouble(str(each)) for each in values]).astype(FLOATS[kind])


def integer_cases(kind):
    bits = width(kind)
    readings = {"s": lambda a: a, "u": lambda a: a % 2**bits}
    for op in INTEGER_OPS:
        text, function = integer_op(op, kind, "%a", "%b", "%r")
        yield Case(kind, text, lambda a, b, c, f=function: f(a, b))
    yield Case(kind, f"%r = math.absi %a : {kind}", lambda a, b, c: abs(a))
    for op, count in {"ctpop": int.bit_count, "ctlz": lambda a: bits - a.bit_length()}.items():
        text = f"%r = math.{op} %a : {kind}"
        yield Case(kind, text, lambda a, b, c, f=count: [f(each % 2**bits) for each in a])
    for sign, read in readings.items():
        for name in COMPARISONS:
            predicate = name if name in ("eq", "ne") else sign + name
            compare = getattr(operator, name)
            yield Case(
                "i1",
                f"%r = arith.cmpi {predicate}, %a, %b : {kind}",
                lambda a, b, c, f=compare, read=read: f(read(a), read(b)),
            )
        for target in (other for other in INTEGERS if other != kind):
            op = f"ext{sign}i" if width(target) > bits else "trunci"
            if "index" in (kind, target):
                op = "index_cast" if sign == "s" else "index_castui"
            text = f"%r = arith.{op} %a : {kind} to {target}"
            yield Case(target, text, lambda a, b, c, read=read: read(a))
        for target in ("f32", "f64") if kind != "index" else ():
            text = f"%r = arith.{sign}itofp %a : {kind} to {target}"
            yield Case(target, text, lambda a, b, c, read=read, to=target: _round_to(to, read(a)))


def random_integer_cases(kind, count=60):
    """Trees of ops on values of many ranges, which the CUDA C holds in different types."""
    rng = random.Random(kind)
    bits = width(kind)

    def grow(depth, result, lines):
        if depth == 0:
            operand = rng.randrange(3)
            value = signed(rng.choice([1, -1, 5, 31, 32, 255, 2**16, 2**31 - 1, 2**33]), bits)
            op = rng.choice(["constant", "andi", "remsi", "remui", "xori"])
            constant = result if op == "constant" else f"{result}_k"
            lines.append(f"{constant} = arith.constant {value} : {kind}")
            if op == "constant":
                return lambda *operands: np.full(SIZE, value, object)
            text, function = integer_op(op, kind, f"%{'abc'[operand]}", constant, result)
            lines.append(text)
            return lambda *operands: function(operands[operand], value)
        names = [f"%t{result[1:]}{side}" for side in "lr"]
        lhs, rhs = (grow(rng.randrange(depth), name, lines) for name in names)
        text, function = integer_op(rng.choice(list(INTEGER_OPS)), kind, *names, result)
        lines.append(text)
        return lambda *operands: function(lhs(*operands), rhs(*operands))

    for _ in range(count):
        lines = []
        reference = grow(3, "%r", lines)
        yield Case(kind, "\n".join(lines), reference)


# Floats


def extreme(function):
    """NumPy leaves the order of the two zeros open."""
    pick = np.bitwise_and if function in (np.fmax, np.maximum) else np.bitwise_or

    def reference(a, b, c):
        bits = f"u{a.itemsize}"
        return np.where(a == b, pick(a.view(bits), b.view(bits)).view(a.dtype), function(a, b))

    return reference


EXTREMES = {"maxnumf": np.fmax, "minnumf": np.fmin, "maximumf": np.maximum, "minimumf": np.minimum}
EXACT_BINARY = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "math.copysign": np.copysign,
}
EXACT_UNARY = {
    "arith.negf": np.negative,
    "math.absf": np.abs,
    "math.sqrt": np.sqrt,
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.trunc": np.trunc,
    "math.roundeven": np.rint,
    "math.round": lambda a: np.trunc(a) + np.copysign(np.abs(np.modf(a)[0]) >= 0.5, a),
}
LIBRARY = {
    **{name: getattr(np, name) for name in ["exp", "exp2", "expm1", "log", "log2", "log10"]},
    **{name: getattr(np, name) for name in ["log1p", "sin", "cos", "tan", "tanh"]},
    **{name: getattr(np, name) for name in ["sinh", "cosh"]},
    **{"a" + name: getattr(np, "arc" + name) for name in ["sin", "cos", "tan"]},
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "erf": np.vectorize(math.erf),
}


def _saturate(values, lowest, highest):
    return [0 if math.isnan(x) else int(min(max(x, lowest), highest)) for x in values.tolist()]


def _product_error(a, b, c):
    """What rounding takes from a * b, where neither is huge or tiny: Dekker's product."""
    splitter = a.dtype.type(2 ** ((np.finfo(a.dtype).nmant + 2) // 2) + 1)
    (a1, a2), (b1, b2) = ((high := x * splitter - (x * splitter - x), x - high) for x in (a, b))
    return np.where(_is_moderate(a, b), ((a1 * b1 - a * b) + a1 * b2 + a2 * b1) + a2 * b2, 0)


def _is_moderate(a, b):
    return np.all([(np.abs(x) > 2.0**-20) & (np.abs(x) < 64) for x in (a, b)], axis=0)


def _where_moderate(kind, text):
    """Keeps `%t` where `_is_moderate`, and gives 0 elsewhere."""
    return f"""{text}
%t_low = arith.constant {2.0**-20:.19e} : {kind}
%t_high = arith.constant 64.0 : {kind}
%t_zero = arith.constant 0.0 : {kind}
%t_a = math.absf %a : {kind}
%t_b = math.absf %b : {kind}
%t_min = arith.minimumf %t_a, %t_b : {kind}
%t_max = arith.maximumf %t_a, %t_b : {kind}
%t_above = arith.cmpf ogt, %t_min, %t_low : {kind}
%t_below = arith.cmpf olt, %t_max, %t_high : {kind}
%t_ok = arith.andi %t_above, %t_below : i1
%r = arith.select %t_ok, %t, %t_zero : {kind}"""


def exact_float_cases(kind):
    for op, function in EXACT_BINARY.items():
        yield Case(kind, f"%r = {op} %a, %b : {kind}", lambda a, b, c, f=function: f(a, b))
    for op, function in EXACT_UNARY.items():
        yield Case(kind, f"%r = {op} %a : {kind}", lambda a, b, c, f=function: f(a))
    for op, function in EXTREMES.items():
        yield Case(kind, f"%r = arith.{op} %a, %b : {kind}", extreme(function))

    product = f"%t_product = arith.mulf %a, %b fastmath<contract> : {kind}\n"
    unfused = f"%r = arith.addf %t_product, %c fastmath<contract> : {kind}"
    yield Case(kind, product + unfused, lambda a, b, c: a * b + c)
    fused = f"%t_less = arith.negf %t_product : {kind}\n%t = math.fma %a, %b, %t_less : {kind}"
    yield Case(kind, _where_moderate(kind, product + fused), _product_error)

    predicates = {
        "ord": lambda a, b, c: (a == a) & (b == b),
        "uno": lambda a, b, c: (a != a) | (b != b),
        "true": lambda a, b, c: np.ones(SIZE),
        "false": lambda a, b, c: np.zeros(SIZE),
    }
    for name in COMPARISONS:
        f = getattr(operator, name)
        predicates["o" + name] = lambda a, b, c, f=f: f(a, b) & (a == a) & (b == b)
        predicates["u" + name] = lambda a, b, c, f=f: f(a, b) | (a != a) | (b != b)
    for name, reference in predicates.items():
        yield Case("i1", f"%r = arith.cmpf {name}, %a, %b : {kind}", reference)
    for test in (np.isnan, np.isinf, np.isfinite):
        yield Case("i1", f"%r = math.{test.__name__} %a : {kind}", lambda a, b, c, f=test: f(a))

    for target in ("i1", "i8", "i16", "i32", "i64"):
        top = 2 ** (width(target) - 1)
        for op, bounds in {"fptosi": (-top, top - 1), "fptoui": (0, 2 * top - 1)}.items():
            text = f"%r = arith.{op} %a : {kind} to {target}"
            yield Case(target, text, lambda a, b, c, bounds=bounds: _saturate(a, *bounds))
    for target in ("f64", "f16", "bf16") if kind == "f32" else ("f32",):
        op = "extf" if target == "f64" else "truncf"
        yield Case(target, f"%r = arith.{op} %a : {kind} to {target}", lambda a, b, c: a)


def library_cases(kind):
    # CUDA documents at most 4 units in the last place for these.
    limits = np.finfo(FLOATS[kind])
    tolerance = 5 * float(limits.eps), 4 * float(limits.smallest_subnormal)
    for op, function in LIBRARY.items():
        text = f"%r = math.{op} %a : {kind}"
        yield Case(kind, text, lambda a, b, c, f=function: f(a.astype(float)), tolerance)
    for op, function in {"powf": np.power, "atan2": np.arctan2}.items():
        text = f"%r = math.{op} %a, %b : {kind}"
        yield Case(kind, text, lambda a, b, c, f=function: f(a.astype(float), b), tolerance)


def approximate_cases():
    functions = {f"math.{op} %a": LIBRARY[op] for op in ("rsqrt", "exp", "exp2", "log", "log2")}
    functions = {op: lambda a, b, f=f: f(a) for op, f in functions.items()}
    functions |= {"math.sqrt %a": lambda a, b: np.sqrt(a), "arith.divf %a, %b": np.divide}
    for op, function in functions.items():
        yield Case(
            "f32",
            _where_moderate("f32", f"%t = {op} fastmath<afn> : f32"),
            lambda a, b, c, f=function: np.where(_is_moderate(a, b), f(a.astype(float), b), 0),
            (2**-18, 2**-21 if "log" in op else 0),
        )


def f8_rounding_cases():
    for target in ("f8E4M3FN", "f8E5M2"):
        top = float(ml_dtypes.finfo(FLOATS[target]).max)
        text = f"%r = arith.truncf %a : f32 to {target}"
        yield Case(target, text, lambda a, b, c, top=top: np.clip(a, -top, top))


def stored_float_cases(kind):
    yield Case("f32", f"%r = arith.extf %a : {kind} to f32", lambda a, b, c: a)
    if width(kind) != 16:
        return
    pair = f"vector<2x{kind}>"
    ops = {f"arith.{op} %t_ab, %t_ba": extreme(function) for op, function in EXTREMES.items()}
    ops["math.absf %t_ab"] = lambda a, b, c: np.abs(a)
    for op, reference in ops.items():
        for half, swap in enumerate([reference, lambda a, b, c, f=reference: f(b, a, c)]):
            text = f"""memref.store %a, %registers[%c0] : !registers
memref.store %b, %registers[%c1] : !registers
%t_ab = vector.load %registers[%c0] : !registers, {pair}
memref.store %b, %registers[%c0] : !registers
memref.store %a, %registers[%c1] : !registers
%t_ba = vector.load %registers[%c0] : !registers, {pair}
%t = {op} : {pair}
%r = vector.extract %t[{half}] : {kind} from {pair}"""
            yield Case(kind, text, swap)


# Memory, warps and control flow


def movement_cases(kind):
    """Takes values through registers, shared memory, vectors and loops unchanged."""
    thread = np.arange(SIZE)
    is_odd = thread % 2 == 1
    odd = "%t_bit = arith.andi %me, %c1 : index\n%t_odd = arith.cmpi ne, %t_bit, %c0 : index\n"
    literal = "{}" if kind in INTEGERS else "{}.0"

    text = f"%t = arith.constant {literal.format(-3)} : {kind}\n"
    text += f"%r = arith.select %t_odd, %a, %t : {kind}"
    yield Case(kind, odd + text, lambda a, b, c: np.where(is_odd, a, np.full_like(a, -3)))

    text = """memref.store %a, %shared[%me] : !shared
gpu.barrier
%t_far = arith.constant 97 : index
%t_other = arith.xori %me, %t_far : index
%r = memref.load %shared[%t_other] : !shared"""
    yield Case(kind, text, lambda a, b, c: a[thread ^ 97])

    # Three swaps, which go wrong if the loop's values are not assigned at once.
    text = f"""%t_end = arith.constant 3 : index
%r, %t_other = scf.for %t_i = %c0 to %t_end step %c1 iter_args(%t_p = %a, %t_q = %b)
    -> ({kind}, {kind}) {{
  scf.yield %t_q, %t_p : {kind}, {kind}
}} {{tile.unroll = 2}}"""
    yield Case(kind, text, lambda a, b, c: b)

    state = f"index, {kind}, {kind}"
    text = f"""%t_end, %r, %t_other = scf.while (%t_i = %c0, %t_p = %a, %t_q = %b)
    : ({state}) -> ({state}) {{
  %t_more = arith.cmpi ult, %t_i, %me : index
  scf.condition(%t_more) %t_i, %t_p, %t_q : {state}
}} do {{
^body(%t_j: index, %t_u: {kind}, %t_v: {kind}):
  %t_next = arith.addi %t_j, %c1 : index
  scf.yield %t_next, %t_v, %t_u : {state}
}}"""
    yield Case(kind, text, lambda a, b, c: np.where(is_odd, b, a))

    for count in (n for n in (2, 4, 8, 16) if kind != "index" and n * width(kind) <= 128):
        vector = f"vector<{count}x{kind}>"
        elements = ", ".join(literal.format(n) for n in range(count))
        text = f"""scf.for %t_i = %c0 to %c16 step %c1 {{
  memref.store %a, %registers[%t_i] : !registers
}} {{tile.unroll}}
%t_fixed = arith.constant dense<[{elements}]> : {vector}
%t_loaded = scf.if %t_odd -> {vector} {{
  %t = vector.load %registers[%c0] : !registers, {vector}
  scf.yield %t : {vector}
}} else {{
  scf.yield %t_fixed : {vector}
}}
%t_early = arith.cmpi ult, %me, %c16 : index
%t_chosen = arith.select %t_early, %t_fixed, %t_loaded : {vector}
vector.store %t_chosen, %registers[%c0] : !registers, {vector}
%t_last = arith.constant {count - 1} : index
%r = memref.load %registers[%t_last] : !registers"""
        is_loaded = is_odd & (thread % THREADS >= 16)
        yield Case(
            kind,
            odd + text,
            lambda a, b, c, n=count, m=is_loaded: np.where(m, a, np.full_like(a, n - 1)),
        )


def warp_cases(kind):
    text = f"""%t_mask = arith.constant 21 : i32
%t_width = arith.constant 32 : i32
%r, %t_valid = gpu.shuffle xor %a, %t_mask, %t_width : {kind}"""
    yield Case(kind, text, lambda a, b, c: a[np.arange(SIZE) ^ 21])
    yield Case(kind, text.replace("xor", "idx"), lambda a, b, c: np.repeat(a[21::32], 32))
    for name in ("add", "minsi", "minui", "maxsi", "maxui", "and", "or", "xor") * (kind == "i32"):
        _, combine = integer_op(name if name in INTEGER_OPS else name + "i", kind, "", "", "%r")
        yield Case(
            kind,
            f"%r = gpu.subgroup_reduce {name} %a uniform : (i32) -> i32",
            lambda a, b, c, f=combine: np.repeat(f.reduce(a.reshape(-1, 32), axis=1), 32),
        )


def _arch_for(kind):
    return "sm_89" if kind.startswith("f8") else "sm_80"


INTEGER_SUITES = [
    *(Suite(kind, kind, list(integer_cases(kind))) for kind in INTEGERS),
    *(Suite(f"trees-{k}", k, list(random_integer_cases(k))) for k in ("i8", "i32", "index")),
]
SUITES = [
    *INTEGER_SUITES,
    *(Suite(k, k, [*exact_float_cases(k), *library_cases(k)]) for k in ("f32", "f64")),
    Suite("afn", "f32", list(approximate_cases())),
    Suite("to-f8", "f32", list(f8_rounding_cases()), "sm_89"),
    *(Suite(k, k, list(stored_float_cases(k)), _arch_for(k)) for k in FLOATS if width(k) < 32),
    *(Suite(f"move-{k}", k, list(movement_cases(k))) for k in [*INTEGERS, *FLOATS] if k != "i1"),
    *(Suite(f"warp-{kind}", kind, list(warp_cases(kind))) for kind in ("i32", "f32")),
]
