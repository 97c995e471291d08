"""Finds the functions whose work grows faster than their input. A step is a line of Python that is run.

What is done within one line, such as the copying of a list, is not seen.
"""

import sys
from collections import Counter
from collections.abc import Callable, Container
from functools import partial

SIZES = (250, 500, 1000, 2000, 4000, 8000)  # work that has a fixed limit stops growing within these
MAX_GROWTH = 1.5  # of the steps for each line of input, as the input doubles; quadratic work has 2
MIN_STEPS = 4  # for each line of input; fewer are lost in the noise


def count_steps(job: Callable[[], object], only: Container[str] | None = None) -> Counter[str]:
    """The steps that each function takes, by `file:line: name`. Counting `only` some is much faster."""
    tracers, counts = {}, []

    def on_call(frame, event, argument):
        code = frame.f_code
        if id(code) not in tracers:
            name, count = f"{code.co_filename}:{code.co_firstlineno}: {code.co_qualname}", [0]

            def on_line(frame, event, argument):
                count[0] += 1

            tracers[id(code)] = on_line if only is None or name in only else None
            counts.append((code, name, count))
        return tracers[id(code)]

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        job()
    finally:
        sys.settrace(before)
    return Counter({name: count for _, name, (count,) in counts if count})


def superlinear(
    make: Callable[[int], str], job: Callable[[str], object], sizes=SIZES
) -> dict[str, list[int]]:
    """The functions that outgrow the text from `make` at each doubling, with their steps for each line."""
    history: list[dict[str, float]] = []
    suspects = None
    for size in sizes:
        text = make(size)
        steps, lines = count_steps(partial(job, text), suspects), text.count("\n")
        history.append({name: count / lines for name, count in steps.items()})
        if len(history) == 1:
            continue
        *_, before, after = history
        suspects = [
            name
            for name in suspects or after
            if after.get(name, 0) > max(MIN_STEPS, MAX_GROWTH * before.get(name, 0))
        ]
        if not suspects:
            break
    return {name: [round(each.get(name, 0)) for each in history] for name in suspects}
