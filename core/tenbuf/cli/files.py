"""Reading and writing the files that commands are given. `-` is standard input or output."""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

from tenbuf.ir.registry import Registry
from tenbuf.library import parse
from tenbuf.module import Module

STANDARD = "-"
BATCH = 4096  # lines that are joined at once
CHUNK = 2**20  # characters that are encoded at once
DESCRIPTOR_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD else path


def read_text(path: str) -> str:
    """Bytes that are not UTF-8 survive as surrogates, and line ends stay as they are."""
    with _naming(display_name(path)):
        if path == STANDARD:
            data = _if_open(sys.stdin).buffer.read()
        else:
            with open(path, "rb") as stream:
                data = stream.read()
    return data.decode("utf-8-sig", "surrogateescape")


def read_module(path: str, context: Registry | None = None, via: str | None = None) -> Module:
    return parse(read_text(path), filename=display_name(path), context=context, via=via)


def write_text(path: str, *lines: str) -> None:
    """Write the pieces, with a line break between each two. They are never all joined in memory."""
    write_bytes(path, _encoded(lines))


def _encoded(lines: Sequence[str]) -> Iterator[bytes]:
    for start in range(0, len(lines), BATCH):
        yield b"\n" if start else b""
        text = "\n".join(lines[start : start + BATCH])
        for at in range(0, len(text), CHUNK):  # One line may hold all the weights.
            yield text[at : at + CHUNK].encode("utf-8", "surrogateescape")


def write_bytes(path: str, data: Iterable[bytes]) -> None:
    """A regular file gets all of `data`, or stays as it was."""
    with writing(path, data):
        pass


@contextmanager
def writing(path: str, data: Iterable[bytes]) -> Iterator[None]:
    """Like `write_bytes`, but a regular file also stays as it was if the body of the `with` fails."""
    with _naming("<stdout>" if path == STANDARD else path):
        is_regular = path != STANDARD and _is_replaceable(path)
        if not is_regular:
            _write_stream(path, data)
    if not is_regular:
        yield
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".tenbuf-{os.urandom(8).hex()}")
    try:
        with _naming(path):
            _write_draft(draft, target, data)
        yield
        with _naming(path):
            os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def is_same_file(first: str, second: str) -> bool:
    """Whether both name one regular file, which need not exist yet."""
    is_file = STANDARD not in (first, second) and _is_replaceable(first)
    return is_file and os.path.realpath(first) == os.path.realpath(second)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Makes an `OSError` name the file as the user did."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None


def _if_open(stream: TextIO | None) -> TextIO:
    """Python has None for a standard stream that was closed when it started."""
    if stream is None:
        raise OSError(errno.EBADF, "it is closed")
    return stream


def _is_replaceable(path: str) -> bool:
    """Whether the path names a regular file, or a new file in a folder that exists."""
    if path.startswith(DESCRIPTOR_PATHS):
        return False
    try:
        return stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        folder, name = os.path.split(path)
        return bool(name) and os.path.isdir(folder or os.curdir)


def _write_stream(path: str, data: Iterable[bytes]) -> None:
    if path == STANDARD:
        # Buffered even under PYTHONUNBUFFERED, where one write to a pipe may take only a part.
        with open(_if_open(sys.stdout).fileno(), "wb", closefd=False) as stream:
            stream.writelines(data)
    else:
        with open(path, "ab") as stream:
            stream.writelines(data)


def _write_draft(draft: str, target: str, data: Iterable[bytes]) -> None:
    """Write the file that is to take the place of `target`."""
    exists = os.path.exists(target)
    if exists and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    with open(draft, "xb") as stream:
        if exists:
            os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        stream.writelines(data)


def report(messages: Iterable[object]) -> None:
    """Prints to standard error. If that is full or broken, the command still does its work."""
    for message in messages:
        with suppress(OSError):
            print(message, file=sys.stderr)
