"""Finds a function's source, and makes the version of it that traces."""

import __future__

import ast
import contextlib
import copy
import functools
import inspect
import re
import sys
from collections.abc import Callable
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

from tilefold._source import find_syntax, get_class_name, share_source
from tilefold.language._declarations import Tensor
from tilefold.language._diagnostics import Location, error
from tilefold.language._rewrite import SCOPE_CLASS, Rewriter, get_parameter_names, walk_own
from tilefold.language._scope import Scope

#: How many functions' rewritten code is kept, for factories that run again.
_CACHE_SIZE = 512


def find_definition(function: Callable[..., Any]) -> ast.FunctionDef | None:
    """Return the function's syntax, with the lines and columns that it has in its file."""
    return find_syntax(function) if isinstance(function, FunctionType) else None


@functools.lru_cache(_CACHE_SIZE)
def _compile(
    file: str, owner: str, definition: ast.FunctionDef, free_names: tuple[str, ...]
) -> CodeType:
    definition = copy.deepcopy(definition)
    definition.body = Rewriter(file, definition).rewrite_body()
    definition.decorator_list = []
    # The function is nested in one that has its free variables, so that it takes the same cells.
    # That is nested in a class named as its own was, so that `self.__private` means the same.
    module = ast.parse(f"class {owner}:\n def outer({', '.join(free_names)}): pass")
    outer = next(node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    outer.body = [definition]
    if definition.name not in free_names:
        outer.body.insert(0, ast.Global([definition.name]))
    code = compile(ast.fix_missing_locations(module), file, "exec", dont_inherit=True)
    for name in (owner, "outer", definition.name):
        code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
    return code


def _capture_enclosing_names(code: CodeType) -> dict[str, Any]:
    """Return the variables of the running functions that define `code`, innermost last."""
    names: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_flags & inspect.CO_OPTIMIZED and any(
            c is code for c in frame.f_code.co_consts
        ):
            names, code = {**frame.f_locals, **names}, frame.f_code
        frame = frame.f_back
    return names


class SourceFunction:
    """A user's function, as a decorator finds it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        definition = find_definition(function)
        if definition is None or not isinstance(function, FunctionType):
            raise error(
                f"cannot find the source of {getattr(function, '__name__', function)!r}; define it "
                "with 'def' in a file or a notebook, and reload the file after editing it"
            )
        self.function, self.definition = function, definition
        code = function.__code__
        self._cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        self._cells[SCOPE_CLASS] = CellType(Scope)
        # Annotations that are left as text capture no variables, so we do.
        if code.co_flags & __future__.annotations.compiler_flag or any(
            type(each) is str for each in function.__annotations__.values()
        ):
            for name, value in _capture_enclosing_names(code).items():
                if name.isidentifier():
                    self._cells.setdefault(name, CellType(value))

    @property
    def cells(self) -> dict[str, CellType]:
        """The variables of enclosing functions that its body and its annotations can read."""
        return self._cells

    def locate(self, node: ast.stmt | ast.arg | None = None) -> Location:
        node = node or self.definition
        return Location(self.function.__code__.co_filename, node.lineno, node.col_offset + 1)

    def locate_parameter(self, name: str) -> Location:
        arguments = ast.walk(self.definition.args)
        return self.locate(next(a for a in arguments if isinstance(a, ast.arg) and a.arg == name))

    def get_annotation(self, name: str) -> Any:
        """Return a parameter's annotation in the signature, evaluated, or None."""
        annotation = self.function.__annotations__.get(name)
        while type(annotation) is str:
            try:
                annotation = eval(annotation, {**self.function.__globals__, **self._read_cells()})
            except NameError as failure:
                message = f"cannot evaluate the annotation of '{name}': {failure}"
                raise error(message, self.locate_parameter(name)) from None
        return annotation

    def _read_cells(self) -> dict[str, Any]:
        values = {}
        for name, cell in self._cells.items():
            # A variable that is not assigned yet has an empty cell.
            with contextlib.suppress(ValueError):
                values[name] = cell.cell_contents
        return values

    def find_annotated_in_body(self) -> set[str]:
        """Return the parameters that a statement such as `X: T.Tensor(...)` declares."""
        return {
            node.target.id
            for node in walk_own(self.definition.body)
            if isinstance(node, ast.AnnAssign)
            and isinstance(node.target, ast.Name)
            and node.value is None
            and getattr(node.annotation, "id", "") not in ("int", "float", "bool", "str")
        } & set(get_parameter_names(self.definition.args))

    def has_tensor_annotation(self) -> bool:
        return any(
            isinstance(each, Tensor) or (isinstance(each, str) and re.search(r"Tensor[(\[]", each))
            for each in self.function.__annotations__.values()
        )

    def has_launch(self) -> bool:
        """Whether its own body has a `with T.Kernel(...)`, or one with another kind of kernel."""
        return any(
            isinstance(node, ast.withitem)
            and isinstance(node.context_expr, ast.Call)
            and ast.unparse(node.context_expr.func).endswith("Kernel")
            for node in walk_own(self.definition.body)
        )

    @functools.cached_property
    def tracer(self) -> Callable[..., Any]:
        """The function rewritten, to be called while a builder is active."""
        original = self.function
        owner = get_class_name(original.__code__)
        code = _compile(original.__code__.co_filename, owner, self.definition, tuple(self._cells))
        share_source(code, original.__code__)
        closure = tuple(self._cells[name] for name in code.co_freevars)
        tracer = FunctionType(code, original.__globals__, None, original.__defaults__, closure)
        tracer.__kwdefaults__, tracer.__qualname__ = original.__kwdefaults__, original.__qualname__
        return tracer
