"""The library's entry points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import AfterStep, bufferize_in_place
from tenbuf.errors import OptionError
from tenbuf.interop.bindings import IrModule, Theirs, from_bindings, to_bindings
from tenbuf.interpreter.functions import find_function
from tenbuf.ir.registry import Registry
from tenbuf.limits import bulk_work
from tenbuf.locations import Source
from tenbuf.module import Module, parse_module
from tenbuf.plugins.context import Context

if TYPE_CHECKING:
    from tenbuf.bufferization.queries import Decisions
    from tenbuf.explanation import Explanation
    from tenbuf.interop.tool import Tool
    from tenbuf.interpreter.reports import Agreement, Execution, Progress


# Bytes are bytecode or text for the tool `via` to read. An `IrModule` is of MLIR's Python bindings.
Input = str | bytes | IrModule
Program = Module | Input
Via = str | PathLike[str] | None


@bulk_work
def parse(
    text: Input, *, filename: str = "<input>", context: Registry | None = None, via: Via = None
) -> Module:
    """Read and verify a program. `filename` is what diagnostics call it.

    `via` names an `*-opt` that turns it into generic form. The module's `str()` is then that tool's too.
    """
    if isinstance(text, bytes) and via is not None:
        text = text.decode("utf-8", "surrogateescape")
    if isinstance(text, str):
        read = parse_module if via is None else _tool(via).parse
        return read(Source(filename, text.removeprefix("\ufeff")), context or Context())
    if not isinstance(text, IrModule):
        others = "an `ir.Module` and, with `via`, bytes are taken too"
        raise OptionError(f"a program is given as text, not as {type(text).__name__}; {others}")
    if via is not None:
        raise OptionError("an `ir.Module` is read by its own bindings, so it takes no `via`")
    return from_bindings(text, filename, context or Context())


@overload
def bufferize(program: Module | str | bytes, **options: Any) -> Module: ...
@overload
def bufferize(program: Theirs, **options: Any) -> Theirs: ...
@bulk_work
def bufferize(
    program: Program,
    *,
    filename: str = "<input>",
    context: Registry | None = None,
    via: Via = None,
    generic: bool = False,
    header: bool | str | PathLike[str] | None = False,
    after_step: AfterStep | None = None,
    **options: Any,
) -> Module | IrModule:
    """The program on memrefs, as a new module. `options` are the fields of `Options`.

    An `ir.Module` gives an `ir.Module` in the same context. With `generic`, the result's `str()` is generic
    form that MLIR 22 and LLVM 24 both read.
    With `header`, the result's `header` is a C header. If a path is given, that is also written there.
    `after_step(name, module)` is called after each step of the pipeline. It must not change the module.
    """
    if after_step is not None and not callable(after_step):
        raise OptionError(f"`after_step` takes a function, not {after_step!r:.80}")
    if not isinstance(generic, bool):
        raise OptionError(f"the option 'generic' takes a bool, not {generic!r:.80}")
    if not isinstance(header, bool | str | PathLike | None):
        raise OptionError(f"the option 'header' takes a bool or a path, not {header!r:.80}")
    module = _working_copy(program, filename, context, via)
    options["header"] = header not in (False, None)
    bufferize_in_place(module, Options.of(options, module.context), after_step).close()
    if options.keys() & {"allocate", "copy", "free"}:
        module.verify()  # The caller's own code has built a part of it.
    if generic:
        module.form = Module.portable_text
    result = module if isinstance(program, Module | str | bytes) else to_bindings(module, program)
    if isinstance(header, str | PathLike):
        with open(header, "w", encoding="utf-8") as file:
            file.write(module.header or "")
    return result


def analyze(
    program: Program, *, context: Registry | None = None, via: Via = None, **options: Any
) -> Decisions:
    """What `bufferize` would decide with these options. The module stays as it is."""
    from tenbuf.bufferization.queries import Decisions

    module = as_module(program, context, via)
    module.verify()
    return Decisions(module, Options.of(options, module.context))


@bulk_work
def optimize(program: Program, pipeline: str, context: Registry | None = None, *, via: Via = None) -> Module:
    """The program after a pipeline in mlir-opt's spelling, as a new module; `program` never changes."""
    from tenbuf.passes.manager import run_pipeline
    from tenbuf.passes.spelling import parse_pipeline

    module = _working_copy(program, "<input>", context, via)
    run_pipeline(module, parse_pipeline(pipeline, module.context))
    return module


@bulk_work
def explain(
    program: Program,
    *,
    filename: str = "<input>",
    context: Registry | None = None,
    via: Via = None,
    sizes: Mapping[Any, int] | None = None,
    budgets: bool = False,
    **options: Any,
) -> Explanation:
    """Why `bufferize`, given the same arguments, makes each copy and allocation, and what they cost.

    `sizes` gives dynamic sizes and integer arguments, with the keys of `max_sizes`, for exact figures.
    With `budgets`, a range of memory budgets is tried, for `budget_curve`.
    """
    from tenbuf.bufferization.argument_sizes import checked_sizes
    from tenbuf.explanation.assembly import explain_module

    module = _working_copy(program, filename, context, via)
    given = checked_sizes({} if sizes is None else sizes, "sizes", signed=True)
    return explain_module(module, Options.of(options, module.context), given, budgets)


def run(
    program: Program,
    function_name: str | None = None,
    *arrays: Any,
    context: Registry | None = None,
    via: Via = None,
) -> tuple[Any, ...]:
    """The results of a function, which may go unnamed if it is the only public one. `arrays` never change."""
    return execute(program, function_name, *arrays, context=context, via=via).results


def execute(
    program: Program,
    function_name: str | None = None,
    *arrays: Any,
    context: Registry | None = None,
    via: Via = None,
    shuffle: int | None = None,
    allow_leaks: bool = False,
    allow_undefined: bool = False,
    progress: Progress | None = None,
) -> Execution:
    """Like `run`, but also gives byte counts and the arguments afterwards.

    `shuffle` seeds another order for the iterations of parallel loops.
    """
    from tenbuf.interpreter import checking

    module = as_module(program, context, via)
    call = checking.prepare(module, find_function(module, function_name), arrays, progress, shuffle)
    return checking.execute(call, allow_leaks, allow_undefined)


def random_inputs(
    program: Program,
    function_name: str | None = None,
    *,
    context: Registry | None = None,
    via: Via = None,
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

    function = find_function(as_module(program, context, via), function_name)
    return random_arguments(function, seed, dynamic_size, ints_from, ints_below, scalar_ints)


def check(
    program: Program,
    function_name: str | None = None,
    *arrays: Any,
    against: Program | None = None,
    strict: bool | None = None,
    context: Registry | None = None,
    via: Via = None,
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

    module = as_module(program, context, via)
    function = find_function(module, function_name)
    if against is None:
        other = checking.verified(bufferize(module, **options))
    else:
        other = as_module(against, module.context, via)
    convention = (
        Options.of(options, module.context) if strict or (strict is None and against is None) else None
    )
    call = checking.prepare(
        module, function, arrays or random_inputs(module, function_name, seed=seed), progress
    )
    return checking.compare(call, other, convention, seed)


def as_module(program: Program, context: Registry | None, via: Via = None) -> Module:
    return program if isinstance(program, Module) else parse(program, context=context, via=via)


def _tool(via: str | PathLike[str]) -> Tool:
    from tenbuf.interop.tool import Tool

    return Tool(via)


def _working_copy(program: Program, filename: str, context: Registry | None, via: Via) -> Module:
    if not isinstance(program, Module):
        return parse(program, filename=filename, context=context, via=via)
    if context not in (None, program.context):
        raise OptionError("a module keeps the context that it was made in; give `context` to `parse`")
    program.verify()  # It may have been built or changed by hand.
    module = program.clone()
    if via is not None:
        module.form = _tool(via).print
    return module
