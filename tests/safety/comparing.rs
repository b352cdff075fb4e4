//! `diff` and `--moved` never call different tables equal.

use crate::engine::with_csv;
use crate::project::{Project, assert_has};

fn table(rows: usize, with: &str) -> Project {
    let csv: String = (1..=rows).map(|x| format!("{x}\n")).collect();
    with_csv(&format!("x\n{csv}"), &format!("  s: {{uses: select, in: data, with: {with}}}\nparams: {{p: 1, t: a}}"))
}

#[test]
fn any_difference_is_shown_in_short_tables_and_in_long_ones() {
    let padding: String = (0..30).map(|column| format!("c{column}: x + {column}, ")).collect();
    for (with, assignment, column) in [
        ("{define: {y: '((x % 2) - 0.5) * $params.p'}}", "p=2", "y"),
        ("{define: {y: 'where(x == 3, $params.t, \"b\")'}}", "t=c", "y"),
        (&format!("{{define: {{{padding} last: x * $params.p}}}}"), "p=2", "last"),
        ("{define: {y: 9007199254740992 + $params.p}}", "p=0", "y"),
        ("{define: {y: x}, units: {y: $params.t}}", "t=GeV", "in GeV"),
        ("{define: {y: 2 * x}, sort: [x * $params.p]}", "p=-1", "row 1"),
    ] {
        for rows in [4, 300] {
            let project = table(rows, with);
            let said = project.cutflow(&format!("diff -S {assignment}")).expect(0).stdout;
            assert_has(said.split_once("\ns").expect(&said).1, column);
            project.run("");
            assert_has(&project.cutflow(&format!("run --moved -S {assignment}")).expect(0).stdout, column);
        }
    }
}

#[test]
fn equal_tables_that_are_made_in_two_ways_are_equal() {
    let project = table(300, "{cuts: [x > -$params.p], define: {y: 'where($params.p > 1, sqrt(-x), sqrt(-2 * x))'}}");
    assert_has(&project.cutflow("diff -S p=2").expect(0).stdout, "No table differs");
}

#[test]
fn a_table_that_only_one_side_has_is_a_difference() {
    let project = table(4, "{}, foreach: {i: $params.p}");
    let said = project.cutflow("diff -S p=2").expect(0).stdout;
    assert!(said.contains("the whole table") && !said.contains("No table differs"), "{said}");
}
