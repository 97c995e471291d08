"""The xDSL pass `tenbuf-bufferize`. xDSL finds it through the entry point `xdsl.universe`."""

from dataclasses import dataclass
from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.printer import Printer
from xdsl.universe import Universe
from xdsl.utils.exceptions import DiagnosticException, ParseError

import tenbuf


@dataclass(frozen=True)
class BufferizePass(ModulePass):
    """Turns tensors into memrefs, as `tenbuf bufferize` does. The two exchange generic form."""

    name = "tenbuf-bufferize"

    donate: tuple[int, ...] = ()
    donate_all: bool = False
    allow_unknown_ops: bool = False
    arena: bool = False
    hoist_padding: bool = False
    alignment: int = 64
    plugins: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        """The module changes only once all has succeeded."""
        stream = StringIO()
        Printer(stream, print_generic_format=True).print_op(op)
        try:
            module = tenbuf.bufferize(
                stream.getvalue(),
                filename="<xdsl>",
                context=tenbuf.Context(self.plugins),
                donate=self.donate_all or self.donate,
                allow_unknown_ops=self.allow_unknown_ops,
                arena=self.arena,
                hoist_padding=self.hoist_padding,
                alignment=self.alignment,
            )
        except tenbuf.TenbufError as error:
            raise DiagnosticException(str(error)) from error
        try:
            result = Parser(ctx, module.text(generic=True), "<bufferized>").parse_module()
        except ParseError as error:
            raise DiagnosticException(f"xDSL cannot read the bufferized program:\n{error}") from error
        result.verify()
        op.detach_region(op.body)
        op.add_region(result.detach_region(result.body))
        op.attributes = result.attributes


UNIVERSE = Universe(all_passes={BufferizePass.name: lambda: BufferizePass})
