"""One module for each table in docs/performance.md, with its list of `JOBS`."""
