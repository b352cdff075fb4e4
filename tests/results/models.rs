//! The kind `stack`, on numbers small enough to add by hand. tests/peers gives its workspace to pyhf.

use super::*;
use crate::project::assert_has;

/// `top` is two samples, of which only one has `jes`.
const ROWS: &str = "\
sample,process,variation,x,w
tt,top,nominal,0.5,30
tt,top,nominal,1.5,10
tt,top,jes_up,0.5,33
tt,top,jes_up,1.5,9
tt,top,jes_down,0.5,28
tt,top,jes_down,1.5,12
tw,top,nominal,0.5,40
w,w+jets,nominal,1.5,20
w,w+jets,jes_up,1.5,24
w,w+jets,jes_down,1.5,19
run,Data,nominal,0.5,1
run,Data,jes_up,0.5,100
";

fn stack(more_rows: &str, settings: &str) -> Project {
    with_csv(
        &format!("{ROWS}{more_rows}"),
        &format!(
            "  filled: {{uses: histogram, in: data, with: {{column: x, edges: [0, 1, 2], weight: w, by: [sample, process, variation]}}}}
  model: {{uses: stack, in: filled, with: {{signal: top, {settings}}}}}
"
        ),
    )
}

#[track_caller]
fn assert_near(found: Vec<f64>, expected: &[f64]) {
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn a_sample_without_a_variation_counts_as_nominal_and_processes_move_together() {
    let project = stack("", "rates: {xsec: {'w*': 1.25}}");
    let yields = project.table("model");
    assert_near(floats(&yields, "yield"), &[80.0, 20.0, 100.0, 1.0]);
    assert_near(floats(&yields, "systematic_up"), &[2.0, 41f64.sqrt(), 61f64.sqrt(), 0.0]);
    assert_near(floats(&yields, "systematic_down"), &[0.0, 17f64.sqrt(), 17f64.sqrt(), 0.0]);
    // In the second bin both sides of `jes` raise the total, by 3 and by 1.
    let bins = project.table("model.bins");
    assert_near(floats(&bins, "total_high"), &[70.0 + 2509f64.sqrt(), 30.0 + 534f64.sqrt()]);
    assert_near(floats(&bins, "total_low"), &[70.0 - 2504f64.sqrt(), 30.0 - 516f64.sqrt()]);
    assert_has(&words(&shown(&project, "model.figure", "stack.svg")), "|Data|top|w+jets|Uncertainty|");
}

#[test]
fn numbered_variations_need_a_meaning() {
    let members = "w,w+jets,pdf_0,1.5,17\nw,w+jets,pdf_1,1.5,21\nw,w+jets,pdf_2,1.5,25\n";
    assert_has(&stack(members, "").cutflow("run").expect(2).stderr, "`families: {pdf: envelope}`");
    for (family, up, down) in [("envelope", 25.0, 9.0), ("replicas", 16.0, 16.0), ("independent", 35.0, 35.0)] {
        let yields = stack(members, &format!("families: {{pdf: {family}}}")).table("model");
        let found = ["systematic_up", "systematic_down"].map(|side| floats(&yields, side)[1].powi(2));
        assert_near(found.into(), &[16.0 + up, 1.0 + down]);
    }
}

#[test]
fn the_datacard_has_plain_names_and_no_negative_bins() {
    let project = stack("w,w+jets,nominal,0.5,-2\n", "rates: {xsec: {w+jets: 1.25}}");
    let said = project.cutflow("show pipeline.yaml model.datacard").expect(0);
    assert_has(&said.stderr, "1 negative bin(s) of `w+jets` are 0 in the model");
    let card = "\
imax 1
jmax 1
kmax 2
----------
shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC
----------
bin          all
observation  1
----------
bin             all  all
process         top  w_jets
process         0    1
rate            80   20
----------
jes      shape  1    1
xsec     lnN    -    1.25
* autoMCStats 0
";
    assert_eq!(said.stdout, card);
}

#[test]
fn what_may_mean_two_things_is_refused() {
    for (settings, message) in [
        ("sum: []", "which differ in `sample`. Name that in `region`"),
        ("data: dta", "there is no process `dta`"),
        ("rates: {xsec: {wjets: 1.3}}", "Did you mean `w+jets`?"),
        ("rates: {xsec: {top: 0.3}}", "write 1.3 for 30%"),
        ("rates: {jes: {top: 1.3}}", "both a variation and one of `rates`"),
        ("region: regoin", "there is no category `regoin`"),
    ] {
        let outcome = stack("", settings).cutflow("run");
        assert_ne!(outcome.code, 0);
        assert_has(&outcome.stderr, message);
    }
}

#[test]
fn a_style_redraws_only_the_figure() {
    let project = stack("", "title: one");
    let publish =
        "publish: {a.svg: model.figure, card.txt: model.datacard, a.root: model.shapes, a.json: model.workspace}";
    project.edit("stages:", &format!("{publish}\nstages:"));
    project.assert_same_bits("");
    project.run("");
    project.edit("title: one", "title: two, per_unit: true");
    assert_eq!(project.traced("run").spans("task").matches("model").count(), 1);
}
