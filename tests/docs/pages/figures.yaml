stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
  peak: {uses: fit_mass, in: candidates, with: {column: mass, range: [0.42, 0.58]}}
  scan:
    uses: scan
    in: candidates
    foreach: {method: {network: {variable: d}, modern: {variable: d_pair}}}
    with: {variable: $item.method.variable}
  table1: {uses: select, in: scan@method=modern, with: {limit: 3}}
  shapes:
    uses: histogram
    in: candidates
    foreach: {variable: [d, b]}
    with: {column: $item.variable}
  masses: {uses: histogram, in: candidates, with: {column: mass, range: [0.42, 0.58], bins: 20}}
