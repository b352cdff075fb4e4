variables:
  PIPELINE: pipeline.yaml
  CUTFLOW_REPOSITORY: https://example.org/cutflow.git
  # A commit, so that a new cutflow never moves a number unasked.
  CUTFLOW_REV: "0000000"
  CUTFLOW_CACHE: $CI_PROJECT_DIR/.cutflow

check:
  image: rust:1
  cache:
    - key: cutflow-program-$CUTFLOW_REV
      paths: [.program/]
      when: always
    # Saved after a failed check too, since its results are sound.
    - key: cutflow-results-$CI_COMMIT_REF_SLUG
      fallback_keys: [cutflow-results-$CI_DEFAULT_BRANCH]
      paths: [.cutflow/]
      when: always
  script:
    - test -x .program/bin/cutflow || cargo install --locked --root .program --git "$CUTFLOW_REPOSITORY" --rev "$CUTFLOW_REV" cutflow
    - .program/bin/cutflow check "$PIPELINE" --junit checks.xml
  after_script:
    - .program/bin/cutflow gc --max-size 5GB
  artifacts:
    when: always
    paths: [results/]
    reports:
      junit: checks.xml
