"""The pass that replaces each region of a graph by one operator."""

import functools
import hashlib
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.pattern_matcher import stable_topological_sort
from torch._inductor.utils import get_donated_idxs
from torch.fx import Graph, Node

from tilefold.language._diagnostics import Location
from tilefold.torch.compiler._last_passes import choose_parts
from tilefold.torch.compiler._lowering import find_wrapper_obstacle
from tilefold.torch.compiler._nodes import (
    find_obstacle,
    get_name,
    get_value,
    is_backward,
    is_reduction,
)
from tilefold.torch.compiler._padding import share_padding
from tilefold.torch.compiler._partition import Part
from tilefold.torch.compiler._regions import REGION, split_inputs, write_region
from tilefold.torch.compiler._saving import recompute_relu_masks
from tilefold.torch.compiler._trials import compile_regions

_FRAME = re.compile(r'File "(.+)", line (\d+), in ')
_TORCH_FOLDER = str(Path(torch.__file__).parent)


@dataclass(frozen=True)
class Region:
    """A part of a graph that Tilefold runs."""

    __module__ = "tilefold.torch"

    #: "forward" or "backward".
    graph: str
    #: The reductions and scans, and then all the operators, by PyTorch's names.
    reductions: tuple[str, ...]
    ops: tuple[str, ...]
    #: The file and the line of its first reduction.
    source: str
    #: The strategy of each launch.
    strategies: tuple[str, ...]
    #: What `explain` says of a formula.
    details: str = field(repr=False)


@dataclass(frozen=True)
class Skipped:
    """A reduction or a scan that stays with Inductor."""

    __module__ = "tilefold.torch"

    graph: str
    op: str
    source: str
    reason: str


def _locate(node: Node) -> Location | None:
    """Return the innermost line that is not PyTorch's own."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not frame[0].startswith(_TORCH_FOLDER)] or frames
    return Location(own[-1][0], int(own[-1][1]), 1) if own else None


def _describe_source(node: Node) -> str:
    where = _locate(node)
    return f"{where.file}:{where.line}" if where else ""


def _name(part: Part, phase: str) -> str:
    """Its kernels have this name in a profile."""
    kinds = dict.fromkeys(get_name(x).split(".")[:2][-1] for x in part.nodes if is_reduction(x))
    return "_".join(["tilefold", *kinds, phase])


def _add_operator(graph: Graph, part: Part, text: str) -> list[Node]:
    """Return the node of each output."""
    arrays, numbers = split_inputs(part)
    values = [list(map(get_value, each)) for each in (arrays, numbers)]
    with graph.inserting_before(part.place), detect_fake_mode(values[0]):
        call = graph.call_function(REGION, (text, arrays, numbers))
        call.meta["val"] = REGION(text, *values)
        call.meta["stack_trace"] = part.outputs[0].meta.get("stack_trace", "")
        outputs = [
            graph.call_function(operator.getitem, (call, at)) for at in range(len(part.outputs))
        ]
    for output, value in zip(outputs, get_value(call), strict=True):
        output.meta["val"] = value
    return outputs


@functools.cache
def _hash_package() -> bytes:
    """A cached graph holds this version's regions, which only it is sure to accept."""
    digest, folder = hashlib.sha256(), Path(__file__).parents[2]
    for path in sorted(folder.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class _Pass(CustomGraphPass):  # type: ignore[misc]
    """With `findings`, it appends a `Region` or a `Skipped` for all that it meets."""

    def __init__(
        self,
        *,
        simulates: bool,
        earlier: Any = None,
        findings: list[Region | Skipped] | None = None,
    ) -> None:
        self._simulates, self._findings = simulates, findings
        #: The user's own pass, which this one takes the place of.
        self._earlier = earlier

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Pass":
        return self

    def uuid(self) -> Any:
        """None keeps a graph out of the cache."""
        earlier = self._earlier.uuid() if isinstance(self._earlier, CustomGraphPass) else None
        if self._findings is not None or (self._earlier and earlier is None):
            return None
        # Inductor's own key omits which saved tensors a backward pass may overwrite.
        return _hash_package(), self._simulates, earlier, get_donated_idxs()

    def _find_obstacle(self, node: Node) -> str:
        return find_wrapper_obstacle() or find_obstacle(node, simulates=self._simulates)

    def _is_holdable(self, node: Node) -> bool:
        return not self._find_obstacle(node)


class SavingPass(_Pass):
    """It runs before the graph is cut into its forward and backward passes."""

    def __call__(self, graph: Graph) -> None:
        if self._earlier:
            self._earlier(graph)
        recompute_relu_masks(graph, self._is_holdable)


class RegionPass(_Pass):
    def __call__(self, graph: Graph) -> None:
        if self._earlier:
            self._earlier(graph)
        phase = "backward" if is_backward(graph) else "forward"
        share_padding(graph, self._is_holdable)
        obstacles = {node: self._find_obstacle(node) for node in graph.nodes}
        regions = []
        for part in choose_parts(graph, {x for x, obstacle in obstacles.items() if not obstacle}):
            if split_inputs(part)[0]:
                regions.append((write_region(_name(part, phase), part, _locate), part))
            else:
                obstacles |= dict.fromkeys(part.nodes, "it reads no tensor")
        taken = []
        trials = compile_regions(regions, "get_workspace_bytes" if self._simulates else "get_ptx")
        for (text, part), trial in zip(regions, trials, strict=True):
            # Whatever the cause, Inductor can still compile it.
            if error := trial.exception():
                obstacles |= dict.fromkeys(part.nodes, f"{type(error).__name__}: {error}")
            else:
                taken.append((text, part))
        if self._findings is not None:
            self._findings += _describe(taken, phase)
            self._findings += [
                Skipped(phase, get_name(node), _describe_source(node), obstacle)
                for node, obstacle in obstacles.items()
                if obstacle and is_reduction(node)
            ]

        added = [_add_operator(graph, part, text) for text, part in taken]
        for (_, part), outputs in zip(taken, added, strict=True):
            for old, new in zip(part.outputs, outputs, strict=True):
                old.replace_all_uses_with(new)
        if taken:
            stable_topological_sort(graph)
            graph.eliminate_dead_code()


def _describe(regions: list[tuple[str, Part]], phase: str) -> Iterator[Region]:
    reports, details = (compile_regions(regions, each) for each in ("report", "explain"))
    for (_, part), report, words in zip(regions, reports, details, strict=True):
        reductions = list(filter(is_reduction, part.nodes))
        yield Region(
            phase,
            tuple(map(get_name, reductions)),
            tuple(map(get_name, part.nodes)),
            _describe_source(reductions[0]),
            tuple(each["strategy"] for each in report.result()["kernels"]),
            str(words.result()),
        )
