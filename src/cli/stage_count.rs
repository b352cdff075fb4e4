//! Counts a run's stages as the closing summary does, in which a step such as `peak.figure` is part of its stage.

use cutflow_core::graph::{Graph, Id};
use foldhash::HashSet;

pub struct StageCount<'a> {
    graph: &'a Graph,
    total: usize,
    /// The main instances of which neither the main work nor a step has ended.
    waiting: HashSet<Id>,
}

impl<'a> StageCount<'a> {
    pub fn of(graph: &'a Graph, pending: &[Id]) -> Self {
        let waiting: HashSet<Id> = pending.iter().map(|&id| graph.main(id)).collect();
        Self { graph, total: waiting.len(), waiting }
    }

    pub fn end(&mut self, id: Id) {
        self.waiting.remove(&self.graph.main(id));
    }

    pub fn done(&self) -> usize {
        self.total - self.waiting.len()
    }

    pub fn total(&self) -> usize {
        self.total
    }
}
