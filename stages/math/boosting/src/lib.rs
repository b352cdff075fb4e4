//! Boosted decision trees: training on histograms, scoring, and reading XGBoost's models.
//!
//! Histograms hold integers, and floats are summed in fixed blocks of rows, so every result has the same bits at any
//! vector width and thread count.

mod bins;
mod block;
mod boost;
mod drawn;
mod forest;
mod grow;
mod histogram;
mod logistic;
mod route;
mod scorer;
mod stopping;
mod training;
pub mod xgboost;

pub use bins::{Edges, MAX_BINS};
pub use forest::{Branch, Forest, Link, Node, Tree};
pub use scorer::Scorer;
pub use stopping::Stopping;
pub use training::{MAX_LEAVES, Round, Settings, Table, Trained, train};
