# The side studies of justice1996.yaml, which includes this file.

stages:
  # ---- The samples, on which the simulation is calibrated ----

  recorded:
    uses: aggregate
    in: collisions.vertices
    with: {values: {events: count()}}

  samples:
    uses: aggregate
    in: {table: candidates@species=*, recorded: recorded}
    with:
      values: {events: $in.recorded.events, true_v0s: count(label), false_v0s: count(!label)}

  acceptance:
    uses: aggregate
    in: decays@sample=test
    with: {values: {loss: 1 - mean(reconstructed)}}

  true_v0s:
    uses: select
    in: candidates@sample=test
    with: {cuts: [label]}

  resolution:
    description: The fit of two tracks has one degree of freedom, their miss distance. So its chi is dr over an error.
    uses: aggregate
    in: true_v0s
    with:
      define: {chi: sqrt(chi2_ndof)}
      values:
        impact: sqrt(mean(b**2))
        chi_with_dr: (mean(chi * dr) - mean(chi) * mean(dr)) / sqrt((mean(chi**2) - mean(chi)**2) * (mean(dr**2) - mean(dr)**2))

  # ---- The outputs of the networks ----

  outputs:
    uses: aggregate
    in: attempt_scored@species=lambda
    with:
      values:
        false_median: median(where(label, nan, score))
        true_median: median(where(label, score, nan))
        true_below_zero: count(label && score < 0) / count(label)
        true_near_one: count(label && 0.9 < score < 1.1) / count(label && score > 0.5)

  over_examples:
    description: The network against the example cuts when both aim at the paper's purity, which needs no matching.
    uses: scan
    in:
      table: with_cuts@sample=test@method=network@over=examples
      total: decays@sample=test
      best: tuned.summary@method=network
    with:
      match: [event, particle]
      baseline: d >= 4 && b <= 0.3 && d_pair >= 2 && cuts > 0
      at: {threshold: $in.best.threshold}
      mass: none

  networks:
    uses: aggregate
    in: gains
    with:
      by: [species, over]
      values:
        network: max(where(method == "network", gain, 0))
        modern: max(where(method == "modern", gain, 0))
        error: max(gain_error)

  # ---- What the paper left open ----

  variant:
    description: The paper's network for Lambdas with one thing changed, from several seeds.
    uses: train
    in: candidates@species=lambda@sample=$item.change.sample
    foreach:
      change:
        nothing: &unchanged
          label: as in Table 1
          sample: train
          features: $params.variables
          hidden: $params.hidden
          transform: $params.transform
          biases: false
        no_deuterons: {<<: *unchanged, label: no deuterons, sample: no_deuterons}
        no_chi2: {<<: *unchanged, label: no chi2, features: [d, b, dr, d_pair, dca_pos, dca_neg]}
        widths_4_2: {<<: *unchanged, label: widths 4 and 2, hidden: [4, 2]}
        widths_32_16: {<<: *unchanged, label: widths 32 and 16, hidden: [32, 16]}
        raw: {<<: *unchanged, label: raw inputs, transform: none}
        centred: {<<: *unchanged, label: centred inputs, transform: standard}
        centred_thresholds: {<<: *unchanged, label: centred with thresholds, transform: standard, biases: true}
      seed: $params.seeds
    with:
      method: network
      seed: $item.seed + 100 * $params.replica
      features: $item.change.features
      transform: $item.change.transform
      hidden: $item.change.hidden
      biases: $item.change.biases
      activation: tanh
      loss: squared_error
      optimiser: sgd
      rate: 0.05
      batch: 1
      cycles: $params.cycles
      validation: 0
      balance: false
      mass: none

  variant_scored:
    uses: score
    in: {table: candidates@species=lambda@sample=tune, model: variant}

  variant_curve:
    uses: scan
    in: {table: variant_scored, total: decays@species=lambda@sample=tune}
    with: {match: [event, particle], max_thresholds: 500}

  variant_yields:
    description: A seed that never reaches the purity yields nothing.
    uses: aggregate
    in: variant_curve@*
    with:
      by: [change, label, seed]
      sorted: false
      values: {reached: 'max(where(purity >= $params.purity, efficiency, 0))'}

  variants:
    uses: aggregate
    in: variant_yields
    with:
      by: [change, label]
      sorted: false
      values: {seeds: count(), yield: mean(reached), spread: std(reached)}

  against_usual:
    description: Each variant's yield over that of the unchanged network.
    uses: aggregate
    in: variants
    with:
      values:
        usual: sum(where(change == "nothing", yield, 0))
        no_deuterons: sum(where(change == "no_deuterons", yield, 0)) / usual
        no_chi2: sum(where(change == "no_chi2", yield, 0)) / usual
