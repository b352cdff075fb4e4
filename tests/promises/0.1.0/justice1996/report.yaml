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
      points: tested.summary@species=lambda@method=*
      literal: literal_gain.summary@method=network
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
          cuts: method == "traditional" || method == "optimised"
          by: method
          x_error: 100 * efficiency_error
          series:
            optimised: {label: optimised cuts, colour: orange, marker: diamond}
            traditional: {label: traditional cuts, colour: red, marker: square}
        - table: literal
          x: 100 * baseline_efficiency
          x_error: 100 * baseline_efficiency_error
          y: baseline_purity
          label: example cuts
          colour: purple
          marker: triangle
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
    in: {curves: tested@species=k0s@method=*, points: tested.summary@species=k0s@method=*}
    with:
      <<: *purity_yield
      title: $K^0_S \to \pi^+\pi^-$
      layers: [*modern, *network, *cuts]
      x_range: [4, 18]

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
      by: label
      log_y: true
      x_label: Network output
      series: *classes

  cycles:
    uses: plot
    in: network.distributions@species=lambda
    foreach: {v0s: {"true": {label: true}, "false": {label: false}}}
    with:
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
    uses: histogram
    in: selected@*
    with:
      column: mass
      range: [1090, 1160]
      bins: 70
      log_y: true
      by: selection
      x_label: $p\pi^-$ mass [MeV]
      marks: [{x: [1112, 1120]}]
      series: &selections
        network: {label: 1996 network, colour: blue}
        traditional: {label: traditional cuts, colour: red}

  projections:
    uses: histogram
    in: selected@*
    foreach: *axes
    with:
      column: $item.variable
      range: $item.variable.range
      bins: 20
      by: selection
      cuts: [in_peak]
      x_label: $item.variable.label
      series: *selections

  seeds:
    uses: plot
    in: {table: variant_tuned.summary@*, cuts: tuned.summary@species=lambda@method=traditional}
    with:
      x: change
      y: efficiency
      y_error: 0
      scale: 100
      layers: [{table: table, cuts: change != "raw" && change != "centred", marker: open_circle}]
      marks: [{y: 100 * $in.cuts.efficiency, label: traditional cuts}]
      size: [560, 440]
      x_label: What is changed
      y_label: Yield [%]

  background_shapes:
    uses: plot
    in: {table: scored@species=lambda@method=network@sample=test}
    with:
      x: 1000 * mass
      bins: 28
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
      literal: literal_gain.summary@method=network
      lambda_curves: lambda_curves
      k0s_curves: k0s_curves
      curves: tested@species=lambda@method=network
      samples: sample_sizes
      acceptance: acceptance@*
      resolution: resolution@*
      cutflow: loose.cutflow@sample=test@species=lambda
      shapes: shapes.figure@*
      cuts: both_cuts
      output: output.figure
      cycles: cycles@*
      spectra: spectra.figure
      peak: peak_counts
      projections: projections.figure@*
      variants: variants
      seeds: seeds
      background: background_shapes
      false_peak: false_peak
      false_fit: false_peak.figure
    with:
      text: |
        The paper trains a small network on seven geometric variables to tell true $\Lambda$ and $K^0_S$ decays from
        chance pairs of tracks. At equal purity it finds 1.42 times as many $\Lambda$s as cuts tuned by trial and error.

        Here the same network gains a factor of {{gains[species=lambda, method=network, over=traditional].gain}} over cuts tuned
        one at a time, and a modern one {{gains[species=lambda, method=modern, over=traditional].gain}}. With the
        paper's three example cuts left as they are, its network gains {{literal.gain}}. For the $K^0_S$ it gains
        {{gains[species=k0s, method=network, over=traditional].gain}}.
      sections:
        - title: Purity and yield
          text: |
            The purity is the share of the selected V0s that are true. The yield is the share of all charged decays
            that are selected. Cuts and thresholds are chosen on one sample and measured on another. The simulation is
            calibrated on the paper's *traditional* row, and the other rows are predictions.
          show:
            - {input: lambda_curves, caption: 'Beside the paper''s Table 1. The example cuts are its own three.'}
            - {input: k0s_curves, caption: 'The same for the $K^0_S$, for which the paper gives no numbers.'}
            - &table1
              input: table1
              caption: The $\Lambda$. A *tuned* row aims at the paper's purity, and the others take its thresholds.
              cuts: species == "lambda"
              columns: [method, tuned, threshold, purity, purity_paper, yield, yield_paper]
              percent: [purity*, yield*]
              headings: {purity_paper: paper, yield_paper: paper}
            - <<: *table1
              caption: The $K^0_S$.
              cuts: species == "k0s"
              columns: [method, tuned, threshold, purity, yield]
              headings: {}
        - title: The gain over cuts
          text: |
            Each network is set to the purity that the cuts have on the test sample, and both select from the same
            V0s, so the errors are paired. At the traditional cuts' *yield* instead, the 1996 network raises the
            $\Lambda$ purity from {{purer.baseline_purity:%}} to {{purer.purity:%}} (paper: from 93.7% to 99%).

            Much depends on the cuts. The paper's examples, $d \geq 4$ cm, $b \leq 3$ mm and $d_{p\pi} \geq 2$ cm, with
            only the other four tuned, give a yield of {{literal.baseline_efficiency:%}} at a purity of
            {{literal.baseline_purity:%}}.
          show:
            - input: gains
              caption: The yield over that of the cuts. The paper has 1.42 in the first row.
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
            As in the paper, true $\Lambda$s peak at +1 and false ones at -1. Here some true ones, which decay close to
            the target, lie at -1 too. At this learning rate the last few V0s can shift the output by a fifth, so of
            several seeds we keep the one that ends with the least error on the training sample.
          show:
            - {input: output, caption: The 1996 network on the test sample.}
            - {input: cycles, caption: 'The same on the training sample, as it learns.'}
        - title: The $\Lambda$ peak
          text: |
            Between 1112 and 1120 MeV the network, cut at $params.threshold, keeps {{peak.network}} candidates and the
            traditional cuts {{peak.traditional}}: a ratio of {{peak.ratio:.2f}}. The paper has 1797 and 1362 on real
            data, a ratio of 1.32, and 1.04 in its own simulation. The ratio is fragile, since 0.95 lies on the edge of
            the peak at +1, which moves from cycle to cycle.
          show:
            - {input: spectra, caption: The two mass spectra on one scale.}
            - {input: projections, caption: 'The candidates in the peak. As the paper says, the network''s edges are softer.'}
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
              percent: [yield, spread]
              decimals: {yield: 1, spread: 1}
            - {input: seeds, caption: Each seed of the variants that work.}
        - title: No peak in the background
          text: |
            The network never sees the mass. Among the false $\Lambda$s with an output above -0.5, a fit for a peak of
            the true shape finds {{false_peak.signal}} in {{false_peak.entries}}. A few are expected: real $\Lambda$s
            whose pion decayed to a muon count as false.
          show:
            - {input: background, caption: The mass of false $\Lambda$s before and after the network.}
            - {input: false_fit, caption: The fit for a peak among them.}
