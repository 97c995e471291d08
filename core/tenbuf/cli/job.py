"""What `tenbuf bufferize` does once its flags are read."""

import gc
from typing import Any

import tenbuf
from tenbuf.cli.files import STANDARD, display_name, read_text, report, write_text
from tenbuf.cli.progress import status_line
from tenbuf.limits import bulk_work


def bufferize_file(file: str, output: str = STANDARD, **options: Any) -> None:
    text = read_text(file)
    with bulk_work, status_line("bufferizing") as progress:
        module = tenbuf.bufferize(text, filename=display_name(file), **options)
        progress("printing")
        text = str(module)
        gc.freeze()  # The process is about to end; collecting a large program first would only cost time.
    report(module.warnings)
    write_text(output, text)
