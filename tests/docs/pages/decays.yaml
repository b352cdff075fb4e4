stages:
  tracks: {uses: read, with: {path: tracks.parquet}}
  vertices: {uses: read, with: {path: vertices.parquet}}
