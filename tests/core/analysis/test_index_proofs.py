"""What `Geometry` proves about random index arithmetic holds when it is computed in 64 bits."""

import operator
import random
from collections import Counter
from itertools import product

import pytest
from support.checking import parse

from tenbuf.api import Geometry, Options, Run, Window, whole
from tenbuf.ir.indices import unknown

MIN, MAX = -(2**63), 2**63 - 1
LARGE = [2**31, 2**32, 2**60, 2**61, 2**62 - 1, 2**62, 2**64 // 3, 2**64 // 5 + 1, MAX - 3, MAX - 1, MAX]
EXTREMES = [0, 1, 2, 3, 5, 8, -1, -4, MIN, MIN + 1, MIN + 2, -(2**62), *LARGE]


class Undefined(Exception):
    """The program has no meaning on these inputs."""


def signed(number):
    return (number - MIN) % 2**64 + MIN


def fitting(number):
    if number != signed(number):
        raise Undefined
    return number


def ceildiv(a, b):
    return -(-a // b)


ARITH = {
    "arith.addi {}, {}": operator.add,
    "arith.subi {}, {}": operator.sub,
    "arith.muli {}, {}": operator.mul,
    "arith.addi {}, {} overflow<nsw>": lambda a, b: fitting(a + b),
    "arith.muli {}, {} overflow<nsw>": lambda a, b: fitting(a * b),
    "arith.minsi {}, {}": min,
    "arith.maxsi {}, {}": max,
    "arith.minui {}, {}": lambda a, b: min(a % 2**64, b % 2**64),
    "arith.floordivsi {}, {}": lambda a, b: fitting(a // b),
    "arith.ceildivsi {}, {}": lambda a, b: fitting(ceildiv(a, b)),
}
AFFINE = {
    "apply (a + K)": lambda a, b, k: a + k,
    "apply (a * K)": lambda a, b, k: a * k,
    "apply (a * K + b)": lambda a, b, k: a * k + b,
    "apply (a mod K)": lambda a, b, k: a % k,
    "apply (a floordiv K)": lambda a, b, k: a // k,
    "apply (a ceildiv K)": lambda a, b, k: ceildiv(a, k),
    "apply ((a + b) mod K)": lambda a, b, k: signed(a + b) % k,
    "apply ((a - b) floordiv K)": lambda a, b, k: signed(a - b) // k,
    "min (a - b, K)": lambda a, b, k: min(signed(a - b), k),
    "min (a, a + K)": lambda a, b, k: min(a, signed(a + k)),
    "max (a + K, b)": lambda a, b, k: max(signed(a + k), b),
}


class Program:
    """Index ops in a nest of two loops. `rules` computes each value from the earlier ones."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = ["%c0 = arith.constant 0 : index", "%v2 = tensor.dim %t, %c0 : tensor<?xf32>"]
        self.rules = [lambda _: self.random.choice(EXTREMES)] * 2 + [lambda _: self.some_size()]
        for depth in range(3):
            for _ in range(6):
                self.random.choice([self.add_constant, self.add_arith, self.add_arith, self.add_affine])()
            if depth < 2:
                self.add_loop()
        body = "\n".join(self.lines)
        self.text = f"func.func @f(%v0: index, %v1: index, %t: tensor<?xf32>) {{\n{body}\n}}}}\nreturn\n}}"
        module = parse(self.text)
        (function,) = module.functions()
        self.values = list(function.body.args[:2])
        for op in function.walk()[2:]:
            self.values += op.body.args if op.regions else op.results
        self.geometry = Geometry(Run(module, Options()))
        self.runs = [run for run in (self.run() for _ in range(60)) if run]

    def some_size(self):
        return self.random.choice([each for each in EXTREMES if each >= 0])

    def some_factor(self):
        return self.random.choice(LARGE if self.random.random() < 0.15 else [1, 2, 3, 4, 5, 6])

    def pick(self):
        return self.random.randrange(len(self.rules))

    def define(self, text, rule):
        self.lines.append(f"%v{len(self.rules)} = {text}")
        self.rules.append(rule)
        return len(self.rules) - 1

    def add_constant(self, number=None):
        number = self.some_factor() * self.random.choice([1, 1, 1, 0, -1]) if number is None else number
        return self.define(f"arith.constant {number} : index", lambda _: number)

    def add_arith(self):
        (text, compute), a, b = self.random.choice(list(ARITH.items())), self.pick(), self.pick()
        self.define(text.format(f"%v{a}", f"%v{b}") + " : index", lambda run: compute(run[a], run[b]))

    def add_affine(self):
        (text, compute), a, b = self.random.choice(list(AFFINE.items())), self.pick(), self.pick()
        k = self.some_factor()
        name, results = text.replace("K", str(k)).split(" ", 1)
        text = f"affine.{name} affine_map<(a, b) -> {results}>(%v{a}, %v{b})"
        self.define(text, lambda run: compute(run[a], run[b], k))

    def add_loop(self):
        lower = self.add_constant(0) if self.random.random() < 0.5 else self.pick()
        upper, step = self.pick(), self.add_constant(self.random.choice([1, 2, 4]))

        def some_iteration(run):
            trips = ceildiv(run[upper] - run[lower], run[step])
            if trips <= 0:
                raise Undefined
            return run[lower] + self.random.choice([0, 1 % trips, trips // 2, trips - 1]) * run[step]

        self.lines.append(f"scf.for %v{len(self.rules)} = %v{lower} to %v{upper} step %v{step} {{")
        self.rules.append(some_iteration)

    def run(self):
        run = []
        try:
            for rule in self.rules:
                run.append(signed(rule(run)))
        except (Undefined, ZeroDivisionError):
            return None
        return run

    def some_window(self):
        """Its extent, and its positions in each run; None where they are out of bounds."""
        offset, stride = self.pick(), self.random.choice([1, 1, 1, 2, 3])
        size = self.pick() if self.random.random() < 0.5 else None
        fixed = self.random.choice([1, 2, 4])
        window = Window([self.values[offset]], [fixed if size is None else self.values[size]], [stride])
        positions = []
        for run in self.runs:
            start, count = run[offset], fixed if size is None else run[size]
            is_in_bounds = start >= 0 and count >= 0 and start + (count - 1) * stride < MAX
            positions.append(range(start, start + count * stride, stride) if is_in_bounds else None)
        return self.geometry.window(whole([unknown("size")]), window), positions


def meet(first, second):
    """With strides up to 3, two windows that meet do so among the first few positions of one."""
    return any(at in second for at in first[:6]) or any(at in first for at in second[:6])


def test_equal_forms_and_inequalities_hold():
    proven = Counter()
    for seed in range(150):
        program = Program(seed)
        forms = [program.geometry.form(value) for value in program.values]
        for a, b in product(range(len(forms)), repeat=2) if program.runs else ():
            if a != b and forms[a] == forms[b]:
                proven["equal"] += not isinstance(forms[a], int)
                assert all(run[a] == run[b] for run in program.runs), (a, b, program.text)
            elif program.geometry.at_most(forms[a], forms[b]):
                proven["at most"] += not isinstance(forms[a] - forms[b], int)
                assert all(run[a] <= run[b] for run in program.runs), (a, b, program.text)
    assert min(proven["equal"], proven["at most"]) > 50, proven


def test_disjoint_and_nested_windows_are_so():
    proven = Counter()
    for seed in range(150):
        program = Program(seed)
        windows = [program.some_window() for _ in range(16)]
        for (first, outer), (second, inner) in product(windows, repeat=2):
            pairs = [pair for pair in zip(outer, inner, strict=True) if None not in pair]
            if pairs and program.geometry.disjoint(first, second):
                proven["disjoint"] += not isinstance(first.box[0][0], int)
                assert not any(meet(*pair) for pair in pairs), (first, second, program.text)
            if pairs and program.geometry.contains(first, second):
                proven["nested"] += first != second and not isinstance(second.box[0][0], int)
                ends = [(a, at) for a, b in pairs for at in (*b[:2], *b[-1:])]
                assert all(at in a for a, at in ends), (first, second, program.text)
    assert min(proven["disjoint"], proven["nested"]) > 20, proven


@pytest.mark.parametrize(
    ("bounds", "offset", "is_private"),
    [
        ("(0) to (%n) step (1)", "i * 4", True),
        ("(%n) to (%m) step (2)", "i * 2 + n", True),
        ("(0) to (%n) step (1)", "i * 3", False),
        # Threads 0 and 4 meet; the step takes them past every cell that is out of bounds.
        ("(0) to (8) step (4)", f"i * {2**62}", False),
        ("(0) to (%n) step (16)", f"i * {2**60}", False),
        ("(0) to (%n) step (32)", f"(i floordiv 2) * {2**60}", False),
    ],
)
def test_threads_have_cells_of_their_own(bounds, offset, is_private):
    module = parse(f"""func.func @f(%n: index, %m: index) {{
      scf.forall (%i) = {bounds} {{
        %offset = affine.apply affine_map<(i, n) -> ({offset})>(%i, %n)
        %parity = affine.apply affine_map<(i) -> (i mod 2)>(%i)
      }}
      return
    }}""")
    (loop,) = [op for op in module.op.walk() if op.name == "scf.forall"]
    geometry, offsets = Geometry(Run(module, Options())), [op.result for op in loop.body.ops()[:2]]
    extent = geometry.window(whole([unknown("rows"), 2]), Window.at(offsets, [4, 1]))
    assert geometry.is_private(extent, extent, [loop]) == is_private
