//! A forward spectrometer: simulation, pattern recognition and the track fit.
