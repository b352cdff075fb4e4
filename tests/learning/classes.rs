//! Several classes, from `label` through `train` and `score` to `scan`.

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use super::{assert_near, floats, project};
use crate::project::{Project, assert_has};

const NAMES: [&str; 3] = ["background", "prompt", "nonprompt"];

/// Unit Gaussians in `x` and `y`, with the second class 2 along `x` and the third 2 along `y`.
fn species(rows: usize, seed: u64) -> Frame {
    let mut rng = Rng::new(seed, 0);
    let classes: Vec<usize> = (0..rows).map(|_| rng.below(3)).collect();
    let mut column =
        |own: usize| Vec::from_iter(classes.iter().map(|&class| rng.normal() + 2.0 * f64::from(class == own)));
    Frame::new(rows)
        .with("event", Vec::from_iter(0..rows as i64))
        .with("x", column(1))
        .with("y", column(2))
        .with("label", Vec::from_iter(classes.iter().map(|&class| NAMES[class])))
        .with("code", Vec::from_iter(classes.iter().map(|&class| [0i32, 411, -511][class])))
}

fn chain(settings: &str, more: &str) -> Project {
    let stages = format!(
        "
  model: {{uses: train, in: rows, with: {{features: [x, y], folds: 2, {settings}}}}}
  scored: {{uses: score, in: {{table: rows, model: model}}}}{more}"
    );
    project(&species(3000, 1), &stages)
}

fn texts(frame: &Frame, column: &str) -> Vec<String> {
    frame.column(column).unwrap().texts().unwrap().into_iter().map(str::to_owned).collect()
}

#[test]
fn each_class_gets_bayes_probability_for_its_weights() {
    for method in ["trees", "network"] {
        let known = "
  known:
    uses: select
    in: scored
    with:
      define:
        all: 1 + 3 * exp(2 * x - 2) + exp(2 * y - 2)
        miss: abs(score_prompt - 3 * exp(2 * x - 2) / all) + abs(score_nonprompt - exp(2 * y - 2) / all)
        total: score_background + score_prompt + score_nonprompt";
        let settings = format!("method: {method}, weight: 'where(label == \"prompt\", 3, 1)'");
        let known = chain(&settings, known).table("known");
        assert_near(&known, "total", &[1.0; 3000]);
        let miss = floats(&known, "miss").iter().sum::<f64>() / 3000.0;
        assert!(miss < 0.14, "{miss} with {method}");
    }
}

#[test]
fn several_classes_have_the_same_bits_everywhere() {
    let published = "
  roc: {uses: scan, in: scored}
publish: {model.json: model, roc.csv: roc, classes.csv: model.classes, review.svg: model.figure}";
    for settings in ["trees: 4", "cycles: 2, weight: 1 + y / 2"] {
        chain(settings, published).assert_same_bits("");
    }
}

#[test]
fn integers_name_classes_and_only_the_mistakes_that_depend_on_them_wait_for_the_training() {
    let project = chain(
        "label: code, trees: 10",
        "
  kept: {uses: select, in: scored, with: {cuts: [score_minus_511 > 0.5, score_411 < 0.2]}}
  roc: {uses: scan, in: scored, with: {label: code}}
  best: {uses: select, in: roc.summary, with: {keep: [class, auc]}}
publish: {kept.csv: kept, best.csv: best}
checks: {learnt: {stage: kept, assert: [score_0 < 0.5]}}",
    );
    let early = project.edit("score_411 <", "scor <").cutflow("status");
    assert_has(&early.stderr, "`scor`");
    assert_has(&project.edit("scor <", "score_412 <").refusal(""), "score_411");
    project.edit("score_412 <", "score_411 <").run("");
    assert_eq!(texts(&project.table("best"), "class"), ["0", "minus_511", "411"]);
    let kept = floats(&project.table("kept"), "code");
    assert!(kept.iter().filter(|&&code| code == -511.0).count() * 4 > kept.len() * 3);
    assert_has(
        &project.edit("label: code,", "label: x + y,").refusal(""),
        "must be true or false, an integer or a text",
    );
    assert_has(&project.edit("label: x + y,", "label: event,").refusal(""), "more than 64 values");
}

#[test]
fn a_scan_of_each_class_equals_the_scans_of_one_against_the_rest() {
    let project = chain(
        "trees: 10",
        "
  each: {uses: scan, in: scored, with: {by: event % 2, at: {efficiency: 0.8}}}
  one: {uses: scan, in: scored, with: {class: prompt, by: event % 2, at: {efficiency: 0.8}}}
  plain: {uses: scan, in: scored, with: {variable: score_prompt, label: code == 411, by: event % 2, at: {efficiency: 0.8}}}",
    );
    assert_eq!(project.csv("one.summary"), project.csv("plain.summary"));
    let each = project.table("each.summary");
    assert_eq!(texts(&each, "class"), ["background", "background", "nonprompt", "nonprompt", "prompt", "prompt"]);
    assert_eq!(floats(&each, "purity")[4..], floats(&project.table("plain.summary"), "purity"));
    assert_has(&project.edit("class: prompt", "class: promt").refusal("one"), "score_prompt");
    assert_has(&project.edit("class: promt", "variable: x").refusal("one"), "say which is true with `class`");
}

#[test]
fn the_review_judges_each_class() {
    let project = chain("seed: 0", "");
    let classes = project.table("model.classes");
    assert_eq!(texts(&classes, "class")[..3], ["background", "nonprompt", "prompt"]);
    assert!(floats(&classes, "auc").iter().all(|auc| (0.84..0.96).contains(auc)));
    // Bayes' rule is right for 71% of the background and 78% of either other class.
    let shares = floats(&project.table("model.confusion"), "share");
    assert!(((shares[0] + shares[4] + shares[8]) / 3.0 - 0.757).abs() < 0.03, "{shares:?}");
    assert!((shares[..3].iter().sum::<f64>() - 1.0).abs() < 1e-12);
    project.cutflow("show pipeline.yaml model.figure -o review.svg").expect(0);
    assert_has(&project.read("review.svg"), "Score of nonprompt");
}

#[test]
fn classes_come_from_named_inputs_or_from_conditions() {
    let project = project(
        &species(600, 1).select(["event", "x", "y", "code"]).unwrap(),
        "
  part: {uses: select, in: rows, foreach: {code: [0, 411, -511]}, with: {cuts: [code == $item.code]}}
  by_input: {uses: label, in: {prompt: part@code=411, nonprompt: part@code=-511, background: part@code=0}}
  by_condition: {uses: label, in: rows, with: {classes: {prompt: code > 0, nonprompt: code < 0, background: code == 0}}}",
    );
    let expected = texts(&species(600, 1), "label");
    for output in ["by_input.test", "by_condition.test"] {
        let test = project.table(output);
        assert!((110..190).contains(&test.rows()));
        for (event, label) in floats(&test, "event").into_iter().zip(texts(&test, "label")) {
            assert_eq!(label, expected[event as usize]);
        }
    }
    assert_has(&project.edit("code < 0", "code <= 0").refusal("by_condition"), "both the classes `background` and");
}

#[test]
fn two_named_classes_get_a_score_each_and_one_is_refused() {
    for method in ["trees", "network"] {
        let project = chain(&format!("method: {method}, label: 'where(code == 411, \"d\", \"bkg\")'"), "");
        let scored = project.table("scored");
        let rest: Vec<f64> = floats(&scored, "score_bkg").iter().map(|score| 1.0 - score).collect();
        assert_near(&scored, "score_d", &rest);
        assert!(floats(&project.table("model.summary"), "auc")[0] > 0.9);
        assert_has(&project.edit("code == 411", "code > 999").refusal("scored"), "every row is of the class `bkg`");
    }
}

#[test]
fn listed_classes_keep_their_order_and_their_columns_in_a_bin_that_lacks_them() {
    let project = project(
        &species(900, 1),
        "
  bin: {uses: select, in: rows, foreach: {low: [-9, 3, 9]}, with: {cuts: [x > $item.low]}}
  model: {uses: train, in: bin, with: {features: [x, y], label: code, classes: [0, 411, -511], folds: 2, allow_empty: true}}
  scored: {uses: score, in: {table: bin, model: model}}
  kept: {uses: select, in: scored, with: {keep: [score_*], cuts: [score_minus_511 >= 0]}}
publish: {kept.csv: kept@low=*}",
    );
    assert_has(&project.cutflow("run").expect(0).stderr, "every row will be scored alike");
    assert_has(&project.read("results/pipeline/kept.csv"), "score_0,score_411,score_minus_511");
    assert_near(&project.table("kept@low=3").slice(0..1), "score_411", &[1.0 / 3.0]);
    assert_has(&project.edit("0, 411,", "1, 411,").refusal(""), "the class `0`, which is not in `classes`");
}

#[test]
fn labels_of_0_and_minus_1_are_not_merged_in_silence() {
    let project =
        chain("label: 'where(code > 0, 1, where(code < 0, -1, 0))', trees: 2", "\npublish: {scored.csv: scored}");
    assert_has(&project.cutflow("run").expect(0).stderr, "say `classes: [0, 1, -1]`");
    assert!(project.edit("trees: 2", "trees: 2, classes: [0, 1, -1]").table("scored").has("score_minus_1"));
}
