"""What the examples need that this test cannot give them, and where that is covered instead."""

# A line of a shell example that matches one of these is not run.
NOT_RUN = {
    r"^cargo (run|build|test|clippy|fmt)\b": ".ci/run builds, lints and tests the program",
    r"^(pipx? install|tar|packaging/)": ".ci/run builds the wheel and the archive, and installs both",
    r"^cargo (install|deny)\b": "they need a server. .ci/run builds the same locked sources, and checks the licences",
    r"^(conda install .* xrootd|export CUTFLOW_TOKEN_HOSTS)": "tests/services/test_remote_files.py uses both",
    r"^(\.ci/|pytest\b)": "these are .ci/run and its steps",
    r"^(python )?bench/": "the benchmarks are run by hand, on a quiet machine",
    r"--executor\b": "tests/services/test_clusters.py runs it on Slurm and HTCondor",
    r"^cutflow check pipelines/(justice1996|needham2008)\.yaml": ".ci/run checks both papers at their full size",
}

# These are replaced in every example.
STAND_INS = [
    # tests/services has real servers for S3, HTTP, WebDAV and XRootD.
    (r"s3://our-group/", "bucket/"),
    (r"(root|davs)://\S+\.example\.org\S+\.root", "web/extra.root"),
    (r"https://example\.org/", "web/"),
    # It takes a minute, so it is only planned. .ci/run runs it.
    (r"cutflow run (?=pipelines/needham2008\.yaml)", "cutflow run -n "),
]

# The V0 paper runs at a tenth of its size. .ci/run runs all of it.
SMALL_PAPER = {
    "events": "{train: 30000, tune: 17000, test: 17000, data: 8000}",
    "seeds": "[0, 1]",
}
