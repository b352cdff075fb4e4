//! The kernels against closed forms, against differences, and against each other.

use std::sync::Arc;

use cutflow_numeric::{Rng, available_levels};

use super::term::Second;
use super::*;
use crate::newton::Objective;

const RANGE: [f64; 2] = [1.0, 3.0];

/// exp(a x) + b²
struct Curved;

impl Formula for Curved {
    fn evaluate(&self, x: &[f64], arguments: &[f64], out: &mut [f64]) {
        let [a, b] = [arguments[0], arguments[1]];
        for (i, &at) in x.iter().enumerate() {
            out[i] = libm::exp(a * at) + b * b;
            out[x.len() + i] = at * libm::exp(a * at);
            out[2 * x.len() + i] = 2.0 * b;
        }
    }
}

fn shapes() -> Vec<(Shape, Vec<f64>)> {
    let template = Template::new(Bins::new(vec![0.5, 1.2, 2.0, 2.9]), [1.0, 3.0, 2.0].into_iter());
    vec![
        (Shape::Gaussian, vec![1.2, 0.3]),
        (Shape::DoubleGaussian, vec![2.1, 0.1, 0.4, 0.6]),
        (Shape::CrystalBall, vec![2.3, 0.1, 1.2, 0.6]),
        (Shape::DoubleCrystalBall, vec![2.0, 0.1, 1.2, 3.0, 0.8, 10.0]),
        (Shape::Voigtian, vec![2.0, 0.1, 0.15]),
        (Shape::BreitWigner, vec![2.0, 0.05]),
        (Shape::RelativisticBreitWigner, vec![1.8, 0.2]),
        (Shape::Johnson, vec![2.0, 0.2, 0.5, 1.3]),
        (Shape::Argus, vec![3.1, -2.0, 0.5]),
        (Shape::Dstar, vec![0.9, 0.4, 0.7, 0.2]),
        (Shape::Legendre(4), vec![0.2, -0.1, 0.1, 0.05]),
        (Shape::Chebyshev(3), vec![0.2, -0.3, 0.1]),
        (Shape::Bernstein(3), vec![0.2, 2.0, 0.5]),
        (Shape::Exponential, vec![-4.0]),
        (Shape::Decay, vec![0.5, 0.1, 1.3]),
        (Shape::Template(Arc::new(template)), vec![]),
    ]
}

/// The shape on a formula, in each of some observables, with a gap, a tied yield and a constraint.
fn model(shape: &Shape, p: &[f64], observables: usize) -> (Model, Vec<f64>) {
    let mut values = vec![300.0, 0.0, -0.5, 0.4];
    let mut parameters: Vec<Parameter> =
        (0..4 + p.len() * observables).map(|i| Parameter::free(i.to_string())).collect();
    let call = Call { formula: Arc::new(Curved), arguments: vec![2, 3] };
    parameters[1].rule = Rule::Tied(Call { arguments: vec![2, 0], ..call.clone() });
    parameters[1].constraint = Some(Estimate { value: 9e4, error: 1e4 });
    let mut factors = Vec::new();
    for _ in 0..observables {
        factors.push(Factor {
            shape: shape.clone(),
            slots: (values.len()..values.len() + p.len()).collect(),
            formula: None,
        });
        values.extend(p);
    }
    let beneath = Factor { shape: Shape::FLAT, slots: Vec::new(), formula: Some(call) };
    let components = vec![
        Component { name: "shape".into(), size: 1, factors },
        Component { name: "formula".into(), size: 0, factors: vec![beneath; observables] },
    ];
    let observable = Observable { name: "x".into(), range: RANGE, gaps: vec![[1.5, 1.6]] };
    let model = Model::new(vec![observable; observables], components, parameters, 1).unwrap();
    values[0] = 20.0;
    model.resolve(&mut values);
    (model, values)
}

fn samples(model: &Model) -> [Sample; 2] {
    let mut rng = Rng::new(1, 0);
    let mut column = |observable: &Observable| {
        Vec::from_iter(std::iter::repeat_with(|| rng.between(1.0, 3.0)).filter(|&x| observable.holds(x)).take(300))
    };
    let columns = model.observables.iter().map(&mut column).collect();
    let rows = Unbinned { columns, weights: Some((0..300).map(|i| 1.0 + 0.002 * f64::from(i)).collect()) };
    let bins: Vec<Bins> = model.observables.iter().map(|observable| observable.bins(13)).collect();
    [Sample::Bins(rows.binned(&bins)), Sample::Rows(rows)]
}

#[test]
fn every_shape_integrates_to_one() {
    for (shape, p) in shapes() {
        let (model, values) = model(&shape, &p, 1);
        let centres: Vec<f64> = (0..20_000).map(|i| 1.0 + 1e-4 * (f64::from(i) + 0.5)).collect();
        for densities in model.density(&values, 0).at(&[&centres]) {
            assert!((1e-4 * densities.iter().sum::<f64>() - 1.0).abs() < 1e-7, "{shape:?}");
        }
    }
}

#[test]
fn the_derivatives_agree_with_differences() {
    for (shape, p) in shapes() {
        for observables in [1, 2] {
            let (model, values) = model(&shape, &p, observables);
            for sample in samples(&model) {
                let samples = [sample];
                let likelihood = Likelihood::new(&model, &samples);
                let cost = Cost::new(&likelihood, &likelihood.terms, values.clone(), model.free());
                let at = cost.variables();
                let here = cost.derivatives(&at, Second::Exact).unwrap();
                let scales = cost.scales(&at);
                for i in 0..at.len() {
                    let [above, below] = [1e-5, -1e-5].map(|share| {
                        let mut moved = at.clone();
                        moved[i] += share * scales[i];
                        cost.derivatives(&moved, Second::Expected).unwrap()
                    });
                    let close =
                        |ours: f64, theirs: f64, within: f64| (ours - theirs).abs() < within * theirs.abs().max(100.0);
                    let slope = (above.value - below.value) / 2e-5;
                    assert!(close(here.gradient[i] * scales[i], slope, 1e-5), "{shape:?} {i}: {slope}");
                    for j in 0..at.len() {
                        let bend = (above.gradient[j] - below.gradient[j]) / 2e-5 * scales[j];
                        let ours = here.hessian[(i, j)] * scales[i] * scales[j];
                        assert!(close(ours, bend, 2e-3), "{shape:?} {i} {j}: {ours} against {bend}");
                    }
                }
            }
        }
    }
}

#[test]
fn every_vector_width_gives_the_same_bits() {
    for (shape, p) in shapes() {
        let (model, values) = model(&shape, &p, 2);
        for sample in samples(&model) {
            let samples = [sample];
            let likelihood = Likelihood::new(&model, &samples);
            let result = |level| {
                let cost = Cost { level, ..Cost::new(&likelihood, &likelihood.terms, values.clone(), model.free()) };
                format!("{:?}", cost.derivatives(&cost.variables(), Second::Exact).unwrap())
            };
            assert!(available_levels().windows(2).all(|pair| result(pair[0]) == result(pair[1])), "{shape:?}");
        }
    }
}
