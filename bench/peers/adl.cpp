// One ADL query in compiled RDataFrame, on all cores. Usage: adl FILE QUERY.
// Prints the seconds of the event loop, and then a line of bins for each histogram.

#include <Math/Vector4D.h>

#include <ROOT/RDataFrame.hxx>
#include <chrono>
#include <iostream>

using namespace ROOT;
using namespace ROOT::VecOps;
using Floats = const RVecF &;
using Vectors = RVec<Math::PxPyPzEVector>;
using Histograms = std::vector<RDF::RResultPtr<TH1D>>;

const RDF::TH1DModel BINS{"", "", 100, 0, 200};

// Each object's Cartesian components are computed once.
Vectors cartesian(Floats pt, Floats eta, Floats phi, Floats mass) {
  Vectors vectors;
  for (size_t i = 0; i < pt.size(); i++) vectors.emplace_back(Math::PtEtaPhiMVector(pt[i], eta[i], phi[i], mass[i]));
  return vectors;
}

RDF::ColumnNames_t coordinates(const std::string &name) {
  return {name + "_pt", name + "_eta", name + "_phi", name + "_mass"};
}

bool has_z(const Vectors &muons, const RVecI &charge) {
  for (size_t a = 0; a < muons.size(); a++)
    for (size_t b = a + 1; b < muons.size(); b++) {
      if (charge[a] == charge[b]) continue;
      const double mass = (muons[a] + muons[b]).M();
      if (60 < mass && mass < 120) return true;
    }
  return false;
}

using Three = std::array<size_t, 3>;

Three top_jets(const Vectors &jets) {
  Three best{};
  double least = INFINITY;
  for (size_t a = 0; a < jets.size(); a++)
    for (size_t b = a + 1; b < jets.size(); b++)
      for (size_t c = b + 1; c < jets.size(); c++) {
        const double distance = std::abs((jets[a] + jets[b] + jets[c]).M() - 172.5);
        if (distance < least) least = distance, best = {a, b, c};
      }
  return best;
}

bool is_near(float eta, float phi, Floats lepton_pt, Floats lepton_eta, Floats lepton_phi) {
  for (size_t i = 0; i < lepton_pt.size(); i++)
    if (lepton_pt[i] > 10 && DeltaR(eta, lepton_eta[i], phi, lepton_phi[i]) < 0.4) return true;
  return false;
}

double clean_ht(Floats pt, Floats eta, Floats phi, Floats muon_pt, Floats muon_eta, Floats muon_phi, Floats electron_pt,
                Floats electron_eta, Floats electron_phi) {
  double sum = 0;
  for (size_t i = 0; i < pt.size(); i++)
    if (pt[i] > 30 && !is_near(eta[i], phi[i], muon_pt, muon_eta, muon_phi) &&
        !is_near(eta[i], phi[i], electron_pt, electron_eta, electron_phi))
      sum += pt[i];
  return sum;
}

// Negative if there is no pair.
double third_lepton_mt(const Vectors &muons, const Vectors &electrons, const RVecI &muon_charge,
                       const RVecI &electron_charge, float met, float met_phi) {
  const auto leptons = Concatenate(muons, electrons);
  const auto charge = Concatenate(muon_charge, electron_charge);
  size_t first = 0, second = 0;
  double least = INFINITY;
  for (size_t a = 0; a < leptons.size(); a++)
    for (size_t b = a + 1; b < leptons.size(); b++) {
      if (charge[a] == charge[b] || (a < muons.size()) != (b < muons.size())) continue;
      const double distance = std::abs((leptons[a] + leptons[b]).M() - 91.2);
      if (distance < least) least = distance, first = a, second = b;
    }
  if (first == second) return -1;
  Math::PxPyPzEVector third;
  for (size_t i = 0; i < leptons.size(); i++)
    if (i != first && i != second && leptons[i].Perp2() > third.Perp2()) third = leptons[i];
  return std::sqrt(2 * third.Pt() * met * (1 - std::cos(third.Phi() - met_phi)));
}

Histograms book(RDataFrame &events, int query) {
  switch (query) {
    case 1:
      return {events.Histo1D<float>(BINS, "MET_pt")};
    case 2:
      return {events.Histo1D<RVecF>(BINS, "Jet_pt")};
    case 3:
      return {events.Define("pt", [](Floats pt, Floats eta) { return pt[abs(eta) < 1]; }, {"Jet_pt", "Jet_eta"})
                  .Histo1D<RVecF>(BINS, "pt")};
    case 4:
      return {events.Filter([](Floats pt) { return Sum(pt > 40) >= 2; }, {"Jet_pt"}).Histo1D<float>(BINS, "MET_pt")};
    case 5:
      return {events.Filter([](int muons) { return muons >= 2; }, {"nMuon"})
                  .Define("muons", cartesian, coordinates("Muon"))
                  .Filter(has_z, {"muons", "Muon_charge"})
                  .Histo1D<float>(BINS, "MET_pt")};
    case 6: {
      auto chosen = events.Filter([](int jets) { return jets >= 3; }, {"nJet"})
                        .Define("jets", cartesian, coordinates("Jet"))
                        .Define("top", top_jets, {"jets"});
      const auto pt = [](const Vectors &jets, Three top) { return (jets[top[0]] + jets[top[1]] + jets[top[2]]).Pt(); };
      const auto tag = [](Floats tags, Three top) { return std::max({tags[top[0]], tags[top[1]], tags[top[2]]}); };
      return {chosen.Define("pt", pt, {"jets", "top"}).Histo1D<double>(BINS, "pt"),
              chosen.Define("tag", tag, {"Jet_btagDeepFlavB", "top"}).Histo1D<float>({"", "", 100, 0, 1}, "tag")};
    }
    case 7:
      return {events
                  .Define("ht", clean_ht,
                          {"Jet_pt", "Jet_eta", "Jet_phi", "Muon_pt", "Muon_eta", "Muon_phi", "Electron_pt",
                           "Electron_eta", "Electron_phi"})
                  .Histo1D<double>(BINS, "ht")};
    default:
      return {events.Filter([](int muons, int electrons) { return muons + electrons >= 3; }, {"nMuon", "nElectron"})
                  .Define("muons", cartesian, coordinates("Muon"))
                  .Define("electrons", cartesian, coordinates("Electron"))
                  .Define("mt", third_lepton_mt,
                          {"muons", "electrons", "Muon_charge", "Electron_charge", "MET_pt", "MET_phi"})
                  .Filter([](double mt) { return mt >= 0; }, {"mt"})
                  .Histo1D<double>(BINS, "mt")};
  }
}

int main(int, char **arguments) {
  EnableImplicitMT();
  // A first loop starts the threads and loads the dictionaries, which is start-up too.
  RDataFrame("Events", arguments[1]).Histo1D<RVecI>(BINS, "Muon_charge").GetValue();

  RDataFrame events("Events", arguments[1]);
  auto histograms = book(events, std::stoi(arguments[2]));
  const auto start = std::chrono::steady_clock::now();
  histograms[0].GetValue();
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << '\n';

  // The first and the last bin take what lies outside.
  for (auto &histogram : histograms) {
    for (int bin = 1; bin <= 100; bin++)
      std::cout << static_cast<long>(histogram->Integral(bin == 1 ? 0 : bin, bin == 100 ? 101 : bin)) << ' ';
    std::cout << '\n';
  }
}
