"""Figures over dynamic sizes, moves, constants, the values in a buffer, and advice."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.figures import METRICS, compare_figures, evaluate

import tenbuf

D = "tensor<?xf32>"
STATIC_AND_DYNAMIC = f"""func.func @big(%x: f32) -> tensor<4096x4096xf32> {{
  %e = tensor.empty() : tensor<4096x4096xf32>
  %f = linalg.fill ins(%x : f32) outs(%e : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return %f : tensor<4096x4096xf32>
}}
func.func @main(%t: {D}) -> {D} {{
  %r = tensor.concat dim(0) %t, %t : ({D}, {D}) -> {D}
  return %r : {D}
}}"""


def test_the_peak_of_a_module_is_the_highest_of_its_functions():
    explanation = tenbuf.explain(STATIC_AND_DYNAMIC)
    assert explanation.peak.formula == "max(67108864, 8 * dim(%t, 0))"
    assert "  in @main: 8 * dim(%t, 0) bytes\n  in @big: 64 MiB" in explanation.text()
    assert "live at the peak, in @big" in explanation.text() and "--size @main:0:0=N" in explanation.text()
    for size, peak in [(10, 2**26), (2**24, 2**27)]:
        assert tenbuf.explain(STATIC_AND_DYNAMIC, sizes={(0, 0): size}).peak.value == peak
        assert evaluate(explanation.peak.expression, {"@main:0:0": size}) == peak
    assert tenbuf.explain(STATIC_AND_DYNAMIC, max_sizes={(0, 0): 2**24}).peak_bound == 2**27


def held(size, body=""):
    """Code that holds `size` bytes, and fills them."""
    return f"""scf.execute_region {{
      %m{len(body)} = memref.alloc({size}) : memref<?xi8>
      linalg.fill ins(%x : i8) outs(%m{len(body)} : memref<?xi8>)
      {body}
      memref.dealloc %m{len(body)} : memref<?xi8>
      scf.yield
    }}"""


def function(head, body):
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 8, 100))
    return f"func.func {head}(%n: index, %x: i8) {{\n{constants}\n{body}\nreturn\n}}\n"


SQUARE = "%square = arith.muli %n, %n : index\n"
TILES = """scf.for %i = %c0 to %n step %c8 {{
  %tile = affine.min affine_map<(i)[n] -> (8, n - i)>(%i)[%n]
  %area = arith.muli %tile, %tile : index
  {}
}}"""
CALL = "func.call @g({}, %x) : (index, i8) -> ()\n"
CALLEE = function("private @g", SQUARE + held("%square", held("%n")))
EXACT = {
    "the peak moves with the size": SQUARE + held("%square") + held("%c100", held("%n")),
    "tiles": TILES.format(held("%tile")),
    "square tiles": TILES.format(held("%area")),
    "a triangle": f"scf.for %i = %c0 to %n step %c1 {{ {held('%i')} }}",
    "calls of two sizes": CALL.format("%n") + held("%c100", CALL.format("%c8")),
    "indirect calls in a loop": "%g = func.constant @g : (index, i8) -> ()\n"
    + TILES.format("func.call_indirect %g(%tile, %x) : (index, i8) -> ()"),
    "calls by tile": TILES.format(CALL.format("%tile")),
}


@pytest.mark.parametrize("name", EXACT)
def test_formulas_give_the_figures_of_a_run(name):
    module = tenbuf.parse(CALLEE * ("@g" in EXACT[name]) + function("@f", EXACT[name]))
    general = tenbuf.explain(module)
    for size in (3, 8, 21):
        inputs = np.int64(size), np.int8(1)
        assert compare_figures(module, "f", inputs) == list(METRICS)
        run = tenbuf.execute(module, "f", *inputs)
        for metric in METRICS:
            assert evaluate(getattr(general, metric).expression, {"@f:0": size}) == getattr(run, metric)


@pytest.mark.parametrize(
    "branch",
    [
        "%odd = arith.trunci %iv : i64 to i1\n scf.if %odd",
        "affine.if affine_set<(i) : (i - 2 >= 0)>(%i)",
    ],
)
def test_a_branch_on_an_induction_variable_is_summed_round_by_round(branch):
    loop = f"""affine.for %i = 0 to %n {{
      %iv = arith.index_cast %i : index to i64
      {branch} {{ {held("%c100")} }}
    }}"""
    assert compare_figures(tenbuf.parse(function("@f", loop)), "f", (np.int64(5), np.int8(1))) == list(
        METRICS
    )


def test_a_size_from_data_is_said_to_be_one():
    explanation = tenbuf.explain(f"""func.func @f(%sizes: tensor<1xindex>, %i: index) -> {D} {{
      %n = tensor.extract %sizes[%i] : tensor<1xindex>
      %e = tensor.empty(%n) : {D}
      return %e : {D}
    }}""")
    assert explanation.peak.value is None and explanation.peak_bound is None
    assert explanation.peak.formula == "4 * size(line 2)" and "depends on data" in explanation.caveats[0]


def test_unknown_rounds_leave_no_induction_variable_in_a_total():
    rounds = f"scf.while : () -> () {{ {held('%area')}\n scf.condition(%go) }} do {{ scf.yield }}"
    guarded = TILES.format("%go = arith.trunci %x : i8 to i1\n" + rounds)
    explanation = tenbuf.explain(function("@f", guarded), sizes={0: 16})
    assert explanation.moved.formula == "128 * rounds(line 10)" and explanation.peak.value == 64


def test_a_buffer_that_a_callee_frees_makes_the_peak_a_bound():
    release = "func.func private @free(%m: memref<8xi8>) { memref.dealloc %m : memref<8xi8> return }\n"
    body = "%own = memref.alloc() : memref<8xi8>\nfunc.call @free(%own) : (memref<8xi8>) -> ()\n"
    explanation = tenbuf.explain(release + function("@f", body + held("%c100")))
    assert explanation.peak.value == 108 and "counts as never freed" in explanation.caveats[0]


def test_a_buffer_that_a_loop_frees_is_held_throughout_it():
    loop = f"""%outer = memref.alloc() : memref<50xi8>
    scf.for %i = %c0 to %c8 step %c1 {{
      %is_due = arith.cmpi eq, %i, %n : index
      scf.if %is_due {{ memref.dealloc %outer : memref<50xi8> }}
      {held("%c100")}
    }}"""
    assert "peak" in compare_figures(tenbuf.parse(function("@f", loop)), "f", (np.int64(5), np.int8(1)))


def test_many_sizes_give_a_bound_and_still_an_exact_number():
    count = 60
    arguments = "".join(f", %a{at}: index" for at in range(count))
    allocations = [
        f"%m{at} = memref.alloc(%a{at}) : memref<?xi8>\nmemref.store %x, %m{at}[%a0] : memref<?xi8>\n"
        f"memref.dealloc %m{at} : memref<?xi8>\n"
        for at in range(count)
    ]
    text = f"func.func @f(%x: i8{arguments}) {{\n{''.join(allocations)}return\n}}"
    general, sizes = tenbuf.explain(text), {1 + at: at for at in range(count)}
    assert evaluate(general.peak.expression, {f"@f:{at}": n for at, n in sizes.items()}) >= count - 1
    assert "each of its terms" in general.caveats[0]
    exact = tenbuf.explain(text, sizes=sizes)
    assert (exact.peak.value, exact.caveats) == (count - 1, ())


def test_calls_that_double_at_each_level_give_no_endless_number():
    levels = [
        f"func.func private @g{at}() {{ call @g{at + 1}() : () -> () call @g{at + 1}() : () -> () return }}"
        for at in range(140)
    ]
    last = function("private @g140", held("%c8")).replace(
        "(%n: index, %x: i8) {", "() { %x = arith.constant 0 : i8"
    )
    explanation = tenbuf.explain("\n".join([*levels, last]))
    assert explanation.peak.value == 8 and "calls(@g" in explanation.moved.formula


def test_what_a_task_allocates_counts_until_its_wait():
    task = f"%t = async.execute {{ {held('%c8')}\n async.yield }}\n"
    text = function("@f", task + held("%c100", "async.await %t : !async.token"))
    explanation = tenbuf.explain(text)
    assert (explanation.peak.value, explanation.allocated.value) == (108, 108)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": {(0, 1): 4}}, "has no dimension 1"),
        ({"sizes": {(0, 0): -4}}, "cannot have the size -4"),
        ({"sizes": [4]}, "maps"),
        ({"sizes": {(0, 0): 9}, "max_sizes": {(0, 0): 8}}, "since its bound is 8"),
    ],
)
def test_bad_sizes_are_refused(options, message):
    with pytest.raises(tenbuf.OptionError, match=message):
        tenbuf.explain(STATIC_AND_DYNAMIC, **options)


MOVES = """func.func @f(%a: memref<2x3xf32>, %t: memref<3x2xf32>, %b: memref<4x2x3xf32>,
    %d: memref<3x2xf64>, %x: f32) {
  linalg.fill ins(%x : f32) outs(%a : memref<2x3xf32>)
  linalg.transpose ins(%a : memref<2x3xf32>) outs(%t : memref<3x2xf32>) permutation = [1, 0]
  linalg.broadcast ins(%a : memref<2x3xf32>) outs(%b : memref<4x2x3xf32>) dimensions = [0]
  linalg.map outs(%t : memref<3x2xf32>) (%old: f32) { linalg.yield %old : f32 }
  linalg.copy ins(%t : memref<3x2xf32>) outs(%d : memref<3x2xf64>)
  %row = memref.subview %b[0, 0, 0] [1, 2, 3] [1, 1, 1]
      : memref<4x2x3xf32> to memref<2x3xf32, strided<[3, 1]>>
  linalg.copy ins(%row : memref<2x3xf32, strided<[3, 1]>>) outs(%a : memref<2x3xf32>)
  return
}"""


def test_only_ops_that_compute_nothing_are_moves():
    explanation = tenbuf.explain(MOVES)
    found = [(each.cause, each.cost.value) for each in explanation.moves]
    assert found == [("fill", 24), ("transpose", 24), ("broadcast", 96), ("copy", 24)]
    run = tenbuf.execute(MOVES, "f", *tenbuf.random_inputs(MOVES))
    assert (run.moved, run.copied) == (explanation.moved.value, explanation.copied.value) == (168, 0)
    assert explanation.findings == ()


def test_constants_are_listed_once():
    explanation = tenbuf.explain("""memref.global constant @own : memref<4xi8> = dense<1>
    func.func @f(%i: index) -> (i32, i32) {
      %table = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
      %again = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
      %x = tensor.extract %table[%i] : tensor<3xi32>
      %y = tensor.extract %again[%i] : tensor<3xi32>
      return %x, %y : i32, i32
    }""")
    (constant,) = explanation.constants
    assert (constant.subject, constant.size.value, constant.location.line) == ("%table", 12, 3)
    assert constant.name in explanation.output.split("\n")[constant.output_line - 1]
    assert "constants: 12 B, in 1 global" in explanation.text()


def turned(result, source):
    return f"""  {result} = linalg.elementwise kind=#linalg.elementwise_kind<negf> \
      indexing_maps = [#turned, #same] ins({source} : tensor<8x8xf32>) \
      outs(%e : tensor<8x8xf32>) -> tensor<8x8xf32>\n"""


CHAIN = (
    "#turned = affine_map<(i, j) -> (j, i)>\n#same = affine_map<(i, j) -> (i, j)>\n"
    "func.func @f(%m: tensor<8x8xf32>, %w: tensor<2xf32>, %i: index) -> f32 {\n"
    "  %e = tensor.empty() : tensor<8x8xf32>\n"
    + "".join(map(turned, ["%a", "%b", "%c", "%d"], ["%m", "%a", "%b", "%c"]))
    + "  %x = tensor.extract %d[%i, %i] : tensor<8x8xf32>\n  return %x : f32\n}"
)


@pytest.mark.parametrize("options", [{}, {"arena": True}, {"workspace": True}, {"stack_limit": 4096}])
def test_each_value_is_in_one_buffer_with_its_own_line(options):
    (profile,) = tenbuf.explain(CHAIN, **options).profiles
    buffers = [part for each in profile.holdings for part in each.parts or [each]]
    turns = sorted([(value.name, value.location.line) for value in each.values] for each in buffers)
    assert sorted(pair for each in turns for pair in each) == [("%a", 5), ("%b", 6), ("%c", 7), ("%d", 8)]
    for each in buffers:
        assert all(each.start <= value.start < value.end <= each.end for value in each.values)
    assert options or turns == [[("%a", 5), ("%c", 7)], [("%b", 6), ("%d", 8)]]
    assert [each.is_heap for each in profile.holdings[:1]] == [options in ({}, {"arena": True})]


def test_a_buffer_is_named_after_the_whole_once_its_parts_are_in_it():
    text = (Path(__file__).parents[3] / "examples" / "decode-step.mlir").read_text()
    (profile,) = tenbuf.explain(text).profiles
    cache = profile.live_at_peak[0]
    assert [(each.name, each.part_of) for each in cache.values[-2:]] == [
        ("%keys", "512x256xf32"),
        ("%grown", None),
    ]
    assert (
        "%grown = tensor.insert_slice"
        in text.split("\n")[cache.value_at(profile.peak_step).location.line - 1]
    )


def test_advice_names_the_argument_that_helps_and_gives_the_peak_that_results():
    def donations(explanation):
        return [each for each in explanation.advice if each.kind == "donate"]

    explanation = tenbuf.explain(CHAIN)
    (advice,) = donations(explanation)
    assert (advice.flags, advice.arguments, explanation.peak.value) == ("--donate 0", (0,), 512)
    donated = tenbuf.explain(CHAIN, donate=advice.arguments)
    assert advice.peak.value == donated.peak.value == 256 and not donations(donated)
    kept = CHAIN.replace("%m: tensor<8x8xf32>", "%m: tensor<8x8xf32> {bufferization.writable = false}")
    assert not donations(tenbuf.explain(kept))


def assert_within(old, new, path="report"):
    """Everything in `old` is in `new`, with the same value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_within(value, new[key], f"{path}.{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), path
        for at, pair in enumerate(zip(old, new, strict=True)):
            assert_within(*pair, f"{path}[{at}]")
    else:
        assert old == new, path


def test_version_1_of_the_json_keeps_its_fields():
    """The JSON file is what release 0.1.0 wrote for the program."""
    program = Path(__file__).with_name("version-1.mlir")
    new = json.loads(tenbuf.explain(program.read_text(), filename=program.name).json())
    assert_within(json.loads(program.with_suffix(".json").read_text()), new)
    assert new["moved"] == "4 * dim(%t, 0) + 64"
    assert new["expressions"]["moved"] == ["+", ["*", 4, ["size", "@f:0:0"]], 64]
