"""Every part of tests/programs/*.mlir, before and after bufferization, in the interpreter and natively."""

from pathlib import Path

import pytest
from support.checking import assert_close, check_in_interpreter, parse, parts_of
from support.mlir import needs_mlir
from support.native import run_native

import tenbuf

FILES = sorted(Path(__file__).with_name("programs").glob("*.mlir"))
PROGRAMS = {name: text for path in FILES for name, text in parts_of(path).items()}


@pytest.mark.parametrize("donate", [False, True], ids=["kept", "donated"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_bufferizing_keeps_the_values(name, donate):
    assert check_in_interpreter(PROGRAMS[name], function="entry", donate=donate).compared


@needs_mlir
@pytest.mark.parametrize("name", PROGRAMS)
def test_native_code_agrees_with_the_interpreter(name):
    """The tensor program on NumPy against its bufferized form under LLVM: they share no op's meaning."""
    original = parse(PROGRAMS[name])
    bufferized, inputs = tenbuf.bufferize(original), tenbuf.random_inputs(original, "entry")
    expected = tenbuf.execute(original, "entry", *inputs, allow_undefined=True)
    counted = tenbuf.execute(bufferized, "entry", *inputs, allow_undefined=True)
    native = run_native(str(bufferized), "entry", *inputs)
    for actual, result, undefined in zip(native.results, expected.results, expected.undefined, strict=True):
        assert_close(actual, result, undefined)
    for actual, argument in zip(native.arguments_after, counted.arguments, strict=True):
        assert_close(actual, argument)
    assert (native.allocated, native.peak, native.copied) == (counted.allocated, counted.peak, counted.copied)
    assert not native.leaked
