"""Compares two forms of a function when at least one of them traps."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tenbuf.errors import Diagnostic, Trap
from tenbuf.interpreter.calls import Call, Outcome
from tenbuf.interpreter.differences import differing, first_of, spell_element
from tenbuf.interpreter.functions import results_in_arguments
from tenbuf.interpreter.memory import POISONS, Array, Heap
from tenbuf.interpreter.reports import Agreement, Mismatch
from tenbuf.interpreter.undefined import PURPOSE
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import symbol_name


def compare_traps(original: Call, before: Outcome, call: Call, after: Outcome) -> Agreement:
    """Both must trap for one cause, and `after` must show no write that the original has not made."""
    trap = _common_trap(before.execution.trap, after.execution.trap)
    name = str(symbol_name(original.function))
    given = {f"argument {at}": array for at, array in enumerate(original.inputs)}
    given |= {f"global @{symbol}": array for symbol, array in original.globals.items()}
    expected, actual = dict(before.outputs), dict(after.outputs)
    for at in _untouched_donations(original, call):
        expected[f"argument {at}"] = original.inputs[at]
        actual[f"argument {at}"] = after.execution.arguments[at]
    poisons = POISONS[1:] if before.undefined_sites else ()
    reruns = [original.attempt(Heap(poison), PURPOSE).outputs for poison in poisons]
    compared = ignored = 0
    for output, array in expected.items():
        undefined = np.zeros(array.shape, bool)
        for rerun in reruns:
            undefined |= differing(array, rerun.get(output, array))
        early = differing(array, actual[output]) & differing(given[output], actual[output]) & ~undefined
        if early.any():
            element = spell_element(output, first_of(early))
            message = f"in @{name}, {element} shows a write that the original has not made when it traps"
            raise Mismatch(message, original.function.location, _note(trap, "the original traps here"))
        compared, ignored = compared + int((~undefined).sum()), ignored + int(undefined.sum())
    message = f"both programs trap on these inputs, so no result is compared: {trap.message}"
    warning = Diagnostic("warning", message, trap.location)
    return Agreement(name, before.execution, after.execution, compared, ignored, (warning,))


def _common_trap(old: Trap | None, new: Trap | None) -> Trap:
    """The original's trap, if the other is like it. Else raises the one that has no counterpart."""
    if old and new and old.cause == new.cause:
        return old
    trap = new or old
    assert trap is not None
    if old and new:
        trap.notes = (_note(old, "the original program has no such fault, but traps here"),)
    elif new:
        trap.notes = (Diagnostic("note", "the original program has no such fault"),)
    else:
        trap.notes = (Diagnostic("note", "this is in the original program; the other does not trap"),)
    raise trap


def _note(trap: Trap, remark: str) -> Diagnostic:
    return Diagnostic("note", f"{remark}: {trap.message}", trap.location)


def _untouched_donations(original: Call, call: Call) -> list[int]:
    """The tensor arguments that a result lives in, and that the original has yet to use when it traps.

    Any other donated argument may have been updated in place by then, or have served as scratch.
    """
    arguments = original.function.body.args
    homes = results_in_arguments(call.function).values()
    untouched: dict[int, Array] = {
        at: original.inputs[at] for at in homes if arguments[at].type.is_tensor and arguments[at].users
    }

    def observe(op: Operation, operands: list[Any]) -> None:
        if not (op.kind.is_call or op.kind.is_terminator):  # These only pass a tensor on.
            for at in [at for at, array in untouched.items() if any(each is array for each in operands)]:
                del untouched[at]

    if untouched:
        replace(original, observer=observe).attempt(purpose="to see which arguments it uses")
    return list(untouched)
