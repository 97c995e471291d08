"""`tenbuf explain`."""

import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tenbuf
from tenbuf.cli import options
from tenbuf.cli.files import STANDARD, display_name, read_text, report, write_text
from tenbuf.cli.job import last_work
from tenbuf.errors import Diagnostic
from tenbuf.plugins.context import Context

if TYPE_CHECKING:
    from tenbuf.explanation import Explanation

Json = Annotated[bool, typer.Option("--json", help="Write JSON instead of text.")]
Html = Annotated[str | None, typer.Option("--html", metavar="OUT", help="Also write a web page.")]
FailOnCopy = Annotated[bool, typer.Option("--fail-on-copy", help="Exit with 1 if the output has a copy.")]
MaxPeak = Annotated[
    str | None,
    typer.Option(
        "--max-peak", metavar="BYTES", help="Exit with 1 if the peak may pass this, as 4096 or 2MiB."
    ),
]
Budgets = Annotated[
    bool, typer.Option("--budgets", help="Also show the peak against the arithmetic, for a range of budgets.")
]
Size = Annotated[
    list[str] | None,
    typer.Option(metavar="[@FUNC:]ARG:DIM=N", help="A size of an argument, for exact figures. Repeatable."),
]


@options.with_groups
def explain(
    file: options.File,
    output: options.Output = STANDARD,
    json: Json = False,
    html: Html = None,
    fail_on_copy: FailOnCopy = False,
    max_peak: MaxPeak = None,
    size: Size = None,
    budgets: Budgets = False,
    *,
    chosen: dict[str, Any],
    via: options.Via = None,
    context: Context,
    version: options.Version = False,
) -> None:
    """Say why each copy and allocation exists, and where the memory goes."""
    limit = options.size_in_bytes(max_peak, "--max-peak")
    sizes, text = options.argument_sizes(size, "--size"), read_text(file)
    with last_work("explaining"):
        explanation = tenbuf.explain(
            text,
            filename=display_name(file),
            context=context,
            via=via,
            sizes=sizes,
            budgets=budgets,
            **chosen,
        )
    report(explanation.warnings)
    if html is not None:
        write_text(html, explanation.html())
    if html != output:
        is_terminal = output == STANDARD and sys.stdout is not None and sys.stdout.isatty()
        colour = is_terminal and not os.environ.get("NO_COLOR")
        write_text(output, explanation.json() if json else explanation.text(colour=colour))
    if breaches := list(_breaches(explanation, fail_on_copy, limit)):
        report(breaches)
        raise typer.Exit(1)


def _breaches(explanation: "Explanation", fail_on_copy: bool, limit: int | None) -> Iterator[Diagnostic]:
    if fail_on_copy and (copies := explanation.copies):
        first = max(copies, key=lambda each: each.cost.estimate)
        message = f"--fail-on-copy: {first.message}"
        message += f" (the costliest of {len(copies)} copies)" if len(copies) > 1 else ""
        yield Diagnostic("error", message, first.notes[0].location if first.notes else None)
    peak, bound = explanation.peak, explanation.peak_bound
    if limit is not None and bound is None:
        hint = "; give --size or --max-size" if explanation.parameters else ""
        yield Diagnostic("error", f"--max-peak: the peak, {peak.as_bytes}, is known only at run time{hint}")
    elif limit is not None and bound is not None and bound > limit:
        verb = "may be" if explanation.caveats or peak.value is None else "is"
        yield Diagnostic("error", f"--max-peak: the peak {verb} {bound} bytes, which is over {limit}")
