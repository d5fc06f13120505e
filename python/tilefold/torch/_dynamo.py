"""Puts a call into Dynamo's graph as one node, so that Dynamo reads none of our Python.

The node makes the same call again. On the fake tensors of later stages, that gives our operators.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo import variables
from torch._dynamo.comptime import comptime
from torch._dynamo.guards import install_guard
from torch._dynamo.source import GlobalSource, GlobalStateSource
from torch._dynamo.variables.base import VariableTracker
from torch._dynamo.variables.builder import wrap_fx_proxy
from torch.utils import _pytree as pytree

from tilefold._guards import Guard
from tilefold._torch import call_outside_graph, is_symbolic

#: Makes an argument from the supply of the node's inputs.
_Recipe = Callable[[Any], Any]


def call_whole(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Dynamo reads this function, and `_add_node` sets its variables."""
    result, refusal = None, ""
    comptime(_add_node)
    if not refusal:
        return result
    # Outside the graph, the call runs, or raises its own error.
    torch._dynamo.graph_break(msg=refusal)
    return call_outside_graph(function, *args, **kwargs)


def _read(variable: Any, inputs: list[Any]) -> _Recipe:
    """Append its tensors and symbolic numbers to `inputs`. All else is guarded as a constant."""
    variable = variable.realize()
    if isinstance(variable, variables.SymNodeVariable) and variable.python_type() is bool:
        value = variable.evaluate_expr()
    elif isinstance(variable, variables.NumpyNdarrayVariable):
        raise TypeError("a graph cannot hold a call on NumPy's arrays")
    elif isinstance(variable, variables.TensorVariable | variables.SymNodeVariable):
        inputs.append(variable)
        return next
    elif isinstance(variable, variables.TupleVariable | variables.ListVariable):
        items, cls = [_read(each, inputs) for each in variable.items], variable.python_type()
        make = getattr(cls, "_make", cls)
        return lambda supply: make([item(supply) for item in items])
    elif isinstance(variable, variables.ConstDictVariable):
        variable.install_dict_keys_match_guard()
        entries = variable.keys_as_python_constant()
        items = [_read(each, inputs) for each in entries.values()]
        return lambda supply: {key: x(supply) for key, x in zip(entries, items, strict=True)}
    else:
        value = variable.guard_as_python_constant()
    return lambda _: value


def _list_guards(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Guard]:
    """For a method, they are its object's."""
    if not hasattr(function, "_list_guards") and args and hasattr(args[0], "_list_guards"):
        function, *args = args
    list_own = getattr(function, "_list_guards", None)
    return list_own(*args, **kwargs) if list_own else []


def _check_is_current(guard: Guard, effects: Any) -> None:
    """Dynamo delays the code's assignments until the graph has run."""
    names = {name for stored in effects.store_attr_mutations.values() for name in stored}
    for read in guard.reads:
        owner = effects.id_to_variable.get(id(read.owner))
        has_attributes = hasattr(read.owner, "__dict__")
        is_changed = owner is not None and not has_attributes and effects.is_modified(owner)
        if is_changed or (isinstance(read.key, str) and read.key in names):
            raise TypeError(f"the compiled code changes {read.key!r}, which the call reads")


def _install(guard: Guard) -> None:
    def create(builder: Any, _: Any) -> None:
        reason = ["a value that a Tilefold kernel or formula reads has changed"]
        builder.guard_manager.root.add_lambda_guard(lambda _: guard.holds(), reason, None)

    install_guard(GlobalStateSource().make_guard(create))


def _is_computed(value: Any) -> bool:
    return isinstance(value, torch.Tensor) or is_symbolic(value)


def _make_constant(tx: Any, value: Any) -> Any:
    if variables.ConstantVariable.is_literal(value):
        return variables.ConstantVariable.create(value)
    name = tx.output.install_global_by_id("__tilefold", value)
    return VariableTracker.build(tx, value, GlobalSource(name))


def _arrange(tx: Any, result: Any, tensors: Any) -> Any:
    """Return the variable of a result, taking its tensors from the node's."""
    if _is_computed(result):
        return next(tensors)
    if isinstance(result, dict):
        entries = {_make_constant(tx, key): _arrange(tx, x, tensors) for key, x in result.items()}
        return variables.ConstDictVariable(entries, mutation_type=variables.base.ValueMutationNew())
    if not isinstance(result, tuple | list):
        return _make_constant(tx, result)
    items = [_arrange(tx, each, tensors) for each in result]
    if hasattr(result, "_fields"):
        return variables.NamedTupleVariable(items, type(result))
    cls = variables.ListVariable if isinstance(result, list) else variables.TupleVariable
    return cls(items, mutation_type=variables.base.ValueMutationNew())


def _make_result(tx: Any) -> Any:
    inputs: list[Any] = []
    recipes = [_read(tx.symbolic_locals[name], inputs) for name in ("function", "args", "kwargs")]

    def unpack(values: Sequence[Any]) -> list[Any]:
        supply = iter(values)
        return [recipe(supply) for recipe in recipes]

    def tilefold_call(*values: Any) -> tuple[Any, ...]:
        function, args, kwargs = unpack(values)
        leaves = pytree.tree_leaves(function(*args, **kwargs))
        return tuple(filter(_is_computed, leaves))

    proxies = [each.as_proxy() for each in inputs]
    function, args, kwargs = unpack([each.node.meta["example_value"] for each in proxies])
    with tx.fake_mode:
        result = function(*args, **kwargs)
        guards = _list_guards(function, args, kwargs)
    for guard in guards:
        _check_is_current(guard, tx.output.side_effects)
        _install(guard)
    if result is not None and not any(map(_is_computed, pytree.tree_leaves(result))):
        return _arrange(tx, result, iter(()))
    node = wrap_fx_proxy(
        tx, tx.output.create_proxy("call_function", tilefold_call, tuple(proxies), {})
    )
    return _arrange(tx, result, iter(node.unpack_var_sequence(tx)))


def _add_node(context: Any) -> None:
    tx = context._i_will_not_complain_if_bc_breaks_InstructionTranslator()
    try:
        tx.symbolic_locals["result"] = _make_result(tx)
    except torch._dynamo.exc.TorchDynamoException:
        raise
    except Exception as error:
        refusal = f"Tilefold: {type(error).__name__}: {error}"
        tx.symbolic_locals["refusal"] = variables.ConstantVariable.create(refusal)
