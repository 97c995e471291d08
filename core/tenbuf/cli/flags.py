"""A command's flags, declared in its signature, and read without typer where the command line is ordinary.

Importing typer takes as long as bufferizing a small model. It is left the help, and all that is wrong.
"""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any, NamedTuple, get_args

TEXTS = (str, str | None)
LISTS = (list[str] | None,)


class Flag(NamedTuple):
    """Stands in `Annotated` for a `typer.Option`, or with no `names`, for a `typer.Argument`."""

    names: tuple[str, ...]
    metavar: str | None
    help: str
    settings: Mapping[str, Any] = {}  # more keywords for typer, which then has to read the flag


class BadValue(Exception):
    """A flag's value that makes no sense. typer reports it, along with the command's usage."""

    def __init__(self, message: str, flag: str) -> None:
        super().__init__(message)
        self.flag = flag


def read_ordinary(command: Callable[..., None], words: list[str]) -> dict[str, Any] | None:
    """The keywords for a command of one argument; None if the words need typer."""
    parameters = signature(command).parameters
    keywords = {name: each.default for name, each in parameters.items()}
    flags: dict[str, tuple[str, Any]] = {}  # by spelling: the parameter and its type; "" is the argument
    for name, parameter in parameters.items():
        type_, flag = get_args(parameter.annotation)
        if isinstance(flag, Flag) and not flag.settings:
            flags.update(dict.fromkeys(flag.names or [""], (name, type_)))
    rest, arguments = iter(words), []
    for word in rest:
        if not _is_flag(word):
            arguments.append(word)
            continue
        spelling, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        name, type_ = flags.get(spelling, ("", None))
        if type_ is bool and not equals:
            keywords[name] = True
        elif type_ in TEXTS + LISTS and (equals or not _is_flag(value := next(rest, "--"))):
            keywords[name] = value if type_ in TEXTS else [*(keywords[name] or ()), value]
        else:
            return None
    return {**keywords, flags[""][0]: arguments[0]} if len(arguments) == 1 else None


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"
