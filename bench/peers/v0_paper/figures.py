"""The figures that do not depend on the threshold, and the fit for a peak among false Lambdas."""

import numpy as np
import polars as pl
from iminuit import Minuit

from .common import OUT, Array
from .drawing import RANGES, frame, histograms, svg

LOW, HIGH = 1.09, 1.15


def purity_against_yield(species: str) -> str:
    axes = frame(xlabel="Yield", ylabel="Purity", ylim=(0.8, 1), title=species)
    curves, points = (pl.read_csv(OUT / name).filter(species=species) for name in ("curves.csv", "table1.csv"))
    for (method,), curve in curves.group_by("method", maintain_order=True):
        axes.plot(curve["yield"], curve["purity"], label=method)
    for row in points.filter(threshold=0).iter_rows(named=True):
        axes.errorbar(row["yield"], row["purity"], row["purity_error"], row["yield_error"], "s", label=row["method"])
    text = svg(axes)
    if species == "lambda":
        axes.figure.savefig(OUT / "purity_yield.png", dpi=288)  # type: ignore[union-attr]
    return text


def false_peak(masses: Array, true_masses: Array) -> str:
    low, mean, high = np.quantile(true_masses, [0.1587, 0.5, 0.8413])
    masses = masses[(masses >= LOW) & (masses <= HIGH)].astype(float)

    def density(x: Array, signal: float, background: float, c1: float, c2: float) -> Array:
        u, sigma = (2 * x - LOW - HIGH) / (HIGH - LOW), (high - low) / 2
        peak = np.exp(-0.5 * ((x - mean) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
        return signal * peak + background / (HIGH - LOW) * (1 + c1 * u + c2 * (1.5 * u * u - 0.5))

    def cost(p: Array) -> float:
        return 2 * (p[0] + p[1] - np.log(np.maximum(density(masses, *p), 1e-300)).sum())

    fit = Minuit(cost, [0, len(masses), 0, 0]).migrad().hesse()
    pl.DataFrame({"signal": [fit.values[0]], "signal_error": [fit.errors[0]]}).write_csv(OUT / "false_peak.csv")
    axes, (counts, edges), x = (
        frame(xlabel="Mass [GeV]"),
        np.histogram(masses, 30, (LOW, HIGH)),
        np.linspace(LOW, HIGH, 400),
    )
    axes.errorbar(0.5 * (edges[1:] + edges[:-1]), counts, np.sqrt(counts), fmt="k.", label="Data")
    axes.plot(x, density(x, *fit.values) * (edges[1] - edges[0]), label="Fit")
    return svg(axes)


def main() -> None:
    scored, network = pl.read_parquet(OUT / "scored.parquet"), np.load(OUT / "network_lambda.npz")
    classes = {"true": scored.filter("label"), "false": scored.filter(~pl.col.label)}
    figures = [purity_against_yield(species) for species in ("lambda", "k0s")]
    for name, ends in [*((name, (0.0, float(end))) for name, end in RANGES.items()), ("score", (-1.5, 1.5))]:
        samples = {label: table[name].to_numpy() for label, table in classes.items()}
        figures.append(histograms(samples, 40, ends, density=name != "score", xlabel=name, yscale="log"))
    for rows in (network["label"], ~network["label"]):
        outputs = {f"after {cycle}": output[rows] for cycle, output in zip((1, 3, 10), network["outputs"], strict=True)}
        figures.append(histograms(outputs, 60, (-1.5, 1.5), xlabel="Network output", yscale="log"))

    seeds, axes = pl.read_csv(OUT / "seeds.csv"), frame(ylabel="Yield")
    axes.plot(seeds["change"].to_list(), seeds["yield"], "o", label="seeds")
    axes.tick_params("x", rotation=30)
    liked = classes["false"].filter(pl.col.score > -0.5)["mass"].to_numpy()
    masses = {"after the loose cuts": classes["false"]["mass"].to_numpy(), "output above -0.5": liked}
    figures += [svg(axes), histograms(masses, 28, (1.08, 1.36), density=True, xlabel="Mass [GeV]")]
    figures.append(false_peak(liked, classes["true"]["mass"].to_numpy()))
    (OUT / "figures.html").write_text("\n".join(figures))


if __name__ == "__main__":
    main()
