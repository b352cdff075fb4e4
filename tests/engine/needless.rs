//! What changes no result reruns nothing.

use std::fs;
use std::time::{Duration, SystemTime};

use super::*;

const REPORT: &str =
    "  report: {uses: report, in: [cut.cutflow, total]}\npublish: {report.html: report, cut.parquet: cut, ";

#[test]
fn another_spelling_of_the_same_pipeline_runs_nothing() {
    let project = chain();
    project.edit("publish: {", REPORT).run("");
    project.write(
        "pipeline.yaml",
        "# A comment.
publish: {report.html: report}
stages:
  report: {in: [cut.cutflow, total], uses: report}
  total: {with: {values: {sum: sum( r )}}, in: {table: cut}, uses: aggregate, description: The sum, resources: {threads: 2}}
  cut:
    with:
      seed: 0
      cuts: {flight: (x>$params.low), near: r   <100}
      define: {r: 'hypot(x,y)'}
    uses: select
    in: [data]
  data: {uses: read, with: {path: [./data/a.parquet], index: false}}
params: {low: 5e-1}",
    );
    assert_eq!(project.run("-j1"), NOTHING);
    assert_eq!(project.run("-j8"), NOTHING);
}

#[test]
fn touching_moving_and_renaming_run_only_the_report_that_shows_the_name() {
    let project = chain();
    project.edit("publish: {", REPORT).run("");
    for time in [SystemTime::UNIX_EPOCH, SystemTime::now() + Duration::from_secs(400 * 86400)] {
        fs::File::open(project.path("data/a.parquet")).unwrap().set_modified(time).unwrap();
        assert_eq!(project.run(""), NOTHING);
    }
    fs::create_dir(project.path("moved")).unwrap();
    for name in ["pipeline.yaml", "data", ".cutflow"] {
        fs::rename(project.path(name), project.path("moved").join(name)).unwrap();
    }
    assert_eq!(project.run("moved/pipeline.yaml"), NOTHING);
    project.write(
        "moved/pipeline.yaml",
        project.read("moved/pipeline.yaml").replace("data: {", "raw: {").replace("in: data", "in: raw"),
    );
    assert_eq!(project.run("moved/pipeline.yaml"), ["report"]);
}

#[test]
fn cold_runs_publish_equal_bytes_anywhere_and_at_any_width() {
    let projects = [chain(), chain()];
    for project in &projects {
        project.write_table("data/b.parquet", &rows(1000, 150_000));
        project.edit("hypot(x, y)", "exp(x) * log(y + 0.1)").edit("publish: {", REPORT).run("");
    }
    assert!(projects[0].files("results") == projects[1].files("results"));
    projects[0].assert_same_bits("");
}

/// A cut, and below it a stage that counts as costly.
const COSTLY: &str = "  line: {uses: fit_curve, in: cut, with: {x: x, y: y, model: a + b * x, start: {a: 0, b: 0}}}\npublish: {line.csv: line, ";

#[test]
fn a_file_saved_again_in_another_format_reruns_no_costly_stage() {
    let project = chain();
    let table = rows(0, 100_000);
    project.edit("publish: {", COSTLY).write_table("data/a.parquet", &table).run("");
    for other in ["other.arrow", "other.csv"] {
        project.write_table(other, &table);
        fs::rename(project.path(other), project.path("data/a.parquet")).unwrap();
        let ran = project.run("");
        assert!(ran.contains(&"cut".to_owned()) && !ran.contains(&"line".to_owned()), "{other}: {ran:?}");
    }
    assert_as_cold(&project, "");
}

#[test]
fn a_stage_depends_only_on_the_columns_that_it_reads() {
    let project = chain();
    project.edit("publish: {", COSTLY).run("");
    project.edit("define: {", "define: {unused: 2 * x, ");
    assert_eq!(project.run(""), ["cut"]);
    project.write_table("data/a.parquet", &rows(0, 1000).with("event", vec![7i64; 1000]));
    assert!(!project.run("").contains(&"line".to_owned()));
    assert_as_cold(&project, "");
}

#[test]
fn equal_content_stops_the_rerun_and_going_back_runs_nothing() {
    let project = chain();
    project.run("");
    assert_eq!(project.run("-S low=0.6"), ["cut"]);
    assert_eq!(project.run("-S low=1"), ["cut", "total"]);
    assert_eq!(project.run(""), NOTHING);
    assert_as_cold(&project, "");
}

#[test]
fn one_changed_file_of_many_costs_one_file() {
    let project = Project::new(&CHAIN.replace("*.parquet", "*.csv"));
    for file in 0..1000 {
        project.write(&format!("data/{file}.csv"), format!("x,y\n{file}.5,1.5\n"));
    }
    project.run("");
    let files = project.files(".cutflow").len();
    assert!(files < 50, "1,000 inputs made {files} files");
    project.write("data/17.csv", "x,y\n1.5,2.25\n");
    assert_eq!(project.traced("run").tasks(), "cut, data, total");
}

#[test]
fn force_runs_the_named_stages_and_force_all_every_one() {
    let project = chain();
    project.run("");
    assert_eq!(project.run("-f cut"), ["cut"]);
    assert_eq!(project.run("-F"), ["cut", "data", "total"]);
}
