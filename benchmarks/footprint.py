"""The peak and the bytes moved of networks at full size, in MB, beside the best other planner and mlir-opt.

The networks come without their weights' data, so each output runs dry: it allocates, copies and frees, but
its linalg ops are only counted. memory.py says what the two figures hold. mlir-opt's side is one-shot
bufferization with empty-tensor elimination, loop hoisting and deallocation.

The best planner's figure is not measured here. It stands on line 2 of each file.
"""

import argparse
import lzma
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from cases import Case
from common import FREE, HERE, TUNED, print_head, print_row
from support.native import NativeRun, run_native
from traffic import counting_moves

import tenbuf


def dry_run(case: Case, memref_text: str, inputs: Sequence[np.ndarray] = ()) -> NativeRun:
    weightless = re.sub(
        r"(memref\.global .*?)constant (@.*) = dense_resource<.*?>", r"\1\2 = uninitialized", memref_text
    )
    zeros = map(np.zeros_like, inputs or case.inputs)
    return run_native(counting_moves(weightless, is_dry=True), case.function, *zeros)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, help="`.mlir.xz` files")
    print_head("Network", "Peak", "Best planner", "mlir-opt", "Moved", "mlir-opt")
    ratios = []
    for path in parser.parse_args().paths or sorted((HERE / "full-size").glob("*.mlir.xz")):
        text = lzma.decompress(path.read_bytes()).decode()
        best, planner = re.search(r"(?m)^// best-planner: (\d+) (.*)", text).groups()
        case = Case(path, text)
        ours = dry_run(case, str(tenbuf.bufferize(case.module)))
        theirs = dry_run(case, case.through_mlir_opt(*TUNED, *FREE))
        cells = [f"{n / 1e6:.2f}" for n in (ours.peak, int(best), theirs.peak, ours.moved, theirs.moved)]
        cells[1] += f" ({planner})"
        print_row([path.name.partition(".")[0], *cells])
        ratios.append((ours.peak / int(best), ours.peak / theirs.peak, ours.moved / theirs.moved))
    planner, peak, moved = (f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
    print_row(["tenbuf over it, geometric mean", "", planner, peak, "", moved])


if __name__ == "__main__":
    main()
