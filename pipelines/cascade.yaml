# For your own tracks, replace `collisions` by your data and your simulation.
description: Xi and Omega baryons, from tracks through Lambdas to a classifier and a fitted peak

params:
  events: 30000
  field: [0, 0, 0.5]                 # tesla
  seed: 1

stages:
  collisions:
    uses: simulate_decays
    foreach:
      sample:
        data: {seed: 2 * $params.seed, xi: 0.03, omega: 0.01}
        simulation: {seed: 2 * $params.seed + 1, xi: 0.1, omega: 0.1}
    with:
      events: $params.events
      seed: $item.sample.seed
      field: $params.field
      prompt: 20
      resolution: {position: 0.02, angle: 0.004, momentum: 0.015}
      vertex_error: 0.005
      decays:
        - {decay: Xi- -> (Lambda -> p+ pi-) pi-, per_event: $item.sample.xi}
        - {decay: Omega- -> (Lambda -> p+ pi-) K-, per_event: $item.sample.omega}
        - {decay: Lambda -> p+ pi-, per_event: 1}
        - {decay: K0S -> pi+ pi-, per_event: 2}

  lambdas:
    description: A Lambda from a cascade need not point back, so it is chosen by its vertex and its mass alone.
    uses: fit_decay
    in: {tracks: collisions.tracks, vertices: collisions.vertices}
    with:
      products:
        p: {particle: p+, cuts: [ip_chi2 > 4]}
        pi: {particle: pi-, cuts: [ip_chi2 > 4]}
      conjugate: true
      field: $params.field
      max_dr: 0.3
      cuts: [1.106 < mass < 1.126, chi2 < 10, decay_length > 0.5]
      daughters: [particle]

  cascades:
    description: Each baryon is vetoed where its tracks, taken for the other's, give the other's mass.
    uses: fit_decay
    in: {tracks: collisions.tracks, lambdas: lambdas, vertices: collisions.vertices}
    foreach: &baryons
      baryon:
        xi: {name: Xi-, bachelor: pi-, mass: 1.32171, other_bachelor: K-, other_mass: 1.67245, veto: 0.004}
        omega: {name: Omega-, bachelor: K-, mass: 1.67245, other_bachelor: pi-, other_mass: 1.32171, veto: 0.008}
    with:
      products:
        lambda: {from: lambdas, particle: Lambda, constrain_mass: true}
        bachelor: {particle: $item.baryon.bachelor, cuts: [ip_chi2 > 4]}
      conjugate: true
      hypotheses: {other: {bachelor: $item.baryon.other_bachelor}}
      field: $params.field
      max_dr: 0.5
      cuts:
        window: abs(mass - $item.baryon.mass) < 0.03
        veto: abs(mass_other - $item.baryon.other_mass) > $item.baryon.veto
        order: decay_length > 0 && path_to_lambda > 0
      extra: [path_to_lambda]
      daughters: [particle*]
      drop: [cov_*]

  labelled:
    uses: label
    in: {table: cascades@sample=simulation, truth: collisions.particles@sample=simulation}
    foreach: *baryons
    with:
      decay: $item.baryon.name -> (Lambda -> p+ pi-) $item.baryon.bachelor
      daughters: [particle_p_lambda, particle_pi_lambda, particle_bachelor]
  model:
    uses: train
    in: labelled.train
    with: {features: [chi2, ip_chi2, d_chi2, cos_pointing, ip_chi2_lambda, ip_chi2_bachelor, path_to_lambda]}
  tested: {uses: score, in: {table: labelled.test, model: model}}
  cut: {uses: scan, in: tested, with: {at: {efficiency: 0.9}}}

  scored: {uses: score, in: {table: cascades@sample=data, model: model}}
  selected: {uses: select, in: {table: scored, best: cut.summary}, with: {cuts: [score >= $in.best.threshold]}}
  peak:
    uses: fit_mass
    in: selected
    foreach: *baryons
    with:
      column: mass
      range: [$item.baryon.mass - 0.03, $item.baryon.mass + 0.03]
      signal: gaussian
      background: linear
      x_label: mass [GeV]
  yields:
    uses: select
    in: peak@*
    with:
      define: {shift: mean - mass, shift_error: mean_error}    # `mass` is a field of each baryon
      keep: [baryon, status, signal, signal_error, shift, shift_error, sigma, sigma_error]
      units: {shift: GeV}
  flows: {uses: select, in: cascades.cutflow@sample=data@*, with: {keep: [baryon, cut, passed, relative]}}

  report:
    uses: report
    in: [yields, peak.figure@*, model.overtraining@*, model.sculpting@*, flows]
    with:
      title: $\Xi$ and $\Omega$ baryons
      sections:
        - title: Peaks
          show:
            - {input: peak.figure@*, caption: The mass after the classifier.}
            - {input: yields, caption: The fitted yields. The shift is from the known mass.}
        - title: Selection
          show:
            - {input: flows, caption: From Lambdas and tracks to fitted cascades.}
            - {input: model.overtraining@*, caption: The scores of true and false candidates in simulation.}
            - {input: model.sculpting@*, caption: A cut that does not sculpt the mass is flat here.}

publish:
  yields.csv: yields
  report.html: report

checks:
  yields: {assert: [status == "converged", signal > 8 * signal_error, abs(shift) < 4 * shift_error]}
