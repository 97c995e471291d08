import pytest

import tenbuf

CONTEXT = tenbuf.Context()
ARGUMENTS = "%i: index, %n: i32, %x: f32, %t: tensor<4xf32>, %c: tensor<3xi1>, %v: vector<4xi32>"
INVALID = {
    "arith.constant unit": "needs a number or elements",
    "arith.constant 1 : si8": "must give a signless integer",
    '"arith.constant"() <{value = 1 : i8}> : () -> i16': "has a value of type 'i8', but gives 'i16'",
    "arith.addi %x, %x : f32": "operand 'lhs' must be integer-like or index-like",
    "arith.addf %x, %x fastmath<quick> : f32": "as its attribute 'fastmath'",
    "arith.cmpi olt, %n, %n : i32": "expected one of eq, ne",
    '"arith.cmpf"(%t, %t) <{predicate = 1}> : (tensor<4xf32>, tensor<4xf32>) -> i1': "in its operands' shape",
    "arith.select %c, %t, %t : tensor<3xi1>, tensor<4xf32>": "has the shape of the result",
    "arith.addui_extended %v, %v : vector<4xi32>, i1": "carry in the sum's shape",
    "arith.extsi %n : i32 to i32": "the result must be wider",
    "arith.truncf %x : f32 to f64": "the result must be narrower",
    "arith.extf %t : tensor<4xf32> to tensor<?xf64>": "must keep its operand's sizes",
    "arith.sitofp %v : vector<4xi32> to tensor<4xf32>": "requires one shape",
    "arith.index_cast %n : i32 to i64": "one must be an index",
    "arith.bitcast %x : f32 to i16": "of one width",
    "math.fpowi %t, %n : tensor<4xf32>, i32": "requires one shape",
    "index.casts %i : index to f32": "the other an integer",
    "index.bool.constant 1 : i8": "has a value of type 'i8'",
}


@pytest.mark.parametrize(("op", "message"), INVALID.items())
def test_invalid_op(op, message):
    with pytest.raises(tenbuf.TenbufError, match=r"<input>:2:\d+: error") as raised:
        tenbuf.parse(f"func.func @f({ARGUMENTS}) {{\n{op}\nreturn }}", context=CONTEXT)
    assert message in str(raised.value)
