"""Small networks for the tests of `--memory-budget`, and what they measure."""

import tenbuf
from support.checking import check_in_interpreter, parse

ZERO = "%zero = arith.constant 0.0 : f32"


def tensor(*shape):
    return "tensor<" + "".join(f"{size}x" for size in shape) + "f32>"


def zeros(name, type_, sizes=""):
    return f"""{name}.e = tensor.empty({sizes}) : {type_}
    {name} = linalg.fill ins(%zero : f32) outs({name}.e : {type_}) -> {type_}"""


def product(name, lhs, rhs, rows, inner, columns, op="matmul"):
    out = tensor(rows, columns)
    return f"""{zeros(f"{name}.z", out, "%n" * (rows == "?"))}
    {name} = linalg.{op} ins({lhs}, {rhs} : {tensor(rows, inner)}, {tensor(inner, columns)})
        outs({name}.z : {out}) -> {out}"""


def mlp(rows=64, hidden=64, between="", visibility="", name="main"):
    x = tensor(rows, 4)
    weights = f"%up: {tensor(4, hidden)}, %down: {tensor(hidden, 4)}"
    return f"""func.func {visibility} @{name}(%x: {x}, {weights}) -> {x} {{
    {ZERO}
    %c0 = arith.constant 0 : index
    %n = tensor.dim %x, %c0 : {x}
    {product("%h", "%x", "%up", rows, 4, hidden)}
    {between}
    {product("%y", "%h", "%down", rows, hidden, 4)}
    return %y : {x}
    }}"""


def convolutions(size=32, channels=8, layers=3):
    """Each is padded. The first widens to `channels`, and the last narrows to one."""
    widths = [1, *[channels] * (layers - 1), 1]
    weights = [tensor(widths[at + 1], widths[at], 3, 3) for at in range(layers)]
    lines = [ZERO]
    for at in range(layers):
        source, out = tensor(1, widths[at], size, size), tensor(1, widths[at + 1], size, size)
        padded = tensor(1, widths[at], size + 2, size + 2)
        lines.append(f"""%p{at} = tensor.pad %x{at} low[0, 0, 1, 1] high[0, 0, 1, 1] {{
        ^bb0(%a: index, %b: index, %c: index, %d: index):
          tensor.yield %zero : f32
        }} : {source} to {padded}
        {zeros(f"%z{at}", out)}
        %x{at + 1} = linalg.conv_2d_nchw_fchw ins(%p{at}, %w{at} : {padded}, {weights[at]})
            outs(%z{at} : {out}) -> {out}""")
    image, arguments = (
        tensor(1, 1, size, size),
        ", ".join(f"%w{at}: {each}" for at, each in enumerate(weights)),
    )
    body = "\n".join(lines)
    return (
        f"func.func @main(%x0: {image}, {arguments}) -> {image} {{\n{body}\nreturn %x{layers} : {image}\n}}"
    )


def peak(text, **options):
    return check_in_interpreter(text, **options).after.peak


def loops(text, **options):
    return str(tenbuf.bufferize(parse(text), **options)).count("scf.for")


def summed(source, rows):
    """Returns a row of sums from a tensor of 4 columns, by way of a large one."""
    return f"""{ZERO}
    {product("%h", source, "%up", rows, 4, 64)}
    %y = linalg.reduce {{ arith.addf }} ins(%h : {tensor(rows, 64)})
        outs(%sums : {tensor(64)}) dimensions = [0]
    return %y : {tensor(64)}"""


WEIGHTS = f"%up: {tensor(4, 64)}, %sums: {tensor(64)}"
