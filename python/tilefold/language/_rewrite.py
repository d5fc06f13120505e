"""Rewrites a function so that running it traces it.

Python cannot overload control flow or assignment, so these become calls on a `Scope`:

    if x > 0:          branch = scope.branch(scope.read("x", x) > 0)
        y = f(x)       if branch.enter_then():
                           y = scope.bind("y", f(scope.read("x", x)), True)
                       branch.end()

The methods of `Scope`, `Branch` and `LoopStatement` are called from here, by name.

Nodes keep their places, so tracebacks and locations show the user's own lines.
"""

import ast
import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tilefold.language._diagnostics import Location, error
from tilefold.language._effects import list_callees

#: The variable that holds a call's `Scope`, and the one that holds that class.
SCOPE, SCOPE_CLASS = "_tilefold_scope", "_tilefold_scope_class"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NESTED_SCOPES = (*_DEFINITIONS, ast.Lambda)
_Node = TypeVar("_Node", bound=ast.AST)


def walk_own(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Walk a function's statements, but not those of the functions in it."""
    for node in nodes:
        yield node
        if not isinstance(node, _NESTED_SCOPES):
            yield from walk_own(ast.iter_child_nodes(node))


def get_parameter_names(arguments: ast.arguments) -> list[str]:
    starred = [each for each in (arguments.vararg, arguments.kwarg) if each]
    return [
        each.arg
        for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred)
    ]


def _name(identifier: str, context: type[ast.expr_context] = ast.Load) -> ast.Name:
    return ast.Name(identifier, context())


def _call(receiver: str, method: str, *arguments: Any) -> ast.Call:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(_name(receiver), method, ast.Load()), nodes, [])


def _defer(body: ast.expr, *names: str) -> ast.Lambda:
    arguments = ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])
    return ast.Lambda(arguments, body)


def _let(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([_name(name, ast.Store)], value)


def _place(new: _Node, old: ast.AST) -> _Node:
    """Put a node where another starts. Python reports a multi-line method call at its end."""
    ast.copy_location(new, old)
    if getattr(old, "end_lineno", None) != getattr(old, "lineno", None):
        new.end_lineno, new.end_col_offset = new.lineno, new.col_offset + 1  # type: ignore[attr-defined]
    return new


def _annotate(value: ast.expr, annotation: ast.expr) -> ast.expr:
    if isinstance(annotation, ast.Name | ast.Attribute | ast.Call | ast.Constant):
        return _call(SCOPE, "annotate", value, _defer(copy.deepcopy(annotation)))
    return value


def _compare(left: ast.expr, op: ast.cmpop, right: ast.expr) -> ast.expr:
    if isinstance(op, ast.In | ast.NotIn):
        test = _call(SCOPE, "contains", left, right)
    elif isinstance(op, ast.Is | ast.IsNot):
        test = _call(SCOPE, "is_identical", left, right)
    else:
        return ast.Compare(left, [op], [right])
    return test if isinstance(op, ast.In | ast.Is) else _call(SCOPE, "negate", test)


def _find_mutated_names(definition: ast.FunctionDef) -> set[str]:
    """Return those that are assigned more than once, or subscripted."""
    nodes = list(ast.walk(definition))
    stores = Counter(n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store)
    subscripted = (node.value for node in nodes if isinstance(node, ast.Subscript))
    return {name for name, count in stores.items() if count > 1} | {
        base.id for base in subscripted if isinstance(base, ast.Name)
    }


def _get_callee(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _get_select_operands(call: ast.Call) -> list[ast.expr] | None:
    """Return the condition and both values, if they can be put off until one is chosen."""
    named = [each.arg for each in call.keywords]
    if any(isinstance(node, ast.Starred | ast.NamedExpr) for node in call.args):
        return None
    is_complete = (
        named == ["cond", "t", "f"][len(call.args) :] and len(call.args + call.keywords) == 3
    )
    return [*call.args, *(each.value for each in call.keywords)] if is_complete else None


def _defer_callees(*nodes: ast.expr) -> ast.expr:
    """Gives the user's functions that an operand calls, with None for any that have no name."""
    names = list_callees(nodes)
    callees = [ast.Constant(None)] if names is None else [_name(name) for name in names]
    return _defer(ast.List(list(callees), ast.Load()))


class Rewriter(ast.NodeTransformer):
    def __init__(self, file: str, definition: ast.FunctionDef) -> None:
        self._file = file
        self._definition = definition
        self._numbers = itertools.count()
        self._loops: list[str] = []
        self._parameters = get_parameter_names(definition.args)
        #: Names that a lambda or a comprehension around the current node binds for itself.
        self._shadowed: set[str] = set()
        self._outer_names = {
            name
            for node in walk_own(definition.body)
            if isinstance(node, ast.Nonlocal | ast.Global)
            for name in node.names
        }
        #: The annotation that each name was last given.
        self._annotations: dict[str, ast.expr] = {}
        self._mutated = _find_mutated_names(definition)

    def rewrite_body(self) -> list[ast.stmt]:
        nodes = [node for statement in self._definition.body for node in ast.walk(statement)]
        names = {node.id for node in nodes if isinstance(node, ast.Name)} | {*self._parameters}
        names |= {node.name for node in nodes if isinstance(node, _DEFINITIONS)}
        mention = _defer(ast.Tuple([_name(name) for name in sorted(names)], ast.Load()))
        start = _let(SCOPE, ast.Call(_name(SCOPE_CLASS), [mention], []))
        bindings = [self._bind(name, _name(name), "introduce") for name in self._parameters]
        prologue = [_place(statement, self._definition) for statement in (start, *bindings)]
        return [*prologue, *self._visit_all(self._definition.body)]

    def visit(self, node: ast.AST) -> Any:
        result = super().visit(node)
        for new in result if isinstance(result, list) else [result]:
            if new is not node and not hasattr(new, "lineno"):
                _place(new, node)
        return result

    def _visit_all(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        results = map(self.visit, statements)
        return [new for each in results for new in (each if isinstance(each, list) else [each])]

    def _make_name(self) -> str:
        return f"_tilefold_{next(self._numbers)}"

    def _refuse(self, node: Any) -> None:
        where = Location(self._file, node.lineno, node.col_offset + 1)
        raise error("a kernel or a macro cannot be a generator or a coroutine", where)

    visit_Yield = visit_YieldFrom = visit_Await = _refuse  # noqa: N815

    def _keep(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[ast.stmt]:
        if not isinstance(node, ast.ClassDef):
            node.args.defaults = list(map(self._visit_owner, node.args.defaults))
        return [node, self._bind(node.name, _name(node.name), "introduce")]

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _keep  # noqa: N815

    # Names and assignments

    def _look_up(self, node: ast.Name, method: str) -> ast.expr:
        tracked = None if node.id in self._shadowed else node.id
        return _place(_call(SCOPE, method, tracked, node), node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._look_up(node, "read") if isinstance(node.ctx, ast.Load) else node

    def _visit_owner(self, node: ast.expr) -> ast.expr:
        """Of `owner[key]` or `owner.name`, which uses only a part of it. A variable is not read."""
        if isinstance(node, ast.Name):
            return self._look_up(node, "look_up")
        if isinstance(node, ast.Subscript | ast.Attribute):
            return self._open(node)
        visited: ast.expr = self.visit(node)
        return visited

    def _open(self, node: ast.Subscript | ast.Attribute) -> ast.expr:
        owner, is_load = self._visit_owner(node.value), isinstance(node.ctx, ast.Load)
        if isinstance(node.ctx, ast.Store):
            owner = _call(SCOPE, "open_target", owner)
        if isinstance(node, ast.Subscript):
            node.slice = self.visit(node.slice)
            if is_load:
                owner = _call(SCOPE, "open_item", owner)
                node.slice = _place(_call(SCOPE, "pick", node.slice), node)
        elif is_load:
            owner = _call(SCOPE, "open_attribute", owner, node.attr)
        node.value = _place(owner, node)
        return node

    def visit_Subscript(self, node: ast.Subscript | ast.Attribute) -> ast.expr:
        member = self._open(node)
        return _call(SCOPE, "use", member) if isinstance(node.ctx, ast.Load) else member

    visit_Attribute = visit_Subscript  # noqa: N815

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        node.left, node.right = (
            self._visit_assigned(node.left, is_loaded=True),
            self.visit(node.right),
        )
        if isinstance(node.op, ast.Add | ast.Sub):
            return _call(SCOPE, type(node.op).__name__.lower(), node.left, node.right)
        return node

    def _bind(self, name: str, value: ast.expr, method: str = "bind") -> ast.stmt:
        is_outer = name in self._outer_names
        if method != "bind" and not is_outer:
            return _let(name, _call(SCOPE, method, name, value))
        if name in self._annotations:
            value = _annotate(value, self._annotations[name])
        old = [_defer(_name(name))] if is_outer else []
        return _let(name, _call(SCOPE, "bind", name, value, name not in self._mutated, *old))

    def _visit_assigned(
        self, value: ast.expr, target: ast.expr | None = None, is_loaded: bool = False
    ) -> ast.expr:
        """Visit what is assigned to the target, or else returned."""
        if isinstance(value, ast.Tuple) and not any(type(e) is ast.Starred for e in value.elts):
            targets: list[Any] = getattr(target, "elts", [None] * len(value.elts) * is_loaded)
            if len(targets) == len(value.elts) and ast.Starred not in map(type, targets):
                pairs = zip(value.elts, targets, strict=True)
                value.elts = [self._visit_assigned(*pair, is_loaded) for pair in pairs]
                return value
        visited: ast.expr = self.visit(value)
        if isinstance(value, ast.Subscript | ast.Attribute | ast.Call):
            hold = _call(SCOPE, "hold", visited, is_loaded, isinstance(value, ast.Call))
            return _place(hold, value)
        return visited

    def _assign(self, target: ast.expr, value: ast.expr, method: str = "bind") -> list[ast.stmt]:
        if isinstance(target, ast.Name):
            return [self._bind(target.id, value, method)]
        if not isinstance(target, ast.Tuple | ast.List):
            return [ast.Assign([self.visit(target)], value)]
        holders: list[ast.expr] = []
        statements: list[ast.stmt] = [ast.Assign([ast.Tuple(holders, ast.Store())], value)]
        for element in target.elts:
            holder = self._make_name()
            holders.append(_name(holder, ast.Store))
            if isinstance(element, ast.Starred):
                holders[-1], element = ast.Starred(holders[-1], ast.Store()), element.value
            statements += self._assign(element, _name(holder), method)
        return statements

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        if len(node.targets) == 1:
            return self._assign(node.targets[0], self._visit_assigned(node.value, node.targets[0]))
        holder = self._make_name()
        statements: list[ast.stmt] = [_let(holder, self.visit(node.value))]
        return statements + [
            new for each in node.targets for new in self._assign(each, _name(holder))
        ]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        if isinstance(node.target, ast.Name) and (
            node.value or node.target.id not in self._parameters
        ):
            self._annotations[node.target.id] = node.annotation
        if node.value is not None:
            value = self._visit_assigned(node.value, node.target)
            if not isinstance(node.target, ast.Name):
                value = _annotate(value, node.annotation)
            return self._assign(node.target, value)
        if not (isinstance(node.target, ast.Name) and node.target.id in self._parameters):
            return [ast.Pass()]
        name = node.target.id
        declared = _call(SCOPE, "declare", name, _name(name), _defer(self.visit(node.annotation)))
        return [_let(name, declared)]

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if not isinstance(node.target, ast.Name):
            return self.generic_visit(node)
        before, after = self._make_name(), self._make_name()
        result: ast.expr = _name(after)
        if isinstance(node.op, ast.Add | ast.Sub):
            result = _call(SCOPE, "place", _name(before), result)
        old = self.visit(_place(_name(node.target.id), node))
        return [
            ast.Assign([_name(before, ast.Store), _name(after, ast.Store)], old),
            ast.AugAssign(_name(after, ast.Store), node.op, self.visit(node.value)),
            self._bind(node.target.id, result),
        ]

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = _call(SCOPE, "bind", node.target.id, self.visit(node.value), False)
        return node

    def _visit_inner_scope(self, node: ast.expr) -> ast.AST:
        outer = self._shadowed
        self._shadowed = outer | {
            inner.arg if isinstance(inner, ast.arg) else inner.id
            for inner in ast.walk(node)
            if isinstance(inner, ast.arg)
            or (isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store))
        }
        self.generic_visit(node)
        self._shadowed = outer
        return node

    visit_Lambda = visit_GeneratorExp = _visit_inner_scope  # noqa: N815
    visit_ListComp = visit_SetComp = visit_DictComp = _visit_inner_scope  # noqa: N815

    # Conditions

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        # A `with` would count towards the 20 blocks that Python lets one function nest.
        branch = self._make_name()
        arms: list[ast.stmt] = [ast.If(_call(branch, "enter_then"), self._visit_all(node.body), [])]
        if node.orelse:
            arms.append(ast.If(_call(branch, "enter_else"), self._visit_all(node.orelse), []))
        start = _let(branch, _call(SCOPE, "branch", self.visit(node.test)))
        return [start, *arms, ast.Expr(_call(branch, "end"))]

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        callees = _defer_callees(node.body), _defer_callees(node.orelse)
        arms = _defer(self.visit(node.body)), _defer(self.visit(node.orelse))
        return _call(SCOPE, "choose", self.visit(node.test), *arms, *callees)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        first, *others = node.values
        rest = (
            others[0] if len(others) == 1 else ast.copy_location(ast.BoolOp(node.op, others), node)
        )
        is_and, callees = isinstance(node.op, ast.And), _defer_callees(rest)
        return _call(SCOPE, "connect", is_and, self.visit(first), _defer(self.visit(rest)), callees)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return _call(SCOPE, "negate", self.visit(node.operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1:
            return _compare(self.visit(node.left), node.ops[0], self.visit(node.comparators[0]))
        links, callees = [], _defer_callees(*node.comparators[1:])
        for op, right in zip(node.ops, node.comparators, strict=True):
            test = _defer(_compare(_name("a"), op, _name("b")), "a", "b")
            links.append(ast.Tuple([test, _defer(self.visit(right))], ast.Load()))
        return _call(SCOPE, "compare", self.visit(node.left), callees, *links)

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        message = _defer(self.visit(node.msg) if node.msg else ast.Constant(ast.unparse(node.test)))
        return ast.Expr(_call(SCOPE, "check", self.visit(node.test), message))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_extremum = isinstance(node.func, ast.Name) and node.func.id in ("min", "max")
        is_select = _get_callee(node) in ("if_then_else", "Select")
        self.generic_visit(node)
        if is_extremum:
            node.func = _call(SCOPE, "adapt", node.func)
        if is_select and (operands := _get_select_operands(node)):
            test, *arms = operands
            node.args, node.keywords = [node.func, test, *map(_defer, arms)], []
            node.func = ast.Attribute(_name(SCOPE), "call_select", ast.Load())
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        call = node.value
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
            return self.generic_visit(node)
        if call.func.attr not in ("append", "extend", "add", "clear"):
            return self.generic_visit(node)
        method = _call(SCOPE, "add_to", self._visit_owner(call.func.value), call.func.attr)
        call.func = ast.Constant(None)
        self.generic_visit(call)
        call.func = method
        return node

    # Loops and blocks

    def _visit_loop_body(self, loop: str, node: ast.For | ast.While) -> Any:
        self._loops.append(loop)
        body = self._visit_all(node.body)
        self._loops.pop()
        if not node.orelse:
            return body, []
        return body, [ast.Expr(_call(loop, "enter_else")), *self._visit_all(node.orelse)]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        loop, item = self._make_name(), self._make_name()
        is_range = isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", "") == "range"
        iterable = self.visit(node.iter)
        if is_range:
            iterable.func = _call(SCOPE, "adapt", iterable.func)
        body, orelse = self._visit_loop_body(loop, node)
        body = self._assign(node.target, _name(item), "introduce") + body
        statement = ast.For(_name(item, ast.Store), _call(loop, "iterate", iterable), body, orelse)
        return [_let(loop, _call(SCOPE, "loop")), statement, ast.Expr(_call(loop, "finish"))]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        loop = self._make_name()
        is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
        test = _call(loop, "end_test", self.visit(node.test), is_endless)
        condition = ast.BoolOp(ast.And(), [_call(loop, "begin_test"), test])
        statement = ast.While(condition, *self._visit_loop_body(loop, node))
        return [_let(loop, _call(SCOPE, "loop")), statement, ast.Expr(_call(loop, "finish"))]

    def visit_Break(self, node: ast.Break | ast.Continue) -> ast.stmt:
        return ast.If(_call(self._loops[-1], "jump", isinstance(node, ast.Break)), [node], [])

    visit_Continue = visit_Break  # noqa: N815

    def visit_With(self, node: ast.With) -> ast.stmt:
        body = self._visit_all(node.body)
        for item in reversed(node.items):
            holder = self._make_name()
            if item.optional_vars:
                body = self._assign(item.optional_vars, _name(holder), "introduce") + body
            context = ast.withitem(self.visit(item.context_expr), _name(holder, ast.Store))
            body = [ast.With([context], body)]
        return body[0]

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        value = self._visit_assigned(node.value, is_loaded=True) if node.value else None
        return ast.Return(_call(SCOPE, "leave", value))

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        caught = [getattr(each, "id", "") for each in getattr(node.type, "elts", [node.type])]
        self.generic_visit(node)
        if node.type is None or {"Exception", "BaseException"} & set(caught):
            node.body.insert(0, _place(ast.Expr(_call(SCOPE, "pass_on_refusal")), node))
        return node

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        names = (each.asname or each.name.partition(".")[0] for each in node.names)
        return [node, *(self._bind(name, _name(name), "introduce") for name in names)]

    visit_ImportFrom = visit_Import  # noqa: N815

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.body = self._visit_all(node.body)
        return node
