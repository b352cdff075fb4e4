//! The templates of a whole analysis.

use std::fs;

use super::floats;
use crate::project::{Project, assert_has, repository, test_data};

fn template(name: &str) -> Project {
    Project::new(&fs::read_to_string(repository(&format!("pipelines/{name}.yaml"))).unwrap())
}

#[test]
fn the_spectrum_comes_back_and_an_empty_bin_stops_no_other() {
    let project = template("spectrum");
    project.cutflow("check").expect(0);
    let before = floats(&project.table("point@*"), "lambdas");
    project.edit("0.8, 1.1]", "0.8, 1.1, 9, 10]");
    assert_has(&project.cutflow("run").expect(0).stderr, "every row will be scored 0.5");
    let after = floats(&project.table("point@*"), "lambdas");
    assert_eq!(after[..5], before);
    assert!(after[6].is_nan());
    assert_has(&project.csv("spectrum"), "converged");
}

#[test]
fn a_corrected_spectrum_from_root_files_is_the_one_that_was_generated() {
    let project = Project::new("");
    project.cutflow("init corrected -o corrected.yaml").expect(0);
    project.cutflow("run corrected/example.yaml").expect(0);
    project.cutflow("run corrected.yaml").expect(0);
    project.write(
        "pipeline.yaml",
        "stages:
  spectrum: {uses: read, with: {path: results/corrected/spectrum.root, histogram: spectrum}}
  truth: {uses: read, with: {path: corrected/results/example/truth.csv}}",
    );
    let spectrum = project.table("spectrum");
    let [low, high, found, errors] = ["low", "high", "count", "count_error"].map(|name| floats(&spectrum, name));
    let generated = floats(&project.table("truth"), "count");
    assert_eq!(low, [0.2, 0.35, 0.5, 0.65, 0.8]);
    for bin in 0..low.len() {
        let expected = generated[bin] / 1e5 / (high[bin] - low[bin]);
        assert!((found[bin] - expected).abs() < 3.0 * errors[bin], "{found:?} in bin {bin}, against {expected}");
        assert!(errors[bin] < 0.2 * expected);
    }
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn a_classifier_from_cms_data_alone_sharpens_the_peak() {
    let project = template("k0s_classifier");
    for table in ["tracks", "vertices"] {
        project.write(
            &format!("data/{table}.parquet"),
            fs::read(test_data(&format!("cms-tracks/{table}.parquet"))).unwrap(),
        );
    }
    let said = project.cutflow("check").expect(0).stderr;
    // The classifier leaves too little background to measure its slope, and the fit rightly says so.
    let is_of_the_slope = |line: &str| line.contains("selection=classifier: held") && line.contains("`c1`");
    assert!(said.lines().filter(|line| line.contains("warning")).all(is_of_the_slope), "{said}");
    let comparison = project.table("comparison");
    let [loose, cuts, classifier] = floats(&comparison, "significance")[..] else {
        panic!("three selections are compared")
    };
    assert!(classifier > loose + 1.5 && classifier > cuts - 1.0, "{loose}, {cuts}, {classifier}");
    // Tighter selections lose signal, so neither may find more than the loose one, within its error.
    let (signal, errors) = (floats(&comparison, "signal"), floats(&comparison, "signal_error"));
    assert!(signal[1].max(signal[2]) < signal[0] + errors[0], "{signal:?}");
}
