"""What `is_speculatable` and `Motion` answer."""

import random

import pytest

import tenbuf
from tenbuf.api.analysis import Motion, is_speculatable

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


def body_of(text):
    module = tenbuf.parse(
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
    return module.op.body.first.body.ops()[4:]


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
        motion.move_before(op, ops[0] if turn % 200 and op is not ops[0] else anchor)
