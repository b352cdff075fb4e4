"""Fixtures for the tests against a real Slurm, HTCondor, MinIO and XRootD.

The scripts in .ci/services start those, and each writes a file `env` to source. A test is skipped without its service.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("CUTFLOW", REPOSITORY / "target" / "release" / "cutflow")
# Everything past a stage's first part goes to the cluster, and nothing waits long.
SITE = {"shortest_job": "0s", "poll": "500ms", "max_jobs": 4, "memory": "500MB"}
PAPERS = {
    "justice1996": ["-Sevents.train=33000", "-Sevents.tune=17000", "-Sevents.test=17000", "-Sevents.data=8000"],
    "needham2008": ["-Sevents.nominal=600", "-Sevents.side_studies=200", "-Sevents.raised=20"],
}


def needed(variable, service):
    if variable not in os.environ:
        pytest.skip(f"needs {service}: see .ci/services")
    return os.environ[variable]


class Project:
    """A folder that a cluster's jobs can see, and the program to run there as `user`."""

    def __init__(self, folder, program):
        self.folder, self.program, self.user, self.started = folder, program, None, []
        is_theirs = ("AWS_", "CUTFLOW_", "BEARER_", "X509_", "XRD_", "XrdSec")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(is_theirs)}
        self.env |= {"NO_PROXY": "*", "HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
        # No test finds the grid credentials of whoever runs it.
        self.env |= {"BEARER_TOKEN_FILE": str(folder / "token"), "X509_USER_PROXY": str(folder / "proxy.pem")}
        self.env["XDG_RUNTIME_DIR"] = str(folder)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text.replace("FOLDER", str(self.folder)))

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def site(self, **settings):
        self.write("cutflow/site.yaml", json.dumps(self.settings | settings))

    def paper(self, name):
        """Copies the papers' pipelines here, and gives the arguments that run one at a small size."""
        ignored = shutil.ignore_patterns("results", ".cutflow")
        shutil.copytree(REPOSITORY / "pipelines", self.folder, ignore=ignored, dirs_exist_ok=True)
        return [f"{name}.yaml", *PAPERS[name]]

    def spawn(self, *command):
        identity = {"user": self.user, "group": self.user, "extra_groups": []} if self.user else {}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.started.append(subprocess.Popen(command, cwd=self.folder, env=self.env, **identity, **pipes))
        return self.started[-1]

    def tool(self, *command):
        return self.spawn(*command).communicate(timeout=60)[0]

    def own_jobs(self, *listing):
        """Of the lines `JOB FOLDER` that a command prints, the jobs that were submitted from here."""
        return [line.split()[0] for line in self.tool(*listing).splitlines() if f" {self.folder}/" in line]

    def start(self, *arguments):
        if self.user:
            subprocess.run(["chown", "-R", f"{self.user}:", self.folder], check=True)
        # A shell's background job ignores Ctrl-C, and so would the program.
        return self.spawn("env", "--default-signal=INT", self.program, *arguments, "--json")

    def finish(self, process, code=0):
        """Gives the stages that ran, and what was said."""
        stdout, stderr = process.communicate(timeout=1200)
        assert process.returncode == code, stderr
        stages = json.loads(stdout)["stages"] if stdout else []
        return sorted(stage["name"] for stage in stages if stage["status"] == "ran"), stderr

    def cutflow(self, *arguments, code=0):
        return self.finish(self.start(*arguments), code)

    def files(self, folder):
        root = self.folder / folder
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}

    def differences(self, folder, expected):
        found = self.files(folder)
        return sorted(name for name in found.keys() | expected.keys() if found.get(name) != expected.get(name))

    def wait_for(self, condition):
        """Gives the condition's first true value."""
        deadline = time.monotonic() + 180
        while not (value := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.1)
        return value


@pytest.fixture(scope="session")
def new_project():
    # HTCondor's jobs see only /tmp, and belong to another user.
    with tempfile.TemporaryDirectory(prefix="cutflow-test-", dir="/tmp", ignore_cleanup_errors=True) as root:
        os.chmod(root, 0o755)
        program = shutil.copy(PROGRAM, Path(root) / "cutflow")
        yield lambda: Project(Path(tempfile.mkdtemp(dir=root)), program)


@pytest.fixture
def project(new_project):
    project = new_project()
    yield project
    for process in project.started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session", params=PAPERS)
def paper(request, new_project):
    """A paper's name, and the project in which it ran locally."""
    local = new_project()
    local.cutflow("run", *local.paper(request.param), "--out", "out")
    return request.param, local


class Slurm:
    cancelled, held = "was cancelled", "cannot start"

    def __init__(self, project):
        needed("CUTFLOW_TEST_SLURM", "Slurm")
        self.name, self.project, project.settings = "slurm", project, SITE

    def jobs(self, states="PENDING,RUNNING"):
        return self.project.own_jobs("squeue", "--noheader", "--array", f"--states={states}", "--format=%i %Z")

    def running(self):
        return self.jobs("RUNNING")

    def cancel(self, job):
        self.project.tool("scancel", job)


class HtCondor:
    cancelled, held = "was removed", "was held"

    def __init__(self, project):
        project.user = needed("CUTFLOW_TEST_HTCONDOR_USER", "HTCondor")
        # The pool's jobs run on another Debian than ours.
        self.name, self.project, project.settings = "htcondor", project, SITE | {"same_software": False}

    def jobs(self, constraint="JobStatus != 3 && JobStatus != 4"):
        return self.project.own_jobs("condor_q", "-constraint", constraint, "-af:j", "Iwd")

    def running(self):
        return self.jobs("JobStatus == 2")

    def cancel(self, job):
        self.project.tool("condor_rm", job)


def use(kind, project):
    cluster = kind(project)
    project.env["CUTFLOW_EXECUTOR"] = cluster.name
    project.site()
    return cluster


@pytest.fixture(params=[Slurm, HtCondor], ids=["slurm", "htcondor"])
def cluster(request, project):
    """The project's executor."""
    return use(request.param, project)


@pytest.fixture
def slurm(project):
    return use(Slurm, project)


@pytest.fixture
def htcondor(project):
    return use(HtCondor, project)


@pytest.fixture
def s3():
    """The environment that reaches MinIO."""
    return {
        "AWS_ENDPOINT_URL": needed("CUTFLOW_TEST_S3_ENDPOINT", "MinIO"),
        "AWS_ACCESS_KEY_ID": os.environ["CUTFLOW_TEST_S3_KEY"],
        "AWS_SECRET_ACCESS_KEY": os.environ["CUTFLOW_TEST_S3_SECRET"],
    }
