// Writes histograms.root, uncompressed so that damage reaches the parser: root -l -b -q histograms.C
// Bin n of a TH1, TH2 or TH3 holds n + 1, and where it has errors of its own, a variance of 4 (n + 1)^2.
template <class Histogram> Histogram *numbered(Histogram *histogram, bool has_errors = false) {
  for (int cell = 0; cell < histogram->GetNcells(); cell++) {
    histogram->SetBinContent(cell, cell + 1);
    if (has_errors) histogram->SetBinError(cell, 2 * (cell + 1));
  }
  return histogram;
}

void histograms() {
  TH1::AddDirectory(false);
  TFile file("histograms.root", "RECREATE", "", 0);
  double edges[] = {0, 1, 10};
  TH1F("uneven", "an earlier cycle", 1, 0, 1).Write();
  numbered(new TH1F("uneven", "Momentum;p_{T};Tracks", 2, edges), true)->Write();

  auto outer = new TList, inner = new TList;
  inner->SetName("inner");
  inner->Add(numbered(new TH2S("map", "", 2, 0, 1, 1, -1, 1)));
  inner->Add(numbered(new TH3C("cube", "", 1, 0, 1, 1, 0, 1, 2, 0, 1)));
  outer->Add(new TNamed("note", "no histogram"));
  outer->Add(inner);
  for (auto order : {"ab", "cb"}) {
    auto steps = new TH1I(order, "", 3, 0, 3);
    steps->Fill(std::string(1, order[0]).c_str(), 1);
    steps->Fill(std::string(1, order[1]).c_str(), 2);
    outer->Add(steps);
  }
  file.mkdir("task")->WriteTObject(outer, "output", "SingleKey");

  int bins[] = {2, 300, 1000, 1000, 1000, 1000, 1000, 1000};
  double lows[8] = {}, highs[] = {2, 300, 1000, 1000, 1000, 1000, 1000, 1000};
  double first[] = {0.5, 299.5, 0.5, 0.5, 0.5, 0.5, 0.5, 999.5}, second[] = {-1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 2000};
  THnSparseF sparse("sparse", "", 8, bins, lows, highs, 3);
  sparse.GetAxis(1)->SetName("mass");
  sparse.Sumw2();
  sparse.Fill(first, 3);
  sparse.Fill(second, 5);
  sparse.Write();
  int few[] = {2, 1};
  THnI dense("dense", "", 2, few, lows, highs);
  dense.Fill(first, 3);
  dense.Write();

  TProfile profile("profile", "", 2, 0, 2);
  profile.Fill(0.5, 1);
  profile.Fill(0.5, 3);
  profile.Write();
  TEfficiency efficiency("efficiency", "", 1, 0, 1);
  for (bool passed : {true, false, false}) efficiency.Fill(passed, 0.5);
  efficiency.Write();
  TGraphAsymmErrors graph;
  graph.AddPoint(1, 10);
  graph.SetPointError(0, 0.25, 0.5, 1, 2);
  graph.Write("graph");
}
