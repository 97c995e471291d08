"""How far one allocation gets in a memref program, which decides whether it may be moved."""

from __future__ import annotations

from collections.abc import Iterator

from tenbuf.api import Access, Effect, Operation, Symbols, Value

from tenbuf_memref.pointers import is_pointer

MAX_ALIASES = 4096
OPAQUE_USERS = (
    "memref.extract_aligned_pointer_as_index",
    "builtin.unrealized_conversion_cast",
)


def is_opaque(op: Operation) -> bool:
    """Whether the op may hand out its buffer's memory as something else than a memref."""
    return not op.kind.is_registered or op.name in OPAQUE_USERS


def viewed(buffer: Value) -> Value:
    """The buffer that a chain of views starts from."""
    while buffer.op is not None and buffer.op.kind.is_view:
        buffer = buffer.op.operands[0]
    return buffer


class Reach:
    """Follows every value that may point into `buffer`, through calls too.

    A function with no body is trusted neither to keep nor to free what it is given.
    """

    def __init__(self, buffer: Value, symbols: Symbols) -> None:
        self.buffer, self.symbols = buffer, symbols
        self.users: dict[Operation, None] = {}
        self.frees: list[Operation] = []
        self.leaves_block = False  # through the terminator of its own block, or of another in its region
        self.escapes = False  # it is returned, stored, or used in a way that cannot be followed
        self._function = buffer.block.parent
        while not self._function.kind.is_isolated and self._function.parent:
            self._function = self._function.parent
        aliases, seen = [buffer], {buffer}
        for alias in aliases:
            for op, slot in alias.uses():
                new = {each: None for each in self._follow(op, slot) if is_pointer(each) and each not in seen}
                seen.update(new)
                aliases += new
            self.escapes |= len(aliases) > MAX_ALIASES
            if self.escapes:
                return

    def _follow(self, op: Operation, slot: int) -> Iterator[Value]:
        value, kind, parent = op.operands[slot], op.kind, op.parent
        assert op.block is not None and parent is not None
        if Access.FREE in kind.access(op, slot):
            self.frees.append(op)
        else:
            self.users[op] = None
        is_stored = kind.effect_of(op) is not Effect.READ and any(
            value.type is getattr(other.type, "element", None) for other in op.operands + op.results
        )
        self.escapes |= is_stored or is_opaque(op) or op.name == "func.call_indirect"
        yield from _entries(op)
        if (callee := self.symbols.called_by(op)) and callee.regions[0].blocks:
            yield callee.body.args[slot]
        if kind.is_terminator:
            self.leaves_block |= op.block.region is self.buffer.block.region
            yield from (argument for block in op.successors for argument in block.args)
            if not op.successors:
                self.escapes |= parent is self._function or not parent.kind.is_registered
                yield from () if parent.kind.is_function else _entries(parent)

    @property
    def is_freed_by_name(self) -> bool:
        """Whether each free, if there is any, is a plain one of the buffer itself."""
        return all(op.name == "memref.dealloc" and op.operands[0] is self.buffer for op in self.frees)

    @property
    def is_temporary(self) -> bool:
        """Whether the buffer is done with when its block ends, and is freed there or nowhere."""
        is_confined = not (self.escapes or self.leaves_block) and self.is_freed_by_name
        return is_confined and [op.block for op in self.frees] in ([], [self.buffer.block])


def _entries(op: Operation) -> list[Value]:
    """The values that an op may pass a buffer on to."""
    return op.results + [
        value for region in op.regions for block in region.blocks[:1] for value in block.args
    ]
