"""Pairs tracks and fits their vertex, in one linearised step. Here the field is along z, and the beam along x."""

import math

import numba
import numpy as np

from ..v0_numba import (
    BENDING,
    DCA,
    PION,
    RISE,
    R,
    Triple,
    X,
    Y,
    Z,
    add,
    angle_towards,
    closest_approach,
    distance_to,
    dot,
)
from .common import Array

# A track's row has x y z, px py pz, the variances of x y z, and then the momentum's covariance from xx to zz.
VARIANCES, COVARIANCE = 6, 9
CUTS = ["d > 1", "d > 1.5", "b < 1", "dr < 1", "d_pair > 0.5", "dca_pos > 0.1", "dca_neg > 0.3", "chi2_ndof < 10"]
STEPS = len(CUTS)
SIGNATURE = "(f4[:, ::1], i8[::1], f4[:, ::1], i8[::1], f4[:, ::1], f8)"
inlined = numba.njit(fastmath=True, error_model="numpy", forceinline=True)


@inlined
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def set_helix(helix: Array, track: Array, k: float, vertex: Triple) -> None:
    x, y, z, px, py, pz = track[0], track[1], track[2], track[3], track[4], track[5]
    helix[:DCA] = x + py / k, y - px / k, math.hypot(px, py) / abs(k), -py / k, px / k, np.float64(z), -pz / k
    helix[DCA] = distance_to(helix, vertex)


@inlined
def gain(track: Array, k: float, helix: Array, near: Triple, normal: Triple) -> tuple[float, Triple, Triple]:
    """The variance of the track's place along `normal`, and how its place and momentum there follow a pull along it."""
    angle = angle_towards(helix, near[0], near[1])
    cos, sin = math.cos(angle), math.sin(angle)
    along, across, up = -sin / k, (1 - cos) / k, -angle / k
    h = along * normal[0] - across * normal[1], across * normal[0] + along * normal[1], up * normal[2]
    v, c = track[VARIANCES:], track[COVARIANCE:]
    direct = v[0] * normal[0], v[1] * normal[1], v[2] * normal[2]
    g = (
        c[0] * h[0] + c[1] * h[1] + c[2] * h[2],
        c[1] * h[0] + c[3] * h[1] + c[4] * h[2],
        c[2] * h[0] + c[4] * h[1] + c[5] * h[2],
    )
    carried = along * g[0] + across * g[1], along * g[1] - across * g[0], up * g[2]
    turned = cos * g[0] - sin * g[1], sin * g[0] + cos * g[1], g[2]
    return dot(direct, normal) + dot(g, h), add(direct, 1.0, carried), turned


@inlined
def height(helix: Array, near: Triple) -> Triple:
    """The point of the helix that faces `near`."""
    u, v = near[0] - helix[X], near[1] - helix[Y]
    scale = helix[R] / math.sqrt(u * u + v * v)
    return helix[X] + scale * u, helix[Y] + scale * v, helix[Z] + helix[RISE] * angle_towards(helix, near[0], near[1])


@inlined
def in_plane(helix: Array, near: Triple, x: float) -> tuple[float, float]:
    """Where the track meets the plane across the beam at x, or turns back before it."""
    u = min(max(x - helix[X], -helix[R]), helix[R])
    y = helix[Y] + math.copysign(math.sqrt(max(helix[R] ** 2 - u * u, 0.0)), near[1] - helix[Y])
    return y, helix[Z] + helix[RISE] * angle_towards(helix, helix[X] + u, y)


@inlined
def fit(
    one: Array, two: Array, a: Array, b: Array, near: Triple, p: Triple, q: Triple
) -> tuple[float, Triple, Triple, Triple]:
    """chi2, the vertex and the two momenta."""
    normal, first, second = cross(p, q), height(a, near), height(b, near)
    (v1, r1, p1), (v2, r2, p2) = gain(one, BENDING, a, near, normal), gain(two, -BENDING, b, near, normal)
    miss = dot(normal, add(first, -1.0, second))
    pull = miss / (v1 + v2)
    first, second = add(first, -pull, r1), add(second, pull, r2)
    gap, scale = add(first, -1.0, second), 1 / dot(normal, normal)
    s, t = scale * dot(cross(normal, q), gap), scale * dot(cross(normal, p), gap)
    p, q = add(p, -pull, p1), add(q, pull, p2)
    return (
        miss * pull,
        add(first, s, p),
        add(p, BENDING * s, (p[1], -p[0], 0.0)),
        add(q, -BENDING * t, (q[1], -q[0], 0.0)),
    )


@numba.njit(SIGNATURE, fastmath=True, error_model="numpy", cache=True)
def find(
    positives: Array, positive_bounds: Array, negatives: Array, negative_bounds: Array, vertices: Array, heavy: float
) -> tuple[Array, Array, Array]:
    """Each loose candidate's two rows, its mass and seven variables, and the pairs left by each of the cuts."""
    room = np.sum(np.diff(positive_bounds) * np.diff(negative_bounds))
    daughters, found, count = np.empty((room, 2), np.int32), np.empty((room, 8), np.float32), 0
    reached, a = np.zeros(STEPS + 1, np.int64), np.empty(8)
    helices = np.empty((np.diff(negative_bounds).max(), 8))
    for event in range(len(vertices)):
        start, end = negative_bounds[event], negative_bounds[event + 1]
        if start == end:
            continue
        vertex = np.float64(vertices[event, 0]), np.float64(vertices[event, 1]), np.float64(vertices[event, 2])
        for j in range(start, end):
            set_helix(helices[j - start], negatives[j], -BENDING, vertex)
        for i in range(positive_bounds[event], positive_bounds[event + 1]):
            set_helix(a, positives[i], BENDING, vertex)
            for j in range(start, end):
                b = helices[j - start]
                dr, near, t, u = closest_approach(a, b)
                if not dr < 2:
                    continue
                p, q = add((0.0, 0.0, 0.0), -BENDING, t), add((0.0, 0.0, 0.0), BENDING, u)
                chi2, point, p, q = fit(positives[i], negatives[j], a, b, near, p, q)
                flight, total = add(point, -1.0, vertex), add(p, 1.0, q)
                d, aside = math.sqrt(dot(flight, flight)), cross(flight, total)
                impact, d_pair = math.sqrt(dot(aside, aside) / dot(total, total)), 0.0
                if d > 1.5 and impact < 1 and dr < 1:
                    (y1, z1), (y2, z2) = in_plane(a, near, vertex[0]), in_plane(b, near, vertex[0])
                    d_pair = math.hypot(y1 - y2, z1 - z2)
                steps = 0
                for passes in (d > 1, d > 1.5, impact < 1, dr < 1, d_pair > 0.5, a[DCA] > 0.1, b[DCA] > 0.3, chi2 < 10):
                    if not passes:
                        break
                    steps += 1
                reached[steps] += 1
                if steps == STEPS:
                    energy = math.sqrt(dot(p, p) + heavy**2) + math.sqrt(dot(q, q) + PION**2)
                    daughters[count] = i, j
                    found[count] = math.sqrt(energy**2 - dot(total, total)), d, impact, dr, d_pair, a[DCA], b[DCA], chi2
                    count += 1
    return daughters[:count], found[:count], np.cumsum(reached[::-1])[::-1][1:]
