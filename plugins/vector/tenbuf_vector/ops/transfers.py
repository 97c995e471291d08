"""`vector.transfer_read` and `vector.transfer_write`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tenbuf.api import (
    FALSE,
    I1,
    I64,
    AffineMap,
    ArrayAttr,
    ArrayProperty,
    Bufferizable,
    Constant,
    DenseArrayAttr,
    Dim,
    Directive,
    Draft,
    IntegerAttr,
    Machine,
    MemRefType,
    Operation,
    Parser,
    Printer,
    Property,
    Rewriter,
    RunError,
    VectorType,
    Window,
    element_of,
    memory,
    np,
)
from tenbuf_memref.build import load, store
from tenbuf_vector.ops.common import Maskable, axes_of, is_in_mask, parsed_vector, require_type, vector_of
from tenbuf_vector.ops.lanes import Lanes
from tenbuf_vector.ops.memory_ops import Reader, Writer, check_indices, has_unit_stride


def _transfer_rank(base: Any, vector: VectorType) -> int:
    """The vector's axes that step through the base; any others lie within its elements."""
    return vector.rank - len(axes_of(base.element))


def _row_bits(type_: Any) -> int:
    """The bits in a scalar, or along a vector's innermost axis; 0 if the scalar is no plain number."""
    lanes: int = type_.shape[-1] if axes_of(type_) else 1
    return lanes * getattr(element_of(type_), "width", 0)


@lru_cache(1024)
def _minor_identity(base: Any, vector: VectorType) -> AffineMap | None:
    rank = _transfer_rank(base, vector)
    return (
        AffineMap.of_dims(base.rank, range(base.rank - rank, base.rank)) if 0 <= rank <= base.rank else None
    )


class TransferLayout(NamedTuple):
    """How a vector lies in its base. `order` lists its axes that are no broadcasts, as the base has them."""

    lanes: Lanes
    base_rank: int
    order: tuple[int, ...]
    mask_type: VectorType
    is_identity: bool  # the block of lanes is the vector itself
    window_sizes: tuple[int, ...] | None  # if the vector is exactly one window of the base


@lru_cache(4096)
def _transfer_layout(base: Any, vector: Any, map: Any, in_bounds: Any) -> TransferLayout | str:
    """The layout of a transfer with these types and attributes, or an error message."""
    rank = _transfer_rank(base, vector)
    if rank < 0:
        return f"needs a vector with at least the rank of '{base.element}'"
    if (bits := _row_bits(base.element)) and _row_bits(vector) % bits:
        return f"needs a vector whose innermost axis has a multiple of {bits} bits"
    if map.symbol_count or map.dim_count != base.rank or len(map.results) != rank:
        return f"needs a permutation_map from {base.rank} dimensions to {rank} results"
    if len(in_bounds.items) != rank:
        return f"needs {rank} entries in in_bounds"
    moving = sorted((result.position, at) for at, result in enumerate(map.results) if isinstance(result, Dim))
    if len(dict(moving)) + map.results.count(Constant(0)) != rank:
        return "needs a permutation_map whose results are distinct dimensions or 0"
    order = tuple(at for _, at in moving)
    clipped = tuple(not in_bounds.items[at].value for at in order)
    lanes = Lanes(tuple(dict(moving)), tuple(vector.shape[at] for at in order), clipped)
    mask_type = vector_of([axes_of(vector)[at] for at in order] or [(1, False)], I1)
    is_window = map is _minor_identity(base, vector) and not any(clipped) and not vector.scalable
    sizes = (1,) * (base.rank - rank) + lanes.sizes if is_window and base.element is vector.element else None
    return TransferLayout(lanes, base.rank, order, mask_type, order == tuple(range(rank)), sizes)


def _spell_attrs(printer: Printer, op: Operation) -> str:
    """The attribute dictionary, without what the parser would fill in."""
    implied = []
    if op.attrs["permutation_map"] is _minor_identity(op.operand("base").type, _vector_type(op)):
        implied.append("permutation_map")
    if not any(flag.value for flag in op.attrs["in_bounds"].items):
        implied.append("in_bounds")
    return printer.attr_dict(op, implied)


def _vector_type(op: Operation) -> Any:
    """The type of the vector that is read or written."""
    return (op.result if op.name == TransferRead.name else op.operands[0]).type


class Transfer(Maskable, Bufferizable):
    properties = {"permutation_map": Property(AffineMap), "in_bounds": ArrayProperty(Property(IntegerAttr))}
    directives = {
        "attrs": Directive(lambda parser, draft: draft.attrs.update(parser.dictionary()), _spell_attrs)
    }

    def layout(self, op: Operation) -> TransferLayout:
        attrs = op.attrs
        found = _transfer_layout(
            op.operand("base").type, _vector_type(op), attrs["permutation_map"], attrs["in_bounds"]
        )
        if isinstance(found, str):
            raise op.error(found)
        return found

    def fill_defaults(self, parser: Parser, draft: Draft, vector: Any) -> None:
        base, attrs = draft.types["base"][0], draft.attrs
        if not (base.is_tensor or base.is_memref) or not base.ranked:
            raise parser.error(f"expected a ranked tensor or memref, but found '{base}'", draft.offset)
        parsed_vector(parser, vector, draft.offset)
        if "permutation_map" not in attrs:
            implied = _minor_identity(base, vector)
            if implied is None:
                raise parser.error(f"'{self.name}' op needs a permutation_map for these ranks", draft.offset)
            attrs["permutation_map"] = implied
        if "in_bounds" not in attrs:
            attrs["in_bounds"] = ArrayAttr([FALSE] * _transfer_rank(base, vector))

    def verify(self, op: Operation) -> None:
        check_indices(op)
        layout = self.layout(op)
        if mask := op.optional("mask"):
            require_type(op, "a mask", mask.type, layout.mask_type)

    def mask_type(self, op: Operation) -> VectorType:
        return self.layout(op).mask_type

    def window(self, op: Operation, index: int) -> Window | None:
        sizes = self.layout(op).window_sizes
        return (
            None
            if sizes is None or op.span("mask") or is_in_mask(op)
            else Window.at(op.group("indices"), sizes)
        )

    def needs_scalar_access(self, op: Operation) -> bool:
        """MLIR lowers a transfer of rank 0 only if the innermost stride is 1."""
        return not _vector_type(op).rank and not has_unit_stride(op.operand("base").type)

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        vector = _vector_type(op)
        has_scalar_form = not op.span("mask") and not is_in_mask(op)
        return has_unit_stride(buffer) or (
            buffer.element is vector.element and (vector.rank > 0 or has_scalar_form)
        )

    def prepare(
        self, op: Operation, args: list[Any], mask: Any, machine: Machine
    ) -> tuple[TransferLayout, Any]:
        """The layout, and the mask that the op's own and `mask` make together."""
        if (note := machine.notes.get(op)) is None:
            base, vector = op.operand("base").type, _vector_type(op)
            inner = axes_of(vector)[_transfer_rank(base, vector) :]
            if (inner, vector.element) != (axes_of(base.element), element_of(base.element)):
                raise RunError(f"'{self.name}' cannot be run between different element types", op.location)
            note = machine.notes[op] = self.layout(op), bool(op.span("mask"))
        layout, has_mask = note
        if has_mask:
            return layout, args[-1] if mask is None else args[-1] & mask
        return layout, mask


class TransferRead(Reader, Transfer):
    name = "vector.transfer_read"
    operands = "base:tensor|memref indices:index* padding mask:vector?"
    results = "vector:vector"
    format = (
        "$base `[` $indices `]` `,` $padding (`,` $mask^)? custom(attrs) `:` type($base) `,` type($vector)"
    )

    def complete(self, parser: Parser, draft: Draft) -> None:
        self.fill_defaults(parser, draft, draft.types["vector"][0])
        draft.types["padding"] = [draft.types["base"][0].element]

    def verify(self, op: Operation) -> None:
        super().verify(op)
        require_type(op, "padding", op.operand("padding").type, op.operands[0].type.element)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        if not self.needs_scalar_access(op):
            return super().bufferize(op, rewriter)
        element = load(rewriter, op.operands[0], op.group("indices"))
        rewriter.replace(op, [rewriter.value("vector.broadcast", element, type=op.result.type)])

    def compute(self, op: Operation, args: list[Any], mask: Any, machine: Machine) -> Sequence[Any]:
        layout, mask = self.prepare(op, args, mask, machine)
        end = layout.base_rank + 1
        block = layout.lanes.read(memory.elements(args[0]), args[1:end], mask, args[end])
        if layout.is_identity:
            return [block]
        outer = len(op.attrs["in_bounds"].items)
        block = np.moveaxis(block, range(len(layout.order)), np.argsort(np.argsort(layout.order)))
        broadcasts = [axis for axis in range(outer) if axis not in layout.order]
        return [np.broadcast_to(np.expand_dims(block, broadcasts), op.result.type.shape)]


class TransferWrite(Writer, Transfer):
    name = "vector.transfer_write"
    operands = "valueToStore:vector base:tensor|memref indices:index* mask:vector?"
    results = "result:ranked-tensor?"
    format = (
        "$valueToStore `,` $base `[` $indices `]` (`,` $mask^)? custom(attrs) "
        "`:` type($valueToStore) `,` type($base)"
    )

    def complete(self, parser: Parser, draft: Draft) -> None:
        self.fill_defaults(parser, draft, draft.types["valueToStore"][0])
        draft.types["result"] = [type_ for type_ in draft.types["base"] if type_.is_tensor]

    def verify(self, op: Operation) -> None:
        Transfer.verify(self, op)
        Writer.verify(self, op)
        op.require(op.attrs["permutation_map"].dims is not None, "cannot write a broadcast axis")

    def reads(self, op: Operation, index: int) -> bool:
        return super().window(op, index) is None

    def window(self, op: Operation, index: int) -> Window | None:
        """None if the write covers the whole base, since then nothing of the old value is left."""
        window = super().window(op, index)
        return None if window and window.sizes == op.operands[1].type.shape else window

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        if not self.needs_scalar_access(op):
            return super().bufferize(op, rewriter)
        vector, base, *indices = op.operands
        position = DenseArrayAttr(I64, ())
        element = rewriter.value("vector.extract", vector, type=vector.type.element, static_position=position)
        store(rewriter, element, base, indices)
        rewriter.replace(op, [base])

    def compute(self, op: Operation, args: list[Any], mask: Any, machine: Machine) -> Sequence[Any]:
        layout, mask = self.prepare(op, args, mask, machine)
        block, array = args[0], memory.updatable(args[1])
        if not layout.is_identity:
            block = np.moveaxis(block, layout.order, range(len(layout.order)))
        layout.lanes.write(array, args[2 : 2 + layout.base_rank], mask, block)
        return self.outcome(op, array)


OPS = (TransferRead, TransferWrite)
