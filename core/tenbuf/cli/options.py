"""The arguments and options that several commands share."""

import sys
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from typing import Annotated, Any

from tenbuf.bufferization.options import LEAST, Options
from tenbuf.cli.flags import BadValue, Flag
from tenbuf.cli.job import make_context, print_version
from tenbuf.errors import OptionError
from tenbuf.plugins.context import Context


def show_version(wanted: bool) -> None:
    if wanted:
        print_version()
        sys.exit(0)


def _option(name: str, metavar: str | None, help: str, **settings: Any) -> Flag:
    return Flag(tuple(name.split()), metavar, help, settings)


File = Annotated[str, Flag((), "FILE", "MLIR, or - for standard input.")]
Output = Annotated[str, _option("-o --output", "FILE", "Write here instead.")]
Version = Annotated[
    bool, _option("--version", None, "Print the version and exit.", callback=show_version, is_eager=True)
]
Via = Annotated[
    str | None,
    _option("--via", "TOOL", "Have this *-opt read the input, text or bytecode, and print any MLIR output."),
]
Generic = Annotated[bool, _option("--generic", None, "Print generic form, for MLIR 22 or LLVM 24.")]
Header = Annotated[str | None, _option("--header", "FILE", "Write a C header for the public functions.")]
PrintIrAfter = Annotated[
    list[str] | None,
    _option("--print-ir-after", "STEP|all", "Print the IR to standard error after this step. Repeatable."),
]

Donate = Annotated[
    list[str] | None,
    _option("--donate", "all|N,N", "Let public functions overwrite these tensor arguments. Repeatable."),
]
AllowUnknownOps = Annotated[
    bool, _option("--allow-unknown-ops", None, "Leave ops that no plugin can bufferize on tensors.")
]
Arena = Annotated[bool, _option("--arena", None, "Place temporary buffers in one allocation.")]
Workspace = Annotated[
    bool, _option("--workspace", None, "Use no heap: callers give result buffers and a workspace.")
]
StackLimit = Annotated[
    str | None,
    _option("--stack-limit", "BYTES", "Put small temporaries on the stack, up to this much a frame."),
]
MemoryBudget = Annotated[
    str | None,
    _option("--memory-budget", "BYTES|least", "Slice and recompute until the peak fits, as in 2MiB."),
]
HoistPadding = Annotated[bool, _option("--hoist-padding", None, "Move padding of tiles out of loops.")]
FreeInputAllocations = Annotated[
    bool, _option("--free-input-allocations", None, "Also free what the input allocates and never frees.")
]
MaxSize = Annotated[
    list[str] | None,
    _option("--max-size", "[@FUNC:]ARG:DIM=N", "The most that an argument's size can be. Repeatable."),
]

Plugins = Annotated[
    list[str] | None,
    _option("--plugin", "FILE_OR_MODULE", "Load a plugin that is not installed. Repeatable."),
]
Blocked = Annotated[
    list[str] | None, _option("--no-plugin", "NAME", "Leave out an installed plugin. Repeatable.")
]

Inputs = Annotated[
    list[str] | None,
    _option("-i --input", "FILE", "Arguments, in order, from .npy or .npz. Repeatable."),
]
Seed = Annotated[int, _option("--seed", "N", "Seeds the random inputs. [default: 0]", min=0)]
DynamicSize = Annotated[
    str | None, _option("--dynamic-size", "N,N", "Sizes for each ? of random inputs, in turn. [default: 8]")
]
IntsFrom = Annotated[int, _option("--ints-from", "N", "The least random integer element. [default: 0]")]
IntsBelow = Annotated[
    int | None, _option("--ints-below", "N", "Random integer elements stay below this. [default: 8]")
]
ScalarInts = Annotated[
    str | None, _option("--scalar-ints", "N,N", "Integer and index scalar arguments, in turn. [default: 1]")
]


def integers(text: str | None, flag: str) -> list[int] | None:
    try:
        return None if text is None else [int(word) for word in text.split(",")]
    except ValueError:
        raise BadValue(f"{text!r} is not a list of integers, such as 0,2", flag) from None


def argument_sizes(words: list[str] | None, flag: str) -> dict[Any, int] | None:
    if not words:
        return None
    from tenbuf.bufferization.argument_sizes import parse_sizes

    try:
        return parse_sizes(words, "it")
    except OptionError as error:
        raise BadValue(error.message, flag) from None


def size_in_bytes(text: str | None, flag: str) -> int | None:
    if text is None:
        return None
    from tenbuf.bufferization.option_values import byte_count

    try:
        return byte_count(flag, text)
    except OptionError:
        raise BadValue(f"{text!r} is not a size, such as 4096, 4KiB, 2MiB or 2MB", flag) from None


def bufferize_options(
    donate: Donate = None,
    allow_unknown_ops: AllowUnknownOps = False,
    arena: Arena = False,
    workspace: Workspace = False,
    stack_limit: StackLimit = None,
    memory_budget: MemoryBudget = None,
    hoist_padding: HoistPadding = False,
    free_input_allocations: FreeInputAllocations = False,
    max_size: MaxSize = None,
) -> dict[str, Any]:
    """The keywords for `tenbuf.bufferize` that differ from its defaults."""
    given = donate or []
    positions = {at for each in given if each != "all" for at in integers(each, "--donate") or ()}
    if min(positions, default=0) < 0:
        raise BadValue("arguments are numbered from 0", "--donate")
    options = {
        "donate": "all" in given or tuple(sorted(positions)),
        "allow_unknown_ops": allow_unknown_ops,
        "arena": arena,
        "workspace": workspace,
        "stack_limit": size_in_bytes(stack_limit, "--stack-limit") or 0,
        "memory_budget": LEAST if memory_budget == LEAST else size_in_bytes(memory_budget, "--memory-budget"),
        "hoist_padding": hoist_padding,
        "free_input_allocations": free_input_allocations,
        "max_sizes": argument_sizes(max_size, "--max-size"),
    }
    return {name: value for name, value in options.items() if value != Options._field_defaults[name]}


def random_options(
    seed: Seed = 0,
    dynamic_size: DynamicSize = None,
    ints_from: IntsFrom = 0,
    ints_below: IntsBelow = None,
    scalar_ints: ScalarInts = None,
) -> dict[str, Any]:
    """The keywords for `tenbuf.random_inputs`."""
    return {
        "seed": seed,
        "dynamic_size": integers(dynamic_size, "--dynamic-size"),
        "ints_from": ints_from,
        "ints_below": ints_below,
        "scalar_ints": integers(scalar_ints, "--scalar-ints"),
    }


def plugin_context(plugins: Plugins = None, blocked: Blocked = None) -> Context:
    return make_context(plugins, blocked)


# A command's parameter with one of these names stands for all the flags that the function takes.
GROUPS: dict[str, Callable[..., Any]] = {
    "chosen": bufferize_options,
    "random": random_options,
    "context": plugin_context,
}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command with the flags of each of `GROUPS` in place of its parameter."""
    own = signature(command).parameters
    groups = {name: signature(GROUPS[name]).parameters for name in own if name in GROUPS}

    @wraps(command)
    def run(**flags: Any) -> None:
        for name, members in groups.items():
            flags[name] = GROUPS[name](**{member: flags.pop(member) for member in members})
        command(**flags)

    expanded = [each for name in own for each in groups.get(name, {name: own[name]}).values()]
    run.__signature__ = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in expanded])  # type: ignore[attr-defined]
    return run
