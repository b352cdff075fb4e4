"""The models of the fit templates in RooFit and RooStats. ROOT's own Python runs it.

It takes a folder with NAME.npz for each sample, and writes roofit.json there. Parameters have the templates' names.
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import ROOT

FOLDER = Path(sys.argv[1])
ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
ROOT.Math.MinimizerOptions.SetDefaultTolerance(0.01)


def workspace(*statements):
    space = ROOT.RooWorkspace()
    for statement in statements:
        assert space.factory(statement), statement
    return space


def rows(space, sample, *names):
    columns = np.load(FOLDER / f"{sample}.npz")
    return ROOT.RooDataSet.from_numpy({name: columns[name] for name in names}, [space[name] for name in names])


def fitted(space, data, names, profiled=(), **options):
    """`names` maps the template's names to RooFit's."""
    minos = {"Minos": ROOT.RooArgSet(*(space[names[name]] for name in profiled))} if profiled else {}
    result = space["model"].fitTo(data, Save=True, PrintLevel=-1, Strategy=2, Offset=True, **minos, **options)
    assert result.status() == 0, result.status()
    found = {}
    for name, theirs in names.items():
        value = space[theirs]
        found[name] = value.getVal()
        is_free = isinstance(value, ROOT.RooRealVar)
        found[f"{name}_error"] = value.getError() if is_free else value.getPropagatedError(result)
        if name in profiled:
            found[f"{name}_low"] = value.getVal() + value.getErrorLo()
            found[f"{name}_high"] = value.getVal() + value.getErrorHi()
    return found


def significance(space, data, name):
    nll = space["model"].createNLL(data)
    return np.copysign(np.sqrt(2 * at_zero(nll.createProfile([space[name]]), space[name])), space[name].getVal())


def at_zero(profile, parameter):
    best = parameter.getVal()
    profile.getVal()
    parameter.setVal(0)
    rise = profile.getVal()
    parameter.setVal(best)
    return rise


def reflection():
    space = workspace(
        "CBShape::ds(mass[1.78, 2.1], mean[1.968, 1.95, 1.99], sigma[0.008, 0.004, 0.02], alpha[1.5, 0.5, 3], n[4])",
        "Gaussian::dplus(mass, sum::lower(mean, splitting[-0.09869]), prod::narrower(sigma, scale[0.9]))",
        "Exponential::combinatorial(mass, b[-3, -10, 0])",
    )
    space["mass"].setBins(64)
    histogram = rows(space, "reflections", "mass").binnedClone()
    space.Import(ROOT.RooHistPdf("reflected", "", [space["mass"]], histogram, 0))
    space.factory("prod::n_reflected(n_ds[8000, 0, 30000], share[0.31])")
    space.factory(
        "SUM::sum(n_ds * ds, n_dplus[3000, 0, 30000] * dplus, n_reflected * reflected, n_rest[15000, 0, 50000] * combinatorial)"
    )
    space.factory("PROD::model(sum, Gaussian::measured(alpha, 1.5, 0.1))")
    space.factory("expr::ratio('n_ds / n_dplus', n_ds, n_dplus)")
    names = {"ds.yield": "n_ds", "dplus.yield": "n_dplus", "reflected.yield": "n_reflected", "ds.alpha": "alpha"}
    names |= {"combinatorial.yield": "n_rest", "ds.mean": "mean", "ds.sigma": "sigma", "b": "b", "ratio": "ratio"}
    return [fitted(space, rows(space, "reflection", "mass"), names, ["ds.yield", "dplus.yield"])]


def asymmetry():
    space = workspace(
        "Gaussian::signal(mass[5.1, 5.5], mean[5.279, 5.25, 5.3], sigma[0.018, 0.01, 0.03])",
        "total[6000, 0, 20000]",
        "asymmetry[0, -1, 1]",
    )
    for side, sign in [("minus", "-"), ("plus", "+")]:
        space.factory(f"expr::n_{side}('total * (1 {sign} asymmetry) / 2', total, asymmetry)")
        space.factory(f"Exponential::rest_{side}(mass, slope_{side}[-2.5, -10, 0])")
        space.factory(f"SUM::sum_{side}(n_{side} * signal, n_rest_{side}[5000, 0, 20000] * rest_{side})")
    space.factory("SIMUL::model(charge[minus=-1, plus=1], minus=sum_minus, plus=sum_plus)")
    data, found = rows(space, "asymmetry", "mass", "charge"), []
    for side in ["minus", "plus"]:
        names = {"total": "total", "asymmetry": "asymmetry", "signal.mean": "mean", "signal.sigma": "sigma"}
        names |= {"signal.yield": f"n_{side}", "combinatorial.yield": f"n_rest_{side}"}
        found.append(fitted(space, data, names | {"combinatorial.slope": f"slope_{side}"}, ["asymmetry"]))
    return [row | {"asymmetry_significance": significance(space, data, "asymmetry")} for row in found]


def lifetime():
    space = workspace(
        "GaussModel::resolution(time[-0.5, 12], 0, 0.05)",
        "Gaussian::peak(mass[5.1, 5.5], mean[5.28, 5.25, 5.3], sigma[0.018, 0.01, 0.03])",
        "PROD::signal(peak, Decay::long(time, tau[1.5, 0.5, 3], resolution, SingleSided))",
        "Exponential::falling(mass, slope[-2.5, -10, 0])",
        "PROD::rest(falling, Decay::short(time, tau_rest[0.4, 0.1, 1], resolution, SingleSided))",
        "SUM::model(n_signal[6000, 0, 20000] * signal, n_rest[12000, 0, 30000] * rest)",
    )
    names = {"signal.yield": "n_signal", "signal.mean": "mean", "signal.sigma": "sigma", "signal.lifetime": "tau"}
    names |= {"combinatorial.yield": "n_rest", "combinatorial.slope": "slope", "combinatorial.lifetime": "tau_rest"}
    return [fitted(space, rows(space, "lifetime", "mass", "time"), names, ["signal.lifetime"])]


def sweights():
    space = workspace(
        "Gaussian::peak(mass[5.1, 5.5], mean[5.28, 5.25, 5.3], sigma[0.018, 0.01, 0.03])",
        "SUM::model(n_signal[6000, 0, 20000] * peak, n_rest[12000, 0, 30000] * Exponential::falling(mass, slope[-2.5, -10, 0]))",
    )
    data = rows(space, "lifetime", "mass")
    fitted(space, data, {})
    for name in ["mean", "sigma", "slope"]:
        space[name].setConstant()
    splot = ROOT.RooStats.SPlot("splot", "", data, space["model"], [space["n_signal"], space["n_rest"]])
    return [splot.GetSWeight(row, "n_signal") for row in range(data.numEntries())]


def search_model():
    return workspace(
        "prod::n_signal(branching[1, -8, 40], sensitivity[4, 1, 8])",
        "Gaussian::signal(mass[5.0, 5.8], 5.367, 0.023)",
        "SUM::sum(n_signal * signal, n_rest[400, 0, 2000] * Exponential::rest(mass, slope[-1.5, -10, 5]))",
        "PROD::model(sum, Gaussian::measured(measurement[4, 0, 10], sensitivity, 0.4))",
    )


def limits(space, data):
    space["branching"].setMin(0)
    space["mass"].setBins(400)
    with_signal = ROOT.RooStats.ModelConfig("with_signal", space)
    with_signal.SetPdf("model")
    with_signal.SetObservables("mass")
    with_signal.SetGlobalObservables("measurement")
    with_signal.SetParametersOfInterest("branching")
    with_signal.SetNuisanceParameters("n_rest,slope,sensitivity")
    space["branching"].setVal(3)
    with_signal.SetSnapshot([space["branching"]])
    background = with_signal.Clone("background")
    space["branching"].setVal(0)
    background.SetSnapshot([space["branching"]])
    ROOT.RooStats.AsymptoticCalculator.SetPrintLevel(-1)
    calculator = ROOT.RooStats.AsymptoticCalculator(data, background, with_signal)
    calculator.SetOneSided(True)
    inverter = ROOT.RooStats.HypoTestInverter(calculator)
    inverter.SetConfidenceLevel(0.95)
    inverter.UseCLs(True)
    inverter.SetFixedScan(81, 0.2, 16.2)
    result = inverter.GetInterval()
    bands = {-2: "_minus_2", -1: "_minus_1", 0: "", 1: "_plus_1", 2: "_plus_2"}
    expected = {f"branching_limit_expected{name}": result.GetExpectedUpperLimit(band) for band, name in bands.items()}
    return expected | {"branching_limit": result.UpperLimit()}


def search(sample):
    space = search_model()
    space["measurement"].setConstant()
    data = rows(space, sample, "mass")
    names = {"branching": "branching", "combinatorial.yield": "n_rest", "combinatorial.slope": "slope"}
    found = fitted(space, data, names | {"sensitivity": "sensitivity"})
    found["branching_significance"] = significance(space, data, "branching")
    return [found | limits(space, data)]


def blinded():
    space = workspace("SUM::model(n_rest[400, 0, 2000] * Exponential::rest(mass[5.0, 5.8], slope[-1.5, -10, 5]))")
    space["mass"].setRange("below", 5.0, 5.3)
    space["mass"].setRange("above", 5.44, 5.8)
    space["mass"].setRange("whole", 5.0, 5.8)
    space["model"].fixCoefRange("whole")
    names = {"combinatorial.yield": "n_rest", "combinatorial.slope": "slope"}
    return [fitted(space, rows(space, "search", "mass"), names, Range="below,above")]


def multitrial():
    found = []
    for width, degree, low, high in itertools.product(
        ["0.012, 0.005, 0.03", "0.012"], [0, 2, 3], [1.7, 1.74], [2.0, 2.06]
    ):
        terms = ", ".join(f"c{term}[0, -1, 1]" for term in range(degree))
        space = workspace(
            f"Gaussian::signal(mass[{low}, {high}], mean[1.865, 1.85, 1.88], sigma[{width}])",
            f"Chebychev::rest(mass, {{{terms}}})" if degree else "Exponential::rest(mass, slope[-4, -10, 0])",
            "SUM::model(n_signal[5000, 0, 20000] * signal, n_rest[35000, 0, 80000] * rest)",
        )
        names = {"signal.yield": "n_signal", "signal.mean": "mean", "background.yield": "n_rest"}
        found.append(fitted(space, rows(space, "multitrial", "mass"), names))
    return found


results = {model.__name__: model() for model in [reflection, asymmetry, lifetime, sweights, blinded, multitrial]}
results |= {sample: search(sample) for sample in ["search", "deficit", "excess"]}
(FOLDER / "roofit.json").write_text(json.dumps(results))
