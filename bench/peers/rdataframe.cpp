// A cut and a histogram in RDataFrame, on all cores. Usage: rdataframe FILE compiled|text. Prints each bin's count.

#include <ROOT/RDataFrame.hxx>
#include <cmath>
#include <iostream>
#include <string>

int main(int, char **arguments) {
  ROOT::EnableImplicitMT();
  ROOT::RDataFrame rows("tree", arguments[1]);
  const ROOT::RDF::TH1DModel bins{"", "", 100, -4, 4};
  const auto cut = [](float x1, float x2, float x3, float x4, float x5) {
    return x1 > 0.5 && std::abs(x2) < 2 && x3 < 1.5 && x4 * x5 > -1;
  };
  auto histogram = std::string(arguments[2]) == "compiled"
                       ? rows.Filter(cut, {"x1", "x2", "x3", "x4", "x5"}).Histo1D<float>(bins, "x0")
                       : rows.Filter("x1 > 0.5 && abs(x2) < 2 && x3 < 1.5 && x4 * x5 > -1").Histo1D(bins, "x0");
  for (int bin = 1; bin <= 100; bin++) std::cout << static_cast<long>(histogram->GetBinContent(bin)) << '\n';
}
