"""Find an operand among the visible values, or make one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from support.programs.arithmetic import MODULUS, blend, convert, is_float, some_scalar
from support.programs.builder import Builder, Scope
from support.programs.indices import compare, dynamic_sizes, index_up_to, position, some_index
from support.programs.values import Scalar, Tensor, TensorType, declared
from support.programs.windows import cast, extract, kept_axes, window_for


def readable(b: Builder, accept: Callable[[TensorType], object]) -> list[Tensor]:
    return [tensor for tensor in b.visible(Tensor) if tensor.defined and accept(tensor.type)]


def some_tensor(b: Builder, accept: Callable[[TensorType], object] = lambda type_: type_.rank) -> Tensor:
    """`accept` must take one of the usual types."""
    if found := readable(b, accept):
        return b.favour_new(found)
    return like(b, b.choose.pick([type_ for type_ in b.usual_types if accept(type_)]))


def like(b: Builder, type_: TensorType) -> Tensor:
    """A tensor with these sizes at run time; its type may have other dynamic axes."""
    if (found := readable(b, type_.__eq__)) and not b.choose.chance(10):
        return b.favour_new(found)
    return cut_out(b, type_)


def exactly(b: Builder, type_: TensorType) -> Tensor:
    return cast(b, like(b, type_), type_)


def cut_out(b: Builder, type_: TensorType) -> Tensor:
    """A slice of some tensor, if one is large enough."""
    if larger := readable(b, lambda within: within.rank and kept_axes(type_, within) is not None):
        source = b.favour_new(larger)
        return extract(b, source, window_for(b, type_, source.type))
    return generate(b, type_)


def empty(b: Builder, type_: TensorType) -> Tensor:
    operation = "bufferization.alloc_tensor" if b.choose.chance(10) else "tensor.empty"
    return b.undefined(f"{operation}({dynamic_sizes(b, type_)}) : {type_}", type_)


def destination(b: Builder, type_: TensorType, *inputs: Tensor) -> Tensor:
    """Something to overwrite: an empty, often a shared one, or an input of the op, or any other value."""
    fitting = [tensor for tensor in b.visible(Tensor) if tensor.type == type_]
    empties = [tensor for tensor in fitting if not tensor.defined]
    own = [tensor for tensor in inputs if tensor.type == type_]
    options = b.choose.pick(([], empties, empties or own, own, own or fitting, fitting))
    return b.choose.pick(options[::-1]) if options else empty(b, type_)


def filled(b: Builder, type_: TensorType) -> Tensor:
    out, value = destination(b, type_), some_scalar(b, type_.element)
    text = f"linalg.fill ins({value} : {value.type}) outs({out} : {out.type}) -> {out.type}"
    return b.tensor(text, out.type, ignores=[out])


def dense(b: Builder, type_: TensorType) -> Tensor:
    """A constant, from so few that equal ones recur. The shape must be known."""
    type_, first = TensorType.of(type_.lengths, type_.element), b.choose.between(1, 3)
    numbers = np.arange(first, first + type_.count).reshape(type_.lengths) * 11 % MODULUS
    numbers = numbers.astype(float if is_float(type_) else int)
    contents = numbers.flat[0] if b.choose.chance(30) else numbers.tolist()
    return b.tensor(f"arith.constant dense<{contents}> : {type_}", type_)


def element_of(b: Builder, tensor: Tensor, dynamic_percent: int = 45) -> Scalar:
    text = f"tensor.extract {tensor}[{position(b, tensor.type, dynamic_percent)}] : {tensor.type}"
    return b.scalar(text, tensor.type.element)


def indexed_body(b: Builder, type_: TensorType, captured: Tensor | None = None) -> Scope:
    """The region of a `generate` or a `pad`."""
    with b.scope() as body:
        indices = [b.index_argument(0, length - 1) for length in type_.lengths]
        b.line(f"^bb0({declared(indices)}):")
        reads = [element_of(b, captured, dynamic_percent=90)] if captured else []
        b.line(f"tensor.yield {blend(b, [*reads, *indices], type_.element)} : {type_.element}")
    return body


def generate(b: Builder, type_: TensorType, captured: Tensor | None = None) -> Tensor:
    sizes = dynamic_sizes(b, type_)
    return b.tensor(f"tensor.generate {sizes} {indexed_body(b, type_, captured)} : {type_}", type_)


def respelled(b: Builder, type_: TensorType, dynamic_percent: int = 50) -> TensorType:
    """The same sizes with other dynamic axes."""
    return type_.shaped(
        replace(size, dynamic=not size.known or b.choose.chance(dynamic_percent)) for size in type_.shape
    )


def condition(b: Builder) -> Scalar:
    flags = [scalar for scalar in b.visible(Scalar) if scalar.type == "i1"]
    if flags and not b.choose.chance(60):
        return b.choose.pick(flags)
    if b.choose.chance(30):
        element = convert(b, element_of(b, some_tensor(b)), "i32")
        return b.scalar(f"arith.trunci {element} : i32 to i1", "i1")
    index = some_index(b)
    return compare(b, b.choose.pick(("ule", "ugt", "ne", "eq")), index, index_up_to(b, index.high + 1, 0))
