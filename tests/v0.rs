//! Finding V0 decays.
