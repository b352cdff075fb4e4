"""The track fit in numba, on all cores: a Kalman filter with scattering and a smoother, in the default geometry."""

import math
from pathlib import Path

import numba
import numpy as np
import numpy.typing as npt
import polars as pl
from scipy import special

Floats = npt.NDArray[np.float64]
Integers = npt.NDArray[np.int64]
# z, x, y, ux, uy and q/p.
State = tuple[float, float, float, float, float, float]

inlined = numba.njit(fastmath=True, error_model="numpy", forceinline=True)

VELO_R, VELO_PHI, TT, IT, OT = range(5)
# The columns of a layer. GROUP tells the stations apart.
Z, SENSOR, GROUP, SIDE, COS, SIN, ORIGIN, PITCH, RESOLUTION = range(9)
# The columns of a step: its seven derivatives, and the gradient, gain and weighted residual of its hit.
GRADIENT, GAIN, WEIGHTED = 7, 9, 14
INNER, OUTER, FIELD_START, TABLE_STEP = 8.2, 42.0, 770.0, 5.0
GAUSS = ((0.1127016653792583, 5 / 18), (0.5, 8 / 18), (0.8872983346207417, 5 / 18))
PRIOR = (300.0, 300.0, 0.3, 0.3, 3.0)
PION = 0.13957039
STATES = 5


def strength(radiation_lengths: float) -> float:
    return (0.0136 * (1 + 0.038 * math.log(radiation_lengths))) ** 2 * radiation_lengths


def lay_out() -> Floats:
    """A VELO sensor has the sign of its strips' skew in place of a sine."""
    layers = []
    for module, z in enumerate([*range(-175, 276, 30), 435, 585, 635, 685, 735]):
        for side, stagger in [(1, 0), (-1, 15)]:
            layers += [[z + stagger + 2 * kind, kind, 0, side, 0, (-1) ** module, 0, 0, 0] for kind in (0, 1)]
    for view, angle in enumerate(np.radians([0, -5, 5, 0])):
        tilt = [0, math.cos(angle), math.sin(angle)]
        layers.append([[2332, 2368, 2602, 2638][view], TT, 1, *tilt, -750.366, 0.183, 0.055])
        for station, (strips, straws) in enumerate([(7700, 7947.5), (8380, 8629.5), (9070, 9314.5)]):
            layers.append([strips + [-27, -9, 9, 27][view], IT, 2 + station, *tilt, -628.396, 0.198, 0.055])
            for shift in (-0.5, 0.5):
                middle = straws + [-87.5, -32.5, 32.5, 87.5][view]
                layers.append([middle + 5.5 * shift, OT, 2 + station, *tilt, -2995.5 + 2.625 * shift, 5.25, 0.2])
    return np.array(sorted(layers), dtype=float)


LAYERS, VELO_LAYERS, VELO_STRENGTH = lay_out(), 84, strength(0.009)
PLANES = [(830, 0.06, 1e9), (1700, 0.065, 1e9), (2200, 0.3, 30), (2485, 0.045, 1e9), (5200, 0.016, 1e9)]
PLANES += [(7100, 0.5, 85), (7600, 0.015, 1e9), (8100, 0.035, 1e9), (8800, 0.035, 1e9)]
MATERIAL = np.array([(z, strength(thickness), radius**2) for z, thickness, radius in PLANES])
PITCH_GROWTH = 0.062 / (OUTER - INNER)
R_EDGES = INNER + 0.04 * ((1 + PITCH_GROWTH) ** np.arange(600) - 1) / PITCH_GROWTH
ERF = special.erf((np.arange(FIELD_START, 9500, TABLE_STEP) - 5200) / (1500 * math.sqrt(2)))
KICKS = -0.299792458e-3 * 1.08 * 1500 * math.sqrt(math.pi / 2) * (ERF - ERF[0])


@inlined
def kick(z: float) -> float:
    place = max(z - FIELD_START, 0.0) / TABLE_STEP
    step = int(place)
    return KICKS[step] + (KICKS[step + 1] - KICKS[step]) * (place - step)


@inlined
def inverse_uz(ux: float, uy: float) -> float:
    return 1 / math.sqrt(max(1 - ux * ux - uy * uy, 0.1))


@inlined
def advance(state: State, to: float, step: Floats) -> State:
    """Also writes the derivatives to `step`."""
    z, x, y, ux, uy, q_over_p = state
    length, before = to - z, kick(z)
    short = abs(length) <= 80 or max(z, to) <= FIELD_START
    pieces = 1 if short else int(abs(length) / 1200) + 1
    xx = xy = yy = xq = yq = 0.0
    for piece in range(pieces):
        for index in range(1 if short else 3):
            node, weight = (0.5, 1.0) if short else GAUSS[index]
            gained = kick(z + (piece + node) * length / pieces) - before
            here = ux + q_over_p * gained
            inverse = inverse_uz(here, uy)
            path = weight * length / pieces * inverse
            x, y, cubed = x + path * here, y + path * uy, path * inverse * inverse
            along, across = (1 - uy * uy) * cubed, here * uy * cubed
            xx, xy, yy = xx + along, xy + across, yy + (1 - here * here) * cubed
            xq, yq = xq + along * gained, yq + across * gained
    gained = kick(to) - before
    step[0], step[1], step[2], step[3], step[4], step[5], step[6] = xx, xy, xq, xy, yy, yq, gained
    return to, x, y, ux + q_over_p * gained, uy, q_over_p


@inlined
def move(state: State, to: float, step: Floats, c: Floats) -> State:
    """`c` is the covariance, with the shift from the reference as a sixth row."""
    state = advance(state, to, step)
    xx, xy, xq, yx, yy, yq, uq = step[0], step[1], step[2], step[3], step[4], step[5], step[6]
    for i in range(6):
        u, v, q = c[i, 2], c[i, 3], c[i, 4]
        c[i, 0] += xx * u + xy * v + xq * q
        c[i, 1] += yx * u + yy * v + yq * q
        c[i, 2] += uq * q
    for i in range(5):
        u, v, q = c[2, i], c[3, i], c[4, i]
        c[0, i] += xx * u + xy * v + xq * q
        c[1, i] += yx * u + yy * v + yq * q
        c[2, i] += uq * q
    for i in range(GRADIENT, WEIGHTED + 1):
        step[i] = 0.0
    return state


@inlined
def scatter(state: State, material: float, c: Floats) -> None:
    _, _, _, ux, uy, q_over_p = state
    variance = material * q_over_p**2 * (1 + (PION * q_over_p) ** 2) * inverse_uz(ux, uy)
    c[2, 2] += variance * (1 - ux * ux)
    c[3, 3] += variance * (1 - uy * uy)
    c[2, 3] -= variance * ux * uy
    c[3, 2] = c[2, 3]


@inlined
def measure(state: State, number: int, reading: int, side: int) -> tuple[float, float, float, float]:
    """The derivatives by x and y, the residual and the error."""
    _, x, y, ux, uy, _ = state
    layer, zone, strip = LAYERS[number // 1_000_000], number // 100_000 % 10, number // 10 % 10_000
    fraction = (reading + 0.5) / 256
    if layer[SENSOR] == VELO_R:
        r, measured = math.sqrt(x * x + y * y), R_EDGES[strip] + fraction * (R_EDGES[strip + 1] - R_EDGES[strip])
        return x / r, y / r, measured - r, 0.2 * (0.04 + PITCH_GROWTH * (measured - INNER))
    if layer[SENSOR] == VELO_PHI:
        inverse, pitch = 1 / math.sqrt(x * x + y * y), math.pi / (1365 if zone else 683)
        skew = layer[SIN] * (-3.1 if zone else 2.8) * inverse
        turn = math.copysign(math.pi, y * layer[SIDE]) if x * layer[SIDE] < 0 else 0.0
        residual = (strip + fraction) * pitch - math.pi - (math.atan(y / x) + turn - skew)
        return (skew * x - y) * inverse**2, (skew * y + x) * inverse**2, residual, 0.2 * pitch
    cos, sin, secant = layer[COS], layer[SIN], 1.0
    if layer[SENSOR] == OT:
        secant = math.sqrt(1 + ((ux * cos + uy * sin) * inverse_uz(ux, uy)) ** 2)
        fraction = 0.5 + side * (fraction - 0.125) * secant
    return cos, sin, layer[ORIGIN] + (strip + fraction) * layer[PITCH] - x * cos - y * sin, layer[RESOLUTION] * secant


@inlined
def update(hit: tuple[float, float, float, float], step: Floats, c: Floats) -> float:
    """Gives the gain in chi2."""
    hx, hy, residual, sigma = hit
    residual -= hx * c[5, 0] + hy * c[5, 1]
    p = (
        hx * c[0, 0] + hy * c[1, 0],
        hx * c[0, 1] + hy * c[1, 1],
        hx * c[0, 2] + hy * c[1, 2],
        hx * c[0, 3] + hy * c[1, 3],
        hx * c[0, 4] + hy * c[1, 4],
    )
    weight = 1 / (sigma * sigma + hx * p[0] + hy * p[1])
    for i in range(5):
        gain = step[GAIN + i] = p[i] * weight
        c[5, i] += gain * residual
        for j in range(i + 1):
            c[i, j] = c[j, i] = c[i, j] - gain * p[j]
    step[GRADIENT], step[GRADIENT + 1], step[WEIGHTED] = hx, hy, residual * weight
    return residual * residual * weight


@inlined
def smooth(steps: Floats, kept: Floats, count: int, states: Floats) -> None:
    """A row of `kept` has the filter's six rows, then the reference's five numbers, then its z and its step."""
    a = b = u = v = q = 0.0
    done = 0
    for index in range(len(steps) - 1, -1, -1):
        at, s = kept[count - 1 - done], steps[index]
        if at[7, 1] == index:
            states[done, 0] = at[7, 0]
            for i in range(5):
                pull = at[i, 0] * a + at[i, 1] * b + at[i, 2] * u + at[i, 3] * v + at[i, 4] * q
                states[done, 1 + i] = at[6, i] + at[5, i] + pull
            inverse = inverse_uz(states[done, 3], states[done, 4])
            states[done, 3], states[done, 4] = states[done, 3] * inverse, states[done, 4] * inverse
            done += 1
            if done == count:
                return
        size = s[WEIGHTED] - (s[GAIN] * a + s[GAIN + 1] * b + s[GAIN + 2] * u + s[GAIN + 3] * v + s[GAIN + 4] * q)
        a, b = a + s[GRADIENT] * size, b + s[GRADIENT + 1] * size
        u, v, q = u + s[0] * a + s[3] * b, v + s[1] * a + s[4] * b, q + s[2] * a + s[5] * b + s[6] * u


@inlined
def fit(start: Floats, hits: Integers, steps: Floats, kept: Floats, c: Floats, states: Floats) -> float:
    """A row of `hits` has the number, the reading and the side. Fills `states` and gives chi2."""
    z, x, y, tx, ty, q_over_p = start[0], start[1], start[2], start[3], start[4], start[5]
    uz, later = 1 / math.sqrt(1 + tx * tx + ty * ty), hits[-1, 0] // 1_000_000
    state = advance((z, x, y, tx * uz, ty * uz, q_over_p), LAYERS[later, Z], steps[0])
    plane, step, count, chi2 = np.searchsorted(MATERIAL[:, 0], state[0]) - 1, 0, 0, 0.0
    c[:] = 0.0
    for i in range(5):
        c[i, i] = PRIOR[i] ** 2
    for index in range(len(hits) - 1, -1, -1):
        layer = hits[index, 0] // 1_000_000
        while plane >= 0 and MATERIAL[plane, 0] >= LAYERS[layer, Z]:
            state, step = move(state, MATERIAL[plane, 0], steps[step], c), step + 1
            if state[1] ** 2 + state[2] ** 2 < MATERIAL[plane, 2]:
                scatter(state, MATERIAL[plane, 1], c)
            plane -= 1
        if layer + 1 < min(later, VELO_LAYERS):
            z, x, y, ux, uy, _ = advance(state, LAYERS[min(later, VELO_LAYERS) - 1, Z], steps[step])
            tx, ty = ux * inverse_uz(ux, uy), uy * inverse_uz(ux, uy)
            for sensor in range(min(later, VELO_LAYERS) - 1, layer, -1):
                a, b = x + tx * (LAYERS[sensor, Z] - z), y + ty * (LAYERS[sensor, Z] - z)
                if a * LAYERS[sensor, SIDE] > 0 and INNER**2 <= a * a + b * b < OUTER**2:
                    state, step = move(state, LAYERS[sensor, Z], steps[step], c), step + 1
                    scatter(state, VELO_STRENGTH, c)
        state = move(state, LAYERS[layer, Z], steps[step], c)
        chi2 += update(measure(state, hits[index, 0], hits[index, 1], hits[index, 2]), steps[step], c)
        if layer < VELO_LAYERS:
            scatter(state, VELO_STRENGTH, c)
        if index == 0 or LAYERS[hits[index - 1, 0] // 1_000_000, GROUP] != LAYERS[layer, GROUP]:
            for i in range(5):
                for j in range(6):
                    kept[count, j, i] = c[j, i]
                kept[count, 6, i] = state[1 + i]
            kept[count, 7, 0], kept[count, 7, 1], count = state[0], step, count + 1
        step, later = step + 1, layer
    smooth(steps[:step], kept, count, states)
    return chi2


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def fit_all(
    bounds: Integers,
    starts: Floats,
    offsets: Integers,
    on_tracks: Integers,
    sides: Integers,
    numbers: Integers,
    readings: Integers,
) -> tuple[Floats, Floats]:
    """`bounds` has each event's first track and first hit."""
    chi2, states = np.empty(len(starts)), np.zeros((len(starts), STATES, 6))
    for event in numba.prange(len(bounds) - 1):
        steps, kept, c = np.empty((256, 15)), np.empty((STATES, 8, 5)), np.empty((6, 5))
        first, hits = bounds[event, 1], np.empty((256, 3), np.int64)
        in_event = numbers[first : bounds[event + 1, 1]]
        for track in range(bounds[event, 0], bounds[event + 1, 0]):
            count, side = offsets[track + 1, 0] - offsets[track, 0], offsets[track + 1, 1] - offsets[track + 1, 0]
            for index in range(count):
                place = offsets[track, 0] + index
                hits[index, 0] = on_tracks[place]
                hits[index, 1] = readings[first + np.searchsorted(in_event, on_tracks[place])]
                hits[index, 2] = sides[max(place + side, 0)]
            chi2[track] = fit(starts[track], hits[:count], steps, kept, c, states[track])
    return chi2, states


def fit_tracks(folder: Path) -> pl.DataFrame:
    tracks, hits = (pl.read_parquet(folder / f"{name}.parquet") for name in ("tracks", "hits"))
    lists = tracks.select(pl.concat_list("velo_hits", "tt_hits", "t_hits").alias("hits"), "t_sides")
    offsets = np.vstack([[0, 0], lists.select(pl.all().list.len().cum_sum()).to_numpy()])
    events = np.arange(hits["event"][0], hits["event"][-1] + 2, dtype=np.uint32)
    bounds = np.column_stack([table["event"].search_sorted(pl.Series(events)) for table in (tracks, hits)])
    starts = tracks.select("z", "x", "y", "tx", "ty", "q_over_p").cast(pl.Float64).to_numpy(order="c")
    numbers, sides = [lists[name].explode().to_numpy() for name in lists.columns]
    chi2, states = fit_all(
        bounds.astype(int), starts, offsets, numbers, sides, hits["hit"].to_numpy(), hits["reading"].to_numpy()
    )
    ndof = np.diff(offsets[:, 0]) - 5
    fitted = {"chi2": chi2, "ndof": ndof, "probability": special.chdtrc(ndof, chi2), "q_over_p": states[:, 0, 5]}
    return pl.DataFrame(fitted | {"states": states.reshape(len(chi2), -1).astype(np.float32)})
