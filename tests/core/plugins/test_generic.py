"""A dialect as a table of names: its programs are run before and after, with checked memory."""

from types import SimpleNamespace

import pytest
from support.plugins import context_with

import tenbuf
from tenbuf import api
from tenbuf.api import (
    GenericDestinationStyle,
    GenericFreshResult,
    GenericRegion,
    GenericView,
    Window,
    memory,
)
from tenbuf.testing import assert_effects_hold, assert_keeps_values

T, H = "tensor<4xf32>", "tensor<2xf32>"


def accumulate(op, args, machine):
    output = memory.updatable(args[1])
    for at in range(len(output)):  # Wrong if the two share memory.
        output[at] += memory.elements(args[0])[-1 - at]
    return [output] if op.results else []


def reverse(op, args, machine):
    value = memory.elements(args[0])[::-1].copy()
    if op.results and op.result.type.is_tensor:
        return [value]
    buffer = machine.heap.allocate(value.shape, api.F32, op.location) if op.results else args[-1]
    buffer.write()[...] = value
    return [buffer] if op.results else []


def reshape(op, args, machine):
    shape = op.result.type.shape
    return [args[0].view(shape, None, 0) if op.result.type.is_memref else args[0].reshape(shape)]


def tail(op, args, machine):
    source = args[0]
    if op.result.type.is_tensor:
        return [source[2:]]
    return [source.view([2], source.strides, source.offset + 2 * source.strides[0])]


def scope(op, args, machine):
    return (yield op.regions[0], args[len(args) - len(op.body.args) :])


MEANINGS = {
    "x.accumulate": accumulate,
    "x.reverse": reverse,
    "x.reverse_into": reverse,
    "x.reshape": reshape,
    "x.tail": tail,
    "x.scope": scope,
}


def table(pure=False):
    return context_with(
        ops={
            "x.accumulate": GenericDestinationStyle(pure=pure),
            "x.reverse": GenericFreshResult(pure=pure),
            "x.reverse_into": GenericFreshResult(into=-1, pure=pure),
            "x.reshape": GenericView(),
            "x.tail": GenericView(lambda op: Window([2], [2], [1])),
            "x.scope": GenericRegion("x.yield", pure=pure),
        },
        meanings={name: SimpleNamespace(evaluate=each) for name, each in MEANINGS.items()},
    )


# Each makes %r from %t and %b, and may write %t.
BODIES = {
    "update": f'%r = "x.accumulate"(%b, %t) : ({T}, {T}) -> {T}',
    "update with itself": f'%r = "x.accumulate"(%t, %t) : ({T}, {T}) -> {T}',
    "allocates": f'%r = "x.reverse"(%t) : ({T}) -> {T}',
    "is given its result": f'%r = "x.reverse_into"(%t) : ({T}) -> {T}',
    "unused": f"""%u = "x.reverse"(%t) : ({T}) -> {T}
        %r = "x.reverse"(%b) : ({T}) -> {T}""",
    "view is written": f"""%v = "x.reshape"(%t) : ({T}) -> tensor<2x2xf32>
        %w = tensor.insert %x into %v[%c1, %c0] : tensor<2x2xf32>
        %r = "x.reshape"(%w) : (tensor<2x2xf32>) -> {T}""",
    "view outlives a write": f"""%v = "x.tail"(%t) : ({T}) -> {H}
        %w = tensor.insert %x into %t[%c3] : {T}
        %r = tensor.insert_slice %v into %w[0] [2] [1] : {H} into {T}""",
    "strided output": f"""%v = tensor.extract_slice %t[0] [2] [2] : {T} to {H}
        %u = "x.tail"(%b) : ({T}) -> {H}
        %w = "x.accumulate"(%u, %v) : ({H}, {H}) -> {H}
        %r = tensor.insert_slice %w into %t[0] [2] [2] : {H} into {T}""",
    "region with arguments": f"""%r = "x.scope"(%x, %t) ({{
        ^bb0(%own: {T}):
          %w = tensor.insert %x into %own[%c1] : {T}
          %s = "x.accumulate"(%t, %w) : ({T}, {T}) -> {T}
          "x.yield"(%s) : ({T}) -> ()
        }}) : (f32, {T}) -> {T}""",
    "region that allocates": f"""%r = "x.scope"(%t) ({{
          %w = "x.reverse"(%t) : ({T}) -> {T}
          %s = arith.select %c, %w, %b : {T}
          "x.yield"(%s) : ({T}) -> ()
        }}) : ({T}) -> {T}""",
    "region passes new memory on": f"""%n = "x.reverse"(%t) : ({T}) -> {T}
        %r = "x.scope"(%n) ({{
        ^bb0(%own: {T}):
          "x.yield"(%own) : ({T}) -> ()
        }}) : ({T}) -> {T}""",
}
PLACES = {
    "alone": "%t = tensor.cast %a : T to T\n BODY\n return %r, %b : T, T",
    "read later": "%t = arith.addf %a, %b : T\n BODY\n return %r, %t : T, T",
    "loop": """%l = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %a) -> T { BODY\n scf.yield %r : T }
        return %l, %b : T, T""",
    "branch": """%t = arith.addf %a, %b : T
        %l = scf.if %c -> T { BODY\n scf.yield %r : T } else { scf.yield %t : T }
        return %l, %b : T, T""",
}


def program(body, place="alone"):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 3))
    text = PLACES[place].replace("T", T).replace("BODY", body)
    return f"func.func @f(%a: {T}, %b: {T}, %x: f32, %c: i1) -> ({T}, {T}) {{\n{constants}{text}\n}}"


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("pure", [False, True])
def test_values_are_kept_and_buffers_freed(body, place, pure):
    module = tenbuf.parse(program(BODIES[body], place), context=table(pure))
    inputs = tenbuf.random_inputs(module)[:3]
    for condition, options in (
        (True, {}),
        (False, {"donate": True}),
        (True, {"donate": True, "arena": True}),
    ):
        assert not assert_keeps_values(module, "f", *inputs, condition, **options).after.leaks


@pytest.mark.parametrize("body", ["update", "view is written"])
def test_a_donated_argument_is_updated_in_place(body):
    assert_keeps_values(program(BODIES[body]), context=table(), donate=True, allocated=0, copied=0)


@pytest.mark.parametrize("body", ["update", "allocates", "is given its result"])
def test_the_declared_effects_hold(body):
    assert any(name[:2] == "x." for name in assert_effects_hold(program(BODIES[body]), context=table()))


def test_only_a_pure_op_is_removed():
    counts = [
        str(tenbuf.bufferize(program(BODIES["unused"]), context=table(pure))).count("x.reverse")
        for pure in (False, True)
    ]
    assert counts == [2, 1]


def test_the_deallocation_pass_frees_what_an_op_allocates():
    module = tenbuf.parse(program(BODIES["allocates"], "loop"), context=table())
    result = tenbuf.optimize(
        module, "one-shot-bufferize{bufferize-function-boundaries},buffer-deallocation-pipeline"
    )
    assert not tenbuf.execute(result, "f", *tenbuf.random_inputs(module), allow_leaks=True).leaks


def test_an_opaque_result_does_not_keep_its_operand_alive():
    text = f"""func.func @f(%a: {T}) -> !x.plain {{
      %t = arith.addf %a, %a : {T}
      %p = "x.encode"(%t) : ({T}) -> !x.plain
      return %p : !x.plain
    }}"""
    module = tenbuf.bufferize(text, context=context_with(ops={"x.encode": GenericFreshResult()}))
    assert [op.name for op in module.functions()[0].body][-3:] == [
        "x.encode",
        "memref.dealloc",
        "func.return",
    ]


SEGMENTED = """func.func @f(%n: index, %t: tensor<?xf32>) -> (f32, tensor<?xf32>) {
  %r:2 = "x.op"(%n, %t) <{operandSegmentSizes = array<i32: 1, 0, 1>, resultSegmentSizes = array<i32: 1, 1>}>
      {note = 1} : (index, tensor<?xf32>) -> (f32, tensor<?xf32>)
  return %r#0, %r#1 : f32, tensor<?xf32>
}"""


def test_segments_follow_the_buffer_form():
    entry = GenericFreshResult(
        1, sizes=lambda op, result, rewriter: api.get_segment(op, 0), buffer_op="x.out"
    )
    text = str(tenbuf.bufferize(SEGMENTED, context=context_with(ops={"x.op": entry})))
    assert '"x.out"(%arg0, %alloc, %arg1) <{operandSegmentSizes = array<i32: 1, 1, 1>, ' in text
    assert "resultSegmentSizes = array<i32: 1, 0>}> {note = 1 : i64}" in text


def test_properties_are_read_and_set():
    module = tenbuf.parse(SEGMENTED)
    op = module.functions()[0].body.first
    assert (api.get_property(op, "note").value, api.get_property(op, "absent")) == (1, None)
    api.set_property(op, "axis", api.IntegerAttr(2))
    api.set_property(op, "note", None)
    api.set_segment(op, 0, [])
    assert '"x.op"(%arg1) <{axis = 2 : i64, operandSegmentSizes = array<i32: 0, 0, 1>' in str(module)
    assert "note" not in str(module)


@pytest.mark.parametrize(
    ("entry", "text", "message"),
    [
        (GenericFreshResult(1), SEGMENTED, "its plugin gives no `sizes`"),
        (GenericDestinationStyle(3), SEGMENTED, "has no operand segment 3; it has 3"),
        (GenericDestinationStyle(0), SEGMENTED, "type mismatch"),
        (GenericDestinationStyle(), SEGMENTED.replace("1, 0, 1", "1, 1, 1"), "add up to 2"),
        (GenericView(), SEGMENTED, "is a view, so it needs"),
        (GenericRegion("x.yield"), SEGMENTED, "takes 1 regions, not 0"),
    ],
)
def test_an_op_of_another_shape_is_refused_at_its_line(entry, text, message):
    with pytest.raises(tenbuf.TenbufError, match=message) as caught:
        tenbuf.bufferize(text, context=context_with(ops={"x.op": entry}))
    assert caught.value.location.line == 2


def test_a_table_takes_only_instances():
    with pytest.raises(tenbuf.PluginError, match=r"for 'x\.op'; give a GenericOp"):
        context_with(ops={"x.op": GenericView})


def test_a_named_type_may_be_a_memrefs_element():
    text = """#key = #x.key<1>
    !c = !x.cipher<key = #key, ring = <1 + x**8>, (i1) -> i1>
    func.func @f(%c: !c) -> tensor<1x!c> {
      %t = tensor.from_elements %c : tensor<1x!c>
      return %t : tensor<1x!c>
    }"""
    with pytest.raises(tenbuf.TenbufError, match="memref_element"):
        tenbuf.bufferize(text)
    printed = str(tenbuf.bufferize(text, context=context_with(types=[api.memref_element("x.cipher")])))
    assert "memref<1x!x.cipher<key = #key, ring = <1 + x**8>, (i1) -> i1>>" in printed
    assert printed.startswith("#key = #x.key<1>")
