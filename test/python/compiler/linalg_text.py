"""Writes functions of linalg ops, with the types of the arrays that they are called on."""

import numpy as np

from arrays import run

TYPES = {
    "bool": "i1",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}


def spell(value, dynamic):
    element = TYPES[value.dtype.name]
    if not isinstance(value, np.ndarray):
        return element
    extents = "".join("?x" if dynamic else f"{extent}x" for extent in value.shape)
    return f"memref<{extents}{element}>"


def write(body, dynamic=False, **arguments):
    """In `body`, $x stands for the type of %x."""
    types = {name: spell(value, dynamic) for name, value in arguments.items()}
    for name in sorted(types, key=len, reverse=True):
        body = body.replace(f"${name}", types[name])
    signature = ", ".join(f"%{name}: {each}" for name, each in types.items())
    return f"func.func @f({signature}) {{\n{body}\nreturn\n}}"


def call(backend, body, dynamic=False, **arguments):
    run(write(body, dynamic, **arguments), backend, *arguments.values())


def generic(loops, inputs, outputs, body):
    """Operands are given as name="indices", and `body` calls the element of %x %x_."""
    operands = inputs | outputs
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({at})>" for at in operands.values())
    kinds = ", ".join(
        '"parallel"' if all(loop in at for at in outputs.values()) else '"reduction"'
        for loop in loops
    )

    def group(names):
        return f"({', '.join('%' + n for n in names)} : {', '.join('$' + n for n in names)})"

    elements = ", ".join(f"%{name}_: {'i32' if name == 'at' else 'f32'}" for name in operands)
    return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
        ins{group(inputs)} outs{group(outputs)} {{
      ^body({elements}):
        {body}
      }}"""


def fill(value, element="f32", name="y"):
    return f"""%{name}_start = arith.constant {value} : {element}
        linalg.fill ins(%{name}_start : {element}) outs(%{name} : ${name})\n"""


MULTIPLY_AND_ADD = """
    %term = arith.mulf %a_, %b_ : f32
    %next = arith.addf %y_, %term : f32
    linalg.yield %next : f32"""
