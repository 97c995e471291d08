"""The table of moves. The simplest come first, since shrinking leans that way."""

from support.programs.builder import Move
from support.programs.moves import (
    branches,
    calls,
    elements,
    linalg,
    loops,
    shapes,
    slices,
    temporaries,
    tiles,
    vectors,
)

MOVES = tuple(
    found
    for module in (elements, slices, linalg, shapes, vectors, branches, loops, tiles, calls, temporaries)
    for found in vars(module).values()
    if isinstance(found, Move)
)
