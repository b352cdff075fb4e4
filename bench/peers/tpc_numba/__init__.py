"""`simulate_tpc` in numba, on all cores. It draws the same random numbers, and so makes the same events."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import polars as pl

from .basics import (
    CHARGED_DECAY,
    GOLDEN,
    KIND,
    MASS,
    PARENT,
    PARTICLE,
    PDG,
    RECONSTRUCTED,
    SPECIES,
    Integers,
    Singles,
    add,
    dot,
    scramble,
    uniform,
    vector,
)
from .collision import collide
from .tracking import find_paths, fit_vertex, measure
from .transport import at_plane, follow

# Rows for one event, and on average for each event of a task.
ROOM, MEAN_ROOM, EVENTS_IN_TASK = 1024, 128, 2048

TRACK = "x y z px py pz cov_x_x cov_y_y cov_z_z cov_px_px cov_px_py cov_px_pz cov_py_py cov_py_pz cov_pz_pz"
MEASURED = {
    "tracks": f"{TRACK} dedx n_sigma_pion n_sigma_proton",
    "particles": "x y z px py pz",
    "vertices": "x y z",
}
WHOLE = {
    "tracks": "event track charge particle",
    "particles": "event particle pdg parent charged_decay reconstructed",
    "vertices": "event",
}


@numba.njit(fastmath={"contract", "arcp", "afn", "nsz"}, error_model="numpy", nogil=True)
def simulate(seed: int, first: int, end: int) -> list[tuple[Integers, Singles]]:
    """The whole and the measured columns of the tracks, the particles and the vertices."""
    rows = (end - first) * MEAN_ROOM + ROOM
    track_ids, tracks = np.empty((4, rows), np.int32), np.empty((18, rows), np.float32)
    truth_ids, truth = np.empty((6, rows), np.int32), np.empty((6, rows), np.float32)
    vertices, order = np.empty((3, end - first), np.float32), np.empty(ROOM, np.int32)
    particles, paths, room = np.empty((ROOM, 10)), np.empty((ROOM, 12)), np.empty((ROOM, 6))
    rng, track, listed = np.empty(1, np.uint64), 0, 0
    for event in range(first, end):
        rng[0] = scramble(scramble(np.uint64(seed) + GOLDEN) ^ np.uint64(event))
        count, made = follow(particles, collide(particles, room, rng), paths, rng)
        kept, crossings, first_track = find_paths(paths, made, order, rng), 0, track
        for place in range(kept):
            if uniform(rng) >= 0.88:
                continue
            path, crowd = order[place], 0
            for other in range(kept):
                gap = add(vector(paths, path, 0), -1.0, vector(paths, order[other], 0))
                crowd += dot(gap, gap) <= 2.5**2
            scale, index = 4.0 if uniform(rng) < 0.005 * crowd else 1.0, int(paths[path, PARTICLE])
            helix = measure(paths, path, SPECIES[int(particles[index, KIND]), MASS], scale, tracks, track, rng)
            for column, whole in enumerate((event, track - first_track, 1 if helix[4] < 0 else -1, index)):
                track_ids[column, track] = whole
            crosses, arc, there = at_plane(helix, 0.0)
            (_, sin, cos, _, _, flat), xx, xz, zz = helix, tracks[9, track], tracks[11, track], tracks[14, track]
            across = tracks[6, track] + (xx * cos * cos - 2 * xz * sin * cos + zz * sin * sin) * (arc / flat) ** 2
            room[crossings, 0], room[crossings, 1], room[crossings, 2] = (
                there[0][0],
                there[0][1],
                across / there[2] ** 2,
            )
            particles[index, RECONSTRUCTED], crossings, track = 1, crossings + crosses, track + 1
        for axis, value in enumerate(fit_vertex(room, crossings)):
            vertices[axis, event - first] = value
        for index in range(1, count):
            parent = int(particles[index, PARENT])
            if parent >= 0 and parent == particles[index - 1, PARENT] and particles[parent, CHARGED_DECAY]:
                both = particles[index - 1, RECONSTRUCTED] * particles[index, RECONSTRUCTED]
                particles[parent, RECONSTRUCTED] = max(both, particles[parent, RECONSTRUCTED])
        for index in range(count):
            known = (SPECIES[int(particles[index, KIND]), PDG], *vector(particles, index, PARENT))
            for column, value in enumerate((float(event), float(index), *known)):
                truth_ids[column, listed], truth[column, listed] = value, particles[index, column]
            listed += 1
    events = np.arange(first, end).astype(np.int32).reshape(1, -1)
    return [(track_ids[:, :track], tracks[:, :track]), (truth_ids[:, :listed], truth[:, :listed]), (events, vertices)]


def simulate_tpc(folder: Path, seed: int, events: int) -> None:
    """Writes each task's tables as uncompressed Arrow files."""

    def task(first: int) -> None:
        for name, (whole, measured) in zip(
            WHOLE, simulate(seed, first, min(first + EVENTS_IN_TASK, events)), strict=True
        ):
            columns = zip(f"{WHOLE[name]} {MEASURED[name]}".split(), [*whole, *measured], strict=True)
            pl.DataFrame(dict(columns)).write_ipc(folder / f"{name}-{first:09}.arrow")

    with ThreadPoolExecutor(numba.get_num_threads()) as pool:
        list(pool.map(task, range(0, events, EVENTS_IN_TASK)))
