description: |
  K0S from hits to a peak
  Drops ghost tracks as in Needham (2008), then selects V0s with a network as in Justice (1996).

params:
  events: 3000

stages:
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
      cuts: {no ghost: ln_l > -60, preselection: p > 2}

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
  scan: {uses: scan, in: scored, with: {at: {efficiency: 0.9}}}
  selected: {uses: select, in: {table: scored, best: scan.summary}, with: {cuts: [score >= $in.best.threshold]}}
  peak: {uses: fit_mass, in: selected, with: {column: mass, range: [0.4, 0.6], signal: gaussian, background: flat}}
  report: {uses: report, in: [peak.figure, peak, tracks.cutflow, candidates.cutflow, scan]}

publish:
  peak.csv: peak
  report.html: report

checks:
  the peak is at the K0S mass:
    stage: peak
    assert: [abs(mean - 0.497611) < 0.001, sigma < 0.006, signal > 2 * background]
