//! The pipelines and references of release 0.1.0 still work. The folder 0.1.0 is that release's pipelines/, and is never
//! edited. Its model files are in ../learning/version_1, and its script runs in ../peers/test_promises.py.

use cutflow_table::read::read_text_frame;

use crate::project::{Project, read_table, repository, test_data};

fn released() -> Project {
    let project = Project::new("");
    for (name, bytes) in project.files(repository("tests/promises/0.1.0").to_str().unwrap()) {
        project.write(&name.to_string_lossy(), bytes);
    }
    project
}

/// Puts a real file where the pipelines look by default.
fn provide(project: &Project, name: &str, real: &str) {
    project.write(&format!("data/{name}"), std::fs::read(test_data(real)).unwrap());
}

/// The enforced checks that fail.
fn failed_checks(project: &Project, pipeline: &str) -> Vec<String> {
    let outcome = project.cutflow(&format!("check {pipeline} --json"));
    let report = outcome.json();
    let checks = report["checks"].as_array().unwrap();
    assert!(!checks.is_empty(), "{}", outcome.stderr);
    let failed = checks.iter().filter(|check| check["enforced"] == true && check["passed"] == false);
    failed.map(|check| check["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_simulated_templates_pass_their_checks() {
    let project = released();
    for pipeline in ["combined", "spectrum", "variations"] {
        project.cutflow(&format!("check {pipeline}.yaml")).expect(0);
    }
}

#[test]
fn justice_agrees_with_its_references() {
    released().cutflow("check justice1996.yaml").expect(0);
}

/// The changelog says that these two curves have moved, and gives the step.
#[test]
fn needham_agrees_with_its_references_but_for_the_last_digits_of_two_curves() {
    let project = released();
    assert_eq!(failed_checks(&project, "needham2008.yaml"), ["figure_1", "figure_2"]);
    project.cutflow("check needham2008.yaml --update").expect(0);
    for (curve, parameters) in [("figure_1", ["floor", "slope", "offset"]), ("figure_2", ["norm", "u1", "u2"])] {
        let name = format!("needham2008/reference/{curve}.csv");
        let old = read_text_frame(&repository("tests/promises/0.1.0").join(&name), &Default::default()).unwrap();
        let new = read_text_frame(&project.path(&name), &Default::default()).unwrap();
        for parameter in parameters {
            let ratio = new.floats(parameter).unwrap()[0] / old.floats(parameter).unwrap()[0];
            assert!((ratio - 1.0).abs() < 1e-8, "{parameter}: {ratio}");
        }
    }
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn the_templates_for_tracks_pass_their_checks() {
    let project = released();
    provide(&project, "tracks.parquet", "cms-tracks/tracks.parquet");
    provide(&project, "vertices.parquet", "cms-tracks/vertices.parquet");
    project.cutflow("check k0s.yaml").expect(0);
    project.cutflow("check k0s_classifier.yaml").expect(0);
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn the_templates_for_ntuples_give_what_other_programs_give() {
    let project = released();
    provide(&project, "muons.root", "root-files/Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root");
    provide(&project, "l1.root", "cms-l1-tracks/TTbar_PU200_D49_20.root");
    provide(&project, "v0s.parquet", "alice-v0s/v0s.parquet");
    let published =
        |name: &str| read_text_frame(&project.path(&format!("results/{name}")), &Default::default()).unwrap();

    // awkward finds 415 pairs.
    project.run("dimuon.yaml -S path=data/muons.root");
    project.cutflow("show dimuon.yaml pairs -S path=data/muons.root -o pairs.parquet").expect(0);
    assert_eq!(read_table(&project.path("pairs.parquet")).rows(), 415);

    // scikit-learn gives 0.911 for chi2/ndof.
    project.run("l1_ghosts.yaml -S path=data/l1.root");
    assert!((published("l1_ghosts/methods.csv").floats("auc").unwrap()[0] - 0.911).abs() < 0.001);

    // iminuit gives 497.87 ± 0.16 MeV.
    let columns = "-S mass=mass_k0s -S signal=true_pdg==310 -S features=[fV0radius,fV0CosPA,fChi2V0]";
    project.run(&format!("ntuple.yaml -S path=data/v0s.parquet {columns}"));
    assert!((published("ntuple/peak.csv").floats("mean").unwrap()[0] - 0.49787).abs() < 0.0003);
}
