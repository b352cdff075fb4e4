//! Fits of peaks to samples drawn from known truth.

use cutflow_numeric::Rng;
use cutflow_stats::peak::{Background, Model, Problem, Signal};
use cutflow_stats::{Estimate, Failure};

const PLAIN: Model = Model { signal: Signal::Gaussian, background: Background::Linear };

fn problem(model: Model, values: &[f64]) -> Problem<'_> {
    Problem { model, range: [0.0, 10.0], values, weights: None, fix: &[], start: &[], bins: None }
}

/// A Poisson number of values from a density on 0..10 that is nowhere above one.
fn draw(rng: &mut Rng, mean: f64, density: impl Fn(f64) -> f64) -> Vec<f64> {
    let accepted = |rng: &mut Rng| loop {
        let x = rng.between(0.0, 10.0);
        if rng.chance(density(x)) {
            return x;
        }
    };
    (0..rng.poisson(mean)).map(|_| accepted(rng)).collect()
}

fn bell(x: f64, mean: f64, sigma: f64) -> f64 {
    libm::exp(-0.5 * (x - mean) * (x - mean) / (sigma * sigma))
}

fn plain_toy(rng: &mut Rng, signal: f64, background: f64) -> Vec<f64> {
    let peak: Vec<f64> = (0..rng.poisson(signal)).map(|_| 4.0 + 0.3 * rng.normal()).collect();
    [peak, draw(rng, background, |x| (1.0 - 0.4 * (x / 5.0 - 1.0)) / 1.4)].concat()
}

/// Each parameter's pulls have mean 0 and width 1, within four of their own errors and a little bias.
#[track_caller]
fn assert_unit_pulls(toys: u32, truth: &[f64], fit: impl Fn(&mut Rng) -> Result<Vec<Estimate>, Failure>) {
    let fits: Vec<_> = (0..toys)
        .map(|toy| fit(&mut Rng::new(11, toy.into())).unwrap_or_else(|why| panic!("toy {toy}: {why}")))
        .collect();
    let toys = f64::from(toys);
    for (i, truth) in truth.iter().enumerate().filter(|(i, _)| fits[0][*i].error > 0.0) {
        let pulls: Vec<f64> = fits.iter().map(|fit| (fit[i].value - truth) / fit[i].error).collect();
        let mean = pulls.iter().sum::<f64>() / toys;
        let width = (pulls.iter().map(|pull| (pull - mean) * (pull - mean)).sum::<f64>() / toys).sqrt();
        println!("parameter {i}: mean {mean:.3}, width {width:.3}");
        assert!(
            mean.abs() < 0.1 + 3.0 / toys.sqrt() && (width - 1.0).abs() < 3.2 / (2.0 * toys).sqrt(),
            "parameter {i}: {mean} and {width}"
        );
    }
}

#[test]
fn a_gaussian_on_a_line_has_unit_pulls() {
    assert_unit_pulls(2000, &[500.0, 4.0, 0.3, 1500.0, -0.4], |rng| {
        Ok(problem(PLAIN, &plain_toy(rng, 500.0, 1500.0)).fit()?.estimates())
    });
}

#[test]
fn weights_of_either_sign_give_unit_pulls() {
    assert_unit_pulls(600, &[1500.0, 4.0, 0.3, 3000.0, -0.4], |rng| {
        let values = plain_toy(rng, 1000.0, 2000.0);
        let weights: Vec<f64> = values.iter().map(|_| rng.between(-1.0, 4.0)).collect();
        Ok(Problem { weights: Some(&weights), ..problem(PLAIN, &values) }.fit()?.estimates())
    });
}

#[test]
fn bins_as_wide_as_the_peak_give_unit_pulls_with_and_without_weights() {
    for [lightest, heaviest] in [[1.5, 1.5], [-1.0, 4.0]] {
        assert_unit_pulls(300, &[1500.0, 4.0, 0.3, 3000.0, -0.4], |rng| {
            let values = plain_toy(rng, 1000.0, 2000.0);
            let weights: Vec<f64> = values.iter().map(|_| rng.between(lightest, heaviest)).collect();
            Ok(Problem { weights: Some(&weights), bins: Some(20), ..problem(PLAIN, &values) }.fit()?.estimates())
        });
    }
}

#[test]
fn a_fixed_peak_on_pure_background_scatters_about_zero() {
    assert_unit_pulls(400, &[0.0, 4.0, 0.3, 2000.0, -0.4], |rng| {
        Ok(Problem { fix: &[("mean", 4.0), ("sigma", 0.3)], ..problem(PLAIN, &plain_toy(rng, 0.0, 2000.0)) }
            .fit()?
            .estimates())
    });
}

#[test]
fn a_double_gaussian_on_an_exponential_has_unit_pulls() {
    let model = Model { signal: Signal::DoubleGaussian, background: Background::Exponential };
    assert_unit_pulls(100, &[15e3, 6.0, 0.2, 0.6, 0.6, 5e3, -0.3], |rng| {
        let peak: Vec<f64> =
            (0..rng.poisson(15e3)).map(|_| 6.0 + rng.normal() * if rng.chance(0.6) { 0.2 } else { 0.6 }).collect();
        Ok(problem(model, &[peak, draw(rng, 5e3, |x| libm::exp(-0.3 * x))].concat()).fit()?.estimates())
    });
}

#[test]
fn a_crystal_ball_has_unit_pulls() {
    let model = Model { signal: Signal::CrystalBall, background: Background::Flat };
    let (alpha, n) = (1.2, 3.0);
    // As Gaiser wrote it.
    let crystal_ball = |x: f64| match (x - 7.0) / 0.4 {
        t if t > -alpha => bell(t, 0.0, 1.0),
        t => libm::pow(n / alpha, n) * bell(alpha, 0.0, 1.0) * libm::pow(n / alpha - alpha - t, -n),
    };
    assert_unit_pulls(80, &[2e4, 7.0, 0.4, alpha, n, 1e3], |rng| {
        Ok(problem(model, &[draw(rng, 2e4, crystal_ball), draw(rng, 1e3, |_| 1.0)].concat()).fit()?.estimates())
    });
}

#[test]
fn the_peak_is_found_wherever_it_is_and_however_wide() {
    let model = Model { signal: Signal::Gaussian, background: Background::Exponential };
    for toy in 0..300 {
        let rng = &mut Rng::new(5, toy);
        let (sigma, slope) = (libm::exp10(rng.between(-2.3, 0.0)), rng.between(0.0, 0.6));
        let mean = rng.between(3.0 * sigma, 10.0 - 3.0 * sigma);
        let signal = 60.0 + 900.0 * sigma.sqrt();
        let peak: Vec<f64> = (0..signal as usize).map(|_| mean + sigma * rng.normal()).collect();
        let values = [peak, draw(rng, 2000.0, |x| libm::exp(-slope * x))].concat();
        let fitted = problem(model, &values).fit().unwrap_or_else(|why| panic!("toy {toy}: {why}")).estimates();
        assert!(
            (fitted[1].value - mean).abs() < sigma && (fitted[0].value - signal).abs() < 4.0 * fitted[0].error,
            "toy {toy}"
        );
    }
}

#[test]
fn the_units_do_not_matter() {
    let values = plain_toy(&mut Rng::new(1, 0), 300.0, 900.0);
    let plain = problem(PLAIN, &values).fit().unwrap().estimates();
    let (scaled, weights): (Vec<f64>, Vec<f64>) = values.iter().map(|x| (5e6 + 1e3 * x, 1e-9)).unzip();
    let other =
        Problem { range: [5e6, 5.01e6], weights: Some(&weights), ..problem(PLAIN, &scaled) }.fit().unwrap().estimates();
    for (i, (offset, factor)) in [(0.0, 1e-9), (5e6, 1e3), (0.0, 1e3), (0.0, 1e-9), (0.0, 1.0)].into_iter().enumerate()
    {
        assert!(((other[i].value - offset) / factor - plain[i].value).abs() < 1e-5 * plain[i].error);
        assert!((other[i].error / factor / plain[i].error - 1.0).abs() < 1e-4);
    }
}

#[test]
fn sweights_add_up_to_the_yields_and_to_one_for_each_row() {
    let values = [plain_toy(&mut Rng::new(2, 0), 300.0, 900.0), vec![11.0, f64::NAN]].concat();
    let problem = problem(PLAIN, &values);
    let fit = problem.fit().unwrap();
    let [signal, background] = fit.sweights(&values, None);
    assert!((signal.iter().sum::<f64>() - fit.estimates()[0].value).abs() < 1e-4);
    assert!((0..values.len()).all(|row| (signal[row] + background[row] - f64::from(values[row] < 10.0)).abs() < 1e-6));
    let whole = fit.in_window([0.0, 10.0], |[signal, background]| signal + background);
    assert!((whole.error * whole.error / whole.value - 1.0).abs() < 1e-3);
}

#[test]
fn a_fit_with_no_answer_says_why() {
    let failure = |values: &[f64]| problem(PLAIN, values).fit().err().unwrap();
    assert_eq!(failure(&[-1.0]), Failure::Empty);
    assert_eq!(failure(&[1.0, 2.0]).status(), "too_few_rows");
    assert_eq!(failure(&[5.0; 100]).status(), "at_bound");
    assert_eq!(failure(&plain_toy(&mut Rng::new(3, 0), 500.0, 0.0)), Failure::AtBound("background".into()));
}
