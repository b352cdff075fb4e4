"""The figures in matplotlib, at cutflow's size. They are drawn without pyplot, and with fixed margins."""

from pathlib import Path

import boost_histogram as bh
import mplhep
import numpy as np
import numpy.typing as npt
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

Floats = npt.NDArray[np.float64]
PROCESSES = ("top", "wjets", "diboson")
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


def stack(rows: pl.DataFrame, file: Path) -> Floats:
    edges = np.linspace(0, 300, 31)
    *parts, data = (np.histogram(rows.filter(process=name)["mass"], edges)[0] for name in (*PROCESSES, "data"))
    total: Floats = np.sum(parts, axis=0, dtype=np.float64)
    divisor = np.where(total > 0, total, np.nan)
    figure = Figure((5, 4.5))
    main, strip = figure.subplots(2, sharex=True, height_ratios=(3.5, 1))
    mplhep.histplot(parts, edges, stack=True, histtype="fill", label=PROCESSES, ax=main)
    mplhep.histplot(data, edges, histtype="errorbar", color="black", label="Data", ax=main)
    mplhep.histplot(data / divisor, edges, yerr=np.sqrt(data) / divisor, histtype="errorbar", color="black", ax=strip)
    for axes, unit in ((main, 1), (strip, divisor)):
        low, high = (total - np.sqrt(total)) / unit, (total + np.sqrt(total)) / unit
        axes.stairs(np.nan_to_num(high), edges, baseline=np.nan_to_num(low), hatch="///", lw=0, label="Uncertainty")
    main.legend(loc="upper right")
    main.set(ylabel="Entries / 10 GeV")
    strip.set(ylim=(0.5, 1.5), xlabel="$m$ [GeV]", ylabel="Data / total")
    mplhep.cms.label("Preliminary", data=True, lumi=138, com=13, ax=main)
    figure.savefig(file)
    return total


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
