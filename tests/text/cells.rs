//! The value and type that each spelling of a cell gets.

use cutflow_table::PART_ROWS;

use super::{Parsed, text};
use crate::project::assert_has;

#[test]
fn an_integer_is_never_rounded() {
    assert_eq!(Parsed::of("id\n9007199254740993\nnan\n").column("id"), "i64: 9007199254740993|null");
    assert_eq!(Parsed::of("id\nNaN\n18446744073709551615\n").column("id"), "u64: null|18446744073709551615");
    for other in ["-1", "0.5", "123456789012345678901234567890123456789012"] {
        let mixed = Parsed::of(&format!("id\n18446744073709551615\n{other}\n"));
        assert_eq!(mixed.column("id"), format!("text: 18446744073709551615|{other}"));
        assert_has(&mixed.warnings, "line 2 has `18446744073709551615`, which a float would round");
    }
    assert_eq!(Parsed::of("x\n10000000000000000000000\n1e300\n").column("x"), "f64: 1e22|1e300");

    let late = Parsed::of(&format!("id\n9007199254740993\n{}nan\n", "123456\n".repeat(2 * PART_ROWS)));
    assert!(late.column("id").starts_with("i64: 9007199254740993|123456"));
}

#[test]
fn quoted_text_stays_as_it_is() {
    let quoted = Parsed::of(
        "n,t\n1,\"a\rb\"\n2,\"c\r\nd\"\n3,\"e\n#N/A f\"\n4,\"  padded \"\n5,\"\"\n6,\n7, \"x, \"\"y\"\"\" \n",
    );
    assert_eq!(quoted.column("t"), "text: a\rb|c\r\nd|e\n#N/A f|  padded ||null|x, \"y\"");
    let labels = Parsed::of("\"sample\",\"n\"\n\"007\",1\n\"NA\",2\n");
    assert_eq!(labels.column("sample"), "text: 007|NA");
    assert_has(&labels.warnings, "line 2 has `007` in quotes");
}

#[test]
fn a_quote_inside_a_cell_is_a_character() {
    assert_eq!(Parsed::of("part,n\n5\" pipe,1\n\"a,b\",2\n3\" pipe,3\n").column("part"), "text: 5\" pipe|a,b|3\" pipe");
}

#[test]
fn hexadecimal_flags_are_integers() {
    assert_eq!(Parsed::of("n;flags\n1;0x4080\n2;0XfF\n3;7\n").column("flags"), "i64: 16512|255|7");
    assert_eq!(Parsed::of("flags\n0xffffffffffffffff\n").column("flags"), "u64: 18446744073709551615");
}

#[test]
fn what_may_be_thousands_is_refused_until_the_decimal_mark_is_given() {
    for (content, decimal) in [
        ("run;events\n1;987\n2;12.500\n", "comma"),
        ("run;events\n1;987\n2;12,500\n", "point"),
        ("run,events\n1,987\n2,\"12,500\"\n", "point"),
    ] {
        assert_has(&text("", content).refusal(""), "on line 3 may be a fraction or thousands");
        assert_eq!(text(&format!("decimal: {decimal}"), content).csv("data"), "run,events\n1,987\n2,12500\n");
    }
    let all_quoted = "run,events\n1,\"9,870\"\n2,\"1,234,567.5\"\n";
    assert_has(&Parsed::of(all_quoted).warnings, "say which is the `decimal` mark");
    assert_eq!(text("decimal: point", all_quoted).csv("data"), "run,events\n1,9870.0\n2,1234567.5\n");
    assert_eq!(Parsed::of("a;b\n1 234,5;1\n").column("a"), "f64: 1234.5");
    assert_eq!(Parsed::of("a;b\n1,234;0,5\n").column("a"), "f64: 1.234");
}

#[test]
fn a_given_type_holds_or_names_the_cell() {
    let content = "sample,n,x\n007,\"1\",2\n8,\"2\",3\n";
    let types = "types: {sample: text, n: integer, x: float}";
    assert_eq!(text(types, content).csv("data"), "sample,n,x\n\"007\",1,2.0\n\"8\",2,3.0\n");
    assert_has(&text(types, format!("{content}9,0.5,1\n")).refusal(""), "column `n` has `0.5` on line 4");
    assert_has(&text("types: {sampel: text}", content).refusal(""), "Did you mean `sample`?");
}
