"""Values that no other move could use: those of odd element types, and those with no elements."""

from support.programs.arithmetic import blend, mix
from support.programs.builder import Builder, move
from support.programs.generics import checksum, generic, loop_indices, overwrite, whole
from support.programs.indices import Offset, index_up_to
from support.programs.operands import destination, element_of, empty, like, some_tensor
from support.programs.values import Scalar, Size, Tensor, TensorType, commas, types_of
from support.programs.windows import Span, Window, extract, insert

# How an i8 is stored in each element type, and read back. All but i1 hold it exactly.
STORED = {
    "i16": ("extui", "trunci"),
    "i32": ("extui", "trunci"),
    "i64": ("extui", "trunci"),
    "index": ("index_castui", "index_castui"),
    "f16": ("uitofp", "fptoui"),
    "bf16": ("uitofp", "fptoui"),
    "f32": ("uitofp", "fptoui"),
    "f64": ("uitofp", "fptoui"),
    "i1": ("trunci", "extui"),
}


def _cast(b: Builder, operation: str, value: Scalar, type_: str) -> Scalar:
    return b.scalar(f"arith.{operation} {value} : {value.type} to {type_}", type_)


def _loaded(b: Builder, stored: Scalar) -> Scalar:
    return _cast(b, "extui", _cast(b, STORED[stored.type][1], stored, "i8"), "i32")


def _temporary(b: Builder, type_: TensorType, seed: Scalar, earlier: list[Tensor]) -> Tensor:
    def payload(*elements: Scalar) -> list[Scalar]:
        total = blend(
            b, [_loaded(b, each) for each in elements[:-1]] or [seed, *loop_indices(b, type_)], "i32"
        )
        return [_cast(b, STORED[type_.element][0], _cast(b, "trunci", total, "i8"), type_.element)]

    out = b.undefined(f"tensor.empty() : {type_}", type_)
    (result,) = generic(b, list(map(whole, earlier)), [whole(out)], payload)
    b.hide(out)
    b.hide(result)
    return result


@move(3)
def many_temporaries(b: Builder) -> None:
    """So many, so large and of such mixed types that they are pooled. They cost little of the budget."""
    seed, length = element_of(b, some_tensor(b)), b.choose.pick((128, 192, 200))
    spent, chain = b.tensor_ops, []
    for element in [*b.choose.shuffled(list(STORED)), *b.choose.shuffled(list(STORED))[: b.choose.below(4)]]:
        # One bit would hide most faults, so the next temporary reads past it too.
        skips = len(chain) > 1 and (chain[-1].type.element == "i1" or b.choose.chance(30))
        chain.append(_temporary(b, TensorType.of([length], element), seed, chain[-1 - skips :]))

    def payload(*elements: Scalar) -> list[Scalar]:
        return [mix(b, [_loaded(b, each) for each in elements[:-1]])]

    out = empty(b, TensorType.of([length], "i32"))
    (last,) = generic(b, list(map(whole, chain[-2:])), [whole(out)], payload)
    checksum(b, last)
    b.hide(out)
    b.hide(last)
    b.tensor_ops = spent + 4


@move(2)
def no_elements(b: Builder) -> None:
    """A window of size 0, in its type or only at run time, is computed on and put somewhere."""
    tensor = some_tensor(b, lambda type_: type_.known and type_.rank)
    offset = Offset(0, index_up_to(b, tensor.type.lengths[0] - 1))
    window = Window.across(tensor.type, {0: Span(offset, Size.of(0, b.choose.chance(50)))})
    before = len(b.current.items)
    part = extract(b, tensor, window)
    if b.choose.chance(70):
        part = overwrite(b, [whole(part)], destination(b, part.type, part))
    way = b.choose.below(3)
    if way == 0:
        insert(b, part, like(b, tensor.type), window)
    elif way == 1:
        parts = b.choose.shuffled([part, tensor])
        type_ = tensor.type.resized(0, Size.of(tensor.type.lengths[0], dynamic=True))
        b.tensor(f"tensor.concat dim(0) {commas(parts)} : ({commas(types_of(parts))}) -> {type_}", type_)
    else:
        checksum(b, part)
    for item in b.current.items[before:]:
        if isinstance(item, Tensor | Window) and not item.type.count:
            b.hide(item)
