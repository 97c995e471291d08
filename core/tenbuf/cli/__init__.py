"""The `tenbuf` command."""

import gc
import sys
from collections.abc import Sequence
from contextlib import suppress
from io import StringIO

from tenbuf.errors import Diagnostic, TenbufError

INTERRUPTED = 130
YOUNG_OBJECTS = 100_000  # between collections; at Python's 700, they slow the imports


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    words = words[1:] if words[:1] == ["--"] else words
    # With standard error closed, `print` would put diagnostics into the output.
    sys.stderr = sys.stderr or StringIO()
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        if words[:1] == ["opt"]:
            from tenbuf.cli.opt.driver import drive

            sys.exit(drive(words[1:]))
        if words[:1] == ["bufferize"] and _bufferize_without_typer(words[1:]):
            sys.exit(0)
        from tenbuf.cli.app import app

        app(words, prog_name="tenbuf")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        sys.exit(1)
    except TenbufError as error:
        _fail(error)
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(Diagnostic("error", f"{error.filename}: {cause}" if error.filename else cause))
    finally:
        _close_broken_streams()


def _fail(message: object) -> None:
    with suppress(OSError):
        print(message, file=sys.stderr)
    sys.exit(1)


def _close_broken_streams() -> None:
    """Python would try again to write what they hold, print the exception, and exit with 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()


def _bufferize_without_typer(words: list[str]) -> bool:
    """Whether the command has run. It has not if its flags are unusual or wrong."""
    from tenbuf.cli.bufferize import bufferize
    from tenbuf.cli.flags import BadValue, read_ordinary

    if (keywords := read_ordinary(bufferize, words)) is not None:
        with suppress(BadValue):  # It is raised ahead of any work.
            bufferize(**keywords)
            return True
    return False


def main_opt() -> None:
    """`tenbuf-opt`, for tools that take the path of one mlir-opt executable."""
    main(["opt", *sys.argv[1:]])
