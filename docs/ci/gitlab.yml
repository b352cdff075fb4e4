variables:
  PIPELINE: pipeline.yaml
  # One version, so that a new cutflow never moves a number unasked.
  CUTFLOW_WHEEL: https://example.org/cutflow-0.2.0-py3-none-manylinux_2_34_x86_64.whl
  CUTFLOW_CACHE: $CI_PROJECT_DIR/.cutflow

check:
  image: python:3
  cache:
    key: cutflow-results-$CI_COMMIT_REF_SLUG
    fallback_keys: [cutflow-results-$CI_DEFAULT_BRANCH]
    # Without this, a protected default branch has a cache of its own, and every other branch starts cold.
    # With it, any branch can write to that cache. Remove it if you do not trust all who can push.
    unprotect: true
    paths: [.cutflow/]
    # Saved after a failed check too, since its results are sound.
    when: always
  script:
    - pip install "$CUTFLOW_WHEEL"
    - cutflow check "$PIPELINE" --junit checks.xml
  after_script:
    - cutflow gc --max-size 5GB
  artifacts:
    when: always
    paths: [results/]
    reports:
      junit: checks.xml
