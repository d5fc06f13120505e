"""The manual's pages on the language run, and leave no name out."""

import re

import pytest

import tilefold.language as T
from programs import ROOT

NAMES = ["guide/tutorial", "reference/language", "guide/from-tilelang", "guide/gemm"]
PAGES = {name.split("/")[1]: ROOT / "docs" / f"{name}.md" for name in NAMES}


def read(name):
    return PAGES[name].read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PAGES)
def test_examples_run(name):
    """Prose becomes blank lines, so the page itself is the source that is traced."""
    pieces = re.split(r"```python(.*?)```", read(name), flags=re.DOTALL)
    code = "".join(piece if n % 2 else "\n" * piece.count("\n") for n, piece in enumerate(pieces))
    assert "assert" in code
    exec(compile(code, PAGES[name], "exec"), {})


def test_the_names_in_the_manual_are_those_of_the_language():
    before, missing, after = re.split(
        r"## Not supported|## What behaves differently", read("from-tilelang")
    )

    def find_names(text):
        return set(re.findall(r"\bT\.([A-Za-z]\w*)", text))

    assert find_names(read("language") + before + after) == set(T.__all__)
    partly_supported = {"Kernel", "PrimFunc", "call_extern", "cast"}
    assert find_names(missing) & set(T.__all__) == partly_supported
