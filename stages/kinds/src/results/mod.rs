//! What a paper shows: histograms, fits, plots and the report.

mod binned;
mod curves;
mod derived;
mod experiment;
mod fit;
mod fit_curve;
mod fit_mass;
mod groups;
mod heights;
mod histograms;
mod look;
mod piles;
mod plot;
mod ratio;
mod report;
mod spans;
mod stack;
mod systematics;
pub(crate) mod text_or;

use cutflow_api::{Entry, entry};
pub use report::comparison;

pub const KINDS: &[Entry] = &[
    entry::<histograms::histogram::Histogram>(),
    entry::<histograms::efficiency::Efficiency>(),
    entry::<histograms::reweight::Reweight>(),
    entry::<fit::Fit>(),
    entry::<fit_mass::FitMass>(),
    entry::<fit_curve::FitCurve>(),
    entry::<fit::generate::Generate>(),
    entry::<plot::Plot>(),
    entry::<stack::Stack>(),
    entry::<systematics::Systematics>(),
    entry::<report::Report>(),
];
