//! Inputs that expressions call. tests/peers holds the corrections' values against correctionlib.

use cutflow_table::Frame;

use crate::project::{Project, assert_has};

const CORRECTIONS: &str = r#"{"schema_version": 2, "corrections": [{
  "name": "id", "version": 1, "output": {"name": "sf", "type": "real"},
  "inputs": [{"name": "syst", "type": "string"}, {"name": "flavour", "type": "int"}, {"name": "pt", "type": "real"}],
  "data": {"nodetype": "category", "input": "syst", "content": [
    {"key": "nominal", "value": {"nodetype": "binning", "input": "pt", "edges": [10, 20, Infinity],
                                 "content": [0.5, 2], "flow": "error"}},
    {"key": "up", "value": {"nodetype": "category", "input": "flavour", "content": [{"key": 5, "value": 3}]}}]}}]}"#;

/// `map` has 1 and 4 rows in its bins from 0 to 10 and on to 20.
fn with_stage(stage: &str) -> Project {
    let project = Project::new(&format!(
        "stages:
  rows: {{uses: read, with: {{path: rows.csv}}}}
  sf: {{uses: read, with: {{path: sf.json, correction: id}}}}
  filled: {{uses: read, with: {{path: filled.csv}}}}
  map: {{uses: histogram, in: filled, with: {{column: x, edges: [0, 10, 20]}}}}
  maps: {{uses: histogram, in: filled, with: {{column: x, edges: [0, 10, 20], by: side}}}}
  out: {stage}
"
    ));
    project.write("rows.csv", "pt,flavour,side\n5,5,left\n15,5,right\n25,4,middle\nnan,5,left\n");
    project.write("filled.csv", "x,side\n5,left\n15,left\n15,right\n15,right\n15,right\n");
    project.write("sf.json", CORRECTIONS);
    project
}

fn defining(input: &str, expression: &str) -> Project {
    with_stage(&format!(
        "{{uses: select, in: {{table: rows, f: {input}}}, with: {{define: {{w: '{expression}'}}, keep: w}}}}"
    ))
}

#[track_caller]
fn values(project: &Project) -> String {
    format!("{:?}", project.table("out").floats("w").unwrap())
}

#[test]
fn a_histogram_takes_its_edge_bins_and_counts_them() {
    let project = defining("map", "f(pt)");
    assert_has(&project.cutflow("run").expect(0).stderr, "`f` was called past its edges in 1 of 3 calls");
    assert_eq!(values(&project), "[1.0, 4.0, 4.0, NaN]");
    assert_eq!(values(&defining("map", "f.error(pt)")), "[1.0, 2.0, 2.0, NaN]");
    assert_eq!(values(&defining("map", "f.outside(pt) + 0.0")), "[0.0, 0.0, 1.0, NaN]");
    assert_eq!(values(&defining("map", "f(12) + flavour")), "[9.0, 9.0, 8.0, 9.0]");
}

#[test]
fn a_histograms_categories_are_its_first_arguments() {
    let project = defining("maps", "f(side, pt)");
    assert_has(&project.cutflow("run").expect(0).stderr, "In one, it has no histogram for `middle`");
    assert_eq!(values(&project), "[1.0, 3.0, NaN, NaN]");
}

#[test]
fn a_function_takes_no_settings_for_tables() {
    let project = Project::new("stages:\n  sf: {uses: read, with: {path: sf.json, correction: id, columns: [pt]}}");
    project.write("sf.json", CORRECTIONS);
    assert_has(&project.refusal(""), "`columns` does not go with `correction`");
}

#[test]
fn where_a_correction_has_no_value_it_gives_null_and_says_why() {
    let project = defining("sf", r#"f("nominal", flavour, pt)"#);
    let said = project.cutflow("run").expect(0).stderr;
    assert_has(&said, "`f` has no value in 1 of 3 calls, which gave null. In one, `pt` is 5, and the bins run from 10");
    assert_eq!(values(&project), "[NaN, 0.5, 2.0, NaN]");
}

#[test]
fn any_kind_can_call_and_a_null_weight_is_explained() {
    let histogram = |input: &str, weight: &str| {
        with_stage(&format!(
            "{{uses: histogram, in: {{table: rows, f: {input}}}, \
               with: {{column: pt, edges: [0, 100], cuts: pt > 0, weight: '{weight}'}}}}"
        ))
    };
    assert_eq!(*histogram("map", "f(pt)").table("out").floats("count").unwrap(), [9.0]);
    let said = histogram("sf", r#"f("nominal", flavour, pt)"#).cutflow("run").expect(2).stderr;
    assert_has(&said, "In one, `pt` is 5");
}

#[test]
fn a_wrong_call_is_a_mistake_at_its_line() {
    for (input, call, message) in [
        ("sf", "f(pt)", "`f(syst: text, flavour: integer, pt)` takes 3 argument(s), not 1"),
        ("sf", r#"f("nominl", 5, pt)"#, "there is no `syst` `nominl`. Did you mean `nominal`?"),
        ("sf", r#"f("up", 3, pt)"#, "there is no `flavour` `3`"),
        ("sf", r#"f("up", pt, flavour)"#, "`flavour` takes an integer, and `pt` is a float"),
        ("sf", "f(flavour, flavour, pt)", "`syst` takes text in quotes"),
        ("sf", r#"f.error("up", 5, pt)"#, "only a histogram has `.error`"),
        ("map", "f(side)", "`x` takes a number, and `side` is text"),
        ("map", "f.eror(pt)", "Did you mean `f.error`?"),
        ("filled", "f(pt)", "input `f` is a table. Only these can be called"),
        ("[map, map]", "f(pt)", "a stack of instances cannot be called"),
        ("map", "pt", "there is no input `f`"),
    ] {
        let said = defining(input, call).refusal("");
        assert_has(&said, message);
        assert_has(&said, "pipeline.yaml:7");
    }
}

#[test]
fn a_faulty_file_is_refused_with_its_cause() {
    for (from, to, message) in [
        (r#""name": "id""#, r#""name": "idd""#, "there is no correction `id`. Did you mean `idd`?"),
        (r#""schema_version": 2"#, r#""schema_version": 1"#, "schema version 1"),
        ("[0.5, 2]", "[0.5]", "under \"nominal\": in a binning: it has 2 bins, and content for 1"),
        ("[10, 20,", "[20, 10,", "its edges do not rise"),
        (r#""key": 5"#, r#""key": "b""#, "is not of the type of `flavour`"),
        ("]}}]}}]}", "", "it is not a correctionlib file"),
        (
            r#""value": 3"#,
            r#""value": {"nodetype": "formula", "parser": "TFormula", "expression": "x+", "variables": ["pt"]}"#,
            "in `x+`: a value is missing",
        ),
    ] {
        let project = defining("sf", r#"f("up", 5, pt)"#);
        project.write("sf.json", CORRECTIONS.replace(from, to));
        assert_has(&project.refusal(""), message);
    }
}

#[test]
fn a_change_in_what_is_called_changes_the_result() {
    let project = defining("sf", r#"f("up", 5, pt)"#);
    assert_eq!(values(&project), "[3.0, 3.0, 3.0, NaN]");
    project.write("sf.json", CORRECTIONS.replace(r#""value": 3"#, r#""value": 7"#));
    assert_eq!(values(&project), "[7.0, 7.0, 7.0, NaN]");
    assert_has(&project.cutflow("show pipeline.yaml sf").expect(0).stdout, "syst: nominal, up");

    let project = defining("map", "f(pt)");
    project.run("");
    project.write("filled.csv", "x,side\n5,left\n5,left\n15,left\n");
    assert_eq!(values(&project), "[2.0, 1.0, 1.0, NaN]");
}

#[test]
fn calls_give_the_same_bits_and_are_counted_over_all_parts() {
    let project = defining("map", "f(pt) * f.error(pt)");
    project.edit("rows.csv", "rows.parquet").edit("stages:", "publish: {out.parquet: out}\nstages:");
    project.write_table(
        "rows.parquet",
        &Frame::new(150_000).with("pt", Vec::from_iter((0..150_000).map(|row| f64::from(row % 30) + 0.5))),
    );
    assert_has(&project.cutflow("run").expect(0).stderr, "past its edges in 100000 of 300000 calls");
    project.assert_same_bits("");
}

#[test]
fn other_kinds_call_on_their_inputs_rows() {
    let with = |kind: &str, settings: &str| {
        with_stage(&format!("{{uses: {kind}, in: {{table: filled, f: map}}, with: {{{settings}}}}}"))
    };
    let summed = with("aggregate", "define: {v: f(x)}, by: ['f(x) > 2'], values: {w: sum(v * f.error(x))}");
    assert_eq!(values(&summed), "[1.0, 32.0]");
    let passing = with("efficiency", "column: x, edges: [0, 20], passing: 'f(x) > 2'");
    assert_eq!(*passing.table("out").floats("efficiency").unwrap(), [0.8]);
    assert_has(&with("aggregate", "values: {w: 1 + f(count())}").refusal(""), "input `f` cannot be called here");
}

#[test]
fn a_parameter_may_call_an_input_whose_name_gives_values_to_another_stage() {
    let project = with_stage(
        "{uses: select, in: {table: rows, f: map}, with: {define: {w: $params.weight}, keep: w}}
  total: {uses: aggregate, in: filled, with: {values: {n: count()}}}
  above: {uses: select, in: {table: rows, f: total}, with: {cuts: [pt > $in.f.n], keep: pt}}
  both: {uses: select, in: {table: rows, f: map, g: total}, with: {define: {w: $in.g.n * f(pt)}, keep: w}}
params: {weight: f(pt)}",
    );
    assert_eq!(values(&project), "[1.0, 4.0, 4.0, NaN]");
    assert_eq!(*project.table("above").floats("pt").unwrap(), [15.0, 25.0]);
    assert_eq!(project.table("both").floats("w").unwrap()[..3], [5.0, 20.0, 20.0]);
}
