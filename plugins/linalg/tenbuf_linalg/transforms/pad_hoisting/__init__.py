"""Moves `tensor.pad` out of loops. The modules that do the work load on first use."""

from dataclasses import dataclass

from tenbuf.api import Module, Operation, OptionError, Options, Run


@dataclass(frozen=True)
class HoistPaddingOptions:
    num_loops: int | None = None  # the most loops that a pad leaves; by default, as many as saves work


def run_pass(module: Module, root: Operation, options: HoistPaddingOptions) -> None:
    from tenbuf_linalg.transforms.pad_hoisting.driver import hoist_all

    if options.num_loops is not None and options.num_loops < 0:
        raise OptionError(f"'num-loops' of 'hoist-padding' cannot be negative, but is {options.num_loops}")
    hoist_all(Run(module, Options()), root, options.num_loops)


def run_step(run: Run) -> None:
    run_pass(run.module, run.module.op, HoistPaddingOptions())
