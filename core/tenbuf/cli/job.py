"""What commands do once their flags are read. Nothing here loads typer."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import tenbuf
from tenbuf.cli.files import STANDARD, display_name, read_text, report, write_text, writing
from tenbuf.cli.progress import status_line
from tenbuf.ir import nodes
from tenbuf.limits import bulk_work


def make_context(
    plugins: list[str] | None, blocked: list[str] | None, allow_unregistered: bool = True
) -> tenbuf.Context:
    named = dict.fromkeys(plugins or ())
    return tenbuf.Context(named, blocked=blocked or (), allow_unregistered=allow_unregistered)


def print_version() -> None:
    from importlib import metadata

    build = "plain Python" if nodes.__file__.endswith(".py") else "compiled"
    write_text(STANDARD, f"tenbuf {metadata.version('tenbuf')} ({build})\n")


@contextmanager
def last_work(stage: str) -> Iterator[Callable[[str], None]]:
    """Work that the process ends after, so that collecting its garbage would only cost time."""
    with bulk_work, status_line(stage) as progress:
        try:
            yield progress
        finally:
            gc.freeze()


def bufferize_file(file: str, output: str = STANDARD, header: str | None = None, **options: Any) -> None:
    text = read_text(file)
    with last_work("bufferizing") as progress:
        module = tenbuf.bufferize(text, filename=display_name(file), header=header is not None, **options)
        progress("printing")
        lines = module.lines()
    report(module.warnings)
    with nullcontext() if header is None else writing(header, [(module.header or "").encode()]):
        write_text(output, *lines)
