"""The modules of the language import one way."""

import ast
import graphlib
from pathlib import Path

import tilefold.language as T


def list_imports(path):
    """Includes those inside functions and those for the type checker."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == T.__name__:
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith(T.__name__):
            yield node.module.rpartition(".")[2]


def test_no_module_imports_itself_through_others():
    imports = {path.stem: set(list_imports(path)) for path in Path(T.__file__).parent.glob("*.py")}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_terms") < order.index("_scalars") < order.index("_buffers")
