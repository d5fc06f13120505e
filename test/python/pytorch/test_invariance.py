"""A row's results and gradients have the same bits in any batch."""

import pytest
import torch
from torch.nn import functional

from tilefold import ops

OPS = {
    "rms_norm": ops.rms_norm,
    "layer_norm": lambda x, w: ops.layer_norm(x, w, w),
    "log_softmax": lambda x, w: ops.log_softmax(x * w),
    "cumsum": lambda x, w: ops.cumsum(x * w, -1),
    "cross_entropy": lambda x, w: ops.cross_entropy(x * w, x.argmin(-1), reduction="none"),
}
COMPILED = {
    "layer_norm": lambda x, w: functional.layer_norm(x, w.shape, w),
    "log_softmax": lambda x, w: (x * w).log_softmax(-1),
}


def check(function, device, length, counts):
    x, dy = torch.randn(2, max(counts), length, device=device)
    weight = torch.randn(length, device=device, requires_grad=True)

    def get_last_row(count):
        batch = x[-count:].clone().requires_grad_()
        y = function(batch, weight)
        given = dy[-count:] if y.ndim == 2 else dy[-count:, 0]
        return y[-1], torch.autograd.grad(y, [batch, weight], given)[0][-1]

    alone = get_last_row(1)
    for count in counts:
        torch.testing.assert_close(get_last_row(count), alone, rtol=0, atol=0)


@pytest.mark.parametrize(("length", "counts"), [(100, [3, 4200]), (3000, [70]), (50_257, [9])])
@pytest.mark.parametrize("name", OPS)
def test_an_op(device, name, length, counts):
    check(OPS[name], device, length, counts)


@pytest.mark.slow
@pytest.mark.parametrize(("length", "counts"), [(300, [3, 4200]), (20_001, [9])])
@pytest.mark.parametrize("name", COMPILED)
def test_the_back_end(device, name, length, counts):
    compiled = torch.compile(COMPILED[name], backend="tilefold", options={"simulate": True})
    check(compiled, device, length, counts)
