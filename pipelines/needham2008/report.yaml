# The report, in the order of the note. Part of ../needham2008.yaml.
stages:
  report:
    uses: report
    in:
      figure_1: miss_fit.figure@population=all_seeds@bins=49
      figure_2: beta_fit.figure@bins=100
      figure_3: spectrum.figure@tracks=long
      figure_4: figure_4
      figure_5: figure_5
      figure_6: figure_6
      figure_7: figure_7
      figure_8: figure_8
      figure_9: [spectrum.figure@tracks=downstream, curve@tracks=downstream]
      figure_10: [spectrum.figure@tracks=velo_tt, curve@tracks=velo_tt]
      figure_11: [spectrum.figure@tracks=seed, curve@tracks=seed]
      reliability: calibration.figure
      efficiency_figures: performance_figure@rate=efficiency@against=*
      ghost_figures: performance_figure@rate=ghost_rate@against=*
      clone_figures: clone_figure@against=*
      rejection_figure: rejection_figure
      hits: hit_rates@*
      moments: moments
      misses: equation_2
      beta: equation_3
      tail: tail
      choices: choices
      coded: by_coded
      wrong_model: wrong_model
      promise: promise
      rows: rows@*
      luminosity: luminosity
      downstream: few_by_likelihood@tracks=downstream
      velo_tt: few_by_likelihood@tracks=velo_tt
      seed: few_by_likelihood@tracks=seed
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

        The cuts leave more ghosts than the note's. With a cut on $p_T$ in the pattern recognition, which the note
        leaves open, they leave {{choices[choice=pt_cut_recalibrated, cut=chi2].ghost_rate:%}} and
        {{choices[choice=pt_cut_recalibrated, cut=likelihood].ghost_rate:%}}.
      sections:
        - title: The likelihood
          text: |
            Each detector adds a binomial term for the hits found among those expected, and each silicon detector
            another for the hits over its high threshold. The simulation's sensors are calibrated to give the note's
            rates. With sensors as efficient as real ones, most losses come from other particles' hits and the
            pattern recognition.

            | term | the note | LHCb's code | calibrated sensors | physical sensors |
            |---|---|---|---|---|
            | VELO r | 0.97 | 0.965 | {{hits[sensors=calibrated].velo_r:.3f}} | {{hits[sensors=physical].velo_r:.3f}} |
            | VELO φ | 0.94 | 0.94 | {{hits[sensors=calibrated].velo_phi:.3f}} | {{hits[sensors=physical].velo_phi:.3f}} |
            | TT | 0.9 | 0.98 | {{hits[sensors=calibrated].tt:.3f}} | {{hits[sensors=physical].tt:.3f}} |
            | IT | 0.99 | 0.99 | {{hits[sensors=calibrated].it:.3f}} | {{hits[sensors=physical].it:.3f}} |
            | OT | 0.94 | 0.94 | {{hits[sensors=calibrated].ot:.3f}} | {{hits[sensors=physical].ot:.3f}} |
            | VELO high threshold | 0.99 | 0.955 or 0.99 | {{hits[sensors=calibrated].velo_high:.3f}} | {{hits[sensors=physical].velo_high:.3f}} |
            | TT high threshold | 0.91 | 0.91 | {{hits[sensors=calibrated].tt_high:.3f}} | {{hits[sensors=physical].tt_high:.3f}} |
            | IT high threshold | 0.94 | 0.94 | {{hits[sensors=calibrated].it_high:.3f}} | {{hits[sensors=physical].it_high:.3f}} |

            Each missed straw adds a term for its distance from the wire. The note takes it from the T seeding, so it is
            fitted here on seeds. A long track is better known at the wire, and its misses rise more steeply.

            | equation 2 | floor | slope | offset |
            |---|---|---|---|
            | The note | 0.261 | 5.1 | −11.87 |
            | All T seeds | {{misses[population=all_seeds, bins=49].floor:.3f}} | {{misses[population=all_seeds, bins=49].slope:.1f}} | {{misses[population=all_seeds, bins=49].offset:.1f}} |
            | Real T seeds | {{misses[population=real_seeds, bins=49].floor:.3f}} | {{misses[population=real_seeds, bins=49].slope:.1f}} | {{misses[population=real_seeds, bins=49].offset:.1f}} |
            | Real long tracks | {{misses[population=real_long, bins=49].floor:.3f}} | {{misses[population=real_long, bins=49].slope:.1f}} | {{misses[population=real_long, bins=49].offset:.1f}} |

            The fit adds $\ln P(\chi^2)$. The note does not say how it fitted the $\beta$ function to $P(\chi^2)$, and the
            answer depends on that. Figure 2 has least squares at the centres of 100 bins.

            | real long tracks | the note | here |
            |---|---|---|
            | Mean, RMS (calibrated) | 0.411, 0.315 | {{moments.mean:.3f}}, {{moments.rms:.3f}} |
            | Skewness, kurtosis | 0.26, −1.26 | {{moments.skewness:.2f}}, {{moments.kurtosis:.2f}} |
            | $u_1$, $u_2$ from the mean and the RMS | 0.59, 0.85 | {{moments.u1:.2f}}, {{moments.u2:.2f}} |
            | $u_1$, $u_2$ fitted in 100 bins | 0.63, 0.86 | {{beta[bins=100].u1:.2f}}, {{beta[bins=100].u2:.2f}} |
            | $u_1$ fitted in 20, 50 and 200 bins | | {{beta[bins=20].u1:.2f}}, {{beta[bins=50].u1:.2f}}, {{beta[bins=200].u1:.2f}} |
            | Share with $P$ < 0.01 | 4.9% in its $\beta$ function | {{moments.tail:.1%}} |
          show:
            - {input: figure_1, caption: 'Distance from the wire of straws that gave a T seed no hit. The note''s axis says cm, but its formula needs mm.'}
            - {input: figure_2, caption: '$P(\chi^2)$ of real long tracks, with a $\beta$ function.'}
            - input: tail
              text: |
                **The tail.** The note blames wrong hits and wrong sides of wires for the tracks with a low $P(\chi^2)$.
                The truth bears it out: a track with no mistake is below 0.01 once in a hundred times, as it should be.
              caption: Real long tracks, by what is wrong with them. The tail is $P(\chi^2)$ < 0.01.
              percent: [of_tracks, in_tail, of_tail]
              decimals: {of_tracks: 1, in_tail: 1, of_tail: 1}
              headings: {of_tracks: share of the tracks, in_tail: chance to be in the tail, of_tail: share of the tail}

        - title: Long tracks
          text: The two methods are close, and softening the fit's term changes little, as in the note.
          show:
            - {input: figure_3, caption: 'The likelihood of real long tracks and of ghosts, down to −100.'}
            - input: figure_4
              caption: Cuts on $\chi^2$/ndof at 1.5, 2, 2.5, 3, 4, 6, 8, 10, 15 and ∞, and on the likelihood at −10, −20, …, −100 and −∞.
            - {input: figure_5, caption: The same cuts with the fit's term reweighted.}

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
              caption: Each type at 99% of its efficiency with no cut.
              percent: rejection
              headings: {rejection: ghosts removed, auc: AUC, threshold: cut}

        - title: What the note leaves open
          text: |
            **A cut on $p_T$.** LHCb's forward tracking later asked for 80 MeV. Soft ghosts fit well, since the fit
            allows them much scattering, so without them the note's cuts do better. `pt_cut_recalibrated` also loosens
            the match of VELO segment and seed, until the ghost rate with no cut is the calibrated one again.

            **Physical sensors** raise the efficiency, and leave the two cuts as close as before.

            **The efficiencies of LHCb's code**, with 0.98 for the TT, make a track with no TT hit pay more. The same cut
            then leaves {{coded.ghost_rate:%}} ghosts, against {{rows[luminosity=2, cut=likelihood].ghost_rate:%}}.
          show:
            - input: choices
              caption: Long tracks of $params.events.side_studies events at 2×10³².
              columns: [choice, cut, efficiency, ghost_rate]
              percent: [efficiency, ghost_rate]
              headings: {ghost_rate: ghost rate}

        - title: What the note proposes
          text: |
            **Competition.** Where a VELO segment has several sets of TT hits, letting the likelihood choose among them
            finds more particles and fewer ghosts than $\chi^2$/ndof does.
          show:
            - input: competition
              caption: VELO-TT tracks, by what picks the winner.
              percent: [efficiency, ghost_rate, clone_rate]
              headings: {ghost_rate: ghost rate, clone_rate: clone rate}

        - title: A wrong model of the detector
          text: |
            The note expects the likelihood to gain when the fit has wrong resolutions or material. As it stands it does
            not gain if the errors are too small, since $\ln P(\chi^2)$ then swamps the other terms. It does once
            $\chi^2$ is divided by its median, which needs no truth and changes nothing for a cut on $\chi^2$/ndof.
            Resolutions that are too wide, or too little material, help every method: they make the wrong hits of real
            tracks count for less beside the kinks of ghosts.

            | ghosts removed at 99% efficiency, if the fit assumes | $\chi^2$/ndof | $\ln L$ | $\ln L$, $\chi^2$ rescaled | and $\ln P / 3$ |
            |---|---|---|---|---|
            | The truth | {{wrong_model[model=right, method=chi2].rejection:%}} | {{wrong_model[model=right, method=likelihood].rejection:%}} | {{wrong_model[model=right, method=rescaled].rejection:%}} | {{wrong_model[model=right, method=rescaled_third].rejection:%}} |
            | Half the resolutions | {{wrong_model[model=half_resolutions, method=chi2].rejection:%}} | {{wrong_model[model=half_resolutions, method=likelihood].rejection:%}} | {{wrong_model[model=half_resolutions, method=rescaled].rejection:%}} | {{wrong_model[model=half_resolutions, method=rescaled_third].rejection:%}} |
            | Twice the resolutions | {{wrong_model[model=double_resolutions, method=chi2].rejection:%}} | {{wrong_model[model=double_resolutions, method=likelihood].rejection:%}} | {{wrong_model[model=double_resolutions, method=rescaled].rejection:%}} | {{wrong_model[model=double_resolutions, method=rescaled_third].rejection:%}} |
            | Half the material | {{wrong_model[model=half_material, method=chi2].rejection:%}} | {{wrong_model[model=half_material, method=likelihood].rejection:%}} | {{wrong_model[model=half_material, method=rescaled].rejection:%}} | {{wrong_model[model=half_material, method=rescaled_third].rejection:%}} |
            | Twice the material | {{wrong_model[model=double_material, method=chi2].rejection:%}} | {{wrong_model[model=double_material, method=likelihood].rejection:%}} | {{wrong_model[model=double_material, method=rescaled].rejection:%}} | {{wrong_model[model=double_material, method=rescaled_third].rejection:%}} |

        - title: A network
          text: |
            LHCb later replaced the likelihood by a network. This one sees the hit counts, the fit's quality, the
            momentum and the event's occupancy, and is trained on other events. At 99% efficiency and 2×10³² it removes
            {{rejection[luminosity=2, method=network].rejection:%}} of the ghosts, the likelihood
            {{rejection[luminosity=2, method=likelihood].rejection:%}}, and $\chi^2$/ndof
            {{rejection[luminosity=2, method=chi2].rejection:%}}.
          show:
            - {input: rejection_figure, caption: Each method with its cut set anew at each luminosity.}
            - input: rejection
              caption: Long tracks at 99% of the efficiency with no cut.
              percent: [rejection, ghost_rate]
              headings: {rejection: ghosts removed, ghost_rate: ghost rate, auc: AUC, threshold: cut}
            - input: reliability
              text: |
                **A ghost probability.** The score is calibrated on events that the network has not seen. Its mean over a
                sample then gives the ghost rate with no truth.
              caption: The share of ghosts against the ghost probability, in the test events at all luminosities.
            - input: promise
              caption: The mean ghost probability, and the true ghost rate.
              percent: [predicted, ghost_rate]
              decimals: {predicted: 1, ghost_rate: 1}
              headings: {predicted: mean ghost probability, ghost_rate: ghost rate}

        - title: Against momentum, angle and occupancy
          text: |
            These have all luminosities together. The likelihood has the note's cut, and the network one that keeps 99%
            of the real tracks. It pays for its lead with the softest tracks, which are mostly ghosts.
            The efficiency is binned by the particle's values, and the other rates by the track's.
          show:
            - {input: efficiency_figures, caption: The efficiency of long tracks.}
            - {input: ghost_figures, caption: Their ghost rate.}
            - input: clone_figures
              caption: The clone rate of VELO-TT candidates at 2×10³², before and after they compete. Long tracks have next to no clones.
