//! Parts flow through chains and sweeps, and files are read only where they are needed.

use std::fs;

use cutflow_table::Column;

use super::*;
use crate::project::assert_has;

/// Three parts.
const ROWS: usize = 150_000;

const SWEEP: &str = "
params: {weight: 1}
stages:
  data: {uses: read, with: {path: a.arrow}}
  cut: {uses: select, in: data, foreach: {low: [0.1, 0.6, 1.1, 1.6]}, with: {cuts: [x > $item.low]}}
  more: {uses: select, in: cut, with: {cuts: [y > 0]}}
  total: {uses: aggregate, in: more, with: {values: {sum: sum($params.weight * x), rows: count()}}}
publish: {total.csv: total@*}
";

fn sweep() -> Project {
    let project = Project::new(SWEEP);
    project.write_table("a.arrow", &rows(0, ROWS));
    project
}

#[test]
fn a_sorted_table_is_not_decoded_again_for_each_of_its_parts() {
    for below in ["publish: {sorted.arrow: sorted}", "  cut: {uses: select, in: sorted, with: {cuts: [x > 1]}}"] {
        let project = Project::new(&format!(
            "stages:
  data: {{uses: read, with: {{path: a.arrow}}}}
  sorted: {{uses: select, in: data, with: {{sort: event % 1000}}}}
{below}"
        ));
        project.write_table("a.arrow", &rows(0, ROWS));
        let trace = project.traced("run -j1");
        let decodings = trace.0["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "decode");
        // Each of the three parts is decoded for the key, and then for the other columns.
        assert_eq!(decodings.count(), 6, "{}", trace.spans("decode"));
    }
}

#[test]
fn a_sweep_and_the_chains_below_it_decode_each_column_once() {
    let project = sweep();
    let trace = project.traced("run -j1");
    assert_eq!(trace.spans("decode"), "a.arrow: x ×3, a.arrow: y ×3");
    assert_eq!(trace.spans("hash"), "a.arrow: x, a.arrow: y");
    assert_has(&trace.tasks(), "total@low=1.6 ×3");

    let mut expected = "low,sum,rows\n".to_owned();
    for low in [0.1, 0.6, 1.1, 1.6] {
        let passing =
            Vec::from_iter((0..ROWS).filter(|row| row % 7 > 0).map(|row| (row % 10) as f64 / 4.0).filter(|&x| x > low));
        expected += &format!("{low},{:?},{}\n", passing.iter().sum::<f64>(), passing.len());
    }
    assert_eq!(project.read("results/pipeline/total.csv"), expected);
}

#[test]
fn a_simulation_keeps_the_parts_that_it_chose() {
    let project = Project::new(
        "stages:
  sim: {uses: simulate_tracker, with: {events: 60}}
  hits: {uses: select, in: sim.hits, with: {cuts: [event >= 0]}}",
    );
    assert_eq!(project.traced("run").tasks(), "hits, sim");
    assert!(project.table("hits.cutflow").floats("passed").unwrap()[0] > 2.0 * cutflow_table::PART_ROWS as f64);
}

#[test]
fn a_failure_while_riding_is_charged_to_its_own_stage_and_those_above_are_kept() {
    let project = sweep();
    project.edit("cuts: [y > 0]", "cuts: [y > 0], weight: 1 / y");
    let outcome = project.cutflow("run --json -k").expect(2);
    assert_eq!(outcome.stages("failed"), ["0.1", "0.6", "1.1", "1.6"].map(|low| format!("more@low={low}")));
    project.edit(", weight: 1 / y", "");
    assert!(!project.traced("run").tasks().contains("cut"));
    assert_as_cold(&project, "");
}

#[test]
fn a_changed_byte_in_a_column_that_is_read_reruns_and_in_another_does_not() {
    let project = sweep();
    project.run("");
    // The same size, time and description, and a value that is far from any other byte that identifies the file.
    let rewrite = |column: &str, value: Column| {
        let modified = fs::metadata(project.path("a.arrow")).unwrap().modified().unwrap();
        let old = crate::project::read_table(&project.path("a.arrow"));
        let pieces =
            [old.column(column).unwrap().slice(0..1001), value.clone(), old.column(column).unwrap().slice(1002..ROWS)];
        project.write_table("a.arrow", &old.with(column, Column::concat(value.ty(), pieces).unwrap()));
        fs::File::options().write(true).open(project.path("a.arrow")).unwrap().set_modified(modified).unwrap();
    };
    rewrite("event", vec![-1i64].into());
    assert_eq!(project.traced("run").tasks(), "");
    rewrite("x", vec![2.0].into());
    assert_has(&project.cutflow("status").expect(0).stdout, "the column `x` changed in its file");
    project.run("");
    assert_as_cold(&project, "");
}

#[test]
fn two_files_with_one_description_are_told_apart_by_their_columns() {
    let project = Project::new(
        "
stages:
  data: {uses: read, foreach: {name: [a, b]}, with: {path: '${item.name}.arrow'}}
  top: {uses: aggregate, in: data, with: {values: {top: max(x)}}}
",
    );
    for (name, top) in [("a.arrow", 5.0), ("b.arrow", 6.0)] {
        let mut values = vec![0.0; ROWS];
        values[1001] = top;
        project.write_table(name, &Frame::new(ROWS).with("x", values));
    }
    assert_eq!(project.csv("top"), "name,top\na,5.0\nb,6.0\n");
    assert_eq!(project.run(""), NOTHING);
}

#[test]
fn a_sorted_table_is_in_parts_and_its_columns_are_decoded_once() {
    let project = Project::new(
        "
stages:
  data: {uses: read, with: {path: a.arrow}}
  sorted: {uses: select, in: data, with: {sort: [x]}}
  total: {uses: aggregate, in: sorted, with: {values: {sum: sum(y)}}}
",
    );
    project.write_table("a.arrow", &rows(0, ROWS)).run("sorted");
    let trace = project.traced("run");
    assert_eq!([trace.tasks(), trace.spans("decode")], ["total ×3", "a.arrow: y ×3"]);
}

#[test]
fn splitting_and_stacking_again_and_again_costs_no_more_each_time() {
    let mut stages = "  s0: {uses: select, in: data}\n".to_owned();
    for level in 1..=40 {
        let above = level - 1;
        stages += &format!("  a{level}: {{uses: select, in: s{above}, with: {{cuts: [x > 1]}}}}\n");
        stages += &format!("  b{level}: {{uses: select, in: s{above}, with: {{cuts: [x <= 1]}}}}\n");
        stages += &format!("  s{level}: {{uses: select, in: [a{level}, b{level}], with: {{sort: [x]}}}}\n");
    }
    let project = with_csv("x,y\n3,a\n1,b\n2,c\n", &stages);
    assert_eq!(project.csv("s40"), "x,y\n1,b\n2,c\n3,a\n");
    assert!(project.files(".cutflow").values().all(|bytes| bytes.len() < 20_000));
}

#[test]
fn a_chain_that_adds_a_column_at_each_stage_has_small_records_and_the_right_values() {
    let mut stages = "  s0: {uses: select, in: data}\n".to_owned();
    for level in 1..=300 {
        stages +=
            &format!("  s{level}: {{uses: select, in: s{0}, with: {{define: {{c{level}: c{0} + 1.5}}}}}}\n", level - 1);
    }
    let project = with_csv("c0\n1\n2\n", &stages);
    let table = project.table("s300");
    for level in 0..=300 {
        assert_eq!(
            *table.floats(&format!("c{level}")).unwrap(),
            [1.0, 2.0].map(|first| first + 1.5 * f64::from(level))
        );
    }
    let records = project.files(".cutflow/cutflow-v1/records");
    assert!(records.values().all(|bytes| bytes.len() < 2000));
}

#[test]
fn a_published_table_is_written_while_its_columns_are_decoded() {
    let project = sweep();
    project.edit("publish: {", "publish: {rows.parquet: more@low=0.6, ");
    assert_eq!(project.traced("run -j1").spans("decode"), "a.arrow: event ×3, a.arrow: x ×3, a.arrow: y ×3");
    let streamed = project.files("results");
    fs::remove_dir_all(project.path("results")).unwrap();
    assert_eq!(project.run(""), NOTHING);
    assert!(project.files("results") == streamed, "it differs from the file that is written afterwards");
}

#[test]
#[cfg(target_os = "linux")]
fn a_cut_on_three_of_500_columns_reads_under_3_percent_of_the_file() {
    const ENTRIES: usize = 40_000;
    let mut rng = cutflow_numeric::Rng::new(1, 0);
    let mut table = Frame::new(ENTRIES);
    for index in 0..500 {
        table.set(format!("x{index}"), Vec::from_iter((0..ENTRIES).map(|_| rng.uniform() as f32)));
    }
    let project = Project::new(
        "
stages:
  data: {uses: read, with: {path: wide.arrow}}
  cut: {uses: select, in: data, with: {cuts: [x1 > 0.5, x2 < x3]}}
checks: {cut: {assert: x1 > 0.5}}
",
    );
    let size = fs::metadata(project.write_table("wide.arrow", &table).path("wide.arrow")).unwrap().len();
    for command in ["run", "run", "check"] {
        // Linux adds what a child has read to its parent's count.
        let script = format!("'{}' {command} > /dev/null && grep rchar /proc/$$/io", env!("CARGO_BIN_EXE_cutflow"));
        let mut shell = std::process::Command::new("sh");
        let printed =
            crate::project::Outcome::of(shell.args(["-c", &script]).current_dir(project.path(""))).expect(0).stdout;
        let read: u64 = printed.trim_start_matches("rchar:").trim().parse().unwrap();
        assert!(read > size / 500 && read < 3 * size / 100, "{command} read {read} of {size} bytes");
        fs::File::open(project.path("wide.arrow")).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
    }
}
