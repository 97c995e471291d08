"""`tenbuf run`."""

from typing import Annotated, Any

import typer

import tenbuf
from tenbuf.cli import options
from tenbuf.cli.files import STANDARD, read_module, report, write_text
from tenbuf.cli.progress import status_line
from tenbuf.interpreter.functions import argument_types, find_function, output_arguments, result_types
from tenbuf.plugins.context import Context


@options.with_groups
def run(
    file: options.File,
    function: Annotated[
        str | None, typer.Option("-f", "--function", metavar="NAME", help="[default: the only public one]")
    ] = None,
    inputs: options.Inputs = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE", help="Save the results as .npz or .npy.")
    ] = None,
    *,
    random: dict[str, Any],
    shuffle: Annotated[
        int | None, typer.Option(metavar="SEED", help="Run parallel loops in a shuffled order.")
    ] = None,
    allow_leaks: Annotated[bool, typer.Option("--allow-leaks", help="Only warn of a leak.")] = False,
    allow_undefined: Annotated[
        bool, typer.Option("--allow-undefined", help="Let results depend on uninitialized memory.")
    ] = False,
    stats: Annotated[bool, typer.Option("--stats", help="Print the bytes held and moved.")] = False,
    via: options.Via = None,
    context: Context,
) -> None:
    """Execute a function on NumPy, with checked memory."""
    from tenbuf.cli.arrays import load_arrays, save_arrays, spell_array

    module = read_module(file, context, via)
    entry = find_function(module, function)
    arrays = load_arrays(inputs) if inputs else tenbuf.random_inputs(module, function, **random)
    with status_line("starting") as progress:
        execution = tenbuf.execute(
            module,
            function,
            *arrays,
            shuffle=shuffle,
            allow_leaks=allow_leaks,
            allow_undefined=allow_undefined,
            progress=progress,
        )
    report(execution.leaks)
    results, buffers = (
        dict(enumerate(execution.results)),
        {at: execution.arguments[at] for at in output_arguments(entry)},
    )
    if output is None:
        lines = [spell_array(f"result {at}", result_types(entry)[at], each) for at, each in results.items()]
        lines += [
            spell_array(f"argument {at}", argument_types(entry)[at], each) for at, each in buffers.items()
        ]
        write_text(STANDARD, "".join(lines))
    else:
        named = {f"out{at}": each for at, each in results.items()}
        save_arrays(output, named | {f"arg{at}": each for at, each in buffers.items()})
    if stats:
        report([execution.byte_counts])
