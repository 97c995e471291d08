"""Runs a function with every check, alone or beside another form of itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from tenbuf.bufferization.options import Options
from tenbuf.errors import Diagnostic, TenbufError
from tenbuf.interpreter.calls import Boundary, Call, Outcome, refuse_leaks
from tenbuf.interpreter.differences import differing, first_of, spell_element
from tenbuf.interpreter.functions import argument_types, find_function, marked_writable, result_types
from tenbuf.interpreter.inputs import conformed_arguments
from tenbuf.interpreter.memory import Array
from tenbuf.interpreter.reports import Agreement, Execution, Mismatch, Progress
from tenbuf.interpreter.traps import compare_traps
from tenbuf.interpreter.undefined import Undefined
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import is_private, symbol_name
from tenbuf.ir.types import element_of
from tenbuf.module import Module


def prepare(
    module: Module,
    function: Operation,
    values: Sequence[Any],
    progress: Progress | None,
    shuffle: int | None = None,
) -> Call:
    return Call(
        module, function, conformed_arguments(function, values), Boundary.of(function), shuffle, progress
    )


def execute(call: Call, allow_leaks: bool, allow_undefined: bool) -> Execution:
    outcome = call.make()
    execution = outcome.execution
    if not allow_leaks:
        refuse_leaks(execution.leaks)
    undefined = Undefined(call, outcome)
    if not allow_undefined:
        undefined.refuse()
    return replace(execution, undefined=tuple(undefined.masks.values())[: len(execution.results)])


def verified(output: Module) -> Module:
    """The bufferized module, if it is valid. The interpreter would run some that are not."""
    with _noting("this is in the bufferized program; the original is valid"):
        output.verify()
    return output


def compare(original: Call, module: Module, convention: Options | None, seed: int) -> Agreement:
    """Check that `module` computes the original's values, and keeps the calling convention, if given."""
    name = str(symbol_name(original.function))
    function = find_function(module, name)
    _require_like_signature(original.function, function)
    original = replace(original, subject="the original")
    inputs = conformed_arguments(function, original.inputs)
    boundary = _boundary(original.function, function, convention)
    call = Call(module, function, inputs, boundary, None, original.progress, "the transformed program")
    with _noting("this is in the original program"):
        before = original.attempt()
    with _noting("the original program has no such fault"):
        after = call.attempt()
    changed = _changed_globals(original.module, before, module, after)
    original, call = replace(original, globals=changed), replace(call, globals=changed)
    before, after = before.with_globals(changed), after.with_globals(changed)
    if before.execution.trap or after.execution.trap:
        return compare_traps(original, before, call, after)
    with _noting("the original program has no such fault"):
        if convention is not None and convention.deallocate:
            inherited = {leak.location for leak in before.execution.leaks}
            refuse_leaks([leak for leak in after.execution.leaks if leak.location not in inherited])
    is_kernel = not function.kind.marks.in_argument  # or a coroutine; these have no such convention
    if convention is not None and convention.workspace and not (is_private(function) or is_kernel):
        _require_no_heap(function, after.execution)
    undefined = Undefined(call, after)
    ignored = {name: np.zeros(array.shape, bool) for name, array in before.outputs.items()}
    # Only a disagreement is worth the runs that find what the original leaves undefined.
    if any(mask.any() for mask in undefined.masks.values()) or _difference(before, after, ignored):
        with _noting("this is in the original program"):
            ignored = Undefined(original, before).masks
        if all(mask.shape == ignored[name].shape for name, mask in undefined.masks.items()):
            with _noting("the original program defines this element"):
                undefined.refuse(ignored)
        if difference := _difference(before, after, ignored):
            raise Mismatch(f"in @{name}, {difference}", original.function.location)
    if after.has_parallel_loop:
        _require_any_order(original, before, replace(call, shuffle=seed), ignored)
    total, skipped = sum(mask.size for mask in ignored.values()), sum(int(m.sum()) for m in ignored.values())
    warnings = (*after.execution.leaks, *_vacuous_outputs(before, ignored, original.function))
    return Agreement(name, before.execution, after.execution, total - skipped, skipped, warnings)


def _changed_globals(original: Module, before: Outcome, other: Module, after: Outcome) -> dict[str, Array]:
    """The first contents of the globals that both programs have, and that either leaves changed."""
    reached = [*after.globals.items(), *before.globals.items()]
    changed = {name: first for name, (first, last) in reached if differing(first, last).any()}
    for module in (original, other) if changed else ():
        symbols = {symbol_name(op) for op in module.op.walk()}
        changed = {name: first for name, first in changed.items() if name in symbols}
    return changed


def _boundary(original: Operation, function: Operation, convention: Options | None) -> Boundary:
    types, own = argument_types(original), Boundary.of(original)
    read_only, observed = set(own.read_only), own.observed
    if convention is None or convention.upstream_convention or is_private(original):
        return Boundary(read_only - marked_writable(function, True), observed)
    by_option = range(len(types)) if convention.donate is True else convention.donate or ()
    tensors = {at for at, type_ in enumerate(types) if type_.is_tensor}
    donated = (tensors & set(by_option)) - marked_writable(original, False)
    read_only = (read_only | tensors) - marked_writable(original, True) - donated
    fresh = {at for at, type_ in enumerate(result_types(original)) if type_.is_tensor}
    return Boundary(read_only, observed, fresh)


def _require_like_signature(original: Operation, function: Operation) -> None:
    for side, types in (("argument", argument_types), ("result", result_types)):
        old, new = types(original), types(function)
        if len(old) != len(new):
            raise Mismatch(f"this has {len(new)} {side}s, but the original has {len(old)}", function.location)
        for at, (was, now) in enumerate(zip(old, new, strict=True)):
            if element_of(was) is not element_of(now):
                raise Mismatch(f"{side} {at} is '{now}', but the original's is '{was}'", function.location)


def _require_no_heap(function: Operation, execution: Execution) -> None:
    if execution.workspace is None:
        raise Mismatch("this takes no workspace", function.location)
    if execution.allocated:
        raise Mismatch(
            f"this takes a workspace, but allocates {execution.allocated} bytes", function.location
        )


def _require_any_order(original: Call, before: Outcome, shuffled: Call, ignored: Mapping[str, Array]) -> None:
    purpose = "with parallel loops in another order"
    with _noting(f"this happens only {purpose}"):
        difference = _difference(before, shuffled.make(purpose=purpose), ignored)
    if difference:
        reordered = replace(original, shuffle=shuffled.shuffle).make(purpose=purpose)
        whose = (
            "the original has one too" if _difference(before, reordered, ignored) else "the original has none"
        )
        note = Diagnostic("note", f"this happens only {purpose}, so it is a race; {whose}")
        name = symbol_name(original.function)
        raise Mismatch(f"in @{name}, {difference}", original.function.location, note)


def _difference(before: Outcome, after: Outcome, ignored: Mapping[str, Array]) -> str | None:
    """A description of the first element that differs, or None."""
    for name, expected in before.outputs.items():
        actual = after.outputs[name]
        if actual.shape != expected.shape:
            return f"{name} has shape {list(actual.shape)}, but the original gives {list(expected.shape)}"
        mask = differing(expected, actual) & ~ignored[name]
        if mask.any():
            at = first_of(mask)
            return (
                f"{spell_element(name, at)} is {actual[at]!s}, but the original gives {expected[at]!s}"
                f" ({mask.sum()} of {mask.size} elements differ)"
            )
    return None


def _vacuous_outputs(
    before: Outcome, ignored: Mapping[str, Array], function: Operation
) -> Iterator[Diagnostic]:
    """Warnings for outputs that would agree whatever went wrong."""
    for name, array in before.outputs.items():
        if array.size and (ignored[name] | (array != array)).all():
            message = f"{name} is all NaN or undefined for these inputs, so its agreement shows little"
            yield Diagnostic("warning", message, function.location)


@contextmanager
def _noting(remark: str) -> Iterator[None]:
    """Both programs point into one source, so an error must say which of them it is about."""
    try:
        yield
    except TenbufError as error:
        error.notes = (*error.notes, Diagnostic("note", remark))
        raise
