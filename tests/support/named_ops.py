"""A program that uses every row of the table of linalg's named ops."""

from tenbuf_linalg.ops import bodies
from tenbuf_linalg.ops.named import Einsum, Fill, Pointwise, Windowed
from tenbuf_linalg.ops.table import named_ops

ROWS = [kind for kind in named_ops() if isinstance(kind, Einsum | Pointwise)]
STRIDES, DILATIONS = [2, 1, 3], [1, 3, 2]
FLOAT_ONLY = {*bodies.UNARY, "powf"}


def shaped(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def operands_of(kind, narrow, wide):
    """The attributes and operand types of one use of the op, with another size for every loop if it can."""
    name = kind.name.removeprefix("linalg.")
    if isinstance(kind, Fill):
        return "", [wide, shaped((2, 3), wide)]
    if isinstance(kind, Pointwise):
        first = {"select": "i1", "copy": narrow}.get(name, wide)
        return "", [shaped((2, 3), element) for element in [first] + [wide] * kind.arity]
    sizes = {loop: 2 + at % 3 for at, loop in enumerate(kind.loops)}
    if name == "fill_rng_2d":
        return "", ["f64", "f64", "i32", shaped(sizes.values(), wide)]
    shapes = [[sizes[letter] for letter in layout] for layout in kind.layouts]
    attrs = ""
    if isinstance(kind, Windowed):
        for letter, stride, dilation in zip(kind.sliding, STRIDES, DILATIONS, strict=False):
            reach = sizes[letter] * stride + sizes[letter.upper()] * dilation
            shapes[0][kind.layouts[0].index(letter)] = reach
        if kind.properties:
            count = len(kind.sliding)
            steps = (f"dense<{each[:count]}> : tensor<{count}xi64>" for each in (STRIDES, DILATIONS))
            attrs = "{{strides = {}, dilations = {}}}".format(*steps)
    return attrs, [shaped(shape, narrow) if shape else "i32" for shape in shapes[:-1]] + [
        shaped(shapes[-1], wide)
    ]


def program(narrow, wide):
    """One function that returns the result of every row that takes these element types."""
    arguments, lines, results = [], [], []
    for kind in ROWS:
        name = kind.name.removeprefix("linalg.")
        if "unsigned" in name if wide[0] == "f" else name in FLOAT_ONLY:
            continue
        attrs, types = operands_of(kind, narrow, wide)
        names = [f"%a{len(arguments) + at}" for at in range(len(types))]
        arguments += map("{}: {}".format, names, types)
        operands = f"ins({', '.join(names[:-1])} : {', '.join(types[:-1])}) outs({names[-1]} : {types[-1]})"
        lines.append(f"%r{len(lines)} = {kind.name} {attrs} {operands} -> {types[-1]}")
        results.append(types[-1])
    lines.append(f"return {', '.join(f'%r{at}' for at in range(len(lines)))} : {', '.join(results)}")
    body = "\n".join(lines)
    return f"func.func @entry({', '.join(arguments)}) -> ({', '.join(results)}) {{\n{body}\n}}"
