"""What is said of each copy, and the mends."""

import pytest
from support import ROOT

import tenbuf
from tenbuf.explanation import trials

EXAMPLE = (ROOT / "examples" / "decode-step.mlir").read_text()
T = "tensor<8xf32>"
DONATED = "{bufferization.writable = true}"


def story(finding):
    return {note.label: note.location.line for note in finding.notes}


def only_copy(text, **options):
    (copy,) = tenbuf.explain(text, **options).copies
    return copy


STILL_READ = f"""func.func @f(%t: {T} {DONATED}, %x: f32, %i: index) -> ({T}, {T}) {{
  %old = arith.addf %t, %t : {T}
  %new = tensor.insert %x into %old[%i] : {T}
  return %new, %old : {T}, {T}
}}"""
UPDATE = f"""func.func @f(%x: f32, %i: index,
    %t: {T}) -> {T} {{
  %u = tensor.insert %x into %t[%i] : {T}
  return %u : {T}
}}"""
RETURN = f"""func.func @f(%t: {T}) -> {T} {{
  return %t : {T}
}}"""
CALL = f"""func.func private @look(index, {T})
func.func @f(%t: {T} {DONATED}, %i: index) -> {T} {{
  call @look(%i, %t) : (index, {T}) -> ()
  return %t : {T}
}}"""
TILES = f"""func.func @f(%init: {T} {DONATED}, %order: tensor<4xindex>) -> {T} {{
  %r = affine.for %i = 0 to 4 iter_args(%acc = %init) -> {T} {{
    %at = tensor.extract %order[%i] : tensor<4xindex>
    %tile = tensor.extract_slice %init[%at] [2] [1] : {T} to tensor<2xf32>
    %twice = arith.addf %tile, %tile : tensor<2xf32>
    %next = tensor.insert_slice %twice into %acc[%at] [2] [1] : tensor<2xf32> into {T}
    affine.yield %next : {T}
  }}
  return %r : {T}
}}"""


def test_a_conflict_names_the_definition_the_write_and_the_read():
    copy = only_copy(STILL_READ)
    assert (copy.cause, copy.subject, copy.cost.value, copy.mends) == ("still-read", "%old", 32, ())
    assert story(copy) == {"defined here": 2, "overwritten here": 3, "still read here": 4}


def test_another_value_in_the_same_memory_is_named():
    text = f"""func.func @f(%t: {T} {DONATED}, %x: f32, %i: index) -> ({T}, tensor<2x4xf32>) {{
      %rows = tensor.expand_shape %t [[0, 1]] output_shape [2, 4] : {T} into tensor<2x4xf32>
      %u = tensor.insert %x into %t[%i] : {T}
      %v = tensor.insert %x into %rows[%i, %i] : tensor<2x4xf32>
      return %u, %v : {T}, tensor<2x4xf32>
    }}"""
    assert only_copy(text).message.endswith("while %rows, in the same memory, is still needed")


def test_an_argument_is_shown_where_it_is_declared():
    assert story(only_copy(UPDATE)) == {"overwritten here": 3, "this argument is not donated": 2}


def test_one_of_several_results_is_named():
    text = f"""func.func private @two() -> ({T}, {T})
    func.func @f(%x: f32, %i: index) -> ({T}, {T}) {{
      %p:2 = call @two() : () -> ({T}, {T})
      %u = tensor.insert %x into %p#1[%i] : {T}
      return %u, %p#1 : {T}, {T}
    }}"""
    assert tenbuf.explain(text).copies[0].subject == "%p#1"


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("%v = tensor.cast %a : tensor<4xf32> to tensor<4xf32>", "it lives in an argument"),
        ("%v = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>", "takes no destination"),
        (f"%v = tensor.extract_slice %t[1] [4] [1] : {T} to tensor<4xf32>", "a view of other memory"),
    ],
)
def test_an_insert_says_what_kept_its_source_from_the_window(body, why):
    text = f"""func.func @f(%a: tensor<4xf32>, %t: {T}, %d: {T} {DONATED}) -> {T} {{
      {body}
      %r = tensor.insert_slice %v into %d[0] [4] [1] : tensor<4xf32> into {T}
      return %r : {T}
    }}"""
    copy = only_copy(text)
    assert copy.cause == "inserted" and why in copy.message


def test_the_programs_own_copies_and_allocations_are_explained():
    explanation = tenbuf.explain("""func.func @f(%m: memref<4xi64>) {
      %a = memref.alloc() : memref<4xi64>
      memref.copy %m, %a : memref<4xi64> to memref<4xi64>
      %b = bufferization.clone %a : memref<4xi64> to memref<4xi64>
      memref.dealloc %a : memref<4xi64>
      memref.dealloc %b : memref<4xi64>
      return
    }""")
    assert [(each.cause, story(each)) for each in explanation.copies] == [
        ("own", {"written here": 3}),
        ("own", {"written here": 4}),
    ]
    assert (explanation.allocated.value, explanation.peak.value, explanation.copied.value) == (64, 64, 64)


def test_a_reused_buffer_names_its_later_values():
    text = """#turned = affine_map<(i, j) -> (j, i)>
    #same = affine_map<(i, j) -> (i, j)>
    func.func @f(%m: tensor<8x8xf32>, %i: index) -> f32 {
      %e = tensor.empty() : tensor<8x8xf32>
      %a = linalg.elementwise kind=#linalg.elementwise_kind<negf> indexing_maps = [#turned, #same]
          ins(%m : tensor<8x8xf32>) outs(%e : tensor<8x8xf32>) -> tensor<8x8xf32>
      %b = linalg.elementwise kind=#linalg.elementwise_kind<negf> indexing_maps = [#turned, #same]
          ins(%a : tensor<8x8xf32>) outs(%e : tensor<8x8xf32>) -> tensor<8x8xf32>
      %c = linalg.elementwise kind=#linalg.elementwise_kind<negf> indexing_maps = [#turned, #same]
          ins(%b : tensor<8x8xf32>) outs(%e : tensor<8x8xf32>) -> tensor<8x8xf32>
      %x = tensor.extract %c[%i, %i] : tensor<8x8xf32>
      return %x : f32
    }"""
    first, _ = tenbuf.explain(text).allocations
    assert first.message.startswith("%a ") and first.message.endswith("reused for %c")


def test_groups_gather_one_cause_and_go_by_cost():
    inserts = "".join(
        f"%t{n} = tensor.insert_slice %a into %t{n - 1}[{n}] [2] [1] : tensor<2xf32> into {T}\n"
        for n in range(1, 6)
    )
    text = f"func.func @f(%a: tensor<2xf32>, %t0: {T}) -> {T} {{\n{inserts} return %t5 : {T} }}"
    groups = [
        (each.findings[0].cause, len(each.findings), each.cost.value) for each in tenbuf.explain(text).groups
    ]
    assert groups == [("inserted", 5, 40), ("argument", 1, 32), ("for-copy", 1, 32)]


@pytest.mark.parametrize(
    ("text", "kind", "advice", "old", "new"),
    [
        (UPDATE, "donate", DONATED, f"%t: {T}", f"%t: {T} {DONATED}"),
        (RETURN, "donate", DONATED, f"%t: {T}", f"%t: {T} {DONATED}"),
        (
            CALL,
            "declare-read-only",
            "argument 1",
            f"index, {T}",
            f'index, {T} {{bufferization.access = "read"}}',
        ),
        (TILES, "slice-carried", "%acc instead of %init", "slice %init", "slice %acc"),
    ],
)
def test_a_mend_makes_the_copy_go(text, kind, advice, old, new):
    (mend,) = [mend for copy in tenbuf.explain(text).copies for mend in copy.mends]
    assert mend.kind == kind and advice in mend.message
    assert "memref.copy" not in str(tenbuf.bufferize(text.replace(old, new, 1)))


def test_the_donate_option_is_the_same_mend():
    (mend,) = only_copy(UPDATE).mends
    assert f"--donate {mend.argument}" in mend.message
    assert not tenbuf.explain(UPDATE, donate=[mend.argument]).copies


BOTH_VERSIONS = UPDATE.replace(f"-> {T}", f"-> ({T}, {T})").replace(f"%u : {T}", f"%u, %t : {T}, {T}")


@pytest.mark.parametrize("text", [BOTH_VERSIONS, TILES.replace(f" {DONATED}", "")])
def test_no_mend_is_offered_where_the_copy_would_stay(text):
    first = tenbuf.explain(text).copies[0]
    assert (first.cause, first.mends) == ("argument", ())
    assert tenbuf.explain(text, donate=True).copies[0].notes[0].location.line == first.notes[0].location.line


def test_mends_of_a_large_program_share_one_trial(monkeypatch):
    monkeypatch.setattr(trials, "TRIAL_BUDGET", 0)
    found = [mend for copy in tenbuf.explain(EXAMPLE).copies for mend in copy.mends]
    assert len(found) == 3 and all("together" in mend.message for mend in found)
    mended = EXAMPLE.replace("(tensor<8x512xf32>)", '(tensor<8x512xf32> {bufferization.access = "read"})', 1)
    assert not tenbuf.explain(
        mended, donate=[each.argument for each in found if each.kind == "donate"]
    ).copies


def test_a_callback_hides_no_copy():
    assert only_copy(UPDATE, copy=lambda builder, source, target: None).cost.value == 32


def test_a_module_is_explained_and_left_alone():
    module = tenbuf.parse(UPDATE)
    before = str(module)
    assert tenbuf.explain(module).text() == tenbuf.explain(UPDATE).text()
    assert str(module) == before
