"""Why each copy and allocation exists, and where the memory goes. `tenbuf.explain` gives these objects."""

from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.model import (
    Advice,
    Budget,
    Constant,
    Content,
    CurvePoint,
    Finding,
    Group,
    Holding,
    Mend,
    Note,
    Parameter,
    Profile,
    Rewrite,
)
from tenbuf.explanation.render import Explanation

__all__ = [
    "Advice",
    "Amount",
    "Budget",
    "Constant",
    "Content",
    "CurvePoint",
    "Explanation",
    "Finding",
    "Group",
    "Holding",
    "Mend",
    "Note",
    "Parameter",
    "Profile",
    "Rewrite",
]
