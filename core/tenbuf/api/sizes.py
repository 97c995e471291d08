"""Sizes as formulas over a function's arguments. Most runs need none, so import it late."""

from tenbuf.analysis.size_bounds import SizeBounds, Unbounded
from tenbuf.analysis.size_formulas import SizeFormulas, passed_for
from tenbuf.analysis.symbolic_bounds import atom_value, is_parameter, leaves

__all__ = [
    # Formulas and bounds of sizes
    "SizeFormulas", "SizeBounds", "Unbounded", "leaves", "atom_value", "is_parameter", "passed_for",
]  # fmt: skip
