"""The sweep lets go of a tensor after its last use. That saves memory, and changes no decision."""

import pytest
from support.checking import parse
from support.programs import Kind, program_from_seed

import tenbuf
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import run_steps
from tenbuf.bufferization.run import Run

# %u may be %t, whose last use is in the region. So the write to %s must not be in place.
CAPTURED = """
func.func @f(%x: f32, %i: index) -> (f32, tensor<4xf32>) {
  %s = tensor.splat %x : tensor<4xf32>
  %t = tensor.extract_slice %s[0] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %u = "other.region"() ({
    "other.use"(%t) : (tensor<2xf32>) -> ()
    "other.end"() : () -> ()
  }) : () -> tensor<2xf32>
  %r = tensor.insert %x into %s[%i] : tensor<4xf32>
  %y = "other.read"(%u) : (tensor<2xf32>) -> f32
  return %y, %r : f32, tensor<4xf32>
}"""


def bufferized(text, keeps_places, **options):
    run = Run(parse(text), Options(**options))
    run.keeps_places = keeps_places
    run_steps(run)
    return str(run.module)


@pytest.mark.parametrize("seed", range(6))
def test_the_output_is_the_same_if_all_places_are_kept(seed):
    text = program_from_seed(seed, kinds=set(Kind) if seed % 2 else frozenset()).text
    assert bufferized(text, False) == bufferized(text, True)


def test_an_unknown_op_may_return_what_dies_in_its_region():
    output = bufferized(CAPTURED, False, allow_unknown_ops=True)
    assert "memref.copy" in output
    assert output == bufferized(CAPTURED, True, allow_unknown_ops=True)


@pytest.mark.parametrize(("size", "sizes", "allocations"), [("4", "", 0), ("?", "%n", 1)])
def test_an_empty_tensor_whose_user_takes_an_input_gets_no_buffer(size, sizes, allocations):
    """One with dynamic sizes does, since a user may ask it for those. It is erased later."""
    type_ = f"tensor<{size}xf32>"
    text = f"""func.func @f(%t: {type_} {{bufferization.writable = true}}, %n: index) -> {type_} {{
      %e = tensor.empty({sizes}) : {type_}
      %r = linalg.exp ins(%t : {type_}) outs(%e : {type_}) -> {type_}
      return %r : {type_}
    }}"""
    dumps = {}
    tenbuf.bufferize(text, after_step=lambda step, module: dumps.update({step: str(module)}))
    assert dumps["rewrite"].count("memref.alloc") == allocations
    assert "tensor." not in dumps["rewrite"]
