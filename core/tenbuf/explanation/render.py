"""What `tenbuf.explain` returns: a report that can be rendered in three forms."""

from tenbuf.explanation.data import as_json
from tenbuf.explanation.model import Report
from tenbuf.explanation.page import as_html
from tenbuf.explanation.text import as_text


class Explanation(Report):
    def text(self, *, colour: bool = False) -> str:
        return as_text(self, colour)

    def json(self) -> str:
        return as_json(self)

    def html(self) -> str:
        """One page that needs no other file and no network."""
        return as_html(self)

    def __str__(self) -> str:
        return self.text()
