"""Kernels as a user writes them."""

import tilefold
import tilefold.language as T


@tilefold.jit
def scale_rows(x, factor: T.float32, power=1):
    rows, width = T.dynamic("rows"), T.const("width")
    x: T.Tensor((rows, width))
    y = T.empty((rows, width))
    with T.Kernel(rows, threads=32) as row:
        for j in T.Parallel(width):
            y[row, j] = x[row, j] ** power * factor
    return y


@tilefold.jit
def add_into(x, total):
    n = T.const("n")
    x: T.Tensor(n)
    total: T.Tensor(n)
    with T.Kernel(1, threads=32):
        for j in T.Parallel(n):
            total[j] += x[j]


@tilefold.jit
def square(x):
    n = T.const("n")
    x: T.Tensor(n)
    y = T.empty(n)
    with T.Kernel(1, threads=32):
        for j in T.Parallel(n):
            y[j] = x[j] * x[j]
    return y


@tilefold.jit
def square_backward(gradient, x):
    n = T.const("n")
    gradient: T.Tensor(n)
    x: T.Tensor(n)
    y = T.empty(n)
    with T.Kernel(1, threads=32):
        for j in T.Parallel(n):
            y[j] = 2 * gradient[j] * x[j]
    return y
