// Weighted histograms of several variables in several regions, in one event loop on all cores.
// Usage: many_histograms FILE VARIABLES REGIONS. Prints each bin's sum.

#include <ROOT/RDataFrame.hxx>
#include <cstdio>
#include <string>
#include <vector>

int main(int, char **arguments) {
  ROOT::EnableImplicitMT();
  ROOT::RDataFrame rows("tree", arguments[1]);
  const ROOT::RDF::TH1DModel bins{"", "", 100, -4, 4};
  std::vector<ROOT::RDF::RResultPtr<TH1D>> histograms;
  for (int region = 0; region < std::stoi(arguments[3]); region++) {
    auto selected = rows.Filter([least = -2 + 0.5 * region](float x0) { return x0 > least; }, {"x0"});
    for (int variable = 0; variable < std::stoi(arguments[2]); variable++)
      histograms.push_back(selected.Histo1D<float, float>(bins, "x" + std::to_string(variable), "w"));
  }
  for (auto &histogram : histograms)
    for (int bin = 1; bin <= 100; bin++) std::printf("%.17g\n", histogram->GetBinContent(bin));
}
