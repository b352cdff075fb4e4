params: {model: gaussian}
stages:
  selected: {uses: read, with: {path: v0s.parquet}}
