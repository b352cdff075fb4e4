//! Judges decorrelation, and the defaults for a scarce signal, on ensembles of toys whose best AUC is known.

use cutflow_boosting::{Decorrelated, Forest, Scorer, Settings, Table, train, train_decorrelated};
use cutflow_numeric::Rng;

const PEAK: f64 = 0.45;
const WIDTH: f64 = 0.03;

#[derive(Default)]
struct Toy {
    features: Vec<Vec<f64>>,
    labels: Vec<u8>,
}

impl Toy {
    fn new(signal: usize, background: usize, seed: u64, mut draw: impl FnMut(&mut Rng, f64) -> Vec<f64>) -> Self {
        let mut rng = Rng::new(seed, 0);
        let mut toy = Self::default();
        for row in 0..signal + background {
            toy.labels.push(u8::from(row < signal));
            let values = draw(&mut rng, f64::from(row < signal));
            toy.features.resize(values.len(), Vec::new());
            for (column, value) in toy.features.iter_mut().zip(values) {
                column.push(value);
            }
        }
        toy
    }

    fn table(&self) -> Table<'_> {
        Table {
            features: self.features.iter().map(Vec::as_slice).collect(),
            labels: &self.labels,
            classes: 2,
            weights: &[],
        }
    }

    fn split(&self) -> (Vec<u32>, Vec<u32>) {
        (0..self.labels.len() as u32).partition(|row| row % 5 != 0)
    }

    fn settings(&self) -> Settings {
        Settings::for_table(&self.labels, 2, &[], self.features.len())
    }

    fn decorrelated(&self) -> Result<Decorrelated, String> {
        let (fitted, held_out) = self.split();
        let events: Vec<u64> = (0..self.labels.len() as u64).collect();
        train_decorrelated(&self.settings().smoother(), &self.table(), &events, &fitted, &held_out, 0)
    }

    /// The AUC, and the efficiency of the background under the peak when a tenth of all background passes.
    fn judge(&self, forest: &Forest) -> [f64; 2] {
        let scores = Scorer::new(forest).log_odds(&self.table().features);
        let signal = self.labels.partition_point(|&label| label == 1);
        let mut rising = scores[signal..].to_vec();
        rising.sort_by(f64::total_cmp);
        let beaten: usize = scores[..signal].iter().map(|score| rising.partition_point(|other| other < score)).sum();
        let masses = self.features.last().unwrap();
        let under: Vec<usize> =
            (signal..scores.len()).filter(|&row| (masses[row] - PEAK).abs() < 1.5 * WIDTH).collect();
        let passing = under.iter().filter(|&&row| scores[row] > rising[rising.len() * 9 / 10]).count();
        [beaten as f64 / (signal * rising.len()) as f64, passing as f64 / under.len() as f64]
    }
}

/// One feature nearly is the mass, and another drifts with it. At any one mass the classes lie sqrt(2) apart, for an AUC
/// of 0.841.
fn sculpting(rng: &mut Rng, signal: f64) -> Vec<f64> {
    let mass = if signal == 1.0 { PEAK + WIDTH * rng.normal() } else { rng.uniform() };
    vec![mass + 0.05 * rng.normal(), signal + 3.0 * mass + rng.normal(), signal + rng.normal(), mass]
}

#[test]
fn decorrelated_trees_leave_no_peak_and_keep_the_separation_that_is_not_the_mass() {
    const TOYS: u64 = 8;
    let fresh = Toy::new(5000, 150_000, 100, sculpting);
    let [mut auc, mut efficiency] = [0.0; 2];
    for seed in 0..TOYS {
        let Decorrelated { trained, has_gap } = Toy::new(10_000, 40_000, seed, sculpting).decorrelated().unwrap();
        assert!(!has_gap && trained.forest.fits(4));
        let judged = fresh.judge(&trained.forest);
        auc += judged[0] / TOYS as f64;
        efficiency += judged[1] / TOYS as f64;
    }
    // Its error is 0.003.
    assert!((efficiency - 0.1).abs() < 0.009, "{efficiency}");
    assert!((auc - 0.837).abs() < 0.009, "{auc}");

    let toy = Toy::new(10_000, 40_000, 0, sculpting);
    let (fitted, held_out) = toy.split();
    let blind = Table { features: toy.table().features[..3].to_vec(), ..toy.table() };
    assert!(fresh.judge(&train(&toy.settings(), &blind, &fitted, &held_out, 0).forest)[1] > 0.4);
}

#[test]
fn sidebands_teach_no_peak_even_beside_a_wild_value() {
    let outside = |rng: &mut Rng, signal: f64| loop {
        let values = sculpting(rng, signal);
        if signal == 1.0 || (values[3] - PEAK).abs() > 3.0 * WIDTH {
            return values;
        }
    };
    let mut toy = Toy::new(10_000, 40_000, 0, outside);
    toy.features[1][20_000] = -1e38;
    let forest = toy.decorrelated().unwrap().trained.forest;
    let [auc, efficiency] = Toy::new(5000, 150_000, 100, sculpting).judge(&forest);
    assert!((efficiency - 0.1).abs() < 0.012 && auc > 0.825, "{efficiency}, {auc}");
}

#[test]
fn sidebands_are_reported_and_odd_masses_give_a_whole_forest() {
    let with_masses = |background, change: fn(f64, f64) -> f64| {
        let draw = |rng: &mut Rng, signal| {
            let mut values = sculpting(rng, signal);
            values[3] = change(values[3], signal);
            values
        };
        Toy::new(1000, background, 0, draw).decorrelated()
    };
    let sidebands = |mass: f64, signal| if signal == 0.0 && mass > 0.3 { mass + 0.3 } else { mass };
    assert!(with_masses(5000, sidebands).unwrap().has_gap);
    let odd: [fn(f64, f64) -> f64; 4] = [|_, _| 1.0, |mass, _| (3.0 * mass).floor(), |mass, _| 1e140 * mass, sidebands];
    for change in odd {
        for background in [100, 5000] {
            assert!(with_masses(background, change).unwrap().trained.forest.fits(4));
        }
    }
    assert!(with_masses(50, |mass, _| mass).err().unwrap().contains("needs 100 rows of background"));
}

#[test]
fn a_scarce_signal_is_learnt_better_than_by_the_defaults_for_an_ample_one() {
    let draw =
        |rng: &mut Rng, signal: f64| (0..10).map(|feature| rng.normal() + 0.1 * signal * f64::from(feature)).collect();
    let fresh = Toy::new(3000, 3000, 100, draw);
    let mut gain = 0.0;
    for seed in 0..10 {
        let toy = Toy::new(60, 3000, seed, draw);
        let (fitted, held_out) = toy.split();
        let auc = |settings| fresh.judge(&train(&settings, &toy.table(), &fitted, &held_out, 0).forest)[0];
        gain += (auc(toy.settings()) - auc(Settings::for_rows(3060))) / 10.0;
    }
    assert!(gain > 0.02, "{gain}");
}
