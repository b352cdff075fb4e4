"""The `ttbar` template as a coffea processor, on all cores. Usage: ttbar_coffea.py JET_PT, in the template's folder.

Prints the seconds that processing took, and then a line for each sample, region and variation with its bins.
"""

import os
import sys
import time
from pathlib import Path

import awkward as ak
import correctionlib
import hist
import numpy as np
import uproot
from coffea import processor
from coffea.analysis_tools import Weights
from coffea.lookup_tools.dense_lookup import dense_lookup
from coffea.lumi_tools import LumiMask
from coffea.nanoevents import NanoAODSchema

LUMINOSITY, BTAG = 3378.0, 0.3
CROSS_SECTIONS = {"ttbar": 729.84, "single_top_t": 59.12, "single_top_tw": 75.84, "wjets": 15487.2, "data": 0.0}
# The factors on the jets and on the muons.
SHIFTS = {"jes_up": (1.03, 1), "jes_down": (0.97, 1), "muon_scale_up": (1, 1.01), "muon_scale_down": (1, 0.99)}
Histograms = dict[tuple[str, str, str], hist.Hist[hist.storage.Weight]]


class Ttbar(processor.ProcessorABC):  # type: ignore[misc]
    def __init__(self, jet_pt: float) -> None:
        self.jet_pt = jet_pt
        self.golden = LumiMask("data/golden.json")
        self.btag_sf = correctionlib.CorrectionSet.from_file("data/corrections.json")["event_systematics"]
        stored = uproot.open("data/electron_sf.root")["scalefactors_Tight_Electron"]
        edges = tuple(axis.edges() for axis in stored.axes)
        self.id_sf, self.id_error = dense_lookup(stored.values(), edges), dense_lookup(stored.errors(), edges)

    def weights(self, events: ak.Array, electrons: ak.Array, b_jets: ak.Array, is_varied: bool) -> Weights:
        weights = Weights(len(events))
        if events.metadata["dataset"] == "data":
            return weights
        sf, error = self.id_sf(electrons.eta, electrons.pt), self.id_error(electrons.eta, electrons.pt)
        directions = ["nominal", "up", "down"] if is_varied else ["nominal"]
        weights.add("generator", events.genWeight * events.metadata["norm"])
        weights.add("electron_id", *(ak.prod(sf + shift * error, axis=1) for shift in [0, 1, -1][: len(directions)]))
        weights.add("btag", *(ak.prod(self.btag_sf.evaluate("btag_var", to, b_jets.pt), axis=1) for to in directions))
        if is_varied:
            weights.add("scale", np.ones(len(events)), events.LHEScaleWeight[:, 8], events.LHEScaleWeight[:, 0])
        return weights

    def process(self, events: ak.Array) -> Histograms:
        sample, filled = events.metadata["dataset"], {}
        passes = events.HLT.IsoMu27 | events.HLT.Ele32_WPTight_Gsf
        if sample == "data":
            passes = passes & self.golden(events.run, events.luminosityBlock)
        # Events that no variation lets pass are dropped first.
        events = events[passes & (ak.sum(events.Jet.pt * 1.04 > self.jet_pt, axis=1) >= 4)]
        e = events.Electron
        all_electrons = e[(e.pt > 35) & (abs(e.eta) < 2.1) & (e.cutBased == 4) & (e.sip3d < 4)]
        all_muons = events.Muon[
            (abs(events.Muon.eta) < 2.1) & events.Muon.tightId & (events.Muon.pfRelIso04_all < 0.15)
        ]
        members = {name: events.Jet[name] for name in ("pt", "eta", "phi", "mass", "btagDeepFlavB")}
        all_jets = ak.zip(members, with_name="PtEtaPhiMLorentzVector", behavior=events.behavior)
        all_jets = all_jets[(abs(all_jets.eta) < 2.4) & (events.Jet.jetId >= 2)]

        for shift, (on_jets, on_muons) in ({"nominal": (1, 1)} | ({} if sample == "data" else SHIFTS)).items():
            muons = all_muons[all_muons.pt * on_muons > 30]
            one = ak.num(all_electrons) + ak.num(muons) == 1
            electrons, muons, jets = all_electrons[one], muons[one], all_jets[one]
            eta, phi = (ak.sum(electrons[name], axis=1) + ak.sum(muons[name], axis=1) for name in ("eta", "phi"))
            apart = np.hypot(jets.eta - eta, (jets.phi - phi + np.pi) % (2 * np.pi) - np.pi) > 0.4
            jets = jets[apart & (jets.pt * on_jets > self.jet_pt)]
            four = ak.num(jets) >= 4
            jets = jets[four]
            jets["pt"], jets["mass"] = jets.pt * on_jets, jets.mass * on_jets
            b_jets = jets[jets.btagDeepFlavB > BTAG]
            weights = self.weights(events[one][four], electrons[four], b_jets, shift == "nominal")

            tags = ak.to_numpy(ak.num(b_jets))
            a, b, c = ak.unzip(ak.combinations(jets[tags >= 2], 3))
            trios = (a + b + c)[np.maximum(a.btagDeepFlavB, np.maximum(b.btagDeepFlavB, c.btagDeepFlavB)) > BTAG]
            top = ak.flatten(trios[ak.argmax(trios.pt, axis=1, keepdims=True)])
            regions = {"one_tag": (tags == 1, ak.sum(jets.pt[tags == 1], axis=1)), "two_tags": (tags >= 2, top.mass)}
            for region, (rows, values) in regions.items():
                for name in [None, *weights.variations]:
                    variation = name.replace("Up", "_up").replace("Down", "_down") if name else shift
                    histogram = hist.Hist.new.Regular(25, 50, 550).Weight()
                    histogram.fill(np.clip(ak.to_numpy(values), 51, 549), weight=weights.weight(name)[rows])
                    filled[sample, region, variation] = histogram
        return filled

    def postprocess(self, accumulator: Histograms) -> Histograms:
        return accumulator


def main() -> None:
    fileset = {}
    for sample, xsec in CROSS_SECTIONS.items():
        files = [str(path) for path in Path("data", sample).glob("*.root")]
        total = sum(uproot.open(file)["Runs/genEventSumw"].array()[0] for file in files) if xsec else 1.0
        fileset[sample] = {"files": files, "treename": "Events", "metadata": {"norm": xsec * LUMINOSITY / total}}
    executor = processor.FuturesExecutor(workers=len(os.sched_getaffinity(0)), status=False, compression=None)
    analysis = Ttbar(float(sys.argv[1]))
    start = time.perf_counter()
    filled = processor.Runner(executor, schema=NanoAODSchema, chunksize=200_000)(fileset, processor_instance=analysis)
    print("seconds", time.perf_counter() - start)
    for key, histogram in filled.items():
        print(*key, *histogram.values())


if __name__ == "__main__":
    main()
