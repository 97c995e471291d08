"""Whether a root owns its memory: known here, or told by an `i1` at run time.

A flag that goes round a loop is a *placeholder* until all edges are known. Most then turn out to be constant.
"""

from __future__ import annotations

from typing import final

from tenbuf.api import FALSE, I1, TRUE, Block, Rewriter, Value


@final
class Placeholder:
    """Those with the same `scope`, a loop or a region, are settled together."""

    def __init__(self, scope: object) -> None:
        self.scope = scope
        self.flag: Flag | None = None  # the first that an edge brings, and in the end what it is
        self.varies = False  # whether edges bring different ones
        self.is_resolved = False
        self.takers: list[Placeholder] = []  # those of its scope that an edge brings it to
        self.value: Value | None = None  # stands for it in the ops that are built meanwhile

    def receive(self, flag: Flag) -> None:
        """Note what an edge brings."""
        flag = current(flag)
        if isinstance(flag, Placeholder) and flag.scope is self.scope:
            flag.takers.append(self)
        else:
            self.merge(flag, False)

    def merge(self, flag: Flag, varies: bool) -> bool:
        """Whether it is news that the flag gets here."""
        if self.flag is None:
            self.flag, self.varies = flag, varies
        elif not self.varies and (varies or flag is not self.flag):
            self.varies = True
        else:
            return False
        return True


Flag = bool | Value | Placeholder
Owned = dict[Value, Flag]  # by root


def current(flag: Flag) -> Flag:
    """The flag, or what it has turned out to be."""
    while isinstance(flag, Placeholder) and flag.is_resolved and flag.flag is not None:
        flag = flag.flag
    return flag


@final
class FlagBuilder:
    """Builds the ops that compute flags, wherever the rewriter stands."""

    def __init__(self, rewriter: Rewriter, home: Block) -> None:
        self.rewriter = rewriter
        self.home = home  # the block that gets the constants `true` and `false`
        self.needs_folding = False
        self._constants: dict[tuple[Block, bool], Value] = {}

    def materialize(self, flag: Flag) -> Value:
        flag = current(flag)
        if isinstance(flag, Value):
            return flag
        if isinstance(flag, Placeholder):
            flag.value = flag.value or Value(I1, None, 0)
            return flag.value
        found = self._constants.get((self.home, flag))
        if found is None:
            b = self.rewriter.inside(self.home).at_start(self.home)
            found = self._constants[self.home, flag] = b.constant(TRUE if flag else FALSE)
        return found

    def select(self, condition: Value, first: Flag, second: Flag) -> Flag:
        return first if first is second else self._build("arith.select", condition, first, second)

    def both(self, first: Flag, second: Value) -> Flag:
        return (first and second) if isinstance(first, bool) else self._build("arith.andi", first, second)

    def either(self, first: Flag, second: Flag) -> Flag:
        if isinstance(first, bool) or isinstance(second, bool):
            return first is True or second is True or first or second
        return self._build("arith.ori", first, second)

    def unless(self, flag: Flag, taken: Flag) -> Flag:
        """`flag` and not `taken`, where `taken` implies `flag`."""
        if isinstance(taken, bool):
            return False if taken else flag
        return self._build("arith.xori", flag, taken)

    def _build(self, name: str, *flags: Flag) -> Value:
        return self.rewriter.create(name, *[self.materialize(flag) for flag in flags], types=(I1,)).result

    def settle(self, placeholders: list[Placeholder]) -> None:
        """Find those that vary. Each other one becomes the one flag that its edges ever bring."""
        pending = placeholders.copy()
        while pending:
            source = pending.pop()
            for taker in source.takers:
                if source.flag is not None and taker.merge(source.flag, source.varies):
                    pending.append(taker)
        for placeholder in placeholders:
            placeholder.takers.clear()
            if not placeholder.varies:
                self.resolve(placeholder, placeholder.flag or False)

    def resolve(self, placeholder: Placeholder, flag: Flag) -> None:
        flag = current(flag)
        placeholder.flag, placeholder.is_resolved = flag, True
        if placeholder.value is not None and placeholder.value.users:
            placeholder.value.replace_uses(self.materialize(flag))
            self.needs_folding |= isinstance(flag, bool)
