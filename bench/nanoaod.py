"""Draws events with NanoAOD's branches, and the other files of the `ttbar` template. The physics is only a likeness.

`python bench/nanoaod.py FOLDER EVENTS` fills FOLDER/data for that template.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

CLUSTER = 20_000
FIRST_RUN, RUNS, BLOCKS = 297_050, 20, 100
LUMINOSITY = 3378.0
# About this part of the data is in the luminosity mask.
CERTIFIED = 0.84


@dataclass(frozen=True)
class Sample:
    # Its part of all the events.
    share: float
    # Mean numbers in an event.
    jets: float
    leptons: float
    # The part of its jets that are b jets.
    b_jets: float
    is_data: bool = False
    xsec: float = 0.0
    # If there are any, each event is drawn as one of these, in proportion to their shares.
    mixture: tuple["Sample", ...] = ()


SIMULATED = {
    "ttbar": Sample(0.4, jets=7, leptons=1.6, b_jets=0.25, xsec=729.84),
    "single_top_t": Sample(0.1, jets=5, leptons=1.2, b_jets=0.2, xsec=59.12),
    "single_top_tw": Sample(0.1, jets=6, leptons=1.4, b_jets=0.15, xsec=75.84),
    "wjets": Sample(0.2, jets=4, leptons=1.2, b_jets=0.03, xsec=15487.2),
}
SAMPLES = SIMULATED | {"data": Sample(0.2, jets=0, leptons=0, b_jets=0, is_data=True, mixture=(*SIMULATED.values(),))}


def collection(counts: np.ndarray, members: dict[str, np.ndarray]) -> ak.Array:
    flat = {name: values.astype("f4") if values.dtype == "f8" else values for name, values in members.items()}
    return ak.unflatten(ak.zip(flat), counts)


def coarse(values: np.ndarray) -> np.ndarray:
    """With 12 bits of mantissa, as NanoAOD keeps."""
    return (values.astype("f4").view("u4") & np.uint32(0xFFFFF800)).view("f4")


def kinematics(counts: np.ndarray, rng: np.random.Generator, least: float, mean: float) -> dict[str, np.ndarray]:
    """In each event, pt falls."""
    total = int(counts.sum())
    pt = least + rng.exponential(mean - least, total)
    order = np.argsort(1e4 * np.repeat(np.arange(len(counts)), counts) - pt, kind="stable")
    return {
        "pt": coarse(pt[order]),
        "eta": coarse(rng.normal(0, 1.4, total)),
        "phi": coarse(rng.uniform(-np.pi, np.pi, total)),
    }


def leptons(counts: np.ndarray, rng: np.random.Generator, mass: float) -> dict[str, np.ndarray]:
    total = int(counts.sum())
    return kinematics(counts, rng, 5, 45) | {
        "mass": np.full(total, mass),
        "charge": rng.choice(np.array([-1, 1], "i4"), total),
        "sip3d": coarse(rng.exponential(1.5, total)),
    }


def events(count: int, rng: np.random.Generator, sample: Sample = SAMPLES["ttbar"], first: int = 0) -> dict[str, Any]:
    """Each collection is one array of records. Events are numbered from `first`."""
    kinds = np.array([[kind.share, kind.jets, kind.leptons, kind.b_jets] for kind in sample.mixture or [sample]])
    _, mean_jets, mean_leptons, b_jets = kinds[rng.choice(len(kinds), count, p=kinds[:, 0] / kinds[:, 0].sum())].T
    jets, muons, electrons = (rng.poisson(mean, count) for mean in (mean_jets, mean_leptons / 2, mean_leptons / 2))
    jet = kinematics(jets, rng, 15, 55)
    is_b = rng.random(jets.sum()) < b_jets.repeat(jets)
    jet["mass"] = coarse(jet["pt"] * rng.uniform(0.08, 0.2, jets.sum()))
    jet["btagDeepFlavB"] = coarse(rng.random(jets.sum()) ** np.where(is_b, 0.3, 25))
    jet["jetId"] = rng.choice(np.array([0, 2, 6], "i4"), jets.sum(), p=[0.03, 0.07, 0.9])
    muon = leptons(muons, rng, 0.1057)
    muon["tightId"] = rng.random(muons.sum()) < 0.85
    muon["pfRelIso04_all"] = coarse(rng.exponential(0.08, muons.sum()))
    electron = leptons(electrons, rng, 0.000511)
    electron["cutBased"] = rng.choice(np.arange(5, dtype="i4"), electrons.sum(), p=[0.1, 0.05, 0.05, 0.1, 0.7])

    numbers = first + np.arange(count, dtype="u8")
    blocks = numbers // 200
    branches = {
        "run": (FIRST_RUN + blocks // BLOCKS % RUNS if sample.is_data else np.ones(count)).astype("u4"),
        "luminosityBlock": (1 + blocks % BLOCKS).astype("u4"),
        "event": numbers,
        "HLT_IsoMu27": (muons > 0) & (rng.random(count) < 0.9),
        "HLT_Ele32_WPTight_Gsf": (electrons > 0) & (rng.random(count) < 0.8),
        "MET_pt": rng.gamma(2, 25, count).astype("f4"),
        "MET_phi": coarse(rng.uniform(-np.pi, np.pi, count)),
        "Jet": collection(jets, jet),
        "Muon": collection(muons, muon),
        "Electron": collection(electrons, electron),
    }
    if not sample.is_data:
        scales = 1 + rng.normal(0.1, 0.03, (count, 1)) * np.linspace(1, -1, 9)
        branches["genWeight"] = np.where(rng.random(count) < 0.1, -300, 300).astype("f4")
        branches["LHEScaleWeight"] = ak.unflatten(coarse(scales.ravel()), np.full(count, 9))
    return branches


def write(
    path: Path, count: int, rng: np.random.Generator, sample: Sample = SAMPLES["ttbar"], first: int = 0, kept: float = 1
) -> None:
    """The trees `Events` and `Runs`. The events are a skim, which has `kept` of the weight in `Runs`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    weight = 0.0
    with uproot.recreate(path) as file:
        for start in range(0, count, CLUSTER):
            branches = events(min(CLUSTER, count - start), rng, sample, first + start)
            if start == 0:
                file.mktree("Events", {name: ak.type(values).content for name, values in branches.items()})
            file["Events"].extend(branches)
            weight += np.sum(branches.get("genWeight", 0), dtype="f8")
        runs = {"run": np.ones(1, "u4")} | ({} if sample.is_data else {"genEventSumw": np.array([weight / kept])})
        file.mktree("Runs", runs)


def write_corrections(folder: Path, rng: np.random.Generator) -> None:
    good = {str(run): [[1, 40], [int(rng.integers(45, 60)), 95]] for run in range(FIRST_RUN, FIRST_RUN + RUNS)}
    (folder / "golden.json").write_text(json.dumps(good))

    eta, pt = np.array([-2.5, -1.5, -0.8, 0, 0.8, 1.5, 2.5]), np.array([10.0, 20, 35, 50, 90, 150, 1000])
    values = np.pad(rng.normal(0.97, 0.02, (6, 6)), 1).ravel()
    variances = np.pad(rng.uniform(0.01, 0.03, (6, 6)) ** 2, 1).ravel()
    axes = [
        uproot.writing.identify.to_TAxis(name, "", 6, edges[0], edges[-1], edges)
        for name, edges in (("xaxis", eta), ("yaxis", pt))
    ]
    with uproot.recreate(folder / "electron_sf.root") as file:
        file["scalefactors_Tight_Electron"] = uproot.writing.identify.to_TH2x(
            None, "", values, 36, 0, 0, 0, 0, 0, 0, 0, variances, *axes
        )

    def category(name: str, content: dict[str, Any]) -> dict[str, Any]:
        items = [{"key": key, "value": value} for key, value in content.items()]
        return {"nodetype": "category", "input": name, "content": items}

    def factor(shift: float) -> dict[str, Any]:
        expression = f"0.97+0.01*log(x/50)+{shift}*(1+x/200)"
        return {"nodetype": "formula", "parser": "TFormula", "expression": expression, "variables": ["pt"]}

    directions = category("direction", {"nominal": factor(0), "up": factor(0.02), "down": factor(-0.02)})
    inputs = {"syst_name": "string", "direction": "string", "pt": "real"}
    correction = {
        "name": "event_systematics",
        "version": 1,
        "inputs": [{"name": name, "type": kind} for name, kind in inputs.items()],
        "output": {"name": "weight", "type": "real"},
        "data": category("syst_name", {"btag_var": directions}),
    }
    (folder / "corrections.json").write_text(json.dumps({"schema_version": 2, "corrections": [correction]}))


def write_ttbar(folder: Path, count: int, rng: np.random.Generator) -> None:
    """Two files of each sample, under data/. The simulated ones predict the data."""
    data = SAMPLES["data"]
    certified = CERTIFIED * count * data.share
    for name, sample in SAMPLES.items():
        each = int(count * sample.share / 2)
        kept = certified * sample.share / (1 - data.share) / (sample.xsec * LUMINOSITY) if sample.xsec else 1
        for number in range(2):
            write(folder / "data" / name / f"{number}.root", each, rng, sample, number * each, kept)
    write_corrections(folder / "data", rng)


if __name__ == "__main__":
    write_ttbar(Path(sys.argv[1]), int(float(sys.argv[2])), np.random.default_rng(0))
