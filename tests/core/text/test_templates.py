"""An op that repeats an earlier one is copied from it, and must come out as if it had been parsed."""

from pathlib import Path

import pytest

import tenbuf
from tenbuf.api import OpDef, hookimpl
from tenbuf.text import templates

PROGRAMS = sorted((Path(__file__).parents[2] / "programs").glob("*.mlir"))
GENERIC = """
  {result} = linalg.generic {{indexing_maps = [#m, #m], iterator_types = ["parallel"]}}
      ins({source} : tensor<4xf32>) outs(%t : tensor<4xf32>) {{
  ^bb0({first}: f32 {loc}, {second}: f32):
    %sum = arith.addf {used}, %x : f32 {loc}
    linalg.yield %sum : f32
  }} -> tensor<4xf32>"""


def generic(result, source="%t", first="%a", second="%b", used="%a", loc=""):
    return GENERIC.format(**locals())


def function(*ops):
    arguments = "%t: tensor<4xf32>, %u: tensor<5xf32>, %x: f32, %i: index, %j: index, %m: memref<4x4xf32>"
    body = "\n".join([*ops, "%last = arith.negf %x : f32"])
    return f"#m = affine_map<(d0) -> (d0)>\nfunc.func @f({arguments}) {{\n{body}\n  return\n}}\n"


def outcome(text):
    try:
        module = tenbuf.parse(text)
    except tenbuf.TenbufError as error:
        return str(error)
    return (
        module.text(generic=True, locations="all"),
        module.text(generic=True, locations="none"),
        str(module),
    )


def assert_same_without_templates(text, monkeypatch):
    found = outcome(text)
    monkeypatch.setattr(templates, "MAX_LENGTH", 0)
    assert outcome(text) == found
    return found


@pytest.mark.parametrize(
    "ops",
    [
        [generic("%0"), generic("%longer", "%0", "%first", "%second", "%first")],
        [generic("%0"), generic("%1", used="%b")],
        [generic("%0"), generic("%1", used="%x")],
        [generic("%0", loc='loc("a":1:2)'), generic("%1", loc='loc("bcd":33:4)')],
        [
            generic("%0", loc='loc("%a"("a":1:2))'),
            generic("%1", first="%c", used="%c", loc='loc("%c"("a":1:2))'),
        ],
        ['"x.print"(%x) {format = "%d"} : (f32) -> ()', '"x.print"(%x) {format = "%s"} : (f32) -> ()'],
        ['%0 = arith.negf %x {note = "%x"} : f32', '%1 = arith.negf %0 {note = "%x"} : f32'],
        ['%0 = arith.negf %x {at = loc("a":1:2)} : f32', '%1 = arith.negf %x {at = loc("b":1:2)} : f32'],
        ["%0 = affine.load %m[%i, %j] : memref<4x4xf32>", "%1 = affine.load %m[%i, %i] : memref<4x4xf32>"],
        ["%0 = arith.negf %x : f32", "%1 = arith.negf %x : f32", '  loc("next line")'],
        ['%0:2 = "x.two"() : () -> (f32, f32)', "%1 = arith.negf %0#1 : f32", "%2 = arith.negf %0#0 : f32"],
    ],
)
def test_ops_that_only_look_alike(ops, monkeypatch):
    assert isinstance(assert_same_without_templates(function(*ops), monkeypatch), tuple)


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        (generic("%0"), "redefinition of value '%0'"),
        (generic("%1", first="%i", used="%i"), "redefinition of value '%i'"),
        (generic("%1", second="%a"), "redefinition of value '%a'"),
        (generic("%1", "%u"), "type mismatch: '%u'"),
        (generic("%1", "%nothing"), "undefined value '%nothing'"),
    ],
)
def test_a_repeat_is_checked(second, complaint, monkeypatch):
    first = generic("%0", "%v")
    text = function("%v = tensor.empty() : tensor<4xf32>", first, second.replace("ins(%t", "ins(%v"))
    assert complaint in assert_same_without_templates(text, monkeypatch)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_the_programs_of_each_dialect(path, monkeypatch):
    assert_same_without_templates(path.read_text(), monkeypatch)


CALLER = """func.func private @{0}(%x: f32) -> f32 {1} {{
  %y = call @{2}(%x) {3} : (f32) -> f32 {4}
  return %y : f32
}}
"""


@pytest.mark.parametrize(
    "functions",
    [
        [("a", "", "a", "", ""), ("b", "", "b", "", ""), ("c", "", "a", "", ""), ("dd", "", "c", "", "")],
        [(name, f"attributes {{others = [@{name}]}}", name, "", "") for name in "abc"],
        [(name, "", name, f'{{note = "@{name}"}}', "") for name in "abc"],
        [(name, "", '"a"', "", f"// @{name}") for name in "abc"],
        [(name, "", '"a"', f"{{others = [@{name}]}}", "") for name in "abc"],
        [(name, "", "a", f"{{path = @{name}::@x}}", "") for name in "abc"],
    ],
)
def test_functions_that_differ_in_their_symbols(functions, monkeypatch):
    text = "".join(CALLER.format(*each) for each in [*functions, ("last", "", "a", "", "")])
    assert isinstance(assert_same_without_templates(text, monkeypatch), tuple)


@pytest.mark.parametrize(("indent", "ending"), [("  ", "\n"), ("\t", "\r\n")])
def test_a_repeated_op_is_parsed_once(indent, ending, monkeypatch):
    context, parsed = tenbuf.Context(), []
    kind = context.definition("linalg.generic")
    parse = kind.parse
    monkeypatch.setattr(kind, "parse", lambda *arguments: parsed.append(parse(*arguments)))
    text = function(*[generic(f"%{n}") for n in range(20)])
    tenbuf.parse(text.replace("  ", indent).replace("\n", ending), context=context)
    assert len(parsed) == 2  # No blank line follows the last.


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (generic("%1").replace("%b: f32", "%b: f64"), "but its body takes"),
        (generic("%1").replace("yield %sum : f32", "yield %i : index"), "but the enclosing op takes"),
        (generic("%1").replace("-> tensor<4xf32>", "-> tensor<5xf32>"), "one result for each tensor output"),
    ],
)
def test_an_op_that_is_like_a_sound_one_is_verified(wrong, complaint):
    assert complaint in outcome(function(generic("%0"), wrong))


def test_a_third_partys_op_is_parsed_and_printed_each_time():
    calls = []

    class Tick(OpDef):
        name = "demo.tick"

        def parse(self, parser, draft):
            calls.append("parse")

        def print(self, printer, op):
            calls.append("print")
            return ""

    context = tenbuf.Context([type("Demo", (), {"tenbuf_ops": hookimpl(lambda: [Tick])})])
    str(tenbuf.parse(function(*["scf.execute_region {\ndemo.tick\nscf.yield\n}"] * 4), context=context))
    assert calls == ["parse"] * 4 + ["print"] * 4


def test_ops_that_repeat_different_operands_are_printed_as_they_are():
    picks = ["aab"] * 3 + ["aba"] * 3 + ["bbb", "abc", "abc", "cba", "aab"]
    numbers = [", ".join(f"%arg{'abc'.index(name)}" for name in names) for names in picks]
    lines = [f"%{at} = math.fma {operands} : f32" for at, operands in enumerate(numbers)]
    text = "\n".join(["func.func @f(%arg0: f32, %arg1: f32, %arg2: f32) {", *lines, "return", "}"])
    assert [line.strip() for line in str(tenbuf.parse(text)).splitlines() if "fma" in line] == lines
