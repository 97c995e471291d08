"""Values, operations, blocks and regions. Insertion and erasure take constant time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Final, final

from tenbuf.errors import VerifyError
from tenbuf.ir.types import MemRefType, TensorType
from tenbuf.locations import Location

if TYPE_CHECKING:
    from tenbuf.ir.definition import OpKind

MAX_SCANNED: Final = 64  # An op with more operands caches their positions, so that replacing all is linear.
FEW_USERS: Final = 6
_TENSOR: Final[type] = TensorType  # Compiled code finds a final name without a lookup.
_MEMREF: Final[type] = MemRefType


@final
class Value:
    """An op's result or a block's argument.

    `type` is a `Type`; it is declared `Any` because an op's constraints, not Python's, say which kind.
    `users` has each op that uses it, once. `op` is None for a block argument.
    """

    __slots__ = ("argument_location", "argument_of", "index", "op", "replaced_by", "type", "users")

    def __init__(self, type: Any, op: Operation | None, index: int, argument_of: Block | None = None) -> None:
        self.type = type
        self.op = op
        self.index = index
        self.argument_of = argument_of
        self.argument_location: Location | None = None
        # A few ops with one use each, as most values have, or else counts, which take four times the memory.
        self.users: tuple[Operation, ...] | dict[Operation, int] = ()
        self.replaced_by: Value | None = None  # the value that last took over its uses

    @property
    def is_tensor(self) -> bool:
        """As `type.is_tensor`, and many times as fast in compiled code."""
        return type(self.type) is _TENSOR

    @property
    def is_memref(self) -> bool:
        """Likewise for `type.is_memref`."""
        return type(self.type) is _MEMREF

    @property
    def block(self) -> Block:
        block = self.op.block if self.op else self.argument_of
        assert block is not None
        return block

    @property
    def location(self) -> Location | None:
        return self.op.location if self.op else self.argument_location

    @property
    def latest(self) -> Value:
        """The value that has taken over its uses, after any number of replacements; else itself."""
        value = self
        while value.replaced_by is not None and not value.users:
            value = value.replaced_by
        return value

    @property
    def sole_user(self) -> Operation | None:
        """The op that uses this value, if there is exactly one use."""
        users = self.users
        if isinstance(users, tuple):
            return users[0] if len(users) == 1 else None
        user = next(iter(users)) if len(users) == 1 else None
        return user if user is not None and users[user] == 1 else None

    def use_count(self, op: Operation) -> int:
        """How many of the op's operands are this value."""
        users = self.users
        if isinstance(users, dict):
            return users.get(op, 0)
        for user in users:
            if user is op:
                return 1
        return 0

    def _add_uses(self, op: Operation, count: int = 1) -> None:
        users = self.users
        if isinstance(users, tuple):
            if count == 1 and len(users) < FEW_USERS and not self.use_count(op):
                self.users = users + (op,) if users else (op,)  # noqa: RUF005 (unpacking is slow)
                return
            users = self.users = dict.fromkeys(users, 1)
        users[op] = users.get(op, 0) + count

    def _drop_user(self, op: Operation) -> None:
        users = self.users
        if isinstance(users, tuple):
            is_sole = len(users) == 1 and users[0] is op
            self.users = () if is_sole else tuple([user for user in users if user is not op])
        elif op in users:
            del users[op]
            if not users:
                self.users = ()  # A dict never shrinks.

    def _drop_use(self, op: Operation) -> None:
        users = self.users
        if isinstance(users, dict) and users[op] > 1:
            users[op] -= 1
            if len(users) == 1 and users[op] == 1:
                self.users = (op,)
        else:
            self._drop_user(op)

    def uses(self) -> list[tuple[Operation, int]]:
        return [(op, at) for op in self._user_tuple() for at in op.positions_of(self)]

    def _user_tuple(self) -> tuple[Operation, ...]:
        """Compiled code goes through this much faster than through either type."""
        return self.users if isinstance(self.users, tuple) else tuple(self.users)

    def replace_uses(self, new: Value) -> None:
        if new is self:
            return
        self.replaced_by, new.replaced_by = new, None
        for op in self._user_tuple():
            operands, count = op.operands, self.use_count(op)
            if count == 1 and len(operands) <= MAX_SCANNED:
                operands[operands.index(self)] = new
            else:
                for at in op.positions_of(self):
                    operands[at] = new
                    op._note_position(new, at)
                if op.position_cache is not None and self in op.position_cache:
                    del op.position_cache[self]
            new._add_uses(op, count)
        self.users = ()

    def __repr__(self) -> str:
        owner = f"result {self.index} of {self.op.name}" if self.op else f"argument {self.index}"
        return f"<{owner}: {self.type}>"


@final
class Operation:
    """One op. `kind` is its definition, and `attrs` holds its properties and other attributes alike.

    `segments` gives the length of each operand group where the count alone cannot.
    Change `operands` only through the methods here, which keep the use lists right.
    """

    __slots__ = (
        "attrs",
        "block",
        "kind",
        "location",
        "next",
        "number",
        "operands",
        "position_cache",
        "prev",
        "regions",
        "results",
        "segments",
        "successors",
    )  # fmt: skip

    def __init__(
        self,
        kind: OpKind,
        operands: list[Value],
        result_types: Iterable[Any],
        attrs: dict[str, Any],
        location: Location | None = None,
        segments: tuple[int, ...] | None = None,
        regions: Sequence[Region] = (),
        successors: Sequence[Block] = (),
    ) -> None:
        self.kind = kind
        self.operands = operands
        self.attrs = attrs
        self.location = location
        self.segments = segments
        self.regions = tuple(regions)
        self.successors = tuple(successors)
        self.position_cache: dict[Value, int | list[int]] | None = None  # past `MAX_SCANNED`; may be stale
        self.block: Block | None = None
        self.prev: Operation | None = None
        self.next: Operation | None = None
        self.number = 0  # rises along the block, once `Motion` has asked for it; else 0
        results: list[Any] = list(result_types)  # Appending would leave spare room.
        for at, type_ in enumerate(results):
            results[at] = Value(type_, self, at)
        self.results: list[Value] = results
        for value in operands:
            value._add_uses(self)
        for region in self.regions:
            region.op = self

    @property
    def name(self) -> str:
        return self.kind.name

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def parent(self) -> Operation | None:
        return self.block.region.op if self.block and self.block.region else None

    @property
    def body(self) -> Block:
        """The entry block of the first region."""
        return self.regions[0].blocks[0]

    def operand_types(self) -> tuple[Any, ...]:
        return tuple([value.type for value in self.operands])

    def fingerprint(self) -> tuple[object, ...]:
        """A key that is equal for ops of one kind, with equal types and attributes. Regions are counted."""
        parts: list[object] = [self.kind, self.segments, len(self.regions), len(self.successors)]
        parts.append(len(self.operands))
        for value in self.operands:
            parts.append(value.type)
        for value in self.results:
            parts.append(value.type)
        for name, attribute in self.attrs.items():
            parts.append(name)
            parts.append(attribute)
        return tuple(parts)

    def span(self, name: str) -> range:
        """The operand positions of the named group."""
        start, stop = self.kind.signature.bounds(self, name)
        return range(start, stop)

    def group(self, name: str) -> list[Value]:
        start, stop = self.kind.signature.bounds(self, name)
        return self.operands[start:stop]

    def operand(self, name: str) -> Value:
        return self.operands[self.kind.signature.bounds(self, name)[0]]

    def optional(self, name: str) -> Value | None:
        start, stop = self.kind.signature.bounds(self, name)
        return self.operands[start] if start < stop else None

    def positions_of(self, value: Value) -> list[int]:
        operands, count = self.operands, value.use_count(self)
        if len(operands) <= MAX_SCANNED:
            if count == 1:
                return [operands.index(value)]
            return [at for at, operand in enumerate(operands) if operand is value]
        found = self._cached_positions(value)
        if len(found) != count:
            self.position_cache = {}
            for at, operand in enumerate(operands):
                self._note_position(operand, at)
            found = self._cached_positions(value)
        return found

    def _cached_positions(self, value: Value) -> list[int]:
        known = None if self.position_cache is None else self.position_cache.get(value)
        if isinstance(known, int):
            return [known] if self._has_at(known, value) else []
        return [at for at in sorted(set(known)) if self._has_at(at, value)] if known else []

    def _has_at(self, at: int, value: Value) -> bool:
        return at < len(self.operands) and self.operands[at] is value

    def _note_position(self, value: Value, at: int) -> None:
        if self.position_cache is not None:
            known = self.position_cache.setdefault(value, at)
            if isinstance(known, list):
                known.append(at)
            elif known != at:
                self.position_cache[value] = [known, at]

    def set_operand(self, index: int, value: Value) -> None:
        self._note_position(value, index)
        self.operands[index]._drop_use(self)
        self.operands[index] = value
        value._add_uses(self)

    def set_operands(self, values: Iterable[Value], segments: tuple[int, ...] | None = None) -> None:
        values = list(values)
        for value in self.operands:
            value._drop_user(self)
        self.operands, self.segments, self.position_cache = values, segments, None
        for value in values:
            value._add_uses(self)

    def set_group(self, name: str, values: Sequence[Value]) -> None:
        span, segments = self.span(name), self.segments
        if segments is not None:
            at = self.kind.signature.positions[name]
            segments = (*segments[:at], len(values), *segments[at + 1 :])
        self.set_operands([*self.operands[: span.start], *values, *self.operands[span.stop :]], segments)

    def append_operand(self, value: Value) -> None:
        """Extend the last operand group."""
        self._note_position(value, len(self.operands))
        self.operands.append(value)
        value._add_uses(self)
        if self.segments:
            self.segments = (*self.segments[:-1], self.segments[-1] + 1)

    def add_result(self, type: Any) -> Value:
        self.results.append(Value(type, self, len(self.results)))
        return self.results[-1]

    def keep_results(self, kept: Iterable[Value]) -> None:
        """Drop the other results, which must be unused."""
        self.results = _renumbered(kept)

    def detach(self) -> Operation:
        block = self.block
        if block is not None:
            if self.prev is None:
                block.first = self.next
            else:
                self.prev.next = self.next
            if self.next is None:
                block.last = self.prev
            else:
                self.next.prev = self.prev
            self.block = self.prev = self.next = None
        return self

    def move_before(self, other: Operation) -> None:
        assert other.block is not None
        other.block.insert(self.detach(), other)

    def erase(self) -> None:
        self.detach()
        for op in self.walk():
            for value in op.operands:
                value._drop_user(op)
            op.block = None

    def replace(self, values: Iterable[Value]) -> None:
        """Give each result's uses to a value, and erase this op."""
        values = list(values)
        if len(values) != len(self.results):
            raise ValueError(f"'{self.name}' has {len(self.results)} results, not {len(values)}")
        for result in self.results:
            result.replace_uses(values[result.index])
        self.erase()

    def walk(self) -> list[Operation]:
        """This op and all within it, in program order. An op erased meanwhile has no `block`."""
        found = [self]
        _collect(self, found)
        return found

    def is_within(self, ancestor: Operation) -> bool:
        """Whether this op is `ancestor` or lies in one of its regions."""
        op: Operation | None = self
        while op is not None and op is not ancestor:
            op = op.parent
        return op is ancestor

    def ancestor_in(self, block: Block) -> Operation | None:
        """The op of `block` that is this op or holds it."""
        op: Operation | None = self
        while op is not None and op.block is not block:
            op = op.parent
        return op

    def clone(self, mapping: dict[Value, Value] | None = None) -> Operation:
        """A detached deep copy. `mapping` substitutes operands, and gains the values copied."""
        mapping = {} if mapping is None else mapping
        unmapped: list[Operation] = []
        copy = _clone(self, mapping, {}, unmapped)
        for op in unmapped:  # A use may precede its definition in the text.
            for index, value in enumerate(op.operands):
                if value in mapping and value.op is not None and value.op.is_within(self):
                    op.set_operand(index, mapping[value])
        return copy

    def require(self, condition: object, message: object) -> None:
        """For verifiers: raise a `VerifyError` at this op unless `condition` holds."""
        if not condition:
            raise self.error(message)

    def error(self, message: object) -> VerifyError:
        return VerifyError(f"'{self.name}' op {message}", self.location)

    def __repr__(self) -> str:
        return f"<{self.name} at {self.location}>"


@final
class Block:
    """Arguments, and a linked list of ops."""

    __slots__ = ("args", "first", "last", "region", "renumberings")

    def __init__(self, argument_types: Iterable[Any] = ()) -> None:
        self.region: Region | None = None
        self.first: Operation | None = None
        self.last: Operation | None = None
        self.renumberings = 0  # how often `Motion` has changed the numbers of its ops
        self.args: list[Value] = []
        for type_ in argument_types:
            self.add_argument(type_)

    @property
    def parent(self) -> Operation:
        assert self.region is not None and self.region.op is not None
        return self.region.op

    @property
    def terminator(self) -> Operation:
        assert self.last is not None
        return self.last

    @property
    def successors(self) -> tuple[Block, ...]:
        return self.last.successors if self.last else ()

    def ops(self) -> list[Operation]:
        """A snapshot, so the block may change while it is gone through."""
        found, op = [], self.first
        while op is not None:
            found.append(op)
            op = op.next
        return found

    def __iter__(self) -> Iterator[Operation]:
        return iter(self.ops())

    def add_argument(self, type: Any, location: Location | None = None) -> Value:
        argument = Value(type, None, len(self.args), self)
        self.args.append(argument)
        argument.argument_location = location
        return argument

    def keep_arguments(self, kept: Iterable[Value]) -> None:
        """Drop the other arguments, which must be unused."""
        self.args = _renumbered(kept)

    def insert(self, op: Operation, before: Operation | None = None) -> Operation:
        """Put a detached op ahead of `before`, or at the end."""
        previous = self.last if before is None else before.prev
        op.block, op.prev, op.next = self, previous, before
        op.number = 0
        if previous is None:
            self.first = op
        else:
            previous.next = op
        if before is None:
            self.last = op
        else:
            before.prev = op
        return op


@final
class Region:
    """The blocks of an op; the first is the entry."""

    __slots__ = ("blocks", "op")

    def __init__(self, *blocks: Block) -> None:
        self.op: Operation | None = None
        self.blocks = list(blocks)
        for block in blocks:
            block.region = self

    def append(self, block: Block) -> Block:
        block.region = self
        self.blocks.append(block)
        return block


def _renumbered(values: Iterable[Value]) -> list[Value]:
    kept = list(values)
    for index, value in enumerate(kept):
        value.index = index
    return kept


def _collect(parent: Operation, found: list[Operation]) -> None:
    for region in parent.regions:
        for block in region.blocks:
            op = block.first
            while op is not None:
                found.append(op)
                if op.regions:
                    _collect(op, found)
                op = op.next


def _clone(
    op: Operation, values: dict[Value, Value], blocks: dict[Block, Block], unmapped: list[Operation]
) -> Operation:
    operands, is_mapped = op.operands.copy(), True
    for at, value in enumerate(operands):
        if (mapped := values.get(value)) is None:
            is_mapped = False
        else:
            operands[at] = mapped
    types = [result.type for result in op.results]
    copy = Operation(op.kind, operands, types, op.attrs.copy(), op.location, op.segments)
    if not is_mapped:
        unmapped.append(copy)
    for result in op.results:
        values[result] = copy.results[result.index]
    if op.successors:
        copy.successors = tuple([blocks.get(block, block) for block in op.successors])
    if op.regions:
        copy.regions = tuple([_clone_region(region, copy, values, blocks, unmapped) for region in op.regions])
    return copy


def _clone_region(
    region: Region,
    parent: Operation,
    values: dict[Value, Value],
    blocks: dict[Block, Block],
    unmapped: list[Operation],
) -> Region:
    copy = Region()
    copy.op = parent
    for block in region.blocks:
        blocks[block] = new_block = copy.append(Block())
        for argument in block.args:
            values[argument] = new_block.add_argument(argument.type, argument.argument_location)
    for at, block in enumerate(region.blocks):
        op = block.first
        while op is not None:
            copy.blocks[at].insert(_clone(op, values, blocks, unmapped))
            op = op.next
    return copy
