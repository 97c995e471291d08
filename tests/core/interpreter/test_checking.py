"""`tenbuf.check` notices each way in which a bufferization can be wrong."""

import pytest
from support.checking import parse
from support.plugins import context_with

import tenbuf
from tenbuf import MemoryFault, Mismatch
from tenbuf.api import Phase, Step, StringAttr

ORIGINAL = """func.func @f(%t: tensor<4xf32>, %x: f32, %i: index) -> (tensor<4xf32>, tensor<4xf32>) {
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %u, %u : tensor<4xf32>, tensor<4xf32>
}"""
STORE = "memref.store %x, %{}[%i] : !m\n"
CLONE = "%{0} = memref.alloc() : !m\n memref.copy %{1}, %{0} : !m to !m\n"
UPDATED = CLONE.format("a", "t") + STORE.format("a")
IN_PLACE = STORE.format("t") + CLONE.format("b", "t")


def check(body, returned="%a, %b", mark="", original=ORIGINAL, **options):
    other = f"""!m = memref<4xf32>
    func.func @f(%t: !m, %x: f32, %i: index) -> (!m {mark}, !m) {{
      {body}
      return {returned} : !m, !m
    }}"""
    return tenbuf.check(parse(original), against=other, **options)


def test_a_right_program_agrees():
    agreement = check(UPDATED + CLONE.format("b", "a"), strict=True)
    assert (agreement.compared, agreement.ignored, agreement.warnings) == (8, 0, ())
    assert (agreement.after.allocated, agreement.after.copied) == (32, 32)


def test_invalid_output_fails_though_it_would_run():
    def spoil(run):
        (store,) = run.ops(lambda kind: kind.name == "memref.store")
        store.operands[1].op.attrs["alignment"] = StringAttr("wide")

    context = context_with(steps=[Step("spoil", Phase.CLEAN_UP, spoil)])
    with pytest.raises(tenbuf.VerifyError, match="this is in the bufferized program"):
        tenbuf.check(ORIGINAL, context=context)


def test_the_first_wrong_element_is_named():
    with pytest.raises(Mismatch, match=r"result 1 at \[1\] is .*1 of 4 elements differ"):
        check(UPDATED + CLONE.format("b", "t"))


@pytest.mark.parametrize(
    ("body", "returned", "message"),
    [
        (IN_PLACE + CLONE.format("a", "t"), "%a, %b", "not donated"),
        (UPDATED, "%a, %a", "result 1 is the caller's to free, but lives in another result"),
        (UPDATED + CLONE.format("b", "a") + CLONE.format("c", "a"), "%a, %b", "memory leak"),
    ],
)
def test_only_strict_checks_demand_the_convention(body, returned, message):
    assert len(check(body, returned).warnings) == (message == "memory leak")
    with pytest.raises(MemoryFault, match=message):
        check(body, returned, strict=True)


def test_a_result_in_a_donated_argument_must_say_so():
    mark = "{tenbuf.in_argument = 0}"
    assert check(IN_PLACE, "%t, %b", mark, strict=True, donate=[0]).after.allocated == 16
    with pytest.raises(MemoryFault, match="lives in argument 0"):
        check(IN_PLACE, "%t, %b", strict=True, donate=[0])
    with pytest.raises(MemoryFault, match="marked as living in donated argument 0"):
        check(IN_PLACE, "%b, %t", mark, strict=True, donate=[0])


def test_undefined_elements_are_ignored_only_where_the_original_has_them():
    body = "%a = memref.alloc() : !m\n" + STORE.format("a") + CLONE.format("b", "a")
    with pytest.raises(MemoryFault, match=r"result 0 at \[0\] depends on uninitialized") as caught:
        check(body)
    assert caught.value.location.line == 3
    partial = ORIGINAL.replace("%u = ", "%e = tensor.empty() : tensor<4xf32>\n%u = ").replace("%t[", "%e[")
    for other in (body, UPDATED + CLONE.format("b", "a")):
        agreement = check(other, original=partial)
        assert (agreement.compared, agreement.ignored) == (2, 6)


def constant(spelling, type_="f32"):
    return parse(
        f"func.func @f() -> {type_} {{ %c = arith.constant {spelling} : {type_} return %c : {type_} }}"
    )


def test_zeros_differ_by_sign_and_nans_are_alike():
    with pytest.raises(Mismatch, match=r"result 0 is -0\.0, but the original gives 0\.0"):
        tenbuf.check(constant("0.0"), against=constant("-0.0"))
    [warning] = tenbuf.check(constant("0x7FC00000"), against=constant("0xFFC00000")).warnings
    assert "all NaN" in warning.message


def test_types_and_shapes_must_agree():
    with pytest.raises(Mismatch, match="result 0 is 'f64'"):
        tenbuf.check(constant("0.0"), against=constant("0.0", "f64"))
    with pytest.raises(Mismatch, match=r"has shape \[3\]"):
        tenbuf.check(constant("dense<1>", "tensor<2xi8>"), against=constant("dense<1>", "tensor<3xi8>"))


def test_a_race_shows_in_another_order():
    """In index order, each element is read before it is overwritten."""
    text = """func.func @f(%m: memref<3xf32>) {{
      %one = arith.constant 1 : index
      %old = memref.alloca() : memref<3xf32>
      memref.copy %m, %old : memref<3xf32> to memref<3xf32>
      scf.forall (%i) in (2) {{
        %next = arith.addi %i, %one : index
        %x = memref.load {}[%next] : memref<3xf32>
        memref.store %x, %m[%i] : memref<3xf32>
      }}
      return
    }}"""
    with pytest.raises(Mismatch, match=r"(?s)argument 0 at \[0\].*a race; the original has none"):
        tenbuf.check(parse(text.format("%old")), against=text.format("%m"))
