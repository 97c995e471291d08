"""Structured ops."""

from dataclasses import replace

from support.programs.arithmetic import binary, blend, mix
from support.programs.builder import Builder, move
from support.programs.generics import combine, generic, loop_indices, overwrite, update, whole, wrapped
from support.programs.operands import destination, element_of, empty, exactly, filled, like, some_tensor
from support.programs.values import ELEMENTS, Scalar, Tensor, TensorType, declared, typed
from support.programs.windows import cast


def _matrix_or_more(b: Builder) -> Tensor:
    return some_tensor(b, lambda type_: type_.rank > 1)


def _accumulator(b: Builder, type_: TensorType) -> Tensor:
    return b.choose.pick((like, filled))(b, type_)


def _all_axes_but_one(b: Builder, type_: TensorType) -> tuple[list[int], int]:
    axes = list(range(type_.rank))
    return axes, axes.pop(b.choose.below(type_.rank))


def _permutation(b: Builder, type_: TensorType) -> list[int]:
    return b.choose.shuffled(range(type_.rank)) if type_.rank > 2 else [1, 0]


def _named(
    b: Builder, name: str, inputs: list[Tensor], out: Tensor, rest: str = "", reads: bool = False
) -> Tensor:
    text = f"linalg.{name} ins({typed(inputs)}) outs({typed([out])}) {rest or f'-> {out.type}'}"
    return b.tensor(text, out.type, ignores=[] if reads else [out])


@move(5)
def elementwise(b: Builder) -> None:
    first = some_tensor(b, lambda type_: True)
    combine(b, first, *(like(b, first.type) for _ in range(b.choose.below(3))))


@move(3)
def update_whole(b: Builder) -> None:
    update(b, some_tensor(b))


@move(2)
def fill(b: Builder) -> None:
    filled(b, some_tensor(b).type)


@move(2)
def share_a_fill(b: Builder) -> None:
    init = filled(b, some_tensor(b).type)
    for _ in range(2):
        generic(b, [whole(like(b, init.type))], [whole(init)], lambda *elements: [mix(b, elements)])


@move(2)
def share_an_empty(b: Builder) -> None:
    out = empty(b, some_tensor(b).type)
    for _ in range(2):
        overwrite(b, [whole(like(b, out.type))], out)


@move()
def change_element_type(b: Builder) -> None:
    source = some_tensor(b)
    overwrite(b, [whole(source)], destination(b, replace(source.type, element=b.choose.pick(ELEMENTS))))


@move(3)
def permuted(b: Builder) -> None:
    source = _matrix_or_more(b)
    order = _permutation(b, source.type)
    type_ = source.type.along(order)
    ins = [(source, [order.index(axis) for axis in range(type_.rank)])]
    if b.choose.chance(50):
        ins.append(whole(like(b, type_)))
    overwrite(b, b.choose.shuffled(ins), destination(b, type_, *(tensor for tensor, _ in ins)))


@move(2)
def broadcast_operand(b: Builder) -> None:
    full = _matrix_or_more(b)
    axes, _ = _all_axes_but_one(b, full.type)
    overwrite(b, [whole(full), (like(b, full.type.along(axes)), axes)], destination(b, full.type, full))


@move(2)
def accumulate(b: Builder) -> None:
    source = some_tensor(b)
    axes, _ = _all_axes_but_one(b, source.type)
    init = _accumulator(b, source.type.along(axes))
    ins = [whole(source), *([(init, axes)] if b.choose.chance(30) else [])]

    def payload(*elements: Scalar) -> list[Scalar]:
        return [binary(b, "add", elements[-1], mix(b, elements[:-1]))]

    wrapped(b, *generic(b, ins, [(init, axes)], payload))


@move(2)
def two_results(b: Builder) -> None:
    source = some_tensor(b)
    outs = [destination(b, source.type, source) for _ in range(2)]

    def payload(element: Scalar, *inits: Scalar) -> list[Scalar]:
        old = [init for init, out in zip(inits, outs, strict=True) if out.defined and b.choose.chance(40)]
        return [mix(b, [element, *old]), b.choose.pick([mix(b, [element]), element, *old])]

    generic(b, [whole(source)], list(map(whole, outs)), payload)


@move(3)
def extract_in_body(b: Builder) -> None:
    """The body reads a captured tensor, which may be the destination."""
    captured = some_tensor(b)
    out = b.choose.pick((captured, destination(b, captured.type)))
    ins = [whole(like(b, out.type))] if b.choose.chance(40) else []

    def payload(*elements: Scalar) -> list[Scalar]:
        loop_indices(b, out.type)
        return [blend(b, [element_of(b, captured, dynamic_percent=90), *elements[:-1]], out.type.element)]

    generic(b, ins, [whole(out)], payload)


@move(3)
def matmul(b: Builder) -> None:
    left = some_tensor(b, lambda type_: type_.rank == 2)
    rows, inner = left.type.shape
    columns = b.choose.pick((inner, rows))
    right = like(b, left.type.shaped((inner, columns)))
    init = _accumulator(b, left.type.shaped((rows, columns)))
    wrapped(b, _named(b, "matmul", [left, right], init, reads=True))


@move(2)
def transpose(b: Builder) -> None:
    source = _matrix_or_more(b)
    order = _permutation(b, source.type)
    type_ = source.type.along(order)
    out = cast(b, destination(b, type_, source), type_)
    _named(b, "transpose", [source], out, f"permutation = {order}")


@move()
def broadcast(b: Builder) -> None:
    type_ = _matrix_or_more(b).type
    axes, added = _all_axes_but_one(b, type_)
    out = destination(b, type_)
    _named(b, "broadcast", [exactly(b, out.type.along(axes))], out, f"dimensions = [{added}]")


@move()
def reduce(b: Builder) -> None:
    source = some_tensor(b)
    axes, reduced = _all_axes_but_one(b, source.type)
    init = cast(b, _accumulator(b, source.type.along(axes)), source.type.along(axes))
    with b.scope() as body:
        elements = [b.argument(source.type.element) for _ in range(2)]
        b.line(f"linalg.yield {typed([binary(b, 'add', *elements)])}")
    rest = f"dimensions = [{reduced}] ({declared(elements)}) {body}"
    wrapped(b, _named(b, "reduce", [source], init, rest, reads=True))


def _map(b: Builder, reads: bool) -> None:
    first = some_tensor(b)
    inputs = [first, *(exactly(b, first.type) for _ in range(b.choose.below(2)))]
    out = cast(b, like(b, first.type) if reads else destination(b, first.type, *inputs), first.type)
    with b.scope() as body:
        elements = [b.argument(first.type.element) for _ in (*inputs, out)]
        b.line(f"linalg.yield {typed([mix(b, elements if reads else elements[:-1])])}")
    _named(b, "map", inputs, out, f"({declared(elements)}) {body}", reads)


@move()
def map_elements(b: Builder) -> None:
    _map(b, reads=False)


@move()
def map_reading_init(b: Builder) -> None:
    _map(b, reads=True)


@move(2)
def copy(b: Builder) -> None:
    source = some_tensor(b)
    _named(b, "copy", [source], destination(b, source.type, source))


@move()
def add(b: Builder) -> None:
    left = some_tensor(b)
    inputs = [left, like(b, left.type)]
    wrapped(b, _named(b, "add", inputs, destination(b, left.type, *inputs)))
