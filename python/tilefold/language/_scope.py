"""What the statements of a rewritten function do: one `Scope` serves one call."""

import functools
import sys
from collections.abc import Callable, Hashable
from types import FunctionType, ModuleType
from typing import Any

from tilefold import _packages
from tilefold._errors import CompileError
from tilefold.language import _choices, _operators
from tilefold.language._arithmetic import logical_not, to_condition
from tilefold.language._builder import Node, find_builder, get_builder
from tilefold.language._choices import Branch, Deferred
from tilefold.language._diagnostics import unsupported
from tilefold.language._dtypes import boolean, find_annotated_dtype
from tilefold.language._history import HINT, History, get_region
from tilefold.language._ir import quote
from tilefold.language._loop_statements import LoopStatement
from tilefold.language._loops import serial
from tilefold.language._members import Held, Target, store_if_variable, to_slot
from tilefold.language._memory import Array, Element, Ref
from tilefold.language._names import Names, Variable, list_variables
from tilefold.language._objects import Attribute, Watcher
from tilefold.language._scalars import Expr, Operand, cast, fit_annotation, is_scalar
from tilefold.language._signature import Undeclared
from tilefold.language._static import StaticInt
from tilefold.language._terms import Literal
from tilefold.language._unrolling import Unrolling


class Scope:
    def __init__(self, mention_names: FunctionType) -> None:
        """`mention_names` is a closure over every name of the function."""
        self._builder = builder = get_builder("a macro")
        self._watcher, self._names = builder.get_state(Watcher), builder.get_state(Names)
        self._names.functions.append(mention_names)
        self._watcher.packages.add(_packages.get_package(mention_names.__globals__))
        self._mention_names, self._variables = mention_names, list_variables(mention_names)
        self._region = get_region(builder.block)
        self._outer_loops = len(builder.get_state(Unrolling).loops)
        #: Those whose subscripts are being evaluated.
        self._owners: list[Any] = []

    # Names

    def look_up(self, name: str | None, value: Any) -> Any:
        if name is None:
            return value
        variable = self._get_variable(name)
        history = self._names.get(variable)
        if not history.is_empty() and not history.ends_with(value):
            # A plain function may have assigned it.
            self._watcher.catch_up()
        return self._names.adopt(variable, value).read(self._builder.block)

    def _get_variable(self, name: str) -> Variable:
        # Python knows a private name of a class by another.
        return self._variables.get(name) or Variable(name, id(self._mention_names))

    def read(self, name: str | None, value: Any) -> Any:
        value = self.look_up(name, value)
        return value.read() if isinstance(value, Ref) else self.use(value)

    def introduce(self, name: str, value: Any) -> Any:
        """Bind a name, even if it was that of a variable."""
        history = self._names.get(self._get_variable(name))
        history.restart(value, self._builder.block, self._builder.locate().line)
        return self._note_binding(name, history)

    def _note_binding(self, name: str, history: History) -> Any:
        value = history.get_last()
        self._watcher.watch(value, self._builder.block)
        _give_name(value, name)
        return value

    def bind(self, name: str, value: Any, is_final: bool, get_old: Deferred | None = None) -> Any:
        """`is_final` says that the function neither assigns the name again nor subscripts it."""
        history = self._names.get(self._get_variable(name))
        if get_old and history.is_empty():
            history.restart(_try_to_get(get_old), self._builder.root, 0)
        old = history.get_visible()
        is_variable = name != "_" and isinstance(old, Ref) and self._builder.find(old.array)
        if is_variable and store_if_variable(old, value):
            return history.get_last()
        if isinstance(value, Held):
            value = value.detach() if is_final else value.variable
        if get_old:
            self._watcher.check_unconditional(f"'{name}'", history.get_home(self._builder.root))
        assign = history.restart if _is_shadowing(old, value) else history.write
        assign(value, self._builder.block, self._builder.locate().line)
        return self._note_binding(name, history)

    def declare(self, name: str, value: Any, get_annotation: Deferred) -> Any:
        """Give a parameter of an eager kernel its type."""
        if not isinstance(value, Undeclared) or not self._builder.is_kernel:
            return value
        signature = self._builder.root.owner
        return self.introduce(name, signature.declare(self._builder, value.name, get_annotation()))

    @staticmethod
    def annotate(value: Any, get_annotation: Deferred) -> Any:
        """`name: T.float32 = value` converts. Other annotations mean nothing, as in Python."""
        dtype = find_annotated_dtype(_try_to_get(get_annotation))
        if dtype is None or isinstance(value, Ref):
            return value
        return (
            fit_annotation(value.detach() if isinstance(value, Held) else value, dtype)
            if is_scalar(value)
            else value
        )

    def leave(self, value: Any) -> Any:
        if get_region(self._builder.block) is not self._region:
            raise unsupported(f"'return' in a run-time loop or branch; {HINT}")
        del self._builder.get_state(Unrolling).loops[self._outer_loops :]
        return value

    @staticmethod
    def pass_on_refusal() -> None:
        """A handler for any error must not hide one that only the trace has."""
        if type(sys.exception()) is CompileError:
            raise

    # Items and attributes

    def open_attribute(self, owner: Any, name: str) -> Any:
        self._read_slot(owner, Attribute(name))
        return owner

    def open_item(self, owner: Any) -> Any:
        """`owner[key]` is `open_item(owner)[pick(key)]`, so that Python raises its own errors."""
        self._owners.append(owner)
        return owner

    def pick(self, key: Any) -> Any:
        owner = self._owners.pop()
        self._read_slot(owner, to_slot(owner, key))
        return key

    def _read_slot(self, owner: Any, slot: Hashable) -> None:
        if watched := self._watcher.watch(owner, self._builder.root):
            self._watcher.read_slot(watched, slot)

    def open_target(self, owner: Any) -> Any:
        root = self._builder.root
        if isinstance(owner, ModuleType):
            self._watcher.check_unconditional(f"an attribute of {owner.__name__}", root)
        watched = self._watcher.watch(owner, root)
        return Target(self._watcher, watched) if watched else owner

    def use(self, value: Any) -> Any:
        self._watcher.read(value)
        return value

    def add_to(self, owner: Any, method: str) -> Any:
        """Return a method that only fills or empties a container, and so does not read it."""
        if type(owner) in (list, set):
            self._watcher.watch(owner, self._builder.root)
            return getattr(owner, method)
        return getattr(self.open_attribute(owner, method), method)

    @staticmethod
    def hold(value: Any, is_loaded: bool, is_result: bool) -> Any:
        """Python copies what it assigns, so load a variable before anything stores to it."""
        if not isinstance(value, Ref) or (is_result and not value.array.name):
            return value
        return value.read() if is_loaded else Held(value)

    # Operators

    add, sub = staticmethod(_operators.add), staticmethod(_operators.subtract)
    place, contains = staticmethod(_operators.place), staticmethod(_operators.contains)
    is_identical = staticmethod(_operators.is_identical)

    # Conditions

    def branch(self, test: Any) -> Branch:
        return Branch(self._builder, test)

    def choose(self, test: Any, then: Deferred, otherwise: Deferred, *callees: Deferred) -> Any:
        """`callees` gives the user's functions that each operand calls."""
        if isinstance(test, Operand | StaticInt):
            return _choices.choose(self._builder, test, then, otherwise, callees)
        return then() if test else otherwise()

    def call_select(self, function: Any, test: Any, then: Deferred, otherwise: Deferred) -> Any:
        if function is not _choices.if_then_else:
            return function(test, then(), otherwise())
        return _choices.choose(self._builder, test, then, otherwise)

    def connect(self, is_and: bool, value: Any, get_rest: Deferred, callees: Deferred) -> Any:
        """`and` and `or`. They give a boolean, except after a size or one of Python's values."""
        is_static = isinstance(value, StaticInt) and value.is_typed
        is_typed = is_static or isinstance(value, Operand)
        if is_typed and value.is_size:
            return _choices.connect_size(self._builder, value, is_and, get_rest, callees)
        condition = to_condition(value)
        if not isinstance(condition, bool):
            return _choices.connect(self._builder, condition, is_and, get_rest)
        result = get_rest() if condition == is_and else value
        if not (is_typed and is_scalar(result)):
            return result
        if is_static and not isinstance(result, Operand):
            return StaticInt(bool(result), boolean, is_index=False, is_size=False)
        return cast(result, boolean)

    def compare(
        self, left: Any, callees: Deferred, *links: tuple[Callable[[Any, Any], Any], Deferred]
    ) -> Any:
        (test, get_right), *others = links
        right = get_right()
        if not others:
            return test(left, right)
        get_rest = functools.partial(self.compare, right, callees, *others)
        return self.connect(True, test(left, right), get_rest, callees)

    negate = staticmethod(logical_not)

    def check(self, test: Any, get_message: Deferred) -> None:
        condition = to_condition(test)
        if isinstance(condition, bool) or condition.get_number() is not None:
            if not condition:
                raise AssertionError(get_message())
            return
        if self._builder.block is not self._builder.root or not self._builder.is_kernel:
            raise unsupported(
                "a run-time 'assert' in T.Kernel; use T.device_assert, or put it before the "
                "kernel, where it checks each call"
            )
        self._builder.perform("cf.assert ", condition, f", {quote(str(get_message()))}")

    def adapt(self, function: Any) -> Any:
        """Return what a built-in function means in a kernel."""
        if function is range:
            return serial if self._builder.get_enclosing("launch") else range
        if function is min or function is max:
            return functools.partial(_operators.take_extremum, function)
        return function

    def loop(self) -> LoopStatement:
        return LoopStatement(self._builder)


def _is_shadowing(old: object, new: object) -> bool:
    """A scalar cannot stand for a buffer in the next iteration, unless it names a tile's origin."""
    is_origin = isinstance(new, Element) and not new.array.is_variable()
    return isinstance(old, Array) and isinstance(new, Operand) and not is_origin


def _try_to_get(get: Deferred) -> Any:
    try:
        return get()
    except NameError:
        return None


def _give_name(value: object, name: str) -> None:
    """Let diagnostics and generated code call a value by the first name that it is given."""
    node = (
        value.array if isinstance(value, Ref) else value.term if isinstance(value, Expr) else value
    )
    builder = find_builder()
    if not isinstance(node, Node) or node.name or name == "_" or builder is None:
        return
    node.name = name
    if (emitted := builder.find(node)) and not isinstance(node, Literal):
        emitted.name = emitted.name or name
