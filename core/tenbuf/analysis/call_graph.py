"""Which functions a call may reach, and who calls each function."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mypy_extensions import mypyc_attr

from tenbuf.ir.attributes import SymbolRefAttr
from tenbuf.ir.graphs import components
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.symbols import Symbols, enclosing_scope
from tenbuf.ir.types import FunctionType, Type


def has_body(function: Operation) -> bool:
    return bool(function.regions and function.regions[0].blocks)


def call_arguments(call: Operation) -> list[Value]:
    return call.operands[1:] if call.kind.is_indirect_call else call.operands


@mypyc_attr(allow_interpreted_subclasses=True)
class CallGraph:
    """Of the functions within `root`. `ops` may list the calls and the ops that name functions."""

    def __init__(self, root: Operation, ops: Sequence[Operation] | None = None) -> None:
        self.root = root
        self.symbols = Symbols()
        self._given = ops
        self._callees: dict[Operation, Sequence[Operation]] = {}
        self._within: dict[Operation, list[Operation]] | None = None  # the calls in each function
        self._reaching: dict[Operation, list[Operation]] = {}
        self._called: dict[Operation, list[Operation]] = {}
        self._named: dict[Type, dict[Operation, None]] | None = None

    def callees(self, op: Operation) -> Sequence[Operation]:
        """The functions that the op may call. An indirect call may reach all of its type that are named."""
        found = self._callees.get(op)
        if found is None:
            if op.kind.is_call:
                named = self.symbols.called_by(op)
            elif op.kind.is_indirect_call:
                named = self._named_by(op.operands[0].op) if op.operands[0].op else None
            else:
                return ()
            if named is None and op.kind.is_indirect_call:
                found = list(self._address_taken().get(op.operands[0].type, ()))
            else:
                found = [] if named is None else [named]
            self._callees[op] = found
        return found

    def calls_in(self, function: Operation) -> Sequence[Operation]:
        return self._link().get(function, ())

    def calls_of(self, function: Operation) -> Sequence[Operation]:
        self._link()
        return self._reaching.get(function, ())

    def called_from(self, function: Operation) -> list[Operation]:
        self._link()
        return self._called.get(function, [])

    def callees_first(self, functions: Sequence[Operation]) -> list[list[Operation]]:
        """The functions and all that they call, in groups that call one another."""
        return list(components(functions, self.called_from))

    def is_recursive(self, group: Sequence[Operation]) -> bool:
        return len(group) > 1 or group[0] in self.called_from(group[0])

    def may_run(
        self, call: Operation, is_wanted: Callable[[Operation], bool], known: dict[Operation, bool]
    ) -> bool:
        """Whether a wanted op, or code that cannot be seen, may run during the call. `known` is a cache."""
        callees = self.callees(call)
        for group in components(callees, lambda each: [] if each in known else self.called_from(each)):
            if group[0] not in known:
                inner = [op for function in group for op in function.walk()[1:]]
                found = not all(map(has_body, group)) or any(
                    any(map(known.get, targets)) if (targets := self.callees(op)) else is_wanted(op)
                    for op in inner
                )
                known.update(dict.fromkeys(group, found))
        return not callees or any(known[callee] for callee in callees)

    def _ops(self) -> Sequence[Operation]:
        if self._given is None:
            self._given = self.root.walk()
        return self._given

    def _link(self) -> dict[Operation, list[Operation]]:
        """The calls in each function. On first use, it also notes those that reach each."""
        if self._within is None:
            self._within = {}
            for op in self._ops():
                if callees := self.callees(op):
                    caller = enclosing_scope(op)
                    self._within.setdefault(caller, []).append(op)
                    self._called.setdefault(caller, []).extend(callees)
                    for callee in callees:
                        self._reaching.setdefault(callee, []).append(op)
        return self._within

    def _address_taken(self) -> dict[Type, dict[Operation, None]]:
        if self._named is None:
            self._named = {}
            for op in self._ops():
                if function := self._named_by(op):
                    self._named.setdefault(op.result.type, {})[function] = None
        return self._named

    def _named_by(self, op: Operation) -> Operation | None:
        """The function that an op such as `func.constant` gives as a value."""
        if op.operands or op.kind.is_call or not op.results or not isinstance(op.result.type, FunctionType):
            return None
        names = [each.root for each in op.attrs.values() if isinstance(each, SymbolRefAttr)]
        return self.symbols.lookup(op, names[0]) if names else None
