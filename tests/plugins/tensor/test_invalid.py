import pytest

import tenbuf
from tenbuf.errors import TenbufError

ARGUMENTS = "%t: tensor<4x6xf32>, %one: tensor<f32>, %at: tensor<3x1xindex>, %s: tensor<2xindex>, %i: index"
T = "tensor<4x6xf32>"
BODY = "{ ^bb0(%a: index, %b: index): %x = tensor.extract %one[] : tensor<f32> tensor.yield %x : f32 }"
INDEXED = f"({T}, tensor<3x1xindex>)"

INVALID = [
    ("tensor.empty(%i) : tensor<4xf32>", "needs 0 dynamic sizes"),
    (f"tensor.extract %t[%i] : {T}", "needs 2 indices"),
    ("tensor.extract %i[] : index", "must be ranked-tensor"),
    (f'"tensor.insert"(%i, %t, %i, %i) : (index, {T}, index, index) -> {T}', "element of type 'index'"),
    ("tensor.dim %one, %i : tensor<f32>", "at least one axis"),
    (f"tensor.extract_slice %t[3, 0] [2, 6] [1, 1] : {T} to tensor<2x6xf32>", "out of bounds"),
    (f"tensor.insert_slice %one into %t[0, 0] [1, 2] [1, 1] : tensor<f32> into {T}", "do not fit"),
    (f"tensor.cast %t : {T} to tensor<?x5xf32>", "cannot cast"),
    (f"tensor.bitcast %t : {T} to tensor<4x6xi16>", "cannot read the bits"),
    (f"tensor.collapse_shape %t [[1, 0]] : {T} into tensor<24xf32>", "once, in order"),
    (f"tensor.collapse_shape %t [[0, 1]] : {T} into tensor<?xf32>", "make 'tensor<24xf32>'"),
    (f"tensor.collapse_shape %t [] : {T} into tensor<f32>", "needs unit axes"),
    (f"tensor.expand_shape %t [[0], [1, 2]] output_shape [4, 3, 2] : {T} into tensor<4x2x3xf32>", "not fit"),
    (f"tensor.reshape %t(%s) : ({T}, tensor<2xindex>) -> tensor<5x5xf32>", "number of elements"),
    (f"tensor.reshape %t(%s) : ({T}, tensor<2xindex>) -> tensor<24xf32>", "one size per axis"),
    (f"tensor.pad %t low[1, 0] high[0, 0] {BODY} : {T} to {T}", "with this padding"),
    (f"tensor.pad %t low[0] high[0, 0] {BODY} : {T} to {T}", "needs 2 entries"),
    (f"tensor.generate {BODY} : tensor<4xf32>", "its body takes"),
    (f"tensor.generate {BODY} : tensor<4x4xi32>", "its result takes"),
    ('"tensor.generate"() ({}) : () -> tensor<f32>', "one block"),
    (f"tensor.concat dim(2) %t, %t : ({T}, {T}) -> {T}", "has no axis 2"),
    (f"tensor.concat dim(0) %t, %t : ({T}, {T}) -> tensor<9x6xf32>", "disagree along axis 0"),
    ("tensor.from_elements %i : tensor<2xindex>", "needs 2 elements"),
    ("tensor.splat %i : tensor<?xindex>", "needs 1 dynamic sizes"),
    (f"tensor.gather %t[%at] gather_dims([2]) : {INDEXED} -> tensor<3x4xf32>", "in rising order"),
    (f"tensor.gather %t[%at] gather_dims([0, 1]) : {INDEXED} -> tensor<3xf32>", "needs 2 coordinates"),
    (f"tensor.gather %t[%at] gather_dims([0]) : {INDEXED} -> tensor<3x4xf32>", "make 'tensor<3x6xf32>'"),
    ("tensor.pack %t", "linalg.pack"),
]


@pytest.mark.parametrize(("op", "message"), INVALID)
def test_invalid_op_is_reported_at_its_line(op, message):
    with pytest.raises(TenbufError) as caught:
        tenbuf.parse(f"func.func @f({ARGUMENTS}) {{\n  %r = {op}\n  return\n}}")
    assert message in str(caught.value)
    assert ":2:" in str(caught.value)
