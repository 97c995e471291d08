"""Why each copy and allocation exists, and where the memory goes. `tenbuf.explain` gives these objects."""

from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.model import Explanation, Finding, Group, Holding, Mend, Note, Profile

__all__ = ["Amount", "Explanation", "Finding", "Group", "Holding", "Mend", "Note", "Profile"]
