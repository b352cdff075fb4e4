"""Trains the 1996 network from several seeds, and scores with the one that ends with the least error."""

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np

from .common import OUT, SEEDS, Array, Sample, load

INPUTS, CYCLES = 7, 10
SIGNATURE = "(f4[:, ::1], f4[::1], i8[::1], f4[:, ::1], f4[:, ::1], f4[::1])"


@functools.cache
def cycle_of(first: int, second: int, biases: bool) -> Callable[..., None]:
    """One update for each row, compiled for these sizes. The last row of each layer's weights has the biases."""

    @numba.njit(SIGNATURE, fastmath=True, error_model="numpy", nogil=True, cache=True)
    def cycle(x: Array, targets: Array, order: Array, ab: Array, bc: Array, co: Array) -> None:
        b, b_step = np.ones(first + 1, np.float32), np.empty(first, np.float32)
        c, c_step = np.ones(second + 1, np.float32), np.empty(second, np.float32)
        one, rate = np.float32(1), np.float32(0.05)
        for row in order:
            b[:first], c[:second], output = 0, 0, np.float32(0)
            for i in range(INPUTS + biases):
                for j in range(first):
                    b[j] += x[row, i] * ab[i, j]
            for j in range(first):
                b[j] = math.tanh(b[j])
            for j in range(first + biases):
                for k in range(second):
                    c[k] += b[j] * bc[j, k]
            for k in range(second):
                c[k] = math.tanh(c[k])
            for k in range(second + biases):
                output += c[k] * co[k]
            step = rate * (targets[row] - output)
            for k in range(second):
                c_step[k] = step * co[k] * (one - c[k] * c[k])
            for k in range(second + biases):
                co[k] += step * c[k]
            for j in range(first):
                total = np.float32(0)
                for k in range(second):
                    total += bc[j, k] * c_step[k]
                b_step[j] = total * (one - b[j] * b[j])
            for j in range(first + biases):
                for k in range(second):
                    bc[j, k] += b[j] * c_step[k]
            for i in range(INPUTS + biases):
                for j in range(first):
                    ab[i, j] += x[row, i] * b_step[j]

    return cycle


@dataclass(frozen=True)
class Design:
    first: int = 10
    second: int = 5
    biases: bool = False
    transform: str = "scale"


class Network:
    def __init__(self, design: Design, sample: Sample, seed: int) -> None:
        self.rng, x = np.random.default_rng(seed), sample.x
        self.cycle = cycle_of(design.first, design.second, design.biases)
        self.centre = x.mean(axis=0) * (design.transform == "standard")
        self.width = 1 if design.transform == "none" else np.sqrt(((x - self.centre) ** 2).mean(axis=0))
        self.inputs = np.column_stack([(x - self.centre) / self.width, np.ones(len(x), np.float32)])
        self.targets = np.where(sample.label, 1, -1).astype(np.float32)
        shapes = [(INPUTS + 1, design.first), (design.first + 1, design.second), (design.second + 1,)]
        self.weights = [self.rng.uniform(-0.5, 0.5, shape).astype(np.float32) for shape in shapes]
        for weights in self.weights:
            weights[-1] = 0

    def learn(self, cycles: int) -> None:
        for _ in range(cycles):
            self.cycle(self.inputs, self.targets, self.rng.permutation(len(self.targets)), *self.weights)

    def score(self, x: Array) -> Array:
        ab, bc, co = self.weights
        return np.tanh(np.tanh((x - self.centre) / self.width @ ab[:-1] + ab[-1]) @ bc[:-1] + bc[-1]) @ co[:-1] + co[-1]


def main(species: str) -> None:
    sample = load("train", species)

    def attempt(seed: int) -> tuple[float, Network, list[Array]]:
        network, outputs = Network(Design(), sample, seed), []
        for cycles in (1, 2, CYCLES - 3):
            network.learn(cycles)
            outputs.append(network.score(sample.x))
        return float(np.mean((network.targets - outputs[-1]) ** 2)), network, outputs

    _, network, outputs = min(map(attempt, SEEDS), key=lambda result: result[0])
    tune, test = (network.score(load(name, species).x) for name in ("tune", "test"))
    np.savez(
        OUT / f"network_{species}.npz", *network.weights, tune=tune, test=test, outputs=outputs, label=sample.label
    )


if __name__ == "__main__":
    main(sys.argv[1])
