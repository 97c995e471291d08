"""Expanded ops within one another, and copies of unranked tensors in long loops."""

from support.programs.arithmetic import blend, mix, number, some_scalar
from support.programs.buffers import load, small_tensor, store
from support.programs.builder import Builder, Scope, move
from support.programs.control import branch, call, define, loop
from support.programs.generics import checksum
from support.programs.indices import position
from support.programs.kinds import Kind
from support.programs.moves import elements, shapes
from support.programs.operands import element_of, exactly
from support.programs.values import Buffer, Scalar, Tensor, TensorType, declared

ROUNDS = 200
EXPANDED = (
    *(shapes.pad, shapes.pad_by_index, shapes.concat, shapes.reshape, elements.splat),
    *(elements.from_elements, elements.generate_from_captured, elements.whole_tensor_arithmetic),
)


def _body_with_expanded_op(b: Builder, length: int) -> Scope:
    def compute() -> list[Scalar]:
        b.play(b.choose.pick(EXPANDED))
        b.play_some(percent=15)
        sums = [checksum(b, each) if isinstance(each, Tensor) else each for each in b.unread()]
        return [blend(b, [index, *sums], b.element)]

    with b.parallel_scope(pure=True) as body:
        index = b.index_argument(0, length - 1)
        b.line(f"^bb0({declared([index])}):")
        zero = number(b, 0, b.element)
        ways = (
            compute,
            lambda: branch(b, compute, lambda: [zero]),
            lambda: loop(b, 2, [zero], lambda _, old: [mix(b, [old, *compute()])]),
        )
        b.line(f"tensor.yield {b.choose.pick(ways)()[0]} : {b.element}")
    return body


@move(2, nests=True, kind=Kind.NESTING)
def expanded_op_in_generate(b: Builder) -> None:
    type_ = TensorType.of([b.choose.between(2, 3)], b.element)
    b.tensor(f"tensor.generate {_body_with_expanded_op(b, type_.count)} : {type_}", type_)


@move(2, nests=True, kind=Kind.NESTING)
def expanded_op_in_pad(b: Builder) -> None:
    source, type_ = exactly(b, TensorType.of([2], b.element)), TensorType.of([4], b.element)
    body = _body_with_expanded_op(b, type_.count)
    b.tensor(f"tensor.pad {source} low[1] high[1] {body} : {source.type} to {type_}", type_)


@move(2, kind=Kind.NESTING, outermost=True)
def unranked_copy_in_loop(b: Builder) -> None:
    """Each round writes a copy of its own. The stack must not grow with the rounds."""
    source = small_tensor(b)
    type_, spelling = source.type, f"tensor<*x{source.type.element}>"

    def through_buffer(unranked: Scalar) -> Scalar:
        memref, like = spelling.replace("tensor", "memref"), Buffer("", type_)
        copy = b.scalar(f"bufferization.to_buffer {unranked} : {spelling} to {memref}", memref)
        (buffer,) = define(b, f"memref.cast {copy} : {memref} to {like.type}", [like])
        old = load(b, buffer)
        store(b, buffer)
        return old

    def through_tensor(unranked: Scalar) -> Scalar:
        tensor = b.tensor(f"tensor.cast {unranked} : {spelling} to {type_}", type_)
        text = f"tensor.insert {some_scalar(b, type_.element)} into {tensor}[{position(b, type_)}] : {type_}"
        return element_of(b, b.tensor(text, type_))

    def rounds(unranked: Scalar) -> list[Scalar]:
        use = b.choose.pick((through_buffer, through_buffer, through_tensor))
        return loop(b, ROUNDS, [number(b, 0, type_.element)], lambda _, old: [mix(b, [old, use(unranked)])])

    unranked = b.scalar(f"tensor.cast {source} : {type_} to {spelling}", spelling)
    b.observed((call(b, [unranked], rounds) if b.choose.chance(60) else rounds(unranked))[0])
