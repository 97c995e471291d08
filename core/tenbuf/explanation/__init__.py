"""Why each copy and allocation exists, and where the memory goes. `tenbuf.explain` gives these objects."""

from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.model import Finding, Group, Holding, Mend, Note, Profile
from tenbuf.explanation.render import Explanation

__all__ = ["Amount", "Explanation", "Finding", "Group", "Holding", "Mend", "Note", "Profile"]
