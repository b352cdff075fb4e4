params: {min_pt: 1}
stages:
  events: {uses: read, with: {path: data/nanoaod.root}}
  both: {uses: select, in: events, with: {define: {px: 3.0, py: 4.0, mass: 0.5}}}
  example: {uses: select, in: both}
