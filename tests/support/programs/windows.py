"""Windows of tensors: choosing, moving, reading and writing them."""

from dataclasses import dataclass, replace

from support.programs.builder import Builder
from support.programs.indices import Offset, index_constant, size_operand, some_offset, spell
from support.programs.values import Size, Tensor, TensorType, commas


@dataclass(frozen=True)
class Span:
    offset: Offset
    size: Size
    stride: int = 1

    def fits(self, axis: Size) -> bool:
        (first, last), reach = self.offset.ends, (self.size.high - 1) * self.stride
        return first + min(reach, 0) >= 0 and last + max(reach, 0) < axis.low


@dataclass(frozen=True)
class Window:
    """It lies inside every tensor of the type `within`."""

    within: TensorType
    spans: tuple[Span, ...]
    dropped: frozenset[int] = frozenset()  # axes of static size 1 that the slice does not have

    @classmethod
    def across(cls, within: TensorType, spans: dict[int, Span]) -> "Window":
        """All of each axis that has no span."""
        return cls(within, tuple(spans.get(n, Span(Offset(0), size)) for n, size in enumerate(within.shape)))

    @property
    def type(self) -> TensorType:
        return self.within.shaped(span.size for n, span in enumerate(self.spans) if n not in self.dropped)


def span_of(b: Builder, axis: Size, size: Size, strided_percent: int = 25) -> Span:
    """Somewhere along an axis that is long enough."""
    if size == axis:
        return Span(Offset(0), size)
    widest = min(3, (axis.low - 1) // max(1, size.high - 1))
    stride = b.choose.between(2, widest) if widest > 1 and b.choose.chance(strided_percent) else 1
    return Span(some_offset(b, axis.low - 1 - (size.high - 1) * stride), size, stride)


def some_window(b: Builder, within: TensorType) -> Window:
    """One that was used before, or a new one."""
    used = [window for window in b.visible(Window) if window.within == within]
    if used and b.choose.chance(30):
        return b.choose.pick(used)
    spans = []
    for axis in within.shape:
        length = b.choose.pick((max(1, axis.low // 2), 1, max(1, axis.low - 1), axis.low))
        whole = within.rank > 1 and b.choose.chance(30)
        spans.append(span_of(b, axis, axis if whole else Size.of(length, b.choose.chance(15))))
    return reduce_rank(b, Window(within, tuple(spans)))


def reduce_rank(b: Builder, window: Window) -> Window:
    units = [axis for axis, span in enumerate(window.spans) if str(span.size) == "1"]
    dropped = [axis for axis in units if b.choose.chance(50)]
    return replace(window, dropped=frozenset(dropped[: window.within.rank - 1]))


def kept_axes(part: TensorType, within: TensorType) -> list[int] | None:
    """The axes of `within` along which `part` fits, if it does."""
    axes, kept = iter(enumerate(within.shape)), []
    for size in part.shape:
        kept.append(next((n for n, axis in axes if size == axis or size.high <= axis.low), None))
    return None if None in kept or part.element != within.element else kept


def window_for(b: Builder, part: TensorType, within: TensorType, strided_percent: int = 25) -> Window:
    sizes = dict(zip(kept_axes(part, within), part.shape, strict=True))
    spans = (
        span_of(b, axis, sizes.get(n, Size.of(1)), strided_percent) for n, axis in enumerate(within.shape)
    )
    return Window(within, tuple(spans), frozenset(range(within.rank) - sizes.keys()))


def shifted(b: Builder, window: Window, *, disjoint: bool = False) -> Window:
    """The window moved by one element or by its own length, if there is room."""
    options = []
    for axis, span in enumerate(window.spans):
        distance = span.size.high * span.stride if disjoint else 1
        for moved in (replace(span, offset=span.offset.plus(step)) for step in (distance, -distance)):
            if moved.fits(window.within.shape[axis]):
                options.append(
                    replace(window, spans=(*window.spans[:axis], moved, *window.spans[axis + 1 :]))
                )
    return b.choose.pick(options or [window])


def spell_window(b: Builder, window: Window) -> str:
    def mostly_static(value: int) -> object:
        return index_constant(b, value) if b.choose.chance(8) else value

    spans = window.spans
    offsets = [spell(b, s.offset) if s.offset.base else mostly_static(s.offset.constant) for s in spans]
    sizes = [size_operand(b, span.size) for span in spans]
    strides = [mostly_static(span.stride) for span in spans]
    return f"[{commas(offsets)}] [{commas(sizes)}] [{commas(strides)}]"


def extract(b: Builder, source: Tensor, window: Window) -> Tensor:
    b.add(window)
    text = f"tensor.extract_slice {source}{spell_window(b, window)} : {source.type} to {window.type}"
    return (b.tensor if source.defined else b.undefined)(text, window.type)


def cast(b: Builder, tensor: Tensor, type_: TensorType) -> Tensor:
    if str(tensor.type) == str(type_):
        return tensor
    return (b.tensor if tensor.defined else b.undefined)(
        f"tensor.cast {tensor} : {tensor.type} to {type_}", type_
    )


def insertion(b: Builder, part: Tensor, destination: Tensor, window: Window) -> str:
    """The operands of `insert_slice` or `parallel_insert_slice`."""
    part = cast(b, part, window.type)
    return f"{part} into {destination}{spell_window(b, window)} : {part.type} into {destination.type}"


def insert(b: Builder, part: Tensor, destination: Tensor, window: Window) -> Tensor:
    """If `destination` is undefined, the caller hides the result or overwrites the rest of it."""
    b.add(window)
    return b.tensor(f"tensor.insert_slice {insertion(b, part, destination, window)}", destination.type)
