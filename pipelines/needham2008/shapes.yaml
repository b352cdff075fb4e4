# Equations 2 and 3 with figures 1 and 2, and what makes the tail of P(chi2). Part of ../needham2008.yaml.
stages:
  # The note takes equation 2 from its reference 2, on the T seeding.

  misses:
    uses: histogram
    foreach:
      population:
        all_seeds: {table: few_labelled@tracks=seed, keeps: ndof > 0}
        real_seeds: {table: few_labelled@tracks=seed, keeps: label}
        real_long: {table: few_labelled@tracks=long, keeps: label}
      bins: [25, 49, 98]
    in: $item.population.table
    with: {column: ot_miss_mm, cuts: $item.population.keeps, bins: $item.bins, range: [0, 2.45], normalise: density}

  miss_fit:
    uses: fit_curve
    in: misses
    with:
      x: centre
      y: density
      model: floor + exp(slope * x + offset)
      start: {floor: 0.261, slope: 5.1, offset: -11.87}
      curves: {the note: 0.261 + exp(5.1 * x - 11.87)}
      series: {data: simulation}
      hide_values: true                      # the function misses the points by many errors, so its own mean little
      x_label: distance from the wire [mm]
      y_label: misses per mm, normalised
      x_range: [0, 2.5]
      y_range: [0, null]

  equation_2:
    uses: select
    in: miss_fit@*
    with: {keep: [population, bins, floor, slope, offset]}

  # The note does not say how it fitted the beta function. This is least squares at the bins' centres.

  probabilities:
    uses: histogram
    foreach: {bins: [20, 50, 100, 200]}
    in: real_long
    with: {column: probability, bins: $item.bins, range: [0, 1], normalise: density}

  beta_fit:
    uses: fit_curve
    in: probabilities
    with:
      x: centre
      y: density
      model: norm * x**(u1 - 1) * (1 - x)**(u2 - 1)
      start: {norm: 0.56, u1: 0.63, u2: 0.86}
      curves: {the note: 0.5639 * x**(0.63 - 1) * (1 - x)**(0.86 - 1)}
      series: {data: simulation}
      hide_values: true
      x_label: $P(\chi^2)$
      y_label: tracks, normalised
      x_range: [-0.03, 1]
      log_y: true

  equation_3:
    uses: select
    in: beta_fit@*
    with: {keep: [bins, u1, u2]}

  moments:
    uses: aggregate
    in: real_long
    with:
      define: {P: probability}
      values:
        mean: mean(P)
        rms: std(P)
        skewness: (mean(P**3) - 3 * mean * rms**2 - mean**3) / rms**3
        kurtosis: (mean(P**4) - 4 * mean * mean(P**3) + 6 * mean**2 * rms**2 + 3 * mean**4) / rms**4 - 3
        u1: mean * (mean * (1 - mean) / rms**2 - 1)      # of the beta function with this mean and RMS
        u2: u1 * (1 - mean) / mean
        tail: count(P < 0.01) / count()

  # The tail (section 4): each real long track's hits are held against the truth.

  hits_on_tracks:
    uses: select
    in: few_labelled@tracks=long
    with:
      define:
        hit: concat(velo_hits, tt_hits, t_hits)
        chosen_side: concat(0 * velo_hits, 0 * tt_hits, t_sides)
      cuts: label
      explode: [hit, chosen_side]
      keep: [event, track, particle, probability, hit, chosen_side]

  hits_with_truth:
    uses: join
    in: {left: hits_on_tracks, right: few.hits}
    with: {on: [event, hit], columns: [particle, side, reading], suffix: _of_hit}

  mistakes:
    description: A wrong side counts if the drift distance is over twice the resolution, which is a reading of 52.
    uses: aggregate
    in: hits_with_truth
    with:
      by: [event, track]
      values:
        particle: first(particle)
        probability: first(probability)
        wrong_hits: count(particle_of_hit != particle)
        wrong_sides: count(particle_of_hit == particle && chosen_side * side < 0 && reading >= 52)

  mistakes_with_particle:
    uses: join
    in: {left: mistakes, right: few.particles}
    with: {on: [event, particle], columns: [decayed_in_flight]}

  by_cause:
    uses: aggregate
    in: mistakes_with_particle
    with:
      define:
        cause: >-
          where(decayed_in_flight, "a decay in flight",
          where(wrong_hits > 0 && wrong_sides > 0, "both a wrong hit and a wrong side",
          where(wrong_hits > 0, "a wrong hit", where(wrong_sides > 0, "a wrong side of a wire", "none of these"))))
      by: cause
      values: {tracks: count(), poor: count(probability < 0.01)}

  all_causes:
    uses: aggregate
    in: by_cause
    with: {values: {tracks: sum(tracks), poor: sum(poor)}}

  tail:
    uses: select
    in: {table: by_cause, all: all_causes}
    with:
      define: {of_tracks: tracks / $in.all.tracks, in_tail: poor / tracks, of_tail: poor / $in.all.poor}
      keep: [cause, of_tracks, in_tail, of_tail]
