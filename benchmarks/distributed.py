"""Times one rank's kernels beside the unsharded op on the same shard. Nothing is sent."""

import argparse
import contextlib
import functools
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import torch
import torch.distributed as dist

from benchmarks.summary import format_row
from benchmarks.timing import count_copies, time_calls
from tilefold import distributed, ops
from tilefold.distributed._ranks import Ranks

#: The rank that is timed has a carry, and its shard starts within the row.
_RANK, _RANKS = 1, 8
_SHAPE = 8192, 16384


class Case(NamedTuple):
    #: Takes `ops` or `distributed`, the shard, and a label for each row.
    call: Callable[[Any, Any, Any], Any]
    has_backward: bool = False


def _find_loss(module: Any, x: Any, labels: Any) -> Any:
    return module.cross_entropy(x, labels)


CASES = {
    "sum": Case(lambda module, x, _: module.sum(x, 1)),
    "var_mean": Case(lambda module, x, _: module.var_mean(x, 1)),
    "logsumexp": Case(lambda module, x, _: module.logsumexp(x, 1)),
    "argmax": Case(lambda module, x, _: module.argmax(x, 1)),
    "topk": Case(lambda module, x, _: module.topk(x, 8)),
    "global_norm": Case(lambda module, x, _: module.global_norm([x])),
    "cross_entropy": Case(_find_loss),
    "cross_entropy, both passes": Case(_find_loss, has_backward=True),
    "softmax": Case(lambda module, x, _: module.softmax(x)),
    "rms_norm": Case(lambda module, x, _: module.rms_norm(x)),
    "layer_norm": Case(lambda module, x, _: module.layer_norm(x)),
    "layer_norm, both passes": Case(lambda module, x, _: module.layer_norm(x), has_backward=True),
    "cumsum": Case(lambda module, x, _: module.cumsum(x)),
    "linear_recurrence": Case(lambda module, x, _: module.linear_recurrence(0.5, x)),
}


@contextlib.contextmanager
def _as_one_rank() -> Iterator[None]:
    """Every rank seems to have sent this one's message, which is read where it lies."""
    dist.init_process_group("fake", store=dist.HashStore(), rank=_RANK, world_size=_RANKS)
    try:
        with mock.patch.object(Ranks, "_all_gather", lambda _, sent: sent.expand(_RANKS, -1)):
            yield
    finally:
        dist.destroy_process_group()


def _run(case: Case, module: Any, labels: Any, x: Any) -> Any:
    if not case.has_backward:
        return case.call(module, x, labels)
    y = case.call(module, leaf := x.detach().requires_grad_(), labels)
    return torch.autograd.grad(y, leaf, y.detach())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.distributed", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="picks cases by name")
    options = parser.parse_args()
    names = [name for name in CASES if re.search(options.only, name)]
    if not names:
        parser.error(f"no case's name matches {options.only!r}")

    x = torch.randn(_SHAPE, dtype=torch.bfloat16, device="cuda")
    copies = [x.clone() for _ in range(count_copies(x.nbytes))]
    labels = torch.randint(_SHAPE[1], _SHAPE[:1], device="cuda")
    print(f"A shard of {_SHAPE[0]} x {_SHAPE[1]} bfloat16, on one of {_RANKS} ranks.\n")
    print("| Op | Unsharded, µs | A rank, µs | Ratio |\n|---|--:|--:|--:|")
    with _as_one_rank():
        for name in names:
            alone, sharded = (
                time_calls(functools.partial(_run, CASES[name], module, labels), copies)[0]
                for module in (ops, distributed)
            )
            cells = [name, f"{alone:.1f}", f"{sharded:.1f}", f"{sharded / alone:.2f}x"]
            print(format_row(cells), flush=True)
            torch.cuda.empty_cache()
    return 0


if __name__ == "__main__":
    sys.exit(main())
