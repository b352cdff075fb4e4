stages:
  sim: {uses: simulate_tracker, with: {events: 60}}
  found: {uses: find_tracks, in: sim.hits}
  fitted: {uses: fit_tracks, in: {tracks: found.long, hits: sim.hits}}
  labelled: {uses: label, in: {table: fitted, truth: sim.hits}, with: {segments: [velo_hits, t_hits]}}
  named: {uses: select, in: labelled.test, with: {define: {pixel_ids: velo_hits, strip_ids: t_hits}}}
  tuning: {uses: ghost_likelihood, in: labelled.train, with: {fit: {}}}
  reconstructible: {uses: select, in: sim.particles, with: {define: {true_pt: 'hypot(px, py)'}, cuts: in_velo && in_t}}
  candidates: {uses: ghost_likelihood, in: named, with: {fit: {}}}
  judged: {uses: select, in: candidates, with: {define: {ghost_probability: -ln_l}}}
  resolved: {uses: select, in: judged}
