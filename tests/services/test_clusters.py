"""The Slurm and HTCondor executors, on the real systems."""

import itertools
import re
import signal
import time

import pytest

# A command over six parts. It notes each part that it finishes, and waits while `hold` exists after the first two.
PARTS = """
params: {scale: 2}
stages:
  rows: {uses: read, with: {path: data/*.csv}}
  scaled: {uses: select, in: rows, with: {define: {y: x * $params.scale}}}
  copied:
    uses: command
    in: {rows: scaled}
    resources: {threads: 2, memory: 300MB, time: 5m}
    with:
      run: |
        while [ -e FOLDER/hold ] && [ $(wc -l < FOLDER/parts) -ge 2 ]; do echo held; : > FOLDER/held; sleep 0.1; done
        cp $in.rows $out.rows
        echo "$SLURM_JOB_ID$_CONDOR_SCRATCH_DIR" >> FOLDER/parts
      outputs: {rows: rows.parquet}
      per_part: rows
publish: {rows.csv: copied}
"""
EXPECTED = "x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(6))


def parts(project, hold=False, **site):
    project.write("pipeline.yaml", PARTS)
    project.write("parts", "")
    project.site(**site)
    for x in range(6):
        project.write(f"data/{x}.csv", f"x\n{x}\n")
    if hold:
        project.write("hold", "")


def held_run(project, cluster, **site):
    """A run that has finished two parts and is waiting in the third, with its job."""
    parts(project, hold=True, **{"max_jobs": 1, "longest_job": "0s"} | site)
    run = project.start("run")
    project.wait_for((project.folder / "held").exists)
    return run, project.wait_for(cluster.running)[-1]


def assert_each_part_ran_once_in_a_job(project):
    assert project.read("results/pipeline/rows.csv") == EXPECTED
    places = project.read("parts").splitlines()
    assert len(places) == 6 and all(places)


def command(project, run, settings="", resources="{}"):
    with_ = f"{{run: '{run}', outputs: {{out: out.txt}}, {settings}}}"
    project.write("pipeline.yaml", f"stages: {{only: {{uses: command, with: {with_}, resources: {resources}}}}}")


def test_a_paper_gives_the_local_bytes_though_jobs_are_cancelled(project, cluster, paper):
    name, local = paper
    # Each job first waits a little, so that there is time to cancel it. Even a fast machine finds stages worth sending.
    project.site(shortest_job="50ms", max_jobs=6, retries=3, setup="sleep 1")
    run = project.start("run", *project.paper(name), "--out", "out", "-j1")
    cancelled = set()
    while len(cancelled) < 3 and run.poll() is None:
        for job in cluster.running()[:1]:
            cluster.cancel(job)
            cancelled.add(job)
        time.sleep(0.5)
    _, said = project.finish(run)
    print(said)
    assert cluster.cancelled in said and len(set(re.findall(r"(?m)^(\S+): .* sent to", said))) >= 2, said
    assert project.differences("out", local.files("out")) == []
    assert project.cutflow("run", *project.paper(name), "--executor", "local")[0] == []


def test_cheap_stages_stay_here_and_short_parts_share_a_job(project, cluster):
    parts(project, shortest_job="1m")
    _, said = project.cutflow("run")
    assert_each_part_ran_once_in_a_job(project)
    # The first part is timed, and the others are then too short to be apart.
    assert re.findall(r"(?m)^(\S+): (\d+) jobs? sent", said) == [("copied", "1"), ("copied", "1")]
    assert project.files(".cutflow/cutflow-v1/scratch") == {}

    ran, said = project.cutflow("run")
    assert ran == [] and "sent" not in said


def test_instances_go_as_one_array_under_the_cap(project, cluster):
    note = "echo + >> FOLDER/load; sleep 1; echo - >> FOLDER/load; echo $item.n $in.top.n > $out.out"
    project.write("top.csv", "n\n7\n")
    project.write(
        "pipeline.yaml",
        f"""
        stages:
          top: {{uses: read, with: {{path: top.csv}}}}
          each:
            uses: command
            in: {{top: top}}
            foreach: {{n: [1, 2, 3, 4, 5, 6]}}
            with: {{run: '{note}', outputs: {{out: out.txt}}}}
        publish: {{'${{item.n}}.txt': each}}
        """,
    )
    project.site(max_jobs=3, poll="1s")
    _, said = project.cutflow("run")
    assert [project.read(f"results/pipeline/{n}.txt") for n in (1, 6)] == ["1 7\n", "6 7\n"]
    load = project.read("load").split()
    assert max(load[:end].count("+") - load[:end].count("-") for end in range(len(load))) <= 3
    assert "each: 3 jobs sent" in said


def test_a_cancelled_job_is_sent_again_and_the_pipeline_may_be_edited_meanwhile(project, cluster):
    run, job = held_run(project, cluster)
    project.write("pipeline.yaml", "half: [typed")
    cluster.cancel(job)
    project.wait_for(lambda: job not in cluster.jobs() and cluster.running())
    (project.folder / "hold").unlink()
    assert f"job {job} {cluster.cancelled}. Retry 1 of 2" in project.finish(run)[1]
    assert_each_part_ran_once_in_a_job(project)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_a_stopped_submitter_cancels_its_jobs_and_keeps_the_finished_parts(project, cluster, how):
    run, _ = held_run(project, cluster)
    run.send_signal(how)
    project.finish(run, code=-how)
    project.wait_for(lambda: not cluster.jobs("PENDING,RUNNING,COMPLETING" if cluster.name == "slurm" else "true"))
    (project.folder / "hold").unlink()
    project.site(longest_job="0s")
    ran, said = project.cutflow("run")
    assert ran == ["copied"] and sum(map(int, re.findall(r"copied: (\d+) jobs? sent", said))) == 4
    assert_each_part_ran_once_in_a_job(project)


def test_a_job_that_keeps_dying_is_reported_with_its_reason_and_log(project, cluster):
    command(project, "echo > $out.out")
    project.site(retries=1, setup="echo try >> tries; echo no such module; exit 3")
    _, said = project.cutflow("run", code=2)
    assert re.search(r"error: only: after 2 attempts, \w+ job \S+ failed \(", said), said
    assert "no such module" in (project.folder / re.search(r"The end of (\S+):\n +no such module", said)[1]).read_text()
    assert project.read("tries") == "try\ntry\n"


def test_a_failing_command_is_not_retried_and_cancels_the_other_jobs(project, cluster):
    run = "echo $item.n >> FOLDER/tries; sleep $item.n; echo broken; exit 1"
    stage = f"{{uses: command, foreach: {{n: [1, 999]}}, with: {{run: '{run}', outputs: {{out: out.txt}}}}}}"
    project.write("pipeline.yaml", f"stages: {{each: {stage}}}")
    _, said = project.cutflow("run", code=2)
    assert "each@n=1: the command ended with exit status: 1" in said and "broken" in said
    assert project.read("tries").split().count("1") == 1
    project.wait_for(lambda: not cluster.jobs())


def test_a_job_has_the_declared_variables_and_no_keys(project, cluster):
    command(project, 'echo "$TUNE,$AWS_SECRET_ACCESS_KEY" > FOLDER/seen; echo > $out.out', "env: [TUNE]")
    project.env |= {"TUNE": "monash 2013", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}
    project.cutflow("run")
    assert project.read("seen") == "monash 2013,\n"

    project.site(setup="export TUNE=another", same_software=True)
    assert re.search(r"not as it is here: .*\$TUNE", project.cutflow("run", "-F", code=2)[1])


def test_an_input_that_changes_while_its_job_waits_is_refused(project, cluster):
    command(project, "cp script.txt $out.out", "files: [script.txt]")
    project.write("script.txt", "old")
    project.site(setup="echo new > script.txt")
    assert "script.txt changed while its job was waiting" in project.cutflow("run", code=2)[1]


def test_jobs_get_what_they_read_from_a_remote_or_a_damaged_cache(project, cluster):
    rows = "x\n" + "".join(f"{x / 7}\n" for x in range(300))
    parts(project, shortest_job="1m")
    project.write("data/0.csv", rows)
    project.cutflow("run", "scaled", "--executor", "local", "--cache", "theirs")
    assert project.cutflow("run", "--remote", "theirs")[0] == ["copied"]
    expected = project.files("results")
    for file in (project.folder / "theirs/cutflow-v1/objects").glob("*/*"):
        file.write_bytes(b"damaged")
    # `scaled` stores nothing, so only the rows are made again.
    assert project.cutflow("run", "--cache", "theirs")[0] == ["copied", "rows"]
    assert project.differences("results", expected) == []


def test_an_environment_is_built_by_the_submitter_and_used_by_the_jobs(project, slurm):
    project.write("requirements.txt", "six==1.16.0\n")
    run = 'python3 -c "import six; print(six.__version__, six.__file__)" > $out.out; echo $SLURM_JOB_ID >> $out.out'
    command(project, run, "environment: {pip: requirements.txt}")
    project.write("pipeline.yaml", project.read("pipeline.yaml") + "\npublish: {out.txt: only}")
    project.cutflow("run")
    version, file, job = project.read("results/pipeline/out.txt").split()
    assert version == "1.16.0" and file.startswith(str(project.folder / ".cutflow")) and job.isdigit()


def test_slurm_is_given_the_resources_and_asked_once_for_all_jobs(project, slurm):
    report = "echo $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE $SLURM_JOB_PARTITION $SLURM_JOB_ACCOUNT"
    report += " $(scontrol show job $SLURM_JOB_ID | grep -om1 TimeLimit=[0-9:]*) >> FOLDER/seen; sleep 4; echo $item.n > $out.out"
    command(project, report, resources="{threads: 2, memory: 1GiB, time: 2m}, foreach: {n: [1, 2, 3]}")
    project.write("bin/squeue", '#!/bin/sh\ndate +%s.%N >> FOLDER/polls\nPATH=${PATH#*:} exec squeue "$@"')
    (project.folder / "bin/squeue").chmod(0o755)
    project.env["PATH"] = f"{project.folder}/bin:{project.env['PATH']}"
    project.site(queue="short", account="physics", poll="2s")
    project.cutflow("run")
    assert project.read("seen") == "2 1024 short physics TimeLimit=00:07:00\n" * 3
    polls = [float(moment) for moment in project.read("polls").split()]
    assert len(polls) >= 2 and all(later - earlier >= 2 for earlier, later in itertools.pairwise(polls))


@pytest.mark.parametrize(
    ("site", "resources", "reason"),
    [
        ({"queue": "nowhere"}, "{}", "sbatch failed: .*invalid partition"),
        ({}, "{memory: 900GB}", "sbatch failed: .*Memory specification can not be satisfied"),
        ({}, "{threads: 99}", r"cannot start \(PartitionConfig\)|sbatch failed"),
        ({"queue": "short"}, "{time: 1h}", r"cannot start \(PartitionTimeLimit\)"),
        ({"options": ["--hold"]}, "{}", r"after 3 attempts, .* cannot start \(JobHeldUser\)"),
    ],
)
def test_slurm_requests_that_cannot_be_met_fail_and_leave_no_job(project, slurm, site, resources, reason):
    command(project, "echo > $out.out", resources=resources)
    project.site(**site)
    assert re.search(reason, project.cutflow("run", code=2)[1])
    assert slurm.jobs() == []


@pytest.mark.parametrize(("tool", "reason"), [("condor_hold", "was held"), ("condor_vacate_job", "was evicted")])
def test_an_htcondor_job_that_is_held_or_evicted_is_sent_again(project, htcondor, tool, reason):
    run, job = held_run(project, htcondor)
    project.tool(tool, job)
    project.wait_for(lambda: job not in htcondor.jobs("true"))
    (project.folder / "hold").unlink()
    assert f"job {job} {reason}" in project.finish(run)[1]
    assert_each_part_ran_once_in_a_job(project)


def test_an_htcondor_job_that_times_out_is_reported(project, htcondor):
    command(project, "sleep 999")
    project.site(retries=1, options=["allowed_job_duration = 1"])
    assert re.search(r"after 2 attempts, HTCondor job \S+ reached its time limit", project.cutflow("run", code=2)[1])
    project.wait_for(lambda: not htcondor.jobs())


def test_mistakes_in_the_setup_are_found_before_any_work(project):
    command(project, "echo > $out.out")
    project.write("site.yaml", "max_job: 3")
    arguments = ["run", "--executor", "slurm"]
    assert "unknown field `max_job`" in project.cutflow(*arguments, "--site", "site.yaml", code=2)[1]
    without_clients = project.spawn("env", f"PATH={project.folder}", project.program, *arguments)
    assert "there is no `sbatch` on the PATH" in project.finish(without_clients, code=2)[1]
    assert not (project.folder / ".cutflow").exists()
