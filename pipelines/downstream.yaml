description: K0S decays from the tracks of a forward spectrometer that start behind its vertex detector

params:
  events: 2000
  seed: 1

stages:
  collisions: {uses: simulate_tracker, with: {events: $params.events, seed: $params.seed}}
  found: {uses: find_tracks, in: collisions.hits}
  fitted: {uses: fit_tracks, in: {tracks: found.downstream, hits: collisions.hits}, with: {covariance: true}}
  tracks:
    description: The truth serves only to choose the true decays below.
    uses: label
    in: {table: fitted, truth: collisions.hits}
    with: {segments: [tt_hits, t_hits], test_fraction: 0}

  field:
    description: The magnet's fringe field, in tesla against z in mm.
    uses: read
    with: {path: downstream/field.csv}
  candidates:
    description: Each track is followed back for up to two metres, through the fringe field and the material.
    uses: fit_v0
    in: {tracks: tracks, vertices: collisions.vertices, field_map: field}
    with:
      decay: k0s
      units: {length: mm}
      material:
        - {z: 830, radiation_lengths: 0.06}
        - {z: 1700, radiation_lengths: 0.065}
        - {z: 2200, radiation_lengths: 0.3, radius: 30}
      positive: &good chi2 < 3 * ndof
      negative: *good
      max_dr: 20
      prefit_cuts: [0.35 < mass < 0.65, 0 < z < 2600]
      cuts: [0.42 < mass < 0.58, chi2 < 10, 300 < z < 2300, ip_chi2 < 20]
      define: {pull: (mass - 0.497611) / mass_error}
      daughters: [particle]
  peak:
    uses: fit_mass
    in: candidates
    with: {column: mass, range: [0.42, 0.58], signal: double_gaussian, background: linear, x_label: '$\pi^+\pi^-$ mass [GeV]'}

  labelled:
    uses: label
    in: {table: candidates, truth: collisions.particles}
    with: {pdg: 310, test_fraction: 0}
  decays: {uses: select, in: labelled, with: {cuts: [label]}}
  pulls:
    uses: fit_mass
    in: decays
    with: {column: pull, range: [-5, 5], signal: gaussian, background: none, x_label: mass pull}

  report:
    uses: report
    in: [peak, peak.figure, pulls, pulls.figure, candidates.cutflow]
    with:
      title: $K^0_S$ decays from downstream tracks
      text: The fit finds {{peak.signal}} decays. The mass pull of the true ones is {{pulls.sigma}} wide.
      sections:
        - title: Mass
          show:
            - {input: peak.figure, caption: The selected pairs as two pions.}
            - {input: pulls.figure, caption: The distance of a true decay's mass from the known one over its error.}
        - title: Selection
          show:
            - {input: candidates.cutflow, caption: From pairs of tracks to candidates.}

publish:
  k0s.parquet: candidates
  pulls.csv: pulls
  report.html: report

checks:
  pulls: {assert: [status == "converged", abs(mean) < 0.3, 0.9 < sigma < 1.3]}
