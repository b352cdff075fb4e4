//! Reads the JSON that XGBoost's `save_model` writes, from version 1.0 on.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::{Forest, Link, Tree};

const MAX_FEATURES: usize = 1 << 16;
const MAX_CLASSES: usize = 1 << 10;

pub struct Imported {
    /// It has the trees of every round. With several classes, it scores the first.
    pub forest: Forest,
    pub features: usize,
    /// Empty if the model was trained on a bare array.
    pub names: Vec<String>,
    /// After early stopping, the number of trees up to the best round.
    pub best_trees: Option<usize>,
    /// Whether one of XGBoost's scikit-learn classes saved it. They predict with the trees up to the best round.
    pub from_scikit_learn: bool,
    /// The number that stood for a missing value. Only those classes saved it, and only before version 2.
    pub missing: Option<f64>,
}

#[derive(Deserialize)]
struct File {
    learner: Learner,
}

#[derive(Deserialize)]
struct Learner {
    #[serde(default)]
    attributes: BTreeMap<String, String>,
    #[serde(default)]
    feature_names: Vec<String>,
    gradient_booster: Booster,
    learner_model_param: BTreeMap<String, String>,
    objective: Objective,
}

#[derive(Deserialize)]
struct Objective {
    name: String,
}

#[derive(Deserialize)]
struct Booster {
    name: String,
    model: Option<Trees>,
    /// With dropout before version 3.4, the trees lie one level down, and their weights lie here.
    gbtree: Option<Box<Booster>>,
    #[serde(default)]
    weight_drop: Vec<f32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Trees {
    trees: Vec<Nodes>,
    /// Each tree's class.
    tree_info: Vec<usize>,
    gbtree_model_param: BTreeMap<String, String>,
    /// With dropout from version 3.4 on, each tree's weight.
    weight_drop: Vec<f32>,
}

#[derive(Deserialize)]
struct Nodes {
    left_children: Vec<i64>,
    right_children: Vec<i64>,
    split_indices: Vec<u32>,
    /// A threshold, or a leaf's value.
    split_conditions: Vec<Option<f32>>,
    /// Booleans or numbers, by version.
    default_left: Vec<Value>,
    #[serde(default)]
    sum_hessian: Vec<Option<f32>>,
    #[serde(default)]
    split_type: Vec<u8>,
    #[serde(default)]
    tree_param: BTreeMap<String, String>,
}

/// XGBoost writes `Infinity` and `NaN`, which JSON lacks. They become the largest single-precision number, and null.
pub fn strict_json(mut json: &[u8]) -> Vec<u8> {
    const WORDS: [(&[u8], &[u8]); 2] = [(b"Infinity", b"3.4028234e38"), (b"NaN", b"null")];
    let mut strict = Vec::with_capacity(json.len());
    let mut in_text = false;
    while let Some(&byte) = json.first() {
        if !in_text && let Some((word, replacement)) = WORDS.iter().find(|(word, _)| json.starts_with(word)) {
            strict.extend_from_slice(replacement);
            json = &json[word.len()..];
            continue;
        }
        in_text ^= byte == b'"';
        // A quotation mark after a backslash does not end the text.
        let length = if byte == b'\\' { json.len().min(2) } else { 1 };
        strict.extend_from_slice(&json[..length]);
        json = &json[length..];
    }
    strict
}

/// Takes [`strict_json`]. An error completes "the XGBoost model cannot be used: ".
pub fn read(json: &[u8]) -> Result<Imported, String> {
    let File { learner } = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let count = |map: &BTreeMap<String, String>, key: &str| map.get(key).and_then(|text| text.parse::<usize>().ok());
    let parameters = &learner.learner_model_param;
    let features = count(parameters, "num_feature").unwrap_or(0);
    let classes = count(parameters, "num_class").unwrap_or(0).max(1);
    if !(1..=MAX_FEATURES).contains(&features) || classes > MAX_CLASSES {
        return Err(format!("it must have from 1 to {MAX_FEATURES} features, and at most {MAX_CLASSES} classes"));
    }
    if count(parameters, "num_target").unwrap_or(1) > 1 {
        return Err("it has several targets".into());
    }
    let (link, offsets) =
        start(&learner.objective.name, parameters.get("base_score").map_or("", String::as_str), classes)?;

    let Booster { name, model, gbtree, weight_drop } = learner.gradient_booster;
    if name == "gblinear" {
        return Err("it is linear, and has no trees".into());
    }
    let model = model.or(gbtree.and_then(|inner| inner.model)).unwrap_or_default();
    let weights = if model.weight_drop.is_empty() { &weight_drop } else { &model.weight_drop };
    if (name == "dart" || !weights.is_empty()) && weights.len() != model.trees.len() {
        return Err(format!("it has {} trees, and dropout weights for {}", model.trees.len(), weights.len()));
    }
    let per_round = classes.saturating_mul(count(&model.gbtree_model_param, "num_parallel_tree").unwrap_or(1));
    let best_trees =
        count(&learner.attributes, "best_iteration").map(|best| best.saturating_add(1).saturating_mul(per_round));
    let convert = |(index, nodes): (usize, &Nodes)| {
        let tree = nodes.tree(weights.get(index).copied().unwrap_or(1.0));
        let class = model.tree_info.get(index).copied().unwrap_or(0);
        tree.map(|tree| Tree { class, ..tree }).map_err(|fault| format!("tree {index} {fault}"))
    };
    let trees = model.trees.iter().enumerate().map(convert).collect::<Result<_, _>>()?;
    let forest = Forest { link, offsets, trees, flattening: None };
    if !forest.fits(features) || ![0, features].contains(&learner.feature_names.len()) {
        return Err(format!("its trees and names do not fit its {features} features and {classes} outputs"));
    }
    let estimator = learner.attributes.get("scikit_learn");
    Ok(Imported {
        forest,
        features,
        names: learner.feature_names,
        best_trees,
        from_scikit_learn: estimator.is_some(),
        missing: estimator.and_then(|json| missing_of(json)),
    })
}

fn missing_of(estimator: &str) -> Option<f64> {
    let settings: Value = serde_json::from_slice(&strict_json(estimator.as_bytes())).ok()?;
    Some(settings.get("missing")?.as_f64().unwrap_or(f64::NAN))
}

/// The base score is one number, or since version 3.1 a list in brackets.
fn start(objective: &str, base_score: &str, classes: usize) -> Result<(Link, Vec<f32>), String> {
    let numbers = base_score.trim_matches(['[', ']']).split(',').map(|number| number.trim().parse::<f32>());
    let mut offsets = numbers.collect::<Result<Vec<_>, _>>().unwrap_or_default();
    if let [shared] = offsets[..] {
        offsets.resize(classes, shared);
    }
    let link = match objective {
        "binary:logistic" | "reg:logistic" => {
            for chance in offsets.iter_mut() {
                *chance = -libm::logf(1.0 / *chance - 1.0);
            }
            Link::Logistic
        }
        "multi:softprob" | "multi:softmax" => Link::Softmax(0),
        "binary:logitraw" | "reg:squarederror" | "reg:linear" | "reg:absoluteerror" | "reg:pseudohubererror" => {
            Link::Identity
        }
        _ => {
            return Err(format!(
                "its objective is `{objective}`; logistic, softmax and plain regression are understood"
            ));
        }
    };
    if offsets.len() != classes || !offsets.iter().all(|offset| offset.is_finite()) {
        return Err(format!("its base score is `{base_score}`"));
    }
    Ok((link, offsets))
}

impl Nodes {
    fn tree(&self, weight: f32) -> Result<Tree, &'static str> {
        const DAMAGED: &str = "is damaged";
        let count = self.left_children.len();
        if self.split_type.iter().any(|&kind| kind != 0) {
            return Err("splits on a categorical feature");
        } else if self.tree_param.get("size_leaf_vector").is_some_and(|size| size != "0" && size != "1") {
            return Err("has several values in a leaf");
        } else if [
            self.right_children.len(),
            self.split_indices.len(),
            self.split_conditions.len(),
            self.default_left.len(),
        ] != [count; 4]
        {
            return Err(DAMAGED);
        }
        let mut tree = Tree { values: vec![0.0], covers: vec![0.0], ..Tree::default() };
        let mut waiting = vec![(0, 0)];
        while let Some((node, leaf)) = waiting.pop() {
            let node =
                usize::try_from(node).ok().filter(|&node| node < count && tree.leaves.len() < count).ok_or(DAMAGED)?;
            let number = self.split_conditions[node].filter(|number| number.is_finite()).ok_or(DAMAGED)?;
            if self.left_children[node] == -1 {
                if number.abs() == f32::MAX {
                    return Err("has an infinite leaf");
                }
                tree.values[leaf] = weight * number;
                tree.covers[leaf] = self.sum_hessian.get(node).copied().flatten().unwrap_or(f32::NAN);
                continue;
            }
            if self.default_left[node] == false || self.default_left[node] == 0 {
                tree.missing.push(tree.leaves.len() as u32);
            }
            waiting.extend([(self.right_children[node], tree.values.len()), (self.left_children[node], leaf)]);
            tree.leaves.push(leaf as u32);
            tree.features.push(self.split_indices[node]);
            tree.thresholds.push(least_that_rounds_to(number));
            tree.values.push(0.0);
            tree.covers.push(0.0);
        }
        if !tree.covers.iter().all(|&cover| cover >= 0.0 && cover.is_finite()) {
            tree.covers.clear();
        }
        Ok(tree)
    }
}

/// XGBoost rounds a feature to single precision before it compares. This threshold does the same to doubles.
fn least_that_rounds_to(threshold: f32) -> f64 {
    let middle = (0.5 * (f64::from(threshold.next_down()) + f64::from(threshold))).max(f64::MIN);
    if middle as f32 >= threshold { middle } else { middle.next_up() }
}
