# It reads your own files. Name them under `params`, or as in
# cutflow run k0s.yaml -S tracks=FILE -S vertices=FILE -S 'field=[0, 0, 3.8]'
description: K0S peak from reconstructed tracks

params:
  tracks: data/tracks.parquet        # event, charge, x y z in cm, px py pz in GeV
  vertices: data/vertices.parquet    # event, x y z
  field: [0, 0, 3.8]                 # tesla
  min_flight: 0.5                    # cm

stages:
  tracks:
    uses: read
    with: {path: $params.tracks}
  vertices:
    uses: read
    with: {path: $params.vertices}

  candidates:
    uses: fit_v0
    in: {tracks: tracks, vertices: vertices}
    with:
      decay: k0s
      field: $params.field
      max_dr: 0.2
      resolution: {position: 0.01, angle: 0.001, momentum: 0.01}

  selected:
    uses: select
    in: candidates
    with:
      cuts:
        displaced: dca_pos > 0.05 && dca_neg > 0.05
        flight: d > $params.min_flight
        pointing: cos_pointing > 0.999

  peak:
    uses: fit_mass
    in: selected
    with:
      column: mass
      range: [0.42, 0.58]
      signal: gaussian
      background: linear
      x_label: $\pi^+\pi^-$ mass [GeV]

  armenteros:
    uses: plot
    in: selected
    with: {x: alpha, y: qt, draw: dots, x_range: [-1, 1], y_range: [0, 0.3], x_label: $\alpha$, y_label: '$q_T$ [GeV]'}

  report:
    uses: report
    in: [candidates.cutflow, selected.cutflow, peak, peak.figure, armenteros]
    with:
      title: The $K^0_S$ peak
      sections:
        - title: Mass
          text: The fit finds {{peak.signal}} decays at {{peak.mean}} GeV, with a width of {{peak.sigma}} GeV.
          show:
            - {input: peak.figure, caption: The selected pairs as two pions.}
            - {input: armenteros, caption: 'Their Armenteros plot. $K^0_S$ decays lie on an arch that reaches 0.206 GeV.'}
            - {input: peak, columns: [status, mean, sigma, signal, background]}
        - title: Selection
          show:
            - {input: candidates.cutflow, caption: From pairs of tracks to fitted vertices.}
            - {input: selected.cutflow, caption: The cuts on those vertices.}

publish:
  k0s.parquet: selected
  cutflow.tex: selected.cutflow
  peak.csv: peak
  report.html: report

checks:
  peak:
    assert: [abs(mean - 0.497611) < 0.002, signal > 5 * signal_error]
