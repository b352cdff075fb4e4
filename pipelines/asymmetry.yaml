# For your own, replace `candidates` by a `read` stage.
description: A charge asymmetry, from a simultaneous fit to both charges

params:
  seed: 1
  range: [5.1, 5.5]  # GeV
  asymmetry: 0.04    # what the fit should get back

stages:
  candidates:
    uses: generate
    foreach: {charge: [-1, 1]}
    with:
      seed: 2 * $params.seed + ($item.charge > 0)
      observables: {mass: $params.range}
      components:
        signal: {shape: gaussian, yield: 3000 * (1 + $item.charge * $params.asymmetry), mean: 5.279, sigma: 0.018}
        combinatorial: {shape: exponential, yield: 5000, slope: -2.5}

  fit:
    uses: fit
    in: candidates@*
    with:
      observables: {mass: $params.range}
      by: charge
      components:
        signal: {shape: gaussian, yield: total * (1 + charge * asymmetry) / 2}
        combinatorial: {shape: exponential}
      start: {total: 5000, asymmetry: 0}
      shared: [total, asymmetry, signal.mean, signal.sigma]
      profile: [asymmetry]
      significance: [asymmetry]
      toys: 200
      # Until the analysis is approved:
      # blind: {parameters: {asymmetry: 0.1}, phrase: any words of your own}
      x_label: $J/\psi K^\pm$ mass [GeV]

  pulls:
    description: The asymmetry is shared, so both charges have the same pulls.
    uses: aggregate
    in: fit.toys
    with:
      by: [charge]
      values: {toys: count(asymmetry_pull), mean: mean(asymmetry_pull), width: std(asymmetry_pull)}

publish:
  fit.csv: fit
  fit.pdf: fit.figure
  pulls.csv: pulls

checks:
  the generated asymmetry comes back:
    stage: fit
    assert: [status == "converged", abs(asymmetry - $params.asymmetry) < 4 * asymmetry_error]
  the fit has no bias and the right error:
    stage: pulls
    assert: [toys >= 198, abs(mean) < 4 / sqrt(toys), abs(width - 1) < 4 / sqrt(2 * toys)]
