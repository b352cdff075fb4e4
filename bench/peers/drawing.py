"""The figures in matplotlib, at cutflow's size. They are drawn without pyplot, and with fixed margins."""

from pathlib import Path

import boost_histogram as bh
import numpy as np
import numpy.typing as npt
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

Floats = npt.NDArray[np.float64]
INCHES, DOTS_PER_INCH = (5, 3.75), 288


def frame(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(INCHES, DOTS_PER_INCH)
    axes = figure.add_axes((0.16, 0.14, 0.8, 0.8), xlabel=x_label, ylabel=y_label)
    axes.minorticks_on()
    return figure, axes


def histogram(values: Floats, file: Path) -> Floats:
    counts, edges = np.histogram(values, 50, (-4, 4))
    figure, axes = frame("$p_T$ [GeV]", "Entries / 0.16 GeV")
    axes.errorbar(0.5 * (edges[:-1] + edges[1:]), counts, np.sqrt(counts), fmt="k.")
    figure.savefig(file)
    return counts


def dots(source: Path, file: Path) -> None:
    table, (figure, axes) = pl.read_parquet(source), frame("x", "y")
    axes.plot(table["x"].to_numpy(), table["y"].to_numpy(), ".", markersize=3.3, markeredgewidth=0)
    axes.set(xlim=(-5, 5), ylim=(-5, 5))
    figure.savefig(file)


def colours(source: Path, file: Path) -> None:
    table, (figure, axes) = pl.read_parquet(source), frame("x", "y")
    side = bh.axis.Regular(100, -5, 5)
    counts = bh.Histogram(side, side).fill(table["x"].to_numpy(), table["y"].to_numpy(), threads=2)
    figure.colorbar(axes.pcolormesh(side.edges, side.edges, counts.values().T, norm=LogNorm()), label="Entries")
    figure.savefig(file)
