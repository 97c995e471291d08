import numpy as np
import pytest

import tenbuf
from tenbuf.testing import assert_effects_hold, assert_keeps_values

CONTEXT = tenbuf.Context(["tenbuf_tm_tensor"])

# As torch-mlir exports `cache[:, position] = new`: one row of indices for each element.
CACHE_UPDATE = """
func.func @step(%cache: tensor<2x8xf32>, %new: tensor<2x1x1xf32>, %at: tensor<2x2xi64>) -> tensor<2x8xf32> {
  %r = "tm_tensor.scatter"(%new, %at, %cache)
      <{dimension_map = array<i64: 0, 1>, operandSegmentSizes = array<i32: 2, 1>, unique_indices = true}> ({
  ^bb0(%update: f32, %old: f32):
    "tm_tensor.yield"(%update) : (f32) -> ()
  }) : (tensor<2x1x1xf32>, tensor<2x2xi64>, tensor<2x8xf32>) -> tensor<2x8xf32>
  return %r : tensor<2x8xf32>
}
"""
CACHE_INPUTS = np.zeros((2, 8)), [[[1.0]], [[2.0]]], [[0, 5], [1, 5]]

ADD_ROWS = """
func.func @add(%t: tensor<?x3xf32>, %rows: tensor<?x3xf32>, %at: tensor<?x1xi32>) -> tensor<?x3xf32> {
  %r = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%rows, %at : tensor<?x3xf32>, tensor<?x1xi32>) outs(%t : tensor<?x3xf32>) {
  ^bb0(%update: f32, %old: f32):
    %sum = arith.addf %old, %update : f32
    tm_tensor.yield %sum : f32
  } -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}
"""


def parse(text):
    return tenbuf.parse(text, context=CONTEXT)


def test_it_puts_elements_at_their_indices():
    expected = np.zeros((2, 8))
    expected[:, 5] = 1, 2
    np.testing.assert_array_equal(tenbuf.run(parse(CACHE_UPDATE), "step", *CACHE_INPUTS)[0], expected)


def test_repeated_indices_accumulate():
    table, rows, at = np.ones((4, 3)), np.arange(9.0).reshape(3, 3), np.array([[2], [0], [2]])
    (result,) = tenbuf.run(tenbuf.bufferize(parse(ADD_ROWS)), "add", table, rows, at)
    np.add.at(table, at[:, 0], rows)
    np.testing.assert_array_equal(result, table)


@pytest.mark.parametrize(("donate", "size"), [([0], 0), ([], 64)])
def test_only_a_cache_that_is_kept_is_copied(donate, size):
    assert_keeps_values(
        parse(CACHE_UPDATE), "step", *CACHE_INPUTS, donate=donate, copied=size, allocated=size
    )


def test_updates_that_are_the_output_itself_are_read_from_a_copy():
    program = parse(ADD_ROWS.replace("ins(%rows", "ins(%t"))
    assert_keeps_values(program, donate=True, copied=96)


def test_it_lowers_to_stock_dialects():
    assert "tm_tensor" not in str(tenbuf.bufferize(parse(ADD_ROWS)))


def test_its_hooks_tell_the_truth():
    assert assert_effects_hold(parse(ADD_ROWS)) == {"tm_tensor.scatter"}


@pytest.mark.parametrize("generic", [False, True])
def test_it_reads_what_it_prints(generic):
    module = parse(ADD_ROWS)
    assert str(parse(module.text(generic=generic))) == str(module)


def test_an_index_out_of_bounds_is_a_fault():
    with pytest.raises(tenbuf.MemoryFault, match="out of bounds along axis 1"):
        tenbuf.run(parse(CACHE_UPDATE), "step", *CACHE_INPUTS[:2], [[0, 8], [1, 5]])


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("i64: 0, 1", "i64: 0", "as long as its dimension_map"),
        ("i64: 0, 1", "i64: 1, 1", "distinct axes"),
        ("2x2xi64", "3x2xi64", "one row of indices for each update"),
        ("2x2xi64", "2x2xf32", "signless integers"),
        ("%old: f32", "%old: i32", "type mismatch"),
    ],
)
def test_it_refuses_what_makes_no_sense(right, wrong, complaint):
    with pytest.raises(tenbuf.VerifyError, match=complaint):
        parse(CACHE_UPDATE.replace(right, wrong))
