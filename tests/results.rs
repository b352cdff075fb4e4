//! Histograms, fits, figures and reports.
