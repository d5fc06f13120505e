"""The back end of `torch.compile`.

It is Inductor with one more pass over the forward and backward graphs. `_partition` finds the
regions that reduce or scan, `_regions` makes each one operator, `_lowering` gives that its buffers,
and `_aten` traces it as a formula. Before those, `_saving` steers what the forward pass saves.
"""

from tilefold.torch.compiler._backend import backend
from tilefold.torch.compiler._explain import Explanation, explain
from tilefold.torch.compiler._pass import Region, Skipped

__all__ = ["Explanation", "Region", "Skipped", "backend", "explain"]
