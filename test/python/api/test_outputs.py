"""An output that a program updates starts as the identity, never as old memory."""

import numpy as np
import pytest

import tilefold
import tilefold.language as T
from arrays import on_backend, to_numpy
from tilefold._arrays import get_numpy_dtype

X = -np.arange(1, 129, dtype=np.float32).reshape(2, 64)

pytestmark = pytest.mark.usefixtures("dirty_memory")


def call(backend, program, *arguments, out_idx=-1):
    kernel = tilefold.compile(program, out_idx, backend=backend)
    with on_backend(backend, *arguments) as moved:
        results = kernel(*moved)
        if isinstance(results, list):
            return [to_numpy(each).tolist() for each in results]
        return to_numpy(results).tolist()


def per_row(body, dtype="float32", results=1):
    """A block for each row of `x` runs `body(x, y, row)`."""
    m, n = T.dynamic("m"), 64

    @T.prim_func
    def kernel(x: T.Tensor((m, n), dtype), y: T.Tensor((m, results), dtype)):
        with T.Kernel(m, threads=32) as row:
            body(x, y, row)

    return kernel


@T.macro
def add_in_parallel(x, y, row):
    for j in T.Parallel(64):
        y[row, 0] += x[row, j]


@T.macro
def subtract_in_order(x, y, row):
    for j in T.serial(64):
        y[row, 0] = y[row, 0] - x[row, j]


@T.macro
def multiply(x, y, row):
    for j in T.serial(3):
        y[row, 0] *= x[row, j]


@T.macro
def maximum(x, y, row):
    for j in T.serial(64):
        y[row, 0] = T.max(y[row, 0], x[row, j])


@T.macro
def maximum_by_branch(x, y, row):
    for j in T.serial(64):
        if x[row, j] > y[row, 0]:
            y[row, 0] = x[row, j]


@T.macro
def minimum_by_choice(x, y, row):
    for j in T.serial(64):
        y[row, 0] = T.if_then_else(y[row, 0] < -x[row, j], y[row, 0], -x[row, j])


@T.macro
def maximum_in_a_variable(x, y, row):
    best = T.alloc_var("float32")
    best = y[row, 0]
    for j in T.serial(64):
        best = T.max(best, x[row, j])
    y[row, 0] = best


@T.macro
def maximum_in_a_fragment(x, y, row):
    best = T.alloc_fragment(1, "float32")
    T.copy(y[row, :], best)
    T.reduce_max(x[row, :], best, clear=False)
    T.copy(best, y[row, :])


@T.macro
def atomic_sum(x, y, row):
    for j in T.Parallel(64):
        T.atomic_add(y[row, 0], x[row, j])


@T.macro
def atomic_maximum(x, y, row):
    for j in T.Parallel(64):
        T.atomic_max(y[row, 0], x[row, j])


@T.macro
def merged_sum(x, y, row):
    T.reduce_sum(x[row, :], y[row, :], merge="atomic")


@T.macro
def merged_maximum(x, y, row):
    T.reduce_max(x[row, :], y[row, :], merge="atomic")


@T.macro
def continued_maximum(x, y, row):
    T.reduce_max(x[row, :], y[row, :], clear=False)


@T.macro
def continued_minimum(x, y, row):
    T.reduce_min(x[row, :], y[row, :], clear=False)


@T.macro
def add_then_clamp(x, y, row):
    y[row, 0] += x[row, 0]
    y[row, 0] = T.max(y[row, 0], -10.0)


UPDATES = {
    "add_in_parallel": (add_in_parallel, X.sum(1)),
    "subtract_in_order": (subtract_in_order, -X.sum(1)),
    "multiply": (multiply, X[:, :3].prod(1)),
    "maximum": (maximum, X.max(1)),
    "maximum_by_branch": (maximum_by_branch, X.max(1)),
    "minimum_by_choice": (minimum_by_choice, (-X).min(1)),
    "maximum_in_a_variable": (maximum_in_a_variable, X.max(1)),
    "maximum_in_a_fragment": (maximum_in_a_fragment, X.max(1)),
    "atomic_sum": (atomic_sum, X.sum(1)),
    "atomic_maximum": (atomic_maximum, X.max(1)),
    "merged_sum": (merged_sum, X.sum(1)),
    "merged_maximum": (merged_maximum, X.max(1)),
    "continued_maximum": (continued_maximum, X.max(1)),
    "add_then_clamp": (add_then_clamp, np.float32([-1, -10])),
}


@pytest.mark.parametrize("name", UPDATES)
def test_an_updated_output_starts_as_the_identity(backend, name):
    body, expected = UPDATES[name]
    assert call(backend, per_row(body), X) == expected[:, None].tolist()


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int16", "float16", "bfloat16", "uint32", "int64", "float64"]
)
def test_extremes_are_those_of_the_element_type(backend, dtype):
    x = (-X if dtype.startswith("u") else X).astype(get_numpy_dtype(dtype))
    assert call(backend, per_row(maximum, dtype), x) == x.max(1, keepdims=True).tolist()
    x = np.abs(x[:1])
    assert call(backend, per_row(continued_minimum, dtype), x) == [[1]]


def test_thread_ir_keeps_the_identity():
    text = tilefold.compile(per_row(maximum_in_a_fragment), -1).get_mlir()
    assert call("sim", text, X) == [[-1], [-65]]


def test_an_output_that_is_passed_in_goes_on_from_its_values():
    y = np.full((2, 1), 1000, np.float32)
    tilefold.compile(per_row(add_in_parallel))(X, y)
    assert y[:, 0].tolist() == (X.sum(1) + 1000).tolist()


def test_an_output_of_a_computed_size_is_preset_too():
    @tilefold.jit
    def histogram(x):
        n = T.dynamic("n")
        x: T.Tensor(n, "int32")
        counts = T.empty(n + 1, dtype="int32")
        with T.Kernel(1, threads=32):
            for i in T.Parallel(n):
                T.atomic_add(counts[x[i]], 1)
        return counts

    assert histogram(np.int32([3, 0, 3])).tolist() == [1, 0, 0, 2]


def test_a_replay_presets_again(torch, cupy, gpu_backend):
    kernel = tilefold.compile(per_row(add_in_parallel), -1, backend=gpu_backend)
    x, graph = torch.ones(2, 64, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = kernel(x)
    for _ in range(3):
        graph.replay()
    assert y.tolist() == [[64], [64]]


LINALG = """
func.func @f(%x: memref<2x{n}xf32>, %y: memref<2xf32>) {{
  linalg.reduce ins(%x : memref<2x{n}xf32>) outs(%y : memref<2xf32>) dimensions = [1]
    (%value: f32, %old: f32) {{
      {body}
      linalg.yield %new : f32
    }}
  return
}}
"""


@pytest.mark.parametrize("n", [4, 200])
@pytest.mark.parametrize(
    ("body", "reduce"),
    [
        ("%new = arith.addf %old, %value : f32", np.sum),
        ("%new = arith.maximumf %old, %value : f32", np.max),
        ("%new = math.fma %value, %value, %old : f32", lambda x, axis: (x * x).sum(axis)),
    ],
    ids=["sum", "max", "squares"],
)
def test_a_linalg_output_needs_no_fill(backend, n, body, reduce):
    x = -np.arange(1, 2 * n + 1, dtype=np.float32).reshape(2, n) % -17 - 1
    assert call(backend, LINALG.format(n=n, body=body), x) == reduce(x, 1).tolist()


@pytest.mark.parametrize("k", [3, 100])
def test_a_linalg_matmul_needs_no_fill(k):
    a, b, c = f"memref<2x{k}xf32>", f"memref<{k}x2xf32>", "memref<2x2xf32>"
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
      linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})
      return
    }}"""
    ones = np.ones((2, k), np.float32)
    assert call("sim", text, ones, ones.T.copy()) == [[k, k], [k, k]]


def test_a_linalg_body_with_no_identity_is_refused():
    body = "%product = arith.mulf %old, %value : f32\n %new = arith.addf %product, %value : f32"
    with pytest.raises(tilefold.CompileError, match=r":3:\d+: error: .*'y'.*has no identity"):
        tilefold.compile(LINALG.format(n=4, body=body), -1)


def across(*kinds):
    n = T.dynamic("n")

    @T.prim_func
    def kernel(x: T.Tensor(n), y: T.Tensor(len(kinds))):
        with T.Kernel(T.ceildiv(n, 64), threads=32) as block:
            part = x[block * 64 : block * 64 + 64]
            for i, kind in enumerate(kinds):
                getattr(T, f"reduce_{kind}")(part, y[i : i + 1], across=block)

    return kernel


@pytest.mark.parametrize(
    ("kind", "nothing"),
    {"sum": 0, "prod": 1, "max": -np.inf, "l2": 0, "mean": np.nan, "logsumexp": -np.inf}.items(),
)
def test_a_merge_of_no_blocks_gives_the_result_of_no_elements(backend, kind, nothing):
    np.testing.assert_equal(call(backend, across(kind), X[0, :0]), [nothing])


def test_two_results_of_no_elements_in_one_output_are_refused():
    kernel = tilefold.compile(across("sum", "max"), -1)
    assert kernel(X[0]).tolist() == [X[0].sum(), -1]
    assert kernel.get_preset_bytes(X[0]) == 0
    with pytest.raises(ValueError, match="no blocks merge into 'y'"):
        kernel(X[0, :0])


@T.macro
def add_and_maximize(x, y, row):
    T.atomic_add(y[row, 0], x[row, 0])
    T.atomic_max(y[row, 1], x[row, 0])  # here


@T.macro
def scale_and_add(x, y, row):
    y[row, 0] *= 0.5
    y[row, 0] += x[row, 0]  # here


@T.macro
def decay(x, y, row):
    for j in T.serial(64):
        y[row, 0] = y[row, 0] * 0.5 + x[row, j]  # here


@pytest.mark.parametrize("body", [add_and_maximize, scale_and_add, decay])
def test_updates_with_no_common_identity_are_refused(body):
    with pytest.raises(tilefold.CompileError, match="write its first values") as caught:
        tilefold.compile(per_row(body, results=2), -1)
    assert str(caught.value).splitlines()[1].endswith("# here")


def test_a_program_may_set_its_own_first_values():
    @T.macro
    def body(x, y, row):
        y[row, T.int32(x[row, 0]) % 1] = 4.0
        y[row, 0] *= 0.5
        y[row, 0] += x[row, 0]

    assert call("sim", per_row(body), X) == [[1], [-63]]


def test_the_simulator_reports_any_other_read():
    @T.macro
    def body(x, y, row):
        y[row, 0] = x[row, 0] + y[row, 1]

    with pytest.raises(tilefold.SimulationError, match="unwritten element of 'y'"):
        call("sim", per_row(body, results=2), X)
