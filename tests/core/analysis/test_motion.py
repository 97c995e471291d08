"""What `is_speculatable` and `Motion` answer."""

import random
from itertools import combinations

import pytest
from support.plugins import plugin

import tenbuf
from tenbuf.api import Phase, Run, Step
from tenbuf.api.analysis import Motion, is_speculatable, motion_for
from tenbuf.bufferization.options import Options

CONTEXT = tenbuf.Context(allow_unregistered=True)
OPS = {
    "add": "arith.addi %n, %n : index",
    "divide": "arith.divsi %n, %n : index",
    "load": "memref.load %m[%n] : memref<4xf32>",
    "store": "memref.store %x, %m[%n] : memref<4xf32>",
    "alloc": "memref.alloc() : memref<4xf32>",
    "dynamic": "memref.alloc(%n) : memref<?xf32>",
    "huge": "tensor.empty() : tensor<1000000000000xf32>",
    "assert": 'cf.assert %c, "no"',
    "branch": 'scf.if %c { cf.assert %c, "no" }',
    "spin": "scf.while : () -> () { scf.condition(%c) } do { scf.yield }",
    "counted": """scf.while (%i = %n) : (index) -> index {
        %more = arith.cmpi slt, %i, %c4 : index
        scf.condition(%more) %i : index
      } do { ^bb0(%j: index): %k = arith.addi %j, %c1 : index  scf.yield %k : index }""",
    "cycle": "scf.execute_region { cf.br ^a  ^a: cf.cond_br %c, ^a, ^b  ^b: scf.yield }",
    "pure": "func.call @pure(%n) : (index) -> index",
    "recursive": "func.call @recursive() : () -> ()",
    "external": "func.call @external() : () -> ()",
    "barrier": '"gpu.barrier"() : () -> ()',
    "synchronizing": "func.call @synchronizing() : () -> ()",
}
EXITS = "assert branch spin cycle recursive external barrier synchronizing"
BLOCKED_UPWARDS = {
    "add": "",
    "divide": f"store {EXITS}",
    "load": f"store {EXITS}",
    "store": f"divide load store {EXITS}",
    "alloc": "barrier synchronizing",
    "dynamic": EXITS,
    "huge": EXITS,
}


def module_of(text):
    return tenbuf.parse(
        f"""func.func @f(%n: index, %x: f32, %c: i1, %m: memref<4xf32>, %t: tensor<4xf32>,
            %d: tensor<?xf32>) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c4 = arith.constant 4 : index
          %minus = arith.constant -1 : index
          {text}
          return
        }}
        func.func private @external()
        func.func @pure(%n: index) -> index {{ return %n : index }}
        func.func @recursive() {{ call @recursive() : () -> ()  return }}
        func.func @synchronizing() {{ "gpu.barrier"() : () -> ()  return }}""",
        context=CONTEXT,
    )


def body_of(text):
    return module_of(text).op.body.first.body.ops()[4:]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("arith.divsi %n, %c4 : index", True),
        ("arith.divsi %n, %minus : index", False),
        ("arith.divui %n, %minus : index", True),
        ("arith.remui %n, %c0 : index", False),
        ("index.ceildivs %n, %n", False),
        ("arith.divf %x, %x : f32", True),
        ("affine.apply affine_map<()[a] -> (a floordiv 4)>()[%n]", True),
        ("affine.min affine_map<()[a] -> (8, 1 + 4 mod a)>()[%n]", False),
        ("affine.delinearize_index %n into (%n, 4) : index, index", True),
        ("affine.delinearize_index %n into (4, %n) : index, index", False),
        ("tensor.extract %t[%c1] : tensor<4xf32>", True),
        ("tensor.extract %t[%c4] : tensor<4xf32>", False),
        ("tensor.extract %d[%c0] : tensor<?xf32>", False),
        ("tensor.dim %d, %c0 : tensor<?xf32>", True),
        ("tensor.dim %d, %n : tensor<?xf32>", False),
        ("tensor.empty() : tensor<4xf32>", False),
        ("memref.alloca() : memref<f32>", False),
        ("memref.load %m[%c0] : memref<4xf32>", False),
        (f"scf.for %i = %c0 to %n step %c1 {{ {OPS['add']} }}", True),
        (f"scf.if %c {{ {OPS['divide']} }}", False),
        (OPS["counted"], True),
        (OPS["counted"].replace("%j, %c1", "%j, %c0"), False),
        ('"my.op"() : () -> index', False),
    ],
)
def test_speculatable(text, expected):
    assert is_speculatable(body_of(text)[0]) is expected


@pytest.mark.parametrize("mover", BLOCKED_UPWARDS)
def test_what_an_op_does_not_pass(mover):
    blocked = {name for name in OPS if not Motion().may_move(*body_of(f"{OPS[name]}\n{OPS[mover]}")[1::-1])}
    assert blocked == set(BLOCKED_UPWARDS[mover].split())


@pytest.mark.parametrize(
    ("around", "free"),
    [
        ("scf.for %i = %c0 to %c4 step %c1 { $ }", "add divide load alloc dynamic"),
        (f"scf.for %i = %c0 to %c4 step %c1 {{ $ {OPS['store']} }}", "add alloc dynamic"),
        (f"scf.for %i = %c0 to %c4 step %c1 {{ {OPS['assert']} $ }}", "add alloc"),
        ("scf.for %i = %c0 to %n step %c1 { $ }", "add"),
        ("scf.if %c { $ }", "add"),
        ("scf.execute_region { $ scf.yield }", "add divide load alloc dynamic"),
        ('"my.task"() ({ $ "my.yield"() : () -> () }) : () -> ()', ""),
    ],
)
def test_what_leaves_a_region(around, free):
    def leaves(name):
        outer = body_of(around.replace("$", f"%op = {OPS[name]}\n"))[0]
        return Motion().may_move(next(op for op in outer.body if op.results), outer)

    assert [name for name in ("add", "divide", "load", "alloc", "dynamic") if leaves(name)] == free.split()


def test_answers_stay_right_while_ops_move():
    choices = random.Random(0)
    ops = body_of(
        "\n".join(choices.choices([OPS[name] for name in ("add", "load", "store", "assert")], k=12))
    )
    motion = Motion()
    for turn in range(600):
        op, anchor = choices.sample(ops[:-1], 2)
        assert motion.may_move(op, anchor) == Motion().may_move(op, anchor)
        assert motion.next_blocker(op) is Motion().next_blocker(op)
        # Moves to one spot use up the numbers there.
        spot = op.block.first
        motion.move_before(op, spot if turn % 200 and op is not spot else anchor)
    assert op.block.renumberings


def test_fences_are_found_again_after_another_object_renumbers_the_block():
    first, store, load, *adds, _ = body_of(
        "\n".join(OPS[name] for name in ("add", "store", "load", "add", "add"))
    )
    motion, other = Motion(), Motion()
    assert not motion.may_move(load, first)
    for turn in range(100):
        other.move_before(adds[turn % 2], first.next)
        other.number(adds[turn % 2])
    assert first.block.renumberings
    assert motion.may_move(load, load.next) and not motion.may_move(load, store)


@pytest.mark.parametrize("name", OPS)
def test_a_run_knows_the_kinds_that_have_effects(name):
    module = module_of(f"{OPS[name]}\n{OPS['divide']}")
    other, divide, _ = module.op.body.first.body.ops()[4:]
    motion = motion_for(Run(module, Options()))
    assert motion.may_move(divide, other) == (name not in BLOCKED_UPWARDS["divide"].split())


def test_a_step_may_give_an_effect_to_a_kind_that_had_none():
    answers = []

    def fill_the_memref(run):
        divide = run.ops(lambda kind: kind.name == "arith.divsi")[0]
        answers.append(motion_for(run).may_move(divide, divide.block.first))
        x, m = divide.block.args[:2]
        run.builder().before(divide).create("linalg.fill", [x], [m])
        answers.append(motion_for(run).may_move(divide, divide.block.first))

    text = """func.func @f(%x: f32, %m: memref<4xf32>, %t: tensor<4xf32>, %n: index)
        -> (tensor<4xf32>, index) {
      %r = linalg.fill ins(%x : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
      %q = arith.divsi %n, %n : index
      return %r, %q : tensor<4xf32>, index
    }"""
    step = Step("fill-the-memref", Phase.SIMPLIFY, fill_the_memref, before="hoist-reads")
    tenbuf.bufferize(text, context=tenbuf.Context([plugin(steps=[step])]))
    assert answers == [True, False]


@pytest.mark.parametrize("seed", range(5))
def test_dependences_and_operands_keep_each_trap_between_its_fences(seed):
    choices, names, lines = random.Random(seed), ["%n"], []
    for at in range(30):
        left, right = choices.choices([*names[-4:], "%n"], k=2)
        name = choices.choice(["addi", "addi", "divsi", "divsi", "assert", "store"])
        lines.append(OPS.get(name) or f"%v{at} = arith.{name} {left}, {right} : index")
        names += [] if name in OPS else [f"%v{at}"]
    ops = body_of("\n".join(lines))[:-1]
    pairs, behind = Motion().dependences(ops, set()), {}
    for op in ops:
        direct = [first for first, second in pairs if second is op] + [value.op for value in op.operands]
        behind[op] = set(direct).union(*[behind.get(each, ()) for each in direct])
    for first, second in combinations([op for op in ops if op.name != "arith.addi"], 2):
        assert first in behind[second] or first.name == second.name == "arith.divsi"
    assert not any(op.name == "arith.addi" for pair in pairs for op in pair)
