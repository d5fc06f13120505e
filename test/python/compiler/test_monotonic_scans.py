"""Under every schedule, rounding keeps the results of a monotonic scan in order."""

import numpy as np
import pytest
from fusion_text import HELD, LOOK_BACK, LOOPED, each_of, make_program

from arrays import run
from monotonic import assert_monotonic, draw_peaked

each_direction = pytest.mark.parametrize("options", ["", "reverse", "exclusive reverse"])

# Its state is not its result, and it branches, so it must not meet padding.
REDUCER = """
tile.reducer @counted {keyword} identity {{
  %zero = arith.constant 0.0 : f32
  tile.yield %zero, %zero : f32, f32
}} map {{
^bb0(%e: f32):
  %one = arith.constant 1.0 : f32
  tile.yield %one, %e : f32, f32
}} combine {{
^bb0(%m: f32, %a: f32, %n: f32, %b: f32):
  %count = arith.addf %m, %n : f32
  %is_empty = arith.cmpf oeq, %count, %m : f32
  %sum = scf.if %is_empty -> f32 {{
    scf.yield %a : f32
  }} else {{
    %both = arith.addf %a, %b : f32
    scf.yield %both : f32
  }}
  tile.yield %count, %sum : f32, f32
}} finish {{
^bb0(%count: f32, %sum: f32):
  tile.yield %sum : f32
}}"""


def check(backend, program, x, options):
    y = np.empty_like(x)
    run(program, backend, x, y)
    assert_monotonic(y, x, reverse="reverse" in options, exclusive="exclusive" in options)


def scan_whole(reducer, options, schedule, keyword="monotonic"):
    return f"""{REDUCER.format(keyword=keyword)}
    func.func @f(%x: memref<2x5001xf32>, %y: memref<2x5001xf32>) {{
      tile.scan {reducer} %x into %y dim 1 {options}
          {{tile.schedule = #tile.schedule<{schedule}>}} : memref<2x5001xf32>, memref<2x5001xf32>
      return
    }}"""


@each_of(HELD | LOOPED | LOOK_BACK)
@each_direction
@pytest.mark.parametrize("reducer", ["sum", "@counted"])
def test_in_a_fusion(backend, reducer, schedule, options):
    body = f"""
        %term = math.absf %e : f32
        %sums = tile.prefix {reducer} %term dim 1 {options} : f32 -> f32
        tile.store %sums, %y[%i, %j] : !y"""
    x = draw_peaked((30, 61))
    program = make_program(body, schedule, True, {"x": x, "y": x})
    check(backend, program + REDUCER.format(keyword="monotonic"), x, options)


WHOLE = {
    "looped": "looped, tile = [1, 1024], threads = 64",
    "a chain": "look_back, tile = [1, 2048], threads = 32, split = 1, windows = [1]",
    "windows": "look_back, tile = [2, 64], threads = 32, split = 1, windows = [4, 3, 2]",
}


@each_of(WHOLE)
@each_direction
@pytest.mark.parametrize("reducer", ["sum", "@counted"])
def test_of_a_whole_tensor(backend, reducer, schedule, options):
    check(backend, scan_whole(reducer, options, schedule), draw_peaked((2, 5001)), options)


def test_the_data_trips_another_order():
    program = scan_whole("@counted", "", WHOLE["looped"], keyword="")
    with pytest.raises(AssertionError, match="falls"):
        check("sim", program, draw_peaked((2, 5001)), "")
