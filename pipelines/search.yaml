# For your own, replace `candidates` by a `read` stage. To open the box: cutflow run -S blind=null
description: A blinded search for a rare decay, with its expected and observed CLs limit

params:
  seed: 1
  range: [5.0, 5.8]    # GeV
  blind: [5.3, 5.44]   # GeV
  sensitivity: [4, 0.4]  # the candidates that a branching fraction of 1e-9 would give, and their error
  generated: 0         # the branching fraction in `candidates`, in units of 1e-9

stages:
  candidates:
    uses: generate
    with:
      seed: $params.seed
      observables: {mass: $params.range}
      components:
        signal: {shape: gaussian, yield: $params.generated * $params.sensitivity.0, mean: 5.367, sigma: 0.023}
        combinatorial: {shape: exponential, yield: 400, slope: -1.5}

  search:
    uses: fit
    in: candidates
    with:
      observables: {mass: $params.range}
      components:
        signal: {shape: gaussian, mean: 5.367, sigma: 0.023, yield: branching * sensitivity}
        combinatorial: {shape: exponential}
      start: {branching: 1, sensitivity: $params.sensitivity.0}
      constrain: {sensitivity: $params.sensitivity}
      blind: {region: {mass: $params.blind}}
      significance: [branching]
      limit: [branching]
      confidence: 0.95
      x_label: $\mu^+\mu^-$ mass [GeV]

publish:
  search.csv: search
  search.pdf: search.figure

checks:
  the background is described: {stage: search, assert: [status == "converged", p_value > 0.001]}
  the limit is the one to expect:
    stage: search
    # About 40 background candidates lie beneath the peak, so some 2 sqrt(40) signal candidates can be excluded.
    assert: [2.5 < branching_limit_expected < 5, isnull(branching_limit) or branching_limit > $params.generated]
