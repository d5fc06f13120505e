"""PyTorch's own samples of its reductions, scans, norms and losses, through the back end.

Each takes a compilation, so by default a few of each op run. `--all-samples` runs them all.
"""

import warnings

import pytest
import torch
from torch.testing import assert_close
from torch.utils import _pytree as pytree

import tilefold.torch
from tilefold.torch.compiler._backend import Backend

pytestmark = pytest.mark.slow

REDUCTIONS = """all amax amin aminmax any argmax argmin count_nonzero linalg.vector_norm logsumexp
    max mean min nanmean nansum norm prod std std_mean sum var var_mean"""
SCANS = "cummax cummin cumprod cumsum logcumsumexp"
NORMS = """log_softmax softmax native_batch_norm native_layer_norm nn.functional.batch_norm
    nn.functional.cosine_similarity nn.functional.group_norm nn.functional.instance_norm
    nn.functional.layer_norm nn.functional.normalize nn.functional.rms_norm nn.functional.softmin"""
LOSSES = """binary_cross_entropy binary_cross_entropy_with_logits cross_entropy huber_loss kl_div
    l1_loss mse_loss nll_loss poisson_nll_loss smooth_l1_loss"""
NAMES = [*f"{REDUCTIONS} {SCANS} {NORMS}".split(), *(f"nn.functional.{x}" for x in LOSSES.split())]
FEW = 2


def list_samples(name, device, dtype):
    with warnings.catch_warnings(action="ignore"):
        from torch.testing._internal.common_methods_invocations import op_db

    for op in op_db:
        if op.name == name and op.variant_test_name != "nuc" and op.supports_dtype(dtype, device):
            has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes(device)
            for sample in op.sample_inputs(device, dtype, requires_grad=has_gradient):
                yield op.op, sample


def run(function, sample, device=None):
    """On copies, since a norm may update its arguments."""

    def copy(x):
        return x.detach().to(device, copy=True).requires_grad_(x.requires_grad)

    args, kwargs = pytree.tree_map_only(
        torch.Tensor, copy, ((sample.input, *sample.args), sample.kwargs)
    )
    results = pytree.tree_leaves(function(*args, **kwargs))
    tensors = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    leaves = [each for each in tensors if each.requires_grad]
    floats, generator = [x for x in results if x.requires_grad], torch.Generator().manual_seed(0)
    given = [torch.randn(each.shape, generator=generator).to(each) for each in floats]
    gradients = torch.autograd.grad(floats, leaves, given, materialize_grads=True) if floats else ()
    return results, gradients, tensors


def compile_and_run(function, sample, backend, **options):
    torch.compiler.reset()
    return run(
        torch.compile(
            lambda *args, **kwargs: function(*args, **kwargs), backend=backend, **options
        ),
        sample,
    )


def list_references(function, sample):
    yield run(function, sample)
    # Inductor's decompositions are what the back end is given.
    yield compile_and_run(function, sample, "inductor")
    # On a GPU, PyTorch's logcumsumexp rounds at each step, and on the CPU only once.
    yield run(function, sample, "cpu")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", NAMES)
def test_samples(device, name, request):
    samples = list(list_samples(name, device, torch.float32))
    if not request.config.getoption("--all-samples"):
        usual = [each for each in samples if each[1].input.numel() > 1]
        samples = [usual[len(usual) * (at + 1) // (FEW + 1)] for at in range(FEW)]
    findings = []
    for function, sample in samples:
        actual = compile_and_run(function, sample, Backend(findings), options={"simulate": True})
        differences = []
        for expected in list_references(function, sample):
            try:
                assert_close(
                    actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True, check_device=False
                )
                break
            except AssertionError as error:
                differences.append(str(error))
        else:
            pytest.fail("\n".join([str(sample), *differences]))
    reasons = {each.reason for each in findings if isinstance(each, tilefold.torch.Skipped)}
    assert reasons <= {"a tensor is empty", "it reads no tensor"}
