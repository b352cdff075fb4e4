"""What a job costs on Slurm or HTCondor, and what the submitter spends on each event.

python bench/cluster.py slurm|htcondor, where jobs are submitted. TMPDIR must be a folder that the nodes see.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from harness import CUTFLOW, cutflow

JOBS = 40
EVENTS = 20 * 2**14
COMMANDS = """
params: {jobs: 1}
stages:
  each:
    uses: command
    foreach: {n: {from: 1, to: $params.jobs}}
    with: {run: echo $item.n > $out.n, outputs: {n: n.txt}}
"""
SEARCH = f"""
stages:
  collisions: {{uses: simulate_tpc, with: {{events: {EVENTS}, truth: strange}}, resources: {{threads: 1}}}}
  pairs:
    uses: fit_v0
    in: {{tracks: collisions.tracks, vertices: collisions.vertices}}
    with: {{decay: lambda, field: [0, 1.3, 0], max_dr: 1, cuts: [d > 2, b < 2]}}
    resources: {{threads: 1}}
  spectrum: {{uses: histogram, in: pairs, with: {{column: mass, bins: 100, range: [1.08, 1.18]}}}}
"""


def measure(pipeline: str, arguments: str) -> tuple[float, float, float, int]:
    """The run's seconds, the processor seconds of the submitter and of the jobs, and the bytes in the cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed = folder / "timed"
        timed.write_text(f'#!/bin/bash\nTIMEFORMAT="%3U %3S"\n{{ time "{CUTFLOW}" "$@"; }} 2>> "{folder}/times"\n')
        timed.chmod(0o755)
        site = {"program": str(timed), "same_software": False, "memory": "1GB", "shortest_job": "5s"}
        (folder / "site.yaml").write_text(json.dumps(site))
        (folder / "pipeline.yaml").write_text(pipeline)
        start = os.times()
        cutflow(f"run --executor {sys.argv[1]} --site site.yaml {arguments}", folder)
        _, _, user, system, seconds = (now - then for now, then in zip(os.times(), start, strict=True))
        in_jobs = sum(map(float, (folder / "times").read_text().split()))
        stored = sum(path.stat().st_size for path in (folder / ".cutflow").rglob("*") if path.is_file())
        return seconds, user + system, in_jobs, stored


def main() -> None:
    seconds, alone, _, _ = measure(COMMANDS, "")
    _, submitter, in_jobs, _ = measure(COMMANDS, f"-S jobs={JOBS + 1}")
    print(f"| A run of one empty job | {seconds:.2g} s |")
    print(f"| One more job, to the submitter | {1000 * (submitter - alone) / JOBS:.2g} ms |")
    print(f"| One job, to its node | {1000 * in_jobs / (JOBS + 1):.2g} ms |")
    _, submitter, in_jobs, stored = measure(SEARCH, "")
    print(f"| An event, to the nodes | {1e6 * in_jobs / EVENTS:.2g} µs |")
    print(f"| An event, to the submitter | {1e6 * (submitter - alone) / EVENTS:.2g} µs |")
    print(f"| An event, in the cache | {stored / EVENTS:.0f} bytes |")


if __name__ == "__main__":
    main()
