//! Models and samples for the toys. The samples are drawn without any of the fit's own code.

use cutflow_numeric::Rng;
use cutflow_stats::fit::{Component, Factor, Model, Observable, Parameter, Rule, Sample, Shape, Unbinned};

pub const RANGE: [f64; 2] = [0.0, 10.0];

/// Components `a`, `b`, … with a shape for each observable. Their yields are called so too.
pub fn model(components: &[&[Shape]], edit: impl Fn(&mut Parameter), categories: usize) -> Model {
    let mut parameters = Vec::new();
    let mut built = Vec::new();
    for (shapes, name) in components.iter().zip(["a", "b", "c", "d"]) {
        let size = parameters.len();
        parameters.push(Parameter::free(name));
        let mut factors = Vec::new();
        for shape in *shapes {
            let first = parameters.len();
            for slot in shape.slots() {
                let rule = slot.usual_value().map_or(Rule::Free, Rule::Fixed);
                parameters.push(Parameter { rule, ..Parameter::free(format!("{name}.{}", slot.name)) });
            }
            factors.push(Factor { shape: shape.clone(), slots: (first..parameters.len()).collect(), formula: None });
        }
        built.push(Component { name: name.to_owned(), size, factors });
    }
    for parameter in &mut parameters {
        edit(parameter);
    }
    let observable = Observable { name: "x".to_owned(), range: RANGE, gaps: Vec::new() };
    Model::new(vec![observable; components[0].len()], built, parameters, categories).unwrap()
}

pub fn plain(signal: Shape, background: Shape) -> Model {
    model(&[&[signal], &[background]], |_| {}, 1)
}

pub fn fixing(values: &[(&'static str, f64)]) -> impl Fn(&mut Parameter) {
    let values = values.to_vec();
    move |parameter| {
        if let Some(&(_, value)) = values.iter().find(|(name, _)| *name == parameter.name) {
            parameter.rule = Rule::Fixed(value);
        }
    }
}

pub fn rows(values: &[Vec<f64>]) -> Vec<Sample> {
    vec![Sample::Rows(Unbinned { columns: vec![values.concat()], weights: None })]
}

/// A Poisson number of values, each drawn until it is in the range.
pub fn many(rng: &mut Rng, mean: f64, one: impl Fn(&mut Rng) -> f64) -> Vec<f64> {
    let inside =
        |rng: &mut Rng| std::iter::repeat_with(|| one(rng)).find(|x| (RANGE[0]..=RANGE[1]).contains(x)).unwrap();
    (0..rng.poisson(mean)).map(|_| inside(rng)).collect()
}

/// From a density that is nowhere above one.
pub fn draw(rng: &mut Rng, mean: f64, density: impl Fn(f64) -> f64) -> Vec<f64> {
    many(rng, mean, |rng| {
        let x = rng.between(RANGE[0], RANGE[1]);
        if rng.chance(density(x)) { x } else { f64::NAN }
    })
}

pub fn gaussian(rng: &mut Rng, size: f64, mean: f64, sigma: f64) -> Vec<f64> {
    many(rng, size, |rng| mean + sigma * rng.normal())
}

/// With c1 = -0.4.
pub fn line(rng: &mut Rng, size: f64) -> Vec<f64> {
    draw(rng, size, |x| (1.0 - 0.4 * (x / 5.0 - 1.0)) / 1.4)
}

pub fn falling(rng: &mut Rng, size: f64, length: f64) -> Vec<f64> {
    many(rng, size, |rng| length * rng.exponential())
}

/// As Gaiser wrote it.
pub fn crystal_ball(t: f64, alpha: f64, n: f64) -> f64 {
    if t > -alpha {
        return libm::exp(-0.5 * t * t);
    }
    libm::pow(n / alpha, n) * libm::exp(-0.5 * alpha * alpha) * libm::pow(n / alpha - alpha - t, -n)
}
