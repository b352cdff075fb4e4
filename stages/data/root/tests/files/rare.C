// Writes rare.root, whose trees are stored in ROOT's less usual ways: root -l -b -q rare.C
void rare() {
  TFile file("rare.root", "RECREATE");
  file.mkdir("empty");

  int n;
  Double32_t grid[2][3], rows[4][2];
  Float16_t half[2][2];
  TTree packed("packed", "");
  packed.Branch("n", &n);
  packed.Branch("grid", grid, "grid[2][3]/d[0,16,16]");
  packed.Branch("rows", rows, "rows[n][2]/d[0,16,16]");
  packed.Branch("half", half, "half[2][2]/f[0,16,16]");

  // The baskets of `counted` have no offsets, and those of `vector` have lengths in their place.
  float counted[4];
  std::vector<int> vector;
  ROOT::TIOFeatures features;
  features.Set(ROOT::Experimental::EIOFeatures::kGenerateOffsetMap);
  TTree sparing("sparing", "");
  sparing.SetIOFeatures(features);
  sparing.SetAutoFlush(4);
  sparing.Branch("n", &n);
  sparing.Branch("counted", counted, "counted[n]/F");
  sparing.Branch("vector", &vector);

  // An object that a TRef points to has two more bytes after its bits, as in Delphes.
  TClonesArray jets("TVector2");
  TTree referenced("referenced", "");
  referenced.Branch("Jet", &jets);

  for (int entry = 0; entry < 6; entry++) {
    n = entry % 3;
    vector.assign(n, entry);
    jets.Clear();
    for (int i = 0; i < 6; i++) grid[i / 3][i % 3] = rows[i / 2][i % 2] = entry + i;
    for (int i = 0; i < 4; i++) half[i / 2][i % 2] = counted[i] = entry + i;
    for (int i = 0; i < n; i++) {
      auto jet = new (jets[i]) TVector2(entry, i);
      jet->SetBit(TObject::kIsReferenced, false);
      if (i == 0) TRef reference(jet);
    }
    packed.Fill();
    sparing.Fill();
    referenced.Fill();
  }
  packed.Write();
  sparing.Write();
  referenced.Write();
  file.Close();
}
