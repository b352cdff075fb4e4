# Our tables held exactly, the note's numbers, and its claims. Part of ../needham2008.yaml.
stages:
  working_points:
    uses: select
    in: rows@luminosity=2@cut=*
    with: {cuts: 'cut in ["chi2", "likelihood"]'}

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

  judge_pairs:
    uses: join
    in: {left: competition, right: competition}
    with: {how: cross, suffix: _other}

checks:
  luminosity: {reference: needham2008/reference/luminosity.csv, key: [luminosity, cut]}
  rejection: {reference: needham2008/reference/rejection.csv, key: [luminosity, method]}
  separation: {reference: needham2008/reference/separation.csv, key: [method, tracks]}
  competition: {reference: needham2008/reference/competition.csv, key: judge}
  figure_1: {reference: needham2008/reference/figure_1.csv}
  figure_2: {reference: needham2008/reference/figure_2.csv}

  # What the simulation was calibrated on
  baseline:
    stage: rows@luminosity=2@cut=none
    assert: [abs(efficiency - 0.91) < 0.01, abs(ghost_rate - 0.14) < 0.01]
  tables 1 and 2:
    stage: hit_rates
    published: needham2008/published/tables_1_and_2.csv
    tolerance: {abs: 0.005}
  shape of P(chi2):
    stage: moments
    published: needham2008/published/figure_2.csv
    tolerance: {mean: {abs: 0.01}, rms: {abs: 0.01}, skewness: {abs: 0.05}, kurtosis: {abs: 0.05}}

  # What it predicts
  working points:
    stage: working_points
    published: needham2008/published/working_points.csv
    key: cut
    tolerance: {ghost_rate: {abs: 0.03}, relative_efficiency: {abs: 0.005}}
  the methods are close at 2e32:
    stage: rows@luminosity=2@cut=likelihood
    assert: [abs(purity_gain) < 0.005]
  ghosts rise and fits worsen with luminosity:
    stage: luminosity_pairs
    assert:
      - luminosity <= luminosity_other || ghost_rate > ghost_rate_other
      - luminosity <= luminosity_other || mean_probability < mean_probability_other
  the cuts lose more at 20e32:
    stage: luminosity_pairs
    assert:
      - cut == "none" || luminosity < 20 || luminosity_other > 2 || relative_efficiency < relative_efficiency_other
  the likelihood pulls ahead:
    stage: luminosity_pairs
    assert:
      - cut != "likelihood" || luminosity < 10 || purity_gain > 3 * purity_gain_error
      - cut != "likelihood" || luminosity < 10 || luminosity_other > 2 || purity_gain > 2 * purity_gain_other
  seeds separate best and VELO-TT worst:
    stage: type_pairs
    assert:
      - method != "likelihood" || method_other != method || tracks != "seed" || auc >= auc_other
      - method != "likelihood" || method_other != method || tracks != "velo_tt" || auc <= auc_other
  competing by likelihood helps VELO-TT:
    stage: judge_pairs
    assert:
      - judge == "chi2" || judge_other == judge || (efficiency > efficiency_other && ghost_rate < ghost_rate_other)
  the network removes twice the ghosts:
    stage: method_pairs
    assert: ['method != "network" || method_other != "likelihood" || rejection > 2 * rejection_other']

  # Known disagreements
  equation 2:
    stage: figure_1
    published: needham2008/published/equation_2.csv
    tolerance: {rel: 0.1}
    enforce: false
  equation 3:
    stage: figure_2
    published: needham2008/published/equation_3.csv
    tolerance: {abs: 0.05}
    enforce: false
  the likelihood gains under wrong resolutions:
    stage: type_pairs
    assert:
      - tracks != "misfitted" || tracks_other != tracks || method == "chi2" || rejection >= rejection_other
    enforce: false
