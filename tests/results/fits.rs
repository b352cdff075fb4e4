use super::*;
use crate::project::{assert_has, test_data};

const FIT: &str = "  peak: {uses: fit_mass, in: data, with: {column: mass, range: [0.42, 0.58]}}\n";

fn value(row: &Frame, column: &str) -> f64 {
    floats(row, column)[0]
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn the_alice_k0s_peak_is_the_one_that_iminuit_finds() {
    let project = Project::new(&format!(
        "stages:
  data: {{uses: read, with: {{path: {:?}}}}}
  peak: {{uses: fit_mass, in: data, with: {{column: mass_k0s, range: [0.45, 0.55]}}}}",
        test_data("alice-v0s/v0s.parquet")
    ));
    let row = project.table("peak");
    for (name, expected, error) in [("mean", 0.49787, 0.00016), ("sigma", 0.00394, 0.00016), ("signal", 896.0, 35.0)] {
        assert!((value(&row, name) - expected).abs() < 0.05 * error, "{name}");
        assert!((value(&row, &format!("{name}_error")) / error - 1.0).abs() < 0.04, "{name}");
    }
}

#[test]
fn the_window_holds_its_share_of_each_yield() {
    let row = with_peak(2000, 5000, FIT).edit("0.58]", "0.58], background: flat").table("peak");
    assert!((value(&row, "signal") - 2000.0).abs() < 3.0 * value(&row, "signal_error"));
    assert!((value(&row, "signal") + value(&row, "background") - value(&row, "entries")).abs() < 1e-3);
    assert!((value(&row, "window_signal") / value(&row, "signal") - 0.9973002).abs() < 1e-6);
    assert!(
        (value(&row, "window_background") / value(&row, "background") - 6.0 * value(&row, "sigma") / 0.16).abs() < 1e-9
    );
    assert!((value(&row, "chi2") - value(&row, "ndof")).abs() < 4.0 * (2.0 * value(&row, "ndof")).sqrt());
}

#[test]
fn sweights_unfold_the_signals_lifetime() {
    let rest = "  times: {uses: histogram, in: peak.weights, with: {column: t, bins: 12, range: [0, 6], weight: sweight_signal}}
  lifetime: {uses: fit_curve, in: times, with: {x: centre, y: count, model: n * exp(-x / tau), start: {n: 1, tau: 1}}}";
    let row = with_peak(10_000, 60_000, &[FIT, rest].concat()).table("lifetime");
    assert!(value(&row, "tau_error") < 0.05 && (value(&row, "tau") - 2.0).abs() < 3.0 * value(&row, "tau_error"));
}

#[test]
fn one_row_of_weight_two_has_the_yield_of_two_rows_and_a_larger_error() {
    let project = with_peak(500, 1000, FIT);
    let weighted = project.edit("0.58]", "0.58], weight: 2").table("peak");
    let doubled = project.edit(", weight: 2", "").edit("in: data", "in: [data, data]").table("peak");
    assert!((value(&weighted, "signal") / value(&doubled, "signal") - 1.0).abs() < 1e-6);
    assert!((value(&weighted, "signal_error") / value(&doubled, "signal_error") - 2f64.sqrt()).abs() < 1e-3);
}

#[test]
fn a_fit_with_no_answer_is_null_and_the_other_bins_go_on() {
    let rest = "  bin:
    uses: select
    in: data
    foreach: {part: {all: {cut: t > 0}, none: {cut: t < 0}, pure: {cut: label}}}
    with: {cuts: [$item.part.cut]}
";
    let project = with_peak(500, 1000, &[rest, &FIT.replace("data", "bin")].concat());
    let said = project.cutflow("run").expect(0).stderr;
    assert_has(&said, "there are no rows to fit");
    let table = project.table("peak@*");
    assert_eq!(table.column("status").unwrap().texts().unwrap(), ["converged", "empty", "converged"]);
    assert_eq!(table.column("mean").unwrap().valid().unwrap(), [true, false, true]);
    assert_has(table.column("held").unwrap().texts().unwrap()[2], "background");
    assert!((floats(&table, "signal")[2] - 500.0).abs() < 1e-3);
    assert_has(&words(&shown(&project, "peak.figure@part=none", "f.svg")), "No fit");
}

#[test]
fn fits_and_figures_have_the_same_bits_everywhere() {
    let rest = "  report: {uses: report, in: [peak, peak.figure]}
publish: {a.csv: peak, a.svg: peak.figure, a.pdf: peak.figure, a.png: peak.figure, a.parquet: peak.weights, a.html: report}";
    let project = with_peak(30_000, 50_000, &[FIT, rest].concat());
    project.edit("0.58]", "0.58], signal: crystal_ball, background: exponential, fix: {alpha: 2.5, n: 5}, weight: t");
    project.assert_same_bits("");
    assert_eq!(project.table("peak").column("status").unwrap().texts().unwrap(), ["converged"]);
}

#[test]
fn a_line_has_the_textbook_errors() {
    let rows = "u,v,v_error\n-2,-4.1,0.2\n-1,-1.8,0.2\n0,0,0.2\n1,1.8,0.2\n2,4.1,0.2\n3,9,0\n";
    let project = with_csv(
        rows,
        "  line: {uses: fit_curve, in: data, with: {x: u, y: v, model: a + b * u, start: {a: 1, b: 1}}}",
    );
    assert_has(&project.cutflow("run").expect(0).stderr, "1 of 6 rows are left out");
    let row = project.table("line");
    for (name, expected) in [("a", 0.0), ("b", 2.0), ("b_error", 0.2 / 10f64.sqrt()), ("chi2", 2.5), ("ndof", 3.0)] {
        assert!((value(&row, name) - expected).abs() < 1e-6, "{name}");
    }
    assert_eq!(value(&project.edit("y: v", "y: v, y_error: 0").table("line"), "points"), 6.0);
    assert_eq!(value(&project.edit("y_error: 0", "y_error: 0.0").table("line"), "points"), 6.0);
    assert_has(&project.edit("a + b * u", "a + b * u + c").refusal(""), "`c`");
}

#[test]
fn every_one_of_many_points_is_fitted_and_a_share_is_drawn() {
    let fit = "  flat: {uses: fit_curve, in: data, with: {x: mass, y: t, model: a, start: {a: 5}}}";
    let project = with_peak(0, 140_000, fit);
    let mean = floats(&project.table("data"), "t").iter().sum::<f64>() / 140_000.0;
    assert!((value(&project.table("flat"), "a") - mean).abs() < 1e-8);
    assert_has(&words(&shown(&project, "flat.figure", "flat.svg")), "|Data (1 in 70)|");
}

#[test]
fn integrating_makes_wide_bins_exact() {
    // The means of 3 x^2.
    let rows = "low,high,centre,mean\n0,1,0.5,1\n1,2,1.5,7\n2,4,3,28\n";
    let fit = "  c: {uses: fit_curve, in: data, with: {x: centre, y: mean, model: a * x**n, start: {a: 1, n: 1}, integrate: true}}";
    let row = with_csv(rows, fit).table("c");
    assert!((value(&row, "a") - 3.0).abs() < 1e-6 && (value(&row, "n") - 2.0).abs() < 1e-6);
}

#[test]
fn an_end_that_a_failed_fit_should_have_given_leaves_a_null() {
    let result = |kind: &str, settings: &str| {
        let rest = format!(
            "  failed: {{uses: fit_mass, in: data, with: {{column: mass, range: [1, 2]}}}}
  next: {{uses: {kind}, in: {{table: data, failed: failed}}, with: {{{settings}}}}}"
        );
        with_peak(500, 500, &rest.replace("MISSING", "$in.failed.mean")).table("next")
    };
    let line = |more: &str| result("fit_curve", &format!("x: mass, y: t, model: a, start: {{a: 1}}, {more}"));
    assert!(value(&line("bounds: {a: [0, MISSING]}"), "a").is_nan());
    assert_eq!(value(&line("range: [0, MISSING]"), "points"), 0.0);
    let row = line("integrals: {area: {range: [0, MISSING]}}");
    assert!(value(&row, "a") > 1.0 && value(&row, "area").is_nan());

    let row = result("fit_mass", "column: mass, range: [0.42, 0.58], window: [MISSING, 0.51]");
    assert!(value(&row, "signal") > 400.0 && value(&row, "window_signal").is_nan());
    let model = "observables: {mass: [0.42, 0.58]}, components: {peak: {shape: gaussian}, rest: {shape: flat}}";
    let row = result("fit", &format!("{model}, bounds: {{peak.mean: [0.45, MISSING]}}"));
    assert!(value(&row, "peak.mean").is_nan());
}

#[test]
fn bad_settings_are_refused() {
    for (settings, message) in
        [("fix: {sigam: 1}", "sigma"), ("fix: {sigma: -1}", "above zero"), ("signal: gausian", "gaussian")]
    {
        assert_has(&with_peak(1, 1, &FIT.replace("0.58]", &format!("0.58], {settings}"))).refusal(""), message);
    }
}
