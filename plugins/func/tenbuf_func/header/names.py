"""Turns the program's names into C identifiers, and any text into a C comment."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import count

PREFIX = "tenbuf_"  # so that no name is a keyword, `main` or a function of the C library
C_INTERFACE = "_mlir_ciface_"  # what MLIR's lowering puts before the name of a function's C wrapper


def is_plain(name: str) -> bool:
    """Whether the name can end an identifier."""
    return re.fullmatch(r"\w+", name, re.ASCII) is not None


def identifiers(names: Sequence[str], is_taken: Callable[[str], bool]) -> dict[str, str]:
    """An identifier for each name. They differ in upper case too, as macros have them."""
    # C++ reserves all names with two underscores in a row.
    stems = {name: "_".join(re.findall("[A-Za-z0-9]+", name)) or "function" for name in names}
    found, used, numbers = dict[str, str](), set[str](), {stem.upper(): count(2) for stem in stems.values()}
    for name in sorted(names, key=lambda name: stems[name] != name):  # Unchanged names choose first.
        identifier = PREFIX + stems[name]
        while identifier.upper() in used or is_taken(identifier):
            identifier = f"{PREFIX}{stems[name]}_{next(numbers[stems[name].upper()])}"
        used.add(identifier.upper())
        found[name] = identifier
    return found


def comment(lines: Sequence[str]) -> str:
    """A comment. What would end it, open another, form a trigraph or not show is escaped as MLIR would."""
    shown = ["".join(each if each.isprintable() else _escaped(each) for each in line) for line in lines]
    safe = [re.sub(r"(?<=\*)/|(?<=/)\*|(?<=\?)\?", lambda found: _escaped(found[0]), each) for each in shown]
    return "/* " + "\n * ".join(safe) + " */"


def _escaped(character: str) -> str:
    return "".join(f"\\{byte:02X}" for byte in character.encode(errors="surrogateescape"))
