"""Finds the tensors that may live in memory which the program or its caller can also reach."""

from __future__ import annotations

from collections.abc import Callable

from tenbuf.api import Run, Value, is_private
from tenbuf.api.analysis import AliasAnalysis, analyze_aliases


class Descendants:
    """The tensors that may live in the buffers of some sources. They are traced when first asked for."""

    def __init__(self, aliases: AliasAnalysis, sources: Callable[[], list[Value]]) -> None:
        self.aliases, self.sources = aliases, sources
        self.found: set[Value] = set()
        self.is_traced = False

    def holds(self, tensor: Value) -> bool:
        if not self.is_traced:
            self.is_traced = True
            self.spread(self.sources())
        return tensor in self.found

    def spread(self, pending: list[Value]) -> None:
        while pending:
            value = pending.pop()
            if value.is_tensor and value not in self.found:
                self.found.add(value)
                for op, slot in value.uses():
                    pending += self.aliases.receivers(op, slot)


class NamedMemory:
    """The tensors that stem from a `to_tensor`, and those that stem from a donated argument."""

    def __init__(self, run: Run) -> None:
        self.run, aliases = run, analyze_aliases(run)
        self.memrefs = Descendants(aliases, self._views_of_memrefs)
        self.donated = Descendants(aliases, self._donated_arguments)

    def holds(self, tensor: Value) -> bool:
        """Whether a memref may show the tensor. Under mlir-opt's convention, one may show any argument."""
        return self.memrefs.holds(tensor) or (
            self.run.options.upstream_convention and self.donated.holds(tensor)
        )

    def extend(self, tensor: Value, view: Value) -> None:
        """Take note of a new view of a tensor, which has its users by now."""
        for each in (self.memrefs, self.donated):
            if tensor in each.found:
                each.spread([view])

    def _views_of_memrefs(self) -> list[Value]:
        ops = self.run.ops(lambda kind: kind.name in self.run.overriding("origin"))
        return [each for op in ops if any(value.is_memref for value in op.operands) for each in op.results]

    def _donated_arguments(self) -> list[Value]:
        run = self.run
        return [
            each
            for function in run.module.functions()
            if function.regions[0].blocks and (run.options.upstream_convention or not is_private(function))
            for each in function.body.args
            if each.is_tensor and not run.is_read_only(each)
        ]
