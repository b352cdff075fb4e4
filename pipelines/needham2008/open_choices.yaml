# How the results for long tracks at 2e32 depend on what the note leaves open. Part of ../needham2008.yaml.
stages:
  # Sensors as efficient as real ones. Elsewhere they are calibrated to lose all that Table 1 lacks.

  physical_sim:
    uses: simulate_tracker
    with:
      events: $params.events.side_studies
      seed: $params.seed
      response: {efficiency: {velo_r: 0.995, velo_phi: 0.995, tt: 0.997, it: 0.998}, straw_efficiency: 0.99}

  # LHCb's forward tracking asked for pT > 80 MeV. That removes ghosts, and a looser match restores the calibrated rate.

  choice_found:
    uses: find_tracks
    foreach:
      choice: &choices
        default: {sim: few, finding: {}}
        pt_cut: {sim: few, finding: {only_long: true, min_pt: 0.08}}
        pt_cut_recalibrated: {sim: few, finding: {only_long: true, min_pt: 0.08, max_match_chi2: 220}}
        physical_sensors: {sim: physical_sim, finding: {only_long: true}}
    in: &hits ${item.choice.sim}.hits
    with: $item.choice.finding

  choice_fitted: {uses: fit_tracks, in: {tracks: choice_found, hits: *hits}}
  choice_counted: {uses: expected_hits, in: {tracks: choice_fitted, hits: *hits}}
  choice_labelled:
    uses: label
    in: {table: choice_counted, truth: *hits}
    with: {segments: [velo_hits, t_hits], test_fraction: 0}
  choice_likelihood: {uses: ghost_likelihood, in: choice_labelled, with: $params.terms}
  choice_particles:
    uses: select
    foreach: {choice: *choices}
    in: ${item.choice.sim}.particles
    with: {cuts: [in_velo && in_t, abs(pdg) != 11]}

  by_choice:
    uses: scan
    foreach:
      cut: {none: {keeps: ndof > 0}, chi2: {keeps: chi2 / ndof <= $params.cut.chi2}, likelihood: {keeps: ln_l >= $params.cut.likelihood}}
    in: {table: choice_likelihood, total: choice_particles}
    with: {variable: $item.cut.keeps, thresholds: [1], match: [event, particle], errors: events}

  choices:
    uses: select
    in: by_choice@*
    with: {keep: [choice, cut, efficiency, efficiency_error, ghost_rate, ghost_rate_error, relative_efficiency, relative_efficiency_error]}

  real_long_physical:
    uses: select
    in: choice_labelled@choice=physical_sensors
    with: {cuts: label}

  # LHCb's code of September 2007 had other efficiencies in three terms.

  coded:
    uses: ghost_likelihood
    in: likelihood@luminosity=2
    with:
      as: coded
      counts:
        velo_r: {found: velo_r, expected: velo_r_expected, efficiency: 0.965}
        tt: {found: tt, expected: tt_expected, efficiency: 0.98, when: tt_expected > 2}
        velo_high: {found: velo_high, expected: velo_r + velo_phi, efficiency: [0.955, 0.99]}

  by_coded:
    uses: scan
    in: {table: coded, total: reconstructible@luminosity=2}
    with:
      variable: ln_l - ln_l_velo_r - ln_l_tt - ln_l_velo_high + coded
      thresholds: [$params.cut.likelihood]
      match: [event, particle]
      errors: events
