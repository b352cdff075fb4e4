//! The columns of a scan's tables.

use cutflow_learn::scan::{Estimate, Fraction, Point};

use crate::learning::inputs::nullable;
use cutflow_api::prelude::*;

type Named<T> = (&'static str, fn(&Point) -> T);

const FRACTIONS: [Named<Fraction>; 5] = [
    ("purity", |point| point.purity),
    ("efficiency", |point| point.efficiency),
    ("ghost_rate", |point| point.purity.complement()),
    ("rejection", |point| point.rejection),
    ("relative_efficiency", |point| point.relative_efficiency),
];

const COMPARISONS: [Named<Estimate>; 5] = [
    ("gain", |point| point.gain),
    ("purity_gain", |point| point.purity_gain),
    ("false_ratio", |point| point.false_ratio),
    ("baseline_purity", |point| point.baseline_purity.estimate()),
    ("baseline_efficiency", |point| point.baseline_efficiency.estimate()),
];

#[derive(Clone, Copy)]
pub struct Layout {
    /// If not, counts are integers.
    pub weighted: bool,
    pub baseline: bool,
    pub punzi: Option<f64>,
}

impl Layout {
    /// Adds the columns to `frame`, which has a row for each point. An absent point is null throughout.
    pub fn frame(self, mut frame: Frame, points: &[Option<&Point>]) -> Frame {
        let values = |of: &dyn Fn(&Point) -> f64| nullable(points.iter().map(|point| point.map_or(f64::NAN, of)));
        let counts = |of: fn(&Point) -> f64| match self.weighted {
            true => Column::from(values(&of)),
            false => points.iter().map(|point| point.map(|point| of(point) as i64)).collect::<Vec<_>>().into(),
        };
        frame.set("threshold", values(&|point| point.threshold));
        frame.set("true", counts(|point| point.signal.value));
        frame.set("false", counts(|point| point.background.value));
        for (name, of) in FRACTIONS {
            frame.set(name, values(&|point| of(point).value));
            frame.set(format!("{name}_error"), values(&|point| of(point).error));
        }
        if self.baseline {
            for (name, of) in COMPARISONS {
                frame.set(name, values(&|point| of(point).value));
                frame.set(format!("{name}_error"), values(&|point| of(point).error));
            }
        }
        frame.set("significance", values(&Point::significance));
        if let Some(sigmas) = self.punzi {
            frame.set("punzi", values(&|point| point.punzi(sigmas)));
        }
        frame.set("found", counts(|point| point.found));
        frame.set("total", counts(|point| point.total));
        frame.set("true_error", values(&|point| point.signal.error));
        frame.set("false_error", values(&|point| point.background.error));
        for (name, of) in FRACTIONS {
            frame.set(format!("{name}_low"), values(&|point| of(point).low));
            frame.set(format!("{name}_high"), values(&|point| of(point).high));
        }
        frame
    }
}
