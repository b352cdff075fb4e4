//! `select` gives a row for each item of a collection.

use cutflow_table::Column;

use super::*;
use crate::project::assert_has;

/// Two parts, whose items make more.
const EVENTS: usize = 100_000;

/// Event `n` has `n % 5` jets, of `pt` 10, 20 and so on.
fn with_jets(stages: &str) -> Project {
    let project = Project::new(&format!("stages:\n  data: {{uses: read, with: {{path: a.arrow}}}}\n{stages}\n"));
    let mut offsets = vec![0];
    let mut pt = Vec::new();
    for event in 0..EVENTS {
        pt.extend((1..=event % 5).map(|jet| 10.0 * jet as f64));
        offsets.push(pt.len());
    }
    let jets = Column::from_lists(&offsets, pt);
    let frame = Frame::new(EVENTS).with("event", Vec::from_iter(0..EVENTS as i64));
    project.write_table("a.arrow", &frame.with("Jet_pt", jets.clone()).with("Jet_unused", jets));
    project
}

#[test]
fn items_come_with_their_event_s_columns_and_only_those_that_are_read_are_decoded() {
    let project = with_jets(
        "  jets: {uses: select, in: data, with: {define: {ht: sum(Jet.pt)}, cuts: [len(Jet) > 1], explode: Jet}}
  total: {uses: aggregate, in: jets, with: {values: {n: count(), pt: sum(Jet_pt), ht: sum(ht), item: sum(item)}}}
publish: {total.csv: total}",
    );
    assert!(!project.traced("run").spans("decode").contains("Jet_unused"));
    // Each five events have 2 + 3 + 4 such jets.
    assert_eq!(project.csv("total"), "n,pt,ht,item\n180000,3800000.0,12800000.0,200000\n");
}

#[test]
fn combinations_are_exploded_after_the_sort_and_the_limit() {
    let project = with_jets(
        "  pairs:
    uses: select
    in: data
    with: {define: {p: 'combinations(Jet, 2)'}, sort: [-event], limit: 3, explode: p, keep: [event, item, p], drop: ['*.unused']}
  hard: {uses: select, in: pairs, with: {cuts: [p.a.pt > 10]}}
publish: {hard.csv: hard}",
    );
    let rows = "99999,3,20.0,30.0\n99999,4,20.0,40.0\n99999,5,30.0,40.0\n99998,2,20.0,30.0\n";
    assert_eq!(project.csv("hard"), format!("event,item,p.a.pt,p.b.pt\n{rows}"));
}

#[test]
fn lists_of_other_lengths_and_unknown_names_are_refused() {
    let project = with_jets(
        "  jets: {uses: select, in: data, with: {define: {hard: 'Jet[Jet.pt > 10]'}, explode: [Jet, hard]}}
publish: {jets.csv: jets}",
    );
    assert_has(&project.refusal(""), "`hard.pt` cannot be exploded with the first list");
    assert_has(&project.edit("[Jet, hard]", "Jets").refusal(""), "Did you mean `Jet`?");
}

#[test]
fn a_record_works_in_later_stages_but_for_without() {
    let project = with_jets(
        "  first: {uses: select, in: data, with: {define: {hard: 'Jet[Jet.pt > 10]', r: random_uniform(1)}, drop: [event]}}
  second: {uses: select, in: first, with: {define: {last: 'hard[-1]', same: r == random_uniform(1)}}}
  total: {uses: aggregate, in: second, with: {values: {pt: max(last.pt), same: count(same)}}}
publish: {total.csv: total}",
    );
    assert_eq!(project.csv("total"), "pt,same\n40.0,100000\n");
    assert_has(&project.edit("hard[-1]", "without(Jet, hard)").refusal(""), "in the `select` that defines both");
}
