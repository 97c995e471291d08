"""A plugin's op costs what the built-in op with the same effects does."""

import pytest
from support.plugins import Negate, context_with

from tenbuf.api import Bufferizable, DestinationStyleOp, Effect, OpDef, Origin, Window, memory
from tenbuf.testing import assert_keeps_values


class Accumulate(DestinationStyleOp):
    name = "demo.accumulate"

    def update(self, op, first, second, output):
        output += first @ second


class Peek(OpDef, Bufferizable):
    name = "demo.peek"
    operands = "source at:index"
    results = "result"
    format = "$source `[` $at `]` `:` type($source)"
    effect = Effect.NONE

    def complete(self, parser, draft):
        draft.types["result"] = [draft.types["source"][0].element]

    def window(self, op, index):
        return Window(op.operands[1:], [1], [1])

    def bufferize(self, op, rewriter):
        rewriter.become(op, "memref.load")

    def evaluate(self, op, args, machine):
        return [memory.elements(args[0])[args[1]]]


class Poke(DestinationStyleOp):
    name = "demo.poke"
    operands = "value outputs at:index"
    format = "$value `into` $outputs `[` $at `]` `:` type($outputs)"

    def complete(self, parser, draft):
        draft.types["results"] = [type_ for type_ in draft.types["outputs"] if type_.is_tensor]

    def reads(self, op, index):
        return False

    def window(self, op, index):
        return Window(op.operands[2:], [1], [1])

    def update(self, op, value, output, at):
        output[at] = value


class Blank(OpDef, Bufferizable):
    name = "demo.blank"
    results = "result:tensor"
    format = "`(` `)` `:` type($result)"
    effect = Effect.NONE

    def origin(self, op, result):
        return Origin.UNDEFINED

    def bufferize(self, op, rewriter):
        rewriter.replace(op, [rewriter.allocate(op.result)])

    def evaluate(self, op, args, machine):
        return [machine.heap.undefined(op.result.type.shape, op.result.type.element, op.location)]


CONTEXT = context_with(ops=[Negate, Accumulate, Peek, Poke, Blank])
TWINS = {
    "linalg.negf": Negate.name,
    "linalg.matmul": Accumulate.name,
    "tensor.extract ": f"{Peek.name} ",
    "tensor.insert %y": f"{Poke.name} %y",
    "tensor.empty": Blank.name,
}
# Each body, with the bytes that it allocates and copies. %v and %w are donated.
CASES = {
    "computed in its window": (
        """%e = tensor.empty() : !m
        %n = linalg.negf ins(%m : !m) outs(%e : !m) -> !m
        %r = tensor.insert_slice %n into %w[4, 0] [4, 4] [1, 1] : !m into !w
        return %v, %r : !v, !w""",
        (0, 0),
    ),
    "overwrites a dying input": (
        """%e = tensor.empty() : !v
        %n = linalg.negf ins(%v : !v) outs(%e : !v) -> !v
        return %n, %w : !v, !w""",
        (0, 0),
    ),
    "its init is filled again": (
        """%e = tensor.empty() : !m
        %z = linalg.fill ins(%x : f32) outs(%e : !m) -> !m
        %a = linalg.matmul ins(%m, %m : !m, !m) outs(%z : !m) -> !m
        %b = linalg.matmul ins(%a, %m : !m, !m) outs(%z : !m) -> !m
        %r = tensor.insert_slice %b into %w[0, 0] [4, 4] [1, 1] : !m into !w
        return %v, %r : !v, !w""",
        (64, 0),
    ),
    "removed when dead": (
        """%dead = linalg.matmul ins(%m, %m : !m, !m) outs(%m : !m) -> !m
        return %v, %w : !v, !w""",
        (0, 0),
    ),
    "read ahead of a write": (
        """%u = tensor.insert %x into %v[%i] : !v
        %old = tensor.extract %v[%i] : !v
        %r = tensor.insert %old into %w[%i, %i] : !w
        return %u, %r : !v, !w""",
        (0, 0),
    ),
    "a loop reads what it has not yet written": (
        """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c4 = arith.constant 4 : index
        %r = scf.for %j = %c0 to %c4 step %c1 iter_args(%t = %v) -> !v {
          %old = tensor.extract %v[%j] : !v
          %y = arith.addf %old, %x : f32
          %next = tensor.insert %y into %t[%j] : !v
          scf.yield %next : !v
        }
        return %r, %w : !v, !w""",
        (0, 0),
    ),
    "a slice of an empty tensor is one": (
        """%e = tensor.empty() : tensor<64x4xf32>
        %s = tensor.extract_slice %e[0, 0] [4, 4] [1, 1] : tensor<64x4xf32> to !m
        %z = linalg.fill ins(%x : f32) outs(%s : !m) -> !m
        %a = linalg.matmul ins(%m, %m : !m, !m) outs(%z : !m) -> !m
        %row = tensor.extract_slice %a[1, 0] [1, 4] [1, 1] : !m to !v
        %n = linalg.negf ins(%row : !v) outs(%v : !v) -> !v
        return %n, %w : !v, !w""",
        (64, 0),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_same_bytes_as_the_built_in_op(case):
    body, (allocated, copied) = CASES[case]
    built_in = custom = f"""
    !v = tensor<4xf32>
    !m = tensor<4x4xf32>
    !w = tensor<8x4xf32>
    func.func @f(%v: !v, %w: !w, %m: !m, %x: f32, %i: index) -> (!v, !w) {{
        {body}
    }}"""
    for name, twin in TWINS.items():
        custom = custom.replace(name, twin)
    assert custom != built_in
    for text in (built_in, custom):
        assert_keeps_values(text, context=CONTEXT, donate=[0, 1], allocated=allocated, copied=copied)
