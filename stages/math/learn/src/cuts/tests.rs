//! The searches against trying every combination of cuts.

use super::*;
use crate::goal::Yields;
use crate::testing::{gaussians, names};

fn above(features: usize, step: Option<f64>) -> Vec<Bound> {
    (0..features).map(|feature| Bound { feature, keep: Keep::Above, start: None, step }).collect()
}

fn count(sample: &Sample, passes: impl Fn(usize) -> bool) -> [f64; 2] {
    let mut passed = [0.0; 2];
    for row in (0..sample.rows()).filter(|&row| passes(row)) {
        passed[usize::from(sample.labels[row])] += sample.weights[row];
    }
    passed
}

fn merit(goal: Goal, passed: [f64; 2], all: [f64; 2]) -> f64 {
    let yields = |[background, signal]: [f64; 2]| Yields { signal, background, found: signal };
    goal.merit(yields(passed), yields(all), all[1])
}

#[test]
fn the_global_search_finds_the_best_of_all_combinations() {
    let sample = gaussians(160, &[1.0, 0.8, 1.2], 1);
    let x = &sample.features;
    let rows = sample.rows_of(true);
    let mut everything = Vec::new();
    for (&i, &j) in rows.iter().flat_map(|i| rows.iter().map(move |j| (i, j))) {
        for &k in &rows {
            everything.push(count(&sample, |row| x[0][row] >= x[0][i] && x[1][row] >= x[1][j] && x[2][row] >= x[2][k]));
        }
    }
    for goal in [Goal::Purity(0.9), Goal::Efficiency(0.8), Goal::Significance, Goal::Punzi(3.0)] {
        let ours = optimise(&sample, &names(&sample), &above(3, None), goal, Search::Global, 0).unwrap();
        let best = everything.iter().map(|&passed| merit(goal, passed, ours.all)).fold(f64::MIN, f64::max);
        assert_eq!(merit(goal, ours.passed, ours.all), best, "{goal:?}");
        let scores = crate::Scorer::new(&ours.model).score(&sample.features, None);
        assert_eq!(count(&sample, |row| scores[row] >= 0.0), ours.passed);
        assert!(!scores.contains(&0.0));
    }
}

#[test]
fn doubling_every_weight_moves_no_cut() {
    let plain = gaussians(700, &[1.0, 0.8, 1.2], 4);
    let [once, twice] = [1.0, 2.0].map(|weight| {
        let sample = Sample { weights: vec![weight; 700], ..plain.clone() };
        optimise(&sample, &names(&sample), &above(3, None), Goal::Purity(0.9), Search::Global, 0).unwrap()
    });
    assert_eq!((once.cuts, once.passed.map(|sum| 2.0 * sum)), (twice.cuts, twice.passed));
}

#[test]
fn one_at_a_time_stays_on_its_steps_and_never_beats_the_global_search() {
    let mut sample = gaussians(6000, &[1.0, 0.8, 1.2, 0.5, 0.9], 2);
    sample.features[1] = sample.features[0].iter().zip(&sample.features[1][..]).map(|(a, b)| a + b).collect();
    let search =
        |step, search| optimise(&sample, &names(&sample), &above(5, step), Goal::Purity(0.95), search, 0).unwrap();
    let stepwise = search(Some(0.05), Search::OneAtATime);
    let global = search(None, Search::Global);
    assert!(
        stepwise.cuts.iter().all(|cut| format!("{:.2}", cut.value).parse() == Ok(cut.value)),
        "{:?}",
        stepwise.cuts
    );
    assert!(stepwise.goal_met && stepwise.passed[1] >= 0.95 * (stepwise.passed[0] + stepwise.passed[1]));
    assert!(global.passed[1] >= stepwise.passed[1] && stepwise.passed[1] > 0.8 * global.passed[1]);
}

#[test]
fn a_window_is_found_and_a_useless_variable_is_left_uncut() {
    let mut sample = gaussians(2000, &[0.0, 0.0], 3);
    sample.labels = sample.features[0].iter().map(|x| (-0.5..0.25).contains(x)).collect();
    let sides = [(0, Keep::Above), (0, Keep::Below), (1, Keep::Above), (1, Keep::Below)];
    let bounds = sides.map(|(feature, keep)| Bound { feature, keep, start: None, step: None });
    let ours = optimise(&sample, &names(&sample), &bounds, Goal::Significance, Search::Global, 0).unwrap();
    assert_eq!(ours.passed, [0.0, ours.all[1]]);
    assert!(
        ours.cuts.len() == 2 && (ours.cuts[0].value + 0.5).abs() < 0.01 && (ours.cuts[1].value - 0.25).abs() < 0.01
    );
}

#[test]
fn a_margin_is_measured_on_the_scale_of_its_own_variable() {
    let mut sample = gaussians(2000, &[0.0, 0.0], 5);
    sample.labels = sample.features[1].iter().map(|&x| x > 0.0).collect();
    sample.features[0] = sample.features[0].iter().map(|x| 1000.0 + x).collect();
    let ours = optimise(&sample, &names(&sample), &above(2, None), Goal::Significance, Search::Global, 0).unwrap();
    assert_eq!(Vec::from_iter(ours.cuts.iter().map(|cut| cut.feature)), [1]);
    // The variable is a unit Gaussian that is cut at 0, so a row's margin is nearly its value.
    let scores = crate::Scorer::new(&ours.model).score(&[[1000.0; 2], [-1.0, 1.0]], None);
    assert!((scores[0] + 1.0).abs() < 0.25 && (scores[1] - 1.0).abs() < 0.25, "{scores:?}");
}
