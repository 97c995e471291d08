"""Vector transfers, which may cover only a part of a tensor."""

from support.programs.arithmetic import mix, some_scalar
from support.programs.builder import Builder, move
from support.programs.indices import index_constant, index_up_to
from support.programs.operands import destination, like, some_tensor
from support.programs.values import Scalar, Tensor, commas


def _vector_type(lanes: list[int], element: str) -> str:
    return f"vector<{'x'.join(map(str, lanes))}x{element}>"


def _some_lanes(b: Builder, tensor: Tensor) -> list[int]:
    """A vector's shape, along the last one or two axes."""
    axes = tensor.type.shape[-b.choose.between(1, 2) :]
    return [b.choose.pick((size.low, b.choose.between(1, size.low + 1))) for size in axes]


def _place(b: Builder, tensor: Tensor, lanes: list[int], at_origin: bool) -> tuple[str, str]:
    """The indices of a transfer, and its `in_bounds`."""
    shape = tensor.type.shape
    starts = [index_constant(b, 0) if at_origin else index_up_to(b, size.low - 1) for size in shape]
    inside = (starts[n].high + lanes[n] <= shape[n].low for n in range(-len(lanes), 0))
    return f"{tensor}[{commas(starts)}]", f"{{in_bounds = [{commas(inside).lower()}]}}"


def _mask(b: Builder, lanes: list[int]) -> Scalar:
    type_ = _vector_type(lanes, "i1")
    return b.scalar(f"vector.create_mask {commas(index_up_to(b, count) for count in lanes)} : {type_}", type_)


def _read(b: Builder, tensor: Tensor, lanes: list[int], at_origin: bool) -> Scalar:
    place, in_bounds = _place(b, tensor, lanes, at_origin)
    operands = [
        place,
        some_scalar(b, tensor.type.element),
        *([_mask(b, lanes)] if b.choose.chance(20) else []),
    ]
    type_ = _vector_type(lanes, tensor.type.element)
    return b.scalar(f"vector.transfer_read {commas(operands)} {in_bounds} : {tensor.type}, {type_}", type_)


def _write(
    b: Builder, vector: Scalar, tensor: Tensor, lanes: list[int], at_origin: bool, masked: bool = False
) -> None:
    place, in_bounds = _place(b, tensor, lanes, at_origin)
    head, tail = f"vector.transfer_write {vector}, {place}", f"{in_bounds} : {vector.type}, {tensor.type}"
    if not masked:
        text = f"{head} {tail}"
    elif b.choose.chance(50):
        text = f"{head}, {_mask(b, lanes)} {tail}"
    else:
        mask = _mask(b, lanes)
        text = f"vector.mask {mask} {{ {head} {tail} }} : {mask.type} -> {tensor.type}"
    b.tensor(text, tensor.type)


def _transfer(b: Builder, masked: bool) -> None:
    source = some_tensor(b)
    lanes, at_origin = _some_lanes(b, source), b.choose.chance(50)
    vector = mix(b, [_read(b, source, lanes, at_origin)])
    _write(b, vector, b.choose.pick((source, like(b, source.type))), lanes, at_origin, masked)


@move(2)
def transfer_part(b: Builder) -> None:
    _transfer(b, masked=False)


@move(2)
def transfer_masked(b: Builder) -> None:
    _transfer(b, masked=True)


@move()
def transfer_whole(b: Builder) -> None:
    source = some_tensor(b, lambda type_: type_.known and type_.rank in (1, 2) and type_.count <= 16)
    lanes = list(source.type.lengths)
    vector = mix(b, [_read(b, source, lanes, at_origin=True)])
    _write(b, vector, destination(b, source.type, source), lanes, at_origin=True)
