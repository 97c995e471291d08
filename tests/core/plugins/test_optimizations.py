"""A plugin's op costs what the built-in op with the same effects does."""

import pytest
from support.plugins import Negate, context_with

import tenbuf
from tenbuf.api import (
    ArrayAttr,
    Bufferizable,
    DestinationStyleOp,
    Effect,
    Hazard,
    IntegerAttr,
    OpDef,
    Origin,
    View,
    Window,
    collapsed_type,
    expanded_type,
    memory,
    split_mixed,
)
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


class Flood(DestinationStyleOp):
    name = "demo.flood"

    def reads(self, op, index):
        return False

    def is_fill(self, op):
        return True

    def update(self, op, value, output):
        output[...] = value


class Flatten(OpDef, View):
    name = "demo.flatten"
    operands = "source:tensor"
    results = "result:tensor"
    format = "$source `:` type($source) `into` type($result)"
    effect = Effect.NONE
    hazard = Hazard.NONE
    buffer_op = "memref.collapse_shape"

    def reassociation(self, op):
        return [[0, 1]]

    def accepts(self, op, index, buffer):
        return self.buffer_type(op, 0, [buffer]) is not None

    def buffer_type(self, op, result, operands):
        return collapsed_type(operands[0], ((0, 1),), op.result.type.shape)

    def bufferize(self, op, rewriter):
        op.attrs["reassociation"] = ArrayAttr([ArrayAttr(map(IntegerAttr, (0, 1)))])
        super().bufferize(op, rewriter)

    def evaluate(self, op, args, machine):
        return [args[0].reshape(op.result.type.shape)]


class Unflatten(Flatten):
    name = "demo.unflatten"

    def buffer_type(self, op, result, operands):
        return expanded_type(operands[0], ((0, 1),), op.result.type.shape)

    def bufferize(self, op, rewriter):
        groups = ArrayAttr([ArrayAttr(map(IntegerAttr, (0, 1)))])
        attrs = {"reassociation": groups, "static_output_shape": split_mixed(op.result.type.shape)[0]}
        view = rewriter.value(
            "memref.expand_shape", op.operands, type=rewriter.buffer_type(op.result), **attrs
        )
        rewriter.replace(op, [view])


RESHAPE_TWINS = {
    "linalg.fill": Flood.name,
    "tensor.collapse_shape %n [[0, 1]]": f"{Flatten.name} %n",
    "tensor.expand_shape %n [[0, 1]] output_shape [4, 4]": f"{Unflatten.name} %n",
}
FILL = """%e = tensor.empty() : !m
    %z = linalg.fill ins(%x : f32) outs(%e : !m) -> !m
"""
HOOKED = {
    "a shared fill": (
        FILL
        + """%a = linalg.matmul ins(%m, %m : !m, !m) outs(%z : !m) -> !m
        %b = linalg.matmul ins(%a, %m : !m, !m) outs(%z : !m) -> !m
        %r = tensor.insert_slice %b into %w[0, 0] [4, 4] [1, 1] : !m into !w
        return %v, %r : !v, !w""",
        64,
    ),
    "a slice of a fill, in a loop": (
        """%e = tensor.empty() : !w
        %z = linalg.fill ins(%x : f32) outs(%e : !w) -> !w
        %c0 = arith.constant 0 : index
        %c4 = arith.constant 4 : index
        %c8 = arith.constant 8 : index
        %r = scf.for %j = %c0 to %c8 step %c4 iter_args(%t = %w) -> !w {
          %s = tensor.extract_slice %z[%j, 0] [4, 4] [1, 1] : !w to !m
          %a = linalg.matmul ins(%m, %m : !m, !m) outs(%s : !m) -> !m
          %next = tensor.insert_slice %a into %t[%j, 0] [4, 4] [1, 1] : !m into !w
          scf.yield %next : !w
        }
        return %v, %r : !v, !w""",
        0,
    ),
    "a collapse": (
        """%e = tensor.empty() : !m
        %n = linalg.negf ins(%m : !m) outs(%e : !m) -> !m
        %f = tensor.collapse_shape %n [[0, 1]] : !m into tensor<16xf32>
        %r = tensor.insert_slice %f into %v[8] [16] [1] : tensor<16xf32> into !v
        return %r, %w : !v, !w""",
        0,
    ),
    "an expansion": (
        """%e = tensor.empty() : tensor<16xf32>
        %n = linalg.negf ins(%u : tensor<16xf32>) outs(%e : tensor<16xf32>) -> tensor<16xf32>
        %f = tensor.expand_shape %n [[0, 1]] output_shape [4, 4] : tensor<16xf32> into !m
        %r = tensor.insert_slice %f into %w[4, 0] [4, 4] [1, 1] : !m into !w
        return %v, %r : !v, !w""",
        0,
    ),
}


def hooked_programs(case):
    built_in = custom = f"""
    !v = tensor<32xf32>
    !m = tensor<4x4xf32>
    !w = tensor<8x4xf32>
    func.func @f(%v: !v, %w: !w, %m: !m, %u: tensor<16xf32>, %x: f32) -> (!v, !w) {{
        {HOOKED[case][0]}
    }}"""
    for name, twin in RESHAPE_TWINS.items():
        custom = custom.replace(name, twin)
    return built_in, custom


def answering(**hooks):
    return context_with(ops=[type(op.__name__, (op,), hooks) for op in (Flood, Flatten, Unflatten)])


@pytest.mark.parametrize("case", HOOKED)
def test_fills_and_reshapes_cost_what_the_built_in_ones_do(case):
    built_in, custom = hooked_programs(case)
    costs = {"donate": [0, 1], "allocated": HOOKED[case][1], "copied": 0}
    assert_keeps_values(built_in, **costs)
    assert_keeps_values(custom, context=answering(), **costs)
    without_hooks = answering(is_fill=lambda self, op: False, reassociation=lambda self, op: None)
    assert "memref.copy" in str(tenbuf.bufferize(custom, context=without_hooks, donate=[0, 1]))


def test_groups_that_do_not_fit_are_refused():
    context = answering(reassociation=lambda self, op: [[0], [1]])
    with pytest.raises(tenbuf.PluginError, match="do not make a 'tensor<16xf32>'"):
        tenbuf.bufferize(hooked_programs("a collapse")[1], context=context)
