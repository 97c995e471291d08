"""Buffers that a loop in a parallel thread hands to tasks."""

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

import tenbuf

GROUP, WAIT = "%group = async.create_group %c2 : !async.group", "async.await_all %group"
X = np.arange(4, dtype=np.float32)


def program(outside=("", ""), inside=("", "")):
    return f"""func.func @entry(%t: tensor<4xf32>, %m: memref<2x2xf32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      {outside[0]}
      scf.forall (%thread) in (2) {{
        {inside[0]}
        scf.for %i = %c0 to %c2 step %c1 {{
          %x = tensor.extract %t[%thread] : tensor<4xf32>
          %u = tensor.insert %x into %t[%i] : tensor<4xf32>
          %token = async.execute {{
            %y = tensor.extract %u[%c1] : tensor<4xf32>
            memref.store %y, %m[%thread, %i] : memref<2x2xf32>
            async.yield
          }}
          %rank = async.add_to_group %token, %group : !async.token
        }}
        {inside[1]}
      }}
      {outside[1]}
      return
    }}"""


def test_a_thread_frees_the_buffers_of_the_tasks_that_it_waits_for():
    after = check_in_interpreter(program(inside=(GROUP, WAIT)), X, np.zeros((2, 2), np.float32)).after
    assert after.allocated and not after.leaks


@pytest.mark.filterwarnings("ignore")
def test_a_thread_keeps_the_buffers_of_tasks_that_outlast_it():
    bufferized = tenbuf.bufferize(parse(program(outside=(GROUP, WAIT))))
    after = tenbuf.execute(bufferized, "entry", X, np.zeros((2, 2), np.float32), allow_leaks=True)
    assert after.arguments[1].tolist() == [[1, 0], [1, 1]]
