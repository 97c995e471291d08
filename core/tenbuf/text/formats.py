"""One format string gives an op's parser and printer.

`word` `,`                    a keyword or punctuation; `` glues its neighbours, ` ` parts them
$name                         an operand group, a property, a region or a successor
type($name)                   the types of an operand or result group
functional-type($in, $out)    `(types) -> types`; `operands` may stand for all groups
mixed($values, $static)       `[4, %n]`; mixed-parens gives `(4, %n)`
arrow($results)               `-> type`, `-> (types)` or nothing; arrow-parens prints `-> (type)`
attr-dict                     the attributes that nothing else prints; also attr-dict-with-keyword.
                              It also reads properties ahead of the braces, as LLVM 24 prints them
( ... $name^ ... )?           present if the anchor is; it opens with a literal or a `$name`
custom(name)                  the op's `directives[name]`
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tenbuf.ir.attributes import DYNAMIC
from tenbuf.ir.definition import Structure
from tenbuf.ir.nodes import Operation
from tenbuf.ir.windows import merge_mixed
from tenbuf.text.draft import Draft
from tenbuf.text.format_grammar import Element, parse_format
from tenbuf.text.parser import Parser
from tenbuf.text.printer import Printer


class Directive(NamedTuple):
    """A piece of syntax. `print` gives its text with no leading space; `attrs` are those it prints."""

    parse: Callable[[Parser, Draft], object]
    print: Callable[[Printer, Operation], str]
    attrs: Sequence[str] = ()
    is_next: Callable[[Parser], bool] | None = None
    is_present: Callable[[Operation], object] | None = None


class Format:
    def __init__(
        self, kind: Structure, text: str, directives: Mapping[str, Directive], mends: Mapping[str, str]
    ) -> None:
        self.kind = kind
        self.directives = directives
        self.mends = mends
        self._printed: set[str] = set()
        self._glued = False  # whether the text so far ends in something that takes no space after it
        self._after_punctuation = False
        self.parse, self.print = self._sequence(parse_format(text))[:2]
        self._unprinted = {name: each for name, each in kind.properties.items() if name not in self._printed}

    def _sequence(self, nodes: Sequence[Element]) -> Directive:
        pieces: list[tuple[str, Directive]] = []
        anchor = None
        for node in nodes:
            literal = node.parts[0] if node.rule == "literal" else None
            if literal in ("", " "):
                self._glued, self._after_punctuation = not literal, True
                continue
            if node.rule == "optional":
                pieces.append(("", self._optional(node.parts)))
                continue
            space = self._space_before(literal)
            piece = _literal(literal, self.mends.get(literal)) if literal else self._element(node)
            self._printed.update(piece.attrs)
            pieces.append((space, piece))
            anchor = piece if node.rule == "anchor" else anchor
        parsers = [piece.parse for _, piece in pieces]
        printers = [(space, piece.print) for space, piece in pieces]

        def parse(parser: Parser, draft: Draft) -> None:
            for step in parsers:
                step(parser, draft)

        def print_(printer: Printer, op: Operation) -> str:
            parts: list[str] = []
            for space, step in printers:
                if part := step(printer, op):
                    parts.append("" if part[0] == " " else space)
                    parts.append(part)
            return "".join(parts)

        return Directive(
            parse, print_, (), pieces[0][1].is_next if pieces else None, anchor and anchor.is_present
        )

    def _space_before(self, literal: str | None) -> str:
        hugs = literal in (",", ")", "]", ">") or (literal in ("(", "[", "<") and not self._after_punctuation)
        space = "" if self._glued or hugs else " "
        self._glued = literal in ("(", "[", "<")
        self._after_punctuation = literal is not None and not literal[0].isalpha() and literal not in ")]>"
        return space

    def _optional(self, nodes: Sequence[Element]) -> Directive:
        parse, print_, _, is_next, is_present = self._sequence(nodes)
        if is_next is None or is_present is None:
            raise ValueError(f"an optional group of '{self.kind.name}' needs an opening token and an anchor")
        return Directive(
            lambda parser, draft: is_next(parser) and parse(parser, draft),
            lambda printer, op: print_(printer, op) if is_present(op) else "",
        )

    def _element(self, node: Element) -> Directive:
        if node.rule == "anchor":
            return self._element(node.parts[0])
        name, *arguments = node.parts
        if node.rule == "variable":
            return self._variable(name)
        if name in ("attr-dict", "attr-dict-with-keyword"):
            keyword = name != "attr-dict"
            return Directive(
                lambda parser, draft: draft.attrs.update(parser.attr_dict(self._unprinted, keyword)),
                lambda printer, op: printer.attr_dict(op, self._printed, keyword),
            )
        if name in ("mixed", "mixed-parens"):
            return _mixed(arguments[0], arguments[1], "[]" if name == "mixed" else "()")
        if name in ("arrow", "arrow-parens"):
            return Directive(
                lambda parser, draft: draft.types.__setitem__(arguments[0], parser.arrow_types()),
                lambda printer, op: printer.arrow_types(op.results, parens=name != "arrow"),
            )
        if name == "custom":
            return self.directives[arguments[0]]
        directives: dict[str, Callable[..., Directive]] = {
            "type": self._types,
            "functional-type": self._function,
        }
        return directives[name](*arguments)

    def _variable(self, name: str) -> Directive:
        kind = self.kind
        if name in kind.signature.positions:
            return _operands(name, kind.signature.operands[kind.signature.positions[name]].arity)
        if name in kind.properties:
            declared = kind.properties[name]
            return Directive(
                lambda parser, draft: draft.attrs.__setitem__(name, declared.parse(parser)),
                lambda printer, op: declared.spell(printer, op.attrs.get(name, declared.default)),
                (name,),
                declared.is_next,
                lambda op: op.attrs.get(name, declared.default) is not declared.default,
            )
        if name in kind.regions.split():
            at = kind.regions.split().index(name)
            return Directive(
                lambda parser, draft: draft.regions.append(parser.region()),
                lambda printer, op: printer.region(op.regions[at]),
            )
        at = kind.successors.split().index(name)
        return Directive(
            lambda parser, draft: draft.successors.append(parser.successor()),
            lambda printer, op: printer.successor(op.successors[at]),
        )

    def _types(self, name: str) -> Directive:
        signature = self.kind.signature
        count = next(group.arity for group in signature.operands + signature.results if group.name == name)

        def parse(parser: Parser, draft: Draft) -> None:
            empty = count and (draft.operands.get(name) == [] or parser.peek() == ")")
            draft.types[name] = [] if empty else parser.types() if count == "*" else [parser.type()]

        return Directive(
            parse,
            lambda printer, op: printer.types(signature.types(op, name)),
            is_present=lambda op: signature.types(op, name),
        )

    def _function(self, inputs: str, outputs: str) -> Directive:
        signature = self.kind.signature
        groups = [group.name for group in signature.operands] if inputs == "operands" else [inputs]

        def parse(parser: Parser, draft: Draft) -> None:
            start, type_ = parser.pos, parser.function_type()
            rest = list(type_.inputs)
            if len(rest) != (total := sum(len(draft.operands.get(name, ())) for name in groups)):
                raise parser.error(f"{total} operands are given with {len(rest)} types", start)
            for name in groups:
                count = len(draft.operands.get(name, ()))
                draft.types[name], rest = rest[:count], rest[count:]
            draft.types[outputs] = list(type_.results)

        def print_(printer: Printer, op: Operation) -> str:
            types = [type_ for name in groups for type_ in signature.types(op, name)]
            return printer.function_type(types, signature.types(op, outputs))

        return Directive(parse, print_)


def _literal(token: str, mend: str | None) -> Directive:
    def is_next(parser: Parser) -> bool:
        return (
            parser.peek_word() == token if token[0].isalpha() else parser.text.startswith(token, parser.pos)
        )

    def parse(parser: Parser, draft: Draft) -> None:
        if mend and not is_next(parser):
            raise parser.error(f"expected '{token}' in this op, as MLIR 22 spells it; {mend}", draft.offset)
        parser.expect(token)

    return Directive(parse, lambda printer, op: token, (), is_next)


def _operands(name: str, count: str) -> Directive:
    def parse(parser: Parser, draft: Draft) -> None:
        if count == "*":
            draft.operands[name] = parser.operands()
        else:
            draft.operands[name] = [] if count and parser.peek() != "%" else [parser.operand()]

    return Directive(
        parse,
        lambda printer, op: printer.values(op.group(name)),
        is_next=lambda parser: parser.peek() == "%",
        is_present=lambda op: op.span(name),
    )


def _mixed(group: str, static: str, brackets: str) -> Directive:
    opener, closer = brackets[0], brackets[1]

    def parse(parser: Parser, draft: Draft) -> None:
        draft.attrs[static], draft.operands[group] = parser.mixed(brackets)

    def print_(printer: Printer, op: Operation) -> str:
        items = op.attrs[static].values
        if DYNAMIC in items:
            items = merge_mixed(op.attrs[static], op.group(group))
        return opener + printer.mixed(items) + closer

    return Directive(
        parse,
        print_,
        (static,),
        lambda parser: parser.peek() == opener,
        lambda op: static in op.attrs and op.attrs[static].values,
    )
