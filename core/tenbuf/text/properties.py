"""The kinds of property that an op may declare, and how each is spelled in custom form."""

from __future__ import annotations

from typing import Any

from tenbuf.ir.attributes import (
    UNIT,
    ArrayAttr,
    Attribute,
    DenseArrayAttr,
    IntegerAttr,
    OpaqueAttr,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    spell_name,
)
from tenbuf.ir.types import I64, Type
from tenbuf.text.parser import Parser
from tenbuf.text.printer import Printer


class Property:
    """Any attribute of the given classes, spelled in full. One equal to `default` is not printed."""

    is_portable = True  # MLIR 22 and LLVM 24 spell the attribute alike in generic form

    def __init__(
        self, *classes: type[Attribute], optional: bool = False, default: Attribute | None = None
    ) -> None:
        self.classes = classes or (Attribute,)
        self.optional = optional or default is not None
        self.default = default

    def accepts(self, attribute: Any) -> bool:
        return isinstance(attribute, self.classes)

    def is_next(self, parser: Parser) -> bool:
        """Whether this property starts here; asked only where it opens an optional group."""
        return parser.peek() not in "%{}:,)]^"

    def parse(self, parser: Parser) -> Any:
        return parser.attribute()

    def spell(self, printer: Printer, attribute: Any) -> str:
        return printer.attribute(attribute)


class FlagProperty(Property):
    """A unit attribute. As the anchor of an optional group it is set by the group's presence."""

    def __init__(self) -> None:
        super().__init__(UnitAttr, optional=True)

    def parse(self, parser: Parser) -> Attribute:
        return UNIT

    def spell(self, printer: Printer, attribute: Any) -> str:
        return ""


class IntegerProperty(Property):
    """An integer with no type after it."""

    def __init__(self, type: Type = I64, *, optional: bool = False, default: int | None = None) -> None:
        super().__init__(
            IntegerAttr, optional=optional, default=None if default is None else IntegerAttr(default, type)
        )
        self.type = type

    def is_next(self, parser: Parser) -> bool:
        return parser.peek().isdigit() or parser.peek() == "-"

    def parse(self, parser: Parser) -> Attribute:
        return IntegerAttr(parser.integer(), self.type)

    def spell(self, printer: Printer, attribute: Any) -> str:
        return str(attribute.value)


class EnumProperty(IntegerProperty):
    """A keyword, stored as its position in `cases`."""

    def __init__(self, cases: str, type: Type = I64, *, optional: bool = False) -> None:
        super().__init__(type, optional=optional)
        self.cases = cases.split()

    def accepts(self, attribute: Any) -> bool:
        return isinstance(attribute, IntegerAttr) and 0 <= attribute.value < len(self.cases)

    def is_next(self, parser: Parser) -> bool:
        return parser.peek_word() in self.cases

    def parse(self, parser: Parser) -> Attribute:
        return IntegerAttr(self.cases.index(parser.choice(self.cases)), self.type)

    def spell(self, printer: Printer, attribute: Any) -> str:
        return self.cases[int(attribute.value)]


class DialectProperty(Property):
    """`#prefix<body>`, spelled `<body>`. With `cases`, the body must be one of them."""

    def __init__(self, prefix: str, *cases: str, optional: bool = False, default: str | None = None) -> None:
        self.prefix, self.cases = f"#{prefix}", cases
        super().__init__(OpaqueAttr, optional=optional, default=self.of(default) if default else None)

    def of(self, body: str) -> Attribute:
        return OpaqueAttr(f"{self.prefix}<{body}>")

    def body(self, attribute: Attribute) -> str:
        return attribute.text[len(self.prefix) + 1 : -1].strip()

    def accepts(self, attribute: Any) -> bool:
        is_ours = isinstance(attribute, OpaqueAttr) and attribute.text.startswith(f"{self.prefix}<")
        return is_ours and (not self.cases or self.body(attribute) in self.cases)

    def is_next(self, parser: Parser) -> bool:
        return parser.peek() in "<#"

    def parse(self, parser: Parser) -> Attribute:
        return self.of(parser.bracketed()[1:-1]) if parser.peek() == "<" else parser.attribute()

    def spell(self, printer: Printer, attribute: Any) -> str:
        return f"<{self.body(attribute)}>"


class KeywordProperty(Property):
    """`#dialect<mnemonic case>`, or LLVM 24's `#dialect.mnemonic<case>`; spelled `case`."""

    is_portable = False

    def __init__(self, dialect: str, mnemonic: str, cases: str, *, optional: bool = False) -> None:
        super().__init__(OpaqueAttr, optional=optional)
        self.openings, self.cases = (f"#{dialect}<{mnemonic} ", f"#{dialect}.{mnemonic}<"), cases.split()

    def case(self, attribute: Attribute) -> str:
        return attribute.text[:-1].replace("<", " ").split()[-1]

    def accepts(self, attribute: Any) -> bool:
        return attribute.text.startswith(self.openings) and self.case(attribute) in self.cases

    def is_next(self, parser: Parser) -> bool:
        return parser.peek_word() in self.cases

    def parse(self, parser: Parser) -> Attribute:
        return OpaqueAttr(f"{self.openings[0]}{parser.choice(self.cases)}>")

    def spell(self, printer: Printer, attribute: Any) -> str:
        return self.case(attribute)


class IntegersProperty(Property):
    """`array<i64: 1, 2>`, spelled `[1, 2]`."""

    def __init__(
        self, element: Type = I64, *, optional: bool = False, default: tuple[int, ...] | None = None
    ):
        unless = None if default is None else DenseArrayAttr(element, default)
        super().__init__(DenseArrayAttr, optional=optional, default=unless)
        self.element = element

    def accepts(self, attribute: Any) -> bool:
        return isinstance(attribute, DenseArrayAttr) and attribute.element_type is self.element

    def is_next(self, parser: Parser) -> bool:
        return parser.peek() == "["

    def parse(self, parser: Parser) -> Attribute:
        return DenseArrayAttr(self.element, tuple(parser.delimited("[]", parser.integer)))

    def spell(self, printer: Printer, attribute: Any) -> str:
        return f"[{', '.join(map(str, attribute.values))}]"


class ArrayProperty(Property):
    """An array whose items are all accepted by `item`."""

    def __init__(self, item: Property, *, optional: bool = False) -> None:
        super().__init__(ArrayAttr, optional=optional)
        self.item = item

    def accepts(self, attribute: Any) -> bool:
        return isinstance(attribute, ArrayAttr) and all(map(self.item.accepts, attribute.items))


class SymbolNameProperty(Property):
    """The name that an op defines: a string, spelled `@name`."""

    def __init__(self, *, optional: bool = False) -> None:
        super().__init__(StringAttr, optional=optional)

    def is_next(self, parser: Parser) -> bool:
        return parser.peek() == "@"

    def parse(self, parser: Parser) -> Attribute:
        return StringAttr(parser.symbol())

    def spell(self, printer: Printer, attribute: Any) -> str:
        return f"@{spell_name(attribute.value)}"


class SymbolProperty(Property):
    """A reference to a symbol of the nearest module."""

    def __init__(self) -> None:
        super().__init__(SymbolRefAttr)

    def accepts(self, attribute: Any) -> bool:
        return isinstance(attribute, SymbolRefAttr) and not attribute.nested

    def parse(self, parser: Parser) -> Attribute:
        return SymbolRefAttr(parser.symbol())
