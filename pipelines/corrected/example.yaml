description: Simulates the two ROOT files that the template starts from

params:
  seed: 1
  events: 100000
  edges: [0.2, 0.35, 0.5, 0.65, 0.8, 1.1]

stages:
  collisions:
    uses: simulate_tpc
    foreach: {sample: {data: {first: 0}, simulation: {first: 1e9}}}
    with:
      seed: $params.seed
      first_event: $item.sample.first
      events: $params.events
      trigger: strange
      truth: strange
      collision: {hyperons: {temperature: 0.115, rapidity_width: 0.38}}
  pairs:
    uses: fit_v0
    in: {tracks: collisions.tracks, vertices: collisions.vertices}
    with:
      decay: lambda
      field: [0, 1.3, 0]
      positive: abs(n_sigma_proton) < 3
      negative: abs(n_sigma_pion) < 3
      min_dca: [0.2, 1]
      max_dr: 0.5
      define: {pt: "hypot(px, py)"}
      cuts: [d > 4, b < 1, 1.09 < mass < 1.15]
      daughters: [particle]
  mass_pt:
    uses: histogram
    in: pairs@sample=data
    with: {column: [mass, pt], bins: [120, 40], range: [[1.09, 1.15], [0, 2]], x_label: 'm [GeV]', y_label: '$p_T$ [GeV]'}

  lambdas: {uses: select, in: collisions.particles, with: {define: {pt: "hypot(px, py)"}, cuts: [pdg == 3122]}}
  generated: {uses: histogram, in: lambdas, with: {column: pt, edges: $params.edges, flow: quiet}}
  matched:
    uses: label
    in: {table: pairs@sample=simulation, truth: collisions.particles@sample=simulation}
    with: {pdg: 3122, test_fraction: 0}
  found: {uses: histogram, in: matched, with: {column: pt, edges: $params.edges, cuts: [label], flow: quiet}}
  efficiency:
    uses: efficiency
    in: {passed: found, total: generated@sample=simulation}
    with: {flow: quiet, x_label: '$p_T$ [GeV]'}

publish:
  data.root: {lambda/mass_pt: mass_pt}
  simulation.root: {lambda/efficiency: efficiency}
  truth.csv: generated@sample=data
