"""The peak and the bytes moved that `tenbuf explain` gives for each model, beside those of a native run.

The runs are dry, as in footprint.py. A model with dynamic sizes runs three times, with each `?` at one size.
The exit status is 1 if any figure differs.
"""

import argparse
import sys
from pathlib import Path

from cases import Case
from common import MODELS, print_head, print_row, programs_in
from footprint import dry_run
from support.figures import sizes_of

import tenbuf

SIZES = (1, 13, 64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[MODELS], help="`.mlir` files, or folders")
    print_head("Model", "Size", "Peak", "Native", "Moved", "Native")
    differs = False
    for path in programs_in(parser.parse_args().paths):
        case = Case(path)
        is_dynamic = any(len(key) == 3 for key in sizes_of(case.module, case.function, case.inputs))
        for size in SIZES if is_dynamic else [None]:
            inputs = tenbuf.random_inputs(case.module, dynamic_size=size)
            explanation = tenbuf.explain(case.module, sizes=sizes_of(case.module, case.function, inputs))
            run = dry_run(case, explanation.output, inputs)
            cells = [explanation.peak.value, run.peak, explanation.moved.value, run.moved]
            print_row([path.stem, str(size or ""), *map(str, cells)])
            differs |= cells[::2] != cells[1::2]
    sys.exit(int(differs))


if __name__ == "__main__":
    main()
