"""One op alone in a function, where each operand has a buffer of its own that it may write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from tenbuf.bufferization.apply import apply_plans
from tenbuf.bufferization.interface import Bufferizable
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import decide
from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.bufferization.run import Run
from tenbuf.interpreter.calls import Boundary, Call
from tenbuf.interpreter.machine import Machine
from tenbuf.interpreter.memory import Array
from tenbuf.ir.attributes import SymbolRefAttr
from tenbuf.ir.behaviour import constant_of
from tenbuf.ir.builder import Builder
from tenbuf.ir.nodes import Operation, Value
from tenbuf.module import Module
from tenbuf.plugins.definition import OpDef
from tenbuf.testing.samples import Sample


class _Observer(OpDef, Bufferizable):
    """Keeps its operands' run-time values. To the analysis it reads none, so it causes no copy."""

    name = "tenbuf.observe"
    operands = "values*"
    seen: list[Any]

    def reads(self, op: Operation, index: int) -> bool:
        return False

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        pass

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        self.seen = args
        return ()


class Probe:
    """`shared` makes an operand the same value as another. `op` is the probe's copy of the sample's op."""

    op: Operation

    def __init__(self, source: Module, sample: Sample, shared: Mapping[int, int] = {}) -> None:
        original, values = sample.op, sample.op.operands + sample.captured
        has_symbols = any(
            isinstance(each, SymbolRefAttr) for op in original.walk() for each in op.attrs.values()
        )
        self.module = source.clone() if has_symbols else Module(source.context)
        self.module.resources = source.resources
        self._observer, self._count = _Observer(), len(original.operands)

        def body(builder: Builder, *arguments: Value) -> None:
            given = [
                _stand_in(builder, value, arguments[shared.get(at, at)]) for at, value in enumerate(values)
            ]
            operands, captured = given[: self._count], given[self._count :]
            self.op = builder.insert(original.clone(dict(zip(sample.captured, captured, strict=True))))
            self.op.set_operands(operands, original.segments)
            builder.insert(
                Operation(self._observer, [*operands, *self.op.results], (), {}, original.location)
            )

        builder = Builder(source.context, self.module.body)
        builder.location = original.location
        types = [value.type for value in values]
        self.function: Operation = source.context.service("function")(builder, "tenbuf.probe", types, body)
        self.relocated: set[int] = set()  # operands that the analysis gives another buffer all the same

    def bufferize(self) -> Probe:
        run = Run(self.module, Options(donate=True, optimize=False, deallocate=False))
        interface = run.interfaces[self.op.name] = copy(run.interfaces[self.op.name])
        vars(interface)["expand"] = lambda op, builder: None  # The sample is what its expansion left.
        run.interfaces[_Observer.name] = self._observer
        decide(run)
        self.relocated = {slot for op, slot in run.analysis.moves if op is self.op}
        apply_plans(run)
        return self

    def run(self, arrays: Sequence[Array]) -> tuple[list[Any], list[Any]]:
        """The op's operands and results, as they are afterwards."""
        Call(self.module, self.function, arrays, Boundary((), ())).make()
        seen = self._observer.seen
        return seen[: self._count], seen[self._count :]


def _stand_in(builder: Builder, value: Value, argument: Value) -> Value:
    """A constant scalar stays one, since a hook's answer may rest on it."""
    if value.op is None or value.type.is_tensor or constant_of(value) is None:
        return argument
    return builder.insert(value.op.clone()).result
