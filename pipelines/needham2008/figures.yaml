# The note's figures 3 to 11, and the tables beside them. Part of ../needham2008.yaml.
stages:
  real_long:
    uses: select
    in: labelled@sample=test@luminosity=2
    with: {cuts: label}

  hit_rates:
    description: Tables 1 and 2 as measured on real long tracks, under the conditions of the likelihood's terms.
    uses: aggregate
    foreach: {sensors: {calibrated: {tracks: real_long}, physical: {tracks: real_long_physical}}}
    in: $item.sensors.tracks
    with:
      define:
        r: min(velo_r, velo_r_expected)
        phi: min(velo_phi, velo_phi_expected)
        tt_due: where(tt_expected > 2, tt_expected, 0)
        it_due: where(it > 0, it_expected, 0)
        ot_due: where(ot > 0, ot_expected, 0)
        tt_found: min(tt, tt_due)
        it_found: min(it, it_due)
        ot_found: min(ot, ot_due)
      values:
        velo_r: sum(r) / sum(velo_r_expected)
        velo_phi: sum(phi) / sum(velo_phi_expected)
        tt: sum(tt_found) / sum(tt_due)
        it: sum(it_found) / sum(it_due)
        ot: sum(ot_found) / sum(ot_due)
        velo_high: sum(velo_high) / sum(velo_r + velo_phi)
        tt_high: sum(tt_high) / sum(tt)
        it_high: sum(it_high) / sum(it)

  spectrum:
    description: Figure 3, and the left halves of figures 9 to 11.
    uses: histogram
    foreach:
      tracks:
        long: {table: likelihood@luminosity=2}
        downstream: {table: few_likelihood@tracks=downstream}
        velo_tt: {table: few_likelihood@tracks=velo_tt}
        seed: {table: few_likelihood@tracks=seed}
    in: $item.tracks.table
    with:
      column: ln_l
      by: label
      bins: 51
      range: [-100, 2]
      flow: quiet                            # the note's axis ends there too
      log_y: true
      series: {true: {label: real, colour: black}, false: {label: ghosts, draw: points, colour: red}}
      x_label: $\ln L$
      y_label: tracks

  figure_4:
    uses: plot
    in:
      chi2: by_chi2@luminosity=2
      likelihood: by_likelihood@luminosity=2
    with:
      <<: &axes {x: efficiency, y: ghost_rate, x_label: efficiency, y_label: ghost rate, y_range: [0, null]}
      draw: joined
      layers:
        - &chi2 {table: chi2, label: $\chi^2$/ndof, colour: black, marker: triangle}
        - &likelihood {table: likelihood, label: likelihood, colour: red, marker: circle}
      marks: [{y: 0.104, label: "the note at 6 or -60"}]

  figure_5:
    uses: plot
    in:
      likelihood: by_likelihood@luminosity=2
      beta: by_reweighted@weighting=beta
      third: by_reweighted@weighting=third
    with:
      <<: *axes
      draw: joined
      layers:
        - *likelihood
        - {table: beta, label: $\beta$ reweighting, colour: black, marker: triangle}
        - {table: third, label: $\ln P / 3$, colour: blue, marker: open_square}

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

  figure_6:
    uses: plot
    in: luminosity
    with: &by_luminosity
      x: luminosity
      y: efficiency
      by: cut
      draw: joined
      scale: 100
      series:
        none: {label: no cut, colour: grey, marker: square}
        chi2: {label: $\chi^2$/ndof, colour: black, marker: triangle}
        likelihood: {colour: red, marker: circle}
      x_label: luminosity [10^{32} cm^{-2} s^{-1}]
      y_label: efficiency [%]

  figure_7:
    uses: plot
    in: luminosity
    with:
      <<: *by_luminosity
      y: mean_probability
      cuts: cut == "none"
      scale: 1
      series: {none: {label: real long tracks, colour: black}}
      y_label: mean $P(\chi^2)$
      y_range: [0, 0.5]
      marks: [{x: 2, y: 0.4108, label: the note}]

  figure_8:
    uses: plot
    in: luminosity
    with:
      <<: *by_luminosity
      y: ghost_rate
      y_label: ghost rate [%]
      y_range: [0, null]
      marks: [{x: 2, y: 10.4, label: "the note, after either cut"}]

  curve:
    description: The right halves of figures 9 to 11.
    uses: plot
    in: few_by_likelihood
    with: {<<: *axes, layers: [{draw: joined, colour: red, tags: threshold}]}

  # Each method at 99% of the efficiency with no cut

  at_99:
    uses: select
    foreach:
      method:
        chi2: {scan: by_chi2.summary}
        likelihood: {scan: by_likelihood.summary}
        network: {scan: by_network.summary}
    in: $item.method.scan
    with: {keep: [threshold, rejection, rejection_error, ghost_rate, ghost_rate_error, auc, auc_error]}

  rejection:
    uses: select
    in: at_99@*
    with: {sort: luminosity, keep: [luminosity, method, threshold, rejection*, ghost_rate*, auc*]}

  rejection_figure:
    uses: plot
    in: rejection
    with:
      <<: *by_luminosity
      y: rejection
      by: method
      series:
        chi2: {label: $\chi^2$/ndof, colour: black, marker: triangle}
        likelihood: {colour: red, marker: circle}
        network: {colour: blue, marker: open_circle}
      y_label: ghosts removed at 99% efficiency [%]
      y_range: [0, null]

  by_type:
    uses: select
    foreach: {method: [chi2, likelihood]}
    in: few_by_${item.method}.summary@tracks=*
    with:
      cuts: tracks != "velo_tt_candidates"
      keep: [tracks, threshold, rejection, rejection_error, auc, auc_error]

  separation:
    uses: select
    in: by_type@*
