//! Each feature's contribution to each row's log odds: the Shapley values that TreeSHAP defines.
//!
//! A feature that is not known sends a row down both branches, in the proportion of their covers. Let a leaf's path keep
//! the share z of the cover at its cuts on one feature, and let o be 1 if the row passes those cuts and 0 if not. The leaf
//! then gives that feature its value times
//!
//! ```text
//! (o - z) ∫ Π (z' (1 - t) + o' t) dt,    from 0 to 1, over the other features of the path.
//! ```
//!
//! The integrand is a polynomial, so Gauss-Legendre quadrature is exact. The products are built on the way down a tree and
//! summed on the way up, for many rows at once.

use cutflow_numeric::vectorised;
use rayon::prelude::*;

use crate::{Branch, Flattening, Forest, Tree};

/// So many rows go through a tree together.
const ROWS: usize = 64;
type PerRow = [f32; ROWS];

/// A forest made ready for explaining one of its sums.
pub struct Explainer {
    base: f64,
    tours: Vec<Tour>,
    flattening: Option<Flattening>,
}

/// A tree's branches, in the order in which they are entered and left.
struct Tour {
    points: usize,
    depth: usize,
    steps: Vec<Step>,
    edges: Vec<Edge>,
}

enum Step {
    Enter(usize),
    Leave(usize),
}

/// The way from a split into one of its branches.
struct Edge {
    feature: usize,
    threshold: f64,
    missing_is_above: bool,
    is_above: bool,
    /// That of the branch. The root has 0.
    depth: usize,
    /// The depth of the last branch before this one that was chosen by the same feature, or 0.
    earlier: usize,
    /// Present if the branch is a leaf.
    value: Option<f32>,
    points: Vec<Point>,
}

/// An edge at one point of the quadrature. Both lists are for a row that left the path at an earlier cut on this feature,
/// one that leaves it here, and one that stays on it.
struct Point {
    /// What the product is multiplied by.
    factors: [f32; 3],
    /// The share of the products of the leaves below that goes to the feature.
    credits: [f32; 3],
}

impl Explainer {
    /// For the sum of this `class`, which is 0 unless the link is softmax. `None` if the trees have no covers.
    pub fn new(forest: &Forest, class: usize) -> Option<Self> {
        let mut explainer = Self {
            base: f64::from(*forest.offsets.get(class)?),
            tours: Vec::new(),
            flattening: forest.flattening.clone(),
        };
        for tree in forest.trees.iter().filter(|tree| tree.class == class) {
            if tree.leaves.is_empty() {
                explainer.base += f64::from(tree.values[0]);
            } else if tree.covers.is_empty() {
                return None;
            } else {
                let (tour, mean) = Tour::new(tree);
                explainer.base += mean;
                explainer.tours.push(tour);
            }
        }
        Some(explainer)
    }

    /// The sum when no feature is known. A row's contributions add up to its own sum less this.
    pub fn base(&self) -> f64 {
        self.base
    }

    /// For each feature, its contribution to each row. The forest must fit the features.
    pub fn contributions(&self, features: &[&[f64]]) -> Vec<Vec<f64>> {
        let features = Flattening::inputs(self.flattening.as_ref(), features);
        let rows = features[0].len();
        let mut contributions = vec![vec![0.0; rows]; features.len()];
        let mut groups: Vec<Vec<&mut [f64]>> = (0..rows.div_ceil(ROWS)).map(|_| Vec::new()).collect();
        for column in &mut contributions {
            for (group, chunk) in groups.iter_mut().zip(column.chunks_mut(ROWS)) {
                group.push(chunk);
            }
        }
        let explain = |scratch: &mut Scratch, (group, columns): (usize, Vec<&mut [f64]>)| {
            let rows = group * ROWS..group * ROWS + columns[0].len();
            for (values, column) in scratch.values.iter_mut().zip(&features) {
                values[..rows.len()].copy_from_slice(&column[rows.clone()]);
            }
            scratch.contributions.fill([0.0; ROWS]);
            vectorised!(_simd => for tour in &self.tours {
                tour.run(scratch);
            });
            for (column, found) in columns.into_iter().zip(&scratch.contributions) {
                column.copy_from_slice(&found[..rows.len()]);
            }
        };
        groups.into_par_iter().enumerate().for_each_init(|| Scratch::new(features.len(), &self.tours), explain);
        contributions
    }
}

/// What one group of rows needs.
struct Scratch {
    values: Vec<[f64; ROWS]>,
    contributions: Vec<[f64; ROWS]>,
    /// For each depth, each row's place in the lists of a [`Point`].
    states: Vec<[u32; ROWS]>,
    /// For each depth and point: the product along the path, and the summed products of the leaves below times their values.
    products: Vec<PerRow>,
    sums: Vec<PerRow>,
}

impl Scratch {
    fn new(features: usize, tours: &[Tour]) -> Self {
        let depth = tours.iter().map(|tour| tour.depth).max().unwrap_or(0);
        let cells = tours.iter().map(|tour| (tour.depth + 1) * tour.points).max().unwrap_or(0);
        Self {
            values: vec![[0.0; ROWS]; features],
            contributions: vec![[0.0; ROWS]; features],
            states: vec![[2; ROWS]; depth + 1],
            products: vec![[0.0; ROWS]; cells],
            sums: vec![[0.0; ROWS]; cells],
        }
    }
}

/// A branch on the path that a tour is being laid along.
struct Visit {
    edge: usize,
    feature: usize,
    /// The share of the cover that the path has kept at its cuts on this feature, and at all cuts.
    kept: f64,
    reached: f64,
    features: usize,
}

impl Tour {
    /// Also gives the tree's mean over its covers. The tree must have a split.
    fn new(tree: &Tree) -> (Self, f64) {
        let nodes = tree.nodes();
        let mut covers = vec![0.0; nodes.len()];
        let cover = |covers: &[f64], branch: Branch| match branch {
            Branch::Node(node) => covers[node as usize],
            Branch::Leaf(leaf) => f64::from(tree.covers[leaf as usize]),
        };
        for (place, node) in nodes.iter().enumerate().rev() {
            covers[place] = cover(&covers, node.branches[0]) + cover(&covers, node.branches[1]);
        }

        let mut tour = Self { points: 0, depth: 0, steps: Vec::new(), edges: Vec::new() };
        let mut mean = 0.0;
        // For each edge, the share kept at the earlier cuts on its feature, and at its own.
        let mut shares = Vec::new();
        let mut path: Vec<Visit> = Vec::new();
        let mut waiting = vec![(0, 1, 1), (0, 0, 1)];
        while let Some((place, side, depth)) = waiting.pop() {
            tour.steps.extend(path.drain(depth - 1..).rev().map(|visit| Step::Leave(visit.edge)));
            let node = nodes[place];
            let branch = node.branches[side];
            let share = if covers[place] > 0.0 { cover(&covers, branch) / covers[place] } else { 0.5 };
            let earlier = path.iter().rposition(|visit| visit.feature == node.feature);
            let kept_before = earlier.map_or(1.0, |earlier| path[earlier].kept);
            let visit = Visit {
                edge: tour.edges.len(),
                feature: node.feature,
                kept: kept_before * share,
                reached: path.last().map_or(1.0, |last| last.reached) * share,
                features: path.last().map_or(0, |last| last.features) + usize::from(earlier.is_none()),
            };
            let mut value = None;
            match branch {
                Branch::Node(next) => waiting.extend([1, 0].map(|side| (next as usize, side, depth + 1))),
                Branch::Leaf(leaf) => {
                    value = Some(tree.values[leaf as usize]);
                    mean += visit.reached * f64::from(tree.values[leaf as usize]);
                }
            }
            tour.points = tour.points.max(visit.features.div_ceil(2));
            tour.depth = tour.depth.max(depth);
            tour.steps.push(Step::Enter(visit.edge));
            tour.edges.push(Edge {
                feature: node.feature,
                threshold: node.threshold,
                missing_is_above: node.missing_is_above,
                is_above: side == 1,
                depth,
                earlier: earlier.map_or(0, |earlier| earlier + 1),
                value,
                points: Vec::new(),
            });
            shares.push((kept_before, share));
            path.push(visit);
        }
        tour.steps.extend(path.iter().rev().map(|visit| Step::Leave(visit.edge)));

        let quadrature = gauss_legendre(tour.points);
        for (edge, (kept_before, share)) in tour.edges.iter_mut().zip(shares) {
            edge.points = quadrature.iter().map(|&(t, weight)| Point::new(t, weight, kept_before, share)).collect();
        }
        (tour, mean)
    }

    #[inline(always)]
    fn run(&self, scratch: &mut Scratch) {
        scratch.products[..self.points].fill([1.0; ROWS]);
        scratch.sums[..self.points].fill([0.0; ROWS]);
        for step in &self.steps {
            match *step {
                Step::Enter(edge) => self.edges[edge].enter(scratch),
                Step::Leave(edge) => self.edges[edge].leave(scratch),
            }
        }
    }
}

impl Point {
    /// A cut replaces the factor and the credit that the earlier cuts on its feature gave.
    fn new(t: f64, weight: f64, kept_before: f64, share: f64) -> Self {
        let kept = kept_before * share;
        let factor_before = kept_before * (1.0 - t) + t;
        let credit_before = (1.0 - kept_before) / factor_before;
        let factor = kept * (1.0 - t) + t;
        Self {
            factors: [share, kept * (1.0 - t) / factor_before, factor / factor_before].map(|factor| factor as f32),
            credits: [0.0, -1.0 / (1.0 - t) - credit_before, (1.0 - kept) / factor - credit_before]
                .map(|credit| (weight * credit) as f32),
        }
    }
}

impl Edge {
    #[inline(always)]
    fn enter(&self, scratch: &mut Scratch) {
        let values = &scratch.values[self.feature];
        let earlier = &scratch.states[self.earlier];
        let mut states = [0; ROWS];
        for row in 0..ROWS {
            let is_above = (values[row] >= self.threshold) | (values[row].is_nan() & self.missing_is_above);
            states[row] = if earlier[row] == 2 { 1 + u32::from(is_above == self.is_above) } else { 0 };
        }
        scratch.states[self.depth] = states;
        for (place, point) in self.points.iter().enumerate() {
            let cell = self.depth * self.points.len() + place;
            let mut products = scratch.products[cell - self.points.len()];
            for row in 0..ROWS {
                products[row] *= choose(point.factors, states[row]);
            }
            if let Some(value) = self.value {
                for row in 0..ROWS {
                    scratch.sums[cell][row] = products[row] * value;
                }
            } else {
                scratch.products[cell] = products;
                scratch.sums[cell] = [0.0; ROWS];
            }
        }
    }

    #[inline(always)]
    fn leave(&self, scratch: &mut Scratch) {
        let states = scratch.states[self.depth];
        let mut credits = [0f32; ROWS];
        for (place, point) in self.points.iter().enumerate() {
            let cell = self.depth * self.points.len() + place;
            let sums = scratch.sums[cell];
            let above = &mut scratch.sums[cell - self.points.len()];
            for row in 0..ROWS {
                credits[row] += sums[row] * choose(point.credits, states[row]);
                above[row] += sums[row];
            }
        }
        for (contribution, credit) in scratch.contributions[self.feature].iter_mut().zip(credits) {
            *contribution += f64::from(credit);
        }
    }
}

/// Indexing would become a gather, which is slower than two selections.
#[inline(always)]
fn choose([gone, leaves, stays]: [f32; 3], state: u32) -> f32 {
    use std::hint::select_unpredictable;
    select_unpredictable(state == 2, stays, select_unpredictable(state == 1, leaves, gone))
}

/// The points between 0 and 1, each with its weight, by Newton's method on Legendre's polynomial.
fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let order = count as f64;
    let point = |place: usize| {
        let mut x = libm::cos(std::f64::consts::PI * (place as f64 + 0.75) / (order + 0.5));
        let mut derivative = 1.0;
        for _ in 0..6 {
            let mut lower = 1.0;
            let mut value = x;
            for degree in (2..=count).map(|degree| degree as f64) {
                (lower, value) = (value, ((2.0 * degree - 1.0) * x * value - (degree - 1.0) * lower) / degree);
            }
            derivative = order * (x * value - lower) / (x * x - 1.0);
            x -= value / derivative;
        }
        (0.5 * (1.0 + x), 1.0 / ((1.0 - x * x) * derivative * derivative))
    };
    (0..count).map(point).collect()
}
