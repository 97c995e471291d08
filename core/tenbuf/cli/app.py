"""The subcommands. Each is a module here, and a thin layer over the library."""

from collections.abc import Callable
from inspect import Signature, signature
from typing import Annotated, Any, get_args

import typer

from tenbuf.cli import bufferize, check, explain, run
from tenbuf.cli.flags import BadValue, Flag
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


def _for_typer(annotation: Any) -> Any:
    type_, flag = get_args(annotation)
    if not isinstance(flag, Flag):
        return annotation
    settings = {"metavar": flag.metavar, "help": flag.help, "show_default": False, **flag.settings}
    return Annotated[
        type_, typer.Option(*flag.names, **settings) if flag.names else typer.Argument(**settings)
    ]


def _adapted(command: Callable[..., None]) -> Callable[..., None]:
    """The command with typer's own forms of its flags, and of its complaints about them."""

    def call(**flags: Any) -> None:
        try:
            command(**flags)
        except BadValue as error:
            raise typer.BadParameter(str(error), param_hint=error.flag) from None

    own = signature(command).parameters.values()
    parameters = [each.replace(annotation=_for_typer(each.annotation)) for each in own]
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return call


app.command()(_adapted(bufferize.bufferize))
# Only for the list of commands: `main` hands this one its arguments unparsed.
app.add_typer(typer.Typer(), name="opt", help="Run named passes, with mlir-opt's flags.")
app.command()(_adapted(run.run))
app.command()(_adapted(check.check))
app.command()(_adapted(plugins))
app.command()(_adapted(new_plugin))
app.command()(_adapted(explain.explain))


@app.callback()
@_adapted
def tenbuf(version: Version = False) -> None:
    """A bufferizer for MLIR: tensor programs in, memref programs out."""
