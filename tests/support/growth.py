"""Finds the functions whose work grows faster than their input. A step is a line of Python that is run.

What is done within one line, such as the copying of a list, is not seen.
"""

import sys
from collections import Counter
from collections.abc import Callable

SIZES = (250, 500, 1000, 2000, 4000, 8000)  # work that has a fixed limit stops growing within these
MAX_GROWTH = 1.5  # of the steps for each line of input, as the input doubles; quadratic work has 2
MIN_STEPS = 4  # for each line of input; fewer are lost in the noise


def count_steps(job: Callable[[], object]) -> Counter[str]:
    """The steps that each function takes, by `file:line: name`."""
    tracers, counts = {}, []

    def on_call(frame, event, argument):
        code = frame.f_code
        if id(code) not in tracers:
            count = [0]

            def on_line(frame, event, argument):
                count[0] += 1

            tracers[id(code)] = on_line
            counts.append((code, count))
        return tracers[id(code)]

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        job()
    finally:
        sys.settrace(before)
    return Counter({f"{c.co_filename}:{c.co_firstlineno}: {c.co_qualname}": n for c, (n,) in counts})


def superlinear(
    make: Callable[[int], str], job: Callable[[str], object], sizes=SIZES
) -> dict[str, list[int]]:
    """The functions that outgrow the text from `make` at each doubling, with their steps for each line."""
    history: list[dict[str, float]] = []
    for size in sizes:
        text = make(size)
        steps, lines = count_steps(lambda text=text: job(text)), text.count("\n")
        history.append({name: count / lines for name, count in steps.items()})
        if len(history) == 1:
            suspects = None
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
