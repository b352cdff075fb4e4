description: |
  Separating true V0s from combinatoric background with a neural network
  M. Justice (1996), arXiv nucl-ex/9612001, repeated on simulated Ni + Cu collisions at 2 GeV per nucleon.

# This file is the paper's method. The side studies, the checks and the report are included.
include: [justice1996/studies.yaml, justice1996/checks.yaml, justice1996/report.yaml]

params:
  events: {train: 250000, tune: 173000, test: 173000, data: 100000}
  field: 1.3                # tesla
  detector:                 # the error of a track's ends in cm, and the share of tracks with four times their errors
    simulated: {distortion: 0.2, mismeasured: 0.005}
    real: {distortion: 0.25, mismeasured: 0.02}
  purity: 0.937             # every method is tuned to the purity of the paper's cuts
  threshold: 0.95           # the paper's cut on the network's output for the mass spectrum
  cycles: 10
  hidden: [10, 5]           # the paper gives neither the layers' widths
  transform: scale          # nor how the inputs are scaled
  seeds: [0, 1, 2, 3, 4, 5]
  replica: 0                # another number changes every seed
  variables: [d, b, dr, d_pair, dca_pos, dca_neg, chi2_ndof]

stages:
  # ---- V0 reconstruction ----

  collisions:
    description: |
      The networks learn from strange events. Cuts and thresholds are chosen on tune and measured on test. A worse
      detector stands in for the paper's real data.
    uses: simulate_tpc
    foreach:
      sample:
        train: &strange {seed: 1, events: $params.events.train, trigger: strange, deuterons: true, detector: $params.detector.simulated}
        tune: &unbiased {<<: *strange, seed: 2, events: $params.events.tune, trigger: all}
        test: {<<: *unbiased, seed: 3, events: $params.events.test}
        data: {<<: *unbiased, seed: 4, events: $params.events.data, detector: $params.detector.real}
        no_deuterons: {<<: *strange, deuterons: false}
    with:
      events: $item.sample.events
      seed: $item.sample.seed + 10 * $params.replica
      trigger: $item.sample.trigger
      truth: strange
      collision: {deuterons: $item.sample.deuterons}
      detector:
        field: $params.field
        distortion: $item.sample.detector.distortion
        mismeasured: $item.sample.detector.mismeasured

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

  # ---- Three sets of cuts and two networks ----

  within_examples:
    description: The three cuts that the paper gives, as examples.
    uses: select
    in: candidates@sample=tune
    with: {cuts: [d >= 4, b <= 0.3, d_pair >= 2]}

  examples:
    description: Those three as they stand, with the other four tuned.
    uses: optimise_cuts
    in: within_examples
    with:
      at: {purity: $params.purity}
      variables: {dr: below, dca_pos: above, dca_neg: above, chi2_ndof: below}
      seed: $params.replica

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
      seed: $params.replica

  attempt:
    description: The paper's network, with thresholds held at zero and one update for each V0.
    uses: train
    in: candidates@sample=train
    foreach: {seed: $params.seeds}
    with: &paper_network
      method: network
      seed: $item.seed + 100 * $params.replica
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
      mass: none                                # sculpting is tested at the working point, in `tested`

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
    with: {<<: *paper_network, seed: $in.best.seed + 100 * $params.replica}

  modern:
    description: A network with the default settings.
    uses: train
    in: candidates@sample=train
    with: {method: network, features: $params.variables, seed: $params.replica, mass: none}

  # ---- Purity and yield ----

  scored:
    uses: score
    in: {table: candidates, model: $item.method}
    foreach: {method: [network, modern]}

  tuned:
    uses: scan
    in: scored@sample=tune
    with: {at: {purity: $params.purity}, mass: none}

  tested:
    uses: scan
    in: {table: scored@sample=test, total: decays@sample=test, best: tuned.summary}
    with:
      match: &decay [event, particle]
      at: {threshold: $in.best.threshold}

  with_cuts:
    description: Rectangular cuts score above 0 where they pass.
    uses: score
    in: {table: scored, model: $item.over}
    foreach:
      over:
        examples: {passes: d >= 4 && b <= 0.3 && d_pair >= 2 && cuts > 0}
        traditional: {passes: cuts > 0}
        optimised: {passes: cuts > 0}
    with: {as: cuts}

  gain:
    description: Each network's yield over that of each set of cuts, on the same V0s and at equal purity.
    uses: scan
    in: {table: with_cuts@sample=test, total: decays@sample=test}
    with: {match: *decay, baseline: $item.over.passes, at: {baseline: purity}, mass: none}

  gains:
    uses: select
    in: gain.summary@*
    with:
      define: {yield: efficiency, yield_error: efficiency_error}
      keep: [species, method, over, purity, yield, yield_error, gain, gain_error]

  purer:
    description: The network's purity at the yield of the traditional cuts.
    uses: scan
    in: {table: with_cuts@sample=test@method=network@over=traditional, total: decays@sample=test}
    with: {match: *decay, baseline: cuts > 0, at: {baseline: efficiency}, mass: none}

  # ---- Table 1 ----

  attempt_scored:
    uses: score
    in: {table: candidates@sample=test, model: attempt}

  ladder:
    description: The network of each seed at the paper's thresholds. The last few updates decide what passes them.
    uses: scan
    in: {table: attempt_scored, total: decays@sample=test}
    with:
      match: *decay
      thresholds: [0.5, 0.6, 0.7, 0.8, 0.9, 0.95]

  seed_range:
    uses: aggregate
    in: ladder@*
    with:
      define: {tuned: false}
      by: [species, tuned, threshold]
      values: {purity_min: min(purity), purity_max: max(purity), yield_min: min(efficiency), yield_max: max(efficiency)}

  ladder_rows:
    uses: select
    in: {table: ladder@seed=*, best: converged}
    with:
      cuts: [seed == $in.best.seed]
      define: {yield: efficiency, yield_error: efficiency_error, tuned: false, method: '"network"'}
      keep: &table1 [method, tuned, threshold, purity, purity_error, yield, yield_error]

  tuned_rows:
    uses: select
    in: tested.summary@method=*
    with:
      define: {yield: efficiency, yield_error: efficiency_error, tuned: true}
      keep: *table1

  cut_rows:
    uses: select
    in: gain.summary@method=network@over=*
    with:
      define:
        method: over
        tuned: true
        threshold: 0.0
        purity: baseline_purity
        purity_error: baseline_purity_error
        yield: baseline_efficiency
        yield_error: baseline_efficiency_error
      keep: *table1

  rows:
    uses: select
    in: [cut_rows@species=*, tuned_rows@species=*, ladder_rows@species=*]
    with: {sort: [species != "lambda"], keep: [species, "*"]}

  table1:
    uses: join
    in: {left: rows, right: seed_range}
    with: {on: [species, tuned, threshold], how: left}

  # ---- The Lambda peak ----

  selected:
    description: The network is cut where it has the purity of the cuts in the simulation, and at the paper's threshold.
    uses: select
    in:
      table: with_cuts@species=lambda@method=network
      matched: gain.summary@species=lambda@method=network
    with:
      define:
        by_cuts: $item.over.passes
        by_network: score >= $in.matched.threshold
        by_threshold: score >= $params.threshold
        mass: 1000 * mass
        in_peak: 1112 <= mass <= 1120
      units: {mass: MeV}
      cuts: [by_cuts || by_network || by_threshold]

  peak:
    uses: aggregate
    in: selected
    with:
      values:
        cuts_peak: count(in_peak && by_cuts)
        network_peak: count(in_peak && by_network)
        ratio: network_peak / cuts_peak
        cuts_purity: count(label && by_cuts) / count(by_cuts)
        network_purity: count(label && by_network) / count(by_network)
        at_threshold: count(in_peak && by_threshold)
        threshold_purity: count(label && by_threshold) / count(by_threshold)

  compared:
    uses: select
    in: peak@sample=$item.events@over=*
    foreach: {events: [test, data]}

  peaks:
    uses: select
    in: compared@events=*
    with: {keep: [events, over, "*_peak", ratio, at_threshold, "*_purity"]}

  peak_counts:
    uses: select
    in: peak@sample=test@over=traditional
    with:
      define: {traditional: cuts_peak, network: network_peak}
      keep: [traditional, network, ratio, at_threshold]

publish:
  table1.csv: table1
  table1.tex: table1
  gains.csv: gains
  peaks.csv: peaks
  variants.csv: variants
  cuts_${item.species}.csv: traditional.cuts
  network_${item.species}.json: network
  network_${item.species}.onnx: network
  modern_${item.species}.onnx: modern
  purity_yield.png: lambda_curves
  report.html: report
