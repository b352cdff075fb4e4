# The report, in the order of the note. Part of ../needham2008.yaml.
stages:
  report:
    uses: report
    in:
      figure_1: figure_1.figure
      figure_2: figure_2.figure
      figure_3: spectrum.figure@tracks=long
      figure_4: figure_4
      figure_5: figure_5
      figure_6: figure_6
      figure_7: figure_7
      figure_8: figure_8
      figure_9: [spectrum.figure@tracks=downstream, curve@tracks=downstream]
      figure_10: [spectrum.figure@tracks=velo_tt, curve@tracks=velo_tt]
      figure_11: [spectrum.figure@tracks=seed, curve@tracks=seed]
      efficiencies_figure: efficiencies_figure
      misfitted_curves: misfitted_curves
      rejection_figure: rejection_figure
      hits: hit_rates
      moments: moments
      misses: figure_1
      beta: figure_2
      rows: rows@*
      luminosity: luminosity
      long: by_likelihood@luminosity=2@tracks=long@efficiencies=*
      downstream: by_likelihood@luminosity=2@tracks=downstream@efficiencies=note
      velo_tt: by_likelihood@luminosity=2@tracks=velo_tt@efficiencies=note
      seed: by_likelihood@luminosity=2@tracks=seed@efficiencies=note
      separation: separation
      competition: competition
      rejection: rejection
    with:
      text: |
        A ghost is a track that pattern recognition has put together from the wrong hits. M. Needham (LHCb-2008-026)
        rejects them with a likelihood of the fit's $\chi^2$ and of the hits that a track lacks. This page repeats the
        study on a fast simulation with its own pattern recognition, and numbers figures 1 to 11 as the note does.

        | long tracks at 2×10³² cm⁻² s⁻¹ | the note | here |
        |---|---|---|
        | Efficiency with no cut (calibrated) | about 91% | {{rows[luminosity=2, cut=none].efficiency:%}} |
        | Ghost rate with no cut (calibrated) | about 14% | {{rows[luminosity=2, cut=none].ghost_rate:%}} |
        | Ghost rate after the cut on $\chi^2$/ndof | 10.4% | {{rows[luminosity=2, cut=chi2].ghost_rate:%}} |
        | Share of the efficiency that it keeps | 99% | {{rows[luminosity=2, cut=chi2].relative_efficiency:%}} |
        | Ghost rate after the cut on the likelihood | 10.4% | {{rows[luminosity=2, cut=likelihood].ghost_rate:%}} |
        | Share of the efficiency that it keeps | 99% | {{rows[luminosity=2, cut=likelihood].relative_efficiency:%}} |
      sections:
        - title: The likelihood
          text: |
            Each detector adds a binomial term for the hits found among those expected, and each silicon detector
            another for the hits over its high threshold. The simulation is calibrated to give the note's rates.

            | term | the note | LHCb's code | measured here |
            |---|---|---|---|
            | VELO r | 0.97 | 0.965 | {{hits.velo_r:.3f}} |
            | VELO φ | 0.94 | 0.94 | {{hits.velo_phi:.3f}} |
            | TT | 0.9 | 0.98 | {{hits.tt:.3f}} |
            | IT | 0.99 | 0.99 | {{hits.it:.3f}} |
            | OT | 0.94 | 0.94 | {{hits.ot:.3f}} |
            | VELO high threshold | 0.99 | 0.955 or 0.99 | {{hits.velo_high:.3f}} |
            | TT high threshold | 0.91 | 0.91 | {{hits.tt_high:.3f}} |
            | IT high threshold | 0.94 | 0.94 | {{hits.it_high:.3f}} |

            Each missed straw adds a term for its distance from the wire, and the fit adds $\ln P(\chi^2)$.

            | real long tracks | the note | here |
            |---|---|---|
            | Misses: floor, slope, offset | 0.261, 5.1, −11.87 | {{misses.floor:.3f}}, {{misses.slope:.1f}}, {{misses.offset:.2f}} |
            | $P(\chi^2)$: mean, RMS | 0.411, 0.315 | {{moments.mean:.3f}}, {{moments.rms:.3f}} |
            | Skewness, kurtosis | 0.26, −1.26 | {{moments.skewness:.2f}}, {{moments.kurtosis:.2f}} |
            | $\beta$ function: $u_1$, $u_2$ | 0.63, 0.86 | {{beta.u1:.2f}}, {{beta.u2:.2f}} |
          show:
            - {input: figure_1, caption: 'Distance from the wire of straws that gave no hit. The note''s axis says cm, but its formula needs mm.'}
            - {input: figure_2, caption: '$P(\chi^2)$ of real long tracks, with a $\beta$ function.'}

        - title: Long tracks
          text: The two methods are close, and softening the fit's term changes little, as in the note.
          show:
            - {input: figure_3, caption: The likelihood of real long tracks and of ghosts.}
            - input: figure_4
              caption: Cuts on $\chi^2$/ndof at 1.5, 2, 2.5, 3, 4, 6, 8, 10, 15 and ∞, and on the likelihood at −10, −20, …, −100 and −∞.
            - {input: figure_5, caption: The same cuts with the fit's term reweighted. From $params.events.side_studies events.}

        - title: Luminosity
          text: |
            The cuts are $\chi^2$/ndof < $params.cut.chi2 and $\ln L$ > $params.cut.likelihood. As in the note, the
            ghost rate rises, the fits worsen, the cuts lose more, and the likelihood pulls ahead: its ghost rate is
            lower by {{rows[luminosity=2, cut=likelihood].purity_gain:%}} at 2×10³², and by
            {{rows[luminosity=20, cut=likelihood].purity_gain:%}} at 20×10³². It also loses a little more there, and
            at equal efficiency the two stay close (see the network below). Errors take events as independent.
          show:
            - {input: figure_6, caption: Efficiency against luminosity.}
            - {input: figure_7, caption: Mean $P(\chi^2)$ against luminosity.}
            - {input: figure_8, caption: Ghost rate against luminosity.}
            - input: luminosity
              caption: Long tracks. The luminosity is in 10³² cm⁻² s⁻¹.
              percent: [efficiency, ghost_rate]
              headings: {ghost_rate: ghost rate, mean_probability: mean $P(\chi^2)$}

        - title: Other track types
          text: |
            T seeds separate best and VELO-TT tracks worst, as in the note. They come from
            $params.events.side_studies events, and nothing here is calibrated. The note gives no numbers for these
            types, so the ends of its axes stand in.

            | with no cut | the note's efficiency axis | here | its ghost rate axis | here |
            |---|---|---|---|---|
            | Downstream | to 75% | {{downstream[threshold=-inf].efficiency:.1%}} | to 25% | {{downstream[threshold=-inf].ghost_rate:.1%}} |
            | VELO-TT | to 10% | {{velo_tt[threshold=-inf].efficiency:.1%}} | to 18% | {{velo_tt[threshold=-inf].ghost_rate:.1%}} |
            | T seeds | to 94% | {{seed[threshold=-inf].efficiency:.1%}} | to 8% | {{seed[threshold=-inf].ghost_rate:.1%}} |
          show:
            - {input: figure_9, caption: 'Downstream tracks: the likelihood, and efficiency against ghost rate at each cut.'}
            - {input: figure_10, caption: VELO-TT tracks. The efficiency is low because the VELO segments of long tracks are left out.}
            - {input: figure_11, caption: T seeds.}
            - input: separation
              caption: Each type at 99% of its efficiency with no cut. `misfitted` are long tracks with wrong resolutions.
              percent: rejection
              headings: {rejection: ghosts removed, auc: AUC, threshold: cut}

        - title: The efficiencies of LHCb's code
          text: |
            The code took 0.98 for the TT, where the note prints 0.9. A track with no TT hit then pays more. At a cut of
            −60 that leaves {{long[efficiencies=code, threshold=-60].ghost_rate:%}} ghosts, against
            {{long[efficiencies=note, threshold=-60].ghost_rate:%}}.
          show:
            - {input: efficiencies_figure, caption: Long tracks with either set of efficiencies.}

        - title: What the note proposes
          text: |
            **Competition.** Where a VELO segment has several sets of TT hits, letting the likelihood choose among them
            finds more particles and fewer ghosts than $\chi^2$/ndof does.
          show:
            - input: competition
              caption: VELO-TT tracks, by what picks the winner.
              percent: [efficiency, ghost_rate]
              headings: {ghost_rate: ghost rate}
            - input: misfitted_curves
              text: |
                **Wrong resolutions.** The note expects the likelihood to gain when the fit's errors are wrong. Here it
                does not. With every resolution taken as $params.misfit times the true one, at 99% efficiency it removes
                {{separation[method=likelihood, tracks=misfitted].rejection:%}} of the ghosts, and $\chi^2$/ndof
                {{separation[method=chi2, tracks=misfitted].rejection:%}}. The wrong errors inflate $\ln P(\chi^2)$
                until it swamps the counting terms, so a cut that kept 99% now loses many real tracks.
              caption: Long tracks fitted with wrong resolutions, at the note's cuts.

        - title: A network
          text: |
            LHCb later replaced the likelihood by a network. This one sees the hit counts, the fit's quality and the
            momentum, and is trained on other events. At 99% efficiency and 2×10³² it removes
            {{rejection[luminosity=2, method=network].rejection:%}} of the ghosts, the likelihood
            {{rejection[luminosity=2, method=likelihood].rejection:%}}, and $\chi^2$/ndof
            {{rejection[luminosity=2, method=chi2].rejection:%}}.
          show:
            - {input: rejection_figure, caption: Each method with its cut set anew at each luminosity.}
            - input: rejection
              caption: Long tracks at 99% of the efficiency with no cut.
              percent: [rejection, ghost_rate]
              headings: {rejection: ghosts removed, ghost_rate: ghost rate, auc: AUC, threshold: cut}
