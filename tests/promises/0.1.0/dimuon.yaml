# It reads your own files. Name them under `params`, or as in
# cutflow run dimuon.yaml -S 'path=FILES*.root'
description: Dimuon mass spectrum from CMS NanoAOD
params: {path: data/*.root}
stages:
  events: {uses: read, with: {path: $params.path, tree: Events, columns: [Muon_*]}}
  pairs:
    uses: select
    in: events
    with:
      define: {mass: 'mass(Muon_pt, Muon_eta, Muon_phi, Muon_mass)'}
      cuts: {two muons: len(Muon_pt) == 2, opposite charges: sum(Muon_charge) == 0}
  spectrum:
    uses: histogram
    in: pairs
    with: {column: mass, bins: 200, range: [0.25, 300], log_x: true, log_y: true, draw: steps, x_label: '$m_{\mu\mu}$ [GeV]'}
publish: {dimuon.pdf: spectrum.figure, dimuon.csv: spectrum, cutflow.csv: pairs.cutflow}
