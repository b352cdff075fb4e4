//! Trees learn from missing values, however those are spelt.

use cutflow_table::{Column, Frame};

use super::{floats, gaussians, project};
use crate::project::{Project, assert_has};

/// `noise` tells nothing but by its gaps, which are in two thirds of the signal and in no background.
fn gapped(seed: u64, spell: fn(Vec<f64>, &[bool]) -> Column) -> Frame {
    let rows = gaussians(2400, seed);
    let valid: Vec<bool> =
        floats(&rows, "label").iter().enumerate().map(|(row, &label)| label == 0.0 || row % 3 == 0).collect();
    let noise = floats(&rows, "noise");
    rows.with("noise", spell(noise, &valid))
}

fn replaced(values: Vec<f64>, valid: &[bool], marker: f64) -> Column {
    Vec::from_iter(values.into_iter().zip(valid).map(|(value, &valid)| if valid { value } else { marker })).into()
}

fn chain(spell: fn(Vec<f64>, &[bool]) -> Column, settings: &str) -> Project {
    let stages = format!(
        "
  fresh: {{uses: read, with: {{path: fresh.parquet}}}}
  model: {{uses: train, in: rows, with: {{features: [y, noise, abs(noise)], trees: 30, {settings}}}}}
  scored: {{uses: score, in: {{table: fresh, model: model}}}}
publish: {{scored.csv: scored, review.svg: model.figure}}"
    );
    let project = project(&gapped(1, spell), &stages);
    project.write_table("fresh.parquet", &gapped(2, spell));
    project
}

#[test]
fn nan_null_and_a_named_sentinel_give_the_same_scores_and_the_same_review() {
    let with_nan = chain(|values, valid| replaced(values, valid, f64::NAN), "");
    assert_has(&with_nan.cutflow("run").expect(0).stderr, "`noise` is NaN or null in");
    let scored = with_nan.table("scored");
    let scores = floats(&scored, "score");
    for (noise, score) in floats(&scored, "noise").into_iter().zip(&scores) {
        assert!(!noise.is_nan() || *score > 0.75, "{score}");
    }
    let others = [
        chain(|values, valid| Column::from(values).with_valid(valid), "missing: .nan"),
        chain(|values, valid| replaced(values, valid, (-999.9f32).into()), "missing: -999.9"),
        chain(|values, valid| replaced(values, valid, f64::NEG_INFINITY), "missing: [-1, .inf]"),
    ];
    for other in others {
        assert!(!other.cutflow("run").expect(0).stderr.contains("NaN"));
        assert_eq!(floats(&other.table("scored"), "score"), scores);
        assert_eq!(other.read("results/pipeline/review.svg"), with_nan.read("results/pipeline/review.svg"));
    }
}

#[test]
fn a_gap_that_the_trees_never_met_is_not_guessed_at() {
    let project = chain(|values, valid| replaced(values, valid, -999.0), "missing: -999");
    let mut y = floats(&gaussians(2400, 2), "y");
    y[7] = -999.0;
    project.write_table("fresh.parquet", &gaussians(2400, 2).with("y", y));
    assert_has(&project.refusal(""), "`y` is missing or infinite in 1 of 2400 rows, first in row 7");
    project.edit("model: model}}", "model: model}, with: {allow_missing: true}}");
    assert_eq!(project.table("scored").column("score").unwrap().null_count(), 1);

    let infinite = chain(|values, valid| replaced(values, valid, f64::INFINITY), "missing: -999");
    assert_has(&infinite.refusal(""), "`noise` is infinite in");
    assert_has(&infinite.edit("trees: 30", "method: network").refusal(""), "`missing` is only for `method: trees`");
}
