"""Shape computations give the same before and after they become index arithmetic."""

import numpy as np
import pytest
from support.checking import check_in_interpreter

import tenbuf

E, S = "tensor<?xindex>", "!shape.shape"
# %a has the shape [2, 1, 3], and %b has [4, 3].
BODIES = {
    "broadcast": (f"%s = shape.broadcast %sa, %sb : {S}, {S} -> {S}", [2, 4, 3]),
    "concat": (f"%s = shape.concat %sa, %sb : {S}, {S} -> {S}", [2, 1, 3, 4, 3]),
    "any": (f"%s = shape.any %sb, %sb : {S}, {S} -> {S}", [4, 3]),
    "max": (f"%c = shape.const_shape [1, 5] : {S}  %s = shape.max %sb, %c : {S}, {S} -> {S}", [4, 5]),
    "head": (f'%s, %t = "shape.split_at"(%sa, %i) : ({S}, index) -> ({S}, {S})', [2]),
    "tail": (
        f'%m = arith.constant -2 : index  %h, %s = "shape.split_at"(%sa, %m) : ({S}, index) -> ({S}, {S})',
        [1, 3],
    ),
    "sizes": (
        f"""%n = shape.num_elements %sa : {S} -> !shape.size  %rank = shape.rank %sb : {S} -> !shape.size
        %e = shape.get_extent %sb, %i : {S}, index -> !shape.size  %five = shape.const_size 5
        %q = shape.div %five, %rank : !shape.size, !shape.size -> !shape.size
        %sum = shape.add %e, %five : !shape.size, !shape.size -> !shape.size
        %s = shape.from_extents %n, %q, %sum : !shape.size, !shape.size, !shape.size""",
        [6, 2, 8],
    ),
    "tests": (
        f"""%p = shape.is_broadcastable %sa, %sb : {S}, {S}  %q = shape.shape_eq %sa, %sb : {S}, {S}
        %c = shape.const_shape [4, 3] : {S}  %u = shape.shape_eq %sb, %c, %sb : {S}, {S}, {S}
        %d = shape.const_shape [2] : {S}  %v = shape.is_broadcastable %sb, %d : {S}, {S}
        %bits = tensor.from_elements %p, %q, %u, %v : tensor<4xi1>
        %ints = arith.extui %bits : tensor<4xi1> to tensor<4xi32>
        %s = shape.value_as_shape %ints : tensor<4xi32> -> {S}""",
        [1, 0, 1, 0],
    ),
    "reduce": (
        f"""%ea = shape.to_extent_tensor %sa : {S} -> {E}
        %total = shape.reduce(%ea, %i) : {E} -> index {{
        ^bb0(%axis: index, %size: index, %sum: index):
          %next = shape.add %sum, %size : index, index -> index
          shape.yield %next : index
        }}
        %s = shape.from_extents %total : index""",
        [7],
    ),
    "with_shape": (
        f"""%w = shape.with_shape %a, %sa : TYPE_A, {S}  %v = shape.value_of %w : TYPE_A
        %s = shape.shape_of %v : TYPE_A -> {S}""",
        [2, 1, 3],
    ),
}
RANKS = {
    "ranked": ("tensor<?x1x?xf32>", "tensor<4x?xf32>"),
    "unranked": ("tensor<*xf32>", "tensor<*xf32>"),
    "mixed": ("tensor<?x?x?xf32>", "tensor<*xf32>"),
}


@pytest.mark.parametrize("types", RANKS.values(), ids=RANKS)
@pytest.mark.parametrize(("body", "expected"), BODIES.values(), ids=BODIES)
def test_extents(body, expected, types):
    text = f"""func.func @f(%a: TYPE_A, %b: TYPE_B, %i: index) -> {E} {{
      %sa = shape.shape_of %a : TYPE_A -> {S}
      %sb = shape.shape_of %b : TYPE_B -> {S}
      {body}
      %r = shape.to_extent_tensor %s : {S} -> {E}
      return %r : {E}
    }}""".replace("TYPE_A", types[0]).replace("TYPE_B", types[1])
    agreement = check_in_interpreter(text, np.zeros((2, 1, 3)), np.zeros((4, 3)), 1)
    assert agreement.after.results[0].tolist() == expected
    assert "shape." not in str(tenbuf.bufferize(text)).replace("_shape.", "")


def test_a_shape_that_other_ops_use_keeps_its_type():
    text = f"""func.func private @same(%s: {S}) -> {S} {{ return %s : {S} }}
    func.func @f(%a: tensor<*xf32>) -> {E} {{
      %s = shape.shape_of %a : tensor<*xf32> -> {S}
      %t = call @same(%s) : ({S}) -> {S}
      %r = shape.to_extent_tensor %t : {S} -> {E}
      return %r : {E}
    }}"""
    assert check_in_interpreter(text, np.zeros((2, 5))).after.results[0].tolist() == [2, 5]


@pytest.mark.parametrize("constraint", ["cstr_eq", "cstr_broadcastable"])
@pytest.mark.parametrize("length", [3, 4])
def test_a_sum_under_a_constraint(constraint, length):
    text = f"""!t = tensor<?xf32>
    func.func @f(%a: !t, %b: !t) -> !t {{
      %sa = shape.shape_of %a : !t -> tensor<1xindex>
      %sb = shape.shape_of %b : !t -> tensor<1xindex>
      %w = shape.{constraint} %sa, %sb : tensor<1xindex>, tensor<1xindex>
      %r = shape.assuming %w -> (!t) {{
        %sum = linalg.add ins(%a, %b : !t, !t) outs(%a : !t) -> !t
        shape.assuming_yield %sum : !t
      }}
      return %r : !t
    }}"""
    after = check_in_interpreter(text, np.ones(3), np.ones(length), donate=[0], traps=length != 3).after
    assert (after.allocated, after.copied) == (0, 0)
