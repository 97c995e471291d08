"""What the IR knows of an op, by concern. A plugin subclasses `OpDef`, which adds syntax and semantics."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tenbuf.ir.attributes import Attribute
from tenbuf.ir.effects import Access, Capture, Effect, Hazard, Synchronization
from tenbuf.ir.indices import Index
from tenbuf.ir.region_branch import RegionFlow
from tenbuf.ir.signature import Signature
from tenbuf.ir.types import INDEX

if TYPE_CHECKING:  # An op refers to its definition, whose hooks take ops.
    from tenbuf.ir.builder import Builder
    from tenbuf.ir.nodes import Operation, Region, Value
    from tenbuf.ir.registry import Registry
    from tenbuf.ir.symbols import Symbols


# Gives the formula of an integer value, or of the size of an axis of a shaped value.
Form: TypeAlias = Callable[["Value | tuple[Value, int] | Index"], Index]


class Induction(NamedTuple):
    """`variable` takes lower, lower + step, ... while it is below upper."""

    variable: Value
    lower: int | Value
    upper: int | Value
    step: int | Value


class DataMovement(NamedTuple):
    """An op writes `bytes_per_point` that it did not compute, at each point of its `loops`."""

    kind: str  # "fill", "copy", "transpose" or "broadcast"
    target: int  # the operand that it writes
    bytes_per_point: int
    loops: Sequence[tuple[int, int]]  # for each, an operand and the axis of it that is as long


class FunctionMarks(NamedTuple):
    """The names of the attributes that state a function's calling convention."""

    writable: str = ""  # on an argument: true if the caller donates it, false if it must not be written
    access: str = ""  # on a declaration's argument: "read" if the function only reads it
    in_argument: str = ""  # on a result: the number of the argument that it lives in


class Structure:
    """What the op holds, its traits, and its verifier."""

    name: str = ""  # "dialect.word"
    operands: str = ""  # groups, each `name[:constraint][?|*]`, as in "source:ranked-tensor at:index*"
    results: str = ""  # groups too; `ir/signature.py` lists the constraints
    regions: str = ""  # names, with `*` after a variadic last one
    successors: str = ""  # names, as for `regions`
    properties: Mapping[str, Any] = {}  # a `Property` for each inherent attribute
    same_type: str = ""  # the groups that all share one type
    segmented: bool | None = None  # has `operandSegmentSizes`; by default, if several groups vary
    infers_segments = False  # the generic form may leave those sizes out, since the types tell them
    parents: str = ""  # the ops that may hold this one
    terminator: str = ""  # the op that ends each region's only block; implied in text if it has no operands

    is_terminator = False  # ends a block
    is_isolated = False  # its regions use no value from outside
    is_graph = False  # its regions need no terminator and no order
    is_symbol_table = False  # the ops directly inside have unique `sym_name`s
    is_function = False  # has `sym_name`, `function_type` and one region, empty in a declaration
    is_lanewise = False  # `evaluate` also works with arrays in place of scalars, one element per point
    has_local_verifier = False  # `verify` reads only types and attributes, so equal ops are checked once
    is_registered = True  # a plugin defines it
    is_unknown = False  # no plugin says anything about it

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.operands, self.results, self.segmented)

    @cached_property
    def uses_symbols(self) -> bool:
        return type(self).verify_symbols is not Structure.verify_symbols

    def verify(self, op: Operation) -> None:
        """Check, with `op.require`, what the declarations cannot. They hold by now, for nested ops too."""

    def verify_symbols(self, op: Operation, symbols: Symbols) -> None:
        """Check the op against the symbols that it refers to."""

    def implied_regions(self, op: Operation, context: Registry) -> Sequence[Region]:
        """For an op that holds no regions: those that its generic form spells out all the same."""
        return ()

    def __repr__(self) -> str:
        return f"<definition of {self.name}>"


class ControlFlow(Structure):
    """Where the op sends control and values: into regions, to blocks, or to a function."""

    flow = RegionFlow()  # the edges along which control enters and leaves its regions
    marks = FunctionMarks()  # for a function: how its arguments and results are marked
    is_dead_end = False  # a terminator that control never reaches
    is_indirect_call = False  # calls its first operand with the others

    @cached_property
    def is_call(self) -> bool:
        return type(self).callee is not ControlFlow.callee

    def callee(self, op: Operation) -> str | None:
        """For a direct call, the function that it passes its operands to."""
        return None

    def successor_operands(self, op: Operation, successor: int) -> range:
        """The positions of the operands that become a successor's arguments."""
        return range(0)

    def set_successor_operands(self, op: Operation, passed: Mapping[int, Sequence[Value]]) -> None:
        """Have the edges to these successors pass other values."""
        raise NotImplementedError

    def inductions(self, op: Operation) -> Sequence[Induction]:
        """A loop's induction variables, if its bounds can be told this way."""
        return ()

    def induction_formulas(self, op: Operation, form: Form) -> Sequence[tuple[Value, Index, Index, Index]]:
        """As `inductions`, with formulas for the bounds. It may tell more, as of a bound that is a `min`."""
        return [
            (each.variable, form(each.lower), form(each.upper), form(each.step))
            for each in self.inductions(op)
        ]

    def region_condition(self, op: Operation, region: int, form: Form) -> Index | None:
        """For a region that runs at most once: a formula that is at least 0 just where it runs."""
        return None


class Folding(Structure):
    """What is known of the results at compile time: constants, index arithmetic and sizes."""

    @cached_property
    def has_fold(self) -> bool:
        return type(self).fold is not Folding.fold

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """Simpler values for the results, `op.results` if the op was simplified in place, or None.

        Floats must stay equal bit for bit. `builder` inserts before the op.
        """
        return None

    def constant_value(self, op: Operation) -> Attribute | None:
        """The attribute that a constant op gives, or None."""
        return None

    def index_value(self, op: Operation, form: Callable[[Value | Index], Index]) -> Index | None:
        """The op's one `index` result as exact arithmetic on `form(operand)`; see `ir.indices`.

        The core wraps the answer to 64 bits. `form(index)` wraps a part, as before dividing or comparing it.
        """
        return None

    def has_no_signed_wrap(self, op: Operation) -> bool:
        """Whether the result is undefined if `index_value` does not fit in 64 bits, as with `nsw`."""
        return False

    def dimension(self, op: Operation, result: int, axis: int) -> int | Value | tuple[Value, int] | None:
        """A dynamic size of a shaped result: a number, an index value, or an axis of an operand."""
        return None

    def integer_formula(self, op: Operation, result: int, form: Form) -> Index | None:
        """As `index_value`, for an integer result of any width, in the formulas that size buffers.

        `form` gives an integer as signed, and an `i1` as 0 or 1. The core wraps the answer to its width.
        """
        return self.index_value(op, form) if len(op.results) == 1 and op.result.type is INDEX else None

    def size_formula(self, op: Operation, result: int, axis: int, form: Form) -> Index | None:
        """A size that `dimension` cannot name, as a formula of `form(integer)` and `form((shaped, axis))`."""
        return None

    def measured(self, op: Operation) -> tuple[Value, int] | None:
        """If the op's result is the size of an axis of a shaped value: those two."""
        return None


class Effects(Folding):
    """What the op does besides giving results."""

    effect: Effect = Effect.ANY  # whether it may be removed or moved
    hazard: Hazard | None = None  # with None, `hazard_of` assumes the worst that the effect allows
    is_view = False  # its first result is always memory of its first operand
    has_fresh_results = False  # no result points into an operand, and a memref result is new heap memory

    @cached_property
    def may_capture(self) -> bool:
        """Whether the op may capture a buffer or start a task."""
        hooks = [getattr(self.capture, "__func__", None), getattr(self.synchronization, "__func__", None)]
        return self.is_unknown or hooks != [Effects.capture, Effects.synchronization]

    @cached_property
    def is_always_pure(self) -> bool:
        """Whether no op of this kind has an effect or a hazard, so that the hooks need not be asked."""
        hooks = [getattr(self.effect_of, "__func__", None), getattr(self.hazard_of, "__func__", None)]
        is_stated = hooks == [Effects.effect_of, Effects.hazard_of]
        is_total = self.hazard is Hazard.NONE or (self.hazard is None and self.is_terminator)
        return is_stated and self.effect is Effect.NONE and is_total

    @cached_property
    def is_destination_style(self) -> bool:
        """Whether all that the op does to buffers is to read and write them."""
        return hasattr(self, "destinations") and not self.may_capture

    @cached_property
    def may_move_data(self) -> bool:
        return getattr(self.data_movement, "__func__", None) is not Effects.data_movement

    def data_movement(self, op: Operation) -> DataMovement | None:
        """If the op, on memrefs, computes nothing: what it moves. It counts as `moved` in the figures."""
        return None

    def effect_of(self, op: Operation) -> Effect:
        """The effect of this very op, where `effect` cannot speak for all of its name."""
        return self.effect

    def hazard_of(self, op: Operation) -> Hazard:
        """What may keep control from getting past the op. It decides where the op and others may move."""
        if self.hazard is not None:
            return self.hazard
        if self.effect_of(op) is Effect.ANY:
            return Hazard.BARRIER
        is_total = self.is_terminator or self.constant_value(op) is not None or self.measured(op) is not None
        return Hazard.NONE if is_total else Hazard.TRAP

    def access(self, op: Operation, index: int) -> Access:
        """What happens to the memory behind memref operand `index`."""
        effect = self.effect_of(op)
        if effect is Effect.ANY:
            return Access.READ | Access.WRITE
        return Access.READ if effect is Effect.READ else Access.NONE

    def capture(self, op: Operation, index: int) -> Capture:
        """What happens to operand `index` if it is a pointer: a memref, a raw pointer or an address."""
        return Capture.NONE

    def synchronization(self, op: Operation) -> Synchronization:
        """Whether the op starts or waits for work that runs beside the program."""
        return Synchronization.UNKNOWN if self.is_unknown else Synchronization.NONE

    def tag(self, op: Operation) -> Hashable | None:
        """For work that has no token, as a DMA: what is equal for the op that starts it and for its wait."""
        return None


class OpKind(ControlFlow, Effects):
    """The type of `op.kind`: all that analyses and transforms may ask of a definition."""
