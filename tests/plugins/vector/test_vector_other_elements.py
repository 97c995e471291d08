"""Transfers whose vector has another element type than the tensor."""

import pytest
from support.checking import CONTEXT
from support.mlir import ToolError, mlir_opt, needs_mlir

import tenbuf

pytestmark = needs_mlir
TILE = "vector<2x4xf32>"


def program(element, vector):
    """Writes a tensor's vector back to it, and reads the old tensor afterwards."""
    tensor = f"tensor<8x8x{element}>"
    return f"""func.func @f(%t: {tensor}, %i: index, %pad: {element}) -> ({tensor}, {vector}) {{
      %v = vector.transfer_read %t[%i, %i], %pad : {tensor}, {vector}
      %u = vector.transfer_write %v, %t[%i, %i] : {vector}, {tensor}
      %w = vector.transfer_read %t[%i, %i], %pad : {tensor}, {vector}
      return %u, %w : {tensor}, {vector}
    }}"""


@pytest.mark.parametrize(
    ("element", "vector"),
    [
        ("i8", "vector<2xi32>"),
        ("i32", "vector<2x8xi8>"),
        ("index", "vector<2xf32>"),
        (TILE, "vector<4x4xi32>"),
        (TILE, "vector<3x5x8xi32>"),
    ],
)
def test_they_are_bufferized(element, vector):
    output = mlir_opt(str(tenbuf.bufferize(program(element, vector), context=CONTEXT)))
    assert "tensor<" not in output and output.count("memref.copy") == 1


@pytest.mark.parametrize(("element", "vector"), [("i32", "vector<3xi8>"), (TILE, "vector<2x2xf32>")])
def test_a_part_of_an_element_is_refused_as_by_mlir(element, vector):
    with pytest.raises(ToolError, match="integral multiple"):
        mlir_opt(program(element, vector))
    with pytest.raises(tenbuf.VerifyError, match="multiple of"):
        tenbuf.parse(program(element, vector), context=CONTEXT)
