//! Finding V0 decays.

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use crate::project::{Project, assert_has, read_table, repository, test_data};

const PIPELINE: &str = "
stages:
  tracks: {uses: read, with: {path: tracks*.csv}}
  vertices: {uses: read, with: {path: vertices.csv}}
  v0:
    uses: fit_v0
    in: {tracks: tracks, vertices: vertices}
    with:
      decay: k0s
      field: [0, 0, 0]
      resolution: {position: 0.01, angle: 0.001, momentum: 0.01}
publish: {v0.parquet: v0, flow.csv: v0.cutflow}
";

/// Two straight tracks from (0, 0, 4), at slopes of 3 / 4 and -3 / 4, given after the decay and before it.
const DECAY: &str = "event,charge,x,y,z,px,py,pz\n7,1,3,0,8,0.3,0,0.4\n7,-1,0.75,0,3,-0.3,0,0.4\n";
const PION: f64 = 0.13957039;

fn project(tracks: &str, vertices: &str, settings: &str) -> Project {
    let project = Project::new(PIPELINE);
    let settings: String = settings.lines().map(|line| format!("\n      {}", line.trim())).collect();
    project.edit("decay: k0s", &format!("decay: k0s{settings}"));
    project.write("tracks.csv", tracks).write("vertices.csv", format!("event,x,y,z\n{vertices}"));
    project
}

#[track_caller]
fn assert_row(frame: &Frame, expected: &[(&str, f64)]) {
    assert_eq!(frame.rows(), 1);
    for (name, expected) in expected {
        let found = frame.floats(name).unwrap()[0];
        assert!((found - expected).abs() < 1e-8 * (1.0 + expected.abs()), "{name} is {found}, not {expected}");
    }
}

fn flow(project: &Project) -> String {
    let flow = project.table("v0.cutflow");
    let cell = |name, row| flow.column(name).unwrap().get(row);
    let step = |row| match cell("unknown", row).to_string().as_str() {
        "0" => format!("{} {}", cell("cut", row), cell("passed", row)),
        unknown => format!("{} {} ({unknown} unknown)", cell("cut", row), cell("passed", row)),
    };
    (0..flow.rows()).map(step).collect::<Vec<_>>().join(", ")
}

/// Tracks from the origin with some error, `count` in each of `events`, and the origin as each one's vertex.
fn prompt_tracks(events: i64, count: i64) -> (Frame, String) {
    let (mut rng, rows) = (Rng::new(1, 0), events * count);
    let mut tracks = Frame::new(rows as usize)
        .with("event", (0..rows).map(|row| row / count).collect::<Vec<_>>())
        .with("charge", (0..rows).map(|row| 1 - 2 * (row % 2)).collect::<Vec<_>>());
    for (name, size) in [("x", 0.02), ("y", 0.02), ("z", 0.02), ("px", 0.5), ("py", 0.5), ("pz", 1.0)] {
        tracks.set(name, (0..rows).map(|_| (size * rng.normal()) as f32).collect::<Vec<_>>());
    }
    (tracks, (0..events).map(|event| format!("{event},0,0,0\n")).collect())
}

fn large_project(tracks: &Frame, vertices: &str, settings: &str) -> Project {
    let project = project("", vertices, settings);
    project
        .edit("tracks*.csv", "tracks.parquet")
        .edit("[0, 0, 0]", "[0.3, 1.2, 0]")
        .write_table("tracks.parquet", tracks);
    project
}

#[test]
fn every_column_has_its_closed_form() {
    let found = project(DECAY, "7,0,1,0\n", "extra: '*'").table("v0");
    let (mass, d) = (2.0 * (0.09 + PION * PION).sqrt(), 17f64.sqrt());
    let names: Vec<&str> = found.schema().names().take(22).collect();
    assert_eq!(
        names.join(" "),
        "event pos neg x y z px py pz mass mass_error d b dr d_pair dca_pos dca_neg chi2_ndof cos_pointing ctau \
         alpha qt"
    );
    assert_row(&found, &[("event", 7.0), ("pos", 0.0), ("neg", 1.0), ("x", 0.0), ("y", 0.0), ("z", 4.0)]);
    assert_row(&found, &[("px", 0.0), ("py", 0.0), ("pz", 0.8), ("mass", mass), ("dr", 0.0), ("chi2_ndof", 0.0)]);
    assert_row(&found, &[("d", d), ("b", 1.0), ("d_pair", 6.0), ("dca_pos", 2.6), ("dca_neg", 2.6)]);
    assert_row(&found, &[("cos_pointing", 4.0 / d), ("ctau", mass * d / 0.8), ("alpha", 0.0), ("qt", 0.3)]);
    assert_row(&found, &[("fit_px_pos", 0.3), ("fit_px_neg", -0.3), ("fit_pz_neg", 0.4), ("primary_y", 1.0)]);
    // Each daughter's momentum changes the mass by 0.18 / m times its relative error, and its angle by 0.24 / m.
    let mass_error = (2.0 * (0.0018f64 * 0.0018 + 0.00024 * 0.00024)).sqrt() / mass;
    assert_row(&found, &[("mass_error", mass_error)]);
}

#[test]
fn other_units_give_the_same_decay_and_label_it() {
    let in_cm =
        project("event,charge,x,y,z,px,py,pz\n1,1,3,0.1,8,0.3,0,0.4\n1,-1,1,0,3,-0.3,0.1,0.4\n", "1,0,1,0\n", "");
    let in_mm = project(
        "event,charge,x,y,z,px,py,pz\n1,1,30,1,80,300,0,400\n1,-1,10,0,30,-300,100,400\n",
        "1,0,10,0\n",
        "units: {length: mm, momentum: MeV}",
    );
    in_cm.edit("[0, 0, 0]", "[1, 2, 0]");
    in_mm.edit("[0, 0, 0]", "[1, 2, 0]").edit("position: 0.01", "position: 0.1");
    let (cm, mm) = (in_cm.table("v0"), in_mm.table("v0"));
    for (name, factor) in
        [("x", 10.0), ("d_pair", 10.0), ("ctau", 10.0), ("mass", 1e3), ("mass_error", 1e3), ("chi2_ndof", 1.0)]
    {
        assert_row(&mm, &[(name, factor * cm.floats(name).unwrap()[0])]);
    }
    in_mm.edit(
        "publish: {",
        "  shape: {uses: histogram, in: v0, with: {column: mass}}\npublish: {mass.svg: shape.figure, ",
    );
    in_mm.run("");
    assert_has(&in_mm.read("results/pipeline/mass.svg"), "mass [MeV]");
}

#[test]
fn a_covariance_weights_the_fit() {
    // The tracks miss by 0.1 in y, and the negative one is known three times as badly there.
    let tracks = "event,charge,x,y,z,px,py,pz,cov_x_x,cov_y_y,cov_z_z,cov_px_px,cov_py_py,cov_pz_pz\n\
                  7,1,3,0,8,0.3,0,0.4,1,0.01,1,0,0,0\n7,-1,0.75,0.1,3,-0.3,0,0.4,1,0.09,1,0,0,0\n";
    let project = project(tracks, "7,0,0,0\n", "extra: y_error");
    assert_has(&project.cutflow("run").expect(0).stderr, "`resolution` is not used");
    assert_row(&project.table("v0"), &[("dr", 0.1), ("y", 0.01), ("chi2_ndof", 0.1), ("y_error", 0.009f64.sqrt())]);
    project.write("tracks.csv", tracks.replace("cov_z_z", "other"));
    assert_has(&project.refusal(""), "no column `cov_z_z`");
}

#[test]
fn the_cut_flow_counts_every_way_to_lose_a_pair() {
    let tracks = "event,track,charge,x,y,z,px,py,pz,pid,pdg\n\
                  1,10,1,3,0,8,0.3,0,0.4,0,211\n\
                  1,11,1,3,0,8,0.3,0,,0,0\n\
                  1,12,1,3,0,8,0.3,0,0.4,5,0\n\
                  1,13,1,3,0,8,0.3,0,0.4,,0\n\
                  1,14,1,0,0,0,0.3,0,0.4,0,0\n\
                  1,15,1,3,2,8,0.3,0,0.4,0,0\n\
                  1,16,1,0.75,0.01,3,-0.3,0,0.4,0,0\n\
                  1,17,1,3,0,8,0.3,0,0.4,0,\n\
                  1,18,0,3,0,8,0.3,0,0.4,0,0\n\
                  1,19,-2,0.75,0,3,-0.3,0,0.4,0,-211\n\
                  2,10,1,3,0,8,0.3,0,0.4,0,211\n\
                  2,11,-1,0.75,0,3,-0.3,0,0.4,0,-211\n";
    let settings = "positive: pid < 3\nmin_dca: 0.1\nmax_dr: 0.5\ndefine: {same: pdg_pos == -pdg_neg, z: 2 * z}\n\
                    cuts: {same: same, far: z > 7}\ndaughters: pdg\nkeep: [pos, neg, z, p?, pdg_*]\ndrop: [px, py, pz]";
    let project = project(tracks, "1,0,0,0\n3,0,0,0\n", settings);
    let said = project.cutflow("run").expect(0).stderr;
    assert_has(&said, "1 of 9 pairs are left out: a track has a value that is missing");
    assert_has(&said, "1 of 6 pairs are left out: their event has no primary vertex");
    assert_eq!(
        flow(&project),
        "pairs 9, usable_tracks 8, positive 6 (1 unknown), has_vertex 5, min_dca 4, closest_approach 4, max_dr 3, \
         not_parallel 2, has_errors 2, converged 2, same 1 (1 unknown), far 1"
    );
    let found = project.table("v0");
    assert_eq!(found.schema().names().collect::<Vec<_>>(), ["pos", "neg", "z", "pdg_pos", "pdg_neg"]);
    assert_row(&found, &[("pos", 10.0), ("neg", 19.0), ("z", 8.0), ("pdg_pos", 211.0), ("pdg_neg", -211.0)]);
}

#[test]
fn a_candidate_points_at_one_vertex_and_a_daughter_is_near_another() {
    let found = project(DECAY, "7,3,0.5,8\n7,0,0,-1\n7,0,0,5\n", "").table("v0");
    assert_row(&found, &[("d", 5.0), ("cos_pointing", 1.0), ("d_pair", 7.5), ("dca_pos", 0.5), ("dca_neg", 0.6)]);
}

#[test]
fn a_fixed_vertex_replaces_the_input() {
    let project = project(DECAY, "", "primary_vertex: [0, 0, 1]");
    assert_has(&project.refusal(""), "not both");
    assert_row(&project.edit(", vertices: vertices", "").table("v0"), &[("d", 3.0)]);
}

#[test]
fn no_candidates_give_an_empty_table_with_its_columns() {
    let project = project(DECAY, "7,0,0,0\n", "cuts: {never: d > 100}\ndaughters: charge");
    assert_has(&project.cutflow("run").expect(0).stderr, "no rows pass the cut `never`");
    let header = project.csv("v0");
    assert!(header.starts_with("event,pos,neg,x,") && header.ends_with(",qt,charge_pos,charge_neg\n"), "{header}");
}

#[test]
fn large_ids_stay_exact_and_runs_are_kept_apart() {
    let rows = |run, event| format!("{run},{event},1,3,0,8,0.3,0,0.4\n{run},{event},-1,0.75,0,3,-0.3,0,0.4\n");
    let ids = [(1, 9007199254740993u64), (1, 9007199254740992), (2, 9007199254740992)];
    let tracks: String = ids.iter().map(|&(run, event)| rows(run, event)).collect();
    let vertices: String = ids.iter().map(|(run, event)| format!("{run},{event},0,0,0\n")).collect();
    let project = project(&format!("run,event,charge,x,y,z,px,py,pz\n{tracks}"), "", "keep: [run, event]");
    project.write("vertices.csv", format!("run,event,x,y,z\n{vertices}"));
    assert_eq!(project.csv("v0"), "run,event\n1,9007199254740993\n1,9007199254740992\n2,9007199254740992\n");
}

#[test]
fn two_files_that_count_from_the_same_event_are_never_paired() {
    let project = project(DECAY, "7,0,0,0\n", "");
    project.write("tracks2.csv", DECAY);
    assert_has(&project.refusal(""), "event = 7 is in two files");
}

#[test]
fn mistakes_in_the_settings_are_named() {
    for (settings, message) in [
        ("cuts: [cos_pointng > 0]", "`cos_pointing`"),
        ("daughters: [chrge]", "`charge`"),
        ("extra: [x_eror]", "`x_error`"),
        ("drop: [ctua]", "`ctau`"),
        ("positive: mass > 1", "no column `mass`"),
        ("max_dr: -1", "more than zero"),
        ("beam: [0, 0, 0]", "not zero"),
        ("units: {length: inch}", "mm"),
        ("event: none", "needs an id"),
        ("hypotheses: {hypertriton: {pos: He3}}", "only `fit_decay`"),
    ] {
        assert_has(&project(DECAY, "7,0,0,0\n", settings).refusal(""), message);
    }
    let project = project(DECAY, "7,0,0,0\n", "");
    project.edit("resolution:", "# resolution:");
    assert_has(&project.refusal(""), "the tracks have no covariance");
}

#[test]
fn an_event_of_five_thousand_tracks_works_and_a_far_larger_one_is_refused() {
    let (tracks, vertices) = prompt_tracks(1, 5000);
    let project = large_project(&tracks, &vertices, "max_dr: 0.001\nkeep: [pos, neg]");
    assert_has(&flow(&project), "pairs 6250000,");
    let found = project.table("v0");
    let (pos, neg) = (found.numbers::<i64>("pos").unwrap(), found.numbers::<i64>("neg").unwrap());
    assert!(found.rows() > 100_000 && pos.iter().zip(neg.iter()).is_sorted_by(|a, b| a < b));

    project.write_table("tracks.parquet", &prompt_tracks(1, 20_002).0);
    assert_has(&project.refusal(""), "`event` = 0 has 100020001 pairs of tracks, and the limit is 100000000");
}

#[test]
fn cuts_inside_keep_what_a_select_afterwards_keeps() {
    let (tracks, vertices) = prompt_tracks(7000, 10);
    let cuts = "cuts: [d > 0.03, dr < 0.02, dca_pos > 0.02, mass_error < 0.005, d_pair > 0.02]";
    let inside = large_project(&tracks, &vertices, &format!("min_dca: [0.02, 0]\n{cuts}"));
    let after = large_project(&tracks, &vertices, "");
    after.edit("publish:", &format!("  selected: {{uses: select, in: v0, with: {{{cuts}}}}}\npublish:"));
    let rows = inside.csv("v0");
    assert!(rows.lines().count() > 1000 && rows == after.csv("selected"));
}

#[test]
fn candidates_have_the_same_bits_everywhere() {
    let (tracks, vertices) = prompt_tracks(300, 41);
    large_project(&tracks, &vertices, "extra: '*'").assert_same_bits("");
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn the_k0s_is_in_real_collisions_unless_the_field_is_flipped() {
    let project = Project::new(&std::fs::read_to_string(repository("pipelines/k0s.yaml")).unwrap());
    for name in ["tracks", "vertices"] {
        let file = test_data(&format!("cms-tracks/{name}.parquet"));
        project.edit(&format!("data/{name}.parquet"), &serde_json::to_string(&file).unwrap());
    }
    let near_the_peak = || {
        let selected = read_table(&project.path("results/pipeline/k0s.parquet"));
        selected.floats("mass").unwrap().iter().filter(|&&mass| (mass - 0.497611).abs() < 0.015).count()
    };
    project.run("");
    // A separate calculation by plain closest approach gives 497.9 MeV, 4.9 MeV and 149, with 165 rows near the peak.
    let peak = project.table("peak");
    let [mean, sigma, signal] = ["mean", "sigma", "signal"].map(|name| peak.floats(name).unwrap()[0]);
    assert!(
        (mean - 0.4979).abs() < 0.001 && sigma < 0.006 && (130.0..180.0).contains(&signal),
        "{mean} {sigma} {signal}"
    );
    assert_has(&project.csv("candidates.cutflow"), "pairs,2224926,");
    assert_has(&project.read("results/pipeline/report.html"), "The fit finds 1");
    assert!(near_the_peak() > 150);

    project.run("-S field=[0,0,-3.8]");
    assert!(near_the_peak() < 35, "{}", near_the_peak());
}
