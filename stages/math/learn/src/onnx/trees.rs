//! A forest and its flattening as nodes of a graph.

use cutflow_boosting::{Branch, Drift, Flattening, Forest};

use super::proto::{Attribute, DOUBLE, FLOAT, Graph};

pub const TREES_DOMAIN: &str = "ai.onnx.ml";
const OF_NODES: [&str; 6] = [
    "nodes_treeids",
    "nodes_nodeids",
    "nodes_featureids",
    "nodes_truenodeids",
    "nodes_falsenodeids",
    "nodes_missing_value_tracks_true",
];
const OF_LEAVES: [&str; 3] = ["target_treeids", "target_nodeids", "target_ids"];

impl Graph {
    /// The forest's sums for an `input` of doubles. With `float32`, those are known to have only 32 bits.
    pub fn forest(&mut self, forest: &Forest, input: &str, float32: bool) -> String {
        let mut nodes = Vec::new();
        let mut thresholds = Vec::new();
        let mut modes = Vec::new();
        let mut leaves = Vec::new();
        let mut values = Vec::new();
        // In each tree, the leaves are numbered after the splits.
        for (number, tree) in (0..).zip(&forest.trees) {
            let first_leaf = tree.leaves.len() as i64;
            for (id, node) in (0..).zip(tree.nodes()) {
                let [below, above] = node.branches.map(|branch| match branch {
                    Branch::Node(node) => i64::from(node),
                    Branch::Leaf(leaf) => first_leaf + i64::from(leaf),
                });
                nodes.push([number, id, node.feature as i64, above, below, node.missing_is_above.into()]);
                thresholds.push(node.threshold);
                modes.push("BRANCH_GTE".to_owned());
            }
            for (id, &value) in (first_leaf..).zip(&tree.values) {
                nodes.push([number, id, 0, 0, 0, 0]);
                thresholds.push(0.0);
                modes.push("LEAF".to_owned());
                leaves.push([number, id, tree.class as i64]);
                values.push(value);
            }
        }
        let mut attributes = vec![Attribute::texts("nodes_modes", modes)];
        for (field, name) in OF_NODES.into_iter().enumerate() {
            attributes.push(Attribute::integers(name, nodes.iter().map(|node| node[field]).collect()));
        }
        for (field, name) in OF_LEAVES.into_iter().enumerate() {
            attributes.push(Attribute::integers(name, leaves.iter().map(|leaf| leaf[field]).collect()));
        }
        let mut features = input.to_owned();
        if let Some(flattening) = &forest.flattening
            && !flattening.drifts.is_empty()
        {
            let last_used = forest.trees.iter().flat_map(|tree| &tree.features).max();
            features = self.without_drifts(flattening, input, last_used.map_or(0, |&last| last as usize + 1));
        }
        if float32 {
            features = self.cast(&features, FLOAT);
            attributes.push(Attribute::floats("nodes_values", thresholds.into_iter().map(rounded_up).collect()));
            attributes.push(Attribute::floats("target_weights", values));
            attributes.push(Attribute::floats("base_values", forest.offsets.clone()));
        } else {
            let doubles = |values: &[f32]| values.iter().map(|&value| value.into()).collect();
            attributes.push(Attribute::doubles("nodes_values_as_tensor", thresholds));
            attributes.push(Attribute::doubles("target_weights_as_tensor", doubles(&values)));
            attributes.push(Attribute::doubles("base_values_as_tensor", doubles(&forest.offsets)));
        }
        let sums = self.node("TreeEnsembleRegressor", &[&features], &[("n_targets", forest.offsets.len() as i64)]);
        self.last_node().domain = TREES_DOMAIN.into();
        self.last_node().attributes.extend(attributes);
        let sums = self.cast(&sums, DOUBLE);
        match &forest.flattening {
            Some(flattening) => self.flattened(flattening, input, &sums),
            None => sums,
        }
    }

    /// At least the first `count` features, as the trees see them.
    fn without_drifts(&mut self, flattening: &Flattening, input: &str, count: usize) -> String {
        let mass = self.columns(input, flattening.feature..flattening.feature + 1);
        let mut parts = Vec::new();
        let mut next = 0;
        for Drift { feature, x, y, knots, means, widths } in &flattening.drifts {
            if next < *feature {
                parts.push(self.columns(input, next..*feature));
            }
            next = feature + 1;
            let value = self.columns(input, *feature..next);
            let mapped = self.curve(&value, x, y);
            let mean = self.curve(&mass, knots, means);
            let width = self.curve(&mass, knots, widths);
            let centred = self.node("Sub", &[&mapped, &mean], &[]);
            let scaled = self.node("Div", &[&centred, &width], &[]);
            // Runtimes differ in what Min and Max make of NaN, and a missing value must stay missing.
            let is_missing = self.node("Sub", &[&value, &value], &[]);
            let removed = self.node("Add", &[&scaled, &is_missing], &[]);
            let rounded = self.cast(&removed, FLOAT);
            parts.push(self.cast(&rounded, DOUBLE));
        }
        if next < count {
            parts.push(self.columns(input, next..count));
        }
        self.node("Concat", &Vec::from_iter(parts.iter().map(String::as_str)), &[("axis", 1)])
    }

    /// Straight lines through the `values` at the `knots`.
    fn curve(&mut self, x: &str, knots: &[f64], values: &[f64]) -> String {
        let pieces = knots.len() - 1;
        let lower = self.doubles(&[pieces], knots[..pieces].to_vec());
        let upper = self.doubles(&[pieces], knots[1..].to_vec());
        self.interpolated(x, [&lower, &upper], &values[..1], values.windows(2).map(|pair| pair[1] - pair[0]).collect())
    }

    fn flattened(&mut self, flattening: &Flattening, input: &str, sum: &str) -> String {
        let Flattening { feature, knots, quantiles, outputs, .. } = flattening;
        let pieces = knots.len() - 1;
        let levels = outputs.len();
        let mass = self.columns(input, *feature..feature + 1);
        let lower_knots = self.doubles(&[pieces], knots[..pieces].to_vec());
        let upper_knots = self.doubles(&[pieces], knots[1..].to_vec());
        let rises = quantiles.windows(2).flat_map(|pair| pair[1].iter().zip(&pair[0]).map(|(high, low)| high - low));
        let at_mass = self.interpolated(&mass, [&lower_knots, &upper_knots], &quantiles[0], rises.collect());

        let lower = self.columns(&at_mass, 0..levels - 1);
        let upper = self.columns(&at_mass, 1..levels);
        let rises = outputs.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let within = self.interpolated(sum, [&lower, &upper], &outputs[..1], rises);
        // Beyond the outermost quantiles, the slope is 1.
        let lowest = self.columns(&at_mass, 0..1);
        let highest = self.columns(&at_mass, levels - 1..levels);
        let clipped = self.clipped(sum, [&lowest, &highest]);
        let beyond = self.node("Sub", &[sum, &clipped], &[]);
        self.node("Add", &[&within, &beyond], &[])
    }

    /// `starts`, plus for each piece between `ends` its row of `rises`, times the share of it that lies below `x`.
    fn interpolated(&mut self, x: &str, ends: [&str; 2], starts: &[f64], rises: Vec<f64>) -> String {
        let clipped = self.clipped(x, ends);
        let passed = self.node("Sub", &[&clipped, ends[0]], &[]);
        let lengths = self.node("Sub", &[ends[1], ends[0]], &[]);
        let shares = self.node("Div", &[&passed, &lengths], &[]);
        let rises = self.doubles(&[rises.len() / starts.len(), starts.len()], rises);
        let risen = self.node("MatMul", &[&shares, &rises], &[]);
        let starts = self.doubles(&[starts.len()], starts.to_vec());
        self.node("Add", &[&risen, &starts], &[])
    }

    fn clipped(&mut self, x: &str, [low, high]: [&str; 2]) -> String {
        let raised = self.node("Max", &[x, low], &[]);
        self.node("Min", &[&raised, high], &[])
    }
}

/// A number of 32 bits is at least the result just if it is at least `threshold`.
fn rounded_up(threshold: f64) -> f32 {
    let nearest = threshold as f32;
    if f64::from(nearest) < threshold { nearest.next_up() } else { nearest }
}
