description: |
  K0S from hits to a peak
  Drops ghost tracks as in Needham (2008), then selects V0s with a network as in Justice (1996).

params:                # `cutflow run -S efficiency=0.8` sets one for a single run
  events: 1500         # more sharpen the peak, and only the new ones are simulated
  min_likelihood: -60  # a track below it is taken for a ghost
  efficiency: 0.9      # the share of true K0S that the network's cut keeps

stages:                # `cutflow stages KIND` describes a kind's inputs, settings and outputs
  # ---- From collisions to tracks ----

  sim: {uses: simulate_tracker, with: {events: $params.events}}
  found: {uses: find_tracks, in: sim.hits}
  fitted: {uses: fit_tracks, in: {tracks: found.long, hits: sim.hits}, with: {covariance: true}}
  counted: {uses: expected_hits, in: {tracks: fitted, hits: sim.hits}}

  matched:
    description: Each track's true particle, which only `labelled` uses.
    uses: label
    in: {table: counted, truth: sim.hits}
    with: {segments: [velo_hits, t_hits], test_fraction: 0}

  likelihood:
    uses: ghost_likelihood
    in: matched
    with:
      fit: {}
      counts:
        velo: {found: velo_r + velo_phi, expected: velo_r_expected + velo_phi_expected, efficiency: 0.955}
        tt: {found: tt, expected: tt_expected, efficiency: 0.9}
        t: {found: it + ot, expected: it_expected + ot_expected, efficiency: 0.95}

  tracks:
    uses: select
    in: likelihood
    with:
      cuts:
        no ghost: ln_l > $params.min_likelihood
        momentum: p > 2

  # ---- From tracks to a peak ----

  candidates:
    description: The VELO has no field, so tracks are straight there.
    uses: fit_v0
    in: {tracks: tracks, vertices: sim.vertices}
    with:
      decay: k0s
      field: [0, 0, 0]
      units: {length: mm}
      min_dca: 0.15
      max_dr: 0.5
      cuts: [0.4 < mass < 0.6]
      daughters: particle

  labelled:
    uses: label
    in: {table: candidates, truth: sim.particles}
    with: {pdg: 310, test_fraction: 0.5}

  network:
    uses: train
    in: labelled.train
    with: {method: network, features: [d, b, dr, d_pair, dca_pos, dca_neg, chi2_ndof]}

  scored: {uses: score, in: {table: labelled.test, model: network}}
  scan: {uses: scan, in: scored, with: {at: {efficiency: $params.efficiency}}}

  selected:
    description: The threshold comes from the scan, so no number is copied by hand.
    uses: select
    in: {table: scored, best: scan.summary}
    with:
      cuts:
        network: score >= $in.best.threshold

  peak:
    uses: fit_mass
    in: selected
    with: {column: mass, range: [0.4, 0.6], signal: gaussian, background: flat, x_label: '$\pi^+\pi^-$ mass [GeV]'}

  masses:
    uses: plot
    in: {before: scored, after: selected}
    with:
      x: mass
      x_range: [0.4, 0.6]
      x_label: $\pi^+\pi^-$ mass [GeV]
      layers: [{table: before, label: all candidates}, {table: after, label: selected, draw: filled}]

  report:
    uses: report
    in: [peak, peak.figure, masses, scan.summary, tracks.cutflow, candidates.cutflow, selected.cutflow]
    with:
      title: $K^0_S$ from hits to a peak
      sections:
        - title: The peak
          text: >
            The fit finds {{peak.signal}} decays at {{peak.mean}} GeV, with a width of {{peak.sigma}} GeV.
            The network's cut keeps {{scan.summary.efficiency:.0%}} of the true candidates, at a purity of
            {{scan.summary.purity:.0%}}.
          show:
            - {input: masses, caption: "The test events' candidates, before and after the network's cut."}
            - {input: peak.figure, caption: The fit to the selected ones.}
        - title: The selection
          show:
            - {input: tracks.cutflow, caption: Tracks.}
            - {input: candidates.cutflow, caption: Pairs of tracks.}
            - {input: selected.cutflow, caption: The test events' candidates.}

publish:
  peak.csv: peak
  peak.png: peak.figure
  report.html: report

checks:
  the peak is at the K0S mass:
    stage: peak
    assert: [abs(mean - 0.497611) < 0.0015, sigma < 0.006, signal > 5 * signal_error]
