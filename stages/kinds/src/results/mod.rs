//! What a paper shows: histograms, fits, plots and the report.

mod binned;
mod curves;
mod derived;
mod entries;
mod filled;
mod fit_curve;
mod fit_mass;
mod groups;
mod heights;
mod histogram;
mod look;
mod plot;
mod report;
mod reweight;
pub(crate) mod text_or;

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[
    entry::<histogram::Histogram>(),
    entry::<reweight::Reweight>(),
    entry::<fit_mass::FitMass>(),
    entry::<fit_curve::FitCurve>(),
    entry::<plot::Plot>(),
    entry::<report::Report>(),
];
