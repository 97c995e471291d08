"""The library's entry points."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import AfterStep, bufferize_in_place
from tenbuf.errors import OptionError, Source
from tenbuf.interpreter.functions import find_function
from tenbuf.ir.registry import Registry
from tenbuf.module import Module, parse_module
from tenbuf.plugins.context import Context

if TYPE_CHECKING:
    from tenbuf.bufferization.queries import Decisions
    from tenbuf.explanation import Explanation
    from tenbuf.interpreter.reports import Agreement, Execution, Progress


def parse(text: str, *, filename: str = "<input>", context: Registry | None = None) -> Module:
    """Read and verify MLIR text. `filename` is what diagnostics call it."""
    if not isinstance(text, str):
        raise OptionError(f"a program is given as text, not as {type(text).__name__}")
    return parse_module(Source(filename, text.removeprefix("\ufeff")), context or Context())


def bufferize(
    program: Module | str,
    *,
    filename: str = "<input>",
    context: Registry | None = None,
    after_step: AfterStep | None = None,
    **options: Any,
) -> Module:
    """The program on memrefs, as a new module. `options` are the fields of `Options`.

    `after_step(name, module)` is called after each step of the pipeline. It must not change the module.
    """
    if after_step is not None and not callable(after_step):
        raise OptionError(f"`after_step` takes a function, not {after_step!r:.80}")
    module = _working_copy(program, filename, context)
    bufferize_in_place(module, Options.of(options, module.context), after_step)
    if options.keys() & {"allocate", "copy", "free"}:
        module.verify()  # The caller's own code has built a part of it.
    return module


def analyze(program: Module | str, *, context: Registry | None = None, **options: Any) -> Decisions:
    """What `bufferize` would decide with these options. The module stays as it is."""
    from tenbuf.bufferization.queries import Decisions

    module = as_module(program, context)
    module.verify()
    return Decisions(module, Options.of(options, module.context))


def optimize(program: Module | str, pipeline: str, context: Registry | None = None) -> Module:
    """The program after a pipeline in mlir-opt's spelling, as a new module; `program` never changes."""
    from tenbuf.passes.manager import run_pipeline
    from tenbuf.passes.spelling import parse_pipeline

    module = _working_copy(program, "<input>", context)
    run_pipeline(module, parse_pipeline(pipeline, module.context))
    return module


def explain(
    program: Module | str, *, filename: str = "<input>", context: Registry | None = None, **options: Any
) -> Explanation:
    """Why `bufferize`, given the same arguments, makes each copy and allocation, and what they cost."""
    from tenbuf.explanation.assembly import explain_module

    shared = program.context if isinstance(program, Module) else context or Context()
    return explain_module(lambda: _working_copy(program, filename, shared), Options.of(options, shared))


def run(
    program: Module | str, function_name: str | None = None, *arrays: Any, context: Registry | None = None
) -> tuple[Any, ...]:
    """The results of a function, which may go unnamed if it is the only public one. `arrays` never change."""
    return execute(program, function_name, *arrays, context=context).results


def execute(
    program: Module | str,
    function_name: str | None = None,
    *arrays: Any,
    context: Registry | None = None,
    shuffle: int | None = None,
    allow_leaks: bool = False,
    allow_undefined: bool = False,
    progress: Progress | None = None,
) -> Execution:
    """Like `run`, but also gives byte counts and the arguments afterwards.

    `shuffle` seeds another order for the iterations of parallel loops.
    """
    from tenbuf.interpreter import checking

    module = as_module(program, context)
    call = checking.prepare(module, find_function(module, function_name), arrays, progress)
    return checking.execute(replace(call, shuffle=shuffle), allow_leaks, allow_undefined)


def random_inputs(
    program: Module | str,
    function_name: str | None = None,
    *,
    context: Registry | None = None,
    seed: int = 0,
    dynamic_size: int | Sequence[int] | None = None,
    ints_from: int = 0,
    ints_below: int | None = None,
    scalar_ints: Sequence[int] | None = None,
) -> tuple[Any, ...]:
    """Seeded arguments for a function.

    What is None comes from a comment line such as `// dynamic-size: 7` or `// scalar-ints: 0 4`, or else is
    8 for `dynamic_size` and `ints_below`, and 1 for `scalar_ints`. Sizes and scalars are handed out in turn.
    """
    from tenbuf.interpreter.inputs import random_arguments

    function = find_function(as_module(program, context), function_name)
    return random_arguments(function, seed, dynamic_size, ints_from, ints_below, scalar_ints)


def check(
    program: Module | str,
    function_name: str | None = None,
    *arrays: Any,
    against: Module | str | None = None,
    strict: bool | None = None,
    context: Registry | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Agreement:
    """Compare a function, bit for bit, with its form in `against`, or as bufferized with `options`.

    Raises `Mismatch`, `MemoryFault`, or a `Trap` that only one side has. With no `arrays`, the inputs are
    random. `strict` demands the calling convention of `bufferize` and no leak; by default it is set unless
    `against` is given.
    """
    from tenbuf.interpreter import checking

    module = as_module(program, context)
    function = find_function(module, function_name)
    other = bufferize(module, **options) if against is None else as_module(against, module.context)
    convention = (
        Options.of(options, module.context) if strict or (strict is None and against is None) else None
    )
    call = checking.prepare(
        module, function, arrays or random_inputs(module, function_name, seed=seed), progress
    )
    return checking.compare(call, other, convention, seed)


def as_module(program: Module | str, context: Registry | None) -> Module:
    return program if isinstance(program, Module) else parse(program, context=context)


def _working_copy(program: Module | str, filename: str, context: Registry | None) -> Module:
    if not isinstance(program, Module):
        return parse(program, filename=filename, context=context)
    if context not in (None, program.context):
        raise OptionError("a module keeps the context that it was made in; give `context` to `parse`")
    program.verify()  # It may have been built or changed by hand.
    return program.clone()
