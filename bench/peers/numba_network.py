"""The 1996 network's training loop in numba."""

import math

import numba
import numpy as np
from classifiers import Scorer
from problems import Array

INPUTS, FIRST, SECOND = 7, 16, 8


@numba.njit(fastmath=True, error_model="numpy")
def cycle(x: Array, targets: Array, ab: Array, bc: Array, co: Array) -> None:
    """Single precision, fixed sizes, no allocation in the loop, and the inner loops along memory."""
    b, b_step = np.empty(FIRST, np.float32), np.empty(FIRST, np.float32)
    c, c_step = np.empty(SECOND, np.float32), np.empty(SECOND, np.float32)
    one, rate = np.float32(1), np.float32(0.05)
    for row in range(len(x)):
        b[:] = 0
        c[:] = 0
        for i in range(INPUTS):
            for j in range(FIRST):
                b[j] += x[row, i] * ab[i, j]
        for j in range(FIRST):
            b[j] = math.tanh(b[j])
            for k in range(SECOND):
                c[k] += b[j] * bc[j, k]
        output = np.float32(0)
        for k in range(SECOND):
            c[k] = math.tanh(c[k])
            output += c[k] * co[k]
        step = rate * (targets[row] - output)
        for k in range(SECOND):
            c_step[k] = step * co[k] * (one - c[k] * c[k])
            co[k] += step * c[k]
        for j in range(FIRST):
            total = np.float32(0)
            for k in range(SECOND):
                total += bc[j, k] * c_step[k]
                bc[j, k] += b[j] * c_step[k]
            b_step[j] = total * (one - b[j] * b[j])
        for i in range(INPUTS):
            for j in range(FIRST):
                ab[i, j] += x[row, i] * b_step[j]


def train(x: Array, label: Array) -> Scorer:
    width = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    x, targets = (x / width).astype(np.float32), np.where(label, 1, -1).astype(np.float32)
    rng = np.random.default_rng(0)
    shapes = [(INPUTS, FIRST), (FIRST, SECOND), (SECOND,)]
    ab, bc, co = (rng.uniform(-0.5, 0.5, shape).astype(np.float32) for shape in shapes)
    for _ in range(10):
        order = rng.permutation(len(x))
        cycle(x.take(order, axis=0), targets[order], ab, bc, co)
    return lambda x: np.tanh(np.tanh(x / width @ ab) @ bc) @ co
