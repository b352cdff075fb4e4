description: Systematic variations of a selection

params:
  events: 40000
  cuts:                       # each cut's value, and how far it is moved
    flight: {value: 4.0, step: 1.0}
    impact: {value: 0.6, step: 0.15}
    gap: {value: 0.5, step: 0.15}

stages:
  # For your own tracks, put `read` here. These two stages run once for all variations.
  collisions:
    uses: simulate_tpc
    with: {events: $params.events, truth: strange}

  candidates:
    uses: fit_v0
    in: {tracks: collisions.tracks, vertices: collisions.vertices}
    with:
      decay: lambda
      field: [0, 1.3, 0]
      positive: -2 < n_sigma_proton < 3
      negative: abs(n_sigma_pion) < 3
      max_dr: 1
      cuts: [d > 2, dca_neg > 0.5]

  selected:
    uses: select
    in: candidates
    foreach:
      cut: [flight, impact, gap]
      steps: [-1, 0, 1]
    with:
      cuts:
        flight: d > $params.cuts.flight.value + $params.cuts.flight.step * $item.steps * ($item.cut == "flight")
        impact: b < $params.cuts.impact.value + $params.cuts.impact.step * $item.steps * ($item.cut == "impact")
        gap: dr < $params.cuts.gap.value + $params.cuts.gap.step * $item.steps * ($item.cut == "gap")

  peak:
    uses: fit_mass
    in: selected
    with: {column: mass, range: [1.095, 1.14], signal: gaussian, background: linear}

  shifts:
    description: One sample holds the other, so the variance of a shift is the difference of their variances.
    uses: select
    in: {table: peak@*, nominal: peak@cut=flight@steps=0}
    with:
      define:
        shift: signal / $in.nominal.signal - 1
        shift_error: sqrt(abs(signal_error**2 - $in.nominal.signal_error**2)) / $in.nominal.signal
      cuts: [steps != 0]
      keep: [cut, steps, status, signal, signal_error, shift, shift_error]

  overview:
    uses: plot
    in: shifts
    with:
      x: cut
      y: shift
      by: steps
      scale: 100
      series: {-1: value lowered, 1: value raised}
      y_label: Shift of the fitted yield [%]
      marks: [{y: 0}]

  report:
    uses: report
    in: {shifts: shifts, overview: overview, nominal: peak.figure@cut=flight@steps=0}
    with:
      sections:
        - title: The yield under each variation
          text: A shift includes the change in efficiency. Divide by that of simulation before you quote an error.
          show:
            - {input: nominal, caption: The nominal fit.}
            - {input: overview, caption: Each cut moved by one step.}
            - {input: shifts, percent: [shift], caption: The shifts.}

publish:
  shifts.csv: shifts
  shifts.tex: shifts
  report.html: report

checks:
  shifts:
    assert: [status == "converged", abs(shift) < 0.5]
