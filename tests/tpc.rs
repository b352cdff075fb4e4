//! The simulated time projection chamber, and the V0 paper.
