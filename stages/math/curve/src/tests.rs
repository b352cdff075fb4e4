use cutflow_expr::{Expr, Formula};

use super::*;

const NAMES: [&str; 3] = ["a", "b", "c"];

fn curve(source: &str, parameters: usize, over: &[[f64; 2]]) -> Curve {
    let variables = &["x", "r"][..1 + over.len()];
    Curve::new(Formula::new(&Expr::parse(source).unwrap(), variables, &NAMES[..parameters]).unwrap(), over.to_vec())
}

fn unknowns(starts: &[f64]) -> Vec<Unknown> {
    let unknown = |(name, &start): (&str, &f64)| Unknown {
        name: name.to_owned(),
        start,
        bounds: [f64::NEG_INFINITY, f64::INFINITY],
        fixed: false,
    };
    NAMES.into_iter().zip(starts).map(unknown).collect()
}

fn points<'a>(x: &'a [f64], y: &'a [f64]) -> Points<'a> {
    Points { x: Positions::At(x), y, x_errors: None, y_errors: None }
}

fn fitted(source: &str, points: Points<'_>, starts: &[f64]) -> Result<CurveFit, Failure> {
    fit(&curve(source, starts.len(), &[]), points, &unknowns(starts))
}

#[track_caller]
fn assert_close(ours: f64, expected: f64, tolerance: f64) {
    assert!((ours / expected - 1.0).abs() < tolerance, "{ours} against {expected}");
}

const X: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];
const Y: [f64; 5] = [-4.1, -1.8, 0.0, 1.8, 4.1];

#[test]
fn a_line_has_the_textbook_values_and_errors_however_far_from_zero() {
    for offset in [0.0, 1.6e9] {
        let x = X.map(|x| x + offset);
        let line = fitted("a + b * x", Points { y_errors: Some(&[0.2; 5]), ..points(&x, &Y) }, &[0.0, 0.0]).unwrap();
        assert_close(line.values[1], 2.0, 1e-5);
        assert_close(line.estimate(1).error, 0.2 / 10f64.sqrt(), 1e-5);
        assert_close(line.chi2, 2.5, 1e-4);
        assert_eq!(line.ndof, 3);
        assert_close(line.predict(&curve("a + b * x", 2, &[]), &x)[4].error, 0.2 * 0.6f64.sqrt(), 1e-5);
    }
    let scaled = fitted("a + b * x", points(&X, &Y), &[1.0, 1.0]).unwrap();
    assert_close(scaled.estimate(1).error, (0.1f64 / 3.0 / 10.0).sqrt(), 1e-9);
}

#[test]
fn equal_errors_in_x_and_y_give_the_principal_axis() {
    let errors = Some(&[0.2; 5][..]);
    let line = fitted("a + b * x", Points { x_errors: errors, y_errors: errors, ..points(&X, &Y) }, &[1.0; 2]).unwrap();
    let [xx, yy, xy] = [10.0, 40.1, 20.0_f64];
    assert_close(line.values[1], (yy - xx + libm::hypot(yy - xx, 2.0 * xy)) / (2.0 * xy), 1e-8);
}

#[test]
fn many_batches_give_the_mean_and_its_error() {
    let y: Vec<f64> = (0..200_001).map(f64::from).collect();
    let Estimate { value, error } = fitted("a", points(&y, &y), &[1.0]).unwrap().estimate(0);
    assert_close(value, 1e5, 1e-10);
    assert_close(error, (200_002.0_f64 / 12.0).sqrt(), 1e-10);
}

#[test]
fn exact_data_give_back_their_parameters_from_a_poor_start() {
    let x: Vec<f64> = (0..25).map(|i| f64::from(i) / 10.0).collect();
    let y: Vec<f64> = x.iter().map(|x| 0.261 + libm::exp(5.1 * x - 11.87)).collect();
    let found = fitted("a + exp(b * x - c)", points(&x, &y), &[1.0; 3]).unwrap();
    for (value, truth) in found.values.into_iter().zip([0.261, 5.1, 11.87]) {
        assert_close(value, truth, 1e-7);
    }
    assert_close(fitted("sqrt(a) * x", points(&X, &Y), &[0.0]).unwrap().values[0], 4.0, 1e-7);
}

#[test]
fn a_start_of_one_serves_for_any_amplitude() {
    let x: Vec<f64> = (0..12).map(|i| 0.25 + 0.5 * f64::from(i)).collect();
    for amplitude in [1e-3, 30.0, 2600.0, 1e5, 1e9] {
        let y: Vec<f64> = x.iter().map(|x| amplitude * libm::exp(-x / 2.0)).collect();
        let errors: Vec<f64> = y.iter().map(|y| 0.02 * (y * amplitude).sqrt()).collect();
        let found = fitted("a * exp(-x / b)", Points { y_errors: Some(&errors), ..points(&x, &y) }, &[1.0; 2]).unwrap();
        assert_close(found.values[1], 2.0, 1e-6);
    }
}

#[test]
fn the_mean_in_a_bin_is_right_beside_a_pole_and_across_a_narrow_peak() {
    let bins = |y| Points { x: Positions::Across { low: &[0.0, 1.0], high: &[1.0, 4.0] }, ..points(&[], y) };
    assert_close(fitted("a / sqrt(x)", bins(&[2.0, 2.0 / 3.0]), &[3.0]).unwrap().values[0], 1.0, 2e-5);
    let peak = "a * exp(-((x - 2.2) / 0.1) ** 2) / (0.1 * sqrt(pi))";
    let counts = Points { y_errors: Some(&[0.01; 2]), ..bins(&[0.0, 1.0]) };
    assert_close(fitted(peak, counts, &[1.0]).unwrap().values[0], 3.0, 1e-5);
}

#[test]
fn a_further_variable_is_integrated_over() {
    let y = X.map(|x| 3.0 * (libm::exp(2.0 * (x + 3.0)) - libm::exp(x + 3.0)) / (x + 3.0));
    let found = fit(&curve("a * exp(r * (x + b))", 2, &[[1.0, 2.0]]), points(&X, &y), &unknowns(&[1.0, 2.0])).unwrap();
    assert_close(found.values[0], 3.0, 1e-6);
    assert_close(found.values[1], 3.0, 1e-6);
}

#[test]
fn integrals_agree_with_closed_forms_or_are_refused() {
    let all = [0.0, f64::INFINITY];
    let of = |source, range| integral(&curve(source, 2, &[]), &[3.0, 0.5], range, [1.0, 4.0]);
    for (found, expected) in of("a * x * exp(-x / b)", all).unwrap().into_iter().zip([0.75, 0.25, 3.0]) {
        assert_close(found, expected, 1e-8);
    }
    assert_close(of("a / (b + x) ** 2", all).unwrap()[0], 6.0, 1e-7);
    assert_close(of("a / sqrt(x)", [0.0, 9.0]).unwrap()[0], 18.0, 1e-7);
    assert_close(of("exp(-((x - 2.345) / 0.002) ** 2) / sqrt(pi)", [-all[1], all[1]]).unwrap()[0], 0.002, 1e-7);
    assert_close(of("exp(-x)", [20.0, all[1]]).unwrap()[0], libm::exp(-20.0), 1e-7);
    for divergent in ["a / (b + x)", "exp(-x) / x", "a", "sqrt(x - 0.5)"] {
        assert_eq!(of(divergent, all), None, "{divergent}");
    }
}

#[test]
fn a_parameter_on_its_bound_is_held_and_the_rest_are_fitted() {
    let mut bounded = unknowns(&[1.0, 1.0]);
    bounded[1].bounds = [0.0, 1.5];
    let y = Y.map(|y| y + 7.0);
    let line = fit(&curve("a + b * x", 2, &[]), points(&X, &y), &bounded).unwrap();
    assert_eq!((&line.held[..], line.values[1], line.ndof), (&[1][..], 1.5, 4));
    assert_close(line.values[0], 7.0, 1e-9);
}

#[test]
fn failures_say_why() {
    let failure = |source, starts: &[f64]| fitted(source, points(&X[..3], &Y[..3]), starts).err().unwrap();
    assert_eq!(failure("a + b", &[1.0, 1.0]), Failure::Undetermined("b".into()));
    assert_eq!(failure("a * exp(x - b)", &[1.0, 1.0]), Failure::Undetermined("b".into()));
    assert_eq!(failure("sqrt(-a)", &[1.0]), Failure::BadStart);
    assert_eq!(failure("a + b + c", &[1.0; 3]).status(), "too_few_rows");
}
