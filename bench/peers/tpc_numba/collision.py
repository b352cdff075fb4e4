"""The particles that one collision makes."""

import math

from .basics import (
    BEAM,
    CENTRE,
    DEUTERON,
    K_LONG,
    K_PLUS,
    K_SHORT,
    LAMBDA,
    MASS,
    NEUTRON,
    PI_MINUS,
    PI_PLUS,
    PROTON,
    SIGMA_MINUS,
    SIGMA_PLUS,
    SIGMA_ZERO,
    SPECIES,
    Floats,
    Rng,
    Vector,
    add,
    boost,
    compiled,
    dot,
    in_disc,
    normal,
    poisson,
    uniform,
    vector,
)


@compiled
def thermal(mass: float, temperature: float, width: float, rng: Rng) -> Vector:
    one, two = mass * mass, mass * (mass + 2 * temperature)
    pick = uniform(rng) * (two + 2 * temperature**2)
    product = (uniform(rng) if pick > one else 1.0) * (uniform(rng) if pick > two else 1.0)
    kinetic = -temperature * math.log(uniform(rng) * product)
    u, v, squared = in_disc(rng)
    across, growth = math.sqrt(kinetic * (kinetic + 2 * mass)) / squared, math.exp(width * normal(rng))
    return across * (u * u - v * v), across * 2 * u * v, (mass + kinetic) * (growth - 1 / growth) / 2


@compiled
def fermi_motion(rng: Rng) -> Vector:
    return 0.09 * normal(rng), 0.09 * normal(rng), 0.09 * normal(rng)


@compiled
def put(particles: Floats, count: int, kind: int, parent: int, at: Vector, p: Vector) -> int:
    for column, value in enumerate((*at, *p, float(kind), float(parent), 0.0, 0.0)):
        particles[count, column] = value
    return count + 1


@compiled
def emit(particles: Floats, count: int, kind: int, at: Vector, p: Vector, frame: float) -> int:
    return put(particles, count, kind, -1, at, boost(SPECIES[kind, MASS], p, (0.0, 0.0, frame)))


@compiled
def nucleons(particles: Floats, count: int, number: int, at: Vector, frame: float, room: Floats, rng: Rng) -> int:
    """Draws a source's nucleons into `room`, and emits them, each proton bound to a neutron if one is near."""
    protons, neutrons, variance = 0, 0, 0.0
    for _ in range(number):
        is_proton = uniform(rng) < 0.47
        p = thermal(SPECIES[PROTON, MASS], 0.125, 0.47, rng) if frame == CENTRE else fermi_motion(rng)
        row, first = (protons, 0) if is_proton else (neutrons, 3)
        room[row, first], room[row, first + 1], room[row, first + 2] = p
        protons, neutrons, variance = protons + is_proton, neutrons + (not is_proton), variance + dot(p, p)
    reach = 1.7**2 * variance / (3 * number ** (5 / 3))
    for proton in range(protons):
        kind, p = PROTON, vector(room, proton, 0)
        for neutron in range(neutrons):
            gap = add(p, -1.0, vector(room, neutron, 3))
            if dot(gap, gap) < reach:
                kind, p, neutrons = DEUTERON, add(p, 1.0, vector(room, neutron, 3)), neutrons - 1
                room[neutron, 3], room[neutron, 4], room[neutron, 5] = vector(room, neutrons, 3)
                break
        count = emit(particles, count, kind, at, p, frame)
    for neutron in range(neutrons):
        count = emit(particles, count, NEUTRON, at, vector(room, neutron, 3), frame)
    return count


@compiled
def collide(particles: Floats, room: Floats, rng: Rng) -> int:
    overlap = 0.95 * (1 - math.sqrt(uniform(rng))) ** 1.3
    participants, count = max(int(overlap * 121 + uniform(rng)), 2), 0
    pairs = poisson(0.0024 * participants, rng)
    at = 0.2 * normal(rng), 0.2 * normal(rng), 0.0
    for _ in range(pairs):
        a, b = uniform(rng), uniform(rng)
        hyperon = SIGMA_ZERO if a < 0.24 else SIGMA_PLUS if a < 0.34 else SIGMA_MINUS if a < 0.44 else LAMBDA
        kaon = K_SHORT if b < 0.25 else K_LONG if b < 0.5 else K_PLUS
        for kind, temperature, width in ((hyperon, 0.115, 0.38), (kaon, 0.11, 0.45)):
            count = emit(particles, count, kind, at, thermal(SPECIES[kind, MASS], temperature, width, rng), CENTRE)
    for kind, rate in ((PI_PLUS, 0.058), (PI_MINUS, 0.065)):
        for _ in range(poisson(rate * participants, rng)):
            temperature = 0.055 if uniform(rng) < 0.5 else 0.095
            count = emit(particles, count, kind, at, thermal(SPECIES[kind, MASS], temperature, 0.68, rng), CENTRE)
    count = nucleons(particles, count, participants, at, CENTRE, room, rng)
    for nucleus, frame in ((58, BEAM), (63, 0.0)):
        number = int(0.6 * math.sqrt(overlap) * (1 - overlap) * nucleus + uniform(rng))
        count = nucleons(particles, count, number, at, frame, room, rng)
    return count
