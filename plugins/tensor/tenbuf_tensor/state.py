"""The tensor dialect's state in one run: its steps write it, and `bufferize` hooks read it."""

from tenbuf.api import Obstacle, Operation, Reason


class InPlaceInserts(set[Operation]):
    """The inserts whose source is computed in its window already, so that they copy nothing."""

    def __init__(self) -> None:
        self.obstacles: dict[Operation, Obstacle] = {}  # what kept `place-values` from arranging that
        self.reasons: dict[Operation, Reason] = {}  # why each of the other inserts copies
