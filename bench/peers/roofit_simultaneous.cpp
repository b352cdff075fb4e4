// Fits the two categories of data.root at once with RooFit's vectorised backend, from the true values, and prints the
// first yield of the first category. The model is that of peaks.two_peaks.

#include <RooAddPdf.h>
#include <RooCBShape.h>
#include <RooCategory.h>
#include <RooChebychev.h>
#include <RooDataSet.h>
#include <RooFitResult.h>
#include <RooGaussian.h>
#include <RooMsgService.h>
#include <RooRealVar.h>
#include <RooSimultaneous.h>
#include <TFile.h>
#include <TTree.h>

#include <cstdio>
#include <string>
#include <vector>

int main() {
    RooMsgService::instance().setGlobalKillBelow(RooFit::ERROR);
    TFile file("data.root");
    RooRealVar mass("mass", "", 0.42, 0.58);
    RooCategory category("category", "", {{"first", 0}, {"second", 1}});
    RooDataSet data("data", "", {mass, category}, RooFit::Import(*file.Get<TTree>("tree")));
    const double rows = data.numEntries() / 2.0;

    RooRealVar mean("mean", "", 0.498, 0.48, 0.52), sigma("sigma", "", 0.005, 0.001, 0.02);
    RooRealVar alpha("alpha", "", 1.2, 0.5, 3), n("n", "", 4);
    RooRealVar mean2("mean2", "", 0.545, 0.53, 0.56), sigma2("sigma2", "", 0.005, 0.001, 0.02);
    RooCBShape first("first", "", mass, mean, sigma, alpha, n);
    RooGaussian second("second", "", mass, mean2, sigma2);
    RooSimultaneous model("model", "", category);
    std::vector<RooRealVar*> yields;
    for (const std::string name : {"first", "second"}) {
        auto variable = [&](const char* part, double value, double low, double high) {
            return new RooRealVar((name + part).c_str(), "", value, low, high);
        };
        RooArgList coefficients(*variable("c1", -0.3, -1, 1), *variable("c2", 0, -1, 1));
        auto* background = new RooChebychev((name + "background").c_str(), "", mass, coefficients);
        yields.push_back(variable("a", 0.2 * rows, 0, rows));
        RooArgList sizes(*yields.back(), *variable("b", 0.1 * rows, 0, rows), *variable("c", 0.7 * rows, 0, 2 * rows));
        model.addPdf(*new RooAddPdf((name + "sum").c_str(), "", {first, second, *background}, sizes), name.c_str());
    }
    model.fitTo(data, RooFit::PrintLevel(-1), RooFit::Offset(true), RooFit::Strategy(0));
    std::printf("%.10g\n", yields[0]->getVal());
}
