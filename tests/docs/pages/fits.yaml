stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
  peak: {uses: fit_mass, in: candidates, with: {column: mass, range: [0.42, 0.58]}}
