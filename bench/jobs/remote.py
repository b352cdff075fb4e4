"""A wide ROOT file on a server 20 ms away, through a cut to a histogram. It starts the servers of .ci/services."""

import atexit
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import uproot
from harness import NUMERICAL, REPOSITORY, Case, Job, Peer, cutflow
from ntuples import RESULTS
from timing import nothing

LATENCY = 0.020
BRANCHES = 300
BASKET_ROWS = 8000
PIPELINE = """
stages:
  data: {{uses: read, with: {{path: {urls}}}}}
  selected: {{uses: select, in: data, with: {{cuts: [x7 > 0.5]}}}}
  histogram: {{uses: histogram, in: selected, with: {{column: x201, bins: 64, range: [0, 1]}}}}
publish: {{histogram.csv: histogram}}
"""
# A program of its own, which times itself after its imports, so that like cutflow it starts with no connection open.
UPROOT = """
import json, sys, time
from concurrent.futures import ThreadPoolExecutor
import aiohttp, awkward, fsspec.implementations.http, fsspec_xrootd, numpy, requests, s3fs, uproot, XRootD.client

def fill(url):
    with uproot.open(url, handler=getattr(uproot, sys.argv[1], None)) as file:
        columns = file["tree"].arrays(["x7", "x201"], library="np")
    return numpy.histogram(columns["x201"][columns["x7"] > 0.5], 64, (0, 1))[0]

start = time.perf_counter()
counts = sum(ThreadPoolExecutor(24).map(fill, sys.argv[2:]))
print(time.perf_counter() - start, *counts)
"""
# uproot's default, and the source that asks for many ranges at once.
HANDLERS = {"http": ["default", "HTTPSource"], "root": ["default", "XRootDSource"], "s3": ["default"]}


@functools.cache
def service(name: str) -> dict[str, str]:
    """Starts it until the end of the group, and gives its variables."""
    script, folder = REPOSITORY / ".ci" / "services" / f"{name}.sh", Path(tempfile.mkdtemp(prefix="cutflow-bench-"))
    folder.chmod(0o755)
    subprocess.run([script, "up", folder], check=True)
    atexit.register(shutil.rmtree, folder)
    atexit.register(lambda: subprocess.run([script, "down", folder], check=False))
    return dict(re.findall(r"(\w+)=(\S+)", (folder / "env").read_text()))


@functools.cache
def far_away(port: str) -> str:
    """The host and port at which a server answers with the latency."""
    command = [sys.executable, str(REPOSITORY / "tests" / "services" / "relay.py"), port, str(LATENCY)]
    relay = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(relay.communicate)
    assert relay.stdout
    return f"127.0.0.1:{relay.stdout.readline().strip()}"


def serve(protocol: str, path: Path) -> str:
    name = f"{uuid.uuid4().hex}.root"
    if protocol != "s3":
        xrootd = service("xrootd")
        os.environ["CUTFLOW_XROOTD_LIBRARY"] = f"{xrootd['CUTFLOW_TEST_XROOTD_PROGRAMS']}/../lib/libXrdPosix.so"
        os.link(path, Path(xrootd["CUTFLOW_TEST_XROOTD"]) / "data" / name)
        return f"{protocol}://{far_away(xrootd['CUTFLOW_TEST_XROOTD_PORT'])}//{name}"
    minio = service("minio")
    endpoint, key, secret = (minio[f"CUTFLOW_TEST_S3_{part}"] for part in ("ENDPOINT", "KEY", "SECRET"))
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{key}:{secret}"]
    upload = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-T", str(path), f"{endpoint}/cutflow/{name}"]
    subprocess.run(["curl", "--silent", "--fail", "--noproxy", "*", *signed, *upload], check=True)
    for variable in [variable for variable in os.environ if variable.startswith("AWS_")]:
        del os.environ[variable]
    os.environ["AWS_ENDPOINT_URL"] = f"http://{far_away(endpoint.rpartition(':')[2])}"
    os.environ.update(AWS_ACCESS_KEY_ID=key, AWS_SECRET_ACCESS_KEY=secret, AWS_DEFAULT_REGION="us-east-1")
    # The peer's client must not look for a cloud's metadata service.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    return f"s3://cutflow/{name}"


def histogram(protocol: str, files: int, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    names = [f"x{index}" for index in range(BRANCHES)]
    with uproot.recreate(folder / "data.root", compression=uproot.LZ4(1)) as file:
        tree: Any = file.mktree("tree", dict.fromkeys(names, np.dtype("f4")))
        for start in range(0, rows // files, BASKET_ROWS):
            tree.extend({name: rng.random(min(BASKET_ROWS, rows // files - start), "f4") for name in names})
    urls = [serve(protocol, folder / "data.root") for _ in range(files)]
    (folder / "pipeline.yaml").write_text(PIPELINE.format(urls=urls))
    # cutflow waits for a file whose date is of the last few seconds.
    time.sleep(4)

    def agree(printed: str) -> bool:
        ours = pl.read_csv(folder / RESULTS / "histogram.csv")["count"].to_list()
        return ours == [int(count) for count in printed.split()[1:]]

    def peer(handler: str) -> Peer:
        name = "uproot" if handler == "default" else f"uproot, {handler}"
        return Peer(name, [sys.executable, "-c", UPROOT, handler, *urls], agree, times_itself=True)

    return Case([peer(handler) for handler in HANDLERS[protocol]])


def rerun(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    histogram("http", 20, folder, 20 * BASKET_ROWS, rng)
    cutflow("run", folder)
    return Case(before=nothing)


JOBS = [
    *(
        Job(
            f"2 of 300 branches over {protocol}://{where}",
            partial(histogram, protocol, files),
            (400_000, "rows"),
            NUMERICAL,
        )
        for files, where in [(1, ""), (20, ", 20 files")]
        for protocol in HANDLERS
    ),
    Job("An unchanged rerun on 20 files over http://", rerun, None),
]
