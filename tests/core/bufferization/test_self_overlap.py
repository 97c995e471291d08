"""A view whose elements may share memory is never written in place, wherever it comes from."""

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

import tenbuf

T, M, S = "tensor<4xf32>", "memref<4xf32>", "memref<4xf32, strided<[?]>>"
SLICE = f"tensor.extract_slice %n[1] [4] [%stride] : {T} to {T}"
NEGATED = f"""%e = tensor.empty() : {T}
  %n = linalg.negf ins(%a : {T}) outs(%e : {T}) -> {T}"""
FILLED = f"""%m = memref.alloca() : {M}
  bufferization.materialize_in_destination %n in writable %m : ({T}, {M}) -> ()"""
SUBVIEW = f"memref.subview %m[0] [4] [%stride] : {M} to {S}"
HELPERS = f"""
func.func private @repeat(%a: {T}, %stride: index) -> {T} {{
  {NEGATED}
  %s = {SLICE}
  return %s : {T}
}}
func.func private @view(%n: {T}, %stride: index) -> {T} {{
  %s = {SLICE}
  return %s : {T}
}}
func.func private @recur(%a: {T}, %stride: index, %again: i1) -> {T} {{
  %r = scf.if %again -> {T} {{
    %no = arith.constant false
    %inner = func.call @recur(%a, %stride, %no) : ({T}, index, i1) -> {T}
    scf.yield %inner : {T}
  }} else {{
    %last = func.call @repeat(%a, %stride) : ({T}, index) -> {T}
    scf.yield %last : {T}
  }}
  return %r : {T}
}}
func.func private @set(%t: {T}, %x: f32) -> {T} {{
  %c0 = arith.constant 0 : index
  %r = tensor.insert %x into %t[%c0] : {T}
  return %r : {T}
}}
func.func private @subview(%m: {M}, %stride: index) -> {S} {{
  %v = {SUBVIEW}
  return %v : {S}
}}
func.func private @set_in(%v: {S}, %x: f32) -> {T} {{
  %c0 = arith.constant 0 : index
  %t = bufferization.to_tensor %v restrict writable : {S} to {T}
  %r = tensor.insert %x into %t[%c0] : {T}
  return %r : {T}
}}
"""
BRIDGE = f"%s = bufferization.to_tensor %v restrict writable : {S} to {T}"
# Each defines %s, which is then written.
SOURCES = {
    "slice": f"%s = {SLICE}",
    "view of a slice": f"%v = {SLICE}\n%s = tensor.extract_slice %v[3] [4] [-1] : {T} to {T}",
    "new result": f"%s = func.call @repeat(%a, %stride) : ({T}, index) -> {T}",
    "view as a result": f"%s = func.call @view(%n, %stride) : ({T}, index) -> {T}",
    "recursive result": f"%s = func.call @recur(%a, %stride, %yes) : ({T}, index, i1) -> {T}",
    "argument": f"%v = {SLICE}\n%s = func.call @set(%v, %x) : ({T}, f32) -> {T}",
    "select": f"%v = {SLICE}\n%s = arith.select %yes, %v, %n : {T}",
    "loop": f"""%s = scf.for %i = %c0 to %c2 step %c2 iter_args(%t = %n) -> {T} {{
      %v = tensor.extract_slice %t[1] [4] [%stride] : {T} to {T}
      scf.yield %v : {T} }}""",
    "insert that does not run": f"""%s = {SLICE}
      scf.if %yes {{}} else {{
        %u = tensor.insert_slice %a into %a[0] [4] [%stride] : {T} into {T}
        %w = tensor.extract %u[%c2] : {T}
        vector.print %w : f32 }}""",
    "insert of one element": f"""%v = {SLICE}
      %one = tensor.splat %x : tensor<1xf32>
      %s = tensor.insert_slice %one into %v[0] [1] [%stride] : tensor<1xf32> into {T}""",
    "stride that wraps to 0": f"""%big = arith.constant {2**62} : index
      %c4 = arith.constant 4 : index
      %least = arith.maxsi %stride, %c4 : index
      %step = arith.muli %least, %big : index
      %s = tensor.extract_slice %n[1] [4] [%step] : {T} to {T}""",
    "subview": f"{FILLED}\n%v = {SUBVIEW}\n{BRIDGE}",
    "reinterpret_cast": f"""{FILLED}
      %v = memref.reinterpret_cast %m to offset: [0], sizes: [4], strides: [%stride] : {M} to {S}
      {BRIDGE}""",
    "static stride under a cast": f"""{FILLED}
      %z = memref.reinterpret_cast %m to offset: [0], sizes: [4], strides: [0]
        : {M} to memref<4xf32, strided<[0]>>
      %v = memref.cast %z : memref<4xf32, strided<[0]>> to {S}
      {BRIDGE}""",
    "sliding windows": f"""{FILLED}
      %v = memref.reinterpret_cast %m to offset: [0], sizes: [2, 2], strides: [1, 1]
        : {M} to memref<2x2xf32, strided<[1, 1]>>
      %t = bufferization.to_tensor %v restrict writable : memref<2x2xf32, strided<[1, 1]>> to tensor<2x2xf32>
      %c1 = arith.constant 1 : index
      %u = tensor.insert %x into %t[%c0, %c1] : tensor<2x2xf32>
      %w = tensor.extract %u[%c1, %c0] : tensor<2x2xf32>
      %s = tensor.splat %w : {T}""",
    "subview from a branch": f"""{FILLED}
      %z = {SUBVIEW}
      %plain = memref.cast %m : {M} to {S}
      %v = scf.if %yes -> {S} {{ scf.yield %z : {S} }} else {{ scf.yield %plain : {S} }}
      {BRIDGE}""",
    "subview from a call": f"{FILLED}\n%v = func.call @subview(%m, %stride) : ({M}, index) -> {S}\n{BRIDGE}",
    "subview as an argument": f"{FILLED}\n%v = {SUBVIEW}\n%s = func.call @set_in(%v, %x) : ({S}, f32) -> {T}",
}


def program(source):
    return f"""func.func @entry(%a: {T}, %stride: index, %x: f32, %yes: i1) -> {T} {{
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      {NEGATED}
      {source}
      %r = tensor.insert %x into %s[%c2] : {T}
      return %r : {T}
    }}{HELPERS}"""


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"arena": True, "donate": True}], ids=str)
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_one_element_changes(source, options):
    inputs = np.float32([1, 2, 3, 4]), np.int64(0), np.float32(9), np.bool_(True)
    check_in_interpreter(program(source), *inputs, function="entry", **options)


def test_a_tile_that_goes_back_by_the_same_stride_is_updated_in_place():
    text = f"""func.func @entry(%t: tensor<8xf32> {{bufferization.writable = true}}, %stride: index)
        -> tensor<8xf32> {{
      %s = tensor.extract_slice %t[0] [4] [%stride] : tensor<8xf32> to {T}
      %n = linalg.negf ins(%s : {T}) outs(%s : {T}) -> {T}
      %r = tensor.insert_slice %n into %t[0] [4] [%stride] : {T} into tensor<8xf32>
      return %r : tensor<8xf32>
    }}"""
    assert check_in_interpreter(text, np.arange(8, dtype="f4"), np.int64(2)).after.allocated == 0


def setter(argument, source=""):
    return f"""func.func @entry({argument}, %x: f32, %i: index) -> f32 {{
      {source}
      %u = tensor.insert %x into %t[%i, %i] : tensor<3x2xf32>
      %c1 = arith.constant 1 : index
      %w = tensor.extract %u[%c1, %i] : tensor<3x2xf32>
      return %w : f32
    }}"""


def is_copied(text):
    return "memref.copy" in str(tenbuf.bufferize(parse(text)))


LAYOUTS = {
    "strided<[0, 1]>": True,
    "strided<[1, 1]>": True,
    "strided<[-1, 2]>": True,
    "strided<[?, 0]>": True,
    "affine_map<(i, j) -> (i + j)>": True,
    "strided<[1, 3]>": False,
    "strided<[2, 3]>": False,
    "strided<[?, ?], offset: ?>": False,
}


@pytest.mark.parametrize(("layout", "overlaps"), LAYOUTS.items())
def test_layout_of_a_donated_argument(layout, overlaps):
    marks = f"bufferization.writable = true, bufferization.buffer_layout = {layout}"
    assert is_copied(setter(f"%t: tensor<3x2xf32> {{{marks}}}")) == overlaps


@pytest.mark.parametrize(
    ("layout", "overlaps"),
    [
        *LAYOUTS.items(),
        ("affine_map<(i, j) -> (i floordiv 2, j)>", True),
        ("affine_map<(i, j) -> (i floordiv 2, j, i mod 2)>", False),
    ],
)
def test_layout_of_a_writable_memref(layout, overlaps):
    type_ = f"memref<3x2xf32, {layout}>"
    bridge = f"%t = bufferization.to_tensor %m restrict writable : {type_} to tensor<3x2xf32>"
    assert is_copied(setter(f"%m: {type_}", bridge)) == overlaps


@pytest.mark.parametrize(("layout", "overlaps"), {**LAYOUTS, "strided<[?, ?], offset: ?>": True}.items())
def test_layout_of_a_declared_result(layout, overlaps):
    declaration = f"func.func private @get() -> (tensor<3x2xf32> {{bufferization.buffer_layout = {layout}}})"
    call = "%t = func.call @get() : () -> tensor<3x2xf32>"
    assert is_copied(setter("%unused: i1", call) + declaration) == overlaps


@pytest.mark.parametrize(("strides", "overlaps"), [("%n, 1", False), ("1, %k", False), ("%k, 1", True)])
def test_run_time_strides_of_a_reinterpret_cast(strides, overlaps):
    type_ = "memref<?x?xf32, strided<[?, ?]>>"
    bridge = f"""%v = memref.reinterpret_cast %m to offset: [0], sizes: [%k, %n], strides: [{strides}]
        : memref<?xf32> to {type_}
      %any = bufferization.to_tensor %v restrict writable : {type_} to tensor<?x?xf32>
      %t = tensor.cast %any : tensor<?x?xf32> to tensor<3x2xf32>"""
    assert is_copied(setter("%m: memref<?xf32>, %k: index, %n: index", bridge)) == overlaps


ZERO = "bufferization.buffer_layout = strided<[0]>"
NO_ROOM = {
    "to_buffer": f"""func.func @entry(%t: {T}, %i: index) -> f32 {{
      %m = bufferization.to_buffer %t read_only : {T} to memref<4xf32, strided<[0]>>
      %w = memref.load %m[%i] : memref<4xf32, strided<[0]>>
      return %w : f32 }}""",
    "result": f"func.func @entry(%t: {T}) -> ({T} {{{ZERO}}}) {{\n return %t : {T} }}",
    "argument": f"""func.func @entry(%t: {T}) {{
      func.call @look(%t) : ({T}) -> ()
      return }}
      func.func private @look({T} {{{ZERO}, bufferization.access = "read"}})""",
    "written argument": f"""func.func @entry(%t: {T} {{{ZERO}, bufferization.writable = true}}) {{
      func.call @change(%t) : ({T}) -> ()
      return }}
      func.func private @change({T} {{{ZERO}}})""",
}


@pytest.mark.parametrize("text", NO_ROOM.values(), ids=NO_ROOM)
def test_a_layout_that_cannot_hold_the_tensor_is_refused(text):
    with pytest.raises(tenbuf.BufferizeError, match="several elements one address") as error:
        tenbuf.bufferize(parse(text))
    assert error.value.location.line == 2
