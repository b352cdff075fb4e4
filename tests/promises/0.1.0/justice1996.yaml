description: |
  Separating true V0s from combinatoric background with a neural network
  M. Justice (1996), arXiv nucl-ex/9612001, repeated on simulated Ni + Cu collisions at 2 GeV per nucleon.

include: [justice1996/report.yaml]

params:
  events: {train: 250000, tune: 173000, test: 173000}
  field: 1.3                # tesla
  purity: 0.937             # every method is tuned to the purity of the paper's cuts
  threshold: 0.95           # the cut on the network's output for the mass spectrum
  cycles: 10
  hidden: [10, 5]           # the paper gives neither the layers' widths
  transform: scale          # nor how the inputs are scaled
  seeds: [0, 1, 2, 3, 4, 5]
  variables: [d, b, dr, d_pair, dca_pos, dca_neg, chi2_ndof]

stages:
  # ---- V0 reconstruction ----

  collisions:
    description: The networks learn from strange events. Cuts and thresholds are chosen on tune and measured on test.
    uses: simulate_tpc
    foreach:
      sample:
        train: {seed: 1, events: $params.events.train, trigger: strange, deuterons: true}
        tune: {seed: 2, events: $params.events.tune, trigger: all, deuterons: true}
        test: {seed: 3, events: $params.events.test, trigger: all, deuterons: true}
        no_deuterons: {seed: 1, events: $params.events.train, trigger: strange, deuterons: false}
    with:
      events: $item.sample.events
      seed: $item.sample.seed
      trigger: $item.sample.trigger
      truth: strange
      collision: {deuterons: $item.sample.deuterons}
      detector: {field: $params.field}

  pairs:
    description: Pairs that nearly meet away from the event vertex are fitted as V0s.
    uses: fit_v0
    in: {tracks: collisions.tracks, vertices: collisions.vertices}
    foreach: &species
      species:
        lambda: {pdg: 3122, positive: -2 < n_sigma_proton < 3}
        k0s: {pdg: 310, positive: abs(n_sigma_pion) < 3 && abs(n_sigma_proton) > 3}
    with:
      decay: $item.species
      field: [0, $params.field, 0]
      positive: $item.species.positive
      negative: abs(n_sigma_pion) < 3
      max_dr: 2
      cuts: [d > 1]
      daughters: [particle]
      keep: [event, particle_pos, particle_neg, mass, d, b, dr, d_pair, dca_pos, dca_neg, chi2_ndof]

  loose:
    description: Loose cuts weed out the easy background.
    uses: select
    in: pairs
    with:
      cuts: [d > 1.5, b < 1, dr < 1, d_pair > 0.5, dca_pos > 0.1, dca_neg > 0.3, chi2_ndof < 10]

  candidates:
    description: A V0 is true if both daughters come from one decay of its species.
    uses: label
    in: {table: loose, truth: collisions.particles}
    with: {pdg: $item.species.pdg, test_fraction: 0}

  decays:
    description: The yield's denominator is every charged decay, in the detector or not.
    uses: select
    in: collisions.particles
    foreach: *species
    with:
      cuts: [pdg == $item.species.pdg, charged_decay]

  # ---- Four ways to select ----

  traditional:
    description: Cuts tuned one at a time, on round numbers, from the paper's three examples.
    uses: optimise_cuts
    in: candidates@sample=tune
    with:
      search: one_at_a_time
      at: {purity: $params.purity}
      variables:
        d: {keep: above, step: 0.5, start: 4}
        b: {keep: below, step: 0.05, start: 0.3}
        dr: {keep: below, step: 0.05}
        d_pair: {keep: above, step: 0.25, start: 2}
        dca_pos: {keep: above, step: 0.1}
        dca_neg: {keep: above, step: 0.1}
        chi2_ndof: {keep: below, step: 0.5}

  optimised:
    description: The best rectangular cuts that a global search finds.
    uses: optimise_cuts
    in: candidates@sample=tune
    with:
      at: {purity: $params.purity}
      variables: {d: above, b: below, dr: below, d_pair: above, dca_pos: above, dca_neg: above, chi2_ndof: below}

  attempt:
    description: The paper's network, with thresholds held at zero and one update for each V0.
    uses: train
    in: candidates@sample=train
    foreach: {seed: $params.seeds}
    with: &paper_network
      method: network
      seed: $item.seed
      features: $params.variables
      transform: $params.transform
      hidden: $params.hidden
      activation: tanh
      biases: false
      loss: squared_error
      optimiser: sgd
      rate: 0.05
      batch: 1
      cycles: $params.cycles
      validation: 0
      balance: false
      mass: none                                # only the networks of Table 1 are tested for sculpting

  errors:
    description: The paper judges convergence by eye, from the outputs on the training sample. This is their error.
    uses: aggregate
    in: attempt.distributions@seed=*
    with:
      define: {last: count * (cycle == $params.cycles), target: 2 * label - 1}
      by: [seed]
      values: {error: sum(last * (target - score)**2 / 2) / sum(last)}

  converged:
    uses: select
    in: errors
    with: {sort: [error], limit: 1}

  network:
    uses: train
    in: {table: candidates@sample=train, best: converged}
    with: {<<: *paper_network, seed: $in.best.seed, mass: mass}

  modern:
    description: A network with the default settings.
    uses: train
    in: candidates@sample=train
    with: {method: network, features: $params.variables}

  # ---- Purity and yield ----

  scored:
    uses: score
    in: {table: candidates, model: $item.method}
    foreach:
      method:                                   # rectangular cuts score above 0 where they pass
        traditional: {at: {threshold: 0}}
        optimised: {at: {threshold: 0}}
        network: {at: {purity: $params.purity}}
        modern: {at: {purity: $params.purity}}

  tuned:
    uses: scan
    in: {table: scored@sample=tune, total: decays@sample=tune}
    with:
      match: &decay [event, particle]
      at: $item.method.at

  tested:
    uses: scan
    in: {table: scored@sample=test, total: decays@sample=test, best: tuned.summary}
    with:
      match: *decay
      at: {threshold: $in.best.threshold}

  ladder:
    description: The network at the thresholds of the paper's Table 1.
    uses: scan
    in: {table: scored@sample=test@method=network, total: decays@sample=test}
    with:
      match: *decay
      thresholds: [0.5, 0.6, 0.7, 0.8, 0.9, 0.95]

  tuned_rows:
    uses: select
    in: tested.summary@method=*
    with:
      define: {yield: efficiency, yield_error: efficiency_error, tuned: true}
      keep: &table1 [method, tuned, threshold, purity, purity_error, yield, yield_error]

  ladder_rows:
    uses: select
    in: ladder
    with:
      define: {yield: efficiency, yield_error: efficiency_error, tuned: false, method: '"network"'}
      keep: *table1

  table1:
    uses: select
    in: [tuned_rows@species=*, ladder_rows@species=*]
    with: {sort: [species != "lambda"], keep: [species, "*"]}

  with_cuts:
    uses: score
    in: {table: scored@sample=test, model: $item.over}
    foreach: {over: [traditional, optimised]}
    with: {as: cuts}

  gain:
    description: Each method's yield over that of the cuts, on the same V0s and at the purity that the cuts have there.
    uses: scan
    in: {table: with_cuts, total: decays@sample=test, cuts: tested.summary@method=$item.over}
    with:
      match: *decay
      baseline: cuts > 0
      at: {purity: $in.cuts.purity}

  gains:
    uses: select
    in: gain.summary@*
    with:
      cuts: ['method in ["network", "modern"]']
      define: {yield: efficiency, yield_error: efficiency_error}
      keep: [species, method, over, purity, yield, yield_error, gain, gain_error]

  networks:
    uses: aggregate
    in: gains
    with:
      by: [species, over]
      values:
        network: max(where(method == "network", gain, 0))
        modern: max(where(method == "modern", gain, 0))
        error: max(gain_error)

  purer:
    description: The network's purity at the yield of the traditional cuts.
    uses: scan
    in:
      table: with_cuts@method=network@over=traditional
      total: decays@sample=test
      cuts: tested.summary@method=traditional
    with:
      match: *decay
      baseline: cuts > 0
      at: {efficiency: $in.cuts.efficiency}

  # ---- The Lambda peak ----

  selected:
    uses: select
    in: scored@sample=test@species=lambda@method=$item.selection
    foreach:
      selection: {traditional: {threshold: 0}, network: {threshold: $params.threshold}}
    with:
      define: {mass: 1000 * mass, in_peak: 1112 <= mass <= 1120}
      units: {mass: MeV}
      cuts: [score >= $item.selection.threshold]

  peak_counts:
    uses: aggregate
    in: selected@*
    with:
      values:
        traditional: count(in_peak && selection == "traditional")
        network: count(in_peak && selection == "network")
        ratio: network / traditional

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
    uses: aggregate
    in: true_v0s
    with:
      values:
        impact: sqrt(mean(b**2))
        mean: median(mass)
        sigma: (quantile(mass, 0.8413) - quantile(mass, 0.1587)) / 2

  outputs:
    uses: aggregate
    in: scored@sample=test@species=lambda@method=network
    with:
      by: [label]
      values: {median: median(score)}

  # ---- What the paper left open ----

  examples:
    description: The paper's three example cuts taken literally, with only the other four tuned.
    uses: select
    in: candidates@species=lambda
    with: {cuts: [d >= 4, b <= 0.3, d_pair >= 2]}

  literal:
    uses: optimise_cuts
    in: examples@sample=tune
    with:
      at: {purity: $params.purity}
      variables: {dr: below, dca_pos: above, dca_neg: above, chi2_ndof: below}

  with_literal:
    uses: score
    in: {table: scored@sample=test@species=lambda, model: literal}
    with: {as: cuts}

  literal_gain:
    uses: scan
    in: {table: with_literal, total: decays@species=lambda@sample=test, best: tuned.summary@species=lambda}
    with:
      match: *decay
      baseline: d >= 4 && b <= 0.3 && d_pair >= 2 && cuts > 0
      at: {threshold: $in.best.threshold}

  variant:
    description: The paper's network for Lambdas with one thing changed, from several seeds.
    uses: train
    in: candidates@species=lambda@sample=$item.change.sample
    foreach:
      change:
        nothing: &unchanged {sample: train, hidden: $params.hidden, transform: $params.transform, biases: false}
        no_deuterons: {<<: *unchanged, sample: no_deuterons}
        widths_4_2: {<<: *unchanged, hidden: [4, 2]}
        widths_7_7: {<<: *unchanged, hidden: [7, 7]}
        widths_16_8: {<<: *unchanged, hidden: [16, 8]}
        widths_32_16: {<<: *unchanged, hidden: [32, 16]}
        raw: {<<: *unchanged, transform: none}
        centred: {<<: *unchanged, transform: standard}
        centred_thresholds: {<<: *unchanged, transform: standard, biases: true}
      seed: $params.seeds
    with:
      <<: *paper_network
      hidden: $item.change.hidden
      transform: $item.change.transform
      biases: $item.change.biases

  variant_scored:
    uses: score
    in: {table: candidates@species=lambda@sample=tune, model: variant}

  variant_tuned:
    uses: scan
    in: {table: variant_scored, total: decays@species=lambda@sample=tune}
    with:
      match: *decay
      at: {purity: $params.purity}

  variants:
    uses: aggregate
    in: variant_tuned.summary@*
    with:
      by: [change]
      sorted: false
      values:
        seeds: count()
        yield: sum(efficiency) / seeds          # a seed that never reaches the purity yields nothing
        spread: sqrt(max(0, sum(efficiency**2) - seeds * yield**2) / (seeds - 1))

  background:
    description: False Lambdas that the network likes. A peak among them would be its own making.
    uses: select
    in: scored@species=lambda@method=network@sample=test
    with: {cuts: ["!label", score > -0.5]}

  false_peak:
    uses: fit_mass
    in: {table: background, peak: resolution@species=lambda}
    with:
      column: mass
      range: [1.09, 1.15]
      bins: 30
      signal: gaussian
      background: quadratic
      fix: {mean: $in.peak.mean, sigma: $in.peak.sigma}
      x_label: $p\pi^-$ mass [GeV]

publish:
  table1.csv: table1
  table1.tex: table1
  gains.csv: gains
  variants.csv: variants
  cuts_${item.species}.csv: traditional.cuts
  network_${item.species}.json: network
  network_${item.species}.onnx: network
  modern_${item.species}.onnx: modern
  purity_yield.png: lambda_curves
  report.html: report

checks:
  # Our own numbers, exactly.
  table1: {reference: justice1996/reference/table1.csv, key: [species, method, tuned, threshold]}
  gains: {reference: justice1996/reference/gains.csv, key: [species, method, over]}
  variants: {reference: justice1996/reference/variants.csv, key: [change]}
  samples: {stage: samples@*, reference: justice1996/reference/samples.csv, key: [sample]}
  cuts: {stage: traditional.cuts@*, reference: justice1996/reference/cuts.csv, key: [species, variable]}
  peak_counts: {reference: justice1996/reference/peak_counts.csv}

  # What the simulation is calibrated on.
  acceptance: {stage: acceptance@species=lambda, assert: [0.57 < loss < 0.63]}
  resolution: {stage: resolution@species=lambda, assert: [0.25 < impact < 0.35]}
  test_sample:
    stage: samples@sample=test
    assert: [abs(true_v0s / 2601 - 1) < 0.06, abs(false_v0s / 175000 - 1) < 0.06]
  traditional_row:
    stage: tested.summary@species=lambda@method=traditional
    assert: [abs(purity - 0.937) < 2 * purity_error, abs(efficiency - 0.156) < 2 * efficiency_error]

  # The paper's claims that hold, and ours.
  outputs_part_true_from_false:
    stage: outputs
    assert: ["where(label, median > 0, abs(median + 1) < 0.1)"]
  more_yield_at_equal_purity:
    stage: gain.summary@species=lambda@method=network@over=*
    assert: [gain > 1 + 3 * gain_error]
  more_purity_at_equal_yield:
    stage: purer.summary@species=lambda
    assert: [purity_gain > 2 * purity_gain_error]
  modern_is_no_worse: {stage: networks, assert: [modern > network - error]}
  no_false_peak: {stage: false_peak, assert: [signal < 3 * signal_error]}

  # Where we differ from the paper. cutflow's docs/justice1996.md says why.
  paper_table1:
    stage: table1
    published: justice1996/published/table1.csv
    key: [species, method, threshold]
    tolerance: {abs: 0.02}
    enforce: false
  paper_samples:
    stage: samples@*
    published: justice1996/published/samples.csv
    key: [sample]
    tolerance: {rel: 0.06}
    enforce: false
  paper_gain:
    stage: gain.summary@species=lambda@method=network@over=traditional
    assert: [abs(gain - 22.1 / 15.6) < 3 * gain_error]
    enforce: false
  paper_k0s_gains_too:
    stage: gain.summary@species=k0s@method=network@over=traditional
    assert: [gain > 1 + 3 * gain_error]
    enforce: false
