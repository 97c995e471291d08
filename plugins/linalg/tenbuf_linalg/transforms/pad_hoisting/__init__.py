"""Moves `tensor.pad` out of loops. The modules that do the work load on first use."""

from tenbuf.api import UNCHANGED, Run


def run_step(run: Run) -> object:
    if not run.options.hoist_padding:
        return UNCHANGED
    from tenbuf_linalg.transforms.pad_hoisting.passes import HoistPaddingOptions, run_pass

    run_pass(run.module, run.module.op, HoistPaddingOptions())
    return None
