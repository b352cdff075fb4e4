//! Boosted decision trees: training on histograms, scoring, explaining, and reading XGBoost's models.
//!
//! Histograms hold integers, and floats are summed in fixed blocks of rows, so every result has the same bits at any
//! vector width and thread count.

mod bins;
mod block;
mod boost;
mod classes;
mod decorrelate;
mod drawn;
mod explain;
mod forest;
mod grow;
mod histogram;
mod loss;
mod route;
mod scorer;
mod settings;
mod stopping;
mod training;
pub mod xgboost;

pub use bins::{Edges, MAX_BINS};
pub use decorrelate::{Decorrelated, Drift, Flattening, train_decorrelated};
pub use explain::Explainer;
pub use forest::{Branch, Forest, Link, Node, Tree};
pub use scorer::Scorer;
pub use settings::{MAX_LEAVES, Settings};
pub use stopping::Stopping;
pub use training::{Round, Table, Trained, train};
