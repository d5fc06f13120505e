"""Tilefold in PyTorch: see docs/guide/pytorch.md. `import tilefold` does not load it.

Importing it defines the operators that an exported program may hold.
"""

from tilefold.torch import _formulas, _kernels, _linear_loss  # noqa: F401
from tilefold.torch._custom_op import custom_op
from tilefold.torch.compiler import Explanation, Region, Skipped, backend, explain

__all__ = ["Explanation", "Region", "Skipped", "backend", "custom_op", "explain"]
