name: Check the published tables

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  pull-requests: write

env:
  PIPELINE: pipeline.yaml
  # One version, so that a new cutflow never moves a number unasked.
  CUTFLOW_WHEEL: https://example.org/cutflow-0.2.0-py3-none-manylinux_2_34_x86_64.whl
  CUTFLOW_CACHE: .cutflow

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$CUTFLOW_WHEEL"

      - uses: actions/cache/restore@v4
        with:
          path: .cutflow
          key: cutflow-results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: cutflow-results-

      - name: Check
        run: cutflow check "$PIPELINE" --md --junit checks.xml > checks.md

      - name: Summarise
        if: ${{ !cancelled() }}
        run: |
          [ -s checks.md ] || echo "cutflow did not start. See the job's log." > checks.md
          cat checks.md >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        # A pull request from a fork has no right to comment.
        if: failure() && github.event.pull_request.head.repo.full_name == github.repository
        run: gh pr comment "$NUMBER" --body-file checks.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

      # A repository's caches share 10 GB, so only the default branch saves one, and pull requests start from it.
      # It is saved after a failed check too, since its results are sound.
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        run: cutflow gc --max-size 3GB
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: actions/cache/save@v4
        with:
          path: .cutflow
          key: cutflow-results-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results
          path: |
            results/
            checks.xml
