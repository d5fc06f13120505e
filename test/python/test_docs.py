"""The manual's examples work, and its reference is current."""

import re
import runpy
import shlex
import shutil
import subprocess

import pytest

import tilefold
from programs import ROOT

MANUAL = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))
GUIDES = [
    "README.md",
    "docs/guide/seeing-inside.md",
    *(f"docs/reference/{name}.md" for name in ["dialect", "linalg", "semantics", "tools"]),
    *(page for page in MANUAL if page.startswith("docs/internals/")),
]
# Other tests run the Python of the other pages, whose blocks build on each other.
SCRIPTS = [
    "README.md",
    "docs/guide/formulas.md",
    "docs/guide/pytorch.md",
    "docs/reference/ops.md",
    "docs/reference/ragged.md",
    "docs/guide/seeing-inside.md",
]
# Its examples are those of the ODS descriptions.
REFERENCE = "docs/reference/generated-dialect.md"

# What an excerpt may use without defining it.
ARGUMENTS = {"x": "memref<?x96xbf16>", "y": "memref<?xf32>", "n": "index", "rows": "index"}
CONTEXT = {
    "c0": "arith.constant 0 : index",
    "c96": "arith.constant 96 : index",
    "zero": "arith.constant 0.0 : f32",
    "tile": "tile.alloc : !tile.fragment<4x96xf32>",
    "sum": "tile.alloc : !tile.fragment<4xf32>",
}
HOST_OP = re.compile(r"tile\.(table|loop_begin|result_extent)")
# The same for the ops of the thread IR, whose buffers are flat.
THREAD_OP = re.compile(
    r"tile\.(rmw|atomic_|prefetch|workspace|cluster_|mbarrier_|async_|ldmatrix|mma|wgmma|tensor_)"
)
THREAD_VALUES = {
    "a": "vector<8xf16>",
    "b": "vector<4xf16>",
    "c": "vector<4xf32>",
    "inside": "i1",
    "one": "i32",
    "sum": "f32",
    **dict.fromkeys(["above", "ahead", "c0", "me", "mine", "peer", "row", "rows"], "index"),
    **dict.fromkeys(["from", "to"], "index"),
}


def blocks(page, language):
    """The page's code blocks in a language, by line number."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return {text.count("\n", 0, block.start()) + 1: block[1] for block in found}


def examples(pages, language, keep):
    return [
        pytest.param(page, code, id=f"{page}:{line}")
        for page in pages
        for line, code in blocks(page, language).items()
        if keep(code)
    ]


def function(arguments, body):
    signature = ", ".join(f"%{name}: {type_}" for name, type_ in arguments.items())
    return f"func.func @example({signature}) {{\n{body}return\n}}"


def complete(excerpt):
    """A program around an excerpt: a type, an attribute, or ops at any level."""
    if excerpt[0] in "!#":
        return f"{excerpt[0]}example = {excerpt}"
    if excerpt.startswith("tile.reducer"):
        return excerpt
    if excerpt.startswith("tile.launch"):
        return function({"rows": "index"}, excerpt)
    if HOST_OP.search(excerpt):
        values = {"n": "index", "result": "memref<?xf32>", "c0": "index", "c1": "index"}
        return function(values, excerpt)
    defined = re.findall(r"%(\w+) =", excerpt)
    if THREAD_OP.search(excerpt):
        names = re.findall(r"%(\w+)\[", excerpt) or re.findall(r"%(\w+)", excerpt)
        if "tile.tensor_" in excerpt:
            names = re.findall(r"%(map(?=\[)|x|tiles|full)\b", excerpt)
        types = re.findall(r"(?:memref|!tile.tensor_map)<.*?>+", excerpt)
        values = dict.fromkeys(re.findall(r"%(\w+)", excerpt), "index") | THREAD_VALUES
        values |= dict(zip(names, types, strict=False))
        return function({name: values[name] for name in values if name not in defined}, excerpt)
    if tensor := re.search(r"-> tensor<([^>]*)>", excerpt):
        result = re.findall(r"^(%\w+).* = tile\.", excerpt, re.M)[-1]
        types = f"(tensor<{tensor[1]}>, memref<{tensor[1]}>) -> ()"
        write = f"bufferization.materialize_in_destination {result} in writable %out : {types}\n"
        return function({"out": f"memref<{tensor[1]}>"}, excerpt + write)
    if "tile.fusion" in excerpt:
        return function(ARGUMENTS, excerpt)
    context = "".join(f"%{name} = {op}\n" for name, op in CONTEXT.items() if name not in defined)
    return function(
        {name: type_ for name, type_ in ARGUMENTS.items() if name not in defined},
        f"tile.launch blocks(%row) in (%n) threads(128) {{\n{context}{excerpt}}}\n",
    )


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    """Works where the examples are, and each program of the page that names its file."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for code in blocks(page, "mlir").values():
        if name := re.match(r"// (\w+\.mlir)\n", code):
            (tmp_path / name[1]).write_text(code, encoding="utf-8")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("page", "code"), examples(GUIDES, "mlir", lambda c: "func.func" in c))
def test_a_program_compiles(page, code):
    kernel = tilefold.compile(code)
    assert "__global__" in kernel.get_kernel_source()
    assert ".entry" in kernel.get_ptx()


@pytest.mark.parametrize(
    ("page", "code"), examples([*GUIDES, REFERENCE], "mlir", lambda c: "func.func" not in c)
)
def test_an_excerpt_verifies_and_lowers(page, code):
    command = ["tile-opt", "--tile-to-threads"]
    result = subprocess.run(command, input=complete(code), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("page", "code"), examples(GUIDES, "sh", lambda c: c.startswith(("tile-", "$ tile-")))
)
@pytest.mark.usefixtures("folder")
def test_commands_work(page, code):
    """After a `$` prompt, what follows the command is all of its output; `...` is any text."""
    is_transcript = code.startswith("$")
    for entry in re.split(r"^\$ ", code, flags=re.M)[1:] if is_transcript else code.splitlines():
        command, _, shown = entry.partition("\n")
        result = subprocess.run(shlex.split(command), capture_output=True, text=True)
        output = result.stdout + result.stderr
        assert result.returncode == 0, output
        if is_transcript:
            pattern = ".*".join(map(re.escape, shown.split("...\n")))
            assert re.fullmatch(pattern, output, re.DOTALL), output


@pytest.mark.parametrize(("page", "code"), examples(SCRIPTS, "python", bool))
@pytest.mark.usefixtures("folder")
def test_python_runs(page, code, tmp_path, request):
    assert "assert" in code
    if "import torch" in code:
        request.getfixturevalue("torch")
    # A kernel's source must be in a file.
    (script := tmp_path / "example.py").write_text(code, encoding="utf-8")
    runpy.run_path(str(script))


@pytest.mark.parametrize(("page", "code"), examples(["CONTRIBUTING.md"], "diff", bool))
def test_a_patch_applies(page, code):
    subprocess.run(["git", "apply", "--check"], input=code, text=True, cwd=ROOT, check=True)


def get_anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*sorted(path.name for path in ROOT.glob("*.md")), "benchmarks/README.md", *MANUAL]
)
def test_links_lead_somewhere(page):
    path = ROOT / page
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", path.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / name if name else path
        assert target.exists()
        assert not anchor or anchor in get_anchors(target), (name, anchor)


@pytest.mark.skipif(not shutil.which("mlir-tblgen"), reason="needs mlir-tblgen")
def test_the_reference_is_current(tmp_path):
    subprocess.run([ROOT / "scripts/make-reference.sh", tmp_path], check=True)
    generated = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    committed = {
        path.name: path.read_bytes() for path in ROOT.glob("docs/reference/generated-*.md")
    }
    assert generated == committed, "run `make reference`"
