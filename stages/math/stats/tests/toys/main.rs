//! Ensembles of fits with default settings, to samples that are drawn from known truth.
//!
//! `CUTFLOW_TOYS=10` makes each ten times as large, and `--nocapture` prints their figures.

mod samples;

use cutflow_histogram::Bins;
use cutflow_numeric::Rng;
use cutflow_stats::fit::{Fit, Likelihood, Method, Model, Rule, SWeights, Sample, Shape, Unbinned};
use cutflow_stats::{Estimate, Failure};
use samples::*;

const LINE: Shape = Shape::Legendre(1);

struct Ensemble<'a> {
    toys: u64,
    model: Model,
    /// In every category. The first is a yield.
    truth: &'a [(&'a str, f64)],
    /// A fit is on a wrong peak if its `a.mean` is further than this, and than three errors, from the truth.
    reach: f64,
    /// How far the pulls' mean may be from 0 and their width from 1, beyond their errors. Few rows make them skew.
    slack: f64,
}

impl Ensemble<'_> {
    #[track_caller]
    fn run(&self, sample: impl Fn(&mut Rng) -> Vec<Sample>) {
        let factor = std::env::var("CUTFLOW_TOYS").map_or(1, |factor| factor.parse().unwrap());
        let toys = self.toys * factor;
        let mut fits: Vec<Fit> = Vec::new();
        let mut faults = Vec::new();
        for toy in 0..toys {
            match Likelihood::new(&self.model, &sample(&mut Rng::new(11, toy))).fit() {
                Ok(fit) if fit.failures.iter().all(Option::is_none) => fits.push(fit),
                other => faults.push(format!("toy {toy}: {:?}", other.map(|fit| fit.failures))),
            }
        }
        let estimates = |name: &str| -> Vec<Estimate> {
            let positions = self.model.positions(self.model.find(name).unwrap());
            fits.iter().flat_map(|fit| positions.clone().map(|position| fit.estimate(position))).collect()
        };
        let mean = self.truth.iter().find(|(name, _)| *name == "a.mean");
        let wrong = mean.map_or(0, |(name, truth)| {
            estimates(name)
                .iter()
                .filter(|found| (found.value - truth).abs() > self.reach.max(3.0 * found.error))
                .count()
        });
        let held = fits.iter().filter(|fit| !fit.held.is_empty()).count();
        let name = std::thread::current().name().unwrap_or_default().to_owned();
        let mut report = format!(
            "{name}: {} of {toys} answer, {held} hold, {wrong} wrong {:?}",
            fits.len(),
            &faults[..faults.len().min(4)]
        );

        let mut is_sound = wrong == 0 && faults.len() as u64 * 100 <= toys.max(100);
        for &(name, truth) in self.truth {
            let pulls = estimates(name).into_iter().map(|found| (found.value - truth) / found.error);
            let pulls: Vec<f64> = pulls.filter(|pull| pull.is_finite()).collect();
            let count = pulls.len() as f64;
            let mean = pulls.iter().sum::<f64>() / count;
            let width = (pulls.iter().map(|pull| (pull - mean) * (pull - mean)).sum::<f64>() / count).sqrt();
            let covered = pulls.iter().filter(|pull| pull.abs() < 1.0).count() as f64 / count;
            report += &format!(
                "\n    {name}: pull {mean:.3} ± {:.3}, width {width:.3}, covers {covered:.3}",
                width / count.sqrt()
            );
            is_sound &= mean.abs() < self.slack + 3.5 / count.sqrt();
            is_sound &= (width - 1.0).abs() < self.slack + 3.5 / (2.0 * count).sqrt();
        }
        println!("{report}");
        assert!(is_sound);
    }
}

fn ensemble<'a>(toys: u64, model: Model, truth: &'a [(&'a str, f64)]) -> Ensemble<'a> {
    Ensemble { toys, model, truth, reach: 0.3, slack: 0.1 }
}

fn on_a_line(rng: &mut Rng, signal: f64, background: f64) -> Vec<f64> {
    [gaussian(rng, signal, 4.0, 0.3), line(rng, background)].concat()
}

#[test]
fn a_gaussian_on_a_line() {
    let truth = [("a", 500.0), ("a.mean", 4.0), ("a.sigma", 0.3), ("b", 1500.0), ("b.c1", -0.4)];
    ensemble(300, plain(Shape::Gaussian, LINE), &truth).run(|rng| rows(&[on_a_line(rng, 500.0, 1500.0)]));
}

#[test]
fn twenty_rows() {
    let model = plain(Shape::Gaussian, Shape::FLAT);
    Ensemble { reach: 0.6, slack: 0.3, ..ensemble(300, model, &[("a", 16.0), ("a.mean", 4.0)]) }
        .run(|rng| rows(&[gaussian(rng, 16.0, 4.0, 0.3), draw(rng, 4.0, |_| 1.0)]));
}

#[test]
fn a_clean_peak() {
    Ensemble {
        slack: 0.2,
        ..ensemble(200, plain(Shape::Gaussian, LINE), &[("a", 60.0), ("a.mean", 4.0), ("a.sigma", 0.3)])
    }
    .run(|rng| rows(&[gaussian(rng, 60.0, 4.0, 0.3)]));
}

#[test]
fn a_gaussian_as_a_double_crystal_ball() {
    // A tail can only add to the yield, which so comes out 0.4 errors high.
    let model = plain(Shape::DoubleCrystalBall, Shape::Exponential);
    Ensemble { slack: 0.4, ..ensemble(60, model, &[("a", 3000.0), ("a.mean", 5.0)]) }
        .run(|rng| rows(&[gaussian(rng, 3000.0, 5.0, 0.35), falling(rng, 3000.0, 8.0)]));
}

#[test]
fn a_gaussian_as_a_double_gaussian() {
    Ensemble { slack: 0.15, ..ensemble(60, plain(Shape::DoubleGaussian, LINE), &[("a", 1000.0), ("a.mean", 4.0)]) }
        .run(|rng| rows(&[on_a_line(rng, 1000.0, 1000.0)]));
}

#[test]
fn a_like_sign_subtraction() {
    let truth = [("a", 500.0), ("a.mean", 5.0), ("a.sigma", 0.4)];
    Ensemble { slack: 0.15, ..ensemble(200, plain(Shape::Gaussian, LINE), &truth) }.run(|rng| {
        let unlike = [gaussian(rng, 500.0, 5.0, 0.4), line(rng, 3000.0)].concat();
        let like = line(rng, 3000.0);
        let weights = [vec![1.0; unlike.len()], vec![-1.0; like.len()]].concat();
        vec![Sample::Rows(Unbinned { columns: vec![[unlike, like].concat()], weights: Some(weights) })]
    });
}

#[test]
fn a_faint_peak_on_a_steep_background() {
    let truth = [("a", 100.0), ("a.mean", 6.0), ("b.slope", -1.0)];
    Ensemble { reach: 0.4, slack: 0.15, ..ensemble(60, plain(Shape::Gaussian, Shape::Exponential), &truth) }
        .run(|rng| rows(&[gaussian(rng, 100.0, 6.0, 0.4), falling(rng, 20_000.0, 1.0)]));
}

#[test]
fn a_million_rows() {
    let truth = [("a", 2e4), ("a.mean", 4.0), ("a.sigma", 0.05), ("b.slope", -0.2)];
    ensemble(6, plain(Shape::Gaussian, Shape::Exponential), &truth)
        .run(|rng| rows(&[gaussian(rng, 2e4, 4.0, 0.05), falling(rng, 9.8e5, 5.0)]));
}

fn weighted(rng: &mut Rng, [lightest, heaviest]: [f64; 2]) -> Unbinned {
    let values = on_a_line(rng, 1000.0, 2000.0);
    Unbinned { weights: Some(values.iter().map(|_| rng.between(lightest, heaviest)).collect()), columns: vec![values] }
}

const WEIGHTED: [(&str, f64); 5] = [("a", 1500.0), ("a.mean", 4.0), ("a.sigma", 0.3), ("b", 3000.0), ("b.c1", -0.4)];

#[test]
fn weights_of_either_sign() {
    ensemble(200, plain(Shape::Gaussian, LINE), &WEIGHTED).run(|rng| vec![Sample::Rows(weighted(rng, [-1.0, 4.0]))]);
}

#[test]
fn bins_as_wide_as_the_peak() {
    for weights in [[1.5, 1.5], [-1.0, 4.0]] {
        ensemble(150, plain(Shape::Gaussian, LINE), &WEIGHTED)
            .run(|rng| vec![Sample::Bins(weighted(rng, weights).binned(&[Bins::uniform(20, RANGE)]))]);
    }
}

#[test]
fn a_fixed_peak_on_pure_background() {
    let model = model(&[&[Shape::Gaussian], &[LINE]], fixing(&[("a.mean", 4.0), ("a.sigma", 0.3)]), 1);
    ensemble(200, model, &[("a", 0.0), ("b", 2000.0)]).run(|rng| rows(&[line(rng, 2000.0)]));
}

#[test]
fn a_deficit_among_few_rows_does_not_run_away() {
    let model = model(&[&[Shape::Gaussian], &[Shape::Exponential]], fixing(&[("a.mean", 5.0), ("a.sigma", 0.33)]), 1);
    for toy in 0..200 {
        let samples = rows(&[falling(&mut Rng::new(3, toy), 18.0, 12.0)]);
        let fit = Likelihood::new(&model, &samples).fit().unwrap_or_else(|why| panic!("toy {toy}: {why}"));
        let density = model.density(&fit.values, 0);
        let [signal, background] =
            [0, 1].map(|component| density.yields()[component] * density.along(component, 0, &[5.0])[0]);
        assert!(
            signal + background > -1e-2 && fit.values[0] > -4.0 && fit.estimate(0).error > 0.5,
            "toy {toy}: {fit:?}"
        );
    }
}

#[test]
fn a_double_gaussian_on_an_exponential() {
    let truth = [("a", 15e3), ("a.mean", 6.0), ("a.sigma", 0.2), ("a.sigma_wide", 0.6), ("a.fraction", 0.6)];
    ensemble(30, plain(Shape::DoubleGaussian, Shape::Exponential), &truth)
        .run(|rng| rows(&[gaussian(rng, 9e3, 6.0, 0.2), gaussian(rng, 6e3, 6.0, 0.6), falling(rng, 5e3, 3.0)]));
}

#[test]
fn a_crystal_ball() {
    let truth = [("a", 5e3), ("a.mean", 7.0), ("a.sigma", 0.4), ("a.alpha", 1.2)];
    Ensemble { slack: 0.15, ..ensemble(30, plain(Shape::CrystalBall, Shape::FLAT), &truth) }
        .run(|rng| rows(&[draw(rng, 5e3, |x| crystal_ball((x - 7.0) / 0.4, 1.2, 3.0)), draw(rng, 1e3, |_| 1.0)]));
}

#[test]
fn a_voigtian_on_a_cubic() {
    let model = plain(Shape::Voigtian, Shape::Bernstein(3));
    let truth = [("a", 8e3), ("a.mean", 5.0), ("a.sigma", 0.15), ("a.width", 0.2)];
    Ensemble { slack: 0.15, ..ensemble(30, model, &truth) }.run(|rng| {
        let peak = many(rng, 8e3, |rng| {
            5.0 + 0.15 * rng.normal() + 0.1 * libm::tan(rng.between(-0.5, 0.5) * std::f64::consts::PI)
        });
        rows(&[peak, draw(rng, 8e3, |x| 0.1 + 0.006 * x * x * (10.0 - x))])
    });
}

#[test]
fn a_peak_below_an_argus_endpoint() {
    let truth = [("a", 300.0), ("a.mean", 8.0), ("b.c", -1.0)];
    Ensemble { slack: 0.2, ..ensemble(50, plain(Shape::Gaussian, Shape::Argus), &truth) }.run(|rng| {
        let argus = |x: f64| {
            let u = (1.0 - x * x / 81.0).max(0.0);
            x * u.sqrt() * libm::exp(-u) / 3.3
        };
        rows(&[gaussian(rng, 300.0, 8.0, 0.2), draw(rng, 2000.0, argus)])
    });
}

#[test]
fn a_johnson_above_a_threshold() {
    let truth = [("a", 3000.0), ("a.mu", 4.0), ("a.lambda", 0.3), ("a.delta", 1.5)];
    Ensemble { slack: 0.25, ..ensemble(30, plain(Shape::Johnson, Shape::Dstar), &truth) }.run(|rng| {
        let peak = many(rng, 3000.0, |rng| 4.0 + 0.3 * libm::sinh((rng.normal() + 0.2) / 1.5));
        rows(&[peak, draw(rng, 5000.0, |x| 1.0 - libm::exp(-(x - 1.0) / 2.0))])
    });
}

#[test]
fn two_peaks_with_no_starts() {
    let model = model(&[&[Shape::Gaussian], &[Shape::Gaussian], &[Shape::Exponential]], |_| {}, 1);
    let truth = [("a", 1500.0), ("a.mean", 6.0), ("b", 400.0), ("b.mean", 3.5)];
    ensemble(60, model, &truth).run(|rng| {
        rows(&[gaussian(rng, 1500.0, 6.0, 0.3), gaussian(rng, 400.0, 3.5, 0.27), falling(rng, 3000.0, 6.0)])
    });
}

#[test]
fn categories_that_share_a_shape() {
    let model =
        model(&[&[Shape::Gaussian], &[LINE]], |parameter| parameter.shared = parameter.name.starts_with("a."), 4);
    ensemble(50, model, &[("a", 60.0), ("a.mean", 4.0), ("a.sigma", 0.3), ("b.c1", -0.4)])
        .run(|rng| (0..4).flat_map(|_| rows(&[on_a_line(rng, 60.0, 400.0)])).collect());
}

#[test]
fn a_mass_and_a_lifetime() {
    let resolution = fixing(&[("a.resolution", 0.1), ("b.resolution", 0.1), ("a.bias", 1.0), ("b.bias", 1.0)]);
    let model = model(&[&[Shape::Gaussian, Shape::Decay], &[LINE, Shape::Decay]], resolution, 1);
    ensemble(50, model, &[("a", 500.0), ("a.mean", 4.0), ("a.lifetime", 1.5), ("b.lifetime", 0.5)]).run(|rng| {
        let masses = [gaussian(rng, 500.0, 4.0, 0.3), line(rng, 1500.0)];
        let mut times = Vec::new();
        for (masses, lifetime) in masses.iter().zip([1.5, 0.5]) {
            let time = || 1.0 + lifetime * rng.exponential() + 0.1 * rng.normal();
            times.extend(std::iter::repeat_with(time).filter(|t| (0.0..10.0).contains(t)).take(masses.len()));
        }
        vec![Sample::Rows(Unbinned { columns: vec![masses.concat(), times], weights: None })]
    });
}

#[test]
fn a_clean_peak_under_any_background() {
    for background in [Shape::Legendre(4), Shape::Exponential, Shape::Bernstein(2)] {
        Ensemble { slack: 0.2, ..ensemble(40, plain(Shape::Gaussian, background), &[("a", 200.0), ("a.mean", 4.0)]) }
            .run(|rng| rows(&[gaussian(rng, 200.0, 4.0, 0.3), draw(rng, 1.0, |_| 1.0)]));
    }
}

#[test]
fn a_peak_on_a_polynomial_that_reaches_zero() {
    let model = plain(Shape::Gaussian, Shape::Legendre(2));
    Ensemble { slack: 0.15, ..ensemble(100, model, &[("a", 100.0), ("a.mean", 4.0), ("b", 300.0)]) }
        .run(|rng| rows(&[gaussian(rng, 100.0, 4.0, 0.3), draw(rng, 300.0, |x| x * (15.0 - x) / 57.0)]));
}

#[test]
fn categories_that_share_nothing() {
    let model = model(&[&[Shape::Gaussian], &[Shape::Exponential]], |_| {}, 6);
    Ensemble { slack: 0.15, ..ensemble(20, model, &[("a", 80.0), ("a.mean", 4.0)]) }
        .run(|rng| (0..6).flat_map(|_| rows(&[gaussian(rng, 80.0, 4.0, 0.3), falling(rng, 300.0, 4.0)])).collect());
}

#[test]
fn a_gap_in_the_range() {
    let mut model = plain(Shape::Gaussian, LINE);
    model.observables[0].gaps = vec![[4.2, 6.5]];
    ensemble(100, model, &[("a", 1000.0), ("a.mean", 4.0), ("b", 1500.0), ("b.c1", -0.4)]).run(|rng| {
        let mut values = on_a_line(rng, 1000.0, 1500.0);
        values.retain(|x| !(4.2..6.5).contains(x));
        rows(&[values])
    });
}

#[test]
fn the_peak_is_found_wherever_it_is_and_however_wide() {
    let model = plain(Shape::Gaussian, Shape::Exponential);
    for toy in 0..300 {
        let rng = &mut Rng::new(5, toy);
        let (sigma, slope) = (libm::exp10(rng.between(-2.3, 0.0)), rng.between(0.0, 0.6));
        let mean = rng.between(3.0 * sigma, 10.0 - 3.0 * sigma);
        let signal = 60.0 + 900.0 * sigma.sqrt();
        let samples = rows(&[gaussian(rng, signal, mean, sigma), draw(rng, 2000.0, |x| libm::exp(-slope * x))]);
        let fit = Likelihood::new(&model, &samples).fit().unwrap_or_else(|why| panic!("toy {toy}: {why}"));
        let found = fit.estimate(0);
        assert!((fit.values[1] - mean).abs() < sigma && (found.value - signal).abs() < 4.5 * found.error, "toy {toy}");
    }
}

#[test]
fn pure_background_never_gives_a_spike() {
    let model = plain(Shape::Gaussian, Shape::Exponential);
    for toy in 0..200 {
        let samples = rows(&[falling(&mut Rng::new(7, toy), 1000.0, 2.0)]);
        match Likelihood::new(&model, &samples).fit() {
            Ok(fit) => assert!(
                fit.values[2] > 0.005 && fit.values[0] < 4.5 * fit.estimate(0).error,
                "toy {toy}: {:?}",
                fit.values
            ),
            Err(failure) => assert_eq!(failure.status(), "undetermined", "toy {toy}"),
        }
    }
}

#[test]
fn the_units_do_not_matter() {
    let values = on_a_line(&mut Rng::new(1, 0), 300.0, 900.0);
    let mut model = plain(Shape::Gaussian, LINE);
    let first = Likelihood::new(&model, &rows(std::slice::from_ref(&values))).fit().unwrap();
    model.observables[0].range = [5e6, 5.01e6];
    let (scaled, weights): (Vec<f64>, Vec<f64>) = values.iter().map(|x| (5e6 + 1e3 * x, 1e-9)).unzip();
    let samples = [Sample::Rows(Unbinned { columns: vec![scaled], weights: Some(weights) })];
    let other = Likelihood::new(&model, &samples).fit().unwrap();
    for (i, (offset, factor)) in [(0.0, 1e-9), (5e6, 1e3), (0.0, 1e3), (0.0, 1e-9), (0.0, 1.0)].into_iter().enumerate()
    {
        let (first, other) = (first.estimate(i), other.estimate(i));
        assert!(((other.value - offset) / factor - first.value).abs() < 1e-4 * first.error);
        assert!((other.error / factor / first.error - 1.0).abs() < 1e-3);
    }
}

#[test]
fn sweights_add_up_to_the_yields_and_to_one_for_each_row() {
    let values = on_a_line(&mut Rng::new(2, 0), 300.0, 900.0);
    let (model, samples) = (plain(Shape::Gaussian, LINE), rows(std::slice::from_ref(&values)));
    let fit = Likelihood::new(&model, &samples).fit().unwrap();
    let all = [values, vec![11.0, f64::NAN]].concat();
    let weights = SWeights::new(&model, &fit.values, 0, &samples[0]).unwrap().of(&model, &fit.values, 0, &[&all], None);
    assert!((weights[0].iter().sum::<f64>() - fit.values[0]).abs() < 1e-4);
    assert!((0..all.len()).all(|row| (weights[0][row] + weights[1][row] - f64::from(all[row] < 10.0)).abs() < 1e-5));
}

#[test]
fn a_yield_on_its_bound_is_held_and_has_an_error() {
    let model = plain(Shape::Gaussian, Shape::FLAT);
    let values = gaussian(&mut Rng::new(3, 0), 500.0, 4.0, 0.3);
    let fit = Likelihood::new(&model, &rows(std::slice::from_ref(&values))).fit().unwrap();
    assert_eq!((fit.method, &fit.held[..], fit.values[3]), (Method::Unbinned, &[3][..], 0.0));
    assert!((fit.values[0] - values.len() as f64).abs() < 1e-3);
    assert!((fit.estimate(0).error / fit.values[0].sqrt() - 1.0).abs() < 1e-2);
    assert!((1.0..2.5).contains(&fit.estimate(3).error));
}

#[test]
fn a_fit_with_no_answer_says_why() {
    let failure = |model: &Model, values: Vec<f64>| Likelihood::new(model, &rows(&[values])).fit().err().unwrap();
    let model = plain(Shape::Gaussian, LINE);
    assert_eq!(failure(&model, Vec::new()), Failure::Empty);
    assert_eq!(failure(&model, vec![1.0, 2.0]).status(), "too_few_rows");
    assert_eq!(failure(&model, vec![5.0; 100]).status(), "undetermined");
    let mut twins = plain(Shape::FLAT, Shape::FLAT);
    assert_eq!(failure(&twins, line(&mut Rng::new(1, 0), 100.0)), Failure::Undetermined("b".into()));
    twins.parameters[0].rule = Rule::Fixed(f64::NAN);
    assert_eq!(failure(&twins, line(&mut Rng::new(1, 0), 100.0)), Failure::BadStart);
}
