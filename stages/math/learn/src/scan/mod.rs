//! Moves a threshold along one variable, and counts what passes at each place.

mod counting;
mod matching;
mod point;
mod tally;
#[cfg(test)]
mod tests;
mod thresholds;

use rayon::prelude::*;

use self::counting::Counter;
use self::matching::{Matching, Target};
pub use self::point::Point;
pub use self::tally::{Estimate, Fraction};
use self::tally::{Tally, Term};
pub use self::thresholds::Thresholds;
use crate::goal::Yields;
use crate::ranking::{Ranked, auc, in_classes, rank, walk};
use crate::{Goal, Keep};

/// The particle of a row that has none in the total.
pub const NO_PARTICLE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub struct ScannedRows<'a> {
    /// A row with NaN passes no threshold.
    pub values: &'a [f64],
    pub labels: &'a [bool],
    pub weights: Option<&'a [f64]>,
    /// Whether each row passes another selection, to be compared with.
    pub baseline: Option<&'a [bool]>,
    /// Events numbered from 0. With them, the errors are taken by event.
    pub events: Option<&'a [u32]>,
    /// Without it, the efficiency is over the signal rows.
    pub total: Option<Total<'a>>,
    /// Whether the working point's errors include that of choosing it, as they always do for [`Goal::Baseline`].
    pub threshold_error: bool,
}

/// The particles that could have been found.
#[derive(Clone, Copy)]
pub struct Total<'a> {
    pub weights: &'a [f64],
    /// Given exactly when the rows have events.
    pub events: Option<&'a [u32]>,
    /// For each row, its place among these particles. Without it, each signal row is a particle of its own.
    pub particles: Option<&'a [u32]>,
}

pub struct Curve {
    pub points: Vec<Point>,
    /// With no goal, the point of no cut. Absent if no threshold meets the goal.
    pub working_point: Option<Point>,
    pub auc: Estimate,
}

/// The unit of a row that shares none with others.
const ALONE: u32 = NO_PARTICLE;

impl ScannedRows<'_> {
    #[inline]
    fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    fn particles(&self) -> Option<(&[u32], &[f64])> {
        self.total.and_then(|total| Some((total.particles?, total.weights)))
    }

    /// The unit that a row shares with others: its event, or else its particle.
    #[inline]
    fn unit(&self, row: usize) -> u32 {
        match (self.events, self.particles()) {
            (Some(events), _) => events[row],
            (None, Some((particles, _))) if self.labels[row] => particles[row],
            _ => ALONE,
        }
    }

    fn units(&self) -> usize {
        match (self.events, self.particles()) {
            (Some(events), _) => {
                let last = |events: &[u32]| events.iter().copied().max();
                last(events).max(self.total.and_then(|total| last(total.events?))).map_or(0, |last| last as usize + 1)
            }
            (None, particles) => particles.map_or(0, |(_, weights)| weights.len()),
        }
    }

    /// For each row, the weight of its particle if it is the first in rank to have that, and otherwise 0.
    fn found(&self, keep: Keep) -> Option<Vec<f64>> {
        let (particles, weights) = self.particles()?;
        let mut found = vec![0.0; particles.len()];
        let mut firsts = vec![u32::MAX; weights.len()];
        let ranked = |row: usize| Ranked::new(keep.orient(self.values[row]), row, true);
        for row in (0..particles.len()).filter(|&row| self.labels[row] & (particles[row] != NO_PARTICLE)) {
            let first = &mut firsts[particles[row] as usize];
            if *first != u32::MAX {
                if ranked(*first as usize) < ranked(row) {
                    continue;
                }
                found[*first as usize] = 0.0;
            }
            *first = row as u32;
            found[row] = weights[particles[row] as usize];
        }
        Some(found)
    }
}

/// The rows from the most to the least signal-like. What they hold is gathered once, as each read misses the cache.
struct Ranking {
    order: Vec<Ranked>,
    weights: Option<Vec<f64>>,
    baseline: Option<Vec<bool>>,
    units: Option<Vec<u32>>,
    /// What each adds to the particles found, if not a signal row's own weight.
    found: Option<Vec<f64>>,
}

/// A threshold, as the number of ranked rows that pass it and what they add up to.
#[derive(Clone, Copy)]
struct Stop {
    passing: usize,
    passed: Yields,
}

impl Ranking {
    fn new(rows: &ScannedRows, keep: Keep) -> Self {
        fn gather<T: Send>(order: &[Ranked], of: impl Fn(usize) -> T + Sync) -> Vec<T> {
            order.par_iter().with_min_len(1 << 14).map(|ranked| of(ranked.row())).collect()
        }
        let (order, found) = rayon::join(|| rank(rows.values, rows.labels, keep), || rows.found(keep));
        Self {
            weights: rows.weights.map(|weights| gather(&order, |row| weights[row])),
            baseline: rows.baseline.map(|baseline| gather(&order, |row| baseline[row])),
            units: match rows.events {
                Some(events) => Some(gather(&order, |row| events[row])),
                None => rows.particles().map(|_| gather(&order, |row| rows.unit(row))),
            },
            found: found.map(|found| gather(&order, |row| found[row])),
            order,
        }
    }

    #[inline(always)]
    fn weight(&self, place: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[place])
    }

    #[inline(always)]
    fn in_baseline(&self, place: usize) -> bool {
        self.baseline.as_ref().is_some_and(|baseline| baseline[place])
    }

    #[inline(always)]
    fn unit(&self, place: usize) -> u32 {
        self.units.as_ref().map_or(ALONE, |units| units[place])
    }

    #[inline(always)]
    fn yields(&self, place: usize) -> Yields {
        let [background, signal] = in_classes(self.weight(place), self.order[place].label());
        Yields { signal, background, found: self.found.as_ref().map_or(signal, |found| found[place]) }
    }

    /// The tightest threshold of the highest merit.
    fn best_cut(&self, goal: Goal, tally: &Tally) -> Option<Stop> {
        let [background, found, total] =
            [Term::AllBackground, Term::AllFound, Term::Total].map(|sum| tally.of(&[sum]).value);
        let all = Yields { signal: found, background, found };
        let order = &self.order[..self.order.partition_point(|row| !row.value().is_nan())];
        let mut passed = Yields::default();
        let mut best = None;
        let mut best_merit = 0.0;
        for (place, row) in order.iter().enumerate() {
            let more = self.yields(place);
            passed.signal += more.signal;
            passed.background += more.background;
            passed.found += more.found;
            let merit = goal.merit(passed, all, total);
            if merit > best_merit && !order.get(place + 1).is_some_and(|next| next.ties(row)) {
                best = Some(Stop { passing: place + 1, passed });
                best_merit = merit;
            }
        }
        best
    }

    /// With the error of DeLong, DeLong and Clarke-Pearson (1988), summed over so many units.
    fn auc(&self, units: usize) -> Estimate {
        // Each of these gets loops of its own, with no test of the case in them.
        match (&self.weights, &self.units) {
            (None, None) => self.auc_with(units, |_| 1.0, |_| ALONE),
            _ => self.auc_with(units, |place| self.weight(place), |place| self.unit(place)),
        }
    }

    fn auc_with(&self, units: usize, weight: impl Fn(usize) -> f64 + Copy, unit: impl Fn(usize) -> u32) -> Estimate {
        let (value, classes) = auc(&self.order, weight);
        if !value.is_finite() {
            return Estimate { value: f64::NAN, error: f64::NAN };
        }
        let mut variance = 0.0;
        let mut pulls = vec![0.0; units];
        let mut squares = [0.0; 2];
        walk(
            &self.order,
            weight,
            #[inline(always)]
            |place, ahead| {
                let label = self.order[place].label();
                let own = usize::from(label);
                let other = usize::from(!label);
                let share_ahead = ahead[other] / classes[other];
                let ordered = [share_ahead, 1.0 - share_ahead][own];
                let pull = (ordered - value) * weight(place) / classes[own];
                match pulls.get_mut(unit(place) as usize) {
                    Some(of_unit) => *of_unit += pull,
                    None => variance += pull * pull,
                }
                let [as_background, as_signal] = in_classes(weight(place) * weight(place), label);
                squares = [squares[0] + as_background, squares[1] + as_signal];
            },
        );
        let error = (variance + pulls.iter().map(|pull| pull * pull).sum::<f64>()).sqrt();
        // Where the classes do not overlap, DeLong's error vanishes, and the smaller class limits what is known.
        let [background_rows, signal_rows] = [0, 1].map(|class| classes[class] * classes[class] / squares[class]);
        Fraction::new(Estimate { value, error }, background_rows.min(signal_rows)).estimate()
    }
}

pub fn scan(rows: ScannedRows, keep: Keep, thresholds: Thresholds, goal: Option<Goal>) -> Curve {
    let units = rows.units();
    let (ranking, mut counter) = rayon::join(|| Ranking::new(&rows, keep), || Counter::new(rows, units));
    let order = &ranking.order;
    let points = || {
        let working_stop = || match goal {
            None => Some((f64::NAN, order.len())),
            Some(Goal::Threshold(threshold)) if !threshold.is_nan() => {
                Some(thresholds::at_value(order, keep, threshold))
            }
            Some(goal) => {
                let tally = counter.tally();
                let goal = match goal {
                    Goal::Baseline(_) => Target::of(goal, &tally)?.goal(0.0),
                    _ => goal,
                };
                ranking.best_cut(goal, &tally).map(|stop| thresholds::after(order, keep, stop.passing))
            }
        };
        let mut stops = thresholds.stops(order, keep);
        let working_stop = working_stop();
        let working_place = stops.len();
        stops.extend(working_stop);
        let mut visits: Vec<usize> = (0..stops.len()).collect();
        visits.sort_by_key(|&stop| stops[stop].1);
        let mut points = vec![None; stops.len()];
        let mut done = 0;
        for stop in visits {
            let (threshold, passing) = stops[stop];
            counter.pass(&ranking, done..passing);
            done = passing;
            let mut tally = counter.tally();
            let is_followed =
                stop == working_place && (rows.threshold_error || matches!(goal, Some(Goal::Baseline(_))));
            if is_followed && let Some(target) = goal.and_then(|goal| Target::of(goal, &tally)) {
                tally.matching = Some(Box::new(Matching::new(target, &ranking, &tally)));
            }
            points[stop] = Some(Point::new(threshold, &tally));
        }
        let mut points: Vec<Point> = points.into_iter().flatten().collect();
        (working_stop.and_then(|_| points.pop()), points)
    };
    let ((working_point, points), auc) = rayon::join(points, || ranking.auc(units));
    Curve { points, working_point, auc }
}
