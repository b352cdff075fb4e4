# `cutflow run corrected/example.yaml` simulates a file to try this on.
description: A corrected pT spectrum, from a TH2 of mass against pT and a map of efficiencies

params:
  data: corrected/results/example/data.root            # a glob is summed, as by hadd
  histogram: lambda/mass_pt                            # the mass on x, and pT on y
  simulation: corrected/results/example/simulation.root
  efficiency: lambda/efficiency                        # a TH1 or a TEfficiency in the bins of `edges`
  edges: [0.2, 0.35, 0.5, 0.65, 0.8, 1.1]              # GeV: each is an edge of the TH2 too
  range: [1.095, 1.14]                                 # the mass that is fitted, in GeV
  events: 100000

stages:
  stored: {uses: read, with: {path: $params.data, histogram: $params.histogram}}
  # From the histograms of what was found and what was generated, `efficiency` makes this in any bins.
  efficiency: {uses: read, with: {path: $params.simulation, histogram: $params.efficiency}}

  mass:
    uses: histogram
    in: stored
    foreach: {pt: {edges: $params.edges}}
    with: {column: x, cuts: [$item.pt.lo <= y < $item.pt.hi], range: $params.range, flow: quiet}
  peak:
    uses: fit
    in: mass
    with:
      observables: {x: $params.range}
      components:
        signal: {shape: double_gaussian, sigma_wide: 3 * signal.sigma}
        background: {shape: linear}
      title: $item.pt.lo to $item.pt.hi GeV

  yields: {uses: select, in: peak@*, with: {define: {pt: (pt_lo + pt_hi) / 2}}}
  raw:
    uses: histogram
    in: yields
    with:
      column: pt
      edges: $params.edges
      weight: signal.yield
      weight_error: signal.yield_error
      x_label: $p_T$ [GeV]
      y_label: Decays found
  spectrum:
    uses: histogram
    in: {table: raw, over: efficiency}
    with:
      as: count
      scale: 1 / $params.events
      normalise: width
      x_label: $p_T$ [GeV]
      y_label: $dN/dp_T$ for each event [1/GeV]
      y_range: [0, null]

publish:
  spectrum.root: {spectrum: spectrum, raw: raw, efficiency: efficiency, 'mass/${item.pt}': mass}
  spectrum.csv: spectrum
  spectrum.pdf: spectrum.figure
  fits.pdf: peak.figure@*
