//! Cuts and the cut flow.

use super::*;
use crate::project::assert_has;

fn select(csv: &str, with: &str) -> Project {
    with_csv(csv, &format!("  cut: {{uses: select, in: data, with: {with}}}"))
}

#[test]
fn nan_and_null_fail_a_cut_and_its_negation_and_are_counted() {
    for (cut, kept) in [("x > 2", "3.0,a"), ("'!(x > 2)'", "1.0,b")] {
        let project = select("x,s\n3,a\n1,b\nnan,c\n,d\n", &format!("{{cuts: {{high: {cut}}}}}"));
        assert_eq!(project.csv("cut"), format!("x,s\n{kept}\n"));
        assert_eq!(project.table("cut.cutflow").floats("unknown").unwrap()[..], [0.0, 2.0]);
    }
}

#[test]
fn a_weight_of_two_counts_as_two_rows_with_the_error_of_one() {
    let flow = |csv| select(csv, "{cuts: [x > 0], weight: w}").table("cut.cutflow");
    let (heavy, split) = (flow("x,w\n1,2\n0,3\n1,-1\n"), flow("x,w\n1,1\n1,1\n0,3\n1,-1\n"));
    for flow in [&heavy, &split] {
        assert_eq!(flow.floats("efficiency").unwrap()[1], 0.25);
    }
    assert_eq!(heavy.floats("weighted_error").unwrap()[1], 5f64.sqrt());
    assert_eq!(split.floats("weighted_error").unwrap()[1], 3f64.sqrt());
    // sqrt(0.75² · 5 + 0.25² · 9) / 4
    assert_eq!(heavy.floats("efficiency_error").unwrap()[1], 3.375f64.sqrt() / 4.0);
}

#[test]
fn no_rows_give_an_empty_table_with_its_columns_and_a_warning() {
    let project = select("x\n1\n", "{define: {y: 2 * x}, cuts: {strict: x > 5}}");
    project.edit("  cut:", "  next: {uses: select, in: cut, with: {define: {z: y}, sort: z}}\n  cut:");
    assert_eq!(project.csv("next"), "x,y,z\n");
    assert_has(&project.cutflow("run").expect(0).stderr, "warning: cut: no rows pass the cut `strict`");
}

#[test]
fn steps_come_in_their_stated_order() {
    let project = select(
        "a1,a2,b\n1,5,x\n2,7,y\n3,6,z\n4,9,w\n",
        "{define: {a1: 10 * a1, c: a1 + 1}, cuts: c < 40, sort: -a2, limit: 2, keep: [b, 'a*'], drop: a2}",
    );
    assert_eq!(project.csv("cut"), "b,a1\ny,20\nz,30\n");
}

#[test]
fn stacking_goes_by_name_and_widens_numbers() {
    let project = with_csv(
        "x,y\n1,2\n",
        "  more: {uses: read, with: {path: more.csv}}\n  both: {uses: select, in: [data, more]}",
    );
    assert_eq!(project.write("more.csv", "y,x\n0.5,3\n").csv("both"), "x,y\n1,2.0\n3,0.5\n");
    assert_has(&project.write("more.csv", "Y,x\n0.5,3\n").refusal(""), "`data` has a column that `more` lacks");
    project.write("data.csv", "x,y\n9007199254740993,2\n").write("more.csv", "x,y\n0.5,3\n");
    assert_has(&project.cutflow("show both").expect(2).stderr, "do not fit f64");
}

#[test]
fn a_cut_that_all_or_none_pass_has_wilson_s_error() {
    let flow = select(&format!("x\n{}", "1\n".repeat(10)), "{cuts: [x > 0, x > 1]}").table("cut.cutflow");
    // ROOT's TEfficiency::Wilson(10, 10, 0.6827) has the lower end 0.9091.
    for error in &flow.floats("efficiency_error").unwrap()[1..] {
        assert!((error - 0.0909).abs() < 1e-4, "{error}");
    }
}

#[test]
fn weighted_sums_do_not_depend_on_the_division_into_files() {
    let project = select("w\n0.1\n0.2\n0.3\n", "{weight: w, cuts: [w > 0]}");
    let in_one_file = project.csv("cut.cutflow");
    project.write("data.csv", "w\n0.1\n").write("more.csv", "w\n0.2\n0.3\n").edit("data.csv", "[data.csv, more.csv]");
    assert_eq!(project.csv("cut.cutflow"), in_one_file);
    assert_eq!(project.table("cut.cutflow").floats("weighted").unwrap()[..], [0.6, 0.6]);
}

#[test]
fn best_compares_integers_exactly_and_skips_rows_that_are_cut_or_unknown() {
    let rows = "event,t\n1,1700000000000000001\n1,1700000000000000100\n1,1700000000000000200\n2,\n2,-5\n2,-5\n3,\n";
    let project = select(rows, "{cuts: ['ifnull(t, 0) != 1700000000000000200'], best: {highest: t}}");
    assert_eq!(project.csv("cut"), "event,t\n1,1700000000000000100\n2,-5\n");
    assert_eq!(project.table("cut.cutflow").floats("unknown").unwrap()[..], [0.0, 0.0, 2.0]);
}

#[test]
fn what_is_ambiguous_through_a_definition_is_refused_before_any_work() {
    let refusal = select("pdg\n511\n", "{define: {quark: pdg / 100}, cuts: {bottom: quark == 5}}").refusal("");
    assert_has(&refusal, "`pdg // 100`");
    assert_has(&refusal, "bottom");
}

#[test]
fn texts_are_compared_whether_short_or_long() {
    let rows = "s\nmu\nmuon\nHLT_Mu17_TrkIsoVVL_v1\nHLT_Mu17_TrkIsoVVL_v2\n";
    let project = select(rows, "{cuts: ['s in [\"mu\", \"HLT_Mu17_TrkIsoVVL_v2\"]']}");
    assert_eq!(project.csv("cut"), "s\nmu\nHLT_Mu17_TrkIsoVVL_v2\n");
}

#[test]
fn a_cut_named_0_is_not_taken_for_the_first_of_a_list() {
    let project = select("x\n1\n2\n", "{cuts: [x > 1]}");
    assert_has(&project.csv("cut.cutflow"), "\nx > 1,1,");
    assert_has(&project.edit("[x > 1]", "{0: x > 1}").csv("cut.cutflow"), "\n\"0\",1,");
}

#[test]
fn a_small_limit_by_parts_gives_the_first_rows_of_a_whole_sort() {
    let mut csv = String::from("n,key\n");
    for n in 0..150_000 {
        csv += &format!("{n},{}\n", n * 7919 % 50_000);
    }
    let with = "{define: {rest: n // 2}, cuts: [key < 49999], weight: n, sort: -key, limit: 4}";
    let project = select(&csv, with);
    let mut expected: Vec<i64> = (0..150_000).filter(|n| n * 7919 % 50_000 < 49_999).collect();
    expected.sort_by_key(|n| -(n * 7919 % 50_000));
    for limit in [4, 10_000] {
        let table = project.edit("limit: 4", &format!("limit: {limit}")).table("cut");
        let first = &expected[..limit];
        assert!(table.numbers::<i64>("n").unwrap()[..] == *first);
        assert!(table.numbers::<i64>("rest").unwrap().iter().copied().eq(first.iter().map(|n| n / 2)));
        assert_eq!(project.table("cut.cutflow").floats("weighted").unwrap()[2], first.iter().sum::<i64>() as f64);
    }
}
