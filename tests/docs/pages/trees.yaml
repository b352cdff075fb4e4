stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
  simulation: {uses: select, in: candidates, with: {cuts: [label]}}
  data: {uses: select, in: candidates, with: {define: {sweight_signal: 1.0}}}
  generated: {uses: select, in: simulation, with: {define: {weight: 1.0}}}
