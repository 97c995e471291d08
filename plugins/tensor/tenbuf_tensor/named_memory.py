"""Finds the tensors that may live in memory which the program can also reach through a memref."""

from __future__ import annotations

from tenbuf.api import FunctionType, Operation, Run, Symbols, Value, ValueFlow


class NamedMemory:
    """The tensors that stem from a `to_tensor`, and under mlir-opt's convention from a writable argument."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.flow = ValueFlow()
        self.symbols = Symbols()
        self.found: set[Value] = set()
        self.calls: dict[Operation | None, list[Operation]] = {}  # by callee; None if that is not known
        self.is_traced = False

    def holds(self, tensor: Value) -> bool:
        if not self.is_traced:
            self.is_traced = True
            self._trace()
        return tensor in self.found

    def extend(self, tensor: Value, view: Value) -> None:
        """Take note of a new view of a tensor, which has its users by now."""
        if tensor in self.found:
            self._spread([view])

    def _trace(self) -> None:
        run, sources = self.run, []
        for op in run.ops(lambda kind: bool(kind.signature.operands and kind.signature.results)):
            if op.kind.is_call or _is_indirect_call(op):
                self.calls.setdefault(self.symbols.called_by(op), []).append(op)
            elif op.name in run.overriding("origin") and any(value.type.is_memref for value in op.operands):
                sources += op.results
        if run.options.upstream_convention:
            sources += [each for each in self._arguments() if not run.is_read_only(each)]
        self._spread(sources)

    def _arguments(self) -> list[Value]:
        bodies = [function.body for function in self.run.module.functions() if function.regions[0].blocks]
        return [each for body in bodies for each in body.args if each.type.is_tensor]

    def _spread(self, pending: list[Value]) -> None:
        while pending:
            value = pending.pop()
            if value.type.is_tensor and value not in self.found:
                self.found.add(value)
                for op, slot in value.uses():
                    pending += self._aliases(op, slot)

    def _aliases(self, op: Operation, slot: int) -> list[Value]:
        """The values that may live in an operand's buffer."""
        parent, interface = op.parent, self.run.interface(op)
        if op.kind.is_call:
            callee = self.symbols.called_by(op)
            return [callee.body.args[slot]] if callee and callee.regions[0].blocks else op.results.copy()
        if _is_indirect_call(op):
            return op.results + self._arguments()
        if op.kind.is_terminator and not op.successors and parent is not None and parent.kind.is_function:
            calls = self.calls.pop(parent, []) + self.calls.pop(None, [])
            return [result for call in calls for result in call.results]
        if passed := self.flow.outgoing(op, slot):
            return passed
        if interface is None:
            return op.results.copy()
        alias = interface.aliasing(op, slot)
        return [op.results[alias.result]] if alias else []


def _is_indirect_call(op: Operation) -> bool:
    return bool(op.operands) and isinstance(op.operands[0].type, FunctionType)
