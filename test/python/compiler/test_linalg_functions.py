"""A function on tensors returns its results, whatever makes and carries them."""

import re

import numpy as np
import pytest

import tilefold
from arrays import evaluate, integers, random, run

MATRIX, VECTOR = "tensor<?x?xf32>", "tensor<?xf32>"
HELPERS = """
func.func private @sum(%x: $M) -> $V {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : $M
  %zeros = tensor.splat %zero[%rows] : $V
  %sums = linalg.reduce { arith.addf } ins(%x : $M) outs(%zeros : $V) dimensions = [1]
  return %sums : $V
}"""


def function(arguments, results, body):
    """%x has %rows and %columns. `$M` and `$V` are the types of matrices and vectors."""
    text = f"""func.func @main(%x: $M{arguments}) -> ({results}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %zero = arith.constant 0.0 : f32
      %rows = tensor.dim %x, %c0 : $M
      %columns = tensor.dim %x, %c1 : $M
      {body}
    }}{HELPERS}"""
    return text.replace("$M", MATRIX).replace("$V", VECTOR)


def check(backend, arguments, result, body, expected, *others, shape=(5, 37)):
    x = integers(shape)
    program = function(arguments, result, f"{body}\nreturn %y : {result}")
    np.testing.assert_array_equal(evaluate(program, backend, x, *others), expected(x, *others))


def test_results_of_every_sort(backend):
    body = """%sums = call @sum(%x) : ($M) -> $V
      %first = tensor.extract %sums[%c0] : $V
      %shape = tensor.from_elements %rows, %columns : tensor<2xindex>
      return %x, %sums, %sums, %first, %columns, %shape : $M, $V, $V, f32, index, tensor<2xindex>"""
    x = integers((5, 37))
    results = evaluate(function("", "$M, $V, $V, f32, index, tensor<2xindex>", body), backend, x)
    expected = [x, x.sum(1), x.sum(1), x[0].sum(), np.int64(37), np.int64([5, 37])]
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, np.asarray(wanted), strict=True)


@pytest.mark.parametrize("shape", [(5, 37), (0, 3), (2, 0)])
def test_a_pad_computes_the_extents_of_its_result(backend, shape):
    body = """%y = tensor.pad %x low[1, %n] high[%rows, 2] {
      ^at(%i: index, %j: index):
        %whole = arith.index_cast %j : index to i32
        %number = arith.sitofp %whole : i32 to f32
        tensor.yield %number : f32
      } : $M to $M"""

    def expected(x, n):
        y = np.tile(np.arange(x.shape[1] + n + 2), (2 * len(x) + 1, 1))
        y[1 : 1 + len(x), n : n + x.shape[1]] = x
        return y

    check(backend, ", %n: index", "$M", body, expected, 3, shape=shape)


def test_a_concat(backend):
    body = """%all = tensor.concat dim(1) %x, %w, %x : ($M, $M, $M) -> $M
      %y = tensor.concat dim(0) %all, %all : ($M, $M) -> $M"""
    w = integers((5, 4), seed=1)
    check(backend, ", %w: $M", "$M", body, lambda x, w: np.block([[x, w, x]] * 2), w)
    with pytest.raises(ValueError, match="do not agree"):
        check(backend, ", %w: $M", "$M", body, None, w[:3])


def test_a_slice_is_inserted(backend):
    body = """%sums = call @sum(%x) : ($M) -> $V
      %y = tensor.insert_slice %sums into %x[%n, 2] [1, %rows] [1, 3] : $V into $M"""

    def expected(x, n):
        x[n, 2:17:3] = x.sum(1)
        return x

    check(backend, ", %n: index", "$M", body, expected, 4)
    with pytest.raises(ValueError, match="a slice leaves its tensor"):
        check(backend, ", %n: index", "$M", body, expected, 5)


def test_a_reshape_by_a_tensor_of_extents(backend):
    body = """%shape = tensor.from_elements %columns, %rows : tensor<2xindex>
      %turned = tensor.reshape %x(%shape) : ($M, tensor<2xindex>) -> $M
      %y = call @sum(%turned) : ($M) -> $V"""
    check(backend, "", "$V", body, lambda x: x.reshape(37, 5).sum(1))


def test_an_element_that_only_the_gpu_can_read(backend):
    body = """%whole = tensor.extract %at[] : tensor<i32>
      %first = arith.index_cast %whole : i32 to index
      %part = tensor.extract_slice %x[0, %first] [%rows, %c2] [1, 1] : $M to $M
      %number = arith.sitofp %whole : i32 to f32
      %empty = tensor.empty(%rows) : $V
      %numbers = linalg.fill ins(%number : f32) outs(%empty : $V) -> $V
      %sums = call @sum(%part) : ($M) -> $V
      %y = arith.mulf %sums, %numbers : $V"""
    at = np.array(7, np.int32)
    check(backend, ", %at: tensor<i32>", "$V", body, lambda x, at: x[:, 7:9].sum(1) * 7, at)


def test_an_assertion_on_an_element():
    body = """%corner = tensor.extract %x[%c0, %c0] : $M
      %holds = arith.cmpf ogt, %corner, %zero : f32
      cf.assert %holds, "the corner must be positive"
      return %x : $M"""
    kernel, x = tilefold.compile(function("", "$M", body)), np.ones((2, 2), np.float32)
    np.testing.assert_array_equal(kernel(x), x)
    with pytest.raises(Exception, match="the corner must be positive"):
        kernel(-x)


def test_the_host_computes_with_floats(backend):
    body = """%whole = arith.index_cast %columns : index to i64
      %number = arith.sitofp %whole : i64 to f32
      %holds = arith.cmpf ugt, %share, %zero : f32
      cf.assert %holds, "the share must be positive"
      %part = arith.mulf %number, %share : f32
      %rounded = math.ceil %part : f32
      %count = arith.fptosi %rounded : f32 to i64
      %n = arith.index_cast %count : i64 to index
      %y = tensor.extract_slice %x[0, 0] [%rows, %n] [1, 1] : $M to $M"""
    check(backend, ", %share: f32", "$M", body, lambda x, share: x[:, :10], 0.25)
    with pytest.raises(ValueError, match="the share must be positive"):
        check(backend, ", %share: f32", "$M", body, None, 0.0)


@pytest.mark.parametrize(
    ("element", "text", "expected"),
    [
        ("f32", "dense<[1.5, 0xFF800000, -0.0]>", np.float32([1.5, -np.inf, -0.0])),
        ("f16", "dense<[1.5, 2.0, 3.0]>", np.float16([1.5, 2, 3])),
        ("i1", "dense<[true, false, true]>", np.bool_([1, 0, 1])),
        ("ui8", "dense<[200, 1, 255]>", np.uint8([200, 1, 255])),
        ("index", "dense<[-1, 2, 3]>", np.int64([-1, 2, 3])),
        ("i32", "dense_resource<numbers>", np.int32([1, 2, -1])),
    ],
)
def test_a_constant_table(backend, element, text, expected):
    program = f"""func.func @main(%unused: {VECTOR}) -> tensor<3x{element}> {{
      %table = arith.constant {text} : tensor<3x{element}>
      return %table : tensor<3x{element}>
    }}
    {{-# dialect_resources: {{builtin: {{numbers: "0x040000000100000002000000FFFFFFFF"}}}} #-}}"""
    result = evaluate(program, backend, np.zeros(1, np.float32))
    np.testing.assert_array_equal(result, expected, strict=True)


def test_a_table_in_a_reduction(backend):
    weights = integers((4, 1000), seed=1)
    body = f"""%fixed = arith.constant dense<{weights.tolist()}> : tensor<4x1000xf32>
      %weights = tensor.cast %fixed : tensor<4x1000xf32> to $M
      %terms = arith.mulf %x, %weights : $M
      %y = call @sum(%terms) : ($M) -> $V"""
    check(backend, "", "$V", body, lambda x: (x * weights).sum(1), shape=weights.shape)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        *(
            (f"math.fpowi %e, %k{n} : f32, i32", lambda x, n=n: x**n)
            for n in (0, 1, 2, 5, -1, -3, 11)
        ),
        ("math.fpowi %e, %n : f32, i32", lambda x: x**3),
        ("math.cbrt %e : f32", np.cbrt),
        ("math.asinh %e : f32", np.arcsinh),
        ("math.acosh %e : f32", np.arccosh),
        ("math.atanh %e : f32", np.arctanh),
        ("math.clampf %e to [%zero, %one] : f32", lambda x: x.clip(0, 1)),
    ],
)
def test_math_that_threads_lack(backend, op, expected):
    constants = "".join(f"%k{n} = arith.constant {n} : i32\n" for n in re.findall(r"%k(-?\d+)", op))
    body = f"""{constants} %one = arith.constant 1.0 : f32
      %y = linalg.map ins(%x : $M) outs(%x : $M) (%e: f32, %old: f32) {{
        %value = {op}
        linalg.yield %value : f32
      }}
      return %y : $M"""
    sizes = np.float32([0, 1e-20, 1e-3, 0.5, 0.999, 1, 1.001, 7, 1e5, 1e30, np.inf, np.nan])
    x = np.stack([sizes, -sizes])
    with np.errstate(all="ignore"):
        wanted = expected(x.astype(np.float64)).astype(np.float32)
    result = evaluate(function(", %n: i32", "$M", body), backend, x, 3)
    np.testing.assert_allclose(result, wanted, 1e-6)


def test_integer_powers(backend):
    program = """func.func @main(%x: tensor<?xi32>, %n: tensor<?xi32>) -> tensor<?xi32> {
      %y = linalg.map { math.ipowi } ins(%x, %n : tensor<?xi32>, tensor<?xi32>)
          outs(%x : tensor<?xi32>)
      return %y : tensor<?xi32>
    }"""
    x, n = np.int32([3, -2, 0, 5, -1, -1, 1]), np.int32([4, 5, 0, -1, -3, -2, -7])
    np.testing.assert_array_equal(evaluate(program, backend, x, n), [81, -32, 1, 0, -1, 1, 1])


TILED = """%zeros = tensor.splat %zero[%rows] : $V
  %y = scf.for %j = %c0 to %columns step %step iter_args(%so_far = %zeros) -> $V {
    %width = affine.min affine_map<(j)[n, step] -> (n - j, step)>(%j)[%columns, %step]
    %part = tensor.extract_slice %x[0, %j] [%rows, %width] [1, 1] : $M to $M
    %next = linalg.reduce { arith.addf } ins(%part : $M) outs(%so_far : $V) dimensions = [1]
    scf.yield %next : $V
  }"""


@pytest.mark.parametrize("shape", [(5, 37), (5, 0), (2, 90000)])
def test_a_reduction_in_tiles(backend, shape):
    step = 8 if shape[1] < 100 else 40000
    check(backend, ", %step: index", "$V", TILED, lambda x, step: x.sum(1), step, shape=shape)


def test_a_loop_needs_a_positive_step():
    with pytest.raises(ValueError, match="the step of a loop must be positive"):
        check("sim", ", %step: index", "$V", TILED, None, 0)


def test_nested_loops_fill_slices(backend):
    body = """%y = scf.for %i = %c0 to %rows step %c1 iter_args(%outer = %x) -> $M {
        %filled = scf.for %j = %c1 to %columns step %c2 iter_args(%inner = %outer) -> $M {
          %part = tensor.extract_slice %inner[%i, 0] [%c1, %j] [1, 1] : $M to $M
          %sum = func.call @sum(%part) : ($M) -> $V
          %next = tensor.insert_slice %sum into %inner[%i, %j] [%c1, 1] [1, 1] : $V into $M
          scf.yield %next : $M
        }
        scf.yield %filled : $M
      }"""

    def expected(x):
        for j in range(1, x.shape[1], 2):
            x[:, j] = x[:, :j].sum(1)
        return x

    check(backend, "", "$M", body, expected, shape=(3, 8))


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_a_loop_swaps_tensors_and_carries_a_scalar(backend, trips):
    body = """%sums = call @sum(%x) : ($M) -> $V
      %ones = arith.addf %sums, %sums : $V
      %first = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %r:3 = scf.for %i = %first to %trips step %one iter_args(%a = %sums, %b = %ones, %s = %zero)
          -> ($V, $V, f32) : i32 {
        %c = arith.addf %a, %b : $V
        %d = arith.addf %c, %sums : $V
        %top = tensor.extract %d[%c0] : $V
        %t = arith.addf %s, %top : f32
        scf.yield %b, %d, %t : $V, $V, f32
      }
      %spread = tensor.splat %r#2[%rows] : $V
      %y = arith.addf %r#0, %spread : $V"""

    def expected(x, trips):
        a, b, s = x.sum(1), 2 * x.sum(1), 0
        for _ in range(trips):
            a, b = b, a + b + x.sum(1)
            s += b[0]
        return a + s

    check(backend, ", %trips: i32", "$V", body, expected, trips)


def test_a_loop_on_memrefs(backend):
    program = """func.func @f(%x: memref<?x4x500xf32>, %y: memref<4xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %count = memref.dim %x, %c0 : memref<?x4x500xf32>
      scf.for %i = %c0 to %count step %c1 {
        %part = memref.subview %x[%i, 0, 0] [1, 4, 500] [1, 1, 1]
            : memref<?x4x500xf32> to memref<4x500xf32, strided<[500, 1], offset: ?>>
        linalg.reduce { arith.maximumf }
            ins(%part : memref<4x500xf32, strided<[500, 1], offset: ?>>)
            outs(%y : memref<4xf32>) dimensions = [1]
      }
      return
    }"""
    x, y = random((3, 4, 500), np.float32), np.float32([0, 9, 0, 0])
    expected = np.maximum(y, x.max((0, 2)))
    run(program, backend, x, y)
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(tilefold.compile(program, out_idx=1)(x[:0]), [-np.inf] * 4)


def test_a_serial_body_stands_between_fusions(backend):
    body = """%sums = call @sum(%x) : ($M) -> $V
      %doubled = arith.addf %x, %x : $M
      %mixed = linalg.reduce ins(%doubled : $M) outs(%sums : $V) dimensions = [1]
        (%e: f32, %old: f32) {
          %first = tensor.extract %sums[%c0] : $V
          %step = arith.subf %e, %old : f32
          %next = arith.addf %step, %first : f32
          linalg.yield %next : f32
        }
      %y = arith.addf %mixed, %sums : $V"""

    def expected(x):
        mixed = x.sum(1)
        for column in x.T:
            mixed = 2 * column - mixed + x[0].sum()
        return mixed + x.sum(1)

    with pytest.warns(Warning, match="one thread computes each result"):
        check(backend, "", "$V", body, expected)


def test_extents_that_must_agree_have_one_name():
    program = function(
        ", %w: $M", "$M", "%y = linalg.add ins(%x, %w : $M, $M) outs(%x : $M) -> $M\nreturn %y : $M"
    )
    kernel = tilefold.compile(program)
    assert [param.shape for param in kernel.params] == [("x.0", "x.1")] * 3
    with pytest.raises(ValueError, match="expected extent 2 in dimension 1"):
        kernel(np.ones((2, 2), np.float32), np.ones((2, 3), np.float32))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%y = call @main(%x) : ($M) -> $M", "'main' is recursive"),
        (
            """%e = tensor.extract %x[%c0, %c0] : $M
            %i = arith.fptosi %e : f32 to i64
            %n = arith.index_cast %i : i64 to index
            %y = tensor.extract_slice %x[0, 0] [%n, %n] [1, 1] : $M to $M""",
            "depends on an element of a tensor, which only the GPU can read",
        ),
        (
            """%odd = arith.index_cast %rows : index to i1
            %y = scf.if %odd -> $M { scf.yield %x : $M } else {
              %sum = arith.addf %x, %x : $M
              scf.yield %sum : $M
            }""",
            "'scf.if' op cannot hold tensors",
        ),
        (
            """%any = tensor.cast %x : $M to tensor<*xf32>
            %y = tensor.cast %any : tensor<*xf32> to $M""",
            "has no rank; refine the shapes first",
        ),
    ],
)
def test_an_error_says_what_to_do(body, message):
    with pytest.raises(tilefold.CompileError, match=rf"<string>:\d+:\d+: error: .*{message}"):
        tilefold.compile(function("", "$M", f"{body}\nreturn %y : $M"))


def test_a_body_calls_a_helper_on_tensors_of_rank_0(backend):
    program = """
    func.func private @larger(%a: tensor<i32>, %b: tensor<i32>) -> tensor<i32> {
      %empty = tensor.empty() : tensor<i32>
      %larger = linalg.max ins(%a, %b : tensor<i32>, tensor<i32>)
          outs(%empty : tensor<i32>) -> tensor<i32>
      return %larger : tensor<i32>
    }
    func.func @main(%x: tensor<2x999xi32>, %start: tensor<2xi32>) -> tensor<2xi32> {
      %y = linalg.reduce ins(%x : tensor<2x999xi32>) outs(%start : tensor<2xi32>) dimensions = [1]
        (%new: i32, %old: i32) {
          %a = tensor.from_elements %new : tensor<i32>
          %b = tensor.from_elements %old : tensor<i32>
          %larger = func.call @larger(%a, %b) : (tensor<i32>, tensor<i32>) -> tensor<i32>
          %next = tensor.extract %larger[] : tensor<i32>
          linalg.yield %next : i32
        }
      return %y : tensor<2xi32>
    }"""
    x = np.arange(1998, dtype=np.int32).reshape(2, 999)
    assert evaluate(program, backend, x, np.int32([1000, 0])).tolist() == [1000, 1997]


@pytest.mark.parametrize(("read", "written"), [(4, 0), (0, 4), (-1, 0)])
def test_the_host_checks_the_indices_that_it_knows(read, written):
    program = """
    func.func @main(%x: tensor<?xf32>, %from: index, %to: index) -> tensor<?xf32> {
      %element = tensor.extract %x[%from] : tensor<?xf32>
      %y = tensor.insert %element into %x[%to] : tensor<?xf32>
      return %y : tensor<?xf32>
    }"""
    x = np.float32([1, 2, 3, 4])
    assert evaluate(program, "sim", x, 3, 0).tolist() == [4, 2, 3, 4]
    with pytest.raises(ValueError, match="an index leaves its tensor"):
        evaluate(program, "sim", x, read, written)


def test_a_function_that_only_copies():
    program = """
    func.func @main(%x: memref<4xf32>, %y: memref<4xf32>) {
      memref.copy %x, %y : memref<4xf32> to memref<4xf32>
      return
    }"""
    assert tilefold.compile(program, out_idx=1)(np.float32([1, 2, 3, 4])).tolist() == [1, 2, 3, 4]
