//! Rectangular cuts: the search for those that best meet a goal, and their score.

mod anneal;
mod ladder;
mod selection;
mod stepwise;
#[cfg(test)]
mod tests;

use cutflow_numeric::vectorised;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::selection::Problem;
use crate::transform::Transform;
use crate::{Classifier, Error, Goal, Keep, Model, Sample, Scaling};

/// The score where no cut is made. No margin is wider.
const WIDEST_MARGIN: f64 = 10.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Search {
    /// Moves all the cuts together, from many starts, to find the best.
    #[default]
    Global,
    /// Moves one cut at a time from `start`, as a person would.
    OneAtATime,
}

/// A cut to be placed.
#[derive(Clone, Debug)]
pub struct Bound {
    pub feature: usize,
    pub keep: Keep,
    /// Without it, the search starts with no cut.
    pub start: Option<f64>,
    /// The cut sits on a multiple of this.
    pub step: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cut {
    pub feature: usize,
    pub keep: Keep,
    pub value: f64,
    /// Puts the distance to the cut on a scale that all cuts share.
    transform: Transform,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cuts {
    pub cuts: Vec<Cut>,
}

pub struct Optimised {
    pub model: Model,
    /// Those that remove something.
    pub cuts: Vec<Cut>,
    /// If not, the cuts are those that came nearest.
    pub goal_met: bool,
    /// The weights of the background and the signal rows that pass, and of all.
    pub passed: [f64; 2],
    pub all: [f64; 2],
}

pub fn optimise(
    sample: &Sample,
    names: &[String],
    bounds: &[Bound],
    goal: Goal,
    search: Search,
    seed: u64,
) -> Result<Optimised, Error> {
    let all = sample.check(names)?;
    let problem = Problem::new(sample, names, bounds, goal, all)?;
    let best = match search {
        Search::OneAtATime => stepwise::tune(&problem, &stepwise::fine_prices()),
        Search::Global => anneal::search(&problem, seed),
    };
    let transforms = Scaling::Quantile.fit(sample, 0..sample.rows());
    let made = (bounds, &problem.ladders, best.rungs).into_par_iter().filter(|&(_, _, rung)| rung > 0);
    let cuts: Vec<Cut> = made
        .map(|(&Bound { feature, keep, .. }, ladder, rung)| Cut {
            feature,
            keep,
            value: ladder.cut_at(rung, &sample.features[feature]),
            transform: transforms[feature].clone(),
        })
        .collect();
    let model = Model::new(names, None, vec![Classifier::Cuts(Cuts { cuts: cuts.clone() })]);
    Ok(Optimised { model, cuts, goal_met: best.merit > 0.0, passed: best.passed, all })
}

/// Whether each row passes all the cuts.
pub fn passing(cuts: &[Cut], sample: &Sample) -> Vec<bool> {
    let mut passes = vec![true; sample.rows()];
    for cut in cuts {
        for (passes, &value) in passes.iter_mut().zip(sample.features[cut.feature].iter()) {
            *passes &= cut.keep.passes(value, cut.value);
        }
    }
    passes
}

impl Cuts {
    pub(crate) fn fits(&self, features: usize) -> bool {
        self.cuts.iter().all(|cut| cut.feature < features && cut.transform.is_valid())
    }

    /// The least margin over the cuts. It is positive for a row that passes them all, and negative otherwise.
    pub(crate) fn score(&self, features: &[&[f64]], scores: &mut [f64]) {
        scores.fill(WIDEST_MARGIN);
        for cut in &self.cuts {
            let values = features[cut.feature];
            let mut ranks = [values, &[cut.value]].concat();
            vectorised!(simd => cut.transform.apply(simd, &mut ranks));
            let limit = cut.keep.orient(cut.value);
            let rank_of_cut = ranks[values.len()];
            for ((score, &value), rank) in scores.iter_mut().zip(values).zip(ranks) {
                let distance = (rank - rank_of_cut).abs().max(f64::EPSILON);
                *score = score.min(if cut.keep.orient(value) >= limit { distance } else { -distance });
            }
        }
    }
}
