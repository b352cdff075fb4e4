# Our tables held exactly, the note's numbers, and its claims. Part of ../needham2008.yaml.
stages:
  working_points:
    uses: select
    in: rows@luminosity=2@cut=*
    with: {cuts: 'cut in ["chi2", "likelihood"]'}

  tail_from_mistakes:
    uses: aggregate
    in: tail
    with: {values: {share: 'sum(where(cause in ["none of these", "a decay in flight"], 0, of_tail))'}}

  # A claim that compares two rows is an assertion on every pair of rows.
  luminosity_pairs:
    uses: join
    in: {left: rows@*, right: rows@*}
    with: {on: cut, suffix: _other}

  method_pairs:
    uses: join
    in: {left: rejection, right: rejection}
    with: {on: luminosity, suffix: _other}

  type_pairs:
    uses: join
    in: {left: separation, right: separation}
    with: {how: cross, suffix: _other}

  model_pairs:
    uses: join
    in: {left: wrong_model, right: wrong_model}
    with: {on: model, suffix: _other}

  choice_pairs:
    uses: join
    in: {left: choices, right: choices}
    with: {on: cut, suffix: _other}

  judge_pairs:
    uses: join
    in: {left: competition, right: competition}
    with: {how: cross, suffix: _other}

checks:
  luminosity: {reference: needham2008/reference/luminosity.csv, key: [luminosity, cut]}
  rejection: {reference: needham2008/reference/rejection.csv, key: [luminosity, method]}
  separation: {reference: needham2008/reference/separation.csv, key: [method, tracks]}
  competition: {reference: needham2008/reference/competition.csv, key: judge}
  equation_2: {reference: needham2008/reference/equation_2.csv, key: [population, bins]}
  equation_3: {reference: needham2008/reference/equation_3.csv, key: bins}
  tail: {reference: needham2008/reference/tail.csv, key: cause}
  choices: {reference: needham2008/reference/choices.csv, key: [choice, cut]}
  wrong_model: {reference: needham2008/reference/wrong_model.csv, key: [model, method]}

  # What the simulation was calibrated on
  baseline:
    stage: rows@luminosity=2@cut=none
    assert: [abs(efficiency - 0.91) < 0.01, abs(ghost_rate - 0.14) < 0.01]
  baseline with the cut on pT:
    stage: by_choice@choice=pt_cut_recalibrated@cut=none
    assert: [abs(efficiency - 0.91) < 0.015, abs(ghost_rate - 0.14) < 0.01]
  tables 1 and 2:
    stage: hit_rates@sensors=calibrated
    published: needham2008/published/tables_1_and_2.csv
    tolerance: {abs: 0.005}
  moments of P(chi2):
    stage: moments
    published: needham2008/published/figure_2.csv
    tolerance: {mean: {abs: 0.01}, rms: {abs: 0.01}, skewness: {abs: 0.05}, kurtosis: {abs: 0.05}}

  # What it predicts
  equation 2:
    stage: miss_fit@population=all_seeds@bins=49
    published: needham2008/published/equation_2.csv
    tolerance: {rel: 0.1}
  each cut loses about 1%:
    stage: working_points
    assert: [abs(relative_efficiency - 0.99) < 0.003]
  the likelihood leaves slightly fewer ghosts at 2e32:
    stage: rows@luminosity=2@cut=likelihood
    assert: [3 * purity_gain_error < purity_gain < 0.005]
  ghosts rise and fits worsen with luminosity:
    stage: luminosity_pairs
    assert:
      - luminosity <= luminosity_other || ghost_rate > ghost_rate_other
      - luminosity <= luminosity_other || mean_probability < mean_probability_other
  the cuts lose more at 20e32:
    stage: luminosity_pairs
    assert:
      - cut == "none" || luminosity < 20 || luminosity_other > 2 || relative_efficiency < relative_efficiency_other
  the likelihood pulls ahead at the note's cuts:
    stage: luminosity_pairs
    assert:
      - cut != "likelihood" || luminosity < 10 || purity_gain > 3 * purity_gain_error
      - cut != "likelihood" || luminosity < 10 || luminosity_other > 2 || purity_gain > 2 * purity_gain_other
  seeds separate best and VELO-TT worst:
    stage: type_pairs
    assert:
      - method != "likelihood" || method_other != method || tracks != "seed" || auc >= auc_other
      - method != "likelihood" || method_other != method || tracks != "velo_tt" || auc <= auc_other
  wrong hits and sides make most of the tail:
    stage: tail_from_mistakes
    assert: [share > 0.7]
  a track with no mistake has no tail:
    stage: tail
    assert: ['cause != "none of these" || in_tail < 0.015']
  competing by likelihood helps VELO-TT:
    stage: judge_pairs
    assert:
      - judge != "likelihood" || judge_other != "chi2" || (efficiency > efficiency_other && ghost_rate < ghost_rate_other)
  with chi2 rescaled the likelihood gains under errors that are too small:
    stage: model_pairs
    assert:
      - model != "half_resolutions" || method != "rescaled" || method_other != "chi2" || rejection > rejection_other + 0.015

  # Beyond the note
  the cut on pT takes over a point off the working points:
    stage: choice_pairs
    assert:
      - cut == "none" || choice != "pt_cut_recalibrated" || choice_other != "default" || ghost_rate < ghost_rate_other - 0.01
  the network removes twice the ghosts:
    stage: method_pairs
    assert: ['method != "network" || method_other != "likelihood" || rejection > 2 * rejection_other']
  the ghost probability holds on other events:
    stage: calibration.reliability
    assert: [abs(fraction - probability) < 0.04]
  the ghost probability gives the ghost rate:
    stage: promise
    assert: [abs(predicted - ghost_rate) < 0.015]

  # Known disagreements, whose causes are in docs/needham2008.md
  working points:
    stage: working_points
    published: needham2008/published/working_points.csv
    key: cut
    tolerance: {ghost_rate: {abs: 0.005}, relative_efficiency: {abs: 0.003}}
    enforce: false
  the likelihood is better at equal efficiency:
    stage: method_pairs
    assert:
      - method != "likelihood" || method_other != "chi2" || rejection > rejection_other + rejection_error
    enforce: false
  equation 3:
    stage: beta_fit@bins=100
    published: needham2008/published/equation_3.csv
    tolerance: {abs: 0.01}
    enforce: false
  the likelihood as it is gains under any wrong model:
    stage: model_pairs
    assert:
      - model == "right" || method != "likelihood" || method_other != "chi2" || rejection > rejection_other
    enforce: false
