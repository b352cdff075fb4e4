//! What the choice of a working point adds to its errors.
//!
//! A goal matches some fraction, such as the purity, to a number or to the baseline's. On other events the threshold
//! moves until they match again, and every other quantity moves along the curve with it. To first order it then varies
//! as `quantity - slope * mismatch` does at a fixed threshold, with the slope of one against the other along the curve.

use super::Ranking;
use super::tally::{Derived, Shares, Tally, Term};
use crate::goal::{Goal, Matched, Yields};

/// The slope is a secant over this many errors of the mismatch on either side, which is where other samples would end.
const SECANT_ERRORS: f64 = 1.5;
const AT_THRESHOLD: [Term; 3] = [Term::Signal, Term::Background, Term::Found];
const IN_BASELINE: [Term; 3] = [Term::BaselineSignal, Term::BaselineBackground, Term::BaselineFound];

#[derive(Clone)]
pub struct Matching {
    /// The matched fraction at the threshold, less what it should be.
    mismatch: Derived,
    /// How the sums change along the curve.
    direction: Shares,
}

/// What a goal asks of one fraction.
#[derive(Clone, Copy)]
pub struct Target {
    matched: Matched,
    wanted: Derived,
}

impl Target {
    /// Absent for a goal that fixes no fraction.
    pub fn of(goal: Goal, tally: &Tally) -> Option<Self> {
        let (matched, wanted) = match goal {
            Goal::Baseline(matched) => return Some(Self { matched, wanted: fraction(matched, tally, IN_BASELINE) }),
            Goal::Purity(purity) => (Matched::Purity, purity),
            Goal::GhostRate(rate) => (Matched::Purity, 1.0 - rate),
            Goal::Rejection(rejection) => (Matched::Rejection, rejection),
            Goal::Efficiency(efficiency) => (Matched::Efficiency, efficiency),
            Goal::RelativeEfficiency(efficiency) => (Matched::RelativeEfficiency, efficiency),
            Goal::Significance | Goal::Punzi(_) | Goal::Threshold(_) => return None,
        };
        Some(Self { matched, wanted: Derived::constant(wanted) })
    }

    /// The goal that asks for `offset` more.
    pub fn goal(self, offset: f64) -> Goal {
        let wanted = self.wanted.value + offset;
        match self.matched {
            Matched::Purity => Goal::Purity(wanted),
            Matched::Rejection => Goal::Rejection(wanted),
            Matched::Efficiency => Goal::Efficiency(wanted),
            Matched::RelativeEfficiency => Goal::RelativeEfficiency(wanted),
        }
    }
}

fn fraction(matched: Matched, tally: &Tally, [signal, background, found]: [Term; 3]) -> Derived {
    let ratio = |part: Term, whole: &[Term]| tally.of(&[part]).over(tally.of(whole));
    match matched {
        Matched::Purity => ratio(signal, &[signal, background]),
        Matched::Rejection => Derived::constant(1.0).minus(ratio(background, &[Term::AllBackground])),
        Matched::Efficiency => ratio(found, &[Term::Total]),
        Matched::RelativeEfficiency => ratio(found, &[Term::AllFound]),
    }
}

impl Matching {
    /// `tally` is that of the working point.
    pub(super) fn new(target: Target, ranking: &Ranking, tally: &Tally) -> Self {
        let mismatch = fraction(target.matched, tally, AT_THRESHOLD).minus(target.wanted);
        let reach = SECANT_ERRORS * tally.estimate(mismatch).error;
        let [signal, background, found] = AT_THRESHOLD.map(|sum| tally.of(&[sum]).value);
        let here = Yields { signal, background, found };
        // Where the curve ends first, the secant is one-sided.
        let end = |offset: f64| ranking.best_cut(target.goal(offset), tally).map_or(here, |stop| stop.passed);
        let (above, below) = rayon::join(|| end(reach), || end(-reach));
        let mut direction = Shares::default();
        direction[Term::Signal as usize] = above.signal - below.signal;
        direction[Term::Background as usize] = above.background - below.background;
        direction[Term::Found as usize] = above.found - below.found;
        Self { mismatch, direction }
    }

    /// `quantity` with the derivatives that it has when the threshold follows the goal.
    pub fn follow(&self, quantity: Derived) -> Derived {
        let slope = quantity.along(&self.direction) / self.mismatch.along(&self.direction);
        if slope.is_finite() { quantity.varying_less(self.mismatch, slope) } else { quantity }
    }
}
