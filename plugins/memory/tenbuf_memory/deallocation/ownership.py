"""Who owns which allocation.

A *root* is a value that may own memory: an allocation, a call's result, or a value that control flow
chooses. Its flag says whether it does. At any time exactly one root owns each allocation, and a root is
freed once no value that may point into it is used any more.

A function's arguments are roots too, which own nothing. Where a value may point into very many roots that
cannot be freed meanwhile, one `RootGroup` stands in for them.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from mypy_extensions import mypyc_attr

from tenbuf.api import FALSE, I1, TRUE, Builder, Operation, Rewriter, Value
from tenbuf_memref.build import compare_allocations
from tenbuf_scf.build import branch

Flag = bool | Value
Owned = dict[Value, Flag]
Roots = tuple[Value, ...]
OnExit = Callable[[Operation, Owned], object]
MAX_LISTED = 16  # roots of one value, past which those that it only borrows are grouped


def are_many(roots: Sequence[Value]) -> bool:
    return len(roots) > MAX_LISTED


class RootGroup(NamedTuple):
    members: Roots  # which may be stand-ins in turn
    first_argument: int | None  # the least number of a function argument among them


class Transfer(NamedTuple):
    """What crosses one edge. For each value: whether it brings ownership, which roots that stay behind it
    points into, and which other values of this edge may own its memory."""

    op: Operation
    flags: list[Flag]
    borrowed: list[list[Value]]
    co_owners: list[set[int]]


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


class Owners:
    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter
        self.roots: dict[Value, Roots] = {}  # all that a value may point into
        self.bases: dict[Value, Value] = {}  # the value that it certainly is a view of
        self.abandoned: set[Value] = set()  # roots that the program frees or hides; they are left alone
        self.transferred: set[Value] = set()  # roots whose ownership some edge takes over
        self.groups: dict[Value, RootGroup] = {}  # by stand-in
        self.arguments: set[Value] = set()  # the roots that are function arguments, or stand in for some
        self.needs_folding = False
        self._resolved: dict[Value, Flag] = {}  # what placeholders for carried flags turned out to be

    def roots_of(self, values: Iterable[Value]) -> Roots:
        return tuple({root: None for value in values for root in self.roots.get(value, ())})

    def set_roots(self, value: Value, roots: Roots) -> None:
        self.roots[value] = self.shortened(roots)

    def shortened(self, roots: Roots) -> Roots:
        """The roots, with one stand-in for the function arguments if those are many."""
        arguments = [root for root in roots if root in self.arguments] if are_many(roots) else []
        if not are_many(arguments):
            return roots
        return (*[root for root in roots if root not in self.arguments], self.stand_in(tuple(arguments)))

    def stand_in(self, members: Roots) -> Value:
        value = Value(I1, None, 0)
        self.groups[value] = RootGroup(members, self.first_argument(members))
        if self.arguments.issuperset(members):
            self.arguments.add(value)
        return value

    def first_argument(self, roots: Iterable[Value]) -> int | None:
        numbers = [
            self.groups[root].first_argument if root in self.groups else root.index
            for root in roots
            if root in self.groups or root in self.arguments
        ]
        return min([number for number in numbers if number is not None], default=None)

    def unseen(self, roots: Iterable[Value], seen: set[Value]) -> list[Value]:
        """The roots and the members of the groups among them, less those in `seen`, which gains them."""
        found, pending = [], list(roots)
        for root in pending:
            if root not in seen:
                seen.add(root)
                found.append(root)
                pending += self.groups[root].members if root in self.groups else ()
        return found

    def free(self, root: Value, flag: Flag, builder: Builder) -> None:
        flag = self.current(flag)
        if flag is False or root in self.abandoned:
            return
        free = self.rewriter.run.buffers.free
        if flag is True:
            free(builder, root)
        else:
            branch(builder, flag, lambda inner: free(inner, root).results)

    def current(self, flag: Flag) -> Flag:
        return self._resolved.get(flag, flag) if isinstance(flag, Value) else flag

    def resolve(self, placeholder: Value, flag: Flag) -> None:
        self._resolved[placeholder] = flag
        if placeholder.users:
            placeholder.replace_uses(self.materialize(flag))

    def materialize(self, flag: Flag) -> Value:
        flag = self.current(flag)
        if isinstance(flag, Value):
            return flag
        self.needs_folding = True
        return self.rewriter.constant(TRUE if flag else FALSE)

    def transfer(self, op: Operation, values: Sequence[Value], leaving: Owned) -> Transfer:
        """Just before `op`, pass each leaving root to a value that points into it, or else free it."""
        b = self.rewriter.before(op)
        edge = Transfer(op, [False] * len(values), [[] for _ in values], [set() for _ in values])
        holders: dict[Value, list[int]] = {root: [] for root in leaving}
        for at, value in enumerate(values):
            for root in self.roots.get(value, ()):
                holders[root].append(at) if root in leaving else edge.borrowed[at].append(root)
        unclaimed: Owned = {}
        for root in leaving:
            flag = self.current(leaving[root])
            if holders[root]:
                self.transferred.add(root)
            if root in self.abandoned or any(values[at].type.is_tensor for at in holders[root]):
                continue
            certain = [at for at in holders[root] if self.bases.get(values[at], values[at]) is root]
            takers = certain[:1] or holders[root]
            for at in takers:
                taken = (
                    flag
                    if certain
                    else self._both(flag, compare_allocations(b, values[at], root, equal=True))
                )
                edge.flags[at] = self._either(edge.flags[at], taken)
                flag = False if certain else self._unless(flag, taken)
            for at in holders[root]:
                edge.co_owners[at].update(taker for taker in takers if taker != at)
            unclaimed[root] = flag
        for root, flag in unclaimed.items():
            self.free(root, flag, b)
        return edge

    def unless_same(self, op: Operation, root: Value, flag: Flag, buffer: Value) -> Flag:
        """The root's flag once `op` has taken over the memory of `buffer`, which may be the root's."""
        self.transferred.add(root)
        differs = compare_allocations(self.rewriter.before(op), buffer, root, equal=False)
        return self._both(self.current(flag), differs)

    def _both(self, first: Flag, second: Value) -> Flag:
        if isinstance(first, bool):
            return first and second
        return self.rewriter.value("arith.andi", first, second, type=I1)

    def _either(self, first: Flag, second: Flag) -> Flag:
        if isinstance(first, bool) or isinstance(second, bool):
            return first is True or second is True or first or second
        return self.rewriter.value("arith.ori", first, second, type=I1)

    def _unless(self, flag: Flag, taken: Flag) -> Flag:
        """`flag` and not `taken`, where `taken` implies `flag`."""
        if isinstance(taken, bool):
            return False if taken else flag
        return self.rewriter.value("arith.xori", self.materialize(flag), taken, type=I1)

    def receive(self, targets: Sequence[Value], edges: Sequence[Transfer]) -> dict[int, Flag | None]:
        """Set the roots of the values that `edges` lead to. Gives the owners: a fixed flag, or None."""
        receivers: dict[int, Flag | None] = {}
        for at in range(len(targets)):
            flags = {edge.flags[at] for edge in edges}
            if flags - {False}:
                receivers[at] = True if flags == {True} else None
        for at, target in enumerate(targets):
            roots = [targets[other] for edge in edges for other in edge.co_owners[at] if other in receivers]
            roots += [root for edge in edges for root in edge.borrowed[at]]
            self.set_roots(target, tuple(dict.fromkeys([target, *roots] if at in receivers else roots)))
        return receivers

    def pass_flag(self, at: int, edges: Sequence[Transfer]) -> None:
        """Have each edge also pass the flag of one of its values."""
        for edge in edges:
            self.rewriter.before(edge.op)
            edge.op.append_operand(self.materialize(edge.flags[at]))

    def received_flag(self, at: int, edges: Sequence[Transfer], receiver: Value) -> Value:
        """The receiver, a new argument or result, once each edge passes it that flag."""
        self.pass_flag(at, edges)
        return receiver

    def settle_flags(
        self, flags: dict[int, Value], edges: Sequence[Transfer], loop: Operation
    ) -> dict[int, Flag]:
        """Replace each placeholder for a carried flag that never changes by that constant; give them all."""
        settled: dict[int, Flag] = dict(flags)
        for constant in (True, False):
            hopes, takers = dict(flags), dict[Flag, list[int]]()
            for at in flags:
                for edge in edges:
                    takers.setdefault(self.current(edge.flags[at]), []).append(at)
            alike = {constant, *flags.values()}
            unlike = [flag for flag in takers if flag not in alike]
            while unlike:
                unlike += [hopes.pop(at) for at in takers.get(unlike.pop(), ()) if at in hopes]
            self.rewriter.before(loop)
            for at, flag in hopes.items():
                settled[at] = constant
                self.resolve(flag, constant)
        return settled
