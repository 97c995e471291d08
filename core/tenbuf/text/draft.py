"""An op while its custom form is being read."""

from typing import Any, NamedTuple

from mypy_extensions import mypyc_attr

from tenbuf.ir.nodes import Block, Region
from tenbuf.locations import Location


class Ref(NamedTuple):
    """An SSA name as written: `%name` or `%name#number`."""

    name: str
    number: int
    offset: int


class Argument(NamedTuple):
    """An argument for a region's entry block."""

    ref: Ref
    type: Any
    location: Location | None = None


@mypyc_attr(allow_interpreted_subclasses=True)
class Draft:
    """`operands` and `types` are keyed by group name; a group that is left out is empty.

    An operand's type may be left out too, and a result's where a fixed type or `same_type` gives it.
    """

    __slots__ = ("attrs", "offset", "operands", "regions", "successors", "types")

    def __init__(self, offset: int) -> None:
        self.offset = offset
        self.operands: dict[str, Any] = {}  # sequences of `Ref`
        self.types: dict[str, Any] = {}  # sequences of types
        self.attrs: dict[str, Any] = {}
        self.regions: list[Region] = []
        self.successors: list[Block] = []
