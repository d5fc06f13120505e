"""A body that compares and selects does what its loop would, however it is spelled."""

import random
import warnings

import numpy as np
import pytest

import tilefold
from arrays import evaluate, run

RELATIONS = {"gt": np.greater, "ge": np.greater_equal, "lt": np.less, "le": np.less_equal}
RELATIONS |= {"eq": np.equal, "ne": lambda a, b: (a < b) | (a > b)}
EXTREMA = {"maximumf": np.maximum, "minimumf": np.minimum, "maxnumf": np.fmax, "minnumf": np.fmin}

# Each line is "result = op operands". The terms are x and i, and the accumulators m and at.
KEEPS = "m2 = select keeps m x; at2 = select stays at i"
TAKES = "m2 = select takes x m; at2 = select takes i at"
JAX = f"""a = ogt m x; b = une m m; keeps = ori a b; c = oeq m x; d = slt at i; e = andi c d;
    stays = ori keeps e; {KEEPS}"""
SHARED = {
    "jax": JAX,
    "jax, least": JAX.replace("ogt", "olt"),
    "jax, last": JAX.replace("slt", "sgt"),
    "tosa": f"a = ugt x m; b = ord m m; takes = andi a b; {TAKES}",
    "tosa, skipping": f"takes = ogt x m; {TAKES}",
    "torch": "m2 = maximumf x m; takes = ogt x m; at2 = select takes i at",
    "maxnumf": "m2 = maxnumf x m; takes = ogt x m; at2 = select takes i at",
    "last": f"takes = ole x m; {TAKES}",
    "last, minnumf": "m2 = minnumf m x; takes = oge m x; at2 = select takes i at",
    "nan is worst": f"a = ogt x m; b = uno m m; takes = ori a b; {TAKES}",
    "inverted": "keeps = ule x m; m2 = select keeps m x; at2 = select keeps at i",
    "skips by a select": "a = uno x x; b = maximumf x m; m2 = select a m b; at2 = addi at i",
}


def draw_body(seed):
    generator = random.Random(seed)

    def condition(name):
        def compare():
            order, relation = generator.choice("ou"), generator.choice(["gt", "ge", "lt", "le"])
            return f"{order}{relation} {' '.join(generator.sample('xm', 2))}"

        which = generator.choice("xm")
        other = generator.choice([f"uno {which} {which}", f"ord {which} {which}", compare()])
        join = generator.choice(["andi", "ori"])
        return f"{name}0 = {compare()}; {name}1 = {other}; {name} = {join} {name}0 {name}1"

    key = generator.choice(["select c x m"] * 3 + [f"{name} x m" for name in EXTREMA])
    return f"{condition('c')}; m2 = {key}; at2 = select c i at"


def parse(body):
    return [line.replace("=", "").split() for line in body.split(";")]


def loop(body, x, terms, m, at):
    for column, term in zip(x.T, terms.T, strict=True):
        values = {"x": column, "i": term, "m": m, "at": at}
        for result, op, *names in parse(body):
            a, b, *c = (values[name] for name in names)
            if op in ("select", "andi", "ori", "addi", *EXTREMA):
                ops = {"select": np.where, "andi": np.logical_and, "ori": np.logical_or}
                values[result] = (ops | EXTREMA | {"addi": np.add})[op](a, b, *c)
            elif op in ("uno", "ord"):
                values[result] = np.isnan(a + 0.0) == (op == "uno")
            else:
                unordered = np.isnan(a + 0.0) | np.isnan(b + 0.0)
                values[result] = RELATIONS[op[1:]](a, b) | (unordered & (op[0] == "u"))
        m, at = values["m2"], values["at2"]
    return m, at


def write(body, container, *, counts):
    lines = ["%n = linalg.index 1 : index", "%i = arith.index_cast %n : index to i32"] * counts
    types = {"x": "f32", "m": "f32", "i": "i32", "at": "i32"}
    for result, op, *names in parse(body):
        element = types[names[-1]]
        if op in ("select", "andi", "ori", "addi", *EXTREMA):
            types[result] = element
        else:
            types[result], op = "i1", f"cmp{element[0]} {op},"
        lines.append(f"%{result} = arith.{op} {', '.join('%' + n for n in names)} : {element}")
    keys, terms, ms, ats = (f"{container}<{x}32>" for x in ("?x?xf", "?x?xi", "?xf", "?xi"))
    results = f"-> ({ms}, {ats})" if container == "tensor" else ""
    return f"""
    #all = affine_map<(i, j) -> (i, j)>
    #row = affine_map<(i, j) -> (i)>
    func.func @f(%xs: {keys}, %is: {terms}, %ms: {ms}, %ats: {ats}) {results} {{
      {"%r:2 =" if results else ""} linalg.generic
          {{indexing_maps = [#all, #all, #row, #row], iterator_types = ["parallel", "reduction"]}}
          ins(%xs, %is : {keys}, {terms}) outs(%ms, %ats : {ms}, {ats}) {{
      ^body(%x: f32, %{"unused" if counts else "i"}: i32, %m: f32, %at: i32):
        {" ".join(lines)}
        linalg.yield %m2, %at2 : f32, i32
      }} {results}
      return {f"%r#0, %r#1 : {ms}, {ats}" if results else ""}
    }}"""


def check(backend, body, container, *, counts, length=70):
    """Rows have many ties, and from no NaN to all. Gives the warnings."""
    generator = np.random.default_rng(0)
    choices = np.float32([-np.inf, -1, 0, 1, np.inf, np.nan])
    odds = np.float32([[1, 1, 1, 1, 0, 0], [9, 9, 9, 9, 1, 1], [1, 0, 0, 0, 0, 9], [0] * 5 + [1]])
    odds = [*odds, np.float32([0, 9, 9, 0, 1, 60]), np.float32([1, 0, 0, 0, 0, 0])]
    x = np.stack(
        [generator.choice(choices, length, p=p / p.sum()) for p in odds for _ in range(18)]
    )
    terms = generator.integers(0, 9, x.shape, np.int32)
    if counts:
        terms[:] = np.arange(length)
    m, at = np.resize(choices, len(x)), generator.integers(0, 9, len(x), np.int32)
    expected = loop(body, x, terms, m, at)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if container == "tensor":
            m, at = evaluate(write(body, container, counts=counts), backend, x, terms, m, at)
        else:
            run(write(body, container, counts=counts), backend, x, terms, m, at)
    np.testing.assert_array_equal(m, expected[0])
    np.testing.assert_array_equal(at, expected[1])
    return caught


@pytest.mark.parametrize("counts", [True, False], ids=["positions", "payload"])
@pytest.mark.parametrize("container", ["tensor", "memref"])
@pytest.mark.parametrize("name", SHARED)
def test_threads_share_it(backend, name, container, counts):
    assert not check(backend, SHARED[name], container, counts=counts)


@pytest.mark.parametrize("name", ["jax", "torch"])
def test_in_rows_of_many_warps(backend, name):
    assert not check(backend, SHARED[name], "tensor", counts=True, length=2500)


@pytest.mark.parametrize("seed", range(40))
def test_any_other_is_right_too(seed):
    check("sim", draw_body(seed), "tensor", counts=seed % 2 == 0)


def test_the_warning_names_the_cause():
    # A NaN replaces the maximum, and the next number replaces it.
    forgetful = write(f"takes = ugt x m; {TAKES}", "tensor", counts=True)
    with pytest.warns(Warning, match="not known to be associative, because of its 'arith.select'"):
        tilefold.compile(forgetful)
    with pytest.warns(Warning, match="because of its 'arith.divf'"):
        tilefold.compile(forgetful.replace("arith.select %takes, %x, %m", "arith.divf %m, %x"))
