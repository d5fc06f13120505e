"""What `torch.compile(backend="tilefold")` calls."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._inductor import config

from tilefold.torch.compiler._pass import Region, RegionPass, SavingPass, Skipped

_PASSES = {"joint_custom_post_pass": SavingPass, "post_grad_custom_post_pass": RegionPass}


class Backend:
    __name__ = compiler_name = "tilefold"

    def __init__(self, findings: list[Region | Skipped] | None = None) -> None:
        self._findings = findings

    def __call__(
        self,
        module: Any,
        inputs: Sequence[Any],
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Any:
        """`mode` and `options` are Inductor's. The option "simulate" also takes host tensors."""
        options = dict(options or {})
        simulates = options.pop("simulate", False)
        if not isinstance(simulates, bool):
            raise TypeError(f"expected True or False for the option 'simulate', got {simulates!r}")
        inductor = torch._TorchCompileInductorWrapper(mode, options, None)
        for name, kind in _PASSES.items():
            earlier = inductor.config.get(name, getattr(config, name))
            inductor.config[name] = kind(
                simulates=simulates, earlier=earlier, findings=self._findings
            )
        return inductor(module, inputs)

    def reset(self) -> None:
        """`torch.compiler.reset` calls this."""
        torch._TorchCompileInductorWrapper("reduce-overhead", None, None).reset()


backend = Backend()
