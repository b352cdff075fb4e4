"""One sample's tracks to its loose candidates of both species, with their truth."""

import json
import sys

import numpy as np
import polars as pl

from ..v0_numba import PION
from .common import OUT, VARIABLES, Array
from .vertexing import CUTS, find

IS_PION = pl.col.n_sigma_pion.abs() < 3
SPECIES = {
    "lambda": (3122, 0.93827209, pl.col.n_sigma_proton.is_between(-2, 3, "none")),
    "k0s": (310, PION, IS_PION & (pl.col.n_sigma_proton.abs() > 3)),
}
# In this order the field, which is along y, comes third.
VALUES = [
    "z",
    "x",
    "y",
    "pz",
    "px",
    "py",
    "cov_z_z",
    "cov_x_x",
    "cov_y_y",
    "cov_pz_pz",
    "cov_px_pz",
    "cov_py_pz",
    "cov_px_px",
    "cov_px_py",
    "cov_py_py",
]


def main(sample: str) -> None:
    needed = ["event", "charge", "particle", "n_sigma_pion", "n_sigma_proton", *VALUES]
    tracks = pl.read_parquet(f"simulated/{sample}_tracks.parquet", columns=needed)
    vertices, particles = (pl.read_parquet(f"simulated/{sample}_{name}.parquet") for name in ("vertices", "particles"))
    points = vertices.select("z", "x", "y").to_numpy(order="c", writable=True)

    def daughters(condition: pl.Expr) -> tuple[pl.DataFrame, Array, Array]:
        chosen = tracks.filter(condition)
        bounds = np.append(np.searchsorted(chosen["event"].to_numpy(), vertices["event"].to_numpy()), len(chosen))
        return chosen.select("event", "particle"), chosen.select(VALUES).to_numpy(order="c", writable=True), bounds

    def parents(ids: pl.DataFrame) -> pl.Series:
        return ids.join(particles, ["event", "particle"], "left", maintain_order="left")["parent"]

    negative_ids, negatives, negative_bounds = daughters((pl.col.charge < 0) & IS_PION)
    counts: dict[str, object] = {"events": len(vertices)}
    for species, (pdg, mass, condition) in SPECIES.items():
        positive_ids, positives, positive_bounds = daughters((pl.col.charge > 0) & condition)
        rows, values, passed = find(positives, positive_bounds, negatives, negative_bounds, points, mass)
        positive, negative = positive_ids[rows[:, 0]], negative_ids[rows[:, 1]]
        decays = particles.filter(pl.col.pdg == pdg, "charged_decay").with_row_index("decay")
        parent = parents(positive)
        table = pl.DataFrame(values, ["mass", *VARIABLES], orient="row").with_columns(
            event=positive["event"], particle=pl.when(parent == parents(negative)).then(parent)
        )
        table = table.join(
            decays.select("event", "particle", "decay"), ["event", "particle"], "left", maintain_order="left"
        )
        table = table.with_columns(label=pl.col.decay.is_not_null(), decay=pl.col.decay.fill_null(0))
        table.write_parquet(OUT / f"{sample}_{species}.parquet", compression="lz4")
        cutflow = dict(zip(CUTS, passed.tolist(), strict=True))
        counts[species] = {"decays": len(decays), "reconstructed": decays["reconstructed"].sum(), "cutflow": cutflow}
    (OUT / f"{sample}_counts.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    main(sys.argv[1])
