"""Frees every buffer after its last use, and settles who owns what a function returns."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tenbuf.api import (
    Access,
    Builder,
    Cause,
    Effect,
    Operation,
    Reason,
    Rewriter,
    Run,
    Symbols,
    Value,
    components,
    conforms,
    enclosing_scope,
    identity_type,
    simplify,
)
from tenbuf_scf.build import branch

from tenbuf_memref.ledger import Flag, Owned
from tenbuf_memref.lifetimes import Lifetimes
from tenbuf_memref.pointers import is_pointer


class Promise(Enum):
    """What a function tells its callers about one memref result."""

    OWNED = auto()  # theirs to free; it is cloned on any path where it would not be
    BORROWED = auto()  # never theirs
    EITHER = auto()  # borrowed if it never is new memory, else owned
    AS_WRITTEN = auto()  # never cloned, since the program may rely on what it aliases


class Contract(NamedTuple):
    owned: set[int]  # results
    lenders: dict[int, Sequence[int]]  # the arguments that each other result may point into
    kept: set[int]  # arguments that the function frees or hides


class Scratch(dict[Value, Operation | None]):
    """Dialect state: function arguments that may be overwritten, each with the last op that uses it."""


class Unsettled:
    """Dialect state: the allocations that are not simply freed by name. Some of them are `returned`."""

    def __init__(self) -> None:
        self.all: set[Value] = set()
        self.returned: set[Value] = set()


class Deallocator:
    """`is_managed` picks the allocations to free; `promise` is asked about each memref result."""

    def __init__(
        self, run: Run, is_managed: Callable[[Value], bool], promise: Callable[[Operation, int], Promise]
    ) -> None:
        self.run, self.is_managed, self.promise = run, is_managed, promise
        self.rewriter = Rewriter(run)
        self.contracts: dict[Operation, Contract] = {}
        self.callees: dict[Operation, Operation] = {}

    def module(
        self, root: Operation, symbols: Symbols | None = None, idle: Container[Operation] = ()
    ) -> None:
        """`idle` functions neither allocate, nor keep or free an argument."""
        symbols = symbols or Symbols()
        calls: dict[Operation, list[Operation]] = {}
        for function in self.run.module.functions():
            if function.is_within(root):
                calls[function] = []
        for op in self.run.ops(lambda kind: kind.is_call):
            if callee := symbols.called_by(op):
                self.callees[op] = callee
                calls.get(enclosing_scope(op), []).append(callee)
        for group in components(calls, lambda function: calls.get(function, ())):
            for function in group:
                self.contracts[function] = self._promised(function)
            is_recursive = len(group) > 1 or group[0] in calls.get(group[0], ())
            for function in group:
                owns = any(self.contracts[each].owned for each in (function, *calls.get(function, ())))
                if function in calls and function.regions[0].blocks and (owns or function not in idle):
                    self.function(function, is_fixed=is_recursive)

    def _promised(self, function: Operation) -> Contract:
        """The contract of a declaration, and of a function that is called before its body is seen."""
        signature = function.attrs["function_type"]
        memrefs = [at for at, type_ in enumerate(signature.results) if type_.is_memref]
        owned = {at for at in memrefs if self.promise(function, at) in (Promise.OWNED, Promise.EITHER)}
        return Contract(owned, {}, set())

    def function(self, function: Operation, *, is_fixed: bool = False) -> None:
        lifetimes = Lifetimes(self.rewriter, self._owns, self._abandons, self._lenders)
        ledger, arguments = lifetimes.ledger, list(filter(is_pointer, function.body.args))
        ledger.roots.update((argument, (argument,)) for argument in arguments)
        returns: list[tuple[Operation, Owned]] = []
        lifetimes.region(function.regions[0], {}, lambda op, owned: returns.append((op, owned)))
        contract = self.contracts.setdefault(function, Contract(set(), {}, set()))
        contract.kept.update(argument.index for argument in arguments if argument in ledger.abandoned)
        self._note_last_uses(function, lifetimes)
        edges = [ledger.hand_over(op, op.operands, owned) for op, owned in returns]
        shares_nothing = not any(any(edge.lenders) for edge in edges)
        for at, type_ in enumerate(function.attrs["function_type"].results):
            promise = self.promise(function, at) if type_.is_memref else Promise.BORROWED
            is_new = any(edge.flags[at] is not False or edge.lenders[at] for edge in edges)
            if promise is Promise.EITHER and not is_new and not is_fixed:
                contract.owned.discard(at)
            is_unshared = shares_nothing and all(edge.flags[at] is True for edge in edges)
            if promise is Promise.AS_WRITTEN and is_unshared and not is_fixed:
                contract.owned.add(at)
            roots = [root for edge in edges for root in edge.borrowed[at]]
            contract.lenders[at] = [root.index for root in roots if root.argument_of is function.body]
            for edge in edges if at in contract.owned else ():
                self._own_result(edge.op, at, edge.flags[at], min(contract.lenders[at], default=None))
        unsettled = self.run.state(Unsettled)
        unsettled.all.update(ledger.abandoned, ledger.passed_on)
        unsettled.returned.update(root for _, owned in returns for root in owned)
        if ledger.needs_folding:
            simplify(self.run.context, function)

    def _note_last_uses(self, function: Operation, lifetimes: Lifetimes) -> None:
        scratch, ledger = self.run.state(Scratch), lifetimes.ledger
        lent = [argument for argument in function.body.args if argument in scratch]
        for op in function.body if lent else ():
            for root in ledger.roots_of(lifetimes.pointers.used_by(op)):
                if root in scratch:
                    scratch[root] = op
        for argument in lent:
            if argument in ledger.abandoned or len(function.regions[0].blocks) > 1:
                del scratch[argument]

    def _own_result(self, op: Operation, at: int, flag: Flag, argument: int | None) -> None:
        rewriter, buffer = self.rewriter.before(op), op.operands[at]
        contiguous = identity_type(buffer.type)

        def clone(b: Builder) -> list[Value]:
            assert b.block is not None
            rewriter.block, rewriter.anchor = b.block, b.anchor
            reason = Reason(Cause.RETURNED, None, buffer.location, op.location, argument=argument)
            fresh = rewriter.duplicate(
                buffer, contiguous if conforms(contiguous, buffer.type) else buffer.type, reason
            )
            return [rewriter.cast(fresh, buffer.type)]

        if flag is False:
            op.set_operand(at, *clone(rewriter))
        elif flag is not True:
            op.set_operand(at, *branch(self.run.builder().before(op), flag, lambda _: [buffer], clone))

    def _owns(self, result: Value) -> bool:
        op = result.op
        if op is None or not result.type.is_memref:
            return False
        if op in self.callees:
            return result.index in self.contracts[self.callees[op]].owned
        return self.is_managed(result)

    def _abandons(self, op: Operation, at: int) -> bool:
        if op in self.callees:
            return at in self.contracts[self.callees[op]].kept
        if op.kind.effect_of(op) in (Effect.NONE, Effect.READ):
            return False
        is_stored = any(op.operands[at].type is getattr(other.type, "element", None) for other in op.operands)
        return is_stored or Access.FREE in op.kind.access(op, at)

    def _lenders(self, result: Value) -> Sequence[Value] | None:
        op = result.op
        lenders = self.contracts[self.callees[op]].lenders.get(result.index) if op in self.callees else None
        return None if op is None or lenders is None else [op.operands[at] for at in lenders]


class TemporaryFreer(Deallocator):
    """Frees anew some buffers that had a plain free, which proves that no op keeps or frees them."""

    def __init__(self, run: Run, temporaries: Container[Value]) -> None:
        super().__init__(run, temporaries.__contains__, lambda *_: Promise.BORROWED)

    def _abandons(self, op: Operation, at: int) -> bool:
        return False


def free_own_buffers(run: Run) -> None:
    """Free what bufferization allocated. Memrefs that the program had before stay its own business."""
    if not run.options.deallocate:
        return
    summaries = run.analysis.summaries

    def is_managed(result: Value) -> bool:
        op = result.op
        return op in run.reasons or (
            op is not None and op.name == "func.call_indirect" and result in run.analysis.places
        )

    def promise(function: Operation, at: int) -> Promise:
        outcome = summaries[function].outcomes.get(at) if function in summaries else None
        if outcome is None:
            return Promise.AS_WRITTEN
        return Promise.OWNED if outcome.is_new else Promise.BORROWED

    makers = [*run.reasons, *run.ops(lambda kind: kind.name == "func.call_indirect")]
    busy, idle = {enclosing_scope(op) for op in makers}, set()
    called = set(run.analysis.callees.values())
    for function, summary in summaries.items():
        parameters, types = summary.boundary.parameters, function.attrs["function_type"]
        memrefs = sum(type_.is_memref for type_ in types.inputs + types.results)
        if function in busy:
            # A caller in this module gives up only what the summary says is written.
            given = summary.writes if function in called else parameters
            run.state(Scratch).update(
                (function.body.args[at], None) for at in given if parameters[at].is_scratch
            )
        elif not summary.escapes and memrefs == len(parameters) + len(summary.outcomes):
            idle.add(function)
    Deallocator(run, is_managed, promise).module(run.module.op, idle=idle)
