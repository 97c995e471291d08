"""Random tensor programs that are valid by construction and heavy on aliasing.

On its inputs a program ends, stays in bounds, and computes nothing from uninitialized elements. In
`scf.forall` it relies on a `shared_outs` argument holding the initial value throughout.

A program is pure unless it is given `kinds`. It then also has memrefs, pointers, tasks and assertions. It has
no race and no leak, and traps only at a `cf.assert`.

To cover a new feature, add one function with `@move` to a module of `moves`.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies

from support.programs.arithmetic import MODULUS
from support.programs.builder import OP_BUDGET, Builder, Move
from support.programs.choices import Choices, DrawnChoices, SeededChoices
from support.programs.exits import leftovers, odd_result, return_from_function
from support.programs.kinds import Kind
from support.programs.moves import MOVES
from support.programs.operands import respelled, some_tensor
from support.programs.values import Buffer, Index, Tensor, Value, commas, parameter, typed, types_of
from support.signature import DTYPES

__all__ = [
    "BEYOND_MLIR_OPT", "MOVES", "NOT_NATIVE", "Kind", "Program", "program_from_seed", "programs",
    "repeated_moves",
]  # fmt: skip

# Even when it copies before every write, mlir-opt 22 often refuses these, hangs, or gives other values.
BEYOND_MLIR_OPT = frozenset(
    {"affine_for", "block_loop", "diamond", "two_edges", "recursion", "map_reading_init", "transfer_masked"}
    | {"tiled_forall", "forall_with_two_outputs", "forall_outside_own_window"}
    | {"irreducible_loop", "reversed_window", "no_elements", "tiled_twice", "read_only_carried"}
)
# No stock pass lowers these to LLVM.
NOT_NATIVE = frozenset({"dma"})

CHAIN_WIDTH = 2  # the tensors that a round of `repeated_moves` leaves to the next

# A program draws on one family. Each has vectors and a square, and its shapes are parts of one another.
SHAPE_FAMILIES = (
    ((4,), (4, 4), (8,), (2, 4)),
    ((4, 4), (4,), (2, 4), (2, 2)),
    ((3, 3), (3,), (6,), (2, 3)),
    ((6,), (2, 3), (3,), (3, 3)),
    ((5,), (5, 2), (2,), (2, 2)),
    ((2, 2, 3), (2, 3), (4, 3), (2, 2), (3,)),
)


@dataclass(frozen=True)
class Program:
    text: str  # the function to run is @entry
    inputs: tuple[np.ndarray, ...] = field(compare=False)  # a scalar is an array of rank 0
    donated: frozenset[int]  # the arguments that may be written
    memrefs: frozenset[int]  # the arguments that are the caller's memory
    moves: tuple[str, ...]

    def _repr_pretty_(self, printer, cycle: bool) -> None:
        """How hypothesis shows a failing example."""
        printer.text(f"\n{self.text}// inputs: {[array.tolist() for array in self.inputs]}\n")


def program_from_seed(seed: int, without: Set[str] = frozenset(), kinds: Set[Kind] = frozenset()) -> Program:
    """`without` names moves to leave out. The program has moves of one to three of `kinds`."""
    return _build(SeededChoices(seed), without, kinds)


@strategies.composite
def programs(
    draw: strategies.DrawFn, without: Set[str] = frozenset(), kinds: Set[Kind] = frozenset()
) -> Program:
    return _build(DrawnChoices(draw), without, kinds)


def _build(choose: Choices, without: Set[str], kinds: Set[Kind]) -> Program:
    if unknown := without - {move.name for move in MOVES}:
        raise ValueError(f"no such moves: {commas(sorted(unknown))}")
    chosen = choose.shuffled(sorted(kinds))[: choose.between(1, 3)] if kinds else []
    moves = [move for move in MOVES if move.name not in without and move.kind in (None, *chosen)]
    element = choose.pick(("i32", "i32", "i32", "i32", "i64", "f32"))
    b = Builder(choose, moves, choose.pick(SHAPE_FAMILIES), element)
    random = np.random.default_rng(choose.below(100))
    with b.scope(may_branch=True) as body:
        arguments = _arguments(b)
        donated = {n for n, value in enumerate(arguments) if isinstance(value, Tensor) and choose.chance(60)}
        read_only = {
            n
            for n, value in enumerate(arguments)
            if Kind.SIGNATURES in chosen and isinstance(value, Tensor) and choose.chance(50)
        } - donated
        if chosen:
            b.play_some(percent=50, until=5)
            b.play_one(kind_percent=100)
        b.play_some(percent=99, until=5)
        b.play_some(percent=85)
        results = leftovers(b, [])
        while not any(isinstance(value, Tensor) for value in results) or choose.chance(25):
            results.append(odd_result(b, results))
        return_from_function(b, results)
    text = _text(b, body, arguments, results, donated, read_only)
    inputs = tuple(_input(value, random) for value in arguments)
    memrefs = frozenset(n for n, value in enumerate(arguments) if isinstance(value, Buffer))
    return Program(text, inputs, frozenset(donated), memrefs, tuple(b.played))


def repeated_moves(moves: Sequence[Move], lines: int, seed: int) -> str:
    """A function that plays the moves in turn, until the program has so many lines.

    With an even seed it is a chain: each round makes the same choices, among the newest values. With an odd
    one it is a web: any earlier value may be used again.
    """
    is_chain, choose = seed % 2 == 0, SeededChoices(seed)
    kinds = {move.kind for move in moves}
    known = [move for move in MOVES if move.kind in (None, *kinds)]
    b = Builder(choose, known, choose.pick(SHAPE_FAMILIES), "i32")
    b.tensor_ops = OP_BUDGET  # Regions get no moves of their own.
    with b.scope(may_branch=True) as body:
        arguments = _arguments(b)
        donated = {n for n, value in enumerate(arguments) if isinstance(value, Tensor) and choose.chance(60)}
        before = None
        while (count := sum(text.count("\n") + 1 for text in body.lines + b.functions)) < lines:
            if count == before:  # These choices add nothing, as a cast to the same type does.
                seed += 2
            before = count
            if is_chain:
                b.choose = SeededChoices(seed)
                b.hide_old(CHAIN_WIDTH)
            for move in moves:
                b.play(move)
        results = [*b.unread(), some_tensor(b)]
        b.line(f"return {typed(results)}")
    return _text(b, body, arguments, results, donated)


def _text(b, body, arguments, results, donated, read_only=frozenset()) -> str:
    parameters = commas(parameter(value, n in donated, n in read_only) for n, value in enumerate(arguments))
    entry = f"func.func @entry({parameters}) -> ({commas(types_of(results))}) {body}"
    return "\n".join([*b.functions, entry, ""])


def _arguments(b: Builder) -> list[Value]:
    types = [b.usual_types[0]]
    while len(types) < 4 and b.choose.chance(60):
        types.append(b.choose.pick([types[0], *b.usual_types]))
    tensors = [b.argument(respelled(b, type_, dynamic_percent=15)) for type_ in types]
    indices = [b.index_argument(value, value) for value in (b.choose.below(3), b.choose.below(5))]
    buffers = [b.add(Buffer(b.name("%m"), types[0]))] if b.kinds and b.choose.chance(50) else []
    return [*tensors, *buffers, *indices, b.argument(b.element), b.argument("i1")]


def _input(argument: Value, random: np.random.Generator) -> np.ndarray:
    if isinstance(argument, Index):
        return np.array(argument.low, np.int64)
    if isinstance(argument, Tensor | Buffer):
        type_ = argument.type if isinstance(argument, Tensor) else argument.contents
        return random.integers(MODULUS, size=type_.lengths).astype(DTYPES[type_.element])
    return np.array(random.integers(2 if argument.type == "i1" else MODULUS), DTYPES[argument.type])
