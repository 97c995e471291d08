"""`OpDef`: the one place that says all there is to say about an op."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tenbuf.errors import RunError
from tenbuf.ir.behaviour import Access, Capture, Effect, Hazard, Induction, Synchronization
from tenbuf.ir.region_branch import RegionFlow
from tenbuf.ir.signature import Signature

if TYPE_CHECKING:
    from tenbuf.interpreter.machine import Jump, Machine
    from tenbuf.ir.attributes import Attribute
    from tenbuf.ir.builder import Builder
    from tenbuf.ir.indices import Index
    from tenbuf.ir.nodes import Operation, Region, Value
    from tenbuf.ir.properties import Property
    from tenbuf.ir.symbols import Symbols
    from tenbuf.plugins.context import Context
    from tenbuf.text.draft import Draft
    from tenbuf.text.formats import Directive, Format
    from tenbuf.text.parser import Parser
    from tenbuf.text.printer import Printer

# What `evaluate` gives: results, a jump, or a generator that yields regions to run and returns results.
Steps = Generator[tuple["Region", Sequence[Any]], list[Any], Sequence[Any]]


class OpDef:
    """Subclass this and set what applies. One instance serves every op of its name.

    `operands` and `results` list groups as `name[:constraint][?|*]`, as in "source:ranked-tensor at:index*";
    see `signature.CONSTRAINTS`. `regions` and `successors` list names, with `*` after a variadic last one.
    `same_type` names groups that all share one type. `format` gives the custom form (see `text.formats`);
    an irregular op overrides `parse` and `print` instead, and with neither it has only the generic form.
    """

    name: str = ""
    operands: str = ""
    results: str = ""
    regions: str = ""
    successors: str = ""
    properties: Mapping[str, Property] = {}
    same_type: str = ""
    segmented: bool | None = None  # has `operandSegmentSizes`; by default, if several groups vary
    format: str | None = None
    directives: Mapping[str, Directive] = {}  # what `custom(name)` means in `format`
    mends: Mapping[str, str] = {}  # for a keyword of `format` that older MLIR lacked: what to write now

    effect: Effect = Effect.ANY
    hazard: Hazard | None = None  # with None, `hazard_of` assumes the worst that the effect allows
    flow = RegionFlow()  # the edges along which control enters and leaves its regions
    parents: str = ""  # the ops that may hold this one
    terminator: str = ""  # the op that ends each region's only block; implied in text if it has no operands
    default_dialect: str = ""  # left off the names of the ops directly inside
    result_hint: str = ""  # names results in printed text

    is_terminator = False
    is_dead_end = False  # a terminator that control never reaches
    is_isolated = False  # its regions use no value from outside
    is_graph = False  # its regions need no terminator and no order
    is_symbol_table = False
    is_function = False  # has `sym_name`, `function_type` and one region, empty in a declaration
    is_view = False  # its first result is always memory of its first operand
    is_lanewise = False  # `evaluate` also works with arrays in place of scalars, one element per point
    is_self_contained = False  # `print` and `verify` go by `op.outline()` and what its regions hold
    is_indirect_call = False  # calls its first operand with the others
    is_registered = True
    is_unknown = False  # no plugin says anything about it

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.operands, self.results, self.segmented)

    @cached_property
    def syntax(self) -> Format | None:
        from tenbuf.text.formats import Format

        return None if self.format is None else Format(self, self.format)

    @cached_property
    def has_custom_form(self) -> bool:
        return self.format is not None or type(self).print is not OpDef.print

    @cached_property
    def has_fold(self) -> bool:
        return type(self).fold is not OpDef.fold

    @cached_property
    def uses_symbols(self) -> bool:
        return type(self).verify_symbols is not OpDef.verify_symbols

    @cached_property
    def is_call(self) -> bool:
        return type(self).callee is not OpDef.callee

    @cached_property
    def may_capture(self) -> bool:
        """Whether the op may capture a buffer or start a task."""
        hooks = [getattr(self.capture, "__func__", None), getattr(self.synchronization, "__func__", None)]
        return self.is_unknown or hooks != [OpDef.capture, OpDef.synchronization]

    @cached_property
    def is_destination_style(self) -> bool:
        """Whether all that the op does to buffers is to read and write them."""
        return hasattr(self, "destinations") and not self.may_capture

    @cached_property
    def prints_alike(self) -> bool:
        """Whether ops of one outline print the same, but for their values and what their regions hold."""
        is_plain = type(self).print is OpDef.print and not (self.directives or self.regions)
        return is_plain or self.is_self_contained

    def parse(self, parser: Parser, draft: Draft) -> None:
        """Read what follows the op's name into `draft`."""
        if self.syntax is None:
            raise parser.error(f"'{self.name}' has no custom form; write it in generic form", draft.offset)
        self.syntax.parse(parser, draft)

    def print(self, printer: Printer, op: Operation) -> str:
        """The text that follows the op's name, with its leading space."""
        assert self.syntax is not None
        return self.syntax.print(printer, op)

    def fits_custom_form(self, op: Operation) -> bool:
        """Whether MLIR would read the op's custom form back. If not, it is printed in generic form."""
        return self.has_custom_form

    def complete(self, parser: Parser, draft: Draft) -> None:
        """After the custom form is read: fill in what it leaves out, such as `draft.types["result"]`."""

    def drop_implied(self, op: Operation) -> None:
        """After the generic form is read, still unverified: remove what the op need not keep."""

    def implied_regions(self, op: Operation, context: Context) -> Sequence[Region]:
        """For an op that holds no regions: those that its generic form spells out all the same."""
        return ()

    def verify(self, op: Operation) -> None:
        """Check, with `op.require`, what the declarations cannot. They hold by now, for nested ops too."""

    def verify_symbols(self, op: Operation, symbols: Symbols) -> None:
        """Check the op against the symbols that it refers to."""

    def name_hint(self, op: Operation) -> str:
        return self.result_hint

    def effect_of(self, op: Operation) -> Effect:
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

    def constant_value(self, op: Operation) -> Attribute | None:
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

    def measured(self, op: Operation) -> tuple[Value, int] | None:
        """If the op's result is the size of an axis of a shaped value: those two."""
        return None

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """Simpler values for the results, `op.results` if the op was simplified in place, or None.

        Floats must stay equal bit for bit. `builder` inserts before the op.
        """
        return None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any] | Jump | Steps:
        """The op's NumPy meaning; see `interpreter.machine`."""
        raise RunError(f"'{self.name}' has no NumPy meaning: its plugin defines no `evaluate`", op.location)

    def __repr__(self) -> str:
        return f"<definition of {self.name}>"


class UnregisteredOp(OpDef):
    """An op that no plugin defines. Its `<{...}>` is kept whole under the key `PROPERTIES`."""

    PROPERTIES = "<properties>"
    operands = "operands*"
    results = "results*"
    regions = "regions*"
    successors = "successors*"
    is_registered = False

    def __init__(self, name: str, is_unknown: bool) -> None:
        self.name, self.is_unknown = name, is_unknown
