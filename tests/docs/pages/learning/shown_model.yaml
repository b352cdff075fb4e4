stages:
  v0s: {uses: read, with: {path: v0s.parquet}}
  rows: {uses: select, in: v0s, with: {define: {x: d, y: b}}}
  scored: {uses: score, in: rows, with: {model: model.json}}
