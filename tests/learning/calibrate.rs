use super::{floats, gaussians, project};
use crate::project::{Project, assert_has};

fn calibrated(settings: &str) -> Project {
    let stages = format!(
        "
  fresh: {{uses: read, with: {{path: fresh.parquet}}}}
  model: {{uses: calibrate, in: {{table: rows, test: fresh}}, with: {{{settings}}}}}
  scored: {{uses: score, in: {{table: fresh, model: model}}, with: {{as: probability}}}}
  known: {{uses: select, in: scored, with: {{cuts: [x < 3], define: {{ratio: exp(1.6 * x - 1.28)}}}}}}
publish: {{model.json: model, summary.csv: model.summary, bins.csv: model.reliability, figure.svg: model.figure}}"
    );
    let project = project(&gaussians(20_000, 1), &stages);
    project.write_table("fresh.parquet", &gaussians(5000, 2));
    project
}

#[test]
fn a_falling_variable_with_a_long_tail_gets_bayes_probability_for_the_expected_yields() {
    for (expected, odds) in [("", 3.0 / 7.0), (", expected: {signal: 100, background: 2000}", 0.05)] {
        let project = calibrated(&format!("variable: exp(-3 * x){expected}"));
        let known = project.table("known");
        for (ratio, ours) in floats(&known, "ratio").into_iter().zip(floats(&known, "probability")) {
            let bayes = odds * ratio / (1.0 + odds * ratio);
            assert!((ours - bayes).abs() < 0.04, "{ours} for {bayes}");
        }
        assert!(floats(&project.table("model.summary"), "p_value")[0] > 0.001);
    }
}

#[test]
fn a_calibration_has_the_same_bits_everywhere() {
    calibrated("variable: 1 / (1 + exp(-x)), weight: 1 + noise").assert_same_bits("");
}

#[test]
fn a_calibration_that_cannot_hold_is_reported() {
    let project = calibrated("variable: x, label: abs(x) + noise / 3 > 1");
    project.edit("{table: rows, test: fresh}", "rows");
    assert_has(&project.cutflow("run").expect(0).stderr, "does not rise or fall steadily with `x`");
    assert_has(&calibrated("variable: sqrt(x)").refusal(""), "`sqrt(x)` is NaN, infinite or null");
    assert_has(&calibrated("variable: x, label: x > 99").refusal(""), "there are no signal rows");
}
