//! Scores rows with a forest: on bytes a vector at a time where its trees allow, and otherwise row by row.

use cutflow_numeric::{exp, map_f64, vectorised};

use crate::bins::{Columns, Cut, Edges, MAX_BINS, add_values};
use crate::{Branch, Forest, Link, MAX_LEAVES, Node};

/// A forest made ready for scoring. Both ways give the same bits.
pub struct Scorer<'a> {
    forest: &'a Forest,
    /// The thresholds on each feature and the cuts of each tree, if they can be numbered in bytes.
    binned: Option<(Vec<Edges>, Vec<Vec<Cut>>)>,
    nodes: std::sync::OnceLock<Vec<Vec<Node>>>,
}

impl<'a> Scorer<'a> {
    /// The forest must fit the number of features.
    pub fn new(forest: &'a Forest, features: usize) -> Self {
        Self { forest, binned: binned(forest, features), nodes: Default::default() }
    }

    /// NaN is a missing value. A few thousand rows at a time stay in the processor's cache.
    pub fn score(&self, features: &[&[f64]], scores: &mut [f64]) {
        let mut sums: Vec<Vec<f32>> = self.forest.offsets.iter().map(|&offset| vec![offset; scores.len()]).collect();
        let is_plain = |values: &&[f64]| values.iter().fold(true, |plain, value| plain & value.is_finite());
        match self.binned.as_ref().filter(|_| !scores.is_empty() && features.iter().all(is_plain)) {
            Some((edges, cuts)) => {
                let columns = Columns::new(edges.len(), scores.len(), |feature, bins| {
                    edges[feature].find(features[feature], bins)
                });
                let mut leaves = vec![0; columns.padded_rows];
                vectorised!(simd => for (tree, cuts) in self.forest.trees.iter().zip(cuts) {
                    columns.route(simd, cuts, &mut leaves);
                    add_values(&tree.values, &leaves, &mut sums[tree.class]);
                });
            }
            None => {
                let nodes = self.nodes.get_or_init(|| self.forest.trees.iter().map(|tree| tree.nodes()).collect());
                for (tree, nodes) in self.forest.trees.iter().zip(nodes) {
                    for (row, sum) in sums[tree.class].iter_mut().enumerate() {
                        *sum += tree.values[walk(nodes, features, row)];
                    }
                }
            }
        }
        link(self.forest.link, &sums, scores);
    }
}

fn binned(forest: &Forest, features: usize) -> Option<(Vec<Edges>, Vec<Vec<Cut>>)> {
    if features > usize::from(u16::MAX) || forest.trees.iter().any(|tree| tree.values.len() > MAX_LEAVES) {
        return None;
    }
    let mut thresholds = vec![Vec::new(); features];
    for (&feature, &threshold) in forest.trees.iter().flat_map(|tree| tree.features.iter().zip(&tree.thresholds)) {
        let known: &mut Vec<f64> = &mut thresholds[feature as usize];
        let place = known.partition_point(|&known| known < threshold);
        if known.get(place) != Some(&threshold) {
            known.insert(place, threshold);
            if known.len() == MAX_BINS {
                return None;
            }
        }
    }
    let cuts = forest.trees.iter().map(|tree| {
        let cut = |split: usize| {
            let feature = tree.features[split];
            let bin = thresholds[feature as usize].partition_point(|&known| known < tree.thresholds[split]);
            Cut { feature: feature as u16, leaf: tree.leaves[split] as u8, bin: bin as u8 }
        };
        (0..tree.leaves.len()).map(cut).collect()
    });
    Some((thresholds.iter().map(|rising| Edges::new(rising)).collect(), cuts.collect()))
}

fn walk(nodes: &[Node], features: &[&[f64]], row: usize) -> usize {
    let Some(mut node) = nodes.first() else { return 0 };
    loop {
        let value = features[node.feature][row];
        match node.branches[usize::from((value >= node.threshold) | (value.is_nan() & node.missing_is_above))] {
            Branch::Node(next) => node = &nodes[next as usize],
            Branch::Leaf(leaf) => return leaf as usize,
        }
    }
}

fn link(link: Link, sums: &[Vec<f32>], scores: &mut [f64]) {
    let zeros = vec![0.0; scores.len()];
    let (own, rivals): (_, Vec<_>) = match link {
        Link::Identity => return scores.iter_mut().zip(&sums[0]).for_each(|(score, &sum)| *score = sum.into()),
        Link::Logistic => (&sums[0], vec![&zeros]),
        Link::Softmax(class) => (&sums[class], sums[..class].iter().chain(&sums[class + 1..]).collect()),
    };
    scores.fill(1.0);
    for rival in rivals {
        let mut odds: Vec<f64> =
            rival.iter().zip(own).map(|(&rival, &own)| f64::from(rival) - f64::from(own)).collect();
        vectorised!(simd => map_f64(simd, &mut odds, #[inline(always)] |x| exp(simd, x)));
        scores.iter_mut().zip(odds).for_each(|(score, odds)| *score += odds);
    }
    scores.iter_mut().for_each(|score| *score = 1.0 / *score);
}
