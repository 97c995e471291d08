"""Who owns which allocation.

A *root* is a value that may own memory: an allocation, a call's result, or a value that control flow
chooses. Its flag says whether it does. At any time exactly one root owns each allocation, and a root is
freed once no value that may point into it is used any more.

A function's arguments are roots too, which own nothing. Where a value may point into very many roots that
cannot be freed meanwhile, one `RootGroup` stands in for them.

A flag that goes round a loop is a *placeholder* until all edges are known. Most then turn out to be constant.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from itertools import takewhile
from typing import final

from mypy_extensions import mypyc_attr

from tenbuf.api import FALSE, I1, TRUE, Block, Builder, Operation, Rewriter, Value, is_pure, simplify
from tenbuf.api.analysis import merged, share_constants
from tenbuf_affine.build import compare
from tenbuf_memref.build import address, compare_allocations
from tenbuf_scf.build import branch

Flag = bool | Value
Owned = dict[Value, Flag]
Roots = tuple[Value, ...]
Exits = list[tuple[Operation, Owned]]  # terminators that leave a region, each with what is owned there
MAX_LISTED = 16  # roots of one value, past which those that it only borrows are grouped


def are_many(roots: Roots) -> bool:
    return len(roots) > MAX_LISTED


def is_select(op: Operation | None) -> bool:
    return op is not None and op.name == "arith.select"


def new_placeholder() -> Value:
    return Value(I1, None, 0)


@final
class RootGroup:
    def __init__(self, members: Roots, first_argument: int | None) -> None:
        self.members = members  # which may be stand-ins in turn
        self.first_argument = first_argument  # the least number of a function argument among them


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
        self.home = function.body  # the block that gets the constants `true` and `false`
        self.roots: dict[Value, Roots] = {}  # all that a value may point into
        self.bases: dict[Value, Value] = {}  # the value that it certainly is a view of
        self.covered: set[Value] = set()  # choices that always point into one of their roots
        self.abandoned: set[Value] = set()  # roots that the program frees or hides; they are left alone
        self.transferred: set[Value] = set()  # roots whose ownership some edge takes over
        self.groups: dict[Value, RootGroup] = {}  # by stand-in
        self.arguments: set[Value] = set()  # the roots that are function arguments, or stand in for some
        self._resolved: dict[Value, Flag] = {}  # what the placeholders turned out to be
        self._constants: dict[tuple[Block, bool], Value] = {}
        self._unguarded: list[tuple[Operation, Value]] = []  # frees that still lack the test of their flag
        self.needs_folding = False
        self._built: list[Operation] = []
        rewriter.created = self._built

    def roots_of(self, values: list[Value]) -> Roots:
        if len(values) == 1:
            return self.roots.get(values[0], ())
        return merged([self.roots.get(value, ()) for value in values])

    def is_covered(self, value: Value) -> bool:
        """Whether it always points into one of its roots, and never into other memory, such as a global."""
        base = self.bases.get(value, value)
        roots = self.roots.get(base, ())
        return len(roots) > 0 and (roots[0] is base or base in self.covered)

    def set_roots(self, value: Value, roots: Roots) -> None:
        self.roots[value] = self.shortened(roots)

    def shortened(self, roots: Roots) -> Roots:
        """The roots, with one stand-in for the function arguments if those are many."""
        arguments = tuple([root for root in roots if root in self.arguments]) if are_many(roots) else ()
        if not are_many(arguments):
            return roots
        return (*[root for root in roots if root not in self.arguments], self.stand_in(arguments))

    def stand_in(self, members: Roots) -> Value:
        value = Value(I1, None, 0)
        self.groups[value] = RootGroup(members, self.first_argument(members))
        if self.arguments.issuperset(members):
            self.arguments.add(value)
        return value

    def ungrouped(self, roots: Roots, stand_ins: set[Value]) -> Roots:
        """The roots, with its members in place of each of the `stand_ins`."""
        if not stand_ins or stand_ins.isdisjoint(roots):
            return roots
        pending, found = list(roots), dict[Value, None]()
        for root in pending:
            if root not in found:
                found[root] = None
                pending += self.groups[root].members if root in stand_ins else ()
        return tuple([root for root in found if root not in stand_ins])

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
        if root not in self.abandoned:
            self.build_free(root, flag, builder)

    def build_free(self, root: Value, flag: Flag, builder: Builder) -> None:
        flag = self.current(flag)
        if flag is not False:
            op = self.rewriter.run.buffers.free(builder, root)
            if isinstance(flag, Value):
                self._unguarded.append((op, flag))

    def guard_frees(self) -> None:
        """Have each free run only if its flag is set. No placeholder may be open."""
        for op, flag in self._unguarded:
            known = self.current(flag)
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
        if self.needs_folding:
            simplify(self.rewriter.context, self.function)
        elif new := {op: None for op in self._built if op.results and not op.operands}:
            leading = takewhile(lambda op: not op.operands, self.function.body.ops())
            share_constants(self.function, [*[op for op in leading if op not in new], *new])

    def current(self, flag: Flag) -> Flag:
        while isinstance(flag, Value) and flag in self._resolved:
            flag = self._resolved[flag]
        return flag

    def resolve(self, placeholder: Value, flag: Flag) -> None:
        self._resolved[placeholder] = flag
        if placeholder.users:
            placeholder.replace_uses(self.materialize(flag))
            self.needs_folding |= isinstance(flag, bool)

    def materialize(self, flag: Flag) -> Value:
        flag = self.current(flag)
        if isinstance(flag, Value):
            return flag
        found = self._constants.get((self.home, flag))
        if found is None:
            b = self.rewriter.inside(self.home).at_start(self.home)
            found = self._constants[self.home, flag] = b.constant(TRUE if flag else FALSE)
        return found

    def transfer(self, op: Operation, values: list[Value], leaving: Owned) -> Transfer:
        """Just before `op`, pass each leaving root to a value that points into it, or else free it."""
        b, edge = self.rewriter.before(op), Transfer(op)
        holders: dict[Value, list[int]] = {}
        for at, value in enumerate(values):
            roots = self.roots.get(value, ())
            staying = []
            for root in roots if leaving else ():
                if root in leaving:
                    holders.setdefault(root, []).append(at)
                else:
                    staying.append(root)
            edge.flags.append(False)
            edge.borrowed.append(tuple(staying) if leaving else roots)
            edge.is_covered.append(len(edge.borrowed[at]) == len(roots) and self.is_covered(value))
        for at, value in enumerate(values) if holders else ():
            if self._is_one_of_leaving(value, leaving, holders):
                edge.flags[at] = True
                self._free_others(value, b)
                for root in self.roots[value]:
                    holders[root].clear()
        addresses: dict[Value, Value] = {}
        unclaimed: Owned = {}
        for root, flag in leaving.items():
            if root in holders:
                if not holders[root]:  # `_free_others` has seen to it.
                    continue
                flag = self._hand_over(root, self.current(flag), holders[root], values, edge, addresses)
            if flag is not False:
                unclaimed[root] = flag
        for root, flag in unclaimed.items():
            self.free(root, flag, b)
        return edge

    def _is_one_of_leaving(self, value: Value, leaving: Owned, holders: dict[Value, list[int]]) -> bool:
        """Whether the value is always one of several leaving owners, which no other value may point into."""
        roots, base = self.roots.get(value, ()), self.bases.get(value, value)
        if len(roots) < 2 or not value.is_memref or base not in self.covered:
            return False
        for root in roots:
            if root is base or root not in leaving or root in self.abandoned:
                return False
            if len(holders[root]) != 1 or self.current(leaving[root]) is not True:
                return False
        return True

    def _free_others(self, value: Value, b: Builder) -> None:
        """Free all of the value's roots but the one that it points into. Of two, that takes no branch:

        %other = arith.select %value_is_a, %b, %a
        memref.dealloc %other
        """
        roots = self.roots[value]
        self.transferred.update(roots)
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
        self.transferred.add(root)
        certain = -1
        for at in holders:
            if values[at].is_tensor or root in self.abandoned:
                return False
            if certain < 0 and self.bases.get(values[at], values[at]) is root:
                certain = at
        takers = holders if certain < 0 else [certain]
        for at in holders if len(holders) > 1 else ():
            edge.co_owners.setdefault(at, set()).update([taker for taker in takers if taker != at])
        if certain >= 0:
            edge.flags[certain] = self._either(edge.flags[certain], flag)
            return False
        for at in takers:
            for buffer in (values[at], root):
                if buffer not in addresses:
                    addresses[buffer] = address(self.rewriter, buffer)
            taken = self._both(flag, compare(self.rewriter, "eq", addresses[values[at]], addresses[root]))
            edge.flags[at] = self._either(edge.flags[at], taken)
            flag = self._unless(flag, taken)
        return flag

    def keep_chosen(self, select: Operation, following: Operation, owned: Owned) -> None:
        """Let a select between two owners own the one that it picks, and free the other.

        %kept = arith.select %c, %a, %b
        %other = arith.select %c, %b, %a
        memref.dealloc %other
        """
        condition, first, second = select.operands
        b, chosen = self.rewriter.before(following), select.result
        flags = self.current(owned.pop(first)), self.current(owned.pop(second))
        owned[chosen] = self._select(condition, flags[0], flags[1])
        other = b.value(select.name, condition, second, first, type=chosen.type)
        self.free(other, self._select(condition, flags[1], flags[0]), b)
        self.transferred.update(select.operands[1:])
        borrowed = [root for root in self.roots[chosen] if root is not first and root is not second]
        self.roots[chosen] = (chosen, *borrowed)

    def _select(self, condition: Value, first: Flag, second: Flag) -> Flag:
        if first is second:
            return first
        return self.rewriter.value(
            "arith.select", condition, self.materialize(first), self.materialize(second), type=I1
        )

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

    def receive(self, targets: list[Value], edges: list[Transfer]) -> dict[int, bool]:
        """Set the roots of the values that `edges` lead to. Gives the owners, and if each always is one."""
        receivers: dict[int, bool] = {}
        for at in range(len(targets)):
            ever, always = False, True
            for edge in edges:
                flag = self.current(edge.flags[at])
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
            self.set_roots(target, merged(parts))
            if is_covered:
                self.covered.add(target)
            else:
                self.covered.discard(target)
        return receivers

    def pass_flag(self, at: int, edges: list[Transfer]) -> None:
        """Have each edge also pass the flag of one of its values."""
        for edge in edges:
            self.rewriter.location = edge.op.location
            edge.op.append_operand(self.materialize(edge.flags[at]))

    def received_flag(self, at: int, edges: list[Transfer], receiver: Value) -> Value:
        """The receiver, a new argument or result, once each edge passes it that flag."""
        self.pass_flag(at, edges)
        return receiver

    def settle(self, incoming: dict[Value, list[Flag]]) -> set[Value]:
        """The placeholders that vary. Each other one becomes the one flag that its edges ever bring."""
        takers: dict[Flag, list[Value]] = {}
        for placeholder, flags in incoming.items():
            for flag in flags:
                takers.setdefault(self.current(flag), []).append(placeholder)
        only: dict[Flag, Flag] = {flag: flag for flag in takers if flag not in incoming}
        pending, varying = list(only), set[Value]()
        while pending:
            source = pending.pop()
            for taker in takers.get(source, ()):
                if taker not in only:
                    only[taker] = only[source]
                    pending.append(taker)
                if taker not in varying and (source in varying or only[taker] is not only[source]):
                    varying.add(taker)
                    pending.append(taker)
        for placeholder in incoming:
            if placeholder not in varying:
                self.resolve(placeholder, only.get(placeholder, False))
        return varying
