//! Labels, classifiers and the choice of a cut.
