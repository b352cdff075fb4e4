# The checks of justice1996.yaml, which includes this file.

checks:
  # Our own numbers, exactly.
  table1: {reference: justice1996/reference/table1.csv, key: [species, method, tuned, threshold]}
  gains: {reference: justice1996/reference/gains.csv, key: [species, method, over]}
  variants: {reference: justice1996/reference/variants.csv, key: [change]}
  samples: {stage: samples@*, reference: justice1996/reference/samples.csv, key: [sample]}
  cuts: {stage: traditional.cuts@*, reference: justice1996/reference/cuts.csv, key: [species, variable]}
  peak_counts: {reference: justice1996/reference/peak_counts.csv}
  peaks: {reference: justice1996/reference/peaks.csv, key: [events, over]}

  # What the simulation is calibrated on.
  acceptance: {stage: acceptance@species=lambda, assert: [0.57 < loss < 0.63]}
  resolution: {stage: resolution@species=lambda, assert: [0.25 < impact < 0.35]}
  test_sample:
    stage: samples@sample=test
    assert: [abs(true_v0s / 2601 - 1) < 0.1, abs(false_v0s / 175000 - 1) < 0.06]
  # The tuning sample and the paper's row each have the same error again.
  traditional_row:
    stage: gain.summary@species=lambda@method=network@over=traditional
    assert:
      - abs(baseline_purity - 0.937) < 2 * sqrt(3) * baseline_purity_error
      - abs(baseline_efficiency - 0.156) < 2 * sqrt(3) * baseline_efficiency_error

  # The paper's claims that hold, and ours.
  gain_over_the_papers_examples:
    stage: gain.summary@species=lambda@method=network@over=examples
    assert: [abs(gain - 22.1 / 15.6) < 3 * gain_error]
  both_species_gain_over_the_examples:
    stage: over_examples.summary@*
    assert: [gain > 1 + 3 * gain_error, purity > $params.purity - 3 * purity_error]
  more_yield_at_equal_purity:
    stage: gain.summary@species=lambda@method=network@over=*
    assert: [gain > 1 + 2 * gain_error]
  more_purity_at_equal_yield:
    stage: purer.summary@species=lambda
    assert: [purity_gain > purity_gain_error]
  modern_is_no_worse: {stage: networks, assert: [modern > network - 2 * error]}
  false_v0s_peak_at_minus_one: {stage: outputs@*, assert: [abs(false_median + 1) < 0.25]}
  chi2_adds_nothing: {stage: against_usual, assert: [abs(no_chi2 - 1) < 0.05]}
  chi2_repeats_dr: {stage: resolution@*, assert: [chi_with_dr > 0.95]}
  networks_make_no_peak: {stage: tested.bias@*, assert: [abs(spurious) < signal_error / 2]}
  cuts_make_no_peak:
    stage: [examples.bias@*, traditional.bias@*, optimised.bias@*]
    assert: [abs(spurious) < signal_error / 2]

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
  paper_gain_over_tuned_cuts:
    stage: gain.summary@species=*@method=network@over=traditional
    assert: [abs(gain - 22.1 / 15.6) < 2 * gain_error]
    enforce: false
  paper_purity_at_equal_yield:
    stage: purer.summary@species=lambda
    assert: [purity_gain > 0.99 - 0.937 - purity_gain_error]
    enforce: false
  paper_true_v0s_peak_at_one:
    stage: outputs@*
    assert: [true_near_one > 0.5, true_below_zero < 0.25]
    enforce: false
  paper_peak_ratio:
    stage: peak@sample=data@over=traditional
    assert: [abs(ratio - 1797 / 1362) < 0.1]
    enforce: false
  paper_deuterons_matter:
    stage: against_usual
    assert: [no_deuterons < 0.9]
    enforce: false
