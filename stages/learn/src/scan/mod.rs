//! Moves a threshold along one variable, and counts what passes at each place.

mod tally;
#[cfg(test)]
mod tests;
mod thresholds;

pub use self::tally::{Estimate, Fraction};
use self::tally::{Shares, Sum, Tally};
pub use self::thresholds::{Thresholds, evenly_spaced};
use crate::goal::Yields;
use crate::ranking::{Ranked, auc, rank, walk};
use crate::{Goal, Keep};

/// The particle of a row that has none in the total.
pub const NO_PARTICLE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub struct Rows<'a> {
    /// A row with NaN passes no threshold.
    pub values: &'a [f64],
    pub labels: &'a [bool],
    pub weights: Option<&'a [f64]>,
    /// Whether each row passes another selection, to be compared with.
    pub baseline: Option<&'a [bool]>,
    /// Events numbered from 0. With them, the errors are taken by event.
    pub events: Option<&'a [u32]>,
    /// Without it, the efficiency is over the true rows.
    pub total: Option<Total<'a>>,
}

/// The particles that could have been found.
#[derive(Clone, Copy)]
pub struct Total<'a> {
    pub weights: &'a [f64],
    /// Given exactly when the rows have events.
    pub events: Option<&'a [u32]>,
    /// For each row, its place among these particles. Without it, each true row is a particle of its own.
    pub particles: Option<&'a [u32]>,
}

#[derive(Clone, Debug)]
pub struct Point {
    /// NaN for no cut.
    pub threshold: f64,
    pub signal: Estimate,
    pub background: Estimate,
    pub found: f64,
    pub total: f64,
    pub purity: Fraction,
    pub efficiency: Fraction,
    /// Against that of no cut.
    pub relative_efficiency: Fraction,
    pub rejection: Fraction,
    pub baseline_purity: Fraction,
    pub baseline_efficiency: Fraction,
    /// The ratio of the efficiencies, the difference of the purities, and the ratio of the false rows.
    pub gain: Estimate,
    pub purity_gain: Estimate,
    pub false_ratio: Estimate,
}

pub struct Curve {
    pub points: Vec<Point>,
    /// With no goal, the point of no cut. Absent if no threshold meets the goal.
    pub working_point: Option<Point>,
    pub auc: Estimate,
}

impl Point {
    fn new(threshold: f64, tally: &Tally) -> Self {
        use Sum::{AllFalse, AllFound, BaselineFalse, BaselineFound, BaselineTrue, False, Found, Total, True};
        let ratio = |part: Sum, whole: &[Sum]| tally.of(&[part]).over(tally.of(whole));
        Self {
            threshold,
            signal: tally.estimate(tally.of(&[True])),
            background: tally.estimate(tally.of(&[False])),
            found: tally.of(&[Found]).0,
            total: tally.of(&[Total]).0,
            purity: tally.fraction(&[True], &[True, False]),
            efficiency: tally.fraction(&[Found], &[Total]),
            relative_efficiency: tally.fraction(&[Found], &[AllFound]),
            rejection: tally.fraction(&[False], &[AllFalse]).complement(),
            baseline_purity: tally.fraction(&[BaselineTrue], &[BaselineTrue, BaselineFalse]),
            baseline_efficiency: tally.fraction(&[BaselineFound], &[Total]),
            gain: tally.estimate(ratio(Found, &[BaselineFound])),
            purity_gain: tally
                .estimate(ratio(True, &[True, False]).minus(ratio(BaselineTrue, &[BaselineTrue, BaselineFalse]))),
            false_ratio: tally.estimate(ratio(False, &[BaselineFalse])),
        }
    }

    /// S / sqrt(S + B)
    pub fn significance(&self) -> f64 {
        self.signal.value / (self.signal.value + self.background.value.max(0.0)).sqrt()
    }

    /// efficiency / (sigmas / 2 + sqrt(B))
    pub fn punzi(&self, sigmas: f64) -> f64 {
        self.efficiency.value / (0.5 * sigmas + self.background.value.max(0.0).sqrt())
    }
}

/// Counts each particle for the first of its rows that it is shown.
struct Finder<'a> {
    rows: Rows<'a>,
    seen: Vec<bool>,
}

impl Finder<'_> {
    /// The weight that a true row adds to the particles found.
    #[inline]
    fn find(&mut self, row: usize) -> f64 {
        let Some(Total { weights, particles: Some(particles), .. }) = self.rows.total else {
            return self.rows.weight(row);
        };
        let particle = particles[row] as usize;
        let is_new = particles[row] != NO_PARTICLE && !std::mem::replace(&mut self.seen[particle], true);
        if is_new { weights[particle] } else { 0.0 }
    }
}

impl<'a> Rows<'a> {
    #[inline]
    fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    fn finder(self) -> Finder<'a> {
        Finder { rows: self, seen: vec![false; self.total.map_or(0, |total| total.weights.len())] }
    }

    /// The unit that a row shares with others: its event, or else its particle.
    #[inline]
    fn unit(&self, row: usize, label: bool) -> Option<usize> {
        let particle = || self.total?.particles.filter(|_| label).map(|particles| particles[row]);
        self.events
            .map(|events| events[row])
            .or_else(particle)
            .filter(|&unit| unit != NO_PARTICLE)
            .map(|unit| unit as usize)
    }

    fn units(&self) -> usize {
        match (self.events, self.total) {
            (Some(events), total) => {
                let events = events.iter().chain(total.and_then(|total| total.events).unwrap_or_default());
                events.max().map_or(0, |&last| last as usize + 1)
            }
            (None, Some(Total { weights, particles: Some(_), .. })) => weights.len(),
            _ => 0,
        }
    }

    /// Whether each true row is itself one of the total, because nothing else ties the two.
    fn holds_its_total(&self) -> bool {
        self.total.is_none_or(|total| total.particles.is_none() && total.events.is_none())
    }

    /// Adds what a row gives to the sums that no threshold changes. `found` tells its share of the particles.
    #[inline(always)]
    fn fixed_shares(&self, row: usize, label: bool, mut found: impl FnMut(Sum) -> f64, mut add: impl FnMut(Sum, f64)) {
        let (weight, in_baseline) = (self.weight(row), self.baseline.is_some_and(|passes| passes[row]));
        if label {
            add(Sum::AllFound, found(Sum::AllFound));
            if self.holds_its_total() {
                add(Sum::Total, weight);
            }
            if in_baseline {
                add(Sum::BaselineTrue, weight);
                add(Sum::BaselineFound, found(Sum::BaselineFound));
            }
        } else {
            add(Sum::AllFalse, weight);
            if in_baseline {
                add(Sum::BaselineFalse, weight);
            }
        }
    }

    /// The tally before any row passes, and the shares of the units.
    fn opening_tally(&self) -> (Tally, Vec<Shares>) {
        let (mut tally, mut units) = (Tally::default(), vec![Shares::default(); self.units()]);
        let (mut among_all, mut in_baseline) = (self.finder(), self.finder());
        for (row, &label) in self.labels.iter().enumerate() {
            let mut own = Shares::default();
            let unit = self.unit(row, label).map_or(&mut own, |unit| &mut units[unit]);
            let found = |sum| if matches!(sum, Sum::AllFound) { among_all.find(row) } else { in_baseline.find(row) };
            self.fixed_shares(row, label, found, |sum, weight| tally.add(unit, sum, weight));
        }
        match self.total {
            Some(total) if self.holds_its_total() => tally.widen(Sum::Total, total.weights),
            Some(total) => {
                for (particle, &weight) in total.weights.iter().enumerate() {
                    let unit = total.events.map_or(particle, |events| events[particle] as usize);
                    tally.add(&mut units[unit], Sum::Total, weight);
                }
            }
            None => {}
        }
        (tally, units)
    }

    /// The points at these thresholds, each with the number of ranked rows that pass it.
    fn points(
        &self,
        order: &[Ranked],
        stops: &[(f64, usize)],
        (mut tally, mut units): (Tally, Vec<Shares>),
    ) -> Vec<Point> {
        let mut visits: Vec<usize> = (0..stops.len()).collect();
        visits.sort_by_key(|&stop| stops[stop].1);
        let (mut points, mut finder, mut done) = (vec![None; stops.len()], self.finder(), 0);
        for stop in visits {
            let (threshold, passing) = stops[stop];
            for ranked in &order[done..passing] {
                let (row, label, mut own) = (ranked.row(), ranked.label(), Shares::default());
                let found = if label { finder.find(row) } else { 0.0 };
                let unit = if let Some(unit) = self.unit(row, label) {
                    &mut units[unit]
                } else {
                    self.fixed_shares(row, label, |_| found, |sum, weight| own[sum as usize] = weight);
                    &mut own
                };
                if label {
                    tally.add(unit, Sum::True, self.weight(row));
                    tally.add(unit, Sum::Found, found);
                } else {
                    tally.add(unit, Sum::False, self.weight(row));
                }
            }
            (points[stop], done) = (Some(Point::new(threshold, &tally)), passing);
        }
        points.into_iter().flatten().collect()
    }

    /// How many of the ranked rows pass at the tightest threshold of the highest merit.
    fn best_cut(&self, order: &[Ranked], goal: Goal, tally: &Tally) -> Option<usize> {
        let [background, found, total] = [Sum::AllFalse, Sum::AllFound, Sum::Total].map(|sum| tally.of(&[sum]).0);
        let all = Yields { signal: found, background, found };
        let (mut passed, mut passing, mut finder, mut best) = (Yields::default(), 0, self.finder(), (0.0, None));
        for tied in order.chunk_by(Ranked::ties).take_while(|tied| !tied[0].value().is_nan()) {
            for ranked in tied {
                if ranked.label() {
                    passed.signal += self.weight(ranked.row());
                    passed.found += finder.find(ranked.row());
                } else {
                    passed.background += self.weight(ranked.row());
                }
            }
            passing += tied.len();
            let merit = goal.merit(passed, all, total);
            if merit > best.0 {
                best = (merit, Some(passing));
            }
        }
        best.1
    }

    /// With the error of DeLong, DeLong and Clarke-Pearson (1988), summed by unit.
    fn auc(&self, order: &[Ranked]) -> Estimate {
        let weight = |row| self.weight(row);
        let (value, classes) = auc(order, weight);
        let (mut variance, mut pulls) = (0.0, vec![0.0; self.units()]);
        walk(order, weight, |ranked, ahead| {
            let ordered = if ranked.label() { 1.0 - ahead[0] / classes[0] } else { ahead[1] / classes[1] };
            let pull = (ordered - value) * weight(ranked.row()) / classes[usize::from(ranked.label())];
            match self.unit(ranked.row(), ranked.label()) {
                Some(unit) => pulls[unit] += pull,
                None => variance += pull * pull,
            }
        });
        let error = (variance + pulls.iter().map(|pull| pull * pull).sum::<f64>()).sqrt();
        if value.is_finite() { Estimate { value, error } } else { Estimate { value: f64::NAN, error: f64::NAN } }
    }
}

pub fn scan(rows: Rows, keep: Keep, thresholds: Thresholds, goal: Option<Goal>) -> Curve {
    let (order, opening) = rayon::join(|| rank(rows.values, rows.labels, keep), || rows.opening_tally());
    let points = || {
        let mut stops = thresholds.stops(&order, keep);
        let working_stop = match goal {
            None => Some((f64::NAN, order.len())),
            Some(Goal::Threshold(threshold)) if !threshold.is_nan() => {
                Some(thresholds::at_value(&order, keep, threshold))
            }
            Some(goal) => {
                rows.best_cut(&order, goal, &opening.0).map(|passing| thresholds::after(&order, keep, passing))
            }
        };
        stops.extend(working_stop);
        let mut points = rows.points(&order, &stops, opening);
        (working_stop.and_then(|_| points.pop()), points)
    };
    let ((working_point, points), auc) = rayon::join(points, || rows.auc(&order));
    Curve { points, working_point, auc }
}
