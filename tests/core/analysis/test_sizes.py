"""Formulas and bounds of sizes, held against what the interpreter computes."""

import os
import random

import numpy as np
import pytest
from support.figures import sizes_of
from support.programs import program_from_seed

import tenbuf
from tenbuf.api import INDEX, Machine, Run, bufferize_in_place, substitute
from tenbuf.api.sizes import SizeFormulas, Unbounded
from tenbuf.bufferization.argument_sizes import parse_sizes
from tenbuf.bufferization.options import Options

BINARY = [
    "addi",
    "subi",
    "muli",
    "divsi",
    "divui",
    "ceildivsi",
    "ceildivui",
    "floordivsi",
    "remsi",
    "remui",
    "minsi",
    "maxsi",
    "minui",
    "maxui",
]
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def integer_program(seed):
    """A function of two indices that returns all that it computes."""
    rng, lines, names = random.Random(seed), [], ["%a", "%b"]
    for at in range(6):
        x, y, z = (rng.choice(names) for _ in range(3))
        kind, narrow = rng.choice([*BINARY, *["select", "cast", "bits"] * 3]), rng.choice(["i1", "i8", "i64"])
        lines.append(f"%k{at} = arith.constant {rng.choice([-8, -3, 2, 3, 7, 48])} : index")
        if kind == "select":
            lines.append(f"%t{at} = arith.cmpi {rng.choice(PREDICATES)}, {x}, {y} : index")
            lines.append(f"%v{at} = arith.select %t{at}, {rng.choice([x, z])}, {y} : index")
        elif kind == "cast":
            lines.append(f"%t{at} = arith.index_cast {x} : index to {narrow}")
            lines.append(f"%u{at} = arith.{'xori' if narrow == 'i1' else 'muli'} %t{at}, %t{at} : {narrow}")
            cast = rng.choice(["index_cast", "index_castui"])
            lines.append(f"%v{at} = arith.{cast} %{rng.choice('tu')}{at} : {narrow} to index")
        elif kind == "bits":
            op, number = rng.choice([("shli", 3), ("shrsi", 2), ("shrui", 2), ("andi", 7), ("andi", -16)])
            lines += [f"%t{at} = arith.constant {number} : index", f"%v{at} = arith.{op} {x}, %t{at} : index"]
        else:
            lines.append(
                f"%v{at} = arith.{kind} {x}, {f'%k{at}' if kind[:3] in 'divceiflorem' else y} : index"
            )
        names.append(f"%v{at}")
    types = ", ".join(["index"] * len(names))
    body = "\n".join([*lines, f"return {', '.join(names)} : {types}"])
    return f"func.func @f(%a: index, %b: index) -> ({types}) {{\n{body}\n}}"


def test_integer_formulas_and_their_bounds_hold():
    exact = 0
    for seed in range(60):
        module = tenbuf.parse(integer_program(seed))
        run = Run(module, Options())
        run.max_sizes = parse_sizes(["@f:0=40", "@f:1=200"], "")
        body, formulas, bounds = module.functions()[0].body, SizeFormulas(), run.size_bounds()
        for arguments in [(0, 0), (40, 200), (13, 129), (-7, 2**62 + 5)]:
            given = dict(zip(body.args, arguments, strict=True))
            results = tenbuf.run(module, "f", *map(np.int64, arguments))
            for value, result in zip(body.terminator.operands, results, strict=True):
                found = substitute(formulas.form(value), given)
                assert not isinstance(found, int) or found == result, seed
                exact += isinstance(found, int)
                bound = bounds.upper_bound(bounds.formulas.form(value))
                assert arguments[0] < 0 or isinstance(bound, Unbounded) or result <= bound, seed
    assert exact > 0.95 * 60 * 4 * 8


@pytest.mark.parametrize("seed", range(int(os.environ.get("TENBUF_PROGRAMS", "600")) // 30))
def test_no_size_or_integer_of_a_generated_program_passes_its_bound(seed, monkeypatch):
    program = program_from_seed(seed)
    module = tenbuf.parse(program.text)
    limits = {key: n for key, n in sizes_of(module, "entry", program.inputs).items() if n >= 0}
    run = bufferize_in_place(module if seed % 2 else module.clone(), Options.of({"max_sizes": limits}))
    run.module, seen = module, {}

    def observe(op, arguments):
        for value, actual in zip(op.operands, arguments, strict=True):
            is_ranked = (value.type.is_tensor or value.type.is_memref) and value.type.ranked
            sizes = {(value, at): actual.shape[at] for at in range(value.type.rank)} if is_ranked else {}
            for quantity, number in ({value: np.max(actual)} if value.type is INDEX else sizes).items():
                seen[quantity] = max(number, seen.get(quantity, number))

    monkeypatch.setattr(Machine, "observer", property(lambda _: observe, lambda *_: None), raising=False)
    tenbuf.run(module, "entry", *program.inputs)
    bounds = run.size_bounds()
    found = {quantity: bounds.upper_bound(bounds.formulas.form(quantity)) for quantity in seen}
    numbers = {quantity: bound for quantity, bound in found.items() if isinstance(bound, int)}
    assert numbers and all(seen[quantity] <= bound for quantity, bound in numbers.items())


def sized(body, helpers=""):
    """A function whose last lines make a buffer of `%size` bytes."""
    return f"""{helpers}
    func.func private @use(memref<?xi8>)
    func.func @f(%t: tensor<?x?xf32>, %n: index, %c: i1, %data: tensor<4xindex>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %rows = tensor.dim %t, %c0 : tensor<?x?xf32>
      %loaded = tensor.extract %data[%c0] : tensor<4xindex>
      %e = tensor.empty(%rows) : tensor<?xf32>
      {body.replace("PROBE", PROBE)}
      return
    }}"""


PROBE = "%m = memref.alloc(%size) : memref<?xi8>\nfunc.call @use(%m) : (memref<?xi8>) -> ()\n"
OF_R = "\n%size = tensor.dim %r, %c0 : tensor<?xf32>\nPROBE"
TWICE = """func.func private @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tensor.concat dim(0) %x, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}"""
# Each has at most 10 rows and 6 columns, and %n is at most 3.
BOUNDS = {
    "collapse": (60, "%r = tensor.collapse_shape %t [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>" + OF_R),
    "pad": (
        14,
        """%z = arith.constant 0.0 : f32
        %r = tensor.pad %e low[1] high[%n] { ^bb0(%i: index): tensor.yield %z : f32 }
          : tensor<?xf32> to tensor<?xf32>"""
        + OF_R,
    ),
    "calls": (
        40,
        """%q = func.call @twice(%e) : (tensor<?xf32>) -> tensor<?xf32>
        %r = func.call @twice(%q) : (tensor<?xf32>) -> tensor<?xf32>"""
        + OF_R,
    ),
    "tile": (
        8,
        """scf.for %i = %c0 to %rows step %c8 {
          %next = arith.addi %i, %c8 : index
          %end = arith.minsi %next, %rows : index
          %size = arith.subi %end, %i : index
          PROBE }""",
    ),
    "triangle": (
        81,
        """scf.for %i = %c0 to %rows step %c1 { scf.for %j = %c0 to %rows step %c1 {
          %size = arith.muli %i, %j : index
          PROBE } }""",
    ),
    "branch": (
        10,
        """%r = scf.if %c -> tensor<?xf32> { scf.yield %e : tensor<?xf32> } else {
          %s = tensor.empty(%n) : tensor<?xf32>
          scf.yield %s : tensor<?xf32> }"""
        + OF_R,
    ),
    "while": (
        10,
        """%r = scf.while (%x = %e) : (tensor<?xf32>) -> tensor<?xf32> {
          scf.condition(%c) %x : tensor<?xf32>
        } do { ^bb0(%y: tensor<?xf32>):
          %d = tensor.dim %y, %c0 : tensor<?xf32>
          %new = tensor.empty(%d) : tensor<?xf32>
          %z = arith.select %c, %y, %new : tensor<?xf32>
          scf.yield %z : tensor<?xf32> }"""
        + OF_R,
    ),
    "growth": (
        13,
        """%r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %e) -> tensor<?xf32> {
          %d = tensor.dim %x, %c0 : tensor<?xf32>
          %more = arith.addi %d, %c1 : index
          %new = tensor.empty(%more) : tensor<?xf32>
          scf.yield %new : tensor<?xf32> }"""
        + OF_R,
    ),
    "reshape": (
        10,
        """%wide = arith.index_cast %rows : index to i64
        %shape = tensor.from_elements %wide, %wide : tensor<2xi64>
        %r = tensor.reshape %t(%shape) : (tensor<?x?xf32>, tensor<2xi64>) -> tensor<?x?xf32>
        %size = tensor.dim %r, %c0 : tensor<?x?xf32>
        PROBE""",
    ),
    "narrow loop": (
        2,
        """%zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %end = arith.index_cast %n : index to i32
        scf.for %i = %zero to %end step %one : i32 {
          %size = arith.index_cast %i : i32 to index
          PROBE }""",
    ),
    "affine bounds": (7, "affine.for %size = 0 to min affine_map<()[s] -> (8, s)>()[%rows] { PROBE }"),
    "digits": (1, "%size, %low = affine.delinearize_index %rows into (4, 8) : index, index\nPROBE"),
    "swaps": (
        10,
        """%size, %other = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c1, %b = %rows) -> (index, index) {
          scf.yield %b, %a : index, index }
        PROBE""",
    ),
    "capped": (8, "%size = arith.minsi %loaded, %c8 : index\nPROBE"),
}


def bound_of(text, max_sizes, bufferized):
    module = tenbuf.parse(text)
    run = bufferize_in_place(module if bufferized else module.clone(), Options.of({"max_sizes": max_sizes}))
    run.module = module
    (call,) = [op for op in module.op.walk() if op.kind.callee(op) == "use"]
    return run.size_bounds().max_bytes(call.operands[0])


@pytest.mark.parametrize("name", BOUNDS)
def test_bounds_are_tight_on_tensors_and_on_memrefs(name):
    wanted, body = BOUNDS[name]
    for bufferized in (False, True):
        assert bound_of(sized(body, TWICE), {(0, 0): 10, ("f", 0, 1): 6, 1: 3}, bufferized) == wanted


def test_an_earlier_value_does_not_cancel_against_the_present_one():
    """%size takes 1, -7, -8, -1, 7 and 8."""
    loop = """%start = arith.constant -8 : index
    scf.for %i = %c0 to %c8 step %c1 iter_args(%size = %c1, %opposite = %start) -> (index, index) {
      PROBE
      %next = arith.addi %size, %opposite overflow<nsw> : index
      %negated = arith.subi %c0, %size overflow<nsw> : index
      scf.yield %next, %negated : index, index }"""
    bound = bound_of(sized(loop), {}, False)
    assert isinstance(bound, Unbounded) or bound >= 8


def test_a_long_chain_of_choices_keeps_a_short_formula_and_a_bound():
    steps = [
        f"%half{at} = arith.ceildivsi %s{at}, %c8 : index\n%is{at} = arith.cmpi slt, %half{at}, %n : index\n"
        f"%s{at + 1} = arith.select %is{at}, %s{at}, %half{at} : index"
        for at in range(40)
    ]
    text = sized(
        "\n".join(
            ["%s0 = arith.addi %rows, %n : index", *steps, "%size = arith.addi %s40, %c1 : index PROBE"]
        )
    )
    assert bound_of(text, {(0, 0): 10, 1: 3}, False) == 14
    assert isinstance(bound_of(text, {1: 3}, False), Unbounded)


def test_a_callee_takes_its_bounds_from_all_of_its_callers():
    callee = f"func.func private @g(%size: index) {{\n{PROBE}return\n}}"
    calls = "func.call @g(%rows) : (index) -> ()\nfunc.call @g(%n) : (index) -> ()"
    assert bound_of(sized(calls, callee), {(0, 0): 10, 1: 30}, False) == 30
    assert "--max-size @f:1=N" in str(bound_of(sized(calls, callee), {(0, 0): 10}, False))
    public = callee.replace("private ", "")
    assert bound_of(sized(calls, public), {("g", 0): 2, (0, 0): 10, 1: 3}, False) == 10


def test_a_missing_bound_is_named():
    collapse = sized(BOUNDS["collapse"][1])
    assert "--max-size @f:0:1=N" in str(bound_of(collapse, {(0, 0): 10}, True))
    eighth = sized("%size = arith.divsi %rows, %c8 : index\nPROBE")
    assert "--max-size @f:0:0=N" in str(bound_of(eighth, {}, True))
    data = sized("%size = arith.addi %loaded, %rows : index\nPROBE")
    assert "line 8 that is known only at run time" in str(bound_of(data, {(0, 0): 10}, True))


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("0:0", "takes"),
        ("main:0:0=4", "takes"),
        ("0:0=-4", "cannot have the size -4"),
        ("@g:0:0=4", "no such public function; the module has @f"),
        ("@use:0:0=4", "no such public function"),
        ("4:0=4", "@f has 4 arguments"),
        ("0:2=4", "has no dimension 2"),
        ("3:0=4", "dimension 0 is static"),
        ("0=4", "name a dimension"),
    ],
)
def test_bad_bounds_are_refused(word, message):
    with pytest.raises(tenbuf.OptionError, match=message):
        tenbuf.bufferize(sized(""), max_sizes=parse_sizes([word], "--max-size"))
