"""The two simulations, from a seed to stored tables."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import NUMERICAL, Case, Job, Peer, cutflow
from peers.tpc_numba import simulate_tpc


def write_pipeline(folder: Path, kind: str, settings: str) -> None:
    (folder / "pipeline.yaml").write_text(f"stages:\n  sim: {{uses: {kind}, with: {{{settings}}}}}")


def tpc(folder: Path, events: int, rng: np.random.Generator) -> Case:
    seed = int(rng.integers(2**31))
    write_pipeline(folder, "simulate_tpc", f"events: {events}, seed: {seed}")

    def same_table(name: str) -> bool:
        cutflow(f"show pipeline.yaml sim.{name} -o ours.arrow", folder)
        ours, theirs = pl.read_ipc(folder / "ours.arrow"), pl.read_ipc(folder / f"{name}-*.arrow")
        same = (np.isclose(ours[column], theirs[column], rtol=1e-4, atol=1e-6) for column in ours.columns)
        return len(ours) == len(theirs) and all(rows.mean() > 0.9999 for rows in same)

    def clear() -> None:
        for path in folder.glob("*.arrow"):
            path.unlink()

    def agree(_: None) -> bool:
        return all(map(same_table, ["tracks", "particles", "vertices"]))

    return Case([Peer("numba", partial(simulate_tpc, folder, seed, events), agree, clear)])


def central_gold(folder: Path, events: int, rng: np.random.Generator) -> Case:
    collision = "{nuclei: [197, 197], centrality: [0, 0.01], beam_energy: 158, pions_per_participant: [2, 2]}"
    write_pipeline(folder, "simulate_tpc", f"events: {events}, seed: {rng.integers(2**31)}, collision: {collision}")
    return Case()


def tracker(luminosity: int, folder: Path, events: int, rng: np.random.Generator) -> Case:
    write_pipeline(
        folder, "simulate_tracker", f"events: {events}, luminosity: {luminosity}, seed: {rng.integers(2**31)}"
    )
    return Case()


JOBS = [
    Job("`simulate_tpc`", tpc, (60_000, "events"), NUMERICAL, heavy=True),
    Job("`simulate_tpc`, central Au + Au", central_gold, (500, "events"), heavy=True),
    Job("`simulate_tracker` at 2e32", partial(tracker, 2), (1_500, "events"), heavy=True),
    Job("`simulate_tracker` at 50e32", partial(tracker, 50), (100, "events"), heavy=True),
]
