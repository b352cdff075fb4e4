// Trains a TMVA method on training.root, or applies it to fresh.root with one Reader for each core.
//
//     tmva train FEATURES METHOD OPTIONS
//     tmva score FEATURES METHOD            writes scores.f32
//
// The inputs are logarithms, which suit TMVA's even grids of cuts and its linear scaling.

#include <TFile.h>
#include <TMVA/DataLoader.h>
#include <TMVA/Factory.h>
#include <TMVA/MethodBase.h>
#include <TMVA/Reader.h>
#include <TROOT.h>
#include <TTree.h>

#include <cmath>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

static TString input(int feature) { return TString::Format("log(x%d+0.01)", feature); }

static void train(int features, const char *method, const char *options) {
    ROOT::EnableImplicitMT();
    TFile file("training.root");
    TMVA::DataLoader loader("tmva");
    for (int feature = 0; feature < features; ++feature) loader.AddVariable(input(feature));
    loader.SetInputTrees(file.Get<TTree>("rows"), "label", "!label");
    loader.PrepareTrainingAndTestTree("", "nTest_Signal=1:nTest_Background=1:NormMode=None:!V");
    // Without an output file, it draws and evaluates nothing.
    TMVA::Factory factory("job", "Silent:!DrawProgressBar:!Correlations:AnalysisType=Classification");
    factory.BookMethod(&loader, method, method, options);
    factory.TrainAllMethods();
}

struct Scorer {
    std::vector<double> values;
    std::vector<float> inputs;
    TMVA::Reader reader{"Silent"};
    TMVA::MethodBase *method;
    TFile file{"fresh.root"};
    TTree *tree = file.Get<TTree>("rows");

    Scorer(int features, const char *name) : values(features), inputs(features) {
        tree->SetBranchStatus("*", false);
        tree->SetBranchStatus("x*", true);
        for (int feature = 0; feature < features; ++feature) {
            tree->SetBranchAddress(TString::Format("x%d", feature), &values[feature]);
            reader.AddVariable(input(feature), &inputs[feature]);
        }
        auto weights = TString::Format("tmva/weights/job_%s.weights.xml", name);
        method = dynamic_cast<TMVA::MethodBase *>(reader.BookMVA(name, weights));
    }

    float score(Long64_t row) {
        tree->GetEntry(row);
        for (size_t feature = 0; feature < values.size(); ++feature) inputs[feature] = std::log(values[feature] + 0.01);
        return reader.EvaluateMVA(method);
    }
};

static void score(int features, const char *method) {
    ROOT::EnableThreadSafety();
    const size_t cores = std::thread::hardware_concurrency();
    std::vector<std::unique_ptr<Scorer>> scorers;
    for (size_t core = 0; core < cores; ++core) scorers.push_back(std::make_unique<Scorer>(features, method));
    std::vector<float> scores(scorers[0]->tree->GetEntries());
    std::vector<std::thread> threads;
    for (size_t core = 0; core < cores; ++core) {
        threads.emplace_back([&, core] {
            for (size_t row = scores.size() * core / cores; row < scores.size() * (core + 1) / cores; ++row) {
                scores[row] = scorers[core]->score(row);
            }
        });
    }
    for (auto &thread : threads) thread.join();
    std::ofstream("scores.f32").write(reinterpret_cast<const char *>(scores.data()), scores.size() * sizeof(float));
}

int main(int, char **arguments) {
    const int features = std::stoi(arguments[2]);
    std::string(arguments[1]) == "train" ? train(features, arguments[3], arguments[4]) : score(features, arguments[3]);
}
