"""A V0 finder in numba, on all cores: the closest approach of two helices in a field along z, and no fit.

Circles and distances to the vertex are computed once for each track. A pair takes the crossing of its circles that is
nearer in z, and two steps along the tangents from there.
"""

import math
from pathlib import Path

import numba
import numpy as np
import numpy.typing as npt
import polars as pl

Floats = npt.NDArray[np.float64]
Integers = npt.NDArray[np.int64]
Triple = tuple[float, float, float]

BENDING = 0.00299792458 * 1.3
PION = 0.13957039
# An event has room for one candidate for so many tracks.
TRACKS_FOR_CANDIDATE = 12
# With fewer events than this, the threads share each one.
FEW_EVENTS = 100
# The columns of a helix: its centre, radius, the radius vector and z of its given point, and dz per radian.
X, Y, R, U, V, Z, RISE, DCA = range(8)


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def angle_towards(helix: Floats, x: float, y: float) -> float:
    dx, dy = x - helix[X], y - helix[Y]
    return math.atan2(helix[U] * dy - helix[V] * dx, helix[U] * dx + helix[V] * dy)


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def at(helix: Floats, angle: float) -> tuple[Triple, Triple]:
    """The position, and its derivative by the angle."""
    cos, sin = math.cos(angle), math.sin(angle)
    u, v = helix[U] * cos - helix[V] * sin, helix[U] * sin + helix[V] * cos
    return (helix[X] + u, helix[Y] + v, helix[Z] + helix[RISE] * angle), (-v, u, helix[RISE])


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def add(a: Triple, factor: float, b: Triple) -> Triple:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def distance_to(helix: Floats, point: Triple) -> float:
    angle, gap = angle_towards(helix, point[0], point[1]), point
    for _ in range(2):
        position, tangent = at(helix, angle)
        gap = add(position, -1.0, point)
        step = -dot(gap, tangent) / dot(tangent, tangent)
        angle, gap = angle + step, add(gap, step, tangent)
    return math.sqrt(dot(gap, gap))


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def closest_approach(a: Floats, b: Floats) -> tuple[float, Triple, Triple, Triple]:
    """The distance, the midpoint, and the two tangents."""
    dx, dy = b[X] - a[X], b[Y] - a[Y]
    apart = dx * dx + dy * dy
    along = (apart + a[R] ** 2 - b[R] ** 2) / (2 * apart)
    across = math.sqrt(max(a[R] ** 2 / apart - along * along, 0.0))
    first, second, nearest = 0.0, 0.0, 1e300
    for side in (across, -across):
        x, y = a[X] + along * dx - side * dy, a[Y] + along * dy + side * dx
        one, two = angle_towards(a, x, y), angle_towards(b, x, y)
        height = abs(a[Z] + a[RISE] * one - b[Z] - b[RISE] * two)
        if height < nearest:
            first, second, nearest = one, two, height
        if across == 0:
            break
    for _ in range(2):
        (r, t), (s, u) = at(a, first), at(b, second)
        gap, tt, tu, uu = add(r, -1.0, s), dot(t, t), dot(t, u), dot(u, u)
        scale = 1 / (tt * uu - tu * tu)
        one, two = (tu * dot(gap, u) - uu * dot(gap, t)) * scale, (tt * dot(gap, u) - tu * dot(gap, t)) * scale
        first, second = first + one, second + two
    gap = add(add(gap, one, t), -two, u)
    return math.sqrt(dot(gap, gap)), add(add(r, one, t), -0.5, gap), t, u


@numba.njit(fastmath=True, error_model="numpy")
def find_in_event(tracks: Floats, vertex: Triple, min_dca: float, share: int, shares: int, found: Floats) -> None:
    """Fills rows of the daughters' numbers, the vertex, the mass, dr, d and the pointing cosine."""
    helices, count = np.empty((len(tracks), 8)), 0
    for row in range(len(tracks)):
        charge, x, y, z, px, py, pz = tracks[row]
        k = charge * BENDING
        helices[row, :DCA] = x + py / k, y - px / k, math.hypot(px, py) / abs(k), -py / k, px / k, z, -pz / k
        helices[row, DCA] = distance_to(helices[row], vertex)
    displaced = helices[:, DCA] >= min_dca
    negatives = np.flatnonzero(displaced & (tracks[:, 0] < 0))
    for i in np.flatnonzero(displaced & (tracks[:, 0] > 0))[share::shares]:
        for j in negatives:
            dr, point, t, u = closest_approach(helices[i], helices[j])
            flight = add(point, -1.0, vertex)
            d = math.sqrt(dot(flight, flight))
            if dr < 1 and d > 2 and min(helices[i, DCA], helices[j, DCA]) > 0.2:
                p, q = add((0.0, 0.0, 0.0), -BENDING, t), add((0.0, 0.0, 0.0), BENDING, u)
                total = add(p, 1.0, q)
                pointing = dot(flight, total) / (d * math.sqrt(dot(total, total)))
                if pointing > 0.99 and count < len(found):
                    energy = math.sqrt(dot(p, p) + PION**2) + math.sqrt(dot(q, q) + PION**2)
                    mass = math.sqrt(energy**2 - dot(total, total))
                    found[count] = float(i), float(j), point[0], point[1], point[2], mass, dr, d, pointing
                    count += 1


@numba.njit(parallel=True)
def find(bounds: Integers, tracks: Floats, vertices: Floats, min_dca: float, shares: int, room: int) -> Floats:
    found = np.full((len(vertices) * shares, room, 9), -1.0)
    for task in numba.prange(len(found)):
        event, share = int(task // shares), int(task % shares)
        vertex = vertices[event, 0], vertices[event, 1], vertices[event, 2]
        find_in_event(tracks[bounds[event] : bounds[event + 1]], vertex, min_dca, share, shares, found[task])
    return found


def select(folder: Path, min_dca: float) -> pl.DataFrame:
    tracks, vertices = (pl.read_parquet(folder / f"{name}.parquet") for name in ("tracks", "vertices"))
    events = vertices["event"].to_numpy()
    bounds = np.append(np.searchsorted(tracks["event"].to_numpy(), events), len(tracks))
    values = np.array([tracks[name].to_numpy() for name in ("charge", "x", "y", "z", "px", "py", "pz")], dtype=float).T
    points = np.column_stack([vertices[name].to_numpy() for name in "xyz"])
    shares = numba.get_num_threads() if len(events) < FEW_EVENTS else 1
    found = find(bounds, values, points, min_dca, shares, len(tracks) // len(events) // TRACKS_FOR_CANDIDATE)
    task, place = np.nonzero(found[:, :, 0] >= 0)
    names = ["pos", "neg", "x", "y", "z", "mass", "dr", "d", "cos_pointing"]
    selected = pl.DataFrame({"event": events[task // shares]} | dict(zip(names, found[task, place].T, strict=True)))
    selected.write_parquet(folder / "numba.parquet")
    return selected
