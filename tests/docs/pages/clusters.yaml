stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
  network: {uses: train, in: candidates, with: {features: [d, b]}}
