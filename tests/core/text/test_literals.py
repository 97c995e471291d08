"""Types, attributes and affine maps: reading, printing, decoding, and agreement with mlir-opt."""

import copy
import gc
import math
import os
import pickle
import random
import shutil
import subprocess
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tenbuf.ir.affine import AffineMap, Dim, Symbol
from tenbuf.ir.attributes import DenseArrayAttr, DictAttr, FloatAttr, IntegerAttr, StringAttr
from tenbuf.ir.dense import dtype_of, to_array
from tenbuf.ir.types import F32, FLOAT_FORMATS, I8, I64, FloatType, MemRefType, TensorType, byte_size
from tenbuf.text.literals import LiteralError, LiteralReader, skip_brackets

# Each line prints as it is written.
CANONICAL = r"""
si7
index
none
f8E4M3B11FNUZ
complex<f32>
tuple<>
tuple<i1, tuple<f16>>
() -> ()
(i32, (i1) -> i1) -> ((f32) -> f32)
(tensor<4xf32>) -> (i1, i1)
vector<f32>
vector<2x[4]x8xindex>
tensor<0x4x?xbf16>
tensor<*xcomplex<f64>>
tensor<4xf32, "encoding">
tensor<4x!some.type<a -> b, "c>">, {a = [1]}>
memref<?x4xvector<4xf32>, strided<[?, -1], offset: ?>, 3>
memref<4xf32, affine_map<(d0)[s0] -> (d0 + s0)>, #gpu.address_space<workgroup>>
memref<*xmemref<f32>, 1 : i32>
!some<"body">
!some.link<http://example>
true
unit
-128 : i8
255 : ui8
340282366920938463463374607431768211455 : ui128
1.5e-3 : f16
0x7FC00001 : f32
"a\22b\\c\0A\FF\C3\A9"
"typed" : i32
[1, 2.0, 0x7FF0000000000000 : f64, [3 : index], "s", i1]
{a, "b c" = {}, dense = 1 : i64, i32 = @f}
@a::@"b c"::@d
array<i64>
array<i64: 1, -9223372036854775808>
array<i1: true, false>
array<f32: 1.5, 0x7FC00001>
dense<> : tensor<0x2xf32>
dense<[[], []]> : tensor<2x0xi8>
dense<[[1, 2], [3, 4]]> : vector<2x2xi8>
dense<(1.0, -2.0)> : tensor<2xcomplex<f32>>
dense<"0x0100FFFF"> : tensor<2xi16>
dense<["a>", "b,"]> : tensor<2x!some.string>
dense_resource<weights> : tensor<2xf32>
sparse<> : tensor<2xf32>
sparse<[[0, 1], [1, 0]], [1.0, 2.0]> : tensor<2x2xf32>
affine_map<() -> ()>
affine_map<(d0, d1)[s0] -> (-d0, d0 - d1 * 2 - 1, (d0 + s0) floordiv 4, d0 - (d1 + s0), d1 mod s0)>
affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 mod 2 == 0)>
#some.flags<a, b> : i32
#some<kind a>
distinct[0]<42 : i32>
loc(fused["a":1:2, callsite("f" at unknown)])
""".strip().splitlines()

RESPELT = {
    "7": "7 : i64",
    "255 : i8": "-1 : i8",
    "0x10 : index": "16 : index",
    "1 : i1": "true",
    "- 2.0": "-2.0 : f64",
    '"é\\n"': r'"\C3\A9\0A"',
    "{b = unit, a = 1:i8}": "{a = 1 : i8, b}",
    "tensor < 4 x ? x f32 >": "tensor<4x?xf32>",
    "[1, // no ] here\n 2]": "[1, 2]",
    "dense<[1, // no > here\n2]> : tensor<2xi8>": "dense<[1,   2]> : tensor<2xi8>",
    "(i1) -> (i1)": "(i1) -> i1",
    "memref<4xf32, affine_map<(i) -> (i)>, 0>": "memref<4xf32>",
    "strided<[1], offset: 0>": "strided<[1]>",
    "affine_map<(mod, j) -> (2 * mod mod 3, j-1)>": "affine_map<(d0, d1) -> ((d0 * 2) mod 3, d1 - 1)>",
    "affine_set<(i) : (i <= 4, i > = 1)>": "affine_set<(d0) : (-d0 + 4 >= 0, d0 - 1 >= 0)>",
    "affine_set<(i) : ()>": "affine_set<(d0) : (0 == 0)>",
}

# The error is at the `^`.
MALFORMED = {
    "^": "expected an attribute, found the end",
    "^float": "expected an attribute, found 'float'",
    "tensor^<4xf32": "expected '>' to close",
    "tensor<4x^>": "expected a type",
    "tensor<^4>": "expected a type",
    "^tensor<4xtensor<f32>>": "tensor element type",
    "^tensor<99999999999999999999xf32>": "fit the index type",
    "^vector<?xf32>": "positive constants",
    "^complex<index>": "complex element type",
    "^memref<4xf32, strided<[1, 1]>>": "layout of rank 1",
    "^memref<4xf32, 1, 2>": "one memory space",
    "^i99999999": "at most 16777215 bits",
    "(i32) ^i32": "expected '->'",
    "[1, ^]": "expected an attribute",
    "[1 ^2]": "expected ']' or ','",
    "[1^)": "expected ']'",
    "{a, ^a}": "duplicate 'a'",
    "[^#nowhere]": "undefined alias '#nowhere'",
    '^"open': "end this string",
    r'^"\q"': "two hex digits",
    "^256 : i8": "range of i8",
    "^128 : si8": "range of si8",
    "^-1 : ui8": "range of ui8",
    "^1 : f32": "decimal point",
    "^1.0 : i32": "expected an integer",
    "^0x10000 : f16": "at most 16 bits",
    "array<^i8: 1, 300>": "range of i8",
    "^dense<1>": "static shape",
    "^dense<1> : tensor<?xi8>": "static shape",
    "^dense<[1, 2]> : tensor<3xi8>": "in the shape of",
    "^dense<[[1], [2, 3, 4]]> : tensor<2x2xi8>": "in the shape of",
    "^dense<[1.0, 2]> : tensor<2xf32>": "decimal point",
    '^dense<"0x010203"> : tensor<2xi16>': "bytes of one element",
    '^dense<"0xZZ"> : tensor<i8>': "hex digits",
    "^sparse<[[2]], [1]> : tensor<2xi8>": "indices within",
    "affine_map<(i, j) -> (i ^* j)>": "not affine",
    "affine_map<(i) -> (2 ^mod i)>": "not affine",
    "affine_map<(i) -> (^j)>": "declared dimension",
    "affine_map<(i, ^i) -> ()>": "new identifier",
    "affine_map<(i) -> (i + ^)>": "expected an affine expression",
}


def read(spelling):
    attribute, end = LiteralReader().read_attribute(spelling, 0)
    assert end == len(spelling)
    return attribute


def reprint_with_mlir_opt(spellings):
    tool = shutil.which("mlir-opt-22") or shutil.which("mlir-opt", path="/usr/lib/llvm-22/bin")
    if not tool and not os.environ.get("CI"):
        pytest.skip("needs mlir-opt 22")
    program = "".join(f'"some.op"() {{a = {spelling}}} : () -> ()\n' for spelling in spellings)
    command = [tool, "--allow-unregistered-dialect", "--mlir-print-local-scope"]
    done = subprocess.run(command, input=program, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(("spelling", "printed"), [*zip(CANONICAL, CANONICAL, strict=True), *RESPELT.items()])
def test_prints_what_it_read(spelling, printed):
    attribute = read(spelling)
    assert attribute.text == printed
    assert read(printed) is attribute
    assert pickle.loads(pickle.dumps(attribute)) is copy.deepcopy(attribute) is attribute


def test_mlir_opt_reads_the_printed_form_as_the_original():
    spellings = [*CANONICAL, *RESPELT]
    assert reprint_with_mlir_opt(read(each).text for each in spellings) == reprint_with_mlir_opt(spellings)


def test_the_memo_never_returns_a_prefix():
    reader = LiteralReader()
    prefixes = [
        "1",
        '"typed"',
        "@a",
        '@a::@"b c"',
        "!some.link",
        "#some.flags",
        "#some.flags<a, b>",
        "() -> i1",
    ]
    for spelling in [*prefixes, *CANONICAL, *RESPELT, "1\n: i8", "1 // why\n : i8", "() -> i16"] * 2:
        assert reader.read_attribute(f"= {spelling}, next", 2) == (read(spelling), 2 + len(spelling))


@pytest.mark.parametrize(("marked", "message"), MALFORMED.items())
def test_errors_name_the_place_and_the_cause(marked, message):
    with pytest.raises(LiteralError) as caught:
        LiteralReader().read_attribute("a = " + marked.replace("^", ""), 4)
    assert message in caught.value.message
    assert caught.value.offset == 4 + marked.index("^")


@pytest.mark.parametrize(
    "spelling",
    [
        "[" * 5000 + "]" * 5000,
        "() -> (" * 5000 + ")" * 5000,
        '"" : tensor<i1, ' * 99 + "1" + ">" * 99,
        "9" * 5000,
        "affine_map<(i) -> (" + " + ".join(["i"] * 5000) + ")>",
        "dense<[1]> : tensor<999999999999x999999999999xi8>",
    ],
    ids=range(6),
)
def test_absurd_sizes_are_errors(spelling):
    with pytest.raises(LiteralError):
        read(spelling)


def test_aliases_resolve_but_cannot_nest_without_end():
    reader = LiteralReader()
    reader.aliases.update({"!t": F32, "#a0": IntegerAttr(1)})
    assert reader.read_type("memref<2x!t, #a0>", 0)[0].text == "memref<2xf32, 1>"
    with pytest.raises(LiteralError, match="levels of nesting"):
        for level in range(200):
            reader.aliases[f"#a{level + 1}"] = reader.read_attribute(f"{{a = #a{level}}}", 0)[0]
    assert reader.aliases["#a90"].text.count("{") == 90


def test_damaged_text_is_an_error_or_reads_back():
    rng = random.Random(1)
    pieces = [*'<>()[]{},:="\\-x?*#!@0.% \né', "->", "//", "i1", "0x"]
    for _ in range(4000):
        text = rng.choice(CANONICAL)
        cut = rng.randrange(len(text))
        text = text[:cut] + rng.choice([*pieces, ""]) + text[cut + rng.randrange(3) :]
        try:
            attribute, _ = LiteralReader().read_attribute(text, 0)
        except LiteralError as error:
            assert 0 <= error.offset <= len(text)
        else:
            assert read(attribute.text) is attribute, text


def test_skip_brackets_knows_strings_arrows_and_comments():
    group = '<(a) -> (b >= 0), ")>", // }\n [c]>'
    assert skip_brackets(f" {group}>", 1) == 1 + len(group)


def test_instances_are_shared_immutable_and_collected():
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda _: [TensorType((n, 977), F32) for n in range(500)], range(4)))
    assert all(batch == batches[0] for batch in batches)
    with pytest.raises(AttributeError):
        F32.width = 1
    reference = weakref.ref(StringAttr("used once"))
    gc.collect()
    assert reference() is None


def test_built_attributes_are_the_ones_read():
    assert DictAttr.of({"b": IntegerAttr(255, I8), "a": F32}) is read("{a = f32, b = -1 : i8}")
    assert DenseArrayAttr(I64, (1, 2)) is read("array<i64: 1, 2>")
    assert DenseArrayAttr(F32, (0.0,)) is not DenseArrayAttr(F32, (-0.0,))
    assert AffineMap(1, 1, [3 - Dim(0) // Symbol(0)]) is read("affine_map<(i)[n] -> (3 - i floordiv n)>")
    assert MemRefType((2,), F32, AffineMap.identity(1)) is read("memref<2xf32>")


def random_expression(rng, depth, names):
    if not depth:
        return rng.choice([*names, str(rng.randrange(5))])
    operator = rng.choice(["+", "-", "+", "-", "*", "floordiv", "ceildiv", "mod"])
    left = rng.choice(["", "", "-"]) + random_expression(rng, rng.randrange(depth), names)
    if operator in "+-":
        return f"({left} {operator} {random_expression(rng, depth - 1, names)})"
    right = rng.choice(["n", "1", "2", "3", "4", "-1" if operator == "*" else "6"])
    return f"({right} * {left})" if operator == "*" and rng.random() < 0.5 else f"({left} {operator} {right})"


def test_affine_expressions_keep_their_meaning():
    rng = random.Random(2)
    expressions = [random_expression(rng, 4, "ijn") for _ in range(1000)]
    spellings = [f"affine_map<(i, j)[n] -> ({each})>" for each in expressions]
    maps = [read(spelling) for spelling in spellings]
    for expression, map in zip(expressions, maps, strict=True):
        if "ceildiv" not in expression:
            python = expression.replace("floordiv", "//").replace("mod", "%")
            assert map.evaluate((-7, 11, 5)) == (eval(python, {"i": -7, "j": 11, "n": 5}),)
        assert read(map.text) is map
    assert reprint_with_mlir_opt(map.text for map in maps) == reprint_with_mlir_opt(spellings)


def test_elements_can_take_their_type_from_the_op():
    found = LiteralReader().read_elements("dense<[1, 2]> {a}", 0, read("tensor<2xi8>"))
    assert found == (read("dense<[1, 2]> : tensor<2xi8>"), len("dense<[1, 2]>"))


def test_expressions_over_ssa_names():
    (expr,) = LiteralReader().read_affine_expressions("%i#1 ceildiv 2 - symbol(%n)", ["%i#1"], ["%n"])
    assert expr.spell(["%a"], ["symbol(%b)"]) == "%a ceildiv 2 - symbol(%b)"
    assert expr.evaluate([np.array([-3, 3, 4])], [1]).tolist() == [-2, 1, 1]


@pytest.mark.parametrize(
    ("spelling", "layout"),
    [
        ("memref<2x?x3x4xf32>", ((None, 12, 4, 1), 0)),
        ("memref<2xf32, strided<[3], offset: ?>>", ((3,), None)),
        ("memref<2x2xf32, affine_map<(i, j)[n] -> ((i + 1) * 8 + j * n)>>", ((8, None), 8)),
        ("memref<2x2xf32, affine_map<(i, j) -> (j, i)>>", None),
        ("memref<2xf32, affine_map<(i) -> (i mod 2)>>", None),
        ("memref<*xf32>", None),
    ],
)
def test_strides_and_offset(spelling, layout):
    assert read(spelling).strides_and_offset() == layout


def test_byte_sizes():
    sizes = {"i1": 1, "i24": 4, "index": 8, "f80": 16, "complex<f32>": 8, "vector<2x3xf32>": 32}
    sizes |= {"vector<16xi1>": 2, "tensor<2x3xf16>": 12, "memref<?xf32>": None, "vector<[4]xf32>": None}
    assert {spelling: byte_size(read(spelling)) for spelling in sizes} == sizes


@pytest.mark.parametrize("name", [name for name, (width, *_) in FLOAT_FORMATS.items() if width <= 16])
def test_small_floats_agree_with_numpy(name):
    type = FloatType(name)
    dtype = dtype_of(type)
    encodings = np.arange(0, 1 << type.width, 1 if type.width <= 8 else 61, f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        numbers = encodings.view(dtype).astype(float)
    np.testing.assert_array_equal([type.decode(bits) for bits in encodings.tolist()], numbers)
    for bits, number in zip(encodings.tolist(), numbers.tolist(), strict=True):
        assert math.isnan(number) or FloatAttr.of(number, type).bits == bits


def test_float_encodings_agree_with_mlir_opt():
    numbers = [
        "0.1",
        "1.0625",
        "1.1875",
        "2.5",
        "1.0e-3",
        "1.0e-42",
        "5.9",
        "-0.3",
        "-0.0",
        "464.0",
        "1.0e39",
    ]
    types = [name for name in FLOAT_FORMATS if name != "f8E8M0FNU"]
    attributes = [read(f"{number} : {name}") for name in types for number in numbers]
    as_bits = reprint_with_mlir_opt(f"0x{each.bits:X} : {each.type}" for each in attributes)
    assert as_bits == reprint_with_mlir_opt(attributes)


@pytest.mark.parametrize(
    ("spelling", "dtype", "values"),
    [
        ("255 : i8", "int8", -1),
        ("0.1 : f32", "float32", float(np.float32(0.1))),
        ("dense<[[1, 0xFF], [-3, 200]]> : tensor<2x2xi8>", "int8", [[1, -1], [-3, -56]]),
        ("dense<[true, false]> : tensor<2xi1>", "bool", [True, False]),
        ('dense<"0x0501"> : tensor<9xi1>', "bool", [True, False, True, *[False] * 5, True]),
        ('dense<"0xFF"> : tensor<9xi1>', "bool", [True] * 9),
        ('dense<"0x010E"> : tensor<2xi4>', "int8", [1, -2]),
        ('dense<"0x010000FEFFFF"> : tensor<2xi24>', "int32", [1, -2]),
        ('dense<"0x00FC01000002"> : tensor<2xtf32>', "float32", [1.0, 2.0]),
        ("dense<[1.5, 0xFF80]> : tensor<2xbf16>", "bfloat16", [1.5, -math.inf]),
        ("dense<[(1.0, 2.0), (3.0, -4.0)]> : tensor<2xcomplex<f32>>", "complex64", [1 + 2j, 3 - 4j]),
        ("dense<> : tensor<0xindex>", "int64", []),
        ("dense_resource<blob> : tensor<2xui16>", "uint16", [1, 65535]),
        ("sparse<[[0, 1], [1, 0]], [5, 6]> : tensor<2x2xi32>", "int32", [[0, 5], [6, 0]]),
        ("sparse<1, 7> : tensor<2x2xi32>", "int32", [[0, 0], [0, 7]]),
    ],
)
def test_constants_as_arrays(spelling, dtype, values):
    array = to_array(read(spelling), {"blob": "0x020000000100FFFF"})
    assert (array.dtype.name, array.tolist()) == (dtype, values)


def test_a_splat_is_never_expanded():
    splat = read('dense<"0x0100C07F"> : tensor<100000x100000xf32>')
    assert splat.splat_value() is FloatAttr("0x7FC00001", F32)
    array = to_array(splat, {})
    assert array.strides == (0, 0)
    assert array[5, 5].view(np.uint32) == 0x7FC00001
    assert read("dense<[1, 2]> : tensor<2xi8>").splat_value() is None
