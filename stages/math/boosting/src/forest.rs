//! The stored form of boosted trees.

use serde::{Deserialize, Serialize};

use crate::Flattening;

/// A sum of trees for each class, and the function that makes a score of the sums.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forest {
    pub link: Link,
    /// Where each sum starts. Only `softmax` has more than one.
    pub offsets: Vec<f32>,
    pub trees: Vec<Tree>,
    /// What keeps the background's score from depending on one of the features.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flattening: Option<Flattening>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Logistic,
    Identity,
    /// The odds, which as a weight make the background look like the signal.
    Exponential,
    /// The probability of this class.
    Softmax(usize),
}

/// A tree as it grew. All rows start in leaf 0, and split `k` moves those rows of `leaves[k]` whose `features[k]` is at
/// least `thresholds[k]` into the new leaf `k + 1`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tree {
    pub leaves: Vec<u32>,
    pub features: Vec<u32>,
    pub thresholds: Vec<f64>,
    /// What each leaf adds to the sum.
    pub values: Vec<f32>,
    /// How much of the training sample each leaf held, as the summed Hessian of its loss. Only contributions need them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<f32>,
    /// The splits that also move the rows whose feature is missing, in rising order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<u32>,
    /// The sum that the tree belongs to.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub class: usize,
}

fn is_zero(class: &usize) -> bool {
    *class == 0
}

/// A split, in the form in which one row walks down a tree.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub feature: usize,
    pub threshold: f64,
    pub missing_is_above: bool,
    /// Below the threshold, and at or above it.
    pub branches: [Branch; 2],
}

#[derive(Clone, Copy, Debug)]
pub enum Branch {
    Node(u32),
    Leaf(u32),
}

impl Forest {
    /// Whether it is whole, and uses no more than this many features.
    pub fn fits(&self, features: usize) -> bool {
        let classes = self.offsets.len();
        (if let Link::Softmax(class) = self.link { class < classes } else { classes == 1 })
            && self.trees.iter().all(|tree| tree.class < classes && tree.fits(features))
            && self.flattening.as_ref().is_none_or(|flattening| classes == 1 && flattening.fits(features))
    }
}

impl Tree {
    fn fits(&self, features: usize) -> bool {
        let splits = self.leaves.len();
        [self.features.len(), self.thresholds.len(), self.values.len().wrapping_sub(1)] == [splits; 3]
            && [0, splits + 1].contains(&self.covers.len())
            && self.covers.iter().all(|&cover| cover >= 0.0 && cover.is_finite())
            && self.leaves.iter().enumerate().all(|(split, &leaf)| leaf as usize <= split)
            && self.features.iter().all(|&feature| (feature as usize) < features)
    }

    pub fn moves_missing(&self, split: usize) -> bool {
        self.missing.binary_search(&(split as u32)).is_ok()
    }

    /// A node for each split, the root first. A tree that is one leaf has none.
    pub fn nodes(&self) -> Vec<Node> {
        let mut nodes: Vec<Node> = Vec::with_capacity(self.leaves.len());
        // For each leaf, the node and the side that it hangs from.
        let mut stalks: Vec<Option<(usize, usize)>> = vec![None];
        for (split, &leaf) in self.leaves.iter().enumerate() {
            if let Some((parent, side)) = stalks[leaf as usize].replace((split, 0)) {
                nodes[parent].branches[side] = Branch::Node(split as u32);
            }
            stalks.push(Some((split, 1)));
            nodes.push(Node {
                feature: self.features[split] as usize,
                threshold: self.thresholds[split],
                missing_is_above: self.moves_missing(split),
                branches: [Branch::Leaf(leaf), Branch::Leaf(split as u32 + 1)],
            });
        }
        nodes
    }
}
