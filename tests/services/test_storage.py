"""The shared cache and `read` on a real S3 server, `read` over TLS, and the file system calls that a cache needs."""

import functools
import http.server
import json
import re
import shutil
import ssl
import subprocess
import threading
import uuid

import pytest

READ = "stages: {{rows: {{uses: read, with: {{path: '{}'}}}}}}\npublish: {{rows.csv: rows}}"
TABLES = {"justice1996": ["table1", "gains", "variants"], "needham2008": ["luminosity", "rejection"]}


@pytest.fixture
def prefix():
    return f"cutflow/{uuid.uuid4().hex}"


def upload(s3, path, text):
    keys = f"{s3['AWS_ACCESS_KEY_ID']}:{s3['AWS_SECRET_ACCESS_KEY']}"
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", keys, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    request = ["-X", "PUT", "--data-binary", text, f"{s3['AWS_ENDPOINT_URL']}/{path}"]
    subprocess.run(["curl", "--silent", "--fail", "--noproxy", "*", *signed, *request], check=True)


def size(project, folder):
    return sum(path.stat().st_size for path in (project.folder / folder).rglob("*") if path.is_file())


def test_a_second_checkout_passes_check_and_computes_nothing(s3, prefix, project, new_project, paper):
    name, local = paper
    author, remote = new_project(), f"s3://{prefix}"
    arguments = author.paper(name)
    author.env |= s3
    # The paper's own checks hold at its full size, so this size gets references of its own.
    checks = {table: {"reference": f"small/{table}.csv"} for table in TABLES[name]}
    author.write("unchecked.yaml", json.dumps({"include": arguments[0], "checks": None}))
    author.write("small.yaml", json.dumps({"include": "unchecked.yaml", "checks": checks}))
    arguments[0] = "small.yaml"
    author.cutflow("check", *arguments, "--update", "--cache", local.folder / ".cutflow", "--remote", remote, "--push")
    assert author.files("small")

    shutil.copytree(author.folder, project.folder, ignore=shutil.ignore_patterns("results"), dirs_exist_ok=True)
    project.env |= s3 | {"CUTFLOW_REMOTE": remote}
    ran, said = project.cutflow("check", *arguments)
    print(said)
    assert ran == []
    assert project.differences("results", author.files("results")) == []
    assert size(project, ".cutflow") < size(local, ".cutflow") / 5


def test_a_refusal_costs_a_warning_and_shows_no_key(s3, prefix, project):
    project.write("pipeline.yaml", READ.format("rows.csv"))
    project.write("rows.csv", "x\n1\n")
    for keys, bucket, cause in [
        ({"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, prefix, "signature we calculated does not match"),
        ({}, "no-such-bucket", "bucket does not exist"),
    ]:
        project.env |= s3 | keys
        ran, said = project.cutflow("run", "--remote", f"s3://{bucket}", "--push", "--cache", uuid.uuid4().hex)
        assert ran == ["rows"] and cause in said
        everything = said.encode() + b"".join(project.files(".").values())
        assert project.env["AWS_SECRET_ACCESS_KEY"].encode() not in everything


def test_read_takes_a_glob_in_a_bucket(s3, prefix, project):
    for name, x in [("b.csv", 2), ("a.csv", 1), ("a.txt", 8), ("deeper/c.csv", 9)]:
        upload(s3, f"{prefix}/{name}", f"x\n{x}\n")
    project.env |= s3
    project.write("pipeline.yaml", READ.format(f"s3://{prefix}/*.csv"))
    assert project.cutflow("run")[0] == ["rows"]
    assert project.read("results/pipeline/rows.csv") == "x\n1\n2\n"
    assert project.cutflow("run")[0] == []

    upload(s3, f"{prefix}/b.csv", "x\n3\n")
    assert f"s3://{prefix}/b.csv changed" in project.cutflow("run")[1]
    assert project.read("results/pipeline/rows.csv") == "x\n1\n3\n"
    for path, cause in [("none.csv", "there is no file"), ("*.root", "no file matches")]:
        project.write("pipeline.yaml", READ.format(f"s3://{prefix}/{path}"))
        assert f"{cause} s3://{prefix}/{path}" in project.cutflow("run", code=2)[1]


def test_read_takes_https_from_a_server_that_it_trusts(project):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out certificate.pem"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    project.tool("openssl", *request.split(), *extensions.split())
    project.write("rows.csv", "x\n1\n2\n")
    project.write("pipeline.yaml", READ.format("rows.csv"))
    project.tool(project.program, "show", "pipeline.yaml", "rows", "-o", "served.parquet", "--cache", "other")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(project.folder / "certificate.pem", project.folder / "key.pem")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project.folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.write("pipeline.yaml", READ.format(f"https://127.0.0.1:{server.server_port}/served.parquet"))
        assert "certificate" in project.cutflow("run", code=2)[1]
        project.env["SSL_CERT_FILE"] = str(project.folder / "certificate.pem")
        project.cutflow("run")
        server.shutdown()
    assert project.read("results/pipeline/rows.csv") == "x\n1\n2\n"


def test_a_plain_run_takes_no_lock_makes_no_link_and_opens_no_connection(project):
    """So it works on the file systems that have neither, and costs nothing for a remote that it does not use."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    project.write("pipeline.yaml", READ.format("rows.csv"))
    project.write("rows.csv", "x\n" + "1\n" * 1000)
    for arguments in (["run"], ["gc", "--max-size", "0"]):
        project.tool("strace", "-f", "-A", "-o", "calls", project.program, *arguments)
    calls = project.read("calls")
    assert re.search(r"rename\w*\(.*objects", calls) and re.search(r"unlink\w*\(.*objects", calls)
    assert re.findall(r" (?:flock|link|linkat|socket|epoll_create1)\(|F_(?:OFD_)?SETLK", calls) == []
