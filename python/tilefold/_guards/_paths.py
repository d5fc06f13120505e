"""Lists what a function reads from outside itself, as paths such as `config.tiles["rows"]`."""

import ast
import contextlib
import dis
import enum
import weakref
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from tilefold._source import find_syntax, get_class_name, walk_code

#: With one of these, code can read an attribute that it does not spell.
_REFLECTION = frozenset(["getattr", "vars", "asdict", "astuple", "attrgetter", "__dict__"])


class Root(enum.Enum):
    PARAMETER = enum.auto()
    #: A variable of an enclosing function, or a global.
    OUTER = enum.auto()
    #: What the function imports.
    MODULE = enum.auto()
    #: `globals()`.
    GLOBALS = enum.auto()


class Item(NamedTuple):
    """A subscript, or a call of `get`. The key is a constant, a `Path`, or a list of such."""

    key: Any


#: The key of an `Item` that only running the function tells.
UNKNOWN = object()


@dataclass(frozen=True)
class Path:
    root: Root
    name: str
    #: A string is an attribute.
    steps: tuple[str | Item, ...] = ()

    def extend(self, step: str | Item) -> "Path":
        return Path(self.root, self.name, (*self.steps, step))


@dataclass
class Uses:
    """What a function, and those that it defines, do with values from outside."""

    #: The value at the end of each is used in some other way: called, added, stored or passed on.
    paths: list[Path] = field(default_factory=list)
    #: The attributes that it reads of values that no path names, such as its variables.
    attributes: set[str] = field(default_factory=set)
    #: The variables and attributes that it assigns, other than its own local variables.
    assigned: set[str] = field(default_factory=set)
    reflects: bool = False


_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _get_parameters(arguments: ast.arguments) -> list[ast.arg]:
    starred = [each for each in (arguments.vararg, arguments.kwarg) if each]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def _find_locals(body: list[Any]) -> set[str]:
    bound, outer, pending = set(), set(), list(body)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Global | ast.Nonlocal):
            outer.update(node.names)
        elif isinstance(node, _SCOPES):
            bound.add(getattr(node, "name", ""))
        elif not isinstance(node, _COMPREHENSIONS):
            pending += ast.iter_child_nodes(node)
    return bound - outer


class _Visitor(ast.NodeVisitor):
    """Reads syntax, not bytecode, since Python compiles no annotation of a local variable."""

    def __init__(self, definition: ast.FunctionDef, class_name: str) -> None:
        self.uses = Uses()
        self._prefix = class_name.strip("_") and f"_{class_name.lstrip('_')}"
        self._parameters = {each.arg for each in _get_parameters(definition.args)}
        self._scopes = [_find_locals(definition.body) - self._parameters]
        self._visit_all(*definition.body)

    def _visit_all(self, *nodes: ast.AST | None) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def _mangle(self, name: str) -> str:
        return self._prefix + name if name.startswith("__") and not name.endswith("__") else name

    def _follow(self, node: ast.expr) -> Path | None:
        """Return the path that an expression is, and visit whatever else is in it."""
        match node:
            case ast.Name(name):
                self.uses.reflects |= name in _REFLECTION
                if any(name in scope for scope in self._scopes):
                    return None
                is_parameter = name in self._parameters
                return Path(Root.PARAMETER if is_parameter else Root.OUTER, self._mangle(name))
            case ast.Attribute(base, name):
                self.uses.reflects |= name in _REFLECTION
                return self._follow_attribute(base, self._mangle(name))
            case ast.Call(ast.Name("getattr" | "hasattr"), [base, ast.Constant(str(name)), *rest]):
                self._visit_all(*rest)
                return self._follow_attribute(base, name)
            case ast.Subscript(base, key):
                return self._follow_item(self._follow(base), key)
            case ast.Call(ast.Attribute(base, "get"), [key, *rest], []):
                self._visit_all(*rest)
                self.uses.attributes.add("get")
                return self._follow_item(self._follow(base), key)
            case ast.Call(ast.Attribute(ast.Name("os"), "getenv") | ast.Name("getenv"), [key, *_]):
                self.generic_visit(node)
                return self._follow_item(Path(Root.MODULE, "os", ("environ",)), key)
            case ast.Call(ast.Name("len") as function, [base]):
                self.visit(function)
                return self._follow_attribute(base, "__len__")
            case ast.Call(ast.Name("globals")):
                return Path(Root.GLOBALS, "")
            case ast.Call(ast.Name("super"), []):
                self.uses.paths += [Path(Root.PARAMETER, name) for name in self._parameters]
            case ast.Call():
                self.generic_visit(node)
            case _:
                self.visit(node)
        return None

    def _follow_attribute(self, base: ast.expr, name: str) -> Path | None:
        if path := self._follow(base):
            return path.extend(name)
        self.uses.attributes.add(name)
        return None

    def _follow_item(self, base: Path | None, key: ast.expr) -> Path | None:
        item = Item(self._read_key(key))
        return base and base.extend(item)

    def _read_key(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Tuple):
            return list(map(self._read_key, node.elts))
        return self._use(node) or UNKNOWN

    def _use(self, node: ast.expr) -> Path | None:
        if path := self._follow(node):
            self.uses.paths.append(path)
        return path

    def _visit_operand(self, node: ast.Name | ast.Attribute | ast.Subscript) -> None:
        if isinstance(node.ctx, ast.Load):
            self._use(node)
            return
        # An update such as `calls += 1` is no read either, unless other code reads the result.
        path = self._follow(node)
        if isinstance(node, ast.Attribute):
            self.uses.assigned.add(self._mangle(node.attr))
        elif isinstance(node, ast.Name) and path:
            self.uses.assigned.add(path.name)

    visit_Name = visit_Attribute = visit_Subscript = _visit_operand  # noqa: N815

    def visit_Call(self, node: ast.Call) -> None:
        self._use(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._visit_all(node.annotation, node.value, node.value and node.target)

    def visit_MatchClass(self, node: ast.MatchClass) -> None:
        self.uses.reflects = True
        self.generic_visit(node)

    def visit_Import(self, node: ast.Import) -> None:
        for each in node.names:
            name = each.name if each.asname else each.name.partition(".")[0]
            self.uses.paths.append(Path(Root.MODULE, name))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = Path(Root.MODULE, "." * node.level + (node.module or ""))
        self.uses.paths += [module.extend(each.name) for each in node.names]

    def _visit_annotation(self, node: ast.expr | None) -> None:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with contextlib.suppress(SyntaxError):
                node = ast.parse(node.value, mode="eval").body
        self._visit_all(node)

    def _visit_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        parameters = _get_parameters(node.args)
        decorators = getattr(node, "decorator_list", ())
        self._visit_all(*decorators, *node.args.defaults, *node.args.kw_defaults)
        for each in parameters:
            self._visit_annotation(each.annotation)
        body: list[Any] = node.body if isinstance(node.body, list) else [node.body]
        self._scopes.append(_find_locals(body) | {each.arg for each in parameters})
        self._visit_all(*body)
        self._scopes.pop()

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _visit_function  # noqa: N815

    def _visit_comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    ) -> None:
        self.visit(node.generators[0].iter)
        self._scopes.append(_find_locals([each.target for each in node.generators]))
        self.generic_visit(node)
        self._scopes.pop()

    visit_ListComp = visit_SetComp = _visit_comprehension  # noqa: N815
    visit_DictComp = visit_GeneratorExp = _visit_comprehension  # noqa: N815


def _read_bytecode(code: CodeType) -> Uses:
    """Without source, as for a lambda, take any attribute that it names to be read of any value."""
    uses = Uses([Path(Root.OUTER, name) for name in code.co_freevars])
    uses.paths += [Path(Root.PARAMETER, name) for name in code.co_varnames]
    for each in walk_code(code):
        uses.attributes.update(each.co_names)
        for instruction in dis.get_instructions(each):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                uses.paths.append(Path(Root.OUTER, instruction.argval))
            elif instruction.opname == "IMPORT_NAME":
                uses.paths.append(Path(Root.MODULE, instruction.argval))
            elif instruction.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
                uses.assigned.add(instruction.argval)
    uses.reflects = not _REFLECTION.isdisjoint(uses.attributes)
    return uses


#: By the identity of the code, since code objects from different sources can compare equal.
_USES: dict[int, Uses] = {}


def find_uses(function: FunctionType) -> Uses:
    code = function.__code__
    if id(code) not in _USES:
        definition = find_syntax(function)
        try:
            uses = _Visitor(definition, get_class_name(code)).uses if definition else None
        except RecursionError:
            uses = None
        _USES[id(code)] = uses or _read_bytecode(code)
        weakref.finalize(code, _USES.pop, id(code), None)
    return _USES[id(code)]
