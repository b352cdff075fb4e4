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
  CUTFLOW_WHEEL: https://example.org/cutflow-0.1.0-py3-none-manylinux_2_34_x86_64.whl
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
          cat checks.md >> "$GITHUB_STEP_SUMMARY"
          cutflow gc --max-size 5GB
      - name: Comment
        # A pull request from a fork has no right to comment.
        if: failure() && github.event.pull_request.head.repo.full_name == github.repository
        run: gh pr comment "$NUMBER" --body-file checks.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

      # Saved after a failed check too, since its results are sound.
      - if: ${{ !cancelled() }}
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
