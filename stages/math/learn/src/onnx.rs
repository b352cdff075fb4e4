//! Writes trees or a network as an ONNX graph, transforms included.
//!
//! The input `features` is float64 with a row for each candidate, and the output `score` is float64. The messages
//! below are the fields of onnx.proto that such a graph needs.

use cutflow_boosting::{Branch, Forest, Link};
use prost::Message;

use crate::network::{Activation, Network, Output, PlainLayer};
use crate::transform::{Ramp, Transform, ramps};
use crate::{Classifier, Error, Model};

const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
/// Trees are in a domain of their own, whose version 3 brought thresholds in double precision.
const TREES_DOMAIN: &str = "ai.onnx.ml";
const TREES_OPSET: i64 = 3;
const FLOAT: i32 = 1;
const INT64: i32 = 7;
const DOUBLE: i32 = 11;
const INT_ATTRIBUTE: i32 = 2;
const TENSOR_ATTRIBUTE: i32 = 4;
const INTS_ATTRIBUTE: i32 = 7;
const TEXTS_ATTRIBUTE: i32 = 8;

/// A model trained in folds gives their mean as `score`, and each one's own in `fold_scores`.
pub fn to_onnx(model_json: &[u8]) -> Result<Vec<u8>, Error> {
    let model = Model::from_json(model_json)?;
    let mut graph = Graph { name: "cutflow".into(), ..Graph::default() };
    graph.inputs.push(declare("features", Some(model.features.len())));
    let mut scores = Vec::new();
    for classifier in &model.classifiers {
        scores.push(match classifier {
            Classifier::Network(network) => graph.network(network),
            Classifier::Trees(forest) if forest.link == Link::Logistic => graph.forest(forest),
            _ => return Err(Error::NoOnnx),
        });
    }
    let folds = scores.len();
    let side_by_side = graph.node("Concat", &scores.iter().collect::<Vec<_>>(), &[("axis", 1)]);
    let mut score = graph.nan_where_unusable(&side_by_side, model.features.len());
    graph.outputs.push(declare("score", None));
    if folds > 1 {
        graph.name_last("fold_scores");
        graph.outputs.push(declare("fold_scores", Some(folds)));
        let shares = graph.doubles(&[folds, 1], vec![1.0 / folds as f64; folds]);
        score = graph.node("MatMul", &[&"fold_scores".to_owned(), &shares], &[]);
    }
    let flat = graph.integers(vec![-1]);
    graph.node("Reshape", &[&score, &flat], &[]);
    graph.name_last("score");
    let features = Entry { key: "features".into(), value: serde_json::Value::from(model.features).to_string() };
    let (mut opsets, metadata) = (vec![Opset { domain: String::new(), version: OPSET }], vec![features]);
    if graph.nodes.iter().any(|node| node.domain == TREES_DOMAIN) {
        opsets.push(Opset { domain: TREES_DOMAIN.into(), version: TREES_OPSET });
    }
    Ok(File { ir_version: IR_VERSION, producer: "cutflow".into(), graph: Some(graph), opsets, metadata }
        .encode_to_vec())
}

impl Graph {
    /// Trees and clipped transforms would give a plausible score to a row with a NaN or an infinite feature.
    fn nan_where_unusable(&mut self, scores: &String, features: usize) -> String {
        let input = "features".to_owned();
        let zero_or_nan = self.node("Sub", &[&input, &input], &[]);
        let ones = self.doubles(&[features, 1], vec![1.0; features]);
        let of_row = self.node("MatMul", &[&zero_or_nan, &ones], &[]);
        self.node("Add", &[scores, &of_row], &[])
    }

    /// In each tree, the leaves are numbered after the splits.
    fn forest(&mut self, forest: &Forest) -> String {
        let (mut splits, mut thresholds, mut modes, mut leaves, mut values) = (vec![], vec![], vec![], vec![], vec![]);
        for (number, tree) in (0..).zip(&forest.trees) {
            let first_leaf = tree.leaves.len() as i64;
            for (id, node) in (0..).zip(tree.nodes()) {
                let [below, above] = node.branches.map(|branch| match branch {
                    Branch::Node(node) => i64::from(node),
                    Branch::Leaf(leaf) => first_leaf + i64::from(leaf),
                });
                splits.push([number, id, node.feature as i64, above, below]);
                thresholds.push(node.threshold);
                modes.push("BRANCH_GTE".to_owned());
            }
            for (id, &value) in (first_leaf..).zip(&tree.values) {
                splits.push([number, id, 0, 0, 0]);
                thresholds.push(0.0);
                modes.push("LEAF".to_owned());
                leaves.push([number, id, 0]);
                values.push(f64::from(value));
            }
        }
        let named = |name: &str, kind| Attribute { name: name.into(), kind, ..Attribute::default() };
        let list = |name, integers| Attribute { integers, ..named(name, INTS_ATTRIBUTE) };
        let doubles = |name, values: Vec<f64>| {
            let (shape, bytes) = (vec![values.len() as i64], values.into_iter().flat_map(f64::to_le_bytes).collect());
            Attribute {
                tensor: Some(Tensor { shape, element: DOUBLE, name: String::new(), bytes }),
                ..named(name, TENSOR_ATTRIBUTE)
            }
        };
        let of_splits =
            ["nodes_treeids", "nodes_nodeids", "nodes_featureids", "nodes_truenodeids", "nodes_falsenodeids"];
        let of_leaves = ["target_treeids", "target_nodeids", "target_ids"];
        let sum = self.node("TreeEnsembleRegressor", &[&"features".to_owned()], &[("n_targets", 1)]);
        let node = self.nodes.last_mut().expect("a node was just added");
        node.domain = TREES_DOMAIN.into();
        node.attributes
            .extend((0..).zip(of_splits).map(|(i, name)| list(name, splits.iter().map(|row| row[i]).collect())));
        node.attributes
            .extend((0..).zip(of_leaves).map(|(i, name)| list(name, leaves.iter().map(|row| row[i]).collect())));
        node.attributes.extend([
            Attribute { texts: modes, ..named("nodes_modes", TEXTS_ATTRIBUTE) },
            doubles("nodes_values_as_tensor", thresholds),
            doubles("target_weights_as_tensor", values),
            doubles("base_values_as_tensor", vec![forest.offsets[0].into()]),
        ]);
        let sum = self.node("Cast", &[&sum], &[("to", DOUBLE.into())]);
        self.node("Sigmoid", &[&sum], &[])
    }

    fn network(&mut self, network: &Network) -> String {
        let transformed = self.transforms(&network.transforms);
        let mut values = self.node("Cast", &[&transformed], &[("to", FLOAT.into())]);
        let layers: Vec<PlainLayer> = network.layers.clone().into();
        for (depth, layer) in layers.iter().enumerate() {
            let weights = self.floats(&[layer.weights.len(), layer.biases.len()], layer.weights.concat());
            let biases = self.floats(&[layer.biases.len()], layer.biases.clone());
            values = self.node("Gemm", &[&values, &weights, &biases], &[]);
            if depth + 1 < layers.len() {
                values =
                    self.node(if network.activation == Activation::Relu { "Relu" } else { "Tanh" }, &[&values], &[]);
            }
        }
        let sum = self.node("Cast", &[&values], &[("to", DOUBLE.into())]);
        if network.output == Output::Sigmoid { self.node("Sigmoid", &[&sum], &[]) } else { sum }
    }

    fn transforms(&mut self, transforms: &[Transform]) -> String {
        let (input, features) = ("features".to_owned(), transforms.len());
        let linear = |transform: &Transform| match *transform {
            Transform::Linear { centre, scale } => Some((centre, scale)),
            Transform::Piecewise { .. } => None,
        };
        if let Some((centres, scales)) = transforms.iter().map(linear).collect() {
            let (centres, scales) = (self.doubles(&[features], centres), self.doubles(&[features], scales));
            let centred = self.node("Sub", &[&input, &centres], &[]);
            return self.node("Mul", &[&centred, &scales], &[]);
        }
        // The rows lie along the last axis, behind the features and their ramps. A product with the slopes adds those up.
        let pieces = |transform: &Transform| match transform {
            &Transform::Linear { centre, scale } => (0.0, vec![[f64::MIN, f64::MAX, centre, scale]]),
            Transform::Piecewise { x, y } => {
                (y[0], ramps(x, y).into_iter().map(|Ramp { low, high, slope }| [low, high, low, slope]).collect())
            }
        };
        let (starts, mut pieces): (Vec<f64>, Vec<Vec<[f64; 4]>>) = transforms.iter().map(pieces).unzip();
        let most = pieces.iter().map(Vec::len).max().unwrap_or(0);
        pieces.iter_mut().for_each(|pieces| pieces.resize(most, [0.0; 4]));
        let field = |field: usize| pieces.iter().flatten().map(|piece| piece[field]).collect();
        let (columns, middle) = (self.node("Transpose", &[&input], &[]), self.integers(vec![1]));
        let mut values = self.node("Unsqueeze", &[&columns, &middle], &[]);
        for (place, operator) in ["Max", "Min", "Sub"].into_iter().enumerate() {
            let constant = self.doubles(&[features, most, 1], field(place));
            values = self.node(operator, &[&values, &constant], &[]);
        }
        let (slopes, starts) = (self.doubles(&[features, 1, most], field(3)), self.doubles(&[features, 1, 1], starts));
        values = self.node("MatMul", &[&slopes, &values], &[]);
        values = self.node("Add", &[&values, &starts], &[]);
        values = self.node("Squeeze", &[&values, &middle], &[]);
        self.node("Transpose", &[&values], &[])
    }

    /// Adds an operation and returns the name of its result.
    fn node(&mut self, operator: &str, inputs: &[&String], attributes: &[(&str, i64)]) -> String {
        let output = format!("value_{}", self.nodes.len());
        let attribute = |&(name, value): &(&str, i64)| Attribute {
            name: name.into(),
            value,
            kind: INT_ATTRIBUTE,
            ..Attribute::default()
        };
        self.nodes.push(Node {
            inputs: inputs.iter().map(|&name| name.clone()).collect(),
            output: output.clone(),
            operator: operator.into(),
            domain: String::new(),
            attributes: attributes.iter().map(attribute).collect(),
        });
        output
    }

    fn name_last(&mut self, name: &str) {
        self.nodes.last_mut().expect("a node was just added").output = name.into();
    }

    fn constant(&mut self, shape: &[usize], element: i32, bytes: Vec<u8>) -> String {
        let name = format!("constant_{}", self.constants.len());
        let shape = shape.iter().map(|&size| size as i64).collect();
        self.constants.push(Tensor { shape, element, name: name.clone(), bytes });
        name
    }

    fn floats(&mut self, shape: &[usize], values: Vec<f32>) -> String {
        self.constant(shape, FLOAT, values.into_iter().flat_map(f32::to_le_bytes).collect())
    }

    fn doubles(&mut self, shape: &[usize], values: Vec<f64>) -> String {
        self.constant(shape, DOUBLE, values.into_iter().flat_map(f64::to_le_bytes).collect())
    }

    fn integers(&mut self, values: Vec<i64>) -> String {
        self.constant(&[values.len()], INT64, values.into_iter().flat_map(i64::to_le_bytes).collect())
    }
}

/// A float64 tensor with any number of rows.
fn declare(name: &str, columns: Option<usize>) -> Value {
    let rows = Dimension { size: None, name: Some("rows".into()) };
    let columns = columns.map(|size| Dimension { size: Some(size as i64), name: None });
    let shape = Some(Shape { dimensions: [rows].into_iter().chain(columns).collect() });
    Value { name: name.into(), kind: Some(Type { tensor: Some(TensorType { element: DOUBLE, shape }) }) }
}

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = ($($wire:tt)*),)* })*) => {
        $(#[derive(Clone, Message)] struct $name { $(#[prost($($wire)*)] $field: $type,)* })*
    };
}

messages! {
    File {
        ir_version: i64 = (int64, tag = "1"),
        producer: String = (string, tag = "2"),
        graph: Option<Graph> = (message, optional, tag = "7"),
        opsets: Vec<Opset> = (message, repeated, tag = "8"),
        metadata: Vec<Entry> = (message, repeated, tag = "14"),
    }
    Opset { domain: String = (string, tag = "1"), version: i64 = (int64, tag = "2"), }
    Entry { key: String = (string, tag = "1"), value: String = (string, tag = "2"), }
    Graph {
        nodes: Vec<Node> = (message, repeated, tag = "1"),
        name: String = (string, tag = "2"),
        constants: Vec<Tensor> = (message, repeated, tag = "5"),
        inputs: Vec<Value> = (message, repeated, tag = "11"),
        outputs: Vec<Value> = (message, repeated, tag = "12"),
    }
    Node {
        inputs: Vec<String> = (string, repeated, tag = "1"),
        output: String = (string, tag = "2"),
        operator: String = (string, tag = "4"),
        attributes: Vec<Attribute> = (message, repeated, tag = "5"),
        domain: String = (string, tag = "7"),
    }
    Attribute {
        name: String = (string, tag = "1"),
        value: i64 = (int64, tag = "3"),
        tensor: Option<Tensor> = (message, optional, tag = "5"),
        integers: Vec<i64> = (int64, repeated, tag = "8"),
        texts: Vec<String> = (string, repeated, tag = "9"),
        kind: i32 = (int32, tag = "20"),
    }
    Tensor {
        shape: Vec<i64> = (int64, repeated, tag = "1"),
        element: i32 = (int32, tag = "2"),
        name: String = (string, tag = "8"),
        bytes: Vec<u8> = (bytes = "vec", tag = "9"),
    }
    Value { name: String = (string, tag = "1"), kind: Option<Type> = (message, optional, tag = "2"), }
    Type { tensor: Option<TensorType> = (message, optional, tag = "1"), }
    TensorType { element: i32 = (int32, tag = "1"), shape: Option<Shape> = (message, optional, tag = "2"), }
    Shape { dimensions: Vec<Dimension> = (message, repeated, tag = "1"), }
    Dimension { size: Option<i64> = (int64, optional, tag = "1"), name: Option<String> = (string, optional, tag = "2"), }
}
