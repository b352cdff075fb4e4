# For your own, replace `candidates` by a `read` stage.
description: A yield with its systematic error, from fits with several shapes and ranges

params:
  seed: 1
  generated: 5000  # what the fits should get back

stages:
  candidates:
    uses: generate
    with:
      seed: $params.seed
      observables: {mass: [1.7, 2.06]}
      components:
        signal: {shape: gaussian, yield: $params.generated, mean: 1.865, sigma: 0.012}
        background: {shape: exponential, yield: 40000, slope: -4}

  trial:
    uses: fit
    in: candidates
    foreach:
      width: {free: {shape: {shape: gaussian}}, simulated: {shape: {shape: gaussian, sigma: 0.012}}}
      continuum:
        exponential: {shape: {shape: exponential}}
        parabola: {shape: {shape: chebyshev, degree: 2}}
        cubic: {shape: {shape: chebyshev, degree: 3}}
      low: [1.7, 1.74]
      high: [2.0, 2.06]
    with:
      observables: {mass: [$item.low, $item.high]}
      components: {signal: $item.width.shape, background: $item.continuum.shape}
      x_label: $K^-\pi^+$ mass [GeV]

  accepted:
    uses: select
    in: trial@*
    with: {cuts: {converged: status == "converged", describes the data: p_value > 0.001}}

  result:
    description: The systematic error is the trials' spread and their shift from the central fit, in quadrature.
    uses: systematics
    in: {table: accepted, nominal: trial@width=free@continuum=exponential@low=1.7@high=2.06}
    with: {column: signal.yield, method: rms}

  yields:
    uses: plot
    in: accepted
    with: {x: signal.yield, bins: 12, x_label: signal yield, y_label: trials}

publish:
  result.csv: result
  result.macros.tex: result
  trials.csv: trial@*
  yields.pdf: yields
  central.pdf: trial.figure@width=free@continuum=exponential@low=1.7@high=2.06

checks:
  result:
    assert:
      - 0 < signal.yield_syst < signal.yield_error
      - abs(signal.yield - $params.generated) < 4 * signal.yield_error
  trials: {stage: result.sources, assert: [source != "trials" || variations >= 20]}
