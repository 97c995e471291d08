"""The subcommands. Each is a module here, and a thin layer over the library."""

import typer

from tenbuf.cli import bufferize, check, explain, run
from tenbuf.cli.new_plugin import new_plugin
from tenbuf.cli.options import Version
from tenbuf.cli.plugins import plugins

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(bufferize.bufferize)
# Only for the list of commands: `main` hands this one its arguments unparsed.
app.add_typer(typer.Typer(), name="opt", help="Run named passes, with mlir-opt's flags.")
app.command()(run.run)
app.command()(check.check)
app.command()(plugins)
app.command()(new_plugin)
app.command()(explain.explain)


@app.callback()
def tenbuf(version: Version = False) -> None:
    """A bufferizer for MLIR: tensor programs in, memref programs out."""
