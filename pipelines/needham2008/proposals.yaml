# What the note proposes and conjectures. Part of ../needham2008.yaml.
stages:
  # Rival VELO-TT candidates compete by likelihood (section 3.3). They share their VELO segment.

  winners:
    uses: resolve_tracks
    foreach:
      judge:
        none: {best: {lowest: chi2}, shared: 1}
        chi2: {best: {lowest: chi2 / ndof}, shared: 0}
        likelihood: {best: {highest: ln_l}, shared: 0}
    in: few_likelihood@tracks=velo_tt_candidates
    with: {hits: velo_segment, best: $item.judge.best, max_shared_hits: $item.judge.shared}

  by_judge:
    uses: track_performance
    in: {tracks: winners, particles: few_reconstructible@tracks=velo_tt_candidates}
    with: {column: 'hypot(px, py)', edges: [0, .inf]}

  competition:
    uses: select
    in: by_judge.summary@*
    with: {keep: [judge, efficiency, efficiency_error, ghost_rate, ghost_rate_error, clone_rate, clone_rate_error]}

  # The fit has a wrong model of the detector (section 4). Its resolutions or its material are the true ones, scaled.

  misfitted:
    uses: fit_tracks
    foreach:
      model:
        right: {errors: 1, material: 1}
        half_resolutions: {errors: 0.5, material: 1}
        double_resolutions: {errors: 2, material: 1}
        half_material: {errors: 1, material: 0.5}
        double_material: {errors: 1, material: 2}
    in: {tracks: few_found.long, hits: few.hits}
    with:
      geometry:
        velo: {resolution: 0.2 * $item.model.errors, radiation_lengths: 0.009 * $item.model.material}
        tt: {resolution: 0.055 * $item.model.errors}
        it: {resolution: 0.055 * $item.model.errors}
        ot: {resolution: 0.2 * $item.model.errors}
        material:
          - {z: 830, radiation_lengths: 0.06 * $item.model.material}
          - {z: 1700, radiation_lengths: 0.065 * $item.model.material}
          - {z: 2200, radiation_lengths: 0.3 * $item.model.material, radius: 30}
          - {z: 2485, radiation_lengths: 0.045 * $item.model.material}
          - {z: 5200, radiation_lengths: 0.016 * $item.model.material}
          - {z: 7100, radiation_lengths: 0.5 * $item.model.material, radius: 85}
          - {z: 7600, radiation_lengths: 0.015 * $item.model.material}
          - {z: 8100, radiation_lengths: 0.035 * $item.model.material}
          - {z: 8800, radiation_lengths: 0.035 * $item.model.material}

  misfitted_labelled:
    description: The tracks are the same, and keep their labels and their terms for the hits.
    uses: join
    in: {left: misfitted, right: few_likelihood@tracks=long}
    with: {on: [event, track], columns: [label, particle, ln_l, ln_l_fit]}

  chi2_scale:
    description: The median chi2 over that of a sound fit (Wilson and Hilferty). It needs no truth, so data could give it.
    uses: aggregate
    in: misfitted
    with: {values: {scale: median(chi2 / (ndof * (1 - 2 / (9 * ndof))**3))}}

  misfit_term:
    uses: ghost_likelihood
    in: misfitted_labelled
    with: {fit: {}, as: plain}

  rescaled_term:
    uses: ghost_likelihood
    in: {table: misfit_term, median: chi2_scale}
    with: {fit: {chi2: chi2 / $in.median.scale}, as: rescaled}

  by_model:
    uses: scan
    foreach:
      method:
        chi2: {variable: -chi2 / ndof}
        likelihood: {variable: ln_l - ln_l_fit + plain}
        rescaled: {variable: ln_l - ln_l_fit + rescaled}
        rescaled_third: {variable: ln_l - ln_l_fit + rescaled / 3}
    in: {table: rescaled_term, total: few_reconstructible@tracks=long}
    with: {variable: $item.method.variable, max_thresholds: 2, match: [event, particle], errors: events, at: {relative_efficiency: 0.99},
           threshold_error: true}

  wrong_model:
    uses: select
    in: by_model.summary@*
    with: {keep: [model, method, rejection, rejection_error]}
