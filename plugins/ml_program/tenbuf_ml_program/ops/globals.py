"""Globals, their loads and stores, and the tokens that order those in a subgraph."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    UNIT,
    Directive,
    Draft,
    Effect,
    FlagProperty,
    Hazard,
    Machine,
    OpaqueAttr,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    PureOp,
    ShapedType,
    StringAttr,
    SymbolNameProperty,
    SymbolRefAttr,
    Symbols,
    Type,
    Value,
    element_of,
    memory,
    nearest_table,
    np,
    require_types,
    spell_name,
)
from tenbuf_func.bases import VISIBILITIES

TOKEN = "!ml_program.token"


class Global(OpDef):
    name = "ml_program.global"
    properties = {
        "sym_name": SymbolNameProperty(),
        "type": Property(Type),
        "is_mutable": FlagProperty(),
        "value": Property(optional=True),
        "sym_visibility": Property(StringAttr, optional=True),
    }

    def parse(self, parser: Parser, draft: Draft) -> None:
        attrs = draft.attrs
        attrs["sym_visibility"] = StringAttr(parser.choice(VISIBILITIES))
        if parser.accept("mutable"):
            attrs["is_mutable"] = UNIT
        attrs["sym_name"] = StringAttr(parser.symbol())
        if parser.accept("("):
            attrs["value"] = parser.attribute()
            parser.expect(")")
        parser.expect(":")
        attrs["type"] = parser.type()
        attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        attrs = op.attrs
        text = f" {attrs['sym_visibility'].value}{' mutable' if 'is_mutable' in attrs else ''}"
        text += f" @{spell_name(attrs['sym_name'].value)}"
        text += f"({printer.attribute(attrs['value'])})" if "value" in attrs else ""
        return f"{text} : {printer.attribute(attrs['type'])}{printer.attr_dict(op, self.properties)}"

    def fits_custom_form(self, op: Operation) -> bool:
        return "sym_visibility" in op.attrs

    def verify(self, op: Operation) -> None:
        op.require("is_mutable" in op.attrs or "value" in op.attrs, "needs a value, unless it is mutable")


def is_external(target: Operation) -> bool:
    """Whether the global's first value comes from outside the file, as with `#ml_program.extern`."""
    return isinstance(target.attrs.get("value"), OpaqueAttr)


def _parse_ordering(parser: Parser, draft: Draft) -> None:
    parser.expect("ordering", "(")
    if parser.accept("("):
        parser.expect(")")
    else:
        draft.operands["tokens"] = parser.operands()
    parser.expect("->")
    draft.types["token"] = [parser.type()]
    parser.expect(")")


ORDERING = Directive(
    _parse_ordering, lambda printer, op: f"ordering({printer.values(op.group('tokens')) or '()'} -> {TOKEN})"
)


class GlobalAccess(OpDef):
    """`needs_mutable` says whether the global must be mutable, or immutable; None allows both."""

    properties = {"global": Property(SymbolRefAttr)}
    directives = {"ordering": ORDERING}
    hazard = Hazard.NONE
    needs_mutable: bool | None = None

    def value_of(self, op: Operation) -> Value:
        """The value that is loaded or stored."""
        return op.results[0]

    def target(self, op: Operation, symbols: Symbols) -> Operation:
        """The global, from the nearest module that has it."""
        user: Operation | None = op
        while user is not None and user.parent is not None:
            found = symbols.resolve(user, op.attrs["global"])
            if found is not None and found.name == Global.name:
                return found
            user = nearest_table(user)
        raise op.error(f"refers to {op.attrs['global']}, which is no {Global.name}")

    def verify_symbols(self, op: Operation, symbols: Symbols) -> None:
        target = self.target(op, symbols)
        if isinstance(target.kind, Global):
            require_types(op, "the global", [self.value_of(op).type], [target.attrs["type"]])
            is_mutable = "is_mutable" in target.attrs
            if self.needs_mutable not in (None, is_mutable):
                raise op.error(f"cannot use {'a mutable' if is_mutable else 'an immutable'} global")


class Load(GlobalAccess):
    name = "ml_program.global_load"
    results = "result"
    format = "$global `:` type($result) attr-dict"

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        contents = np.array(_memory_of(self.target(op, machine.symbols), machine).read())
        value = contents if isinstance(op.results[0].type, ShapedType) else contents[()]
        return [value, *[None for _ in op.results[1:]]]


class LoadConst(Load):
    name = "ml_program.global_load_const"
    effect = Effect.NONE
    needs_mutable = False


class LoadGraph(Load):
    name = "ml_program.global_load_graph"
    operands = f"tokens:{TOKEN}*"
    results = f"result token:{TOKEN}"
    format = "$global custom(ordering) `:` type($result) attr-dict"


class Store(GlobalAccess):
    name = "ml_program.global_store"
    operands = "value"
    format = "$global `=` $value `:` type($value) attr-dict"
    needs_mutable = True

    def value_of(self, op: Operation) -> Value:
        return op.operands[0]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        target = self.target(op, machine.symbols)
        if getattr(target.attrs["type"], "is_static", True):
            _memory_of(target, machine).write()[...] = args[0]
        else:
            machine.notes[target] = machine.heap.wrap(args[0], "global", op.location)
        return [None for _ in op.results]


class StoreGraph(Store):
    name = "ml_program.global_store_graph"
    operands = f"value tokens:{TOKEN}*"
    results = f"token:{TOKEN}"
    format = "$global `=` $value custom(ordering) `:` type($value) attr-dict"


class Token(PureOp):
    name = "ml_program.token"
    results = f"token:{TOKEN}"
    format = "attr-dict"

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [None]


def _memory_of(target: Operation, machine: Machine) -> Any:
    """The buffer that holds the global during a run."""
    if target not in machine.notes:
        name, type_ = target.attrs["sym_name"].value, target.attrs["type"]
        if is_external(target):
            raise memory.Fault(f"refers to @{name}, whose value is not in this file")
        if "value" in target.attrs:
            first = np.asarray(machine.constant(target.attrs["value"]))
        else:
            shape = [size or 0 for size in getattr(type_, "shape", ())]
            first = machine.heap.undefined(shape, element_of(type_), target.location)
        machine.notes[target] = buffer = machine.heap.wrap(first, "global", target.location)
        if "is_mutable" in target.attrs:
            machine.heap.globals[name] = buffer, first
    return machine.notes[target]


OPS = (Global, Load, LoadConst, LoadGraph, Store, StoreGraph, Token)
