"""The ops that reach into a memref through an affine map."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from tenbuf.api import (
    INDEX,
    Access,
    AffineMap,
    Capture,
    Directive,
    Draft,
    Effect,
    Hazard,
    Machine,
    MemRefType,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    RunError,
    Synchronization,
    Value,
    dma,
    element_of,
    memory,
    np,
    tag_of,
)
from tenbuf_affine.ops.indices import apply_map
from tenbuf_affine.ops.syntax import can_inline, parse_subscripts, require_inputs, spell_inline
from tenbuf_affine.traits import PrefetchLike

_PLACE = "memref:ranked-memref indices:index*"
_PLACE_FORMAT = "$memref `` custom(subscripts)"


def _spell_subscripts(printer: Printer, map: AffineMap, indices: Sequence[Value]) -> str:
    return f"[{', '.join(spell_inline(printer, map, indices))}]"


def _parse_indices(parser: Parser, draft: Draft) -> None:
    draft.operands["indices"] = parse_subscripts(parser, draft, "map")


def _print_indices(printer: Printer, op: Operation) -> str:
    return _spell_subscripts(printer, op.attrs["map"], op.group("indices"))


class Subscripted(OpDef):
    operands = _PLACE
    properties: dict[str, Property] = {"map": Property(AffineMap)}
    directives = {"subscripts": Directive(_parse_indices, _print_indices, ("map",))}
    hazard = Hazard.TRAP

    def fits_custom_form(self, op: Operation) -> bool:
        return can_inline(op.attrs["map"], op.group("indices"))

    def verify(self, op: Operation) -> None:
        require_inputs(op, op.attrs["map"], len(op.span("indices")))
        rank = op.operand("memref").type.rank
        op.require(len(op.attrs["map"].results) == rank, f"needs {rank} subscripts")


class Transfer(Subscripted):
    """Moves `value` to or from memory: one element, or with `is_vector` a block of them."""

    def __init__(self, verb: str, *, is_vector: bool) -> None:
        self.name = f"affine.vector_{verb}" if is_vector else f"affine.{verb}"
        self.is_vector = is_vector
        value = "value:vector" if is_vector else "value"
        self.format = f"{_PLACE_FORMAT} attr-dict `:` type($memref)" + (" `,` type($value)" * is_vector)
        if verb == "load":
            self.results = value
        else:
            self.operands, self.format = f"{value} {_PLACE}", f"$value `,` {self.format}"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types.setdefault("value", [element_of(draft.types["memref"][0])])

    def verify(self, op: Operation) -> None:
        super().verify(op)
        moved, held = self.signature.types(op, "value")[0], op.operand("memref").type.element
        if (moved.element if self.is_vector else moved) is not held:
            raise op.error(f"moves '{moved}', but the memref holds '{held}'")

    def subscript(self, op: Operation, args: list[Any]) -> tuple[Any, ...]:
        at = op.span("memref").start
        shape, indices = args[at].shape, apply_map(op.attrs["map"], args[at + 1 :])
        if not self.is_vector:
            return memory.checked_index(shape[: len(indices)], indices)
        sizes = self.signature.types(op, "value")[0].shape
        sizes = (1,) * (len(shape) - len(sizes)) + sizes
        return memory.checked_window(shape, (indices, sizes, [1] * len(shape)))


class Load(Transfer):
    effect = Effect.READ

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        found = args[0].read()[self.subscript(op, args)]
        value = machine.heap.loaded(found)
        return [value.reshape(op.result.type.shape) if isinstance(value, np.ndarray) else value]


class Store(Transfer):
    def capture(self, op: Operation, index: int) -> Capture:
        return Capture.NONE if index else Capture.STORE

    def access(self, op: Operation, index: int) -> Access:
        return Access.WRITE if index == 1 else super().access(op, index)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        args[1].write()[self.subscript(op, args)] = machine.heap.stored(args[0])
        return ()


class Prefetch(PrefetchLike, Subscripted):
    name = "affine.prefetch"
    properties = {**Subscripted.properties, **PrefetchLike.properties}
    format = f"{_PLACE_FORMAT} {PrefetchLike.HINTS}"


class Place(NamedTuple):
    memref: Any
    map: AffineMap
    indices: Sequence[Any]


class Dma(OpDef):
    """The operands are a memref and its indices for each of `maps`, then the counts of elements.

    MLIR keeps the maps as plain attributes, and refuses them as properties.
    """

    operands = "operands*"

    def __init__(self, name: str, maps: Sequence[str], count_lengths: Sequence[int]) -> None:
        self.name, self.maps, self.count_lengths = name, maps, count_lengths

    def _parts(self, op: Operation) -> tuple[list[Place], list[Value]]:
        places, rest = [], op.operands
        for name in self.maps:
            if not isinstance(map_ := op.attrs.get(name), AffineMap):
                raise op.error(f"requires the affine map '{name}'")
            end = 1 + map_.dim_count + map_.symbol_count
            op.require(len(rest) > end, "has too few operands")
            places.append(Place(rest[0], map_, rest[1:end]))
            rest = rest[end:]
        return places, rest

    def parse(self, parser: Parser, draft: Draft) -> None:
        places = []
        for name in self.maps:
            places.append([parser.operand(), *parse_subscripts(parser, draft, name)])
            parser.expect(",")
        counts = parser.operands()
        parser.expect(":")
        start, memrefs = parser.pos, parser.types()
        if len(memrefs) != len(places):
            raise parser.error(f"expected {len(places)} types", start)
        draft.operands["operands"] = [ref for place in places for ref in place] + counts
        types = draft.types["operands"] = []
        for place, memref in zip(places, memrefs, strict=True):
            types += [memref] + [INDEX] * (len(place) - 1)
        types += [INDEX] * len(counts)

    def fits_custom_form(self, op: Operation) -> bool:
        places = self._parts(op)[0]
        return len(op.attrs) == len(places) and all(can_inline(each.map, each.indices) for each in places)

    def print(self, printer: Printer, op: Operation) -> str:
        places, counts = self._parts(op)
        spelled = [
            printer.value(memref) + _spell_subscripts(printer, map_, at) for memref, map_, at in places
        ]
        types = printer.types_of([place.memref for place in places])
        return f" {', '.join(spelled)}, {printer.values(counts)} : {types}"

    def verify(self, op: Operation) -> None:
        places, counts = self._parts(op)
        op.require(len(counts) in self.count_lengths, f"cannot take {len(counts)} operands after its memrefs")
        op.require(all(isinstance(place.memref.type, MemRefType) for place in places), "needs memrefs")
        indices = [*counts, *(index for place in places for index in place.indices)]
        op.require(all(index.type is INDEX for index in indices), "needs indices and counts of type index")

    def synchronization(self, op: Operation) -> Synchronization:
        return Synchronization.START if len(self.maps) > 1 else Synchronization.WAIT

    def tag(self, op: Operation) -> Hashable:
        memref, map_, indices = self._parts(op)[0][-1]
        return map_, tag_of([memref, *indices])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        values, (parts, counts) = machine.values, self._parts(op)
        if len(counts) > 1:
            raise RunError("a strided DMA cannot run", op.location)
        *ends, tag = (
            [values[memref], *apply_map(map_, [values[index] for index in indices])]
            for memref, map_, indices in parts
        )
        if ends:
            dma.start(op, machine, ends[0], ends[1], tag, args[-1])
        else:
            dma.wait(machine, tag)
        return ()


MEMORY_OPS = (
    Load("load", is_vector=False),
    Load("load", is_vector=True),
    Store("store", is_vector=False),
    Store("store", is_vector=True),
    Prefetch(),
    Dma("affine.dma_start", ("src_map", "dst_map", "tag_map"), (1, 3)),
    Dma("affine.dma_wait", ("tag_map",), (1,)),
)
