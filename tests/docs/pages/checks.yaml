stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
  peak: {uses: fit_mass, in: candidates, with: {column: mass, range: [0.42, 0.58]}}
  fits:
    uses: fit_mass
    in: candidates
    foreach: {low: [0.42, 0.44]}
    with: {column: mass, range: [$item.low, 0.58]}
  table1: {uses: read, with: {path: paper/table1.csv}}
