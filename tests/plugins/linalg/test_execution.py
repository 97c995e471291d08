"""The interpreter must give what the sequential loops give, however it goes through them."""

import numpy as np
import pytest
from support.mlir import mlir_opt, needs_mlir
from support.native import reference_native, run_native

import tenbuf


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


@pytest.mark.parametrize("combiner", ["addf", "subf"])
@pytest.mark.parametrize("shape", [(3, 5, 1), (700, 2, 100), (2, 300, 300)])
def test_reductions_go_in_order_across_chunks(combiner, shape):
    source, dest = f"tensor<{'x'.join(map(str, shape))}xf32>", f"tensor<{shape[2]}xf32>"
    text = f"""
        func.func @entry(%a: {source}, %b: {dest}) -> {dest} {{
          %0 = linalg.reduce {{ arith.{combiner} }} ins(%a : {source}) outs(%b : {dest}) dimensions = [0, 1]
          return %0 : {dest}
        }}"""
    values, total = floats(*shape), floats(shape[2])
    (result,) = tenbuf.run(text, "entry", values, total)
    for row in values.reshape(-1, shape[2]):
        total = total + row if combiner == "addf" else total - row
    assert result.tobytes() == total.tobytes()


OVERLAPPING = """
#same = affine_map<(i) -> (i)>
func.func @entry(%a: memref<4x4xf32>, %b: memref<8xf32>, %c: memref<8xf32>, %d: memref<4x4xf32>,
                 %e: memref<8xf32>) {
  linalg.transpose ins(%a : memref<4x4xf32>) outs(%a : memref<4x4xf32>) permutation = [1, 0]
  %low = memref.subview %b[0] [7] [1] : memref<8xf32> to memref<7xf32, strided<[1]>>
  %high = memref.subview %b[1] [7] [1] : memref<8xf32> to memref<7xf32, strided<[1], offset: 1>>
  linalg.add ins(%low, %high : memref<7xf32, strided<[1]>>, memref<7xf32, strided<[1], offset: 1>>)
      outs(%high : memref<7xf32, strided<[1], offset: 1>>)
  linalg.generic {indexing_maps = [#same], iterator_types = ["parallel"]} outs(%c : memref<8xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %mirrored = affine.apply affine_map<(i) -> (7 - i)>(%i)
    %x = memref.load %c[%mirrored] : memref<8xf32>
    linalg.yield %x : f32
  }
  linalg.matmul ins(%d, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%d : memref<4x4xf32>)
  linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      outs(%b, %e : memref<8xf32>, memref<8xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %y, %x : f32, f32
  }
  return
}
"""


@needs_mlir
def test_overlapping_memrefs_behave_as_in_native_code():
    arrays = tenbuf.random_inputs(OVERLAPPING)
    ours = tenbuf.execute(OVERLAPPING, "entry", *arrays).arguments
    for mine, theirs in zip(ours, run_native(OVERLAPPING, "entry", *arrays).arguments_after, strict=True):
        np.testing.assert_array_equal(mine, theirs)


@pytest.mark.parametrize(
    ("index", "sizes", "message"),
    [
        ("i", (3, 4), "has operands of sizes"),
        ("i + 1", (4, 4), "out of bounds"),
        ("2 - i", (4, 4), "out of bounds"),
        ("i floordiv 2", (1, 4), "out of bounds"),
    ],
)
def test_sizes_are_checked_at_run_time(index, sizes, message):
    text = f"""
        func.func @entry(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {{
          %0 = linalg.elementwise kind=#linalg.elementwise_kind<negf>
              indexing_maps = [affine_map<(i) -> ({index})>, affine_map<(i) -> (i)>]
              ins(%a : tensor<?xf32>) outs(%b : tensor<?xf32>) -> tensor<?xf32>
          return %0 : tensor<?xf32>
        }}"""
    with pytest.raises(tenbuf.MemoryFault, match=message):
        tenbuf.run(text, "entry", *map(floats, sizes))


def test_a_pooling_window_is_not_allocated():
    text = """
        func.func @entry(%a: tensor<1x4x1xf32>, %b: tensor<1x2x1xf32>) -> tensor<1x2x1xf32> {
          %window = tensor.empty() : tensor<3xf32>
          %0 = linalg.pooling_nwc_sum ins(%a, %window : tensor<1x4x1xf32>, tensor<3xf32>)
              outs(%b : tensor<1x2x1xf32>) -> tensor<1x2x1xf32>
          return %0 : tensor<1x2x1xf32>
        }"""
    image = np.float32([1, 2, 4, 8]).reshape(1, 4, 1)
    run = tenbuf.execute(tenbuf.bufferize(text), "entry", image, np.zeros((1, 2, 1), np.float32))
    assert (run.results[0].ravel().tolist(), run.allocated) == ([7, 14], 8)


PACKING = """
func.func @entry(%a: tensor<{plain}xf32>, %b: tensor<{packed}xf32>, %pad: f32, %tile: index)
    -> (tensor<{packed}xf32>, tensor<{plain}xf32>) {{
  %0 = linalg.pack %a padding_value(%pad : f32) outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0]
      inner_tiles = [{tile}, 2] into %b : tensor<{plain}xf32> -> tensor<{packed}xf32>
  %1 = linalg.unpack %b outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0]
      inner_tiles = [{tile}, 2] into %a : tensor<{packed}xf32> -> tensor<{plain}xf32>
  return %0, %1 : tensor<{packed}xf32>, tensor<{plain}xf32>
}}"""


@pytest.mark.parametrize(
    ("plain", "packed", "tile"), [("5x4x7", "4x3x3x3x2", "3"), ("?x4x?", "4x?x?x?x2", "%tile")]
)
def test_pack_and_unpack_before_and_after_expansion(plain, packed, tile):
    text = PACKING.format(plain=plain, packed=packed, tile=tile)
    a, b = floats(5, 4, 7), floats(4, 3, 3, 3, 2)
    packed_a, unpacked_b = np.full_like(b, 9), np.empty_like(a)
    for i, j, k in np.ndindex(a.shape):
        at = j, k // 3, i // 2, k % 3, i % 2
        packed_a[at], unpacked_b[i, j, k] = a[i, j, k], b[at]
    for form in (text, tenbuf.bufferize(text)):
        results = tenbuf.run(form, "entry", a, b, np.float32(9), 3)
        np.testing.assert_array_equal(results[0], packed_a)
        np.testing.assert_array_equal(results[1], unpacked_b)


def decomposed(text, transform, *names):
    """The program after one of MLIR's own transforms."""
    steps = "\n".join(
        f"""%{name} = transform.structured.match ops{{["linalg.{name}"]}} in %root
                : (!transform.any_op) -> !transform.any_op
            transform.structured.{transform} %{name} : (!transform.any_op) -> !transform.any_op"""
        for name in names
    )
    script = f"""
        module attributes {{transform.with_named_sequence}} {{
          transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
            {steps}
            transform.yield
          }}
        }}"""
    return mlir_opt(text + script, "--transform-interpreter").partition("  module attributes")[0] + "}"


@needs_mlir
def test_softmax_is_mlirs_decomposition():
    text = """
        func.func @entry(%a: tensor<3x?x5xf32>) -> tensor<3x?x5xf32> {
          %0 = linalg.softmax dimension(1) ins(%a : tensor<3x?x5xf32>) outs(%a : tensor<3x?x5xf32>)
              -> tensor<3x?x5xf32>
          return %0 : tensor<3x?x5xf32>
        }"""
    forms = text, tenbuf.bufferize(text), decomposed(text, "decompose_interface", "softmax")
    assert len({tenbuf.run(form, "entry", floats(3, 40, 5))[0].tobytes() for form in forms}) == 1


@needs_mlir
@pytest.mark.parametrize(("m", "r", "is_flat"), [(2, 3, False), (4, 3, False), (2, 5, False), (4, 3, True)])
def test_winograd_transforms_are_mlirs_decomposition(m, r, is_flat):
    tile = m + r - 1
    width_m, width_r, width_tile = (1, 1, 1) if is_flat else (m, r, tile)
    tiles = f"{tile}x{width_tile}x2x1x2x3"
    shapes = {
        "filter": (f"2x{r}x{width_r}x3", f"{tile}x{width_tile}x3x2"),
        "input": (f"2x{tile + m}x{width_tile}x3", tiles),
        "output": (tiles, f"2x{2 * m}x{width_m}x3"),
    }
    arguments, lines, results = [], [], []
    for name, pair in shapes.items():
        source, dest = (f"tensor<{shape}xf32>" for shape in pair)
        arguments.append(f"%{name}_in: {source}, %{name}_out: {dest}")
        operands = f"ins(%{name}_in : {source}) outs(%{name}_out : {dest})"
        lines.append(f"%{name} = linalg.winograd_{name}_transform fmr(F_{m}_{r}) {operands} -> {dest}")
        results.append(dest)
    lines.append(f"return %filter, %input, %output : {', '.join(results)}")
    text = f"func.func @entry({', '.join(arguments)}) -> ({', '.join(results)}) {{ {' '.join(lines)} }}"
    arrays = tenbuf.random_inputs(text)
    reference = decomposed(text, "decompose_winograd_op", *(f"winograd_{name}_transform" for name in shapes))
    expected = reference_native(reference, "entry", *arrays).results
    for form in (text, tenbuf.bufferize(text)):
        for ours, theirs in zip(tenbuf.run(form, "entry", *arrays), expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)
