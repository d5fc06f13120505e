"""A jit function follows the Python values that it reads, and the source that was imported."""

import collections
import contextvars
import dataclasses
import enum
import functools
import importlib
import os
import sys
import types
from typing import ClassVar
from unittest import mock

import numpy as np
import pytest

import tilefold
import tilefold.language as T


def make_eager(read, traces):
    @tilefold.jit
    def fill(x):
        n = T.const("n")
        x: T.Tensor(n)
        traces.append(n)
        with T.Kernel(1):
            T.fill(x, read())

    return fill


def make_lazy(read, traces):
    @tilefold.jit
    def make(n, threads=32):
        traces.append(n)

        @T.prim_func
        def fill(x: T.Tensor(n)):
            with T.Kernel(1, threads=threads):
                T.fill(x, read())

        return fill

    return make


def make_runner(style, read, traces):
    """Return a function that gives the value which a kernel of some length writes."""
    function = (make_eager if style == "eager" else make_lazy)(read, traces)
    if style == "tuned":
        function = tilefold.autotune(configs={"threads": [64]}, warmup=0, rep=0)(function)

    def run(n):
        x = np.zeros(n, np.float32)
        (function if style == "eager" else function(n))(x)
        return x[0]

    return run


VALUE = 2


class Mode(enum.Enum):
    LOW = 2
    HIGH = 3


@dataclasses.dataclass
class Config:
    value: float = 2
    step: int = 0
    shared: ClassVar[int] = 2

    def get(self):
        return self.value

    @property
    def same(self):
        return self.value

    @classmethod
    def get_shared(cls):
        return cls.shared

    def __call__(self):
        return self.value


class Derived(Config):
    def get(self):
        return super().get()


class Slotted:
    __slots__ = ("__value",)

    def put(self, value):
        self.__value = value

    def get(self):
        return self.__value


class Attributes(dict):
    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def read_global():
    return VALUE


@T.macro
def expand_global():
    return VALUE


def read_import():
    from tilefold_settings import value

    return value


def read_value(config):
    return config.value


def each_way():
    """Yield a name, a function that reads a value from outside, and one that sets that value."""
    cell = 2

    def set_cell(value):
        nonlocal cell
        cell = value

    def setter(owner, name="value"):
        return functools.partial(setattr, owner, name)

    set_global = functools.partial(globals().__setitem__, "VALUE")
    yield "global", read_global, set_global
    yield "global of a macro", expand_global, set_global
    yield "global of a lambda's helper", lambda: read_global(), set_global
    yield "cell", lambda: cell, set_cell

    config, derived, slotted = Config(), Derived(), Slotted()
    outer = types.SimpleNamespace(layers=[config], mode=Mode.LOW)
    table, items, members, weights = {"a": {"b": 2}}, [0, 2], set(), np.zeros(2)
    counts, attributes, keys = collections.defaultdict(int), Attributes(), ["low"]
    choices, optional = {"low": 2, "high": 3}, {}

    def attribute():
        return config.value

    def alias():
        (layer,) = outer.layers
        return layer.value

    def method():
        return config.get()

    def getter():
        return config.same

    def class_method():
        return Config.get_shared()

    def passed_on():
        return read_value(config)

    def default(config=config):
        return config.value

    def reflected():
        return dataclasses.asdict(config)["value"]

    def named(name="value"):
        return getattr(config, name)

    def nested():
        return table["a"]["b"]

    def indirect():
        return choices[keys[0]]

    def absent():
        return optional.get("value", 2)

    def total():
        return sum(each for each in items)

    def dynamic():
        return attributes.value

    def member():
        return outer.mode.value

    def environment():
        return int(os.environ["TILEFOLD_TEST_VALUE"])

    def variable():
        return int(os.getenv("TILEFOLD_TEST_VALUE"))

    def length():
        return len(items)

    def by_name():
        return globals()["VALUE"]

    for read in (attribute, alias, method, getter, passed_on, default, reflected, named):
        yield read.__name__, read, setter(config)
    yield "callable", config, setter(config)
    yield "partial", functools.partial(read_value, config), setter(config)
    yield "super", derived.get, setter(derived)
    yield "slot", slotted.get, slotted.put
    yield "class", class_method, setter(Config, "shared")
    yield "globals()", by_name, set_global
    yield "import", read_import, lambda v: setattr(sys.modules["tilefold_settings"], "value", v)
    yield "nested", nested, lambda v: table["a"].update(b=v)
    yield "key", indirect, lambda v: keys.insert(0, "low" if v == 2 else "high")
    yield "absent", absent, lambda v: optional.clear() if v == 2 else optional.update(value=v)
    yield "item", total, lambda v: items.__setitem__(slice(None), [0, v])
    yield "length", total, lambda v: items.__setitem__(slice(None), [1] * v)
    yield "len", length, lambda v: items.__setitem__(slice(None), [1] * v)
    context = contextvars.ContextVar("value")
    yield "context", lambda: context.get(), context.set
    yield "set", lambda: len(members), lambda v: (members.clear(), members.update(range(v)))
    yield "array", lambda: float(weights[1]), weights.fill
    yield "defaultdict", lambda: counts["a"], lambda v: counts.update(a=v)
    yield "__getattr__", dynamic, lambda v: attributes.update(value=v)
    yield "enum", member, lambda v: setattr(outer, "mode", Mode(v))
    for read in (environment, variable):
        yield read.__name__, read, lambda v: os.environ.update(TILEFOLD_TEST_VALUE=str(v))


@pytest.mark.parametrize("style", ["eager", "lazy", "tuned"])
@pytest.mark.parametrize(
    ("read", "change"), [pytest.param(*way, id=name) for name, *way in each_way()]
)
def test_a_change_is_seen_by_old_and_new_shapes(monkeypatch, style, read, change):
    monkeypatch.setitem(sys.modules, "tilefold_settings", types.ModuleType("tilefold_settings"))
    monkeypatch.setenv("TILEFOLD_TEST_VALUE", "")
    traces = []
    run = make_runner(style, read, traces)
    change(2)
    assert run(1) == 2
    change(3)
    assert (run(2), run(1)) == (3, 3)
    change(2)
    assert (run(1), run(2)) == (2, 2)
    traces.clear()
    assert (run(1), run(2), traces) == (2, 2, [])


def test_what_is_not_read_may_change():
    config, state, traces = Config(1000.0), {"a": 1, "step": 0}, []

    def read():
        return read_value(config) + state["a"]

    run = make_runner("lazy", read, traces)
    for step in range(3):
        config.step = state["step"] = step
        config.value = float("1000")
        assert run(1) == 1001
    assert traces == [1]


def test_an_arrays_elements_are_not_read_with_its_shape():
    data, traces = np.zeros((2, 3)), []

    def read():
        return len(data) * data.shape[1]

    run = make_runner("lazy", read, traces)
    for _ in range(2):
        data += 1
        assert run(1) == 6
    assert traces == [1]


def test_the_sign_of_a_zero_is_a_change():
    config = Config(0.0)
    run = make_runner("eager", config.get, [])
    assert not np.signbit(run(1))
    config.value = -0.0
    assert np.signbit(run(1))


def test_a_helper_may_be_replaced(monkeypatch):
    run = make_runner("eager", lambda: read_global(), [])
    run(1)
    monkeypatch.setitem(globals(), "read_global", lambda: 7)
    assert run(1) == 7


DTYPE = "float32"


def test_an_annotation_is_a_read(monkeypatch):
    @tilefold.jit
    def clear(x):
        x: T.Tensor(1, DTYPE)
        with T.Kernel(1):
            T.clear(x)

    assert clear.compile().params[0].dtype == "float32"
    monkeypatch.setitem(globals(), "DTYPE", "int8")
    assert clear.compile().params[0].dtype == "int8"


def test_a_reducers_function_is_a_helper():
    config = Config()
    reducer = T.Reducer(0.0, lambda a, b: a + b, map=lambda x: x * config.value)

    @tilefold.jit
    def total(x: T.Tensor(4)):
        y = T.empty(1)
        with T.Kernel(1):
            T.reduce(x, y, reducer, dim=0)
        return y

    assert total(np.ones(4, np.float32)) == 8
    config.value = 3
    assert total(np.ones(4, np.float32)) == 12


def test_the_attributes_of_a_torch_module_are_seen(torch):
    model = torch.nn.Sequential(torch.nn.LayerNorm(4, eps=2))
    run = make_runner("eager", lambda: model[0].eps, [])
    assert run(1) == 2
    model[0].eps = 3
    assert run(1) == 3


class Plain:
    def __init__(self, value):
        self.value = value


@pytest.mark.parametrize(
    "make", [Config, Plain, lambda value: types.SimpleNamespace(value=value, data=np.ones(2))]
)
def test_an_argument_may_be_an_object_that_changes(make):
    @tilefold.jit
    def fill(config):
        y = T.empty(1)
        with T.Kernel(1):
            T.fill(y, config.value)
        return y

    config = make(2)
    first = fill.compile(config)
    config.value = 3
    assert (fill(config), fill(make(2)), fill(make(4))) == (3, 2, 4)
    config.value = 2
    assert fill.compile(config) is first


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: float


@pytest.mark.parametrize(
    ("read", "first", "second"),
    [
        (read_value, Frozen(0.0), Frozen(-0.0)),
        (float, np.float32(0.0), np.float32(-0.0)),
        (lambda named: next(iter(named.values())), {"a": 1, "b": -1}, {"b": -1, "a": 1}),
    ],
    ids=["dataclass", "NumPy", "order"],
)
def test_equal_arguments_may_make_different_kernels(read, first, second):
    @tilefold.jit
    def fill(setting):
        y = T.empty(1)
        with T.Kernel(1):
            T.fill(y, read(setting))
        return y

    assert np.signbit([*fill(first), *fill(second)]).tolist() == [False, True]


CALLS = 0


def test_factories_may_keep_count_of_their_calls():
    log, counts, state = [], {}, {"value": 2, "calls": 0}

    def note(name, state):
        global CALLS
        CALLS = CALLS + 1
        state["calls"] = state["calls"] + 1
        counts[name] = counts.get(name, 0) + 1
        log.append(len(log))
        return state["value"]

    runs = [make_runner("lazy", lambda name=name: note(name, state), []) for name in "ab"]
    for _ in range(3):
        assert [run(n) for run in runs for n in (1, 2)] == [2] * 4
    assert len(log) == 4
    state["value"] = 3
    assert [run(n) for run in runs for n in (1, 2)] == [3] * 4


def test_a_mock_may_count_the_traces():
    spy = mock.MagicMock(return_value=2)

    def read():
        counter = spy
        return counter() + 0 * len(counter.note.return_value)

    run = make_runner("lazy", read, [])
    assert [run(n) for n in (1, 2, 1, 2)] == [2] * 4
    assert spy.call_count == 2


def test_a_value_that_the_first_trace_sets_may_change():
    config = Config(None)

    def read():
        if config.value is None:
            config.value = 2
        return config.value

    run = make_runner("lazy", read, [])
    assert run(1) == 2
    config.value = 3
    assert run(1) == 3


def test_a_change_is_tuned_again():
    limit = Config(32)

    @tilefold.autotune(configs={"threads": [32, 64]}, warmup=0, rep=0)
    @tilefold.jit
    def make(threads):
        assert threads == limit.value
        return make_lazy(lambda: 0, []).get_tir(1, threads)

    for limit.value in (32, 64):
        with pytest.warns(UserWarning, match="skipped 1 of 2"):
            assert make().config == {"threads": limit.value}


SOURCE = """\
import tilefold
import tilefold.language as T

def make_plain():
    @T.prim_func
    def main(y: T.Tensor(1)):
        with T.Kernel(1):
            T.fill(y, 11)
    return main

@tilefold.jit(out_idx=0)
def make_lazy():
    @T.macro
    def put(y):
        T.fill(y, 12)

    @T.prim_func
    def main(y):
        y: T.Tensor(1, "float32")
        with T.Kernel(1):
            put(y)
    return main

def make_eager():
    @tilefold.jit
    def main():
        y = T.empty(1)
        with T.Kernel(1):
            T.fill(y, 13)
        return y
    return main
"""

EDITS = {
    "a number": lambda text: text.replace("(y, 1", "(y, 2"),
    "lines move": lambda text: "\n" * 12 + text,
    "an annotation": lambda text: text.replace("float32", "float16"),
    "half written": lambda text: text.replace("(y, 1", "(y, 2") + "def",
    "emptied": lambda text: "",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(text):
        (tmp_path / "edited.py").write_text(text)
        return importlib.import_module("edited"), tmp_path / "edited.py"

    yield load
    del sys.modules["edited"]


@pytest.mark.parametrize("edit", EDITS)
def test_the_imported_code_runs_after_an_edit(load, edit):
    module, path = load(SOURCE)
    path.write_text(EDITS[edit](SOURCE))
    y = module.make_lazy()()
    assert (y, y.dtype) == (12, np.float32)
    assert tilefold.compile(module.make_plain(), 0)() == 11
    assert module.make_eager()() == 13


@pytest.mark.parametrize("edit", ["a number", "lines move", "half written", "emptied"])
def test_a_function_first_seen_after_an_edit_is_refused(load, edit):
    text = SOURCE.replace("@tilefold.jit(out_idx=0)", "")
    module, path = load(text)
    path.write_text(EDITS[edit](text))
    for make in (module.make_plain, module.make_lazy, module.make_eager):
        with pytest.raises(tilefold.CompileError, match="reload the file after editing"):
            make()


def test_a_reload_gives_the_new_code_and_keeps_the_old(load):
    module, path = load(SOURCE)
    old = module.make_lazy
    path.write_text(SOURCE.replace("(y, 12", "(y, 120"))
    importlib.reload(module)
    assert (module.make_lazy()(), old()()) == (120, 12)
