"""The `tenbuf` command. Each subcommand is a module here, and a thin layer over the library."""

import sys
from collections.abc import Sequence

import typer

from tenbuf.cli import bufferize, check, explain, run
from tenbuf.cli.new_plugin import new_plugin
from tenbuf.cli.opt import SETTINGS, opt
from tenbuf.cli.options import Version
from tenbuf.cli.plugins import plugins
from tenbuf.errors import Diagnostic, TenbufError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(bufferize.bufferize)
app.command(context_settings=SETTINGS)(opt)
app.command()(run.run)
app.command()(check.check)
app.command()(plugins)
app.command()(new_plugin)
app.command()(explain.explain)


@app.callback()
def tenbuf(version: Version = False) -> None:
    """A bufferizer for MLIR: tensor programs in, memref programs out."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Typer itself exits quietly on a broken pipe or an interrupt."""
    try:
        app(arguments, prog_name="tenbuf")
    except TenbufError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        cause = error.strerror or str(error)
        print(Diagnostic("error", f"{error.filename}: {cause}" if error.filename else cause), file=sys.stderr)
        sys.exit(1)


def main_opt() -> None:
    """`tenbuf-opt`, for tools that take the path of one mlir-opt executable."""
    main(["opt", *sys.argv[1:]])
