# The everyday analysis. For your own, replace `collisions` and `pairs` by your data and your simulation.
description: The pT spectrum of Lambdas, from simulated collisions that are treated as data

params:
  seed: 1
  events: 150000
  temperature: 0.115                       # GeV: what the fit should get back
  edges: [0.2, 0.35, 0.5, 0.65, 0.8, 1.1]  # GeV
  range: [1.095, 1.14]                     # the mass that is fitted, in GeV
  peak: [1.110, 1.122]                     # the rest of the range is the sidebands

stages:
  collisions:
    uses: simulate_tpc
    foreach:
      sample:
        data: {first: 0, events: $params.events, trigger: all}
        simulation: {first: 1e9, events: 3 * $params.events, trigger: strange}
    with:
      seed: $params.seed
      first_event: $item.sample.first
      events: $item.sample.events
      trigger: $item.sample.trigger
      truth: strange
      collision: {hyperons: {temperature: $params.temperature, rapidity_width: 0.38}}
  pairs:
    uses: fit_v0
    in: {tracks: collisions.tracks, vertices: collisions.vertices}
    with:
      decay: lambda
      field: [0, 1.3, 0]
      positive: abs(n_sigma_proton) < 3
      negative: abs(n_sigma_pion) < 3
      min_dca: [0.1, 0.5]
      max_dr: 1
      define: {pt: "hypot(px, py)"}
      cuts: [d > 2, b < 2, $params.range.0 < mass < $params.range.1]
      daughters: [particle]
  matched:
    uses: label
    in: {table: pairs@sample=simulation, truth: collisions.particles@sample=simulation}
    with: {pdg: 3122, test_fraction: 0}

  # From here on, each stage runs once for each bin of pT.
  data:
    uses: select
    in: pairs@sample=data
    foreach: &bins {pt: {edges: $params.edges}}
    with: {cuts: [&in_bin $item.pt.lo <= pt < $item.pt.hi]}
  signal: {uses: select, in: matched, foreach: *bins, with: {cuts: [*in_bin, label]}}
  sidebands: {uses: select, in: data, with: {cuts: [mass < $params.peak.0 || mass > $params.peak.1]}}
  generated:
    uses: aggregate
    in: collisions.particles
    foreach: *bins
    with: {values: {lambdas: "count(pdg == 3122 && $item.pt.lo <= hypot(px, py) < $item.pt.hi)"}}

  labelled: {uses: label, in: {signal: signal, background: sidebands}, with: {test_fraction: 0}}
  model:
    uses: train
    in: labelled
    with: {features: [d, b, dr, dca_pos, cos_pointing, chi2_ndof], folds: 3, allow_empty: true}
  labelled_scores: {uses: score, in: {table: labelled, model: model}}
  data_scores: {uses: score, in: {table: data, model: model}}

  # A fit before the classifier gives the yields that the working point expects.
  before:
    uses: fit_mass
    in: data
    with: {column: mass, range: $params.range, window: $params.peak, fix: {mean: 1.1157, sigma: 0.0015}}
  cut:
    uses: scan
    in: {table: labelled_scores, before: before}
    with:
      expected: {signal: $in.before.window_signal, background: $in.before.window_background}
      at: significance
  signal_kept: {uses: select, in: {table: labelled_scores, best: cut.summary}, with: {cuts: [label, score >= $in.best.threshold]}}
  data_kept: {uses: select, in: {table: data_scores, best: cut.summary}, with: {cuts: [score >= $in.best.threshold]}}

  shape:
    uses: fit_mass
    in: signal_kept
    with: {column: mass, range: $params.range, signal: double_gaussian, background: none}
  peak:
    uses: fit_mass
    in: {table: data_kept, shape: shape}
    with:
      column: mass
      range: $params.range
      signal: double_gaussian
      fix: {sigma: $in.shape.sigma, sigma_wide: $in.shape.sigma_wide, fraction: $in.shape.fraction}
  point:
    uses: select
    in: {table: peak, shape: shape, simulated: generated@sample=simulation, truth: generated@sample=data}
    with:
      define:
        efficiency: $in.shape.signal / $in.simulated.lambdas
        lambdas: signal / efficiency
        lambdas_error: lambdas * sqrt((signal_error / signal) ** 2 + (1 - efficiency) / $in.shape.signal)
        generated: $in.truth.lambdas
      keep: [status, signal, signal_error, efficiency, lambdas, lambdas_error, generated]

  spectrum:
    uses: fit_curve
    in: point@*
    with:
      x: (pt_lo + pt_hi) / 2
      y: lambdas / (pt_hi - pt_lo)
      y_error: lambdas_error / (pt_hi - pt_lo)
      model: height * x * hypot(x, 1.1157) * exp((1.1157 - hypot(x, 1.1157)) / temperature)
      start: {height: 0.3 * $params.events, temperature: 0.15}
      x_range: [0, 1.2]
      y_range: [0, null]
      x_label: $p_T$ [GeV]
      y_label: $dN/dp_T$ [1/GeV]

  report:
    uses: report
    in: [spectrum, spectrum.figure, point@*, peak.figure@*, cut.summary@*, model.overtraining@*, model.sculpting@*]
    with:
      title: The $\Lambda$ spectrum
      text: A Boltzmann spectrum fits with a temperature of {{spectrum.temperature}} GeV.
      sections:
        - title: Spectrum
          show:
            - {input: spectrum.figure, caption: The yields over their efficiencies.}
            - {input: point@*, caption: Each bin beside what was generated., columns: [pt, status, signal, efficiency, lambdas, generated]}
            - {input: peak.figure@*, caption: The mass after the cut. The peak's shape is fixed from simulation.}
        - title: Classifiers
          show:
            - {input: cut.summary@*, caption: The working points., columns: [pt, auc, threshold, efficiency, purity, significance]}
            - {input: model.overtraining@*, caption: The scores of simulated signal and of the sidebands.}
            - {input: model.sculpting@*, caption: A cut that does not sculpt the mass is flat here.}

publish:
  spectrum.csv: point@*
  spectrum.pdf: spectrum.figure
  report.html: report

checks:
  yields: {stage: point@*, assert: [abs(lambdas - generated) < 4 * lambdas_error]}
  spectrum: {assert: [abs(temperature - $params.temperature) < 4 * temperature_error]}
