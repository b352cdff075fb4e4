"""Tunes rectangular cuts one at a time: on round numbers, on a fine grid, and with the paper's examples held."""

import json
import sys

import numba
import numpy as np

from .common import OUT, PURITY, Array, load

# With these signs every cut keeps what is above it.
SIGNS = np.array([1, -1, -1, 1, 1, 1, -1], np.float32)
STEPS, EXAMPLES = [0.5, 0.05, 0.05, 0.25, 0.1, 0.1, 0.5], np.array([4, -0.3, -np.inf, 2, *[-np.inf] * 3])
PRICES = 2 ** (np.arange(-32, 49) / 8)


@numba.njit("(u1[:, ::1], b1[::1], i8[::1], f8)", cache=True)
def settle(rungs: Array, label: Array, cuts: Array, price: float) -> tuple[int, int]:
    """Moves each of `cuts` to where true - price * false is highest, until none moves. Gives the true and the false."""
    failed = np.zeros(len(label), np.uint8)
    for v in range(len(cuts)):
        for row in range(len(label)):
            failed[row] |= np.uint8(rungs[v, row] < cuts[v]) << v
    v, still, passed = 0, 0, np.zeros((257, 2), np.int64)
    while still < len(cuts):
        others = np.uint8(~(1 << v))
        passed[:] = 0
        for row in range(len(label)):
            if failed[row] & others == 0:
                passed[rungs[v, row], int(label[row])] += 1
        for rung in range(255, -1, -1):
            passed[rung] += passed[rung + 1]
        merit = passed[:, 1] - price * passed[:, 0]
        best, still = np.argmax(merit), still + 1
        if merit[best] > merit[cuts[v]]:
            cuts[v], still = best, 1
            for row in range(len(label)):
                failed[row] = failed[row] & others | np.uint8(rungs[v, row] < best) << v
        true, false, v = passed[cuts[v], 1], passed[cuts[v], 0], (v + 1) % len(cuts)
    return true, false


def tune(x: Array, label: Array, grids: list[Array], start: Array) -> list[float]:
    """At each price, from `start` and from the cuts of the price before."""
    rungs = np.array(
        [np.searchsorted(grid, values, "right") for grid, values in zip(grids, x.T, strict=True)], np.uint8
    )
    first = np.array([np.searchsorted(grid, cut + 1e-6) for grid, cut in zip(grids, start, strict=True)])
    climbing, best, most = first.copy(), first, 0
    for price in PRICES:
        for cuts in (first.copy(), climbing):
            true, false = settle(rungs, label, cuts, price)
            if true > most and true >= PURITY * (true + false):
                best, most = cuts.copy(), true
    return [float(np.append(-np.inf, grid)[rung]) for grid, rung in zip(grids, best, strict=True)]


def main(species: str) -> None:
    sample = load("tune", species)
    x, label = sample.x * SIGNS, sample.label.copy()
    round_numbers = [np.sort(sign * step * np.arange(1, 60)) for sign, step in zip(SIGNS, STEPS, strict=True)]
    fine = list(np.quantile(x[label], np.linspace(0, 1, 255), axis=0).T)
    cuts = {"traditional": tune(x, label, round_numbers, EXAMPLES)}
    cuts["optimised"] = tune(x, label, fine, np.array(cuts["traditional"]))
    if species == "lambda":
        kept = (x >= EXAMPLES).all(axis=1)
        free = [grid[: 255 * np.isinf(example)] for grid, example in zip(fine, EXAMPLES, strict=True)]
        cuts["literal"] = np.maximum(tune(x[kept], label[kept], free, np.full(7, -np.inf)), EXAMPLES).tolist()
    (OUT / f"cuts_{species}.json").write_text(json.dumps({"signs": SIGNS.tolist(), "cuts": cuts}))


if __name__ == "__main__":
    main(sys.argv[1])
