"""Values are computed, joined and shifted where they end up, unless the program could tell."""

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse
from support.mlir import mlir_opt, needs_mlir

import tenbuf

DONATED = "{bufferization.writable = true}"
T = "tensor<8xf32>"
M = "memref<8xf32>"


def unary(result, source, type_=T, op="negf", sizes=""):
    return f"""{result}_e = tensor.empty({sizes}) : {type_}
    {result} = linalg.{op} ins({source} : {type_}) outs({result}_e : {type_}) -> {type_}"""


def materialize(value, memref, flags="restrict", types=f"{T}, {M}"):
    return f"bufferization.materialize_in_destination {value} in {flags} writable {memref} : ({types}) -> ()"


def measured(text, *arrays, **options):
    after = check_in_interpreter(text, *arrays, function="f", **options).after
    return after.peak, after.copied


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_product_activation_and_pad_take_one_buffer():
    text = f"""func.func @f(%a: tensor<4x2xf32>, %b: tensor<2x4xf32>) -> tensor<6x6xf32> {{
    %zero = arith.constant 0.0 : f32
    %e = tensor.empty() : tensor<4x4xf32>
    %z = linalg.fill ins(%zero : f32) outs(%e : tensor<4x4xf32>) -> tensor<4x4xf32>
    %m = linalg.matmul ins(%a, %b : tensor<4x2xf32>, tensor<2x4xf32>) outs(%z : tensor<4x4xf32>)
      -> tensor<4x4xf32>
    {unary("%u", "%m", "tensor<4x4xf32>")}
    {unary("%v", "%u", "tensor<4x4xf32>", "abs")}
    %p = tensor.pad %v low[1, 1] high[1, 1] {{
    ^bb0(%i: index, %j: index):
      tensor.yield %zero : f32
    }} : tensor<4x4xf32> to tensor<6x6xf32>
    return %p : tensor<6x6xf32> }}"""
    assert measured(text) == (144, 0)


def test_donated_argument_is_unchanged_when_an_assertion_fails():
    text = f"""func.func @f(%t: tensor<16xf32> {DONATED}, %a: {T}, %c: i1) -> tensor<16xf32> {{
    {unary("%u", "%a")}
    {unary("%v", "%u")}
    cf.assert %c, "no"
    %r = tensor.insert_slice %v into %t[2] [8] [1] : {T} into tensor<16xf32>
    return %r : tensor<16xf32> }}"""
    check_in_interpreter(text, ramp(16), ramp(8), np.array(False), traps=True)
    assert measured(text, ramp(16), ramp(8), np.array(True))[1] == 0


@pytest.mark.parametrize(
    "stop", ["%d = arith.divui %n, %n : i1", 'cf.assert %n, "no"\n%d = arith.ori %n, %n : i1']
)
@pytest.mark.parametrize(
    "write",
    [materialize("%v", "%m"), f"bufferization.materialize_in_destination %v in %t : ({T}, {T}) -> {T}"],
)
def test_memref_is_unchanged_when_the_program_stops(stop, write):
    text = f"""func.func @f(%m: {M}, %a: {T}, %n: i1) -> i1 {{
    %t = bufferization.to_tensor %m restrict writable : {M} to {T}
    {unary("%v", "%a")}
    {stop}
    {write}
    return %d : i1 }}"""
    check_in_interpreter(text, ramp(8), ramp(8), np.array(False), traps=True)


@pytest.mark.parametrize(
    ("before", "after", "copied"),
    [
        ("", "", 0),
        ("memref.store %x, %in[%i] : " + M, "", 0),
        ("", f"%seen = memref.load %out[%i] : {M}\nmemref.store %seen, %in[%i] : {M}", 0),
        (f"%seen = memref.load %out[%i] : {M}\nmemref.store %seen, %in[%i] : {M}", "", 32),
        ("", "memref.store %x, %out[%i] : " + M, 32),
    ],
)
def test_value_is_computed_in_its_memref_unless_that_shows(before, after, copied):
    text = f"""func.func @f(%in: {M}, %out: {M}, %x: f32) -> f32 {{
    %i = arith.constant 3 : index
    %t = bufferization.to_tensor %in restrict : {M} to {T}
    {unary("%v", "%t")}
    {before}
    {materialize("%v", "%out")}
    {after}
    %y = tensor.extract %v[%i] : {T}
    return %y : f32 }}"""
    assert measured(text) == (copied, copied)


@pytest.mark.parametrize(("second", "is_free"), [("%n", True), ("%m", False)])
def test_restrict_is_not_trusted_against_a_call(second, is_free):
    text = f"""func.func private @g(%in: {M}, %a: {M}, %b: {M}) {{
    %t = bufferization.to_tensor %in restrict : {M} to {T}
    {unary("%u", "%t")}
    {materialize("%u", "%a")}
    {unary("%v", "%t", op="square")}
    {materialize("%v", "%b")}
    return }}
    func.func @f(%m: {M}, %n: {M}, %o: {M}) {{
    func.call @g(%m, {second}, %o) : ({M}, {M}, {M}) -> ()
    return }}"""
    assert (measured(text) == (0, 0)) is is_free


def test_dynamic_value_is_computed_in_its_memref():
    text = f"""func.func @f(%a: tensor<?xf32>, %out: memref<?xf32>) {{
    %c0 = arith.constant 0 : index
    %n = tensor.dim %a, %c0 : tensor<?xf32>
    {unary("%v", "%a", "tensor<?xf32>", sizes="%n")}
    {materialize("%v", "%out", types="tensor<?xf32>, memref<?xf32>")}
    return }}"""
    assert measured(text, ramp(5), ramp(5)) == (0, 0)


def test_reshaped_value_is_computed_in_its_memref():
    text = f"""func.func @f(%a: tensor<2x4xf32>, %out: {M}) {{
    {unary("%v", "%a", "tensor<2x4xf32>")}
    %flat = tensor.collapse_shape %v [[0, 1]] : tensor<2x4xf32> into {T}
    {materialize("%flat", "%out")}
    return }}"""
    assert measured(text) == (0, 0)


def test_rows_are_computed_in_a_memref_in_a_loop():
    row = "memref<8xf32, strided<[1], offset: ?>>"
    text = f"""func.func @f(%a: {T}, %out: memref<4x8xf32>) {{
    affine.for %i = 0 to 4 {{
      %in = tensor.extract_slice %a[0] [8] [1] : {T} to {T}
      {unary("%v", "%in")}
      %row = memref.subview %out[%i, 0] [1, 8] [1, 1] : memref<4x8xf32> to {row}
      {materialize("%v", "%row", types=f"{T}, {row}")}
    }}
    return }}"""
    assert measured(text) == (0, 0)


@pytest.mark.parametrize(("old", "new"), [(0, 1), (1, 0), (0, 3), (4, 1)])
@pytest.mark.parametrize("size", ["7", "%n"])
def test_window_shifts_with_no_second_buffer(old, new, size):
    part = "tensor<7x2xf32>" if size == "7" else "tensor<?x2xf32>"
    text = f"""func.func @f(%t: tensor<12x2xf32> {DONATED}, %n: index) -> tensor<12x2xf32> {{
    %kept = tensor.extract_slice %t[{old}, 0] [{size}, 2] [1, 1] : tensor<12x2xf32> to {part}
    %r = tensor.insert_slice %kept into %t[{new}, 0] [{size}, 2] [1, 1] : {part} into tensor<12x2xf32>
    return %r : tensor<12x2xf32> }}"""
    assert measured(text, ramp(12, 2), np.array(7)) == (0, 56)


def test_history_shifts_through_a_concat():
    text = f"""func.func @f(%t: {T} {DONATED}, %new: tensor<2xf32>) -> {T} {{
    %kept = tensor.extract_slice %t[2] [6] [1] : {T} to tensor<6xf32>
    %r = tensor.concat dim(0) %kept, %new : (tensor<6xf32>, tensor<2xf32>) -> {T}
    return %r : {T} }}"""
    assert measured(text) == (0, 32)


@needs_mlir
def test_empty_part_at_the_end_of_a_rejoined_tensor():
    text = f"""func.func @f(%t: {T} {DONATED}, %new: tensor<2xf32>, %none: tensor<0xf32>) -> {T} {{
    %kept = tensor.extract_slice %t[2] [6] [1] : {T} to tensor<6xf32>
    %r = tensor.concat dim(0) %kept, %new, %none : (tensor<6xf32>, tensor<2xf32>, tensor<0xf32>) -> {T}
    return %r : {T} }}"""
    assert measured(text) == (0, 32)
    mlir_opt(str(tenbuf.bufferize(parse(text))))


def test_cache_is_split_and_stacked_in_place():
    text = f"""func.func @f(%t: tensor<2x8xf32> {DONATED}, %x: f32) -> tensor<2x8xf32> {{
    %i = arith.constant 3 : index
    %keys = tensor.extract_slice %t[0, 0] [1, 8] [1, 1] : tensor<2x8xf32> to {T}
    %values = tensor.extract_slice %t[1, 0] [1, 8] [1, 1] : tensor<2x8xf32> to {T}
    %k = tensor.insert %x into %keys[%i] : {T}
    %v = tensor.insert %x into %values[%i] : {T}
    %k1 = tensor.expand_shape %k [[0, 1]] output_shape [1, 8] : {T} into tensor<1x8xf32>
    %v1 = tensor.expand_shape %v [[0, 1]] output_shape [1, 8] : {T} into tensor<1x8xf32>
    %r = tensor.concat dim(0) %k1, %v1 : (tensor<1x8xf32>, tensor<1x8xf32>) -> tensor<2x8xf32>
    return %r : tensor<2x8xf32> }}"""
    assert measured(text) == (0, 0)


@pytest.mark.parametrize("step", [1, -1])
def test_concats_that_grow_move_each_input_once(step):
    parts = [", ".join(["%a", "%b", "%c"][:count][::step]) for count in (2, 3)]
    text = f"""func.func @f(%a: {T}, %b: {T}) -> tensor<24xf32> {{
    %first = tensor.concat dim(0) {parts[0]} : ({T}, {T}) -> tensor<16xf32>
    %middle = tensor.extract_slice %first[4] [8] [1] : tensor<16xf32> to {T}
    {unary("%c", "%middle")}
    %r = tensor.concat dim(0) {parts[1]} : ({T}, {T}, {T}) -> tensor<24xf32>
    return %r : tensor<24xf32> }}"""
    assert measured(text) == (96, 64)


@pytest.mark.parametrize(("again", "is_free"), [("minsi", True), ("maxsi", False)])
def test_index_that_is_computed_twice_is_one_index(again, is_free):
    text = f"""func.func @f(%t: tensor<16xf32> {DONATED}, %start: i32) -> tensor<16xf32> {{
    %high = arith.constant 4 : i32
    %a = arith.minsi %start, %high : i32
    %from = arith.index_cast %a : i32 to index
    %old = tensor.extract_slice %t[%from] [8] [1] : tensor<16xf32> to {T}
    %new = linalg.negf ins(%old : {T}) outs(%old : {T}) -> {T}
    %limit = arith.constant 4 : i32
    %b = arith.{again} %start, %limit : i32
    %to = arith.index_cast %b : i32 to index
    %r = tensor.insert_slice %new into %t[%to] [8] [1] : {T} into tensor<16xf32>
    return %r : tensor<16xf32> }}"""
    assert (measured(text, ramp(16), np.array(2, np.int32)) == (0, 0)) is is_free
