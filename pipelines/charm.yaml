# For your own tracks, replace `collisions` by your tracks and vertices, and remove `labelled` and its check.
description: D+ mesons in three prongs, with their same-sign background

params:
  events: 20000
  field: [0, 0, 2]                   # tesla
  range: [1.75, 2.0]                 # the mass that is fitted, in GeV
  seed: 1

stages:
  collisions:
    uses: simulate_decays
    with:
      events: $params.events
      seed: $params.seed
      field: $params.field
      prompt: 30
      decays:
        - {decay: D+ -> K- pi+ pi+, per_event: 0.1}
        - {decay: D0 -> K- pi+, per_event: 0.3}
        - {decay: K0S -> pi+ pi-, per_event: 1}

  candidates:
    description: The two pions are identical, so each set of three tracks is fitted once.
    uses: fit_decay
    in: {tracks: collisions.tracks, vertices: collisions.vertices}
    foreach: {pairs: [opposite, same_sign]}
    with:
      products:
        pi1: {particle: pi+, cuts: &displaced [ip_chi2 > 4]}
        pi2: {particle: pi+, cuts: *displaced}
        k: {particle: K-, cuts: *displaced}
      conjugate: true
      pairs: $item.pairs
      field: $params.field
      max_dr: 0.03
      prefit_cuts: [$params.range.0 - 0.05 < mass < $params.range.1 + 0.05]
      cuts:
        window: $params.range.0 < mass < $params.range.1
        vertex: chi2 < 12
        flight: decay_length > 3 * decay_length_error
        pointing: ip_chi2 < 12
      daughters: [particle]
      drop: [cov_*]

  peak:
    uses: fit_mass
    in: candidates@pairs=opposite
    with: {column: mass, range: $params.range, signal: gaussian, background: linear, x_label: '$K\pi\pi$ mass [GeV]'}
  masses: {uses: histogram, in: candidates, with: {column: mass, range: $params.range, bins: 25}}

  labelled:
    uses: label
    in: {table: candidates@pairs=opposite, truth: collisions.particles}
    with: {decay: D+ -> K- pi+ pi+, daughters: [particle_k, particle_pi1, particle_pi2], test_fraction: 0}
  counted: {uses: aggregate, in: labelled, with: {values: {decays: count(label)}}}
  compared:
    uses: select
    in: {table: peak, truth: counted}
    with: {define: {decays: $in.truth.decays}, keep: [status, mean, mean_error, sigma, signal, signal_error, decays]}

  report:
    uses: report
    in: [compared, peak.figure, masses.figure@pairs=same_sign, candidates.cutflow@pairs=opposite]
    with:
      title: $D^+ \to K^- \pi^+ \pi^+$
      text: The fit finds {{compared.signal}} decays, and {{compared.decays}} of the candidates are true.
      sections:
        - title: Mass
          show:
            - {input: peak.figure, caption: The selected candidates.}
            - {input: masses.figure@pairs=same_sign, caption: The same selection of three tracks of one charge.}
        - title: Selection
          show:
            - {input: candidates.cutflow@pairs=opposite, caption: From sets of three tracks to candidates.}

publish:
  candidates.parquet: candidates@pairs=opposite
  peak.csv: compared
  report.html: report

checks:
  compared:
    assert: [status == "converged", abs(mean - 1.86966) < 4 * mean_error, abs(signal - decays) < 2 * signal_error]
