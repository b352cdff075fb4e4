// ROOT's vectors of physics in each kind of branch. Entry i has i % 3 in each collection, and item k is (i + 1, k, 0.5, 100).
#include <Math/Vector4D.h>
#include <ROOT/RNTupleModel.hxx>
#include <ROOT/RNTupleWriter.hxx>
#include <TClonesArray.h>
#include <TFile.h>
#include <TLorentzVector.h>
#include <TRef.h>
#include <TTree.h>

using namespace ROOT::Math;

void vectors(int entries)
{
    TFile file("vectors.root", "RECREATE");
    TTree tree("tree", "");
    TLorentzVector old, referred, *pointer = &old;
    PtEtaPhiMVector polar;
    PtEtaPhiEVector energetic;
    PxPyPzMVector massive;
    LorentzVector<PxPyPzE4D<float>> single;
    std::vector<XYZTVector> many;
    auto clones = new TClonesArray("TLorentzVector"), whole = new TClonesArray("TLorentzVector");
    TRef reference(&referred);
    tree.Branch("old", &old);
    tree.Branch("old_0", &old, 32000, 0);
    tree.BranchOld("old_object", "TLorentzVector", &pointer, 32000, 0);
    tree.Branch("old_referred", &referred);
    for (int level : {0, 1, 99}) {
        tree.Branch(Form("polar_%d", level), &polar, 32000, level);
        tree.Branch(Form("many_%d", level), &many, 32000, level);
    }
    tree.Branch("energetic.", &energetic);
    tree.Branch("massive", &massive);
    tree.Branch("single", &single, 32000, 0);
    tree.Branch("many_clones", &clones);
    tree.Branch("many_whole", &whole, 32000, 0);

    auto model = ROOT::RNTupleModel::Create();
    auto polarField = model->MakeField<PtEtaPhiMVector>("polar");
    auto manyField = model->MakeField<std::vector<XYZTVector>>("many");
    auto writer = ROOT::RNTupleWriter::Append(std::move(model), "ntuple", file);
    for (int i = 0; i < entries; i++) {
        old.SetPxPyPzE(i + 1, 0, 0.5, 100);
        referred.SetPxPyPzE(i + 1, 0, 0.5, 100);
        polar.SetCoordinates(i + 1, 0, 0.5, 100);
        energetic.SetCoordinates(i + 1, 0, 0.5, 100);
        massive.SetCoordinates(i + 1, 0, 0.5, 100);
        single.SetCoordinates(i + 1, 0, 0.5, 100);
        many.clear();
        clones->Clear();
        whole->Clear();
        for (int k = 0; k < i % 3; k++) {
            many.emplace_back(i + 1, k, 0.5, 100);
            new ((*clones)[k]) TLorentzVector(i + 1, k, 0.5, 100);
            new ((*whole)[k]) TLorentzVector(i + 1, k, 0.5, 100);
        }
        *polarField = polar;
        *manyField = many;
        tree.Fill();
        writer->Fill();
    }
    writer.reset();
    tree.Write();
}
