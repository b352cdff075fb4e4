//! The kernels against a plain network in double precision, and whole trainings against known answers.

use cutflow_numeric::tails::normal_cdf;
use cutflow_numeric::{Rng, available_levels};

use super::batch::{Backpropagation, Batch, Rules};
use super::functions::Objective;
use super::matrix::LANES;
use super::*;
use crate::testing::{gaussians, names, species};
use crate::{Error, Folds, Method, Model, Sample, Scorer, Trained, train};

const ROWS: usize = 23;

/// For each layer, the weights of each input and then the biases.
type Plain = Vec<Vec<Vec<f64>>>;

fn plain(parameters: &Parameters) -> Plain {
    let layers: Vec<PlainLayer> = parameters.clone().into();
    let doubles = |row: &Vec<f32>| row.iter().map(|&x| f64::from(x)).collect();
    layers.iter().map(|layer| layer.weights.iter().chain([&layer.biases]).map(doubles).collect()).collect()
}

fn plain_output(layers: &Plain, activation: Activation, input: &[f32]) -> Vec<f64> {
    let mut values: Vec<f64> = input[..layers[0].len() - 1].iter().map(|&x| f64::from(x)).collect();
    for (depth, layer) in layers.iter().enumerate() {
        values.push(1.0);
        values = (0..layer[0].len()).map(|j| values.iter().zip(layer).map(|(x, row)| x * row[j]).sum()).collect();
        if depth + 1 < layers.len() {
            for x in values.iter_mut() {
                *x = if activation == Activation::Tanh { libm::tanh(*x) } else { x.max(0.0) };
            }
        }
    }
    values
}

fn plain_loss(layers: &Plain, rules: Rules, batch: &Batch, row: usize) -> f64 {
    let input = &batch.inputs[row * (layers[0].len() - 1).next_multiple_of(LANES)..];
    let outputs = plain_output(layers, rules.activation, input);
    let target = f64::from(batch.targets[row]);
    let right = match outputs[..] {
        [output] => 1.0 / (1.0 + libm::exp(-target * output)),
        _ => libm::exp(outputs[target as usize]) / outputs.iter().map(|&sum| libm::exp(sum)).sum::<f64>(),
    };
    let loss = match rules.objective.loss {
        Loss::SquaredError => 0.5 * (target - outputs[0]) * (target - outputs[0]),
        Loss::CrossEntropy => -libm::log(right + f64::from(rules.objective.floor)),
    };
    loss * f64::from(batch.weights[row])
}

fn finite_differences(layers: &Plain, biases: bool, loss: impl Fn(&Plain) -> f64) -> Plain {
    const STEP: f64 = 1e-7;
    let mut moved = layers.clone();
    let mut slopes = layers.clone();
    for (depth, layer) in layers.iter().enumerate() {
        for (i, j) in (0..layer.len()).flat_map(|i| (0..layer[0].len()).map(move |j| (i, j))) {
            let [up, down, _] = [STEP, -STEP, 0.0].map(|step| {
                moved[depth][i][j] = layer[i][j] + step;
                loss(&moved)
            });
            slopes[depth][i][j] = if biases || i + 1 < layer.len() { (up - down) / (2.0 * STEP) } else { 0.0 };
        }
    }
    slopes
}

fn assert_close(ours: &Plain, expected: &Plain) {
    for (ours, expected) in ours.concat().concat().iter().zip(expected.concat().concat()) {
        assert!((ours - expected).abs() < 3e-5 * (1.0 + expected.abs()), "{ours} against {expected}");
    }
}

/// Narrow, wide and absent hidden layers, with each activation and loss, and one output or several.
fn cases() -> Vec<(Parameters, Rules, Batch)> {
    let case = |features: usize, widths: &[usize], outputs, activation, loss, floor, biases| {
        let mut rng = Rng::new(features as u64, 0);
        let mut parameters = Parameters::random(features, widths, outputs, activation, &mut rng);
        for layer in parameters.layers().into_iter().filter(|_| biases) {
            parameters.values[layer.biases..][..layer.neurons].fill_with(|| rng.between(-0.5, 0.5) as f32);
        }
        let mut batch = Batch { rows: ROWS, ..Batch::new(ROWS, features) };
        for row in 0..ROWS {
            batch.inputs[row * features.next_multiple_of(LANES)..][..features].fill_with(|| rng.normal() as f32);
            batch.targets[row] = if outputs > 1 { rng.below(outputs) as f32 } else { [1.0, -1.0][rng.below(2)] };
            batch.weights[row] = rng.between(-0.5, 1.5) as f32;
        }
        (parameters, Rules { activation, objective: Objective { loss, floor, outputs }, biases }, batch)
    };
    vec![
        case(7, &[10, 5], 1, Activation::Tanh, Loss::SquaredError, 0.0, false),
        case(18, &[35, 3, 17], 1, Activation::Relu, Loss::CrossEntropy, 0.0, true),
        case(3, &[20], 1, Activation::Tanh, Loss::CrossEntropy, 0.01, true),
        case(5, &[], 1, Activation::Relu, Loss::CrossEntropy, 0.0, true),
        case(6, &[20, 9], 3, Activation::Relu, Loss::CrossEntropy, 0.01, true),
        case(4, &[], 18, Activation::Tanh, Loss::CrossEntropy, 0.0, true),
    ]
}

/// The result, after checking that every vector width gives it.
fn at_every_width<T: PartialEq + std::fmt::Debug>(run: impl FnMut(cutflow_numeric::Level) -> T) -> T {
    let mut results: Vec<T> = available_levels().into_iter().map(run).collect();
    assert!(results.iter().all(|result| *result == results[0]), "the vector widths differ");
    results.remove(0)
}

#[test]
fn the_batch_gradient_agrees_with_finite_differences() {
    for (parameters, rules, mut batch) in cases() {
        let values = at_every_width(|level| {
            let mut pass = Backpropagation::new(&parameters, ROWS);
            pass.start(&parameters);
            vectorised!(level, simd => pass.add(simd, &parameters, rules, &mut batch));
            pass.gradient
        });
        let loss = |layers: &Plain| (0..ROWS).map(|row| plain_loss(layers, rules, &batch, row)).sum();
        let expected = finite_differences(&plain(&parameters), rules.biases, loss);
        assert_close(&plain(&Parameters { values, ..parameters }), &expected);
    }
}

#[test]
fn updates_after_every_row_follow_finite_differences() {
    const RATE: f32 = 0.05;
    for (parameters, rules, mut batch) in cases().into_iter().filter(|case| case.0.outputs() == 1) {
        let ours = at_every_width(|level| {
            let mut moved = parameters.clone();
            vectorised!(level, simd => online::descend(simd, &mut moved, rules, RATE, &mut batch, |_| ()));
            moved
        });
        let mut expected = plain(&parameters);
        for row in 0..ROWS {
            let slopes = finite_differences(&expected, rules.biases, |layers| plain_loss(layers, rules, &batch, row));
            let weights = expected.iter_mut().flatten().flatten();
            weights.zip(slopes.concat().concat()).for_each(|(weight, slope)| *weight -= f64::from(RATE) * slope);
        }
        assert_close(&plain(&ours), &expected);
    }
}

#[test]
fn outputs_agree_with_the_plain_network() {
    for (parameters, rules, _) in cases() {
        let sample = gaussians(150, &vec![0.0; parameters.features()], 1);
        let transforms = vec![Transform::Linear { centre: 0.0, scale: 1.0 }; parameters.features()];
        let sums = at_every_width(|level| {
            let mut sums = vec![0.0; 150 * parameters.outputs()];
            vectorised!(level, simd => {
                let inputs = Inputs::new(simd, &transforms, &sample.columns(), 0..150);
                forward::outputs(simd, &parameters, rules.activation, &inputs, &mut sums);
            });
            sums
        });
        for (row, sums) in sums.chunks(parameters.outputs()).enumerate() {
            let input: Vec<f32> = sample.features.iter().map(|column| column[row] as f32).collect();
            let expected = plain_output(&plain(&parameters), rules.activation, &input);
            assert!(sums.iter().zip(expected).all(|(sum, expected)| (sum - expected).abs() < 1e-5));
        }
    }
}

#[test]
fn shuffling_a_feature_gives_the_scores_of_the_shuffled_table() {
    for (layers, Rules { activation, objective, .. }, _) in cases() {
        let sample = gaussians(150, &vec![0.0; layers.features()], 1);
        let transforms = vec![Transform::Linear { centre: 0.1, scale: 2.0 }; layers.features()];
        let network = Network { transforms, activation, output: objective.output(), layers };
        let order: Vec<usize> = (0..150).rev().collect();
        for (feature, ours) in network.with_each_shuffled(&sample.columns(), &order, |scores| scores).iter().enumerate()
        {
            let mut shuffled = sample.clone();
            shuffled.features[feature].to_mut().reverse();
            let scores = network.score(&shuffled.columns()).concat();
            assert!(ours.concat().iter().zip(scores).all(|(ours, score)| (ours - score).abs() < 1e-5));
        }
    }
}

const SHIFTS: [f64; 3] = [1.6, 1.2, 0.0];

fn trained(sample: &Sample, settings: Settings, folds: Option<usize>) -> Result<Trained, Error> {
    let folds = folds.map(|count| (count, Folds { own_id: false, event: vec!["event".into()], seed: 3 }));
    train(sample, &names(sample), &Method::Network(settings), 0.2, folds, 3)
}

fn area(scores: &[f64], sample: &Sample) -> f64 {
    crate::ranking::area(scores, &sample.labels, &sample.weights)
}

fn assert_near_the_best(sample: &Sample, allowance: f64) -> Trained {
    let trained = trained(sample, Settings::default(), None).unwrap();
    let fresh = gaussians(40_000, &SHIFTS, 99);
    let model = Model::from_json(&trained.model.to_json()).unwrap();
    assert_eq!(model, trained.model);
    let ours = area(&Scorer::new(&model).score(&fresh.features, None), &fresh);
    assert!(ours > normal_cdf(2.0 / 2f64.sqrt()) - allowance, "{ours}");
    trained
}

#[test]
fn the_defaults_reach_the_best_possible_auc_on_rows_sorted_by_class() {
    let sample = gaussians(8000, &SHIFTS, 1);
    let diagnostics =
        &assert_near_the_best(&sample.take(&sample.thinned(0..8000, usize::MAX).rows), 0.004).diagnostics[0];
    assert!(!diagnostics.overtrained());
    let importance = &diagnostics.importance;
    assert!(importance[0] > importance[1] && importance[1] > 0.05 && importance[2].abs() < 0.003, "{importance:?}");
}

#[test]
fn a_large_sample_whose_easy_rows_are_skipped_still_gives_bayes_probabilities() {
    let model = assert_near_the_best(&gaussians(170_000, &SHIFTS, 5), 0.002).model;
    let fresh = gaussians(5000, &SHIFTS, 6);
    let mut squares = 0.0;
    for (row, score) in Scorer::new(&model).score(&fresh.features, None).into_iter().enumerate() {
        let log_ratio = 1.6 * fresh.features[0][row] + 1.2 * fresh.features[1][row] - 2.0;
        let miss = score - 1.0 / (1.0 + 1.5 * libm::exp(-log_ratio));
        squares += miss * miss;
    }
    assert!((squares / 5000.0).sqrt() < 0.015, "{squares}");
}

#[test]
fn several_classes_get_bayes_probabilities_from_trees_and_networks() {
    const CENTRES: [[f64; 2]; 3] = [[0.0, 0.0], [2.0, 0.0], [1.0, 1.5]];
    let sample = species(20_000, &CENTRES, 1);
    let fresh = species(2000, &CENTRES, 2);
    let trees = crate::trees::Settings::for_table(sample.classes(), 3, &[], 2);
    for (method, allowance) in [(Method::Network(Settings::default()), 0.02), (Method::Trees(trees), 0.04)] {
        let model = train(&sample, &names(&sample), &method, 0.2, None, 3).unwrap().model;
        let scores = Scorer::new(&Model::from_json(&model.to_json()).unwrap()).scores(&fresh.features, None);
        let mut squares = 0.0;
        for row in 0..fresh.rows() {
            let density = |class: usize| {
                let [dx, dy] = [0, 1].map(|axis| fresh.features[axis][row] - CENTRES[class][axis]);
                (class + 1) as f64 * libm::exp(-0.5 * (dx * dx + dy * dy))
            };
            assert!((scores.iter().map(|class| class[row]).sum::<f64>() - 1.0).abs() < 1e-12);
            for (class, scores) in scores.iter().enumerate() {
                let miss = scores[row] - density(class) / (0..3).map(density).sum::<f64>();
                squares += miss * miss;
            }
        }
        assert!((squares / 6000.0).sqrt() < allowance, "{squares} for {method:?}");
    }
}

#[test]
fn negative_weights_subtract_background_from_the_true_class() {
    let mut sample = gaussians(20_000, &SHIFTS, 2);
    for (i, row) in sample.rows_of(false).into_iter().enumerate().filter(|(i, _)| i % 3 != 0) {
        (sample.labels[row], sample.weights[row]) = (true, if i % 3 == 1 { 1.0 } else { -1.0 });
    }
    assert_near_the_best(&sample, 0.008);
}

#[test]
fn a_network_that_memorises_is_flagged_and_its_folds_score_only_unseen_events() {
    let sample = gaussians(1200, &[0.0; 12], 4);
    let settings = Settings { hidden: vec![64, 64], cycles: 40, ..Settings::default() };
    let folds = Some((3, Folds { own_id: false, event: vec!["event".into()], seed: 5 }));
    let Trained { model, diagnostics, .. } =
        train(&sample, &names(&sample), &Method::Network(settings), 0.0, folds, 5).unwrap();
    assert!(diagnostics.iter().all(|fold| fold.overtrained() && fold.classes[0].train_auc > 0.99), "{diagnostics:?}");
    assert!((area(&Scorer::new(&model).score(&sample.features, Some(&sample.events)), &sample) - 0.5).abs() < 0.06);
    assert!(area(&Scorer::new(&model).score(&sample.features, None), &sample) > 0.95);
}

#[test]
fn a_runaway_rate_is_an_error() {
    let settings = Settings { loss: Loss::SquaredError, optimiser: Optimiser::Sgd, rate: 1e6, ..Settings::default() };
    assert_eq!(trained(&gaussians(500, &SHIFTS, 1), settings, Some(2)).err(), Some(Error::Diverged(1)));
}

#[test]
fn damaged_model_files_are_refused() {
    let model =
        trained(&gaussians(300, &SHIFTS, 1), Settings { hidden: vec![2], ..Settings::default() }, None).unwrap().model;
    let json = String::from_utf8(model.to_json()).unwrap();
    for (from, to) in [
        ("\"version\":3", "\"version\":4"),
        ("\"classifiers\"", "\"classes\":[\"a\",\"b\",\"c\"],\"classifiers\""),
        ("\"classifiers\"", "\"missing\":{\"features\":[0]},\"classifiers\""),
        ("sigmoid", "softmax"),
        (",\"x2\"", ""),
        ("\"biases\":[", "\"biases\":[1,"),
        ("\"x\":[", "\"x\":[9,"),
    ] {
        assert!(matches!(Model::from_json(json.replacen(from, to, 1).as_bytes()), Err(Error::Model(_))), "{from}");
    }
}
