"""Whether an op may move, or run where it did not run before. `motion_rules.py` has the rules."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import pairwise
from operator import attrgetter
from typing import Final

from mypy_extensions import mypyc_attr

from tenbuf.analysis.fences import Fences, fill_gap
from tenbuf.analysis.motion_rules import (
    ALLOCATE,
    ANY_FENCE,
    BARRIER,
    CONDITION,
    EXHAUST,
    EXIT,
    FENCES,
    MEMORY,
    OPAQUE,
    READ,
    REGION,
    SCALAR_TRAP,
    TRAP,
    UPWARDS,
    WRITE,
    blockers_of,
    certainly_runs,
    has_constant_trip,
    has_opaque_regions,
    own_effects,
)
from tenbuf.ir.behaviour import has_cycle, is_pure
from tenbuf.ir.definition import Induction, OpKind
from tenbuf.ir.effects import Access
from tenbuf.ir.graphs import components
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.symbols import Symbols

MAX_MOVED: Final = 48  # ops that move along with the one that is asked about
_NUMBER: Final = attrgetter("number")


@mypyc_attr(allow_interpreted_subclasses=True)
class Motion:
    """Answers in logarithmic time while ops move. They must move through this object.

    Ops may be erased and inserted freely, but `add` must hear of a new one that uses memory or may not
    return. `has_trip` is as for `certainly_runs`. `impure_kinds` may list the kinds of op that have an effect
    of their own anywhere in the module, so that no other op need be asked.
    """

    def __init__(
        self,
        has_trip: Callable[[Induction], bool] = has_constant_trip,
        impure_kinds: Callable[[], list[OpKind]] | None = None,
    ) -> None:
        self._has_trip = has_trip
        self._find_kinds = impure_kinds
        self._kinds: list[OpKind] | None = None
        self._symbols = Symbols()
        self._summaries: dict[Operation, int] = {}  # the effects of ops with regions
        self._fences_within: dict[Operation, int] = {}  # those of them that can block another op
        self._callees: dict[Operation, int] = {}  # those of calling a function
        self._fences: dict[Block, Fences] = {}

    def number(self, op: Operation) -> int:
        """Rises along a block. Compare two only if no op was added or moved between asking for them."""
        if not op.number:
            fill_gap(op)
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
            effects = (READ if Access.READ in access else 0) | (WRITE if Access.WRITE in access else 0)
        if not effects & WRITE and self._is_clear(op, way):
            return True
        effects |= self._effects(op)
        if effects & (WRITE | EXIT) and op.next is not anchor:
            way |= self._traps_between(op, anchor)
        return not way & blockers_of(effects, bool(way & UPWARDS))

    def may_recompute(self, op: Operation, user: Operation) -> bool:
        """Whether a copy of the op may run just ahead of an op that it dominates."""
        way = self._way(op, user)
        if self._is_clear(op, way):
            return True
        effects = self._effects(op)
        return not effects & (WRITE | EXIT) and not way & blockers_of(effects, False)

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
        blockers = OPAQUE | BARRIER | (WRITE | EXIT | CONDITION if can_trap else 0)
        blockers |= EXIT if outlasts_exit else 0
        return not way & (blockers | (MEMORY | EXIT | CONDITION if is_visible else 0))

    def next_blocker(self, op: Operation) -> Operation | None:
        """The op of the same block that stops this one on its way down, if any does."""
        assert op.block is not None
        if not self._between(op.block, op, None) and self.is_pure(op):
            return None
        effects = self._effects(op)
        if effects & (WRITE | EXIT):
            return op.next
        self.number(op)
        fences, blockers = self._index(op.block), blockers_of(effects, False)
        found: Operation | None = None
        for bit, numbers in zip(FENCES, fences.numbers, strict=True):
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
        extra = 0 if pinned is None else MEMORY
        impure = {op: self._effects(op) | extra for op in ops if not self.is_pure(op)}
        fences = {op: effects for op, effects in impure.items() if effects & (WRITE | EXIT | BARRIER)}
        pairs = list(pairwise(fences))
        for is_upwards in (True, False) if fences else ():
            nearest: dict[int, Operation] = {}  # for each of `FENCES`, in the direction of the move
            held: set[Operation] = set()  # the nearest of all, and the ops that cannot pass it
            for op in ops if is_upwards else ops[::-1]:
                if op in fences:
                    nearest.update({bit: op for bit in FENCES if fences[op] & bit})
                    held = {op}
                elif held and _is_tied(op, held, is_upwards):
                    held.add(op)
                elif held:
                    blockers = blockers_of(self._effects(op), is_upwards)
                    blockers |= MEMORY if pinned and op in pinned else 0
                    blockers |= EXIT if is_upwards and op in outlasting else 0
                    for bit, fence in nearest.items():
                        if blockers & bit:
                            pairs.append((fence, op) if is_upwards else (op, fence))
                            if fence in held:
                                held.add(op)
        return pairs

    def may_stop(self, op: Operation) -> bool:
        """Whether control may fail to get past the op, even if all its accesses are in bounds."""
        return bool(self._effects(op) & (EXIT | SCALAR_TRAP))

    def will_return(self, op: Operation) -> bool:
        """Whether control surely gets past the op, unless it traps."""
        return not self._effects(op) & EXIT

    def add(self, op: Operation) -> None:
        """Take note of an op that has been inserted."""
        effects = self._effects(op)
        if effects & ANY_FENCE and self.is_pure(op):
            self._kinds = self._find_kinds = None  # It is of another kind.
        holder: Operation | None = op
        while holder is not None and holder.block is not None:
            if holder in self._summaries:
                self._summaries[holder] |= effects
            if holder in self._fences_within:
                self._fences_within[holder] |= effects & ANY_FENCE
            if effects & ANY_FENCE and holder.block in self._fences:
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
        return not way & (ANY_FENCE | CONDITION | OPAQUE) and self.is_pure(op)

    def _effects(self, op: Operation) -> int:
        """What the op does, with its regions and the functions that it calls."""
        if op.kind.is_call and (callee := self._symbols.called_by(op)) is not None:
            return self._effects_of_calling(callee)
        if not op.regions:
            return own_effects(op)
        if op not in self._summaries:
            found = own_effects(op)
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
            return MEMORY | EXIT | TRAP | ALLOCATE | EXHAUST
        found = EXIT if has_cycle(function) else 0
        for op in function.walk()[1:]:
            callee = self._symbols.called_by(op)
            found |= own_effects(op) if callee is None else self._callees.get(callee, EXIT)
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
        way = UPWARDS if is_upwards else 0
        if is_upwards:
            way |= self._between(start.block, end if len(entered) > 1 else end.prev, start)
        else:
            way |= self._between(start.block, start, end)
        for inner in left[:-1]:
            assert inner.block is not None
            way |= self._within(inner, inner, None) if not is_upwards else self._within(inner, None, inner)
            way |= 0 if certainly_runs(inner.block, self._has_trip) else CONDITION
        for inner in entered[:-1]:
            after = inner.prev if inner is anchor else inner
            way |= self._within(inner, after, None) if is_upwards else self._within(inner, None, inner)
        return way

    def _way_between_blocks(self, left: list[Operation], entered: list[Operation]) -> int:
        """Any op of the region may lie on a path from one of its blocks to another."""
        way = REGION | CONDITION | UPWARDS
        for inner in left[:-1] + entered[:-1]:
            way |= self._within(inner, None, None)
        assert left[-1].block is not None and entered[-1].block is not None
        owner = left[-1].block.parent
        if left[-1].block.region is not entered[-1].block.region and has_opaque_regions(owner):
            return way | OPAQUE
        effects = self._effects_of_calling(owner) if owner.kind.is_function else self._effects(owner)
        return way | effects

    def _within(self, op: Operation, after: Operation | None, before: Operation | None) -> int:
        """What lies on the way across the bounds of the op's region, and over part of its block."""
        block = op.block
        assert block is not None and block.region is not None
        owner = block.parent
        if has_opaque_regions(owner):
            return OPAQUE
        if len(block.region.blocks) > 1 or not (owner.kind.flow.is_branch or owner.kind.is_terminator):
            return REGION | self._fences_in(owner)  # Other iterations lie on the way too.
        return REGION | self._between(block, after, before)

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
            found = self._fences_within[op] = 0 if self.is_pure(op) else self._effects(op) & ANY_FENCE
        return found

    def _impure_kinds(self) -> list[OpKind] | None:
        if self._kinds is None and self._find_kinds is not None:
            self._kinds = self._find_kinds()
        return self._kinds

    def _has_fences(self, block: Block) -> bool:
        kinds = self._impure_kinds()
        return (kinds is None or bool(kinds)) and bool(self._index(block).ops)

    def _index(self, block: Block) -> Fences:
        fences = self._fences.get(block)
        if fences is None or fences.renumberings != block.renumberings:
            ops = [op for op in block.ops() if not self.is_pure(op) and self._effects(op) & ANY_FENCE]
            for op in ops:
                self.number(op)
            fences = self._fences[block] = Fences(block)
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
        return TRAP | ALLOCATE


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


def _ancestors(op: Operation) -> list[Operation]:
    """The op and those around it, from the inside out."""
    found = [op]
    while (parent := found[-1].parent) is not None:
        found.append(parent)
    return found
