"""What a bufferized program holds, as `explain` counts it. It is slow to import, so import it late."""

from tenbuf.bufferization.argument_sizes import parse_sizes
from tenbuf.bufferization.budget import BudgetOutcome, BudgetPoint, BudgetRewrite
from tenbuf.explanation.footprint import Footprint, footprint_of, notes_on_peak
from tenbuf.limits import collect_garbage

__all__ = [
    # The memory that a bufferized program holds
    "Footprint", "footprint_of", "notes_on_peak", "parse_sizes",
    # What a memory budget has done
    "BudgetOutcome", "BudgetRewrite", "BudgetPoint",
    # Between trials
    "collect_garbage",
]  # fmt: skip
