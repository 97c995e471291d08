"""Modules and functions. *Attributions* are further arguments: memory of a workgroup, or of one thread."""

from typing import Any

from tenbuf.api import (
    I32,
    UNIT,
    Argument,
    ArrayAttr,
    ArrayProperty,
    DictAttr,
    Draft,
    FunctionType,
    IntegerAttr,
    IntegersProperty,
    ModuleLike,
    OpaqueAttr,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    SymbolNameProperty,
    Value,
    symbol_name,
)
from tenbuf.api.analysis import has_body
from tenbuf_func import bases

WORKGROUP_COUNT = "workgroup_attributions"
KERNEL = "gpu.kernel"
_ATTRIBUTES = {space: f"{space}_attrib_attrs" for space in ("workgroup", "private")}


def attributions(op: Operation, first: int) -> dict[str, list[Value]]:
    """By kind, the arguments of a function or a launch from the position `first` on."""
    end = first + getattr(op.attrs.get(WORKGROUP_COUNT), "value", 0)
    return {"workgroup": op.body.args[first:end], "private": op.body.args[end:]}


def verify_attributions(op: Operation, first: int) -> None:
    count = op.attrs.get(WORKGROUP_COUNT, IntegerAttr(0))
    fits = isinstance(count, IntegerAttr) and 0 <= count.value <= len(op.body.args) - first
    op.require(fits, f"needs {first} block arguments, and one more for each attribution")
    op.require(all(each.type.is_memref for each in op.body.args[first:]), "needs memrefs as its attributions")


def parse_attributions(parser: Parser, draft: Draft) -> list[Argument]:
    def attribution() -> tuple[Argument, DictAttr]:
        return parser.argument(), DictAttr.of(parser.dictionary())

    arguments = []
    for space, key in _ATTRIBUTES.items():
        found = parser.delimited("()", attribution) if parser.accept(space) else []
        arguments += [argument for argument, _ in found]
        draft.attrs.setdefault(WORKGROUP_COUNT, IntegerAttr(len(found)))
        if any(attrs.entries for _, attrs in found):
            draft.attrs[key] = ArrayAttr(attrs for _, attrs in found)
    return arguments


def print_attributions(printer: Printer, op: Operation, first: int) -> str:
    text = ""
    for space, values in attributions(op, first).items():
        attrs = dict(enumerate(getattr(op.attrs.get(_ATTRIBUTES[space]), "items", ())))
        spelled = [printer.argument(value, attrs.get(at)) for at, value in enumerate(values)]
        text += f" {space}({', '.join(spelled)})" if values else ""
    return text


class Func(bases.Func):
    name = "gpu.func"
    properties = {
        "function_type": Property(FunctionType),
        **bases.SLOT_ATTRIBUTES,
        **dict.fromkeys(_ATTRIBUTES.values(), ArrayProperty(Property(DictAttr), optional=True)),
        **{
            f"known_{each}_size": IntegersProperty(I32, optional=True)
            for each in ("block", "grid", "cluster")
        },
    }
    parents = "gpu.module"
    default_dialect = ""

    def drop_implied(self, op: Operation) -> None:
        """LLVM 24 marks a kernel with a property, and still reads MLIR 22's attribute."""
        if op.attrs.get("kernel") is UNIT:
            op.attrs[KERNEL] = op.attrs.pop("kernel")

    def parse_attributions(self, parser: Parser, draft: Draft) -> list[Argument]:
        arguments = parse_attributions(parser, draft)
        if parser.accept("kernel"):
            draft.attrs[KERNEL] = UNIT
        return arguments

    def print_attributes(self, printer: Printer, op: Operation) -> str:
        text = print_attributions(printer, op, len(op.attrs["function_type"].inputs))
        elided = (*bases.SIGNATURE_PROPERTIES, *_ATTRIBUTES.values(), WORKGROUP_COUNT, KERNEL)
        return f"{text}{' kernel' if KERNEL in op.attrs else ''}{printer.attr_dict(op, elided, keyword=True)}"

    def fits_custom_form(self, op: Operation) -> bool:
        return "sym_visibility" not in op.attrs

    def entry_types(self, op: Operation) -> list[Any]:
        return super().entry_types(op)[: len(op.attrs["function_type"].inputs)]

    def verify(self, op: Operation) -> None:
        op.require(symbol_name(op) is not None and has_body(op), "needs a name and a body")
        super().verify(op)
        signature = op.attrs["function_type"]
        op.require(KERNEL not in op.attrs or not signature.results, "gives no results if it is a kernel")
        verify_attributions(op, len(signature.inputs))


class Return(bases.Return):
    name = "gpu.return"
    parents = Func.name


class TargetsProperty(Property):
    def is_next(self, parser: Parser) -> bool:
        return parser.peek() == "["


class GpuModule(ModuleLike):
    name = "gpu.module"
    properties = {
        "sym_name": SymbolNameProperty(),
        "targets": TargetsProperty(ArrayAttr, optional=True),
        "offloadingHandler": Property(optional=True),
    }
    format = "$sym_name (`<` $offloadingHandler^ `>`)? ($targets^)? attr-dict-with-keyword $body"


class Binary(OpDef):
    name = "gpu.binary"
    properties = {
        "sym_name": SymbolNameProperty(),
        "offloadingHandler": Property(optional=True),
        "objects": Property(ArrayAttr),
    }
    format = "$sym_name (`<` $offloadingHandler^ `>`)? attr-dict $objects"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.attrs.setdefault("offloadingHandler", OpaqueAttr("#gpu.select_object"))


OPS = (GpuModule(), Binary(), Func(), Return())
