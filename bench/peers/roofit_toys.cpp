// Draws and fits toys with RooFit's vectorised backend, in a process for each core, and prints each signal's yield.
// One likelihood is given each toy in turn, which is faster than RooMCStudy.
// Usage: roofit_toys TOYS ROWS SHARE

#include <RooAddPdf.h>
#include <RooChebychev.h>
#include <RooDataSet.h>
#include <RooGaussian.h>
#include <RooMinimizer.h>
#include <RooMsgService.h>
#include <RooRandom.h>
#include <RooRealVar.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <string>
#include <thread>

int main(int, char** arguments) {
    RooMsgService::instance().setGlobalKillBelow(RooFit::FATAL);
    const int toys = std::stoi(arguments[1]), cores = std::thread::hardware_concurrency();
    const double rows = std::stod(arguments[2]), share = std::stod(arguments[3]);

    RooRealVar mass("mass", "", 0.42, 0.58);
    RooRealVar signal("signal", "", share * rows, 0.0, rows), background("background", "", (1 - share) * rows, 0.0, 2 * rows);
    RooRealVar mean("mean", "", 0.498, 0.48, 0.52), sigma("sigma", "", 0.005, 0.001, 0.02), c1("c1", "", 0, -1, 1);
    RooGaussian gaussian("gaussian", "", mass, mean, sigma);
    RooChebychev line("line", "", mass, c1);
    RooAddPdf model("model", "", RooArgList(gaussian, line), RooArgList(signal, background));
    RooArgSet parameters(signal, background, mean, sigma, c1), truth;
    parameters.snapshot(truth);

    int core = 0;
    while (core + 1 < cores && fork() == 0) core++;
    RooRandom::randomGenerator()->SetSeed(1 + core);
    std::unique_ptr<RooAbsPdf::GenSpec> generator(model.prepareMultiGen(mass, RooFit::Extended()));
    std::unique_ptr<RooDataSet> first(model.generate(*generator));
    std::unique_ptr<RooAbsReal> nll(model.createNLL(*first));
    for (int toy = core; toy < toys; toy += cores) {
        parameters.assign(truth);
        std::unique_ptr<RooDataSet> data(model.generate(*generator));
        nll->setData(*data, false);
        RooMinimizer minimiser(*nll);
        minimiser.setPrintLevel(-1);
        minimiser.setStrategy(0);
        minimiser.migrad();
        minimiser.hesse();
        std::printf("%.10g\n", signal.getVal());
        std::fflush(stdout);
    }
    wait(nullptr);
}
