use super::*;
use crate::project::assert_has;

fn scan(rows: &Frame, settings: &str) -> Project {
    project(rows, &format!("\n  curve: {{uses: scan, in: rows, with: {{{settings}}}}}"))
}

fn five() -> Frame {
    Frame::new(5).with("score", vec![5.0, 4.0, 3.0, 2.0, 1.0]).with("label", vec![1i32, 0, 1, 1, 0])
}

#[test]
fn a_row_of_weight_two_counts_as_two_rows_with_a_larger_error() {
    let weighted =
        scan(&five().with("w", vec![2.0, 1.0, 1.0, 1.0, 1.0]), "weight: w, at: {threshold: 3}").table("curve.summary");
    let doubled = scan(&five().take(&[0, 0, 1, 2, 3, 4]), "at: {threshold: 3}").table("curve.summary");
    for column in ["purity", "efficiency", "auc"] {
        assert_near(&weighted, column, &[0.75]);
        assert_near(&doubled, column, &[0.75]);
    }
    assert_near(&doubled, "efficiency_error", &[(0.75 * 0.25 / 4f64).sqrt()]);
    assert_near(&weighted, "efficiency_error", &[(0.0625 * 5.0 + 0.5625f64).sqrt() / 4.0]);
    // Wilson: (3 + 1/2 -+ sqrt(3/4 + 1/4)) / (4 + 1).
    assert_near(&doubled, "efficiency_low", &[0.5]);
    assert_near(&doubled, "efficiency_high", &[0.9]);
}

#[test]
fn negative_weights_keep_their_sign() {
    let rows = five().with("w", vec![3.0, -0.5, -1.0, 2.0, 1.0]);
    let curve = scan(&rows, "weight: w, thresholds: {from: 1, to: 4, step: 1}").table("curve");
    assert_near(&curve, "true", &[4.0, 4.0, 2.0, 3.0]);
    assert_near(&curve, "false", &[0.5, -0.5, -0.5, -0.5]);
    assert_near(&curve, "true_error", &[14f64, 14.0, 10.0, 9.0].map(f64::sqrt));
}

#[test]
fn each_goal_picks_its_working_point() {
    let goals = [
        ("{purity: 0.7}", 1.5),
        ("{purity: 0.8}", 4.5),
        ("{ghost_rate: 0.25}", 1.5),
        ("{rejection: 0.6}", 4.5),
        ("{efficiency: 0.6}", 2.5),
        ("significance", 1.5),
        ("{punzi: 0.2}", 4.5),
    ];
    for (goal, threshold) in goals {
        assert_near(&scan(&five(), &format!("at: {goal}")).table("curve.summary"), "threshold", &[threshold]);
    }
    let mirrored = scan(&five(), "variable: -score, keep: below, at: {purity: 0.8}").table("curve.summary");
    assert_near(&mirrored, "threshold", &[-4.5]);
    assert_has(&scan(&five(), "at: {purity: 93.7}").refusal(""), "between 0 and 1");
    assert_has(&scan(&five(), "thresholds: {from: 0, to: 1, step: 1e-12}").refusal(""), "100000 thresholds at most");
    assert_has(&scan(&five(), "label: score").refusal(""), "is 5 in row 0");
}

#[test]
fn the_efficiency_counts_distinct_particles_of_each_group_of_the_total() {
    let project = project(
        &Frame::new(7)
            .with("sample", vec!["b", "a", "a", "a", "a", "a", "a"])
            .with("event", vec![0u32, 0, 0, 0, 1, 1, 1])
            .with("particle", vec![1i64, 1, 1, -1, 1, 9, 2])
            .with("score", vec![5.0, 5.0, 4.0, 4.0, 3.0, 3.0, f64::NAN]),
        "
  generated: {uses: read, with: {path: total.csv}}
  curve:
    uses: scan
    in: {table: rows, total: generated}
    with: {label: particle >= 0, match: [event, particle], by: sample, thresholds: [4, -.inf], errors: events}",
    );
    project.write("total.csv", "sample,event,particle\na,0,1\na,1,1\na,1,2\na,2,1\nb,0,1\nb,0,2\n");
    let curve = project.table("curve");
    assert_near(&curve, "true", &[2.0, 4.0, 1.0, 1.0]);
    assert_near(&curve, "efficiency", &[0.25, 0.5, 0.5, 0.5]);
    // The events of sample a find 1 of 1, 1 of 2 and 0 of 1.
    assert_eq!(floats(&curve, "efficiency_error")[1], 0.5f64.sqrt() / 4.0);
    assert_near(&project.table("curve.summary"), "efficiency", &[0.75, 0.5]);
    project.edit("by: sample, ", "by: sample == 'b', ");
    assert_near(&project.table("curve"), "efficiency", &[0.25, 0.5, 0.5, 0.5]);
    project.edit("by: sample == 'b', ", "");
    assert_has(&project.refusal(""), "rows 0 and 4 of `total` have the same event and particle");
}

#[test]
fn a_gain_over_a_baseline_has_paired_errors() {
    let curve = scan(&five(), "baseline: score > 2.5, thresholds: [2.5, 1.5]").table("curve");
    assert_near(&curve, "gain", &[1.0, 1.5]);
    // McNemar: the variance of the logarithm is the discordant rows over the product of the two counts.
    assert_near(&curve, "gain_error", &[0.0, 1.5 * (1.0 / 6f64).sqrt()]);
    assert_near(&curve, "purity_gain", &[0.0, 0.75 - 2.0 / 3.0]);
}

#[test]
fn a_working_point_matched_to_the_baseline_has_the_same_gain_and_a_larger_error() {
    let project = project(
        &gaussians(20_000, 1),
        "
  cut: {uses: scan, in: rows, with: {variable: x, at: {threshold: 2}}}
  fixed:
    uses: scan
    in: {table: rows, cut: cut.summary}
    with: {variable: 4 * x + 3 * y, baseline: x >= 2, at: {purity: $in.cut.purity}}
  matched: {uses: scan, in: rows, with: {variable: 4 * x + 3 * y, baseline: x >= 2, at: {baseline: purity}}}",
    );
    let [fixed, matched] = ["fixed.summary", "matched.summary"].map(|name| project.table(name));
    assert_near(&matched, "gain", &floats(&fixed, "gain"));
    assert!(floats(&matched, "gain_error")[0] > 1.5 * floats(&fixed, "gain_error")[0]);
    project.edit("baseline: x >= 2, at: {baseline", "at: {baseline");
    assert_has(&project.refusal(""), "this goal needs the setting `baseline`");
}

#[test]
fn a_threshold_is_chosen_on_one_sample_and_applied_to_another() {
    let project = project(
        &gaussians(20_000, 1),
        "
  split: {uses: label, in: rows, with: {signal: label, test_fraction: 0.5}}
  tuned: {uses: scan, in: split.train, with: {variable: x, at: {purity: 0.9}}}
  tested: {uses: scan, in: {table: split.test, best: tuned.summary}, with: {variable: x, at: {threshold: $in.best.threshold}}}
  kept: {uses: select, in: {table: split.test, best: tuned.summary}, with: {cuts: [x > $in.best.threshold]}}",
    );
    let tested = project.table("tested.summary");
    let [purity, error, signal, background] =
        ["purity", "purity_error", "true", "false"].map(|name| floats(&tested, name)[0]);
    assert!((purity - 0.9).abs() < 4.0 * error && error < 0.01);
    assert_eq!(signal + background, project.table("kept").rows() as f64);

    project.edit("{variable: x, at: {purity", "{variable: 0 * x, at: {purity");
    assert_has(&project.cutflow("run").expect(0).stderr, "no threshold meets the goal");
    assert_near(&project.table("tested.summary"), "efficiency", &[f64::NAN]);
}

#[test]
fn a_table_without_rows_or_without_a_class_says_why_it_has_no_answer() {
    for (rows, reason) in [(&[][..], "the table has no rows"), (&[0, 2], "no signal or no background rows")] {
        let project = scan(&five().take(rows), "at: significance");
        assert_has(&project.cutflow("run").expect(0).stderr, reason);
        assert_near(&project.table("curve.summary"), "auc", &[f64::NAN]);
    }
}

#[test]
fn no_fraction_has_an_error_of_zero() {
    // Each of four events keeps one of its two signal rows, and the classes do not overlap.
    let rows = Frame::new(12)
        .with("event", (0..12).map(|row| row / 3).collect::<Vec<i64>>())
        .with("score", [3.0, 2.0, 1.0].repeat(4))
        .with("label", [true, true, false].repeat(4));
    let summary = scan(&rows, "errors: events, baseline: score > 0, at: {threshold: 2.5}").table("curve.summary");
    assert_near(&summary, "efficiency_error", &[(0.5 * 0.5 / 4f64).sqrt()]);
    // At 0 or 1, Wilson's interval for n units has the length 1 / (n + 1).
    for column in ["purity_error", "rejection_error", "false_ratio_error", "auc_error"] {
        assert_near(&summary, column, &[0.2]);
    }
}

#[test]
fn minus_zero_is_in_the_group_of_zero() {
    let summary = scan(&five().with("eta", vec![-0.2, 0.1, 0.3, 1.0, 1.2]), "by: round(eta)").table("curve.summary");
    assert_near(&summary, "true", &[2.0, 1.0]);
}

#[test]
fn too_many_groups_times_thresholds_are_refused() {
    let project = scan(&gaussians(300, 1), "variable: x, by: event, thresholds: {from: 0, to: 5, step: 0.0001}");
    assert_has(&project.refusal(""), "100 groups make 5000100 rows");
}

#[test]
fn weighted_sums_do_not_depend_on_the_division_into_files() {
    let rows = gaussians(3000, 1);
    let project = scan(&rows, "variable: x, weight: exp(noise), errors: events");
    let whole = project.csv("curve");
    project.write_table("a.parquet", &rows.slice(0..999)).write_table("b.parquet", &rows.slice(999..3000));
    assert_eq!(project.edit("rows.parquet", "[a.parquet, b.parquet]").csv("curve"), whole);
}

#[test]
fn rows_that_are_left_out_are_counted_in_a_warning() {
    let rows = five().with("m", vec![0.5, f64::NAN, 1.5, f64::NAN, 0.5]).with("bin", vec![1i64; 5]);
    let project = project(
        &rows,
        "
  generated: {uses: read, with: {path: total.csv}}
  unknown: {uses: scan, in: rows, with: {variable: m}}
  subtracted: {uses: scan, in: rows, with: {sidebands: {column: m, window: [0, 1], high: [1, 2]}}}
  binned: {uses: scan, in: {table: rows, total: generated}, with: {by: bin}}
  labelled: {uses: label, in: rows, with: {signal: m < 1, test_fraction: 0}}",
    );
    let said = project.write("total.csv", "bin\n1\n1\n1\n2\n").cutflow("run").expect(0).stderr;
    assert_has(&said, "`m` is NaN or null in 2 row(s), which pass no threshold");
    assert_has(&said, "2 row(s) are left out, since `m` is NaN or null");
    assert_has(&said, "1 row(s) of `total` are left out");
    assert_has(&said, "2 row(s) are labelled false");
}
