"""Who owns which allocation.

At any time exactly one root owns each allocation, as its flag says. A root is freed once no value that may
point into it is used any more.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import takewhile
from typing import final

from mypy_extensions import mypyc_attr

from tenbuf.api import Builder, Operation, Rewriter, Value, is_pure, simplify
from tenbuf.api.analysis import merged, share_constants
from tenbuf_affine.build import compare
from tenbuf_memory.deallocation.flags import Flag, FlagBuilder, Owned, current
from tenbuf_memory.deallocation.roots import Roots, RootTable
from tenbuf_memref.build import address, compare_allocations
from tenbuf_scf.build import branch

Exits = list[tuple[Operation, Owned]]  # terminators that leave a region, each with what is owned there


def is_select(op: Operation | None) -> bool:
    return op is not None and op.name == "arith.select"


def _note_holder(at: int, roots: Roots, leaving: Owned, holders: dict[Value, list[int]]) -> Roots:
    """The roots that stay behind. The others gain the position `at` among their `holders`."""
    staying = []
    for root in roots:
        if root not in leaving:
            staying.append(root)
        elif root in holders:
            holders[root].append(at)
        else:
            holders[root] = [at]
    return tuple(staying)


@final
class Transfer:
    """What the values that cross one edge bring along, by their positions."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        self.flags: list[Flag] = []  # whether each brings ownership
        self.borrowed: list[Roots] = []  # the roots that it points into, and that stay behind
        self.is_covered: list[bool] = []  # whether it always points into one of those
        self.co_owners: dict[int, set[int]] = {}  # the other values of this edge that may own its memory


@mypyc_attr(allow_interpreted_subclasses=True)
class Ownership:
    """Says which results of ops are new memory that must be freed. By default, those among `buffers`."""

    def __init__(self, buffers: Container[Value] = ()) -> None:
        self._buffers = buffers

    def may_own(self, result: Value) -> bool:
        return result in self._buffers

    def always_owns(self, result: Value) -> bool:
        return self.may_own(result)

    def ownership(self, result: Value) -> Flag:
        """Whether the result must be freed. It is asked once, and may build ops that tell at run time."""
        return self.may_own(result)

    def co_owners(self, result: Value) -> Sequence[Value]:
        """The op's other results that may own this one's memory."""
        return ()

    def is_exclusive(self, argument: Value) -> bool:
        """Whether a loop's argument is known to share its allocation with no other of which that is known."""
        return False


@final
class Owners:
    """For one function. `finish` completes the ops that it has built."""

    def __init__(self, rewriter: Rewriter, function: Operation) -> None:
        self.rewriter, self.function = rewriter, function
        self.roots, self.flags = RootTable(function.body), FlagBuilder(rewriter, function.body)
        self.abandoned: set[Value] = set()  # roots that the program frees or hides; they are left alone
        self.transferred: list[Value] = []  # roots whose ownership some edge takes over
        self._unguarded: list[tuple[Operation, Flag]] = []  # frees that still lack the test of their flag
        self._built: list[Operation] = []
        rewriter.created = self._built

    def abandon(self, roots: Roots) -> None:
        self.roots.unseen(roots, self.abandoned)

    def free(self, root: Value, flag: Flag, builder: Builder) -> None:
        if root not in self.abandoned:
            self.build_free(root, flag, builder)

    def build_free(self, root: Value, flag: Flag, builder: Builder) -> None:
        flag = current(flag)
        if flag is not False:
            op = self.rewriter.run.buffers.free(builder, root)
            if flag is not True:
                self._unguarded.append((op, flag))

    def guard_frees(self) -> None:
        """Have each free run only if its flag is set. No placeholder may be open."""
        for op, flag in self._unguarded:
            known = current(flag)
            if isinstance(known, Value):
                self._guard(op, known)
            elif not known:
                op.erase()
        self._unguarded.clear()

    def _guard(self, free: Operation, flag: Value) -> None:
        branch(self.rewriter.before(free), flag, lambda inner: inner.insert(free.detach()).results)

    def finish(self) -> None:
        self.guard_frees()
        self.rewriter.created = None
        for op in reversed(self._built):
            if len(op.results) == 1 and not op.result.users and is_pure(op):  # Nothing tests that flag.
                op.erase()
        if self.flags.needs_folding:
            simplify(self.rewriter.context, self.function)
        elif new := {op: None for op in self._built if op.results and not op.operands}:
            leading = takewhile(lambda op: not op.operands, self.function.body.ops())
            share_constants(self.function, [*[op for op in leading if op not in new], *new])

    def transfer(self, op: Operation, values: list[Value], leaving: Owned) -> Transfer:
        """Just before `op`, pass each leaving root to a value that points into it, or else free it."""
        b, edge = self.rewriter.before(op), Transfer(op)
        holders: dict[Value, list[int]] = {}
        choices = []  # the positions of the values that have several roots, all of which leave
        for at, value in enumerate(values):
            borrowed = roots = self.roots.of(value)
            if leaving:
                borrowed = _note_holder(at, roots, leaving, holders)
            edge.flags.append(False)
            edge.borrowed.append(borrowed)
            edge.is_covered.append(len(borrowed) == len(roots) and self.roots.is_covered(value))
            if len(roots) > 1 and not borrowed:
                choices.append(at)
        for at in choices:
            if self._is_one_of_owners(values[at], leaving, holders):
                edge.flags[at] = True
                self._free_others(values[at], b)
                for root in self.roots.of(values[at]):
                    holders[root].clear()
        addresses: dict[Value, Value] = {}
        unclaimed: Owned = {}
        for root, flag in leaving.items():
            positions = holders.get(root)
            if positions is not None:  # If there are none, `_free_others` has seen to it.
                flag = bool(positions) and self._hand_over(root, flag, positions, values, edge, addresses)
            if flag is not False:
                unclaimed[root] = flag
        for root, flag in unclaimed.items():
            self.free(root, flag, b)
        return edge

    def _is_one_of_owners(self, value: Value, leaving: Owned, holders: dict[Value, list[int]]) -> bool:
        """Whether the value is always one of its roots, all owners that no other value may point into."""
        if not value.is_memref or not self.roots.is_covered(value):
            return False
        base = self.roots.base(value)
        for root in self.roots.of(value):
            if root is base or root in self.abandoned:
                return False
            if len(holders[root]) != 1 or current(leaving[root]) is not True:
                return False
        return True

    def _free_others(self, value: Value, b: Builder) -> None:
        """Free all of the value's roots but the one that it points into. Of two, that takes no branch:

        %other = arith.select %value_is_a, %b, %a
        memref.dealloc %other
        """
        roots = self.roots.of(value)
        self.transferred += roots
        if len(roots) == 2 and roots[0].type is roots[1].type:
            self.build_free(self.rewriter.run.buffers.other_of(b, value, roots[0], roots[1]), True, b)
            return
        kept = address(b, value)
        for root in roots:
            self.build_free(root, compare(b, "ne", kept, address(b, root)), b)

    def _hand_over(
        self,
        root: Value,
        flag: Flag,
        holders: list[int],
        values: list[Value],
        edge: Transfer,
        addresses: dict[Value, Value],
    ) -> Flag:
        """The root's flag once the first of the `holders` that points into it has taken it over."""
        self.transferred.append(root)
        flag, certain = current(flag), -1
        for at in holders:
            if flag is False or values[at].is_tensor or root in self.abandoned:
                return False
            if certain < 0 and self.roots.base(values[at]) is root:
                certain = at
        if len(holders) > 1:
            takers = holders if certain < 0 else [certain]
            for at in holders:
                edge.co_owners.setdefault(at, set()).update([taker for taker in takers if taker != at])
        if certain >= 0:
            edge.flags[certain] = self.flags.either(edge.flags[certain], flag)
            return False
        for at in holders:
            for buffer in (values[at], root):
                if buffer not in addresses:
                    addresses[buffer] = address(self.rewriter, buffer)
            is_root = compare(self.rewriter, "eq", addresses[values[at]], addresses[root])
            taken = self.flags.both(flag, is_root)
            edge.flags[at] = self.flags.either(edge.flags[at], taken)
            flag = self.flags.unless(flag, taken)
        return flag

    def keep_chosen(self, select: Operation, following: Operation, owned: Owned) -> None:
        """Let a select between two owners own the one that it picks, and free the other.

        %kept = arith.select %c, %a, %b
        %other = arith.select %c, %b, %a
        memref.dealloc %other
        """
        condition, first, second = select.operands
        b, chosen = self.rewriter.before(following), select.result
        flags = current(owned.pop(first)), current(owned.pop(second))
        owned[chosen] = self.flags.select(condition, flags[0], flags[1])
        other = b.value(select.name, condition, second, first, type=chosen.type)
        self.free(other, self.flags.select(condition, flags[1], flags[0]), b)
        self.transferred += [first, second]
        borrowed = [root for root in self.roots.of(chosen) if root is not first and root is not second]
        self.roots.define(chosen, (chosen, *borrowed))

    def unless_same(self, op: Operation, root: Value, flag: Flag, buffer: Value) -> Flag:
        """The root's flag once `op` has taken over the memory of `buffer`, which may be the root's."""
        self.transferred.append(root)
        if buffer.is_tensor or self.roots.base(buffer) is root or current(flag) is False:
            return False
        differs = compare_allocations(self.rewriter.before(op), buffer, root, equal=False)
        return self.flags.both(current(flag), differs)

    def receive(self, targets: list[Value], edges: list[Transfer]) -> dict[int, bool]:
        """Set the roots of the values that `edges` lead to. Gives the owners, and if each always is one."""
        receivers: dict[int, bool] = {}
        for at in range(len(targets)):
            ever, always = False, True
            for edge in edges:
                flag = current(edge.flags[at])
                ever, always = ever or flag is not False, always and flag is True
            if ever:
                receivers[at] = always
        for at, target in enumerate(targets):
            parts: list[Roots] = [(target,) if at in receivers else ()]
            for edge in edges:
                if at in edge.co_owners:
                    parts.append(tuple([targets[each] for each in edge.co_owners[at] if each in receivers]))
            is_covered = True
            for edge in edges:
                parts.append(edge.borrowed[at])
                is_covered = is_covered and edge.is_covered[at]
            self.roots.define(target, self.roots.shortened(merged(parts)), is_covered)
        return receivers

    def pass_flag(self, at: int, edges: list[Transfer]) -> None:
        """Have each edge also pass the flag of one of its values."""
        for edge in edges:
            self.rewriter.location = edge.op.location
            edge.op.append_operand(self.flags.materialize(edge.flags[at]))

    def received_flag(self, at: int, edges: list[Transfer], receiver: Value) -> Value:
        """The receiver, a new argument or result, once each edge passes it that flag."""
        self.pass_flag(at, edges)
        return receiver
