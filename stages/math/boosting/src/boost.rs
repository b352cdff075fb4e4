//! Gradient boosting of the cross-entropy: each tree takes a Newton step on what the trees before it got wrong.

use cutflow_numeric::mix;
use rayon::prelude::*;

use crate::bins::Edges;
use crate::block::{Binned, RowBlock};
use crate::drawn::Draw;
use crate::grow::Grower;
use crate::histogram::Restraint;
use crate::route::{Cut, LeafValues};
use crate::{Settings, Tree};

/// No leaf's Newton step is longer, in log odds.
const LONGEST_STEP: f64 = 4.0;
/// Fewer blocks are not worth handing to another thread.
const SHARED_BLOCKS: usize = 4;
/// With a smaller mean gradient, every row is sure of its class, and trees stay one leaf.
const LEAST_GRADIENT: f64 = 1e-9;

/// Rows in blocks, with the sums of the trees so far.
pub struct Blocks<'a>(Vec<RowBlock<'a>>);

impl<'a> Blocks<'a> {
    pub fn new(binned: &'a [Binned], offsets: &[f32]) -> Self {
        Self(binned.iter().enumerate().map(|(number, binned)| RowBlock::new(number, binned, offsets)).collect())
    }

    fn map<T: Send>(&mut self, pass: impl Fn(&mut RowBlock<'a>) -> T + Send + Sync) -> Vec<T> {
        self.0.par_iter_mut().with_min_len(SHARED_BLOCKS).map(pass).collect()
    }

    fn rows(&self) -> f64 {
        self.0.iter().map(|block| block.binned.rows as f64).sum()
    }

    /// Changes each block. Gives the mean loss after that, and for each output the mean size of the gradients.
    fn update(&mut self, change: impl Fn(&mut RowBlock<'a>) + Send + Sync) -> (f64, Vec<f64>) {
        let totals = self.map(|block| {
            change(block);
            block.differentiate()
        });
        let weight: f64 = self.0.iter().map(|block| block.binned.weight).sum();
        let loss: f64 = totals.iter().map(|totals| totals.loss).sum();
        let mean_gradient = |output: usize| {
            let gradients: f64 = totals.iter().map(|totals| totals.gradients[output]).sum();
            (gradients / self.rows()).max(LEAST_GRADIENT)
        };
        (loss / weight, (0..totals[0].gradients.len()).map(mean_gradient).collect())
    }

    /// Adds a round of trees that were grown on other rows, and gives the mean loss.
    pub fn follow(&mut self, round: &[Grown]) -> f64 {
        let values: Vec<LeafValues> = round.iter().map(|grown| LeafValues::new(&grown.values)).collect();
        let add = |block: &mut RowBlock<'a>| {
            for (grown, values) in round.iter().zip(&values) {
                block.route(&grown.cuts);
                block.add(grown.output, values);
            }
        };
        self.update(add).0
    }
}

/// A tree as it is during training.
#[derive(Clone)]
pub struct Grown {
    output: usize,
    cuts: Vec<Cut>,
    values: Vec<f32>,
    covers: Vec<f32>,
}

impl Grown {
    /// The stored form of a tree that counts for this `share`.
    pub fn tree(&self, edges: &[Edges], share: f32) -> Tree {
        let cuts = &self.cuts;
        Tree {
            leaves: cuts.iter().map(|cut| cut.leaf.into()).collect(),
            features: cuts.iter().map(|cut| cut.feature.into()).collect(),
            thresholds: cuts
                .iter()
                .map(|cut| edges[usize::from(cut.feature)].as_slice()[usize::from(cut.bin)])
                .collect(),
            values: self.values.iter().map(|value| share * value).collect(),
            covers: self.covers.clone(),
            missing: (0..cuts.len() as u32).filter(|&split| cuts[split as usize].moves_missing).collect(),
            class: self.output,
        }
    }
}

pub struct Booster<'a> {
    settings: &'a Settings,
    seed: u64,
    blocks: Blocks<'a>,
    grower: Grower,
    mean_gradients: Vec<f64>,
    pub loss: f64,
    /// Each has a tree for each output.
    pub rounds: Vec<Vec<Grown>>,
}

impl<'a> Booster<'a> {
    pub fn new(settings: &'a Settings, edges: &[Edges], mut blocks: Blocks<'a>, seed: u64) -> Self {
        let (loss, mean_gradients) = blocks.update(|_| ());
        Self { settings, seed, blocks, grower: Grower::new(settings, edges), mean_gradients, loss, rounds: Vec::new() }
    }

    pub fn add_round(&mut self) -> &[Grown] {
        let outputs = self.mean_gradients.len();
        let mut round = Vec::with_capacity(outputs);
        for output in 0..outputs {
            let (draw, restraint) = self.plan(output);
            self.blocks.map(|block| block.draw(output, draw));
            let cuts = self.grower.grow(&mut self.blocks.0, draw.seed, restraint);
            let grown = self.with_values(output, cuts);
            let values = LeafValues::new(&grown.values);
            // All trees of a round start from the same derivatives.
            if output + 1 < outputs {
                self.blocks.map(|block| block.add(output, &values));
            } else {
                (self.loss, self.mean_gradients) = self.blocks.update(|block| block.add(output, &values));
            }
            round.push(grown);
        }
        self.rounds.push_mut(round)
    }

    pub fn grow_to(&mut self, rounds: usize) {
        while self.rounds.len() < rounds {
            self.add_round();
        }
    }

    /// Rows are drawn in proportion to the size of their gradient, which gives the sums their least variance.
    fn plan(&self, output: usize) -> (Draw, Restraint) {
        let settings = self.settings;
        let mean_gradient = self.mean_gradients[output];
        let certain_gradient = if settings.row_fraction < 1.0 { mean_gradient / settings.row_fraction } else { 0.0 };
        // Even if every row were drawn, no sum would pass 2^30 but by rounding.
        let scale = f64::from(1 << 30) / (self.blocks.rows() * (mean_gradient + certain_gradient));
        let [ridge, floor] =
            [settings.ridge, settings.floor].map(|rows| (rows * mean_gradient * scale).clamp(1.0, 1e12) as f32);
        let seed = mix(self.seed, (self.rounds.len() * self.mean_gradients.len() + output) as u64);
        (Draw { seed, certain_gradient: certain_gradient as f32, scale: scale as f32 }, Restraint { ridge, floor })
    }

    /// The leaves' values come from all rows, drawn or not.
    fn with_values(&mut self, output: usize, cuts: Vec<Cut>) -> Grown {
        let leaves = cuts.len() + 1;
        let sums = self.blocks.map(|block| {
            block.route(&cuts);
            block.leaf_sums(output, leaves)
        });
        let ridge = self.settings.ridge * self.mean_gradients[output];
        let mut grown = Grown { output, cuts, values: Vec::new(), covers: Vec::new() };
        for leaf in 0..leaves {
            let [gradient, hessian] =
                [0, 1].map(|which| sums.iter().map(|sums| f64::from(sums[leaf][which])).sum::<f64>());
            let step = gradient / (hessian + ridge).max(LEAST_GRADIENT);
            grown.values.push((self.settings.rate * step.clamp(-LONGEST_STEP, LONGEST_STEP)) as f32);
            grown.covers.push(hessian as f32);
        }
        grown
    }
}
