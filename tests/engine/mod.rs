//! The engine and the commands, on the simplest kinds of stage.

mod advice;
mod chains;
mod checks;
mod command;
mod commands;
mod definitions;
mod event_ids;
mod events;
mod every_setting;
mod explode;
mod fan_out;
mod flow;
mod mistakes;
mod needless;
mod publishing;
mod random_edits;
mod select;
mod stale;
mod starting;
mod terminal;
pub mod tweaking;
mod variations;

use cutflow_table::Frame;

use crate::project::Project;

pub const NOTHING: [&str; 0] = [];

/// Read, cut, and count what is left.
pub const CHAIN: &str = "
params: {low: 0.5}
stages:
  data: {uses: read, with: {path: data/*.parquet}}
  cut:
    uses: select
    in: data
    with:
      define: {r: 'hypot(x, y)'}
      cuts: {flight: x > $params.low, near: r < 100}
  total: {uses: aggregate, in: cut, with: {values: {sum: sum(r)}}}
publish: {cut.csv: cut, flow.md: cut.cutflow, total.json: total}
";

/// Rows `first..first + count`, four to an event.
pub fn rows(first: i64, count: usize) -> Frame {
    let ids = || (first..).take(count);
    Frame::new(count)
        .with("event", ids().map(|id| id / 4).collect::<Vec<i64>>())
        .with("x", ids().map(|id| (id % 10) as f64 / 4.0).collect::<Vec<f64>>())
        .with("y", ids().map(|id| (id % 7) as f64).collect::<Vec<f64>>())
}

pub fn chain() -> Project {
    let project = Project::new(CHAIN);
    project.write_table("data/a.parquet", &rows(0, 1000));
    project
}

/// Asserts that the results are those of a run from an empty cache.
#[track_caller]
pub fn assert_as_cold(project: &Project, arguments: &str) {
    project.run(&format!("{arguments} --cache cold/cache --out cold/results"));
    assert!(project.files("results/pipeline") == project.files("cold/results"), "the results differ from a cold run's");
    std::fs::remove_dir_all(project.path("cold")).unwrap();
}

/// A pipeline that reads `data.csv` as the stage `data`, followed by more of the file.
pub fn with_csv(csv: &str, rest: &str) -> Project {
    let project = Project::new(&format!("stages:\n  data: {{uses: read, with: {{path: data.csv}}}}\n{rest}\n"));
    project.write("data.csv", csv);
    project
}
