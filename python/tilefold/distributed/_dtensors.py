"""Runs ops and formulas on DTensors: on the shards alone, or else with the op's own collective."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Replicate

from tilefold import ops
from tilefold.distributed._global_norm import add_squares, finish_norm, prepare_total
from tilefold.distributed._losses import UNDIVIDED, prepare_cross_entropy
from tilefold.distributed._meshes import count_once, find_mesh, get_ranks, run_along, share_gradient
from tilefold.distributed._normalizations import prepare_group_norm, prepare_norm, prepare_softmax
from tilefold.distributed._operation import Operation, Prepare, Tensors, admit
from tilefold.distributed._parallel import Extents, find_parallel_extents, get_extents
from tilefold.distributed._placements import Cuts, is_sharded, split_evenly
from tilefold.distributed._reductions import Position, prepare_reduction
from tilefold.distributed._scans import prepare_recurrence, prepare_scan
from tilefold.distributed._selection import prepare_topk
from tilefold.formula._libraries import ArrayType, is_float
from tilefold.formula._plan import Call, Formula
from tilefold.ops._kinds import REDUCTIONS
from tilefold.torch import _formulas
from tilefold.torch._recording import read_recording

_POOLS = {"global_avg_pool": "mean", "global_max_pool": "amax"}
_SCANS = ("cumsum", "cumprod", "logcumsumexp", "cummax", "cummin")
#: The ops whose results depend on the order of a row's elements.
_ORDERED = (*_SCANS, "argmax", "argmin", "linear_recurrence", "topk", "cross_entropy")


def _prepare_pool(name: str, x: Any, dtype: Any) -> tuple[Operation, Tensors]:
    return prepare_reduction(_POOLS[name], x, tuple(range(2, x.ndim)), True, dtype)


def _prepare_recurrence(name: str, offsets: None, **arguments: Any) -> tuple[Operation, Tensors]:
    return prepare_recurrence(name, **arguments)


#: The ops that can merge the states of several ranks. Each takes the op's own arguments.
_PREPARES: dict[str, Prepare] = {
    **dict.fromkeys(REDUCTIONS, prepare_reduction),
    **dict.fromkeys(_POOLS, _prepare_pool),
    **dict.fromkeys(_SCANS, prepare_scan),
    **dict.fromkeys(["softmax", "log_softmax"], prepare_softmax),
    **dict.fromkeys(["layer_norm", "rms_norm"], prepare_norm),
    "group_norm": prepare_group_norm,
    "linear_recurrence": _prepare_recurrence,
    "topk": prepare_topk,
}


class ShardedPlan(_formulas.WatchedPlan):
    """A formula on DTensors. `options` are an op's other arguments, or None if it is a user's."""

    def __init__(
        self,
        name: str,
        formula: Formula,
        types: Sequence[ArrayType],
        names: Sequence[str],
        options: Mapping[str, Any] | None,
    ) -> None:
        super().__init__(name, formula, types, names)
        self._name, self._names = name, names
        # A formula that serves several ops is told which one it stands for.
        self._title = (options or {}).get("name", name).lstrip("_")
        self._options = {key: x for key, x in (options or {}).items() if key not in names}
        self._recording = recording = read_recording(self._text)
        self._arguments = [get_extents(step) for step in recording.steps[: len(names)]]
        self._results = [get_extents(recording.steps[at]) for at in recording.results]
        self._parallel = find_parallel_extents(recording)
        is_merging = options is not None and name in _PREPARES and "offsets" not in names
        #: The extents along which the op can merge the states of several ranks.
        self._row = self._find_row() if is_merging else []
        self._texts: dict[frozenset[int], str] = {}

    def _get_extents(self, role: str) -> Extents:
        return self._arguments[self._names.index(role)] if role in self._names else []

    def _find_row(self) -> Extents:
        name, dim = self._name, self._options.get("dim")
        extents = self._results[0] if name == "linear_recurrence" else self._get_extents("x")
        if name in _POOLS or name == "group_norm":
            return extents[2:]
        if name in ("layer_norm", "rms_norm"):
            return extents[-(len(self._get_extents("weight") or self._get_extents("bias")) or 1) :]
        dims = dim if isinstance(dim, tuple) else () if dim is None else (dim,)
        return [extents[at] for at in dims] if dims and extents else extents

    def bind(self) -> Call:
        def call(*arrays: Any) -> Any:
            results = self._run(arrays) if self.results else []
            return results[0] if len(results) == 1 else results

        return call

    def _run(self, given: Sequence[Any]) -> list[Any]:
        mesh = find_mesh(self._name, given)
        arrays = [self._distribute(*pair, mesh) for pair in zip(self._names, given, strict=True)]
        cuts = Cuts.choose(self._title, arrays, self._arguments, self._parallel, self._row)
        if self._name in _ORDERED:
            cuts.check_order(self._name, self._row)
        shards = admit(self._name, *cuts.take_shards(arrays, self._arguments))
        results = zip(self._compute(cuts, arrays, shards), self._results, self.results, strict=True)
        return [cuts.join(shard, extents, whole.shape) for shard, extents, whole in results]

    def _may_be_plain(self, role: str, x: Any) -> bool:
        return not x.ndim

    def _distribute(self, role: str, x: Any, mesh: Any) -> Any:
        if isinstance(x, DTensor):
            return x
        if not self._may_be_plain(role, x):
            raise TypeError(
                f"{self._title}: {role} is a plain tensor beside a DTensor; "
                "say how it lies on the mesh with DTensor.from_local"
            )
        return DTensor.from_local(x, mesh, [Replicate()] * mesh.ndim)

    def _compute(self, cuts: Cuts, arrays: Tensors, shards: Tensors) -> Tensors:
        """Return this rank's shard of each result."""
        if not (along := cuts.list_cutting(self._row)):
            return self._compute_alone(cuts, shards)

        def prepare() -> tuple[Operation, Tensors]:
            named = dict(zip(self._names, shards, strict=True)) | self._options
            if self._name == "group_norm" and cuts.list_cutting(self._get_extents("x")[1:2]):
                # Only groups of one channel can be cut too.
                named["groups"] = max(named["x"].shape[1], 1)
            operation, tensors = _PREPARES[self._name](self._name, **named)
            if isinstance(operation, Position) and len(operation.dims) > 1:
                operation = self._locate(operation, cuts, arrays[0].shape, shards[0].shape)
            return operation, tensors

        return run_along(cuts.mesh, along, shards[0], prepare)

    def _locate(
        self, operation: Position, cuts: Cuts, whole: Sequence[int], own: Sequence[int]
    ) -> Position:
        extents, dims = self._arguments[0], operation.dims
        origin, lengths = zip(
            *(cuts.find_range(extents[at], whole[at]) for at in dims), strict=True
        )
        if list(lengths) != [own[at] for at in dims]:
            raise ValueError(f"{self._name}: Shard does not cut {tuple(whole)} to {tuple(own)}")
        inner = tuple(int(whole[at]) for at in dims[1:])
        return dataclasses.replace(operation, inner=inner, origin=tuple(map(int, origin)))

    def _compute_alone(self, cuts: Cuts, shards: Tensors) -> Tensors:
        """The recording keeps the numbers of the whole arrays, as of `x.shape[0]`."""
        cut = cuts.get_extents()
        if cut not in self._texts:
            sizes = [None if at in cut else n for at, n in enumerate(self._recording.extents)]
            self._texts[cut] = self._recording._replace(extents=sizes).write()
        results = _formulas.run(self._texts[cut], [*shards, *self._make_numbers(shards[0])])
        # The arguments' gradients are added up over ranks that all compute such a result.
        return [
            share_gradient(y, cuts.mesh, cuts.list_cutting(cut - set(extents)))
            for y, extents in zip(results, self._results, strict=True)
        ]


class _LossPlan(ShardedPlan):
    """`cross_entropy`, which merges along the classes, and then along the rows."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        types = dict(zip(self._names, self._types, strict=True))
        logits = list(range(len(types["logits"].shape)))
        self._row = logits[1:2] or logits
        self._rows = [extent for extent in logits if extent not in self._row]
        target = logits if is_float(types["target"].dtype) else self._rows
        extents: dict[str, Extents] = {"logits": logits, "target": target, "weight": [None]}
        self._arguments, self._parallel = [extents[x] for x in self._names], set(self._rows)
        self._results = [self._rows if self._options["reduction"] == "none" else []]

    def _may_be_plain(self, role: str, x: Any) -> bool:
        """As under PyTorch's `loss_parallel`."""
        return role != "logits"

    def _compute(self, cuts: Cuts, arrays: Tensors, shards: Tensors) -> Tensors:
        named = dict(zip(self._names, shards, strict=True))
        arguments, logits, mesh = named | self._options, named["logits"], cuts.mesh
        along = cuts.list_cutting(self._row)
        rows = cuts.list_cutting(self._rows) if arguments["reduction"] != "none" else []
        if not along and not rows:
            return [ops.cross_entropy(**arguments)]

        def prepare() -> tuple[Operation, Tensors]:
            operation, tensors = prepare_cross_entropy(self._name, **arguments)
            return dataclasses.replace(
                operation, reduction=UNDIVIDED
            ) if rows else operation, tensors

        classes = arrays[self._names.index("logits")].shape[min(1, logits.ndim - 1)]
        lengths = split_evenly(classes, [mesh.size(at) for at in along])
        if not rows:
            return run_along(mesh, along, logits, prepare, lengths)
        # A label that is out of range fails here only on the ranks that have its row.
        with get_ranks(mesh, rows).refusing(logits):
            sums = torch.stack(run_along(mesh, along, logits, prepare, lengths))[None]
        (sums,) = run_along(
            mesh, rows, sums, lambda: prepare_reduction("sum", sums, 0, False, None)
        )
        total, count = sums.unbind()
        loss = total / count if arguments["reduction"] == "mean" else total
        return [loss.to(getattr(torch, self.results[0].dtype))]


def make_sharded_plan(
    name: str,
    formula: Formula,
    types: Sequence[ArrayType],
    names: Sequence[str],
    options: Mapping[str, Any] | None,
) -> ShardedPlan:
    cls = _LossPlan if options is not None and name == "cross_entropy" else ShardedPlan
    return cls(name, formula, types, names, options)


def find_global_norm(arrays: Sequence[Any]) -> Any:
    """The arrays may lie on parts of one mesh, as FSDP's do beside tensor parallelism."""
    name, by_mesh = "global_norm", dict[Any, list[Any]]()
    for x in arrays:
        if not isinstance(x, DTensor):
            raise TypeError(f"{name}: expected only DTensors beside one, found {type(x).__name__}")
        whole = [Replicate() if each.is_partial() else each for each in x.placements]
        x = x if tuple(whole) == x.placements else x.redistribute(placements=whole)
        by_mesh.setdefault(find_mesh(name, [x]), []).append(x)
    total = functools.reduce(torch.add, itertools.starmap(_add_squares_on, by_mesh.items()))
    mesh = max(by_mesh, key=lambda each: each.size())
    return DTensor.from_local(finish_norm(total), mesh, [Replicate()] * mesh.ndim)


def _add_squares_on(mesh: Any, arrays: Sequence[Any]) -> Any:
    by_cuts = dict[frozenset[int], list[Any]]()
    for x in arrays:
        cutting = (at for at, p in enumerate(x.placements) if is_sharded(p) and mesh.size(at) > 1)
        by_cuts.setdefault(frozenset(cutting), []).extend(admit("global_norm", x.to_local()))
    along = frozenset().union(*by_cuts)
    totals = (count_once(add_squares(x), mesh, along - cut) for cut, x in by_cuts.items())
    total = functools.reduce(torch.add, totals)
    return (
        run_along(mesh, sorted(along), total, lambda: prepare_total(total))[0] if along else total
    )
