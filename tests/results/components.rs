//! `fit`, and the forms of data that it shares with `fit_mass`.

use super::*;
use crate::project::assert_has;

const PEAK: &str = "peak: {shape: gaussian}, rest: {shape: flat}";

fn fit(input: &str, components: &str, more: &str) -> String {
    let with = format!("observables: {{mass: [0.42, 0.58]}}, components: {{{components}}}, {more}");
    format!("  fit: {{uses: fit, in: {input}, with: {{{with}}}}}\n")
}

fn value(row: &Frame, column: &str) -> f64 {
    floats(row, column)[0]
}

fn text(frame: &Frame, column: &str) -> String {
    frame.column(column).unwrap().texts().unwrap().join("|")
}

#[track_caller]
fn assert_near(row: &Frame, column: &str, truth: f64, largest_error: f64) {
    let (found, error) = (value(row, column), value(row, &format!("{column}_error")));
    assert!(error < largest_error && (found - truth).abs() < 3.5 * error, "{column}: {found} ± {error}");
}

/// Both the value and the error.
#[track_caller]
fn assert_same(ours: &Frame, column: &str, theirs: &Frame, their_column: &str) {
    let error = value(theirs, &format!("{their_column}_error"));
    assert!((value(ours, column) - value(theirs, their_column)).abs() < 2e-3 * error, "{column}");
    assert!((value(ours, &format!("{column}_error")) / error - 1.0).abs() < 2e-3, "{column}");
}

#[test]
fn formulas_give_what_their_shapes_and_the_preset_give() {
    let formulas = "peak: {formula: exp(-0.5 * ((mass - m) / s)**2)}, rest: {formula: a * exp(b * x)}";
    let preset =
        "  preset: {uses: fit_mass, in: data, with: {column: mass, range: [0.42, 0.58], background: exponential}}\n";
    let project = with_peak(500, 2000, &(fit("data", formulas, "start: {m: 0.498, peak.s: 0.004}") + preset));
    let (ours, theirs) = (project.table("fit"), project.table("preset"));
    for (column, their_column) in [("peak.yield", "signal"), ("m", "mean"), ("peak.s", "sigma"), ("rest.b", "slope")] {
        assert_same(&ours, column, &theirs, their_column);
    }
    assert_eq!(text(&ours, "held"), "rest.a");
}

#[test]
fn a_weak_peak_is_found_by_the_strong_one_that_is_tied_to_it() {
    let moved = "  moved: {uses: select, in: data, with: {define: {mass: '1000 * (mass - where(label and t > 4, 0.04, 0))'}}}\n";
    let components = "rest: {formula: a * exp(b * x + c * x**2)}, weak: {shape: gaussian}, \
                      strong: {shape: gaussian, mean: weak.mean + 40}";
    let project = with_peak(3000, 3000, &[moved, &fit("moved", components, "")].concat());
    let row = project.edit("0.42, 0.58", "420, 550").table("fit");
    assert_near(&row, "weak.mean", 460.0, 0.2);
    assert_near(&row, "weak.yield", 406.0, 40.0);
}

#[test]
fn an_asymmetry_has_the_binomial_error() {
    let rows =
        (0..1000).map(|row| format!("{},{}\n", 0.43 + 0.004 * f64::from(row).sqrt(), if row < 600 { 1 } else { -1 }));
    let all = "all: {shape: flat, yield: total * (1 + charge * asymmetry) / 2}";
    let more = "by: charge, shared: [total, asymmetry], start: {total: 5, asymmetry: 0}";
    let project = with_csv(&format!("mass,charge\n{}", String::from_iter(rows)), &fit("data", all, more));
    let table = project.table("fit");
    assert_eq!(floats(&table, "charge"), [-1.0, 1.0]);
    for (column, expected) in [
        ("asymmetry", 0.2),
        ("asymmetry_error", (0.96f64 / 1000.0).sqrt()),
        ("total_error", 1000f64.sqrt()),
        ("all.yield", 400.0),
        ("all.yield_error", 20.0),
    ] {
        assert!((value(&table, column) / expected - 1.0).abs() < 1e-3, "{column}");
    }
    let covariance = project.table("fit.covariance");
    assert_eq!(text(&covariance, "parameter"), "total|asymmetry");
    assert!((floats(&covariance, "total")[0] - 1000.0).abs() < 1.0 && floats(&covariance, "total")[1].abs() < 1e-3);
}

#[test]
fn a_constraint_is_averaged_in_and_a_bound_is_held() {
    let project = with_peak(2000, 1000, &fit("data", PEAK, "bins: 40"));
    let free = project.table("fit");
    let (mean, error) = (value(&free, "peak.mean"), value(&free, "peak.mean_error"));
    let constraint = format!("constrain: {{peak.mean: [{}, {error}]}}", mean + 2.0 * error);
    let constrained = project.edit("bins: 40", &constraint).table("fit");
    assert!((value(&constrained, "peak.mean") - mean - error).abs() < 0.02 * error);
    assert!((value(&constrained, "peak.mean_error") / error - 0.5f64.sqrt()).abs() < 0.01);
    assert!((value(&constrained, "nll") - value(&free, "nll") - 1.0).abs() < 0.02);

    let bounded = project.edit(&constraint, "bounds: {peak.sigma: [null, 0.004]}").table("fit");
    assert_eq!((text(&bounded, "status"), text(&bounded, "held")), ("converged".into(), "peak.sigma".into()));
    assert_eq!(value(&bounded, "peak.sigma"), 0.004);
    assert_has(&project.cutflow("run").expect(0).stderr, "does not describe the data");
}

#[test]
fn a_mass_and_a_time_give_both_lifetimes_with_the_same_bits_everywhere() {
    let stage = "  fit:
    uses: fit
    in: data
    with:
      observables: {mass: [0.42, 0.58], t: [0.2, 10]}
      components:
        peak: {mass: {shape: gaussian}, t: {shape: decay}}
        rest: {mass: {shape: chebyshev, degree: 2}, t: {formula: exp(-t / tau)}}
publish: {a.csv: fit, b.csv: fit.curves, c.csv: fit.covariance, a.svg: fit.figure}";
    let project = with_peak(20_000, 30_000, stage);
    project.assert_same_bits("");
    let row = project.table("fit");
    assert_near(&row, "peak.lifetime", 2.0, 0.03);
    assert_near(&row, "rest.tau", 1.0, 0.02);
    assert!(value(&row, "p_value") > 1e-3);

    let curves = project.table("fit.curves");
    let (x, peak) = (floats(&curves, "x"), floats(&curves, "peak"));
    let along_mass = (1..x.len()).take_while(|&i| x[i] > x[i - 1]);
    let area: f64 = along_mass.map(|i| 0.5 * (peak[i] + peak[i - 1]) * (x[i] - x[i - 1])).sum();
    assert!((area / value(&row, "peak.yield") - 1.0).abs() < 1e-3);
}

#[test]
fn a_template_may_be_rows_or_a_histogram() {
    let rest = "  simulated: {uses: select, in: data, with: {cuts: [label]}}
  shape: {uses: histogram, in: simulated, with: {column: mass, range: [0.42, 0.58], bins: 80}}\n";
    let components = "peak: {template: peak, bins: 80}, rest: {shape: flat}";
    let project = with_peak(2000, 5000, &[rest, &fit("{table: data, peak: simulated}", components, "")].concat());
    let from_rows = project.table("fit");
    assert_near(&from_rows, "peak.yield", 2000.0, 60.0);
    let from_histogram = project.edit("peak: simulated", "peak: shape").edit("peak, bins: 80", "peak").table("fit");
    assert_same(&from_histogram, "peak.yield", &from_rows, "peak.yield");
}

#[test]
fn a_histogram_in_any_form_gives_the_binned_fit() {
    let rest = "  h: {uses: histogram, in: data, with: {column: mass, range: [0.4, 0.6], bins: 100}}
  listed: {uses: select, in: h, with: {keep: [centre, low, high, count]}}
  spaced: {uses: select, in: h, with: {define: {m: centre, n: count}, keep: [m, n]}}
  binned: {uses: fit_mass, in: data, with: {column: mass, range: [0.42, 0.58], background: flat, binned: true, bins: 80}}
  of_value: {uses: fit_mass, in: h, with: {column: centre, weight: count, range: [0.42, 0.58], background: flat}}
  of_listed: {uses: fit_mass, in: listed, with: {column: centre, weight: count, range: [0.42, 0.58], background: flat}}
  of_spaced: {uses: fit_mass, in: spaced, with: {column: m, weight: n, range: [0.42, 0.58], background: flat}}\n";
    let project = with_peak(40_000, 100_000, &[rest, &fit("h", PEAK, "")].concat());
    let binned = project.table("binned");
    assert_near(&binned, "signal", 40_000.0, 300.0);
    for stage in ["of_value", "of_listed", "of_spaced"] {
        assert_same(&project.table(stage), "signal", &binned, "signal");
    }
    assert_same(&project.table("fit"), "peak.sigma", &binned, "sigma");
}

#[test]
fn the_variations_of_a_histogram_are_not_added_up() {
    let rest = "  each:
    uses: histogram
    in: data
    foreach: {variation: {nominal: 1, doubled: 2}}
    with: {column: mass, range: [0.42, 0.58], bins: 80, weight: $item.variation}\n";
    let project = with_peak(2000, 5000, &[rest, &fit("each@*", PEAK, "")].concat());
    assert_has(&project.refusal("fit"), "would count events twice");
    let yields = floats(&project.edit("components:", "by: [variation], components:").table("fit"), "peak.yield");
    assert!((yields[0] - 2000.0).abs() < 200.0 && (yields[1] / yields[0] - 2.0).abs() < 1e-3, "{yields:?}");

    let template = fit("{table: data, shape: each@*}", "peak: {template: shape}", "");
    assert_has(&with_peak(2000, 5000, &[rest, &template].concat()).refusal("fit"), "would count events twice");
}

#[test]
fn channels_are_fitted_whole_in_any_bins() {
    let rest =
        "  rounded: {uses: select, in: data, with: {define: {adc: round(mass * 1000), gev: round(mass * 1000) / 1000}}}
  fit:
    uses: fit_mass
    in: rounded
    foreach: {column: {adc: {unit: 1000}, gev: {unit: 1}}, binned: [false, true]}
    with:
      column: where($item.column.unit == 1, gev, adc)
      range: [0.42 * $item.column.unit, 0.58 * $item.column.unit]
      binned: $item.binned
      bins: 80";
    let table = with_peak(50_000, 50_000, rest).table("fit@*");
    let [units, means, errors, p_values] = ["unit", "mean", "mean_error", "p_value"].map(|name| floats(&table, name));
    for row in 0..4 {
        assert!((means[row] - 0.5 * units[row]).abs() < 3.0 * errors[row] && p_values[row] > 1e-3, "{row}");
    }
}

#[test]
fn a_subtracted_spectrum_is_fitted_by_least_squares() {
    let weight = "weight: 'where(label or t > log(2), 1, -1)'";
    let row = with_peak(500, 8000, &fit("data", "peak: {shape: gaussian}, rest: {shape: linear}", weight)).table("fit");
    assert_eq!(text(&row, "method"), "least_squares");
    assert_near(&row, "peak.yield", 500.0, 50.0);
}

#[test]
fn the_yields_count_the_gaps_too() {
    let project = with_peak(2000, 5000, &fit("data", "rest: {shape: flat}", "exclude: {mass: [0.47, 0.53]}"));
    let row = project.table("fit");
    assert!((value(&row, "rest.yield") * 0.10 / 0.16 - value(&row, "entries")).abs() < 1e-3);
    assert!(value(&row, "p_value") > 1e-3);
}

#[test]
fn a_category_with_no_answer_stops_no_other() {
    let project = with_peak(500, 1000, &fit("data", PEAK, "by: 'mass > 0.59'"));
    let table = project.table("fit");
    assert_eq!(text(&table, "status"), "converged|empty");
    assert_near(&table, "peak.yield", 500.0, 30.0);
    assert_has(&words(&shown(&project, "fit.figure", "f.svg")), "No fit");
    assert_eq!(project.edit("by: 'mass > 0.59'", "by: label").edit("0.42, 0.58", "1, 2").table("fit").rows(), 2);
}

#[test]
fn fits_of_different_shapes_stack_and_a_failed_one_stops_nothing() {
    let rest = "  fit:
    uses: fit_mass
    in: data
    foreach: {shape: [linear, exponential], top: [0.42001, 0.58]}
    with: {column: mass, range: [0.42, $item.top], background: $item.shape}
  times: {uses: histogram, in: fit.weights, with: {column: t, range: [0, 50], bins: 1, weight: sweight_signal}}";
    let project = with_peak(500, 1000, rest);
    let table = project.table("fit@*");
    assert_eq!(table.column("c1").unwrap().valid().unwrap(), [false, true, false, false]);
    assert_eq!(table.column("slope").unwrap().valid().unwrap(), [false, false, false, true]);
    let counts = floats(&project.table("times@*"), "count");
    assert!(counts[0] == 0.0 && (counts[1] - floats(&table, "signal")[1]).abs() < 1e-3);
}

#[test]
fn a_model_that_makes_no_sense_is_a_located_mistake() {
    for (components, more, message) in [
        ("a: {shape: gaussian}, b: {shape: flat, yield: 2 * a.yeild}", "", "`a.yield`"),
        ("a: {shape: gaussian, sigam: 1}", "", "`sigma`"),
        ("a: {shap: gaussian}", "", "`shape`"),
        ("a: {shape: gaussian, mean: b.mean}, b: {shape: gaussian, mean: a.mean + 1}", "", "in a circle"),
        ("a: {formula: 1 / (mass - 0.5)**2}", "", "cannot be normalised"),
        ("a: {formula: -mass}", "", "cannot be normalised"),
        ("a: {formula: exp(b * mas)}", "", "does not use the observable"),
        ("a: {formula: exp(t * mass)}", "", "`t` is a column"),
        ("a: {shape: flat, yield: total}", "", "give it a value in `start`"),
        ("a: {shape: gaussian, sigma: -1}", "", "above zero"),
        ("a: {shape: gaussian, sigma: 1}", "fix: {a.sigma: 2}", "is not free"),
        ("a: {shape: gaussian}", "shared: [a.mean]", "`by`"),
        ("a: {shape: gaussian}", "bounds: {a.mean: [2, 1]}", "from low to high"),
        ("a: {shape: chebyshev}", "", "needs a `degree`"),
        ("a: {template: simulation}", "", "an input of its own"),
        ("a: {shape: flat}", "exclude: {mass: [0, 1]}", "nothing is left"),
    ] {
        let said = with_peak(1, 1, &fit("data", components, more)).refusal("");
        assert_has(&said, message);
        assert_has(&said, "pipeline.yaml:3");
    }
}
