"""Contractions, reductions and products. Floats accumulate in the order of MLIR's default lowering."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from tenbuf.api import (
    F32,
    F64,
    I1,
    I32,
    I64,
    AffineMap,
    ArrayAttr,
    ArrayProperty,
    DialectProperty,
    DictAttr,
    Draft,
    FloatType,
    Hazard,
    IntegerAttr,
    IntegerProperty,
    IntegersProperty,
    Machine,
    Operation,
    Parser,
    Printer,
    Property,
    PureOp,
    StringAttr,
    VectorType,
    dense,
    element_of,
    np,
)
from tenbuf_affine.traits import neutral_element
from tenbuf_vector.ops.common import (
    Axis,
    Maskable,
    axes_of,
    mask_like,
    parsed_vector,
    require_type,
    vector_of,
    vector_or_scalar,
)

FLOAT_KINDS = {
    "add": "addf",
    "mul": "mulf",
    **{kind: kind for kind in ("minnumf", "maxnumf", "minimumf", "maximumf")},
    "minimumnumf": "minnumf",  # These two are LLVM 24's.
    "maximumnumf": "maxnumf",
}
INTEGER_KINDS = {
    **{kind: f"{kind}i" for kind in ("add", "mul", "and", "or", "xor")},
    **{kind: kind for kind in ("minui", "minsi", "maxui", "maxsi")},
}
NUMPY_ADDS = (F32, F64, I32, I64)  # NumPy's own sums and products of these are MLIR's


KIND = DialectProperty("vector.kind", *FLOAT_KINDS, *INTEGER_KINDS)
KIND_OR_ADD = DialectProperty("vector.kind", *KIND.cases, default="add")
ITERATOR = DialectProperty("vector.iterator_type", "parallel", "reduction")
FASTMATH = {"fastmath": DialectProperty("arith.fastmath", default="none")}


def _kind(op: Operation) -> str:
    return KIND.body(op.attrs["kind"]) if "kind" in op.attrs else "add"


def _kinds(element: Any) -> dict[str, str]:
    return FLOAT_KINDS if isinstance(element, FloatType) else INTEGER_KINDS


def _check_kind(op: Operation) -> None:
    element = element_of(op.results[0].type)
    if _kind(op) not in _kinds(element) or not hasattr(element, "width"):
        raise op.error(f"cannot combine values of type '{element}' by {_kind(op)}")


def _combiner(op: Operation, machine: Machine, kind: str | None = None) -> Callable[..., Any]:
    element = element_of(op.results[0].type)
    return machine.scalar_function(f"arith.{_kinds(element)[kind or _kind(op)]}", element)


def _reduce(op: Operation, machine: Machine, start: Any, terms: Any, mask: Any) -> Any:
    """Combine `start` with `terms` along their first axis, one after another."""
    combine = _combiner(op, machine)
    for at, term in enumerate(terms):
        start = combine(start, term) if mask is None else np.where(mask[at], combine(start, term), start)
    return start


def _as_result(op: Operation, value: Any) -> list[Any]:
    array = np.asarray(value)
    return [array if isinstance(op.result.type, VectorType) else array[()]]


class Contraction(NamedTuple):
    """The iteration space is laid out with the reduced dimensions first, then those of the result."""

    axes: list[Axis]  # by dimension
    order: list[int]
    placements: list[tuple[list[int], list[int]]]  # for each factor, a transposition and then a shape
    terms_shape: tuple[int, ...]
    adds_last: bool  # whether the accumulator joins the finished sum, rather than starting it


@lru_cache(1024)
def _contraction(maps: Any, iterators: Any, *types: Any) -> Contraction | str:
    """The iteration space for these attributes and types, or an error message."""
    count = len(iterators.items)
    if len(maps.items) != 3:
        return "needs three indexing maps"
    axes: dict[int, Axis] = {}
    for map_, type_ in zip(maps.items, types, strict=True):
        dims = map_.dims
        if map_.symbol_count or map_.dim_count != count or dims is None or len(set(dims)) != len(dims):
            return f"needs indexing maps that pick distinct dimensions out of {count}"
        if len(dims) != len(axes_of(type_)):
            return f"needs an indexing map with one result per axis of '{type_}'"
        if any(axes.setdefault(dim, axis) != axis for dim, axis in zip(dims, axes_of(type_), strict=True)):
            return "has operands that disagree on the size of a dimension"
    lhs, rhs, result = (map_.dims for map_ in maps.items)
    reduced = [dim for dim in dict.fromkeys(lhs + rhs) if dim not in result]
    if len({*lhs, *rhs}) != count:
        return "needs each dimension in one of its factors"
    if not any(ITERATOR.body(iterators.items[dim]) == "reduction" for dim in {*lhs} & {*rhs}):
        return "needs a dimension to contract"
    order = [*reduced, *result]
    placements = [
        (
            [dims.index(dim) for dim in order if dim in dims],
            [axes[dim][0] if dim in dims else 1 for dim in order],
        )
        for dims in (lhs, rhs)
    ]
    shape = (math.prod(axes[dim][0] for dim in reduced), *(axes[dim][0] for dim in result))
    # MLIR unrolls down to a matrix-vector product if it can, and there it adds the accumulator last.
    adds_last = reduced == [count - 1] and any((dim in lhs) != (dim in rhs) for dim in result)
    return Contraction([axes[dim] for dim in range(count)], order, placements, shape, adds_last)


class Contract(Maskable):
    name = "vector.contract"
    operands = "lhs:vector rhs:vector acc"
    results = "result"
    properties = {
        "indexing_maps": ArrayProperty(Property(AffineMap)),
        "iterator_types": ArrayProperty(ITERATOR),
        "kind": KIND_OR_ADD,
        **FASTMATH,
    }
    same_type = "acc result"
    format = "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) `into` type($result)"
    hazard = Hazard.NONE

    def parse(self, parser: Parser, draft: Draft) -> None:
        start, traits = parser.pos, parser.attribute()
        if not isinstance(traits, DictAttr):
            raise parser.error("expected a dictionary with indexing_maps and iterator_types", start)
        draft.attrs.update(traits.entries)
        super().parse(parser, draft)
        if isinstance(iterators := draft.attrs.get("iterator_types"), ArrayAttr):
            named = [
                ITERATOR.of(each.value) if isinstance(each, StringAttr) else each for each in iterators.items
            ]
            draft.attrs["iterator_types"] = ArrayAttr(named)

    def print(self, printer: Printer, op: Operation) -> str:
        traits = {
            "indexing_maps": op.attrs["indexing_maps"],
            "iterator_types": ArrayAttr(
                StringAttr(ITERATOR.body(it)) for it in op.attrs["iterator_types"].items
            ),
            "kind": KIND.of(_kind(op)),
        }
        head = f" {printer.dictionary(traits.items())} {printer.values(op.operands)}"
        types = f"{printer.types_of(op.operands[:2])} into {printer.attribute(op.result.type)}"
        return f"{head}{printer.attr_dict(op, traits)} : {types}"

    def _plan(self, op: Operation) -> Contraction:
        attrs = op.attrs
        found = _contraction(attrs["indexing_maps"], attrs["iterator_types"], *[v.type for v in op.operands])
        if isinstance(found, str):
            raise op.error(found)
        return found

    def verify(self, op: Operation) -> None:
        op.require(
            op.operands[0].type.element is op.operands[1].type.element, "needs factors of one element type"
        )
        self._plan(op)
        _check_kind(op)

    def mask_type(self, op: Operation) -> VectorType:
        return vector_of(self._plan(op).axes, I1)

    def compute(self, op: Operation, args: list[Any], mask: Any, machine: Machine) -> Sequence[Any]:
        if op not in machine.notes:
            machine.notes[op] = self._plan(op), _plain_sum(op, self._plan(op))
        plan, plain_sum = machine.notes[op]
        if plain_sum and mask is None:
            return [plain_sum(*args)]
        source, element = op.operands[0].type.element, element_of(op.result.type)
        lhs, rhs = (
            _widened(machine, factor, source, element).transpose(order).reshape(shape)
            for factor, (order, shape) in zip(args, plan.placements, strict=False)
        )
        terms = _combiner(op, machine, "mul")(lhs, rhs).reshape(plan.terms_shape)
        acc, adds_last = args[2], _kind(op) == "add" and plan.adds_last
        if mask is not None:
            mask = mask.transpose(plan.order).reshape(plan.terms_shape)
        total = _reduce(op, machine, np.zeros_like(acc) if adds_last else acc, terms, mask)
        return _as_result(op, _combiner(op, machine)(total, acc) if adds_last else total)


def _plain_sum(op: Operation, plan: Contraction) -> Callable[[Any, Any, Any], Any] | None:
    """The common contraction in a few NumPy calls, or None. A loop over 8x8 tiles runs 2.5 times as fast."""
    element = element_of(op.result.type)
    if _kind(op) != "add" or element not in NUMPY_ADDS or op.operands[0].type.element is not element:
        return None
    (lhs_order, lhs_shape), (rhs_order, rhs_shape) = plan.placements
    terms_shape, adds_last, dtype = plan.terms_shape, plan.adds_last, dense.dtype_of(element)
    multiply, add = np.multiply, np.add
    # NumPy sums in order along any axis but the fastest in memory, which the terms' is if there is one sum.
    has_one_sum = math.prod(terms_shape[1:]) == 1

    def contract(lhs: Any, rhs: Any, acc: Any) -> Any:
        lhs, rhs = lhs.transpose(lhs_order).reshape(lhs_shape), rhs.transpose(rhs_order).reshape(rhs_shape)
        terms = multiply(lhs, rhs, order="C").reshape(terms_shape)
        if has_one_sum:
            terms[0] += 0 if adds_last else acc  # Adding 0 turns -0.0 into 0.0.
            total = add.accumulate(terms, dtype=dtype)[-1]
            return _as_result(op, total + acc if adds_last else total)[0]
        if adds_last:
            return add.reduce(terms, 0, dtype, initial=0) + acc
        terms[0] += acc
        return add.reduce(terms, 0, dtype, initial=None)

    return contract


def _widened(machine: Machine, array: Any, source: Any, target: Any) -> Any:
    if source is target:
        return array
    is_float = isinstance(source, FloatType)
    name = "extf" if is_float else "sitofp" if isinstance(target, FloatType) else "extsi"
    return machine.scalar_function(f"arith.{name}", target, source)(array)


class Reduction(Maskable):
    name = "vector.reduction"
    operands = "vector:vector acc?"
    results = "dest"
    properties = {"kind": KIND, **FASTMATH}
    same_type = "dest acc"
    format = (
        "$kind `,` $vector (`,` $acc^)? (`fastmath` `` $fastmath^)? attr-dict "
        "`:` type($vector) `into` type($dest)"
    )
    hazard = Hazard.NONE

    def verify(self, op: Operation) -> None:
        op.require(op.operands[0].type.rank <= 1, "needs a vector with at most one axis")
        require_type(op, "a result", op.result.type, op.operands[0].type.element)
        _check_kind(op)

    def compute(self, op: Operation, args: list[Any], mask: Any, machine: Machine) -> Sequence[Any]:
        terms, element = args[0].reshape(-1), op.result.type
        start = args[1] if len(args) > 1 else neutral_element(_kinds(element)[_kind(op)], element, machine)
        return _as_result(op, _reduce(op, machine, start, terms, mask))


class MultiReduction(Maskable):
    name = "vector.multi_reduction"
    operands = "source:vector acc"
    results = "dest"
    properties = {"kind": KIND, "reduction_dims": IntegersProperty(), **FASTMATH}
    same_type = "dest acc"
    format = "$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($dest)"
    hazard = Hazard.NONE

    def verify(self, op: Operation) -> None:
        source, dims = op.operands[0].type, op.attrs["reduction_dims"].values
        kept = [axis for at, axis in enumerate(axes_of(source)) if at not in dims]
        require_type(op, "a result", op.result.type, vector_or_scalar(kept, source.element))
        _check_kind(op)

    def compute(self, op: Operation, args: list[Any], mask: Any, machine: Machine) -> Sequence[Any]:
        source, acc = args
        dims = [dim for dim in range(source.ndim) if dim in op.attrs["reduction_dims"].values]

        def as_terms(array: Any) -> Any:
            return np.moveaxis(array, dims, range(len(dims))).reshape(-1, *np.shape(acc))

        return _as_result(
            op, _reduce(op, machine, acc, as_terms(source), None if mask is None else as_terms(mask))
        )


class Scan(PureOp):
    name = "vector.scan"
    operands = "source:vector initial_value:vector"
    results = "dest:vector accumulated_value:vector"
    properties = {"kind": KIND, "reduction_dim": IntegerProperty(), "inclusive": Property(IntegerAttr)}
    format = "$kind `,` $source `,` $initial_value attr-dict `:` type($source) `,` type($initial_value)"

    def complete(self, parser: Parser, draft: Draft) -> None:
        draft.types.update(dest=draft.types["source"], accumulated_value=draft.types["initial_value"])

    def verify(self, op: Operation) -> None:
        source, dim = op.operands[0].type, op.attrs["reduction_dim"].value
        op.require(0 <= dim < source.rank, "needs a reduction_dim that is an axis of its source")
        axes = axes_of(source)
        require_type(
            op,
            "an initial value",
            op.operands[1].type,
            vector_of(axes[:dim] + axes[dim + 1 :], source.element),
        )
        for result, operand in zip(op.results, op.operands, strict=True):
            require_type(op, "a result", result.type, operand.type)
        _check_kind(op)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        dim = op.attrs["reduction_dim"].value
        terms = list(np.moveaxis(args[0], dim, 0))
        if not op.attrs["inclusive"].value:  # An inclusive scan ignores the initial value.
            terms = [args[1], *terms[:-1]]
        totals = list(accumulate(terms, _combiner(op, machine)))
        return [np.stack(totals, dim), np.asarray(totals[-1])]


class OuterProduct(Maskable):
    name = "vector.outerproduct"
    operands = "lhs:vector rhs acc:vector?"
    results = "result:vector"
    properties = {"kind": KIND_OR_ADD}
    same_type = "result acc"
    format = "$lhs `,` $rhs (`,` $acc^)? attr-dict `:` type($lhs) `,` type($rhs)"
    hazard = Hazard.NONE

    def complete(self, parser: Parser, draft: Draft) -> None:
        lhs = parsed_vector(parser, draft.types["lhs"][0], draft.offset)
        draft.types["result"] = [vector_of(axes_of(lhs) + axes_of(draft.types["rhs"][0]), lhs.element)]

    def verify(self, op: Operation) -> None:
        lhs, rhs = op.operands[0].type, op.operands[1].type
        op.require(lhs.rank == 1 and getattr(rhs, "rank", 1) == 1, "needs factors with one axis")
        op.require(lhs.element is element_of(rhs), "needs factors of one element type")
        require_type(op, "a result", op.result.type, vector_of(axes_of(lhs) + axes_of(rhs), lhs.element))
        _check_kind(op)

    def mask_type(self, op: Operation) -> VectorType:
        return mask_like(op.result.type)

    def compute(self, op: Operation, args: list[Any], mask: Any, machine: Machine) -> Sequence[Any]:
        lhs, rhs, *acc = args
        product = _combiner(op, machine, "mul")(lhs[:, None] if np.ndim(rhs) else lhs, rhs)
        return [_reduce(op, machine, acc[0], [product], None if mask is None else [mask]) if acc else product]


class FMA(PureOp):
    """It lowers to `llvm.fmuladd`, which may round once or twice; this rounds twice, as plain x86-64 does."""

    name = "vector.fma"
    operands = "lhs:vector rhs:vector acc:vector"
    results = "result:float-like"
    same_type = "lhs rhs acc result"
    format = "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)"

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        product = _combiner(op, machine, "mul")(*args[:2])
        return _as_result(op, _combiner(op, machine, "add")(product, args[2]))


OPS = (Contract, Reduction, MultiReduction, Scan, OuterProduct, FMA)
