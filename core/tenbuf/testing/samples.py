"""Runs a tensor program, and notes what each of its ops is given."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from tenbuf.bufferization.facts import is_tensor
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import decide
from tenbuf.bufferization.run import Run
from tenbuf.interpreter.checking import prepare
from tenbuf.interpreter.functions import find_function
from tenbuf.interpreter.machine import Machine
from tenbuf.interpreter.memory import Array, elements
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import FunctionType
from tenbuf.module import Module


class Sample(NamedTuple):
    """`arrays` has the op's operands, and then the values that its regions have `captured`."""

    op: Operation
    captured: list[Value]
    arrays: list[Array]


def take_samples(module: Module, function_name: str | None, arrays: Sequence[Any]) -> list[Sample]:
    expanded = module.clone()
    run = Run(expanded, Options(optimize=False))
    decide(run)
    samples: dict[Operation, Sample] = {}
    for op in expanded.op.walk():
        if run.interface(op) and _stands_alone(op):
            _listen(op, samples)
    prepare(expanded, find_function(expanded, function_name), arrays, None).make()
    return list(samples.values())


def _stands_alone(op: Operation) -> bool:
    kind, values = op.kind, op.operands + op.results
    if kind.flow or kind.is_call or kind.is_terminator or kind.parents:
        return False
    if op.parent is not None and op.parent.kind.is_terminator:
        return False
    return any(map(is_tensor, values)) and not any(isinstance(value.type, FunctionType) for value in values)


def _listen(op: Operation, samples: dict[Operation, Sample]) -> None:
    """Give the op a definition of its own, until it first runs."""
    kind = op.kind
    used = dict.fromkeys(value for inner in op.walk()[1:] for value in inner.operands)
    captured = [value for value in used if not value.block.parent.is_within(op)]

    def evaluate(op: Operation, args: list[Any], machine: Machine) -> Any:
        given = [*args, *(machine.values[value] for value in captured)]
        samples[op] = Sample(op, captured, [np.array(elements(each)) for each in given])
        op.kind = kind
        return machine.evaluate(op, args)

    op.kind = copy(kind)
    vars(op.kind).update(evaluate=evaluate, is_lanewise=False)
