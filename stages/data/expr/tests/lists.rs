//! Expressions on lists, worked out by hand or in closed form.

use std::f64::consts::PI;

use cutflow_expr::{Expr, Input, Operand, Values};

const OFFSETS: [usize; 5] = [0, 2, 2, 5, 6];

fn column(name: &str) -> Option<Operand<'static>> {
    let list = |items| Some(Operand { offsets: Some(OFFSETS[..].into()), items });
    match name {
        "pt" => list(Input::floats(&[30.0, 10.0, 5.0, 50.0, 50.0, f64::NAN])),
        "eta" => list(Input::floats(&[0.0, 3.0, -1.0, 1.0, -2.5, 0.0])),
        "charge" => list(Input::ints(&[1, -1, 1, 1, -1, 1])),
        "partner" => list(Input::ints(&[1, -1, 2, 0, 3, 0])),
        "kind" => list(Values::Text(["mu", "e", "e", "mu", "mu", "e"].map(Into::into).to_vec()).into()),
        "jets" => Some(Operand { offsets: Some([0, 2, 3, 3, 3][..].into()), items: Input::floats(&[7.0, 8.0, 9.0]) }),
        "met" => Some(Input::floats(&[20.0, 0.0, 1.0, 2.0]).into()),
        _ => None,
    }
}

/// Null is shown as NaN.
fn value(source: &str) -> String {
    let expr = Expr::parse(source).unwrap();
    assert_eq!(Expr::parse(&expr.to_string()).unwrap(), expr);
    let Operand { offsets, items } = expr.evaluate_lists(4, &column).unwrap();
    let items = items.into_floats();
    let shown = match offsets {
        Some(offsets) => format!("{:?}", offsets.windows(2).map(|pair| &items[pair[0]..pair[1]]).collect::<Vec<_>>()),
        None => format!("{items:?}"),
    };
    shown.replace(".0", "").replace(',', "")
}

#[test]
fn a_list_becomes_one_value() {
    for (source, expected) in [
        ("len(pt)", "[2 0 3 1]"),
        ("pt.size() - len(jets)", "[0 -1 3 1]"),
        ("sum(pt)", "[40 0 105 NaN]"),
        ("sum(charge)", "[0 0 1 1]"),
        ("sum(pt > 20)", "[1 0 2 NaN]"),
        ("len(pt[pt > 20])", "[1 0 2 0]"),
        ("mean(pt)", "[20 NaN 35 NaN]"),
        ("any(pt > met + 20)", "[0 0 1 NaN]"),
        ("all(abs(eta) < 2.6)", "[0 1 1 1]"),
        ("max(pt)", "[30 NaN 50 NaN]"),
        ("min(charge)", "[-1 NaN -1 1]"),
        ("argmax(pt)", "[0 NaN 1 NaN]"),
        ("eta[argmin(pt)]", "[3 NaN -1 NaN]"),
        ("pt[1]", "[10 NaN 50 NaN]"),
        ("-eta[-1]**2", "[-9 NaN -6.25 -0]"),
        ("pt[abs(eta) < 2.4][0]", "[30 NaN 5 NaN]"),
        ("sum(kind == 'mu')", "[1 0 2 0]"),
        ("kind[0] == 'mu'", "[1 NaN 0 0]"),
    ] {
        assert_eq!(value(source), expected, "{source}");
    }
}

#[test]
fn operations_apply_to_each_item() {
    for (source, expected) in [
        ("pt[abs(eta) < 2.4]", "[[30] [] [5 50] [NaN]]"),
        ("charge * (met + 1)", "[[21 -21] [] [2 2 -2] [3]]"),
        ("max(eta, 0) - len(jets)", "[[-2 1] [] [0 1 0] [0]]"),
        ("pt / max(pt) == 1", "[[1 0] [] [0 1 1] [NaN]]"),
        ("where(charge > 0, eta, met)", "[[0 20] [] [-1 1 1] [0]]"),
        ("(2 * eta)[partner]", "[[6 NaN] [] [-5 -2 NaN] [0]]"),
        ("jets[partner]", "[[8 NaN] [] [NaN NaN NaN] [NaN]]"),
    ] {
        assert_eq!(value(source), expected, "{source}");
    }
}

#[test]
fn masses_and_angles_have_their_closed_forms() {
    let first = |source: &str| Expr::parse(source).unwrap().evaluate_lists(4, &column).unwrap().items.into_floats()[0];
    // For two massless particles, m² = 2 pt1 pt2 (cosh Δη - cos Δφ).
    let pair = (2.0 * 30.0 * 10.0 * (libm::cosh(3.0) - libm::cos(2.0))).sqrt();
    for (source, expected) in [
        ("mass(pt, eta, charge, 0)", pair),
        ("mass(30, 0, 1, 0, pt[1], eta[1], -1, 0)", pair),
        ("mass(3, 0, 0, 4, 3, 0, pi, 4)", 10.0),
        ("mass(0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 3)", 6.0),
        ("delta_phi(3, -3)", 6.0 - 2.0 * PI),
        ("delta_r(1, 2 * pi + 1, -2, 3)", 13f64.sqrt()),
        ("min(delta_r(eta, 0, 2, 0))", 1.0),
    ] {
        assert!((first(source) - expected).abs() < 1e-12 * expected.abs(), "{source}: {}", first(source));
    }
    assert_eq!(value("isnull(mass(pt, eta, 0, 0))"), "[0 1 0 0]");
}

#[test]
fn lists_join_up_across_blocks() {
    let offsets: Vec<usize> = (0..=3000).map(|row| 2 * row).collect();
    let items: Vec<i64> = (0..6000).collect();
    let valid = Some(items.iter().map(|&item| item != 3000).collect());
    let operand = Operand { offsets: Some(offsets.into()), items: Input { valid, ..Input::ints(&items) } };
    let output = Expr::parse("x[x % 2 == 1] - x[0]").unwrap().evaluate_lists(3000, &|_| Some(operand.clone())).unwrap();
    assert_eq!(output.offsets.unwrap(), (0..=3000).collect::<Vec<_>>());
    let odd_ones: Vec<_> = output.items.into_floats().into_iter().enumerate().filter(|item| item.1 != 1.0).collect();
    assert_eq!(format!("{odd_ones:?}"), "[(1500, NaN)]");
}

#[test]
fn mistakes_say_what_to_do() {
    for (source, advice) in [
        ("pt > 20", "Put it in `any(…)`"),
        ("any(pt > jets)", "`pt` has 0 item(s) and `jets` has 1"),
        ("len(pt[jets > 0])", "`pt` has 0 item(s) and `jets > 0` has 1"),
        ("met[0] > 1", "`met` is not a list"),
        ("max(met) > 1", "needs a list"),
        ("pt[0.5] > 1", "neither a whole number nor a condition"),
        ("pt[met > 0] > 1", "one condition"),
        ("mass(pt, eta, 0, 0, 1) > 1", "for each particle"),
        ("DeltaR(1, 2, 3, 4) > 1", "order is not ROOT's"),
        (&format!("pt{}", "[0]".repeat(5000)), "limit of 1000"),
    ] {
        let error = Expr::parse(source).and_then(|expr| expr.test(4, &column)).unwrap_err().to_string();
        assert!(error.contains(advice), "{source}: {error}");
    }
}
