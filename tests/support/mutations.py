"""Damages valid programs at random. `python -m support.mutations COUNT` tries many, from `tests/`."""

import random
import re
import signal
import sys
from functools import cache

import tenbuf
from support import TESTS
from support.checking import parse, parts_of

HANG_SECONDS = 20  # of CPU time, for an input that should take milliseconds
TOKEN = re.compile(r'"[^"\n]*"|[%@^#!][\w.$]+|\d+|[a-wyzA-Z_][\w.]*|->|\s+|.')
ODDITIES = [
    "?",
    "*",
    "-1",
    "0",
    "1",
    "99999999999999999999",
    "1e999",
    "0x",
    '"',
    "\0",
    "é",
    "//",
    "{-#",
    "#0",
    ":2",
]

SPELLINGS = [
    (
        r"\b(?:tensor|memref|vector)<[^<>]*>",
        ["tensor<*xf32>", "tensor<f32>", "memref<?xf32>", "vector<[4]xf32>", "f32"],
    ),
    (
        r"(?:f32|i32|i64|index|i1)\b",
        ["f16", "i1", "i0", "index", "ui8", "complex<f32>", "vector<2xf32>", "!a.b"],
    ),
    (r"(?<![\w%#.^])\d+(?![.\d])|(?<=x)\d+|\?", ["0", "1", "-1", "?", "7", "9223372036854775807"]),
    (r"\bd\d\b", ["d0", "d1", "0", "d0 + d1", "d0 floordiv 0"]),
]


@cache
def originals() -> list[str]:
    """In custom and in generic form."""
    paths = sorted(
        path
        for folder in ("core/text/syntax", "programs", "cases")
        for path in TESTS.glob(f"{folder}/*.mlir")
    )
    texts = [re.sub(r"(?m)^\s*//.*\n", "", text) for path in paths for text in parts_of(path).values()]
    return texts + [parse(text).text(generic=True) for text in texts]


def _kind(token: str) -> str:
    return "0" if token[0].isdigit() else "a" if token[0].isalpha() else token[0]


def mutated(seed: int) -> str:
    rng = random.Random(seed)
    text = rng.choice(originals())
    if rng.random() < 0.1:
        return text[: rng.randrange(len(text))]
    if rng.random() < 0.5:
        return _respelled(text, rng)
    pieces = text.splitlines(keepends=True) if rng.random() < 0.2 else TOKEN.findall(text)
    for _ in range(rng.choice((1, 1, 2, 3))):
        at = rng.choice([at for at, piece in enumerate(pieces) if not piece.isspace()])
        alike = rng.choice([piece for piece in pieces if _kind(piece) == _kind(pieces[at])])
        pieces[at] = rng.choice([" ", alike, alike, pieces[at] + rng.choice(pieces), rng.choice(ODDITIES)])
    return "".join(pieces)


def _respelled(text: str, rng: random.Random) -> str:
    """Another type or number wherever one stands. That often parses, and so reaches the later stages."""
    pattern, spares = rng.choice(SPELLINGS)
    found = re.findall(pattern, text) or spares
    old, new, share = rng.choice(found), rng.choice(rng.choice((found, spares))), rng.choice((1, 1, 0.3))
    return re.sub(pattern, lambda each: new if each[0] == old and rng.random() < share else each[0], text)


def outcome(text: str) -> str:
    """The name of the error, or "bufferized". Anything but a proper diagnostic or valid output raises."""

    def give_up(*_: object) -> None:
        raise TimeoutError("this input makes tenbuf hang")

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        printed = str(tenbuf.bufferize(parse(text)))
    except (tenbuf.ParseError, tenbuf.VerifyError, tenbuf.BufferizeError) as error:
        assert re.match(r"<input>:\d+:\d+: error: ", str(error)), error
        return type(error).__name__
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    parse(printed, "<bufferized>")
    return "bufferized"


if __name__ == "__main__":
    failures = 0
    for seed in range(*map(int, sys.argv[1:])):
        try:
            outcome(mutated(seed))
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {error}"[:400], flush=True)
    sys.exit(f"{failures} failures" if failures else 0)
