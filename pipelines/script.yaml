# Needs Python 3. Its first run installs XGBoost in the cache.
description: A Python classifier between cutflow's own stages

params:
  events: 40000
  features: [d, b, dr, d_pair, dca_pos, dca_neg, chi2_ndof]
  rounds: 100

stages:
  collisions:
    uses: simulate_tpc
    with: {events: $params.events, truth: strange}

  candidates:
    uses: fit_v0
    in: {tracks: collisions.tracks, vertices: collisions.vertices}
    with:
      decay: lambda
      field: [0, 1.3, 0]
      positive: -2 < n_sigma_proton < 3
      negative: abs(n_sigma_pion) < 3
      max_dr: 1
      cuts: [d > 1.5, b < 1]
      daughters: [particle]

  labelled:
    uses: label
    in: {table: candidates, truth: collisions.particles}
    with: {pdg: 3122, test_fraction: 0.5}

  boosted:
    uses: python
    in: {train: labelled.train, test: labelled.test}
    resources: {time: 10m}
    with:
      script: script/classify.py
      function: classify
      arguments: {features: $params.features, rounds: $params.rounds}
      outputs: {scored: scored.parquet, model: model.json}
      environment: {pip: script/requirements.txt}

  performance:
    uses: scan
    in: boosted.scored
    with: {variable: score, at: {purity: 0.9}}

  curve:
    uses: plot
    in: performance
    with: {x: efficiency, y: purity, draw: line, x_error: 0}

  report:
    uses: report
    in: [performance.summary, curve, performance]

publish:
  model.json: boosted.model
  performance.csv: performance.summary
  report.html: report

checks:
  performance:
    stage: performance.summary
    assert: [auc > 0.9]
