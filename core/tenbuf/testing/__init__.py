"""Checks for the tests of a plugin. Each raises a `TenbufError` that points at the op."""

from __future__ import annotations

from typing import Any

from tenbuf import library
from tenbuf.interpreter.functions import find_function
from tenbuf.interpreter.reports import Agreement, Mismatch
from tenbuf.module import Module
from tenbuf.plugins.context import Context
from tenbuf.testing.effects import WrongEffects, check_sample
from tenbuf.testing.samples import take_samples

__all__ = ["WrongEffects", "assert_effects_hold", "assert_keeps_values"]


def assert_keeps_values(
    program: Module | str,
    function_name: str | None = None,
    *arrays: Any,
    copied: int | None = None,
    allocated: int | None = None,
    traps: bool = False,
    context: Context | None = None,
    **options: Any,
) -> Agreement:
    """Bufferize with `options`, print, read back, and compare with the original as `tenbuf.check` does.

    `copied` and `allocated` are the exact bytes that the run must take. With no `arrays`, inputs are random.
    `traps` says whether both programs must trap on them.
    """
    module = library.as_module(program, context)
    printed = str(library.bufferize(module, **options))
    bufferized = library.parse(printed, filename="<bufferized>", context=module.context)
    agreement = library.check(module, function_name, *arrays, against=bufferized, strict=True, **options)
    if agreement.before.trap and not traps:
        raise agreement.before.trap
    location = find_function(module, function_name).location
    if traps and not agreement.before.trap:
        raise Mismatch(f"@{agreement.function} does not trap", location)
    for what, wanted in (("copied", copied), ("allocated", allocated)):
        if wanted not in (None, counted := getattr(agreement.after, what)):
            raise Mismatch(f"@{agreement.function} {what} {counted} bytes, not {wanted}", location)
    return agreement


def assert_effects_hold(
    program: Module | str, function_name: str | None = None, *arrays: Any, context: Context | None = None
) -> set[str]:
    """Hold what each op declares against what its buffer form does, and give the names of the ops so checked.

    The function is run, and then each op on tensors alone, with the operands that it first had. Left out
    are ops that are expanded, and calls and control flow, whose effects the analysis works out itself.
    """
    module = library.as_module(program, context)
    samples = take_samples(module, function_name, arrays or library.random_inputs(module, function_name))
    return {sample.op.name for sample in samples if check_sample(module, sample)}
