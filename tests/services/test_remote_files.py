"""Input files on a real XRootD and MinIO, and on a web server that misbehaves as it is told."""

import base64
import http.server
import io
import json
import os
import re
import shutil
import ssl
import subprocess
import threading
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import uproot
from conftest import needed
from relay import Relay

ROWS, BASKET_ROWS, BRANCHES = 30_000, 1500, 300
HISTOGRAM = """
params: {low: 0.5}
stages:
  data: {uses: read, with: {path: 'URL'}}
  selected: {uses: select, in: data, with: {cuts: [x7 > $params.low]}}
  spectrum: {uses: histogram, in: selected, with: {column: x201, bins: 16, range: [0, 1]}}
publish: {spectrum.csv: spectrum}
"""
NANOAOD = """
stages:
  events: {uses: read, with: {path: 'URL', tree: Events, friends: [Events], totals: {weights: Runs/genEventSumw}}}
  kept: {uses: select, in: events, with: {cuts: [sum(Jet_pt) > 100], keep: [Muon_pt, Events.MET_pt, weights]}}
  jets: {uses: read, with: {path: 'URL', tree: Events, columns: [Jet_pt, Jet_eta], explode: true}}
  few: {uses: read, with: {path: 'URL', tree: Events, columns: [run, luminosityBlock, event, MET_pt]}}
publish: {kept.parquet: kept, jets.csv: jets, skim.root: few}
"""
TOKEN_MARK = "made-up-signature"


def table(seed, rows=ROWS, names=None):
    rng = np.random.default_rng(seed)
    return {name: rng.random(rows, "f4") for name in names or [f"x{index}" for index in range(BRANCHES)]}


def counts(*tables, low=0.5):
    return sum(np.histogram(one["x201"][one["x7"] > low], 16, (0, 1))[0] for one in tables).tolist()


def as_arrow(columns):
    """Uncompressed, so that two tables of one shape have the same length and description."""
    return pl.DataFrame(columns).write_ipc(None).getvalue()


def reading(project, url):
    project.write("pipeline.yaml", HISTOGRAM.replace("URL", url))


def spectrum(project):
    return pl.read_csv(project.folder / "results/pipeline/spectrum.csv")["count"].to_list()


def has_no_token(project, said):
    files = {name: content for name, content in project.files(".").items() if name != "token"}
    return TOKEN_MARK.encode() not in said.encode() + b"".join(files.values())


def give_token(project, audience):
    claims = base64.urlsafe_b64encode(json.dumps({"aud": audience}).encode()).decode().rstrip("=")
    project.write("token", f"e30.{claims}.{TOKEN_MARK}\n")
    (project.folder / "token").chmod(0o600)


@pytest.fixture(scope="session")
def xrootd():
    return Path(needed("CUTFLOW_TEST_XROOTD", "XRootD"))


@pytest.fixture
def grid(project, xrootd):
    """A project that trusts the test's authority, and finds XRootD's client beside `xrdcp`."""
    programs = os.environ["CUTFLOW_TEST_XROOTD_PROGRAMS"]
    project.env |= {"X509_CERT_DIR": str(xrootd / "authorities"), "PATH": f"{project.env['PATH']}:{programs}"}
    return project


@pytest.fixture(scope="session")
def wide(xrootd):
    """The columns of wide.root, wide.ntuple, wide.parquet and wide.arrow."""
    columns = table(1)
    for name, make in [("wide.root", "mktree"), ("wide.ntuple", "mkrntuple")]:
        with uproot.recreate(xrootd / "data" / name, compression=None) as file:
            tree = getattr(file, make)("tree", {name: np.dtype("f4") for name in columns})
            step = BASKET_ROWS if make == "mktree" else ROWS // 2
            for start in range(0, ROWS, step):
                tree.extend({name: values[start : start + step] for name, values in columns.items()})
    pl.DataFrame(columns).write_parquet(xrootd / "data/wide.parquet", row_group_size=ROWS // 4)
    pl.DataFrame(columns).write_ipc(xrootd / "data/wide.arrow", record_batch_size=ROWS // 10)
    return columns


@pytest.fixture
def relay(xrootd):
    return Relay(os.environ["CUTFLOW_TEST_XROOTD_PORT"])


def put(s3, path, content):
    keys = f"{s3['AWS_ACCESS_KEY_ID']}:{s3['AWS_SECRET_ACCESS_KEY']}"
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", keys, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    request = ["-X", "PUT", "--data-binary", "@-", f"{s3['AWS_ENDPOINT_URL']}/{path}"]
    subprocess.run(["curl", "--silent", "--fail", "--noproxy", "*", *signed, *request], input=content, check=True)


def through_relay(project, s3):
    relay = Relay(s3["AWS_ENDPOINT_URL"].rpartition(":")[2])
    project.env |= s3 | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.port}"}
    return relay


def assert_frugal(project, relay, columns, size):
    assert project.cutflow("run")[0] == ["data", "selected", "spectrum"]
    assert spectrum(project) == counts(columns)
    moved, requests = relay.traffic()
    print(f"{moved / size:.2%} of the file in {requests} HTTP requests")
    assert 2 * 4 * ROWS * 0.8 < moved < 0.05 * size and requests < 60

    assert project.cutflow("run")[0] == []
    assert project.cutflow("run", "-Slow=0.25", "--out", "results/pipeline")[0] == ["selected", "spectrum"]
    assert spectrum(project) == counts(columns, low=0.25)
    assert relay.traffic()[0] < 4000, "a rerun and a new cut ask only whether the file has changed"


@pytest.mark.parametrize(
    ("scheme", "name"),
    [("root", "wide.root"), *[("http", f"wide.{end}") for end in ("root", "ntuple", "parquet", "arrow")]],
)
def test_two_of_300_branches_move_little(grid, xrootd, wide, relay, scheme, name):
    reading(grid, f"{scheme}://127.0.0.1:{relay.port}//{name}")
    assert_frugal(grid, relay, wide, (xrootd / "data" / name).stat().st_size)


@pytest.mark.parametrize("name", ["wide.root", "wide.parquet"])
def test_all_the_branches_move_once(grid, xrootd, wide, relay, name):
    grid.write(
        "pipeline.yaml", f"stages: {{all: {{uses: read, with: {{path: 'dav://127.0.0.1:{relay.port}/{name}'}}}}}}"
    )
    grid.tool(grid.program, "show", "all", "-o", "all.parquet")
    assert pl.read_parquet(grid.folder / "all.parquet").equals(pl.DataFrame(wide))
    assert relay.traffic()[0] < 1.1 * (xrootd / "data" / name).stat().st_size


def test_two_of_300_branches_move_little_from_a_bucket(project, xrootd, wide, s3):
    content = (xrootd / "data/wide.root").read_bytes()
    put(s3, "cutflow/a%20wide%2B.root", content)
    reading(project, "s3://cutflow/a wide+.root")
    assert_frugal(project, through_relay(project, s3), wide, len(content))


def test_a_public_bucket_needs_no_keys_and_nobody_else_is_asked_for_any(project, s3, server):
    bucket, columns = uuid.uuid4().hex, table(2, 50_000, ["x7", "x201"])
    put(s3, bucket, b"")
    put(s3, f"{bucket}/open/a.arrow", as_arrow(columns))
    # A request for any other host, such as a cloud's metadata service, would end at this proxy.
    project.env |= {name: server.url for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")}
    project.env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "AWS_ENDPOINT_URL": s3["AWS_ENDPOINT_URL"]}
    reading(project, f"s3://{bucket}/open/*.arrow")
    assert "it is not public. S3 needs keys" in project.cutflow("run", code=2)[1]

    resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
    rule = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": resources}
    put(s3, f"{bucket}?policy=", json.dumps({"Version": "2012-10-17", "Statement": [rule]}).encode())
    project.cutflow("run")
    assert spectrum(project) == counts(columns)
    assert server.heard == []


@pytest.mark.parametrize("scheme", ["root", "dav"])
def test_a_glob_takes_large_files_small_ones_and_text(grid, xrootd, relay, scheme):
    folder = xrootd / "data" / uuid.uuid4().hex
    tables = [table(seed, rows, ["x7", "x201"]) for seed, rows in enumerate([50_000, 100, 20_000])]
    for name in ("run1", "run2/part_folder"):
        (folder / name).mkdir(parents=True)
    (folder / "run1/part_a").write_bytes(as_arrow(tables[0]))
    (folder / "run1/part_b").write_bytes(as_arrow(tables[1]))
    (folder / "run1/other").write_bytes(as_arrow(tables[1]))
    pl.DataFrame(tables[2]).write_csv(folder / "run2/part_c")
    base = f"{scheme}://127.0.0.1:{relay.port}//{folder.name}"
    reading(grid, f"{base}/run*/part_*")
    grid.cutflow("run")
    assert spectrum(grid) == counts(*tables)

    # XRootD's tag for a file stays the same when it is written over.
    tables[0] = table(9, 50_000, ["x7", "x201"])
    (folder / "run1/part_a").write_bytes(as_arrow(tables[0]))
    assert f"{base}/run1/part_a changed" in grid.cutflow("run")[1]
    assert spectrum(grid) == counts(*tables)
    for path, cause in [("none", "there is no file"), ("*/*.root", "no file matches")]:
        reading(grid, f"{base}/{path}")
        assert f"{cause} {base}/{path}" in grid.cutflow("run", code=2)[1]


def test_a_file_can_be_looked_into_and_started_from(grid, xrootd, wide, relay):
    pl.DataFrame(table(11, 800_000, ["x7", "x201"])).write_csv(xrootd / "data/long.csv")
    for scheme, name in [("root", "wide.root"), ("http", "wide.parquet"), ("http", "long.csv")]:
        assert "x201" in grid.tool(grid.program, "show", f"{scheme}://127.0.0.1:{relay.port}//{name}")
        assert relay.traffic()[0] < 0.5 * (xrootd / "data" / name).stat().st_size
    grid.tool(grid.program, "init", "--from", f"root://127.0.0.1:{relay.port}//wide.root")
    assert grid.cutflow("run")[0]


def test_real_files_give_what_they_give_on_disk(grid, xrootd, relay):
    """Lists, totals, friends, exploded rows and a skim, which each open the file in their own way."""
    nanoaod = Path(needed("CUTFLOW_TEST_DATA", "real files")) / "lhc/nano_tt_v12.root"
    shutil.copyfile(nanoaod, xrootd / "data/nano.root")
    for index, path in enumerate([nanoaod, *(f"{s}://127.0.0.1:{relay.port}//nano.root" for s in ("root", "http"))]):
        grid.write("pipeline.yaml", NANOAOD.replace("URL", str(path)))
        grid.cutflow("run", "--out", f"out{index}", "--cache", f"cache{index}")
        assert grid.differences(f"out{index}", grid.files("out0")) in ([], ["provenance.json"])


@pytest.mark.parametrize("scheme", ["root", "http"])
def test_a_connection_that_breaks_is_made_again(grid, wide, relay, scheme):
    cuts = []

    def cut_once():
        is_time = not cuts and sum(relay.sent) > 500_000
        cuts.extend([True] * is_time)
        return is_time

    relay.cuts = cut_once
    reading(grid, f"{scheme}://127.0.0.1:{relay.port}//wide.root")
    grid.write("pipeline.yaml", grid.read("pipeline.yaml").replace("cuts: [", "cuts: [x1 + x2 + x3 + x4 >= 0, "))
    grid.cutflow("run")
    assert cuts and spectrum(grid) == counts(wide)


@pytest.mark.parametrize("scheme", ["root", "http"])
def test_a_server_that_goes_away_is_named_and_leaves_nothing_wrong(grid, wide, relay, scheme):
    url = f"{scheme}://127.0.0.1:{relay.port}//wide.root"
    reading(grid, url)
    grid.cutflow("status")
    grid.env["CUTFLOW_REMOTE_TIMEOUT"] = "1"
    relay.traffic()
    relay.cuts = lambda: sum(relay.sent) > 4000
    grid.write("pipeline.yaml", grid.read("pipeline.yaml").replace("cuts: [", "cuts: [x1 + x2 + x3 + x4 >= 0, "))
    said = grid.cutflow("run", code=2)[1]
    assert url in said and "damaged" not in said
    relay.cuts = lambda: False
    del grid.env["CUTFLOW_REMOTE_TIMEOUT"]
    grid.cutflow("run")
    assert spectrum(grid) == counts(wide)


@pytest.mark.parametrize("scheme", ["root", "http", "s3"])
def test_a_file_that_is_written_over_in_mid_run_is_an_error(grid, xrootd, relay, s3, scheme):
    name, (old, new) = uuid.uuid4().hex, (table(seed, 200_000, ["x7", "x201"]) for seed in (12, 13))
    url, write = f"{scheme}://127.0.0.1:{relay.port}//{name}", (xrootd / "data" / name).write_bytes
    if scheme == "s3":
        url, write, relay = f"s3://cutflow/{name}", partial(put, s3, f"cutflow/{name}"), through_relay(grid, s3)
    write(as_arrow(old))
    waiting = [as_arrow(new)]

    def write_over():
        if waiting and sum(relay.sent) > 10_000:
            write(waiting.pop())

    relay.cuts = write_over
    reading(grid, url)
    assert f"{url} changed while it was being read" in grid.cutflow("run", code=2)[1]
    grid.cutflow("run")
    assert spectrum(grid) == counts(new)


def test_without_the_client_library_it_says_how_to_get_it(project):
    project.env["CUTFLOW_XROOTD_LIBRARY"] = str(project.folder / "none.so")
    reading(project, "root://127.0.0.1:1//a.root")
    assert "conda install -c conda-forge xrootd" in project.cutflow("run", code=2)[1]


@pytest.mark.parametrize("scheme", ["root", "davs"])
def test_a_proxy_opens_a_guarded_server(grid, xrootd, wide, scheme):
    reading(grid, f"{scheme}://localhost:{os.environ['CUTFLOW_TEST_XROOTD_GUARDED_PORT']}//wide.root")
    said = grid.cutflow("run", code=2)[1]
    assert "it refuses access" in said and "There is no X.509 proxy" in said
    shutil.copy(xrootd / "proxy.pem", grid.env["X509_USER_PROXY"])
    grid.cutflow("run")
    assert spectrum(grid) == counts(wide)


def test_xrootd_gets_a_token_only_if_it_is_meant_for_the_host(grid, xrootd, wide):
    """This server takes any token, so a refusal shows that it got none."""
    url = f"root://localhost:{os.environ['CUTFLOW_TEST_XROOTD_GUARDED_PORT']}//wide.root"
    # The client starts no TLS if the proxy that is named is missing. This one belongs to no user.
    grid.write("proxy.pem", (xrootd / "host.pem").read_text() + (xrootd / "host.key").read_text())
    (grid.folder / "proxy.pem").chmod(0o600)
    os.link(xrootd / "data/wide.root", xrootd / "data/guarded" / (name := uuid.uuid4().hex))
    redirected = f"root://127.0.0.1:{os.environ['CUTFLOW_TEST_XROOTD_PORT']}//guarded/{name}"
    give_token(grid, "127.0.0.1")
    for refused in (url, f"{url}?xrd.wantprot=ztn", redirected):
        reading(grid, refused)
        said = grid.cutflow("run", code=2)[1]
        assert "to all that it redirects to, add root://" in said and has_no_token(grid, said)
    for listed, allowed in [("root://localhost", url), ("root://127.0.0.1", redirected)]:
        grid.env["CUTFLOW_TOKEN_HOSTS"] = listed
        reading(grid, allowed)
        assert has_no_token(grid, grid.cutflow("run")[1])
        assert spectrum(grid) == counts(wide)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        server = self.server
        server.heard.append((self.command, self.headers["Authorization"]))
        if server.before(self):
            return
        content = server.files[self.path.partition("?")[2]]
        ranges = [(int(a), int(b)) for a, b in re.findall(r"(\d+)-(\d+)", self.headers["Range"] or "")]
        if not ranges or len(ranges) > server.max_ranges:
            return self.answer(200, content, ETag=server.tag)
        places = [f"bytes {first}-{last}/{len(content)}" for first, last in ranges]
        pieces = [content[first : last + 1] for first, last in ranges]
        if len(ranges) == 1:
            return self.answer(206, pieces[0], ETag=server.tag, Content_Range=places[0])
        body = io.BytesIO()
        for place, piece in reversed(list(zip(places, pieces, strict=True))):
            body.write(f"--B\r\nContent-Range: {place}\r\n\r\n".encode() + piece + b"\r\n")
        self.answer(206, body.getvalue() + b"--B--\r\n", Content_Type="multipart/byteranges; boundary=B")

    do_HEAD = do_CONNECT = do_PUT = do_GET


class Server(http.server.ThreadingHTTPServer):
    """It has one file for each query. `before` may answer a request in its place, and then gives true."""

    request_queue_size = 128

    def __init__(self, certificates=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.tag, self.max_ranges, self.heard, self.before = {}, '"1"', 200, [], lambda _: False
        self.url = f"http{'s' if certificates else ''}://127.0.0.1:{self.server_port}"
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "host.pem", certificates / "host.key")
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """The client hangs up on an answer that it has no use for."""

    def tokens(self):
        heard, self.heard = self.heard, []
        return {token is not None for _, token in heard}


@pytest.fixture
def server():
    return Server()


@pytest.mark.parametrize("max_ranges", [0, 1, 200])
def test_a_server_may_take_many_ranges_or_one_or_none(project, xrootd, wide, server, max_ranges):
    server.files[""], server.max_ranges = (xrootd / "data/wide.root").read_bytes(), max_ranges
    reading(project, f"{server.url}/wide.root")
    project.cutflow("run")
    assert spectrum(project) == counts(wide)
    server.heard.clear()
    assert project.cutflow("run")[0] == []
    assert server.heard == [("HEAD", None)]


def test_a_file_that_changes_at_any_request_never_gives_mixed_data(new_project, server):
    old, new = (table(seed, 70_000, ["x7", "pad", "x201"]) for seed in (3, 4))
    outcomes = []
    for turn in range(1, 12):
        server.files[""], server.tag, server.heard = as_arrow(old), '"1"', []

        def change(_, turn=turn):
            if len(server.heard) == turn:
                server.tag, server.files[""] = '"2"', as_arrow(new)

        server.before, project = change, new_project()
        reading(project, f"{server.url}/a.arrow")
        process = project.start("run")
        said = process.communicate()[1]
        outcomes.append(process.returncode)
        if process.returncode == 0:
            assert spectrum(project) in (counts(old), counts(new))
            continue
        assert f"{server.url}/a.arrow changed while it was being read" in said
        # Nothing of the new file may have been kept under the name of the old.
        server.files[""], server.tag, server.before = as_arrow(old), '"1"', lambda _: False
        project.cutflow("run")
        assert spectrum(project) == counts(old)
    assert outcomes.count(2) >= 4 and outcomes[0] == outcomes[-1] == 0


def test_failures_that_pass_are_retried(project, server):
    columns = table(5, 70_000, ["x7", "x201"])
    server.files[""] = as_arrow(columns)

    def fail(request):
        status = {2: 500, 4: 503, 6: 502}.get(len(server.heard))
        return status and (request.answer(status) or True)

    server.before = fail
    reading(project, f"{server.url}/a.arrow")
    project.cutflow("run")
    assert spectrum(project) == counts(columns)


def test_urls_that_differ_only_in_their_queries_are_different_files(project, server):
    tables = [table(seed, 70_000, ["x7", "x201"]) for seed in (6, 7)]
    server.files = {f"sig={TOKEN_MARK}{index}": as_arrow(columns) for index, columns in enumerate(tables)}
    reading(project, "', '".join(f"{server.url}/get?{query}" for query in server.files))
    project.write("pipeline.yaml", re.sub("path: (.*')", r"path: [\1]", project.read("pipeline.yaml")))
    said = project.cutflow("run")[1]
    assert spectrum(project) == counts(*tables)
    (project.folder / "pipeline.yaml").unlink()
    assert has_no_token(project, said)


def test_a_token_follows_a_redirect_only_to_a_host_that_it_is_meant_for(grid, xrootd):
    door, pool, plain, columns = Server(xrootd), Server(xrootd), Server(), table(8, 50_000, ["x7", "x201"])
    pool.files[""] = plain.files[""] = as_arrow(columns)
    give_token(grid, door.url)
    reading(grid, f"{door.url}/a.arrow")
    for target, listed, gets_token in [(pool, "", False), (pool, "127.0.0.1", True), (plain, "127.0.0.1", False)]:
        door.before = lambda request, target=target: request.answer(307, Location=f"{target.url}/b") or True
        grid.env["CUTFLOW_TOKEN_HOSTS"] = listed
        said = grid.cutflow("run", "--cache", uuid.uuid4().hex)[1]
        assert spectrum(grid) == counts(columns) and has_no_token(grid, said)
        assert (door.tokens(), target.tokens()) == ({True}, {gets_token})

    door.before = lambda request: request.answer(403, str(request.headers).encode()) or True
    said = grid.cutflow("run", code=2)[1]
    assert "token was offered" in said and has_no_token(grid, said)


def test_a_token_is_found_in_the_order_that_the_wlcg_gives(grid, xrootd):
    server = Server(xrootd)
    server.files[""] = b"x7,x201\n1,0.5\n"
    reading(grid, f"{server.url}/a.csv")
    grid.env["CUTFLOW_TOKEN_HOSTS"] = "127.0.0.1"
    for token, give in [
        ("third", lambda: grid.write(f"bt_u{os.geteuid()}", "third\n")),
        ("second", lambda: grid.write("token", "  second\n")),
        ("first", lambda: grid.env.update(BEARER_TOKEN="first")),
    ]:
        give()
        grid.cutflow("run")
        assert server.heard[-1][1] == f"Bearer {token}"


@pytest.mark.parametrize("scheme", ["root", "http", "s3", "no network"])
def test_nodes_read_their_own_parts_and_the_submitter_no_rows(grid, slurm, xrootd, relay, s3, scheme):
    name, columns = f"{uuid.uuid4().hex}.parquet", table(10, 400_000, ["x7", "x201", "a", "b", "c", "d"])
    path = xrootd / "data" / name
    pl.DataFrame(columns).write_parquet(path, row_group_size=20_000)
    url = f"{'root' if scheme == 'root' else 'http'}://127.0.0.1:{relay.port}//{name}"
    if scheme == "s3":
        put(s3, f"cutflow/{name}", path.read_bytes())
        url, relay = f"s3://cutflow/{name}", through_relay(grid, s3)
    reading(grid, url)
    grid.site(network=scheme != "no network", setup="env > FOLDER/environment")
    grid.env["BEARER_TOKEN"] = TOKEN_MARK
    said = grid.cutflow("run", "--trace", "trace.json")[1]
    assert spectrum(grid) == counts(columns) and "sent to Slurm" in said
    assert has_no_token(grid, said) and s3["AWS_SECRET_ACCESS_KEY"] not in grid.read("environment")
    share = relay.traffic()[0] / path.stat().st_size
    print(f"{share:.0%} of the file")
    if scheme == "no network":
        assert 1 < share < 1.5
    else:
        work = {event.get("cat") for event in json.loads(grid.read("trace.json"))["traceEvents"]}
        assert "describe" in work and "decode" not in work
        # Seven jobs that each took all of the two columns would move over twice the file.
        assert share < 1.2
