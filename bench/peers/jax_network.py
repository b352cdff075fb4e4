"""The default network in JAX: the same layers, optimiser and rule for stopping."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from classifiers import Scorer
from problems import Array

Layers = list[tuple[jax.Array, jax.Array]]
Rows = list[jax.Array]
State = tuple[Layers, Layers, Layers, Layers, jax.Array]


def output(layers: Layers, x: jax.Array) -> jax.Array:
    for weights, biases in layers[:-1]:
        x = jax.nn.relu(x @ weights + biases)
    sums = x @ layers[-1][0] + layers[-1][1]
    return sums[:, 0] if sums.shape[1] == 1 else jax.nn.log_softmax(sums)


def mean_loss(layers: Layers, x: jax.Array, target: jax.Array) -> jax.Array:
    """The target is +1 or -1, or for several classes a row with 1 at its own."""
    if target.ndim == 2:
        return -jnp.mean(jnp.sum(target * output(layers, x), axis=1))
    return jnp.mean(jax.nn.softplus(-target * output(layers, x)))


@jax.jit
def cycle(state: State, batches: Rows, held_out: Rows) -> tuple[State, jax.Array]:
    """A whole pass as one compiled loop, with the same Adam and the same running average as ours."""

    def update(state: State, batch: Rows) -> tuple[State, None]:
        layers, means, squares, average, steps = state
        slopes, steps = jax.grad(mean_loss)(layers, *batch), steps + 1
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, slopes)
        squares = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, squares, slopes)
        stride = 0.01 * jnp.sqrt(1 - 0.99**steps) / (1 - 0.9**steps)
        layers = jax.tree.map(lambda w, m, v: w * 0.9997 - stride * m / (jnp.sqrt(v) + 1e-8), layers, means, squares)
        average = jax.tree.map(lambda a, w: a + (w - a) / (1 + 0.1 * steps), average, layers)
        return (layers, means, squares, average, steps), None

    state = jax.lax.scan(update, state, batches)[0]
    return state, mean_loss(state[3], *held_out)


def train(x: Array, label: Array) -> Scorer:
    """It takes logarithms, which suit these features as well as quantiles do and cost far less."""
    x = np.log(x.astype(np.float32) + 0.01)
    mean, width = x.mean(axis=0), x.std(axis=0)
    outputs = 1 if label.dtype == bool else label.max() + 1
    target = 2.0 * label - 1 if outputs == 1 else np.eye(outputs, dtype=np.float32)[label]
    columns = [column.astype(np.float32, order="C", copy=False) for column in ((x - mean) / width, target)]
    rows, rng = len(x) * 4 // 5, np.random.default_rng(0)
    batch = int(np.clip(2 ** math.ceil(math.log2(rows / 200)), 64, 512))
    held_out = [jnp.asarray(column[rows:]) for column in columns]
    sizes = [(x.shape[1], 32), (32, 32), (32, outputs)]
    layers = [
        (rng.normal(0, size[0] ** -0.5, size).astype(np.float32), np.zeros(size[1], np.float32)) for size in sizes
    ]
    first: Layers = jax.tree.map(jnp.asarray, layers)
    zeros: Layers = jax.tree.map(jnp.zeros_like, first)
    state, best, idle, kept = (first, zeros, zeros, first, jnp.zeros(())), math.inf, 0, first
    while idle < 6:
        order = rng.permutation(rows)[: rows // batch * batch].reshape(-1, batch)
        state, loss = cycle(state, [column.take(order, axis=0) for column in columns], held_out)
        best, idle, kept = (float(loss), 0, state[3]) if loss < 0.999 * best else (best, idle + 1, kept)
    return lambda x: np.asarray(output(kept, jnp.asarray((np.log(x + 0.01) - mean) / width)))
