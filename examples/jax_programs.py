"""Takes ten JAX programs through IREE to linalg, bufferizes them in process, and compares values with JAX.

pip install jax iree-base-compiler
python examples/jax_programs.py [NAME ...]

Each result is verified by IREE's MLIR. A program with one of IREE's own ops on tensors keeps that op
(`allow_unknown_ops`), and is not run. The others are run in tenbuf's interpreter, with checked memory.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from iree.compiler import ir, passmanager
from jax import lax

import tenbuf

TO_LINALG = "builtin.module(iree-stablehlo-input-transformation-pipeline)"
IREE_DIALECTS = ("iree_", "flow.", "util.")


def fft(x):
    return jnp.abs(jnp.fft.rfft(x))


def sort(x):
    return jnp.sort(x, axis=1)


def scan(xs, w):
    def step(state, x):
        state = jnp.tanh(state @ w + x)
        return state, state

    return lax.scan(step, jnp.zeros(8), xs)


def while_loop(x):
    """Square roots by Heron's method."""
    target = x * x + 1
    return lax.while_loop(
        lambda root: jnp.max(jnp.abs(root * root - target)) > 1e-4,
        lambda root: (root + target / root) / 2,
        target,
    )


def scatter(x, weights):
    bins = jnp.clip(x * 2 + 4, 0, 7).astype(jnp.int32)
    return jnp.zeros(8).at[bins].add(weights)


def random_numbers(x):
    first, second = jax.random.split(jax.random.key(7))
    return jnp.where(jax.random.bernoulli(first, 0.7, x.shape), x, jax.random.uniform(second, x.shape))


def gradients(w1, w2, x, y):
    def loss(w1, w2):
        return jnp.mean((jnp.tanh(x @ w1) @ w2 - y) ** 2)

    value, (d1, d2) = jax.value_and_grad(loss, (0, 1))(w1, w2)
    return value, w1 - 0.1 * d1, w2 - 0.1 * d2


def attention(cache, token):
    """One step of decoding, which writes a row of the cache."""
    cache = lax.dynamic_update_slice(cache, token, (jnp.argmax(token[0]), 0))
    return cache, jax.nn.softmax(token @ cache.T / 8**0.5) @ cache


def convolution(image, kernel):
    features = jax.nn.relu(lax.conv(image, kernel, (1, 1), "SAME"))
    pooled = lax.reduce_window(features, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return lax.cond(pooled.mean() > 1, lambda: pooled * 2, lambda: pooled - 1)


def complex_rotation(x, angles):
    z = lax.fori_loop(0, 3, lambda _, z: z * jnp.exp(1j * angles), lax.complex(x, -x))
    return z.real, z.imag


SHAPES = {
    fft: [(4, 16)],
    sort: [(4, 16)],
    scan: [(6, 8), (8, 8)],
    while_loop: [(16,)],
    scatter: [(32,), (32,)],
    random_numbers: [(4, 8)],
    gradients: [(8, 16), (16, 4), (5, 8), (5, 4)],
    attention: [(16, 8), (1, 8)],
    convolution: [(1, 3, 8, 8), (4, 3, 3, 3)],
    complex_rotation: [(4, 8), (4, 8)],
}


def outcome(program) -> str:
    """What became of a program. Raises if it does not verify, or gives other values than JAX."""
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape, np.float32) for shape in SHAPES[program]]
    context = ir.Context()
    tensors = ir.Module.parse(jax.jit(program).lower(*arrays).as_text(debug_info=True), context)
    passmanager.PassManager.parse(TO_LINALG, context).run(tensors.operation)
    private = {op.name for op in tenbuf.parse(tensors).op.walk() if op.name.startswith(IREE_DIALECTS)}

    buffers = tenbuf.bufferize(tensors, allow_unknown_ops=bool(private))

    assert buffers.context is context and buffers.operation.verify()
    if private:
        return f"verifies; keeps {', '.join(sorted(private))}"
    run = tenbuf.execute(buffers, "main", *arrays)
    for ours, theirs in zip(run.results, jax.tree.leaves(program(*arrays)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    return f"verifies; gives JAX's values; {run.byte_counts}"


if __name__ == "__main__":
    by_name = {program.__name__: program for program in SHAPES}
    for name in sys.argv[1:] or by_name:
        print(f"{name:<17} {outcome(by_name[name])}")
