"""The default settings, the particles, random numbers and three-vectors."""

import math

import numba
import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]
Singles = npt.NDArray[np.float32]
Integers = npt.NDArray[np.int32]
# One counter, which each draw moves on.
Rng = npt.NDArray[np.uint64]
Vector = tuple[float, float, float]
# The position; the sine and cosine in the bending plane; the slope in y; the curvature; the momentum in that plane.
Helix = tuple[Vector, float, float, float, float, float]

# These allocate nothing, and so need not count references to arrays.
compiled = numba.njit(fastmath={"contract", "arcp", "afn", "nsz"}, error_model="numpy", _nrt=False)  # type: ignore[call-overload]

FIELD, RIGIDITY, ENTRANCE, WIDTH, HEIGHT, LENGTH = 1.3, 0.00299792458, 17.0, 96.0, 75.0, 150.0
WINDOW = 0.0136 * math.sqrt(0.002) * (1 + 0.038 * math.log(0.002))
GAS = (0.0136 * (1 + 0.038 * math.log(1 / 120))) ** 2 / 12_000
PHOTON, NU, ANTI_NU, MU_PLUS, MU_MINUS, PI_ZERO, PI_PLUS, PI_MINUS, PROTON, NEUTRON, DEUTERON = range(11)
DELTA_PLUS, DELTA_ZERO, K_PLUS, K_SHORT, K_LONG, LAMBDA, SIGMA_ZERO, SIGMA_PLUS, SIGMA_MINUS = range(11, 20)
PDG, MASS, CHARGE, CTAU = range(4)
# After those four columns come two decays, each with its branching fraction and daughters.
SPECIES = np.array(
    [
        [*row, *[0] * (10 - len(row))]
        for row in [
            (22, 0, 0, math.inf),
            (14, 0, 0, math.inf),
            (-14, 0, 0, math.inf),
            (-13, 0.10565838, 1, math.inf),
            (13, 0.10565838, -1, math.inf),
            (111, 0.1349768, 0, 0),
            (211, 0.13957039, 1, 780.45, 1, MU_PLUS, NU),
            (-211, 0.13957039, -1, 780.45, 1, MU_MINUS, ANTI_NU),
            (2212, 0.93827209, 1, math.inf),
            (2112, 0.93956542, 0, math.inf),
            (1_000_010_020, 1.875613, 1, math.inf),
            (2214, 1.232, 1, 0, 2 / 3, PROTON, PI_ZERO, 1 / 3, NEUTRON, PI_PLUS),
            (2114, 1.232, 0, 0, 2 / 3, NEUTRON, PI_ZERO, 1 / 3, PROTON, PI_MINUS),
            (321, 0.493677, 1, 371.1, 0.636, MU_PLUS, NU, 0.207, PI_PLUS, PI_ZERO),
            (310, 0.497611, 0, 2.6844, 0.692, PI_PLUS, PI_MINUS, 0.3069, PI_ZERO, PI_ZERO),
            (130, 0.497611, 0, math.inf),
            (3122, 1.115683, 0, 7.845, 0.641, PROTON, PI_MINUS, 0.359, NEUTRON, PI_ZERO),
            (3212, 1.192642, 0, 0, 1, LAMBDA, PHOTON),
            (3222, 1.18937, 1, 2.404, 0.516, PROTON, PI_ZERO, 0.483, NEUTRON, PI_PLUS),
            (3112, 1.197449, -1, 4.434, 0.998, NEUTRON, PI_MINUS),
        ]
    ]
)
RAPIDITY = math.acosh(1 + 2 / SPECIES[PROTON, MASS])
BEAM, CENTRE = math.sinh(RAPIDITY), math.sinh(RAPIDITY / 2)
# A particle's row has its position and momentum, then these.
KIND, PARENT, CHARGED_DECAY, RECONSTRUCTED = range(6, 10)
# A path's row has its helix, then these.
ARC, DEPTH, ENTERING, PARTICLE = range(8, 12)
GOLDEN, TAIL, LAYER_AREA = np.uint64(0x9E3779B97F4A7C15), 3.654152885361009, 0.00492867323399
EDGES = np.zeros(257)
EDGES[:2] = LAYER_AREA * math.exp(TAIL**2 / 2), TAIL
for edge in range(2, 256):
    EDGES[edge] = math.sqrt(-2 * math.log(LAYER_AREA / EDGES[edge - 1] + math.exp(-(EDGES[edge - 1] ** 2) / 2)))
BELL = np.exp(-(EDGES**2) / 2)


@compiled
def scramble(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@compiled
def uniform(rng: Rng) -> float:
    rng[0] += GOLDEN
    return (float(np.int64(scramble(rng[0]) >> np.uint64(12))) + 0.5) / 2.0**52


@compiled
def normal(rng: Rng) -> float:
    while True:
        x = 2 * uniform(rng) - 1
        layer = scramble(rng[0]) & np.uint64(255)
        x, above = x * EDGES[layer], layer + np.uint64(1)
        if abs(x) < EDGES[above]:
            return x
        while layer == 0:
            excess = -math.log(uniform(rng)) / TAIL
            if -2 * math.log(uniform(rng)) > excess * excess:
                return math.copysign(TAIL + excess, x)
        if BELL[layer] + (BELL[above] - BELL[layer]) * uniform(rng) < math.exp(-x * x / 2):
            return x


@compiled
def poisson(mean: float, rng: Rng) -> int:
    rest, term, count = uniform(rng), math.exp(-mean), 0
    while rest > term:
        rest, count = rest - term, count + 1
        term *= mean / count
    return count


@compiled
def in_disc(rng: Rng) -> Vector:
    while True:
        u, v = 2 * uniform(rng) - 1, 2 * uniform(rng) - 1
        if u * u + v * v < 1:
            return u, v, u * u + v * v


@compiled
def add(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def vector(rows: Floats, row: int, first: int) -> Vector:
    return rows[row, first], rows[row, first + 1], rows[row, first + 2]


@compiled
def energy(mass: float, p: Vector) -> float:
    return math.sqrt(mass * mass + dot(p, p))


@compiled
def boost(mass: float, p: Vector, frame: Vector) -> Vector:
    return add(p, energy(mass, p) + dot(frame, p) / (energy(1.0, frame) + 1), frame)
