"""Making masks, and running an op under one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    EACH,
    I1,
    PARENT,
    Builder,
    Draft,
    Edge,
    IntegersProperty,
    Machine,
    Operation,
    Parser,
    Printer,
    PureOp,
    RegionBranch,
    RegionFlow,
    ReturnLike,
    Value,
    np,
    require_types,
)
from tenbuf_vector.ops.common import MASK_OP, Maskable, require_type


def _check_bounds(op: Operation, count: int) -> None:
    op.require(op.result.type.element is I1, "must give a vector of i1")
    op.require(count == max(op.result.type.rank, 1), "needs one bound per axis")


def _below(op: Operation, bounds: Sequence[Any]) -> list[Any]:
    shape = op.result.type.shape
    mask = np.zeros(shape or (1,), bool)
    mask[tuple(slice(max(bound, 0)) for bound in bounds)] = True
    return [mask.reshape(shape)]


class CreateMask(PureOp):
    name = "vector.create_mask"
    operands = "bounds:index*"
    results = "result:vector"
    format = "$bounds attr-dict `:` type($result)"

    def verify(self, op: Operation) -> None:
        _check_bounds(op, len(op.operands))

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return _below(op, args)


class ConstantMask(PureOp):
    name = "vector.constant_mask"
    results = "result:vector"
    properties = {"mask_dim_sizes": IntegersProperty()}
    format = "$mask_dim_sizes attr-dict `:` type($result)"

    def verify(self, op: Operation) -> None:
        bounds = op.attrs["mask_dim_sizes"].values
        _check_bounds(op, len(bounds))
        pairs = zip(bounds, op.result.type.shape or (1,), strict=True)
        op.require(all(0 <= bound <= size for bound, size in pairs), "needs bounds within its shape")
        op.require(all(bounds) or not any(bounds), "needs all bounds to be 0 if one is")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return _below(op, op.attrs["mask_dim_sizes"].values)


class Mask(PureOp, RegionBranch):
    name = MASK_OP
    operands = "mask:vector passthru:vector?"
    results = "results*"
    regions = "maskRegion"
    terminator = "vector.yield"
    flow = RegionFlow(Edge(PARENT, EACH), Edge(EACH, PARENT))

    def parse(self, parser: Parser, draft: Draft) -> None:
        draft.operands["mask"] = [parser.operand()]
        if parser.accept(","):
            draft.operands["passthru"] = [parser.operand()]
        draft.regions.append(parser.region())
        *inner, yield_ = draft.regions[0].blocks[-1].ops()
        if len(inner) == 1 and not yield_.operands:
            yield_.set_operands(inner[0].results)
        draft.attrs.update(parser.dictionary())
        parser.expect(":")
        draft.types["mask"] = [parser.type()]
        draft.types["results"] = parser.arrow_types()
        if draft.types["results"][:1] and "passthru" in draft.operands:
            draft.types["passthru"] = draft.types["results"][:1]

    def print(self, printer: Printer, op: Operation) -> str:
        inner = op.body.ops()[0]
        text = printer.operation(inner).lstrip()
        if inner.results:
            text = text.partition(" = ")[2]
        types = printer.attribute(op.operands[0].type) + printer.arrow_types(op.results)
        return f" {printer.values(op.operands)} {{ {text} }}{printer.attr_dict(op)} : {types}"

    def verify(self, op: Operation) -> None:
        op.require(op.regions[0].blocks and not op.body.args, "needs one block with no arguments")
        op.require(op.operands[0].type.element is I1, "needs a mask of i1")
        *inner, yield_ = op.body.ops()
        types: list[object] = [value.type for value in op.results]
        require_types(yield_, "its mask", [value.type for value in yield_.operands], types)
        if passthru := op.optional("passthru"):
            op.require(types == [passthru.type], "needs one result, of its passthru's type")
        if inner:
            kind = inner[0].kind
            if len(inner) > 1 or not isinstance(kind, Maskable):
                raise op.error("must hold just one op, which can be masked")
            op.require(yield_.operands == inner[0].results, "must yield the results of the op that it masks")
            require_type(op, "a mask", op.operands[0].type, kind.mask_type(inner[0]))
            op.require(passthru is None, f"takes no passthru for '{kind.name}'")

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """Only a transfer_write gives a tensor here, and it can take the mask as an operand."""
        inner, mask = op.body.ops()[0], op.operands[0]
        if inner.kind.is_terminator:
            return inner.operands.copy()
        if own := inner.optional("mask"):
            mask = builder.value("arith.andi", mask, own, type=mask.type)
        masked = builder.insert(inner.clone())
        masked.set_group("mask", [mask])
        return masked.results

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        mask, *passthru = args
        inner: Any = op.body.first
        values = [machine.values[value] for value in inner.operands]
        results = values if inner.kind.is_terminator else inner.kind.compute(inner, values, mask, machine)
        return [np.where(mask, results[0], passthru[0])] if passthru else results


class Yield(ReturnLike):
    name = "vector.yield"


OPS = (CreateMask, ConstantMask, Mask, Yield)
