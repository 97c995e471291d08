"""Random tensor programs that are valid by construction and heavy on aliasing.

On its inputs a program ends, stays in bounds, and computes nothing from uninitialized elements. In
`scf.forall` it relies on a `shared_outs` argument holding the initial value throughout.

To cover a new feature, add one function with `@move` to a module of `moves`.
"""

from collections.abc import Set
from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies

from support.programs.arithmetic import MODULUS
from support.programs.builder import Builder
from support.programs.choices import Choices, DrawnChoices, SeededChoices
from support.programs.exits import leftovers, odd_result, return_from_function
from support.programs.moves import MOVES
from support.programs.operands import respelled
from support.programs.values import Index, Tensor, Value, commas, parameter, types_of
from support.signature import DTYPES

__all__ = ["BEYOND_MLIR_OPT", "MOVES", "Program", "program_from_seed", "programs"]

# Even when it copies before every write, mlir-opt 22 often refuses these, hangs, or gives other values.
BEYOND_MLIR_OPT = frozenset(
    {"affine_for", "block_loop", "diamond", "two_edges", "recursion", "map_reading_init", "transfer_masked"}
    | {"tiled_forall", "forall_with_two_outputs", "forall_outside_own_window"}
    | {"irreducible_loop", "reversed_window", "no_elements", "tiled_twice", "read_only_carried"}
)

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
    moves: tuple[str, ...]

    def _repr_pretty_(self, printer, cycle: bool) -> None:
        """How hypothesis shows a failing example."""
        printer.text(f"\n{self.text}// inputs: {[array.tolist() for array in self.inputs]}\n")


def program_from_seed(seed: int, without: Set[str] = frozenset()) -> Program:
    """`without` names moves to leave out."""
    return _build(SeededChoices(seed), without)


@strategies.composite
def programs(draw: strategies.DrawFn, without: Set[str] = frozenset()) -> Program:
    return _build(DrawnChoices(draw), without)


def _build(choose: Choices, without: Set[str]) -> Program:
    if unknown := without - {move.name for move in MOVES}:
        raise ValueError(f"no such moves: {commas(sorted(unknown))}")
    moves = [move for move in MOVES if move.name not in without]
    element = choose.pick(("i32", "i32", "i32", "i32", "i64", "f32"))
    b = Builder(choose, moves, choose.pick(SHAPE_FAMILIES), element)
    random = np.random.default_rng(choose.below(100))
    with b.scope(may_branch=True) as body:
        arguments = _arguments(b)
        donated = {n for n, value in enumerate(arguments) if isinstance(value, Tensor) and choose.chance(60)}
        b.play_some(percent=99, until=5)
        b.play_some(percent=85)
        results = leftovers(b, [])
        while not any(isinstance(value, Tensor) for value in results) or choose.chance(25):
            results.append(odd_result(b, results))
        return_from_function(b, results)
    parameters = commas(parameter(value, number in donated) for number, value in enumerate(arguments))
    entry = f"func.func @entry({parameters}) -> ({commas(types_of(results))}) {body}"
    inputs = tuple(_input(value, random) for value in arguments)
    return Program("\n".join([*b.functions, entry, ""]), inputs, frozenset(donated), tuple(b.played))


def _arguments(b: Builder) -> list[Value]:
    types = [b.usual_types[0]]
    while len(types) < 4 and b.choose.chance(60):
        types.append(b.choose.pick([types[0], *b.usual_types]))
    tensors = [b.argument(respelled(b, type_, dynamic_percent=15)) for type_ in types]
    indices = [b.index_argument(value, value) for value in (b.choose.below(3), b.choose.below(5))]
    return [*tensors, *indices, b.argument(b.element), b.argument("i1")]


def _input(argument: Value, random: np.random.Generator) -> np.ndarray:
    if isinstance(argument, Index):
        return np.array(argument.low, np.int64)
    if isinstance(argument, Tensor):
        return random.integers(MODULUS, size=argument.type.lengths).astype(DTYPES[argument.type.element])
    return np.array(random.integers(2 if argument.type == "i1" else MODULUS), DTYPES[argument.type])
