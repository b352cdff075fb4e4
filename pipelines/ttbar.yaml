description: Top-quark pairs from NanoAOD, after the Analysis Grand Challenge

x-variations: &variations
  jes_up: {Jet_pt: 1.03 * Jet_pt, Jet_mass: 1.03 * Jet_mass}
  jes_down: {Jet_pt: 0.97 * Jet_pt, Jet_mass: 0.97 * Jet_mass}
  muon_scale_up: {Muon_pt: 1.01 * Muon_pt}
  muon_scale_down: {Muon_pt: 0.99 * Muon_pt}
  electron_id_up: {w_id: 'prod(id_sf(electrons.eta, electrons.pt) + id_sf.error(electrons.eta, electrons.pt))'}
  electron_id_down: {w_id: 'prod(id_sf(electrons.eta, electrons.pt) - id_sf.error(electrons.eta, electrons.pt))'}
  btag_up: {w_btag: 'prod(btag_sf("btag_var", "up", b_jets.pt))'}
  btag_down: {w_btag: 'prod(btag_sf("btag_var", "down", b_jets.pt))'}
  scale_up: {w_generator: 'genWeight * LHEScaleWeight[8]'}
  scale_down: {w_generator: 'genWeight * LHEScaleWeight[0]'}

params:
  luminosity: 3378.0          # in 1/pb, with cross-sections in pb
  jet_pt: 30.0
  btag: 0.3
  samples:
    ttbar: {files: data/ttbar/*.root, process: ttbar, xsec: 729.84, vary: *variations}
    single_top_t: {files: data/single_top_t/*.root, process: single_top, xsec: 59.12, vary: *variations}
    single_top_tw: {files: data/single_top_tw/*.root, process: single_top, xsec: 75.84, vary: *variations}
    wjets: {files: data/wjets/*.root, process: wjets, xsec: 15487.2, vary: *variations}
    data: {files: data/data/*.root, process: data, xsec: 0.0, vary: {}}

stages:
  golden: {uses: read, with: {path: data/golden.json, luminosity_mask: true}}
  id_sf: {uses: read, with: {path: data/electron_sf.root, histogram: scalefactors_Tight_Electron}}
  btag_sf: {uses: read, with: {path: data/corrections.json, correction: event_systematics}}
  events:
    uses: read
    foreach: {sample: $params.samples}
    with:
      path: $item.sample.files
      tree: Events
      totals: {sum_of_weights: Runs/genEventSumw}
      defaults: {sum_of_weights: .nan, HLT_IsoMu27: false, HLT_Ele32_WPTight_Gsf: false}
  selected:
    uses: select
    in: {table: events, golden: golden, id_sf: id_sf, btag_sf: btag_sf}
    with:
      define:
        electrons: Electron[Electron.pt > 35 and abs(Electron.eta) < 2.1 and Electron.cutBased == 4 and Electron.sip3d < 4]
        muons: Muon[Muon.pt > 30 and abs(Muon.eta) < 2.1 and Muon.tightId and Muon.pfRelIso04_all < 0.15]
        leptons: concat(electrons, muons)
        jets: Jet[Jet.pt > $params.jet_pt and abs(Jet.eta) < 2.4 and Jet.jetId >= 2 and min_delta_r(Jet, leptons) > 0.4]
        b_jets: jets[jets.btagDeepFlavB > $params.btag]
        trios: combinations(jets, 3)
        tagged: trios[max(trios.a.btagDeepFlavB, trios.b.btagDeepFlavB, trios.c.btagDeepFlavB) > $params.btag]
        top: tagged[argmax(tagged.pt)]
        w_generator: where($item.sample.process == "data", 1, genWeight)
        w_id: prod(id_sf(electrons.eta, electrons.pt))
        w_btag: prod(btag_sf("btag_var", "nominal", b_jets.pt))
        w_simulated: w_generator * w_id * w_btag * $item.sample.xsec * $params.luminosity / sum_of_weights
        weight: where($item.sample.process == "data", 1, w_simulated)
      cuts:
        certified: $item.sample.process != "data" or golden(run, luminosityBlock)
        trigger: HLT_IsoMu27 or HLT_Ele32_WPTight_Gsf
        one lepton: len(leptons) == 1
        four jets: len(jets) >= 4
      vary: $item.sample.vary
  observed:
    uses: histogram
    in: selected
    foreach:
      region:
        one_tag: {cut: len(b_jets) == 1, observable: sum(jets.pt)}
        two_tags: {cut: len(b_jets) >= 2, observable: top.mass}
    with: {column: $item.region.observable, cuts: $item.region.cut, weight: weight, bins: 25, range: [50, 550], flow: fold}
  model:
    uses: stack
    in: observed@*
    with:
      signal: ttbar
      rates: {luminosity: {'*': 1.03}, wjets_xsec: {wjets: 1.3}}
      x_labels: {one_tag: '$H_T$ [GeV]', two_tags: '$m_{bjj}$ [GeV]'}

publish: {yields.csv: model, stacks.pdf: model.figure, workspace.json: model.workspace,
          datacard.txt: model.datacard, shapes.root: model.shapes}
