# It reads your own files. Name them under `params`, or as in
# cutflow run l1_ghosts.yaml -S path=FILE.root
description: Ghost tracks in the CMS level-1 track trigger

params:
  path: data/*.root                  # from CMSSW's L1TrackNtupleMaker
  efficiency: 0.95                   # the share of real tracks that each cut keeps
  stub_efficiency: 0.85              # the chance that a real track has a stub in a layer

stages:
  ntuple:
    uses: read
    with: {path: $params.path, tree: L1TrackNtuple/eventTree, columns: [trk_*], explode: [trk_*]}

  tracks:
    description: Each stub measures two coordinates, and the fit has four parameters.
    uses: select
    in: ntuple
    with: {define: {ndof: 2 * trk_nstub - 4}}

  labelled:
    uses: label
    in: tracks
    with: {signal: trk_genuine != 0, test_fraction: 0}

  likelihood:
    description: The fit's probability, and that of so few stubs in six layers.
    uses: ghost_likelihood
    in: labelled
    with:
      fit: {chi2: trk_chi2, ndof: ndof}
      counts: {stubs: {found: trk_nstub, expected: 6, efficiency: $params.stub_efficiency}}

  network:
    description: In folds, so that every track is scored by a network that never saw its event.
    uses: train
    in: labelled
    with:
      method: network
      features: [trk_chi2 / ndof, trk_chi2rphi, trk_chi2rz, trk_bendchi2, trk_nstub, trk_pt, abs(trk_eta), abs(trk_z0)]
      folds: 5

  scored:
    uses: score
    in: {table: likelihood, model: network}

  scan:
    uses: scan
    in: scored
    foreach:
      method:
        chi2: {variable: trk_chi2 / ndof, keep: below}
        likelihood: {variable: ln_l, keep: above}
        network: {variable: score, keep: above}
    with: {variable: $item.method.variable, keep: $item.method.keep, at: {efficiency: $params.efficiency}, errors: events}

  curves:
    uses: plot
    in: scan@method=*
    with:
      x: efficiency
      y: rejection
      by: method
      draw: line
      x_error: 0
      y_error: 0
      x_range: [0.7, 1]
      y_range: [0, 1]
      x_label: real tracks kept
      y_label: ghosts rejected

  chi2:
    uses: histogram
    in: scored
    with: {column: trk_chi2 / ndof, log_x: true, x_label: $\chi^2$/ndof, <<: &both {by: label, series: {true: real, false: ghosts}, log_y: true}}
  ln_l:
    uses: histogram
    in: scored
    with: {column: ln_l, range: [-100, 0], flow: fold, x_label: ln L, <<: *both}
  score:
    uses: histogram
    in: scored
    with: {column: score, range: [0, 1], <<: *both}

  against:
    description: This file names no track's particle, so only the ghost rate has a meaning.
    uses: track_performance
    foreach:
      variable:
        pt: {column: trk_pt, edges: [2, 3, 5, 10, 100], label: '$p_T$ [GeV]', log: true}
        eta: {column: abs(trk_eta), edges: [0, 0.8, 1.6, 2.6], label: $|\eta|$, log: false}
    in: scored
    with: {column: $item.variable.column, edges: $item.variable.edges, particle: 'where(label, 0, -1)'}
  ghost_rates:
    uses: plot
    in: against
    with: {x: centre, y: ghost_rate, scale: 100, log_x: $item.variable.log, x_label: $item.variable.label, y_label: 'ghost rate [%]'}

  report:
    uses: report
    in: {methods: scan.summary@method=*, curves: curves, chi2: chi2.figure, ln_l: ln_l.figure, score: score.figure, importance: network.importance,
         ghost_rates: ghost_rates@*}
    with:
      sections:
        - title: Three ways to reject ghosts
          text: The errors take events, not tracks, to be independent.
          show:
            - {input: curves, caption: The ghosts that a cut rejects against the real tracks that it keeps.}
            - input: methods
              caption: Each method's AUC, and its cut at equal efficiency.
              columns: [method, auc, threshold, efficiency, rejection, ghost_rate]
              percent: [efficiency, rejection, ghost_rate]
        - title: The variables
          show:
            - {input: ghost_rates, caption: The ghost rate with no cut.}
            - {input: chi2, caption: The fit alone.}
            - {input: ln_l, caption: The likelihood. The first bin holds all that is lower too.}
            - {input: score, caption: The network.}
            - {input: importance, caption: The AUC that the network loses when each input is shuffled.}

publish:
  methods.csv: scan.summary@method=*
  curves.pdf: curves
  report.html: report
