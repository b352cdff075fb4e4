stages:
  tracks: {uses: read, with: {path: tracks.parquet}}
  particles: {uses: select, in: tracks, with: {define: {pdg: 211 * charge}, cuts: [hits > 20]}}
