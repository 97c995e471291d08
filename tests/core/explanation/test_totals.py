"""The totals, against what the interpreter counts."""

import numpy as np
import pytest
from support.programs import program_from_seed

import tenbuf

T = "tensor<8xf32>"
METRICS = ("allocated", "peak", "copied")


def stated(explanation):
    return [getattr(explanation, metric).value for metric in METRICS]


def counted(explanation, function, *inputs):
    execution = tenbuf.execute(explanation.output, function, *inputs, allow_undefined=True, allow_leaks=True)
    return [getattr(execution, metric) for metric in METRICS]


@pytest.mark.parametrize("arena", [False, True])
def test_random_programs_stay_within_what_is_stated(arena):
    exact = 0
    for seed in range(40):
        program = program_from_seed(seed)
        explanation = tenbuf.explain(program.text, arena=arena)
        assert explanation.output == str(tenbuf.bufferize(program.text, arena=arena))
        lines = [n for n, line in enumerate(explanation.output.split("\n"), 1) if "memref.copy" in line]
        assert [copy.output_line for copy in explanation.copies] == lines, seed
        assert all(each.notes and each.cause != "own" for each in explanation.findings), seed
        assert explanation.text() and explanation.html()
        has_other_entries = program.text.count("func.func @") > 1  # The totals cover every public function.
        for bound, actual in zip(
            stated(explanation), counted(explanation, "entry", *program.inputs), strict=True
        ):
            if bound is not None:
                assert actual <= bound and (explanation.caveats or has_other_entries or actual == bound), seed
                exact += actual == bound
    assert exact > 30


def nest(upper):
    return f"""func.func private @touch(%t: {T}, %i: index) -> f32 {{
      %x = arith.constant 1.0 : f32
      %c0 = arith.constant 0 : index
      %u = tensor.insert %x into %t[%i] : {T}
      %y = tensor.extract %u[%c0] : {T}
      return %y : f32
    }}
    func.func private @thrice(%t: {T}, %x: f32) -> f32 {{
      %r = affine.for %i = 0 to 3 iter_args(%s = %x) -> f32 {{
        %y = func.call @touch(%t, %i) : ({T}, index) -> f32
        affine.yield %y : f32
      }}
      return %r : f32
    }}
    func.func @f(%t: {T}, %x: f32, %n: index) -> f32 {{
      %r = affine.for %i = 0 to {upper} step 2 iter_args(%s = %x) -> f32 {{
        %y = func.call @thrice(%t, %s) : ({T}, f32) -> f32
        affine.yield %y : f32
      }}
      return %r : f32
    }}"""


def test_costs_multiply_through_loops_and_calls():
    explanation = tenbuf.explain(nest(9))
    assert (explanation.copies[0].runs.value, explanation.caveats) == (15, ())
    assert stated(explanation) == counted(explanation, "f", np.zeros(8, "f4"), 0.0, 0)


def test_an_unknown_count_is_a_formula():
    explanation = tenbuf.explain(nest("%n"))
    assert (explanation.copied.value, explanation.copied.formula) == (
        None,
        "96 * max(0, floordiv(%n + 1, 2))",
    )
    assert "known only at run time" in explanation.text()


def test_partial_tiles_are_summed_round_by_round():
    text = f"""func.func @f(%a: {T}, %b: {T}) -> {T} {{
      %r = affine.for %i = 0 to 8 step 3 iter_args(%t = %b) -> {T} {{
        %n = affine.min affine_map<(i) -> (3, 8 - i)>(%i)
        %s = tensor.extract_slice %a[%i] [%n] [1] : {T} to tensor<?xf32>
        %u = tensor.insert_slice %s into %t[%i] [%n] [1] : tensor<?xf32> into {T}
        affine.yield %u : {T}
      }}
      return %r : {T}
    }}"""
    explanation = tenbuf.explain(text, donate=[1])
    assert (
        stated(explanation) == counted(explanation, "f", np.zeros(8, "f4"), np.zeros(8, "f4")) == [0, 0, 32]
    )


def test_a_branch_is_said_to_be_one():
    explanation = tenbuf.explain("""func.func @f(%a: memref<4xi8>, %b: memref<4xi8>, %c: i1) {
      scf.if %c { memref.copy %a, %b : memref<4xi8> to memref<4xi8> }
      return
    }""")
    assert explanation.copies[0].is_conditional and explanation.caveats
    assert "at most 4 B" in explanation.text()


def test_a_result_that_a_select_may_not_take_makes_the_peak_a_bound():
    explanation = tenbuf.explain(f"""func.func private @pick(%t: {T}, %c: i1) -> {T} {{
      %new = math.exp %t : {T}
      %r = arith.select %c, %new, %t : {T}
      return %r : {T}
    }}
    func.func @f(%t: {T}, %c: i1) -> tensor<16xf32> {{
      %r = call @pick(%t, %c) : ({T}, i1) -> {T}
      %twice = tensor.concat dim(0) %r, %r : ({T}, {T}) -> tensor<16xf32>
      return %twice : tensor<16xf32>
    }}""")
    peak = tenbuf.execute(explanation.output, "f", np.zeros(8, "f4"), False).peak
    assert peak < explanation.peak.value and explanation.caveats


def test_recursion_has_no_known_count_or_peak():
    explanation = tenbuf.explain("""func.func @f(%c: i1) {
      %m = memref.alloc() : memref<4xi8>
      scf.if %c { func.call @f(%c) : (i1) -> () }
      memref.dealloc %m : memref<4xi8>
      return
    }""")
    assert (explanation.allocated.formula, explanation.peak.value) == ("4 * calls(@f)", None)


@pytest.mark.parametrize(("held", "peak"), [("", 0), ("%m = memref.alloc() : memref<99xi64>", None)])
def test_a_recursion_piles_up_only_what_it_allocates(held, peak):
    type_ = "memref<99xi64>" if held else "i1"
    explanation = tenbuf.explain(f"""func.func @f(%c: i1, %p: {type_}) -> {type_} {{
      {held}
      %r = call @f(%c, {"%m" if held else "%p"}) : (i1, {type_}) -> {type_}
      return %r : {type_}
    }}""")
    assert explanation.peak.value == peak


def test_leaks_in_a_loop_pile_up():
    explanation = tenbuf.explain("""func.func @f(%x: i8) {
      affine.for %i = 0 to 5 {
        %m = memref.alloc() : memref<5xi8>
        memref.store %x, %m[%i] : memref<5xi8>
      }
      return
    }""")
    assert stated(explanation) == counted(explanation, "f", 1) == [25, 25, 0]


def test_temporaries_of_an_arena_never_meet_in_time_and_offset():
    pairs = 0
    for seed in range(25):
        for profile in tenbuf.explain(program_from_seed(seed).text, arena=True).profiles:
            for arena in [each for each in profile.holdings if each.size.value is not None]:
                parts = [each for each in arena.parts if None not in (each.offset, each.size.value)]
                for number, a in enumerate(parts):
                    assert a.offset + a.size.value <= arena.size.value
                    for b in (b for b in parts[:number] if a.start < b.end and b.start < a.end):
                        assert a.offset + a.size.value <= b.offset or b.offset + b.size.value <= a.offset, (
                            seed
                        )
                        pairs += 1
    assert pairs
