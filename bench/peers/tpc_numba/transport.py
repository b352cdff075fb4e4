"""Decays, the window, and the paths in the gas."""

import math

from .basics import (
    CHARGE,
    CHARGED_DECAY,
    DELTA_PLUS,
    DELTA_ZERO,
    ENTRANCE,
    FIELD,
    HEIGHT,
    KIND,
    LENGTH,
    MASS,
    NEUTRON,
    PI_ZERO,
    PROTON,
    RIGIDITY,
    SPECIES,
    WIDTH,
    WINDOW,
    Floats,
    Helix,
    Rng,
    Vector,
    add,
    boost,
    compiled,
    dot,
    energy,
    in_disc,
    normal,
    uniform,
    vector,
)
from .collision import fermi_motion, put


@compiled
def helix_of(at: Vector, p: Vector, charge: float) -> Helix:
    flat = math.sqrt(p[0] ** 2 + p[2] ** 2)
    return at, p[0] / flat, p[2] / flat, p[1] / flat, -RIGIDITY * FIELD * charge / flat, flat


@compiled
def momentum(helix: Helix) -> Vector:
    return helix[1] * helix[5], helix[3] * helix[5], helix[2] * helix[5]


@compiled
def turned(helix: Helix, sin: float, cos: float, arc: float) -> Helix:
    (x, y, z), old_sin, old_cos, slope, k, flat = helix
    return (x + (old_cos - cos) / k, y + slope * arc, z + (sin - old_sin) / k), sin, cos, slope, k, flat


@compiled
def after(helix: Helix, arc: float) -> Helix:
    sin, cos = math.sin(helix[4] * arc), math.cos(helix[4] * arc)
    return turned(helix, helix[1] * cos + helix[2] * sin, helix[2] * cos - helix[1] * sin, arc)


@compiled
def at_plane(helix: Helix, z: float) -> tuple[bool, float, Helix]:
    at, old_sin, old_cos, _, k, _ = helix
    sin = old_sin + k * (z - at[2])
    if not (old_cos > 0 and abs(sin) < 1):
        return False, 30.0, helix
    cos = math.sqrt(1 - sin * sin)
    arc = math.atan2(sin * old_cos - cos * old_sin, cos * old_cos + sin * old_sin) / k
    return True, arc, turned(helix, sin, cos, arc)


@compiled
def within_walls(at: Vector) -> bool:
    return abs(at[0]) < WIDTH / 2 and abs(at[1]) < HEIGHT / 2 and at[2] < ENTRANCE + LENGTH


@compiled
def way_out(helix: Helix) -> tuple[bool, float, float]:
    (x, y, z), sin, cos, slope, k, _ = helix
    if not (within_walls((x, y, z)) and cos > 0 and abs(sin) < 0.94):
        return False, 0.0, 0.0
    depth = min(ENTRANCE + LENGTH - z, (math.copysign(0.94, k) - sin) / k)
    for wall in (-WIDTH / 2, WIDTH / 2):
        there = cos - k * (wall - x)
        if 0 < there < 1:
            reached = (math.copysign(math.sqrt(1 - there * there), wall) - sin) / k
            depth = min(depth, reached) if reached > 0 else depth
    leaves, arc, end = at_plane(helix, z + depth)
    if abs(end[0][1]) < HEIGHT / 2:
        return leaves, arc, depth
    arc = (math.copysign(HEIGHT / 2, slope) - y) / slope
    return leaves, arc, after(helix, arc)[0][2] - z


@compiled
def scatter(mass: float, p: Vector, rng: Rng) -> Vector:
    a, b = normal(rng), normal(rng)
    if uniform(rng) < 0.02:
        u, v, squared = in_disc(rng)
        angle = 2.5 / math.sqrt(uniform(rng)) / squared
        a, b = a + angle * (u * u - v * v), b + angle * 2 * u * v
    (x, y, z), width = p, WINDOW * energy(mass, p) / dot(p, p)
    a, b, flat = a * width, b * width, math.sqrt(x * x + z * z)
    p = add(add(p, a * math.sqrt(dot(p, p)) / flat, (z, 0.0, -x)), b / flat, (-x * y, flat * flat, -z * y))
    return add((0.0, 0.0, 0.0), 1 / math.sqrt(1 + a * a + b * b), p)


@compiled
def two_body(
    particles: Floats, count: int, parent: int, mass: float, at: Vector, p: Vector, kinds: tuple[int, int], rng: Rng
) -> int:
    a, b = SPECIES[kinds[0], MASS], SPECIES[kinds[1], MASS]
    size = math.sqrt((mass * mass - (a + b) ** 2) * (mass * mass - (a - b) ** 2)) / (2 * mass)
    u, v, squared = in_disc(rng)
    across = 2 * size * math.sqrt(1 - squared)
    first = boost(a, (u * across, v * across, size * (1 - 2 * squared)), (p[0] / mass, p[1] / mass, p[2] / mass))
    return put(particles, put(particles, count, kinds[0], parent, at, first), kinds[1], parent, at, add(p, -1.0, first))


@compiled
def decay(particles: Floats, count: int, index: int, at: Vector, p: Vector, rng: Rng) -> int:
    kind, pick = int(particles[index, KIND]), uniform(rng)
    if pick >= SPECIES[kind, 4] + SPECIES[kind, 7]:
        return count
    mode = 4 if pick < SPECIES[kind, 4] else 7
    kinds = int(SPECIES[kind, mode + 1]), int(SPECIES[kind, mode + 2])
    particles[index, CHARGED_DECAY] = SPECIES[kinds[0], CHARGE] * SPECIES[kinds[1], CHARGE] != 0
    return two_body(particles, count, index, SPECIES[kind, MASS], at, p, kinds, rng)


@compiled
def interact(particles: Floats, count: int, kind: int, at: Vector, p: Vector, rng: Rng) -> int:
    recoil, delta = (PROTON, DELTA_PLUS) if uniform(rng) < 0.5 else (NEUTRON, DELTA_ZERO)
    struck = fermi_motion(rng)
    total, p = energy(SPECIES[kind, MASS], p) + energy(SPECIES[recoil, MASS], struck), add(p, 1.0, struck)
    mass = math.sqrt(total * total - dot(p, p))
    if mass > SPECIES[kind, MASS] + SPECIES[delta, MASS] and uniform(rng) < 0.5:
        recoil = delta
    return two_body(particles, count, -1, mass, (at[0], at[1], ENTRANCE), p, (kind, recoil), rng)


@compiled
def put_path(paths: Floats, row: int, helix: Helix, rest: tuple[float, float, float, float]) -> int:
    for column, value in enumerate((*helix[0], *helix[1:], *rest)):
        paths[row, column] = value
    return row + 1


@compiled
def start_of(paths: Floats, row: int) -> Helix:
    return vector(paths, row, 0), paths[row, 3], paths[row, 4], paths[row, 5], paths[row, 6], paths[row, 7]


@compiled
def follow(particles: Floats, count: int, paths: Floats, rng: Rng) -> tuple[int, int]:
    """Gives the numbers of particles and of paths."""
    index, made = -1, 0
    while index + 1 < count:
        index += 1
        kind, at, p = int(particles[index, KIND]), vector(particles, index, 0), vector(particles, index, 3)
        mass, charge, life = vector(SPECIES, kind, MASS)
        if life < math.inf:
            life *= -math.log(uniform(rng)) / mass
        if charge == 0 or life == 0:
            if life < math.inf:
                count = decay(particles, count, index, add(at, life, p), p, rng)
            elif kind >= PI_ZERO and uniform(rng) < 0.001:
                there = add(at, (ENTRANCE - at[2]) / p[2], p)
                if at[2] < ENTRANCE and p[2] > 0 and within_walls(there):
                    count = interact(particles, count, kind, there, p, rng)
            continue
        if dot(p, p) <= (0.2 * mass) ** 2:
            continue
        helix, entering = helix_of(at, p, charge), at[2] < ENTRANCE
        if entering:
            arrives, arc, end = at_plane(helix, ENTRANCE)
            if life * helix[5] < arc:
                end = after(helix, life * helix[5])
                count = decay(particles, count, index, end[0], momentum(end), rng)
                continue
            if not (arrives and within_walls(end[0])):
                continue
            life, at = life - arc / helix[5], (end[0][0], end[0][1], ENTRANCE)
            if kind >= PI_ZERO and uniform(rng) < 0.001:
                count = interact(particles, count, kind, at, momentum(end), rng)
                continue
            helix = helix_of(at, scatter(mass, momentum(end), rng), charge)
        leaves, arc, depth = way_out(helix)
        if leaves:
            if life * helix[5] < arc:
                arc = life * helix[5]
                end = after(helix, arc)
                depth, count = end[0][2] - at[2], decay(particles, count, index, end[0], momentum(end), rng)
            made = put_path(paths, made, helix, (arc, depth, 1.0 if entering else 0.0, float(index)))
    return count, made
