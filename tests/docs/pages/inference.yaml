stages:
  candidates:
    uses: generate
    with:
      observables: {mass: [5.0, 5.8], time: [0, 10]}
      components:
        signal: {yield: 60, mass: {shape: gaussian, mean: 5.367, sigma: 0.023}, time: {shape: decay, lifetime: 1.5}}
        background: {yield: 400, mass: {shape: exponential, slope: -1.5}, time: {shape: decay, lifetime: 0.5}}
  example:
    uses: fit
    in: candidates
    with:
      observables: {mass: [5.0, 5.8]}
      components:
        signal: {shape: gaussian, mean: 5.367, sigma: 0.023}
        background: {shape: exponential}
