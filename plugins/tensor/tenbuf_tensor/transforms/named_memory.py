"""Finds the tensors that may live in memory which the program can also reach through a memref."""

from __future__ import annotations

from tenbuf.api import Run, Value
from tenbuf.api.analysis import analyze_aliases


class NamedMemory:
    """The tensors that stem from a `to_tensor`, and under mlir-opt's convention from a writable argument."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.aliases = analyze_aliases(run)
        self.found: set[Value] = set()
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
        for op in run.ops(lambda kind: kind.name in run.overriding("origin")):
            if any(value.type.is_memref for value in op.operands):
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
                    pending += self.aliases.receivers(op, slot)
