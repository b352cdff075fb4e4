description: |
  Identification of ghost tracks using a likelihood method
  After M. Needham, LHCb-2008-026. cutflow's docs/needham2008.md says what is calibrated and what is predicted.

include: [needham2008/figures.yaml, needham2008/report.yaml, needham2008/checks.yaml]

params:
  events:
    nominal: 24000                           # at 2e32
    raised: 500                              # at each higher luminosity
    side_studies: $params.events.nominal     # the first of those at 2e32, for the other track types and the other fits
  cut: {chi2: 6, likelihood: -60}
  misfit: 0.5                                # the wrong resolutions over the true ones
  # Tables 1 and 2
  efficiency: {velo_r: 0.97, velo_phi: 0.94, tt: 0.9, it: 0.99, ot: 0.94, velo_high: 0.99, tt_high: 0.91, it_high: 0.94}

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
        test: {share: 1, seed: 1}
        training: {share: 0.15, seed: 2}       # other events, for the network alone
    with:
      events: ceil($item.luminosity.events * $item.sample.share)
      first_event: ($item.luminosity.name - 2) * 1e8
      process: $item.luminosity.process
      luminosity: $item.luminosity.name
      seed: $item.sample.seed
      response:
        high_threshold: {velo: 0.99, tt: 0.91, it: 0.94}
        spillover_high_threshold: {velo: 0.10, tt: 0.16, it: 0.06}

  found:
    uses: find_tracks
    in: sim.hits

  tracks:
    uses: select
    foreach:
      tracks: &tracks
        long: &long
          found: long
          events: .inf
          geometry: {}
          segments: [velo_hits, t_hits]
          acceptance: in_velo && in_t
          cuts: [-10, -20, -30, -40, -50, -60, -70, -80, -90, -100, -.inf]
        fewer_long: &side {<<: *long, events: $params.events.side_studies}
        downstream: &downstream
          <<: *side
          found: downstream
          segments: [tt_hits, t_hits]
          acceptance: in_tt && in_t
          cuts: [-6, -8, -10, -15, -20, -30, -40, -50, -60, -.inf]
        velo_tt: &velo_tt
          <<: *downstream
          found: velo_tt
          segments: [velo_hits, tt_hits]
          acceptance: in_velo && in_tt
        seed:
          <<: *side
          found: seed
          segments: [t_hits]
          cuts: [-10, -15, -20, -25, -30, -35, -40, -.inf]
        rivals:                                # every VELO-TT candidate, before they compete
          <<: *velo_tt
          found: velo_tt_candidates
        misfitted:                             # long tracks, fitted with wrong resolutions (section 4)
          <<: *side
          geometry:
            velo: {resolution: 0.2 * $params.misfit}
            tt: {resolution: 0.055 * $params.misfit}
            it: {resolution: 0.055 * $params.misfit}
            ot: {resolution: 0.2 * $params.misfit}
    in: found.$item.tracks.found
    with: {cuts: [event < $item.tracks.events]}

  fitted:
    uses: fit_tracks
    in: {tracks: tracks, hits: sim.hits}
    with: {geometry: $item.tracks.geometry}

  counted:
    uses: expected_hits
    in: {tracks: fitted, hits: sim.hits}

  labelled:
    description: A track is real if one particle of its own crossing made 70% of the hits in each segment.
    uses: label
    in: {table: counted, truth: sim.hits}
    with: {segments: $item.tracks.segments, min_fraction: 0.7, test_fraction: 0}

  reconstructible:
    description: The particles that the efficiency is taken over. Electrons are left out.
    uses: select
    foreach: {tracks: *tracks}
    in: sim.particles@sample=test
    with: {cuts: [event < $item.tracks.events, $item.tracks.acceptance, abs(pdg) != 11], keep: [event, particle]}

  # The likelihood (section 2)

  likelihood:
    uses: ghost_likelihood
    in: labelled@sample=test
    foreach:
      efficiencies:
        note: $params.efficiency
        code:                                  # as LHCb's code had them in September 2007
          {velo_r: 0.965, velo_phi: 0.94, tt: 0.98, it: 0.99, ot: 0.94, velo_high: [0.955, 0.99], tt_high: 0.91, it_high: 0.94}
    with:
      fit: {chi2: chi2, ndof: ndof}
      counts:                                  # equation 1
        velo_r: {found: velo_r, expected: velo_r_expected, efficiency: $item.efficiencies.velo_r}
        velo_phi: {found: velo_phi, expected: velo_phi_expected, efficiency: $item.efficiencies.velo_phi}
        tt: {found: tt, expected: tt_expected, efficiency: $item.efficiencies.tt, when: tt_expected > 2}
        it: {found: it, expected: it_expected, efficiency: $item.efficiencies.it, when: it > 0}
        ot: {found: ot, expected: ot_expected, efficiency: $item.efficiencies.ot, when: ot > 0}
        velo_high: {found: velo_high, expected: velo_r + velo_phi, efficiency: $item.efficiencies.velo_high}
        tt_high: {found: tt_high, expected: tt, efficiency: $item.efficiencies.tt_high, when: tt_expected > 2}
        it_high: {found: it_high, expected: it, efficiency: $item.efficiencies.it_high}
      misses:                                  # equation 2
        ot: {distances: ot_miss_mm, floor: 0.261, slope: 5.1, offset: -11.87, when: ot > 0}

  reweighted:
    description: Two softer terms for the fit, from equation 3 and footnote 1.
    uses: ghost_likelihood
    in: likelihood@luminosity=2@efficiencies=note
    foreach: {weighting: {beta: {fit: {beta: [0.63, 0.86]}}, third: {fit: {weight: 3}}}}
    with: {fit: $item.weighting.fit, as: softer}

  # What LHCb did next: a network

  network:
    uses: train
    in: labelled@sample=training@tracks=long@luminosity=*
    with:
      method: network
      features:
        [chi2 / ndof, chi2, ndof, p, pt, velo_r, velo_phi, tt, it, ot, velo_missed,
         velo_r_expected - velo_r, velo_phi_expected - velo_phi, tt_expected - tt, it_expected - it, ot_expected - ot,
         velo_r + velo_phi - velo_high, tt - tt_high, it - it_high]

  scored:
    uses: score
    in: {table: labelled@tracks=long, model: network}

  network_cut:
    description: The score that keeps 99% of the real tracks of the training events at 2e32.
    uses: scan
    in: scored@sample=training@luminosity=2
    with: {at: {efficiency: 0.99}}

  judged:
    uses: select
    in: {table: scored@sample=test, cut: network_cut.summary}
    with: {define: {accepted: score >= $in.cut.threshold}}

  # Efficiency against ghost rate (sections 3.1 and 3.3). Each summary is at 99% of the efficiency with no cut.

  by_chi2:
    uses: scan
    in: {table: labelled@sample=test, total: reconstructible}
    with:
      <<: &by_particle {match: [event, particle], errors: events, at: {relative_efficiency: 0.99}}
      variable: chi2 / ndof
      keep: below
      thresholds: [1.5, 2, 2.5, 3, 4, 6, 8, 10, 15, .inf]

  by_likelihood:
    uses: scan
    in: {table: likelihood, total: reconstructible}
    with: {<<: *by_particle, variable: ln_l, thresholds: $item.tracks.cuts}

  by_reweighted:
    uses: scan
    in: {table: reweighted, total: reconstructible@luminosity=2}
    with: {<<: *by_particle, variable: ln_l - ln_l_fit + softer, thresholds: $item.tracks.cuts}

  by_network:
    uses: scan
    in: {table: scored@sample=test, total: reconstructible@tracks=long}
    with: {<<: *by_particle, variable: score, max_thresholds: 40}

  # Against luminosity (section 3.2)

  kept:
    uses: select
    foreach:
      cut:
        none: {keeps: ndof > 0, table: labelled@sample=test@tracks=long}
        chi2: {keeps: chi2 / ndof <= $params.cut.chi2, table: labelled@sample=test@tracks=long}
        likelihood: {keeps: ln_l >= $params.cut.likelihood, table: likelihood@efficiencies=note@tracks=long}
        network: {keeps: accepted, table: judged}
    in: $item.cut.table
    with: {define: {kept: $item.cut.keeps}}

  rates:
    uses: scan
    in: {table: kept, total: reconstructible@tracks=long}
    with: {<<: *by_particle, variable: kept, thresholds: [1], at: null, baseline: chi2 / ndof <= $params.cut.chi2}

  fits_by_event:
    uses: aggregate
    in: kept
    with: {by: event, values: {n: count(kept && label), s: 'sum(where(kept && label, probability, 0))'}}

  fit_quality:
    description: The mean P(chi2) of the real tracks that are kept, with an error that takes events as independent.
    uses: aggregate
    in: fits_by_event
    with:
      values:
        mean: sum(s) / sum(n)
        error: sqrt(sum(s * s) - 2 * mean * sum(s * n) + mean**2 * sum(n * n)) / sum(n)

  rows:
    uses: select
    in: {table: rates, fit: fit_quality}
    with:
      define: {mean_probability: $in.fit.mean, mean_probability_error: $in.fit.error}
      keep: [efficiency, efficiency_error, ghost_rate, ghost_rate_error, mean_probability, mean_probability_error,
             relative_efficiency, relative_efficiency_error, purity_gain, purity_gain_error]

  luminosity:
    uses: select
    in: rows@*
    with: {sort: luminosity, keep: [luminosity, cut, efficiency*, ghost_rate*, mean_probability*]}

  # What the note proposes: rival VELO-TT candidates compete by likelihood (section 3.3)

  winners:
    uses: select
    foreach: {judge: {chi2: {best: {lowest: chi2 / ndof}}, likelihood: {best: {highest: ln_l}}}}
    in: likelihood@luminosity=2@tracks=rivals@efficiencies=note
    with: {event: [event, velo_segment], best: $item.judge.best}

  by_judge:
    uses: scan
    in: {table: winners, total: reconstructible@luminosity=2@tracks=rivals}
    with: {<<: *by_particle, variable: ln_l, thresholds: [-.inf], at: null}

publish:
  luminosity.csv: luminosity
  rejection.csv: rejection
  report.html: report
