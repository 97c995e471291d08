"""What a type or an attribute promises: that an argument is read-only, or that elements are narrow."""

from support.programs.arithmetic import blend, convert
from support.programs.builder import Builder, move
from support.programs.generics import generic, loop_indices, update, whole
from support.programs.indices import position
from support.programs.kinds import Kind
from support.programs.operands import element_of, some_tensor
from support.programs.values import Scalar, Tensor, TensorType


@move(2, kind=Kind.SIGNATURES)
def update_argument(b: Builder) -> None:
    """With moves of this kind, some of the entry's arguments are marked as read-only."""
    arguments = [each for each in b.visible(Tensor) if each.defined and each.name.startswith("%a")]
    update(b, b.choose.pick(arguments) if arguments else some_tensor(b))


@move(kind=Kind.SIGNATURES)
def narrow_temporaries(b: Builder) -> None:
    """A chain of tensors whose elements fill no whole number of bytes, and which may be pooled."""
    seed, length, earlier = convert(b, element_of(b, some_tensor(b)), "i32"), b.choose.pick((7, 129, 200)), []

    def widened(value: Scalar) -> Scalar:
        return b.scalar(f"arith.extui {value} : {value.type} to i32", "i32")

    def payload(*elements: Scalar) -> list[Scalar]:
        *inputs, old = elements
        total = blend(
            b, [seed, *map(widened, inputs), *loop_indices(b, TensorType.of([length], "i32"))], "i32"
        )
        return [b.scalar(f"arith.trunci {total} : i32 to {old.type}", old.type)]

    for element in b.choose.shuffled(("i4", "i4", "i2", "i12", "i24")):
        type_ = TensorType.of([length], element)
        out = b.undefined(f"tensor.empty() : {type_}", type_)
        earlier += generic(b, list(map(whole, earlier[-2:])), [whole(out)], payload)
        b.hide(out)
        b.hide(earlier[-1])
    for last in earlier[-2:]:
        text = f"tensor.extract {last}[{position(b, last.type)}] : {last.type}"
        b.observed(widened(b.scalar(text, last.type.element)))
