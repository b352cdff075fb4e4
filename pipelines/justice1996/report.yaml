# The figures and the report of justice1996.yaml, which includes this file.

stages:
  paper_table1:
    uses: read
    with: {path: justice1996/published/table1.csv}

  side_by_side:
    uses: join
    in: {left: table1, right: paper_table1}
    with: {on: [species, method, threshold], how: left, suffix: _paper}

  paper_samples:
    uses: read
    with: {path: justice1996/published/samples.csv}

  sample_sizes:
    uses: join
    in: {left: samples@*, right: paper_samples}
    with: {on: sample, how: left, suffix: _paper}

  both_cuts:
    uses: join
    in: {left: traditional.cuts@species=lambda, right: optimised.cuts@species=lambda}
    with: {on: [variable, keep], how: outer, suffix: _optimised}

  lambda_curves:
    uses: plot
    in:
      curves: tested@species=lambda@method=*
      points: cut_rows@species=lambda
      paper: paper_table1
    with: &purity_yield
      title: $\Lambda \to p\pi^-$
      x: 100 * efficiency
      y: purity
      scale: 100
      layers:
        - &modern {table: curves, cuts: method == "modern", label: modern network, draw: line, colour: green}
        - &network {table: curves, cuts: method == "network", label: 1996 network, draw: line, colour: blue}
        - &cuts
          table: points
          x: 100 * yield
          x_error: 100 * yield_error
          by: method
          series:
            optimised: {label: optimised cuts, colour: orange, marker: diamond}
            traditional: {label: traditional cuts, colour: red, marker: square}
            examples: {label: example cuts, colour: purple, marker: triangle}
        - table: paper
          x: 100 * yield
          by: method
          series:
            network: {label: "paper: network", colour: black, marker: open_circle}
            traditional: {label: "paper: cuts", colour: black, marker: open_square}
      x_range: [10, 24]
      y_range: [80, 100]
      x_label: Yield [%]
      y_label: Purity [%]

  k0s_curves:
    uses: plot
    in: {curves: tested@species=k0s@method=*, points: cut_rows@species=k0s}
    with:
      <<: *purity_yield
      title: $K^0_S \to \pi^+\pi^-$
      layers: [*modern, *network, *cuts]
      x_range: [4, 18]

  any_threshold:
    uses: scan
    in: {table: scored@sample=test@species=lambda@method=network, total: decays@sample=test@species=lambda}
    with: {match: [event, particle], thresholds: {from: -1, to: 1, step: 0.01}}

  slider:
    uses: select
    in: any_threshold
    with: {keep: [threshold, purity, purity_error, efficiency, efficiency_error]}

  shapes:
    uses: histogram
    in: candidates@sample=test@species=lambda
    foreach: &axes
      variable:
        d: {range: [0, 40], label: "$d$ [cm]"}
        b: {range: [0, 1], label: "$b$ [cm]"}
        dr: {range: [0, 1], label: '$\Delta r$ [cm]'}
        d_pair: {range: [0, 20], label: '$d_{p\pi}$ [cm]'}
        dca_pos: {range: [0, 4], label: "$dca_p$ [cm]"}
        dca_neg: {range: [0, 12], label: '$dca_\pi$ [cm]'}
        chi2_ndof: {range: [0, 10], label: '$\chi^2/\nu$'}
    with:
      column: $item.variable
      range: $item.variable.range
      bins: 40
      flow: quiet
      by: label
      normalise: fraction
      log_y: true
      x_label: $item.variable.label
      series: &classes {"true": {label: "true", colour: blue}, "false": {label: "false", colour: red}}

  output:
    uses: histogram
    in: scored@sample=test@species=lambda@method=network
    with:
      column: score
      range: [-1.5, 1.5]
      bins: 60
      flow: quiet
      by: label
      log_y: true
      x_label: Network output
      series: *classes

  cycles:
    uses: plot
    in: network.distributions@species=lambda
    foreach: {v0s: {"true": {label: true, title: True V0s}, "false": {label: false, title: False V0s}}}
    with:
      title: $item.v0s.title
      x: score
      y: count
      by: cycle
      cuts: ['cycle in [1, 3, 10]', label == $item.v0s.label]
      draw: steps
      log_y: true
      x_label: Network output
      y_label: V0s
      series: {"1": after 1 cycle, "3": after 3, "10": after 10}

  spectra:
    uses: plot
    in: selected@sample=data@over=traditional
    with:
      x: mass
      bins: 40
      x_range: [1096, 1136]
      flow: quiet
      layers:
        - {cuts: by_network, label: 1996 network, colour: blue}
        - {cuts: by_threshold, label: 'network $\geq$ $params.threshold', colour: sky, dash: dashed}
        - {cuts: by_cuts, label: traditional cuts, colour: red}
      marks: [{x: [1112, 1120]}]
      x_label: $p\pi^-$ mass [MeV]

  projections:
    uses: plot
    in: selected@sample=data@over=traditional
    foreach: *axes
    with:
      x: $item.variable
      x_range: $item.variable.range
      bins: 20
      flow: quiet
      layers:
        - {cuts: [in_peak, by_network], label: 1996 network, colour: blue}
        - {cuts: [in_peak, by_cuts], label: traditional cuts, colour: red}
      x_label: $item.variable.label

  seeds:
    uses: plot
    in: {table: variant_yields}
    with:
      x: label
      y: reached
      scale: 100
      layers: [{table: table, cuts: change != "raw" && change != "centred", marker: open_circle}]
      size: [560, 440]
      x_label: What is changed
      y_label: Yield [%]

  background_shapes:
    uses: plot
    in: {table: scored@species=lambda@method=network@sample=test}
    with:
      x: 1000 * mass
      bins: 28
      flow: quiet
      normalise: fraction
      layers:
        - {cuts: "!label", label: after the loose cuts, draw: filled, colour: grey}
        - {cuts: ["!label", score > -0.5], label: output above -0.5, draw: points, colour: blue}
      marks: [{x: [1112, 1120]}]
      x_range: [1080, 1360]
      x_label: $p\pi^-$ mass of false V0s [MeV]

  report:
    uses: report
    in:
      table1: side_by_side
      gains: gains
      purer: purer.summary@species=lambda
      lambda_curves: lambda_curves
      k0s_curves: k0s_curves
      curves: slider
      samples: sample_sizes
      acceptance: acceptance@*
      resolution: resolution@*
      cutflow: loose.cutflow@sample=test@species=lambda
      shapes: shapes.figure@*
      cuts: both_cuts
      output: output.figure
      cycles: cycles@*
      spectra: spectra
      peaks: peaks
      outputs: outputs@*
      projections: projections@*
      variants: variants
      seeds: seeds
      background: background_shapes
      bias: tested.bias@*
    with:
      text: |
        The paper trains a small network on seven geometric variables to tell true $\Lambda$ and $K^0_S$ decays from
        chance pairs of tracks. At equal purity it finds 1.42 times as many $\Lambda$s as cuts tuned by trial and error.

        Over the paper's own example cuts, the same network here gains
        {{gains[species=lambda, method=network, over=examples].gain}} for the $\Lambda$ and
        {{gains[species=k0s, method=network, over=examples].gain}} for the $K^0_S$. Over optimised cuts it gains only
        {{gains[species=lambda, method=network, over=optimised].gain}} and
        {{gains[species=k0s, method=network, over=optimised].gain}}.
      sections:
        - title: The seven variables
          text: |
            The fit of two tracks to a vertex has one degree of freedom, so its $\chi^2$ repeats $\Delta r$. For true
            $\Lambda$s, the correlation of $\chi$ with $\Delta r$ is {{resolution[species=lambda].chi_with_dr:.3f}}.
          show:
            - image: justice1996/decay.svg
              caption: A $\Lambda$ decay, with its errors exaggerated. The seventh variable is the $\chi^2/\nu$ of the fit.
        - title: Purity and yield
          text: |
            The purity is the share of the selected V0s that are true. The yield is the share of all charged decays
            that are selected. Cuts and thresholds are chosen on one sample and measured on another. The simulation is
            calibrated on the paper's *traditional* row. The networks' curves are predictions, but the rows at fixed
            thresholds are not: the seed decides where on the curve they fall.
          show:
            - {input: lambda_curves, caption: 'Beside the paper''s Table 1. The example cuts are its own three, with the other four tuned.'}
            - {input: k0s_curves, caption: 'The same for the $K^0_S$, for which the paper gives no numbers.'}
            - &table1
              input: table1
              caption: |
                The $\Lambda$. A *tuned* row aims at the paper's purity. The others take its thresholds, and give the
                range of the yield over the seeds.
              cuts: species == "lambda"
              columns: [method, tuned, threshold, purity, purity_paper, yield, yield_paper, yield_min, yield_max]
              percent: [purity*, yield*]
              decimals: {yield_min: 1, yield_max: 1}
              headings: {purity_paper: paper, yield_paper: paper, yield_min: least, yield_max: most}
            - <<: *table1
              caption: The $K^0_S$.
              cuts: species == "k0s"
              columns: [method, tuned, threshold, purity, yield, yield_min, yield_max]
              headings: {yield_min: least, yield_max: most}
        - title: The gain over cuts
          text: |
            Each network is set to the purity that the cuts have on the test sample, and both select from the same
            V0s. The errors are paired, and include the matching of the purity. At the traditional cuts' *yield*
            instead, the 1996 network raises the $\Lambda$ purity from {{purer.baseline_purity:%}} to
            {{purer.purity:%}} (paper: from 93.7% to 99%).

            The paper's examples are $d \geq 4$ cm, $b \leq 3$ mm and $d_{p\pi} \geq 2$ cm. The cut on $b$ sits at
            the resolution, and costs a quarter of the signal. Most of the $\Lambda$'s gain is that one cut. The examples
            pass only a handful of false $K^0_S$, so that purity, and the gain at it, are poorly known.
          show:
            - input: gains
              caption: The yield over that of the cuts. The paper has 1.42 for the $\Lambda$.
              percent: [purity, yield]
              decimals: {purity: 1}
            - input: cuts
              caption: The cuts for the $\Lambda$. Lengths are in cm.
              columns: [variable, keep, value, value_optimised]
              headings: {value: traditional, value_optimised: optimised}
              decimals: {value: 2, value_optimised: 2}
            - input: curves
              caption: The 1996 network at any threshold.
              columns: [threshold, purity, efficiency]
              percent: [purity, efficiency]
              headings: {efficiency: yield}
              rows: 3
        - title: Samples
          text: |
            Acceptance and tracking lose {{acceptance[species=lambda].loss:.0%}} of the charged $\Lambda$ decays
            (paper: about 60%), and {{acceptance[species=k0s].loss:.0%}} of the $K^0_S$. The root mean square of $b$
            for true $\Lambda$s is {{resolution[species=lambda].impact:.2f}} cm (paper: about 0.3).
          show:
            - input: samples
              caption: V0s of both species after the loose cuts.
              columns: [sample, events, events_paper, true_v0s, true_v0s_paper, false_v0s, false_v0s_paper]
              headings: {events_paper: paper, true_v0s: "true", true_v0s_paper: paper, false_v0s: "false", false_v0s_paper: paper}
            - input: cutflow
              caption: The loose cuts on the $p\pi^-$ pairs of the test sample.
              columns: [cut, passed, efficiency]
              percent: efficiency
            - {input: shapes, caption: The seven variables for true and false $\Lambda$s.}
        - title: The network's output
          text: |
            As in the paper, false $\Lambda$s peak at -1. But a third of the true ones, which decay close to the target,
            lie below 0 too, and the peak of the others is not held at +1: at this learning rate the last few V0s shift
            it. Of several seeds we keep the one that ends with the least error on the training sample.
          show:
            - {input: output, caption: The 1996 network on the test sample.}
            - {input: cycles, caption: 'The same on the training sample, as it learns.'}
            - input: outputs
              caption: The outputs for $\Lambda$s, seed by seed. *Near 1* is the share of those above 0.5 that lie within 0.1 of it.
              headings: {false_median: "median, false", true_median: "median, true", true_below_zero: true below 0, true_near_one: near 1}
              percent: [true_below_zero, true_near_one]
              decimals: {false_median: 2, true_median: 2, true_below_zero: 0, true_near_one: 0}
        - title: The $\Lambda$ peak
          text: |
            The paper counts 1797 candidates between 1112 and 1120 MeV with its network and 1362 with its cuts, on real
            data: a ratio of 1.32. Here the network is cut where the simulation gives it the purity of the cuts. The
            ratio is then {{peaks[events=test, over=examples].ratio:.2f}} over the example cuts and
            {{peaks[events=test, over=traditional].ratio:.2f}} over the traditional ones.

            Events from a worse detector than the simulated one stand in for real data. With nothing tuned again, the
            ratios there are {{peaks[events=data, over=examples].ratio:.2f}} and
            {{peaks[events=data, over=traditional].ratio:.2f}}. The paper's own threshold of $params.threshold lies on
            the edge of the output's peak, so what it keeps is a matter of the seed.
          show:
            - input: peaks
              caption: The candidates in the peak, and the purity of all that are selected.
              headings:
                cuts_peak: cuts
                network_peak: network
                at_threshold: at $params.threshold
                cuts_purity: purity, cuts
                network_purity: network
                threshold_purity: at $params.threshold
              percent: ["*_purity"]
              decimals: {ratio: 2, cuts_purity: 1, network_purity: 1, threshold_purity: 1}
            - {input: spectra, caption: The mass spectra of the stand-in for real data.}
            - {input: projections, caption: 'The candidates in that peak. As the paper says, the network''s edges are softer.'}
        - title: Deuterons, widths and seeds
          text: |
            The paper's network lost most of its gain on data when it was trained without deuterons. Here it then
            yields {{variants[change=no_deuterons].yield:.1%}} on events that have them, against
            {{variants[change=nothing].yield:.1%}}: the effect does not come out.

            The paper gives neither the widths of its layers nor the scale of its inputs. We divide each input by its
            root mean square. With *raw* inputs the network fails, and with *centred* ones too, unless its thresholds
            are free to move.
          show:
            - input: variants
              caption: The $\Lambda$ yield at the paper's purity on the tuning sample, with its mean and spread over seeds.
              columns: [label, seeds, yield, spread]
              headings: {label: change}
              percent: [yield, spread]
              decimals: {yield: 1, spread: 1}
            - {input: seeds, caption: Each seed of the variants that work.}
        - title: No peak in the background
          text: |
            The networks never see the mass. They change the background's broad shape, which a fit absorbs, but make no
            bump under the peak. A little spurious signal is expected: real V0s whose pion decayed count as false.
          show:
            - {input: background, caption: The mass of false $\Lambda$s before and after the network.}
            - input: bias
              caption: The selected signal, and the background that would be taken for it, at the working point.
              columns: [species, method, signal, spurious]
