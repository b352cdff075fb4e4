# For your own, replace `candidates` and `reflections` by `read` stages.
description: Ds and D+ peaks in one fit, with a reflection whose shape comes from simulation

params:
  seed: 1
  range: [1.78, 2.1]     # GeV
  splitting: 0.09869     # GeV: the Ds mass less the D+ mass
  reflected_share: 0.31  # misidentified D+ for each Ds, from simulated efficiencies

stages:
  candidates:
    uses: generate
    with:
      seed: $params.seed
      observables: {mass: $params.range}
      components:
        ds: {shape: crystal_ball, yield: 8000, mean: 1.96835, sigma: 0.008, alpha: 1.5, n: 4}
        dplus: {shape: gaussian, yield: 3000, mean: 1.86966, sigma: 0.0072}
        reflected: &reflected {shape: johnson, yield: 2480, mu: 1.99, lambda: 0.03, gamma: -1, delta: 1.5}
        combinatorial: {shape: exponential, yield: 15000, slope: -3}
  reflections:
    description: D+ decays to K pi pi in which a pion is taken for a kaon.
    uses: generate
    with:
      seed: $params.seed + 1
      observables: {mass: $params.range}
      components: {reflected: {<<: *reflected, yield: 200000}}

  fit:
    uses: fit
    in: {table: candidates, reflections: reflections}
    with:
      observables: {mass: $params.range}
      components:
        ds: {shape: crystal_ball, n: 4}
        dplus: {shape: gaussian, mean: ds.mean - $params.splitting, sigma: 0.9 * ds.sigma}
        reflected: {template: reflections, bins: 64, yield: $params.reflected_share * ds.yield}
        combinatorial: {formula: exp(b * mass)}
      start: {ds.mean: 1.968, b: -1}
      constrain: {ds.alpha: [1.5, 0.1]}
      derive: {ratio: ds.yield / dplus.yield}
      profile: [ds.yield, dplus.yield]
      x_label: $K^+K^-\pi^+$ mass [GeV]

publish:
  fit.csv: fit
  covariance.csv: fit.covariance
  fit.pdf: fit.figure

checks:
  the fit describes the data: {stage: fit, assert: [status == "converged", p_value > 0.001]}
  the generated values come back:
    stage: fit
    assert: [abs(ratio - 8000 / 3000) < 4 * ratio_error, abs(ds.mean - 1.96835) < 4 * ds.mean_error]
