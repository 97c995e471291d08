"""Files as they come: oddly saved, outdated, huge, deeply nested, or damaged."""

import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support.checking import parse
from support.mlir import LLVM_BIN, mlir_opt, needs_mlir
from support.mutations import mutated, outcome

import tenbuf
from tenbuf.api import Block, Builder, Region
from tenbuf.cli import main
from tenbuf.limits import MAX_NESTING
from tenbuf.text import scanning
from tenbuf.text.affine_grammar import MAX_DEPTH

ROW = "tensor<4xf32>"
PROGRAM = f"""// Sets one element.
func.func @f(%t: {ROW}, %x: f32, %i: index) -> {ROW} {{
  %u = tensor.insert %x into %t[%i] : {ROW} // The argument stays as it is.
  return %u : {ROW}
}}
"""
COMMANDS = ("bufferize", "opt", "explain", "check", "run")


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command on a file with these contents. Gives its output, or its errors if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def call(command, contents, *flags, fails=False, name="in.mlir"):
        Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        with pytest.raises(SystemExit) as caught:
            main([command, name, *flags])
        printed = capfd.readouterr()
        assert caught.value.code == int(fails), printed.err[:2000]
        assert not (fails and printed.out)
        return printed.err if fails else printed.out

    return call


def function(*lines, arguments=f"%t: {ROW}, %m: memref<4xf32>, %v: vector<4xf32>"):
    return "\n".join([f"func.func @f({arguments}) {{", *(f"  {line}" for line in lines), "  return", "}", ""])


SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "no final newline": str.rstrip,
    "final comment": lambda text: text + "// the end",
    "utf-8 comment": lambda text: text.replace("Sets", "Größe 大小 🙂 \u2028"),
    "latin-1 comment": lambda text: text.replace("Sets", "Größe").encode("latin-1"),
}


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_the_way_a_file_is_saved_changes_neither_output_nor_errors(cli, save):
    assert cli("bufferize", save(PROGRAM)) == cli("bufferize", PROGRAM)
    head, line, caret = cli("bufferize", save(PROGRAM.replace("%t[%i]", "%t[%j]")), fails=True).splitlines()
    assert head == "in.mlir:3:33: error: use of undefined value '%j'"
    assert line[caret.index("^") :].startswith("%j]")


def test_utf8_in_strings_and_names_survives(cli):
    text = PROGRAM.replace("@f", '@"größe"').replace(" {\n", ' attributes {note = "大小 🙂"} {\n')
    [bufferized] = parse(cli("bufferize", text)).functions()
    assert (bufferized.attrs["sym_name"].value, bufferized.attrs["note"].value) == ("größe", "大小 🙂")


@pytest.mark.parametrize("text", ["", "\n\n", "\ufeff", "// nothing"])
def test_an_empty_file_is_an_empty_module(cli, text):
    assert cli("bufferize", text).split() == cli("opt", text).split() == ["module", "{", "}"]
    assert "defines no function" in cli("check", text, fails=True)


def test_paths_with_spaces(cli):
    Path("my models").mkdir()
    cli("bufferize", PROGRAM, "-o", "my models/out é.mlir", name="my models/in é.mlir")
    assert Path("my models/out é.mlir").read_text() == cli("bufferize", PROGRAM)
    assert cli("bufferize", "?", fails=True, name="a b.mlir").startswith("a b.mlir:1:1: error: ")


@needs_mlir
@pytest.mark.parametrize("command", COMMANDS)
def test_bytecode(cli, command):
    emit = [LLVM_BIN / "mlir-opt", "--emit-bytecode"]
    bytecode = subprocess.run(emit, input=PROGRAM.encode(), capture_output=True, check=True).stdout
    assert re.match(r"in.mlir:1:1: error: .*bytecode.*mlir-opt", cli(command, bytecode, fails=True))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings(cli, encoding):
    error = cli("bufferize", PROGRAM.encode(encoding), fails=True)
    assert re.match(r"in.mlir:1:1: error: .*UTF-16.*save the file as UTF-8", error)


OUTDATED = {
    "%r = bufferization.to_memref %t : memref<4xf32>": "bufferization.to_buffer",
    f'%r = "bufferization.to_memref"(%t) : ({ROW}) -> memref<4xf32>': "bufferization.to_buffer",
    f"%r = tensor.pack %t inner_dims_pos = [0] inner_tiles = [4] into %t : {ROW} -> {ROW}": "linalg.pack",
    f'%r = "tensor.pack"(%t, %t) : ({ROW}, {ROW}) -> {ROW}': "linalg.pack",
    "scf.foreach_thread (%i) in (%n) {}": "scf.forall",
    '"scf.foreach_thread"() ({}) : () -> ()': "scf.forall",
    f"%r = linalg.init_tensor [4] : {ROW}": "tensor.empty",
    f"%r = linalg.matmul_transpose_b ins(%t, %t : {ROW}, {ROW})": "indexing_maps",
    "%r = bufferization.to_tensor %m restrict : memref<4xf32>": "memref<...> to tensor<...>",
    "%r = bufferization.to_buffer %t : memref<4xf32>": "tensor<...> to memref<...>",
    f"%r = tensor.expand_shape %t [[0, 1]] : {ROW} into tensor<2x2xf32>": "output_shape [",
    "%r = memref.expand_shape %m [[0, 1]] : memref<4xf32> into memref<2x2xf32>": "output_shape [",
    "%r = vector.extract %v[0] : vector<4xf32>": "from vector<...>",
}


@pytest.mark.parametrize(("line", "mend"), OUTDATED.items())
def test_an_outdated_spelling_is_told_its_mend(cli, line, mend):
    head = cli("bufferize", function(line), fails=True).splitlines()[0]
    assert head.startswith("in.mlir:2:") and "MLIR 22" in head and mend in head.partition("; write")[2]


FOREIGN = f"""func.func @f(%t: {ROW}) -> {ROW} {{
  %a = arith.negf %t : {ROW}
  %b = "acme.sort"(%a) : ({ROW}) -> {ROW}
  %c = arith.addf %a, %b : {ROW}
  return %c : {ROW}
}}"""
BAD = {
    "syntax": (PROGRAM.replace("into", "onto"), "3:25: error: expected 'into'"),
    "undefined": (PROGRAM.replace("return %u", "return %w"), "4:10: error: use of undefined value '%w'"),
    "mismatch": (PROGRAM.replace("%x: f32", "%x: i32"), "3:22: error: type mismatch"),
    "foreign": (FOREIGN, "3:8: error: .*'acme.sort'"),
}


@pytest.mark.parametrize(("text", "message"), BAD.values(), ids=BAD)
def test_bad_input_is_shown_and_the_output_file_is_kept(cli, text, message):
    Path("out.mlir").write_text("precious")
    error = cli("bufferize", text, "-o", "out.mlir", fails=True)
    row, column = map(int, message.split(":")[:2])
    assert re.match(f"in.mlir:{message}", error)
    assert error.splitlines()[1:3] == [text.splitlines()[row - 1], "^".rjust(column)]
    assert Path("out.mlir").read_text() == "precious"
    assert sorted(path.name for path in Path().iterdir()) == ["in.mlir", "out.mlir"]


@needs_mlir
def test_an_unknown_op_stays_on_tensors_when_allowed(cli):
    error = cli("bufferize", FOREIGN, fails=True)
    assert "plugin" in error and "--allow-unknown-ops" in error
    output = mlir_opt(cli("bufferize", FOREIGN, "--allow-unknown-ops"), "--allow-unregistered-dialect")
    on_tensors = [
        op.name for op in parse(output).op.walk() if any(v.type.is_tensor for v in op.operands + op.results)
    ]
    assert on_tensors == ["bufferization.to_tensor", "acme.sort", "bufferization.to_buffer"]
    assert output.count("memref.dealloc") == output.count("memref.alloc(") - 1


@needs_mlir
@pytest.mark.parametrize(("access", "copies"), [("", 1), ("read-write", 1), ("read", 0)])
def test_an_external_function_may_write_unless_it_says_otherwise(cli, access, copies):
    mark = f' {{bufferization.access = "{access}"}}' if access else ""
    text = f"func.func private @g({ROW}{mark})\n" + function(f"call @g(%t) : ({ROW}) -> ()")
    output = mlir_opt(cli("bufferize", text))
    assert (output.count("memref.copy"), output.count("memref.dealloc")) == (copies, copies)
    assert "tensor<" not in output


HUGE = "tensor<1000000x1000000xf32>"
SPLAT_USES = {
    "read": f"%r = tensor.extract %c[%i, %i] : {HUGE}\n return %r : f32",
    "written": f"%r = tensor.insert %x into %c[%i, %i] : {HUGE}\n return %r : {HUGE}",
    "returned": f"return %c : {HUGE}",
}


@pytest.mark.parametrize("command", ["bufferize", "opt", "explain"])
@pytest.mark.parametrize("use", SPLAT_USES.values(), ids=SPLAT_USES)
def test_a_huge_splat_is_never_expanded(cli, command, use):
    text = f"""func.func @f(%i: index, %x: f32) -> {use.split()[-1]} {{
      %c = arith.constant dense<2.5> : {HUGE}\n {use} }}"""
    output = cli(command, text)
    assert len(output) < 2000
    assert command == "explain" or "2.5" in str(parse(output))


def test_a_huge_splat_can_be_read_in_the_interpreter():
    text = f"""func.func @f(%i: index) -> f32 {{
      %c = arith.constant dense<2.5> : {HUGE}\n {SPLAT_USES["read"]} }}"""
    assert tenbuf.run(text, "f", 999_999) == (2.5,)


def nested_regions(depth):
    """The module that is printed round the function takes one level, and the function another."""
    loops = range(depth - 2)
    heads = "".join(
        f"%r{n} = scf.for %i{n} = %lo to %hi step %hi iter_args(%t{n + 1} = %t{n}) -> {ROW} {{\n"
        for n in loops
    )
    tails = "".join(f"scf.yield %r{n + 1} : {ROW} }}\n" for n in reversed(loops))
    return f"""module {{ func.func @f(%t0: {ROW}) -> {ROW} {{
      %lo = arith.constant 0 : index\n %hi = arith.constant 1 : index\n %x = arith.constant 1.0 : f32
      {heads} %r{depth - 2} = tensor.insert %x into %t{depth - 2}[%lo] : {ROW}
      {tails} return %r0 : {ROW} }} }}"""


def with_attribute(attribute):
    return PROGRAM.replace(" {\n", f" attributes {{deep = {attribute}}} {{\n")


def with_expression(expression):
    apply = f"%j = affine.apply affine_map<(d0) -> ({expression})>(%i)\n  %u ="
    return PROGRAM.replace("[%i]", "[%j]").replace("%u =", apply)


def long_sum(terms):
    return with_expression(" + ".join(f"d0 floordiv {n + 2}" for n in range(terms)))


def through_aliases(depth):
    aliases = "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(depth))
    return f"#a0 = 0\n{aliases}{with_attribute(f'#a{depth}')}"


LITERAL_LIMIT = scanning.MAX_NESTING
NEAR = LITERAL_LIMIT - 4  # What holds a literal takes a few levels itself.
NESTS = {
    "regions": (nested_regions, MAX_NESTING, MAX_NESTING),
    "types": (lambda n: with_attribute("tuple<" * n + ">" * n), NEAR, LITERAL_LIMIT),
    "function types": (lambda n: with_attribute("(" * n + ") -> ()" * n), NEAR, LITERAL_LIMIT),
    "arrays": (lambda n: with_attribute("[" * n + "]" * n), NEAR, LITERAL_LIMIT),
    "dictionaries": (lambda n: with_attribute("{a = " * n + "0" + "}" * n), NEAR, LITERAL_LIMIT),
    "aliases": (through_aliases, NEAR, LITERAL_LIMIT),
    "parentheses": (lambda n: with_expression("(" * n + "d0" + ")" * n), NEAR, LITERAL_LIMIT),
    "products": (lambda n: with_expression("d0" + " mod 3 * 2" * (n // 2) + " mod 3"), NEAR, MAX_DEPTH),
    "sums": (long_sum, MAX_DEPTH, MAX_DEPTH),
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("make", "deepest", "limit"), NESTS.values(), ids=NESTS)
def test_nesting_works_up_to_a_limit_and_is_refused_past_it(cli, command, make, deepest, limit):
    output = cli(command, make(deepest))
    assert parse(output).functions() if command in ("bufferize", "opt") else output
    for depth in (limit + 1, 5000):
        assert re.match(r"in.mlir:\d+:\d+: error: .*(nest|deep)", cli(command, make(depth), fails=True))


def test_a_chain_of_ten_thousand_calls():
    count, type_ = 10_000, "tensor<1xi32>"
    last = f"""func.func private @f0(%t: {type_}) -> {type_} {{
      %r = arith.addi %t, %t : {type_}\n return %r : {type_} }}\n"""
    text = last + "".join(
        f"func.func {'private ' * (n < count)}@f{n}(%t: {type_}) -> {type_} {{\n"
        f" %r = call @f{n - 1}(%t) : ({type_}) -> {type_}\n return %r : {type_}\n}}\n"
        for n in range(count, 0, -1)
    )
    after = tenbuf.execute(tenbuf.bufferize(text), None, np.array([21]))
    assert (after.results[0].tolist(), after.allocated) == ([42], 4)


COPY = f"""  %t{{next}} = scf.for %i = %n to %n step %n iter_args(%a = %t{{n}}) -> {ROW} {{{{
    %y = arith.addf %x, %x : f32
    %b = tensor.insert %y into %a[%i] : {ROW}
    scf.yield %b : {ROW}
  }}}}
"""
DAMAGE = {
    "undefined": ("%x, %x", "%z, %z", 1, "use of undefined value '%z'"),
    "other type": ("%x, %x", "%k, %k", 1, "type mismatch"),
    "redefined": ("%y", "%x", 1, "redefinition of value '%x'"),
    "defined later": ("%x, %x", "%late, %late", 1, "dominate"),
    "own result": ("into %a", "into %t{next}", 2, "dominate"),
    "inner order": ("%x, %x", "%y, %y", 1, "dominate"),
    "wrong yield": (f"yield %b : {ROW}", "yield %y : f32", 3, "scf.yield"),
    "extra index": ("[%i]", "[%i, %i]", 2, "tensor.insert"),
}


@pytest.mark.parametrize("damaged", [2, 3, 7])
@pytest.mark.parametrize(("old", "new", "line", "message"), DAMAGE.values(), ids=DAMAGE)
def test_an_error_in_a_late_copy_of_an_op_is_reported_there(damaged, old, new, line, message):
    """The parser replays text that recurs, and the verifier skips the regions of such copies."""
    copies = [(COPY.replace(old, new) if n == damaged else COPY).format(n=n, next=n + 1) for n in range(8)]
    head = f"func.func @f(%t0: {ROW}, %x: f32, %k: i32, %n: index) {{\n"
    with pytest.raises(tenbuf.TenbufError, match=message) as caught:
        parse(f"{head}{''.join(copies)}  %late = arith.negf %x : f32\n  return\n}}\n")
    assert caught.value.location.line == 2 + 5 * damaged + line


LOOP = "  scf.for %i = %n to %n step %n {{\n    {}\n  }}\n"
CONTEXTS = {
    "a value from a block that does not dominate": (
        [LOOP.format("%y = arith.negf %x : f32")] * 4
        + ["  cf.cond_br %c, ^a, ^b\n^a:\n  %w = arith.negf %x : f32\n  cf.br ^b\n^b:\n"],
        LOOP.format("%y = arith.negf %w : f32"),
        "dominate",
    ),
    "a callee that is missing": (
        [LOOP.format("func.call @g() : () -> ()")] * 4,
        LOOP.format("func.call @missing() : () -> ()"),
        "missing",
    ),
    "a callee of another type": (
        [LOOP.format("func.call @g() : () -> ()")] * 4,
        LOOP.format("func.call @f() : () -> ()"),
        "func.call",
    ),
}


@pytest.mark.parametrize(("before", "last", "message"), CONTEXTS.values(), ids=CONTEXTS)
def test_a_copy_that_is_wrong_only_in_its_names_is_reported(before, last, message):
    head = "func.func private @g()\nfunc.func @f(%x: f32, %n: index, %c: i1) {\n" + "".join(before)
    with pytest.raises(tenbuf.VerifyError, match=message) as caught:
        parse(f"{head}{last}  return\n}}\n")
    assert caught.value.location.line == head.count("\n") + 2


LOCATIONS = ("loc(#l{})", 'loc("model.py":{}:1)', 'loc("a%b":{}:1)', "loc(fused[#l{}])", "loc(#l0)", "")


@pytest.mark.parametrize("seed", range(10))
def test_each_copy_of_an_op_keeps_its_own_locations(seed):
    rng = random.Random(seed)
    spellings = [rng.choice(LOCATIONS) for _ in range(3)]
    written = [[each.format(rng.randrange(4)) for each in spellings] for _ in range(30)]
    copies = [
        f"  %g{n} = tensor.generate {{\n  ^bb0(%i: index {argument}):\n"
        f"    tensor.yield %i : index {inner}\n  }} : tensor<4xindex> {outer}\n"
        for n, (argument, inner, outer) in enumerate(written)
    ]
    aliases = "".join(f'#l{n} = loc("f":{n}:0)\n' for n in range(4))
    module = parse(f"{aliases}func.func @f() {{\n{''.join(copies)}  return\n}}\n")
    ops = module.functions()[0].body.ops()[:-1]
    found = [[each.location.annotation or "" for each in (op.body.args[0], op.body.last, op)] for op in ops]
    assert found == written


def test_a_location_in_a_comment_is_not_the_ops():
    lines = [f'"a.b"() : () -> ()\tloc("a":1:1) // was loc("a":{line}:1)\n' for line in (1, 1, 9, 9)]
    assert str(parse("".join(lines))).count('loc("a":1:1)') == 4


def test_regions_that_were_built_too_deep_are_refused():
    module = parse("")
    block = module.body
    for _ in range(2000):
        block = Builder(module.context, block).create("builtin.module", regions=[Region(Block())]).body
    with pytest.raises(tenbuf.VerifyError, match="nest more than 256 deep"):
        tenbuf.bufferize(module)


def test_damaged_files_get_a_diagnostic_or_valid_output():
    seen = Counter()
    for seed in range(400):
        try:
            seen[outcome(mutated(seed))] += 1
        except Exception as error:
            error.add_note(f"seed {seed}:\n{mutated(seed)}")
            raise
    assert min(seen[name] for name in ("ParseError", "VerifyError", "bufferized")) >= 10
