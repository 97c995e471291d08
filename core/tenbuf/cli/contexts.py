"""The context that `--plugin` and `--no-plugin` ask for."""

from typing import Annotated

import typer

from tenbuf.context import Context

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


def make_context(
    plugins: list[str] | None, blocked: list[str] | None, allow_unregistered: bool = True
) -> Context:
    named = dict.fromkeys(plugins or ())
    return Context(named, blocked=blocked or (), allow_unregistered=allow_unregistered)
