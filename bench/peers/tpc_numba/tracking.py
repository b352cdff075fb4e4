"""The tracks that are measured along the paths, and their vertex."""

import math

from .basics import (
    ARC,
    DEPTH,
    ENTERING,
    FIELD,
    GAS,
    LENGTH,
    MASS,
    PARTICLE,
    PI_PLUS,
    PROTON,
    RIGIDITY,
    SPECIES,
    WINDOW,
    Floats,
    Helix,
    Integers,
    Rng,
    Singles,
    Vector,
    add,
    compiled,
    dot,
    normal,
    uniform,
    vector,
)
from .transport import after, momentum, put_path, start_of


@compiled
def errors(helix: Helix, arc: float, rows: float, mass: float, window: float) -> tuple[Vector, float, float]:
    """The errors of the direction, the curvature and the slope, and the variances across and up."""
    p, across, up, secant = momentum(helix), 0.03**2 / rows, 0.075**2 / rows, 1 + helix[3] ** 2
    softness = (mass * mass + dot(p, p)) / dot(p, p) ** 2
    in_gas = GAS * arc * math.sqrt(secant) * softness
    angle = window * softness + in_gas / 3
    direction = math.sqrt((12 * across + 0.08) / arc**2 + angle * secant)
    curvature = math.sqrt(720 * across / arc**2 + 4 / 3 * in_gas * secant) / arc
    slope = math.sqrt((12 * up + 0.08) / arc**2 + angle * secant**2)
    return (direction, curvature, slope), 9 * across + 0.04, 4 * up + 0.04


@compiled
def mean_dedx(mass: float, p: Vector) -> float:
    squared = max(dot(p, p) / mass**2, 1e-3)
    return ((9 + math.log(squared / (1 + squared / 1e4))) * (1 + 1 / squared) - 1) / 11.43


@compiled
def measure(paths: Floats, path: int, mass: float, scale: float, out: Singles, row: int, rng: Rng) -> Helix:
    truth, arc, rows = start_of(paths, path), paths[path, ARC], math.floor(paths[path, DEPTH] * 128 / LENGTH + 0.5)
    (direction, curvature, slope), across, up = errors(truth, arc, rows, mass, 0.0)
    shift = math.sqrt(across) * normal(rng), math.sqrt(up) * normal(rng), math.sqrt(across) * normal(rng)
    bend = scale * curvature * normal(rng)
    turn = scale * direction * normal(rng) - bend * arc / 2
    k, norm, at = truth[4] + bend, 1 / math.sqrt(1 + turn * turn), add(truth[0], scale, shift)
    sin, cos, flat = (truth[1] + turn * truth[2]) * norm, (truth[2] - turn * truth[1]) * norm, abs(RIGIDITY * FIELD / k)
    helix = at, sin, cos, truth[3] + scale * slope * normal(rng), k, flat
    p, resolution = momentum(helix), 0.05 * math.sqrt(128 / rows)
    dedx = mean_dedx(mass, momentum(truth)) * max(1 + resolution * normal(rng), 0.0)
    pion = (dedx / mean_dedx(SPECIES[PI_PLUS, MASS], p) - 1) / resolution
    proton = (dedx / mean_dedx(SPECIES[PROTON, MASS], p) - 1) / resolution
    assumed = SPECIES[PROTON if k < 0 and abs(proton) < abs(pion) else PI_PLUS, MASS]
    (direction, curvature, slope), across, up = errors(helix, arc, rows, assumed, WINDOW**2 * paths[path, ENTERING])
    a, c = p[2] * direction, -p[0] * direction
    x, y, z = add(add((0.0, 0.0, 0.0), curvature / k, p), curvature * arc / 2, (p[2], 0.0, -p[0]))
    covariance = a * a + x * x, x * y, a * c + x * z, y * y + (flat * slope) ** 2, y * z, c * c + z * z
    for column, value in enumerate((*at, *p, across, up, across, *covariance, dedx, pion, proton)):
        out[column, row] = value
    return helix


@compiled
def find_paths(paths: Floats, count: int, order: Integers, rng: Rng) -> int:
    """Splits some paths, and lists in random order those that are long enough."""
    for row in range(count):
        if uniform(rng) < 0.01:
            arc = paths[row, ARC] * uniform(rng)
            start = after(start_of(paths, row), arc)
            depth = start[0][2] - paths[row, 2]
            rest = paths[row, ARC] - arc, paths[row, DEPTH] - depth, 0.0, paths[row, PARTICLE]
            count, paths[row, ARC], paths[row, DEPTH] = put_path(paths, count, start, rest), arc, depth
    kept = 0
    for row in range(count):
        order[kept] = row
        kept += paths[row, DEPTH] * 128 / LENGTH + 0.5 >= 25
    for last in range(kept - 1, 0, -1):
        other = int(uniform(rng) * (last + 1))
        order[last], order[other] = order[other], order[last]
    return kept


@compiled
def fit_vertex(crossings: Floats, count: int) -> Vector:
    x, y, variance = 0.0, 0.0, 0.04
    for limit in (25, 12, 9):
        sums = 0.0, 0.0, 1.0
        for row in range(count):
            a, b, own = vector(crossings, row, 0)
            if (a - x) ** 2 + (b - y) ** 2 < limit * (own + variance):
                sums = add(sums, 0.04 / own, (a, b, 1.0))
        x, y, variance = sums[0] / sums[2], sums[1] / sums[2], 0.04 / sums[2]
    return x, y, 0.0
