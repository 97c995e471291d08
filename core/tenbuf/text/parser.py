"""Reads ops, blocks and regions, and resolves the names of values and blocks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Final

from mypy_extensions import mypyc_attr

from tenbuf.ir.attributes import DYNAMIC, DenseArrayAttr
from tenbuf.ir.interning import constructor_of
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.registry import Registry
from tenbuf.ir.signature import FIXED_TYPES, Signature
from tenbuf.ir.types import I64
from tenbuf.limits import MAX_NESTING
from tenbuf.locations import Location, Source
from tenbuf.text.cursor import END, Cursor
from tenbuf.text.dialects import read_parametric
from tenbuf.text.draft import Argument, Draft, Ref
from tenbuf.text.scanning import DIGITS, SPACES, character_at, skip_all, skip_blanks, skip_word
from tenbuf.text.templates import Lines, Templates

SEGMENTS: Final = "operandSegmentSizes"
RAW_PROPERTIES: Final = "<properties>"  # the key under which an unregistered op keeps its `<{...}>` whole

MAX_RESULT_DIGITS: Final = 9
SHORT_LIST: Final = 64  # characters

_argument: Final = constructor_of(Argument)
_ref: Final = constructor_of(Ref)


class _Scope:
    """The names of one region."""

    __slots__ = ("blocks", "names", "templates", "undefined_blocks")

    def __init__(self, templates: Lines) -> None:
        self.templates = templates
        self.names: list[str] = []
        self.blocks: dict[str, Block] = {}
        self.undefined_blocks: dict[Block, tuple[str, int]] = {}  # the label and offset of each


@mypyc_attr(allow_interpreted_subclasses=True)
class Parser(Cursor):
    """What `parse` reads from. `Cursor` has the methods for tokens, types and attributes."""

    def __init__(self, source: Source, context: Registry) -> None:
        super().__init__(source)
        self.context = context
        self.literals.read_defined = self._read_defined
        self._values: dict[str, list[Value]] = {}
        self._forward_uses: dict[str, list[tuple[Ref, Value]]] = {}
        self._static_lists: dict[str, DenseArrayAttr] = {}  # by spelling
        self._templates = Templates(source.text)
        self._roots: dict[tuple[str, int], Lines] = {}  # of the templates, by default dialect and depth
        self._scopes = [_Scope(Lines())]
        self._kind: Any = context.definition("builtin.module")  # the `Syntax` of the op being read
        self._dialect = "builtin"

    def _read_defined(self, name: str, start: int, end: int) -> Any:
        """The type or attribute between the offsets, or None if no plugin defines it."""
        self.context.load_dialect(name)
        return (
            read_parametric(self, self.context, name, start, end) if name in self.context.literals else None
        )

    def operand(self) -> Ref:
        start, name = self.pos, self.name("%", "a value such as %name")
        number = self._count(self.pos + 1, 0) if self.peek() == "#" else 0
        return _ref((name, number, start))

    def _count(self, start: int, default: int) -> int:
        """The digits at `start`, as in `%name#1` or `%name:2`. If there are none, nothing is consumed."""
        end = skip_all(self.text, start, DIGITS)
        if not 0 < end - start <= MAX_RESULT_DIGITS:
            return default
        self.pos = start
        return int(self.take(end))

    def operands(self) -> list[Ref]:
        """Zero or more values. A comma that no value follows is left for the caller."""
        refs: list[Ref] = []
        resume = self.pos
        while self.peek() == "%":
            refs.append(self.operand())
            resume = self.pos
            if not self.accept(","):
                break
        self.pos = resume
        return refs

    def typed_operands(self, draft: Draft, group: str) -> None:
        """`%a, %b : type, type`, or nothing."""
        if refs := self.operands():
            self.expect(":")
            draft.operands[group], draft.types[group] = refs, self.types()

    def mixed(self, brackets: str = "[]") -> tuple[DenseArrayAttr, list[Ref]]:
        """A list of integers and values, such as `[4, %n]`."""
        start, end = self.pos, self.text.find(brackets[1], self.pos, self.pos + SHORT_LIST) + 1
        spelling = self.text[start:end]
        if (known := self._static_lists.get(spelling)) is not None:
            self.skip_to(end)
            return known, []
        refs: list[Ref] = []
        static = DenseArrayAttr(I64, tuple(self.delimited(brackets, lambda: self._mixed_item(refs))))
        if spelling and not refs and "/" not in spelling:  # A comment could hold a bracket.
            self._static_lists[spelling] = static
        return static, refs

    def _mixed_item(self, refs: list[Ref]) -> int:
        if self.peek() != "%":
            return self.integer()
        refs.append(self.operand())
        return DYNAMIC

    def attr_dict(self, properties: Mapping[str, Any], keyword: bool = False) -> dict[str, Any]:
        """The attributes in `{...}`, and those of `properties` that LLVM 24 spells ahead of the braces.

        alignment = 64 {note}      alignment(4) nontemporal(true)      offsets = [0], sizes = [2]
        <{memory_space = 1}>       <no_inline>                         fastmath<fast>
        leadDimension 32 transpose
        """
        attrs: dict[str, Any] = {}
        while properties:
            text, opener = self.text, self.peek()
            start = skip_blanks(text, self.pos + 1, SPACES) if opener in ("<", ",") else self.pos
            name = text[start : skip_word(text, start)]
            if opener == "<" and character_at(text, start) == "{":
                self.expect("<")
                attrs.update(self.dictionary())
                self.expect(">")
            elif name not in properties:
                break
            elif opener == "<":
                attrs.update(self.delimited("<>", lambda: self._named_property(properties)))
            elif name in attrs or character_at(text, skip_blanks(text, start + len(name))) in ("@", "%"):
                break  # The name is that of the next op, as in `constant @f`.
            else:
                self.accept(",")
                attrs.update([self._named_property(properties)])
        attrs.update(self.dictionary(keyword))
        return attrs

    def _named_property(self, properties: Mapping[str, Any]) -> tuple[str, Any]:
        name = self.choice(list(properties))
        is_enclosed = self.accept("(")
        if not is_enclosed:
            self.accept("=")
        value = properties[name].parse(self)
        if is_enclosed:
            self.expect(")")
        return name, value

    def argument(self, type: Any = None) -> Argument:
        """`%name: type`, or `%name` alone if its type is given; and a location, if one follows."""
        ref = self.operand()
        if type is None:
            self.expect(":")
            type = self.type()
        return _argument((ref, type, Location(self.source, ref.offset, self.annotation())))

    def assignment(self, type: Any) -> tuple[Argument, Ref]:
        """`%argument = %value`."""
        argument = self.argument(type)
        self.expect("=")
        return argument, self.operand()

    def successor(self) -> Block:
        start, scope = self.pos, self._scopes[-1]
        label = self.name("^", "a block such as ^name")
        block = scope.blocks.get(label)
        if block is None:
            block = scope.blocks[label] = Block()
            scope.undefined_blocks[block] = label, start
        return block

    def region(self, arguments: Sequence[Argument] = (), *, implicit_terminator: bool = True) -> Region:
        """`{ ... }`. The entry block takes `arguments`, and the op's `terminator` if it lacks one."""
        start, kind, dialect = self.pos, self._kind, self._dialect
        if len(self._scopes) > MAX_NESTING:
            raise self.error(f"regions nest more than {MAX_NESTING} deep")
        self.expect("{")
        outer = self._values, self._forward_uses
        if kind.is_isolated:
            self._values, self._forward_uses = {}, {}
        self._dialect = kind.default_dialect or dialect
        self._scopes.append(_Scope(self._roots.setdefault((self._dialect, len(self._scopes)), Lines())))
        region = Region()
        implied = kind.terminator if implicit_terminator else ""
        if arguments and self.peek() == "^":
            raise self.error("this region's arguments are already named, so its first block takes no label")
        if self.peek() != "^" and (arguments or implied or self.peek() != "}"):
            self._block_body(region.append(Block()), arguments)
        while self.peek() == "^":
            self._labelled_block(region)
        self.expect("}")
        if implied:
            self.terminate(region.blocks[-1], implied, start)
        self.close_scope(kind.is_isolated)
        self._values, self._forward_uses = outer
        self._kind, self._dialect = kind, dialect
        return region

    def terminate(self, block: Block, name: str, offset: int) -> None:
        """End `block` with an operand-less `name`, unless it has a terminator."""
        if block.last is None or not block.last.kind.is_terminator:
            kind = self.context.definition(name)
            regions = [Region(Block()) for each in kind.regions.split() if each[-1] != "*"]
            block.insert(Operation(kind, [], (), {}, Location(self.source, offset), None, regions))

    def close_scope(self, isolated: bool) -> None:
        scope = self._scopes.pop()
        for label, offset in scope.undefined_blocks.values():
            raise self.error(f"use of undefined block '{label}'", offset)
        for name in scope.names:
            del self._values[name]
        if isolated:
            for name, uses in self._forward_uses.items():
                raise self.error(f"use of undefined value '{name}'", uses[0][0].offset)

    def _labelled_block(self, region: Region) -> None:
        start, scope = self.pos, self._scopes[-1]
        block = self.successor()
        if block.region is not None:
            raise self.error("redefinition of this block", start)
        del scope.undefined_blocks[block]
        arguments = self.delimited("()", self.argument) if self.peek() == "(" else []
        self.expect(":")
        self._block_body(region.append(block), arguments)

    def _block_body(self, block: Block, arguments: Sequence[Argument]) -> None:
        for ref, type_, location in arguments:
            argument = block.add_argument(type_, location or Location(self.source, ref.offset))
            self._define(ref.name, [argument], ref.offset)
        while self.peek() not in "^}" + END:
            block.insert(self.operation())

    def _define(self, name: str, values: list[Value], offset: int) -> None:
        if name in self._values:
            raise self.error(f"redefinition of value '{name}'", offset)
        self._values[name] = values
        self._scopes[-1].names.append(name)
        if self._forward_uses:
            for ref, placeholder in self._forward_uses.pop(name, ()):
                placeholder.replace_uses(self.resolve(ref, placeholder.type))

    def resolve(self, ref: Ref, type: Any = None) -> Value:
        """The value that `ref` names, or a placeholder until it is defined."""
        values = self._values.get(ref.name)
        if values is None:
            placeholder = Value(type, None, 0)
            self._forward_uses.setdefault(ref.name, []).append((ref, placeholder))
            return placeholder
        if ref.number >= len(values):
            raise self.error(f"'{ref.name}' has no result #{ref.number}", ref.offset)
        value = values[ref.number]
        if type is not None and value.type is not type:
            raise self.error(
                f"type mismatch: '{ref.name}' is used as '{type}', but is '{value.type}'", ref.offset
            )
        return value

    def operation(self) -> Operation:
        start, root = self.pos, self._scopes[-1].templates
        if self._forward_uses:  # The op may define what they wait for.
            return self._read_operation()
        if copy := self._templates.copy(root, start, self._values):
            for name, values in copy.results:
                self._define(name, values, start)
            self.skip_to(copy.end)
            return copy.op
        op = self._read_operation()
        if not self._forward_uses:
            self._templates.keep(root, op, start, self.pos, self._values)
        return op

    def _read_operation(self) -> Operation:
        start, names = self.pos, []
        if self.peek() == "%":
            names = self.separated(self._result_name)
            self.expect("=")
        op = self._generic_op(self.pos) if self.peek() == '"' else self._custom_op(self.pos)
        if annotation := self.annotation():
            assert op.location is not None
            op.location = op.location.annotated(annotation)
        if names:
            self._name_results(op, names, start)
        return op

    def _result_name(self) -> tuple[str, int, int]:
        """`%name` or `%name:count`, and its offset."""
        start, name = self.pos, self.name("%", "a result name such as %name")
        count = self._count(skip_blanks(self.text, self.pos + 1, SPACES), 1) if self.peek() == ":" else 1
        return name, count, start

    def _name_results(self, op: Operation, names: list[tuple[str, int, int]], start: int) -> None:
        counts = [count for _, count, _ in names]
        if sum(counts) != len(op.results) or 0 in counts:
            raise self.error(f"'{op.name}' has {len(op.results)} results, but {sum(counts)} are named", start)
        first = 0
        for name, count, offset in names:
            self._define(name, op.results[first : first + count], offset)
            first += count

    def _custom_op(self, start: int) -> Operation:
        name = self.word("an operation")
        definitions = self.context.definitions
        kind: Any = (
            definitions.get(name)
            or self.context.find(name)
            or definitions.get(f"{self._dialect}.{name}")
            or definitions.get(f"builtin.{name}")
        )
        if kind is None:
            raise self.error(self.context.explain_unknown(name), start)
        self._kind, draft = kind, Draft(start)
        kind.parse(self, draft)
        kind.complete(self, draft)
        signature: Signature = kind.signature
        types = draft.types
        same_type: str = kind.same_type
        shared, common = same_type.split(), None
        for name in shared:
            if common is None and types.get(name):
                common = types[name][0]
        operands: list[Value] = []
        lengths = []
        for group in signature.operands:
            refs = draft.operands.get(group.name, ())
            implied = common if group.name in shared else FIXED_TYPES.get(group.constraint)
            operands += self._resolve_all(refs, types.get(group.name) or [implied] * len(refs), start)
            lengths.append(len(refs))
        results: list[Any] = []
        for group in signature.results:
            if group.name in types:
                results += types[group.name]
            elif not group.arity:
                fixed = common if group.name in shared else FIXED_TYPES.get(group.constraint)
                results.append(fixed or parse_type(group.constraint, self.context))
        draft.attrs.pop(SEGMENTS, None)
        segments = tuple(lengths) if signature.segmented else None
        location = Location(self.source, start)
        return Operation(
            kind,
            operands,
            results,
            draft.attrs,
            location,
            segments,
            draft.regions or (),
            draft.successors or (),
        )

    def _resolve_all(self, refs: Sequence[Ref], types: Sequence[Any], start: int) -> list[Value]:
        if len(refs) != len(types):
            raise self.error(f"{len(refs)} operands are given with {len(types)} types", start)
        return [self.resolve(ref, types[at]) for at, ref in enumerate(refs)]

    def _generic_op(self, start: int) -> Operation:
        name = self.string()
        if self.context.find(name) is None and not self.context.may_be_foreign(name):
            raise self.error(self.context.explain_unknown(name), start)
        kind: Any = self.context.definition(name, foreign=True)
        self._kind = kind
        refs = self.delimited("()", self.operand)
        successors = self.delimited("[]", self.successor) if self.peek() == "[" else ()
        attrs: dict[str, Any] = {}
        if self.accept("<"):
            if kind.is_registered:
                attrs = self.dictionary()
            else:
                attrs[RAW_PROPERTIES] = self.attribute()
            self.expect(">")
        regions: Sequence[Region] = ()
        if self.peek() == "(":
            regions = self.delimited("()", lambda: self.region(implicit_terminator=False))
        attrs.update(self.dictionary())
        self.expect(":")
        type_ = self.function_type()
        segments = None
        if kind.signature.segmented and kind.infers_segments and SEGMENTS not in attrs:
            segments = kind.signature.match(type_.inputs)
        elif kind.signature.segmented:
            sizes = attrs.pop(SEGMENTS, None)
            if not isinstance(sizes, DenseArrayAttr) or not all(type(n) is int for n in sizes.values):
                raise self.error(f"'{name}' op requires the dense integer array '{SEGMENTS}'", start)
            segments = tuple(map(int, sizes.values)) or (-1,)
        operands = self._resolve_all(refs, type_.inputs, start)
        location = Location(self.source, start)
        op = Operation(kind, operands, type_.results, attrs, location, segments, regions, successors)
        kind.drop_implied(op)
        return op


def parse_type(text: str, context: Registry) -> Any:
    """The type that is spelled so, such as "!async.token", as an instance of its plugin's class."""
    return Parser(Source("<type>", text), context).type()
