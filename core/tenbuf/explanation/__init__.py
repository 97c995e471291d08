"""Why each copy and allocation exists, and where the memory goes. `tenbuf.explain` gives these objects."""

from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.model import (
    Advice,
    Constant,
    Content,
    Finding,
    Group,
    Holding,
    Mend,
    Note,
    Parameter,
    Profile,
)
from tenbuf.explanation.render import Explanation

__all__ = [
    "Advice",
    "Amount",
    "Constant",
    "Content",
    "Explanation",
    "Finding",
    "Group",
    "Holding",
    "Mend",
    "Note",
    "Parameter",
    "Profile",
]
