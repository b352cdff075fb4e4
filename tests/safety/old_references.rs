//! References and origin files that an earlier release stored.

use super::stored_by_the_first_release;
use crate::project::assert_has;

/// The stored reference, had that release not yet made the column `sum`.
const WITHOUT_SUM: &str = "n\n2\n";

#[test]
fn an_old_reference_passes_and_a_failure_names_the_version() {
    let project = stored_by_the_first_release();
    project.cutflow("check").expect(0);
    let said = project.cutflow("check -S low=2").expect(1).stdout;
    assert_has(&said, "params.low: 1 → 2");
    assert_has(&said, "The program's version changed: cutflow 0.1.0 stored the reference");
    assert!(!said.contains("data.csv"), "{said}");
}

#[test]
fn a_column_that_a_release_adds_is_named_and_fails_nothing() {
    let project = stored_by_the_first_release();
    project.write("total.csv", WITHOUT_SUM);
    assert_has(&project.cutflow("check").expect(0).stdout, "not compared until `check --update`: sum");
    assert_has(&project.cutflow("check -S low=2").expect(1).stdout, "1 difference from total.csv");
    project.write("total.csv", "n,sum,gone\n2,50,1\n").cutflow("check").expect(1);
}

#[test]
fn a_column_that_the_author_adds_or_that_this_release_left_out_fails() {
    let project = stored_by_the_first_release();
    project.edit("n: count()", "n: count(), top: max(y)");
    assert_has(&project.cutflow("check").expect(1).stdout, "total.values.top: added");
    project.cutflow("check --update").expect(0);
    let said = project.write("total.csv", WITHOUT_SUM).cutflow("check").expect(1).stdout;
    assert!(said.contains("2 differences") && !said.contains("version"), "{said}");
}
