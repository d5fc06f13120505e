"""Checks and times products beside cuBLAS, and attention and a linear loss beside PyTorch's."""

import argparse
import functools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import geometric_mean, median
from typing import Any

import torch
from torch.nn.functional import cross_entropy, scaled_dot_product_attention

import tilefold
from benchmarks.bench import describe_device
from benchmarks.results import BACKENDS
from benchmarks.timing import count_copies, time_calls
from examples.flash_attention import flash_attention
from tilefold import ops

#: M, N and K.
PRODUCTS = [(65536, 768, 256), (32768, 1024, 1024), (8192, 4096, 4096)]
#: M, N and K of linear layers, whose weights are NxK.
LAYERS = {
    "Llama 3 8B, QKV": (8192, 6144, 4096),
    "Llama 3 8B, up": (4096, 14336, 4096),
    "Llama 3 8B, down": (4096, 4096, 14336),
    "Llama 3 8B, head": (2048, 128256, 4096),
    "Llama 3 8B, down, decoding": (64, 4096, 14336),
    "Llama 3 70B, output": (2048, 8192, 8192),
    "Qwen3 0.6B, up": (8192, 3072, 1024),
    "GPT-2, up": (8192, 3072, 768),
    "BERT large, down": (16384, 1024, 4096),
    "ViT-B/16, QKV": (12608, 2304, 768),
}
#: The tokens, the width and the classes.
LOSS = (8192, 4096, 128256)
#: The batch, the length, the heads and their width.
ATTENTIONS = [(8, 4096, 32, 64), (4, 4096, 16, 128)]
_KINDS = ("mean", "sumsquare")
_BF16_ROUNDING = 2**-8
#: Products take a GPU to its power limit, which would slow whatever is timed next.
_REST_SECONDS = 0.1


def _draw(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def _time(
    calls: Mapping[str, Callable[..., Any]],
    inputs: Sequence[torch.Tensor],
    written: int,
    rounds: int,
) -> dict[str, float]:
    """Median microseconds, over rounds in which the calls take turns. Each allocates `written`."""
    count = count_copies(sum(each.nbytes for each in inputs) + written)
    copies = [[each.clone() for each in inputs] for _ in range(count)]

    def time_once(call: Callable[..., Any]) -> float:
        # Each graph has a pool of its own, which outlives it in the cache.
        torch.cuda.empty_cache()
        time.sleep(_REST_SECONDS)
        return time_calls(lambda copy: call(*copy), copies)[0]

    times = [[time_once(call) for call in calls.values()] for _ in range(rounds)]
    return dict(zip(calls, map(median, zip(*times, strict=True)), strict=True))


def _check(found: torch.Tensor, exact: torch.Tensor, tolerance: float) -> None:
    """The tolerance is a share of each value, plus that share of the typical one."""
    typical = exact.square().mean().sqrt().item()
    torch.testing.assert_close(found.double(), exact, rtol=tolerance, atol=tolerance * typical)


def _find_statistics(product: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    wide = product.to(torch.promote_types(product.dtype, torch.float32))
    return wide.mean(1), (wide * wide).sum(1)


def _multiply_then(kernel: Callable[..., Any], a: torch.Tensor, b: torch.Tensor) -> Any:
    return (product := a @ b), kernel(product)


def _fuse(backend: str, kinds: Sequence[str], a: torch.Tensor, b: torch.Tensor) -> Any:
    os.environ["TILEFOLD_BACKEND"] = backend
    return ops.matmul_reduce(a, b, kinds)


def _check_product(call: Callable[..., Any], a: torch.Tensor, b: torch.Tensor) -> None:
    exact = a.double() @ b.double()
    product, statistics = call(a, b)
    _check(product, exact, _BF16_ROUNDING)
    for found, expected in zip(statistics, _find_statistics(exact), strict=False):
        _check(found, expected, 1e-4)
    if not all(map(torch.equal, statistics, call(a, b)[1])):
        raise AssertionError("the bits changed between runs")


def measure_product(shape: Sequence[int], backends: Sequence[str], compiles: bool) -> Iterator[str]:
    m, n, k = shape
    a, b = _draw(m, k), _draw(k, n)
    # Each reads the product once, and the fastest counts.
    readers = {"var_mean": functools.partial(ops.var_mean, dim=1, dtype="float32")}
    if compiles:
        readers["torch.compile"] = torch.compile(_find_statistics, dynamic=False)
    calls: dict[str, Callable[..., Any]] = {"cuBLAS": torch.mm}
    calls |= {name: functools.partial(_multiply_then, each) for name, each in readers.items()}
    for backend in backends:
        for name, kinds in (("plain", ()), ("fused", _KINDS)):
            calls[f"{backend} {name}"] = call = functools.partial(_fuse, backend, kinds)
            _check_product(call, a, b)

    times = _time(calls, (a, b), 2 * m * n, rounds=3)
    cublas, unfused = times["cuBLAS"], min(times[name] for name in readers)
    for backend in backends:
        plain, fused = times[f"{backend} plain"], times[f"{backend} fused"]
        yield (
            f"| {m}x{n}x{k} | `{backend}` | {cublas:.1f} | {unfused:.1f} | {plain:.1f} | "
            f"{fused:.1f} | {plain / cublas:.2f} | {fused / plain:.2f} | {unfused / fused:.2f} |"
        )


def measure_layers(backends: Sequence[str]) -> Iterator[str]:
    def transposing(call: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, weight: call(x, weight.T)

    ratios = []
    for name, (m, n, k) in LAYERS.items():
        x, weight = _draw(m, k), _draw(n, k)
        ours = {backend: functools.partial(_fuse, backend, ()) for backend in backends}
        for call in ours.values():
            _check_product(call, x, weight.T)
        calls = {name: transposing(call) for name, call in {"cuBLAS": torch.mm, **ours}.items()}
        cublas, *times = _time(calls, (x, weight), 2 * m * n, rounds=3).values()
        ratios.append([each / cublas for each in times])
        yield f"| {name} | {m}x{n}x{k} | {cublas:.1f} | {_format_ratios(ratios[-1])} |"
    means = map(geometric_mean, zip(*ratios, strict=True))
    yield f"| Geometric mean | | | {_format_ratios(means)} |"


def _format_ratios(ratios: Iterable[float]) -> str:
    return ", ".join(f"{ratio:.2f}" for ratio in ratios)


def _find_plain_loss(x: torch.Tensor, head: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return cross_entropy((x @ head.T).float(), target)


def measure_loss() -> Iterator[str]:
    """Both passes. The memory is the peak beyond the arguments and their gradients."""
    tokens, width, classes = LOSS
    inputs = [_draw(tokens, width), _draw(classes, width) / width**0.5]
    inputs = [each.requires_grad_() for each in inputs]
    target = torch.randint(classes, (tokens,), device="cuda")
    functions = {
        "Inductor": torch.compile(_find_plain_loss, dynamic=False),
        "`linear_cross_entropy`": ops.linear_cross_entropy,
    }

    def step(function: Callable[..., torch.Tensor]) -> tuple[torch.Tensor, ...]:
        loss = function(*inputs, target)
        return loss.detach(), *torch.autograd.grad(loss, inputs)

    for found, expected in zip(*map(step, reversed(functions.values())), strict=True):
        _check(found, expected.double(), 16 * _BF16_ROUNDING)

    def measure(function: Callable[..., torch.Tensor]) -> tuple[float, int]:
        time.sleep(5 * _REST_SECONDS)
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated() + sum(each.nbytes for each in inputs)
        start = time.perf_counter()
        step(function)
        torch.cuda.synchronize()
        return time.perf_counter() - start, torch.cuda.max_memory_allocated() - held

    rounds = [[measure(each) for each in functions.values()] for _ in range(5)]
    for name, results in zip(functions, zip(*rounds, strict=True), strict=True):
        seconds, peak = map(median, zip(*results, strict=True))
        yield f"| {name} | {seconds * 1e6:.0f} | {peak / 2**20:.0f} |"


def measure_attention(shape: Sequence[int], causal: bool, backends: Sequence[str]) -> Iterator[str]:
    def attend(*inputs: torch.Tensor) -> torch.Tensor:
        q, k, v = (each.transpose(1, 2) for each in inputs)
        return scaled_dot_product_attention(q, k, v, is_causal=causal).transpose(1, 2)

    inputs = [_draw(*shape) for _ in range(3)]
    # The scores of every head would not fit in memory as float64.
    exact = attend(*(each[-1:, :, -2:].double() for each in inputs))
    calls: dict[str, Callable[..., Any]] = {"PyTorch": attend}
    for backend in backends:
        kernel = tilefold.jit(flash_attention.func, backend=backend)
        calls[backend] = functools.partial(kernel, causal=causal, dtype="bfloat16")
        _check(calls[backend](*inputs)[-1:, :, -2:], exact, 16 * _BF16_ROUNDING)
    times = _time(calls, inputs, inputs[0].nbytes, rounds=1)
    for backend in backends:
        theirs, ours = times["PyTorch"], times[backend]
        yield (
            f"| {', '.join(map(str, shape))} | {'yes' if causal else 'no'} | `{backend}` | "
            f"{theirs:.0f} | {ours:.0f} | {ours / theirs:.2f} |"
        )


def _print_heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def _parse_product(text: str) -> tuple[int, int, int]:
    m, n, k = map(int, text.split("x"))
    return m, n, k


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gemm", description=__doc__)
    suites = ("products", "layers", "attention", "loss")
    parser.add_argument("--suites", nargs="+", choices=suites, default=suites)
    parser.add_argument("--shapes", nargs="+", type=_parse_product, default=PRODUCTS, help="MxNxK")
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    parser.add_argument("--no-torch-compile", action="store_true", help="leave that peer out")
    arguments = parser.parse_args()

    print(f"{describe_device()}. Times are in µs.")
    if "products" in arguments.suites:
        times = ("cuBLAS", "cuBLAS, then statistics", "Plain", "Fused")
        _print_heading(
            "MxNxK", "Back end", *times, "Plain / cuBLAS", "Fused / plain", "Speed-up by fusing"
        )
        for shape in arguments.shapes:
            for row in measure_product(shape, arguments.backends, not arguments.no_torch_compile):
                print(row, flush=True)
    if "layers" in arguments.suites:
        _print_heading("Layer", "MxNxK", "cuBLAS", f"{', '.join(arguments.backends)} / cuBLAS")
        for row in measure_layers(arguments.backends):
            print(row, flush=True)
    if "attention" in arguments.suites:
        _print_heading(
            "Batch, length, heads, width", "Causal", "Back end", "PyTorch", "Ours", "Ours / PyTorch"
        )
        for attention in ATTENTIONS:
            for causal in (False, True):
                for row in measure_attention(attention, causal, arguments.backends):
                    print(row, flush=True)
    if "loss" in arguments.suites:
        _print_heading("Loss and gradients", "Time", "Memory, MiB")
        print(*measure_loss(), sep="\n")


if __name__ == "__main__":
    main()
