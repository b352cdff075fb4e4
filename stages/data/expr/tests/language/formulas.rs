//! A formula's values against the program's, and its derivatives against differences of those.

use cutflow_expr::{Error, Expr, Formula, Order};

const PARAMETERS: [&str; 2] = ["a", "b"];
const AT: [f64; 2] = [0.37, 1.3];

fn formula(source: &str) -> Formula {
    Formula::new(&Expr::parse(source).unwrap(), &["x"], &PARAMETERS).unwrap()
}

fn evaluate(formula: &Formula, order: Order, x: &[f64], at: [f64; 2]) -> Vec<Vec<f64>> {
    let mut out = vec![0.0; order.outputs(2) * x.len()];
    formula.evaluate(order, &[x], &at, &mut out);
    out.chunks(x.len()).map(<[f64]>::to_vec).collect()
}

#[track_caller]
fn assert_close(source: &str, ours: &[f64], theirs: &[f64], tolerance: f64) {
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert!((ours - theirs).abs() <= tolerance * theirs.abs().max(1.0), "{source}: {ours} against {theirs}");
    }
}

fn check(source: &str) {
    const STEP: f64 = 1e-6;
    let x = [0.11, 0.42, 0.93, 1.57];
    let formula = formula(source);
    let exact = evaluate(&formula, Order::Hessian, &x, AT);
    let columns = [x, [AT[0]; 4], [AT[1]; 4]];
    let column = |name: &str| ["x", "a", "b"].iter().position(|&known| known == name).map(|i| &columns[i][..]);
    assert_close(source, &exact[0], &Expr::parse(source).unwrap().evaluate_formula(4, &column).unwrap(), 1e-14);

    let difference = |above: &[f64], below: &[f64]| -> Vec<f64> {
        above.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * STEP)).collect()
    };
    for i in 0..2 {
        let [above, below] = [STEP, -STEP].map(|step| {
            let mut at = AT;
            at[i] += step;
            evaluate(&formula, Order::Gradient, &x, at)
        });
        assert_close(source, &exact[1 + i], &difference(&above[0], &below[0]), 1e-7);
        for j in 0..=i {
            assert_close(source, &exact[3 + i + j], &difference(&above[1 + j], &below[1 + j]), 1e-7);
        }
    }
    let [above, below] = [STEP, -STEP].map(|step| evaluate(&formula, Order::Gradient, &x.map(|x| x + step), AT));
    for (k, exact) in evaluate(&formula.derivative(0), Order::Gradient, &x, AT).iter().enumerate() {
        assert_close(source, exact, &difference(&above[k], &below[k]), 1e-7);
    }
}

#[test]
fn every_function_of_one_float_has_its_derivatives() {
    let mut checked = 0;
    for name in Expr::function_names() {
        let source = format!("{name}(a * x * b + 0.1) * b");
        if Expr::parse(&source).is_ok_and(|expr| Formula::new(&expr, &["x"], &PARAMETERS).is_ok()) {
            check(&source);
            checked += 1;
        }
    }
    assert!(checked >= 30, "{checked}");
}

#[test]
fn operators_have_their_derivatives() {
    for source in [
        "a + b * x - x / (a + b) + a / x",
        "(a * x) ** b + (x - 2 * a) ** 5 + (b + x) ** -2 + 2 ** (a * x) + (-a - x / 2) ** 20",
        "atan2(a * x, b - x) + hypot(a, b * x) + delta_phi(9 * a * x, b)",
        "min(a, x * b) * max(a * x, b - x) + abs(a - x * b)",
        "where(a < x < b or not x > 0.2, a * a * x, exp(b * x)) + (x > a) * b",
        "mod(b - 9 * x, a) + fmod(b * x, a) * a + (x // a) * b",
        "sqrt(max(a - x, 0)) * b + gamma(-a * x - b)",
        "a",
        "3",
    ] {
        check(source);
    }
}

#[test]
fn a_power_of_zero_has_finite_derivatives() {
    assert_eq!(evaluate(&formula("(a * x) ** b"), Order::Gradient, &[0.0], AT), [[0.0]; 3]);
}

#[test]
fn rows_give_the_same_bits_however_they_are_divided() {
    let formula = formula("a * x ** b * exp(-x / a) + where(x > 3, b, x)");
    let x: Vec<f64> = (0..513).map(|i| 0.01 * f64::from(i)).collect();
    let whole = evaluate(&formula, Order::Gradient, &x, AT);
    for row in 0..x.len() {
        let alone = evaluate(&formula, Order::Gradient, &x[row..=row], AT);
        assert!((0..3).all(|k| alone[k][0].to_bits() == whole[k][row].to_bits()), "{row}");
    }
}

#[test]
fn definitions_are_differentiated_through() {
    let [ratio, tie] = ["a / c", "a * b"].map(|source| Expr::parse(source).unwrap());
    let formula = Formula::with_definitions(&ratio, &[], &PARAMETERS, &[("c", &tie)]).unwrap();
    assert_eq!(formula.at(Order::Gradient, &[4.0, 2.0]), [0.5, 0.0, -0.25]);
    assert_eq!(Formula::new(&ratio, &[], &PARAMETERS).err(), Some(Error::UnknownColumn("c".into())));
}

#[test]
fn bessel_functions_agree_with_scipy() {
    let x = [1e-3, 0.7, 2.0, 2.01, 9.0, 19.9, 20.0, 300.0];
    for (name, expected) in [
        (
            "bessel_i0",
            [
                1.0000002500000158,
                1.1263030183068092,
                2.279585302336067,
                2.2955660924232073,
                1093.5883545113745,
                39513376.52006682,
                43558282.559553534,
                4.475847367935052e128,
            ],
        ),
        (
            "TMath::BesselI1",
            [
                0.0005000000625000026,
                0.37187967777700853,
                1.5906368546373295,
                1.6055420329053967,
                1030.9147225169565,
                38507423.874862276,
                42454973.385127775,
                4.468381385036954e128,
            ],
        ),
        (
            "bessel_k0",
            [
                7.0236888005623825,
                0.6605198599151016,
                0.1138938727495334,
                0.11250436099872804,
                5.0881312956459246e-05,
                6.360780949642314e-10,
                5.741237815336524e-10,
                3.723694854889142e-132,
            ],
        ),
        (
            "bessel_k1",
            [
                999.9962381560855,
                1.0502835353129183,
                0.13986588181652246,
                0.1380408773192077,
                5.363701637945195e-05,
                6.518685500851477e-10,
                5.883057969557038e-10,
                3.7298958583323724e-132,
            ],
        ),
    ] {
        let ours = evaluate(&formula(&format!("{name}(x)")), Order::Value, &x, AT).remove(0);
        let ratios: Vec<f64> = ours.iter().zip(expected).map(|(ours, theirs)| ours / theirs).collect();
        assert_close(name, &ratios, &[1.0; 8], 1e-14);
    }
}
