"""`tenbuf bufferize`."""

from typing import Any

from tenbuf.bufferization.pipeline import AfterStep, pipeline
from tenbuf.cli import options
from tenbuf.cli.files import STANDARD, is_same_file, report
from tenbuf.cli.job import bufferize_file
from tenbuf.errors import OptionError
from tenbuf.module import Module
from tenbuf.plugins.context import Context


@options.with_groups
def bufferize(
    file: options.File,
    output: options.Output = STANDARD,
    *,
    chosen: dict[str, Any],
    header: options.Header = None,
    print_ir_after: options.PrintIrAfter = None,
    generic: options.Generic = False,
    via: options.Via = None,
    context: Context,
    version: options.Version = False,
) -> None:
    """Turn a tensor program into a memref program."""
    if header is not None and (header == output == STANDARD or is_same_file(header, output)):
        raise OptionError("the header and the output need a file each")
    if header is not None and is_same_file(header, file):
        raise OptionError(f"the header would overwrite the input, {file}")
    printer = _ir_printer(print_ir_after, context) if print_ir_after else None
    bufferize_file(
        file, output, header, context=context, via=via, generic=generic, after_step=printer, **chosen
    )


def _ir_printer(wanted: list[str], context: Context) -> AfterStep:
    """A callback that prints the module after the wanted steps."""
    context.load_all()
    known = ["all", *(step.name for step in pipeline(context))]
    for name in wanted:
        if name not in known:
            from difflib import get_close_matches

            (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
            raise OptionError(
                f"unknown step '{name}'; did you mean '{nearest}'? `tenbuf plugins --steps` lists them"
            )

    def print_ir(step: str, module: Module) -> None:
        if step in wanted or "all" in wanted:
            report([f"// -----// IR Dump After {step} //----- //\n{module.text()}"])

    return print_ir
