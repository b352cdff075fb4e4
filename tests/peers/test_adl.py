"""The `adl` template against the same queries in Awkward Array and Vector, bin by bin."""

import sys
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
import vector

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.append(str(REPOSITORY / "bench"))
import nanoaod

TEMPLATE = (REPOSITORY / "pipelines" / "adl.yaml").read_text()
MEMBERS = {"Jet": "btagDeepFlavB", "Muon": "charge", "Electron": "charge"}
BRANCHES = ["MET_pt", "MET_phi"] + [
    f"{name}_{member}" for name, other in MEMBERS.items() for member in ("pt", "eta", "phi", "mass", other)
]


def queries(events):
    def objects(name, other):
        members = {member: events[f"{name}_{member}"] for member in ("pt", "eta", "phi", "mass")}
        members |= {"other": events[f"{name}_{other}"], "is_muon": name == "Muon"}
        return ak.zip(members, with_name="Momentum4D", behavior=vector.backends.awkward.behavior)

    jets, muons, electrons = (objects(*item) for item in MEMBERS.items())
    met = events.MET_pt
    found = {"q1": met, "q2": ak.flatten(jets.pt), "q3": ak.flatten(jets.pt[abs(jets.eta) < 1])}
    found["q4"] = met[ak.sum(jets.pt > 40, axis=1) >= 2]

    one, other = ak.unzip(ak.combinations(muons, 2))
    mass = (one + other).mass
    found["q5"] = met[ak.any((one.other != other.other) & (mass > 60) & (mass < 120), axis=1)]

    a, b, c = ak.unzip(ak.combinations(jets[ak.num(jets) >= 3], 3))
    total = a.to_xyzt() + b.to_xyzt() + c.to_xyzt()
    best = ak.argmin(abs(total.mass - 172.5), axis=1, keepdims=True)
    found["q6_pt"] = ak.flatten(total.pt[best])
    found["q6_btag"] = ak.flatten(np.maximum(a.other, np.maximum(b.other, c.other))[best])

    leptons = ak.concatenate([muons, electrons], axis=1)
    jet, lepton = ak.unzip(ak.cartesian([jets, leptons[leptons.pt > 10]], nested=True))
    found["q7"] = ak.sum(jets.pt[(jets.pt > 30) & ~ak.any(jet.deltaR(lepton) < 0.4, axis=2)], axis=1)

    pairs = ak.argcombinations(leptons, 2, fields=["i", "j"])
    one, other = leptons[pairs.i], leptons[pairs.j]
    is_candidate = (one.other != other.other) & (one.is_muon == other.is_muon)
    distance = abs((one + other).mass - 91.2)[is_candidate]
    passes = (ak.num(leptons) >= 3) & (ak.num(distance) > 0)
    z = ak.firsts(pairs[is_candidate][ak.argmin(distance, axis=1, keepdims=True)])[passes]
    leptons = leptons[passes]
    rest = leptons[(ak.local_index(leptons) != z.i) & (ak.local_index(leptons) != z.j)]
    third = ak.firsts(rest[ak.argmax(rest.pt, axis=1, keepdims=True)])
    found["q8"] = np.sqrt(2 * third.pt * met[passes] * (1 - np.cos(third.phi - events.MET_phi[passes])))
    return found


def assert_equal_bins(results, files):
    events = ak.concatenate([uproot.open(file)["Events"].arrays(BRANCHES) for file in files])
    with uproot.open(results / "adl.root") as ours:
        for name, values in queries(ak.values_astype(events, "f8")).items():
            high = 1 if name == "q6_btag" else 200
            expected = np.histogram(np.clip(ak.to_numpy(values), 0, high), np.arange(101) * high / 100)[0]
            assert expected.sum() > 10, name
            np.testing.assert_array_equal(ours[name].values(), expected, name)


def test_on_real_files_of_four_versions_and_an_empty_one(run, data):
    files = sorted((data / "lhc").glob("nano*.root"))
    assert len(files) == 5
    assert_equal_bins(run(TEMPLATE, "-S", f"path={data}/lhc/nano*.root"), files)


def test_on_drawn_files_that_cross_parts_and_the_cache_holds_no_combinations(run, tmp_path):
    rng = np.random.default_rng(1)
    files = [tmp_path / "data" / name for name in ("many.root", "crowded.root")]
    nanoaod.write(files[0], 140_000, rng, nanoaod.SAMPLES["data"])
    nanoaod.write(files[1], 500, rng, nanoaod.Sample(1, jets=20, leptons=8, b_jets=0.2, is_data=True), first=10**6)
    assert_equal_bins(run(TEMPLATE), files)

    # Once a pipeline has run, it keeps decoded columns too.
    run(TEMPLATE.replace("172.5", "173"))
    read = sum(uproot.open(file)["Events"].arrays(BRANCHES).nbytes for file in files)
    assert sum(file.stat().st_size for file in (tmp_path / ".cutflow").rglob("*") if file.is_file()) < read
