// Fits the peak in data.root with RooFit's vectorised backend, from the true values, and prints the signal's yield.
// Usage: roofit gaussian|crystal_ball SHARE

#include <RooAddPdf.h>
#include <RooChebychev.h>
#include <RooCBShape.h>
#include <RooDataSet.h>
#include <RooExponential.h>
#include <RooFitResult.h>
#include <RooGaussian.h>
#include <RooMsgService.h>
#include <RooRealVar.h>
#include <TFile.h>
#include <TTree.h>

#include <cstdio>
#include <string>

int main(int, char** arguments) {
    RooMsgService::instance().setGlobalKillBelow(RooFit::ERROR);
    TFile file("data.root");
    RooRealVar mass("mass", "", 0.42, 0.58);
    RooDataSet data("data", "", mass, RooFit::Import(*file.Get<TTree>("tree")));
    const double rows = data.numEntries(), share = std::stod(arguments[2]);

    RooRealVar signal("signal", "", share * rows, 0.0, rows), background("background", "", (1 - share) * rows, 0.0, 2 * rows);
    RooRealVar mean("mean", "", 0.498, 0.48, 0.52), sigma("sigma", "", 0.005, 0.001, 0.02);
    RooRealVar alpha("alpha", "", 1.2), n("n", "", 4), c1("c1", "", 0, -1, 1), slope("slope", "", -8, -30, 0.0);
    RooGaussian gaussian("gaussian", "", mass, mean, sigma);
    RooCBShape crystal_ball("crystal_ball", "", mass, mean, sigma, alpha, n);
    RooChebychev line("line", "", mass, c1);
    RooExponential exponential("exponential", "", mass, slope);
    const bool is_gaussian = std::string(arguments[1]) == "gaussian";
    RooAddPdf model("model", "", is_gaussian ? RooArgList(gaussian, line) : RooArgList(crystal_ball, exponential),
                    RooArgList(signal, background));
    model.fitTo(data, RooFit::PrintLevel(-1), RooFit::Offset(true), RooFit::Strategy(0));
    std::printf("%.10g\n", signal.getVal());
}
