stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
  events: {uses: read, with: {path: data/nanoaod.root}}
  mass_pt: {uses: histogram, in: candidates, with: {column: [mass, pt], bins: [40, 5], range: [[0.4, 0.6], [0, 100]]}}
  samples:
    uses: histogram
    in: candidates
    foreach: {sample: {all: 1, fake: 0}}
    with: {column: pt, bins: 20, range: [0, 100], cuts: [label <= $item.sample]}
