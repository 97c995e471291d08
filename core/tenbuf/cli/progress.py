"""A status line on a terminal, for work that turns out to be long."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.0
REFRESH_SECONDS = 0.25
ERASE_LINE = "\r\x1b[K"


@contextmanager
def status_line(stage: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that names the next stage."""
    stages, done, start = [stage], threading.Event(), time.monotonic()

    def show() -> None:
        if done.wait(QUIET_SECONDS):
            return
        while not done.is_set():
            line = f"{time.monotonic() - start:.0f}s: {stages[-1]}"
            # From the start of the line, a diagnostic takes its place.
            print(ERASE_LINE + line, end="\r", file=sys.stderr, flush=True)
            done.wait(REFRESH_SECONDS)
        print(ERASE_LINE, end="", file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        yield stages.append
        return
    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield stages.append
    finally:
        done.set()
        thread.join()
