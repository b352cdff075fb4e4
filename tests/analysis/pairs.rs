//! Same-sign, rotated and mixed-event pairs.

use std::fs;

use super::{assert_within, floats};
use crate::project::{Project, assert_has, test_data};

fn project(tracks: &str, settings: &str) -> Project {
    let project = Project::new(&format!(
        "stages:
  tracks: {{uses: read, with: {{path: tracks}}}}
  vertices: {{uses: read, with: {{path: vertices}}}}
  v0:
    uses: fit_v0
    in: {{tracks: tracks, vertices: vertices}}
    with: {{decay: k0s, resolution: {{position: 0.01, angle: 0.001, momentum: 0.01}}, {settings}}}
  peak: {{uses: fit_mass, in: v0, with: {{column: mass, range: [0.42, 0.58], fix: {{mean: 0.4976, sigma: 0.005}}}}}}"
    ));
    project.write("tracks", format!("event,charge,x,y,z,px,py,pz\n{tracks}"));
    project.write("vertices", "event,x,y,z\n1,1,0,0\n2,0,5,-2\n");
    project
}

#[test]
fn same_sign_tracks_are_paired_once_and_never_with_themselves() {
    let track = |(i, charge)| format!("1,{charge},0,0,5,0.{i},0.{},1\n", 9 - i);
    let tracks: String = (1..).zip([1, -1, 1, 1, -1]).map(track).collect();
    let pairs = |settings: &str| {
        let project = project(&tracks, &format!("field: [0, 0, 0], pairs: same_sign, {settings}"));
        let v0 = project.table("v0");
        assert_eq!(floats(&project.table("v0.cutflow"), "passed").pop(), Some(v0.rows() as f64));
        let mut pairs: Vec<_> = floats(&v0, "pos")
            .into_iter()
            .zip(floats(&v0, "neg"))
            .map(|(a, b)| (a.min(b) as u8, a.max(b) as u8))
            .collect();
        pairs.sort();
        (pairs, floats(&project.table("v0.cutflow"), "passed")[0])
    };
    assert_eq!(pairs(""), (vec![(0, 2), (0, 3), (1, 4), (2, 3)], 4.0));
    assert_eq!(pairs("positive: px > 0.35").0, [(0, 3), (1, 4), (2, 3)]);
}

#[test]
fn a_rotated_track_is_turned_about_its_vertex_and_keeps_its_distance_in_any_allowed_field() {
    // Turned about x = 1, the second track meets the first at (1, 0, 4) + (0.5, 0, 0).
    let tracks = "1,1,4.5,0,8,0.3,0,0.4\n1,-1,3.5,0,8,0.3,0,0.4\n";
    let v0 = project(tracks, "field: [0, 0, 0], pairs: rotated").table("v0");
    for (column, value) in [("x", 1.5), ("z", 4.0), ("px", 0.0), ("pz", 0.8)] {
        assert_within(&v0, column, value, 1e-6);
    }
    // These two leave one point, and after the turn they still pass close to each other.
    let tracks = "1,1,1.05,0,4,0.3,0,0.4\n1,-1,1.05,0,4,-0.1,0.2,0.4\n";
    for field in ["[0, 0, 2]", "[0, 2, 0]"] {
        let [real, turned] = ["opposite", "rotated"]
            .map(|pairs| project(tracks, &format!("field: {field}, pairs: {pairs}")).table("v0"));
        assert_within(&turned, "dca_neg", floats(&real, "dca_neg")[0], 1e-6);
    }
    assert_has(&project(tracks, "field: [0, 1, 1], pairs: rotated").refusal(""), "along the beam or across it");
}

#[test]
fn a_rotated_track_takes_its_covariance_with_it() {
    let header =
        "event,charge,x,y,z,px,py,pz,cov_x_x,cov_y_y,cov_z_z,cov_px_px,cov_py_py,cov_pz_pz,cov_y_z,cov_y_py,cov_x_pz";
    let fitted = |negative: &str, pairs: &str| {
        let project = project("", &format!("field: [0, 0, 2], extra: '*', pairs: {pairs}"));
        let positive = "1,1,4.5,0.2,8,0.3,0.1,0.4,0.01,0.02,0.03,1e-5,2e-5,3e-5,0,0,0";
        project.write("tracks", format!("{header}\n{positive}\n1,-1,{negative}\n")).table("v0")
    };
    // Half a turn about z reverses x, y, px and py, and so each covariance of one of them with z or pz.
    let variances = "0.04,0.01,0.09,4e-5,1e-5,9e-5";
    let turned = fitted(&format!("3.5,0.1,8,0.3,0.2,0.4,{variances},0.02,2e-4,1e-3"), "rotated");
    let by_hand = fitted(&format!("-1.5,-0.1,8,-0.3,-0.2,0.4,{variances},-0.02,2e-4,-1e-3"), "opposite");
    let left_as_it_was = fitted(&format!("-1.5,-0.1,8,-0.3,-0.2,0.4,{variances},0.02,2e-4,1e-3"), "opposite");
    for column in ["y", "z", "y_error", "mass_error", "chi2_ndof"] {
        let [expected, wrong] = [&by_hand, &left_as_it_was].map(|v0| floats(v0, column)[0]);
        assert_within(&turned, column, expected, 1e-3 * (wrong - expected).abs());
    }
}

#[test]
fn a_mixed_track_comes_from_another_event_and_moves_with_its_vertex() {
    let tracks = "1,1,4,0,8,0.3,0,0.4\n2,-1,-3,5,6,-0.3,0,0.4\n";
    let v0 = project(tracks, "field: [0, 0, 0], pairs: mixed, daughters: [event]").table("v0");
    assert_eq!(v0.rows(), 1);
    for (column, value) in [("event", 1.0), ("event_neg", 2.0), ("x", 1.0), ("y", 0.0), ("z", 4.0), ("b", 0.0)] {
        assert_within(&v0, column, value, 1e-6);
    }
}

#[test]
fn mixed_partners_depend_neither_on_the_division_into_files_nor_on_other_runs() {
    let project = Project::new(
        "params: {files: [all.csv]}
stages:
  tracks: {uses: read, with: {path: $params.files}}
  v0:
    uses: fit_v0
    in: tracks
    with: {decay: k0s, field: [0, 0, 0], primary_vertex: [0, 0, 0], pairs: mixed, daughters: [event],
           resolution: {position: 0.01, angle: 0.001, momentum: 0.01}}
  partners: {uses: select, in: v0, with: {cuts: [run == 7], sort: [event], keep: [event, event_neg]}}",
    );
    for (file, run, events) in [("all", 7, 0..901), ("early", 7, 0..333), ("late", 7, 333..901), ("other", 6, 0..51)] {
        let mut text = "run,event,charge,x,y,z,px,py,pz\n".to_owned();
        for event in events {
            text += &format!("{run},{event},1,3,0,8,0.3,0,0.4\n{run},{event},-1,-3,0,8,-0.3,0,0.4\n");
            text += &format!("{run},{event},0,0,0,8,0,0,0.4\n").repeat(event % 3);
        }
        project.write(&format!("{file}.csv"), text);
    }
    let partners = project.table("partners");
    let events = floats(&partners, "event");
    let donors = floats(&partners, "event_neg");
    assert_eq!(events, (0..901).map(f64::from).collect::<Vec<_>>());
    assert!(events.iter().zip(&donors).all(|(event, donor)| event != donor));
    let of_like_size = events.iter().zip(&donors).filter(|&(event, donor)| event % 3.0 == donor % 3.0).count();
    assert!(of_like_size > 860, "{of_like_size}");
    for files in ["[early.csv,late.csv]", "[late.csv,other.csv,early.csv]"] {
        assert_eq!(floats(&project.table(&format!("partners -S files={files}")), "event_neg"), donors);
    }
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn background_pairs_of_cms_tracks_have_no_peak() {
    for (pairs, decays) in [("opposite", 190.0), ("same_sign", 0.0), ("rotated", 0.0), ("mixed", 0.0)] {
        let project = project(
            "",
            &format!("field: [0, 0, 3.8], max_dr: 0.2, cuts: [d > 0.3, cos_pointing > 0.9], pairs: {pairs}"),
        );
        for table in ["tracks", "vertices"] {
            project.write(table, fs::read(test_data(&format!("cms-tracks/{table}.parquet"))).unwrap());
        }
        let peak = project.table("peak");
        assert!(floats(&peak, "entries")[0] > 20.0, "{pairs}");
        assert_within(&peak, "signal", decays, 3.0 * floats(&peak, "signal_error")[0]);
    }
}
