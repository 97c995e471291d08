"""How many bytes the buffer forms of transfers copy."""

import pytest
from support.checking import check_in_interpreter

T, V = "tensor<8xf32>", "vector<8xf32>"
WRITE = "vector.transfer_write %v, %t[%c0]"
TYPES = f": {V}, {T}"


def function(body):
    return f"""func.func @f(%t: {T}, %x: f32, %i: index) -> {T} {{
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %v = vector.broadcast %x : f32 to {V}
      %on = vector.create_mask %c4 : vector<8xi1>
      %odd = arith.constant dense<[false, true, false, true, false, true, false, true]> : vector<8xi1>
      {body}
      return %r : {T}
    }}"""


@pytest.mark.parametrize(
    ("write", "copied"),
    [
        (f"{WRITE} {{in_bounds = [true]}} {TYPES}", 0),
        (f"{WRITE}, %on {{in_bounds = [true]}} {TYPES}", 32),
        (f"vector.mask %on {{ {WRITE} {{in_bounds = [true]}} {TYPES} }} : vector<8xi1> -> {T}", 32),
        (f"vector.mask %on {{ {WRITE}, %odd {TYPES} }} : vector<8xi1> -> {T}", 32),
        (f"vector.transfer_write %v, %t[%i] {TYPES}", 32),
    ],
)
def test_only_a_write_that_leaves_lanes_alone_needs_the_old_elements(write, copied):
    assert check_in_interpreter(function(f"%r = {write}")).after.copied == copied


@pytest.mark.parametrize(("start", "copies"), [("%c4", False), ("%i", True)])
def test_a_later_read_conflicts_only_if_it_overlaps(start, copies):
    half = "vector<4xf32>"
    text = function(f"""%h = vector.broadcast %x : f32 to {half}
      %w = vector.transfer_write %h, %t[%c0] {{in_bounds = [true]}} : {half}, {T}
      %pad = tensor.extract %w[%c0] : {T}  // so that the read cannot move ahead of the write
      %old = vector.transfer_read %t[{start}], %pad {{in_bounds = [true]}} : {T}, {half}
      %new = arith.negf %old : {half}
      %r = vector.transfer_write %new, %w[%c4] {{in_bounds = [true]}} : {half}, {T}""")
    assert bool(check_in_interpreter(text, donate=True).after.copied) == copies
