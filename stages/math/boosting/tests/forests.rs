//! Holds trained forests against the known best score of two Gaussians, and XGBoost's files against their own meaning.

use cutflow_boosting::{
    Branch, Explainer, Forest, Link, MAX_LEAVES, Node, Scorer, Settings, Table, Trained, Tree, train, xgboost,
};
use cutflow_numeric::Rng;
use serde_json::json;

/// The first feature is at +1 in signal rows and -1 in false ones, so the log odds are twice it. The others are noise.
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
        let labels: Vec<u8> = self.labels.iter().map(|&label| label.into()).collect();
        let table = Table { features, labels: &labels, classes: 2, weights: &self.weights };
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
        covers: (0..=splits).map(|_| rng.below(5) as f32).collect(),
        class: 0,
    };
    Forest { link: Link::Identity, offsets: vec![0.5], trees: (0..70).map(tree).collect(), flattening: None }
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

/// The tree's mean over the features that are not `known`, whose branches are taken in the proportion of their covers.
/// Also gives the branch's cover.
fn expected(tree: &Tree, nodes: &[Node], branch: Branch, row: &[f64], known: usize) -> (f64, f64) {
    let node = match branch {
        Branch::Leaf(leaf) => return (tree.values[leaf as usize].into(), tree.covers[leaf as usize].into()),
        Branch::Node(node) => nodes[node as usize],
    };
    let [(low, low_cover), (high, high_cover)] = node.branches.map(|branch| expected(tree, nodes, branch, row, known));
    let value = row[node.feature];
    let cover = low_cover + high_cover;
    let share = if known >> node.feature & 1 == 1 {
        f64::from(value >= node.threshold || (value.is_nan() && node.missing_is_above))
    } else if cover > 0.0 {
        high_cover / cover
    } else {
        0.5
    };
    (low + share * (high - low), cover)
}

#[test]
fn contributions_are_the_shapley_values_of_their_definition() {
    const FEATURES: usize = 6;
    let mut rng = Rng::new(5, 0);
    let mut forest = random_forest(&mut rng);
    forest.trees = forest.trees.into_iter().step_by(13).collect();
    for feature in forest.trees.iter_mut().flat_map(|tree| &mut tree.features) {
        *feature = rng.below(FEATURES) as u32;
    }
    let features = [odd_values(&mut rng), odd_values(&mut rng)].concat();
    let columns: Vec<_> = features[..FEATURES].iter().map(Vec::as_slice).collect();
    let explainer = Explainer::new(&forest, 0).unwrap();
    let contributions = explainer.contributions(&columns);
    let factorial = |count: usize| (1..=count).product::<usize>() as f64;
    for row in (0..777).step_by(37) {
        let values: Vec<f64> = columns.iter().map(|column| column[row]).collect();
        let worth = |known: usize| {
            let root = |tree: &Tree| if tree.leaves.is_empty() { Branch::Leaf(0) } else { Branch::Node(0) };
            0.5 + forest
                .trees
                .iter()
                .map(|tree| expected(tree, &tree.nodes(), root(tree), &values, known).0)
                .sum::<f64>()
        };
        let worths: Vec<f64> = (0..1 << FEATURES).map(worth).collect();
        assert!((explainer.base() - worths[0]).abs() < 1e-9);
        for feature in 0..FEATURES {
            let mut shapley = 0.0;
            for known in (0..1usize << FEATURES).filter(|known| known >> feature & 1 == 0) {
                let count = known.count_ones() as usize;
                let orders = factorial(count) * factorial(FEATURES - 1 - count) / factorial(FEATURES);
                shapley += orders * (worths[known | 1 << feature] - worths[known]);
            }
            assert!(
                (contributions[feature][row] - shapley).abs() < 1e-5,
                "{} for {shapley}",
                contributions[feature][row]
            );
        }
    }
    forest.trees[1].covers.clear();
    assert!(Explainer::new(&forest, 0).is_none());
}

fn train_on(features: &[Vec<f64>], labels: &[u8], classes: usize, weights: &[f64], settings: &Settings) -> Trained {
    let table = Table { features: features.iter().map(Vec::as_slice).collect(), labels, classes, weights };
    let (fitted, held_out): (Vec<u32>, Vec<u32>) = (0..labels.len() as u32).partition(|row| row % 5 != 0);
    train(settings, &table, &fitted, &held_out, 0)
}

#[test]
fn the_scores_of_three_weighted_gaussians_are_their_probabilities() {
    let mut rng = Rng::new(6, 0);
    let labels: Vec<u8> = (0..30_000).map(|_| rng.below(3) as u8).collect();
    let features = vec![labels.iter().map(|&label| rng.normal() + 1.5 * f64::from(label)).collect::<Vec<_>>()];
    let priors = [1.0, 0.5, 3.0];
    let weights: Vec<f64> = labels.iter().map(|&label| priors[usize::from(label)] * rng.between(-0.2, 2.2)).collect();
    let trained = train_on(&features, &labels, 3, &weights, &Settings::for_table(&labels, 3, &weights, 1));
    let found = Scorer::new(&trained.forest).score_classes(&[&features[0]]);
    let mut distance = 0.0;
    for (row, x) in features[0].iter().enumerate() {
        let densities = [0, 1, 2]
            .map(|class| priors[class] * libm::exp(-0.5 * (x - 1.5 * class as f64) * (x - 1.5 * class as f64)));
        for class in 0..3 {
            distance += (found[class][row] - densities[class] / densities.iter().sum::<f64>()).abs() / 90_000.0;
        }
        assert!((found.iter().map(|scores| scores[row]).sum::<f64>() - 1.0).abs() < 1e-12);
    }
    assert!(distance < 0.02, "{distance}");
    let last = scores(&Forest { link: Link::Softmax(2), ..trained.forest }, &features);
    assert!(last.iter().zip(&found[2]).all(|(alone, together)| (alone - together).abs() < 1e-12));
}

#[test]
fn one_cut_sends_missing_values_to_the_side_that_they_resemble() {
    let values = vec![(0..3000).map(|row| if row % 3 == 0 { f64::NAN } else { f64::from(row) }).collect::<Vec<_>>()];
    for (low, high, missing) in [(0, 1, 1), (0, 1, 0), (0, 0, 1)] {
        let label = |value: &f64| {
            if value.is_nan() {
                missing
            } else if *value < 1500.0 {
                low
            } else {
                high
            }
        };
        let labels: Vec<u8> = values[0].iter().map(label).collect();
        let settings = Settings { trees: 1, leaves: 2, rate: 1.0, ..Settings::for_rows(3000) };
        let forest = train_on(&values, &labels, 2, &[], &settings).forest;
        let found = scores(&forest, &[vec![-1e9, 1e9, f64::NAN]]);
        for (score, class) in found.iter().zip([low, high, missing]) {
            assert!((score - f64::from(class)).abs() < 0.2, "{found:?}");
        }
    }
}
