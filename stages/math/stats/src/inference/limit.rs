//! Upper limits by CLs, with the asymptotic formulae of Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727) for the
//! statistic that they call q-tilde.

use super::profile::{Point, Profile, sigmas};
use super::{Generator, crossing};
use crate::fit::{Likelihood, Model, Sample};
use cutflow_numeric::tails::{normal_cdf, normal_quantile};

/// The bands of the expected limit, in standard deviations.
const EXPECTED_SIGMAS: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];

#[derive(Clone, Default)]
pub struct Limit {
    pub observed: Option<f64>,
    /// From two standard deviations below the median to two above.
    pub expected: [Option<f64>; 5],
}

impl Limit {
    /// Finds only the expected limits. `background` are the model's values with the parameter at `position` at zero,
    /// and `samples` give only the form of the data.
    pub fn expected(model: &Model, samples: &[Sample], background: &[f64], position: usize, confidence: f64) -> Self {
        Self::find(model, samples, background, position, confidence, None)
    }

    /// `data` is the profile of `samples`.
    pub fn of_data(model: &Model, samples: &[Sample], mut data: Profile<'_>, confidence: f64) -> Self {
        let Some(background) = data.point(0.0).map(|point| point.values.clone()) else { return Self::default() };
        Self::find(model, samples, &background, data.position, confidence, Some(data))
    }

    fn find(
        model: &Model,
        samples: &[Sample],
        background: &[f64],
        position: usize,
        confidence: f64,
        data: Option<Profile<'_>>,
    ) -> Self {
        let expected_sample = |category: usize| Generator::asimov(model, background, category, &samples[category]);
        let expected_samples: Vec<Sample> = (0..samples.len()).map(expected_sample).collect();
        // In the Asimov data the constraints' measurements have their expected values too.
        let likelihood = Likelihood::new(model, &expected_samples).with_measurements(background.to_vec());
        let first = Point { values: background.to_vec(), nll: likelihood.nll(background) };
        let mut asimov = Profile::starting(&likelihood, first, position);
        let end = likelihood.bounds(position)[1];
        let alpha = 1.0 - confidence;

        let start = model.parameters[model.owner(position).0].start.map(f64::abs).filter(|&start| start > 0.0);
        let mut step = data.as_ref().map(|data| data.step).or(start).unwrap_or(1.0);
        let expected = EXPECTED_SIGMAS.map(|band| {
            let target = band - normal_quantile(alpha * normal_cdf(band));
            step = crossing(|x| sigmas(asimov.rise(x)) - target, 0.0, -target, step, end).filter(|&x| x < end)?;
            Some(step)
        });
        let observed = data.and_then(|mut data| {
            let best = data.best().max(0.0);
            let floor = data.rise(best);
            // The quantile makes CLs nearly linear.
            let target = -normal_quantile(0.5 * alpha);
            let mut excess = |x: f64| {
                let cls = cls(sigmas(data.rise(x) - floor), sigmas(asimov.rise(x)));
                -normal_quantile(0.5 * cls) - target
            };
            let at_best = if best > 0.0 { excess(best) } else { -target };
            crossing(excess, best, at_best, expected[2].unwrap_or(step), end).filter(|&x| x < end)
        });
        Self { observed, expected }
    }
}

/// Gives CLs from the roots of the test statistic in the data and in the Asimov data (equations 65 and 66).
fn cls(observed: f64, asimov: f64) -> f64 {
    let with_signal = if observed <= asimov { observed } else { 0.5 * (observed * observed / asimov + asimov) };
    normal_cdf(-with_signal) / normal_cdf(asimov - with_signal)
}
