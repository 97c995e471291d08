"""The generator's only source of chance. Choosing 0 always gives the simplest program."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeVar

from hypothesis import strategies

T = TypeVar("T")


class Choices(ABC):
    @abstractmethod
    def below(self, bound: int) -> int: ...

    def together(self, choose: Callable[[], T]) -> T:
        """Mark the choices that `choose` makes as a unit that shrinking may delete."""
        return choose()

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def chance(self, percent: int) -> bool:
        return self.below(100) >= 100 - percent

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in options]


class SeededChoices(Choices):
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def below(self, bound: int) -> int:
        return self._random.randrange(bound)


class DrawnChoices(Choices):
    def __init__(self, draw: strategies.DrawFn) -> None:
        self._draw = draw

    def below(self, bound: int) -> int:
        return self._draw(strategies.integers(0, bound - 1))

    def together(self, choose: Callable[[], T]) -> T:
        return self._draw(_span(choose))


@strategies.composite
def _span(draw: strategies.DrawFn, choose: Callable[[], T]) -> T:
    draw(strategies.none())
    return choose()
