//! Grows the cuts of one tree, always dividing the leaf that gains most.

use cutflow_numeric::{Rng, vectorised};
use rayon::prelude::*;

use crate::bins::Cut;
use crate::block::{Block, Draw};
use crate::histogram::{Histogram, Restraint, unpack};

/// Less work than this, in rows times features, is not worth waking another thread for.
const SHARED_WORK: usize = 200_000;
/// Dividing a row costs about as much as adding this many of its features to a histogram.
const ROW_WORK: usize = 4;

pub struct Grower {
    widths: Vec<usize>,
    most_leaves: usize,
    most_depth: usize,
    /// How many features each leaf may choose from.
    choices: usize,
    features: Vec<u16>,
    /// Histograms that are not in use.
    spare: Vec<Histogram>,
}

struct Leaf {
    histogram: Histogram,
    depth: usize,
    gain: f32,
    feature: u16,
    bin: u8,
}

impl Grower {
    pub fn new(widths: Vec<usize>, most_leaves: usize, most_depth: usize, choices: usize) -> Self {
        let features = (0..widths.len() as u16).collect();
        Self { widths, most_leaves, most_depth, choices, features, spare: Vec::new() }
    }

    pub fn grow(&mut self, blocks: &mut [Block<'_>], draw: Draw, restraint: Restraint) -> Vec<Cut> {
        let mut rng = Rng::new(draw.seed, 0);
        let rows = (blocks.len() - 1) * crate::block::BLOCK_ROWS;
        let root = self.histogram(blocks, rows, |block, histogram| block.draw(draw, histogram));
        let (mut leaves, mut cuts) = (vec![self.leaf(root, 0, restraint, &mut rng)], Vec::new());
        while leaves.len() < self.most_leaves {
            let best = (0..leaves.len()).max_by_key(|&leaf| leaves[leaf].gain.to_bits()).expect("there is a root");
            let &Leaf { depth, gain, feature, bin, .. } = &leaves[best];
            if gain == 0.0 {
                break;
            }
            let (bin, fewer_above) = leaves[best].histogram.centre(feature.into(), &self.widths, bin);
            let cut = Cut { feature, leaf: best as u8, bin };
            cuts.push(cut);
            if leaves.len() + 1 == self.most_leaves {
                break;
            }
            // Only the smaller side is filled. The other is the difference.
            let rows = blocks.iter().map(|block| block.drawn_in(cut.leaf)).sum::<usize>() / 2;
            let smaller = self.histogram(blocks, rows, |block, histogram| block.divide(cut, fewer_above, histogram));
            let mut larger = leaves.remove(best).histogram;
            vectorised!(_simd => larger.add::<-1>(&smaller, &self.widths));
            let sides = if fewer_above { [larger, smaller] } else { [smaller, larger] };
            let [below, above] = sides.map(|histogram| self.leaf(histogram, depth + 1, restraint, &mut rng));
            leaves.insert(best, below);
            leaves.push(above);
        }
        self.spare.extend(leaves.into_iter().map(|leaf| leaf.histogram));
        cuts
    }

    /// The accumulated sum of what `fill` adds for each block, about `rows` rows in all.
    fn histogram(
        &mut self,
        blocks: &mut [Block<'_>],
        rows: usize,
        fill: impl Fn(&mut Block<'_>, &mut Histogram) + Sync,
    ) -> Histogram {
        let widths = &self.widths;
        let threads = (rows * (widths.len() + ROW_WORK) / SHARED_WORK).clamp(1, rayon::current_num_threads());
        let share = blocks.len().div_ceil(threads);
        let take = |_| self.spare.pop().unwrap_or_else(|| Histogram::new(widths.len()));
        let mut parts: Vec<Histogram> = (0..blocks.len().div_ceil(share)).map(take).collect();
        let fill_share = |(blocks, histogram): (&mut [Block<'_>], &mut Histogram)| {
            histogram.clear(widths);
            blocks.iter_mut().for_each(|block| fill(block, histogram));
        };
        match &mut parts[..] {
            [only] => fill_share((blocks, only)),
            parts => blocks.par_chunks_mut(share).zip(parts).for_each(fill_share),
        }
        let mut sum = parts.pop().expect("there is a block");
        vectorised!(_simd => for part in &parts {
            sum.add::<1>(part, widths);
        });
        sum.accumulate(widths);
        self.spare.extend(parts);
        sum
    }

    /// A leaf, with its best cut among some features taken at random.
    fn leaf(&mut self, histogram: Histogram, depth: usize, restraint: Restraint, rng: &mut Rng) -> Leaf {
        let mut leaf = Leaf { histogram, depth, gain: 0.0, feature: 0, bin: 0 };
        if depth < self.most_depth && unpack(leaf.histogram.total(&self.widths)).1 >= 2.0 * restraint.floor {
            vectorised!(_simd => for tried in 0..self.features.len() {
                if tried >= self.choices && leaf.gain > 0.0 {
                    break;
                }
                let chosen = tried + rng.below(self.features.len() - tried);
                self.features.swap(tried, chosen);
                let feature = self.features[tried];
                let (gain, bin) = leaf.histogram.best_cut(feature.into(), &self.widths, restraint);
                if gain > leaf.gain {
                    (leaf.gain, leaf.feature, leaf.bin) = (gain, feature, bin);
                }
            });
        }
        leaf
    }
}
