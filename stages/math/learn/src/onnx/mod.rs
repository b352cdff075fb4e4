//! Writes trees or a network as an ONNX graph, transforms included.
//!
//! The input `features` has a row for each candidate. It and the outputs have 64 bits, or 32 if the model says so.

mod network;
mod proto;
mod trees;

use cutflow_boosting::Link;
use prost::Message;

use self::proto::{DOUBLE, Entry, FLOAT, File, Graph, Opset, Value};
use self::trees::TREES_DOMAIN;
use crate::network::Output;
use crate::{Classifier, Error, Missing, Model};

const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
/// Version 3 of the trees' domain brought thresholds in double precision. Older runtimes know only version 1.
const TREES_OPSET_OF_DOUBLES: i64 = 3;
const TREES_OPSET_OF_FLOATS: i64 = 1;
const INPUT: &str = "features";

/// `score` has a column for each named class, if there are any. A model trained in folds gives their mean there, and each
/// one's own in `fold_scores`.
pub fn to_onnx(model_json: &[u8]) -> Result<Vec<u8>, Error> {
    let model = Model::from_json(model_json)?;
    let element = if model.float32 { FLOAT } else { DOUBLE };
    let mut graph = Graph { name: "cutflow".into(), ..Graph::default() };
    graph.inputs.push(Value::new(INPUT, element, &[model.features.len()]));
    let mut input = if model.float32 { graph.cast(INPUT, DOUBLE) } else { INPUT.to_owned() };
    if model.missing.has_sentinels() {
        input = graph.nan_for_sentinels(&input, &model.missing);
    }
    let zero_or_nan = graph.nan_where_unusable(&input, &model);
    let mut scores = Vec::new();
    for classifier in &model.classifiers {
        let plain = graph.scores(classifier, &input, &model)?;
        scores.push(graph.node("Add", &[&plain, &zero_or_nan], &[]));
    }

    let folds = scores.len();
    let classes = Vec::from_iter((!model.classes.is_empty()).then_some(model.classes.len()));
    let mut mean = scores[0].clone();
    if folds > 1 {
        for score in &scores[1..] {
            mean = graph.node("Add", &[&mean, score], &[]);
        }
        let count = graph.number(folds as f64);
        mean = graph.node("Div", &[&mean, &count], &[]);
    }
    graph.output("score", &mean, element, &classes);
    if folds > 1 {
        let side_by_side = graph.node("Concat", &Vec::from_iter(scores.iter().map(String::as_str)), &[("axis", 1)]);
        graph.output("fold_scores", &side_by_side, element, &[&[folds], &classes[..]].concat());
    }

    let mut opsets = vec![Opset { domain: String::new(), version: OPSET }];
    if graph.nodes.iter().any(|node| node.domain == TREES_DOMAIN) {
        let version = if model.float32 { TREES_OPSET_OF_FLOATS } else { TREES_OPSET_OF_DOUBLES };
        opsets.push(Opset { domain: TREES_DOMAIN.into(), version });
    }
    let mut metadata = Vec::new();
    for (key, names) in [("features", model.features), ("classes", model.classes)] {
        if !names.is_empty() {
            metadata.push(Entry { key: key.into(), value: serde_json::Value::from(names).to_string() });
        }
    }
    let file = File { ir_version: IR_VERSION, producer: "cutflow".into(), graph: Some(graph), opsets, metadata };
    Ok(file.encode_to_vec())
}

impl Graph {
    /// A column for each named class, or else one.
    fn scores(&mut self, classifier: &Classifier, input: &str, model: &Model) -> Result<String, Error> {
        let (sums, output) = match classifier {
            Classifier::Network(network) => (self.network(network, input), network.output),
            Classifier::Trees(forest) => {
                let output = match forest.link {
                    Link::Logistic => Output::Sigmoid,
                    Link::Softmax(_) if !model.classes.is_empty() => Output::Softmax,
                    Link::Softmax(_) => return Err(Error::NoOnnx),
                    Link::Identity | Link::Exponential => Output::Linear,
                };
                let sums = self.forest(forest, input, model.float32);
                (if forest.link == Link::Exponential { self.node("Exp", &[&sums], &[]) } else { sums }, output)
            }
            Classifier::Cuts(_) => return Err(Error::NoOnnx),
        };
        Ok(match output {
            Output::Linear => sums,
            Output::Softmax => self.node("Softmax", &[&sums], &[("axis", 1)]),
            Output::Sigmoid if model.classes.is_empty() => self.node("Sigmoid", &[&sums], &[]),
            Output::Sigmoid => {
                let signs = self.doubles(&[2], vec![-1.0, 1.0]);
                let of_both = self.node("Mul", &[&sums, &signs], &[]);
                self.node("Sigmoid", &[&of_both], &[])
            }
        })
    }

    fn nan_for_sentinels(&mut self, input: &str, missing: &Missing) -> String {
        let singles = self.cast(input, FLOAT);
        let nan = self.number(f64::NAN);
        let infinities = if missing.infinite { &[f32::INFINITY, f32::NEG_INFINITY][..] } else { &[] };
        let mut marked = input.to_owned();
        for &sentinel in missing.sentinels.iter().chain(infinities) {
            let sentinel = self.floats(&[], vec![sentinel]);
            let is_missing = self.node("Equal", &[&singles, &sentinel], &[]);
            marked = self.node("Where", &[&is_missing, &nan, &marked], &[]);
        }
        marked
    }

    /// A column that is NaN for a row that `score` would not score, and else 0. Trees and clipped transforms would give
    /// such a row a plausible score.
    fn nan_where_unusable(&mut self, input: &str, model: &Model) -> String {
        let features = model.features.len();
        let mut values = input.to_owned();
        if !model.missing.features.is_empty() {
            let stand_in = |feature: usize| if model.missing.features.contains(&feature) { 0.0 } else { f64::NAN };
            let stand_ins = self.doubles(&[features], (0..features).map(stand_in).collect());
            let singles = self.cast(input, FLOAT);
            let is_missing = self.node("IsNaN", &[&singles], &[]);
            values = self.node("Where", &[&is_missing, &stand_ins, input], &[]);
        }
        let zero_or_nan = self.node("Sub", &[&values, &values], &[]);
        let ones = self.doubles(&[features, 1], vec![1.0; features]);
        self.node("MatMul", &[&zero_or_nan, &ones], &[])
    }
}
