"""LLVM 24's spellings are read, and `generic=True` prints what both it and MLIR 22 read."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.checking import CONTEXT, check_in_interpreter, parse, parts_of
from support.iree import ir_module, needs_iree
from support.mlir import ToolError, mlir_opt, needs_mlir

import tenbuf

TESTS = Path(__file__).parents[2]
SPELLINGS = (Path(__file__).parent / "llvm24.mlir").read_text()
SYNTAX = {
    name: text for path in TESTS.glob("core/text/syntax/*.mlir") for name, text in parts_of(path).items()
}
MASK = np.arange(3 * 37).reshape(3, 37) % 3 == 1


def function(line, arguments="%x: f32", result="f32"):
    return f"func.func @f({arguments}) -> {result} {{\n  %r = {line}\n  return %r : {result}\n}}"


def mask_constant(data):
    return function(f'arith.constant dense<"0x{data.hex()}"> : tensor<3x37xi1>', "", "tensor<3x37xi1>")


def without_removed_ops(text):
    """Less the unused ops that LLVM 24 lacks, such as `linalg.add`; None if one is used."""
    module, context = parse(text), ir_module("").context
    for op in reversed(module.op.walk()):
        if op.name.startswith("linalg.") and not context.is_registered_operation(op.name):
            if any(result.users for result in op.results):
                return None
            op.erase()
    return module


def assert_reads_alike(theirs):
    """Both of LLVM 24's forms give tenbuf the program that LLVM 24 has."""
    for generic in (False, True):
        ours = parse(theirs.operation.get_asm(print_generic_op_form=generic))
        assert str(ir_module(ours.portable_text())) == str(theirs)


@needs_iree
def test_the_spellings_are_llvm_24s():
    assert_reads_alike(ir_module(SPELLINGS))


@needs_mlir
def test_the_spellings_become_mlir_22s():
    module = parse(SPELLINGS)
    assert "memref.alloc(%arg1) {alignment = 32 : i64}" in mlir_opt(str(module))
    assert mlir_opt(module.portable_text()).count("alignment") == SPELLINGS.count("alignment")


@needs_iree
def test_every_op_as_llvm_24_prints_it():
    modules = list(filter(None, map(without_removed_ops, SYNTAX.values())))
    assert len(modules) >= len(SYNTAX) - 1
    for module in modules:
        assert_reads_alike(ir_module(module.portable_text()))


@needs_iree
@pytest.mark.parametrize("options", [{}, {"arena": True, "hoist_padding": True, "donate": "all"}])
def test_no_op_is_added_that_llvm_24_lacks(options):
    texts = [path.read_text() for path in sorted(TESTS.glob("cases/*.mlir"))]
    renamed = [
        re.sub(r"linalg\.(add|sub|mul|exp|negf) ", r"linalg.elementwise <\1> ", each) for each in texts
    ]
    modules = list(map(without_removed_ops, renamed))
    assert sum(map(bool, modules)) > 50
    for module in filter(None, modules):
        assert ir_module(str(tenbuf.bufferize(module, generic=True, **options))).operation.verify()


@needs_iree
@needs_mlir
@pytest.mark.parametrize("predicate", ["#index<cmp_predicate slt>", "#index.cmp_predicate<slt>"])
def test_an_attribute_with_two_spellings(predicate):
    line = f'"index.cmp"(%a, %b) <{{pred = {predicate}}}> : (index, index) -> i1'
    module = tenbuf.bufferize(function(line, "%a: index, %b: index", "i1"), generic=True, context=CONTEXT)
    assert tenbuf.run(module, "f", -1, 0) == (True,)
    assert '"func.return"' in str(module)
    assert "index.cmp slt" in mlir_opt(str(module)) and "index.cmp slt" in str(ir_module(str(module)))


@needs_iree
@needs_mlir
@pytest.mark.parametrize("data", [MASK.tobytes(), np.packbits(MASK, bitorder="little").tobytes()], ids=len)
def test_booleans_in_hex(data):
    module = tenbuf.bufferize(mask_constant(data), context=CONTEXT)
    portable = module.portable_text()
    for text in (mlir_opt(str(module)), mlir_opt(portable), str(ir_module(portable))):
        np.testing.assert_array_equal(tenbuf.run(parse(text), "f")[0], MASK)


@needs_iree
def test_a_byte_of_booleans_is_no_splat_for_llvm_24():
    text = function('arith.constant dense<"0x09"> : vector<4xi1>', "", "vector<4xi1>")
    assert "[true, false, false, true]" in str(ir_module(parse(text).portable_text()))


@needs_mlir
@pytest.mark.parametrize("kind", ["sin", "atanh", "log1p"])
def test_a_new_elementwise_kind(kind):
    row = "tensor<4xf32>"
    line = f"linalg.elementwise <{kind}> ins(%t : {row}) outs(%t : {row}) -> {row}"
    text, array = function(line, f"%t: {row}", row), np.float32([0, 0.1, 0.5, -0.5])
    (result,) = check_in_interpreter(text, array).after.results
    np.testing.assert_allclose(result, getattr(np, kind)(array), 1e-6)
    assert f"math.{kind}" in mlir_opt(str(tenbuf.bufferize(text, context=CONTEXT)))


@needs_mlir
def test_a_rounding_mode_is_never_ignored():
    module = parse(function("arith.addf %x, %x downward fastmath<nnan> : f32"))
    assert "arith.addf %arg0, %arg0 downward fastmath<nnan>" in str(module)
    with pytest.raises(ToolError):
        mlir_opt(str(module))
    with pytest.raises(tenbuf.RunError, match="to_nearest_even"):
        tenbuf.run(module, "f", 1.0)


def test_steps_of_integers():
    (lanes,) = tenbuf.run(function("vector.step : vector<3xi8>", "", "vector<3xi8>"), context=CONTEXT)
    assert (lanes.tolist(), lanes.dtype) == ([0, 1, 2], np.int8)


@pytest.mark.parametrize(("keyword", "count"), [("", 0), ("unsigned", 3)])
def test_an_unsigned_parallel_loop(keyword, count):
    text = f"""func.func @f(%low: index, %high: index, %one: index, %zero: index) -> index {{
      %r = scf.parallel {keyword} (%i) = (%low) to (%high) step (%one) init (%zero) -> index {{
        scf.reduce(%one : index) {{
        ^bb0(%a: index, %b: index):
          %s = arith.addi %a, %b : index
          scf.reduce.return %s : index
        }}
      }}
      return %r : index
    }}"""
    assert tenbuf.run(parse(str(parse(text))), "f", 2**63 - 1, -(2**63) + 2, 1, 0) == (count,)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("alignment = 3", "cannot take 3"),
        ("alignment = ", "expected an integer"),
        ("alignment(4", r"expected '\)'"),
        ("alignment = 4 alignment = 8", "expected ':'"),
        ("nontemporal = true", "expected ':'"),
    ],
)
def test_a_bad_property(spelling, message):
    with pytest.raises(tenbuf.TenbufError, match=f"<input>:2:.*{message}"):
        parse(function(f"memref.alloc() {spelling} : memref<f32>", result="memref<f32>"))
