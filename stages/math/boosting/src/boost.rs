//! Gradient boosting of the cross-entropy: each tree takes a Newton step on what the trees before it got wrong.

use cutflow_numeric::mix;
use rayon::prelude::*;

use crate::bins::Edges;
use crate::block::{Binned, Block};
use crate::drawn::Draw;
use crate::grow::Grower;
use crate::histogram::{Restraint, width};
use crate::route::{Cut, Values};
use crate::{Settings, Tree};

/// No leaf's Newton step is longer, in log odds.
const LONGEST_STEP: f64 = 4.0;
/// Fewer blocks are not worth handing to another thread.
const SHARED_BLOCKS: usize = 4;
/// With a smaller mean slope, every row is sure of its class, and trees stay one leaf.
const LEAST_SLOPE: f64 = 1e-9;

/// Rows in blocks, with the sums of the trees so far.
pub struct Blocks<'a>(Vec<Block<'a>>);

impl<'a> Blocks<'a> {
    pub fn new(binned: &'a [Binned], offset: f32) -> Self {
        Self(binned.iter().enumerate().map(|(number, binned)| Block::new(number, binned, offset)).collect())
    }

    fn map<T: Send>(&mut self, pass: impl Fn(&mut Block<'a>) -> T + Send + Sync) -> Vec<T> {
        self.0.par_iter_mut().with_min_len(SHARED_BLOCKS).map(pass).collect()
    }

    fn rows(&self) -> f64 {
        self.0.iter().map(|block| block.binned.rows as f64).sum()
    }

    /// Changes each block. Gives the mean loss after that, and the mean size of the slopes.
    fn update(&mut self, change: impl Fn(&mut Block<'a>) + Send + Sync) -> (f64, f64) {
        let totals = self.map(|block| {
            change(block);
            block.differentiate()
        });
        let [loss, slopes] = [0, 1].map(|which| totals.iter().map(|totals| totals[which]).sum::<f64>());
        (loss / self.0.iter().map(|block| block.binned.weight).sum::<f64>(), (slopes / self.rows()).max(LEAST_SLOPE))
    }

    /// Adds a tree that was grown on other rows, and gives the mean loss.
    pub fn follow(&mut self, (cuts, values): &Grown) -> f64 {
        let values = &Values::new(values);
        let add = |block: &mut Block<'a>| {
            block.route(cuts);
            block.add(values);
        };
        self.update(add).0
    }
}

/// A tree's cuts, and the values of its leaves.
pub type Grown = (Vec<Cut>, Vec<f32>);

pub struct Booster<'a> {
    settings: &'a Settings,
    seed: u64,
    blocks: Blocks<'a>,
    grower: Grower,
    mean_slope: f64,
    pub loss: f64,
    pub grown: Vec<Grown>,
}

impl<'a> Booster<'a> {
    pub fn new(settings: &'a Settings, edges: &[Edges], mut blocks: Blocks<'a>, seed: u64) -> Self {
        let widths = edges.iter().map(|edges| width(edges.as_slice().len() + 1)).collect();
        let choices = (settings.feature_fraction * edges.len() as f64).ceil() as usize;
        let grower = Grower::new(widths, settings.leaves, settings.depth, choices);
        let (loss, mean_slope) = blocks.update(|_| ());
        Self { settings, seed, blocks, grower, mean_slope, loss, grown: Vec::new() }
    }

    pub fn add_tree(&mut self) -> &Grown {
        let (draw, restraint) = self.plan();
        self.blocks.map(|block| block.draw(draw));
        let cuts = self.grower.grow(&mut self.blocks.0, draw.seed, restraint);
        let values = self.leaf_values(&cuts);
        let added = Values::new(&values);
        (self.loss, self.mean_slope) = self.blocks.update(|block| block.add(&added));
        self.grown.push_mut((cuts, values))
    }

    pub fn grow_to(&mut self, trees: usize) {
        while self.grown.len() < trees {
            self.add_tree();
        }
    }

    /// Rows are drawn in proportion to the size of their slope, which gives the sums their least variance.
    fn plan(&self) -> (Draw, Restraint) {
        let (settings, mean_slope) = (self.settings, self.mean_slope);
        let certain_slope = if settings.row_fraction < 1.0 { mean_slope / settings.row_fraction } else { 0.0 };
        // Even if every row were drawn, no sum would pass 2^30 but by rounding.
        let scale = f64::from(1 << 30) / (self.blocks.rows() * (mean_slope + certain_slope));
        let [ridge, floor] =
            [settings.ridge, settings.floor].map(|rows| (rows * mean_slope * scale).clamp(1.0, 1e12) as f32);
        let seed = mix(self.seed, self.grown.len() as u64);
        (Draw { seed, certain_slope: certain_slope as f32, scale: scale as f32 }, Restraint { ridge, floor })
    }

    /// These come from all rows, drawn or not.
    fn leaf_values(&mut self, cuts: &[Cut]) -> Vec<f32> {
        let sums = self.blocks.map(|block| {
            block.route(cuts);
            block.leaf_sums(cuts.len() + 1)
        });
        let value = |leaf: usize| {
            let [slope, curvature] =
                [0, 1].map(|which| sums.iter().map(|sums| f64::from(sums[leaf][which])).sum::<f64>());
            let step = slope / (curvature + self.settings.ridge * self.mean_slope).max(LEAST_SLOPE);
            (self.settings.rate * step.clamp(-LONGEST_STEP, LONGEST_STEP)) as f32
        };
        (0..=cuts.len()).map(value).collect()
    }
}

/// The stored form of a tree that counts for this `share`.
pub fn tree((cuts, values): &Grown, edges: &[Edges], share: f32) -> Tree {
    Tree {
        leaves: cuts.iter().map(|cut| cut.leaf.into()).collect(),
        features: cuts.iter().map(|cut| cut.feature.into()).collect(),
        thresholds: cuts.iter().map(|cut| edges[usize::from(cut.feature)].as_slice()[usize::from(cut.bin)]).collect(),
        values: values.iter().map(|value| share * value).collect(),
        ..Tree::default()
    }
}
