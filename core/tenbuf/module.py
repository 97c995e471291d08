"""A whole file: its top-level op, its aliases and its resource blobs."""

from __future__ import annotations

import re
from collections.abc import Callable

from tenbuf.errors import Diagnostic, OptionError
from tenbuf.ir.attributes import Attribute
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.registry import Registry
from tenbuf.ir.symbols import Symbols
from tenbuf.ir.verifier import verify
from tenbuf.limits import bulk_work
from tenbuf.locations import Location, Source
from tenbuf.text.cursor import END
from tenbuf.text.parser import Parser
from tenbuf.text.printer import Printer
from tenbuf.text.scanning import LiteralError

LOCATIONS = ("none", "written", "all")

# Sections, then dialects or providers, then keys; a leaf is a string literal or a boolean, as written.
Resources = dict[str, "Resources | str"]


class Module:
    """`op` is the `builtin.module`. `warnings` holds what the passes that made it had to say."""

    def __init__(self, context: Registry, op: Operation | None = None) -> None:
        self.context: Registry = context
        kind = context.definition("builtin.module")
        self.op = op or Operation(kind, [], (), {}, regions=[Region(Block())])
        self.aliases: dict[str, Attribute] = {}
        self.resources: Resources = {}
        self.warnings: list[Diagnostic] = []
        self.header: str | None = None  # C declarations of the public functions, if they were asked for
        self.is_implicit = False  # the text had no `module` around its ops
        self.symbols = Symbols()  # for passes; renewed whenever one may have changed a symbol table
        self.form: Callable[[Module], str] = Module.text  # what `str()` gives

    @property
    def body(self) -> Block:
        return self.op.body

    def scopes(self) -> list[Operation]:
        """The module's op, and the functions and modules within it."""
        found, pending = [], [self.op]
        for op in pending:
            if op.kind.is_function or op.kind.is_symbol_table:
                found.append(op)
            if not op.kind.is_function:
                for region in op.regions:
                    for block in region.blocks:
                        pending += block.ops()
        return found

    def functions(self) -> list[Operation]:
        """Definitions and declarations, those of nested modules too."""
        return [op for op in self.scopes() if op.kind.is_function]

    def scoped_to(self, op: Operation) -> Module:
        """A function or a nested module, seen as a module of its own. It is not a copy."""
        part = Module(self.context, op)
        part.aliases, part.warnings = self.aliases, self.warnings
        return part

    def blobs(self) -> dict[str, str]:
        """The hex text of each `dense_resource`, by key."""
        section = self.resources.get("dialect_resources")
        blobs = section.get("builtin") if isinstance(section, dict) else None
        entries = blobs.items() if isinstance(blobs, dict) else ()
        return {key.strip('"'): blob[1:-1] for key, blob in entries if isinstance(blob, str)}

    @bulk_work
    def clone(self, mapping: dict[Value, Value] | None = None) -> Module:
        """`mapping` gains each value's copy."""
        copy = Module(self.context, self.op.clone(mapping))
        copy.aliases, copy.resources = self.aliases.copy(), self.resources.copy()
        copy.form = self.form
        return copy

    def verify(self) -> None:
        verify(self.op)

    @bulk_work
    def text(self, *, generic: bool = False, locations: str = "written", aliases: bool = True) -> str:
        """MLIR text. `locations` is "none", "written" or "all"; without `aliases` they are spelled out."""
        if locations not in LOCATIONS:
            raise OptionError(f"`locations` is one of {', '.join(LOCATIONS)}, not {locations!r:.80}")
        return self.printed_by(
            Printer(self.aliases if aliases else {}, bool(generic), locations, self.context)
        )

    @bulk_work
    def portable_text(self, locations: str = "written") -> str:
        """Generic form that both MLIR 22 and LLVM 24 read."""
        return self.printed_by(Printer(self.aliases, True, locations, self.context, portable=True))

    def printed_by(self, printer: Printer) -> str:
        return "\n".join(self._lines(printer))

    @bulk_work
    def lines(self) -> list[str]:
        """`str()`, in pieces that line breaks join. They fit into memory that the passes have freed."""
        if self.form is not Module.text:
            return [str(self)]
        return self._lines(Printer(self.aliases, context=self.context))

    def _lines(self, printer: Printer) -> list[str]:
        lines: list[str] = []
        printer.append_operation(self.op, lines)
        if self.aliases:
            lines[:0] = self._alias_definitions("\n".join(lines))
        if self.resources:
            lines += ["", "{-#", _spell_resources(self.resources, "  "), "#-}"]
        lines.append("")
        return lines

    def _alias_definitions(self, body: str) -> list[str]:
        """Those in use. Opaque attributes and locations keep their text, so uses are found in the text."""
        used: set[str] = set()
        # A pattern that opens with one fixed character is searched for several times faster.
        searches = [re.compile(rf"{sigil}[\w$.-]+").findall for sigil in {name[0] for name in self.aliases}]
        text = body
        while text:
            names = {name for search in searches for name in self.aliases.keys() & set(search(text))} - used
            used |= names
            text = " ".join([self.aliases[name].text for name in names])
        return [f"{name} = {value.text}" for name, value in self.aliases.items() if name in used]

    def __str__(self) -> str:
        return self.form(self)


def _spell_resources(entries: Resources, indent: str) -> str:
    return ",\n".join(
        f"{indent}{key}: {value}"
        if isinstance(value, str)
        else f"{indent}{key}: {{\n{_spell_resources(value, indent + '  ')}\n{indent}}}"
        for key, value in entries.items()
    )


def is_bytecode(text: str) -> bool:
    """Whether it starts with MLIR's magic number, whose third byte is no UTF-8."""
    return text[:2] == "ML" and text[3:4] == "R"


@bulk_work
def parse_module(source: Source, context: Registry) -> Module:
    """Read and verify a file."""
    parser = Parser(source, context)
    if is_bytecode(source.text):
        raise parser.error("this is MLIR bytecode; have your own tool read it, as with `--via mlir-opt`")
    if "\0" in source.text[:4]:
        raise parser.error("this looks like UTF-16, UTF-32 or binary data; save the file as UTF-8 text")
    module = Module(context)
    module.op.location = Location(source, 0)
    try:
        _read_top_level(parser, module)
    except LiteralError as error:
        raise parser.error(error.message, error.offset) from None
    only = module.body.first
    if only is not None and only.next is None and only.kind is module.op.kind:
        module.op = only.detach()
    else:
        module.is_implicit = True
    verify(module.op)
    return module


def _read_top_level(parser: Parser, module: Module) -> None:
    module.aliases = aliases = parser.literals.aliases
    while parser.pos < len(parser.text):
        start = parser.pos
        if parser.accept("{-#"):
            _read_resources(parser, module.resources, "#-}", 2)
        elif parser.peek() in "#!":
            name = parser.name("#!", "an alias name")
            if name in aliases:
                raise parser.error(f"redefinition of alias '{name}'", start)
            parser.expect("=")
            aliases[name] = parser.type() if name[0] == "!" else parser.attribute()
        else:
            module.body.insert(parser.operation())
    parser.close_scope(isolated=True)


def _read_resources(parser: Parser, into: Resources, closing: str, depth: int) -> None:
    while not parser.accept(closing):
        if parser.peek() == END:
            raise parser.expected(f"'{closing}'")
        key = parser.spelling()
        parser.expect(":")
        if depth:
            parser.expect("{")
            inner = into.setdefault(key, {})
            assert isinstance(inner, dict)
            _read_resources(parser, inner, "}", depth - 1)
        else:
            into[key] = parser.spelling()
        parser.accept(",")
