"""The `tenbuf` command."""

import sys
from collections.abc import Sequence

from tenbuf.cli.files import STANDARD
from tenbuf.cli.job import bufferize_file
from tenbuf.errors import Diagnostic, TenbufError

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        # With no flag there is nothing to parse, and importing typer takes longer than most programs do.
        if len(words) == 2 and words[0] == "bufferize" and (words[1] == STANDARD or words[1][:1] != "-"):
            bufferize_file(words[1])
            sys.exit(0)
        from tenbuf.cli.app import app

        app(words, prog_name="tenbuf")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        sys.exit(1)
    except TenbufError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        cause = error.strerror or str(error)
        print(Diagnostic("error", f"{error.filename}: {cause}" if error.filename else cause), file=sys.stderr)
        sys.exit(1)


def main_opt() -> None:
    """`tenbuf-opt`, for tools that take the path of one mlir-opt executable."""
    main(["opt", *sys.argv[1:]])
