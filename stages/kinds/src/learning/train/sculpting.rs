//! Whether a cut on the score would sculpt the mass of the background: a figure, and a warning.

use cutflow_api::histogram::Bins;
use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Axis, Colour, Dash, Figure, Mark, Marker, Point, Series};
use cutflow_learn::review::shares_above;
use cutflow_learn::scan::{ScannedRows, Thresholds, scan};
use cutflow_learn::sculpting::{Bias, Selection};
use cutflow_learn::{Goal, Keep, Missing, Sample};

use super::review::Review;
use crate::learning::classes::Labelled;
use crate::learning::{inputs, sculpting};
use cutflow_api::prelude::*;

/// The background rows that the figure shows.
const SCULPTED_ROWS: usize = 20_000;
/// The rows of each class that the bias is measured on.
const TESTED_ROWS: usize = 200_000;
/// The shares of the background rows that the cuts in the figure keep.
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
    /// If it gave the weights, whether each row lies away from the peak.
    off_peak: Option<Vec<bool>>,
}

impl Mass {
    pub fn new(
        mass: &Expr,
        Labelled { table, mixture, .. }: &Labelled,
        sample: &Sample,
        missing: &Missing,
    ) -> Result<Self> {
        let name = mass.to_string();
        let values = inputs::features_with_gaps(table, std::slice::from_ref(mass), missing)?.remove(0).into_owned();
        let unit = mass.as_column().and_then(|column| table.unit(column));
        let label = literal(&unit.map_or(name.clone(), |unit| format!("{name} [{unit}]")));
        let mut background = sample.rows_of(false);
        background.retain(|&row| {
            let is_off_peak = mixture.as_ref().is_none_or(|mixture| mixture.off_peak[row]);
            sample.weight(row) > 0.0 && values[row].is_finite() && is_off_peak
        });
        let off_peak = mixture.as_ref().map(|mixture| mixture.off_peak.clone());
        Ok(Self { label, name, values, background, gave_weights: mixture.is_some(), off_peak })
    }
}

impl Review<'_> {
    /// No working point is known yet, so this is at the one that a scan for the best significance would choose.
    pub fn bias(&self, mass: &Mass) -> Option<Bias> {
        let mut rows = Vec::new();
        let mut labels = Vec::new();
        let mut weights = Vec::new();
        let mut scores = Vec::new();
        for label in [false, true] {
            let class = self.sample.rows_of(label);
            let (taken, sample, their_scores) = self.scored(&class, TESTED_ROWS);
            let stands_for = class.len() as f64 / taken.len() as f64;
            rows.extend(taken);
            labels.extend(sample.labels);
            weights.extend(sample.weights.iter().map(|weight| weight * stands_for));
            scores.extend(their_scores);
        }
        let scanned =
            ScannedRows { values: &scores, labels: &labels, weights: Some(&weights), ..ScannedRows::default() };
        let best = scan(scanned, Keep::Above, Thresholds::Given(&[]), Some(Goal::Significance)).working_point?;
        let passes: Vec<bool> = scores.iter().map(|&score| score >= best.threshold).collect();
        let masses: Vec<f64> = rows.iter().map(|&row| mass.values[row]).collect();
        let off_peak: Option<Vec<bool>> = mass.off_peak.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect());
        let off_peak = off_peak.as_deref();
        Selection { masses: &masses, labels: &labels, weights: Some(&weights), passes: &passes, off_peak }.bias()
    }

    /// Also warns if a cut on the score would bias the yield.
    pub fn sculpting(&self, mass: &Mass, out: &mut dyn Sink) -> Figure {
        sculpting::warn(&[self.bias(mass)], "the cut of the best significance", &mass.name, out);

        let (rows, _, scores) = self.scored(&mass.background, SCULPTED_ROWS);
        let masses: Vec<f64> = rows.iter().map(|&row| mass.values[row]).collect();
        let mass_shares = shares_above(&masses);
        let score_shares = shares_above(&scores);
        let passes =
            KEPT_SHARES.map(|kept| score_shares.iter().map(|&above| f64::from(above < kept)).collect::<Vec<_>>());

        let mut figure = Figure { x: Axis::new(&mass.label), ..Figure::default() };
        figure.main.y = Axis { range: [Some(0.0), None], ..Axis::new("Share of the background rows kept") };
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
