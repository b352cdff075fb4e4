"""The Lambda peak under the network's threshold and under the traditional cuts."""

import sys

import polars as pl

from .common import OUT
from .drawing import RANGES, histograms


def main(threshold: float) -> None:
    scored = pl.read_parquet(OUT / "scored.parquet")
    selected = {"traditional": scored.filter("traditional"), "network": scored.filter(pl.col.score >= threshold)}
    in_peak = {name: table.filter(pl.col.mass.is_between(1.112, 1.120)) for name, table in selected.items()}
    pl.DataFrame({name: [len(table)] for name, table in in_peak.items()}).write_csv(OUT / "peak_counts.csv")
    masses = {name: table["mass"].to_numpy() for name, table in selected.items()}
    figures = [histograms(masses, 70, (1.09, 1.16), xlabel="Mass [GeV]", yscale="log")]
    for variable, end in RANGES.items():
        samples = {name: table[variable].to_numpy() for name, table in in_peak.items()}
        figures.append(histograms(samples, 20, (0, end), xlabel=variable))
    (OUT / "peak.html").write_text("\n".join(figures))


if __name__ == "__main__":
    main(float(sys.argv[1]))
