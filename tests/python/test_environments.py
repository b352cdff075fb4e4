"""A command's `environment`. pip installs wheels that are made here, and containers are made of this machine's bash."""

import functools
import http.server
import os
import re
import shutil
import subprocess
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cutflow
import pytest

VERSION = "python3 -c 'import cutflow_probe; print(cutflow_probe.VERSION)' > $out.o"
REQUIREMENTS = "--no-index\n--find-links wheels\ncutflow-probe\n"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def release(version):
    Path("wheels").mkdir(exist_ok=True)
    about = f"cutflow_probe-{version}.dist-info"
    with zipfile.ZipFile(f"wheels/cutflow_probe-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("cutflow_probe.py", f"VERSION = {version}\n")
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: cutflow-probe\nVersion: {version}\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")


def pipeline(script, environment, **settings):
    settings = {"run": script, "outputs": {"o": "o.txt"}, "environment": environment, **settings}
    return {"params": {"n": 0, "word": ""}, "stages": {"tool": {"uses": "command", "with": settings}}}


PIP = pipeline(f": $params.n; {VERSION}", {"pip": "requirements.txt"})


def outcome(pipeline=PIP, **options):
    run = cutflow.run(pipeline, **options)
    return run.stages["tool"].status, run["tool"].to_bytes().decode().strip()


def builds():
    return list(Path().glob(".cutflow/*/environments/*/build-*"))


def gc(*arguments):
    subprocess.run([os.environ["CUTFLOW"], "gc", *arguments], check=True, capture_output=True)


def stand_in(name, script, monkeypatch):
    """Puts a program first on the PATH."""
    Path("bin").mkdir(exist_ok=True)
    Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")


@pytest.fixture
def requirements():
    release(1)
    Path("requirements.txt").write_text(REQUIREMENTS)


def test_it_reruns_when_the_file_changes_and_only_then(requirements, monkeypatch):
    assert not cutflow.status(PIP).is_up_to_date and not builds()
    assert outcome() == ("ran", "1")
    release(2)
    assert outcome(params={"n": 1}) == ("ran", "1") and len(builds()) == 1
    with monkeypatch.context() as changed:
        stand_in("python3", "exit 1", changed)
        assert outcome() == ("cached", "1")

    gc("--older-than", "1h")
    assert len(builds()) == 1
    gc()
    assert outcome() == ("cached", "1") and not builds()
    assert outcome(params={"n": 2}) == ("ran", "1")
    assert outcome() == ("cached", "1")

    Path("more.txt").write_text(REQUIREMENTS)
    Path("requirements.txt").write_text("-r more.txt")
    assert outcome() == ("ran", "2")
    Path("more.txt").write_text(REQUIREMENTS.replace("probe", "probe<2"))
    run = cutflow.run(PIP)
    assert re.search("cutflow_probe 2 .* → .*cutflow_probe 1 .*more.txt changed", run.stages["tool"].reason)


def test_a_build_that_was_changed_or_moved_is_not_used(requirements, tmp_path):
    tamper = pipeline(
        'rm -r "$VIRTUAL_ENV"/lib/*/site-packages/cutflow_probe*; : > $out.o', {"pip": "requirements.txt"}
    )
    with pytest.raises(cutflow.Error, match="environment was changed"):
        cutflow.run(tamper)
    assert outcome() == ("ran", "1")
    os.rename(".cutflow", "moved")
    assert outcome(cache="moved") == ("cached", "1")
    where = pipeline("python3 -c 'import cutflow_probe as p; print(p.__file__)' > $out.o", {"pip": "requirements.txt"})
    assert outcome(where, cache="moved")[1].startswith(str(tmp_path / "moved"))


def test_killed_and_concurrent_builds_leave_one_that_works(requirements, monkeypatch, tmp_path):
    real = shutil.which("python3")
    # Each build stops after its first step, until it is let go.
    hold = f'{real} "$@" || exit; [ "$2" != venv ] || {{ : > held-$$; until [ -e go ]; do sleep 0.02; done; }}'
    stand_in("python3", hold, monkeypatch)

    def wait_until_held(count):
        deadline = time.monotonic() + 60
        while len(list(tmp_path.glob("held-*"))) < count:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    Path("killed.yaml").write_text(str(PIP).replace("\\'", "''"))
    with subprocess.Popen([os.environ["CUTFLOW"], "run", "killed.yaml"]) as killed:
        wait_until_held(1)
        killed.kill()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(outcome, params={"n": n}) for n in (1, 2)]
        try:
            wait_until_held(3)
            gc()
        finally:
            Path("go").touch()
        assert [run.result() for run in runs] == [("ran", "1")] * 2
    assert len(builds()) == 2
    # The killed run's lease would take two minutes to expire.
    shutil.rmtree(next(Path().glob(".cutflow/*/leases")))
    gc("--max-size", "1GB")
    assert [build.name for build in builds()] == [os.readlink(builds()[0].with_name("current"))]


@pytest.mark.parametrize(
    ("environment", "text", "message"),
    [
        ({"pip": "env.txt"}, "--no-index\nabsent-package", "(?s)could not be built.*absent-package"),
        ({"pip": "env.txt"}, "-e .", "(?s)`-e .` in env.txt is a folder.*python.yaml:"),
        ({"pip": "env.txt"}, "-r gone.txt", "`-r gone.txt` in env.txt"),
        ({"pip": "env.text"}, "", "env.txt"),
        ({"conda": "env.txt"}, "numpy", "must have `dependencies`"),
        ({"conda": "env.txt"}, "dependencies: [{pipp: [a]}]", "or `pip:` with a list"),
        ({"container": "ubuntu:24.04"}, "", "docker://ubuntu:24.04"),
        ({"conda": "env.txt", "pip": "env.txt"}, "", "one of"),
    ],
)
def test_a_wrong_environment_is_refused(environment, text, message):
    Path("env.txt").write_text(text)
    with pytest.raises(cutflow.Error, match=message):
        cutflow.run(pipeline(VERSION, environment))
    assert not builds()


@needs("micromamba")
def test_conda_installs_and_activates_and_installs_the_same_again():
    Path("environment.yml").write_text("channels: [conda-forge]\ndependencies: [zstd]\n")
    script = ': $params.n; [ "$(command -v zstd)" = "$CONDA_PREFIX/bin/zstd" ]; zstd -qV > $out.o'
    conda = pipeline(script, {"conda": "environment.yml"})
    _, version = outcome(conda)
    gc()
    assert outcome(conda, params={"n": 1}) == ("ran", version)
    assert outcome(conda) == ("cached", version)


@pytest.fixture
def image():
    for folder in ("bin", "dev", "etc", "proc", "sys", "tmp", "var/tmp"):
        Path("image", folder).mkdir(parents=True)
    libraries = re.findall(
        r"/\S+", subprocess.run(["ldd", "/bin/bash"], capture_output=True, text=True, check=True).stdout
    )
    for file in ["/bin/bash", *libraries]:
        Path(f"image{file}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, f"image{file}")
    Path("image/etc/edition").write_text("first\n")


def in_image(image):
    script = 'read edition < /etc/edition; echo "$edition ${SEEN-} ${UNSEEN-}" $params.word > $out.o'
    return pipeline(script, {"container": image}, env=["SEEN"])


def build_image():
    subprocess.run(["apptainer", "build", "--force", "image.sif", "image"], check=True, capture_output=True)


@needs("apptainer")
@pytest.mark.parametrize("name", ["image", "image.sif"])
def test_a_container_has_its_own_files_and_only_the_named_variables(name, image, monkeypatch):
    monkeypatch.setenv("SEEN", "yes")
    monkeypatch.setenv("UNSEEN", "no")
    options = {"params": {"word": "a,'b' $(c) `d`"}, "cache": "ca:c,he"}
    build_image()
    assert outcome(in_image(name), **options) == ("ran", "first yes  a,'b' $(c) `d`")
    assert outcome(in_image(name), **options)[0] == "cached"
    Path("image/etc/edition").write_text("second\n")
    build_image()
    assert outcome(in_image(name), **options)[1].startswith("second")


@needs("apptainer")
def test_an_image_is_pulled_once(image, tmp_path, monkeypatch):
    monkeypatch.setenv("APPTAINER_CACHEDIR", str(tmp_path / "pulled"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    build_image()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        pulled = in_image(f"http://127.0.0.1:{server.server_port}/image.sif")
        assert outcome(pulled) == ("ran", "first")
        server.shutdown()
    assert outcome(pulled, params={"word": "again"}) == ("ran", "first   again")
