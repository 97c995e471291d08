"""tenbuf as a library inside another compiler."""

import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.checking import CONTEXT, parse
from support.plugins import NEGATE, Negate, context_with, variant

import tenbuf
from tenbuf.api import F32, INDEX, UNIT, Builder, Cause, IntegerAttr, Operation, StringAttr, TensorType
from tenbuf.testing import assert_keeps_values
from tenbuf_func.build import function
from tenbuf_linalg.build import fill

VECTOR = TensorType((4,), F32)
TWO_WRITES = """func.func @f(%t: tensor<4xf32>, %x: f32, %i: index, %j: index)
    -> (tensor<4xf32>, tensor<4xf32>) {
  %a = tensor.insert %x into %t[%i] : tensor<4xf32>
  %dead = tensor.insert %x into %a[%i] : tensor<4xf32>
  %same = tensor.cast %t : tensor<4xf32> to tensor<4xf32>
  %b = tensor.insert %x into %same[%j] : tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}"""


def ops_of(module):
    return module.functions()[0].body.ops()


def built():
    def body(b, tensor, number, index):
        updated = b.value("tensor.insert", number, tensor, index, type=VECTOR)
        return [updated, fill(b, number, b.value("tensor.empty", type=VECTOR))]

    module = tenbuf.Module(CONTEXT)
    function(Builder(CONTEXT, module.body), "f", [VECTOR, F32, INDEX], body)
    return module


def test_a_program_built_with_no_text():
    module = built()
    updated, filled = tenbuf.run(tenbuf.bufferize(module), "f", [0, 0, 0, 0], 5, 1)
    assert (updated.tolist(), filled.tolist()) == ([0, 5, 0, 0], [5, 5, 5, 5])
    assert_keeps_values(module, donate=[0], copied=0, allocated=16)
    insert = ops_of(module)[0]
    reason = tenbuf.analyze(module).why_not_in_place(insert, 1)
    assert (reason.cause, reason.value, reason.written) == (Cause.ARGUMENT, insert.operands[1], None)


def test_questions_take_the_callers_own_ops_and_values():
    module = parse(TWO_WRITES)
    before, (first, dead, cast, second, exit_) = str(module), ops_of(module)
    argument = first.operands[1]
    decisions = tenbuf.analyze(module, donate=[0])
    assert str(module) == before
    assert not decisions.is_in_place(first, 1) and decisions.is_copied(first, 1)
    reason = decisions.why_not_in_place(first, 1)
    assert (reason.cause, reason.value, reason.read) == (Cause.STILL_READ, argument, exit_.location)
    assert decisions.is_in_place(second, 1) and not decisions.is_copied(second, 1)
    assert decisions.may_alias(second.result, argument) and decisions.may_alias(cast.result, argument)
    assert not decisions.may_alias(first.result, argument)
    assert [decisions.is_removed(op) for op in (first, dead, cast)] == [False, True, True]
    assert not decisions.may_alias(dead.result, first.result)


@pytest.mark.parametrize("donate", [False, True])
def test_questions_about_an_op_that_is_expanded(donate):
    module = parse("""
    func.func @f(%t: tensor<4xf32>, %new: tensor<2x1xf32>, %at: tensor<2x1xindex>) -> tensor<4xf32> {
      %r = tensor.scatter %new into %t[%at] scatter_dims([0]) unique
          : (tensor<2x1xf32>, tensor<4xf32>, tensor<2x1xindex>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }""")
    scatter, decisions = ops_of(module)[0], tenbuf.analyze(module, donate=donate)
    assert (
        decisions.is_in_place(scatter, 1)
        == donate
        == decisions.may_alias(scatter.result, scatter.operands[1])
    )
    assert decisions.is_in_place(scatter, 0) and not decisions.is_removed(scatter)


def test_an_init_that_is_filled_again_is_neither_in_place_nor_copied():
    module = parse("""!m = tensor<4x4xf32>
    func.func @f(%m: !m, %x: f32) -> (!m, !m) {
      %e = tensor.empty() : !m
      %z = linalg.fill ins(%x : f32) outs(%e : !m) -> !m
      %a = linalg.matmul ins(%m, %m : !m, !m) outs(%z : !m) -> !m
      return %a, %z : !m, !m
    }""")
    matmul, decisions = ops_of(module)[2], tenbuf.analyze(module)
    assert not decisions.is_in_place(matmul, 2) and not decisions.is_copied(matmul, 2)


def test_a_question_about_something_else():
    module, stranger = parse(TWO_WRITES), ops_of(parse(TWO_WRITES))[0]
    decisions = tenbuf.analyze(module)
    with pytest.raises(tenbuf.OptionError, match="no op of the analyzed module"):
        decisions.is_in_place(stranger, 1)
    with pytest.raises(tenbuf.OptionError, match="no tensor operand 0"):
        decisions.is_in_place(ops_of(module)[0], 0)
    with pytest.raises(tenbuf.OptionError, match="no tensor of the analyzed module"):
        decisions.may_alias(stranger.result, stranger.result)


TEMPORARY = """func.func @f(%t: tensor<?xf32>, %x: f32, %i: index) -> f32 {
  %own = memref.alloc() : memref<2xf32>
  %other = memref.alloc() : memref<2xf32>
  memref.copy %own, %other : memref<2xf32> to memref<2xf32>
  memref.dealloc %own : memref<2xf32>
  memref.dealloc %other : memref<2xf32>
  %u = tensor.insert %x into %t[%i] : tensor<?xf32>
  %c0 = arith.constant 0 : index
  %r = tensor.extract %u[%c0] : tensor<?xf32>
  return %r : f32
}"""
MARKING = {
    "allocate": lambda b, type, sizes: b.value("memref.alloc", sizes, type=type, mine=UNIT),
    "copy": lambda b, source, target: b.create("memref.copy", source, target, attrs={"mine": UNIT}),
    "free": lambda b, buffer: b.create("memref.dealloc", buffer, attrs={"mine": UNIT}),
}


def test_callbacks_replace_only_what_bufferization_made():
    ops = ops_of(tenbuf.bufferize(TEMPORARY, **MARKING))
    names = ["memref.alloc", "memref.copy", "memref.dealloc"]
    assert [op.name for op in ops if "mine" in op.attrs] == names
    assert sum(op.name in names for op in ops) == 3 + 5
    assert_keeps_values(TEMPORARY, **MARKING)


def test_temporaries_on_the_stack():
    def allocate(b, type, sizes):
        return b.value("memref.alloca", sizes, type=type)

    assert_keeps_values(TEMPORARY, allocate=allocate, free=lambda b, buffer: None, allocated=16)


@pytest.mark.parametrize(
    ("callbacks", "complaint"),
    [
        ({"allocate": lambda *_: None}, "'allocate' gave None"),
        ({"copy": lambda: 0}, "'copy' failed: TypeError"),
    ],
)
def test_a_faulty_callback(callbacks, complaint):
    with pytest.raises(tenbuf.OptionError, match=f"7:8: error: the callback {complaint}"):
        tenbuf.bufferize(TEMPORARY, **callbacks)


@pytest.mark.parametrize(
    ("given", "space"), [(2, IntegerAttr(2)), ("2", IntegerAttr(2)), ('"l1"', StringAttr("l1")), (0, None)]
)
def test_memory_spaces(given, space):
    ops = ops_of(tenbuf.bufferize(built(), memory_space=given))
    assert {op.result.type.space for op in ops if op.name == "memref.alloc"} == {space}
    assert_keeps_values(built(), memory_space=given)


@pytest.mark.parametrize(
    "options",
    [
        *({"donate": each} for each in ("some", 0, [-1], [0.5], [9], None)),
        *({"alignment": each} for each in (3, -4, "64", True)),
        *({"memory_space": each} for each in ("#oops", "1 2", "f32", -1, 1.5, "")),
        *({"arena": "no"}, {"free": 3}, {"boundary_layout": "identity"}, {"donated": True}),
    ],
    ids=str,
)
def test_bad_options(options):
    for call in (tenbuf.bufferize, tenbuf.analyze):
        with pytest.raises(tenbuf.OptionError):
            call(TWO_WRITES, context=CONTEXT, **options)


@pytest.mark.parametrize("collects", [False, True])
def test_a_failure_leaves_no_trace(collects, capfd):
    context = context_with(ops=[variant(Negate, bufferize=lambda *_: 1 / 0)])
    module = tenbuf.parse(NEGATE, context=context)
    before, limit = module.text(generic=True), sys.getrecursionlimit()
    (gc.enable if collects else gc.disable)()
    try:
        with pytest.raises(tenbuf.PluginError) as caught:
            tenbuf.bufferize(module)
        assert (gc.isenabled(), sys.getrecursionlimit()) == (collects, limit)
    finally:
        gc.enable()
    assert (caught.value.location.line, caught.value.location.column) == (2, 8)
    assert module.text(generic=True) == before
    assert capfd.readouterr() == ("", "")


def test_a_module_keeps_its_context():
    with pytest.raises(tenbuf.OptionError, match="keeps the context"):
        tenbuf.bufferize(parse(TWO_WRITES), context=tenbuf.Context())


def test_threads_with_contexts_of_their_own_and_a_shared_one():
    def work(factor):
        def update(self, op, source, output):
            output[...] = source * factor

        context = context_with(ops=[variant(Negate, update=update)])
        module = tenbuf.bufferize(NEGATE.replace("4x", f"{factor}x"), context=context)
        (result,) = tenbuf.run(module, "f", [1] * factor, [0] * factor)
        return result.tolist(), str(tenbuf.bufferize(shared))

    shared, limit, interval = parse(TWO_WRITES), sys.getrecursionlimit(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            outcomes = list(pool.map(work, range(1, 13)))
    finally:
        sys.setswitchinterval(interval)
    assert outcomes == [([factor] * factor, str(tenbuf.bufferize(shared))) for factor in range(1, 13)]
    assert gc.isenabled() and sys.getrecursionlimit() == limit


def test_flags_may_be_anything_true_or_false():
    text = '"a.b"() : () -> ()'
    assert '"builtin.module"' in tenbuf.parse(text).text(generic=1)
    with pytest.raises(tenbuf.ParseError, match="no plugin defines"):
        tenbuf.parse(text, context=tenbuf.Context(allow_unregistered=0))
    with pytest.raises(tenbuf.OptionError, match="`locations` is one of"):
        tenbuf.parse(text).text(locations=None)


def test_erased_ops_are_freed_with_no_collection():
    def count_ops():
        return sum(type(each) is Operation for each in gc.get_objects())

    count, row = 200, "tensor<4xf32>"
    lines = [f"%t{n + 1} = tensor.insert %x into %t{n}[%i] : {row}" for n in range(count)]
    head = f"func.func @f(%t0: {row}, %x: f32, %i: index) -> {row} {{"
    module = tenbuf.parse("\n".join([head, *lines, f"return %t{count} : {row} }}"]), context=CONTEXT)
    gc.disable()
    try:
        before = count_ops()
        result = tenbuf.bufferize(module)
        kept = count_ops() - before
    finally:
        gc.enable()
    assert kept < len(result.op.walk()) + count // 10


def test_a_location_is_a_value():
    location = parse("func.func @f() {\n  return loc(unknown)\n}").functions()[0].body.first.location
    bare = location.annotated(None)
    assert len({location, bare, bare.annotated("loc(unknown)")}) == 2
    sent = pickle.loads(pickle.dumps(location))
    assert (sent.line, sent.column, sent.annotation) == (2, 3, "loc(unknown)")
