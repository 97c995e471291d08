"""The passes that know no dialect."""

from dataclasses import dataclass
from enum import Enum

from tenbuf.passes.cse import eliminate_common_subexpressions
from tenbuf.passes.manager import NO_EFFECT, Pass, option
from tenbuf.passes.simplify import simplify


class RegionSimplification(Enum):
    DISABLED = "disabled"
    NORMAL = "normal"
    AGGRESSIVE = "aggressive"


@dataclass(frozen=True)
class Canonicalization:
    top_down: bool = option(True, NO_EFFECT)
    max_iterations: int = option(10, NO_EFFECT)
    max_num_rewrites: int = option(-1, NO_EFFECT)
    region_simplify: RegionSimplification = option(RegionSimplification.NORMAL, NO_EFFECT)
    test_convergence: bool = option(False, NO_EFFECT)


PASSES = (
    Pass(
        "canonicalize",
        "Fold ops, share constants and remove dead code.",
        lambda module, op, _: simplify(module.context, op),
        Canonicalization,
    ),
    Pass("cse", "Compute equal values once.", lambda _, op, __: eliminate_common_subexpressions(op)),
)
