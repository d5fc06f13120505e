"""Gives a meaning to the syntax that Python cannot overload, and runs the result.

Loops, branches, jumps, calls and operators stay Python's own.
"""

import ast

import numpy as np

from .buffers import Buffer
from .language import Language
from .scalars import TYPES, Scalar


def _call(method, *arguments):
    return ast.Call(_get(ast.Name("T", ast.Load()), method), list(arguments), [])


def _get(holder, attribute):
    return ast.Attribute(holder, attribute, ast.Load())


def _is_from_t(node, *names):
    is_member = isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "T"
    return is_member and (not names or node.attr in names)


def _defer(body):
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


class _Rewriter(ast.NodeTransformer):
    """For a kernel or a macro. A generated function binds no name in two ways."""

    def __init__(self, definition):
        parameters = definition.args.args
        self._variables = {each.arg for each in parameters if _is_from_t(each.annotation, "Ref")}

    def visit_Constant(self, node):
        return _call("read", node) if type(node.value) in (int, float) else node

    def visit_Name(self, node):
        if node.id == "range":
            return _get(ast.Name("T", ast.Load()), "serial")
        if node.id in ("min", "max"):
            return _get(ast.Name("T", ast.Load()), node.id)
        return node if isinstance(node.ctx, ast.Store) else _call("read", node)

    def visit_Subscript(self, node):
        return _call("read", self.generic_visit(node))

    def visit_Attribute(self, node):
        return node if _is_from_t(node) else _call("read", self.generic_visit(node))

    def visit_Call(self, node):
        if _is_from_t(node.func, "if_then_else"):
            return self.visit(ast.IfExp(*node.args))
        return self.generic_visit(node)

    def visit_IfExp(self, node):
        self.generic_visit(node)
        return _call("choose", node.test, _defer(node.body), _defer(node.orelse))

    def visit_BoolOp(self, node):
        *lefts, result = self.generic_visit(node).values
        is_and = ast.Constant(isinstance(node.op, ast.And))
        for left in reversed(lefts):
            result = _call("connect", is_and, left, _defer(result))
        return result

    def visit_Compare(self, node):
        self.generic_visit(node)
        if not isinstance(node.ops[0], ast.In | ast.NotIn):
            return node
        test = _call("contains", node.left, *node.comparators)
        return test if isinstance(node.ops[0], ast.In) else _call("negate", test)

    def visit_UnaryOp(self, node):
        self.generic_visit(node)
        return _call("negate", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Assign(self, node):
        (target,) = node.targets
        if _is_from_t(getattr(node.value, "func", None), "alloc_var"):
            self._variables.add(target.id)
            return ast.Assign([target], self.visit(node.value))
        value = self.visit(node.value)
        if not isinstance(target, ast.Tuple) or not isinstance(node.value, ast.Tuple):
            return self._assign(target, value)
        names = [f"_{number}" for number in range(len(target.elts))]
        kept = ast.Tuple([ast.Name(name, ast.Store()) for name in names], ast.Store())
        values = (ast.Name(name, ast.Load()) for name in names)
        return [ast.Assign([kept], value), *map(self._assign, target.elts, values)]

    def _assign(self, target, value):
        if isinstance(target, ast.Subscript):
            holder, key = self.visit(target.value), self.visit(target.slice)
            return ast.Expr(_call("assign_item", value, holder, key))
        if isinstance(target, ast.Attribute) or getattr(target, "id", "") in self._variables:
            target.ctx = ast.Load()
            return ast.Expr(ast.Call(_get(target, "store"), [value], []))
        return ast.Assign([target], value)

    def visit_AugAssign(self, node):
        # A generated target has no effects, so it may be evaluated twice.
        old = ast.parse(ast.unparse(node.target), mode="eval").body
        return self.visit(ast.Assign([node.target], ast.BinOp(old, node.op, node.value)))

    def visit_AnnAssign(self, node):
        if node.value is None:
            return None
        return self.visit(ast.Assign([node.target], _call("annotate", node.value, node.annotation)))

    def visit_With(self, node):
        self.generic_visit(node)
        (launch,), unused = node.items, ast.Name("_", ast.Store())
        body = [ast.For(unused, _call("list_threads"), [each], []) for each in node.body]
        return ast.For(launch.optional_vars, launch.context_expr, body, [])


def _rewrite(source):
    module = ast.parse(source)
    module.body = [each for each in module.body if not isinstance(each, ast.Import)]
    for each in module.body:
        if isinstance(each, ast.FunctionDef) and (each.decorator_list or each.name == "kernel"):
            _Rewriter(each).generic_visit(each)
        elif isinstance(each, ast.FunctionDef):
            each.decorator_list = [_get(ast.Name("T", ast.Load()), "helper")]
    return ast.fix_missing_locations(module)


def run(source, sizes, arguments):
    """Calls the source's `kernel` on NumPy arrays and scalars. Gives what the run reached."""
    language = Language(sizes)
    names = {"T": language}
    exec(compile(_rewrite(source), "<model>", "exec"), names)

    def wrap(value):
        if isinstance(value, np.ndarray):
            return Buffer(language, value)
        return Scalar(value, TYPES[value.dtype.name])

    with np.errstate(all="ignore"):
        names["kernel"](*map(wrap, arguments))
    return language.reached
