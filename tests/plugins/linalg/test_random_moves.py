"""Random chains of moves and views, each read by a random structured op."""

import math
import random

import pytest
from support.checking import check_in_interpreter, parse
from support.llvm import mlir_opt

import tenbuf
from tenbuf_linalg.transforms.move_folding import forms


def commas(items):
    return ", ".join(map(str, items))


def affine_map(rank, axes):
    return f"affine_map<({commas(f'd{n}' for n in range(rank))}) -> ({commas(f'd{n}' for n in axes)})>"


class Chain:
    """`shape` has the sizes at run time, and `dynamic` says which of them the type hides."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.arguments, self.names = [], [], 0
        self.shape = [self.random.choice((1, 2, 2, 3, 4)) for _ in range(self.random.randint(1, 4))]
        self.dynamic = [False] * len(self.shape)
        self.value = self.argument(self.shape)
        if self.random.random() < 0.3:
            self.cast()

    @staticmethod
    def spell(shape, dynamic=None):
        sizes = ["?" if dynamic and dynamic[axis] else size for axis, size in enumerate(shape)]
        return f"tensor<{''.join(f'{size}x' for size in sizes)}i32>"

    @property
    def type(self):
        return self.spell(self.shape, self.dynamic)

    def op(self, text):
        self.names += 1
        self.lines.append(f"%v{self.names} = {text}")
        return f"%v{self.names}"

    def index(self, number):
        return self.op(f"arith.constant {number} : index")

    def argument(self, shape):
        self.arguments.append(f"%a{len(self.arguments)}: {self.spell(shape)}")
        return f"%a{len(self.arguments) - 1}"

    def become(self, shape, dynamic, text):
        """`text` has `{out}` for an empty tensor of the new type, and `{type}` for that type."""
        type_ = self.spell(shape, dynamic)
        sizes = commas(self.index(size) for size, hidden in zip(shape, dynamic, strict=True) if hidden)
        out = self.op(f"tensor.empty({sizes}) : {type_}")
        self.value = self.op(text.replace("{out}", f"outs({out} : {type_})").replace("{type}", type_))
        self.shape, self.dynamic = list(shape), list(dynamic)

    def cast(self):
        dynamic = [self.random.random() < 0.4 for _ in self.shape]
        self.become(self.shape, dynamic, f"tensor.cast {self.value} : {self.type} to {{type}}")

    def transpose(self):
        order = self.random.sample(range(len(self.shape)), len(self.shape))
        text = f"linalg.transpose ins({self.value} : {self.type}) {{out}} permutation = {order}"
        self.become([self.shape[n] for n in order], [self.dynamic[n] for n in order], text)

    def broadcast(self):
        at, shape, dynamic = self.random.randint(0, len(self.shape)), self.shape[:], self.dynamic[:]
        shape.insert(at, self.random.randint(1, 3))
        dynamic.insert(at, self.random.random() < 0.15)
        self.become(
            shape, dynamic, f"linalg.broadcast ins({self.value} : {self.type}) {{out}} dimensions = [{at}]"
        )

    def collapse(self):
        if len(self.shape) > 1:
            at, shape, dynamic = self.random.randrange(len(self.shape) - 1), self.shape[:], self.dynamic[:]
            groups = [[n, n + 1] if n == at else [n] for n in range(len(shape)) if n != at + 1]
            shape[at : at + 2], dynamic[at : at + 2] = (
                [math.prod(shape[at : at + 2])],
                [any(dynamic[at : at + 2])],
            )
            self.become(
                shape, dynamic, f"tensor.collapse_shape {self.value} {groups} : {self.type} into {{type}}"
            )

    def expand(self):
        at, shape, dynamic = self.random.randrange(len(self.shape)), self.shape[:], self.dynamic[:]
        outer = self.random.choice([n for n in range(1, shape[at] + 1) if shape[at] % n == 0])
        shape[at : at + 1] = outer, shape[at] // outer
        dynamic[at : at + 1] = self.random.sample([dynamic[at], False], 2)
        groups = [[n, n + 1] if n == at else [n] for n in range(len(shape)) if n != at + 1]
        sizes = commas(
            self.index(size) if hidden else size for size, hidden in zip(shape, dynamic, strict=True)
        )
        text = f"tensor.expand_shape {self.value} {groups} output_shape [{sizes}] : {self.type} into {{type}}"
        self.become(shape, dynamic, text)

    def slice(self):
        shape = [self.random.choice((size, size, 1, self.random.randint(1, size))) for size in self.shape]
        offsets = [self.random.randint(0, old - new) for old, new in zip(self.shape, shape, strict=True)]
        offsets = [self.index(offset) if self.random.random() < 0.3 else offset for offset in offsets]
        text = f"tensor.extract_slice {self.value}[{commas(offsets)}] {shape} {[1] * len(shape)}"
        if 1 in shape and len(shape) > 1 and self.random.random() < 0.5:
            shape.remove(1)
        self.become(shape, [False] * len(shape), f"{text} : {self.type} to {{type}}")

    def product(self):
        if len(self.shape) not in (2, 3):
            return self.add()
        *batch, rows, columns = self.shape
        free, own = self.random.randint(1, 3), (self.value, self.type)
        if self.random.random() < 0.5:
            other, out = [*batch, columns, free], [*batch, rows, free]
            inputs = [own, (self.argument(other), self.spell(other))]
        else:
            other, out = [*batch, free, rows], [*batch, free, columns]
            inputs = [(self.argument(other), self.spell(other)), own]
        names, types = map(commas, zip(*inputs, strict=True))
        outs = f"outs({self.argument(out)} : {self.spell(out)})"
        name = "batch_matmul" if batch else "matmul"
        self.become(out, [False] * len(out), f"linalg.{name} ins({names} : {types}) {outs} -> {{type}}")

    def add(self):
        ins = f"ins({self.value}, {self.argument(self.shape)} : {self.type}, {self.spell(self.shape)})"
        self.become(self.shape, self.dynamic, f"linalg.sub {ins} {{out}} -> {{type}}")

    def reduce(self):
        """The sum depends on the order of its terms."""
        rank = len(self.shape)
        kept = sorted(self.random.sample(range(rank), self.random.randrange(rank)))
        out = [self.shape[axis] for axis in kept]
        kinds = commas('"parallel"' if axis in kept else '"reduction"' for axis in range(rank))
        maps = f"{affine_map(rank, range(rank))}, {affine_map(rank, kept)}"
        text = f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
            ins({self.value} : {self.type}) outs({self.argument(out)} : {self.spell(out)}) {{
          ^bb0(%x: i32, %sum: i32):
            %three = arith.constant 3 : i32
            %scaled = arith.muli %sum, %three : i32
            %next = arith.addi %scaled, %x : i32
            linalg.yield %next : i32
        }} -> {{type}}"""
        self.become(out, [False] * len(out), text)

    def program(self):
        moves = [self.transpose, self.broadcast]
        self.random.choice(moves)()
        for _ in range(self.random.randint(0, 4)):
            self.random.choice([*moves, self.cast, self.expand, self.slice, *[self.collapse] * 3])()
        self.random.choice([self.product, self.product, self.add, self.reduce])()
        body = "\n  ".join([*self.lines, f"return {self.value} : {self.type}"])
        return f"func.func @entry({commas(self.arguments)}) -> {self.type} {{\n  {body}\n}}"


@pytest.mark.parametrize("cached", [0, forms.CACHED])
def test_values_are_kept_and_mlir_takes_the_output(cached, monkeypatch, request):
    monkeypatch.setattr(forms, "CACHED", cached)
    request.addfinalizer(forms.find_form.cache_clear)
    forms.find_form.cache_clear()
    programs = [Chain(cached + seed).program() for seed in range(300)]
    for text in programs:
        try:
            check_in_interpreter(text)
        except Exception as error:
            error.add_note(text)
            raise
    outputs = [str(tenbuf.bufferize(parse(text))) for text in programs]
    mlir_opt("\n// -----\n".join(outputs), "--split-input-file")
    assert (
        sum("linalg.transpose" in text or "linalg.broadcast" in text for text in outputs) < len(outputs) / 3
    )
