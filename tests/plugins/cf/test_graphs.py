"""Blocks joined at random, with tensors live across many of them."""

import os
import random

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

from tenbuf.api import I1, Value
from tenbuf.api.analysis import ValueSet
from tenbuf.ir.graphs import immediate_dominators, reverse_postorder

ROW = "tensor<4xi32>"
SEEDS = range(int(os.environ.get("TENBUF_PROGRAMS", "600")) // 5)


def random_edges(choose):
    """Each block leads to the next, and perhaps to any others. The last has no way out."""
    count = choose.randrange(2, 12)
    others = [choose.choices(range(1, count), k=choose.choice([0, 0, 1, 1, 2])) for _ in range(count)]
    return [[at + 1, *others[at]] for at in range(count - 1)] + [[]]


def dominators(edges):
    """By the definition: the blocks without which one cannot be reached."""

    def reached(without):
        found = [0] if without else []
        for block in found:
            found += {target for target in edges[block] if target != without and target not in found}
        return found

    blocks = range(len(edges))
    return [[other for other in blocks if other != at and at not in reached(other)] for at in blocks]


def some_op(choose, name, values):
    first, second, out = choose.choices(values, k=3)
    inputs = f"ins({first}, {second} : {ROW}, {ROW})"
    return choose.choice(
        [
            f"{name} = linalg.add {inputs} outs(%e : {ROW}) -> {ROW}",
            f"{name} = linalg.sub {inputs} outs({out} : {ROW}) -> {ROW}",
            f"{name} = tensor.insert %seed into {first}[%zero] : {ROW}",
            f"{name} = arith.select %c, {first}, {second} : {ROW}",
            f"{name}s = tensor.extract_slice {first}[2][2][1] : {ROW} to tensor<2xi32>\n"
            f"{name} = tensor.insert_slice {name}s into {second}[1][2][1] : tensor<2xi32> into {ROW}",
        ]
    )


def random_program(choose, edges):
    """Each block uses up fuel; with none left, control goes straight to the end."""
    widths = [0] + [choose.randrange(3) for _ in edges[1:]]
    made, lines = {}, []
    for at, above in enumerate(dominators(edges)):
        made[at] = [f"%x{at}_{n}" for n in range(widths[at])] if at else ["%a", "%b"]
        if at:
            lines.append(f"^b{at}(%fuel{at}: i32{''.join(f', {name}: {ROW}' for name in made[at])}):")
        outer = [name for block in above for name in made[block]]
        for name in [f"%v{at}_{n}" for n in range(choose.randrange(4))]:
            lines.append(some_op(choose, name, outer + made[at] * 2))
            made[at].append(name)
        values, targets = outer + made[at] * 2, []
        for target in edges[at]:
            passed = ", ".join([f"%left{at}", *choose.choices(values, k=widths[target])])
            targets.append(f"^b{target}({passed} : i32{f', {ROW}' * widths[target]})")
        if targets:
            cases = "".join(f", {n + 1}: {target}" for n, target in enumerate(targets[1:]))
            lines += [
                f"%left{at} = arith.shrui %fuel{at}, %two : i32",
                f"%way{at} = arith.andi %fuel{at}, %three : i32",
                f"cf.switch %way{at} : i32, [default: {targets[0]}{cases}]"
                if cases
                else f"cf.br {targets[0]}",
            ]
        else:
            lines.append(f"return {', '.join(choose.choices(values, k=2))} : {ROW}, {ROW}")
    body = "\n".join(lines)
    return f"""
      func.func @f(%a: {ROW}, %b: {ROW} {{bufferization.writable = true}}, %c: i1, %seed: i32, %fuel0: i32)
          -> ({ROW}, {ROW}) {{
        %zero = arith.constant 0 : index
        %two = arith.constant 2 : i32
        %three = arith.constant 3 : i32
        %e = tensor.empty() : {ROW}
        {body}
      }}"""


@pytest.mark.parametrize("part", range(4))
def test_values_and_memory(part, monkeypatch):
    if part % 2:
        monkeypatch.setattr("tenbuf.ir.graphs.LONG_PATH", 1)
        monkeypatch.setattr("tenbuf.ir.sets.WIDTH", 2)
    for seed in SEEDS[part::4]:
        choose = random.Random(seed)
        text = random_program(choose, random_edges(choose))
        for condition in (0, 1):
            rows = [np.array(choose.choices(range(100), k=4), "i") for _ in range(2)]
            try:
                check_in_interpreter(text, *rows, condition, seed, choose.getrandbits(31))
            except Exception as error:
                error.add_note(f"seed {seed}:\n{text}")
                raise


def test_dominators_are_as_defined():
    for seed in SEEDS:
        choose = random.Random(seed)
        edges = random_edges(choose)
        region = parse(random_program(choose, edges)).functions()[0].regions[0]
        parent = immediate_dominators(reverse_postorder(region))
        found = [region.blocks.index(parent[block]) for block in region.blocks[1:]]
        assert found == [max(above) for above in dominators(edges)[1:]], f"seed {seed}"


def test_value_sets_agree_with_python_sets(monkeypatch):
    monkeypatch.setattr("tenbuf.ir.sets.WIDTH", 3)
    choose, values = random.Random(0), [Value(I1, None, at) for at in range(60)]
    pairs = [(ValueSet.empty(), set())]
    for _ in range(1000):
        (first, plain), (second, other) = choose.choices(pairs, k=2)
        some = choose.choices(values, k=choose.randrange(20))
        ours, expected = choose.choice(
            [
                (first.of(some), set(some)),
                (first.union(second), plain | other),
                (first.minus(second), plain - other),
            ]
        )
        assert sorted(ours.values(), key=values.index) == [value for value in values if value in expected]
        assert set(filter(ours.has, values)) == expected
        assert ours.equals(first) == (expected == plain)
        pairs.append((ours, expected))
