"""Frees every buffer after its last use, one function at a time, callees first."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from mypy_extensions import mypyc_attr

from tenbuf.api import (
    UNCHANGED,
    Builder,
    Cause,
    Operation,
    Reason,
    Rewriter,
    Run,
    Value,
    enclosing_scope,
    is_private,
)
from tenbuf.api.analysis import Captures, Fate, Role, analyze_aliases, has_body, is_buffer
from tenbuf_memory.deallocation.deferred import free_on_return
from tenbuf_memory.deallocation.flags import Flag
from tenbuf_memory.deallocation.ownership import Owners, Ownership, Transfer
from tenbuf_memory.deallocation.regions import RegionDeallocator
from tenbuf_memory.deallocation.results import Convention, ResultOwnership, conventions_of
from tenbuf_scf.build import branch


class Scratch(dict[Value, Operation | None]):
    """Dialect state: function arguments that may be overwritten, each with the last op that uses it."""


@mypyc_attr(native_class=False)
class Transferred(set[Value]):
    """Dialect state: the allocations of private functions that are not simply freed by name."""


class Deallocator(Ownership):
    """`is_managed` picks the allocations to free; `convention` is asked about each memref result."""

    def __init__(
        self,
        run: Run,
        is_managed: Callable[[Value], bool],
        convention: Callable[[Operation, int], Convention],
        exclusive: Container[Value] = (),
    ) -> None:
        super().__init__()
        self.run, self.is_managed, self.exclusive = run, is_managed, exclusive
        self.rewriter = Rewriter(run)
        self.aliases = analyze_aliases(run)
        self.results = ResultOwnership(run, self.aliases, is_managed, convention)
        self.captures = Captures(self.aliases, run.ops(Captures.concerns))
        self._deferrable = set(filter(self._ends_with_its_function, self.captures.long_lived))
        self._deferred: list[tuple[Value, Flag]] = []  # those of the current function

    def functions(self, allocating: Container[Operation] | None = None) -> None:
        """Deallocate the module's functions. With `allocating`, the others only free what calls give them."""
        own, calls = dict.fromkeys(self.run.module.functions()), self.aliases.calls
        for group in calls.callees_first(list(own)):
            is_recursive = calls.is_recursive(group)
            for function in group:
                self.results.declare(function, is_recursive=is_recursive)
            for function in filter(has_body, group):
                has_work = allocating is None or function in allocating or self._has_work(function)
                if has_work and function in own:
                    self._function(function, is_recursive)

    def _has_work(self, function: Operation) -> bool:
        """Whether a function that allocates nothing gets new memory from a call, or has results to settle."""
        if self.results.functions[function].conventions:
            return True
        return any(
            self.results.functions[each].may_be_owned for each in self.aliases.calls.called_from(function)
        )

    def _function(self, function: Operation, is_recursive: bool) -> None:
        regions = RegionDeallocator(self.rewriter, function, self.aliases, self, self.captures)
        owners, results = regions.owners, self.results.functions[function]
        for argument in function.body.args:
            if is_buffer(argument):
                owners.roots.define(argument, (argument,))
        exits = regions.region(function.regions[0], {})
        owners.guard_frees()
        self._note_last_uses(function, owners)

        returns = [owners.transfer(op, op.operands, owned) for op, owned in exits]
        for at, convention in results.conventions.items():
            is_new = any(each.flags[at] is not False or each.co_owners.get(at) for each in returns)
            if at in results.owned or (convention is Convention.EITHER and is_new):
                results.own(at)
                for each in returns:
                    if each.flags[at] is not True:
                        self._clone_unless_owned(each, at, owners.roots.first_argument(each.borrowed[at]))
            elif convention is Convention.AS_WRITTEN and not is_recursive:
                self.results.settle(function, at, returns)
        for at in results.flags:
            owners.pass_flag(at, returns)
        if self._deferred:
            free_on_return(self.run, self._deferred)
            self._deferred.clear()
            owners.flags.needs_folding = True
        if is_private(function):
            self.run.state(Transferred).update(owners.abandoned, owners.transferred)
        owners.finish()

    def may_own(self, result: Value) -> bool:
        return result not in self.captures.long_lived and self._may_be_ours(result)

    def always_owns(self, result: Value) -> bool:
        return self.may_own(result) and (
            self.is_managed(result) or result.index in self.results.of(result).owned
        )

    def ownership(self, result: Value) -> Flag:
        flag = self._may_be_ours(result) and (self.is_managed(result) or self.results.flag(result))
        if flag is not False and result in self._deferrable:
            self._deferred.append((result, flag))
        return result not in self.captures.long_lived and flag

    def co_owners(self, result: Value) -> Sequence[Value]:
        shared = self.results.of(result).shared.get(result.index, ())
        return [result.op.results[at] for at in shared] if result.op else ()

    def is_exclusive(self, argument: Value) -> bool:
        return argument in self.exclusive

    def _may_be_ours(self, result: Value) -> bool:
        if result.op is None or not result.is_memref:
            return False
        return self.is_managed(result) or result.index in self.results.of(result).may_be_owned

    def _ends_with_its_function(self, buffer: Value) -> bool:
        """Whether nothing frees the buffer, and all that is returned of it may be a clone."""
        fate, returned, stored_in = self.aliases.reach(buffer)
        assert buffer.op is not None
        function = enclosing_scope(buffer.op)
        is_cloned = all(
            role is Role.POINTER and self.results.convention(function, at) is Convention.OWNED
            for at, role in returned
        )
        return is_cloned and not stored_in and not fate & (Fate.FREED | Fate.KEPT)

    def _note_last_uses(self, function: Operation, owners: Owners) -> None:
        scratch = self.run.state(Scratch)
        lent = [argument for argument in function.body.args if argument in scratch]
        seen, op, unused = set[Value](), function.body.last, len(lent)
        while op is not None and unused:
            for value in self.aliases.uses.of(op):
                for root in owners.roots.unseen(owners.roots.of(value), seen):
                    if root in scratch:
                        scratch[root], unused = op, unused - 1
            op = op.prev
        for argument in lent:
            if argument in owners.abandoned or len(function.regions[0].blocks) > 1:
                del scratch[argument]

    def _clone_unless_owned(self, edge: Transfer, at: int, argument: int | None) -> None:
        """Clone a result on the paths where it is not the function's to give away."""
        op, flag = edge.op, edge.flags[at]
        rewriter, buffer = self.rewriter.before(op), op.operands[at]

        def clone(b: Builder) -> list[Value]:
            assert b.block is not None
            rewriter.block, rewriter.anchor = b.block, b.anchor
            reason = Reason(Cause.RETURNED, None, buffer.location, op.location, argument=argument)
            return [rewriter.duplicate_as(buffer, buffer.type, reason)]

        if flag is False:
            op.set_operand(at, *clone(rewriter))
        elif isinstance(flag, Value):
            op.set_operand(at, *branch(self.run.builder().before(op), flag, lambda _: [buffer], clone))


def free_own_buffers(run: Run) -> object:
    """Free what bufferization allocated. Memrefs that the program had before stay its own business."""
    if run.options.workspace or not run.options.deallocate:
        return UNCHANGED
    summaries = run.analysis.summaries

    def convention(function: Operation, at: int) -> Convention:
        outcome = summaries[function].outcomes.get(at) if function in summaries else None
        if outcome is None or (outcome.is_new and len(outcome.sources) > 1 and has_body(function)):
            return Convention.AS_WRITTEN
        return Convention.OWNED if outcome.is_new else Convention.BORROWED

    busy = {enclosing_scope(buffer.op) for buffer in run.owned if buffer.op and buffer.op.block}
    if not busy and not any(conventions_of(each, convention) for each in run.module.functions()):
        return UNCHANGED
    run.state(Scratch).update((each, None) for each in donated_scratch(run) if each.block.parent in busy)
    Deallocator(run, run.owned.__contains__, convention, run.analysis.exclusive).functions(busy)
    return None


def donated_scratch(run: Run) -> list[Value]:
    """The arguments that may be overwritten once their values are no longer needed."""
    called, found = set(run.analysis.callees.values()), list[Value]()
    for function, summary in run.analysis.summaries.items():
        # A caller in this module gives up only what the summary says is written.
        parameters = summary.boundary.parameters
        given = summary.writes.numbers() if function in called else parameters
        scratch = [at for at in given if parameters[at].is_scratch and not summary.materializes.has(at)]
        found += [function.body.args[at] for at in scratch]
    return found
