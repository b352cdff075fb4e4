//! Whatever changes a result makes it rerun.

use std::fs;
use std::os::unix::fs::symlink;

use cutflow_numeric::Rng;

use super::*;
use crate::project::assert_has;

#[test]
fn a_changed_operator_reruns_its_stage_and_those_below() {
    let project = chain();
    assert_eq!(project.run(""), ["cut", "data", "total"]);
    project.edit("x > $", "x >= $");
    let outcome = project.cutflow("run --json").expect(0);
    assert_eq!(outcome.stages("ran"), ["cut", "total"]);
    assert_eq!(outcome.json()["stages"][1]["reason"], "cuts.flight: x > 0.5 → x >= 0.5");
    assert_as_cold(&project, "");
}

#[test]
fn a_file_rewritten_at_once_with_its_length_and_time_is_noticed() {
    let project = with_csv("x\n1\n", "publish: {out.csv: data}");
    let file = project.path("data.csv");
    let modified = file.metadata().unwrap().modified().unwrap();
    // The second round starts from a remembered hash.
    for (age, digit) in [(0, 2), (2100, 3)] {
        std::thread::sleep(std::time::Duration::from_millis(age));
        project.run("");
        project.write("data.csv", format!("x\n{digit}\n"));
        fs::File::open(&file).unwrap().set_modified(modified).unwrap();
        assert_eq!(project.run(""), ["data"]);
        assert_eq!(project.read("results/pipeline/out.csv"), format!("x\n{digit}\n"));
    }
}

#[test]
fn files_join_and_leave_a_glob_in_bytewise_order() {
    let project = Project::new("stages: {data: {uses: read, with: {path: '*.csv', index: true}}}");
    project.write("b.csv", "x\n1\n2\n").run("");
    project.write("a.csv", "x\n3\n").write("B.csv", "x\n4\n");
    let outcome = project.cutflow("run --json").expect(0);
    assert_eq!(outcome.json()["stages"][0]["reason"], "B.csv is new; a.csv is new");
    assert_eq!(project.table("data").floats("x").unwrap()[..], [4.0, 3.0, 1.0, 2.0]);
    fs::remove_file(project.path("B.csv")).unwrap();
    assert_eq!(project.csv("data"), "x,file,entry\n3,0,0\n1,1,0\n2,1,1\n");
}

#[test]
fn a_link_counts_by_what_it_leads_to() {
    let project = Project::new("stages: {data: {uses: read, with: {path: link.csv}}}");
    project.write("one.csv", "x\n1\n").write("two.csv", "x\n1\n");
    let point = |target: &str| {
        let _ = fs::remove_file(project.path("link.csv"));
        symlink(target, project.path("link.csv")).unwrap();
    };
    point("one.csv");
    project.run("");
    point("two.csv");
    assert_eq!(project.run(""), NOTHING);
    project.write("two.csv", "x\n2\n");
    assert_eq!(project.run(""), ["data"]);
    point("three.csv");
    assert_has(&project.refusal(""), "link.csv is a link to three.csv, which does not exist");
}

#[test]
fn an_input_edited_during_the_run_records_nothing() {
    // `later` decodes the file only after `edit` has replaced it.
    let project = chain();
    project.write_table("other.parquet", &rows(7, 1000));
    let stages = format!(
        "  edit: {{uses: command, with: {{run: 'cp {0}/other.parquet {0}/data/a.parquet; printf \"k\\n1\\n\" > k.csv', outputs: {{k: k.csv}}}}}}
  later: {{uses: select, in: {{table: data, k: edit}}, with: {{cuts: [y > $in.k.k]}}}}
publish:",
        project.path("").display()
    );
    project.edit("publish:", &stages);
    assert_has(&project.refusal("later"), "data/a.parquet changed while it was being read");
    assert_eq!(project.run("later"), ["data", "later"]);
    assert_eq!(project.table("later").floats("y").unwrap()[0], 2.0);
}

#[test]
fn any_sequence_of_edits_gives_a_cold_run_s_results() {
    let (project, mut rng) = (chain(), Rng::new(5, 0));
    let (mut low, mut text) = (0.5, CHAIN.to_owned());
    let toggles = [
        ("x > $", "x >= $"),
        ("hypot(x, y)", "x + 2 * y"),
        ("r < 100", "r < 4"),
        ("    in: data", "    in: [data, data]"),
        ("sum(r)", "max(x)"),
    ];
    for _ in 0..30 {
        match rng.below(5) {
            0 => low = [0.5, 1.0, 9.0][rng.below(3)],
            1 => {
                _ = project.write_table(
                    &format!("data/{}.parquet", ["a", "b", "c"][rng.below(3)]),
                    &rows(rng.below(3) as i64, 200 * rng.below(3)),
                )
            }
            2 => {
                _ = fs::remove_file(
                    project.path(["data/b.parquet", "data/c.parquet", "results/pipeline/cut.csv"][rng.below(3)]),
                )
            }
            _ => {
                let (a, b) = toggles[rng.below(toggles.len())];
                text = if text.contains(b) { text.replace(b, a) } else { text.replace(a, b) };
            }
        }
        project.write("pipeline.yaml", &text).run(&format!("-S low={low}"));
        assert_as_cold(&project, &format!("-S low={low}"));
    }
}
