"""Random networks: long chains of the ops that a memory budget slices, on small tensors of awkward sizes.

Dimension 0 may be dynamic throughout. Values are floats whose sums round, so a changed order shows.
"""

import random
from dataclasses import dataclass
from math import prod

import numpy as np

SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 16]
MOST_ELEMENTS = 1500


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple
    is_dynamic: bool = False  # in dimension 0

    @property
    def type(self):
        sizes = ["?" if self.is_dynamic and not axis else size for axis, size in enumerate(self.shape)]
        return "tensor<" + "".join(f"{size}x" for size in sizes) + "f32>"

    @property
    def sizes(self):
        return ["%n" if self.is_dynamic and not axis else size for axis, size in enumerate(self.shape)]

    @property
    def dims(self):
        return [f"d{axis}" for axis in range(len(self.shape))]


def listed(items):
    return ", ".join(map(str, items))


def replaced(items, axis, *new):
    return [*items[:axis], *new, *items[axis + 1 :]]


class Network:
    """`text` has a function `entry`, and `inputs` are its arguments."""

    def __init__(self, seed):
        self.random, self.arrays = random.Random(seed), np.random.default_rng(seed)
        self.lines, self.arguments, self.inputs, self.count = [], [], [], 0
        shape = [self.random.choice(SIZES[2:]) for _ in range(self.random.choice([2, 2, 3]))]
        x = self.argument(shape, self.random.random() < 0.25)
        self.lines += ["%c0 = arith.constant 0 : index", f"%n = tensor.dim {x.name}, %c0 : {x.type}"]
        self.lines += ["%c1 = arith.constant 1 : index", "%c2 = arith.constant 2 : index"]
        self.lines += ["%zero = arith.constant 0.0 : f32", "%half = arith.constant 0.5 : f32"]
        self.earlier = [x]
        x = self.layers(x, self.random.randint(3, 12))
        results = [self.reduce(x) if self.random.random() < 0.6 else x]
        results += self.random.sample(self.earlier, self.random.random() < 0.2)
        types = listed(each.type for each in results)
        self.text = "\n".join(
            [
                f"func.func @entry({listed(self.arguments)}) -> ({types}) {{",
                *self.lines,
                f"return {listed(each.name for each in results)} : {types}",
                "}",
            ]
        )

    def layers(self, x, count):
        kinds = [self.elementwise, self.product, self.window, self.padded_window, self.join] * 3
        kinds += [
            self.crop,
            self.upsample,
            self.transpose,
            self.split,
            self.merge,
            self.normalize,
            self.concat,
        ]
        kinds += [self.gate, self.attend, self.flip, self.two_results, self.update, self.repeat, self.guard]
        for _ in range(count):
            x = self.random.choice(kinds)(x)
            while prod(x.shape) > MOST_ELEMENTS:
                x = self.reduce(x) if len(x.shape) > 2 else self.product(x, 3)
            self.earlier.append(x)
        return x

    def argument(self, shape, is_dynamic=False):
        value = Tensor(f"%a{len(self.arguments)}", tuple(shape), is_dynamic)
        self.arguments.append(f"{value.name}: {value.type}")
        self.inputs.append(self.arrays.uniform(-1, 1, shape).astype(np.float32))
        return value

    def new(self, shape, is_dynamic, text):
        """`text` has {} for the type."""
        self.count += 1
        value = Tensor(f"%v{self.count}", tuple(shape), is_dynamic)
        self.lines.append(f"{value.name} = {text.replace('{}', value.type)}")
        return value

    def empty(self, shape, is_dynamic):
        return self.new(shape, is_dynamic, f"tensor.empty({'%n' * is_dynamic}) : {{}}")

    def filled(self, shape, is_dynamic):
        dest = self.empty(shape, is_dynamic)
        return self.new(shape, is_dynamic, f"linalg.fill ins(%half : f32) outs({dest.name} : {{}}) -> {{}}")

    def generic(self, inputs, dest, maps, loops, body):
        """`body` gives %r from %x0, %x1, ... and %acc."""
        dims = [f"d{loop}" for loop in range(loops)]
        spelled = listed(f"affine_map<({listed(dims)}) -> ({listed(each)})>" for each in maps)
        kinds = listed('"parallel"' if dim in maps[-1] else '"reduction"' for dim in dims)
        scalars = listed([*(f"%x{at}: f32" for at in range(len(inputs))), "%acc: f32"])
        return self.new(
            dest.shape,
            dest.is_dynamic,
            f"linalg.generic {{indexing_maps = [{spelled}], iterator_types = [{kinds}]}} "
            f"ins({listed(each.name for each in inputs)} : {listed(each.type for each in inputs)}) "
            f"outs({dest.name} : {{}}) {{\n^bb0({scalars}):\n{body}\nlinalg.yield %r : f32\n}} -> {{}}",
        )

    def pointwise(self, x, others, maps, body):
        dest = self.empty(x.shape, x.is_dynamic)
        return self.generic([x, *others], dest, [x.dims, *maps, x.dims], len(x.shape), body)

    def accumulate(self, inputs, shape, is_dynamic, maps, loops):
        body = f"%p = arith.mulf %x0, %x{len(inputs) - 1} : f32\n%r = arith.addf %acc, %p : f32"
        return self.generic(inputs, self.filled(shape, is_dynamic), maps, loops, body)

    def static_axis(self, x):
        return self.random.randrange(x.is_dynamic, len(x.shape))

    def elementwise(self, x):
        axis = self.static_axis(x)
        if self.random.random() < 0.5:
            return self.pointwise(
                x, [self.argument([x.shape[axis]])], [[f"d{axis}"]], "%r = arith.addf %x0, %x1 : f32"
            )
        body = f"%i = linalg.index {self.random.randrange(len(x.shape))} : index"
        body += "\n%j = arith.index_cast %i : index to i32"
        return self.pointwise(
            x, [], [], f"{body}\n%f = arith.sitofp %j : i32 to f32\n%r = arith.subf %x0, %f : f32"
        )

    def product(self, x, size=None):
        axis, rank, size = self.static_axis(x), len(x.shape), size or self.random.choice([*SIZES, 24, 32])
        weights, shape = self.argument([x.shape[axis], size]), replaced(x.shape, axis, size)
        if (axis, rank) == (1, 2):
            dest = self.filled(shape, x.is_dynamic)
            operands = f"ins({x.name}, {weights.name} : {x.type}, {weights.type}) outs({dest.name} : {{}})"
            return self.new(shape, x.is_dynamic, f"linalg.matmul {operands} -> {{}}")
        maps = [replaced(x.dims, axis, f"d{rank}"), [f"d{rank}", f"d{axis}"], x.dims]
        return self.accumulate([x, weights], shape, x.is_dynamic, maps, rank + 1)

    def window(self, x, axis=None):
        axis, rank = self.static_axis(x) if axis is None else axis, len(x.shape)
        width, stride = self.random.choice([2, 3, 3]), self.random.choice([1, 1, 1, 2, 3])
        dilation, offset = self.random.choice([1, 1, 2]), self.random.choice([0, 0, 0, 1])
        size = (x.shape[axis] - offset - (width - 1) * dilation - 1) // stride + 1
        if size < 1:
            return x
        index = f"d{axis} * {stride} + d{rank} * {dilation} + {offset}"
        maps = [replaced(x.dims, axis, index), [f"d{rank}"], x.dims]
        return self.accumulate(
            [x, self.argument([width])], replaced(x.shape, axis, size), x.is_dynamic, maps, rank + 1
        )

    def padded_window(self, x):
        axis = self.static_axis(x)
        pads = [
            [self.random.choice([0, 1, 1, 2]) * (at >= x.is_dynamic) for at in range(len(x.shape))]
            for _ in "lh"
        ]
        shape = map(sum, zip(x.shape, *pads, strict=True))
        body = f"^bb0({listed(f'%{dim}: index' for dim in x.dims)}):\ntensor.yield %zero : f32"
        text = f"tensor.pad {x.name} low{pads[0]} high{pads[1]} {{\n{body}\n}} : {x.type} to {{}}"
        return self.window(self.new(shape, x.is_dynamic, text), axis)

    def part(self, x, axis, offset, size, stride):
        rank = len(x.shape)
        lists = (
            replaced([0] * rank, axis, offset),
            replaced(x.sizes, axis, size),
            replaced([1] * rank, axis, stride),
        )
        return " ".join(f"[{listed(each)}]" for each in lists)

    def slice(self, x, axis, offset, size, stride=1):
        drops = size == 1 and len(x.shape) > 2 and self.random.random() < 0.5
        shape = replaced(x.shape, axis, *[size] * (not drops))
        text = f"tensor.extract_slice {x.name}{self.part(x, axis, offset, size, stride)} : {x.type} to {{}}"
        return self.new(shape, x.is_dynamic, text)

    def crop(self, x):
        axis, stride = self.static_axis(x), self.random.choice([1, 1, 2])
        offset = self.random.randrange((x.shape[axis] + 1) // 2)
        return self.slice(
            x, axis, offset, self.random.randint(1, (x.shape[axis] - offset - 1) // stride + 1), stride
        )

    def insert(self, x, dest, axis, offset, stride):
        where = self.part(x, axis, offset, x.shape[axis], stride)
        return self.new(
            dest.shape,
            x.is_dynamic,
            f"tensor.insert_slice {x.name} into {dest.name}{where} : {x.type} into {{}}",
        )

    def upsample(self, x):
        axis, stride = self.static_axis(x), self.random.choice([2, 2, 3])
        dest = self.filled(replaced(x.shape, axis, x.shape[axis] * stride + 1), x.is_dynamic)
        return self.window(self.insert(x, dest, axis, self.random.randrange(stride), stride), axis)

    def update(self, x):
        axis = self.static_axis(x)
        offset = self.random.randrange(x.shape[axis])
        part = self.slice(x, axis, 0, x.shape[axis] - offset)
        return (
            self.insert(self.elementwise(part), x, axis, offset, 1) if len(part.shape) == len(x.shape) else x
        )

    def alike(self, x, axis=None):
        def fits(other):
            if (len(other.shape), other.is_dynamic) != (len(x.shape), x.is_dynamic):
                return False
            return all(
                size == own
                for at, (size, own) in enumerate(zip(other.shape, x.shape, strict=True))
                if at != axis
            )

        return self.random.choice([x, *filter(fits, self.earlier)])

    def join(self, x):
        """A residual connection, around a widening and a narrowing if there is no earlier tensor to add."""
        other = self.alike(x)
        if other is x:
            axis, rank = self.static_axis(x), len(x.shape)
            maps = [replaced(x.dims, axis, f"d{rank}"), [f"d{rank}", f"d{axis}"], x.dims]
            for size in (x.shape[axis] * 3, x.shape[axis]):
                weights = self.argument([other.shape[axis], size])
                other = self.accumulate(
                    [other, weights], replaced(x.shape, axis, size), x.is_dynamic, maps, rank + 1
                )
        return self.pointwise(other, [x], [x.dims], "%r = arith.addf %x0, %x1 : f32")

    def concat(self, x):
        axis = self.static_axis(x)
        parts = self.random.sample([x, self.alike(x, axis)], 2)
        shape = replaced(x.shape, axis, sum(each.shape[axis] for each in parts))
        operands = f"{listed(each.name for each in parts)} : ({listed(each.type for each in parts)})"
        return self.new(shape, x.is_dynamic, f"tensor.concat dim({axis}) {operands} -> {{}}")

    def gate(self, x):
        """Multiplies one half by the other."""
        axis = self.static_axis(x)
        half = x.shape[axis] // 2
        if half < 2:
            return x
        first, second = [self.slice(x, axis, offset, half) for offset in (0, half)]
        return self.pointwise(first, [second], [first.dims], "%r = arith.mulf %x0, %x1 : f32")

    def transpose(self, x):
        order = list(range(len(x.shape)))
        order[x.is_dynamic :] = self.random.sample(order[x.is_dynamic :], len(order) - x.is_dynamic)
        dest = self.empty([x.shape[axis] for axis in order], x.is_dynamic)
        text = f"linalg.transpose ins({x.name} : {x.type}) outs({dest.name} : {{}}) permutation = {order}"
        return self.new(dest.shape, x.is_dynamic, text)

    def groups(self, rank, axis):
        return [[axis, axis + 1] if at == axis else [at + (at > axis)] for at in range(rank)]

    def split(self, x):
        axis = self.static_axis(x)
        if len(x.shape) > 3:
            return x
        outer = self.random.choice([each for each in range(1, x.shape[axis] + 1) if not x.shape[axis] % each])
        parts = outer, x.shape[axis] // outer
        sizes = listed(replaced(x.sizes, axis, *parts))
        groups = self.groups(len(x.shape), axis)
        text = f"tensor.expand_shape {x.name} {groups} output_shape [{sizes}] : {x.type} into {{}}"
        return self.new(replaced(x.shape, axis, *parts), x.is_dynamic, text)

    def merge(self, x):
        if len(x.shape) < 3:
            return x
        axis = self.random.randrange(x.is_dynamic, len(x.shape) - 1)
        shape = [*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :]]
        return self.new(
            shape,
            x.is_dynamic,
            f"tensor.collapse_shape {x.name} {self.groups(len(shape), axis)} : {x.type} into {{}}",
        )

    def sum_along(self, x, axis):
        maps = [x.dims, replaced(x.dims, axis)]
        return self.accumulate([x], replaced(x.shape, axis), x.is_dynamic and axis > 0, maps, len(x.shape))

    def reduce(self, x):
        return self.sum_along(x, self.static_axis(x) if len(x.shape) > 2 else self.random.randrange(2))

    def normalize(self, x):
        axis = self.random.randrange(len(x.shape))
        return self.pointwise(
            x, [self.sum_along(x, axis)], [replaced(x.dims, axis)], "%r = arith.divf %x0, %x1 : f32"
        )

    def attend(self, x):
        """Mixes along the last axis but one, by how alike the rows are."""
        rank = len(x.shape)
        if rank - 2 < x.is_dynamic:
            return x
        *batch, row, column = x.dims
        shape, other = replaced(x.shape, rank - 1, x.shape[-2]), f"d{rank}"
        maps = [[*batch, row, other], [*batch, column, other], x.dims]
        scores = self.normalize(
            self.accumulate([self.elementwise(x), x], shape, x.is_dynamic, maps, rank + 1)
        )
        return self.accumulate(
            [scores, x], x.shape, x.is_dynamic, [maps[0], [*batch, other, column], x.dims], rank + 1
        )

    def flip(self, x):
        axis = self.static_axis(x)
        index = self.random.choice([f"{x.shape[axis] - 1} - d{axis}", f"d{axis} floordiv 2"])
        return self.pointwise(
            x, [self.alike(x)], [replaced(x.dims, axis, index)], "%r = arith.subf %x0, %x1 : f32"
        )

    def two_results(self, x):
        dests = [self.empty(x.shape, x.is_dynamic) for _ in range(2)]
        identity = f"affine_map<({listed(x.dims)}) -> ({listed(x.dims)})>"
        kinds, both = listed(['"parallel"'] * len(x.shape)), f"{x.type}, {x.type}"
        self.lines.append(
            f"{dests[0].name}.r:2 = linalg.generic "
            f"{{indexing_maps = [{listed([identity] * 3)}], iterator_types = [{kinds}]}} "
            f"ins({x.name} : {x.type}) outs({listed(each.name for each in dests)} : {both}) {{\n"
            "^bb0(%x: f32, %o0: f32, %o1: f32):\n%y = arith.negf %x : f32\n%z = arith.mulf %x, %half : f32\n"
            f"linalg.yield %y, %z : f32, f32\n}} -> ({both})"
        )
        self.earlier.append(Tensor(f"{dests[0].name}.r#1", x.shape, x.is_dynamic))
        return Tensor(f"{dests[0].name}.r#0", x.shape, x.is_dynamic)

    def repeat(self, x):
        """A residual layer in a loop."""
        self.count += 1
        name, earlier = f"%loop{self.count}", self.earlier
        self.lines.append(
            f"{name} = scf.for {name}.i = %c0 to %c2 step %c1 iter_args({name}.x = {x.name}) -> {x.type} {{"
        )
        self.earlier = []
        last = self.join(self.elementwise(Tensor(f"{name}.x", x.shape, x.is_dynamic)))
        self.lines += [f"scf.yield {last.name} : {x.type}", "}"]
        self.earlier = earlier
        return Tensor(name, x.shape, x.is_dynamic)

    def guard(self, x):
        """An assertion on an element, which holds."""
        self.count += 1
        name, source = f"%g{self.count}", self.random.choice([x, self.earlier[0] if self.earlier else x])
        self.lines += [
            f"{name} = tensor.extract {source.name}[{listed(['%c0'] * len(source.shape))}] : {source.type}",
            f"{name}.ok = arith.cmpf une, {name}, %half : f32"
            if source.name == "%a0"
            else f"{name}.ok = arith.cmpf ueq, {name}, {name} : f32",
            f'cf.assert {name}.ok, "element"',
        ]
        return x
