"""Networks at full size under `--memory-budget least`: the peak, the time to plan, and the native run time.

The peak is counted natively, in a dry run as in footprint.py. "Plan" is the CPU time of the whole
`tenbuf.bufferize`, and "Arithmetic" the scalar ops of the output over those of the input.

With `--run`, the outputs with and without the budget are compiled as in runtime.py, get the same seeded
weights and inputs, and run by turns. A figure is the least CPU time of one call. The exit status is 1 if a
single bit of the results differs. Compiling a network takes minutes.
"""

import argparse
import ctypes
import lzma
import re
import sys
import time
import zlib
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from cases import Case
from common import HERE, print_head, print_row
from footprint import dry_run
from runtime import Build, with_copies_as_loops

import tenbuf

WEIGHT = re.compile(
    r'memref\.global "private" constant @(\S+) : memref<((?:\d+x)*)f32> = dense_resource<(.*?)>'
)


def seeded_build(case: Case, memref_text: str) -> Build:
    """Each weight becomes a public global, which is filled from a seed that its resource's name gives."""
    public = WEIGHT.sub(r"memref.global @\1 : memref<\2f32> = uninitialized", memref_text)
    build = Build(case, with_copies_as_loops(public))
    for name, sizes, resource in WEIGHT.findall(memref_text):
        shape, random = (
            [int(each) for each in sizes.split("x")[:-1]],
            np.random.default_rng(zlib.crc32(resource.encode())),
        )
        if len(shape) > 1:
            values = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        else:
            values = random.uniform(0.5, 1, shape)  # It may be a variance.
        memory = (ctypes.c_float * values.size).in_dll(build.library, name)
        np.ctypeslib.as_array(memory)[:] = values.ravel()
    return build


def run_times(case: Case, outputs: list[str], runs: int) -> list[float]:
    builds = [seeded_build(case, text) for text in outputs]
    rounds = [[build.run() for build in builds] for _ in range(runs)]
    (_, plain), (_, sliced) = rounds[0]
    if not all(np.isfinite(each).all() and each.std() for each in plain):
        sys.exit(f"error: {case.path}: the results are constant or not finite, so they show nothing")
    if [each.tobytes() for each in plain] != [each.tobytes() for each in sliced]:
        sys.exit(f"error: {case.path}: the builds give different results")
    return [min(seconds for seconds, _ in each) for each in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, help="`.mlir.xz` files")
    parser.add_argument("--run", type=int, default=0, metavar="N", help="also time N calls of each build")
    options = parser.parse_args()
    timed = ["Run, s", "With no budget", "Ratio"] if options.run else []
    print_head("Network", "Peak, MB", "With no budget", "Best planner", "Arithmetic", "Plan, s", *timed)
    ratios = []
    for path in options.paths or sorted((HERE / "full-size").glob("*.mlir.xz")):
        text = lzma.decompress(path.read_bytes()).decode()
        best, case = int(re.search(r"(?m)^// best-planner: (\d+)", text)[1]), Case(path, text)
        start = time.process_time()
        sliced = str(tenbuf.bufferize(case.module, memory_budget="least"))
        seconds, plain = time.process_time() - start, str(tenbuf.bufferize(case.module))
        peaks = [dry_run(case, each).peak for each in (sliced, plain)]
        work = 1 + tenbuf.explain(case.module, memory_budget="least").budget.extra_work
        cells = [*(f"{each / 1e6:.2f}" for each in (*peaks, best)), f"{work:.2f}", f"{seconds:.1f}"]
        if options.run:
            before, after = run_times(case, [plain, sliced], options.run)
            cells += [f"{after:.2f}", f"{before:.2f}", f"{after / before:.2f}"]
        print_row([path.name.partition(".")[0], *cells])
        ratios.append(peaks[0] / best)
    print_row(
        [
            "tenbuf over it, geometric mean",
            "",
            "",
            f"{geometric_mean(ratios):.2f}",
            "",
            "",
            *[""] * len(timed),
        ]
    )


if __name__ == "__main__":
    main()
