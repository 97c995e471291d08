"""How long tenbuf takes, by phase and by interface, beside mlir-opt where that does the same job.

Inputs are files, and the shapes of shapes.py at chosen sizes. Each figure is the least wall time, in
seconds, of several runs, each in a new process. A run is stopped at the time limit.

Phases: `tenbuf.bufferize` and printing, without the start of Python and the imports. "Prepare" is all
between verifying and the in-place analysis; "finish" is all after the rewrite: folding, deallocation and
buffer reuse.

Interfaces: the whole process, from a file to text. mlir-opt bufferizes and deallocates, with the faster of
its two analysis heuristics; `opt` is given the same passes. The xDSL pass includes xDSL's own parsing and
printing, of generic form. "via" is `bufferize --via mlir-opt`. "bindings" goes from an `ir.Module` to one,
and includes loading and parsing. It needs the extra `iree`, whose LLVM 24 has no `linalg.add` and so cannot
read most shapes. "Read and print" is `tenbuf opt` and mlir-opt with no passes.

Growth: each command on each shape at two sizes, with its peak resident memory at the greater. Linear growth
gives the ratio of the sizes, or less. `bufferize` goes from 40,000 to 400,000 ops, the others from 10,000 to
100,000. The last column names the goals that a row misses: 1.3 times linear growth, 30 s and 2 GB.
"""

import argparse
import math
import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from common import HERE, MODELS, ONE_SHOT, print_head, print_row, programs_in
from shapes import SHAPES
from support.llvm import LLVM_BIN

SCRIPTS = Path(sysconfig.get_path("scripts"))
TENBUF, MLIR_OPT = SCRIPTS / "tenbuf", LLVM_BIN / "mlir-opt"
FREE = ("--buffer-deallocation-pipeline", "--optimize-allocation-liveness")
LIBRARY_USE = "import sys, tenbuf; print(tenbuf.bufferize(open(sys.argv[1], encoding='utf-8').read()))"
BINDINGS_USE = """import sys, tenbuf
from iree.compiler import ir
with ir.Context():
    print(tenbuf.bufferize(ir.Module.parseFile(sys.argv[1])))"""
INTERFACES = {
    "opt": (TENBUF, "opt", ONE_SHOT, *FREE),
    "library": (sys.executable, "-c", LIBRARY_USE),
    "via": (TENBUF, "bufferize", "--via", MLIR_OPT),
    "bindings": (sys.executable, "-c", BINDINGS_USE),
    "xdsl": (SCRIPTS / "xdsl-opt", "--allow-unregistered-dialect", "-p", "tenbuf-bufferize"),
    "explain": (TENBUF, "explain"),
    "check": (TENBUF, "check"),
}
GROWING = {
    "bufferize": (TENBUF, "bufferize"),
    "explain": INTERFACES["explain"],
    "opt": INTERFACES["opt"],
    "arena": (TENBUF, "bufferize", "--arena"),
    "workspace": (TENBUF, "bufferize", "--workspace"),
    "memory-budget": (TENBUF, "bufferize", "--memory-budget", "least"),
}
MAX_GROWTH, MAX_SECONDS, MAX_MEGABYTES = 1.3, 30, 2000
TABLES = ("phases", "interfaces")
Command = Sequence[str | Path]


class Timing(NamedTuple):
    seconds: float
    problem: str = ""  # "over" the limit, or "fails"
    megabytes: float = 0
    output: str = ""

    def __str__(self) -> str:
        return {"": f"{self.seconds:.2f}", "over": f"over {self.seconds:g}", "fails": "fails"}[self.problem]


class Stopwatch(NamedTuple):
    runs: int
    limit: float

    def best(self, *command: str | Path, keep_output: bool = False) -> Timing:
        timings = [self._once(command, keep_output)]
        while len(timings) < self.runs and not timings[-1].problem:
            timings.append(self._once(command, keep_output))
        return min(timings)

    def _once(self, command: Command, keep_output: bool) -> Timing:
        start, output = time.perf_counter(), subprocess.PIPE if keep_output else subprocess.DEVNULL
        with subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, text=True) as process:
            timer = threading.Timer(self.limit, process.kill)
            timer.daemon = True
            timer.start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            timer.cancel()
            if status:
                return Timing(self.limit, "over") if seconds >= self.limit else Timing(math.inf, "fails")
            return Timing(
                seconds, "", usage.ru_maxrss * 1024 / 1e6, process.stdout.read() if keep_output else ""
            )


def ratio(slow: Timing, fast: Timing) -> str:
    if fast.problem or slow.problem == "fails":
        return "-"
    return f"{slow.problem} {slow.seconds / fast.seconds:.1f}x".lstrip()


def write_output(path: Path, *command: str | Path) -> Path:
    """Large programs stay out of this process, whose memory would count towards its children's peak."""
    with path.open("wb") as stream:
        subprocess.run(command, stdout=stream, check=True)
    return path


def generated(folder: Path, shape: str, ops: int) -> Path:
    return write_output(folder / f"{shape}-{ops}.mlir", sys.executable, HERE / "shapes.py", shape, str(ops))


def print_phases(inputs: list[Path], watch: Stopwatch) -> None:
    titles = ("Parse", "Verify", "Prepare", "Analyse", "Rewrite", "Finish", "Print", "Total")
    print_head("Input", *titles)
    for path in inputs:
        timing = watch.best(sys.executable, HERE / "phases.py", path, keep_output=True)
        phases = [float(line.split()[1]) for line in timing.output.splitlines()]
        cells = [f"{each:.3f}" for each in (*phases, sum(phases))] if phases else [str(timing)] * len(titles)
        print_row([path.stem, *cells])


def print_interfaces(inputs: list[Path], names: list[str], watch: Stopwatch, folder: Path) -> None:
    def others(path: Path) -> Iterator[Timing]:
        for name in names:
            source = path
            if name == "xdsl":  # xDSL knows the custom form of only some ops.
                source = write_output(folder / "generic.mlir", TENBUF, "opt", "--mlir-print-op-generic", path)
            yield watch.best(*INTERFACES[name], source)
        yield watch.best(TENBUF, "opt", path)
        yield watch.best(MLIR_OPT, path)

    print_head("Input", "bufferize", "mlir-opt", "Speed-up", *names, "Read and print", "mlir-opt")
    for path in inputs:
        ours = watch.best(TENBUF, "bufferize", path)
        theirs = min(
            watch.best(MLIR_OPT, f"{ONE_SHOT} analysis-heuristic={order}", *FREE, path)
            for order in ("bottom-up", "top-down")
        )
        print_row([path.stem, str(ours), str(theirs), ratio(theirs, ours), *map(str, others(path))])


def print_growth(name: str, shapes: list[str], sizes: list[int], watch: Stopwatch, folder: Path) -> None:
    small, large = min(sizes), max(sizes)
    print_head(name, f"{small:,} ops", f"{large:,} ops", "Growth", "Peak MB", "Misses")
    for shape in shapes:
        before = watch.best(*GROWING[name], generated(folder, shape, small))
        after = watch.best(*GROWING[name], path := generated(folder, shape, large))
        path.unlink()
        misses = {
            "growth": after.seconds > before.seconds * MAX_GROWTH * large / small,
            "time": after.seconds > MAX_SECONDS,
            "memory": after.megabytes > MAX_MEGABYTES,
        }
        peak, missed = f"{after.megabytes:.0f}", ", ".join(goal for goal in misses if misses[goal])
        ends = ["-", "?"] if after.problem else [peak, missed or "-"]
        print_row([shape, str(before), str(after), ratio(after, before), *ends])


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, help="files or folders (default: an example, the models, the shapes)")
    add("--shapes", nargs="+", choices=SHAPES, metavar="SHAPE", help=f"any of {', '.join(SHAPES)}")
    add("--sizes", nargs="+", type=int, help="in ops (default: 4000; with --growth, as above)")
    add("--tables", nargs="+", choices=TABLES, default=TABLES)
    usual = [name for name in INTERFACES if name != "bindings"]
    add("--interfaces", nargs="*", choices=INTERFACES, default=usual, help="default: all but bindings")
    add("--growth", nargs="*", choices=GROWING, help="print the tables of growth instead (default: all)")
    add("--runs", type=int, default=3, help="of each command (default: 3)")
    add("--limit", type=float, default=60, help="seconds for one run (default: 60)")
    options = parser.parse_args()
    if options.growth is not None and options.paths:
        parser.error("--growth measures shapes, not files")
    if not options.paths and not options.shapes:
        options.paths, options.shapes = [HERE.parent / "examples" / "tiled-matmul.mlir", MODELS], list(SHAPES)
    return options


def main() -> None:
    options = read_options()
    watch, shapes = Stopwatch(options.runs, options.limit), options.shapes or []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.growth is not None:
            for command in options.growth or GROWING:
                sizes = options.sizes or ([40_000, 400_000] if command == "bufferize" else [10_000, 100_000])
                print_growth(command, shapes, sizes, watch, folder)
            return
        inputs = programs_in(options.paths)
        inputs += [generated(folder, shape, ops) for shape in shapes for ops in options.sizes or [4000]]
        if "phases" in options.tables:
            print_phases(inputs, watch)
        if "interfaces" in options.tables:
            print_interfaces(inputs, options.interfaces, watch, folder)


if __name__ == "__main__":
    main()
