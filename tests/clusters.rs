//! The Slurm and HTCondor executors, against scripts that stand in for their clients.

use crate::external::{at_home, install};
use crate::project::{Outcome, Project, assert_has};

const PIPELINE: &str = "stages:
  hello:
    uses: command
    foreach: {i: [0, 1, 2, 3]}
    resources: {time: 10m}
    with: {run: echo $item.i > $out.o, outputs: {o: o.txt}}
publish: {'${item.i}.txt': hello}
";
/// Each stand-in notes its call. It knows which call this is, and can run the jobs of any array.
const PRELUDE: &str = r#"#!/bin/bash
name=$(basename "$0")
echo "$name $*" >> ~/calls
call=$(grep -c "^$name " ~/calls)
jobs=$(( $(echo "$*" | sed -n 's/.*--array=0-\([0-9]*\).*/\1/p') + 1 ))
run_array() { for orders in $1.*.orders; do i=${orders#*.}; ./$1.sh ${i%.*} >&2; done; }
run_latest() { cd ~/.cutflow/*/scratch/cutflow-* && script=$(ls -t *.sh | head -1) && run_array ${script%.sh}; }
list() { for i in 0 1 2 3; do echo "$1_$i|$2"; done; }
"#;

struct Cluster(Project);

impl Cluster {
    fn new(site: &str, clients: &[(&str, &str)]) -> Self {
        let project = Project::new(PIPELINE);
        project.write("site.yaml", format!("poll: 100ms\n{site}"));
        for name in ["sbatch", "squeue", "scancel", "condor_submit", "condor_rm"] {
            let script = clients.iter().find(|(client, _)| *client == name).map_or("", |(_, script)| script);
            install(&project, &format!("bin/{name}"), &format!("{PRELUDE}{script}\nexit 0"));
        }
        Self(project)
    }

    fn run(&self, system: &str) -> Outcome {
        Outcome::of(&mut at_home(&self.0, &format!("run --executor {system} --site site.yaml")))
    }

    /// Returns what it said.
    #[track_caller]
    fn succeed(&self, system: &str) -> String {
        let said = self.run(system).expect(0).stderr;
        assert_eq!(self.0.read("results/pipeline/3.txt"), "3\n");
        said
    }

    fn calls(&self, client: &str) -> Vec<String> {
        self.0.read("calls").lines().filter(|line| line.starts_with(client)).map(str::to_owned).collect()
    }
}

#[test]
fn a_job_that_waits_for_a_passing_reason_is_left_alone() {
    for reason in ["InvalidAccount", "PartitionNodeLimit"] {
        let squeue = format!("if [ $call = 3 ]; then run_latest; else list 101 'PENDING|{reason}'; fi");
        let cluster = Cluster::new("", &[("sbatch", "echo 101"), ("squeue", &squeue)]);
        cluster.succeed("slurm");
        assert_eq!((cluster.calls("sbatch").len(), cluster.calls("scancel").len()), (1, 0));
    }
}

#[test]
fn only_their_owner_can_read_a_job_s_orders() {
    let cluster = Cluster::new("", &[("sbatch", "stat -c %a 1.0.orders > ~/mode; run_array 1; echo 101")]);
    cluster.succeed("slurm");
    assert_eq!(cluster.0.read("mode"), "600\n");
}

#[test]
fn a_job_that_can_never_start_fails_with_the_reason() {
    for state in ["PENDING|QOSMinCpuNotSatisfied", "PENDING|MaxMemPerLimit", "RESV_DEL_HOLD|ReservationDeleted"] {
        let cluster = Cluster::new("retries: 0", &[("sbatch", "echo 101"), ("squeue", &format!("list 101 '{state}'"))]);
        let reason = state.split('|').nth(1).unwrap();
        assert_has(&cluster.run("slurm").expect(2).stderr, &format!("cannot start ({reason})"));
    }
}

#[test]
fn jobs_are_followed_and_cancelled_on_their_own_cluster() {
    let squeue = "[[ $* == *--clusters=other* ]] || exit 1; echo CLUSTER: other; list 101 'RUNNING|None' | sed 1s/RUNNING/NODE_FAIL/";
    let cluster =
        Cluster::new("retries: 0\noptions: [-M, other]", &[("sbatch", "echo '101;other'"), ("squeue", squeue)]);
    assert_has(&cluster.run("slurm").expect(2).stderr, "job 101_0 on other lost its node");
    let cancelled = cluster.calls("scancel");
    assert_eq!(cancelled.len(), 2);
    assert_eq!(cancelled[0], "scancel --clusters=other --quiet 101_0");
    assert_has(&cancelled[1], "scancel --clusters=other --quiet --name cutflow-");
}

#[test]
fn an_array_shrinks_to_the_limit_on_submitted_jobs() {
    for limit in ["QOSMaxSubmitJobPerUserLimit", "AssocGrpSubmitJobsLimit"] {
        let sbatch =
            format!("[ $jobs = 1 ] || {{ echo 'sbatch: error: {limit}' >&2; exit 1; }}; run_latest; echo $call");
        let said = Cluster::new("", &[("sbatch", &sbatch)]).succeed("slurm");
        assert_eq!(said.matches("`max_jobs`").count(), 1, "{said}");
    }
}

#[test]
fn an_outage_is_waited_out() {
    for (system, client, complaint, id) in [
        ("slurm", "sbatch", "Slurm backup controller in standby mode", "101"),
        ("slurm", "sbatch", "Zero Bytes were transmitted or received", "101"),
        ("htcondor", "condor_submit", "ERROR: Can't find address of local schedd", "3.0 - 3.3"),
    ] {
        let submit = format!(
            "[ $call = 3 ] || {{ echo \"{complaint}\" >&2; exit 1; }}; touch events.log; run_latest; echo {id}"
        );
        assert_has(&Cluster::new("", &[(client, &submit)]).succeed(system), "Trying again");
    }
}

#[test]
fn a_job_that_slurm_has_forgotten_may_still_reply_or_show_its_timeout() {
    let late = Cluster::new("", &[("sbatch", "echo 101"), ("squeue", "[ $call != 3 ] || run_latest")]);
    late.succeed("slurm");
    assert_eq!(late.calls("sbatch").len(), 1);

    let silent = Cluster::new("retries: 0\nfile_latency: 200ms", &[("sbatch", "echo 101")]);
    assert_has(&silent.run("slurm").expect(2).stderr, "ended and left no result");

    let stop = "for i in 0 1 2 3; do echo '*** JOB 101 CANCELLED DUE TO TIME LIMIT ***' > 1.$i.log; done";
    let stopped =
        Cluster::new("", &[("sbatch", &format!("if [ $call = 1 ]; then {stop}; else run_latest; fi; echo $call"))]);
    stopped.succeed("slurm");
    assert_has(&stopped.calls("sbatch")[0], "--time=15");
    assert_has(&stopped.calls("sbatch")[1], "--time=30");
}

#[test]
fn a_pool_that_removes_long_jobs_is_asked_for_twice_the_time_unless_the_site_sets_it() {
    let submit = r#"cp $2 ~/submit.$call; pwd > ~/folder
        if [ $call = 2 ]; then run_array 2; else for i in 0 1 2 3; do
            printf '009 (001.00%d.000) 2027-01-02 15:00:00 Job was aborted.\n\t%s\n...\n' $i \
                'Job removed by SYSTEM_PERIODIC_REMOVE due to wall time exceeded allowed max.' >> events.log
        done; fi
        echo "$call.0 - $call.3""#;
    let cluster = Cluster::new("job_folder: ~/afs", &[("condor_submit", submit)]);
    assert_has(&cluster.succeed("htcondor"), "reached its time limit");
    assert_has(&cluster.0.read("submit.1"), "+MaxRuntime = 900\n");
    assert_has(&cluster.0.read("submit.2"), "+MaxRuntime = 1800\n");
    assert_has(&cluster.0.read("folder"), "/afs/cutflow-");

    let with_flavour = Cluster::new("options: ['+JobFlavour = \"workday\"']", &[("condor_submit", submit)]);
    with_flavour.succeed("htcondor");
    let file = with_flavour.0.read("submit.1");
    assert!(file.contains("workday") && !file.contains("MaxRuntime") && !file.contains("duration"), "{file}");
}
