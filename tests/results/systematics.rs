use super::*;
use crate::project::assert_has;

const VARIED: &str = "variation,n,n_error
nominal,100,10
jes_up,103,10
jes_down,96,10
model,88,8
pdf_0,101,10
pdf_1,103,10
pdf_2,105,10
";

fn errors(rows: &str, settings: &str) -> Project {
    with_csv(rows, &format!("  errors: {{uses: systematics, in: data, with: {{{settings}}}}}\n"))
}

#[track_caller]
fn assert_cells(frame: &Frame, expected: &[(&str, f64)]) {
    for (column, value) in expected {
        let found = floats(frame, column)[0];
        assert!((found - value).abs() < 1e-12, "{column} is {found}, not {value}");
    }
}

#[test]
fn variations_become_sources_by_their_names() {
    let project = errors(VARIED, "column: n, sources: {pdf: {method: replicas}, lumi: {relative: 0.02}}");
    let [up, down] = [9.0, 16.0].map(|jes: f64| (jes + 144.0 + 4.0 + 4.0).sqrt());
    let sources = [("n_syst_jes_up", 3.0), ("n_syst_jes_down", 4.0), ("n_syst_model", 12.0), ("n_syst_pdf", 2.0)];
    assert_cells(&project.table("errors"), &sources);
    assert_cells(&project.table("errors"), &[("n_syst_lumi", 2.0), ("n_syst_up", up), ("n_syst_down", down)]);
    assert_has(&project.csv("errors.sources"), "model,envelope,1,1,2.0,12.0,12.0,0.12\n");
    assert_has(&project.csv("errors.shifts"), "model,88,8,model,-12.0,6.0,2.0,true\n");
    assert_has(&shown(&project, "errors", "errors.md"), "100 ± 10 ± 13");
    project.edit("stages:", "publish: {errors.csv: errors, sources.csv: errors.sources}\nstages:").assert_same_bits("");
}

#[test]
fn each_method_is_its_formula() {
    let rows = "trial,x\n0,10\n1,9\n2,12\n3,15\n";
    let methods = [("largest", 25.0), ("rms", 10.0), ("replicas", 9.0), ("independent", 30.0), ("uniform", 3.0_f64)];
    for (method, variance) in methods {
        let project = errors(rows, &format!("column: x, nominal: trial == 0, method: {method}"));
        assert_cells(&project.table("errors"), &[("x_syst_trials", variance.sqrt()), ("x_syst", variance.sqrt())]);
    }
}

#[test]
fn barlows_test_keeps_as_many_chance_shifts_as_a_gaussian_would() {
    // Each toy is a mean of 100 draws, and that of 70 of them.
    let mut rng = Rng::new(3, 0);
    let mut rows = "toy,variation,mean,mean_error\n".to_owned();
    for toy in 0..4000 {
        let tight = 70f64.sqrt() * rng.normal();
        let all = tight + 30f64.sqrt() * rng.normal();
        rows += &format!("{toy},nominal,{},0.1\n{toy},tight,{},{}\n", all / 100.0, tight / 70.0, 1.0 / 70f64.sqrt());
    }
    let project = errors(&rows, "column: mean, by: toy, barlow: 1");
    let kept = floats(&project.table("errors"), "mean_syst").iter().filter(|&&error| error > 0.0).count();
    assert!((kept as f64 / 4000.0 - 0.3173).abs() < 0.025, "{kept}");
}

#[test]
fn a_varied_histogram_needs_no_settings_and_a_second_stage_adds_its_sources() {
    let rest = "  varied: {uses: select, in: data, with: {define: {w: 1.0}, vary: {w_up: {w: 1.3}, w_down: {w: 0.6}}}}
  counts: {uses: histogram, in: varied, with: {column: x, edges: [0, 1, 2], weight: w}}
  first: {uses: systematics, in: counts@*}
  second: {uses: systematics, in: {table: first}, with: {nominal: 'true', sources: {lumi: {relative: 0.3}}}}
  drawn: {uses: plot, in: second, with: {x: centre, y: count}}";
    let project = with_csv("x\n0.5\n1.5\n1.5\n", rest);
    assert_cells(
        &project.table("first"),
        &[("low", 0.0), ("count", 1.0), ("count_syst_w_up", 0.3), ("count_syst", 0.4)],
    );
    assert_cells(&project.table("second"), &[("count_syst_down", 0.5), ("count_syst_lumi", 0.3)]);
    assert_eq!(project.table("second").rows(), 2);
    project.run("");
}

#[test]
fn a_source_whose_fits_all_failed_leaves_the_total_unknown() {
    let project = errors("variation,x\nnominal,1\ncut,1.5\nshape,\n", "column: x");
    assert_has(&project.cutflow("run").expect(0).stderr, "1 of 2 shifts are not known");
    assert!(floats(&project.table("errors"), "x_syst")[0].is_nan());
}

#[test]
fn what_may_mean_two_things_is_refused() {
    assert_has(&errors(VARIED, "column: n").refusal(""), "say what the 3 variations of `pdf` mean together");
    assert_has(&errors(VARIED, "column: n, method: rms, sources: {jse: {barlow: 1}}").refusal(""), "jes");
    assert_has(&errors("variation,x\nnominal,1\nnominal,2\n", "column: x").refusal(""), "apart in `by`");
    assert_has(&errors("a,x\n1,1\n", "column: x").refusal(""), "say which rows are nominal");
    assert_has(&errors("a,x\n1,1\n", "column: x, nominal: a == 0").refusal(""), "none of the 1 rows is nominal");
    assert_has(&errors("variation,x\nnominal,1\n", "column: x, barlow: 1").refusal(""), "x_error");
}

#[test]
fn no_rows_give_empty_tables() {
    let rest = "  none: {uses: select, in: data, with: {cuts: [n < 0]}}
  errors: {uses: systematics, in: none, with: {column: n}}";
    let project = with_csv(VARIED, rest);
    assert_eq!(["errors", "errors.sources", "errors.shifts"].map(|output| project.table(output).rows()), [0; 3]);
}
