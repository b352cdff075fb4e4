//! The values that one cut may take, from no cut at rung 0 to the tightest.
//!
//! A cut that loses no signal row by tightening should tighten, so only values at signal rows are rungs.

use std::hint::select_unpredictable;

use super::Bound;
use crate::decimals::{rounded, threshold_between};
use crate::{Error, Keep};

const FREE_RUNGS: usize = 2048;
const MAX_RUNGS: usize = u16::MAX as usize - 1;
/// A multiple of a step is rounded to this many digits, so that 3 * 0.05 is 0.15.
const STEP_DIGITS: usize = 14;

pub struct Ladder {
    keep: Keep,
    /// Of the rungs from 1, turned so that rows at or above pass.
    limits: Vec<f64>,
    /// Whether the cut may sit anywhere between two rows.
    free: bool,
    pub start: u16,
}

impl Ladder {
    pub fn new(bound: &Bound, name: &str, values: &[f64], signal_rows: &[usize]) -> Result<Self, Error> {
        let mut limits: Vec<f64> = signal_rows.iter().map(|&row| bound.keep.orient(values[row])).collect();
        limits.sort_unstable_by(f64::total_cmp);
        if let Some(step) = bound.step {
            limits = multiples_below(&limits, step);
            if limits.len() >= MAX_RUNGS {
                return Err(Error::StepTooFine { name: name.into(), step, limit: MAX_RUNGS });
            }
        } else if limits.len() > FREE_RUNGS {
            // Closer at the loose end, where a goal of high efficiency puts every cut.
            let fraction = |rung: usize| rung as f64 / FREE_RUNGS as f64;
            let rank = |rung| (fraction(rung) * fraction(rung).sqrt() * limits.len() as f64) as usize;
            limits = (0..FREE_RUNGS).map(|rung| limits[rank(rung)]).collect();
        }
        let start = bound.start.map(|start| bound.keep.orient(start));
        limits.extend(start);
        limits.sort_unstable_by(f64::total_cmp);
        limits.dedup();
        let mut ladder = Self { keep: bound.keep, limits, free: bound.step.is_none(), start: 0 };
        ladder.start = bound.start.map_or(0, |start| ladder.reach(start));
        Ok(ladder)
    }

    /// With that of no cut.
    pub fn rungs(&self) -> usize {
        self.limits.len() + 1
    }

    /// The highest rung that a row with this value passes.
    pub fn reach(&self, value: f64) -> u16 {
        let value = self.keep.orient(value);
        self.limits.partition_point(|&limit| limit <= value) as u16
    }

    /// [`Self::reach`] for each of the `rows`. Several searches go in step, since each alone would wait for its loads.
    pub fn reaches(&self, values: &[f64], rows: &[usize]) -> Vec<u16> {
        const TOGETHER: usize = 8;
        let mut limits = self.limits.clone();
        limits.resize((limits.len() + 1).next_power_of_two(), f64::NAN);
        let (groups, rest) = rows.as_chunks::<TOGETHER>();
        let mut reaches = Vec::with_capacity(rows.len().next_multiple_of(64));
        for group in groups {
            let values = group.map(|row| self.keep.orient(values[row]));
            let mut passed = [0; TOGETHER];
            let mut step = limits.len() / 2;
            while step > 0 {
                for (passed, value) in passed.iter_mut().zip(values) {
                    *passed = select_unpredictable(limits[*passed + step - 1] <= value, *passed + step, *passed);
                }
                step /= 2;
            }
            reaches.extend(passed.map(|passed| passed as u16));
        }
        reaches.extend(rest.iter().map(|&row| self.reach(values[row])));
        reaches
    }

    /// The value to cut at. A free cut moves into the gap between the rows on either side of it.
    pub fn cut_at(&self, rung: u16, values: &[f64]) -> f64 {
        let limit = self.limits[usize::from(rung) - 1];
        if !self.free || rung == self.start {
            return self.keep.orient(limit);
        }
        let failing = values.iter().map(|&value| self.keep.orient(value)).fold(f64::NEG_INFINITY, |highest, value| {
            if (highest < value) & (value < limit) { value } else { highest }
        });
        self.keep.orient(threshold_between(failing, limit))
    }
}

/// For sorted values, the distinct multiples of `step` that are next at or below one of them.
fn multiples_below(values: &[f64], step: f64) -> Vec<f64> {
    let mut multiples = Vec::new();
    let mut next = f64::NEG_INFINITY;
    for &value in values {
        if value >= next && multiples.len() < MAX_RUNGS {
            let [below, nearest, above] =
                [-1.0, 0.0, 1.0].map(|i| rounded(((value / step).round() + i) * step, STEP_DIGITS));
            next = if nearest <= value { above } else { nearest };
            multiples.push(if nearest <= value { nearest } else { below });
        }
    }
    multiples
}
