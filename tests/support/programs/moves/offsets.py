"""Windows that are not what they seem: offsets that wrap at 64 bits, and strides that turn out to be 0."""

from dataclasses import replace
from itertools import count

from support.programs.arithmetic import some_scalar
from support.programs.buffers import computed, private_buffer, small_tensor, to_tensor
from support.programs.builder import Builder, move
from support.programs.control import branch, call, define, loop, passed_through
from support.programs.generics import checksum, update
from support.programs.indices import Offset, index_constant, opaque, position, spell, unchecked
from support.programs.kinds import Kind
from support.programs.operands import exactly, filled
from support.programs.values import Tensor, TensorType, Value, commas
from support.programs.windows import Window, cast, extract, insert, some_window

QUARTER = 2**62  # of all the numbers that an index can hold


def _wrapped(number: int) -> int:
    return (number + 2 * QUARTER) % (4 * QUARTER) - 2 * QUARTER


def _arith(b: Builder, op: str, left: Value, right: Value | int) -> Value:
    right = index_constant(b, right) if isinstance(right, int) else right
    return unchecked(b, f"arith.{op} {left}, {right} : index")


def _affine(b: Builder, expression: str, operand: Value) -> Value:
    return unchecked(b, f"affine.apply affine_map<(d0) -> ({expression})>({operand})")


def _by_remainder(b: Builder, seeming: int) -> Value:
    """`(seed * factor + seeming) mod m`, where m divides the factor: 0, since the product wraps."""
    modulus = 2 * seeming + 1
    factor = modulus * (2**32 + 15)
    seed = next(n for n in count(2**40, 2**26) if _wrapped(n * factor + seeming) % modulus == 0)
    state = _arith(b, "addi", _arith(b, "muli", opaque(b, seed), factor), seeming)
    return _affine(b, f"d0 mod {modulus}", state)


def _by_lost_bits(b: Builder, seeming: int) -> Value:
    """`((x * 4) floordiv 4 - x) floordiv (x / seeming) + seeming`: 0, since the product wraps."""
    x = opaque(b, QUARTER)
    product = _arith(b, "muli", x, 4)
    back = (
        _arith(b, "floordivsi", product, 4) if b.choose.chance(50) else _affine(b, "d0 floordiv 4", product)
    )
    return _affine(b, f"(d0 floordiv {QUARTER // seeming}) + {seeming}", _arith(b, "subi", back, x))


def _by_full_turn(b: Builder, seeming: int) -> Value:
    """2**64, in four steps."""
    total = opaque(b, 0)
    for _ in range(4):
        total = _arith(b, "addi", total, QUARTER)
    return total


def _disguised(b: Builder, offset: Offset) -> Offset:
    """An equal offset, which would lie further on if integers had no bounds."""
    way = b.choose.pick((_by_remainder, _by_remainder, _by_lost_bits, _by_lost_bits, _by_full_turn))
    zero = way(b, b.choose.pick((2, 4, 8)))
    return Offset(0, b.index(f"arith.addi {spell(b, offset)}, {zero} : index", *offset.ends))


@move(nests=True, kind=Kind.WRAPPING)
def offset_that_wraps(b: Builder) -> None:
    """One window under two spellings: it is read through one, after a write through the other."""
    tensor = computed(b, small_tensor(b).type)
    b.hide(tensor)
    plain = some_window(b, tensor.type)
    spans = [replace(span, offset=_disguised(b, span.offset)) for span in plain.spans]
    read, written = b.choose.shuffled([plain, Window(plain.within, tuple(spans), plain.dropped)])
    old = extract(b, tensor, read)
    b.play_some(percent=15)
    part = filled(b, written.type) if b.choose.chance(50) else update(b, extract(b, tensor, written))
    insert(b, part, tensor, written)
    checksum(b, old)


def _repeated(b: Builder, source: Tensor) -> Tensor:
    """A slice as large as `source`, all of whose rows are one and the same."""
    type_ = TensorType.of(source.type.lengths, source.type.element)
    offsets = [b.choose.below(type_.lengths[0]), *[0] * (type_.rank - 1)]
    strides = [opaque(b, 0), *[1] * (type_.rank - 1)]
    window = f"[{commas(offsets)}] [{commas(type_.lengths)}] [{commas(strides)}]"
    return b.tensor(f"tensor.extract_slice {source}{window} : {source.type} to {type_}", type_)


def _write_one_row(b: Builder, tensor: Tensor) -> Tensor:
    if b.choose.chance(30):
        return cast(b, update(b, tensor), tensor.type)
    value, at = some_scalar(b, tensor.type.element), position(b, tensor.type)
    return b.tensor(f"tensor.insert {value} into {tensor}[{at}] : {tensor.type}", tensor.type)


@move(3, kind=Kind.ZERO_STRIDES)
def slice_with_stride_zero(b: Builder) -> None:
    type_ = TensorType.of(small_tensor(b).type.lengths, b.element)

    def fresh() -> list[Tensor]:
        source = computed(b, type_)
        b.hide(source)
        return [_repeated(b, source)]

    sources = (
        fresh,
        *[lambda: call(b, [], fresh)] * 2,
        lambda: call(b, [computed(b, type_)], lambda own: [_repeated(b, own)]),
        lambda: branch(b, *b.choose.shuffled([fresh, lambda: [exactly(b, type_)]])),
        lambda: loop(b, 2, [computed(b, type_)], lambda _, own: [_repeated(b, _write_one_row(b, own))]),
        lambda: [passed_through(b, *fresh())],
    )
    (tensor,) = b.choose.pick(sources)()
    b.hide(tensor)
    writers = (
        *[lambda: _write_one_row(b, tensor)] * 2,
        lambda: call(b, [tensor], lambda own: [_write_one_row(b, own)]),
        lambda: loop(b, 2, [tensor], lambda _, own: [_write_one_row(b, own)]),
    )
    b.choose.pick(writers)()


@move(kind=Kind.ZERO_STRIDES)
def memref_with_stride_zero(b: Builder) -> None:
    type_ = TensorType.of(small_tensor(b).type.lengths, b.element)
    with private_buffer(b, type_) as buffer:
        like, strides = replace(buffer, strided=True), [opaque(b, 0) for _ in type_.shape]
        layout = f"offset: [{opaque(b, 0)}], sizes: [{commas(type_.lengths)}], strides: [{commas(strides)}]"
        (view,) = define(
            b, f"memref.reinterpret_cast {buffer} to {layout} : {buffer.type} to {like.type}", [like]
        )
        tensor = to_tensor(b, view, b.choose.pick(("restrict writable", "restrict writable", "")))
        written = _write_one_row(b, tensor)
        checksum(b, written)
        b.hide(tensor)
        b.hide(written)
