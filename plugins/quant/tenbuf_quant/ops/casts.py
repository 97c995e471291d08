"""The casts. Each has the formula of `--lower-quant-ops`, in arith ops that are either run or built."""

from collections.abc import Callable, Sequence
from typing import Any

from tenbuf.api import (
    Attribute,
    DenseAttr,
    FloatAttr,
    FloatType,
    IntegerAttr,
    Machine,
    Operation,
    PureOp,
    RunError,
    TensorType,
    Type,
    Value,
    element_of,
    np,
)
from tenbuf_quant.ops.types import Quantized, Uniform

# Takes an op's name, its result type and its operands, which are values or arrays, or integer constants.
Apply = Callable[..., Any]


def is_quantized(type_: Any) -> bool:
    return element_of(type_).text.startswith("!quant")


class Cast(PureOp):
    operands = "input"
    results = "result"
    format = "$input attr-dict `:` type($input) `to` type($result)"
    is_lanewise = True

    def sides(self, op: Operation) -> tuple[Any, Any]:
        """The quantized type, and the type of numbers."""
        source, result = op.operands[0].type, op.result.type
        return (source, result) if is_quantized(source) else (result, source)

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        return op.operands[0], axis

    def verify(self, op: Operation) -> None:
        quantized, plain = self.sides(op)
        op.require(is_quantized(quantized) and not is_quantized(plain), "needs one quantized type")
        element = element_of(quantized)
        alike = plain.with_element(element) if plain.is_tensor else element
        op.require(alike is quantized, "needs two scalars, or two tensors of one shape")
        if isinstance(element, Uniform):
            op.require(element.fits(quantized), f"has scales that do not fit '{plain}'")


class StorageCast(Cast):
    name = "quant.scast"

    def verify(self, op: Operation) -> None:
        super().verify(op)
        quantized, plain = map(element_of, self.sides(op))
        if isinstance(quantized, Quantized):
            op.require(plain is quantized.storage, f"needs the storage type '{quantized.storage}'")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return args


class ScalingCast(Cast):
    quantizes: bool

    def verify(self, op: Operation) -> None:
        super().verify(op)
        op.require(is_quantized(op.result.type) == self.quantizes, "has its quantized type on the wrong side")
        quantized, plain = map(element_of, self.sides(op))
        op.require(isinstance(plain, FloatType), "needs floats on one side")
        op.require(getattr(quantized, "expressed", plain) is plain, f"needs a type that expresses '{plain}'")

    def formula(self, apply: Apply, type_: Uniform, value: Any, scale: Any, zero: Any) -> Any:
        """`zero` is the zero point as a float, or None if all zero points are 0."""
        raise NotImplementedError

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        type_ = element_of(self.sides(op)[0])
        if not isinstance(type_, Uniform):
            raise RunError(f"'{op.name}' has no meaning for '{type_}'", op.location)

        def apply(name: str, result: Type, *operands: Any) -> Any:
            source = {"arith.fp": type_.expressed, "arith.si": type_.storage, "arith.ui": type_.storage}
            arrays = [machine.constant(each) if isinstance(each, Attribute) else each for each in operands]
            return machine.scalar_function(name, result, source.get(name[:8]))(*arrays)

        points = np.indices(np.shape(args[0]), sparse=True)
        entry = sum(points[axis] // size * stride for axis, size, stride in type_.blocks())
        scale, zero = (each and machine.constant(each)[entry] for each in tables_of(type_))
        result = np.asarray(self.formula(apply, type_, args[0], scale, zero))
        return [result if op.result.type.is_tensor else result[()]]


class Quantize(ScalingCast):
    name = "quant.qcast"
    quantizes = True

    def formula(self, apply: Apply, type_: Uniform, value: Any, scale: Any, zero: Any) -> Any:
        storage, sign = type_.storage, "s" if type_.integers.is_signed else "u"
        value = apply("arith.divf", type_.expressed, value, scale)
        if zero is not None:
            value = apply("arith.addf", type_.expressed, value, zero)
        value = apply(f"arith.fpto{sign}i", storage, value)
        if type_.integers.is_narrowed:
            value = apply(f"arith.max{sign}i", storage, value, IntegerAttr(type_.integers.lowest, storage))
            value = apply(f"arith.min{sign}i", storage, value, IntegerAttr(type_.integers.highest, storage))
        return value


class Dequantize(ScalingCast):
    name = "quant.dcast"
    quantizes = False

    def formula(self, apply: Apply, type_: Uniform, value: Any, scale: Any, zero: Any) -> Any:
        value = apply("arith.sitofp" if type_.integers.is_signed else "arith.uitofp", type_.expressed, value)
        if zero is not None:
            value = apply("arith.subf", type_.expressed, value, zero)
        return apply("arith.mulf", type_.expressed, value, scale)


def tables_of(type_: Uniform) -> tuple[Any, Any]:
    """The scales and the zero points, as flat constants of floats. The latter is None if all are 0."""

    def table(numbers: Sequence[float]) -> DenseAttr:
        spellings = [FloatAttr.of(each, type_.expressed).spelling for each in numbers]
        return DenseAttr(f"[{', '.join(spellings)}]", TensorType([len(numbers)], type_.expressed))

    scales, zeros = zip(*type_.table, strict=True)
    return table(scales), table(zeros) if any(zeros) else None


OPS = (Quantize, Dequantize, StorageCast)
