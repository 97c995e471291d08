"""`func.func` and `func.return`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tenbuf.api import (
    Argument,
    ArrayProperty,
    DictAttr,
    Draft,
    FlagProperty,
    FunctionMarks,
    FunctionType,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    Region,
    ReturnLike,
    StringAttr,
    SymbolNameProperty,
    require_types,
    spell_name,
)
from tenbuf_func.ops.slots import SlotParser, set_slot_attrs, slot_attrs, spell_slots

WRITABLE = "bufferization.writable"
ACCESS = "bufferization.access"
IN_ARGUMENT = "tenbuf.in_argument"
VISIBILITIES = ("public", "private", "nested")
SLOT_ATTRIBUTES = {
    "arg_attrs": ArrayProperty(Property(DictAttr), optional=True),
    "res_attrs": ArrayProperty(Property(DictAttr), optional=True),
}
SIGNATURE_PROPERTIES: Mapping[str, Property] = {
    "sym_name": SymbolNameProperty(),
    "function_type": Property(FunctionType),
    "sym_visibility": Property(StringAttr, optional=True),
    **SLOT_ATTRIBUTES,
}


class Func(OpDef):
    name = "func.func"
    regions = "body"
    properties: Mapping[str, Property] = {**SIGNATURE_PROPERTIES, "no_inline": FlagProperty()}
    default_dialect = "func"
    marks = FunctionMarks(WRITABLE, ACCESS, IN_ARGUMENT)
    is_function = is_isolated = True

    def parse(self, parser: Parser, draft: Draft) -> None:
        attrs = draft.attrs
        if parser.peek_word() in VISIBILITIES:
            attrs["sym_visibility"] = StringAttr(parser.word())
        attrs["sym_name"] = StringAttr(parser.symbol())
        start, inputs, results = parser.pos, SlotParser(parser), SlotParser(parser)
        parser.delimited("()", inputs.argument)
        if 0 < len(inputs.named) < len(inputs.types):
            raise parser.error("either all of a function's arguments have names, or none", start)
        if parser.accept("->"):
            if parser.peek() == "(":
                parser.delimited("()", results.result)
            else:
                results.types.append(parser.type())
        attrs["function_type"] = FunctionType(inputs.types, results.types)
        set_slot_attrs(attrs, "arg_attrs", inputs.attrs)
        set_slot_attrs(attrs, "res_attrs", results.attrs)
        named = inputs.named + self.parse_attributions(parser, draft)
        start, extra = parser.pos, parser.dictionary(keyword=True)
        for key in extra.keys() & attrs.keys():
            raise parser.error(f"'{key}' is already given by the function's signature", start)
        attrs.update(extra)
        start, has_body = parser.pos, parser.peek() == "{" and not parser.text.startswith("{-#", parser.pos)
        draft.regions.append(parser.region(named) if has_body else Region())
        if has_body and not draft.regions[0].blocks:
            raise parser.error("a function's body cannot be empty", start)

    def parse_attributions(self, parser: Parser, draft: Draft) -> list[Argument]:
        """Further arguments of the entry block, from what another dialect writes after the signature."""
        return []

    def print_attributes(self, printer: Printer, op: Operation) -> str:
        """What stands between the signature and the body."""
        return printer.attr_dict(op, SIGNATURE_PROPERTIES, keyword=True)

    def entry_types(self, op: Operation) -> list[Any]:
        """The types of the entry block's arguments that the signature lists."""
        return [value.type for value in op.body.args]

    def print(self, printer: Printer, op: Operation) -> str:
        attrs, type_, region = op.attrs, op.attrs["function_type"], op.regions[0]
        input_attrs = slot_attrs(op, "arg_attrs", type_.inputs)
        if region.blocks:
            inputs = ", ".join(map(printer.argument, op.body.args, input_attrs))
        else:
            inputs = spell_slots(printer, type_.inputs, input_attrs)
        visibility = f" {attrs['sym_visibility'].value}" if "sym_visibility" in attrs else ""
        text = f"{visibility} @{spell_name(attrs['sym_name'].value)}({inputs})"
        if "res_attrs" in attrs and any(each.entries for each in attrs["res_attrs"].items):
            text += f" -> ({spell_slots(printer, type_.results, attrs['res_attrs'].items)})"
        elif type_.results:
            text += f" -> {printer.result_types(type_.results)}"
        text += self.print_attributes(printer, op)
        return f"{text} {printer.end_with(region, entry_arguments=False)}" if region.blocks else text

    def verify(self, op: Operation) -> None:
        type_, parent = op.attrs["function_type"], op.parent
        visibility = op.attrs["sym_visibility"].value if "sym_visibility" in op.attrs else "public"
        op.require(visibility in VISIBILITIES, "must be public, private or nested")
        in_table = parent is None or parent.kind.is_symbol_table or not parent.kind.is_registered
        op.require(in_table, "must be directly inside a module")
        for key, types in (("arg_attrs", type_.inputs), ("res_attrs", type_.results)):
            if key not in op.attrs:
                continue
            dictionaries = op.attrs[key].items
            op.require(len(dictionaries) == len(types), f"needs {len(types)} entries in '{key}'")
            names = [name for each in dict.fromkeys(dictionaries) for name, _ in each.entries]
            for name in [name for name in names if "." not in name]:
                raise op.error(f"allows only dialect attributes on arguments and results, not '{name}'")
        if op.regions[0].blocks:
            require_types(op, "its entry block", type_.inputs, self.entry_types(op))
        else:
            op.require(visibility != "public", "has no body, so it cannot be public")


class Return(ReturnLike):
    name = "func.return"
    parents = "func.func"

    def verify(self, op: Operation) -> None:
        assert op.parent is not None
        wanted = op.parent.attrs["function_type"].results
        require_types(op, "the function's result list", op.operand_types(), wanted)
