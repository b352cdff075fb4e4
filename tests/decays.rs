//! Fitting whole decays. tests/peers/test_decays.py holds the fits' errors against truth.

use cutflow_table::Frame;

use crate::project::{Project, assert_has};

const RESOLUTION: &str = "resolution: {position: 0.01, angle: 0.001, momentum: 0.01}";

/// A fit of straight tracks, whose rows are `event,charge,x,y,z,px,py,pz`.
fn project(tracks: &str, settings: &str) -> Project {
    let project = Project::new(&format!(
        "stages:
  tracks: {{uses: read, with: {{path: tracks.csv}}}}
  fit:
    uses: fit_decay
    in: {{tracks: tracks}}
    with: {{field: [0, 0, 0], primary_vertex: [0, 0, 0], {RESOLUTION}, {settings}}}
"
    ));
    project.write("tracks.csv", format!("event,charge,x,y,z,px,py,pz\n{tracks}"));
    project
}

/// Tracks with these charges, all from (0, 0, 4).
fn star(charges: &[i32]) -> String {
    let track = |(i, charge): (i32, &i32)| format!("1,{charge},0,0,4,0.{},{},1\n", i + 1, 0.1 * f64::from(i * i - 4));
    (0..).zip(charges).map(track).collect()
}

fn cascades(lambdas: &str, xis: &str) -> Project {
    Project::new(&format!(
        "stages:
  source:
    uses: simulate_decays
    with: {{events: 60, prompt: 4, decays: [{{decay: Xi- -> (Lambda -> p+ pi-) pi-, per_event: 1}}]}}
  tracks: {{uses: select, in: source.tracks, with: {{}}}}
  lambdas:
    in: {{tracks: tracks, vertices: source.vertices}}
    {lambdas}
  xis:
    uses: fit_decay
    in: {{tracks: tracks, lambdas: lambdas, vertices: source.vertices}}
    with:
      products:
        lambda: {{from: lambdas, particle: Lambda, constrain_mass: true}}
        bachelor: {{particle: pi-, cuts: [ip_chi2 > 4]}}
      field: [0, 0, 2]
      max_dr: 0.5
      daughters: [particle*]
      {xis}
  labelled:
    uses: label
    in: {{table: xis, truth: source.particles}}
    with: {{decay: Xi- -> (Lambda -> p+ pi-) pi-, daughters: [particle_pos_lambda, particle_neg_lambda, particle_bachelor]}}
publish: {{xis.parquet: xis}}
"
    ))
}

const LAMBDA: &str = "field: [0, 0, 2], max_dr: 0.1, daughters: [particle], cuts: [1.1 < mass < 1.13]";

fn by_fit_decay(settings: &str) -> String {
    format!(
        "uses: fit_decay\n    with: {{products: {{pos: {{particle: p+}}, neg: {{particle: pi-}}}}, {LAMBDA}, {settings}}}"
    )
}

fn floats(frame: &Frame, column: &str) -> Vec<f64> {
    frame.floats(column).unwrap().into_owned()
}

fn flow(project: &Project) -> String {
    let flow = project.table("fit.cutflow");
    let step = |row| format!("{} {}", flow.column("cut").unwrap().get(row), flow.column("passed").unwrap().get(row));
    (0..flow.rows()).map(step).collect::<Vec<_>>().join(", ")
}

#[test]
fn identical_products_give_each_set_once_and_no_track_is_used_twice() {
    let sets = |products: &str, settings: &str| {
        let project =
            project(&star(&[1, -1, 1, 1]), &format!("products: {{{products}}}, keep: [u, v, w*], {settings}"));
        project.csv("fit").lines().skip(1).collect::<Vec<_>>().join(" ")
    };
    let charm = "u: {particle: pi+}, v: {particle: K-}, w: {particle: pi+}";
    assert_eq!(sets(charm, ""), "0,1,2 0,1,3 2,1,3");
    assert_eq!(sets(charm, "conjugate: true"), "0,1,2 0,1,3 2,1,3");
    let unlike = "u: {particle: K+}, v: {particle: K-}, w: {particle: pi+}";
    assert_eq!(sets(unlike, ""), "0,1,2 0,1,3 2,1,0 2,1,3 3,1,0 3,1,2");
    let wrong_sign = "u: {particle: pi+}, v: {particle: pi+}, w: {particle: pi-}";
    assert_eq!(sets(wrong_sign, "pairs: same_sign"), "0,2,3");

    let pairs = |products: &str, settings: &str| {
        project(&star(&[1, -1, 1]), &format!("products: {{{products}}}, conjugate: true, {settings}")).csv("fit")
    };
    let keep = "keep: [u, v, conjugated, charge]";
    let header = "u,v,conjugated,charge\n";
    let d0 = pairs("u: {particle: K-}, v: {particle: pi+}", keep);
    assert_eq!(d0, format!("{header}1,0,false,0.0\n1,2,false,0.0\n0,1,true,0.0\n2,1,true,0.0\n"));
    assert_eq!(pairs("u: {particle: pi+}, v: {particle: pi-}", keep), format!("{header}0,1,,0.0\n2,1,,0.0\n"));
    assert_eq!(pairs("u: {particle: K+}, v: {particle: pi+}", "keep: [u, v]"), "u,v\n0,2\n2,0\n");
    assert_eq!(pairs("u: {particle: pi+}, v: {particle: pi+}", "keep: [u, v]"), "u,v\n0,2\n");
}

#[test]
fn each_cut_is_applied_as_soon_as_it_can_be_decided() {
    let products =
        "products: {k: {particle: K-}, a: {particle: pi+, cuts: [dca > 0]}, c: {particle: pi+, cuts: [dca > 0]}}";
    let cuts = "cuts: {far: d > 3, pair: px_a + px_c > 0.45, kaon: px_k < 0.3}, prefit_cuts: {any: mass > 0}";
    let project = project(&star(&[1, -1, 1, 1, -1]), &format!("{products}, {cuts}, max_dr: 1"));
    assert_eq!(
        flow(&project),
        "combinations 6, usable_tracks 6, has_vertex 6, kaon 3, a: dca > 0 3, max_dr 3, closest_approach 3, pair 2, \
         prefit: any 2, has_errors 2, compatible 2, converged 2, far 2"
    );
}

#[test]
fn tracks_that_meet_at_the_primary_vertex_are_not_fitted() {
    // Three tracks meet at z = 4, and three at the origin. No track of one set comes near one of the other.
    let tracks = star(&[1, -1, 1]) + "1,1,0,0,0,1,0,0\n1,-1,0,0,0,0,1,0\n1,1,0,0,0,1,1,0\n";
    let pair = "products: {u: {particle: pi+}, v: {particle: K-}}";
    let three = "products: {u: {particle: pi+}, v: {particle: K-}, w: {particle: pi+}}";
    for (products, left) in [(pair, 2), (three, 1)] {
        let project = project(&tracks, &format!("{products}, max_dr: 0.01, min_flight: 3.9"));
        assert_has(&flow(&project), &format!("min_flight {left},"));
        assert!(floats(&project.table("fit"), "z").iter().all(|z| (z - 4.0).abs() < 1e-6));
        assert_has(&flow(project.edit("3.9", "4.1")), "min_flight 0,");
    }
}

#[test]
fn significances_include_the_primary_vertex_and_other_masses_follow_the_charge() {
    let products = "products: {he: {particle: He3}, pi: {particle: pi-}}, hypotheses: {lambda: {he: p+}}, extra: '*'";
    let project = project("1,1,0,0,4,0.3,0,0.4\n1,-1,0,0,4,-0.6,0,0.8\n", products);
    project.edit("primary_vertex: [0, 0, 0], ", "").edit("{tracks: tracks}", "{tracks: tracks, vertices: vertices}");
    project.edit("  fit:", "  vertices: {uses: read, with: {path: vertices.csv}}\n  fit:");
    project.edit("angle: 0.001, momentum: 0.01", "angle: 0, momentum: 0");
    project.write("vertices.csv", "event,x,y,z,cov_x_x,cov_y_y,cov_z_z\n1,0,0.1,0,0,0.0003,0.0004\n");
    // The helium has twice the momentum of its track. The vertex has the variances 1e-4 / 2 in y and 1e-4 / 0.72 in z.
    let (along, across) = (1e-4 / 0.72 + 4e-4, 0.5e-4 + 3e-4);
    let energy = |mass: f64, p: f64| (mass * mass + p * p).sqrt();
    let other = (energy(0.93827209, 0.5) + energy(0.13957039, 1.0)).powi(2) - 0.09 - 1.44;
    let found = project.table("fit");
    for (column, expected) in [
        ("charge", 1.0),
        ("px", 0.0),
        ("pz", 1.6),
        ("mass_lambda", other.sqrt()),
        ("decay_length", 4.0),
        ("decay_length_error", f64::sqrt(along)),
        ("d_chi2", 16.0 / along + 0.01 / across),
        ("ip_chi2", 0.01 / across),
        ("ip_chi2_pi", 0.01 / 4e-4 + 2.4 * 2.4 / (1e-4 + 0.36 * 4e-4)),
        ("d_xy", 0.1),
        ("d_xy_error", f64::sqrt(across)),
    ] {
        let value = floats(&found, column)[0];
        assert!((value - expected).abs() < 1e-6 * (1.0 + expected), "{column} is {value}, not {expected}");
    }
}

#[test]
fn a_cascade_is_labelled_whole_and_has_the_same_bits_everywhere() {
    let project = cascades(&by_fit_decay("conjugate: true"), "conjugate: true\n      constrain_pointing: true");
    let labelled = project.table("labelled");
    let (labels, masses) = (floats(&labelled, "label"), floats(&labelled, "mass"));
    let true_masses = Vec::from_iter(masses.iter().zip(&labels).filter(|pair| *pair.1 == 1.0).map(|pair| *pair.0));
    assert!(true_masses.len() > 40 && true_masses.len() < masses.len(), "{} of {}", true_masses.len(), masses.len());
    assert!(true_masses.iter().all(|mass| (mass - 1.32171).abs() < 0.01), "{true_masses:?}");
    for (conjugated, charge) in floats(&labelled, "conjugated").into_iter().zip(floats(&labelled, "charge")) {
        assert_eq!(charge, 2.0 * conjugated - 1.0);
    }
    project.assert_same_bits("");
}

#[test]
fn a_v0_goes_on_into_a_cascade_and_its_tracks_are_known_again_without_numbers() {
    let expected = cascades(&by_fit_decay(""), "").table("xis");
    let project = cascades(&format!("uses: fit_v0\n    with: {{decay: lambda, {LAMBDA}}}"), "");
    assert_has(&project.refusal(""), "`extra: [charge, tracks, cov_*]`");
    project.edit("decay: lambda,", "decay: lambda, extra: [charge, tracks, cov_*],");
    project.edit("source.tracks, with: {}", "source.tracks, with: {drop: [track]}");
    let found = project.table("xis");
    assert_eq!(floats(&found, "particle_bachelor"), floats(&expected, "particle_bachelor"));
    let pions = floats(&found, "particle_bachelor").into_iter().zip(floats(&found, "particle_neg_lambda"));
    assert!(found.rows() > 20 && pions.into_iter().all(|(bachelor, pion)| bachelor != pion));
    assert_has(&cascades(&by_fit_decay(""), "conjugate: true").refusal(""), "to tell Lambda from anti-Lambda");
}

#[test]
fn events_are_mixed_within_their_classes_to_a_depth() {
    let event = |event: i32| format!("{event},1,3,0,8,0.3,0,0.4\n") + &format!("{event},-1,-3,0,8,-0.3,0,0.4\n");
    let tracks = (0..7).map(event).collect::<String>() + "6,0,0,0,0,0,0,1\n";
    let settings = "products: {u: {particle: pi+}, v: {particle: pi-}}, pairs: mixed, daughters: [event]";
    let mix = "mix: {by: [event % 2, multiplicity], depth: 2}, keep: [event, event_v]";
    let project = project(&tracks, &format!("{settings}, {mix}"));
    assert_has(&project.cutflow("run").expect(0).stderr, "1 event(s) are mixed with none");
    assert_eq!(project.csv("fit").replace('\n', " "), "event,event_v 0,2 0,4 1,3 1,5 2,4 2,0 3,5 3,1 4,0 4,2 5,1 5,3 ");
}

#[test]
fn the_summary_says_when_many_fits_fail() {
    let project = project(&star(&[1, -1]), "products: {u: {particle: pi+}, v: {particle: pi-}}");
    project.edit("position: 0.01", "position: 0");
    assert_has(&project.cutflow("run").expect(0).stderr, "1 of 1 fits failed");
}

#[test]
fn mistakes_are_named() {
    let pair = "products: {u: {particle: pi+}, v: {particle: pi-}}";
    for (settings, message) in [
        ("products: {u: {particle: pi+}}".to_owned(), "2 to 6 products"),
        (pair.replace("pi-", "lamda"), "`Lambda`"),
        (pair.replace("pi-", "pi-, from: trakcs"), "`tracks`"),
        (pair.replace("pi-", "pi-, constrain_mass: true"), "holds tracks"),
        (pair.replace("pi-", "pi+, cuts: [px > 1]"), "need the same cuts"),
        (pair.replace("v:", "d:"), "`d` would name two results"),
        (format!("{pair}, hypotheses: {{k: {{w: K+}}}}"), "no product `w`"),
        (format!("{pair}, prefit_cuts: [chi2 < 3]"), "only after the fit"),
        (format!("{pair}, mix: {{depth: 2}}"), "needs `pairs: mixed`"),
    ] {
        assert_has(&project(&star(&[1, -1]), &settings).refusal(""), message);
    }
}
