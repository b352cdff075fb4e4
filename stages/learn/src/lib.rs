//! Classifiers: training, scoring and export.
