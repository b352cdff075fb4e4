//! Input past a stated limit is refused at once, in little memory. Input at the size that users bring is not.

use cutflow_table::Frame;

use super::under;
use crate::project::{Outcome, Project, assert_has};

/// Two gigabytes of data and twenty seconds of processor time. A run past either is killed.
const CAPPED: &str = "ulimit -d 2000000; ulimit -t 20; exec \"$@\"";
const ROWS: &str = "rows: {uses: read, with: {path: rows.csv}}";

fn capped(project: &Project, arguments: &str) -> Outcome {
    project.write("rows.csv", "event,x\n1,0.5\n2,1.5\n");
    Outcome::of(&mut under(project, CAPPED, &format!("{arguments} -j2")))
}

#[track_caller]
fn assert_refused(project: &Project, limit: &str) {
    let said = capped(project, "run").expect(2).stderr;
    assert_has(&said, limit);
    assert!(said.len() < 20_000 && !said.contains("internal error"), "{} bytes: {said:.2000}", said.len());
}

fn stage(spec: &str) -> Project {
    Project::new(&format!("stages: {{{ROWS}, out: {{in: rows, {spec}}}}}"))
}

fn listed(count: usize, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(", ")
}

#[test]
fn a_pipeline_file_has_limits() {
    assert_refused(&Project::new(&"# a comment\n".repeat(1_500_000)), "limit of 16 MB");
    assert_refused(&Project::new(&format!("params: {{a: {}{}}}", "[".repeat(200), "]".repeat(200))), "limit of 128");
    assert_refused(&Project::new(&format!("params: {{a: {}", "[".repeat(1_000_000))), "limit of 128");
    let aliases =
        (1..12).map(|level| format!("x-{level}: &a{level} [{}]\n", listed(10, |_| format!("*a{}", level - 1))));
    assert_refused(&Project::new(&format!("x-0: &a0 [1]\n{}", String::from_iter(aliases))), "1000000 values");

    let doubling = listed(15, |level| format!("p{}: '{}'", level + 1, format!("${{params.p{level}}}").repeat(10)));
    let project = stage("uses: select, with: {units: {x: $params.p15}}");
    project.edit("stages:", &format!("params: {{p0: ab, {doubling}}}\nstages:"));
    assert_refused(&project, "limit of 100000");

    let project = Project::new("include: 0.yaml");
    (0..200).for_each(|file| _ = project.write(&format!("{file}.yaml"), format!("include: {}.yaml", file + 1)));
    assert_refused(&project, "100 files at most");
}

#[test]
fn a_fit_has_limits() {
    let fit = |components: &str, more: &str| {
        stage(&format!("uses: fit, with: {{observables: {{x: [0, 2]}}, components: {{{components}}}, {more}}}"))
    };
    assert_refused(&fit(&listed(70, |peak| format!("p{peak}: {{shape: gaussian}}")), ""), "the limit is 200");
    assert_refused(&fit("a: {shape: bernstein, degree: 1e9}", ""), "at most 10");
    for (categories, limit) in [(5000, "the limit is 100."), (100, "the limit is 1000")] {
        let project = fit("a: {shape: chebyshev, degree: 10}", "by: event");
        let rows = (0..categories).map(|event| format!("{event},0.5\n"));
        project.edit("rows.csv", "many.csv").write("many.csv", format!("event,x\n{}", String::from_iter(rows)));
        assert_refused(&project, limit);
    }
}

#[test]
fn a_text_file_has_limits() {
    let project = Project::new("stages: {rows: {uses: read, with: {path: big.csv}}}");
    assert_refused(project.write("big.csv", "a".repeat(5_000_000)), "line 1 is past the limit of 4000000 bytes");
    let open_quote = format!("x,y\n{}1,\"a\n{}", "1,a\n".repeat(100_000), "1,a\n".repeat(2_000_000));
    assert_refused(project.write("big.csv", open_quote), "line 100002 is past the limit");
    let wide =
        |columns| format!("{}\n{}\n", listed(columns, |column| format!("c{column}")), listed(columns, |_| "1".into()));
    assert_refused(project.write("big.csv", wide(300_000)), "300000 columns, and the limit is 20000");
    capped(project.write("big.csv", wide(5000)), "run").expect(0);
}

#[test]
fn fan_out_has_a_limit() {
    let axes = listed(3, |axis| format!("a{axis}: {{from: 1, to: 1000}}"));
    assert_refused(&stage(&format!("uses: select, foreach: {{{axes}}}")), "limit of 500000");
    assert_refused(&stage("uses: select, foreach: {a: {from: 1, to: 1e9}}"), "limit of 500000");
}

#[test]
fn an_expression_has_limits() {
    let cut = |text: String| stage(&format!("uses: select, with: {{cuts: ['{text}']}}"));
    assert_refused(&cut(format!("{}x{} > 0", "(".repeat(100_000), ")".repeat(100_000))), "limit of 100");
    assert_refused(&cut(format!("{}x > 0", "-".repeat(100_000))), "limit of 100");
    assert_refused(&cut(format!("{}x > 0", "x + ".repeat(100_000))), "limit of 1000");
}

#[test]
fn settings_have_limits() {
    for (spec, limit) in [
        ("uses: histogram, with: {column: x, bins: 1e12, range: [0, 1]}", "1000000 bins"),
        ("uses: scan, with: {variable: x, label: event > 1, max_thresholds: 1e12}", "100000"),
        ("uses: train, with: {features: [x], label: event > 1, hidden: [1e9]}", "1024"),
    ] {
        assert_refused(&stage(spec), limit);
    }
    assert_refused(&Project::new("stages: {sim: {uses: simulate_tpc, with: {events: 1e15}}}"), "events at most");
}

#[test]
fn work_that_grows_as_a_square_is_counted_before_it_is_done() {
    let with_tracks = |spec: &str| {
        let rows = 100_000;
        let mut tracks = Frame::new(rows).with("event", vec![1i64; rows]).with("key", vec![1i64; rows]);
        tracks = tracks.with("charge", Vec::from_iter((0..rows as i64).map(|row| row % 2 * 2 - 1)));
        let tracks =
            ["x", "y", "z", "px", "py", "pz"].iter().fold(tracks, |all, name| all.with(*name, vec![1.0; rows]));
        let project = Project::new(&format!(
            "stages:
               tracks: {{uses: read, with: {{path: tracks.parquet}}}}
               vertices: {{uses: select, in: tracks, with: {{limit: 1, keep: [event, x, y, z]}}}}
               out: {{{spec}}}"
        ));
        project.write_table("tracks.parquet", &tracks);
        project
    };
    for settings in ["on: key", "on: event", "how: cross"] {
        let join = format!("uses: join, in: {{left: tracks, right: tracks}}, with: {{{settings}}}");
        assert_refused(&with_tracks(&join), "the limit is 200000000");
    }
    let settings = "decay: k0s, field: [0, 0, 1], max_dr: 1, resolution: {position: 1, angle: 1, momentum: 1}";
    let pairs = format!("uses: fit_v0, in: {{tracks: tracks, vertices: vertices}}, with: {{{settings}}}");
    assert_refused(&with_tracks(&pairs), "2500000000 pairs of tracks, and the limit is 100000000");
    let groups = "uses: histogram, in: tracks, with: {column: x, bins: 2, range: [0, 1], by: entry}";
    let project = with_tracks(groups);
    assert_refused(project.edit("tracks.parquet", "tracks.parquet, index: true"), "limit of 10000");
}

#[test]
fn large_and_honest_pipelines_fit_under_the_same_caps() {
    let sum = listed(300, |term| format!("{term} * x")).replace(", ", " + ");
    capped(&stage(&format!("uses: select, with: {{cuts: ['{sum} > 0']}}")), "run").expect(0);
    capped(&stage("uses: histogram, with: {column: x, bins: 1e5, range: [0, 2]}"), "run").expect(0);
    capped(&stage("uses: select, foreach: {a: {from: 1, to: 1e5}}"), "status").expect(0);

    let link = |index| format!("s{}: {{uses: select, in: s{index}, with: {{cuts: [x > -{index}]}}}}", index + 1);
    let chain =
        Project::new(&format!("stages: {{s0: {{uses: read, with: {{path: rows.csv}}}}, {}}}", listed(500, link)));
    assert_has(&capped(&chain, "show pipeline.yaml s500").expect(0).stdout, "1.5");
}
