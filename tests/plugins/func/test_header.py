"""C and C++ programs include the header, link against the lowered output, and get the right values."""

import re

import pytest
from support.c_programs import run_with_header
from support.checking import parse
from support.filecheck import run_tenbuf
from support.mlir import needs_mlir

import tenbuf

CONVENTIONS = pytest.mark.parametrize("flags", ["", "--workspace"])
# `W` ends the arguments of a call, with a workspace if the convention has one.
WORKSPACE = {
    "": "#define W\n",
    "--workspace": "static char space[4096] __attribute__((aligned(64)));\n#define W , space\n",
}
NAMES = {
    "a.b c": "a_b_c_3",
    "a_b_c": "a_b_c",
    "a b.c": "a_b_c_4",
    "A_B_C": "A_B_C_2",
    "int": "int",
    "main": "main",
    "memcmp": "memcmp",
    "9": "9",
    "__x__y": "x_y",
    "größe": "gr_e",
    "名": "function",
    "*/ oops /* ??/": "oops",
    r"line\0A#error\\": "line_error",
    r"\22\FF\E2\80\AEend": "end_2",
    "tenbuf_end": "tenbuf_end",
    "_mlir_ciface_int": "mlir_ciface_int",
}
# An MLIR type, the C type of its parts, and a value as so many parts.
ELEMENTS = [
    ("i1", "bool", "true"),
    ("i4", "uint8_t", "13"),
    ("i8", "int8_t", "-3"),
    ("ui8", "uint8_t", "200"),
    ("si16", "int16_t", "-300"),
    ("i24", "uint32_t", "0xabcdef"),
    ("i32", "int32_t", "-70000"),
    ("i40", "uint64_t", "0xffffffffff"),
    ("i64", "int64_t", "-5000000000"),
    ("index", "int64_t", "5000000000"),
    ("f32", "float", "1.5f"),
    ("f64", "double", "0.1"),
]
IN_MEMORY = [
    ("f16", "uint16_t", "0x3c01"),
    ("bf16", "uint16_t", "0x3f81"),
    ("f8E4M3FN", "uint8_t", "0x39"),
    ("i128", "uint64_t", "1, 2"),
    ("complex<f32>", "float", "1, 2"),
    ("complex<f64>", "double", "1, 2"),
    ("vector<4xi32>", "int32_t", "1, 2, 3, 4"),
]


@needs_mlir
@CONVENTIONS
def test_any_name_can_be_called(flags, tmp_path):
    program = "\n".join(
        f"""func.func @"{name}"(%x: i32) -> i32 {{
          %n = arith.constant {number} : i32
          %y = arith.addi %x, %n : i32
          return %y : i32 }}"""
        for number, name in enumerate(NAMES)
    )
    calls = [f"assert(tenbuf_{each}(100 W) == {100 + number});" for number, each in enumerate(NAMES.values())]
    calls.append('{ const char *volatile one = "ab"; assert(!memcmp(one, "ab", strlen(one))); }')
    run_with_header(tmp_path, program, WORKSPACE[flags] + "\n".join(calls), flags)
    header = (tmp_path / "model.h").read_text()
    assert '@"a.b c"' in header and '@"größe"' in header and "??" not in header


@needs_mlir
@CONVENTIONS
def test_every_element_type_as_a_scalar_and_in_a_buffer(flags, tmp_path):
    functions, statements = [], [WORKSPACE[flags]]
    for n, (type_, part, value) in enumerate(ELEMENTS + IN_MEMORY):
        tensor, parts = f"tensor<2x{type_}>", value.count(",") + 1
        functions.append(f"""func.func @swap{n}(%t: {tensor}, %x: {type_}) -> (i8, {type_}, {tensor}) {{
          %c1 = arith.constant 1 : index
          %mark = arith.constant 7 : i8
          %old = tensor.extract %t[%c1] : {tensor}
          %u = tensor.insert %x into %t[%c1] : {tensor}
          return %mark, %old, %u : i8, {type_}, {tensor} }}
        func.func @same{n}(%x: {type_}) -> {type_} {{ return %x : {type_} }}""")
        aligned = f"__attribute__((aligned(TENBUF_SWAP{n}_ARG0_ALIGNMENT)))"
        by_value = n < len(ELEMENTS)
        same = f"y[0] = tenbuf_same{n}(x[0] W)" if by_value else f"tenbuf_same{n}(x, y W)"
        statements.append(f"""{{
          {aligned} const {part} x[] = {{{value}}}, zeros[{2 * parts}] = {{0}};
          {aligned} {part} y[{parts}], old[{parts}], u[{2 * parts}], again[{2 * parts}];
          int8_t mark;
          assert(sizeof u == TENBUF_SWAP{n}_RESULT2_BYTES && sizeof x == TENBUF_SWAP{n}_ARG1_BYTES);
          tenbuf_swap{n}(zeros, x{"[0]" * by_value}, &mark, old, u W);
          assert(mark == 7 && !old[0] && !u[0] && !memcmp(u + {parts}, x, sizeof x));
          tenbuf_swap{n}(u, zeros{"[0]" * by_value}, &mark, old, again W);
          assert(!memcmp(old, x, sizeof x) && !memcmp(again, zeros, sizeof again));
          {same};
          assert(!memcmp(y, x, sizeof x)); }}""")
    functions.append("""func.func @low(%x: i32) -> i1 { %y = arith.trunci %x : i32 to i1  return %y : i1 }""")
    statements.append("assert(!tenbuf_low(6 W) && tenbuf_low(7 W) == 1);")
    run_with_header(tmp_path, "\n".join(functions), "\n".join(statements), flags)


BUFFERS = """
func.func @update(%cache: tensor<4xf32> {bufferization.writable = true}, %x: tensor<f32>, %at: index)
    -> (tensor<4xf32>, tensor<0xf32>) {
  %number = tensor.extract %x[] : tensor<f32>
  %new = tensor.insert %number into %cache[%at] : tensor<4xf32>
  %none = tensor.empty() : tensor<0xf32>
  return %new, %none : tensor<4xf32>, tensor<0xf32>
}
func.func @own(%m: memref<2x2xi32, strided<[4, 2], offset: 1>>, %any: memref<*xi32>)
    -> memref<2x2xi32, strided<[4, 2], offset: 1>> {
  %c1 = arith.constant 1 : index
  %rank = memref.rank %any : memref<*xi32>
  %x = arith.index_cast %rank : index to i32
  memref.store %x, %m[%c1, %c1] : memref<2x2xi32, strided<[4, 2], offset: 1>>
  return %m : memref<2x2xi32, strided<[4, 2], offset: 1>>
}
"""
DYNAMIC = """
func.func @gram(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x2xf32>
  %square = tensor.splat %zero[%n, %n] : tensor<?x?xf32>
  %empty = tensor.empty(%n) : tensor<2x?xf32>
  %turned = linalg.transpose ins(%x : tensor<?x2xf32>) outs(%empty : tensor<2x?xf32>) permutation = [1, 0]
  %g = linalg.matmul ins(%x, %turned : tensor<?x2xf32>, tensor<2x?xf32>) outs(%square : tensor<?x?xf32>)
      -> tensor<?x?xf32>
  %zeros = tensor.splat %zero[%n] : tensor<?x2xf32>
  %y = linalg.matmul ins(%g, %x : tensor<?x?xf32>, tensor<?x2xf32>) outs(%zeros : tensor<?x2xf32>)
      -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
"""
CALLS_OF_DYNAMIC = {
    "": "tenbuf_gram(&x, &y);",
    "--workspace": """
      int64_t bytes, rows;
      tenbuf_gram_sizes(3, &bytes, &rows);
      assert(36 <= bytes && bytes <= 4096);
      y = TenbufMemref2d_float_of((float *)malloc(rows * 2 * sizeof(float)), rows, 2);
      tenbuf_gram(&x, &y W, bytes);""",
}


@needs_mlir
@CONVENTIONS
def test_dynamic_shapes_donated_arguments_and_the_programs_own_memrefs(flags, tmp_path):
    statements = f"""{WORKSPACE[flags]}
      const float rows_of_x[] = {{1, 0, 0, 1, 1, 1}}, wanted[] = {{2, 1, 1, 2, 3, 3}};
      TenbufMemref2d_float x = TenbufMemref2d_float_of(rows_of_x, 3, 2), y;
      {CALLS_OF_DYNAMIC[flags]}
      assert(y.sizes[0] == 3 && !memcmp(y.aligned, wanted, sizeof wanted));
      free(y.allocated);

      float cache[4] = {{0, 0, 0, 0}}, number = 3;
      tenbuf_update(cache, &number, 2, NULL W);
      assert(cache[2] == 3 && cache[1] == 0);

      int32_t m[8] = {{0}};
      TenbufMemref2d_int32_t whole = TenbufMemref2d_int32_t_of(m, 2, 4), back;
      TenbufUnrankedMemref any = {{2, &whole}};
      tenbuf_own(m, &any, &back W);
      assert(TENBUF_OWN_ARG0_BYTES == sizeof m && m[7] == 2);
      assert(back.aligned == m && back.offset == 1 && back.strides[1] == 2);"""
    run_with_header(tmp_path, BUFFERS + DYNAMIC, statements, flags)


def test_a_result_that_is_copied_is_freed_and_arguments_that_are_only_read_are_const(tmp_path):
    module = tenbuf.bufferize(parse(BUFFERS), header=tmp_path / "a.h")
    assert (tmp_path / "a.h").read_text() == module.header == tenbuf.bufferize(BUFFERS, header=True).header
    assert "tenbuf_update(float *arg0, const float *arg1, int64_t arg2, float *result1)" in module.header
    assert re.findall(r"TENBUF_FREE\((.*)\);", module.header) == ["returned.result1.allocated"]
    assert tenbuf.bufferize(BUFFERS).header is None


def test_a_bound_gives_a_static_workspace_and_the_most_that_a_result_needs():
    header = tenbuf.bufferize(parse(DYNAMIC), workspace=True, max_sizes={(0, 0): 4}, header=True).header
    assert "TENBUF_GRAM_RESULT0_MAX_BYTES 32\n" in header and "TENBUF_GRAM_WORKSPACE_BYTES 64\n" in header


UNDECLARABLE = "func.func @f(%g: () -> ()) { return }"


@pytest.mark.parametrize(
    ("program", "header", "output", "message"),
    [
        (UNDECLARABLE, "old.h", "old.mlir", "in.mlir:1:1: error: the header cannot declare @f"),
        (BUFFERS, "missing/new.h", "old.mlir", "missing/new.h: No such file"),
        (BUFFERS, "old.h", "missing/new.mlir", "missing/new.mlir: No such file"),
        (BUFFERS, "old.h", ".", "Is a directory"),
        (BUFFERS, "old.h", "./old.h", "need a file each"),
        (BUFFERS, "-", "-", "need a file each"),
        (BUFFERS, "in.mlir", "old.mlir", "would overwrite the input"),
    ],
    ids=range(7),
)
def test_an_error_overwrites_nothing(program, header, output, message, tmp_path, monkeypatch):
    files = {"in.mlir": program, "old.h": "header", "old.mlir": "output"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    status, _, stderr = run_tenbuf(["bufferize", "in.mlir", "--header", header, "-o", output])
    assert status == 1 and message in stderr
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == files
