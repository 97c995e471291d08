"""Work that is harmless only where it stands: behind an assertion, or where control never goes."""

from collections.abc import Callable

from support.programs.arithmetic import blend, some_scalar
from support.programs.buffers import computed, small_tensor, some_buffer, write
from support.programs.builder import Builder, move
from support.programs.control import branch, call, loop
from support.programs.generics import checksum, overwrite, whole
from support.programs.indices import index_constant, opaque, unchecked
from support.programs.kinds import Kind
from support.programs.operands import empty, exactly
from support.programs.values import Scalar, Size, Tensor, TensorType, commas

FAILING_PERCENT = 35
HUGE = 2**50  # elements


def _compare(b: Builder, predicate: str, index: Scalar, number: int) -> Scalar:
    return b.scalar(f"arith.cmpi {predicate}, {index}, {index_constant(b, number)} : index", "i1")


def _require(b: Builder, holds: Scalar) -> None:
    def assertion(condition: Scalar) -> None:
        b.line(f'cf.assert {condition}, "{b.name("check")}"')

    ways = (
        *[lambda: assertion(holds)] * 3,
        lambda: call(b, [holds], assertion),
        lambda: branch(b, lambda: [], lambda: assertion(holds), on=holds),
        lambda: loop(b, 1, [], lambda _: assertion(holds)),
    )
    b.choose.pick(ways)()


@move(3, kind=Kind.TRAPS)
def assertion_guards_window(b: Builder) -> None:
    """The part is computed ahead of the assertion, but must not go into its window until after it."""
    type_ = small_tensor(b).type
    tensor, rows = b.choose.pick((exactly, computed))(b, type_), b.choose.between(1, type_.lengths[0])
    part_type, limit = TensorType.of((rows, *type_.lengths[1:]), type_.element), type_.lengths[0] - rows
    fails = b.choose.chance(FAILING_PERCENT)
    at = opaque(b, limit + b.choose.pick((1, 2**40)) if fails else b.choose.between(0, limit))
    part = overwrite(b, [whole(exactly(b, part_type))], empty(b, part_type))
    _require(b, _compare(b, "ule", at, limit))
    offsets = commas([at, *[0] * (type_.rank - 1)])
    window = f"[{offsets}] [{commas(part_type.lengths)}] [{commas([1] * type_.rank)}]"
    b.hide(part)
    b.tensor(f"tensor.insert_slice {part} into {tensor}{window} : {part_type} into {type_}", type_)


@move(2, nests=True, kind=Kind.TRAPS)
def assertion_between_writes(b: Builder) -> None:
    with some_buffer(b) as buffer:
        write(b, buffer)
        computed(b, buffer.contents)
        b.play_some(percent=20)
        _require(b, _compare(b, "eq", opaque(b, int(b.choose.chance(FAILING_PERCENT))), 0))
        write(b, buffer)


def _never(b: Builder, compute: Callable[[Scalar], Scalar]) -> None:
    """Have `compute` stand where it never runs. It gets a value to go on from."""
    zero, first = opaque(b, 0), some_scalar(b, b.element)
    never = _compare(b, "ne", zero, 0)

    def guarded(value: Scalar) -> list[Scalar]:
        return branch(b, lambda: [compute(value)], lambda: [value], on=never)

    def skipped(value: Scalar) -> list[Scalar]:
        return loop(b, zero, [value], lambda _, carried: [compute(carried)])

    inner = b.choose.pick((skipped, skipped, guarded))
    (result,) = loop(b, 2, [first], lambda _, value: inner(value)) if b.choose.chance(40) else inner(first)
    b.observed(result)


def _use_temporary(b: Builder, type_: TensorType, sizes: str, value: Scalar) -> Scalar:
    out = b.undefined(f"tensor.empty({sizes}) : {type_}", type_)
    filled: Tensor = b.tensor(
        f"linalg.fill ins({value} : {value.type}) outs({out} : {type_}) -> {type_}", type_
    )
    b.hide(out)
    b.hide(filled)
    return blend(b, [checksum(b, filled)], value.type)


@move(3, kind=Kind.TRAPS)
def division_that_never_runs(b: Builder) -> None:
    """It gives the size of a temporary, and all its operands come from outside."""
    dividend, zero, eight, one = opaque(b, 9), opaque(b, 0), index_constant(b, 8), index_constant(b, 1)

    def compute(value: Scalar) -> Scalar:
        if b.choose.chance(50):
            expression = f"(n {b.choose.pick(('floordiv', 'ceildiv', 'mod'))} k) mod 8 + 1"
            size = unchecked(b, f"affine.apply affine_map<()[n, k] -> ({expression})>()[{dividend}, {zero}]")
        else:
            op = b.choose.pick(
                ("arith.divui", "arith.remsi", "arith.floordivsi", "arith.ceildivsi", "index.divs")
            )
            size = unchecked(b, f"{op} {dividend}, {zero}" + " : index" * op.startswith("arith"))
            size = unchecked(b, f"arith.minsi {size}, {eight} : index")
            size = unchecked(b, f"arith.maxsi {size}, {one} : index")
        return _use_temporary(b, TensorType((Size.ranging(1, 8, size.name),), b.element), str(size), value)

    _never(b, compute)


@move(2, kind=Kind.TRAPS)
def huge_allocation_that_never_runs(b: Builder) -> None:
    size = opaque(b, HUGE) if b.choose.chance(60) else None
    type_ = TensorType((Size.of(HUGE, dynamic=bool(size)),), b.element)
    _never(b, lambda value: _use_temporary(b, type_, str(size or ""), value))
