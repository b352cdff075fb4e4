//! Keeps the tally of a scan as more and more of the ranked rows pass.

use std::ops::Range;

use cutflow_numeric::vectorised;

use super::tally::{Shares, Tally, Term};
use super::{NO_PARTICLE, Ranking, ScannedRows, Total};
use crate::goal::Yields;
use crate::ranking::in_classes;

/// The sums that a background and a signal row add to whatever the threshold, and those if it is in the baseline.
const ALWAYS: [&[Term]; 2] = [&[Term::AllBackground], &[Term::AllFound, Term::Total]];
const IN_BASELINE: [&[Term]; 2] = [&[Term::BaselineBackground], &[Term::BaselineSignal, Term::BaselineFound]];
const PASSING: [&[Term]; 2] = [&[Term::Background], &[Term::Signal, Term::Found]];

pub struct Counter {
    counts: Counts,
    /// The weights of a total that the signal rows are among, and their squares.
    wider_total: Option<[f64; 2]>,
}

enum Counts {
    /// Each row is a unit of its own. The moments of all rows, and of those that pass, then tell the whole tally.
    Independent([Moments; 2]),
    Units(Box<Tally>, Vec<Shares>),
}

/// For all rows and for those in the baseline: the weights of the two classes, and their squares.
#[derive(Clone, Copy, Default)]
struct Moments([[[f64; 2]; 2]; 2]);

impl Moments {
    /// Adds rows that each weigh 1 and are in no baseline.
    fn count(&mut self, rows: usize, signal: usize) {
        for [background_sum, signal_sum] in &mut self.0[0] {
            *background_sum += (rows - signal) as f64;
            *signal_sum += signal as f64;
        }
    }

    #[inline(always)]
    fn add(&mut self, weights: [f64; 2], in_baseline: bool) {
        let chosen = weights.map(|weight| in_classes(weight, in_baseline)[1]);
        for ([sums, squares], weights) in self.0.iter_mut().zip([weights, chosen]) {
            *sums = [sums[0] + weights[0], sums[1] + weights[1]];
            *squares = [squares[0] + weights[0] * weights[0], squares[1] + weights[1] * weights[1]];
        }
    }
}

impl Counter {
    /// Before any row passes.
    pub fn new(rows: ScannedRows, units: usize) -> Self {
        let own_total = rows.total.is_none_or(|total| total.particles.is_none() && total.events.is_none());
        let wider_total = match rows.total {
            Some(Total { weights, .. }) if own_total => {
                Some([weights.iter().sum(), weights.iter().map(|weight| weight * weight).sum()])
            }
            _ => None,
        };
        let in_baseline = |row: usize| rows.baseline.is_some_and(|passes| passes[row]);
        if rows.events.is_none() && own_total {
            let mut all = Moments::default();
            if rows.weights.is_none() && rows.baseline.is_none() {
                all.count(rows.labels.len(), rows.labels.iter().filter(|&&label| label).count());
            } else {
                for (row, &label) in rows.labels.iter().enumerate() {
                    all.add(in_classes(rows.weight(row), label), in_baseline(row));
                }
            }
            return Self { counts: Counts::Independent([all, Moments::default()]), wider_total };
        }
        let mut tally = Tally::default();
        let mut units = vec![Shares::default(); units];
        // A particle counts for the first of its rows, among all and in the baseline.
        let particles = rows.particles();
        let mut seen = vec![[false; 2]; particles.map_or(0, |(_, weights)| weights.len())];
        let mut found = |row: usize, among: usize| match particles {
            None => rows.weight(row),
            Some((particles, _)) if particles[row] == NO_PARTICLE => 0.0,
            Some((particles, weights)) => {
                let particle = particles[row] as usize;
                if std::mem::replace(&mut seen[particle][among], true) { 0.0 } else { weights[particle] }
            }
        };
        vectorised!(_simd => {
            for (row, &label) in rows.labels.iter().enumerate() {
                let mut own = Shares::default();
                let (unit, weight) = (units.get_mut(rows.unit(row) as usize).unwrap_or(&mut own), rows.weight(row));
                if label {
                    tally.add(unit, Term::AllFound, found(row, 0));
                    if own_total {
                        tally.add(unit, Term::Total, weight);
                    }
                    if in_baseline(row) {
                        tally.add(unit, Term::BaselineSignal, weight);
                        tally.add(unit, Term::BaselineFound, found(row, 1));
                    }
                } else {
                    tally.add(unit, Term::AllBackground, weight);
                    if in_baseline(row) {
                        tally.add(unit, Term::BaselineBackground, weight);
                    }
                }
            }
            if !own_total && let Some(total) = rows.total {
                for (particle, &weight) in total.weights.iter().enumerate() {
                    let unit = total.events.map_or(particle, |events| events[particle] as usize);
                    tally.add(&mut units[unit], Term::Total, weight);
                }
            }
        });
        Self { counts: Counts::Units(Box::new(tally), units), wider_total }
    }

    /// Lets the rows at these places of the ranking pass.
    pub fn pass(&mut self, ranking: &Ranking, places: Range<usize>) {
        match &mut self.counts {
            Counts::Independent([_, passing]) if ranking.weights.is_none() && ranking.baseline.is_none() => {
                passing.count(places.len(), ranking.order[places].iter().filter(|row| row.label()).count());
            }
            Counts::Independent([_, passing]) => {
                let mut moments = *passing;
                for place in places {
                    let Yields { signal, background, .. } = ranking.yields(place);
                    moments.add([background, signal], ranking.in_baseline(place));
                }
                *passing = moments;
            }
            Counts::Units(kept, units) => vectorised!(_simd => {
                let mut tally = (**kept).clone();
                for place in places {
                    let Yields { signal, background, found } = ranking.yields(place);
                    let unit = units.get_mut(ranking.unit(place) as usize);
                    let mut shares = unit.as_deref().copied().unwrap_or_else(|| own_shares(ranking, place));
                    tally.add(&mut shares, Term::Signal, signal);
                    tally.add(&mut shares, Term::Found, found);
                    tally.add(&mut shares, Term::Background, background);
                    if let Some(unit) = unit {
                        *unit = shares;
                    }
                }
                **kept = tally;
            }),
        }
    }

    pub fn tally(&self) -> Tally {
        let mut tally = match &self.counts {
            Counts::Independent(moments) => of_independent_rows(moments),
            Counts::Units(tally, _) => (**tally).clone(),
        };
        if let Some(moments) = self.wider_total {
            tally.set(Term::Total, moments, std::iter::empty());
        }
        tally
    }
}

/// What a row that is its own unit has added before it passes. If it is signal, it has no particle.
#[inline(always)]
fn own_shares(ranking: &Ranking, place: usize) -> Shares {
    let Yields { signal, background, .. } = ranking.yields(place);
    let mut shares = Shares::default();
    shares[Term::AllBackground as usize] = background;
    if ranking.in_baseline(place) {
        shares[Term::BaselineBackground as usize] = background;
        shares[Term::BaselineSignal as usize] = signal;
    }
    shares
}

fn of_independent_rows(moments: &[Moments; 2]) -> Tally {
    let mut tally = Tally::default();
    for class in 0..2 {
        // Each sum in the order in which a row adds to them, with whether it must pass and be in the baseline.
        let steps = [(ALWAYS, [0, 0]), (IN_BASELINE, [0, 1]), (PASSING, [1, 0])];
        let sums: Vec<_> =
            steps.iter().flat_map(|(sums, needs)| sums[class].iter().map(|&sum| (sum, *needs))).collect();
        let of = |[passes, in_baseline]: [usize; 2]| moments[passes].0[in_baseline].map(|classes| classes[class]);
        for (step, &(sum, needs)) in sums.iter().enumerate() {
            let both = |&(other, its): &(Term, [usize; 2])| (other, of([needs[0] | its[0], needs[1] | its[1]])[1]);
            tally.set(sum, of(needs), sums[..step].iter().map(both));
        }
    }
    tally
}
