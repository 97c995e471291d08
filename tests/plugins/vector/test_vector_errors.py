import numpy as np
import pytest
from support.checking import parse

import tenbuf
from tenbuf.errors import MemoryFault, TenbufError

T, A, V, ON = "tensor<4x6xf32>", "vector<2x4xf32>", "vector<4xf32>", "vector<4xi1>"
GAPS = "memref<8xf32, strided<[2]>>"
READ = "vector.transfer_read %t[%i, %i], %x"
ARGUMENTS = f"%t: {T}, %gaps: {GAPS}, %a: {A}, %v: {V}, %on: {ON}, %i: index, %x: f32"


def permuted(results):
    return f"{{permutation_map = affine_map<(i, j) -> ({results})>}}"


def traits(*results):
    maps = ", ".join(f"affine_map<(i, k) -> ({each})>" for each in results)
    return f'{{indexing_maps = [{maps}], iterator_types = ["parallel", "reduction"]}}'


INVALID = [
    (f"vector.transfer_read %t[%i], %x : {T}, {V}", "needs 2 indices"),
    (f"{READ} : {T}, f32", "expected a vector type"),
    (f"{READ} : {T}, vector<2x2x2xf32>", "needs a permutation_map"),
    (f"{READ} {permuted('i, i')} : {T}, {A}", "distinct dimensions"),
    (f"{READ} {{in_bounds = [true]}} : {T}, {A}", "2 entries in in_bounds"),
    (f"{READ}, %on : {T}, {A}", "'vector<2x4xi1>'"),
    (f"vector.transfer_write %v, %t[%i, %i] {permuted('0')} : {V}, {T}", "broadcast"),
    (f"vector.load %gaps[%i] : {GAPS}, {V}", "innermost stride"),
    (f"vector.gather %t[%i, %i] [%v], %on, %v : {T}, {V}, {ON}, {V} into {V}", "integer index"),
    (f"vector.contract {traits('i, k', 'k', 'i')} %a, %v, %v : {A}, {V} into {V}", "disagree"),
    (f"vector.contract {traits('i, k', 'k')} %a, %v, %v : {A}, {V} into {V}", "three indexing maps"),
    (f"vector.reduction <xor>, %v : {V} into f32", "cannot combine"),
    (f"vector.reduction <sum>, %v : {V} into f32", "attribute 'kind'"),
    (f"vector.multi_reduction <add>, %a, %v [1] : {A} to {V}", "'vector<2xf32>'"),
    (f"vector.mask %on {{ arith.negf %v : {V} }} : {ON} -> {V}", "can be masked"),
    (f"vector.mask %on {{ {READ} : {T}, {A} }} : {ON} -> {A}", "'vector<2x4xi1>'"),
    (f"vector.constant_mask [5] : {ON}", "within its shape"),
    (f"vector.broadcast %a : {A} to {V}", "cannot broadcast"),
    (f"vector.extract %a[2] : {V} from {A}", "out of bounds"),
    (f"vector.shuffle %v, %v [8] : {V}, {V}", "within bounds"),
    (f"vector.shape_cast %a : {A} to {V}", "number of its elements"),
    (f"vector.transpose %a, [0, 0] : {A} to {A}", "permutation"),
    (f"vector.splat %x : {V}", "vector.broadcast"),
]


@pytest.mark.parametrize(("op", "message"), INVALID)
def test_an_invalid_op_is_reported_at_its_line(op, message):
    with pytest.raises(TenbufError, match=":2:") as caught:
        parse(f"func.func @f({ARGUMENTS}) {{\n{op}\nreturn }}")
    assert message in str(caught.value)


@pytest.mark.parametrize(("in_bounds", "index"), [("true", 3), ("false", 4), ("false", -1)])
def test_a_transfer_faults_out_of_the_bounds_that_it_vouches_for(in_bounds, index):
    text = f"""func.func @f(%t: {T}, %i: index, %x: f32) {{
      %v = {READ} {{in_bounds = [{in_bounds}]}} : {T}, {V}
      return
    }}"""
    with pytest.raises(MemoryFault, match="out of bounds"):
        tenbuf.run(text, "f", np.zeros((4, 6), "f4"), np.int64(index), np.float32(0))
