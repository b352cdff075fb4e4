//! Expressions on single values. The expected ones are Python's, and `?` is null or unknown.

use cutflow_expr::{Constant, Expr};

use crate::table::{Column, Table, shown};

pub fn table() -> Table {
    Table(vec![
        Column::parse("x", "f64", "1 3 NaN -2.5"),
        Column::parse("odd name", "f32", "1 0.1 NaN -2.5"),
        Column::parse("n", "i32", "3 -7 0 10"),
        Column::parse("id", "u64", "9007199254740993 9007199254740992 18446744073709551615 0"),
        Column::parse("gap", "i64", "3 ? 0 10"),
        Column::parse("flag", "bool", "T F ? F"),
        Column::parse("s", "text", "a b a\" ?"),
    ])
}

#[test]
fn conditions_have_three_values() {
    table().assert_values(&[
        ("x > 2", "F T ? F"),
        ("!(x > 2)", "T F ? T"),
        ("not x > 2", "T F ? T"),
        ("x != 1", "F T ? T"),
        ("x > 2 || n == 0", "F T T F"),
        ("x > 2 and n != 0", "F T F F"),
        ("(x > 0) & (n > 0)", "T F F F"),
        ("0.5 < `odd name` <= 1", "T F ? F"),
        ("`odd name` == 0.1f", "F T ? F"),
        ("n in [3, 10]", "T F F T"),
        ("gap not in (3,)", "F ? T T"),
        ("!n", "F F T F"),
        ("~flag", "F T ? T"),
        ("(n & 2) != 0", "T F F T"),
        ("s == 'a' or s == \"a\\\"\"", "T F T ?"),
        ("where(n > 0, s, 'c') < 'b'", "T F F ?"),
        ("isnan(x) || isnull(gap)", "F T T F"),
        ("n / 10 > 0.3", "F F F T"),
        ("id == 9007199254740993", "T F F F"),
        ("id - 1 == 2**53", "T F F F"),
        ("id % 2 == 1", "T F T F"),
        ("(id & (1ULL << 63)) != 0", "F F T F"),
    ]);
}

#[test]
fn arithmetic_follows_python() {
    table().assert_values(&[
        ("-x**2", "-1 -9 NaN -6.25"),
        ("2**3**2 + 0 * n", "512 512 512 512"),
        ("2**-1 * n", "1.5 -3.5 0 5"),
        ("n / 2", "1.5 -3.5 0 5"),
        ("n // 2", "1 -4 0 5"),
        ("4 // n", "1 -1 ? 0"),
        ("x // 0.1", "9 29 NaN -25"),
        ("mod(n, 4)", "3 1 0 2"),
        ("mod(4, n)", "1 -3 ? 4"),
        ("x % 2", "1 1 NaN 1.5"),
        ("n << 1 + 1", "12 -28 0 40"),
        ("n >> 1 & 0b11", "1 0 0 1"),
        ("n & ~2", "1 -7 0 8"),
        ("n - 1 - 1", "1 -9 -2 8"),
        ("min(x, n, 2)", "1 -7 NaN -2.5"),
        ("where(x > 0, n, 0.5)", "3 -7 ? 0.5"),
        ("ifnull(gap, -1) + (n > 0)", "4 -1 0 11"),
        ("hypot(3, 4, 12) + TMath::Abs(n)", "16 20 13 23"),
        ("int(x)", "1 3 ? -2"),
        ("log(exp(0 * x)) + 30.f", "30 30 NaN 30"),
    ]);
}

#[test]
fn cuts_narrow_in_turn_and_definitions_may_hide_columns() {
    let parse = |source| Expr::parse(source).unwrap();
    let outputs = table().run(|compiler| {
        compiler.define("old", &parse("n"))?;
        compiler.define("n", &parse("2 * n"))?;
        compiler.define("unused", &parse("id * id * id"))?;
        compiler.cut(&parse("gap >= 0"))?;
        compiler.cut(&parse("x < n"))?;
        compiler.cut(&parse("old > 5"))
    });
    assert_eq!(
        outputs.unwrap().iter().map(|cells| shown(cells)).collect::<Vec<_>>(),
        ["T ? T T", "T F ? T", "F F F T"]
    );
}

#[test]
fn a_value_that_is_used_twice_is_computed_once() {
    // Computed at each use, this would take 2^60 additions.
    let outputs = table().run(|compiler| {
        for _ in 0..60 {
            compiler.define("x", &Expr::parse("(x + 0) + (x + 0)")?)?;
        }
        compiler.output(&Expr::parse("x / 2**60")?).map(drop)
    });
    assert_eq!(shown(&outputs.unwrap()[0]), "1 3 NaN -2.5");
}

#[test]
fn the_longest_expressions_fit_a_thread_s_stack() {
    table().assert_values(&[(&vec!["n"; 1000].join(" + "), "3000 -7000 0 10000")]);
}

#[test]
fn a_setting_may_be_a_constant_expression() {
    assert_eq!(Constant::parse("1_000 << 1"), Some(Constant::Int(2000)));
    assert_eq!(Constant::parse("00274500"), Some(Constant::Int(274_500)));
    assert_eq!(Constant::parse("1/4"), Some(Constant::Float(0.25)));
    assert_eq!(Constant::parse("1 % 0"), None);
    assert_eq!(Constant::parse("x"), None);
}

#[test]
fn one_meaning_has_one_spelling_that_parses_back() {
    for (source, canonical) in [
        ("d>5e-1 and(b<1.)", "d > 0.5 && b < 1.0"),
        ("not (a or b)", "!(a || b)"),
        ("~(a > b)", "!(a > b)"),
        ("a-(b-c)", "a - (b - c)"),
        ("(a*b)+c", "a * b + c"),
        ("(-2)**x", "(-2)**x"),
        ("pow(a**b, -c)", "(a**b)**(-c)"),
        ("(a<b)==(!c)", "(a < b) == (!c)"),
        ("(f&4)!=0", "(f & 4) != 0"),
        ("f&(1u<<n)", "f & 1 << n"),
        ("STD.x>-2.4F", "STD.x > -2.4f"),
        ("std::Round(np.round(x))", "std::round(round(x))"),
        ("`pi`+`a b`+`c`+pi", "`pi` + `a b` + c + pi"),
        ("x not in ['a\"']", "!(x in [\"a\\\"\"])"),
    ] {
        let expr = Expr::parse(source).unwrap();
        assert_eq!(expr.to_string(), canonical);
        assert_eq!(Expr::parse(canonical).unwrap(), expr);
    }
}

#[test]
fn mistakes_say_what_to_do() {
    table().assert_refusals(&[
        ("x = 1", "write `==`"),
        ("x^2", "write `**`"),
        ("hypot(x", "in quotes"),
        ("x) > 1", "in quotes"),
        ("sqr(x)", "Did you mean `sqrt`?"),
        ("atan2(x)", "takes 2"),
        ("x && n", "not a condition"),
        ("s > 1", "is text"),
        ("x << 1", "`x` is a float"),
        ("x > 2GeV", "not a number"),
        ("x > 2 GeV", "take no unit"),
        ("x > 0,5", "with a point"),
        ("x > 1 AND n", "as `and`"),
        ("NOT n", "as `not`"),
        ("x ≥ 1", "write `>=`"),
        ("hyp(x, x)", "Did you mean `hypot`?"),
        ("x >", "should follow"),
        (&"(".repeat(500), "limit of 100"),
        (&"x + ".repeat(5000), "limit of 1000"),
        ("id**3 > 0", "in `id**3`, an integer is too large"),
    ]);
    assert!(matches!(table().evaluate("id * 2"), Err(cutflow_expr::Error::Overflow(_))));
}
