"""The `ttbar` template against the same analysis in awkward, bin by bin, and its model in pyhf."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import awkward as ak
import correctionlib
import numpy as np
import polars as pl
import pyhf
import pytest
import uproot

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.append(str(REPOSITORY / "bench"))
import nanoaod

TEMPLATE = REPOSITORY / "pipelines" / "ttbar.yaml"
LUMINOSITY, BTAG, EDGES = 3378.0, 0.3, np.linspace(50, 550, 26)
SAMPLES = {
    "ttbar": ("ttbar", 729.84),
    "single_top_t": ("single_top", 59.12),
    "single_top_tw": ("single_top", 75.84),
    "wjets": ("wjets", 15487.2),
    "data": ("data", None),
}
REGIONS = ["one_tag", "two_tags"]
SYSTEMATICS = ["jes", "muon_scale", "electron_id", "btag", "scale"]
VARIATIONS = ["nominal", *(f"{name}_{side}" for name in SYSTEMATICS for side in ("up", "down"))]
RATES = {"luminosity": dict.fromkeys(["ttbar", "single_top", "wjets"], 1.03), "wjets_xsec": {"wjets": 1.3}}
TRIGGERS = ["HLT_IsoMu27", "HLT_Ele32_WPTight_Gsf"]
MEMBERS = {
    "Jet": ["pt", "eta", "phi", "mass", "jetId", "btagDeepFlavB"],
    "Muon": ["pt", "eta", "phi", "tightId", "pfRelIso04_all"],
    "Electron": ["pt", "eta", "phi", "cutBased", "sip3d"],
}


def load(path, default_trigger):
    """The events of a file that pass the trigger, in doubles."""
    tree = uproot.open(path)["Events"]

    def doubles(name):
        return ak.values_astype(tree[name].array(), "f8")

    events = {name: ak.zip({key: doubles(f"{name}_{key}") for key in members}) for name, members in MEMBERS.items()}
    events |= {
        name: doubles(name) for name in ("genWeight", "LHEScaleWeight", "run", "luminosityBlock") if name in tree
    }
    fired = [
        tree[name].array(library="np") if name in tree else np.full(tree.num_entries, default_trigger)
        for name in TRIGGERS
    ]
    return ak.zip(events, depth_limit=1)[np.any(fired, axis=0)]


def select(events, on_jets, on_muons):
    electrons, muons, jets = events.Electron, events.Muon, events.Jet
    electrons = electrons[
        (electrons.pt > 35) & (abs(electrons.eta) < 2.1) & (electrons.cutBased == 4) & (electrons.sip3d < 4)
    ]
    muons = muons[
        (on_muons * muons.pt > 30) & (abs(muons.eta) < 2.1) & (muons.tightId == 1) & (muons.pfRelIso04_all < 0.15)
    ]
    jets["pt"], jets["mass"] = on_jets * jets.pt, on_jets * jets.mass
    # With one lepton, these sums are its direction.
    eta, phi = (ak.sum(electrons[name], axis=1) + ak.sum(muons[name], axis=1) for name in ("eta", "phi"))
    distance = np.hypot(jets.eta - eta, (jets.phi - phi + np.pi) % (2 * np.pi) - np.pi)
    jets = jets[(jets.pt > 30) & (abs(jets.eta) < 2.4) & (jets.jetId >= 2) & (distance > 0.4)]
    passes = (ak.num(electrons) + ak.num(muons) == 1) & (ak.num(jets) >= 4)
    return events[passes], electrons[passes], jets[passes]


def top_mass(jets):
    px, py, pz = jets.pt * np.cos(jets.phi), jets.pt * np.sin(jets.phi), jets.pt * np.sinh(jets.eta)
    energy = np.sqrt(px**2 + py**2 + pz**2 + jets.mass**2)
    px, py, pz, energy, tags = (
        sum(ak.unzip(ak.combinations(x, 3))) for x in (px, py, pz, energy, 1 * (jets.btagDeepFlavB > BTAG))
    )
    best = ak.argmax(ak.where(tags > 0, px**2 + py**2, -1), axis=1, keepdims=True)
    return ak.flatten(np.sqrt(energy**2 - px**2 - py**2 - pz**2)[best])


def weight_of(data, variation, events, electrons, b_jets):
    name, _, side = variation.rpartition("_")
    stored = uproot.open(data / "electron_sf.root")["scalefactors_Tight_Electron"]
    table = stored.values().astype("f8") + (name == "electron_id") * (
        1 if side == "up" else -1
    ) * stored.errors().astype("f8")
    bins = [
        np.digitize(ak.flatten(electrons[key]), axis.edges()[1:-1])
        for key, axis in zip(("eta", "pt"), stored.axes, strict=True)
    ]
    weight = events.genWeight * ak.prod(ak.unflatten(table[tuple(bins)], ak.num(electrons)), axis=1)
    correction = correctionlib.CorrectionSet.from_file(str(data / "corrections.json"))["event_systematics"]
    factors = correction.evaluate("btag_var", side if name == "btag" else "nominal", ak.to_numpy(ak.flatten(b_jets.pt)))
    weight = weight * ak.prod(ak.unflatten(factors, ak.num(b_jets)), axis=1)
    return weight * events.LHEScaleWeight[:, 8 if side == "up" else 0] if name == "scale" else weight


def analyse(data, sum_of_weights, default_trigger=False):
    """For each region, process and variation, the sums of the weights and of their squares."""
    mask = json.loads((data / "golden.json").read_text())
    filled = defaultdict(lambda: np.zeros((2, len(EDGES) - 1)))
    shifts = {"jes_up": (1.03, 1), "jes_down": (0.97, 1), "muon_scale_up": (1, 1.01), "muon_scale_down": (1, 0.99)}
    for sample, (process, xsec) in SAMPLES.items():
        files = sorted((data / sample).glob("*.root"))
        all_events = ak.concatenate([load(file, default_trigger) for file in files])
        if xsec is None:
            blocks = zip(all_events.run.to_list(), all_events.luminosityBlock.to_list(), strict=True)
            all_events = all_events[
                [any(a <= block <= b for a, b in mask.get(str(int(run)), [])) for run, block in blocks]
            ]
        selections = {}
        for variation in VARIATIONS if xsec else ["nominal"]:
            shift = shifts.get(variation, (1, 1))
            if shift not in selections:
                events, electrons, jets = select(all_events, *shift)
                b_jets = jets[jets.btagDeepFlavB > BTAG]
                one, two = ak.num(b_jets) == 1, ak.num(b_jets) >= 2
                regions = [(one, ak.sum(jets.pt[one], axis=1)), (two, top_mass(jets[two]))]
                selections[shift] = (events, electrons, b_jets), regions
            objects, regions = selections[shift]
            weight = np.ones(len(objects[0]))
            if xsec:
                weight = ak.to_numpy(weight_of(data, variation, *objects)) * xsec * LUMINOSITY / sum_of_weights(files)
            for region, (rows, values) in zip(REGIONS, regions, strict=True):
                bins = np.digitize(ak.to_numpy(values), EDGES[1:-1])
                filled[region, process, variation] += [
                    np.bincount(bins, weight[rows] ** power, len(EDGES) - 1) for power in (1, 2)
                ]
    return filled


def run_template(run, more=""):
    return run(f"""
include: [{TEMPLATE}]
publish: {{observed.parquet: observed@*, bins.parquet: model.bins, shifts.parquet: model.shifts}}
{more}""")


def assert_same_bins(results, expected):
    table = pl.read_parquet(results / "observed.parquet")
    sums = table.group_by("region", "process", "variation", "low").agg(
        pl.sum("count"), (pl.col("count_error") ** 2).sum()
    )
    found = sums.sort("low").partition_by("region", "process", "variation", as_dict=True)
    assert set(found) == set(expected)
    for key, bins in found.items():
        scale = expected[key].max(axis=1, keepdims=True) + 1e-300
        ours = bins.select("count", "count_error").to_numpy().T
        np.testing.assert_allclose(ours / scale, expected[key] / scale, rtol=0, atol=1e-10, err_msg=str(key))


def total_at(expected, region, systematic, side):
    """The sum of the processes, with one uncertainty moved to one side."""
    total = 0
    for process in RATES["luminosity"]:
        variation = f"{systematic}_{side}" if systematic in SYSTEMATICS else "nominal"
        factor = RATES.get(systematic, {}).get(process, 1.0) ** (1 if side == "up" else -1)
        total = total + factor * expected[region, process, variation][0]
    return total


def sum_in_runs(files):
    return sum(uproot.open(file)["Runs/genEventSumw"].array()[0] for file in files)


def test_the_template_is_short():
    assert len(TEMPLATE.read_text().splitlines()) < 80


def test_drawn_events(run, tmp_path):
    rng, data = np.random.default_rng(0), tmp_path / "data"
    nanoaod.write_ttbar(tmp_path, 40_000, rng)
    # A part has 65,536 rows.
    nanoaod.write(data / "ttbar" / "2.root", 70_000, rng, first=10**6)
    results, expected = run_template(run), analyse(data, sum_in_runs)
    assert all(sums[1].sum() > 0 for (_, process, _), sums in expected.items() if process != "wjets")
    assert_same_bins(results, expected)

    yields, bins = pl.read_csv(results / "yields.csv"), pl.read_parquet(results / "bins.parquet")
    for region in REGIONS:
        nominal = total_at(expected, region, None, "up")
        changes = np.array(
            [
                [total_at(expected, region, name, side) - nominal for side in ("up", "down")]
                for name in [*SYSTEMATICS, *RATES]
            ]
        )
        variance = sum(expected[region, process, "nominal"][1] for process in RATES["luminosity"])
        own = bins.filter(region=region)
        np.testing.assert_allclose(own["data"], expected[region, "data", "nominal"][0])
        np.testing.assert_allclose(
            own["total_high"], nominal + np.sqrt(variance + (changes.max(axis=1).clip(0) ** 2).sum(axis=0))
        )
        np.testing.assert_allclose(
            own["total_low"], nominal - np.sqrt(variance + (changes.min(axis=1).clip(None, 0) ** 2).sum(axis=0))
        )
        total = yields.filter(region=region, process="total").row(0, named=True)
        assert total["yield"] == pytest.approx(nominal.sum())
        assert total["yield_error"] == pytest.approx(np.sqrt(variance.sum()))
        assert total["systematic_up"] == pytest.approx(np.linalg.norm(changes.sum(axis=2).max(axis=1).clip(0)))

    # A likelihood has no negative bins.
    clipped = defaultdict(lambda: np.zeros((2, 25)), {key: sums.clip(0) for key, sums in expected.items()})
    shapes = uproot.open(results / "shapes.root")
    for region in REGIONS:
        np.testing.assert_allclose(shapes[f"{region}/data_obs"].values(), expected[region, "data", "nominal"][0])
        np.testing.assert_allclose(
            shapes[f"{region}/single_top"].variances(), expected[region, "single_top", "nominal"][1]
        )
        np.testing.assert_allclose(shapes[f"{region}/ttbar_jesDown"].values(), clipped[region, "ttbar", "jes_down"][0])

    workspace = pyhf.Workspace(json.loads((results / "workspace.json").read_text()))
    model = workspace.model()
    assert workspace.data(model, include_auxdata=False) == [
        n for region in REGIONS for n in expected[region, "data", "nominal"][0]
    ]
    for name in [*SYSTEMATICS, *RATES]:
        for side, pull in (("up", 1), ("down", -1)):
            parameters = np.array(model.config.suggested_init())
            parameters[model.config.par_slice(name)] = pull
            theirs = np.concatenate([total_at(clipped, region, name, side) for region in REGIONS])
            np.testing.assert_allclose(model.expected_actualdata(parameters), theirs, rtol=1e-5, err_msg=name)


def test_real_files(run, tmp_path, data):
    """Four versions of NanoAOD, of which some lack the triggers and the tree `Runs`, and one is empty."""
    names = {
        "ttbar/2015.root": "nanoAOD_2015_CMS_Open_Data_ttbar.root",
        "ttbar/v12.root": "nano_tt_v12.root",
        "single_top_t/v12.root": "nano_tt_v12.root",
        "single_top_tw/dy.root": "nano_dy.root",
        "wjets/dy.root": "nano_dy.root",
        "wjets/empty.root": "nano_dy_empty.root",
        "data/dimuon.root": "nano_dimuon.root",
        "electron_sf.root": "testSF2d.histo.root",
        "corrections.json": "corrections.json",
    }
    for link, name in names.items():
        (tmp_path / "data" / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / link).symlink_to(data / "lhc" / name)
    # The real mask is of another year than the real data.
    (tmp_path / "data" / "golden.json").write_text('{"315267": [[200, 210]]}')
    defaults = {"sum_of_weights": 1e6} | dict.fromkeys(TRIGGERS, True)
    results = run_template(run, f"stages: {{events: {{with: {{totals: null, defaults: {json.dumps(defaults)}}}}}}}")
    expected = analyse(tmp_path / "data", lambda _: 1e6, default_trigger=True)
    assert all(np.count_nonzero(expected[region, "ttbar", "nominal"][0]) > 3 for region in REGIONS)
    assert_same_bins(results, expected)
    pyhf.Workspace(json.loads((results / "workspace.json").read_text())).model()
