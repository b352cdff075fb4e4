// The `ttbar` template in compiled RDataFrame with Vary, on all cores. Usage: ttbar JET_PT, in the template's folder.
// Prints the seconds of the event loops, and then a line for each sample, region and variation with its bins.

#include <Math/Vector4D.h>
#include <TFile.h>
#include <TH2.h>
#include <correction.h>

#include <ROOT/RDFHelpers.hxx>
#include <ROOT/RDataFrame.hxx>
#include <chrono>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

using namespace ROOT;
using namespace ROOT::VecOps;

constexpr double LUMINOSITY = 3378, BTAG = 0.3;

double top_mass(const RVecF &pt, const RVecF &eta, const RVecF &phi, const RVecF &mass, const RVecF &btag,
                const RVecI &good) {
  RVec<Math::PxPyPzEVector> jets;
  RVecB tagged;
  for (size_t jet = 0; jet < pt.size(); jet++) {
    if (!good[jet]) continue;
    jets.emplace_back(Math::PtEtaPhiMVector(pt[jet], eta[jet], phi[jet], mass[jet]));
    tagged.push_back(btag[jet] > BTAG);
  }
  Math::PxPyPzEVector top;
  for (size_t a = 0; a < jets.size(); a++)
    for (size_t b = a + 1; b < jets.size(); b++)
      for (size_t c = b + 1; c < jets.size(); c++) {
        const auto sum = jets[a] + jets[b] + jets[c];
        if ((tagged[a] || tagged[b] || tagged[c]) && sum.Perp2() > top.Perp2()) top = sum;
      }
  return top.M();
}

// The first and the last bin take what lies outside.
double folded(double value) { return std::clamp(value, 51.0, 549.0); }

int main(int, char **arguments) {
  const double jet_pt = std::stod(arguments[1]);
  EnableImplicitMT();
  const auto corrections = correction::CorrectionSet::from_file("data/corrections.json");
  const auto btag_sf = corrections->at("event_systematics");
  TFile maps("data/electron_sf.root");
  const auto *id_sf = maps.Get<TH2>("scalefactors_Tight_Electron");
  std::map<unsigned, std::vector<std::array<unsigned, 2>>> golden;
  const auto mask = nlohmann::json::parse(std::ifstream("data/golden.json"));
  for (const auto &[run, ranges] : mask.items()) ranges.get_to(golden[std::stoul(run)]);

  const auto id_weight = [=](const RVecF &pt, const RVecF &eta, const RVecI &good, double shift) {
    double weight = 1;
    for (size_t at = 0; at < pt.size(); at++) {
      if (!good[at]) continue;
      const int x = id_sf->GetXaxis()->FindFixBin(eta[at]);
      const int y = std::min(id_sf->GetYaxis()->FindFixBin(pt[at]), id_sf->GetNbinsY());
      weight *= id_sf->GetBinContent(x, y) + shift * id_sf->GetBinError(x, y);
    }
    return weight;
  };
  const auto btag_weight = [=](const RVecF &pts, const char *direction) {
    double weight = 1;
    for (double pt : pts) weight *= btag_sf->evaluate({"btag_var", direction, pt});
    return weight;
  };

  const std::map<std::string, double> samples{
      {"ttbar", 729.84}, {"single_top_t", 59.12}, {"single_top_tw", 75.84}, {"wjets", 15487.2}, {"data", 0}};
  const std::vector<std::string> both{"up", "down"};
  std::vector<RDF::RResultHandle> handles;
  std::vector<std::pair<std::string, RDF::Experimental::RResultMap<TH1D>>> results;
  for (const auto &[sample, xsec] : samples) {
    const auto files = "data/" + sample + "/*.root";
    RDF::RNode events = RDataFrame("Events", files);
    if (sample == "data") {
      events = events.Filter(
          [&](unsigned run, unsigned block) {
            const auto found = golden.find(run);
            return found != golden.end() && std::any_of(found->second.begin(), found->second.end(), [=](auto range) {
                     return range[0] <= block && block <= range[1];
                   });
          },
          {"run", "luminosityBlock"});
    } else {
      events = events
                   .Vary({"Jet_pt", "Jet_mass"},
                         [](const RVecF &pt, const RVecF &mass) {
                           return RVec<RVec<RVecF>>{{pt * 1.03f, pt * 0.97f}, {mass * 1.03f, mass * 0.97f}};
                         },
                         {"Jet_pt", "Jet_mass"}, both, "jes")
                   .Vary("Muon_pt", [](const RVecF &pt) { return RVec<RVecF>{pt * 1.01f, pt * 0.99f}; }, {"Muon_pt"},
                         both, "muon_scale");
    }
    events =
        events.Filter([](bool muon, bool electron) { return muon || electron; }, {"HLT_IsoMu27", "HLT_Ele32_WPTight_Gsf"})
            .Define("electrons",
                    [](const RVecF &pt, const RVecF &eta, const RVecI &id, const RVecF &sip) {
                      return pt > 35 && abs(eta) < 2.1 && id == 4 && sip < 4;
                    },
                    {"Electron_pt", "Electron_eta", "Electron_cutBased", "Electron_sip3d"})
            .Define("muons",
                    [](const RVecF &pt, const RVecF &eta, const RVecB &tight, const RVecF &isolation) {
                      return pt > 30 && abs(eta) < 2.1 && tight && isolation < 0.15;
                    },
                    {"Muon_pt", "Muon_eta", "Muon_tightId", "Muon_pfRelIso04_all"})
            .Filter([](const RVecI &e, const RVecI &mu) { return Sum(e) + Sum(mu) == 1; }, {"electrons", "muons"})
            .Define("clean",
                    [](const RVecF &eta, const RVecF &phi, const RVecI &id, const RVecI &e, const RVecF &e_eta,
                       const RVecF &e_phi, const RVecI &mu, const RVecF &mu_eta, const RVecF &mu_phi) {
                      const float lepton_eta = Any(e) ? e_eta[ArgMax(e)] : mu_eta[ArgMax(mu)];
                      const float lepton_phi = Any(e) ? e_phi[ArgMax(e)] : mu_phi[ArgMax(mu)];
                      RVecI clean = abs(eta) < 2.4 && id >= 2;
                      for (size_t jet = 0; jet < eta.size(); jet++)
                        clean[jet] &= DeltaR(eta[jet], lepton_eta, phi[jet], lepton_phi) > 0.4;
                      return clean;
                    },
                    {"Jet_eta", "Jet_phi", "Jet_jetId", "electrons", "Electron_eta", "Electron_phi", "muons", "Muon_eta",
                     "Muon_phi"})
            .Define("jets", [=](const RVecF &pt, const RVecI &clean) { return pt > jet_pt && clean; }, {"Jet_pt", "clean"})
            .Filter([](const RVecI &jets) { return Sum(jets) >= 4; }, {"jets"})
            .Define("b_pt", [](const RVecF &pt, const RVecF &btag, const RVecI &jets) { return pt[jets && btag > BTAG]; },
                    {"Jet_pt", "Jet_btagDeepFlavB", "jets"});
    if (sample == "data") {
      events = events.Define("weight", [] { return 1.0; });
    } else {
      const double norm = xsec * LUMINOSITY / *RDataFrame("Runs", files).Sum<double>("genEventSumw");
      const RDF::ColumnNames_t electrons{"Electron_pt", "Electron_eta", "electrons"};
      events =
          events.Define("w_generator", [](float weight) { return double(weight); }, {"genWeight"})
              .Vary("w_generator", [](float w, const RVecF &scale) { return RVecD{double(w) * scale[8], double(w) * scale[0]}; },
                    {"genWeight", "LHEScaleWeight"}, both, "scale")
              .Define("w_id", [=](const RVecF &pt, const RVecF &eta, const RVecI &e) { return id_weight(pt, eta, e, 0); },
                      electrons)
              .Vary("w_id",
                    [=](const RVecF &pt, const RVecF &eta, const RVecI &e) {
                      return RVecD{id_weight(pt, eta, e, 1), id_weight(pt, eta, e, -1)};
                    },
                    electrons, both, "electron_id")
              .Define("w_btag", [=](const RVecF &pt) { return btag_weight(pt, "nominal"); }, {"b_pt"})
              .Vary("w_btag", [=](const RVecF &pt) { return RVecD{btag_weight(pt, "up"), btag_weight(pt, "down")}; },
                    {"b_pt"}, both, "btag")
              .Define("weight", [=](double generator, double id, double btag) { return generator * id * btag * norm; },
                      {"w_generator", "w_id", "w_btag"});
    }
    auto one_tag = events.Filter([](const RVecF &pt) { return pt.size() == 1; }, {"b_pt"})
                       .Define("x", [](const RVecF &pt, const RVecI &jets) { return folded(Sum(pt[jets], 0.f)); },
                               {"Jet_pt", "jets"});
    auto two_tags = events.Filter([](const RVecF &pt) { return pt.size() >= 2; }, {"b_pt"})
                        .Define("top", top_mass, {"Jet_pt", "Jet_eta", "Jet_phi", "Jet_mass", "Jet_btagDeepFlavB", "jets"})
                        .Define("x", folded, {"top"});
    for (auto [region, node] : {std::pair{"one_tag", RDF::RNode(one_tag)}, {"two_tags", RDF::RNode(two_tags)}}) {
      auto nominal = node.Histo1D<double, double>({"", "", 25, 50, 550}, "x", "weight");
      results.emplace_back(sample + " " + region, RDF::Experimental::VariationsFor(nominal));
      handles.emplace_back(nominal);
    }
  }

  const auto start = std::chrono::steady_clock::now();
  RDF::RunGraphs(handles);
  std::cout.precision(17);
  std::cout << "seconds " << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << '\n';
  for (auto &[name, varied] : results) {
    for (auto variation : varied.GetKeys()) {
      const TH1D &histogram = varied[variation];
      std::replace(variation.begin(), variation.end(), ':', '_');
      std::cout << name << ' ' << variation;
      for (int bin = 1; bin <= 25; bin++) std::cout << ' ' << histogram.GetBinContent(bin);
      std::cout << '\n';
    }
  }
}
