"""The namespace of our operators."""

from typing import Any

import torch

LIBRARY: Any = torch.library.Library("tilefold", "FRAGMENT")


def define(schema: str, *tags: Any) -> Any:
    """Return the new operator."""
    name = LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
    return getattr(torch.ops.tilefold, name).default


def needs_gradient(tensors: Any) -> bool:
    return bool(torch.is_grad_enabled()) and any(each.requires_grad for each in tensors)


def call_below_autograd(operator: Any, keys: Any, *args: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return operator.redispatch(keys & torch._C._after_autograd_keyset, *args)
