"""`tenbuf opt`. It reads its own arguments, since mlir-opt's flags are ordered and take one or two dashes."""

import typer

SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def opt(context: typer.Context) -> None:
    """Run named passes, with mlir-opt's flags."""
    from tenbuf.cli.opt.driver import drive

    raise typer.Exit(drive(context.args))
