//! Expressions on lists, against closed forms and values that can be read off the table.

use std::f64::consts::PI;

use crate::table::{Cell, Column, Table};

pub fn table() -> Table {
    Table(vec![
        Column::parse("pt", "f32", "[30 10] [] [5 50 50] [NaN]"),
        Column::parse("eta", "f64", "[0 3] [] [-1 1 -2.5] [0]"),
        Column::parse("charge", "i32", "[1 -1] [] [1 1 -1] [1]"),
        Column::parse("partner", "i64", "[1 -1] [] [2 0 3] [0]"),
        Column::parse("kind", "text", "[mu e] [] [e mu mu] [e]"),
        Column::parse("jets", "f64", "[7 8] [9] [] []"),
        Column::parse("met", "f64", "20 0 1 2"),
    ])
}

#[test]
fn a_list_becomes_one_value() {
    table().assert_values(&[
        ("len(pt)", "2 0 3 1"),
        ("pt.size() - len(jets)", "0 -1 3 1"),
        ("sum(pt)", "40 0 105 NaN"),
        ("sum(charge)", "0 0 1 1"),
        ("ROOT::VecOps::Sum(pt > 20)", "1 0 2 ?"),
        ("len(pt[pt > 20])", "1 0 2 0"),
        ("mean(pt)", "20 ? 35 NaN"),
        ("any(pt > met + 20)", "F F T ?"),
        ("all(abs(eta) < 2.6)", "F T T T"),
        ("max(pt)", "30 ? 50 NaN"),
        ("min(charge)", "-1 ? -1 1"),
        ("argmax(pt)", "0 ? 1 ?"),
        ("eta[argmin(pt)]", "3 ? -1 ?"),
        ("pt[1]", "10 ? 50 ?"),
        ("-eta[-1]**2", "-9 ? -6.25 -0"),
        ("pt[abs(eta) < 2.4][0]", "30 ? 5 NaN"),
        ("sum(kind == 'mu')", "1 0 2 0"),
        ("kind[0] == 'mu'", "T ? F F"),
    ]);
}

#[test]
fn operations_apply_to_each_item() {
    table().assert_values(&[
        ("pt[abs(eta) < 2.4]", "[30] [] [5 50] [NaN]"),
        ("charge * (met + 1)", "[21 -21] [] [2 2 -2] [3]"),
        ("max(eta, 0) - len(jets)", "[-2 1] [] [0 1 0] [0]"),
        ("pt / max(pt) == 1", "[T F] [] [F T T] [?]"),
        ("where(charge > 0, eta, met)", "[0 20] [] [-1 1 1] [0]"),
        ("take(2 * eta, partner)", "[6 ?] [] [-5 -2 ?] [0]"),
        ("take(jets, partner)", "[8 ?] [] [? ? ?] [?]"),
    ]);
}

#[test]
fn masses_and_angles_have_their_closed_forms() {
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
        let Cell::Float(found) = table().evaluate(source).unwrap()[0] else { panic!("{source} is no float") };
        assert!((found - expected).abs() < 1e-12 * expected.abs(), "{source}: {found}");
    }
    table().assert_values(&[("isnull(mass(pt, eta, 0, 0))", "F T F F")]);
}

#[test]
fn mistakes_say_what_to_do() {
    table().assert_refusals(&[
        ("pt > 20", "Put it in `any(…)`"),
        ("any(pt > jets)", "`pt` has 0 item(s) and `jets` has 1"),
        ("len(pt[jets > 0])", "`pt` has 0 item(s) and `jets` has 1"),
        ("any(pt[pt > 20] > eta)", "`pt[pt > 20]` has 1 item(s) and `eta` has 2"),
        ("met[0] > 1", "`met` is not a list"),
        ("max(met) > 1", "needs a list"),
        ("pt[0.5] > 1", "neither an integer nor a condition"),
        ("pt[met > 0] > 1", "one condition"),
        ("mass(pt, eta, 0, 0, 1) > 1", "for each particle"),
        ("DeltaR(1, 2, 3, 4) > 1", "order is not ROOT's"),
        (&format!("pt{}", "[0]".repeat(5000)), "limit of 1000"),
    ]);
}
