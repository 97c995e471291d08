"""tenbuf under the real xDSL."""

import subprocess
import sysconfig
from pathlib import Path

import pytest
from support import ROOT
from support.checking import parse
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException

import tenbuf
from tenbuf.xdsl import BufferizePass

SCRIPTS = Path(sysconfig.get_path("scripts"))
TILED = (ROOT / "examples" / "tiled-matmul.mlir").read_text()


def xdsl_opt(pipeline):
    done = subprocess.run([SCRIPTS / "xdsl-opt", "-p", pipeline], input=TILED, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "tensor<" not in done.stdout
    return parse(done.stdout)


def read(text):
    context = Context(allow_unregistered=True)
    for name, load in get_all_dialects().items():
        context.register_dialect(name, load)
    return context, Parser(context, text).parse_module()


def test_the_pass_is_found_and_keeps_the_values():
    agreement = tenbuf.check(TILED, against=xdsl_opt("tenbuf-bufferize{donate=2}"), strict=True, donate=[2])
    assert (agreement.compared, agreement.after.allocated, agreement.after.copied) == (64, 0, 0)


def test_tenbuf_opt_stands_in_for_mlir_opt():
    arguments = '"--one-shot-bufferize=bufferize-function-boundaries","--mlir-print-op-generic"'
    bufferized = xdsl_opt(f'mlir-opt{{executable="{SCRIPTS / "tenbuf-opt"}" arguments={arguments}}}')
    assert tenbuf.check(TILED, against=bufferized).compared == 64


UNKNOWN = """func.func @f(%t: tensor<8xf32>) -> tensor<4xf32> {
  %part = tensor.extract_slice %t[1] [4] [2] : tensor<8xf32> to tensor<4xf32>
  %r = "other.op"(%part) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}"""


def test_a_failure_is_a_diagnostic_and_changes_nothing():
    context, module = read(UNKNOWN)
    before = str(module)
    with pytest.raises(DiagnosticException, match=r"no plugin bufferizes 'other\.op'"):
        BufferizePass().apply(context, module)
    assert str(module) == before


def test_an_unknown_op_may_stay_on_tensors():
    context, module = read(UNKNOWN)
    BufferizePass(allow_unknown_ops=True).apply(context, module)
    assert {"bufferization.to_tensor", "bufferization.to_buffer"} < {op.name for op in module.walk()}


def test_ownership_that_depends_on_the_path():
    text = """func.func @f(%t: tensor<4xf32>, %c: i1, %x: f32, %i: index) -> f32 {
      %r = scf.if %c -> (tensor<4xf32>) {
        %u = tensor.insert %x into %t[%i] : tensor<4xf32>
        scf.yield %u : tensor<4xf32>
      } else {
        scf.yield %t : tensor<4xf32>
      }
      %e = tensor.extract %r[%i] : tensor<4xf32>
      return %e : f32
    }"""
    context, module = read(text)
    BufferizePass().apply(context, module)
    for condition in (0, 1):
        assert tenbuf.check(
            text, "f", [1, 2, 3, 4], condition, 9, 1, against=str(module), strict=True
        ).compared


RESOURCE = """func.func @f(%t: tensor<2xi32>) -> tensor<2xi32> {
  %w = arith.constant dense_resource<weights> : tensor<2xi32>
  %r = linalg.add ins(%t, %w : tensor<2xi32>, tensor<2xi32>) outs(%t : tensor<2xi32>) -> tensor<2xi32>
  return %r : tensor<2xi32>
}
{-# dialect_resources: { builtin: { weights: "0x040000000700000009000000" } } #-}
"""


def test_weights_in_resources_reach_the_globals():
    context, module = read(RESOURCE)
    BufferizePass().apply(context, module)
    assert tenbuf.run(str(module), "f", [1, 2])[0].tolist() == [8, 11]
