"""Arguments and results whose `bufferization.buffer_layout` permutes their axes."""

import random

import numpy as np
import pytest
from support.checking import CONTEXT, check_in_interpreter, parse
from support.mlir import mlir_opt, needs_mlir
from support.programs import Kind, program_from_seed

import tenbuf
from tenbuf.api import AffineMap
from tenbuf_func.ops.slots import update_slot_attributes

LAYOUT = "bufferization.buffer_layout"
OPTIONS = [{}, {"donate": True}, {"arena": True}]
ROTATED = "affine_map<(i, j, k) -> (k, i, j)>"


def corner(shape, layout=ROTATED):
    return f"""func.func @f(%t: tensor<{shape}xi32> {{{LAYOUT} = {layout}}}) -> i32 {{
      %c1 = arith.constant 1 : index
      %s = tensor.extract_slice %t[0, 1, 1] [2, 2, 2] [1, 1, 2] : tensor<{shape}xi32> to tensor<2x2x2xi32>
      %x = tensor.extract %s[%c1, %c1, %c1] : tensor<2x2x2xi32>
      %e = tensor.empty() : tensor<2x2x2xi32>
      %n = linalg.add ins(%s, %s : tensor<2x2x2xi32>, tensor<2x2x2xi32>)
                      outs(%e : tensor<2x2x2xi32>) -> tensor<2x2x2xi32>
      %y = tensor.extract %n[%c1, %c1, %c1] : tensor<2x2x2xi32>
      %r = arith.addi %x, %y : i32
      return %r : i32
    }}"""


def with_permutations(text, seed):
    """The program, with a random order of axes for most tensors in its signatures."""
    module, draw = parse(text), random.Random(seed)
    for function in module.functions():
        signature = function.attrs["function_type"]
        for key, types in (("arg_attrs", signature.inputs), ("res_attrs", signature.results)):
            ranks = {at: each.rank for at, each in enumerate(types) if each.is_tensor and each.ranked}
            layouts = {
                at: AffineMap.of_dims(rank, draw.sample(range(rank), rank))
                for at, rank in ranks.items()
                if rank > 1
            }
            update_slot_attributes(function, key, LAYOUT, layouts)
    return str(module)


@pytest.mark.parametrize("shape", ["2x3x4", "?x3x?", "?x?x?"])
def test_a_slice_is_a_view(shape):
    array = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    after = check_in_interpreter(corner(shape), array).after
    assert (after.results, after.copied) == ((3 * 23,), 0)
    assert f"memref<{shape}xi32, affine_map<(d0, d1, d2) -> (d2, d0, d1)>>" in str(
        tenbuf.bufferize(corner(shape), context=CONTEXT)
    )


@needs_mlir
def test_the_strides_are_those_of_normalize_memrefs():
    normalized = mlir_opt(str(tenbuf.bufferize(corner("2x3x4"))), "--normalize-memrefs")
    array = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    assert "%arg0: memref<4x2x3xi32>" in normalized
    assert tenbuf.run(normalized, "f", np.ascontiguousarray(array.transpose(2, 0, 1))) == (3 * 23,)


@pytest.mark.parametrize("layout", ["(i, j, k) -> (i, i, j)", "(i, j) -> (j, i)", "(i, j, k) -> (k, j)"])
def test_other_maps_are_refused(layout):
    with pytest.raises(tenbuf.BufferizeError, match="strided layout or a permutation of rank 3"):
        tenbuf.bufferize(corner("2x3x4", f"affine_map<{layout}>"), context=CONTEXT)


@needs_mlir
@pytest.mark.parametrize("kinds", [frozenset(), frozenset(Kind)], ids=["pure", "with memory"])
def test_random_programs(kinds):
    outputs = []
    for seed in range(24):
        program, options = program_from_seed(seed, kinds=kinds), OPTIONS[seed % len(OPTIONS)]
        text = with_permutations(program.text, seed)
        check_in_interpreter(text, *program.inputs, function="entry", traps=None, **options)
        outputs.append(str(tenbuf.bufferize(text, context=CONTEXT, **options)))
    assert sum("-> (d1, d0)>>" in each for each in outputs) > 5
    mlir_opt("\n// -----\n".join(outputs), "--split-input-file", "--allow-unregistered-dialect")
