"""Each misuse of memory is reported at its op, which the programs here mark with `// here`."""

import numpy as np
import pytest
from support.checking import parse

import tenbuf

TEMPLATE = """!m = memref<4xf32>
memref.global "private" constant @table : !m = dense<1.0>
func.func private @on_stack() -> !m {{
  %s = memref.alloca() : !m
  return %s : !m
}}
func.func @f(%in: !m {{bufferization.writable = false}}, %x: f32, %i: index) -> f32 {{
  %a = memref.alloc() : !m
  memref.copy %in, %a : !m to !m
  %r = memref.load %a[%i] : !m
  {}
  memref.dealloc %a : !m
  return %r : f32
}}"""
FAULTS = {
    "after it was freed": """%b = memref.alloc() : !m
        memref.dealloc %b : !m
        memref.store %x, %b[%i] : !m // here""",
    "twice": """%b = memref.alloc() : !m
        memref.dealloc %b : !m
        memref.dealloc %b : !m // here""",
    "16 bytes allocated here are never freed": "%b = memref.alloc() : !m // here",
    "out of bounds": """%far = arith.constant 4 : index
        memref.store %x, %a[%far] : !m // here""",
    "writes to a constant": """%b = memref.get_global @table : !m
        memref.store %x, %b[%i] : !m // here""",
    "not donated": "memref.store %x, %in[%i] : !m // here",
    "not its own": "memref.dealloc %in : !m // here",
    "its function returned": """%b = func.call @on_stack() : () -> !m
        memref.store %x, %b[%i] : !m // here""",
    "overlap": """%b = memref.subview %a[0] [3] [1] : !m to memref<3xf32, strided<[1]>>
        %c = memref.subview %a[1] [3] [1] : !m to memref<3xf32, strided<[1], offset: 1>>
        memref.copy %b, %c : memref<3xf32, strided<[1]>> to memref<3xf32, strided<[1], offset: 1>> // here""",
}


def execute(text, **options):
    module = parse(text)
    return tenbuf.execute(module, None, *tenbuf.random_inputs(module), **options)


def assert_fault(text, message):
    with pytest.raises(tenbuf.MemoryFault, match=message) as caught:
        execute(text)
    assert "// here" in text.split("\n")[caught.value.location.line - 1]


@pytest.mark.parametrize("message", FAULTS)
def test_fault(message):
    assert_fault(TEMPLATE.format(FAULTS[message]), message)


def test_bytes_are_counted():
    twice = "%b = memref.alloc() : memref<3xi64>\n memref.dealloc %b : memref<3xi64>\n"
    execution = execute(TEMPLATE.format(twice + twice.replace("%b", "%c") + "memref.copy %a, %a : !m to !m"))
    assert (execution.allocated, execution.peak, execution.copied) == (64, 40, 16)


def test_a_leak_can_be_a_warning():
    [leak] = execute(TEMPLATE.format("%b = memref.alloc() : !m"), allow_leaks=True).leaks
    assert (leak.severity, leak.location.line) == ("warning", 11)


def test_a_freed_result_is_reported_at_the_return():
    text = """func.func @f() -> memref<2xi8> {
      %a = memref.alloc() : memref<2xi8>
      memref.dealloc %a : memref<2xi8>
      return %a : memref<2xi8> // here
    }"""
    assert_fault(text, "after it was freed")


@pytest.mark.parametrize(
    ("type_", "use"),
    [
        *[(type_, use) for type_ in ("f32", "f16", "bf16") for use in ("arith.maxnumf", "arith.minnumf")],
        *[(type_, f"arith.{use}") for type_ in ("i8", "i64") for use in ("maxsi", "minsi", "maxui", "minui")],
        ("i1", "arith.andi"),
    ],
)
def test_uninitialized_memory_shows_through(type_, use):
    text = f"""!t = tensor<2x{type_}>
    func.func @f(%x: {type_}, %i: index) -> {type_} {{
      %before = tensor.empty() : !t
      %read = tensor.empty() : !t // here
      %after = tensor.empty() : !t
      %y = tensor.extract %read[%i] : !t
      %z = {use} %x, %y : {type_}
      return %z : {type_}
    }}"""
    assert_fault(text, "result 0 depends on uninitialized memory")


def test_a_failure_that_depends_on_uninitialized_memory_is_blamed_on_it():
    text = """func.func @f() {
      %other = memref.alloca() : memref<i1>
      %flag = memref.alloca() : memref<i1> // here
      %c = memref.load %flag[] : memref<i1>
      cf.assert %c, "by luck"
      return
    }"""
    assert_fault(text, "whether the program fails depends on uninitialized memory")


def test_undefined_elements_can_be_allowed():
    text = """func.func @f(%x: f32, %i: index) -> tensor<3xf32> {
      %e = tensor.empty() : tensor<3xf32> // here
      %t = tensor.insert %x into %e[%i] : tensor<3xf32>
      return %t : tensor<3xf32>
    }"""
    assert_fault(text, r"result 0 at \[0\] depends")
    np.testing.assert_array_equal(execute(text, allow_undefined=True).undefined[0], [True, False, True])
