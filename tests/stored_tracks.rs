//! `convert_tracks` in a pipeline. tests/peers/test_tracks.py holds its numbers against the experiments' definitions.

use cutflow_table::{Column, Frame, PART_ROWS};

use crate::project::{Project, assert_has, test_data};

const PIPELINE: &str = "stages:
  stored: {uses: read, with: {path: in.parquet}}
  tracks: {uses: convert_tracks, in: stored, with: {form: perigee, units: {length: mm}}}
publish: {tracks.parquet: tracks}
";

/// Events with so many tracks each. A track's `z0` is its position among all.
fn perigees(prefix: &str, counts: &[usize]) -> Frame {
    let mut offsets = vec![0];
    for count in counts {
        offsets.push(offsets[offsets.len() - 1] + count);
    }
    let list = |value: &dyn Fn(f64) -> f64| {
        Column::from_lists(&offsets, Vec::from_iter((0..offsets[counts.len()]).map(|track| value(track as f64))))
    };
    let mut frame = Frame::new(counts.len()).with("event", Vec::from_iter(0..counts.len() as i64));
    frame.set(format!("{prefix}z0"), list(&|track| track));
    for name in ["d0", "phi", "theta", "qOverP", "sigma_d0", "sigma_z0", "sigma_phi", "sigma_theta", "sigma_qOverP"] {
        frame.set(format!("{prefix}{name}"), list(&|track| 0.1 + (0.37 * track).fract()));
    }
    frame
}

#[test]
fn events_with_more_tracks_than_a_part_keep_their_own() {
    let counts = [3, PART_ROWS - 3, 0, 5, 1];
    let project = Project::new(PIPELINE);
    project.write_table("in.parquet", &perigees("trk_", &counts));
    assert_has(&project.cutflow("run").expect(0).stderr, "errors but no correlations");
    let table = project.table("tracks");
    let events = (0..).zip(counts).flat_map(|(event, count)| vec![event; count]);
    assert!(table.numbers::<i64>("event").unwrap().iter().copied().eq(events));
    assert!(
        table.numbers::<i64>("track").unwrap().iter().copied().eq(counts.iter().flat_map(|&count| 0..count as i64))
    );
    assert!(table.floats("z").unwrap().iter().copied().eq((0..table.rows()).map(|track| track as f64)));
}

#[test]
fn it_gives_the_same_bits_and_depends_only_on_the_lists_that_it_keeps() {
    let project = Project::new(&PIPELINE.replace("form:", "keep: d0, form:"));
    let with_hits =
        |hits: i32| perigees("trk_", &[2000]).with("trk_hits", Column::from_lists(&[0, 2000], vec![hits; 2000]));
    project.write_table("in.parquet", &with_hits(1)).assert_same_bits("");
    let decoded = project.traced("run").spans("decode");
    assert!(decoded.contains("trk_theta") && !decoded.contains("trk_hits"), "{decoded}");
    assert_eq!(project.edit("{length: mm}", "{momentum: GeV, length: mm}").run(""), [""; 0]);
    assert_eq!(project.edit("form:", "reference: [0, 0, 1], form:").run(""), ["tracks"]);
}

#[test]
fn a_track_with_no_curvature_has_no_charge_and_is_counted() {
    let project = Project::new(PIPELINE);
    project.write_table("in.parquet", &perigees("", &[2]).with("qOverP", Column::from_lists(&[0, 2], vec![0.0, -1.0])));
    assert_has(&project.cutflow("run").expect(0).stderr, "1 track(s) have no charge");
    assert_eq!(project.table("tracks").column("charge").unwrap().valid(), Some(vec![false, true]));
}

#[test]
fn what_cannot_be_told_is_asked_for() {
    let refusal = |table: &Frame, from: &str, to: &str| {
        Project::new(&PIPELINE.replace(from, to)).write_table("in.parquet", table).refusal("")
    };
    let plain = perigees("", &[2]);
    assert_has(&refusal(&plain, ", units: {length: mm}", ""), "the perigees' units are not known");
    assert_has(&refusal(&plain, "perigee", "lcio"), "the form `lcio` needs `omega`");
    assert_has(&refusal(&plain, "form:", "columns: {q_over_pp: 1}, form:"), "q_over_p");
    assert_has(&refusal(&plain, "in.parquet", "in.parquet, exclude: sigma_z0"), "neither `cov_z0_z0` nor `sigma_z0`");
    assert_has(&refusal(&perigees("aAuxDyn.", &[2]), "", ""), "Read `EventInfoAuxDyn.beamPosX` too");
    let without_id = plain.select(plain.schema().names().skip(1)).unwrap();
    assert_has(&refusal(&without_id, "", ""), "`index: true`");

    let mut two = perigees("a_", &[2]);
    for (field, column) in perigees("b.", &[3]).columns() {
        two.set(&field.name, column.clone());
    }
    assert_has(&refusal(&two, "", ""), "Choose with `collection`: `a`, `b`");
    let mixed = "collection: a, columns: {d0: '`b.d0`'}, form:";
    assert_has(&refusal(&two, "form:", mixed), "has 3 items in an event where `a_phi` has 2");
}

#[test]
fn a_fit_names_the_stage_that_its_tracks_need() {
    let fit =
        "  v0s: {uses: fit_v0, in: {tracks: stored}, with: {decay: k0s, field: [0, 0, 2], primary_vertex: [0, 0, 0]}}";
    let project = Project::new(&PIPELINE.replace("publish: {tracks.parquet: tracks}", fit));
    let said = project.write_table("in.parquet", &perigees("trk_", &[2])).refusal("v0s");
    assert_has(&said, "`uses: convert_tracks`, with `{form: perigee, collection: \"trk\", units:");
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn a_first_pipeline_converts_the_tracks_of_an_edm4hep_file() {
    let project = Project::new("");
    std::fs::remove_file(project.path("pipeline.yaml")).unwrap();
    let file = test_data("lhc/p8_ee_WW_ecm240_edm4hep.root");
    assert_has(&project.cutflow(&format!("init --from {}", file.display())).expect(0).stderr, "the form `lcio`");
    assert_eq!(project.table("tracks").rows(), 287);
}
