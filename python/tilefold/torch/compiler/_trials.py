"""Compiles regions before their arrays exist, to learn what the compiler makes of them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from torch._inductor.async_compile import get_compile_threads

from tilefold._arrays import get_numpy_dtype
from tilefold.formula._libraries import ArrayType, get_library
from tilefold.torch.compiler._nodes import get_hint, get_value
from tilefold.torch.compiler._partition import Part
from tilefold.torch.compiler._regions import (
    choose_orders,
    get_dtype,
    make_plan,
    split_inputs,
    strip_padding,
)


def _make_stand_in(tensor: Any, order: Sequence[int] | None = None) -> Any:
    """Nothing touches its pages. With an `order`, it is dense."""
    shape, strides = (list(map(get_hint, each)) for each in (tensor.shape, tensor.stride()))
    dtype = get_numpy_dtype(get_dtype(tensor))
    if order is not None:
        return np.empty([shape[at] for at in order], dtype).transpose(np.argsort(order))
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    memory = np.empty(span, dtype)
    return np.lib.stride_tricks.as_strided(memory, shape, [n * memory.itemsize for n in strides])


def _compile(text: str, part: Part, method: str) -> Any:
    nodes, scalars = split_inputs(part)
    arrays = [_make_stand_in(get_value(each)) for each in nodes]
    orders = choose_orders(text, [(each.shape, each.strides) for each in arrays])
    results = list(map(_make_stand_in, map(get_value, part.outputs), orders))
    read = get_library(np.ndarray).get_signature
    types = [ArrayType.from_signature(read(each)) for each in (*arrays, *results)]
    plan, orders = make_plan(types, text, [get_hint(get_value(each)) for each in scalars])
    assert plan.launch is not None
    arguments = plan.list_arguments(
        arrays, list(map(np.transpose, strip_padding(text, results), orders))
    )
    return getattr(plan.launch.get_kernel(), method)(*arguments)


def compile_regions(regions: Iterable[tuple[str, Part]], method: str) -> list[Future[Any]]:
    """Lower each for the sizes of this compilation, and give what that method of its kernel does.

    A future raises if the compiler refuses. The real call finds the lowered kernel in the cache.
    """
    with ThreadPoolExecutor(get_compile_threads()) as threads:
        return [threads.submit(_compile, text, part, method) for text, part in regions]
