"""Ops in a wasteful order, and scratch that could be shared."""

from dataclasses import replace

from support.programs.arithmetic import binary, blend
from support.programs.builder import Builder, move
from support.programs.control import loop
from support.programs.generics import checksum, combine, generic, overwrite, update, whole
from support.programs.indices import Offset, size_from
from support.programs.operands import dense, empty, like, some_tensor
from support.programs.values import Index, Scalar, TensorType
from support.programs.windows import Span, Window, extract, insert, some_window


@move(2)
def branches_in_lockstep(b: Builder) -> None:
    """Each stage is done for all branches before the next."""
    source = some_tensor(b)
    branches = [combine(b, source) for _ in range(b.choose.between(2, 3))]
    if b.choose.chance(50):
        branches = [update(b, each) for each in branches]
    for each in b.choose.shuffled(branches):
        checksum(b, each)


@move(2)
def old_value_read_after_update(b: Builder) -> None:
    old = update(b, some_tensor(b))
    window = some_window(b, old.type)
    read = extract(b, old, window) if b.choose.chance(50) else old
    insert(b, like(b, window.type), old, window)
    checksum(b, combine(b, read) if b.choose.chance(50) else read)


@move(2)
def shared_wide_mask(b: Builder) -> None:
    """A row is widened once, and broadcast by two readers."""
    matrix = some_tensor(b, lambda type_: type_.rank == 2 and type_.known)
    axis = b.choose.below(2)
    length = [matrix.type.lengths[axis]]
    narrow, wide = TensorType.of(length, "i32"), TensorType.of(length, "i64")

    def widen(element: Scalar, _: Scalar) -> list[Scalar]:
        return [b.scalar(f"arith.extui {element} : i32 to i64", "i64")]

    row = dense(b, narrow)
    (mask,) = generic(b, [whole(row)], [whole(empty(b, wide))], widen)
    for _ in range(2):
        matrix = overwrite(b, [whole(matrix), (mask, [axis])], empty(b, matrix.type))
    b.hide(mask)


@move(2)
def scratch_of_varying_size(b: Builder) -> None:
    """It shrinks or grows with the iteration, and is converted to another element type."""
    source = some_tensor(b, lambda type_: type_.known and type_.rank and type_.lengths[0] > 1)
    length = source.type.lengths[0]
    form = b.choose.pick((f"{length} - d0", "d0 + 1", "d0 mod 2 + 1"))

    def step(counter: Index, total: Scalar) -> list[Scalar]:
        rows = b.index(f"affine.min affine_map<(d0) -> ({form}, {length})>({counter})", 1, length)
        part = extract(b, source, Window.across(source.type, {0: Span(Offset(0), size_from(rows))}))
        for element in b.choose.shuffled([source.type.element, "i64", "i32"])[: b.choose.between(1, 3)]:
            scratch = overwrite(b, [whole(part)], empty(b, replace(part.type, element=element)))
            total = binary(b, "add", total, checksum(b, scratch))
        return [total]

    b.observed(loop(b, length, [blend(b, [checksum(b, source)], "i32")], step)[0])
