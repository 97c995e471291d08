"""`tenbuf check`."""

from typing import Annotated, Any

import typer

import tenbuf
from tenbuf.cli import options
from tenbuf.cli.files import STANDARD, read_module, report, write_text
from tenbuf.cli.progress import status_line
from tenbuf.interpreter.functions import entry_points, find_function
from tenbuf.interpreter.reports import Agreement
from tenbuf.ir.symbols import symbol_name
from tenbuf.plugins.context import Context


@options.with_groups
def check(
    file: options.File,
    against: Annotated[
        str | None, typer.Option(metavar="FILE", help="Check another tool's output instead of tenbuf's.")
    ] = None,
    pipeline: Annotated[
        str | None,
        typer.Option(
            "-p", "--pipeline", metavar="PIPELINE", help="Check these passes of `tenbuf opt` instead."
        ),
    ] = None,
    function: Annotated[
        str | None, typer.Option("-f", "--function", metavar="NAME", help="[default: every public one]")
    ] = None,
    inputs: options.Inputs = None,
    *,
    random: dict[str, Any],
    chosen: dict[str, Any],
    via: options.Via = None,
    context: Context,
) -> None:
    """Show that bufferization keeps a program's values."""
    from tenbuf.cli.arrays import load_arrays
    from tenbuf.interpreter.checking import verified

    if against is not None and chosen:
        raise typer.BadParameter("nothing is bufferized, so it takes no such options", param_hint="--against")
    if pipeline is not None and (chosen or against is not None):
        raise typer.BadParameter(
            "it takes neither --against nor bufferize's options", param_hint="--pipeline"
        )
    if against == file == STANDARD:
        raise typer.BadParameter("only one program can come from standard input", param_hint="--against")
    original = read_module(file, context, via)
    functions = [] if function or inputs else entry_points(original)
    names = [symbol_name(each) for each in functions or [find_function(original, function)]]
    if against is None:
        with status_line("bufferizing"):
            other = (
                verified(tenbuf.bufferize(original, **chosen))
                if pipeline is None
                else tenbuf.optimize(original, pipeline)
            )
        report(other.warnings)
    else:
        other = read_module(against, original.context, via)
    for name in names:
        arrays = load_arrays(inputs) if inputs else tenbuf.random_inputs(original, name, **random)
        with status_line("starting") as progress:
            agreement = tenbuf.check(
                original,
                name,
                *arrays,
                against=other,
                strict=against is None and pipeline is None,
                seed=random["seed"],
                progress=progress,
                **chosen,
            )
        report(agreement.warnings)
        write_text(STANDARD, _summary(agreement))


def _summary(agreement: Agreement) -> str:
    ignored = f", {agreement.ignored} undefined ones ignored" if agreement.ignored else ""
    values = f"{agreement.compared} elements agree{ignored}"
    if agreement.after.trap:
        values = f"both programs trap, and {values}"
    return f"@{agreement.function}: {values}; {agreement.after.byte_counts}\n"
