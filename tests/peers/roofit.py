"""Fits a Gaussian on an exponential with RooFit, and prints the result as JSON. It runs under ROOT's own Python.

Usage: roofit.py ROWS.npy MODE, where the rows are masses from 5 to 5.6 and weights, and MODE is `weighted`,
`binned` or `sweights`. The last also writes the signal's sWeights to sweights.npy beside the rows.
"""

import json
import sys
from pathlib import Path

import numpy as np
import ROOT


def main(path: Path, mode: str) -> None:
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
    masses, weights = np.load(path)
    rows, mass = float(weights.sum() if mode == "weighted" else len(masses)), ROOT.RooRealVar("mass", "", 5, 5.6)
    mass.setBins(60)
    ranges = {
        "mean": (5.27, 5.1, 5.5),
        "sigma": (0.025, 0.001, 0.1),
        "slope": (-1.5, -20, 20),
        "signal": (0.3 * rows, 0, 2 * rows),
        "background": (0.7 * rows, 0, 2 * rows),
    }
    free = {name: ROOT.RooRealVar(name, "", *values) for name, values in ranges.items()}
    shapes = [
        ROOT.RooGaussian("g", "", mass, free["mean"], free["sigma"]),
        ROOT.RooExponential("e", "", mass, free["slope"]),
    ]
    yields = [free["signal"], free["background"]]
    model = ROOT.RooAddPdf("model", "", shapes, yields)
    if mode == "weighted":
        data = ROOT.RooDataSet.from_numpy({"mass": masses, "w": weights}, [mass], weight_name="w")
    else:
        data = ROOT.RooDataSet.from_numpy({"mass": masses}, [mass])
    by_mode: dict[str, dict[str, float]] = {"weighted": {"AsymptoticError": True}, "binned": {"IntegrateBins": 1e-7}}

    model.fitTo(data.binnedClone() if mode == "binned" else data, PrintLevel=-1, Offset=True, **by_mode.get(mode, {}))
    result = {name: [variable.getVal(), variable.getError()] for name, variable in free.items()}
    if mode == "sweights":
        splot = ROOT.RooStats.SPlot("splot", "", data, model, yields)
        np.save(path.with_name("sweights.npy"), [splot.GetSWeight(row, "signal") for row in range(len(masses))])
    print(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
