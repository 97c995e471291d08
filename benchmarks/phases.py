"""`python benchmarks/phases.py FILE` bufferizes a file once, and prints the seconds of each phase."""

import sys
import time
from pathlib import Path
from types import ModuleType

import tenbuf
import tenbuf.module
from tenbuf.bufferization import pipeline
from tenbuf.cli.files import read_text
from tenbuf.limits import bulk_work


class Laps:
    """Splits a run at the calls of chosen functions, so that the phases add up to the whole."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(
            ("parse", "verify", "prepare", "analyse", "rewrite", "finish", "print"), 0.0
        )
        self._last = time.perf_counter()

    def end(self, phase: str) -> None:
        start, self._last = self._last, time.perf_counter()
        self.seconds[phase] += self._last - start

    def split_at(self, owner: ModuleType, name: str, before: str, during: str) -> None:
        function = getattr(owner, name)

        def timed(*arguments: object, **keywords: object) -> object:
            self.end(before)
            result = function(*arguments, **keywords)
            self.end(during)
            return result

        setattr(owner, name, timed)


@bulk_work
def measure(path: Path) -> dict[str, float]:
    text, context = read_text(str(path)), tenbuf.Context()
    laps = Laps()
    laps.split_at(tenbuf.module, "verify", "parse", "verify")
    laps.split_at(pipeline, "analyze", "prepare", "analyse")
    laps.split_at(pipeline, "apply_plans", "analyse", "rewrite")
    module = tenbuf.bufferize(text, filename=str(path), context=context)
    laps.end("finish")
    str(module)
    laps.end("print")
    return laps.seconds


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for phase, seconds in measure(Path(sys.argv[1])).items():
        print(f"{phase} {seconds:.6f}")
