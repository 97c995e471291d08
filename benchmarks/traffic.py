"""Count the bytes that linalg ops only move: fills, transposes, broadcasts and copies."""

import re

import common  # noqa: F401
from support.llvm import mlir_opt

import tenbuf
from tenbuf.api import Operation

COUNTER = "func.func private @count_moved(index)"  # Defined in heap.c.
GENERIC = re.compile(r"(?m)^( +)linalg\.generic .*\n(?:\1[ ^].*\n)*\1\}\n")
WIDTH = re.compile(r"(\d+)>?$")


def counting_moves(memref_text: str, *, is_dry: bool = False) -> str:
    """The program, with a call to the counter before each linalg op that computes nothing.

    A dry program has no linalg ops left. Its values are wrong, but it allocates and frees as before.
    """
    text = mlir_opt(memref_text, "--linalg-generalize-named-ops")
    generics = enumerate(op for op in tenbuf.parse(text).op.walk() if op.name == "linalg.generic")

    def instrument(printed: re.Match) -> str:
        number, op = next(generics)
        if (outputs := re.search(r" outs\((.*?) : ", printed[0])) is None:  # It only asserts.
            return "" if is_dry else printed[0]
        names = outputs[1].split(", ")
        calls = [_count(names[at], type_, f"%moved{number}_{at}_") for at, type_ in _moved_to(op, len(names))]
        return "".join(calls) + ("" if is_dry else printed[0])

    return re.sub(r"(?m)^module.*\{$", rf"\g<0>\n{COUNTER}", GENERIC.sub(instrument, text), count=1)


def _moved_to(op: Operation, outputs: int) -> list[tuple[int, object]]:
    """The number and type of each output that gets an input or a constant as it is."""
    body = op.regions[0].blocks[0]
    *computed, end = body.ops()
    if any(each.name != "arith.constant" for each in computed):
        return []
    each_output = zip(op.operands[-outputs:], body.args[-outputs:], end.operands, strict=True)
    return [(at, output.type) for at, (output, old, new) in enumerate(each_output) if new is not old]


def _count(memref: str, type_, prefix: str) -> str:
    bits = WIDTH.search(str(type_.element))
    width = max(1, int(bits[1]) // 8) if bits else 8
    lines = [f"{prefix}bytes0 = arith.constant {width * (1 + ('complex' in str(type_.element)))} : index"]
    for axis in range(rank := len(type_.shape)):
        lines += [
            f"{prefix}axis{axis} = arith.constant {axis} : index",
            f"{prefix}size{axis} = memref.dim {memref}, {prefix}axis{axis} : {type_}",
            f"{prefix}bytes{axis + 1} = arith.muli {prefix}bytes{axis}, {prefix}size{axis} : index",
        ]
    return "\n".join([*lines, f"func.call @count_moved({prefix}bytes{rank}) : (index) -> ()\n"])
