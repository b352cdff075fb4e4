include: [pipelines/k0s.yaml]
params: {tracks: tracks.parquet, vertices: vertices.parquet}
publish: {peak.macros.tex: peak}
