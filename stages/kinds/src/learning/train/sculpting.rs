//! Whether a cut on the score would sculpt the mass of the background: a figure, and warnings.

use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Axis, Colour, Dash, Figure, Mark, Marker, Point, Series};
use cutflow_learn::Sample;
use cutflow_learn::review::{shares_above, tie};
use cutflow_stats::histogram::Bins;
use rayon::prelude::*;

use super::review::Review;
use crate::learning::classes::Labelled;
use cutflow_api::prelude::*;

/// The false rows that the mass is studied on.
const SCULPTED_ROWS: usize = 20_000;
/// The correlation ratios with the mass from which a feature and the score are reported.
const TIED_FEATURE: f64 = 0.3;
const TIED_SCORE: f64 = 0.15;
/// The shares of the false rows that the cuts in the figure keep.
const KEPT_SHARES: [f64; 3] = [0.5, 0.25, 0.1];

pub struct Mass {
    /// With its unit.
    label: String,
    pub name: String,
    /// For each row of the sample.
    pub values: Vec<f64>,
    /// The rows that show the background's shape.
    background: Vec<usize>,
    pub gave_weights: bool,
}

impl Mass {
    pub fn new(mass: &Expr, Labelled { table, mixture, .. }: &Labelled, sample: &Sample) -> Result<Self> {
        let (name, values) = (mass.to_string(), table.evaluate_floats(mass)?.into_owned());
        let unit = mass.as_column().and_then(|column| table.unit(column));
        let label = literal(&unit.map_or(name.clone(), |unit| format!("{name} [{unit}]")));
        let mut background = sample.rows_of(false);
        background.retain(|&row| {
            let is_off_peak = mixture.as_ref().is_none_or(|mixture| mixture.off_peak[row]);
            sample.weight(row) > 0.0 && values[row].is_finite() && is_off_peak
        });
        Ok(Self { label, name, values, background, gave_weights: mixture.is_some() })
    }
}

impl Review<'_> {
    /// Also warns of what is tied to the mass.
    pub fn sculpting(&self, mass: &Mass, out: &mut dyn Sink) -> Figure {
        let (rows, sample, scores) = self.scored(&mass.background, SCULPTED_ROWS);
        let masses: Vec<f64> = rows.iter().map(|&row| mass.values[row]).collect();
        let (mass_shares, score_shares) = (shares_above(&masses), shares_above(&scores));
        let passes =
            KEPT_SHARES.map(|kept| score_shares.iter().map(|&above| f64::from(above < kept)).collect::<Vec<_>>());

        let ties = sample.features.par_iter().map(|values| tie(&shares_above(values), &mass_shares)).enumerate();
        let tied: Vec<_> = ties
            .filter(|&(_, ratio)| ratio > TIED_FEATURE)
            .map(|(feature, ratio)| format!("`{}` ({ratio:.2})", self.name(feature)))
            .collect();
        if !tied.is_empty() {
            out.warn(format!(
                "among the false rows, `{}` is tied to {}, which can sculpt a false peak",
                mass.name,
                tied.join(", ")
            ));
        }
        let ratio = passes.iter().chain([&score_shares]).map(|values| tie(values, &mass_shares)).fold(0.0, f64::max);
        if ratio > TIED_SCORE {
            out.warn(format!(
                "among the false rows, the score is tied to `{}` ({ratio:.2}), so a cut on it sculpts the background: see `.sculpting`",
                mass.name
            ));
        }

        let mut figure = Figure { x: Axis::new(&mass.label), ..Figure::default() };
        figure.main.y = Axis { range: [Some(0.0), None], ..Axis::new("Share of the false rows kept") };
        let central =
            || masses.iter().zip(&mass_shares).filter(|(_, above)| (0.005..0.995).contains(*above)).map(|pair| *pair.0);
        if let Some((low, high)) =
            central().reduce(f64::min).zip(central().reduce(f64::max)).filter(|ends| ends.0 < ends.1)
        {
            let bins = Bins::uniform((masses.len() / 200).clamp(6, 20), [low, high]);
            let all = bins.fill(&masses, None);
            for (index, (kept, passes)) in KEPT_SHARES.into_iter().zip(&passes).enumerate() {
                let points =
                    bins.spans().zip(bins.fill(&masses, Some(passes))).zip(&all).map(|((edges, passed), all)| {
                        Point::bin(edges, passed.sum / all.sum).with_error((kept * (1.0 - kept) / all.sum).sqrt())
                    });
                let series = Series::new(
                    format!("Top {}% in score", 100.0 * kept),
                    figure::Shape::Points,
                    Colour::nth(index),
                    points.collect(),
                );
                figure.main.series.push(Series { binned: true, marker: Marker::nth(index), ..series });
                figure.main.marks.push(Mark::horizontal(kept, Dash::Dotted));
            }
        }
        figure
    }
}
