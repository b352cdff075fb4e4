stages:
  data: {uses: read, with: {path: v0s.parquet}}
  simulation: {uses: select, in: data, with: {cuts: [label]}}
