"""Numbers that the user gives for the dynamic sizes and integer arguments of public functions."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from tenbuf.analysis.call_graph import has_body
from tenbuf.errors import OptionError
from tenbuf.ir.indices import MAX_INDEX, MIN_INDEX, Call
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import is_private, symbol_name
from tenbuf.ir.types import INDEX, IntegerType

if TYPE_CHECKING:
    from tenbuf.module import Module

_SPELLING = re.compile(r'(?:@(?:"(.+)"|([^:"]+)):)?([0-9]{1,9})(?::([0-9]{1,9}))?=(-?[0-9]{1,19})')


class ArgumentSize(NamedTuple):
    """A dimension of an argument, or with no `axis`, an integer argument. No `function` means each one."""

    function: str | None
    argument: int
    axis: int | None

    def __str__(self) -> str:
        parts = [None if self.function is None else f"@{self.function}", self.argument, self.axis]
        return ":".join(str(part) for part in parts if part is not None)

    def atom(self, function: Operation) -> Hashable:
        """What stands for it in the function's formulas."""
        value = function.body.args[self.argument]
        return value if self.axis is None else Call("dim", (value, self.axis))


ArgumentSizes = Mapping[ArgumentSize, int]


def parse_sizes(words: Iterable[str], flag: str) -> dict[ArgumentSize, int]:
    """The sizes that a flag's values give, each spelled `[@FUNC:]ARG:DIM=N` or `[@FUNC:]ARG=N`."""
    sizes: dict[ArgumentSize, int] = {}
    for word in words:
        if (found := _SPELLING.fullmatch(word)) is None:
            raise OptionError(
                f"{flag} takes [@FUNC:]ARG:DIM=N, such as 0:1=512 or @main:0:1=512, not {word!r}"
            )
        key = ArgumentSize(found[1] or found[2], int(found[3]), None if found[4] is None else int(found[4]))
        if sizes.setdefault(key, int(found[5])) != int(found[5]):
            raise OptionError(f"{flag} gives {key} both {sizes[key]} and {found[5]}")
    return sizes


def checked_sizes(given: Any, name: str, *, signed: bool = False) -> dict[ArgumentSize, int]:
    """The sizes that the library's keyword `name` gives. With `signed`, an integer may be negative."""
    wanted = f"the option '{name}' maps (ARG, DIM) or (\"FUNC\", ARG, DIM) to a size"
    if not isinstance(given, Mapping):
        raise OptionError(f"{wanted}; it cannot be {given!r:.80}")
    sizes = {}
    for key, number in given.items():
        parts = [each for each in (key if isinstance(key, tuple) else (key,)) if each is not None]
        function = parts.pop(0).removeprefix("@") if parts and isinstance(parts[0], str) else None
        if len(parts) not in (1, 2) or not all(_is_integer(each, 0) for each in parts):
            raise OptionError(f"{wanted}; {key!r:.80} is no such key")
        size = ArgumentSize(function, int(parts[0]), int(parts[1]) if parts[1:] else None)
        if not _is_integer(number, MIN_INDEX if signed and size.axis is None else 0):
            raise OptionError(f"{size} cannot have the size {number!r:.80}")
        sizes[size] = int(number)
    return sizes


def resolve_sizes(module: Module, sizes: ArgumentSizes, verb: str) -> dict[ArgumentSize, int]:
    """The sizes with the name of each function that they apply to. One that names it overrides the others."""
    public = [each for each in module.functions() if has_body(each) and not is_private(each)]
    resolved = {}
    for size in sorted(sizes, key=lambda each: each.function is not None):
        named = [each for each in public if size.function in (None, symbol_name(each))]
        faults = [_fault(each, size) for each in named]
        if not named:
            others = ", ".join(f"@{symbol_name(each)}" for each in public[:8]) or "none"
            raise OptionError(f"cannot {verb} {size}: no such public function; the module has {others}")
        if all(faults):
            raise OptionError(f"cannot {verb} {size}: {'; '.join(faults[:3])}")
        for function, fault in zip(named, faults, strict=True):
            if not fault:
                resolved[size._replace(function=symbol_name(function))] = sizes[size]
    return resolved


def by_parameter(module: Module, resolved: ArgumentSizes) -> dict[Hashable, int]:
    """The numbers of `resolve_sizes`, for the atoms that stand for them in the module as it is now."""
    public: dict[str | None, list[Operation]] = {}
    for function in module.functions():
        if has_body(function) and not is_private(function):
            public.setdefault(symbol_name(function), []).append(function)
    return {
        size.atom(function): number
        for size, number in resolved.items()
        for function in public.get(size.function, ())
        if not _fault(function, size)
    }


def _fault(function: Operation, size: ArgumentSize) -> str:
    """Why the function has no such dynamic size; empty if it has."""
    arguments, name = function.body.args, f"@{symbol_name(function)}"
    if size.argument >= len(arguments):
        return f"{name} has {len(arguments)} argument{'s' * (len(arguments) != 1)}, numbered from 0"
    type_ = arguments[size.argument].type
    subject = f"argument {size.argument} of {name} is '{type_}'"
    is_shaped = type_.is_tensor or type_.is_memref
    if size.axis is None:
        is_integer = type_ is INDEX or isinstance(type_, IntegerType)
        return "" if is_integer else subject + (", so name a dimension" if is_shaped else ", not an integer")
    if not is_shaped or not type_.ranked or size.axis >= type_.rank:
        return f"{subject}, which has no dimension {size.axis}"
    return "" if type_.shape[size.axis] is None else f"{subject}, whose dimension {size.axis} is static"


def _is_integer(number: Any, least: int) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool) and least <= int(number) <= MAX_INDEX
