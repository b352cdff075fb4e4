//! Holds a fit against the histogram of its data: the pulls, chi2 and the figure.

use cutflow_figure::{self as figure, Colour, Dash, Figure, Point, Series};
use cutflow_stats::Estimate;
use cutflow_stats::histogram::Bins;
use cutflow_stats::interval::Count;
use cutflow_stats::peak::{Background, PeakFit};

use super::super::binned::Normalise;
use super::super::heights;
use super::super::look::{Quantity, measurement, pull_panel};
use super::{CURVE_POINTS, FitMass, Fitted};
use cutflow_api::prelude::*;

impl FitMass {
    pub(super) fn draw(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let Fitted { fit, x, bins, counts } = task.state()?;
        let x = x.labelled(&self.x_label);
        let mut figure = Figure { x: x.axis(), ..Figure::default() };
        figure.main.y.label = Normalise::None.label(&bins, &x);
        let points = heights::points(&bins, &counts, Normalise::None);
        let data = Series::new("Data", figure::Shape::Points, Colour::BLACK, points);
        figure.main.series.push(Series { binned: true, ..data });
        match &fit {
            Ok(fit) => self.draw_fit(fit, &x, &bins, pulls(fit, &bins, &counts), &mut figure),
            Err(failure) => figure.notes.push(format!("No fit: {}", failure.to_string().replace('`', ""))),
        }
        self.look().publish(figure, out)
    }

    fn draw_fit(&self, fit: &PeakFit, x: &Quantity, bins: &Bins, pulls: Vec<Point>, figure: &mut Figure) {
        let ([low, high], [mean, sigma]) = (bins.range(), ["mean", "sigma"].map(|name| self.estimate(fit, name).value));
        let mut positions = Bins::uniform(CURVE_POINTS, [low, high]).edges().to_vec();
        positions
            .extend((-40..=40).map(|step| mean + 0.1 * sigma * f64::from(step)).filter(|x| (low..high).contains(x)));
        positions.sort_by(f64::total_cmp);
        let (densities, width) = (fit.densities(&positions), (high - low) / bins.count() as f64);
        let curve = |label: &str, colour, dash, height: fn(&[f64; 2]) -> f64| {
            let points = positions.iter().zip(&densities).map(|(&x, density)| Point::new(x, width * height(density)));
            Series { dash, ..Series::new(label, figure::Shape::Line, colour, points.collect()) }
        };
        figure.main.series.push(curve("Fit", Colour::BLUE, Dash::Solid, |[s, b]| s + b));
        if self.background != Background::None {
            figure.main.series.push(curve("Background", Colour::RED, Dash::Dashed, |[_, b]| *b));
        }
        if !self.hide_values {
            let shown = |name| {
                let Estimate { value, error } = self.estimate(fit, name);
                measurement(value, error)
            };
            let (chi2, ndof) = goodness(fit, &pulls);
            figure.notes = vec![
                format!("$N_\\mathrm{{sig}}$ = {}", shown("signal")),
                format!("$\\mu$ = {}", x.amount(&shown("mean"))),
                format!("$\\sigma$ = {}", x.amount(&shown("sigma"))),
                format!("$\\chi^2$/ndof = {chi2:.1}/{ndof}"),
            ];
        }
        figure.lower = Some(pull_panel(pulls, true));
    }
}

/// Enough bins to show the peak and no more than the rows can fill, of a round width if the range allows.
pub fn bin_count([low, high]: [f64; 2], entries: usize, sigma: Option<f64>) -> usize {
    let for_rows = 1.3 * (entries as f64).sqrt();
    let wanted = sigma.map_or(for_rows, |sigma| (for_rows * 2.0 * (high - low) / sigma).sqrt()).clamp(20.0, 100.0);
    let is_round = |count: &usize| {
        ["1.00", "2.00", "2.50", "4.00", "5.00"].contains(&&format!("{:.2e}", (high - low) / *count as f64)[..4])
    };
    let candidates = (0.7 * wanted) as usize..=(1.35 * wanted) as usize;
    let is_usable = low.is_finite() && high.is_finite();
    candidates
        .filter(|count| is_usable && is_round(count))
        .min_by_key(|count| count.abs_diff(wanted as usize))
        .unwrap_or(wanted as usize)
}

/// Each bin's signed root of the Poisson deviance, which stays Gaussian down to a few rows. With weights, its
/// difference over its error.
pub fn pulls(fit: &PeakFit, bins: &Bins, counts: &[Count]) -> Vec<Point> {
    let [sum, squares] = counts.iter().fold([0.0; 2], |total, count| [total[0] + count.sum, total[1] + count.squares]);
    let is_weighted = counts.iter().any(|count| count.sum != count.squares);
    let pull = |(edges, count): ([f64; 2], &Count)| {
        let (found, expected) = (count.sum, fit.yields(edges).iter().sum::<f64>());
        let pull = if is_weighted {
            // A sparse bin's own weights say little about its error.
            (found - expected) / count.squares.max(expected * squares / sum).sqrt()
        } else {
            let deviance = expected - found + if found > 0.0 { found * libm::log(found / expected) } else { 0.0 };
            (2.0 * deviance.max(0.0)).sqrt().copysign(found - expected)
        };
        // Far from a pure peak a bin is bound to be empty, and tests nothing.
        Point::bin(edges, if count.squares == 0.0 && expected < 0.1 * squares / sum { f64::NAN } else { pull })
    };
    bins.spans().zip(counts).map(pull).collect()
}

/// chi2 and its degrees of freedom.
pub fn goodness(fit: &PeakFit, pulls: &[Point]) -> (f64, i64) {
    let squares = || pulls.iter().filter(|pull| !pull.y.is_nan()).map(|pull| pull.y * pull.y);
    (squares().sum(), squares().count() as i64 - fit.free as i64)
}
