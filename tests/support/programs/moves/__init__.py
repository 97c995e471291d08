"""The table of moves. The simplest come first, since shrinking leans that way."""

from support.programs.builder import Move
from support.programs.moves import (
    branches,
    calls,
    carries,
    elements,
    escapes,
    folding,
    frees,
    linalg,
    loops,
    nesting,
    offsets,
    orders,
    placing,
    shapes,
    signatures,
    slices,
    snapshots,
    tasks,
    temporaries,
    tiles,
    traps,
    vectors,
)

_PURE = (
    elements,
    slices,
    linalg,
    shapes,
    vectors,
    branches,
    loops,
    tiles,
    calls,
    temporaries,
    folding,
    orders,
    carries,
    placing,
)
_OF_A_KIND = (snapshots, escapes, tasks, frees, traps, offsets, signatures, nesting)
MOVES = tuple(
    found for module in (*_PURE, *_OF_A_KIND) for found in vars(module).values() if isinstance(found, Move)
)
