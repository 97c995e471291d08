"""The options `--plugin` and `--no-plugin`."""

from typing import Annotated

import typer

Plugins = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin", metavar="FILE_OR_MODULE", help="Load a plugin that is not installed. Repeatable."
    ),
]
Blocked = Annotated[
    list[str] | None,
    typer.Option("--no-plugin", metavar="NAME", help="Leave out an installed plugin. Repeatable."),
]
