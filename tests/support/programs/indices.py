"""Indices that stay in bounds, and the many ways to spell one."""

from dataclasses import dataclass, replace

from support.programs.builder import Builder
from support.programs.values import Index, Scalar, Size, Tensor, TensorType, commas


@dataclass(frozen=True)
class Offset:
    """`constant + scale * base`."""

    constant: int
    base: Index | None = None
    scale: int = 1

    @property
    def ends(self) -> list[int]:
        ends = (self.base.low, self.base.high) if self.base else (0, 0)
        return sorted(self.constant + self.scale * end for end in ends)

    def plus(self, distance: int) -> "Offset":
        return replace(self, constant=self.constant + distance)


@dataclass(frozen=True)
class Spelling:
    offset: Offset
    index: Index


def index_constant(b: Builder, value: int) -> Index:
    return Index(b.constant(value, "index").name, value, value)


def some_offset(b: Builder, limit: int, dynamic_percent: int = 45) -> Offset:
    """An offset from 0 to `limit`."""
    if not b.choose.chance(dynamic_percent):
        return Offset(b.choose.between(0, limit))
    base = some_index(b)
    if base.high - base.low > limit:
        base = b.index(f"arith.remui {base}, {index_constant(b, limit + 1)} : index", 0, limit)
    scale = b.choose.pick((1, 1, -1, 2) if 2 * (base.high - base.low) <= limit else (1, 1, -1))
    low, high = Offset(0, base, scale).ends
    return Offset(b.choose.between(-low, limit - high), base, scale)


def some_index(b: Builder) -> Index:
    indices = b.visible(Index)
    varying = [index for index in indices if index.low < index.high]
    return b.choose.pick((varying if varying and b.choose.chance(75) else indices)[::-1])


def spell(b: Builder, offset: Offset) -> Index:
    """An SSA value for the offset, often not the one that it had before."""
    constant, base, scale = offset.constant, offset.base, offset.scale
    if base is None:
        return index_constant(b, constant)
    earlier = [known.index for known in b.visible(Spelling) if known.offset == offset]
    if (constant, scale) == (0, 1):
        earlier.append(base)
    if earlier and not b.choose.chance(35):
        return b.choose.pick(earlier)
    if b.choose.chance(50):
        text = f"affine.apply affine_map<(d0) -> (d0 * {scale} + {constant})>({base})"
    elif scale == -1:
        text = f"arith.subi {index_constant(b, constant)}, {base} : index"
    else:
        if scale != 1:
            text = f"arith.muli {base}, {index_constant(b, scale)} : index"
            base = b.index(text, base.low * scale, base.high * scale)
        text = f"arith.addi {commas(b.choose.shuffled([base, index_constant(b, constant)]))} : index"
    return b.add(Spelling(offset, b.index(text, *offset.ends))).index


def index_up_to(b: Builder, limit: int, dynamic_percent: int = 45) -> Index:
    return spell(b, some_offset(b, limit, dynamic_percent))


def position(b: Builder, type_: TensorType, dynamic_percent: int = 45) -> str:
    return commas(index_up_to(b, size.low - 1, dynamic_percent) for size in type_.shape)


def dim(b: Builder, tensor: Tensor, axis: int) -> Index:
    size = tensor.type.shape[axis]
    text = f"tensor.dim {tensor}, {index_constant(b, axis)} : {tensor.type}"
    return b.index(text, size.low, size.high, ignores=[tensor])


def size_value(b: Builder, size: Size) -> Index:
    """An index that holds the size, or the `tensor.dim` of a tensor that has it."""
    holders = [index for index in b.visible(Index) if size_from(index) == size]
    owners = [tensor for tensor in b.visible(Tensor) if size in tensor.type.shape]
    if owners and (b.choose.chance(50) or not (holders or size.known)):
        owner = b.choose.pick(owners)
        return dim(b, owner, owner.type.shape.index(size))
    return b.choose.pick(holders) if holders else index_constant(b, size.low)


def size_operand(b: Builder, size: Size) -> Index | int:
    return size_value(b, size) if size.dynamic else size.low


def dynamic_sizes(b: Builder, type_: TensorType) -> str:
    return commas(size_value(b, size) for size in type_.shape if size.dynamic)


def size_from(index: Index) -> Size:
    return Size.ranging(index.low, index.high, index.name)


def compare(b: Builder, predicate: str, left: Index, right: Index) -> Scalar:
    return b.scalar(f"arith.cmpi {predicate}, {left}, {right} : index", "i1")


def unchecked(b: Builder, text: str) -> Scalar:
    """An index that may be anything, so that no other move uses it."""
    return b.scalar(text, "index")


def opaque(b: Builder, value: int) -> Scalar:
    """An index that is `value`, though not to an analysis."""
    base = some_index(b)
    zero = unchecked(b, f"arith.divui {base}, {index_constant(b, base.high + 1)} : index")
    return unchecked(b, f"arith.xori {zero}, {index_constant(b, value)} : index") if value else zero
