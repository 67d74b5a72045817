"""One Adam step of one hourglass network in a stack of 64, beside JAX with vmap and scan, on one core.

Both gather shuffled batches of 32 from 20,000 rows of each network's own. JAX's compiling is not counted.
"""

import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from benchmarks.measuring import cpu_of, show
from tagwatch.training.fitters.autoencoder import dense_recipe, initial_parameters, with_ones
from tagwatch.training.stack import Member, train_stack

STACK, ROWS, BATCH, EPOCHS = 64, 20_000, 32, 4
SIZES = [20, 17, 13, 10, 10, 13, 17, 20]
STEPS = EPOCHS * ROWS // BATCH

random = np.random.default_rng(0)
rows = list(random.random((STACK, ROWS, SIZES[0]), dtype=np.float32))
starts = [initial_parameters(SIZES, random) for _ in range(STACK)]


def ours() -> None:
    members = [
        Member(start, own, own, np.arange(ROWS), EPOCHS, random)
        for start, own in zip(starts, map(with_ones, rows), strict=True)
    ]
    train_stack(dense_recipe("tanh", BATCH, 0.001), members, "cpu", lambda done: None)


def with_jax(feature_major: bool) -> Callable[[], Any]:
    def loss(parameters: Any, batch: Any) -> Any:
        values = target = batch.T if feature_major else batch
        for layer, (weights, bias) in enumerate(zip(parameters[::2], parameters[1::2], strict=True), 2):
            values = weights @ values + bias if feature_major else values @ weights.T + bias.T
            values = jnp.tanh(values) if layer < len(SIZES) else values
        return jnp.mean((values - target) ** 2)

    def train(parameters: Any, own_rows: Any, order: Any) -> Any:
        def step(state: Any, picked: Any) -> Any:
            parameters, means, squares, count = state
            gradients, count = jax.grad(loss)(parameters, own_rows[picked]), count + 1
            means = jax.tree.map(lambda mean, new: 0.9 * mean + 0.1 * new, means, gradients)
            squares = jax.tree.map(lambda square, new: 0.999 * square + 0.001 * new**2, squares, gradients)
            rate = 0.001 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
            parameters = jax.tree.map(
                lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-7), parameters, means, squares
            )
            return (parameters, means, squares, count), None

        zeros = jax.tree.map(jnp.zeros_like, parameters)
        return jax.lax.scan(step, (parameters, zeros, zeros, 0.0), order)[0][0]

    apart = [[part for matrix in start for part in (matrix[:, 1:], matrix[:, :1])] for start in starts]
    compiled = jax.jit(jax.vmap(train))

    def run() -> Any:
        parameters = [jnp.asarray(np.stack(layer), jnp.float32) for layer in zip(*apart, strict=True)]
        order = np.stack([random.permutation(ROWS) for _ in range(STACK * EPOCHS)]).reshape(
            STACK, STEPS, BATCH
        )
        return jax.block_until_ready(compiled(parameters, np.stack(rows), order))

    run()
    return run


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before JAX starts its threads
    torch.set_num_threads(1)
    own, peer = cpu_of(ours, 3), min(cpu_of(with_jax(layout), 3) for layout in (False, True))
    show("Tagwatch", "JAX, in its faster layout", "Ratio")
    show(*(f"{seconds / STEPS / STACK * 1e6:.1f} µs" for seconds in (own, peer)), f"{peer / own:.2f}x")
