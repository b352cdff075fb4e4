// Has ROOT itself write every kind of column, with values that follow from the entry's number.
// The files beside this one are from ROOT 6.40: root -b -q 'make.C+(40, 0)'

#include <ROOT/RNTupleModel.hxx>
#include <ROOT/RNTupleWriter.hxx>
#include <ROOT/RVec.hxx>
#include <TFile.h>
#include <TNtupleD.h>
#include <TString.h>
#include <TTree.h>
#include <map>
#include <variant>

struct Hit {
  float x = 0;
  Double32_t angle = 0;  //[-pi,pi,16]
  short pads[2] = {};
  std::vector<int> samples;
};

struct Event {
  int n = 0;
  Float16_t coarse = 0;  //[0,0,10]
  Double32_t single = 0;
  std::string tag;
  std::vector<Hit> hits;
};

struct Point {
  float x = 0;
  int layer = 0;
};

#ifdef __ROOTCLING__
#pragma link C++ class Hit+;
#pragma link C++ class Event+;
#pragma link C++ class Point+;
#pragma link C++ class std::vector<Hit>+;
#pragma link C++ class std::vector<Point>+;
#pragma link C++ class std::vector<std::vector<float>>+;
#endif

// Entry i has the i % 4 items i, i + 1, ...
template <class List> List items(int i) {
  List list;
  for (int k = 0; k < i % 4; k++) list.push_back(i + k);
  return list;
}

std::string word(int i) { return std::string(i % 7 == 6 ? 300 : i % 3, 'a' + i % 26); }

std::vector<std::vector<float>> nested(int i) {
  std::vector<std::vector<float>> lists;
  for (int item : items<std::vector<int>>(i)) lists.push_back(items<std::vector<float>>(item));
  return lists;
}

void write_tree(int entries, int compression) {
  TFile file("tree.root", "RECREATE", "", compression);
  file.mkdir("folder")->cd();
  TTree tree("events", "");
  bool flag;
  signed char tiny;
  unsigned short small;
  int n, grid[2][3];
  ULong64_t id;
  Long_t wide;
  float x, counted[3];
  Double32_t ranged;
  Float16_t coarse[2];
  char text[301];
  struct { double e; int size; short values[3]; } leaves;
  std::vector<double> vector;
  std::vector<bool> flags;
  ROOT::RVec<int> rvec;
  std::vector<std::vector<float>> lists;
  std::string string;
  std::vector<std::string> strings;
  std::map<int, int> map;
  Event split;
  Point unsplit;
  tree.Branch("flag", &flag, "flag/O");
  tree.Branch("tiny", &tiny, "tiny/B");
  tree.Branch("small", &small, "small/s");
  tree.Branch("id", &id, "id/l");
  tree.Branch("wide", &wide, "wide/G");
  tree.Branch("x", &x, "x/F");
  tree.Branch("n", &n, "n/I");
  tree.Branch("counted", counted, "counted[n]/F");
  tree.Branch("grid", grid, "grid[2][3]/I");
  tree.Branch("ranged", &ranged, "ranged/d[0,64,8]");
  tree.Branch("coarse", coarse, "coarse[2]/f");
  tree.Branch("text", text, "text/C");
  tree.Branch("leaves", &leaves, "e/D:size/I:values[size]/S");
  tree.Branch("vector", &vector);
  tree.Branch("flags", &flags);
  tree.Branch("rvec", &rvec);
  tree.Branch("lists", &lists);
  tree.Branch("string", &string);
  tree.Branch("strings", &strings);
  tree.Branch("map", &map, 32000, 0);
  tree.Branch("split.", &split);
  tree.Branch("unsplit", &unsplit, 32000, 0);
  tree.SetAutoFlush(entries * 2 / 5);
  for (int i = 0; i < entries; i++) {
    flag = i % 3 == 0, tiny = -(i % 100), small = 65535 - i % 100, id = (1ull << 63) + i, wide = -(Long_t(i) << 33);
    x = i / 4.0, ranged = i % 256 / 4.0, coarse[0] = i % 1000, coarse[1] = -0.5;
    n = leaves.size = split.n = i % 4, leaves.e = i / 8.0;
    for (int k = 0; k < 6; k++) grid[k / 3][k % 3] = i + k;
    strcpy(text, word(i).c_str());
    vector = items<std::vector<double>>(i), rvec = items<ROOT::RVec<int>>(i), lists = nested(i);
    string = split.tag = word(i), split.coarse = -(i % 1000) - 1, split.single = i / 4.0, map[0] = i;
    flags.clear(), strings.clear(), split.hits.clear();
    for (int k = 0; k < n; k++) {
      counted[k] = i + k, leaves.values[k] = (i + k) % 30000;
      flags.push_back((i + k) % 2), strings.push_back(word(i + k));
      split.hits.push_back({float(i + k), (k - 1) * M_PI / 2, {short(k), short(-k)}, items<std::vector<int>>(i + k)});
    }
    tree.Fill();
  }
  TNtupleD tuple("tuple", "", "a:b");
  for (int i = 0; i < entries; i++) tuple.Fill(i, -i);
  file.Write();
}

void write_ntuple(int entries, int compression) {
  auto model = ROOT::RNTupleModel::Create();
  auto flag = model->MakeField<bool>("flag");
  auto tiny = model->MakeField<std::int8_t>("tiny");
  auto small = model->MakeField<std::uint16_t>("small");
  auto id = model->MakeField<std::uint64_t>("id");
  auto wide = model->MakeField<std::int64_t>("wide");
  auto x = model->MakeField<float>("x");
  auto grid = model->MakeField<std::array<std::array<int, 3>, 2>>("grid");
  auto vector = model->MakeField<std::vector<double>>("vector");
  auto lists = model->MakeField<std::vector<std::vector<float>>>("lists");
  auto string = model->MakeField<std::string>("string");
  auto points = model->MakeField<std::vector<Point>>("points");
  model->MakeField<std::variant<int, float>>("variant");
  auto real = [&](const char *name, auto configure) {
    auto field = std::make_unique<ROOT::RField<double>>(name);
    configure(*field);
    model->AddField(std::move(field));
    return model->GetDefaultEntry().GetPtr<double>(name);
  };
  auto half = real("half", [](auto &field) { field.SetHalfPrecision(); });
  auto truncated = real("truncated", [](auto &field) { field.SetTruncated(21); });
  auto quantised = real("quantised", [](auto &field) { field.SetQuantized(0, 127, 7); });
  ROOT::RNTupleWriteOptions options;
  options.SetCompression(compression);
  options.SetEnablePageChecksums(compression != 0);
  auto writer = ROOT::RNTupleWriter::Recreate(std::move(model), "events", "ntuple.root", options);
  std::shared_ptr<int> late;
  for (int i = 0; i < entries; i++) {
    if (i == entries / 2) {
      auto updater = writer->CreateModelUpdater();
      updater->BeginUpdate();
      late = updater->MakeField<int>("late");
      updater->CommitUpdate();
    }
    if (late) *late = i;
    *flag = i % 3 == 0, *tiny = -(i % 100), *small = 65535 - i % 100, *id = (1ull << 63) + i, *wide = -(Long_t(i) << 33);
    *x = i / 4.0, *half = *truncated = -(i % 1000) - 1, *quantised = i % 128;
    for (int k = 0; k < 6; k++) (*grid)[k / 3][k % 3] = i + k;
    *vector = items<std::vector<double>>(i), *lists = nested(i), *string = word(i);
    points->clear();
    for (int k = 0; k < i % 4; k++) points->push_back({float(i + k), i + k});
    writer->Fill();
    if ((i + 1) % (entries * 2 / 5) == 0) writer->CommitCluster();
  }
}

void make(int entries, int compression) {
  write_tree(entries, compression);
  write_ntuple(entries, compression);
}
