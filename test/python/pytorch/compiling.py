"""What the tests of the back end share."""

import torch

import tilefold.torch

SIMULATE = {"simulate": True}


def compile_it(function, **arguments):
    return torch.compile(
        function, backend="tilefold", options=SIMULATE, fullgraph=True, **arguments
    )


def explain(function, *args):
    return tilefold.torch.explain(function, *args, options=SIMULATE)


def run(function, inputs, parameters=()):
    """Gives the results, and the gradients for random ones of theirs."""
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    leaves = [each for each in (*inputs, *parameters) if each.requires_grad]
    floats, generator = [x for x in results if x.requires_grad], torch.Generator().manual_seed(1)
    given = [torch.randn(each.shape, generator=generator).to(each) for each in floats]
    return results, torch.autograd.grad(floats, leaves, given) if floats else ()


def draw(device, *shapes, dtype=torch.float32):
    return [torch.randn(each, device=device, dtype=dtype, requires_grad=True) for each in shapes]
