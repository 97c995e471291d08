"""A plugin's own loops and branches are bufferized as well as scf's, and their hooks are called."""

import re

import numpy as np
import pytest

import tenbuf
from tenbuf.api import (
    EACH,
    F32,
    PARENT,
    Alias,
    Edge,
    Effect,
    FloatAttr,
    Hazard,
    Induction,
    OpDef,
    RegionBranch,
    RegionFlow,
    hookimpl,
    memory,
)
from tenbuf.testing import assert_keeps_values


class Yield(OpDef, RegionBranch):
    name = "toy.yield"
    operands = "values*"
    effect = Effect.NONE
    is_terminator = True


class Condition(Yield):
    name = "toy.condition"
    operands = "condition:i1 values*"


class Structured(OpDef, RegionBranch):
    results = "results*"
    effect = Effect.NONE
    hazard = Hazard.NONE


class For(Structured):
    name = "toy.for"
    operands = "lower:index upper:index step:index inits*"
    regions = "body"
    flow = RegionFlow(Edge(PARENT, 0, "inits"), Edge(PARENT, PARENT, "inits"), Edge(0, 0), Edge(0, PARENT))

    def inductions(self, op):
        return [Induction(op.body.args[0], *op.operands[:3])]

    def evaluate(self, op, args, machine):
        carried = args[3:]
        for index in range(*args[:3]):
            carried = yield op.regions[0], [np.int64(index), *carried]
        return carried


class While(Structured):
    name = "toy.while"
    operands = "inits*"
    regions = "before after"
    flow = RegionFlow(Edge(PARENT, 0, "inits"), Edge(0, 1), Edge(0, PARENT), Edge(1, 0))

    def evaluate(self, op, args, machine):
        while True:
            goes_on, *passed = yield op.regions[0], args
            if not goes_on:
                return passed
            args = yield op.regions[1], passed


class If(Structured):
    name = "toy.if"
    operands = "condition:i1"
    regions = "then else"
    flow = RegionFlow(Edge(PARENT, EACH), Edge(EACH, PARENT))

    def evaluate(self, op, args, machine):
        return (yield op.regions[0 if args[0] else 1], ())


def context_with(*ops):
    class Toy:
        @hookimpl
        def tenbuf_ops(self):
            return ops

    return tenbuf.Context([Toy()])


def lowered(kind):
    return type(kind.__name__, (kind,), {"buffer_op": kind.name.replace("toy.", "scf.")})


OPS = Yield, Condition, For, While, If
T = "tensor<8xf32>"
FRAME = """
func.func @f(%a: T, %b: T, %x: f32, %c: i1) -> (T, T) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %c8 = arith.constant 8 : index
  BODY
}"""
PROGRAMS = {
    "swapping carries": """
      %r:2 = scf.for %i = %c0 to %c5 step %c1 iter_args(%p = %a, %q = %b) -> (T, T) {
        %n = tensor.insert %x into %p[%i] : T
        scf.yield %q, %n : T, T
      }
      return %r#0, %r#1 : T, T""",
    "tiled inserts": """
      %r = scf.for %i = %c0 to %c8 step %c2 iter_args(%p = %a) -> T {
        %s = tensor.extract_slice %b[%i] [2] [1] : T to tensor<2xf32>
        %e = tensor.empty() : tensor<2xf32>
        %n = linalg.add ins(%s, %s : tensor<2xf32>, tensor<2xf32>) outs(%e : tensor<2xf32>) -> tensor<2xf32>
        %w = tensor.insert_slice %n into %p[%i] [2] [1] : tensor<2xf32> into T
        scf.yield %w : T
      }
      return %r, %b : T, T""",
    "a new tensor in each iteration": """
      %r:2 = scf.for %i = %c0 to %c5 step %c1 iter_args(%p = %a, %q = %b) -> (T, T) {
        %e = tensor.empty() : T
        %n = linalg.add ins(%p, %q : T, T) outs(%e : T) -> T
        %y = tensor.extract %p[%i] : T
        %m = tensor.insert %y into %q[%i] : T
        scf.yield %n, %m : T, T
      }
      return %r#0, %r#1 : T, T""",
    "a branch in a loop whose init is read later": """
      %r = scf.for %i = %c0 to %c5 step %c1 iter_args(%p = %a) -> T {
        %odd = arith.cmpi ult, %i, %c2 : index
        %n = scf.if %odd -> T {
          %w = tensor.insert %x into %p[%i] : T
          scf.yield %w : T
        } else {
          scf.yield %b : T
        }
        scf.yield %n : T
      }
      return %r, %a : T, T""",
    "a while loop that swaps": """
      %r:3 = scf.while (%i = %c0, %p = %a, %q = %b) : (index, T, T) -> (index, T, T) {
        %go = arith.cmpi ult, %i, %c5 : index
        scf.condition(%go) %i, %q, %p : index, T, T
      } do {
      ^bb0(%j: index, %u: T, %v: T):
        %n = tensor.insert %x into %u[%j] : T
        %next = arith.addi %j, %c1 : index
        scf.yield %next, %n, %v : index, T, T
      }
      return %r#1, %r#2 : T, T""",
    "branches that write": """
      %r = scf.if %c -> T {
        %n = tensor.insert %x into %a[%c1] : T
        scf.yield %n : T
      } else {
        %n = tensor.insert %x into %b[%c2] : T
        scf.yield %n : T
      }
      return %r, %b : T, T""",
}


def program(body):
    return re.sub(r"\bT\b", T, FRAME.replace("BODY", body))


def inputs(condition):
    values = np.arange(16, dtype=np.float32)
    return values[:8], values[8:], np.float32(-1), np.bool_(condition)


def costs(agreement):
    counts = agreement.after
    return counts.allocated, counts.peak, counts.copied


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("donate", [False, True])
@pytest.mark.parametrize("form", ["itself", "scf"])
def test_values_and_bytes_are_those_of_scf(name, donate, form):
    context = context_with(*(OPS if form == "itself" else map(lowered, OPS)))
    with_scf = program(PROGRAMS[name])
    with_toy = tenbuf.parse(with_scf).text(generic=True).replace('"scf.', '"toy.')
    output = str(tenbuf.bufferize(tenbuf.parse(with_toy, context=context)))
    assert "tensor<" not in output
    assert ("toy." in output) == (form == "itself")
    for condition in (False, True):
        expected = assert_keeps_values(with_scf, "f", *inputs(condition), donate=donate)
        found = assert_keeps_values(with_toy, "f", *inputs(condition), donate=donate, context=context)
        assert costs(found) == costs(expected)
        np.testing.assert_array_equal(found.after.results, expected.after.results)


class Trace(Structured):
    """Loops as `toy.for` does, and stores each index in `log`. Its first result is the new `log`."""

    name = "toy.trace"
    operands = "lower:index upper:index step:index log:ranked-tensor inits*"
    regions = "body"
    flow = For.flow

    def writes(self, op, index):
        return True

    def aliasing(self, op, index):
        return Alias(0) if index == 3 else None

    def bufferize(self, op, rewriter):
        log, index = op.operands[3], op.body.args[0]
        rewriter.at_start(op.body)
        seven = rewriter.create("arith.constant", types=[F32], attrs={"value": FloatAttr(7.0, F32)})
        rewriter.create("memref.store", seven.result, log, [index])
        op.results[0].replace_uses(log)
        op.keep_results(op.results[1:])
        op.set_operands(op.operands[:3] + op.operands[4:])
        rewriter.become(op, "scf.for")

    def evaluate(self, op, args, machine):
        log, carried = args[3].copy(), args[4:]
        for index in range(*args[:3]):
            log[index] = 7
            carried = yield op.regions[0], [np.int64(index), *carried]
        return [log, *carried]


@pytest.mark.parametrize(
    ("log", "init", "read", "copied"),
    [("%a", "%b", "%p", 0), ("%a", "%a", "%p", 32), ("%a", "%b", "%a", 32)],
)
def test_a_loop_writes_an_operand_that_it_does_not_carry(log, init, read, copied):
    text = program(f"""
      %r:2 = "toy.trace"(%c0, %c5, %c1, {log}, {init}) ({{
      ^bb0(%i: index, %p: T):
        %y = tensor.extract {read}[%c0] : T
        %z = arith.addf %y, %x : f32
        %n = tensor.insert %z into %p[%i] : T
        "toy.yield"(%n) : (T) -> ()
      }}) : (index, index, index, T, T) -> (T, T)
      return %r#0, %r#1 : T, T""")
    context = context_with(Trace, lowered(Yield))
    assert_keeps_values(text, "f", *inputs(True), donate=True, context=context, copied=copied)


@pytest.mark.parametrize("init", ["%a", "%either"])
@pytest.mark.parametrize("yielded", ["%p", "%b"])
def test_a_loop_writes_an_operand_that_it_also_carries_only_to_read(init, yielded):
    text = program(f"""
      %either = arith.select %c, %a, %b : T
      %r:3 = "toy.trace"(%c0, %c5, %c1, %a, {init}, %x) ({{
      ^bb0(%i: index, %p: T, %sum: f32):
        %y = tensor.extract %p[%i] : T
        %z = arith.addf %y, %sum : f32
        "toy.yield"({yielded}, %z) : (T, f32) -> ()
      }}) : (index, index, index, T, T, f32) -> (T, T, f32)
      %s = tensor.splat %r#2 : T
      return %r#0, %s : T, T""")
    assert_keeps_values(text, "f", *inputs(True), donate=True, context=context_with(Trace, lowered(Yield)))


class ReadAfter(Structured):
    """Runs its region, and only then reads its operand: the first result is that one's first element."""

    name = "toy.read_after"
    operands = "source:ranked-tensor at:index"
    regions = "body"
    flow = If.flow

    def bufferize(self, op, rewriter):
        *inner, end = op.body.ops()
        for each in inner:
            each.move_before(op)
        load = rewriter.create("memref.load", op.operands[0], op.operands[1:], types=[F32])
        rewriter.replace(op, [load.result, *end.operands])

    def evaluate(self, op, args, machine):
        yielded = yield op.regions[0], ()
        return [args[0][args[1]], *yielded]


@pytest.mark.parametrize("written", ["%a", "%either"])
def test_a_region_does_not_overwrite_what_its_op_reads(written):
    text = program(f"""
      %y, %r = "toy.read_after"(%a, %c0) ({{
        %either = arith.select %c, %a, %b : T
        %n = tensor.insert %x into {written}[%c0] : T
        "toy.yield"(%n) : (T) -> ()
      }}) : (T, index) -> (f32, T)
      %s = tensor.splat %y : T
      return %r, %s : T, T""")
    assert_keeps_values(text, "f", *inputs(True), donate=True, context=context_with(ReadAfter, Yield))


class Rows(Structured):
    """Runs its body for the first elements of `rows`, and stops early when the terminator says so."""

    name = "toy.rows"
    operands = "rows inits*"
    regions = "body"
    flow = For.flow

    def effect_of(self, op):
        return Effect.READ if op.operands[0].type.is_memref else Effect.NONE

    def evaluate(self, op, args, machine):
        carried = args[1:]
        for index in range(4):
            element = memory.elements(args[0])[index]
            goes_on, *carried = yield op.regions[0], [np.int64(index), element, *carried]
            if not goes_on:
                break
        return carried


@pytest.mark.parametrize("options", [{}, {"arena": True}, {"donate": True}])
def test_a_temporary_outlives_the_loop_that_reads_it(options):
    text = program("""
      %e = tensor.empty() : T
      %rows = linalg.add ins(%a, %b : T, T) outs(%e : T) -> T
      %r = "toy.rows"(%rows, %a) ({
      ^bb0(%i: index, %y: f32, %p: T):
        %f = tensor.empty() : T
        %t = linalg.mul ins(%p, %b : T, T) outs(%f : T) -> T
        %z = tensor.extract %t[%i] : T
        %sum = arith.addf %y, %z : f32
        %n = tensor.insert %sum into %p[%i] : T
        "toy.condition"(%c, %n) : (i1, T) -> ()
      }) : (T, T) -> T
      return %r, %b : T, T""")
    for condition in (False, True):
        assert_keeps_values(text, "f", *inputs(condition), context=context_with(Rows, Condition), **options)


@pytest.mark.parametrize("name", PROGRAMS)
def test_edges_are_enough_with_no_interface(name):
    def without_hooks(kind):
        members = "name operands results regions flow effect hazard is_terminator inductions evaluate"
        return type(kind.__name__, (OpDef,), {each: getattr(kind, each) for each in members.split()})

    with_scf = program(PROGRAMS[name])
    with_toy = tenbuf.parse(with_scf).text(generic=True).replace('"scf.', '"toy.')
    context = context_with(*map(without_hooks, OPS))
    found = assert_keeps_values(with_toy, "f", *inputs(True), donate=True, context=context)
    assert costs(found) == costs(assert_keeps_values(with_scf, "f", *inputs(True), donate=True))
