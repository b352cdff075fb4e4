# For your own, replace `candidates` by a `read` stage.
description: A lifetime, from a fit in mass and decay time, with sWeights as a cross-check

params:
  seed: 1
  lifetime: 1.52    # ps: what the fit should get back
  resolution: 0.05  # ps
  mass: [5.1, 5.5]  # GeV
  time: [-0.5, 12]  # ps

stages:
  candidates:
    uses: generate
    with:
      seed: $params.seed
      observables: &observables {mass: $params.mass, time: $params.time}
      components:
        signal:
          yield: 6000
          mass: {shape: gaussian, mean: 5.28, sigma: 0.018}
          time: {shape: decay, lifetime: $params.lifetime, resolution: $params.resolution}
        combinatorial:
          yield: 12000
          mass: {shape: exponential, slope: -2.5}
          time: {shape: decay, lifetime: 0.4, resolution: $params.resolution}

  fit:
    uses: fit
    in: candidates
    with:
      observables: *observables
      components:
        signal:
          mass: {shape: gaussian}
          time: {shape: decay, resolution: $params.resolution}
        combinatorial:
          mass: {shape: exponential}
          time: {shape: decay, resolution: $params.resolution}
      derive: {ctau: 299.792458 * signal.lifetime}  # in micrometres
      profile: [signal.lifetime]
      labels: {mass: 'mass [GeV]', time: 'decay time [ps]'}

  # A fit of the mass alone unfolds the signal's decay time, with no model of the background's.
  peak:
    uses: fit
    in: candidates
    with:
      observables: {mass: $params.mass}
      components: {signal: {shape: gaussian}, combinatorial: {shape: exponential}}
  unfolded:
    uses: fit
    in: peak.weights
    with:
      observables: {time: $params.time}
      weight: sweight_signal
      components: {signal: {shape: decay, resolution: $params.resolution}}

publish:
  fit.csv: fit
  fit.pdf: fit.figure
  unfolded.csv: unfolded
  unfolded.pdf: unfolded.figure

checks:
  fit: {assert: &comes_back [status == "converged", abs(signal.lifetime - $params.lifetime) < 4 * signal.lifetime_error]}
  unfolded: {assert: *comes_back}
