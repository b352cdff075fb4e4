//! Classifiers and rectangular cuts on plain slices: training, scoring, scanning a threshold, and export.
//!
//! Every result has the same bits at any vector width and thread count.

pub mod calibration;
pub mod cuts;
mod decimals;
mod diagnostics;
mod error;
mod explaining;
mod fingerprints;
mod goal;
mod model;
pub mod network;
mod onnx;
mod ranking;
pub mod review;
pub mod reweighting;
mod sample;
pub mod scan;
mod scoring;
pub mod sculpting;
mod split;
#[cfg(test)]
mod testing;
mod training;
mod transform;

pub use cutflow_boosting as trees;
pub use decimals::evenly_spaced;
pub use diagnostics::{Diagnostics, OneClass};
pub use error::Error;
pub use explaining::Explainer;
pub use fingerprints::{Baseline, Fingerprints, Overlap};
pub use goal::Goal;
pub use model::{Classifier, Folds, Missing, Model, order_by_name};
pub use onnx::to_onnx;
pub use ranking::Keep;
pub use sample::{NamedClasses, Sample, check_finite, find_wrong, is_usable, most_imbalance, stride};
pub use scoring::Scorer;
pub use split::Split;
pub use training::{Cycle, Method, Trained, train};
pub use transform::Scaling;
