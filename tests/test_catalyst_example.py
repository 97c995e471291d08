"""examples/catalyst.py, on a small program, with made-up meanings that touch every buffer."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.mlir import mlir_opt, needs_mlir
from support.plugins import plugin

import tenbuf
from tenbuf.api import memory
from tenbuf.testing import assert_keeps_values

EXAMPLE = Path(__file__).parents[1] / "examples" / "catalyst.py"
PROGRAM = """func.func @f(%angles: tensor<2xf64>) -> (tensor<2xf64>, tensor<2xf64>, tensor<2xf64>) {
  %own = memref.alloc() : memref<2xf64>
  %one = arith.constant 1.0 : f64
  linalg.fill ins(%one : f64) outs(%own : memref<2xf64>)
  %ones = bufferization.to_tensor %own restrict : memref<2xf64> to tensor<2xf64>
  %weights = arith.addf %ones, %angles : tensor<2xf64>
  %obs = "quantum.hamiltonian"(%weights) : (tensor<2xf64>) -> !quantum.obs
  %p = "quantum.probs"(%obs) <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (!quantum.obs) -> tensor<2xf64>
  "quantum.device_release"() : () -> ()
  %g = "gradient.backprop"(%angles, %p) <{callee = @energy, operandSegmentSizes = array<i32: 1, 0, 0, 1>,
      resultSegmentSizes = array<i32: 0, 1>}> : (tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
  %r:2 = "gradient.backprop"(%g, %p) <{callee = @energy, operandSegmentSizes = array<i32: 1, 0, 0, 1>,
      resultSegmentSizes = array<i32: 1, 1>}>
      : (tensor<2xf64>, tensor<2xf64>) -> (tensor<2xf64>, tensor<2xf64>)
  return %g, %r#0, %r#1 : tensor<2xf64>, tensor<2xf64>, tensor<2xf64>
}
func.func private @energy(%t: tensor<2xf64>) -> tensor<2xf64> {
  return %t : tensor<2xf64>
}"""


def probs(op, args, machine):
    if op.results:
        return [args[0] / 2]
    args[1].write()[...] = args[0] / 2
    return []


def backprop(op, args, machine):
    value, gradient = memory.elements(args[0]) + 1, memory.elements(args[0]) * memory.elements(args[-1])
    if op.results:
        return [value, gradient][-len(op.results) :]
    for buffer, contents in zip(args[1:], (gradient, value, np.nan), strict=True):
        buffer.write()[...] = contents
    return []


@pytest.fixture
def context():
    meanings = {
        "quantum.hamiltonian": lambda op, args, machine: [memory.elements(args[0]).copy()],
        "quantum.probs": probs,
        "quantum.device_release": lambda op, args, machine: [],
        "gradient.backprop": backprop,
    }
    simulator = plugin(meanings={name: SimpleNamespace(evaluate=each) for name, each in meanings.items()})
    return tenbuf.Context([str(EXAMPLE), simulator])


def test_values_are_kept_and_nothing_leaks(context):
    agreement = assert_keeps_values(PROGRAM, context=context, free_input_allocations=True)
    assert agreement.before.leaks and not agreement.after.leaks


def test_a_tensor_shows_the_stores_that_follow_its_to_tensor(context):
    lines = PROGRAM.splitlines()
    early = "\n".join([*lines[:3], lines[4], lines[3], *lines[5:]])
    angles = np.array([0.5, 2.0])
    results = tenbuf.run(tenbuf.bufferize(early, context=context, free_input_allocations=True), "f", angles)
    assert np.array_equal(
        results, tenbuf.execute(PROGRAM, "f", angles, context=context, allow_leaks=True).results
    )


@needs_mlir
def test_mlir_verifies_the_output():
    text = str(tenbuf.bufferize(PROGRAM, context=tenbuf.Context([str(EXAMPLE)])))
    verified = mlir_opt(text, "--allow-unregistered-dialect")
    assert "tensor<" not in verified
    assert verified.count("array<i32: 1, 1, 1, 1>, resultSegmentSizes = array<i32: 0, 0>") == 2
