stages:
  candidates: {uses: read, with: {path: v0s.parquet}}
  scored: {uses: select, in: candidates, with: {define: {score: d}}}
  scan: {uses: scan, in: scored, with: {at: significance}}
