"""What ROOT itself makes of histograms. It runs on the Python that lies beside `root`.

`make FILE…` fills each file with one of every class. `dump FILE…` prints each file's histograms as a line of JSON.
"""

import itertools
import json
import sys
from array import array

import ROOT

ROOT.TH1.AddDirectory(False)
EDGES = array("d", [-2, -0.5, 0, 0.1, 2])
STATISTICS = ["kFCP", "kFNormal", "kFWilson", "kFAC", "kBJeffrey", "kBUniform"]


def binned(random):
    def fill(histogram, values, weighted):
        for _ in range(40):
            weight = [random.Uniform(0.2, 3)] if weighted else []
            histogram.Fill(*[random.Gaus(0, 1.3) for _ in range(values)], *weight)
        return histogram

    for axes, letter in itertools.product([1, 2, 3], "CSILFD"):
        bins = [4, EDGES] * axes if letter in "SD" else [3, -1, 2, 2, -1.5, 1, 4, -2, 2][: 3 * axes]
        yield fill(getattr(ROOT, f"TH{axes}{letter}")(f"h{axes}{letter}", "Title;a;b", *bins), axes, letter in "FD")
    for option, weighted in itertools.product(["", "s", "i", "g"], [False, True]):
        yield fill(ROOT.TProfile(f"profile{option}{weighted}", "", 9, -3, 3, option), 2, weighted)
    yield fill(ROOT.TProfile2D("profile2", "", 4, EDGES, 2, -1, 1), 3, True)
    yield fill(ROOT.TProfile3D("profile3", "", 2, -1, 1, 2, -1, 1, 3, -1, 1), 4, False)


def others(random):
    bins, lows, highs = array("i", [3, 2, 4, 2]), array("d", [-1] * 4), array("d", [2] * 4)
    for name in ["THnSparseD", "THnSparseF", "THnSparseI", "THnSparseS", "THnSparseC", "THnSparseL", "THnD", "THnS"]:
        histogram = getattr(ROOT, name)(name, "", 4, bins, lows, highs, *[16] * ("Sparse" in name))
        if name[-1] in "DF":
            histogram.Sumw2()
        for _ in range(100):
            histogram.Fill(array("d", [random.Gaus(0.5, 1) for _ in bins]), 2)
        yield histogram
    for statistic, weighted, axes in itertools.product(STATISTICS, [False, True], [1, 2]):
        efficiency = ROOT.TEfficiency(f"eff{statistic}{weighted}{axes}", "", *[5, -2, 2] * axes)
        efficiency.SetStatisticOption(getattr(ROOT.TEfficiency, statistic))
        efficiency.SetConfidenceLevel(0.9 if axes == 2 else 0.6827)
        efficiency.SetUseWeightedEvents(weighted)
        for _ in range(60):
            at = [random.Gaus() for _ in range(axes)]
            passed = random.Uniform(-1, 1) < at[0]
            if weighted:
                efficiency.FillWeighted(passed, random.Uniform(0.5, 2), *at)
            else:
                efficiency.Fill(passed, *at)
        yield efficiency
    for name, arrays in [("TGraph", 2), ("TGraphErrors", 4), ("TGraphAsymmErrors", 6)]:
        graph = getattr(ROOT, name)(3, *[array("d", [random.Rndm() for _ in range(3)]) for _ in range(arrays)])
        graph.SetName(name)
        yield graph


def make(paths):
    for seed, path in enumerate(paths, 1):
        random = ROOT.TRandom3(seed)
        with ROOT.TFile(path, "RECREATE", "", [101, 404, 505, 201][seed % 4]) as file:
            folder, listed, objects = file.mkdir("task"), ROOT.TList(), list(binned(random))
            for histogram in objects:
                listed.Add(histogram)
            folder.WriteTObject(listed, "list", "SingleKey")
            for other in others(random):
                folder.WriteTObject(other)
            listed.Clear("nodelete")


def axis_of(axis):
    bins = range(1, axis.GetNbins() + 1)
    return {
        "edges": [axis.GetBinLowEdge(i) for i in bins] + [axis.GetBinUpEdge(bins[-1])],
        "labels": [axis.GetBinLabel(i) for i in bins] if axis.GetLabels() else [],
        "title": axis.GetTitle(),
    }


def describe(found):
    """Its columns list every bin with the flow, the last axis fastest."""
    if found.InheritsFrom("TGraph"):
        points = range(found.GetN())
        getters = {"x": found.GetPointX, "y": found.GetPointY}
        if found.InheritsFrom("TGraphErrors"):
            getters |= {"x_error": found.GetErrorX, "y_error": found.GetErrorY}
        if found.InheritsFrom("TGraphAsymmErrors"):
            getters["x_low"] = lambda i: found.GetPointX(i) - found.GetErrorXlow(i)
            getters["x_high"] = lambda i: found.GetPointX(i) + found.GetErrorXhigh(i)
            getters["y_low"] = lambda i: found.GetPointY(i) - found.GetErrorYlow(i)
            getters["y_high"] = lambda i: found.GetPointY(i) + found.GetErrorYhigh(i)
        return {"axes": [], "columns": {name: [get(i) for i in points] for name, get in getters.items()}}
    counts = found.GetTotalHistogram() if found.InheritsFrom("TEfficiency") else found
    if found.InheritsFrom("THnBase"):
        axes = [found.GetAxis(i) for i in range(found.GetNdimensions())]
    else:
        axes = [counts.GetXaxis(), counts.GetYaxis(), counts.GetZaxis()][: counts.GetDimension()]
    places = itertools.product(*[range(axis.GetNbins() + 2) for axis in axes])
    cells = [array("i", at) if found.InheritsFrom("THnBase") else counts.GetBin(*at) for at in places]
    if found.InheritsFrom("TEfficiency"):
        # A TEfficiency that has been read uses its stored choice of interval only once that is set again.
        found.SetStatisticOption(found.GetStatisticOption())
        getters = {
            "efficiency": found.GetEfficiency,
            "efficiency_low": lambda i: found.GetEfficiency(i) - found.GetEfficiencyErrorLow(i),
            "efficiency_high": lambda i: found.GetEfficiency(i) + found.GetEfficiencyErrorUp(i),
        }
    else:
        name = "mean" if found.ClassName().startswith("TProfile") else "count"
        getters = {name: found.GetBinContent, f"{name}_error": found.GetBinError}
    return {
        "class": found.ClassName(),
        "title": found.GetTitle(),
        "entries": counts.GetEntries(),
        "axes": [axis_of(axis) for axis in axes],
        "columns": {name: [get(cell) for cell in cells] for name, get in getters.items()},
    }


def walk(found, path):
    if found.InheritsFrom("TDirectory"):
        for name in dict.fromkeys(key.GetName() for key in found.GetListOfKeys()):
            key = found.GetKey(name)
            known = ROOT.TClass.GetClass(key.GetClassName(), True, True)
            if known and known.HasDictionary() and any(map(known.InheritsFrom, [*CLASSES, "TDirectory", "TList"])):
                yield from walk(key.ReadObj(), [*path, name])
    elif found.InheritsFrom("TList"):
        for item in found:
            yield from walk(item, [*path, item.GetName()])
    elif any(map(found.InheritsFrom, CLASSES)):
        yield "/".join(path), describe(found)


CLASSES = ["TH1", "THnBase", "TEfficiency", "TGraph"]

if sys.argv[1] == "make":
    make(sys.argv[2:])
else:
    for name in sys.argv[2:]:
        with ROOT.TFile(name) as opened:
            print(json.dumps(dict(walk(opened, []))))
