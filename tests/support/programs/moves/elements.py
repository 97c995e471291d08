"""Single elements, new tensors, and ops on whole tensors."""

from support.programs.arithmetic import is_float, mix, some_scalar
from support.programs.builder import Builder, move
from support.programs.generics import checksum, wrapped
from support.programs.indices import dynamic_sizes, position
from support.programs.operands import (
    condition,
    dense,
    destination,
    element_of,
    empty,
    exactly,
    generate,
    some_tensor,
)
from support.programs.values import Scalar, Tensor, commas


def _store(b: Builder, value: Scalar, tensor: Tensor) -> Tensor:
    text = f"tensor.insert {value} into {tensor}[{position(b, tensor.type)}] : {tensor.type}"
    return b.tensor(text, tensor.type)


def _materialize(b: Builder, source: Tensor, out: Tensor) -> None:
    text = f"bufferization.materialize_in_destination {source} in {out} : ({source.type}, {out.type})"
    b.tensor(f"{text} -> {out.type}", out.type, ignores=[out])


@move(4)
def insert_element(b: Builder) -> None:
    tensor = some_tensor(b)
    _store(b, some_scalar(b, tensor.type.element), tensor)


@move(2)
def extract_element(b: Builder) -> None:
    b.observed(element_of(b, some_tensor(b)))


@move(2)
def read_old_element_after_write(b: Builder) -> None:
    old = some_tensor(b)
    new = _store(b, mix(b, [element_of(b, old)]), old)
    _store(b, element_of(b, old), new)


@move(3)
def consume(b: Builder) -> None:
    """Lets a value die here and still count."""
    checksum(b, some_tensor(b))


@move(2)
def constant(b: Builder) -> None:
    dense(b, b.choose.pick(b.usual_types))


@move()
def splat(b: Builder) -> None:
    type_ = some_tensor(b).type
    sizes = "" if type_.static else f"[{dynamic_sizes(b, type_)}]"
    b.tensor(f"tensor.splat {some_scalar(b, type_.element)}{sizes} : {type_}", type_)


@move()
def from_elements(b: Builder) -> None:
    type_ = b.choose.pick([type_ for type_ in b.usual_types if type_.count <= 6])
    b.tensor(
        f"tensor.from_elements {commas(some_scalar(b, b.element) for _ in range(type_.count))} : {type_}",
        type_,
    )


@move()
def generate_from_captured(b: Builder) -> None:
    generate(b, some_tensor(b).type, captured=some_tensor(b))


@move(2)
def select(b: Builder) -> None:
    first = some_tensor(b)
    b.tensor(f"arith.select {condition(b)}, {first}, {exactly(b, first.type)} : {first.type}", first.type)


@move()
def select_by_element(b: Builder) -> None:
    first = some_tensor(b)
    type_, second = first.type, exactly(b, first.type)
    comparison = "cmpf olt" if is_float(type_) else "cmpi slt"
    mask_type = str(type_).replace(type_.element, "i1")
    mask = b.scalar(f"arith.{comparison}, {first}, {exactly(b, type_)} : {type_}", mask_type)
    b.tensor(f"arith.select {mask}, {first}, {second} : {mask_type}, {type_}", type_)


@move(2)
def whole_tensor_arithmetic(b: Builder) -> None:
    left = some_tensor(b)
    right = exactly(b, left.type)
    operation = (
        "addf" if is_float(left.type) else b.choose.pick(("addi", "muli" if left == right else "subi"))
    )
    wrapped(b, b.tensor(f"arith.{operation} {left}, {right} : {left.type}", left.type))


@move()
def alloc_tensor_copy(b: Builder) -> None:
    source = some_tensor(b)
    b.tensor(f"bufferization.alloc_tensor() copy({source}) : {source.type}", source.type)


@move(2, nests=True)
def read_through_buffer(b: Builder) -> None:
    """The memref keeps the tensor's value, whatever is written before the load."""
    source = some_tensor(b)
    type_ = str(source.type).replace("tensor", "memref")
    buffer = b.scalar(f"bufferization.to_buffer {source} read_only : {source.type} to {type_}", type_)
    _store(b, some_scalar(b, source.type.element), source)
    b.play_some(percent=30)
    b.observed(b.scalar(f"memref.load {buffer}[{position(b, source.type)}] : {type_}", source.type.element))


@move()
def materialize_in_empty(b: Builder) -> None:
    source = some_tensor(b)
    out = empty(b, source.type)
    b.hide(out)
    _materialize(b, source, out)


@move()
def materialize_in_any_value(b: Builder) -> None:
    """The destination may be read-only or still needed; mlir-opt refuses that."""
    source = some_tensor(b)
    _materialize(b, source, destination(b, source.type))
