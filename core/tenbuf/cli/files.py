"""Reading and writing the files that commands are given. `-` is standard input or output."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from tenbuf.context import Context
from tenbuf.errors import Diagnostic
from tenbuf.library import parse
from tenbuf.module import Module

STANDARD = "-"
DESCRIPTOR_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD else path


def read_text(path: str) -> str:
    """Bytes that are not UTF-8 survive as surrogates, and line ends stay as they are."""
    data = sys.stdin.buffer.read() if path == STANDARD else Path(path).read_bytes()
    return data.decode("utf-8-sig", "surrogateescape")


def read_module(path: str, context: Context | None = None) -> Module:
    return parse(read_text(path), filename=display_name(path), context=context)


def write_text(path: str, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "surrogateescape"))


def write_bytes(path: str, data: bytes) -> None:
    """A regular file gets all of `data`, or stays as it was."""
    if path == STANDARD:
        # Buffered even under PYTHONUNBUFFERED, where one write to a pipe may take only a part.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(data)
        return
    try:
        if path.startswith(DESCRIPTOR_PATHS) or (os.path.exists(path) and not os.path.isfile(path)):
            with open(path, "ab") as stream:
                stream.write(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


def _replace(target: Path, data: bytes) -> None:
    exists = target.exists()
    if exists and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.parent / f".tenbuf-{os.urandom(8).hex()}"
    try:
        with draft.open("xb") as stream:
            if exists:
                shutil.copymode(target, draft)
            stream.write(data)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def report(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        print(diagnostic, file=sys.stderr)
