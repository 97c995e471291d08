"""`linalg.generic`, and the computations that many moves share."""

from collections.abc import Callable, Sequence

from support.programs.arithmetic import binary, blend, is_float, mix, some_scalar, wrap
from support.programs.builder import Builder
from support.programs.operands import destination, like
from support.programs.values import Index, Scalar, Tensor, TensorType, commas, declared, typed, types_of

Access = tuple[Tensor, Sequence[int]]  # an operand, and the loop that runs along each of its axes
Payload = Callable[..., list[Scalar]]  # from one element of each operand to one of each result


def whole(tensor: Tensor) -> Access:
    return tensor, range(tensor.type.rank)


def generic(b: Builder, ins: list[Access], outs: list[Access], payload: Payload) -> list[Tensor]:
    loops = range(1 + max((loop for _, axes in ins + outs for loop in axes), default=-1))
    inputs, inits = [tensor for tensor, _ in ins], [tensor for tensor, _ in outs]
    with b.scope() as body:
        elements = [b.argument(tensor.type.element) for tensor in inputs + inits]
        for element in elements:
            b.hide(element)
        b.line(f"^bb0({declared(elements)}):")
        b.line(f"linalg.yield {typed(payload(*elements))}")
    words = set(" ".join(body.lines[1:]).replace(",", " ").split())
    overwritten = [
        init for init, own in zip(inits, elements[len(ins) :], strict=True) if own.name not in words
    ]
    dims = commas(f"d{loop}" for loop in loops)
    maps = commas(f"affine_map<({dims}) -> ({commas(f'd{n}' for n in axes)})>" for _, axes in ins + outs)
    kinds = commas('"parallel"' if loop in outs[0][1] else '"reduction"' for loop in loops)
    operands = (f"ins({typed(inputs)}) " if inputs else "") + f"outs({typed(inits)})"
    text = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} {operands} {body}"
    return b.tensors(f"{text} -> ({commas(types_of(inits))})", types_of(inits), overwritten)


def loop_indices(b: Builder, type_: TensorType) -> list[Index]:
    return [b.index(f"linalg.index {n} : index", 0, length - 1) for n, length in enumerate(type_.lengths)]


def overwrite(b: Builder, ins: list[Access], out: Tensor, *scalars: Scalar) -> Tensor:
    """Compute every element of `out` from the inputs alone."""

    def payload(*elements: Scalar) -> list[Scalar]:
        return [blend(b, [*elements[:-1], *scalars], out.type.element)]

    return generic(b, ins, [whole(out)], payload)[0]


def combine(b: Builder, *inputs: Tensor) -> Tensor:
    return overwrite(b, list(map(whole, inputs)), destination(b, inputs[0].type, *inputs))


def update(b: Builder, tensor: Tensor) -> Tensor:
    """A new value of the same sizes that depends on every element of the old one."""
    others = [like(b, tensor.type)] if b.choose.chance(40) else []
    if b.choose.chance(50):
        return combine(b, tensor, *others)
    scalars = [some_scalar(b, tensor.type.element)] if b.choose.chance(30) else []
    return generic(b, list(map(whole, others)), [whole(tensor)], lambda *old: [mix(b, [*old, *scalars])])[0]


def wrapped(b: Builder, total: Tensor) -> Tensor:
    """Bring the floats of a sum back below the modulus, before any other op can see them."""
    if not is_float(total.type):
        return total
    b.hide(total)
    return generic(b, [], [whole(total)], lambda element: [wrap(b, b.add(element))])[0]


def checksum(b: Builder, tensor: Tensor) -> Scalar:
    """A sum that is weighted by position."""

    def payload(element: Scalar, total: Scalar) -> list[Scalar]:
        weight = blend(b, loop_indices(b, tensor.type), "i32")
        odd = binary(b, "or", binary(b, "add", weight, weight), b.constant(1, "i32"))
        return [binary(b, "add", total, binary(b, "mul", blend(b, [element], "i32"), odd))]

    type_ = TensorType((), "i32")
    zero = Tensor(b.constant("dense<0>", str(type_)).name, type_)
    (total,) = generic(b, [whole(tensor)], [whole(zero)], payload)
    b.hide(total)
    return b.observed(b.scalar(f"tensor.extract {total}[] : {type_}", "i32"))
