//! Helices, closest approach and the two-track vertex fit.
