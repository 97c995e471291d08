"""Whether an op may move, or run where it did not run before.

| An op that       | Does not pass                                                                       |
|------------------|-------------------------------------------------------------------------------------|
| can trap         | a write, an op that may not return, or the bounds of a region that may not run      |
| allocates        | going up: those bounds; with a dynamic or huge size, an op that may not return      |
| reads memory     | a write                                                                             |
| writes memory    | an op that uses memory, can trap or may not return; the bounds of any region        |
| may not return   | the same, or an allocation                                                          |

Only a speculatable op passes a barrier, and no op enters or leaves an opaque region. Tensors are values, so
using one is no use of memory; making one counts as an allocation. Dominance is the caller's concern.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from typing import Any, Final

from mypy_extensions import mypyc_attr

from tenbuf.ir.behaviour import has_cycle, integer_of, is_pure
from tenbuf.ir.definition import Induction, OpKind
from tenbuf.ir.effects import Access, Effect, Hazard
from tenbuf.ir.graphs import components
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.symbols import Symbols
from tenbuf.ir.types import byte_size

SPACING: Final = 2**40  # between the numbers of neighbouring ops, at first
CLOSE_SPACING: Final = 2**20  # between ops that come to one spot in a row
MAX_MOVED: Final = 48  # ops that move along with the one that is asked about
SMALL = 64 * 1024  # bytes that may be allocated in vain: no more than a stack frame may take
HUGE = 2**30  # bytes; an assertion may be there to keep such an allocation from being tried

# What an op does, as bits.
_READ: Final = 1
_WRITE: Final = 2
_EXIT: Final = 4
_BARRIER: Final = 8
_TRAP: Final = 16
_ALLOCATE: Final = 32
_EXHAUST: Final = 64  # an allocation of dynamic or huge size
_MEMORY: Final = _READ | _WRITE
# What else may lie on an op's way.
_REGION: Final = 128  # the bounds of a region
_CONDITION: Final = 256  # those of a region that may not run, from the inside
_OPAQUE: Final = 512  # those of an opaque region
_UPWARDS: Final = 1024
_SCALAR_TRAP: Final = 2048  # a trap that is no access out of bounds, such as a division by zero

_NUMBER: Final = attrgetter("number")
_FENCES: Final = (_READ, _WRITE, _EXIT, _BARRIER)
_ANY_FENCE: Final = _MEMORY | _EXIT | _BARRIER


def is_speculatable(op: Operation) -> bool:
    """Whether the op may run where it did not before: it has no effect, cannot trap and allocates nothing."""
    return not any(_own_effects(inner) for inner in op.walk())


def has_opaque_regions(op: Operation) -> bool:
    """Whether the op's regions may run at another time or place, as those of a task or a kernel do."""
    kind = op.kind
    return kind.is_isolated or not kind.is_registered or kind.hazard_of(op) is Hazard.BARRIER


def _has_constant_trip(induction: Induction) -> bool:
    lower, upper = integer_of(induction.lower), integer_of(induction.upper)
    return lower is not None and upper is not None and lower < upper


def certainly_runs(block: Block, has_trip: Callable[[Induction], bool] = _has_constant_trip) -> bool:
    """Whether the block runs whenever its op does. `has_trip` may prove more than constant bounds show."""
    op = block.parent
    if not op.regions[0].blocks or block is not op.body:
        return False
    if inductions := op.kind.inductions(op):
        return all(has_trip(each) for each in inductions)
    flow = op.kind.flow
    return flow.is_while_like or (flow.is_branch and len(op.regions) == 1 and not op.operands)


def _own_effects(op: Operation) -> int:
    """What the op does, apart from the ops in its regions."""
    kind, effect, hazard = op.kind, Effect.NONE, Hazard.NONE
    if not kind.is_always_pure:
        effect, hazard = kind.effect_of(op), kind.hazard_of(op)
    if hazard is Hazard.BARRIER:
        return _ANY_FENCE | _TRAP | _ALLOCATE | _EXHAUST
    found = 0 if hazard is Hazard.NONE else _TRAP if hazard is Hazard.TRAP else _EXIT
    if hazard is Hazard.TRAP and not any(v.is_tensor or v.is_memref for v in op.operands + op.results):
        found |= _SCALAR_TRAP
    if op.regions and has_cycle(op):
        found |= _EXIT
    if effect is Effect.ANY:
        is_on_tensors = bool(op.operands) and all(value.is_tensor for value in op.operands)
        found |= _TRAP if is_on_tensors and hazard is not Hazard.EXIT else _MEMORY
    elif effect is not Effect.NONE and any(value.is_memref for value in op.operands):
        found |= _READ if effect is Effect.READ else _MEMORY
    allocates = effect is Effect.ALLOCATE or effect is Effect.STACK
    for result in op.results:
        if (allocates and result.is_memref) or (result.is_tensor and kind.constant_value(op) is None):
            found |= _ALLOCATE | (_EXHAUST if _may_be_huge(result.type) else 0)
    return found | (_ALLOCATE if allocates else 0)


@lru_cache(4096)
def _may_be_huge(type_: Any) -> bool:
    size = byte_size(type_) if type_.is_static else None
    return size is None or size >= HUGE


def _blockers(effects: int, is_upwards: bool) -> int:
    """What an op with these effects does not pass: the table at the top of this file."""
    blockers = _OPAQUE | (_BARRIER if effects else 0)
    if effects & _TRAP:
        blockers |= _WRITE | _EXIT | _CONDITION
    if effects & _ALLOCATE and is_upwards:
        blockers |= _CONDITION | (_EXIT if effects & _EXHAUST else 0)
    if effects & _READ:
        blockers |= _WRITE
    if effects & (_WRITE | _EXIT):
        blockers |= _MEMORY | _EXIT | _TRAP | _REGION
    if effects & _EXIT:
        blockers |= _ALLOCATE
    return blockers


class _Fences:
    """The ops of a block that can block another, by their numbers."""

    def __init__(self, block: Block) -> None:
        self.renumberings = block.renumberings  # They are out of date after the next.
        self.numbers: list[list[int]] = [[] for _ in _FENCES]  # for each of those, sorted
        self.ops: dict[int, Operation] = {}

    def add(self, op: Operation, effects: int) -> None:
        self.ops[op.number] = op
        for bit, numbers in zip(_FENCES, self.numbers, strict=True):
            if effects & bit and not _has_between(numbers, op.number - 1, op.number + 1):
                insort(numbers, op.number)

    def between(self, low: int, high: int | None) -> int:
        """What the ops do whose numbers lie strictly between two. None stands for the block's end."""
        found = 0
        for at, numbers in enumerate(self.numbers):
            if numbers and _has_between(numbers, low, high):
                found |= _FENCES[at]
        return found

    def remove(self, op: Operation) -> None:
        if self.ops.pop(op.number, None) is not None:
            for numbers in self.numbers:
                del numbers[bisect_left(numbers, op.number) : bisect_right(numbers, op.number)]


@mypyc_attr(allow_interpreted_subclasses=True)
class Motion:
    """Answers in logarithmic time while ops move. They must move through this object.

    Ops may be erased and inserted freely, but `add` must hear of a new one that uses memory or may not
    return. `has_trip` is as for `certainly_runs`. `impure_kinds` may list the kinds of op that have an effect
    of their own anywhere in the module, so that no other op need be asked.
    """

    def __init__(
        self,
        has_trip: Callable[[Induction], bool] = _has_constant_trip,
        impure_kinds: Callable[[], list[OpKind]] | None = None,
    ) -> None:
        self._has_trip = has_trip
        self._find_kinds = impure_kinds
        self._kinds: list[OpKind] | None = None
        self._symbols = Symbols()
        self._summaries: dict[Operation, int] = {}  # the effects of ops with regions
        self._fences_within: dict[Operation, int] = {}  # those of them that can block another op
        self._callees: dict[Operation, int] = {}  # those of calling a function
        self._fences: dict[Block, _Fences] = {}

    def number(self, op: Operation) -> int:
        """Rises along a block. Compare two only if no op was added or moved between asking for them."""
        if not op.number:
            _fill_gap(op)
        return op.number

    def precedes(self, first: Operation, second: Operation) -> bool:
        """For two ops of one block."""
        self.number(first)
        return self.number(second) > first.number

    def in_order(self, ops: list[Operation]) -> list[Operation]:
        """The ops, with those of each block in their order."""
        if len(ops) < 2:
            return ops
        for op in ops:
            self.number(op)
        return sorted(ops, key=_NUMBER)

    def is_pure(self, op: Operation) -> bool:
        """As the function of that name, but faster if `impure_kinds` are known."""
        kinds = self._impure_kinds()
        return (kinds is not None and not (kinds and _has_any(op, kinds))) or is_pure(op)

    def is_visible(self, value: Value, op: Operation) -> bool:
        """For a value that some later op of the same block or of one around it may use."""
        if value.op is None:
            return True
        sibling = op.ancestor_in(value.block)
        return sibling is None or self.precedes(value.op, sibling)

    def may_move(self, op: Operation, anchor: Operation, access: Access = Access.NONE) -> bool:
        """Whether the op may run just ahead of `anchor` instead. `access` adds to its use of memory."""
        way, effects = self._way(op, anchor), 0
        if access is not Access.NONE:
            effects = (_READ if Access.READ in access else 0) | (_WRITE if Access.WRITE in access else 0)
        if not effects & _WRITE and self._is_clear(op, way):
            return True
        effects |= self._effects(op)
        if effects & (_WRITE | _EXIT) and op.next is not anchor:
            way |= self._traps_between(op, anchor)
        return not way & _blockers(effects, bool(way & _UPWARDS))

    def may_recompute(self, op: Operation, user: Operation) -> bool:
        """Whether a copy of the op may run just ahead of an op that it dominates."""
        way = self._way(op, user)
        if self._is_clear(op, way):
            return True
        effects = self._effects(op)
        return not effects & (_WRITE | _EXIT) and not way & _blockers(effects, False)

    def may_write_early(
        self,
        op: Operation,
        writer: Operation,
        *,
        can_trap: bool,
        is_visible: bool,
        outlasts_exit: bool = False,
    ) -> bool:
        """Whether `writer` may do the write to a tensor's buffer that is due at the later `op`.

        `can_trap` says that the write may be out of bounds, and `is_visible` that memrefs may show it.
        `outlasts_exit` says that the caller has the buffer even if the function does not return.
        """
        way = self._way(op, writer)
        blockers = _OPAQUE | _BARRIER | (_WRITE | _EXIT | _CONDITION if can_trap else 0)
        blockers |= _EXIT if outlasts_exit else 0
        return not way & (blockers | (_MEMORY | _EXIT | _CONDITION if is_visible else 0))

    def next_blocker(self, op: Operation) -> Operation | None:
        """The op of the same block that stops this one on its way down, if any does."""
        assert op.block is not None
        if not self._between(op.block, op, None) and self.is_pure(op):
            return None
        effects = self._effects(op)
        if effects & (_WRITE | _EXIT):
            return op.next
        self.number(op)
        fences, blockers = self._index(op.block), _blockers(effects, False)
        found: Operation | None = None
        for bit, numbers in zip(_FENCES, fences.numbers, strict=True):
            at = bisect_right(numbers, self.number(op)) if blockers & bit else len(numbers)
            if at < len(numbers) and (found is None or numbers[at] < self.number(found)):
                found = fences.ops[numbers[at]]
        return found

    def dependences(
        self, ops: list[Operation], outlasting: set[Operation], pinned: set[Operation] | None = None
    ) -> list[tuple[Operation, Operation]]:
        """Pairs of a block's ops. Any order that keeps each pair as it is, and dominance, is allowed.

        The `outlasting` ops may write a buffer that the caller has even if the function does not return.
        With `pinned`, all ops that are not pure keep their order, and no pinned op passes one.
        """
        extra = 0 if pinned is None else _MEMORY
        impure = {op: self._effects(op) | extra for op in ops if not self.is_pure(op)}
        fences = {op: effects for op, effects in impure.items() if effects & (_WRITE | _EXIT | _BARRIER)}
        pairs = list(pairwise(fences))
        for is_upwards in (True, False) if fences else ():
            nearest: dict[int, Operation] = {}  # for each of `_FENCES`, in the direction of the move
            held: set[Operation] = set()  # the nearest of all, and the ops that cannot pass it
            for op in ops if is_upwards else ops[::-1]:
                if op in fences:
                    nearest.update({bit: op for bit in _FENCES if fences[op] & bit})
                    held = {op}
                elif held and _is_tied(op, held, is_upwards):
                    held.add(op)
                elif held:
                    blockers = _blockers(self._effects(op), is_upwards)
                    blockers |= _MEMORY if pinned and op in pinned else 0
                    blockers |= _EXIT if is_upwards and op in outlasting else 0
                    for bit, fence in nearest.items():
                        if blockers & bit:
                            pairs.append((fence, op) if is_upwards else (op, fence))
                            if fence in held:
                                held.add(op)
        return pairs

    def may_stop(self, op: Operation) -> bool:
        """Whether control may fail to get past the op, even if all its accesses are in bounds."""
        return bool(self._effects(op) & (_EXIT | _SCALAR_TRAP))

    def will_return(self, op: Operation) -> bool:
        """Whether control surely gets past the op, unless it traps."""
        return not self._effects(op) & _EXIT

    def add(self, op: Operation) -> None:
        """Take note of an op that has been inserted."""
        effects = self._effects(op)
        if effects & _ANY_FENCE and self.is_pure(op):
            self._kinds = self._find_kinds = None  # It is of another kind.
        holder: Operation | None = op
        while holder is not None and holder.block is not None:
            if holder in self._summaries:
                self._summaries[holder] |= effects
            if holder in self._fences_within:
                self._fences_within[holder] |= effects & _ANY_FENCE
            if effects & _ANY_FENCE and holder.block in self._fences:
                self.number(holder)
                self._index(holder.block).add(holder, effects)
            holder = holder.parent

    def move_before(self, op: Operation, anchor: Operation) -> None:
        may_be_fence = op.block is not anchor.block or not self.is_pure(op)
        if may_be_fence and op.block is not None and op.block in self._fences:
            self._index(op.block).remove(op)
        op.move_before(anchor)
        if may_be_fence:
            self.add(op)

    def make_visible(
        self, values: Iterable[Value], op: Operation, is_cheap: Callable[[Operation], object]
    ) -> bool:
        """Whether `op` can use `values`, once cheap ops that compute them have moved up. If not, none has."""
        late: dict[Operation, Operation] = {}  # each with the op that it must get ahead of
        pending = list(values)
        while pending:
            value = pending.pop()
            if value.op is None or value.op in late or self.is_visible(value, op):
                continue
            anchor = op.ancestor_in(value.block)
            if anchor is None or anchor is value.op or len(late) >= MAX_MOVED:
                return False
            if not is_cheap(value.op) or not self.may_move(value.op, anchor):
                return False
            late[value.op] = anchor
            pending += value.op.operands
        for each in self.in_order(list(late)):
            self.move_before(each, late[each])
        return True

    def sink(self, op: Operation, anchor: Operation, is_cheap: Callable[[Operation], object]) -> bool:
        """Whether the op and its users above `anchor`, a later op of its block, have moved down to there.

        If one may not move, or is not cheap to delay, none has.
        """
        assert op.block is not None
        moved = {op}
        pending = [op]
        while pending:
            each = pending.pop()
            users = [user for result in each.results for user in result.users]
            if len(moved) + len(users) > MAX_MOVED or not is_cheap(each) or not self.may_move(each, anchor):
                return False
            for user in users:
                sibling = user.ancestor_in(op.block)
                if sibling is not None and sibling not in moved and self.precedes(sibling, anchor):
                    moved.add(sibling)
                    pending.append(sibling)
        for each in self.in_order(list(moved)):
            self.move_before(each, anchor)
        return True

    def _is_clear(self, op: Operation, way: int) -> bool:
        """Whether the op gets along the way whatever its hazard is, which is costly to ask for."""
        return not way & (_ANY_FENCE | _CONDITION | _OPAQUE) and self.is_pure(op)

    def _effects(self, op: Operation) -> int:
        """What the op does, with its regions and the functions that it calls."""
        if op.kind.is_call and (callee := self._symbols.called_by(op)) is not None:
            return self._effects_of_calling(callee)
        if not op.regions:
            return _own_effects(op)
        if op not in self._summaries:
            found = _own_effects(op)
            for region in () if op.kind.is_isolated else op.regions:
                for block in region.blocks:
                    for inner in block.ops():
                        found |= self._effects(inner)
            self._summaries[op] = found
        return self._summaries[op]

    def _effects_of_calling(self, function: Operation) -> int:
        if function not in self._callees:
            for group in components([function], self._unsummarized_callees):
                found = 0
                for member in group:
                    found |= self._effects_of_body(member)
                self._callees.update(dict.fromkeys(group, found))
        return self._callees[function]

    def _unsummarized_callees(self, function: Operation) -> list[Operation]:
        callees = [self._symbols.called_by(op) for op in function.walk() if op.kind.is_call]
        return [callee for callee in callees if callee is not None and callee not in self._callees]

    def _effects_of_body(self, function: Operation) -> int:
        """A callee that has no summary yet is part of a recursion, which may not end."""
        if not function.regions or not function.regions[0].blocks:
            return _MEMORY | _EXIT | _TRAP | _ALLOCATE | _EXHAUST
        found = _EXIT if has_cycle(function) else 0
        for op in function.walk()[1:]:
            callee = self._symbols.called_by(op)
            found |= _own_effects(op) if callee is None else self._callees.get(callee, _EXIT)
        return found

    def _way(self, op: Operation, anchor: Operation) -> int:
        """What lies between the op and the point just ahead of `anchor`."""
        if op.block is anchor.block and op.block is not None and not self._has_fences(op.block):
            return 0
        left, entered = _ancestors(op), _ancestors(anchor)
        while len(left) > 1 and len(entered) > 1 and left[-1] is entered[-1]:
            left.pop()
            entered.pop()
        start, end = left[-1], entered[-1]
        assert start.block is not None
        if start.block is not end.block:
            return self._way_between_blocks(left, entered)
        if start is end and len(left) == 1:
            return 0
        is_upwards = not self.precedes(start, end)
        way = _UPWARDS if is_upwards else 0
        if is_upwards:
            way |= self._between(start.block, end if len(entered) > 1 else end.prev, start)
        else:
            way |= self._between(start.block, start, end)
        for inner in left[:-1]:
            assert inner.block is not None
            way |= self._within(inner, inner, None) if not is_upwards else self._within(inner, None, inner)
            way |= 0 if certainly_runs(inner.block, self._has_trip) else _CONDITION
        for inner in entered[:-1]:
            after = inner.prev if inner is anchor else inner
            way |= self._within(inner, after, None) if is_upwards else self._within(inner, None, inner)
        return way

    def _way_between_blocks(self, left: list[Operation], entered: list[Operation]) -> int:
        """Any op of the region may lie on a path from one of its blocks to another."""
        way = _REGION | _CONDITION | _UPWARDS
        for inner in left[:-1] + entered[:-1]:
            way |= self._within(inner, None, None)
        assert left[-1].block is not None and entered[-1].block is not None
        owner = left[-1].block.parent
        if left[-1].block.region is not entered[-1].block.region and has_opaque_regions(owner):
            return way | _OPAQUE
        effects = self._effects_of_calling(owner) if owner.kind.is_function else self._effects(owner)
        return way | effects

    def _within(self, op: Operation, after: Operation | None, before: Operation | None) -> int:
        """What lies on the way across the bounds of the op's region, and over part of its block."""
        block = op.block
        assert block is not None and block.region is not None
        owner = block.parent
        if has_opaque_regions(owner):
            return _OPAQUE
        if len(block.region.blocks) > 1 or not (owner.kind.flow.is_branch or owner.kind.is_terminator):
            return _REGION | self._fences_in(owner)  # Other iterations lie on the way too.
        return _REGION | self._between(block, after, before)

    def _between(self, block: Block, after: Operation | None, before: Operation | None) -> int:
        """The fences strictly between two ops of a block. None stands for its start or its end."""
        if (block.first if after is None else after.next) is before or not self._has_fences(block):
            return 0
        for end in (after, before):
            if end is not None:
                self.number(end)
        fences = self._index(block)
        return fences.between(0 if after is None else after.number, None if before is None else before.number)

    def _fences_in(self, op: Operation) -> int:
        found = self._fences_within.get(op)
        if found is None:
            found = self._fences_within[op] = 0 if self.is_pure(op) else self._effects(op) & _ANY_FENCE
        return found

    def _impure_kinds(self) -> list[OpKind] | None:
        if self._kinds is None and self._find_kinds is not None:
            self._kinds = self._find_kinds()
        return self._kinds

    def _has_fences(self, block: Block) -> bool:
        kinds = self._impure_kinds()
        return (kinds is None or bool(kinds)) and bool(self._index(block).ops)

    def _index(self, block: Block) -> _Fences:
        fences = self._fences.get(block)
        if fences is None or fences.renumberings != block.renumberings:
            ops = [op for op in block.ops() if not self.is_pure(op) and self._effects(op) & _ANY_FENCE]
            for op in ops:
                self.number(op)
            fences = self._fences[block] = _Fences(block)
            for op in ops:
                fences.add(op, self._effects(op))
        return fences

    def _traps_between(self, op: Operation, anchor: Operation) -> int:
        """The traps and allocations on the way, which are not indexed: far away, some are assumed."""
        if op.block is anchor.block:
            first, last = (op.next, anchor) if self.precedes(op, anchor) else (anchor, op)
            found = 0
            for _ in range(MAX_MOVED):
                if first is None or first is last:
                    return found
                found, first = found | self._effects(first), first.next
        return _TRAP | _ALLOCATE


def _has_any(op: Operation, kinds: list[OpKind]) -> bool:
    """Whether the op, or one within it, is of one of the kinds."""
    if any(op.kind is kind for kind in kinds):
        return True
    for region in op.regions:
        for block in region.blocks:
            inner = block.first
            while inner is not None:
                if _has_any(inner, kinds):
                    return True
                inner = inner.next
    return False


def _is_tied(op: Operation, others: set[Operation], is_upwards: bool) -> bool:
    """Whether dominance keeps the op from passing one of the others, as it goes up or down."""
    if is_upwards:
        return any(value.op in others for inner in op.walk() for value in inner.operands)
    return any(user in others for result in op.results for user in result.users)


def _fill_gap(op: Operation) -> None:
    """Number the op and its neighbours that have no number; or the whole block, if there is no room."""
    block, before, after, count = op.block, op.prev, op.next, 1
    while before is not None and not before.number:
        before, count = before.prev, count + 1
    while after is not None and not after.number:
        after, count = after.next, count + 1
    number = 0 if before is None else before.number
    step = SPACING if after is None else (after.number - number) // (count + 1)
    if number % SPACING:  # The op ahead is new too, so more may follow, and halving would soon leave no room.
        step = min(step, CLOSE_SPACING)
    if block is None:
        op.number = step
        return
    if not step:
        block.renumberings += 1
        before, after, number, step = None, None, 0, SPACING
    each = block.first if before is None else before.next
    while each is not None and each is not after:
        number += step
        each.number, each = number, each.next


def _ancestors(op: Operation) -> list[Operation]:
    """The op and those around it, from the inside out."""
    found = [op]
    while (parent := found[-1].parent) is not None:
        found.append(parent)
    return found


def _has_between(numbers: list[int], low: int, high: int | None) -> bool:
    at = bisect_right(numbers, low)
    return at < len(numbers) and (high is None or numbers[at] < high)
