"""What the bufferizer is told about structured ops."""

import pytest

import tenbuf
from tenbuf.api import Access, Effect


def generic(loops, source, dest, yielded="%in", kind="tensor"):
    """`source` and `dest` are "shape at indices"."""
    shapes, indices = zip(*(operand.split(" at ") for operand in (source, dest)), strict=True)
    a, b = (f"{kind}<{shape}xf32>" for shape in shapes)
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({each})>" for each in indices)
    iterators = ", ".join(['"parallel"'] * len(loops))
    module = tenbuf.parse(f"""
        func.func @f(%a: {a}, %b: {b}) {{
          linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
              ins(%a : {a}) outs(%b : {b}) {{
          ^bb0(%in: f32, %out: f32):
            linalg.yield {yielded} : f32
          }} {f"-> {b}" if kind == "tensor" else ""}
          return
        }}""")
    return next(op for op in module.op.walk() if op.name == "linalg.generic")


@pytest.mark.parametrize(
    ("loops", "source", "dest", "reads_dest", "is_elementwise"),
    [
        ("ij", "4x4 at i, j", "4x4 at i, j", False, True),
        ("ij", "?x? at i, j", "?x? at i, j", False, True),
        ("ij", "4x4 at j, i", "4x4 at j, i", False, True),
        ("ij", "4x4 at i, j", "4x4 at j, i", False, False),
        ("ij", "?x4 at i, j", "4x4 at i, j", False, False),
        ("ij", "1x4 at 0, j", "1x4 at i, j", False, True),
        ("ij", "1x4 at 0, j", "3x4 at i, j", False, False),
        ("i", "4 at i", "1x4 at 0, i", False, False),
        ("i", "2x4 at 0, i", "2x4 at 0, i", True, True),
        ("i", "?x4 at 0, i", "?x4 at 0, i", True, True),
        ("i", "4x4 at i, i", "4x4 at i, i", True, True),
        ("i", "4 at i", "8 at i * 2", True, False),
        ("i", "4 at i", "? at i + 1", True, False),
        ("i", "4 at 3 - i", "4 at i", False, False),
        ("ij", "4x3 at i, j", "4 at i", False, False),
        ("ij", "4x? at i, j", "4 at i", True, False),
        ("ij", "4x0 at i, j", "4 at i", True, False),
        ("ij", "4x? at i, j", "4x1 at i, 0", True, False),
        ("ij", "4x1 at i, j", "4x1 at i, 0", False, True),
    ],
)
def test_reads_and_elementwise(loops, source, dest, reads_dest, is_elementwise):
    op = generic(loops, source, dest)
    assert (op.kind.reads(op, 1), op.kind.elementwise(op, 0, 1)) == (reads_dest, is_elementwise)


def test_an_accumulator_cannot_share_its_buffer_with_an_input():
    module = tenbuf.parse("""
        func.func @f(%a: tensor<4x4xf32>) {
          %0 = linalg.contract
              indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (i, k)>,
                               affine_map<(i, j, k) -> (i, j)>]
              ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
          return
        }""")
    op = module.op.walk()[2]
    assert op.kind.reads(op, 2)
    assert not any(op.kind.elementwise(op, index, 2) for index in range(3))


def test_two_outputs_cannot_share_a_buffer():
    module = tenbuf.parse("""
        #same = affine_map<(i) -> (i)>
        func.func @f(%a: tensor<4xf32>, %s: f32) {
          %0:2 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
              outs(%a, %a : tensor<4xf32>, tensor<4xf32>) {
          ^bb0(%x: f32, %y: f32):
            linalg.yield %x, %s : f32, f32
          } -> (tensor<4xf32>, tensor<4xf32>)
          return
        }""")
    op = module.op.walk()[2]
    assert not op.kind.elementwise(op, 0, 1)


def test_the_body_decides_what_is_read():
    op = generic("i", "4 at i", "4 at i", yielded="%out")
    assert [op.kind.reads(op, index) for index in (0, 1)] == [False, True]
    assert op.kind.effect_of(op) is Effect.NONE


@pytest.mark.parametrize(
    ("yielded", "accesses"),
    [("%in", [Access.READ, Access.WRITE]), ("%out", [Access.NONE, Access.READ | Access.WRITE])],
)
def test_access_on_memrefs(yielded, accesses):
    op = generic("i", "4 at i", "4 at i", yielded, "memref")
    assert [op.kind.access(op, index) for index in (0, 1)] == accesses
    assert op.kind.effect_of(op) is Effect.ANY
