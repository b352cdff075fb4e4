stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
