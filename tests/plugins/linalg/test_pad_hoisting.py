"""What pad hoisting saves, what it declines and why, and how it is called."""

import subprocess
import sys

import numpy as np
import pytest
from support.checking import CONTEXT, check_in_interpreter, parse
from support.mlir import needs_mlir
from support.native import run_native

import tenbuf
from tenbuf_linalg import CannotHoist, hoist_padding

CONSTANTS = "\n".join(f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 3, 4, 10))
FILL = "{ ^bb0(%p: index): tensor.yield %one : i32 }"


def matmul(rows="10", columns="7", depth="9"):
    a, b, c = (f"tensor<{x}x{y}xf32>" for x, y in ((rows, depth), (depth, columns), (rows, columns)))

    def padded(name, source, type_, x, y):
        return f"""
        %{name}_part = tensor.extract_slice {source}[%{x}, %{y}] [%{x}_size, %{y}_size] [1, 1]
            : {type_} to tensor<?x?xf32>
        %{name}_tile = tensor.pad %{name}_part low[0, 0] high[%{x}_gap, %{y}_gap] {{
          ^bb0(%p: index, %q: index): tensor.yield %zero : f32
        }} : tensor<?x?xf32> to tensor<4x4xf32>"""

    def loop(x, init):
        return f"""%{x}_result = scf.for %{x} = %c0 to %{x}_end step %c4 iter_args(%{x}_c = {init}) -> {c} {{
        %{x}_size = affine.min affine_map<(at)[end] -> (end - at, 4)>(%{x})[%{x}_end]
        %{x}_gap = arith.subi %c4, %{x}_size : index"""

    return f"""func.func @entry(%a: {a}, %b: {b}, %c: {c} {{bufferization.writable = true}}) -> {c} {{
      {CONSTANTS}
      %zero = arith.constant 0.0 : f32
      %i_end = tensor.dim %a, %c0 : {a}
      %j_end = tensor.dim %b, %c1 : {b}
      %k_end = tensor.dim %a, %c1 : {a}
      {loop("i", "%c")} {loop("j", "%i_c")} {loop("k", "%j_c")}
        {padded("a", "%a", a, "i", "k")} {padded("b", "%b", b, "k", "j")} {padded("c", "%k_c", c, "i", "j")}
        %sum = linalg.matmul ins(%a_tile, %b_tile : tensor<4x4xf32>, tensor<4x4xf32>)
            outs(%c_tile : tensor<4x4xf32>) -> tensor<4x4xf32>
        %part = tensor.extract_slice %sum[0, 0] [%i_size, %j_size] [1, 1] : tensor<4x4xf32> to tensor<?x?xf32>
        %next = tensor.insert_slice %part into %k_c[%i, %j] [%i_size, %j_size] [1, 1]
            : tensor<?x?xf32> into {c}
        scf.yield %next : {c}
      }} scf.yield %k_result : {c} }} scf.yield %j_result : {c} }}
      return %i_result : {c}
    }}"""


def matrices(rows, columns, depth):
    random = np.random.default_rng(0)
    return [random.random(shape, np.float32) for shape in ((rows, depth), (depth, columns), (rows, columns))]


def row_sums(before="", lower="%c0", upper="%c3", row="%j"):
    """Adds up padded rows, `%n` times over."""
    return f"""func.func @entry(%a: tensor<?x3xi32>, %out: tensor<4xi32>, %n: index) -> tensor<4xi32> {{
      {CONSTANTS}
      %one = arith.constant 1 : i32
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%o = %out) -> tensor<4xi32> {{
        {before}
        %q:2 = scf.for %j = {lower} to {upper} step %c1 iter_args(%sum = %o, %at = %c0)
            -> (tensor<4xi32>, index) {{
          %row = tensor.extract_slice %a[{row}, 0] [1, 3] [1, 1] : tensor<?x3xi32> to tensor<3xi32>
          %tile = tensor.pad %row low[1] high[0] {FILL} : tensor<3xi32> to tensor<4xi32>
          %new = linalg.add ins(%sum, %tile : tensor<4xi32>, tensor<4xi32>) outs(%sum : tensor<4xi32>)
              -> tensor<4xi32>
          scf.yield %new, %j : tensor<4xi32>, index
        }}
        scf.yield %q#0 : tensor<4xi32>
      }}
      return %r : tensor<4xi32>
    }}"""


def accumulator(body, trim_at=0, put_at=2):
    """`body` makes `%new` from `%tile`, whose last element is border."""
    return f"""func.func @entry(%a: tensor<?xi32> {{bufferization.writable = true}}, %n: index)
        -> tensor<?xi32> {{
      {CONSTANTS}
      %one = arith.constant 1 : i32
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %a) -> tensor<?xi32> {{
        %part = tensor.extract_slice %t[2] [3] [1] : tensor<?xi32> to tensor<3xi32>
        %tile = tensor.pad %part low[0] high[1] {FILL} : tensor<3xi32> to tensor<4xi32>
        {body}
        %kept = tensor.extract_slice %new[{trim_at}] [3] [1] : tensor<4xi32> to tensor<3xi32>
        %next = tensor.insert_slice %kept into %t[{put_at}] [3] [1] : tensor<3xi32> into tensor<?xi32>
        scf.yield %next : tensor<?xi32>
      }}
      return %r : tensor<?xi32>
    }}"""


def binary(name, result="%new", operands="%tile, %tile"):
    return f"""{result} = linalg.{name} ins({operands} : tensor<4xi32>, tensor<4xi32>)
        outs(%tile : tensor<4xi32>) -> tensor<4xi32>\n"""


def pads(module):
    return [op for op in module.op.walk() if op.name == "tensor.pad"]


def copied(text, *inputs, hoist=True):
    return check_in_interpreter(text, *inputs, hoist_padding=hoist).after.copied


def numbers(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)


@pytest.mark.parametrize("text", [matmul(), matmul("?", "?", "?")], ids=["static", "dynamic"])
def test_a_matmul_copies_each_input_once_and_its_result_in_and_out(text):
    a, b, c = matrices(10, 7, 9)
    assert copied(text, a, b, c) == a.nbytes + b.nbytes + 2 * c.nbytes
    assert copied(text, a, b, c, hoist=False) > 2 * copied(text, a, b, c)


@pytest.mark.parametrize("sizes", [(0, 5, 5), (5, 0, 5), (5, 5, 0)])
def test_an_empty_matmul_copies_nothing(sizes):
    assert copied(matmul("?", "?", "?"), *matrices(*sizes)) == 0


@needs_mlir
def test_a_hoisted_matmul_runs_natively():
    a, b, c = matrices(10, 7, 9)
    hoisted = str(tenbuf.bufferize(matmul("?", "?", "?"), hoist_padding=True))
    np.testing.assert_allclose(run_native(hoisted, "entry", a, b, c.copy()).results[0], a @ b + c, rtol=1e-5)


def test_windows_out_of_bounds_are_not_touched_if_the_loop_does_not_run():
    for text, too_small in (
        (row_sums(), [numbers(1, 3), numbers(4)]),
        (accumulator(binary("add")), [numbers(1)]),
    ):
        assert str(tenbuf.bufferize(text, hoist_padding=True)) != str(tenbuf.bufferize(text))
        check_in_interpreter(text, *too_small, 0, hoist_padding=True)


def test_the_caller_replaces_and_erases():
    module = parse(matmul())
    old = pads(module)[1]
    users = [*old.result.users]
    replacement, new = hoist_padding(module, old, 3, transpose=[1, 0])
    assert old.block is not None and [*old.result.users] == users and not replacement.users
    assert new in pads(module) and not new.is_within(old.parent.parent.parent)
    old.replace([replacement])
    assert str(module).count("linalg.transpose") == 2
    tenbuf.check(parse(matmul()), against=parse(str(module)))


@pytest.mark.parametrize("depth, packed", [(1, "3x4x4"), (2, "3x4x4"), (3, "3x3x4x4")])
def test_only_the_loops_that_a_pad_depends_on_get_an_axis(depth, packed):
    module = parse(matmul())
    replacement, _ = hoist_padding(module, pads(module)[0], depth)
    assert str(replacement.op.operands[0].type) == f"tensor<{packed}xf32>"


def test_the_pass_leaves_no_more_loops_than_asked():
    hoisting, (a, b, c) = CONTEXT.passes["hoist-padding"], matrices(10, 7, 9)
    module = parse(matmul())
    hoisting.run(module, module.op, hoisting.options(num_loops=2))
    assert copied(str(module), a, b, c, hoist=False) == a.nbytes + 3 * b.nbytes + 2 * c.nbytes
    with pytest.raises(tenbuf.TenbufError, match="cannot be negative"):
        hoisting.run(module, module.op, hoisting.options(num_loops=-1))


def test_a_triangular_nest_is_packed_only_on_request():
    text = row_sums(lower="%i")
    assert str(tenbuf.bufferize(text, hoist_padding=True)) == str(tenbuf.bufferize(text))
    module = parse(text)
    (pad,) = pads(module)
    pad.replace([hoist_padding(module, pad, 2).replacement])
    tenbuf.check(parse(text), None, numbers(3, 3), numbers(4), 5, against=parse(str(module)))


def test_tiles_are_shared_by_the_threads_of_a_forall():
    text = f"""func.func @entry(%a: tensor<3xi32>, %out: tensor<2x3x4xi32> {{bufferization.writable = true}})
        -> tensor<2x3x4xi32> {{
      %one = arith.constant 1 : i32
      %r = scf.forall (%i, %j) in (2, 3) shared_outs(%o = %out) -> tensor<2x3x4xi32> {{
        %part = tensor.extract_slice %a[%i] [2] [1] : tensor<3xi32> to tensor<2xi32>
        %tile = tensor.pad %part low[1] high[1] {FILL} : tensor<2xi32> to tensor<4xi32>
        %row = tensor.extract_slice %o[%i, %j, 0] [1, 1, 4] [1, 1, 1] : tensor<2x3x4xi32> to tensor<4xi32>
        %new = linalg.add ins(%row, %tile : tensor<4xi32>, tensor<4xi32>) outs(%row : tensor<4xi32>)
            -> tensor<4xi32>
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %new into %o[%i, %j, 0] [1, 1, 4] [1, 1, 1]
              : tensor<4xi32> into tensor<2x3x4xi32>
        }}
      }}
      return %r : tensor<2x3x4xi32>
    }}"""
    assert (copied(text, hoist=False), copied(text)) == (48, 16)


CHECKED = '%ok = arith.cmpi slt, %n, %c4 : index\n cf.assert %ok, "too many"'
PEEK = "%last = tensor.extract %tile[%c3] : tensor<4xi32>\n"
REFUSALS = {
    "carried offset": (row_sums(row="%at"), 1, "'index' that a loop carries"),
    "too many loops": (row_sums(), 3, "cannot leave 3 of the 2"),
    "no loops": (row_sums(), 0, "cannot leave 0 of the 2"),
    "assertion": (row_sums(CHECKED), 2, "'cf.assert' may end the program"),
    "unbounded": (row_sums(upper="%i"), 2, "has no constant bound"),
    "division in a bound": (row_sums("%m = arith.divui %c3, %n : index", upper="%m"), 2, "no constant bound"),
    "varying guard": (row_sums(upper="%i", row="0"), 2, "whether a loop runs at all"),
    "never runs": (row_sums(upper="%c0"), 2, "never runs"),
    "border read": (accumulator(PEEK + binary("add")), 1, "'tensor.extract' may look at its border"),
    "border divides": (
        accumulator(binary("div", "%q") + binary("sub", operands="%tile, %q")),
        1,
        "linalg.div",
    ),
    "border kept": (accumulator(binary("add"), trim_at=1), 1, "not the interior"),
    "put elsewhere": (accumulator(binary("add"), put_at=1), 1, "its source changes"),
    "reread": (accumulator("%x = tensor.extract %t[%c2] : tensor<?xi32>\n" + binary("add")), 1, "also uses"),
}


@pytest.mark.parametrize("text, depth, reason", REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_says_why_and_changes_nothing(text, depth, reason):
    module = parse(text)
    before = str(module)
    with pytest.raises(CannotHoist, match=reason):
        hoist_padding(module, pads(module)[0], depth)
    assert str(module) == before


@pytest.mark.parametrize(
    "which, transpose, reason", [(0, [0, 0], "not a permutation"), (2, [1, 0], "accumulator")]
)
def test_bad_transpositions(which, transpose, reason):
    module = parse(matmul())
    with pytest.raises(CannotHoist, match=reason):
        hoist_padding(module, pads(module)[which], 1, transpose)


def test_hoisting_is_loaded_only_when_used():
    script = "import sys, tenbuf; tenbuf.bufferize(sys.stdin.read()); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], input=matmul(), text=True)
    assert "tenbuf_linalg.transforms" in loaded and "pad_hoisting" not in loaded


@pytest.mark.parametrize(
    ("lower", "upper", "step"), [(5, 1 - 2**63, 1), (-(2**62) - 1, 2**62, 2**62), (1, 3, 1)]
)
def test_bounds_whose_difference_overflows(lower, upper, step):
    text = f"""func.func @entry(%a: tensor<3x3xi32>, %out: tensor<4xi32>, %lb: index, %ub: index, %by: index)
        -> tensor<4xi32> {{
      %one = arith.constant 1 : i32
      %r = scf.for %j = %lb to %ub step %by iter_args(%sum = %out) -> tensor<4xi32> {{
        %at = affine.apply affine_map<(j) -> (j mod 3)>(%j)
        %row = tensor.extract_slice %a[%at, 0] [1, 3] [1, 1] : tensor<3x3xi32> to tensor<3xi32>
        %tile = tensor.pad %row low[1] high[0] {FILL} : tensor<3xi32> to tensor<4xi32>
        %new = linalg.add ins(%sum, %tile : tensor<4xi32>, tensor<4xi32>) outs(%sum : tensor<4xi32>)
            -> tensor<4xi32>
        scf.yield %new : tensor<4xi32>
      }}
      return %r : tensor<4xi32>
    }}"""
    module = parse(text)
    (pad,) = pads(module)
    pad.replace([hoist_padding(module, pad, 1).replacement])
    inputs = numbers(3, 3), numbers(4), *np.int64([lower, upper, step])
    np.testing.assert_array_equal(
        tenbuf.run(module, "entry", *inputs), tenbuf.run(parse(text), "entry", *inputs)
    )
