"""The nesting limit, and the interpreter settings that work on a large program needs."""

import gc
import sys
import threading
from contextlib import ContextDecorator

MAX_NESTING = 256
FRAMES_PER_LEVEL = 16
WORTH_COLLECTING = 3_000_000  # new objects, which take some hundred MB


class _BulkWork(ContextDecorator):
    """Pauses the cycle collector and makes room to recurse over regions; the last user restores both."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._collecting = False
        self._recursion_limit = 0

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._collecting, self._recursion_limit = gc.isenabled(), sys.getrecursionlimit()
                gc.disable()
                sys.setrecursionlimit(self._recursion_limit + MAX_NESTING * FRAMES_PER_LEVEL)

    def __exit__(self, *details: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                sys.setrecursionlimit(self._recursion_limit)
                if self._collecting:
                    gc.enable()


bulk_work = _BulkWork()


def collect_garbage(*, only_new: bool = False) -> None:
    """Free what has been dropped, as after a trial, if enough has been built since the last time.

    `only_new` looks only at what was built since then, which is quicker.
    """
    if gc.get_count()[0] > WORTH_COLLECTING:
        gc.collect(0 if only_new else 2)
