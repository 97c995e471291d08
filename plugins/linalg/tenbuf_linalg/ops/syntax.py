"""Pieces of syntax that several linalg ops share."""

from __future__ import annotations

from tenbuf.api import (
    AffineMap,
    ArrayProperty,
    Draft,
    IntegersProperty,
    Operation,
    Parser,
    Printer,
    Property,
)

INTEGERS = IntegersProperty()


def maps_property(optional: bool = False) -> Property:
    return ArrayProperty(Property(AffineMap), optional=optional)


def parse_operands(parser: Parser, draft: Draft) -> None:
    """`<{properties}> {attributes} ins(...) outs(...)`, each of them optional."""
    if parser.peek() in "<{":
        if parser.accept("<"):
            draft.attrs.update(parser.dictionary())
            parser.expect(">")
        draft.attrs.update(parser.dictionary())
    for keyword, group in (("ins", "inputs"), ("outs", "outputs")):
        if parser.accept(keyword):
            parser.expect("(")
            parser.typed_operands(draft, group)
            parser.expect(")")


def print_operands(printer: Printer, op: Operation, input_count: int) -> str:
    inputs, outputs = op.operands[:input_count], op.operands[input_count:]
    text = f" ins({printer.typed_values(inputs)})" if inputs else ""
    return f"{text} outs({printer.typed_values(outputs)})" if outputs else text


def parse_bare_operands(parser: Parser, draft: Draft, listed: str = "") -> None:
    """For ops that spell no result types: the operands, `listed = [integers]`, and more attributes."""
    parse_operands(parser, draft)
    if listed:
        parser.expect(listed, "=")
        draft.attrs[listed] = INTEGERS.parse(parser)
    draft.attrs.update(parser.dictionary())
    draft.types["results"] = [type_ for type_ in draft.types.get("outputs", ()) if type_.is_tensor]


def print_bare_operands(printer: Printer, op: Operation, input_count: int, listed: str = "") -> str:
    text = print_operands(printer, op, input_count)
    if listed:
        text += f" {listed} = {INTEGERS.spell(printer, op.attrs[listed])}"
    return text + printer.attr_dict(op, (listed,))
