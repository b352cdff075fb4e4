//! Holds trained forests against the known best score of two Gaussians, and XGBoost's files against their own meaning.

use cutflow_boosting::{Forest, Link, MAX_LEAVES, Scorer, Settings, Table, Trained, Tree, train, xgboost};
use cutflow_numeric::Rng;
use serde_json::json;

/// The first feature is at +1 in true rows and -1 in false ones, so the log odds are twice it. The others are noise.
struct Toy {
    features: Vec<Vec<f64>>,
    labels: Vec<bool>,
    weights: Vec<f64>,
}

impl Toy {
    fn new(rows: usize, true_share: f64) -> Self {
        let mut rng = Rng::new(1, 0);
        let labels: Vec<bool> = (0..rows).map(|_| rng.chance(true_share)).collect();
        let mut features = vec![labels.iter().map(|&label| rng.normal() + if label { 1.0 } else { -1.0 }).collect()];
        features.extend((0..4).map(|_| (0..rows).map(|_| rng.uniform()).collect::<Vec<_>>()));
        Self { features, labels, weights: vec![1.0; rows] }
    }

    fn train(&self, most_odds: f64) -> Trained {
        let features = self.features.iter().map(Vec::as_slice).collect();
        let table = Table { features, labels: &self.labels, weights: &self.weights };
        let (fitted, held_out): (Vec<u32>, Vec<u32>) = (0..self.labels.len() as u32).partition(|row| row % 5 != 0);
        train(&Settings { most_odds, ..Settings::for_rows(self.labels.len()) }, &table, &fitted, &held_out, 0)
    }
}

fn scores(forest: &Forest, features: &[Vec<f64>]) -> Vec<f64> {
    let mut scores = vec![0.0; features[0].len()];
    Scorer::new(forest).score(&features.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut scores);
    scores
}

/// The mean distance from the true probability, for these prior odds.
fn distance_from_best(forest: &Forest, prior_odds: f64) -> f64 {
    let features = Toy::new(2000, 0.5).features;
    let best = features[0].iter().map(|x| 1.0 / (1.0 + libm::exp(-2.0 * x) / prior_odds));
    scores(forest, &features).iter().zip(best).map(|(score, best)| (score - best).abs()).sum::<f64>() / 2000.0
}

#[test]
fn the_score_is_the_probability_with_equal_or_with_given_class_weights() {
    let mut toy = Toy::new(40_000, 0.2);
    assert!(distance_from_best(&toy.train(1.0).forest, 1.0) < 0.025);
    assert!(distance_from_best(&toy.train(f64::INFINITY).forest, 0.25) < 0.025);
    toy.weights = toy.labels.iter().map(|&label| if label { 1e-7 } else { 30.0 }).collect();
    assert!(distance_from_best(&toy.train(1.0).forest, 1.0) < 0.025);
}

#[test]
fn negative_weights_subtract_false_rows_that_were_labelled_true() {
    let (mut toy, mut rng) = (Toy::new(60_000, 0.25), Rng::new(2, 0));
    for row in 0..60_000 {
        if !toy.labels[row] && rng.chance(0.5) {
            (toy.labels[row], toy.weights[row]) = (true, if rng.chance(0.5) { 1.0 } else { -1.0 });
        }
    }
    assert!(distance_from_best(&toy.train(1.0).forest, 1.0) < 0.05);
}

#[test]
fn any_number_of_threads_gives_the_same_forest() {
    let toy = Toy::new(70_000, 0.5);
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| toy.train(1.0));
    assert_eq!(on(1).forest, on(3).forest);
}

/// Some 800 thresholds on each of three features, with missing values on either side.
fn random_forest(rng: &mut Rng) -> Forest {
    let tree = |splits: usize| Tree {
        leaves: (1..=splits).map(|leaves| rng.below(leaves) as u32).collect(),
        features: (0..splits).map(|_| rng.below(3) as u32).collect(),
        thresholds: (0..splits).map(|_| rng.normal()).collect(),
        values: (0..=splits).map(|_| rng.normal() as f32).collect(),
        missing: (0..splits as u32).filter(|_| rng.chance(0.5)).collect(),
        class: 0,
    };
    Forest { link: Link::Identity, offsets: vec![0.5], trees: (0..70).map(tree).collect() }
}

fn odd_values(rng: &mut Rng) -> Vec<Vec<f64>> {
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let mut value = |_| if rng.chance(0.1) { odd[rng.below(3)] } else { rng.normal() };
    (0..4).map(|_| (0..777).map(&mut value).collect()).collect()
}

#[test]
fn walking_gives_the_bits_that_routing_gives() {
    let mut rng = Rng::new(3, 0);
    let (mut forest, features) = (random_forest(&mut rng), odd_values(&mut rng));
    let routed = scores(&forest, &features);
    // A tree that adds nothing, but is too large to be routed.
    let (leaves, thresholds, values) = (vec![0; MAX_LEAVES], vec![0.0; MAX_LEAVES], vec![0.0; MAX_LEAVES + 1]);
    forest.trees.push(Tree { features: leaves.clone(), leaves, thresholds, values, ..Tree::default() });
    assert_eq!(scores(&forest, &features), routed);
}

#[test]
fn shuffling_a_feature_gives_the_scores_of_the_shuffled_table() {
    let mut rng = Rng::new(4, 0);
    let (forest, features) = (random_forest(&mut rng), odd_values(&mut rng));
    let (columns, order): (Vec<_>, Vec<_>) = (features.iter().map(Vec::as_slice).collect(), (0..777).rev().collect());
    let shuffled = Scorer::new(&forest).with_each_shuffled(&columns, &order, <[f64]>::to_vec).unwrap();
    for feature in 0..features.len() {
        let mut features = features.clone();
        features[feature].reverse();
        assert_eq!(shuffled[feature], scores(&forest, &features));
    }
}

#[test]
fn tiny_constant_and_separable_tables_give_finite_scores() {
    for (rows, spread) in [(10, 1.0), (500, 0.0), (500, 1e140)] {
        let mut toy = Toy::new(rows, 0.5);
        toy.features = vec![toy.labels.iter().map(|&label| spread * f64::from(label)).collect()];
        let forest = toy.train(1.0).forest;
        assert!(forest.fits(1) && scores(&forest, &toy.features).iter().all(|score| (0.0..=1.0).contains(score)));
    }
}

fn stump(left_child: i64) -> Vec<u8> {
    let tree = json!({"left_children": [left_child, -1, -1], "right_children": [2, -1, -1], "split_indices": [0, 0, 0],
        "split_conditions": [0.1, -1.0, 2.0], "default_left": [0, 0, 0]});
    let learner = json!({"gradient_booster": {"name": "gbtree", "model": {"trees": [tree], "tree_info": [0]}},
        "learner_model_param": {"base_score": "[5E-1]", "num_class": "0", "num_feature": "1"},
        "objective": {"name": "reg:squarederror"}});
    json!({"learner": learner}).to_string().into_bytes()
}

#[test]
fn xgboost_compares_in_single_precision_and_has_a_side_for_missing_values() {
    let forest = xgboost::read(&stump(1)).unwrap().forest;
    // As doubles, both of the first two lie below the single-precision 0.1. The second rounds up to it.
    assert_eq!(scores(&forest, &[vec![0.099_999_99, 0.1, 0.2, f64::NAN]]), [-0.5, 2.5, 2.5, 2.5]);
}

#[test]
fn an_xgboost_tree_with_a_loop_or_a_lost_child_is_refused() {
    for child in [0, 3, -2] {
        assert_eq!(xgboost::read(&stump(child)).err().unwrap(), "tree 0 is damaged");
    }
}
