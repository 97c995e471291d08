import pytest

import tenbuf

CONTEXT = tenbuf.Context()
INVALID = {
    "affine.apply affine_map<(d0) -> (d0, d0)>(%i)": "needs a map with one result",
    "affine.apply affine_map<(d0) -> (d0)>()[%i]": "expected 1 dims and 0 symbols",
    "affine.min affine_map<() -> ()>()": "needs a map with a result",
    "affine.delinearize_index %i into (2, 0) : index, index": "needs a positive basis",
    "affine.linearize_index [%i] by (2, 3) : index": "an index for each element of the basis",
    "affine.for %j = 0 to 4 step 0 {}": "needs a positive step",
    "affine.for %j = 0 to affine_map<() -> (1, 2)>() {}": "needs 'min' before it",
    "affine.for %j = 0 to 4 iter_args(%y = %x) -> f32 {}": "gives (), but 'affine.for' takes (f32)",
    "affine.if affine_set<() : (1 >= 0)>() -> f32 { affine.yield %x : f32 }": "needs an else branch",
    "affine.if affine_map<() -> (1)>() {}": "expected an affine set",
    "affine.parallel (%j) = (0, 0) to (4) {}": "two bounds and a step for each loop",
    'affine.parallel () = () to () reduce ("addi") -> f32 { affine.yield %x : f32 }': "cannot reduce 'f32'",
    "affine.load %m[%i, %i] : memref<4xf32>": "needs 1 subscripts",
    "affine.load %m[%i + d0] : memref<4xf32>": "expected a value such as %name, but found 'd0'",
    "affine.load %m[%i * %i] : memref<4xf32>": "not affine",
    "affine.vector_load %m[0] : memref<4xf32>, vector<2xi32>": "but the memref holds 'f32'",
    "affine.dma_wait %m[0], %i, %i : memref<4xf32>": "cannot take 2 operands after its memrefs",
}


@pytest.mark.parametrize(("op", "message"), INVALID.items())
def test_invalid_op(op, message):
    with pytest.raises(tenbuf.TenbufError, match=r"<input>:2:\d+: error") as raised:
        tenbuf.parse(
            f"func.func @f(%i: index, %x: f32, %m: memref<4xf32>) {{\n{op}\nreturn }}", context=CONTEXT
        )
    assert message in str(raised.value).splitlines()[0]
