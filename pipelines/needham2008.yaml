description: |
  Identification of ghost tracks using a likelihood method
  After M. Needham, LHCb-2008-026. cutflow's docs/needham2008.md says what is calibrated and what is predicted.

include:
  - needham2008/figures.yaml                 # the note's figures and tables
  - needham2008/shapes.yaml                  # its equations 2 and 3, and the tail of P(chi2)
  - needham2008/open_choices.yaml            # how the results depend on what the note leaves open
  - needham2008/proposals.yaml               # what it proposes and conjectures
  - needham2008/network.yaml                 # what the field uses today
  - needham2008/report.yaml
  - needham2008/checks.yaml

params:
  events:
    nominal: 24000                           # at 2e32
    raised: 500                              # at each higher luminosity
    side_studies: 2500                       # the first of those at 2e32, for the other track types and the side studies
  seed: 1
  cut: {chi2: 6, likelihood: -60}
  # Tables 1 and 2
  efficiency: {velo_r: 0.97, velo_phi: 0.94, tt: 0.9, it: 0.99, ot: 0.94, velo_high: 0.99, tt_high: 0.91, it_high: 0.94}
  # The likelihood (section 2)
  terms:
    fit: {chi2: chi2, ndof: ndof}
    counts:                                  # equation 1
      velo_r: {found: velo_r, expected: velo_r_expected, efficiency: $params.efficiency.velo_r}
      velo_phi: {found: velo_phi, expected: velo_phi_expected, efficiency: $params.efficiency.velo_phi}
      tt: {found: tt, expected: tt_expected, efficiency: $params.efficiency.tt, when: tt_expected > 2}
      it: {found: it, expected: it_expected, efficiency: $params.efficiency.it, when: it > 0}
      ot: {found: ot, expected: ot_expected, efficiency: $params.efficiency.ot, when: ot > 0}
      velo_high: {found: velo_high, expected: velo_r + velo_phi, efficiency: $params.efficiency.velo_high}
      tt_high: {found: tt_high, expected: tt, efficiency: $params.efficiency.tt_high, when: tt_expected > 2}
      it_high: {found: it_high, expected: it, efficiency: $params.efficiency.it_high}
    misses:                                  # equation 2
      ot: {distances: ot_miss_mm, floor: 0.261, slope: 5.1, offset: -11.87, when: ot > 0}

stages:
  # The samples and their tracks (section 3)

  sim:
    uses: simulate_tracker
    foreach:
      luminosity:
        - {name: 2, events: $params.events.nominal, process: b_to_jpsi_k0s}
        - &raised {name: 5, events: $params.events.raised, process: inclusive_b}
        - {<<: *raised, name: 8}
        - {<<: *raised, name: 10}
        - {<<: *raised, name: 20}
      sample:
        test: {share: 1, seed: $params.seed}
        training: {share: 0.15, seed: $params.seed + 1}      # other events, for the network alone
    with:
      events: ceil($item.luminosity.events * $item.sample.share)
      first_event: ($item.luminosity.name - 2) * 1e8
      process: $item.luminosity.process
      luminosity: $item.luminosity.name
      seed: $item.sample.seed

  found:
    uses: find_tracks
    in: sim.hits
    with: {only_long: true}

  fitted:
    uses: fit_tracks
    in: {tracks: found.long, hits: sim.hits}

  counted:
    uses: expected_hits
    in: {tracks: fitted, hits: sim.hits}

  labelled:
    description: A track is real if one particle of its own crossing made 70% of the hits in each segment.
    uses: label
    in: {table: counted, truth: sim.hits}
    with: {segments: [velo_hits, t_hits], min_fraction: 0.7, test_fraction: 0}

  reconstructible:
    description: The particles that the efficiency is taken over. Electrons are left out.
    uses: select
    in: sim.particles@sample=test
    with: {cuts: [in_velo && in_t, abs(pdg) != 11]}

  likelihood:
    uses: ghost_likelihood
    in: labelled@sample=test
    with: $params.terms

  reweighted:
    description: Two softer terms for the fit, from equation 3 and footnote 1.
    uses: ghost_likelihood
    in: likelihood@luminosity=2
    foreach: {weighting: {beta: {fit: {beta: [0.63, 0.86]}}, third: {fit: {weight: 3}}}}
    with: {fit: $item.weighting.fit, as: softer}

  # Efficiency against ghost rate (section 3.1). Each summary is at 99% of the efficiency with no cut.

  by_chi2:
    uses: scan
    in: {table: labelled@sample=test, total: reconstructible}
    with:
      <<: &by_particle {match: [event, particle], errors: events, at: {relative_efficiency: 0.99}, threshold_error: true}
      variable: chi2 / ndof
      keep: below
      thresholds: [1.5, 2, 2.5, 3, 4, 6, 8, 10, 15, .inf]

  by_likelihood:
    uses: scan
    in: {table: likelihood, total: reconstructible}
    with: {<<: *by_particle, variable: ln_l, thresholds: &cuts [-10, -20, -30, -40, -50, -60, -70, -80, -90, -100, -.inf]}

  by_reweighted:
    uses: scan
    in: {table: reweighted, total: reconstructible@luminosity=2}
    with: {<<: *by_particle, variable: ln_l - ln_l_fit + softer, thresholds: *cuts}

  # Against luminosity (section 3.2)

  kept:
    uses: select
    foreach:
      cut:
        none: {keeps: ndof > 0, table: labelled@sample=test}
        chi2: {keeps: chi2 / ndof <= $params.cut.chi2, table: labelled@sample=test}
        likelihood: {keeps: ln_l >= $params.cut.likelihood, table: likelihood}
    in: $item.cut.table
    with: {define: {kept: $item.cut.keeps}}

  rates:
    uses: scan
    in: {table: kept, total: reconstructible}
    with: {<<: *by_particle, variable: kept, thresholds: [1], at: null, threshold_error: false, baseline: chi2 / ndof <= $params.cut.chi2}

  # The same for each type of track (section 3.3), in fewer events

  few:
    uses: simulate_tracker
    with: {events: $params.events.side_studies, seed: $params.seed}

  few_found: {uses: find_tracks, in: few.hits}

  few_fitted:
    uses: fit_tracks
    foreach:
      tracks: &types
        long: {segments: [velo_hits, t_hits], acceptance: in_velo && in_t, cuts: *cuts}
        downstream: {segments: [tt_hits, t_hits], acceptance: in_tt && in_t, cuts: &closer [-6, -8, -10, -15, -20, -30, -40, -50, -60, -.inf]}
        velo_tt: &velo_tt {segments: [velo_hits, tt_hits], acceptance: in_velo && in_tt, cuts: *closer}
        velo_tt_candidates: *velo_tt         # before they compete
        seed: {segments: [t_hits], acceptance: in_velo && in_t, cuts: [-10, -15, -20, -25, -30, -35, -40, -.inf]}
    in: {tracks: few_found.$item.tracks, hits: few.hits}

  few_counted: {uses: expected_hits, in: {tracks: few_fitted, hits: few.hits}}
  few_labelled: {uses: label, in: {table: few_counted, truth: few.hits}, with: {segments: $item.tracks.segments, test_fraction: 0}}
  few_likelihood: {uses: ghost_likelihood, in: few_labelled, with: $params.terms}
  few_reconstructible:
    uses: select
    foreach: {tracks: *types}
    in: few.particles
    with: {cuts: [$item.tracks.acceptance, abs(pdg) != 11]}

  few_by_chi2:
    uses: scan
    in: {table: few_labelled, total: few_reconstructible}
    with: {<<: *by_particle, variable: chi2 / ndof, keep: below, thresholds: [.inf]}

  few_by_likelihood:
    uses: scan
    in: {table: few_likelihood, total: few_reconstructible}
    with: {<<: *by_particle, variable: ln_l, thresholds: $item.tracks.cuts}

publish:
  luminosity.csv: luminosity
  rejection.csv: rejection
  report.html: report
