# What the field uses today: a network, calibrated to a ghost probability, and the performance against pT, eta and
# occupancy. Part of ../needham2008.yaml.
stages:
  occupancy:
    uses: aggregate
    in: sim.hits
    with: {by: event, values: {occupancy: count()}}

  with_occupancy:
    uses: join
    in: {left: labelled, right: occupancy}
    with: {on: event}

  training:
    description: Half of these events train the network. The other half calibrate it and set its cut.
    uses: label
    in: with_occupancy@sample=training@luminosity=*
    with: {signal: label, test_fraction: 0.5}

  network:
    uses: train
    in: training.train
    with:
      method: network
      features:
        [chi2 / ndof, chi2, ndof, p, pt, asinh(pz / pt), occupancy, velo_r, velo_phi, tt, it, ot, velo_missed,
         velo_r_expected - velo_r, velo_phi_expected - velo_phi, tt_expected - tt, it_expected - it, ot_expected - ot,
         velo_r + velo_phi - velo_high, tt - tt_high, it - it_high]

  tuning: {uses: score, in: {table: training.test, model: network}}
  scored: {uses: score, in: {table: with_occupancy@sample=test, model: network}}

  calibration:
    uses: calibrate
    in: {table: tuning, test: scored@luminosity=*}
    with: {variable: 1 - score, label: not label}

  with_probability:
    uses: score
    in: {table: scored, model: calibration}
    with: {as: ghost_probability}

  promise:
    description: The ghost rate that the probability predicts with no truth, and the true one.
    uses: aggregate
    in: with_probability@luminosity=*
    with: {by: luminosity, values: {predicted: mean(ghost_probability), ghost_rate: count(not label) / count()}}

  by_network:
    uses: scan
    in: {table: scored, total: reconstructible}
    with: {max_thresholds: 2, match: [event, particle], errors: events, at: {relative_efficiency: 0.99}, threshold_error: true}

  # The three cuts against pT, eta and occupancy, at all luminosities together

  network_cut:
    description: The score that keeps 99% of the real tracks.
    uses: scan
    in: tuning
    with: {at: {efficiency: 0.99}}

  with_likelihood:
    uses: ghost_likelihood
    in: scored
    with: $params.terms

  accepted:
    uses: select
    foreach: {cut: {none: {keeps: ndof > 0}, likelihood: {keeps: ln_l >= $params.cut.likelihood}, network: {keeps: score >= $in.network.threshold}}}
    in: {table: with_likelihood@luminosity=*, network: network_cut.summary}
    with: {cuts: $item.cut.keeps}

  particles_with_occupancy:
    uses: join
    in: {left: reconstructible, right: occupancy@sample=test}
    with: {on: event}

  performance:
    uses: track_performance
    foreach:
      against: &against
        pt: {column: 'hypot(px, py)', edges: [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8, 1.2, 2, 4, 10], label: '$p_T$ [GeV]', log: true}
        eta: {column: 'asinh(pz / hypot(px, py))', edges: [1.8, 2.2, 2.6, 3, 3.4, 3.8, 4.2, 4.6, 5, 5.4], label: $\eta$, log: false}
        occupancy: {column: occupancy, edges: [0, 2000, 3000, 4000, 5000, 6500, 8000, 10000, 13000, 18000], label: hits in the event, log: false}
    in: {tracks: accepted, particles: particles_with_occupancy@luminosity=*}
    with: {column: $item.against.column, edges: $item.against.edges}

  performance_figure:
    uses: plot
    foreach: {rate: {efficiency: {label: efficiency}, ghost_rate: {label: ghost rate}}}
    in: performance@cut=*
    with: &rate_axes
      x: centre
      y: $item.rate
      by: cut
      draw: joined
      scale: 100
      series:
        none: {label: no cut, colour: grey, marker: square}
        likelihood: {colour: red, marker: circle}
        network: {colour: blue, marker: open_circle}
      log_x: $item.against.log
      x_label: $item.against.label
      y_label: ${item.rate.label} [%]

  # A seed is in one long track at most, so those have hardly a clone. The VELO-TT candidates have many.

  few_occupancy:
    uses: aggregate
    in: few.hits
    with: {by: event, values: {occupancy: count()}}

  winners_with_occupancy: {uses: join, in: {left: winners, right: few_occupancy}, with: {on: event}}

  clones:
    uses: track_performance
    foreach: {against: *against}
    in: winners_with_occupancy
    with: {column: $item.against.column, edges: $item.against.edges}

  clone_figure:
    uses: plot
    in: clones@judge=*
    with:
      <<: *rate_axes
      y: clone_rate
      by: judge
      cuts: [judge != "chi2", tracks - ghosts >= 50]
      series:
        none: {label: all candidates, colour: grey, marker: square}
        likelihood: {label: the likeliest, colour: red, marker: circle}
      y_label: clone rate [%]
