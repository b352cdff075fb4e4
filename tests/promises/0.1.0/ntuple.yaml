# Set the parameters to your ntuple's own names, here or as in
# cutflow run ntuple.yaml -S path=FILE.root -S 'features=[pt, chi2]' -S 'signal=true_pdg == 310'
description: A flat ntuple through cuts, a classifier and a mass fit

params:
  path: data/*.root                  # ROOT, Parquet or text, with a row for each candidate
  tree: null                         # needed only if a file has several
  mass: mass                         # a column or an expression
  range: [0.45, 0.55]
  cuts: []                           # a list of conditions, or a map that names each
  signal: is_signal                  # the condition for a true candidate
  features: [pt, chi2, distance]     # never the mass, and nothing from the truth
  goal: significance                 # or {purity: 0.95}, {efficiency: 0.9}

stages:
  candidates:
    description: With no `event` column, `file` and `entry` make each row an event of its own.
    uses: read
    with: {path: $params.path, tree: $params.tree, index: true}

  preselected:
    uses: select
    in: candidates
    with: {cuts: $params.cuts}

  labelled:
    uses: label
    in: preselected
    with: {signal: $params.signal, test_fraction: 0}

  classifier:
    description: In folds, so that every candidate is scored by trees that never saw its event.
    uses: train
    in: labelled
    with: {features: $params.features, folds: 5}

  scored:
    uses: score
    in: {table: labelled, model: classifier}

  scan:
    uses: scan
    in: scored
    with: {at: $params.goal}

  selected:
    uses: select
    in: {table: scored, best: scan.summary}
    with: {cuts: {classifier: score > $in.best.threshold}}

  peak:
    uses: fit_mass
    in: selected
    with: {column: $params.mass, range: $params.range, signal: gaussian, background: linear}

  scores:
    uses: histogram
    in: scored
    with: {column: score, range: [0, 1], by: label, series: {true: signal, false: background}, log_y: true}

  masses:
    uses: plot
    in: {before: preselected, after: selected}
    with:
      x: $params.mass
      x_range: $params.range
      layers: [{table: before, label: preselected}, {table: after, label: selected}]

  report:
    uses: report
    in: [preselected.cutflow, selected.cutflow, classifier.importance, scores.figure, scan.summary, masses, peak, peak.figure]
    with:
      sections:
        - title: Mass
          text: The fit finds {{peak.signal}} signal candidates at {{peak.mean}}, with a width of {{peak.sigma}}.
          show:
            - {input: masses, caption: The mass before and after the classifier's cut.}
            - {input: peak.figure, caption: The fit to the selected candidates.}
            - {input: peak, caption: Its result., columns: [status, mean, sigma, signal, background]}
        - title: Classifier
          text: Its AUC is {{scan.summary.auc}}. The cut keeps {{scan.summary.efficiency:.1%}} of the signal.
          show:
            - {input: scores.figure, caption: The score of the preselected candidates.}
            - {input: classifier.importance, caption: The AUC that is lost by shuffling each feature.}
        - title: Selection
          show:
            - {input: preselected.cutflow, caption: The preselection.}
            - {input: selected.cutflow, caption: The classifier's cut.}

publish:
  selected.root: selected
  cutflow.tex: preselected.cutflow
  peak.csv: peak
  classifier.onnx: classifier
  report.html: report
