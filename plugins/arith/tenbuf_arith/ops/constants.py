"""arith.constant, and the globals that hold its tensors."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from tenbuf.api import (
    I1,
    INDEX,
    UNIT,
    Attribute,
    Bufferizable,
    Builder,
    Cause,
    DenseAttr,
    Draft,
    Effect,
    FloatAttr,
    Index,
    IntegerAttr,
    IntegerType,
    Machine,
    MemRefType,
    OpaqueAttr,
    OpDef,
    Operation,
    Origin,
    Parser,
    Property,
    Reason,
    ResourceAttr,
    Rewriter,
    SparseAttr,
    StringAttr,
    SymbolRefAttr,
    Symbols,
    TensorType,
    Value,
    VectorType,
    natural_alignment,
    nearest_table,
)


class Literal(OpDef):
    """An op whose result is its attribute `value`."""

    format = "attr-dict $value"
    effect = Effect.NONE
    is_lanewise = True

    def verify(self, op: Operation) -> None:
        if op.attrs["value"].type is not op.result.type:
            raise op.error(f"has a value of type '{op.attrs['value'].type}', but gives '{op.result.type}'")

    def name_hint(self, op: Operation) -> str:
        value = op.attrs["value"]
        if not isinstance(value, IntegerAttr):
            return "cst"
        if value.type is I1:
            return value.spelling
        return f"c{value.value}".replace("-", "m") + ("" if value.type is INDEX else f"_{value.type}")

    def constant_value(self, op: Operation) -> Any:
        return op.attrs["value"]

    def index_value(self, op: Operation, form: Callable[[Value], Index]) -> Index | None:
        return getattr(op.attrs["value"], "value", None) if op.result.type is INDEX else None

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [machine.constant(op.attrs["value"])]


class Constant(Literal, Bufferizable):
    name = "arith.constant"
    results = "result"
    properties = {"value": Property(IntegerAttr, FloatAttr, DenseAttr, ResourceAttr, SparseAttr, OpaqueAttr)}

    def complete(self, parser: Parser, draft: Draft) -> None:
        type_ = getattr(draft.attrs["value"], "type", None)
        if type_ is None:
            raise parser.error("'arith.constant' op needs a number or elements, with a type", draft.offset)
        draft.types["result"] = [type_]

    def verify(self, op: Operation) -> None:
        super().verify(op)
        type_, value = op.result.type, op.attrs["value"]
        if isinstance(type_, IntegerType):
            op.require(not type_.signedness, "must give a signless integer")
        elif isinstance(type_, VectorType) and type_.scalable:
            op.require(isinstance(value, DenseAttr), "needs a dense splat for a scalable vector")
        elif type_.is_tensor:
            op.require(type_.is_static, "must give a tensor of static shape")

    def origin(self, op: Operation, result: int) -> Origin:
        return Origin.READ_ONLY

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        tensor = op.result.type
        type_ = MemRefType(tensor.shape, tensor.element, space=rewriter.buffer_type(op.result).space)
        name = rewriter.state(Globals).holding(rewriter, op, type_)
        load = rewriter.create("memref.get_global", types=[type_], attrs={"name": SymbolRefAttr(name)})
        rewriter.replace(op, load.results)


class Globals:
    """The globals made in one run: one for each module, value and memory space."""

    def __init__(self) -> None:
        self._names: dict[tuple[Operation, Attribute, MemRefType], str] = {}
        self._symbols = Symbols()
        self._tried: Counter[str] = Counter()

    def holding(self, rewriter: Rewriter, constant: Operation, type: MemRefType) -> str:
        module, value = nearest_table(constant), constant.attrs["value"]
        key = module, value, type
        if key not in self._names:
            taken = self._symbols.table(module)
            self._names[key] = name = self._free_name(type, taken)
            attrs = {
                "sym_name": StringAttr(name),
                "sym_visibility": StringAttr("private"),
                "type": type,
                "initial_value": _without_encoding(value),
                "constant": UNIT,
            }
            if alignment := rewriter.run.options.alignment:
                attrs["alignment"] = IntegerAttr(max(alignment, natural_alignment(type.element)))
            taken[name] = (
                rewriter.inside(module.body).at_start(module.body).create("memref.global", attrs=attrs)
            )
            rewriter.run.reasons[taken[name]] = Reason(Cause.CONSTANT, constant.result, constant.location)
        return self._names[key]

    def _free_name(self, type: MemRefType, taken: dict[str, Operation]) -> str:
        name = stem = "__constant_" + re.sub(r"\W", "", "x".join(map(str, (*type.shape, type.element))))
        while name in taken:
            name = f"{stem}_{self._tried[stem]}"
            self._tried[stem] += 1
        return name


def _without_encoding(value: Any) -> Any:
    if value.type.encoding is None or isinstance(value, OpaqueAttr):
        return value
    contents = value.key if isinstance(value, ResourceAttr) else value.literal
    return type(value)(contents, TensorType(value.type.shape, value.type.element))


def build_constant(builder: Builder, attribute: Any) -> Value:
    return builder.value("arith.constant", type=attribute.type, value=attribute)


OPS = (Constant,)
