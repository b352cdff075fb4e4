# The note's eleven figures, and the tables beside them. Part of ../needham2008.yaml.
stages:
  long_tracks:
    uses: select
    in: labelled@sample=test@luminosity=2@tracks=long
    with: {cuts: label}

  hit_rates:
    description: Tables 1 and 2 as measured on real long tracks, under the conditions of the likelihood's terms.
    uses: aggregate
    in: long_tracks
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

  moments:
    uses: aggregate
    in: long_tracks
    with:
      define: {P: probability}
      values:
        mean: mean(P)
        rms: std(P)
        skewness: (mean(P**3) - 3 * mean * rms**2 - mean**3) / rms**3
        kurtosis: (mean(P**4) - 4 * mean * mean(P**3) + 6 * mean**2 * rms**2 + 3 * mean**4) / rms**4 - 3

  misses:
    uses: histogram
    in: long_tracks
    with: {column: ot_miss_mm, bins: 49, range: [0, 2.45], normalise: density}

  figure_1:
    uses: fit_curve
    in: misses
    with:
      x: centre
      y: density
      model: floor + exp(slope * x + offset)
      start: {floor: 0.261, slope: 5.1, offset: -11.87}
      curves: {the note: 0.261 + exp(5.1 * x - 11.87)}
      x_label: distance from the wire [mm]
      y_label: misses per mm, normalised
      x_range: [0, 2.5]
      y_range: [0, null]

  probabilities:
    uses: histogram
    in: long_tracks
    with: {column: probability, bins: 100, range: [0, 1], normalise: density}

  figure_2:
    uses: fit_curve
    in: probabilities
    with:
      x: centre
      y: density
      model: norm * x**(u1 - 1) * (1 - x)**(u2 - 1)
      integrate: true
      start: {norm: 0.56, u1: 0.63, u2: 0.86}
      curves: {the note: 0.5639 * x**(0.63 - 1) * (1 - x)**(0.86 - 1)}
      x_label: $P(\chi^2)$
      y_label: tracks, normalised
      x_range: [-0.03, 1]
      log_y: true

  spectrum:
    description: Figure 3, and the left halves of figures 9 to 11.
    uses: histogram
    in: likelihood@luminosity=2@efficiencies=note
    with:
      column: ln_l
      by: label
      bins: 51
      range: [-100, 2]
      log_y: true
      series: {true: {label: real, colour: black}, false: {label: ghosts, draw: points, colour: red}}
      x_label: $\ln L$
      y_label: tracks

  figure_4:
    uses: plot
    in:
      chi2: by_chi2@luminosity=2@tracks=long
      likelihood: by_likelihood@luminosity=2@tracks=long@efficiencies=note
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
      likelihood: by_likelihood@luminosity=2@tracks=fewer_long@efficiencies=note
      beta: by_reweighted@tracks=fewer_long@weighting=beta
      third: by_reweighted@tracks=fewer_long@weighting=third
    with:
      <<: *axes
      draw: joined
      layers:
        - *likelihood
        - {table: beta, label: $\beta$ reweighting, colour: black, marker: triangle}
        - &third {table: third, label: $\ln P / 3$, colour: blue, marker: open_square}

  efficiencies_figure:
    uses: plot
    in: by_likelihood@luminosity=2@tracks=long@efficiencies=*
    with:
      <<: *axes
      by: efficiencies
      draw: joined
      series:
        note: {label: the note's efficiencies, colour: red, marker: circle}
        code: {label: those of LHCb's code, colour: green, marker: open_circle}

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
        network: {colour: blue, marker: open_circle}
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
    in: by_likelihood@luminosity=2@efficiencies=note
    with: {<<: *axes, layers: [{draw: joined, colour: red, tags: threshold}]}

  misfitted_curves:
    uses: plot
    in:
      chi2: by_chi2@luminosity=2@tracks=misfitted
      likelihood: by_likelihood@luminosity=2@tracks=misfitted@efficiencies=note
      third: by_reweighted@tracks=misfitted@weighting=third
    with: {<<: *axes, draw: joined, layers: [*chi2, *likelihood, *third]}

  # Each method at 99% of the efficiency with no cut

  at_99:
    uses: select
    foreach:
      method:
        chi2: {scan: by_chi2.summary@tracks=long}
        likelihood: {scan: by_likelihood.summary@tracks=long@efficiencies=note}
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
    foreach:
      method:
        chi2: {scan: by_chi2.summary@luminosity=2@tracks=*}
        likelihood: {scan: by_likelihood.summary@luminosity=2@efficiencies=note@tracks=*}
    in: $item.method.scan
    with:
      cuts: tracks != "rivals" && tracks != "fewer_long"
      keep: [tracks, threshold, rejection, rejection_error, auc, auc_error]

  separation:
    uses: select
    in: by_type@*

  competition:
    uses: select
    in: by_judge@*
    with: {keep: [judge, efficiency, efficiency_error, ghost_rate, ghost_rate_error]}
