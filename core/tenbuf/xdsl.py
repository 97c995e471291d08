"""The xDSL pass `tenbuf-bufferize`. xDSL finds it through the entry point `xdsl.universe`."""

from dataclasses import dataclass
from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.printer import Printer
from xdsl.universe import Universe
from xdsl.utils.exceptions import DiagnosticException, ParseError, VerifyException

import tenbuf
from tenbuf import api

BLOB_HEADER = len("0x") + 8  # four bytes give the alignment


class _Contiguous(api.MarkerOp, api.View):
    """Its operand, in the identity layout: xDSL takes no other in `bufferization.to_tensor`."""

    name = "tenbuf.contiguous"
    relation = api.Relation.SAME

    def accepts(self, op: api.Operation, index: int, buffer: api.MemRefType) -> bool:
        return buffer.layout is None


def _pass_contiguous_operands(run: api.Run) -> None:
    builder = run.builder()
    for op in run.ops(lambda kind: not (kind.name in run.interfaces or kind.flow or kind.is_terminator)):
        for at, operand in enumerate(op.operands):
            if operand.type.is_tensor:
                op.set_operand(at, builder.before(op).value(_Contiguous.name, operand, type=operand.type))


def _inline_resources(run: api.Run) -> None:
    """xDSL takes no `dense_resource` as the value of a global."""
    blobs = run.module.blobs()
    for op in run.ops(lambda kind: "sym_name" in kind.properties):
        for name in op.kind.properties:
            value = op.attrs.get(name)
            if (
                isinstance(value, api.ResourceAttr)
                and value.key in blobs
                and value.type.element is not api.I1
            ):
                op.attrs[name] = api.DenseAttr(f'"0x{blobs[value.key][BLOB_HEADER:]}"', value.type)


class _ForXdsl:
    @api.hookimpl
    def tenbuf_ops(self) -> list[type[api.OpDef]]:
        return [_Contiguous]

    @api.hookimpl
    def tenbuf_steps(self) -> list[api.Step]:
        return [
            api.Step(
                "pass-contiguous-operands",
                api.Phase.PRE_ANALYSIS,
                _pass_contiguous_operands,
                before="mark-consumed-buffers",
            ),
            api.Step("inline-resources", api.Phase.FINISH, _inline_resources),
        ]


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
        printer = Printer(stream, print_generic_format=True)
        printer.print_op(op)
        printer.print_metadata(ctx.loaded_dialects)
        try:
            module = tenbuf.bufferize(
                stream.getvalue(),
                filename="<xdsl>",
                context=tenbuf.Context([*self.plugins, _ForXdsl()]),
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
            result.verify()
        except (ParseError, VerifyException) as error:
            raise DiagnosticException(f"xDSL cannot read the bufferized program:\n{error}") from error
        op.detach_region(op.body)
        op.add_region(result.detach_region(result.body))
        op.attributes = result.attributes


UNIVERSE = Universe(all_passes={BufferizePass.name: lambda: BufferizePass})
