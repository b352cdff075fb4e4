//! Where ROOT and Python differ, an expression has its author's meaning or is refused with both spellings.

use cutflow_expr::{Error, Expr};

use crate::table::shown;
use crate::{lists, values};

#[test]
fn a_quotient_of_integers_is_refused_where_it_may_be_meant_as_an_integer() {
    values::table().assert_refusals(&[
        ("abs(n)/100 % 10 == 5", "`int(abs(n) / 100)` for ROOT's, `abs(n) // 100` to round down"),
        ("n / 2 == 1", "`float(n) / 2` for the fraction"),
        ("abs(n / 2) != 1", "divides integers"),
        ("n - n / 10 * 10 in [1, 3]", "divides integers"),
        ("(n / 2) & 1", "divides integers"),
    ]);
    values::table().assert_values(&[
        ("int(n / 2) == -3", "F T F F"),
        ("float(n) / 2 == 1.5", "T F F F"),
        ("0.5 * n / 2 == 2.5", "F F F T"),
    ]);
    let defined = values::table().run(|compiler| {
        compiler.define("half", &Expr::parse("n / 2")?)?;
        compiler.cut(&Expr::parse("half == 1")?)
    });
    assert!(matches!(defined, Err(Error::Ambiguous(_))));
}

#[test]
fn a_remainder_is_refused_only_if_the_sign_changes_the_result() {
    values::table().assert_refusals(&[
        ("n % 4 == 1", "`n % 4` is -3 in ROOT and 1 in Python. Write `fmod(n, 4)` for ROOT's or `mod(n, 4)` for"),
        ("4 % n > 0", "is 4 in ROOT and -3 in Python"),
    ]);
    values::table().assert_values(&[
        ("fmod(n, 4)", "3 -3 0 2"),
        ("abs(n) % 4", "3 3 0 2"),
        ("n % 2 == 0", "F F T T"),
        ("n > 0 && n % 2 == 1", "T F F F"),
    ]);
    let guarded = values::table().run(|compiler| {
        compiler.cut(&Expr::parse("n > 0")?)?;
        compiler.cut(&Expr::parse("n % 2 == 1")?)
    });
    assert_eq!(shown(&guarded.unwrap()[1]), "T F F F");
}

#[test]
fn each_language_rounds_halves_in_its_own_way() {
    values::table().assert_values(&[("std::round(x - 0.5 * n)", "-1 7 NaN -8"), ("round(x - 0.5 * n)", "-0 6 NaN -8")]);
}

#[test]
fn an_axis_of_numpy_is_not_taken_for_a_second_value() {
    values::table().assert_refusals(&[
        ("np.max(n, 1)", "is an axis"),
        ("numpy.max(n, 1)", "is an axis"),
        ("numpy.min(n, 1)", "is an axis"),
    ]);
    values::table().assert_values(&[("numpy.maximum(n, 1)", "3 1 1 10")]);
}

#[test]
fn slips_that_would_keep_other_rows_are_refused() {
    values::table().assert_refusals(&[
        ("abs(n) == 11 or 13", "write `abs(n) in [11, 13]`"),
        ("x > 0 and n == -1 or 1", "write `n in [-1, 1]`"),
        ("n != 0 && 1", "write `n not in [0, 1]`"),
        ("n == (11 or 13)", "`11` is not compared"),
        ("(n or gap) > 2", "Compare each of them"),
        ("abs(x < 2.4)", "`abs` is given the condition `x < 2.4`"),
        ("max(x, n > 2)", "`max` is given the condition"),
        ("pow(x, 2 > 1)", "`pow` is given the condition"),
        ("0 < x > 2", "`0 < x && x > 2`"),
        ("x > 0 == n > 0", "`(x > 0) == (…)`"),
        ("x != n != 2", "ambiguous"),
        ("x > 1 & n < 2", "ambiguous"),
        ("n & 2 == 0", "ambiguous"),
        ("!n > 2", "ambiguous"),
        ("~n", "Write `!n`"),
        ("n == 010", "octal"),
        ("DeltaPhi(x, n) > 1", "`delta_phi(b, a)`"),
    ]);
    values::table().assert_values(&[
        ("(1) && n == 3 && (1)", "T F F F"),
        ("(x > 0) == (n > 0)", "T F ? F"),
        ("(n || gap) == 0", "F F T F"),
    ]);
}

#[test]
fn integers_in_brackets_are_a_mask_only_by_their_form() {
    lists::table().assert_values(&[
        ("pt[partner & 2]", "[10] [] [5 50] []"),
        ("pt[(partner >> 1) & 1]", "[10] [] [5 50] []"),
        ("pt[(pt > 20) * (abs(eta) < 2.4)]", "[30] [] [50] []"),
    ]);
    lists::table().assert_refusals(&[
        ("any(pt[partner] > 0)", "Write `pt[partner != 0]` or `take(pt, partner)`"),
        ("any(pt[partner * (pt > 20)] > 0)", "for a mask and Python for positions"),
        ("take(pt, 2) > 0", "needs a list of positions"),
        ("len(pt > 20) > 1", "is given the condition"),
    ]);
}

#[test]
fn in_a_comparison_the_extremes_of_no_items_lie_beyond_everything() {
    lists::table().assert_values(&[
        ("max(pt) < 40", "T T F ?"),
        ("!(max(pt) > 40)", "T T F ?"),
        ("min(charge) > 0", "F T F T"),
        ("max(charge) == 1", "T F T T"),
        ("max(pt) / 1000 - 0.04 < 0", "T T F ?"),
        ("-max(pt) > -40", "T T F ?"),
        ("sqrt(max(pt)) < 6", "T T F ?"),
        ("max(max(pt), max(jets)) < 8.5", "F F F ?"),
        ("max(max(pt), max(jets)) < 60", "T T T ?"),
        ("max(pt)**2 > 100", "T ? T ?"),
        ("ifnull(max(pt), 99) < 40", "T F F ?"),
    ]);
    let defined = lists::table().run(|compiler| {
        compiler.define("hardest", &Expr::parse("max(pt)")?)?;
        compiler.cut(&Expr::parse("hardest < 40")?)
    });
    assert_eq!(shown(&defined.unwrap()[0]), "T T F ?");
}
