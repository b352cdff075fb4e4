//! Contributions to a score, and a score that is decorrelated from a mass.

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use super::{floats, gaussians, project};
use crate::project::{Project, assert_has};

/// A peak at 0 on a flat background. `clue` gives the mass away, and `x` is independent of it.
fn sculptable(rows: u64, seed: u64) -> Frame {
    let table = gaussians(rows, seed);
    let mut rng = Rng::new(seed, 1);
    let mass = |&label: &f64| if label > 0.0 { 0.1 * rng.normal() } else { rng.between(-1.0, 1.0) };
    let masses: Vec<f64> = floats(&table, "label").iter().map(mass).collect();
    let clues: Vec<f64> = masses.iter().map(|mass| mass + 0.1 * rng.normal()).collect();
    table.with("mass", masses).with("clue", clues)
}

fn chain(settings: &str) -> Project {
    let stages = format!(
        "
  fresh: {{uses: read, with: {{path: fresh.parquet}}}}
  model: {{uses: train, in: rows, with: {{features: [x, clue, 2 * noise], {settings}}}}}
  scored: {{uses: score, in: {{table: fresh, model: model}}, with: {{contributions: true}}}}
  logit: {{uses: select, in: scored, with: {{define: {{log_odds: log(score / (1 - score))}}}}}}"
    );
    let project = project(&sculptable(12_000, 1), &stages);
    project.write_table("fresh.parquet", &sculptable(12_000, 2));
    project
}

#[test]
fn contributions_add_up_to_the_log_odds_of_each_rows_own_fold() {
    for settings in ["folds: 3, trees: 15", "decorrelate: mass, trees: 15"] {
        let table = chain(settings).table("logit");
        let names = table.schema().names().filter(|name| name.starts_with("contribution_"));
        let columns: Vec<Vec<f64>> = names.map(|name| floats(&table, name)).collect();
        for (row, log_odds) in floats(&table, "log_odds").into_iter().enumerate() {
            assert!((columns.iter().map(|column| column[row]).sum::<f64>() - log_odds).abs() < 1e-4);
        }
        let size = |name: &str| floats(&table, name).iter().map(|value| value.abs()).sum::<f64>();
        assert!(size("contribution_x") > 8.0 * size("contribution_2_noise"));
    }
    assert_has(&chain("method: network").refusal("scored"), "only trees have these");
}

#[test]
fn a_decorrelated_score_keeps_the_background_flat_and_its_price_is_shown() {
    // Of the background that a cut keeps, the share within 0.2 of the peak. It is 0.2 with no cut.
    let share_under_peak = |project: &Project| {
        let scored = project.table("scored");
        let [label, score, mass] = ["label", "score", "mass"].map(|name| floats(&scored, name));
        let kept: Vec<usize> = (0..mass.len()).filter(|&row| label[row] == 0.0 && score[row] > 0.4).collect();
        kept.iter().filter(|&&row| mass[row].abs() < 0.2).count() as f64 / kept.len() as f64
    };
    let plain = chain("seed: 0");
    assert!(share_under_peak(&plain) > 0.5);
    let project = chain("decorrelate: mass");
    assert!((share_under_peak(&project) - 0.2).abs() < 0.04);

    let price = project.table("model.price");
    let (auc, spurious) = (floats(&price, "auc"), floats(&price, "spurious"));
    // `x` alone gives Phi(1.6 / sqrt 2) = 0.871.
    assert!((auc[0] - 0.871).abs() < 0.025, "{auc:?}");
    assert_eq!(auc[1], floats(&plain.table("model.summary"), "auc")[0]);
    assert!(spurious[0].abs() < 0.3 * spurious[1], "{spurious:?}");
    assert_has(&project.edit("[x, clue", "[mass, clue").refusal("model"), "cannot also be among the `features`");
}
