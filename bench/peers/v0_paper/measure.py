"""The tables: each method's purity and yield on the test sample, and the networks' gain over cuts."""

import json

import numpy as np
import polars as pl

from .common import OUT, Array, Sample, counts, load, scan, working_point

LADDER = [0.5, 0.6, 0.7, 0.8, 0.9, 0.95]


def found(sample: Sample, passes: Array) -> Array:
    return np.unique(sample.decay[passes & sample.label])


def measured(sample: Sample, passes: Array) -> dict[str, float]:
    count = max(passes.sum(), 1)
    purity, share = (passes & sample.label).sum() / count, len(found(sample, passes)) / sample.decays
    errors = np.sqrt([purity * (1 - purity) / count, share * (1 - share) / sample.decays])
    return {"purity": purity, "purity_error": errors[0], "yield": share, "yield_error": errors[1]}


def gain(sample: Sample, passes: Array, baseline: Array) -> dict[str, float]:
    """The error is paired: only the decays that one of the two finds count."""
    ours, theirs = found(sample, passes), found(sample, baseline)
    ratio = len(ours) / len(theirs)
    return measured(sample, passes) | {
        "gain": ratio,
        "gain_error": np.sqrt(ratio * len(np.setxor1d(ours, theirs))) / len(theirs),
    }


def main() -> None:
    table1, gains, curves = [], [], []
    for species in ("lambda", "k0s"):
        tune, test = load("tune", species), load("test", species)
        tuned = json.loads((OUT / f"cuts_{species}.json").read_text())
        signed = test.x * np.array(tuned["signs"], np.float32)
        cuts = {name: (signed >= values).all(axis=1) for name, values in tuned["cuts"].items()}
        row = {"species": species, "tuned": True, "threshold": 0.0}
        table1 += [row | {"method": name} | measured(test, passes) for name, passes in cuts.items()]
        for method in ("modern", "network"):
            scores = np.load(OUT / f"{method}_{species}.npz")
            score, threshold = scores["test"], float(working_point(tune, scores["tune"])[0])
            table1.append(row | {"method": method, "threshold": threshold} | measured(test, score >= threshold))
            curve = pl.DataFrame(scan(test, score), ["threshold", "purity", "yield"], orient="col").gather_every(5)
            curves.append(curve.cast(pl.Float64).with_columns(species=pl.lit(species), method=pl.lit(method)))
            for over, baseline in cuts.items():
                matched = working_point(test, score, measured(test, baseline)["purity"])[0]
                gains.append(
                    {"species": species, "method": method, "over": over} | gain(test, score >= matched, baseline)
                )
        for rung in LADDER:
            table1.append(
                row | {"method": "network", "tuned": False, "threshold": rung} | measured(test, score >= rung)
            )
        if species == "lambda":
            scored = pl.read_parquet(OUT / "test_lambda.parquet").with_columns(
                score=score, traditional=cuts["traditional"]
            )
            scored.write_parquet(OUT / "scored.parquet", compression="lz4")

    samples = []
    for name in ("train", "tune", "test", "data", "no_deuterons"):
        label = pl.read_parquet(
            [OUT / f"{name}_{species}.parquet" for species in ("lambda", "k0s")], columns=["label"]
        )["label"]
        samples.append(
            {"sample": name, "events": counts(name)["events"], "true_v0s": label.sum(), "false_v0s": (~label).sum()}
        )
    for name, rows in {"table1": table1, "gains": gains, "samples": samples}.items():
        pl.DataFrame(rows).write_csv(OUT / f"{name}.csv")
    pl.concat(curves).write_csv(OUT / "curves.csv")


if __name__ == "__main__":
    main()
