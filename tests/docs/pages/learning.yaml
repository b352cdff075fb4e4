stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
  example: {uses: train, in: candidates, with: {features: [d, b]}}
  scored_tuning: {uses: select, in: candidates, with: {define: {score: d_pair / b}, cuts: [event % 2 == 0]}}
  scored_test: {uses: select, in: candidates, with: {define: {score: d_pair / b}, cuts: [event % 2 == 1]}}
  generated: {uses: select, in: scored_test, with: {cuts: [label]}}
