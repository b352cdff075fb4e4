//! The language as users type it. Expected values are Python's.

use cutflow_expr::{Error, Expr, Input, Truth, Values};

const X: [f64; 4] = [1.0, 3.0, f64::NAN, -2.5];
const N: [i64; 4] = [3, -7, 0, 10];
const IDS: [u64; 4] = [(1 << 53) + 1, 1 << 53, u64::MAX, 0];

fn column(name: &str) -> Option<Input<'static>> {
    Some(match name {
        "x" | "odd name" => Input::floats(&X),
        "n" => Input::ints(&N),
        "id" => Values::Unsigned(IDS[..].into()).into(),
        "gap" => Input { valid: Some(vec![true, false, true, true]), ..Input::ints(&N) },
        "s" => Values::Text(["a", "b", "a\"", ""].map(Into::into).to_vec()).into(),
        _ => return None,
    })
}

fn truths(source: &str) -> String {
    let letter = |truth| match truth {
        Truth::True => 'T',
        Truth::False => 'F',
        Truth::Unknown => '?',
    };
    Expr::parse(source)
        .unwrap()
        .test(4, &|name| column(name).map(Into::into))
        .unwrap()
        .into_iter()
        .map(letter)
        .collect()
}

fn numbers(source: &str) -> String {
    format!("{:?}", Expr::parse(source).unwrap().evaluate(4, &column).unwrap().into_floats())
}

fn error(source: &str) -> String {
    Expr::parse(source).and_then(|expr| expr.evaluate(4, &column).map(drop)).unwrap_err().to_string()
}

#[test]
fn conditions_have_three_values() {
    for (source, expected) in [
        ("x > 2", "FT?F"),
        ("!(x > 2)", "TF?T"),
        ("not x > 2", "TF?T"),
        ("x != 1", "FT?T"),
        ("x > 2 || n == 0", "FTTF"),
        ("x > 2 and n != 0", "FTFF"),
        ("(x > 0) & (n > 0)", "TFFF"),
        ("0 < `odd name` <= 1", "TF?F"),
        ("n in [3, 10]", "TFFT"),
        ("gap not in (3,)", "F?TT"),
        ("n", "TTFT"),
        ("(n & 2) != 0", "TFFT"),
        ("s == 'a' or s == \"a\\\"\"", "TFTF"),
        ("isnan(x) || isnull(gap)", "FTTF"),
        ("n / 10 > 0.3", "FFFT"),
        ("id == 9007199254740993", "TFFF"),
        ("id - 1 == 2**53", "TFFF"),
        ("id % 2 == 1", "TFTF"),
    ] {
        assert_eq!(truths(source), expected, "{source}");
    }
}

#[test]
fn arithmetic_follows_python() {
    for (source, expected) in [
        ("-x**2", "[-1.0, -9.0, NaN, -6.25]"),
        ("2**3**2 + 0 * n", "[512.0, 512.0, 512.0, 512.0]"),
        ("2**-1 * n", "[1.5, -3.5, 0.0, 5.0]"),
        ("n / 2", "[1.5, -3.5, 0.0, 5.0]"),
        ("n % 4", "[3.0, 1.0, 0.0, 2.0]"),
        ("4 % n", "[1.0, -3.0, NaN, 4.0]"),
        ("x % 2", "[1.0, 1.0, NaN, 1.5]"),
        ("n - 1 - 1", "[1.0, -9.0, -2.0, 8.0]"),
        ("min(x, n, 2)", "[1.0, -7.0, NaN, -2.5]"),
        ("where(x > 0, n, 0.5)", "[3.0, -7.0, NaN, 0.5]"),
        ("ifnull(gap, -1) + (n > 0)", "[4.0, -1.0, 0.0, 11.0]"),
        ("hypot(3, 4, 12) + TMath::Abs(n)", "[16.0, 20.0, 13.0, 23.0]"),
        ("int(x)", "[1.0, 3.0, NaN, -2.0]"),
        ("log(exp(0 * x))", "[0.0, 0.0, NaN, 0.0]"),
    ] {
        assert_eq!(numbers(source), expected, "{source}");
    }
}

#[test]
fn blocks_join_up() {
    let values: Vec<i64> = (0..5000).collect();
    let valid: Vec<bool> = values.iter().map(|&value| value != 4000).collect();
    let expr = Expr::parse("2 * i").unwrap();
    let output = expr.evaluate(5000, &|_| Some(Input { valid: Some(valid.clone()), ..Input::ints(&values) })).unwrap();
    assert_eq!(output.values, Values::Int(values.iter().map(|value| 2 * value).collect()));
    assert_eq!(output.valid.as_ref(), Some(&valid));
}

#[test]
fn one_meaning_has_one_spelling_that_parses_back() {
    for (source, canonical) in [
        ("d>5e-1 and(b<1.)", "d > 0.5 && b < 1.0"),
        ("not (a or b)", "!(a || b)"),
        ("a-(b-c)", "a - (b - c)"),
        ("(a*b)+c", "a * b + c"),
        ("(-2)**x", "(-2)**x"),
        ("pow(a**b, -c)", "(a**b)**(-c)"),
        ("(a<b)==(!c)", "(a < b) == (!c)"),
        ("(f&4)!=0", "(f & 4) != 0"),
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
    for (source, advice) in [
        ("x = 1", "write `==`"),
        ("x^2", "write `**`"),
        ("hypot(x", "in quotes"),
        ("x) > 1", "in quotes"),
        ("sqr(x)", "Did you mean `sqrt`?"),
        ("atan2(x)", "takes 2"),
        ("x > 1 & n < 2", "ambiguous"),
        ("n & 2 == 0", "ambiguous"),
        ("!n > 2", "ambiguous"),
        ("x && n", "not a condition"),
        ("s > 1", "is text"),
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
    ] {
        assert!(error(source).contains(advice), "{source}: {}", error(source));
    }
    assert_eq!(error("id * 2"), Error::Overflow.to_string());
}
