// Two unsplit TLorentzVectors in each entry. `vectors FILE ENTRIES SEED` writes them, and `vectors FILE` prints the sum of
// the pairs' masses, by RDataFrame on all cores.

#include <ROOT/RDataFrame.hxx>
#include <TFile.h>
#include <TLorentzVector.h>
#include <TRandom3.h>
#include <TTree.h>
#include <cstdio>
#include <string>

void write(const char *path, long entries, unsigned seed) {
  TFile file(path, "RECREATE");
  TTree tree("tree", "");
  TRandom3 random(seed);
  TLorentzVector a, b;
  tree.Branch("a", &a);
  tree.Branch("b", &b);
  for (long entry = 0; entry < entries; entry++) {
    for (auto *muon : {&a, &b}) muon->SetXYZM(random.Gaus(0, 30), random.Gaus(0, 30), random.Gaus(0, 60), 0.1057);
    tree.Fill();
  }
  tree.Write();
}

int main(int count, char **arguments) {
  if (count > 2) {
    write(arguments[1], std::stol(arguments[2]), std::stoul(arguments[3]));
    return 0;
  }
  ROOT::EnableImplicitMT();
  const auto mass = [](const TLorentzVector &a, const TLorentzVector &b) { return (a + b).M(); };
  std::printf("%.17g\n", *ROOT::RDataFrame("tree", arguments[1]).Define("mass", mass, {"a", "b"}).Sum<double>("mass"));
}
