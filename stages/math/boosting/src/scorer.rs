//! Scores rows with a forest: on bytes a vector at a time, or row by row if its trees are too large for that.

use std::collections::BTreeMap;

use cutflow_numeric::{exp, map_f64, vectorised};
use rayon::prelude::*;

use crate::bins::{Edges, MAX_BINS};
use crate::route::{BinnedColumns, Cut, LeafValues};
use crate::{Branch, Flattening, Forest, Link, MAX_LEAVES, Node, Tree};

/// A forest made ready for scoring. Both ways give the same bits.
pub struct Scorer {
    link: Link,
    offsets: Vec<f32>,
    trees: Trees,
    flattening: Option<Flattening>,
}

enum Trees {
    Routed(Vec<BinSource>, Vec<Routed>),
    Walked(Vec<(Tree, Vec<Node>)>),
}

/// How a column of bytes is made. A feature has one for each side that its missing values take, and for each
/// [`MAX_BINS`] of its thresholds.
struct BinSource {
    feature: usize,
    missing_is_above: bool,
    edges: Edges,
}

struct Routed {
    /// Their features are places among the sources.
    cuts: Vec<Cut>,
    values: LeafValues,
    class: usize,
}

impl BinSource {
    fn find(&self, values: &[f64], bins: &mut [u8]) {
        self.edges.find(values, bins);
        if self.missing_is_above {
            for (bin, value) in bins.iter_mut().zip(values) {
                *bin |= u8::MAX * u8::from(value.is_nan());
            }
        }
    }
}

impl Scorer {
    pub fn new(forest: &Forest) -> Self {
        let walked = || Trees::Walked(forest.trees.iter().map(|tree| (tree.clone(), tree.nodes())).collect());
        Self {
            link: forest.link,
            offsets: forest.offsets.clone(),
            trees: routed(forest).unwrap_or_else(walked),
            flattening: forest.flattening.clone(),
        }
    }

    fn starts(&self, rows: usize) -> Vec<Vec<f32>> {
        self.offsets.iter().map(|&offset| vec![offset; rows]).collect()
    }

    /// The forest must fit the features. NaN is a missing value. A few thousand rows stay in the processor's cache.
    pub fn score(&self, features: &[&[f64]], scores: &mut [f64]) {
        link(self.link, &self.sums(features), scores);
    }

    /// The scores of each class, which add up to 1. A forest without classes has one list of scores.
    pub fn score_classes(&self, features: &[&[f64]]) -> Vec<Vec<f64>> {
        link_classes(self.link, &self.sums(features), features[0].len())
    }

    /// The first output before the link, for any number of rows. For two classes that is the log odds of the signal.
    pub fn log_odds(&self, features: &[&[f64]]) -> Vec<f64> {
        const CHUNK_ROWS: usize = 2048;
        let mut all = vec![0.0; features[0].len()];
        all.par_chunks_mut(CHUNK_ROWS).enumerate().for_each(|(chunk, log_odds)| {
            let features: Vec<_> =
                features.iter().map(|column| &column[chunk * CHUNK_ROWS..][..log_odds.len()]).collect();
            for (log_odds, &sum) in log_odds.iter_mut().zip(&self.sums(&features)[0]) {
                *log_odds = sum.into();
            }
        });
        all
    }

    /// The last sums before the link, for each output. There may be more of them than rows.
    fn sums(&self, features: &[&[f64]]) -> Vec<Vec<f32>> {
        let inputs = Flattening::inputs(self.flattening.as_ref(), features);
        let features = &Vec::from_iter(inputs.iter().map(AsRef::as_ref))[..];
        let mut sums;
        match &self.trees {
            Trees::Routed(sources, trees) => {
                let columns = bin(sources, features);
                let mut leaves = vec![0; columns.padded_rows];
                sums = self.starts(columns.padded_rows);
                vectorised!(simd => for tree in trees {
                    columns.route(simd, &tree.cuts, &mut leaves);
                    tree.values.add(simd, &leaves, &mut sums[tree.class]);
                });
            }
            Trees::Walked(trees) => {
                sums = self.starts(features[0].len());
                for (tree, nodes) in trees {
                    for (row, sum) in sums[tree.class].iter_mut().enumerate() {
                        *sum += tree.values[walk(nodes, features, row)];
                    }
                }
            }
        }
        if let Some(flattening) = &self.flattening {
            flattening.apply(features[flattening.feature], &mut sums[0]);
        }
        sums
    }

    /// For each feature, what `judge` makes of the scores when that one alone is taken from the rows in `order`. Only
    /// the trees that cut on it are gone through again. `None` if the trees are too large to have been routed.
    pub fn with_each_shuffled<T: Send>(
        &self,
        features: &[&[f64]],
        order: &[usize],
        judge: impl Fn(&[f64]) -> T + Sync,
    ) -> Option<Vec<T>> {
        self.with_shuffled_sums(features, order, |sums| {
            let mut scores = vec![0.0; order.len()];
            link(self.link, sums, &mut scores);
            judge(&scores)
        })
    }

    /// As [`Self::with_each_shuffled`], with the scores of each class.
    pub fn with_each_shuffled_classes<T: Send>(
        &self,
        features: &[&[f64]],
        order: &[usize],
        judge: impl Fn(&[Vec<f64>]) -> T + Sync,
    ) -> Option<Vec<T>> {
        self.with_shuffled_sums(features, order, |sums| judge(&link_classes(self.link, sums, order.len())))
    }

    fn with_shuffled_sums<T: Send>(
        &self,
        features: &[&[f64]],
        order: &[usize],
        judge: impl Fn(&[Vec<f32>]) -> T + Sync,
    ) -> Option<Vec<T>> {
        let Trees::Routed(sources, trees) = &self.trees else { return None };
        let inputs = Flattening::inputs(self.flattening.as_ref(), features);
        let features = &Vec::from_iter(inputs.iter().map(AsRef::as_ref))[..];
        let intact = bin(sources, features);
        let route = |tree: &Routed| {
            let mut leaves = vec![0; intact.padded_rows];
            vectorised!(simd => intact.route(simd, &tree.cuts, &mut leaves));
            leaves
        };
        let known: Vec<Vec<u8>> = trees.par_iter().map(route).collect();
        let shuffled = |columns: &mut BinnedColumns, feature: usize| {
            let own = sources.partition_point(|source| source.feature < feature)
                ..sources.partition_point(|source| source.feature <= feature);
            for source in own.clone() {
                let bins = intact.column(source);
                for (bin, &row) in columns.column_mut(source).iter_mut().zip(order) {
                    *bin = bins[row];
                }
            }
            let mut leaves = vec![0; intact.padded_rows];
            let mut sums = self.starts(intact.padded_rows);
            vectorised!(simd => for (tree, mut found) in trees.iter().zip(&known) {
                if tree.cuts.iter().any(|cut| own.contains(&cut.feature.into())) {
                    columns.route(simd, &tree.cuts, &mut leaves);
                    found = &leaves;
                }
                tree.values.add(simd, found, &mut sums[tree.class]);
            });
            for source in own {
                columns.column_mut(source).copy_from_slice(intact.column(source));
            }
            if let Some(flattening) = &self.flattening {
                let mut values = features[flattening.feature].to_vec();
                if flattening.feature == feature {
                    values = order.iter().map(|&row| values[row]).collect();
                }
                flattening.apply(&values, &mut sums[0]);
            }
            judge(&sums)
        };
        Some((0..features.len()).into_par_iter().map_init(|| intact.clone(), shuffled).collect())
    }
}

fn bin(sources: &[BinSource], features: &[&[f64]]) -> BinnedColumns {
    let find = |source: usize, bins: &mut [u8]| sources[source].find(features[sources[source].feature], bins);
    BinnedColumns::new(sources.len(), features[0].len(), find)
}

/// `None` if leaves or sources cannot be numbered as cuts number them.
fn routed(forest: &Forest) -> Option<Trees> {
    const EDGES: usize = MAX_BINS - 1;
    if forest.trees.iter().any(|tree| tree.values.len() > MAX_LEAVES) {
        return None;
    }
    // For each feature and side of its missing values: its first source, and its thresholds.
    let mut thresholds = BTreeMap::<_, (usize, Vec<f64>)>::new();
    for tree in &forest.trees {
        for (split, &threshold) in tree.thresholds.iter().enumerate() {
            let (_, rising) = thresholds.entry((tree.features[split], tree.moves_missing(split))).or_default();
            rising.push(threshold);
        }
    }
    let mut sources = Vec::new();
    for (&(feature, missing_is_above), (first, rising)) in &mut thresholds {
        rising.sort_unstable_by(f64::total_cmp);
        rising.dedup();
        *first = sources.len();
        let source = |edges| BinSource { feature: feature as usize, missing_is_above, edges: Edges::new(edges) };
        sources.extend(rising.chunks(EDGES).map(source));
    }
    u16::try_from(sources.len()).ok()?;
    let routed = |tree: &Tree| {
        let cut = |split: usize| {
            let (first, rising) = &thresholds[&(tree.features[split], tree.moves_missing(split))];
            let place = rising.partition_point(|&known| known < tree.thresholds[split]);
            Cut {
                feature: (first + place / EDGES) as u16,
                leaf: tree.leaves[split] as u8,
                bin: (place % EDGES) as u8,
                moves_missing: false,
            }
        };
        Routed {
            cuts: (0..tree.leaves.len()).map(cut).collect(),
            values: LeafValues::new(&tree.values),
            class: tree.class,
        }
    };
    Some(Trees::Routed(sources, forest.trees.iter().map(routed).collect()))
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

fn link_classes(how: Link, sums: &[Vec<f32>], rows: usize) -> Vec<Vec<f64>> {
    let Link::Softmax(_) = how else {
        let mut scores = vec![0.0; rows];
        link(how, sums, &mut scores);
        if how != Link::Logistic {
            return vec![scores];
        }
        return vec![scores.iter().map(|score| 1.0 - score).collect(), scores];
    };
    let mut highest = vec![f32::MIN; rows];
    for sums in sums {
        for (highest, &sum) in highest.iter_mut().zip(sums) {
            *highest = highest.max(sum);
        }
    }
    let mut totals = vec![0.0; rows];
    let mut scores = Vec::with_capacity(sums.len());
    for sums in sums {
        let mut odds: Vec<f64> =
            sums.iter().zip(&highest).map(|(&sum, &highest)| f64::from(sum) - f64::from(highest)).collect();
        vectorised!(simd => map_f64(simd, &mut odds, #[inline(always)] |x| exp(simd, x)));
        for (total, odds) in totals.iter_mut().zip(&odds) {
            *total += odds;
        }
        scores.push(odds);
    }
    for scores in &mut scores {
        for (score, total) in scores.iter_mut().zip(&totals) {
            *score /= total;
        }
    }
    scores
}

fn link(link: Link, sums: &[Vec<f32>], scores: &mut [f64]) {
    let zeros = vec![0.0; scores.len()];
    let (own, rivals): (_, Vec<_>) = match link {
        Link::Identity => {
            for (score, &sum) in scores.iter_mut().zip(&sums[0]) {
                *score = sum.into();
            }
            return;
        }
        Link::Exponential => {
            self::link(Link::Identity, sums, scores);
            return vectorised!(simd => map_f64(simd, scores, #[inline(always)] |x| exp(simd, x)));
        }
        Link::Logistic => (&sums[0], vec![&zeros]),
        Link::Softmax(class) => (&sums[class], sums[..class].iter().chain(&sums[class + 1..]).collect()),
    };
    scores.fill(1.0);
    for rival in rivals {
        let mut odds: Vec<f64> =
            rival.iter().zip(own).map(|(&rival, &own)| f64::from(rival) - f64::from(own)).collect();
        vectorised!(simd => map_f64(simd, &mut odds, #[inline(always)] |x| exp(simd, x)));
        for (score, odds) in scores.iter_mut().zip(odds) {
            *score += odds;
        }
    }
    for score in scores.iter_mut() {
        *score = 1.0 / *score;
    }
}
