//! A correction's nodes, which lie in one list.

use cutflow_expr::Takes;
use serde::{Deserialize, Serialize};

use crate::binning::Binning;
use crate::formula::Formula;
use crate::network::Network;
use crate::random::Distribution;

/// A position in [`Tree::nodes`].
pub type NodeId = u32;

#[derive(Serialize, Deserialize)]
pub enum Node {
    Value(f64),
    Binning(Box<Binning>),
    Category(Box<Category>),
    /// Where a call ends that the binning or the category at this node has no content for.
    Missing(NodeId),
    /// One of [`Tree::formulas`], whose parameters start at this place in [`Tree::parameters`].
    Formula {
        formula: u32,
        parameters: u32,
    },
    /// One of [`Tree::specials`].
    Special(u32),
}

#[derive(Serialize, Deserialize)]
pub struct Category {
    pub input: usize,
    /// The keys, in rising order, each with its node.
    pub content: Vec<(i64, NodeId)>,
    pub default: NodeId,
}

impl Category {
    #[inline]
    pub fn child(&self, key: i64) -> NodeId {
        self.content.binary_search_by_key(&key, |&(key, _)| key).map_or(self.default, |found| self.content[found].1)
    }
}

/// The rare nodes.
#[derive(Serialize, Deserialize)]
pub enum Special {
    /// `content` sees the result of `rule` in place of the input.
    Transform {
        input: usize,
        rule: NodeId,
        content: NodeId,
    },
    Random {
        inputs: Vec<usize>,
        distribution: Distribution,
    },
    Network(Network),
}

#[derive(Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub takes: Takes,
    /// The keys that its categories have, written out. A text is known by its place among them.
    pub keys: Vec<String>,
    /// Whether it may have a value that is none of the keys.
    pub is_open: bool,
}

/// The nodes of all the corrections of a compound, which share its inputs.
#[derive(Default, Serialize, Deserialize)]
pub struct Tree {
    pub variables: Vec<Variable>,
    pub nodes: Vec<Node>,
    /// Formulas that differ only in their numbers are one.
    pub formulas: Vec<Formula>,
    pub parameters: Vec<f64>,
    pub specials: Vec<Special>,
}
