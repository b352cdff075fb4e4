# It reads your own NanoAOD files. Name them under `params`, or as in
# cutflow run adl.yaml -S 'path=FILES*.root'
description: |
  The eight ADL benchmark queries, on CMS NanoAOD

  They are those of github.com/iris-hep/adl-benchmarks-index. Its own file calls the b tag `Jet_btag`.
params: {path: data/*.root}

x-bins: &bins {bins: 100, range: [0, 200], flow: fold, draw: steps}

stages:
  events: {uses: read, with: {path: $params.path, tree: Events}}

  # 1. The missing transverse energy of all events.
  q1: {uses: histogram, in: events, with: {<<: *bins, column: MET.pt}}

  # 2. The pt of all jets.
  q2: {uses: histogram, in: events, with: {<<: *bins, column: Jet.pt}}

  # 3. The pt of jets with |eta| < 1.
  central: {uses: select, in: events, with: {define: {jets: 'Jet[abs(Jet.eta) < 1]'}}}
  q3: {uses: histogram, in: central, with: {<<: *bins, column: jets.pt}}

  # 4. The missing energy of events with at least two jets above 40 GeV.
  dijet: {uses: select, in: events, with: {cuts: [sum(Jet.pt > 40) >= 2]}}
  q4: {uses: histogram, in: dijet, with: {<<: *bins, column: MET.pt}}

  # 5. The missing energy of events with a pair of opposite muons between 60 and 120 GeV.
  dimuon:
    uses: select
    in: events
    with:
      define:
        pairs: combinations(Muon, 2)
      cuts: [any(pairs.charge == 0 and 60 < pairs.mass < 120)]
  q5: {uses: histogram, in: dimuon, with: {<<: *bins, column: MET.pt}}

  # 6. The pt of the three jets whose mass is nearest to 172.5 GeV, and their highest b tag.
  trijet:
    uses: select
    in: events
    with:
      define:
        three: combinations(Jet, 3)
        top: three[argmin(abs(three.mass - 172.5))]
        btag: max(top.a.btagDeepFlavB, top.b.btagDeepFlavB, top.c.btagDeepFlavB)
      cuts: [len(Jet) >= 3]
  q6_pt: {uses: histogram, in: trijet, with: {<<: *bins, column: top.pt}}
  q6_btag: {uses: histogram, in: trijet, with: {<<: *bins, column: btag, range: [0, 1]}}

  # 7. The sum of the pt of jets above 30 GeV that have no lepton above 10 GeV within 0.4.
  cleaned:
    uses: select
    in: events
    with:
      define:
        leptons: concat(Muon, Electron)
        hard: Jet[Jet.pt > 30]
        jets: hard[min_delta_r(hard, leptons[leptons.pt > 10]) >= 0.4]
        ht: sum(jets.pt)
  q7: {uses: histogram, in: cleaned, with: {<<: *bins, column: ht}}

  # 8. Beside the pair of opposite leptons of one flavour that is nearest to 91.2 GeV: the transverse mass of the
  # leading other lepton and the missing energy.
  trilepton:
    uses: select
    in: events
    with:
      define:
        leptons: concat(Muon, Electron)
        pairs: combinations(leptons, 2)
        candidates: pairs[pairs.charge == 0 and pairs.a.source == pairs.b.source]
        z: candidates[argmin(abs(candidates.mass - 91.2))]
        others: without(leptons, z)
        third: others[argmax(others.pt)]
        mt: sqrt(2 * third.pt * MET.pt * (1 - cos(delta_phi(third, MET))))
      cuts: {three leptons: len(leptons) >= 3, a pair: len(candidates) >= 1}
  q8: {uses: histogram, in: trilepton, with: {<<: *bins, column: mt}}

publish:
  adl.root: {q1: q1, q2: q2, q3: q3, q4: q4, q5: q5, q6_pt: q6_pt, q6_btag: q6_btag, q7: q7, q8: q8}
  q1.pdf: q1.figure
  q2.pdf: q2.figure
  q3.pdf: q3.figure
  q4.pdf: q4.figure
  q5.pdf: q5.figure
  q6_pt.pdf: q6_pt.figure
  q6_btag.pdf: q6_btag.figure
  q7.pdf: q7.figure
  q8.pdf: q8.figure
