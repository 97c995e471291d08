"""The part of an op's definition that the parser and the printer call."""

from collections.abc import Mapping
from functools import cached_property

from tenbuf.ir.definition import Structure
from tenbuf.ir.nodes import Operation
from tenbuf.text.draft import Draft
from tenbuf.text.formats import Directive, Format
from tenbuf.text.parser import Parser
from tenbuf.text.printer import Printer


class Syntax(Structure):
    """The op's custom form: `format`, or else `parse` and `print`. With neither, it has only generic form."""

    format: str | None = None  # in the style of MLIR's assembly format; see `text/formats.py`
    directives: Mapping[str, Directive] = {}  # what `custom(name)` means in `format`
    mends: Mapping[str, str] = {}  # for a keyword of `format` that older MLIR lacked: what to write now
    default_dialect: str = ""  # left off the names of the ops directly inside
    allows_templates = True  # a repeat is not parsed or printed again; never so for a third party's op
    result_hint: str = ""  # names results in printed text

    @cached_property
    def syntax(self) -> Format | None:
        return None if self.format is None else Format(self, self.format, self.directives, self.mends)

    @cached_property
    def has_custom_form(self) -> bool:
        return self.format is not None or type(self).print is not Syntax.print

    @cached_property
    def has_portable_generic_form(self) -> bool:
        return all(declared.is_portable for declared in self.properties.values())

    @cached_property
    def has_fixed_style(self) -> bool:
        """Whether `fits_custom_form` and `name_hint` say the same of all ops, so that one question serves."""
        hooks = [getattr(hook, "__func__", None) for hook in (self.fits_custom_form, self.name_hint)]
        return hooks == [Syntax.fits_custom_form, Syntax.name_hint]

    def parse(self, parser: Parser, draft: Draft) -> None:
        """Read what follows the op's name into `draft`."""
        if self.syntax is None:
            raise parser.error(
                f"'{self.name}' has no custom form here; write it in generic form, or use --via", draft.offset
            )
        self.syntax.parse(parser, draft)

    def print(self, printer: Printer, op: Operation) -> str:
        """The text that follows the op's name, with its leading space."""
        assert self.syntax is not None
        return self.syntax.print(printer, op)

    def fits_custom_form(self, op: Operation) -> bool:
        """Whether MLIR would read the op's custom form back. If not, it is printed in generic form."""
        return self.has_custom_form

    def complete(self, parser: Parser, draft: Draft) -> None:
        """After the custom form is read: fill in what it leaves out, such as `draft.types["result"]`."""

    def drop_implied(self, op: Operation) -> None:
        """After the generic form is read, still unverified: remove what the op need not keep."""

    def name_hint(self, op: Operation) -> str:
        """The name for this very op's results in printed text."""
        return self.result_hint
