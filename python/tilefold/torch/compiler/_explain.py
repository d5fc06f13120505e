"""`explain`: what the back end takes of a function, and what it leaves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch._functorch import config

from tilefold.torch.compiler._backend import Backend
from tilefold.torch.compiler._pass import Region, Skipped


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` returns. It prints as a table."""

    __module__ = "tilefold.torch"

    regions: list[Region]
    skipped: list[Skipped]

    def __repr__(self) -> str:
        lines = [f"Regions that Tilefold runs: {len(self.regions)}"]
        for region in self.regions:
            lines += [
                f"  {region.graph}, {region.source}: {', '.join(region.reductions)}",
                f"    {len(region.ops)} operators; launches: {', '.join(region.strategies)}",
            ]
        lines.append(f"Reductions and scans that stay with Inductor: {len(self.skipped)}")
        for each in self.skipped:
            lines += [f"  {each.graph}, {each.source}: {each.op}", f"    {each.reason}"]
        return "\n".join(lines)


def explain(
    function: Callable[..., Any],
    /,
    *args: Any,
    options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> Explanation:
    """Compile a function or a module, call it once, and tell what the back end took.

    It compiles the backward pass too, but does not run it. Like `torch._dynamo.explain`, it resets
    the compiler before and after. `options` are those of `torch.compile`.
    """
    findings: list[Region | Skipped] = []
    torch.compiler.reset()
    try:
        with config.patch(force_non_lazy_backward_lowering=True, enable_autograd_cache=False):
            torch.compile(function, backend=Backend(findings), options=options)(*args, **kwargs)
    finally:
        torch.compiler.reset()
    return Explanation(
        [each for each in findings if isinstance(each, Region)],
        [each for each in findings if isinstance(each, Skipped)],
    )
