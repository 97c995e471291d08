"""An encoding or an element type is carried over, or refused with its location."""

import pytest
from support.checking import parse
from support.mlir import mlir_opt, needs_mlir

import tenbuf

SPARSE = "tensor<4xi8, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>"
QUANTIZED = "tensor<4x!quant.uniform<i8:f32, 0.5>>"
ENCODED = [SPARSE, 'tensor<4xi8, "tag">', "tensor<4xi8, 1>"]
FOREIGN = [QUANTIZED, "tensor<4x!llvm.ptr>", "tensor<4x!my.thing>", "tensor<*x!my.thing>"]
WHOLE = "one-shot-bufferize{bufferize-function-boundaries allow-unknown-ops}"

# In each, the second line needs a buffer for the type.
PLACES = {
    "declaration": "\nfunc.func private @f(TYPE)",
    "result": '\nfunc.func @f() -> TYPE { %t = "my.make"() : () -> TYPE  return %t : TYPE }',
    "function value": "\nfunc.func @f(%g: (i8) -> ((TYPE) -> ())) { return }",
    "known user": "func.func @f(%t: TYPE) -> index {\n%r = tensor.rank %t : TYPE\nreturn %r : index }",
    "call": "func.func @f(%t: TYPE) {\ncall @f(%t) : (TYPE) -> ()\nreturn }",
    "branch": """func.func @f(%c: i1, %t: TYPE) {
        %r = scf.if %c -> TYPE { scf.yield %t : TYPE } else { scf.yield %t : TYPE }
        "my.use"(%r) : (TYPE) -> ()  return }""",
    "block": "\nfunc.func @f(%t: TYPE) { cf.br ^a(%t : TYPE)  ^a(%u: TYPE): return }",
}
MAKERS = [
    "arith.constant dense<1> : TYPE",
    "tensor.empty() : TYPE",
    "tensor.splat %x : TYPE",
    "tensor.cast %plain : tensor<4xi8> to TYPE",
    "bufferization.alloc_tensor() : TYPE",
    "bufferization.to_tensor %m : memref<4xi8> to TYPE",
]


def refusal(job, text, *arguments, **options):
    with pytest.raises(tenbuf.BufferizeError, match="cannot bufferize") as caught:
        job(parse(text), *arguments, **options)
    return caught.value


@pytest.mark.parametrize("type_", [SPARSE, *FOREIGN])
@pytest.mark.parametrize("place", PLACES)
def test_a_type_with_no_memref_is_refused_where_it_needs_one(place, type_):
    text = PLACES[place].replace("TYPE", type_)
    for error in (
        refusal(tenbuf.bufferize, text, allow_unknown_ops=True),
        refusal(tenbuf.optimize, text, WHOLE),
    ):
        assert error.location.line == 2
        assert type_ in error.message


@pytest.mark.parametrize("type_", ENCODED)
@pytest.mark.parametrize("maker", MAKERS)
def test_an_encoding_on_a_temporary_is_refused(maker, type_):
    text = f"""func.func @f(%x: i8, %i: index, %plain: tensor<4xi8>, %m: memref<4xi8>) -> i8 {{
      %t = {maker}
      %e = tensor.extract %t[%i] : TYPE
      return %e : i8
    }}""".replace("TYPE", type_)
    assert refusal(tenbuf.bufferize, text).location.line == 2
    assert refusal(tenbuf.optimize, text, "one-shot-bufferize").location.line == 2


@pytest.mark.parametrize("type_", [SPARSE, QUANTIZED])
@pytest.mark.parametrize("text", ["func.func @f(%t: TYPE) { return }", "func.func private @f() -> TYPE"])
def test_a_signature_alone_is_refused(text, type_):
    text = text.replace("TYPE", type_)
    assert type_ in refusal(tenbuf.bufferize, text).message
    assert type_ in refusal(tenbuf.optimize, text, "func-bufferize").message
    assert type_ in str(tenbuf.optimize(parse(text), "one-shot-bufferize"))


def test_an_encoding_may_be_taken_as_a_memory_space():
    text = "func.func @f(%t: tensor<4xi8, 3>) -> tensor<4xi8, 3> { return %t : tensor<4xi8, 3> }"
    assert "-> memref<4xi8, 3>" in str(tenbuf.bufferize(text, space_from_encoding=True))
    error = refusal(tenbuf.bufferize, text.replace("3", "[3]"), space_from_encoding=True)
    assert "not a valid memory space" in error.message


@needs_mlir
@pytest.mark.parametrize("element", ["!ptr.ptr<#ptr.generic_space>", "vector<2x!llvm.ptr>"])
def test_elements_that_mlir_allows_are_bufferized(element):
    text = """func.func @f(%t: tensor<4xE>, %x: E, %i: index) -> tensor<4xE> {
      %u = tensor.insert %x into %t[%i] : tensor<4xE>
      return %u : tensor<4xE>
    }""".replace("E", element)
    assert f"memref<4x{element}>" in mlir_opt(str(tenbuf.bufferize(text)))


@needs_mlir
@pytest.mark.parametrize("options", [{}, {"arena": True}, {"donate": True}])
@pytest.mark.parametrize("type_", [SPARSE, QUANTIZED, "tensor<1x!my.thing>"])
def test_tensors_that_only_unknown_ops_use_stay(type_, options):
    text = """func.func @f(%given: TYPE, %plain: tensor<64xi8>, %x: i8, %i: index) -> (i8, tensor<64xi8>) {
      %t = tensor.insert %x into %plain[%i] : tensor<64xi8>
      %q = "my.pack"(%t, %given) : (tensor<64xi8>, TYPE) -> TYPE
      %c = arith.constant 7 : i8
      %u = tensor.insert %c into %t[%i] : tensor<64xi8>
      %r = "my.unpack"(%q) ({
      ^body(%inner: TYPE):
        "my.yield"(%inner, %given) : (TYPE, TYPE) -> ()
      }) : (TYPE) -> tensor<4xi8>
      %e = tensor.extract %r[%i] : tensor<4xi8>
      return %e, %u : i8, tensor<64xi8>
    }""".replace("TYPE", type_)
    module = tenbuf.bufferize(text, allow_unknown_ops=True, **options)
    mlir_opt(str(module), "--allow-unregistered-dialect")
    pack, unpack = (op for op in module.op.walk() if op.name in ("my.pack", "my.unpack"))
    assert pack.operands[1] is module.functions()[0].body.args[0]
    assert unpack.operands == pack.results
    assert str(pack.operands[1].type) == str(pack.result.type) == type_
    first, second = (op.operands[1] for op in module.op.walk() if op.name == "memref.store")
    assert first is not second  # %q may be a view of %t
