//! Special functions, intervals, minimisation and fits.
