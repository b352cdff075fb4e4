//! Scans against counts by hand, and their errors against the scatter of many toy experiments.

use cutflow_numeric::Rng;

use super::*;
use crate::goal::Matched;
use crate::testing::gaussians;

fn at(rows: ScannedRows, goal: Goal) -> Option<Point> {
    scan(rows, Keep::Above, Thresholds::Given(&[]), Some(goal)).working_point
}

#[test]
fn clones_count_once_and_nan_passes_nothing() {
    let values = [0.9, 0.8, 0.7, 0.6, 0.5, f64::NAN];
    let labels = [true, true, false, true, true, true];
    let total = Total { weights: &[1.0; 5], events: None, particles: Some(&[0, 0, NO_PARTICLE, NO_PARTICLE, 1, 2]) };
    let rows = ScannedRows { values: &values, labels: &labels, total: Some(total), ..ScannedRows::default() };
    let curve = scan(rows, Keep::Above, Thresholds::Given(&[f64::NEG_INFINITY, 0.8, 0.6]), None);
    let counts = |point: &Point| [point.signal.value, point.background.value, point.found];
    assert_eq!(
        curve.points.iter().map(counts).collect::<Vec<_>>(),
        [[4.0, 1.0, 2.0], [2.0, 0.0, 1.0], [3.0, 1.0, 1.0]]
    );
    assert_eq!(counts(&curve.working_point.unwrap()), [5.0, 1.0, 3.0]);
    let efficiency = curve.points[0].efficiency;
    assert!(efficiency.value == 0.4 && (efficiency.error - (0.4f64 * 0.6 / 5.0).sqrt()).abs() < 1e-15);
    assert_eq!(at(rows, Goal::Efficiency(0.2)).unwrap().signal.value, 1.0);
    assert_eq!(at(rows, Goal::Purity(0.8)).unwrap().found, 2.0);
    assert!(at(rows, Goal::Efficiency(0.5)).is_none());
}

#[test]
fn every_automatic_threshold_selects_the_rows_that_it_reports() {
    let mut sample = gaussians(5000, &[1.0], 1);
    for x in sample.features[0].to_mut().iter_mut() {
        *x = (*x * 200.0).round();
    }
    let rows = ScannedRows { values: &sample.features[0], labels: &sample.labels, ..ScannedRows::default() };
    for keep in [Keep::Above, Keep::Below] {
        let points = scan(rows, keep, Thresholds::Automatic(100), None).points;
        assert!((80..=100).contains(&points.len()) && points.is_sorted_by(|a, b| a.threshold < b.threshold));
        for point in points {
            let passing = rows.values.iter().filter(|&&x| keep.orient(x) > keep.orient(point.threshold)).count();
            assert_eq!(passing as f64, point.signal.value + point.background.value);
        }
    }
}

/// Events share a weight, of either sign, and a shift of their scores. Particles are found 0, 1 or 2 times.
fn toy(seed: u64, by_event: bool) -> Vec<Estimate> {
    let mut rng = Rng::new(seed, 0);
    let mut values = vec![];
    let mut labels = vec![];
    let mut weights = vec![];
    let mut baseline = vec![];
    let mut events = vec![];
    let mut particles = vec![];
    let mut total_weights = vec![];
    let mut total_events = vec![];
    for event in 0..rng.poisson(600.0) as u32 {
        let weight = rng.between(-0.3, 2.0);
        let shift = rng.normal();
        for _ in 0..if by_event { rng.poisson(5.0) } else { 1 } {
            let label = rng.chance(0.5);
            let particle = if label { total_weights.len() as u32 } else { NO_PARTICLE };
            total_weights.extend(label.then_some(weight));
            total_events.extend(label.then_some(event));
            for _ in 0..if label { rng.below(3) } else { 1 } {
                let value = shift + rng.normal() + f64::from(label);
                values.push(value);
                baseline.push(value + 0.5 * rng.normal() > 0.6);
                labels.push(label);
                weights.push(weight);
                events.push(event);
                particles.push(particle);
            }
        }
    }
    let total =
        Total { weights: &total_weights, events: by_event.then_some(&total_events), particles: Some(&particles) };
    let weights = Some(&weights[..]);
    let baseline = Some(&baseline[..]);
    let events = by_event.then_some(&events[..]);
    let rows = ScannedRows {
        values: &values,
        labels: &labels,
        weights,
        baseline,
        events,
        total: Some(total),
        threshold_error: false,
    };
    let curve = scan(rows, Keep::Above, Thresholds::Given(&[0.3]), None);
    let point = &curve.points[0];
    let fractions =
        [point.purity, point.efficiency, point.relative_efficiency, point.rejection, point.baseline_efficiency];
    let others = [point.signal, point.background, point.gain, point.purity_gain, point.false_ratio, curve.auc];
    fractions
        .map(|fraction| Estimate { value: fraction.value, error: fraction.error })
        .into_iter()
        .chain(others)
        .collect()
}

#[test]
fn independent_rows_have_the_errors_of_events_of_one_row() {
    let sample = gaussians(500, &[1.0, 1.0], 2);
    let mut rng = Rng::new(3, 0);
    let weights: Vec<f64> = (0..500).map(|_| rng.between(-0.3, 2.0)).collect();
    let baseline: Vec<bool> = sample.features[1].iter().map(|&x| x > 0.5).collect();
    let values = &sample.features[0][..];
    let labels = &sample.labels[..];
    let events = Vec::from_iter(0..500);
    let rows =
        ScannedRows { values, labels, weights: Some(&weights), baseline: Some(&baseline), ..ScannedRows::default() };
    let [alone, by_event] = [None, Some(&events[..])].map(|events| {
        let point = at(ScannedRows { events, ..rows }, Goal::Significance).unwrap();
        let fractions = [point.purity, point.efficiency, point.rejection].map(Fraction::estimate);
        [fractions, [point.gain, point.purity_gain, point.false_ratio]].concat()
    });
    for (a, b) in alone.iter().zip(by_event) {
        assert!((a.value - b.value).abs() < 1e-12 && (a.error - b.error).abs() < 1e-12, "{a:?} against {b:?}");
    }
}

#[test]
fn errors_match_the_scatter_of_toys() {
    const TOYS: f64 = 1000.0;
    for by_event in [false, true] {
        let toys: Vec<_> = (0..TOYS as u64).map(|seed| toy(seed, by_event)).collect();
        for quantity in 0..toys[0].len() {
            let mean = |of: &dyn Fn(Estimate) -> f64| toys.iter().map(|toy| of(toy[quantity])).sum::<f64>() / TOYS;
            let centre = mean(&|toy| toy.value);
            let ratio =
                (mean(&|toy| toy.error * toy.error) / mean(&|toy| (toy.value - centre) * (toy.value - centre))).sqrt();
            assert!((ratio - 1.0).abs() < 0.08, "quantity {quantity}, by event {by_event}: {ratio}");
        }
    }
}

/// The comparison with a cut on a worse variable, among so many signal rows and five times the background.
fn matched_toy(seed: u64, signal: f64, goal: Goal) -> Point {
    let mut rng = Rng::new(seed, 0);
    let mut values = vec![];
    let mut labels = vec![];
    let mut baseline = vec![];
    for _ in 0..rng.poisson(6.0 * signal) {
        let label = rng.chance(1.0 / 6.0);
        let value = rng.normal() + 3.0 * f64::from(label);
        values.push(value);
        baseline.push(value + 0.5 * rng.normal() > 2.6);
        labels.push(label);
    }
    let rows = ScannedRows {
        values: &values,
        labels: &labels,
        baseline: Some(&baseline),
        threshold_error: true,
        ..ScannedRows::default()
    };
    at(rows, goal).unwrap()
}

#[test]
fn errors_of_a_working_point_that_follows_its_goal_are_the_scatter_of_toys() {
    const TOYS: u64 = 400;
    type Quantity = fn(Point) -> Estimate;
    let cases: [(Goal, Quantity); 6] = [
        (Goal::Baseline(Matched::Purity), |point| point.gain),
        (Goal::Baseline(Matched::Purity), |point| point.efficiency.estimate()),
        (Goal::Baseline(Matched::Efficiency), |point| point.purity_gain),
        (Goal::Baseline(Matched::Rejection), |point| point.gain),
        (Goal::Purity(0.9), |point| point.efficiency.estimate()),
        (Goal::RelativeEfficiency(0.9), |point| point.rejection.estimate()),
    ];
    // The baseline passes about 20 and 150 background rows.
    for signal in [400.0, 3000.0] {
        for (goal, quantity) in cases {
            let toy = |seed: u64| quantity(matched_toy(seed, signal, goal));
            let toys: Vec<Estimate> = (0..TOYS).into_par_iter().map(toy).collect();
            let mean = |of: &dyn Fn(&Estimate) -> f64| toys.iter().map(of).sum::<f64>() / TOYS as f64;
            let centre = mean(&|toy| toy.value);
            let scatter = mean(&|toy| (toy.value - centre) * (toy.value - centre)).sqrt();
            let ratio = mean(&|toy| toy.error * toy.error).sqrt() / scatter;
            assert!((ratio - 1.0).abs() < 0.15, "{signal} rows, {goal:?}: {ratio}");
        }
    }
}
