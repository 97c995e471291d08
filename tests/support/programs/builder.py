"""Writes ops, and knows which values are in scope and which have been read."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from textwrap import indent
from typing import TypeVar

from support.programs.choices import Choices
from support.programs.kinds import Kind
from support.programs.values import Index, Scalar, Tensor, TensorType, Value

T = TypeVar("T")

# Past this many ops on tensors no move starts; the open ones then finish.
OP_BUDGET = 21
MAX_DEPTH = 3
KIND_PERCENT = 35  # of the moves, in a program that has some of a `Kind`


@dataclass
class Scope:
    may_branch: bool = False  # whether its region takes several blocks
    lines: list[str] = field(default_factory=list)
    items: list[object] = field(default_factory=list)  # values, and facts that later moves build on
    computed: list[Value] = field(default_factory=list)
    shared: dict[str, Value] = field(default_factory=dict)

    def __str__(self) -> str:
        return "{\n" + indent("\n".join(self.lines), "  ") + "\n}"


@dataclass(frozen=True)
class Move:
    """Adds a few ops at the end of the current block, making any operand that it cannot find."""

    play: Callable[["Builder"], object]
    weight: int
    nests: bool
    branches: bool
    kind: Kind | None
    outermost: bool

    @property
    def name(self) -> str:
        return self.play.__name__


def move(
    weight: int = 1,
    *,
    nests: bool = False,
    branches: bool = False,
    kind: Kind | None = None,
    outermost: bool = False,
) -> Callable[[Callable], Move]:
    """A move `nests` if it plays other moves, and `branches` if it adds blocks to the current region.

    One with no `kind` keeps a program pure. An `outermost` one is never played within another.
    """
    return lambda play: Move(play, weight, nests, branches, kind, outermost)


class Builder:
    def __init__(
        self, choose: Choices, moves: Sequence[Move], shapes: Sequence[tuple[int, ...]], element: str
    ) -> None:
        self.choose = choose
        self.moves = moves
        self.kinds = {move.kind for move in moves} - {None}
        self.threads = 0  # how many parallel regions are around the current op, in its callers too
        self.element = element
        self.usual_types = [TensorType.of(shape, element) for shape in shapes]
        self.functions: list[str] = []
        self.callees: list = []
        self.played: list[str] = []
        self.tensor_ops = 0
        self._scopes: list[Scope] = []
        self._read: set[str] = set()
        self._names = 0
        self._depth = 0

    @property
    def current(self) -> Scope:
        return self._scopes[-1]

    @contextmanager
    def scope(self, *, may_branch: bool = False, isolated: bool = False) -> Iterator[Scope]:
        outer = self._scopes
        self._scopes = [*([] if isolated else outer), Scope(may_branch)]
        yield self.current
        self._scopes = outer

    @contextmanager
    def parallel_scope(self, *, pure: bool = False) -> Iterator[Scope]:
        """A region that runs beside others. It may touch no memory but its own, or with `pure` none."""
        moves, callees = self.moves, self.callees
        self.moves = [move for move in moves if not pure or move.kind in (None, Kind.NESTING)]
        self.callees = [] if self.kinds else callees  # An earlier one may write a global.
        self.threads += 1
        with self.scope() as scope:
            yield scope
        self.threads -= 1
        self.moves, self.callees = moves, callees

    def visible(self, kind: type[T]) -> list[T]:
        return [item for scope in self._scopes for item in scope.items if isinstance(item, kind)]

    def add(self, item: T) -> T:
        self.current.items.append(item)
        return item

    def hide(self, value: Value) -> None:
        """Keep later moves from using a value of the current scope."""
        self.current.items.remove(value)

    def hide_old(self, count: int) -> None:
        """Keep later moves from using any but the newest tensors of the current scope."""
        tensors = [item for item in self.current.items if isinstance(item, Tensor) and item.defined]
        for tensor in tensors[:-count]:
            self.hide(tensor)

    def observed(self, value: T) -> T:
        """Have a value reach the results even if no move reads it. Every computed tensor does."""
        self.current.computed.append(value)
        return value

    def unread(self) -> list[Value]:
        """What the current scope computed and nothing has read yet."""
        return [value for value in self.current.computed if value.name not in self._read]

    def favour_new(self, values: Sequence[Value]) -> Value:
        """Often continue a chain, so that values die; as often go back to an old one, so that they do not."""
        unread = [value for value in values if value.name not in self._read]
        return self.choose.pick((unread if unread and self.choose.chance(55) else values)[::-1])

    def name(self, prefix: str = "%v") -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def argument(self, type_: TensorType | str, defined: bool = True) -> Value:
        name = self.name("%a")
        return self.add(Scalar(name, type_) if isinstance(type_, str) else Tensor(name, type_, defined))

    def index_argument(self, low: int, high: int) -> Index:
        return self.add(Index(self.name("%i"), low, high))

    def line(self, text: str, ignores: Iterable[Value] = ()) -> None:
        """Write an op. `ignores` lists the operands whose contents it does not read."""
        own = " ".join(line for line in text.splitlines() if not line.startswith(" "))
        self._read.update(Counter(re.findall(r"%\w+", own)) - Counter(map(str, ignores)))
        self.tensor_ops += bool(re.match(r"(%.*? = )?(?!.*(yield|return|tensor\.dim)).*tensor<", own))
        self.current.lines.append(text)

    def op(self, text: str, results: list[Value], ignores: Iterable[Value] = ()) -> list[Value]:
        self.line(f"{', '.join(map(str, results))} = {text}", [*results, *ignores])
        self.current.items += results
        return results

    def tensors(self, text: str, types: Iterable[TensorType], ignores: Iterable[Value] = ()) -> list[Tensor]:
        results = [self.observed(Tensor(self.name(), type_)) for type_ in types]
        return self.op(text, results, ignores)

    def tensor(self, text: str, type_: TensorType, ignores: Iterable[Value] = ()) -> Tensor:
        return self.tensors(text, [type_], ignores)[0]

    def undefined(self, text: str, type_: TensorType) -> Tensor:
        return self.op(text, [Tensor(self.name(), type_, defined=False)])[0]

    def scalar(self, text: str, type_: str) -> Scalar:
        return self.op(text, [Scalar(self.name("%s"), type_)])[0]

    def index(self, text: str, low: int, high: int, ignores: Iterable[Value] = ()) -> Index:
        return self.op(text, [Index(self.name("%i"), low, high)], ignores)[0]

    def constant(self, literal: object, type_: str) -> Scalar:
        """Written once per scope, as after CSE."""
        text = f"arith.constant {literal} : {type_}"
        for scope in self._scopes:
            if text in scope.shared:
                return scope.shared[text]
        value = self.current.shared[text] = self.scalar(text, type_)
        self.hide(value)
        return value

    def play(self, chosen: Move) -> None:
        self.played.append(chosen.name)
        self._depth += chosen.nests
        chosen.play(self)
        self._depth -= chosen.nests

    def play_some(self, percent: int = 45, until: int = OP_BUDGET) -> None:
        """Go on playing random moves with this chance, until the program has so many ops on tensors."""
        while self.tensor_ops < until and self.choose.together(lambda: self._maybe_play(percent)):
            pass

    def play_one(self, kind_percent: int = KIND_PERCENT) -> None:
        may_nest, may_branch = self._depth < MAX_DEPTH, self.current.may_branch
        allowed = [m for m in self.moves if (may_nest or not m.nests) and (may_branch or not m.branches)]
        aimed = [m for m in allowed if m.kind and not (m.outermost and self._depth)]
        allowed = aimed if aimed and self.choose.chance(kind_percent) else [m for m in allowed if not m.kind]
        self.play(self.choose.pick([m for m in allowed for _ in range(m.weight)]))

    def _maybe_play(self, percent: int) -> bool:
        if going_on := self.choose.chance(percent):
            self.play_one()
        return going_on
