//! Event-wise work across parts and files.

use cutflow_numeric::Rng;

use super::*;
use crate::project::assert_has;

const BEST: &str = "
stages:
  data: {uses: read, with: {path: '*.parquet'}}
  best: {uses: select, in: data, with: {best: {highest: value}, keep: [event, value]}}
";

#[test]
fn events_that_straddle_parts_or_are_scattered_give_the_same_rows() {
    const ROWS: u64 = 150_003;
    const FIRST_ID: u64 = u64::MAX - ROWS;
    let mut order: Vec<u64> = (0..ROWS).collect();
    for _ in 0..2 {
        let table = Frame::new(order.len())
            .with("event", order.iter().map(|row| FIRST_ID + row / 7).collect::<Vec<u64>>())
            .with("value", order.clone());
        let project = Project::new(BEST);
        let best = project.write_table("in.parquet", &table).table("best");
        let (events, values) = (best.numbers::<u64>("event").unwrap(), best.numbers::<u64>("value").unwrap());
        let mut found: Vec<_> = events.iter().copied().zip(values.iter().copied()).collect();
        found.sort();
        assert!(found.into_iter().eq((0..ROWS / 7).map(|event| (FIRST_ID + event, 7 * event + 6))));
        Rng::new(1, 0).shuffle(&mut order);
    }
}

#[test]
fn one_number_in_two_runs_is_two_events() {
    let project = with_csv(
        "run,event,value\n1,5,1\n2,5,2\n1,5,3\n",
        "  best: {uses: select, in: data, with: {best: {lowest: value}}}",
    );
    assert_eq!(project.csv("best"), "run,event,value\n1,5,1\n2,5,2\n");
}

#[test]
fn one_id_in_two_files_is_never_one_event() {
    let project = Project::new(BEST);
    let table = Frame::new(2).with("event", vec![0i64, 1]).with("value", vec![1.0, 2.0]);
    project.write_table("a.parquet", &table).write_table("b.parquet", &table);
    assert_has(&project.refusal(""), "the event with event = 0 is in two files");
    project.edit(
        "  best: {uses: select, in: data",
        "  sorted: {uses: select, in: data, with: {sort: value}}\n  best: {uses: select, in: sorted",
    );
    assert_has(&project.refusal(""), "event: [file, event]");
    project.edit("'*.parquet'", "'*.parquet', index: true").edit("keep:", "event: [file, event], keep:");
    assert_eq!(project.table("best").rows(), 4);
}

#[test]
fn a_sample_takes_whole_events_whatever_their_order() {
    let project = Project::new(
        "stages:\n  data: {uses: read, with: {path: in.parquet}}\n  some: {uses: select, in: data, with: {sample: 0.25, sort: [event, x, y]}}",
    );
    let table = rows(0, 40_000);
    let forwards = project.write_table("in.parquet", &table).csv("some");
    let events = project.table("some").numbers::<i64>("event").unwrap().to_vec();
    assert!(events.chunks(4).all(|rows| rows == [rows[0]; 4]) && events.len().abs_diff(10_000) < 600);
    assert!(
        project.write_table("in.parquet", &table.take(&(0..40_000).rev().collect::<Vec<u32>>())).csv("some")
            == forwards
    );
}

#[test]
fn the_rows_that_an_outer_join_adds_belong_to_any_file() {
    let project = Project::new(
        "
stages:
  left: {uses: read, with: {path: l?.csv}}
  right: {uses: read, with: {path: r.csv}}
  both: {uses: join, in: {left: left, right: right}, with: {on: [event, p], how: outer}}
  sorted: {uses: select, in: both, with: {sort: event}}
  again: {uses: select, in: [sorted], with: {sort: -p}}
  counts: {uses: aggregate, in: both, with: {by: event, values: {n: count()}}}
  sorted_counts: {uses: aggregate, in: again, with: {by: event, values: {n: count()}}}
",
    );
    project.write("l1.csv", "event,p,x\n1,1,1\n").write("l2.csv", "event,p,x\n2,1,2\n");
    project.write("r.csv", "event,p,y\n1,1,5\n1,2,6\n2,2,7\n");
    assert_eq!([project.csv("counts"), project.csv("sorted_counts")], ["event,n\n1,2\n2,2\n"; 2]);
    assert_has(&project.write("l2.csv", "event,p,x\n1,3,2\n").refusal("counts"), "is in two files");
}
