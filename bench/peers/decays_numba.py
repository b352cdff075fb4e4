"""Finders of cascades and of three-prong decays in numba, on all cores: closest approaches, and no fit.

The helices and the closest approach of two are those of v0_numba. Each pair of tracks is tried once in an event.
"""

import math
from pathlib import Path

import numba
import numpy as np
import polars as pl

from peers.v0_numba import (
    BENDING,
    DCA,
    PION,
    Floats,
    Integers,
    Triple,
    add,
    angle_towards,
    at,
    closest_approach,
    distance_to,
    dot,
)

KAON, PROTON, LAMBDA = 0.493677, 0.93827209, 1.115683
ZERO = (0.0, 0.0, 0.0)
# An event has room for so many candidates. A row has three tracks, the vertex and the mass.
ROOM = 32


@numba.njit(fastmath=True, error_model="numpy")
def prepare(tracks: Floats, vertex: Triple) -> Floats:
    helices = np.empty((len(tracks), 8))
    for row in range(len(tracks)):
        charge, x, y, z, px, py, pz = tracks[row]
        k = charge * BENDING
        helices[row, :DCA] = x + py / k, y - px / k, math.hypot(px, py) / abs(k), -py / k, px / k, z, -pz / k
        helices[row, DCA] = distance_to(helices[row], vertex)
    return helices


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def energy(momentum: Triple, mass: float) -> float:
    return math.sqrt(dot(momentum, momentum) + mass * mass)


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def pointing(flight: Triple, momentum: Triple) -> float:
    return dot(flight, momentum) / math.sqrt(dot(flight, flight) * dot(momentum, momentum))


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def approach_line(helix: Floats, point: Triple, u: Triple) -> tuple[float, Triple, Triple]:
    """The distance, the midpoint and the helix's tangent, from the crossing in the bending plane that is nearer in z."""
    dx, dy, across = point[0] - helix[0], point[1] - helix[1], u[0] * u[0] + u[1] * u[1]
    middle = -(dx * u[0] + dy * u[1]) / across
    half = math.sqrt(max(middle * middle - (dx * dx + dy * dy - helix[2] ** 2) / across, 0.0))
    angle, nearest = 0.0, 1e300
    for along in (middle - half, middle + half):
        crossing = add(point, along, u)
        turned = angle_towards(helix, crossing[0], crossing[1])
        height = abs(helix[5] + helix[6] * turned - crossing[2])
        if height < nearest:
            angle, nearest = turned, height
    for _ in range(2):
        r, t = at(helix, angle)
        gap, tt, tu, uu = add(r, -1.0, point), dot(t, t), dot(t, u), dot(u, u)
        scale = 1 / (tt * uu - tu * tu)
        one, two = (tu * dot(gap, u) - uu * dot(gap, t)) * scale, (tt * dot(gap, u) - tu * dot(gap, t)) * scale
        angle += one
    gap = add(add(gap, one, t), -two, u)
    return math.sqrt(dot(gap, gap)), add(add(r, one, t), -0.5, gap), t


@numba.njit(fastmath=True, error_model="numpy")
def cascades(tracks: Floats, vertex: Triple, min_dca: float, found: Floats) -> None:
    helices, count = prepare(tracks, vertex), 0
    displaced = helices[:, DCA] >= min_dca
    positives, negatives = (
        np.flatnonzero(displaced & (tracks[:, 0] > 0)),
        np.flatnonzero(displaced & (tracks[:, 0] < 0)),
    )
    for i in positives:
        for j in negatives:
            dr, point, t, u = closest_approach(helices[i], helices[j])
            flight = add(point, -1.0, vertex)
            if dr >= 0.3 or dot(flight, flight) <= 1:
                continue
            p, q = add(ZERO, -BENDING, t), add(ZERO, BENDING, u)
            total = add(p, 1.0, q)
            for sign in (1, -1):
                both = energy(p, PROTON) + energy(q, PION) if sign > 0 else energy(p, PION) + energy(q, PROTON)
                if not 1.106 < math.sqrt(both * both - dot(total, total)) < 1.126:
                    continue
                for k in negatives if sign > 0 else positives:
                    if k in (i, j):
                        continue
                    gap, decay, tangent = approach_line(helices[k], point, total)
                    if gap >= 0.5:
                        continue
                    bachelor = add(ZERO, sign * BENDING, tangent)
                    parent, path = add(total, 1.0, bachelor), add(decay, -1.0, vertex)
                    mass = math.sqrt((energy(total, LAMBDA) + energy(bachelor, PION)) ** 2 - dot(parent, parent))
                    if 1.29 < mass < 1.35 and dot(path, path) > 1 and pointing(path, parent) > 0.99 and count < ROOM:
                        proton, pion = (i, j) if sign > 0 else (j, i)
                        found[count] = float(proton), float(pion), float(k), decay[0], decay[1], decay[2], mass
                        count += 1


@numba.njit(fastmath=True, error_model="numpy")
def three_prongs(tracks: Floats, vertex: Triple, min_dca: float, found: Floats) -> None:
    """The vertex is the mean of the three midpoints, and each momentum is from a closest approach."""
    helices, count = prepare(tracks, vertex), 0
    rows = np.flatnonzero(helices[:, DCA] >= min_dca)
    size = len(rows)
    # For a pair that is close: the midpoint, the first track's momentum, and its energy as a pion and as a kaon.
    close, pairs = np.zeros((size, size), np.bool_), np.empty((size, size, 8))
    for a in range(size):
        for b in range(a + 1, size):
            dr, point, t, u = closest_approach(helices[rows[a]], helices[rows[b]])
            flight = add(point, -1.0, vertex)
            if dr < 0.02 and dot(flight, flight) > 0.03**2:
                close[a, b] = close[b, a] = True
                p, q = add(ZERO, -tracks[rows[a], 0] * BENDING, t), add(ZERO, -tracks[rows[b], 0] * BENDING, u)
                pairs[a, b] = *point, *p, energy(p, PION), energy(p, KAON)
                pairs[b, a] = *point, *q, energy(q, PION), energy(q, KAON)
    for k in range(size):
        pions = np.flatnonzero(close[k] & (tracks[rows, 0] != tracks[rows[k], 0]))
        for first in range(len(pions)):
            for second in range(first + 1, len(pions)):
                a, b = pions[first], pions[second]
                if not close[a, b]:
                    continue
                ka, ak, bk, ab = pairs[k, a], pairs[a, k], pairs[b, k], pairs[a, b]
                total = ka[3] + ak[3] + bk[3], ka[4] + ak[4] + bk[4], ka[5] + ak[5] + bk[5]
                squared = (ka[7] + ak[6] + bk[6]) ** 2 - dot(total, total)
                if not 1.75**2 < squared < 2.0**2:
                    continue
                decay = (ka[0] + bk[0] + ab[0]) / 3, (ka[1] + bk[1] + ab[1]) / 3, (ka[2] + bk[2] + ab[2]) / 3
                path = add(decay, -1.0, vertex)
                if dot(path, path) > 0.05**2 and pointing(path, total) > 0.99 and count < ROOM:
                    found[count] = float(rows[k]), float(rows[a]), float(rows[b]), *decay, math.sqrt(squared)
                    count += 1


@numba.njit(parallel=True)
def find(bounds: Integers, tracks: Floats, vertices: Floats, min_dca: float, are_cascades: bool) -> Floats:
    found = np.full((len(vertices), ROOM, 7), -1.0)
    for event in numba.prange(len(found)):
        vertex, own = (
            (vertices[event, 0], vertices[event, 1], vertices[event, 2]),
            tracks[bounds[event] : bounds[event + 1]],
        )
        if are_cascades:
            cascades(own, vertex, min_dca, found[event])
        else:
            three_prongs(own, vertex, min_dca, found[event])
    return found


def select(folder: Path, min_dca: float, are_cascades: bool) -> pl.DataFrame:
    tracks, vertices = (pl.read_parquet(folder / f"{name}.parquet") for name in ("tracks", "vertices"))
    events = vertices["event"].to_numpy()
    bounds = np.append(np.searchsorted(tracks["event"].to_numpy(), events), len(tracks))
    values = np.array([tracks[name].to_numpy() for name in ("charge", "x", "y", "z", "px", "py", "pz")], dtype=float).T
    found = find(bounds, values, np.column_stack([vertices[name].to_numpy() for name in "xyz"]), min_dca, are_cascades)
    event, place = np.nonzero(found[:, :, 0] >= 0)
    names = ["first", "second", "third", "x", "y", "z", "mass"]
    selected = pl.DataFrame({"event": events[event]} | dict(zip(names, found[event, place].T, strict=True)))
    selected.write_parquet(folder / "numba.parquet")
    return selected
