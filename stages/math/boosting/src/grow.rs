//! Grows the cuts of one tree, always dividing the leaf that gains most.

use cutflow_numeric::{Rng, vectorised};
use rayon::prelude::*;

use crate::Settings;
use crate::bins::Edges;
use crate::block::RowBlock;
use crate::histogram::{Histogram, PANEL, Panel, Restraint, unpack, width};
use crate::route::Cut;

/// Less work than this, in rows times features, is not worth waking another thread for.
const SHARED_WORK: usize = 200_000;
/// Dividing a row costs about as much as adding this many of its features to a histogram.
const ROW_WORK: usize = 4;

pub struct Grower {
    widths: Vec<usize>,
    has_missing: Vec<bool>,
    most_leaves: usize,
    most_depth: usize,
    /// How many features each leaf may choose from.
    choices: usize,
    features: Vec<u16>,
    /// Histograms that are not in use.
    spare: Vec<Histogram>,
}

/// A leaf that would gain from a cut.
struct Leaf {
    histogram: Histogram,
    depth: usize,
    gain: f32,
    cut: Cut,
}

impl Grower {
    pub fn new(settings: &Settings, edges: &[Edges]) -> Self {
        Self {
            widths: edges.iter().map(|edges| width(edges.as_slice().len() + 1)).collect(),
            has_missing: edges.iter().map(Edges::has_missing).collect(),
            most_leaves: settings.leaves,
            most_depth: settings.depth,
            choices: (settings.feature_fraction * edges.len() as f64).ceil() as usize,
            features: (0..edges.len() as u16).collect(),
            spare: Vec::new(),
        }
    }

    /// Chooses a tree's cuts from the rows that the blocks have drawn.
    pub fn grow(&mut self, blocks: &mut [RowBlock<'_>], seed: u64, restraint: Restraint) -> Vec<Cut> {
        let mut rng = Rng::new(seed, 0);
        let root = self.histogram(blocks, 0, None);
        let mut leaves = vec![self.leaf(root, 0, restraint, &mut rng)];
        let mut cuts = Vec::new();
        let gain = |leaf: &Option<Leaf>| leaf.as_ref().map(|leaf| leaf.gain.to_bits());
        loop {
            let best = (0..leaves.len()).max_by_key(|&leaf| gain(&leaves[leaf])).expect("there is a root");
            let Some(Leaf { histogram: mut larger, depth, cut, .. }) = leaves[best].take() else { break };
            let (cut, [below, above]) = larger.centre(Cut { leaf: best as u8, ..cut }, &self.widths);
            cuts.push(cut);
            leaves.push(None);
            if leaves.len() == self.most_leaves {
                self.spare.push(larger);
                break;
            }
            let goes_on = self.may_divide(depth + 1, below.max(above), restraint);
            let shared_blocks = blocks.len() * SHARED_WORK / (ROW_WORK * rows_in(blocks, best) + 1) + 1;
            blocks.par_iter_mut().with_min_len(shared_blocks).for_each(|block| block.drawn.divide(cut, goes_on));
            if !goes_on {
                self.spare.push(larger);
                continue;
            }
            // Only the smaller side is filled. The other is the difference.
            let smaller = self.histogram(blocks, if above < below { cuts.len() } else { best }, Some(&mut larger));
            let sides = if above < below { [larger, smaller] } else { [smaller, larger] };
            [leaves[best], leaves[cuts.len()]] = sides.map(|side| self.leaf(side, depth + 1, restraint, &mut rng));
        }
        self.spare.extend(leaves.into_iter().flatten().map(|leaf| leaf.histogram));
        cuts
    }

    fn may_divide(&self, depth: usize, hessian: f32, restraint: Restraint) -> bool {
        depth < self.most_depth && hessian >= 2.0 * restraint.floor
    }

    /// The histogram of a leaf's rows, which is also taken away from its `parent`.
    fn histogram(&mut self, blocks: &[RowBlock<'_>], leaf: usize, parent: Option<&mut Histogram>) -> Histogram {
        let mut histogram = self.spare.pop().unwrap_or_else(|| Histogram::new(self.widths.len()));
        let work = rows_in(blocks, leaf) * self.widths.len().min(PANEL);
        let panels = histogram.0.len();
        let threads = (work / SHARED_WORK).min(rayon::current_num_threads() / panels);
        let mut parents = parent.into_iter().flat_map(|parent| &mut parent.0);
        let pairs: Vec<_> = histogram.0.iter_mut().map(|panel| (panel, parents.next())).collect();
        let numbered = pairs.into_par_iter().zip(self.widths.par_chunks(PANEL)).enumerate();
        numbered.with_min_len(SHARED_WORK / (work + 1) + 1).for_each(|(number, ((panel, parent), widths))| {
            fill(panel, (number, widths), blocks, leaf, threads);
            vectorised!(simd => {
                panel.accumulate(simd, widths);
                if let Some(parent) = parent {
                    parent.add::<_, true>(simd, panel, widths);
                }
            });
        });
        histogram
    }

    /// A leaf, with its best cut among some features taken at random.
    fn leaf(&mut self, histogram: Histogram, depth: usize, restraint: Restraint, rng: &mut Rng) -> Option<Leaf> {
        let mut leaf = Leaf { histogram, depth, gain: 0.0, cut: Cut::default() };
        if self.may_divide(depth, unpack(leaf.histogram.total(&self.widths)).1, restraint) {
            vectorised!(simd => for tried in 0..self.features.len() {
                if tried >= self.choices && leaf.gain > 0.0 {
                    break;
                }
                let chosen = tried + rng.below(self.features.len() - tried);
                self.features.swap(tried, chosen);
                let feature = self.features[tried];
                let missing = if self.has_missing[usize::from(feature)] { leaf.histogram.first_bin(feature.into()) } else { 0 };
                // Missing values are tried below the cut, and then above it.
                for &moved in &[0, missing][..1 + usize::from(missing != 0)] {
                    let (gain, bin) = leaf.histogram.best_cut(simd, feature.into(), &self.widths, moved, restraint);
                    if gain > leaf.gain {
                        leaf.gain = gain;
                        leaf.cut = Cut { feature, leaf: 0, bin, moves_missing: moved != 0 };
                    }
                }
            });
        }
        if leaf.gain == 0.0 {
            self.spare.push(leaf.histogram);
            return None;
        }
        Some(leaf)
    }
}

fn rows_in(blocks: &[RowBlock<'_>], leaf: usize) -> usize {
    blocks.iter().map(|block| block.drawn.rows_in(leaf)).sum()
}

/// Makes the panel of this number, whose features have these widths, the sums of a leaf's rows.
fn fill(panel: &mut Panel, (number, widths): (usize, &[usize]), blocks: &[RowBlock<'_>], leaf: usize, threads: usize) {
    if threads < 2 {
        panel.clear(widths);
        for block in blocks {
            block.drawn.fill(leaf, (number, widths.len()), panel);
        }
        return;
    }
    let mut other = Panel::new();
    let (front, back) = blocks.split_at(blocks.len() / 2);
    rayon::join(
        || fill(panel, (number, widths), front, leaf, threads / 2),
        || fill(&mut other, (number, widths), back, leaf, threads / 2),
    );
    vectorised!(simd => panel.add::<_, false>(simd, &other, widths));
}
