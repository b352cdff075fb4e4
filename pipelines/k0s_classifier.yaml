# It reads your own files. Name them under `params`, or as in
# cutflow run k0s_classifier.yaml -S tracks=FILE -S vertices=FILE -S 'field=[0, 0, 3.8]'
description: A K0S classifier that learns from the data alone, against plain cuts

params:
  tracks: data/tracks.parquet        # event, charge, x y z in cm, px py pz in GeV
  vertices: data/vertices.parquet    # event, x y z
  field: [0, 0, 3.8]                 # tesla
  range: [0.42, 0.58]                # the mass that is fitted, in GeV
  tails: 0.02                        # the width of the peak's tails in GeV, which few decays cannot fit
  seed: 0

stages:
  tracks: {uses: read, with: {path: $params.tracks}}
  vertices: {uses: read, with: {path: $params.vertices}}
  candidates:
    uses: fit_v0
    in: {tracks: tracks, vertices: vertices}
    with:
      decay: k0s
      field: $params.field
      max_dr: 0.2
      resolution: {position: 0.01, angle: 0.001, momentum: 0.01}
      cuts: [$params.range.0 < mass < $params.range.1, d > 0.3, cos_pointing > 0.99]

  # With no simulation, a fit to the loose candidates says how much of each is signal.
  loose: {uses: fit_mass, in: candidates, with: {column: mass, range: $params.range}}
  model:
    uses: train
    in: loose.weights
    with:
      features: [d, b, dr, cos_pointing, "min(dca_pos, dca_neg)", "max(dca_pos, dca_neg)"]
      sweights: true
      leaves: 4                      # there are only some 200 decays to learn from
      folds: 5
      seed: $params.seed
  scored: {uses: score, in: {table: loose.weights, model: model}}
  cut: {uses: scan, in: scored, with: {sweights: true, at: significance}}

  selected:
    uses: select
    in: {table: scored, best: cut.summary}
    foreach:
      selection:
        loose: {cut: "true"}
        cuts: {cut: dca_pos > 0.05 && dca_neg > 0.05 && d > 0.5 && cos_pointing > 0.999}
        classifier: {cut: score >= threshold}
    with: {define: {threshold: $in.best.threshold}, cuts: [$item.selection.cut]}
  peak:
    uses: fit_mass
    in: selected
    with:
      column: mass
      range: $params.range
      signal: double_gaussian        # a clean sample shows the tails that the loose one hides
      fix: {sigma_wide: $params.tails}
      x_label: $\pi^+\pi^-$ mass [GeV]
  comparison:
    uses: select
    in: peak@*
    with:
      define: {significance: signal / signal_error}
      keep: [selection, status, significance, signal, signal_error, window_purity, window_purity_error]

  report:
    uses: report
    in: [comparison, peak.figure@*, model.overtraining, model.ranking, model.correlations, model.sculpting]
    with:
      title: A $K^0_S$ classifier from the data alone
      text: |
        The fitted signal is {{comparison[selection=classifier].significance:.1f}} times its error after the classifier, and
        {{comparison[selection=cuts].significance:.1f}} times after the plain cuts. Each candidate is scored by trees that never
        saw its event. The threshold is chosen on these same candidates, which flatters the classifier a little.
      sections:
        - title: Comparison
          show:
            - {input: comparison, caption: The significance is the fitted signal over its error.}
            - {input: peak.figure@*, caption: The mass after each selection.}
        - title: The classifier
          show:
            - {input: model.overtraining, caption: 'The scores of each class, unfolded with sWeights.'}
            - {input: model.ranking, caption: What each feature is worth.}
            - {input: model.correlations, caption: How the features go together.}
            - {input: model.sculpting, caption: A cut that does not sculpt the mass is flat here.}

publish:
  comparison.csv: comparison
  model.json: model
  report.html: report

checks:
  comparison: {assert: [status == "converged", significance > 5]}
