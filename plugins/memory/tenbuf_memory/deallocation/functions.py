"""Frees every buffer after its last use, one function at a time, callees first."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from tenbuf.api import (
    Builder,
    Captures,
    Cause,
    Effect,
    Fate,
    MemRefType,
    Operation,
    Reason,
    Rewriter,
    Role,
    Run,
    Value,
    analyze_aliases,
    conforms,
    enclosing_scope,
    exits,
    has_body,
    identity_type,
    is_buffer,
    is_private,
    may_capture_or_free,
    simplify,
)
from tenbuf_bufferization.ops.tensors import Released
from tenbuf_func.transforms.symbol_uses import address_taken
from tenbuf_memory.deallocation.deferred import FreeList, can_defer
from tenbuf_memory.deallocation.ownership import Flag, Handover, Owned, Ownership
from tenbuf_memory.deallocation.regions import Lifetimes
from tenbuf_memory.deallocation.results import (
    Contract,
    Promise,
    add_flag_result,
    common_contract,
    differs_from_all,
)
from tenbuf_memref.build import base_type
from tenbuf_scf.build import branch


class Scratch(dict[Value, Operation | None]):
    """Dialect state: function arguments that may be overwritten, each with the last op that uses it."""


class Unsettled:
    """Dialect state: the allocations that are not simply freed by name. Some of them are `returned`."""

    def __init__(self) -> None:
        self.all: set[Value] = set()
        self.returned: set[Value] = set()


class Deallocator(Ownership):
    """`is_managed` picks the allocations to free; `promise` is asked about each memref result."""

    def __init__(
        self, run: Run, is_managed: Callable[[Value], bool], promise: Callable[[Operation, int], Promise]
    ) -> None:
        super().__init__()
        self.run, self.is_managed, self.promise = run, is_managed, promise
        self.rewriter = Rewriter(run)
        self.aliases = analyze_aliases(run)
        self.calls = self.aliases.calls
        self.captures = Captures(self.aliases, run.ops(may_capture_or_free))
        self.contracts: dict[Operation, Contract] = {}
        self.deferred = set(filter(self._ends_with_its_function, self.captures.long_lived))
        self._waiting: list[tuple[Value, Flag]] = []  # those of the current function
        self._named: set[Operation] | None = None

    def functions(self, allocating: Container[Operation] | None = None) -> None:
        """Deallocate the module's functions. With `allocating`, the others only free what calls give them."""
        own = self.run.module.functions()
        is_own = set(own)
        for group in self.calls.callees_first(own):
            for function in group:
                self.contracts[function] = self._promised(function, group)
            for function in filter(is_own.__contains__, group):
                if has_body(function) and (
                    allocating is None or function in allocating or self._is_busy(function)
                ):
                    self.function(function, is_recursive=self.calls.is_recursive(group))

    def _is_busy(self, function: Operation) -> bool:
        """Whether a function that allocates nothing gets new memory from a call, or has results to settle."""
        results = enumerate(function.attrs["function_type"].results)
        if any(
            type_.is_memref and self.promise(function, at) is not Promise.BORROWED for at, type_ in results
        ):
            return True
        return any(self.contracts[each].may_be_new for each in self.calls.called_from(function))

    def function(self, function: Operation, *, is_recursive: bool = False) -> None:
        contract = self.contracts.setdefault(function, Contract())
        results = function.attrs["function_type"].results
        promises = {at: self.promise(function, at) for at, type_ in enumerate(results) if type_.is_memref}
        as_written = [at for at, promise in promises.items() if promise is Promise.AS_WRITTEN]
        known = {at for at in as_written if not is_recursive and self._is_new_or_argument(function, at)}

        lifetimes = Lifetimes(self.rewriter, self.aliases, self, self.captures.escaping)
        ledger = lifetimes.ledger
        ledger.roots.update((argument, (argument,)) for argument in filter(is_buffer, function.body.args))
        returns: list[tuple[Operation, Owned]] = []
        lifetimes.region(function.regions[0], {}, lambda op, owned: returns.append((op, owned)))
        self._note_last_uses(function, lifetimes)

        edges = [ledger.hand_over(op, op.operands.copy(), owned) for op, owned in returns]
        for at, promise in promises.items():
            is_new = any(edge.flags[at] is not False or edge.lenders[at] for edge in edges)
            if promise is Promise.OWNED or (promise is Promise.EITHER and (is_new or is_recursive)):
                contract.own(at)
                for edge in edges:
                    self._own_result(edge, at)
            elif promise is Promise.AS_WRITTEN and not is_recursive:
                self._tell_callers(function, at, edges, is_known=at in known)
        for at in contract.flags:
            for edge in edges:
                self.rewriter.before(edge.op)
                edge.op.append_operand(ledger.materialize(edge.flags[at]))
        self._defer_frees(function)
        unsettled = self.run.state(Unsettled)
        unsettled.all.update(ledger.abandoned, ledger.passed_on)
        unsettled.returned.update(root for _, owned in returns for root in owned)
        if ledger.needs_folding:
            simplify(self.run.context, function)

    def may_own(self, result: Value) -> bool:
        return result not in self.captures.long_lived and self._may_be_ours(result)

    def always_owns(self, result: Value) -> bool:
        contract = self._contract_of(result.op) if result.op else None
        is_owned = self.is_managed(result) or (contract is not None and result.index in contract.owned)
        return is_owned and self.may_own(result)

    def ownership(self, result: Value) -> Flag:
        if not self._may_be_ours(result):
            return False
        flag = self._flag(result)
        if result not in self.captures.long_lived:
            return flag
        self._waiting.append((result, flag))
        return False

    def co_owners(self, result: Value) -> Sequence[Value]:
        contract = self._contract_of(result.op) if result.op else None
        shared = contract.shared.get(result.index, ()) if contract else ()
        return [result.op.results[at] for at in shared] if result.op else ()

    def _may_be_ours(self, result: Value) -> bool:
        if result.op is None or not result.type.is_memref:
            return False
        contract = self._contract_of(result.op)
        return self.is_managed(result) or (contract is not None and result.index in contract.may_be_new)

    def _flag(self, result: Value) -> Flag:
        assert result.op is not None
        contract = self._contract_of(result.op)
        if contract is None or result.index in contract.owned or self.is_managed(result):
            return True
        if result.index in contract.flags:
            return result.op.results[contract.flags[result.index]]
        lent = [each for each in self.aliases.sources(result) if each.type.is_memref]
        return not lent or differs_from_all(self.run.builder().after(result.op), result, lent)

    def _contract_of(self, call: Operation) -> Contract | None:
        callees = self.calls.callees(call)
        return common_contract([self.contracts[each] for each in callees]) if callees else None

    def _promised(self, function: Operation, group: Sequence[Operation]) -> Contract:
        """The contract of a declaration, and of a function that is called before its body is seen."""
        contract, results = Contract(), function.attrs["function_type"].results
        memrefs = {at: self.promise(function, at) for at, type_ in enumerate(results) if type_.is_memref}
        is_recursive = self.calls.is_recursive(group)
        for at, promise in memrefs.items():
            if promise is Promise.OWNED or (
                promise is Promise.EITHER and (is_recursive or not has_body(function))
            ):
                contract.own(at)
            elif promise is Promise.AS_WRITTEN and is_recursive and self._may_change_signature(function):
                origins = [each for op in exits(function) for each in self.aliases.origins(op.operands[at])]
                if any(
                    self.is_managed(each) or (each.op and self.calls.callees(each.op)) for each in origins
                ):
                    self._add_flag(function, contract, at)
                    contract.shared.update({each: set(memrefs) - {each} for each in memrefs})
        return contract

    def _is_new_or_argument(self, function: Operation, at: int) -> bool:
        """Whether a result that is none of the arguments is certainly the caller's to free."""

        def is_ours(origin: Value) -> bool:
            contract = self._contract_of(origin.op) if origin.op else None
            is_new = self.is_managed(origin) or (
                contract is not None and origin.index in contract.new_or_argument
            )
            is_left = self.aliases.reach(origin).fate & (Fate.CAPTURED | Fate.FREED)
            return is_new and not is_left

        origins = [each for op in exits(function) for each in self.aliases.origins(op.operands[at])]
        return all(each.argument_of is function.body or is_ours(each) for each in origins)

    def _tell_callers(self, function: Operation, at: int, edges: list[Handover], *, is_known: bool) -> None:
        """Settle how callers learn whether they own a result that is returned as it is."""
        contract = self.contracts[function]
        flags, shared = (
            {edge.flags[at] for edge in edges},
            {each for edge in edges for each in edge.lenders[at]},
        )
        contract.shared[at] = shared
        if flags == {True}:
            contract.own(at)
        elif is_known and not shared:
            contract.new_or_argument.add(at)
            contract.may_be_new.update([at] if flags - {False} else [])
        elif flags - {False} and self._may_change_signature(function):
            self._add_flag(function, contract, at)

    def _add_flag(self, function: Operation, contract: Contract, at: int) -> None:
        contract.flags[at] = add_flag_result(function, self.calls.calls_of(function))
        contract.may_be_new.add(at)

    def _may_change_signature(self, function: Operation) -> bool:
        if self._named is None:
            self._named = address_taken(self.run.module)
        return is_private(function) and function not in self._named

    def _ends_with_its_function(self, buffer: Value) -> bool:
        """Whether nothing frees the buffer, and all that is returned of it may be a clone."""
        fate, returned, stored_in = self.aliases.reach(buffer)
        assert buffer.op is not None
        function = enclosing_scope(buffer.op)
        is_cloned = all(
            role is Role.POINTER and self.promise(function, at) is Promise.OWNED for at, role in returned
        )
        return is_cloned and not stored_in and not fate & (Fate.FREED | Fate.KEPT)

    def _defer_frees(self, function: Operation) -> None:
        lists: dict[MemRefType, FreeList] = {}
        builder = self.run.builder()
        for buffer, flag in self._waiting:
            if buffer not in self.deferred:
                continue
            if not can_defer(buffer):
                self.run.warn(
                    f"this {buffer.type} is never freed: it is used after its region", buffer.location
                )
                continue
            if (base := base_type(buffer.type)) not in lists:
                lists[base] = FreeList(builder, function, base)
            last = flag.op if isinstance(flag, Value) else buffer.op
            assert last is not None
            lists[base].append(builder.after(last), buffer, flag)
        self._waiting.clear()

    def _note_last_uses(self, function: Operation, lifetimes: Lifetimes) -> None:
        scratch, ledger = self.run.state(Scratch), lifetimes.ledger
        lent = [argument for argument in function.body.args if argument in scratch]
        for op in function.body if lent else ():
            for root in ledger.roots_of(self.aliases.uses.of(op)):
                if root in scratch:
                    scratch[root] = op
        for argument in lent:
            if argument in ledger.abandoned or len(function.regions[0].blocks) > 1:
                del scratch[argument]

    def _own_result(self, edge: Handover, at: int) -> None:
        """Clone a result on the paths where it is not the function's to give away."""
        op, flag = edge.op, edge.flags[at]
        rewriter, buffer = self.rewriter.before(op), op.operands[at]
        contiguous = identity_type(buffer.type)
        arguments = [
            root.index for root in edge.borrowed[at] if root.block.parent is op.parent and not root.op
        ]

        def clone(b: Builder) -> list[Value]:
            assert b.block is not None
            rewriter.block, rewriter.anchor = b.block, b.anchor
            reason = Reason(
                Cause.RETURNED, None, buffer.location, op.location, argument=min(arguments, default=None)
            )
            fresh = rewriter.duplicate(
                buffer, contiguous if conforms(contiguous, buffer.type) else buffer.type, reason
            )
            return [rewriter.cast(fresh, buffer.type)]

        if flag is False:
            op.set_operand(at, *clone(rewriter))
        elif flag is not True:
            op.set_operand(at, *branch(self.run.builder().before(op), flag, lambda _: [buffer], clone))


def free_own_buffers(run: Run) -> None:
    """Free what bufferization allocated. Memrefs that the program had before stay its own business."""
    if not run.options.deallocate:
        _free_released(run)
        return
    summaries = run.analysis.summaries

    def promise(function: Operation, at: int) -> Promise:
        outcome = summaries[function].outcomes.get(at) if function in summaries else None
        if outcome is None:
            return Promise.AS_WRITTEN
        return Promise.OWNED if outcome.is_new else Promise.BORROWED

    busy = {enclosing_scope(buffer.op) for buffer in run.owned if buffer.op and buffer.op.block}
    called = set(run.analysis.callees.values())
    for function, summary in summaries.items():
        if function in busy:
            # A caller in this module gives up only what the summary says is written.
            parameters = summary.boundary.parameters
            given = summary.writes if function in called else parameters.keys()
            run.state(Scratch).update(
                (function.body.args[at], None)
                for at in given - summary.materializes
                if parameters[at].is_scratch
            )
    Deallocator(run, run.owned.__contains__, promise).functions(busy)


def _free_released(run: Run) -> None:
    """Where nothing else is freed, free the buffers that a `dealloc_tensor` names, after their last uses."""
    markers = [op for op in run.state(Released) if op.block is not None]
    if not markers:
        return
    aliases, summaries, managed = analyze_aliases(run), run.analysis.summaries, set()
    for marker in markers:
        for origin in aliases.origins(marker.operands[0]):
            callee = run.analysis.callees.get(origin.op) if origin.op else None
            outcome = summaries[callee].outcomes.get(origin.index) if callee else None
            if origin.op and (origin.op.kind.effect is Effect.ALLOCATE or (outcome and outcome.is_unshared)):
                managed.add(origin)
    deallocator = Deallocator(run, managed.__contains__, lambda *_: Promise.BORROWED)
    deallocator.functions({enclosing_scope(op) for op in markers})
    for marker in markers:
        marker.erase()
