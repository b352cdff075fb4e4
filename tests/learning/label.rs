use std::collections::BTreeSet;

use cutflow_table::Column;

use super::*;
use crate::project::assert_has;

fn ids(frame: &Frame) -> BTreeSet<(u64, u64)> {
    let [runs, events] = ["run", "event"].map(|name| frame.numbers::<u64>(name).unwrap().into_owned());
    runs.into_iter().zip(events).collect()
}

#[test]
fn an_event_stays_on_one_side_whatever_the_order_of_the_rows() {
    // The event numbers are neighbours above 2^53, and both runs have the same ones.
    let rows = gaussians(3000, 1)
        .with("event", (0..3000).map(|row| (1u64 << 60) + row % 500).collect::<Vec<_>>())
        .with("run", (0..3000u64).map(|row| row / 1500).collect::<Vec<_>>());
    let project = project(&rows, "\n  split: {uses: label, in: rows, with: {signal: x > 1, test_fraction: 0.4}}");
    let (train, test) = (ids(&project.table("split.train")), ids(&project.table("split.test")));
    assert!(train.is_disjoint(&test) && train.len() + test.len() == 1000 && (350..450).contains(&test.len()));
    assert!(test.iter().any(|&(run, event)| train.contains(&(1 - run, event))));

    let mut order: Vec<u32> = (0..3000).collect();
    Rng::new(1, 0).shuffle(&mut order);
    project.write_table("rows.parquet", &rows.take(&order));
    assert_eq!(ids(&project.table("split.test")), test);
    project.edit("0.4", "0.4, seed: 1");
    assert_ne!(ids(&project.table("split.test")), test);
}

#[test]
fn sidebands_leave_out_the_rows_of_neither_class() {
    let rows = Frame::new(4).with("mass", vec![1.0, 2.0, 3.0, f64::NAN]);
    let project =
        project(&rows, "\n  marked: {uses: label, in: rows, with: {signal: mass < 1.5, background: mass > 2.5}}");
    assert_has(&project.refusal(""), "event: none");
    project.edit("2.5", "2.5, event: none");
    assert_eq!(project.csv("marked"), "mass,label\n1.0,true\n3.0,false\n");
    project.edit("2.5", "0.5");
    assert_has(&project.refusal(""), "both `signal` and `background`");
}

#[test]
fn two_tables_are_stacked_on_the_columns_that_they_share() {
    let simulated =
        Frame::new(2).with("event", vec![0i32, 1]).with("pdg", vec![310i32; 2]).with("x", vec![1.5f32, 2.5]);
    let project = project(
        &simulated,
        "
  data: {uses: read, with: {path: data.csv}}
  both: {uses: label, in: {signal: rows, background: data}}",
    );
    project.write("data.csv", "x,event\n0.25,7\n");
    assert_eq!(project.csv("both"), "event,x,label\n0,1.5,true\n1,2.5,true\n7,0.25,false\n");
    assert_eq!(project.table("both.train").rows() + project.table("both.test").rows(), 3);
    project.edit("{signal: rows, background: data}", "rows");
    assert_has(&project.refusal(""), "say what is true in one of these ways");
}

const BY_TRUTH: &str = "
  truth: {uses: read, with: {path: truth.csv}}
  matched: {uses: label, in: {table: rows, truth: truth}, with: {SETTINGS}}";

#[test]
fn a_decay_is_true_if_its_distinct_daughters_share_a_parent_of_the_species() {
    let rows = Frame::new(7)
        .with("event", vec![1i64, 1, 1, 1, 1, 2, 3])
        .with("particle_pos", vec![1i64, 4, 1, 1, -1, 1, 1])
        .with("particle_neg", vec![2i64, 5, 5, 1, -1, 2, 2]);
    let project = project(&rows, &BY_TRUTH.replace("SETTINGS", "pdg: 3122"));
    let truth =
        "3,2,-211,9\n3,1,2212,9\n3,9,3122,-1\n1,0,3122,-1\n1,1,2212,0\n1,2,-211,0\n1,3,310,-1\n1,4,211,3\n1,5,-211,3\n";
    project.write("truth.csv", format!("event,particle,pdg,parent\n{truth}"));
    let matched = project.table("matched");
    assert_near(&matched, "particle", &[0.0, -1.0, -1.0, -1.0, -1.0, -1.0, 9.0]);
    assert_near(&matched, "label", &[1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    project.edit("pdg: 3122", "pdg: [310, 3122]");
    assert_eq!(floats(&project.table("matched"), "particle")[1], 3.0);
}

#[test]
fn a_track_is_true_if_one_particle_made_enough_of_every_segment() {
    // Hits 0 to 19 are particle 5's, 20 to 29 are particle 6's, and the rest are spillover.
    let truth: String = (0..40).rev().map(|hit| format!("0,{hit},{}\n", [5, 5, 6, -2][hit / 10])).collect();
    let tracks: [(&[u32], &[u32], f64); 6] = [
        (&[20, 30, 99, 0, 1, 2, 3, 4, 5, 6], &[10, 11, 12], 5.0),
        (&[0, 1, 2, 3, 4, 5, 20, 21, 22, 23], &[10, 11, 12], -1.0),
        (&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], &[20, 21], -1.0),
        (&[], &[20, 21, 22], 6.0),
        (&[30, 31, 32], &[33, 34], -1.0),
        (&[], &[], -1.0),
    ];
    let lists = |rows: [&[u32]; 6]| {
        let offsets: Vec<usize> = (0..=6).map(|row| rows[..row].concat().len()).collect();
        Column::from_lists(&offsets, rows.concat())
    };
    let rows = Frame::new(6)
        .with("event", vec![0u32; 6])
        .with("front", lists(tracks.map(|track| track.0)))
        .with("back", lists(tracks.map(|track| track.1)));
    let project = project(&rows, &BY_TRUTH.replace("SETTINGS", "segments: [front, back]"));
    project.write("truth.csv", format!("event,hit,particle\n{truth}"));
    assert_near(&project.table("matched"), "particle", &tracks.map(|track| track.2));
}
