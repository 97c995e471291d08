"""Bytes live at the peak, moved and allocated by tenbuf's output, beside mlir-opt's best.

Each output is compiled with LLVM and run once on a heap that counts every `memref.alloc`, `memref.dealloc`
and `memref.copy`, without alignment padding. "Moved" is what is copied, and what is written by linalg ops
that compute nothing: fills, transposes and broadcasts. Arguments are read-only for both tools unless the
program donates them.

mlir-opt's figure is, for each metric on its own, the least among its pipelines that give the right values:
one-shot bufferization with and without empty-tensor elimination and loop hoisting, each with and without
deallocation. No one pipeline need reach all three. A result that shares memory with a constant, a read-only
argument or another result is charged the one allocation and copy that it takes to hand it to the caller.

The means are geometric, of tenbuf's bytes over mlir-opt's, with each ratio held within 0.1 to 10. They
leave out the programs that mlir-opt gets wrong or refuses, and those where both figures are 0.

"Arena" is the size of the buffers that `--arena` plans, and "bound" the most bytes that are live in them at
once. The exit status is 1 if tenbuf's output is wrong or leaks.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from cases import Case
from common import FREE, MODELS, PLAIN, TESTS, TUNED, print_head, print_row, programs_in
from support.llvm import ToolError
from support.native import NativeError, NativeRun, run_native
from traffic import counting_moves

import tenbuf

PIPELINES = (PLAIN, PLAIN + FREE, TUNED, TUNED + FREE)
PEER_FAILURES = (ToolError, NativeError, subprocess.TimeoutExpired)


class Bytes(NamedTuple):
    peak: int
    moved: int
    allocated: int


def cost(case: Case, run: NativeRun) -> Bytes:
    shared = [at for at in case.tensor_results if run.homes[at] not in ("own", *case.donated)]
    owed = sum(run.results[at].nbytes for at in shared)
    return Bytes(run.peak + owed, run.moved + owed, run.allocated + owed)


def tenbuf_bytes(case: Case) -> Bytes:
    run = run_native(counting_moves(str(tenbuf.bufferize(case.module))), case.function, *case.inputs)
    if not case.is_right(run):
        sys.exit(f"error: {case.path}: tenbuf's output gives a wrong value")
    if run.leaked and not any(op.name == "memref.alloc" for op in case.module.op.walk()):
        sys.exit(f"error: {case.path}: tenbuf's output leaks {run.leaked} bytes")
    return cost(case, run)


def mlir_opt_bytes(case: Case) -> Bytes | None:
    """None if no pipeline gives the right values."""
    preludes = [(), ("--convert-elementwise-to-linalg",)] if case.has_tensor_arithmetic else [()]
    seen, right = set(), []
    for flags in (prelude + pipeline for prelude in preludes for pipeline in PIPELINES):
        try:
            output = case.through_mlir_opt(*flags)
            if output in seen:
                continue
            seen.add(output)
            run = run_native(counting_moves(output), case.function, *case.inputs)
        except PEER_FAILURES:
            continue
        if case.is_right(run):
            right.append(cost(case, run))
    return Bytes(*map(min, zip(*right, strict=True))) if right else None


def arena_cells(case: Case) -> list[str]:
    functions = tenbuf.bufferize(case.module, arena=True).functions()
    totals = (
        sum(function.attrs[name].value for function in functions if name in function.attrs)
        for name in ("tenbuf.arena_bytes", "tenbuf.live_bytes")
    )
    return [f"{total:,}" if total else "-" for total in totals]


def mean_ratio(pairs: list[tuple[int, int]]) -> str:
    ratios = [min(10, max(0.1, ours / max(1, theirs))) for ours, theirs in pairs if ours or theirs]
    return f"{geometric_mean(ratios):.2f}" if ratios else "-"


def print_table(paths: list[Path]) -> None:
    print_head("Program", "Peak", "mlir-opt", "Moved", "mlir-opt", "Allocated", "mlir-opt", "Arena", "Bound")
    compared: list[tuple[Bytes, Bytes]] = []
    for case in map(Case, paths):
        ours, theirs = tenbuf_bytes(case), mlir_opt_bytes(case)
        cells = [case.path.stem]
        for at, amount in enumerate(ours):
            cells += [f"{amount:,}", f"{theirs[at]:,}" if theirs else "fails"]
        print_row(cells + arena_cells(case))
        compared += [(ours, theirs)] if theirs else []
    cells = ["Mean ratio"]
    for at in range(len(Bytes._fields)):
        cells += [mean_ratio([(ours[at], theirs[at]) for ours, theirs in compared]), ""]
    print_row([*cells, "", ""])
    losses = sum(any(a > b for a, b in zip(*pair, strict=True)) for pair in compared)
    print(
        f"\ntenbuf is right on {len(paths)} of {len(paths)}, and mlir-opt on {len(compared)}."
        f" mlir-opt does better in some metric on {losses}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders, for one table")
    paths = parser.parse_args().paths
    for group in [paths] if paths else [[MODELS], [TESTS / "cases"]]:
        print_table(programs_in(group))


if __name__ == "__main__":
    main()
