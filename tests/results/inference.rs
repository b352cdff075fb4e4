//! `generate`, and what `fit` infers: intervals, limits, toys, sWeights and blinding.

use super::*;
use crate::project::assert_has;

const SEARCH: &str = "  fit:
    uses: fit
    in: data
    with:
      observables: {mass: [0.4, 0.6]}
      components: {signal: {shape: gaussian, mean: 0.5, sigma: 0.005}, background: {shape: flat}}
";
const OUTPUTS: [(&str, &str); 7] = [
    ("fit", "csv"),
    ("fit.covariance", "csv"),
    ("fit.curves", "csv"),
    ("fit.profile", "csv"),
    ("fit.toys", "csv"),
    ("fit.weights", "csv"),
    ("fit.figure", "svg"),
];

fn search(signal: usize, background: usize, settings: &[&str]) -> Project {
    let settings: String = settings.iter().map(|setting| format!("      {setting}\n")).collect();
    with_peak(signal, background, &format!("{SEARCH}{settings}"))
}

fn value(row: &Frame, column: &str) -> f64 {
    floats(row, column)[0]
}

fn mean_and_width(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let variance = values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / values.len() as f64;
    (mean, variance.sqrt())
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} against {expected}");
}

#[test]
fn a_count_has_the_interval_of_poissons_likelihood() {
    let project =
        search(0, 10, &["profile: [background]", "derive: {root: sqrt(background.yield)}", "fix: {signal.yield: 0}"]);
    let row = project.table("fit");
    let rise = |mean: f64| mean - 10.0 - 10.0 * (mean / 10.0).ln();
    for (end, expected) in [("low", 7.162), ("high", 13.504)] {
        assert_near(value(&row, &format!("background.yield_{end}")), expected, 0.001);
    }
    assert_near(value(&row, "root_error"), 0.5, 1e-3);
    let scan = project.table("fit.profile");
    assert_eq!(scan.rows(), 31);
    for (mean, found) in floats(&scan, "value").into_iter().zip(floats(&scan, "delta_nll")) {
        assert_near(found, rise(mean), 1e-5);
    }
}

#[test]
fn with_weights_the_interval_is_as_wide_as_the_error() {
    let row = search(3000, 3000, &["profile: [signal]", "weight: 1 + 20 * (abs(mass - 0.5) > 0.05)"]).table("fit");
    let half_width = 0.5 * (value(&row, "signal.yield_high") - value(&row, "signal.yield_low"));
    assert_near(half_width / value(&row, "signal.yield_error"), 1.0, 0.01);
}

#[test]
fn on_a_large_background_the_limits_are_those_of_a_gaussian() {
    let row = search(0, 20_000, &["limit: [signal]", "significance: [signal]", "binned: true"]).table("fit");
    let error = value(&row, "signal.yield_error");
    for (band, sigmas) in
        [("_minus_2", 1.052), ("_minus_1", 1.412), ("", 1.960), ("_plus_1", 2.727), ("_plus_2", 3.656)]
    {
        assert_near(value(&row, &format!("signal.yield_limit_expected{band}")) / error / sigmas, 1.0, 0.04);
    }
    assert_near(value(&row, "signal.yield_significance"), value(&row, "signal.yield") / error, 0.03);
}

#[test]
fn a_limit_on_hardly_any_background_gets_a_warning() {
    for (background, is_warned) in [(10, true), (100, false)] {
        let printed = search(0, background, &["limit: [signal]"]).cutflow("run").expect(0).stderr;
        assert_eq!(printed.contains("may be too low"), is_warned, "{printed}");
    }
}

#[test]
fn toys_have_standard_pulls_with_a_constraint_in_rows_and_in_bins() {
    for binned in [false, true] {
        let binned = format!("binned: {binned}");
        let settings =
            ["toys: 400", "start: {scale: 1}", "constrain: {scale: [1, 0.02]}", "inject: {signal: 500}", &binned];
        let project = search(300, 1000, &settings);
        let toys = project.edit("mean: 0.5, sigma: 0.005", "sigma: 0.005 * scale").table("fit.toys");
        assert_near(mean_and_width(&floats(&toys, "signal.yield")).0, 500.0, 5.0);
        for name in ["signal.yield", "signal.mean", "scale", "background.yield"] {
            let (mean, width) = mean_and_width(&floats(&toys, &format!("{name}_pull")));
            assert!(mean.abs() < 0.18 && (width - 1.0).abs() < 0.12, "{name}: {mean}, {width}");
        }
        let fewer = project.edit("toys: 400", "toys: 3").table("fit.toys");
        assert_eq!(floats(&fewer, "scale"), floats(&toys, "scale")[..3]);
    }
}

#[test]
fn generated_rows_have_their_shapes_and_a_deficit_takes_some_away() {
    let project = Project::new(
        "stages:
  rows:
    uses: generate
    with:
      observables: {u: [0, 1]}
      components: {peak: {shape: gaussian, yield: 20000, mean: 0.3, sigma: 0.001}, rest: {formula: u**k, k: 2, yield: 60000}}
  moments: {uses: aggregate, in: rows, with: {by: component, values: {rows: count(), mean: mean(u), width: std(u)}}}",
    );
    let moments = project.table("moments");
    for (column, expected, errors) in [
        ("rows", [20000.0, 60000.0], [141.0, 245.0]),
        ("mean", [0.3, 0.75], [7e-6, 8e-4]),
        ("width", [0.001, 0.19365], [5e-6, 6e-4]),
    ] {
        for (component, found) in floats(&moments, column).into_iter().enumerate() {
            assert_near(found, expected[component], 4.0 * errors[component]);
        }
    }
    project.edit("yield: 20000, mean: 0.3, sigma: 0.001", "yield: -5000, mean: 0.8, sigma: 0.03");
    assert_near(project.table("rows").rows() as f64, 55000.0, 4.0 * 235.0);
    assert_has(&project.edit(", sigma: 0.03", "").refusal(""), "give a value to `peak.sigma`");
}

#[test]
fn sweights_add_up_to_the_yields_of_each_category() {
    let sums = "  sums: {uses: aggregate, in: fit.weights, with: {define: {late: t > 1}, by: late, values: {signal: sum(sweight_signal)}}}";
    let project = with_peak(1000, 3000, &format!("{SEARCH}      by: [t > 1]\n{sums}"));
    for (sum, fitted) in
        floats(&project.table("sums"), "signal").into_iter().zip(floats(&project.table("fit"), "signal.yield"))
    {
        assert_near(sum, fitted, 0.05);
    }
}

#[test]
fn sweights_beside_the_fitted_column_get_a_warning() {
    let stages = "  peak: {uses: fit_mass, in: data, with: {column: mass, range: [0.42, 0.58]}}
  kept: {uses: select, in: peak.weights, with: {cuts: [t > 0.1]}}
  scan: {uses: scan, in: kept, with: {variable: t, sweights: true, thresholds: [0.01]}}";
    let project = with_peak(500, 1000, stages);
    assert!(!project.cutflow("run").expect(0).stderr.contains("sWeights"));
    project.edit("variable: t", "variable: abs(mass - 0.5)");
    assert_has(&project.cutflow("run").expect(0).stderr, "the sWeights come from a fit of `mass`");
}

#[test]
fn nothing_depends_on_the_rows_in_a_blinded_region() {
    for binned in ["binned: false", "binned: true"] {
        let settings = [
            "blind: {region: {mass: [0.479, 0.52]}}",
            "limit: [signal]",
            "significance: [signal]",
            "profile: [background]",
            "toys: 5",
            binned,
        ];
        let project = search(0, 2000, &settings);
        let everything = || OUTPUTS.map(|(output, ending)| shown(&project, output, &format!("shown.{ending}")));
        let masses = floats(&project.table("data"), "mass");
        let write =
            |masses: Vec<f64>| project.write_table("data.parquet", &Frame::new(masses.len()).with("mass", masses));
        write(masses.clone());
        let without_signal = everything();
        write([masses, Vec::from_iter((0..300).map(|i| 0.495 + f64::from(i) * 3.1e-5))].concat());
        assert_eq!(everything(), without_signal);

        let blinded = project.table("fit");
        for name in ["signal.yield", "signal.yield_limit", "signal.yield_significance"] {
            assert!(value(&blinded, name).is_nan(), "{name}");
        }
        assert_near(
            value(&blinded, "background.in_region"),
            410.0,
            4.0 * value(&blinded, "background.in_region_error"),
        );
        let open = project.edit("[0.479, 0.52]", "null").table("fit");
        assert!(value(&open, "signal.yield_significance") > 10.0);
        let expected = |row: &Frame| value(row, "signal.yield_limit_expected");
        assert_near(expected(&blinded) / expected(&open), 1.0, 0.1);
    }
}

#[test]
fn a_blinded_parameter_is_shifted_or_left_out_everywhere() {
    let settings = [
        "start: {size: 1}",
        "profile: [size]",
        "significance: [size]",
        "limit: [size]",
        "derive: {twice: 2 * size}",
        "toys: 5",
    ];
    let project = search(777, 2000, &settings);
    let open = project.edit("sigma: 0.005", "sigma: 0.005, yield: 100 * size").table("fit");
    let open_toys = project.table("fit.toys");
    let open_scan = project.table("fit.profile");
    let blinded = project.edit("toys: 5", "toys: 5\n      blind: {parameters: {size: 5}, phrase: owl}").table("fit");

    let offset = value(&blinded, "size") - value(&open, "size");
    assert!(offset.abs() > 0.01 && offset.abs() < 5.0, "{offset}");
    for (name, shift) in [
        ("size_low", offset),
        ("size_high", offset),
        ("twice", 2.0 * offset),
        ("size_error", 0.0),
        ("background.yield", 0.0),
    ] {
        assert_near(value(&blinded, name) - value(&open, name), shift, 1e-9);
    }
    for name in ["signal.yield", "signal.yield_error", "size_significance", "size_limit", "entries", "nll"] {
        assert!(value(&blinded, name).is_nan(), "{name}");
    }
    let toys = project.table("fit.toys");
    assert_near(value(&toys, "size") - value(&open_toys, "size"), offset, 1e-9);
    assert!(value(&toys, "signal.yield").is_nan());
    assert_near(value(&project.table("fit.profile"), "value") - value(&open_scan, "value"), offset, 1e-9);
    assert_eq!(project.table("fit.curves").rows(), 0);
    assert!(floats(&project.table("fit.weights"), "sweight_signal").iter().all(|&weight| weight == 0.0));
    let figure = words(&shown(&project, "fit.figure", "fit.svg"));
    assert!(figure.contains("|Blinded|") && !figure.contains("Data") && !figure.contains("signal"), "{figure}");
    assert!(value(&project.edit("owl", "lark").table("fit"), "size") != value(&blinded, "size"));
}

#[test]
fn inference_and_curves_have_the_same_bits_everywhere() {
    let project = Project::new(
        "stages:
  data:
    uses: generate
    with:
      observables: {mass: [0.4, 0.6]}
      components: {signal: {shape: gaussian, yield: 50, mean: 0.5, sigma: 0.005}, rest: {formula: mass**2.5, yield: 900}}
  fit:
    uses: fit
    in: data
    with:
      observables: {mass: [0.4, 0.6]}
      components: {signal: {shape: gaussian, mean: 0.5, sigma: 0.005}, rest: {shape: exponential}}
      profile: signal
      limit: signal
      toys: 8
  curve:
    uses: fit_curve
    in: fit.profile
    with: {x: value, y: delta_nll, model: a * r * (x - b)**2, over: {r: [0, 1]}, start: {a: 1, b: 40}}
publish: {data.csv: data, fit.csv: fit, toys.csv: fit.toys, weights.csv: fit.weights, curve.csv: curve}",
    );
    project.assert_same_bits("");
}

#[test]
fn bad_settings_are_refused() {
    for (setting, message) in [
        ("toys: 100001", "from 1 to 100000 toys"),
        ("profile: [signal.yeild]", "signal.yield"),
        ("profile: [signal.mean]", "fixed or tied"),
        ("derive: {status: 2 * signal.yield}", "is taken"),
        ("derive: {a: b, b: signal.yield}", "`b`"),
        ("confidence: 95", "between 0.5 and 1"),
        ("blind: {parameters: {signal: 10}}", "`phrase`"),
        ("blind: {region: {mas: [0.48, 0.52]}}", "mass"),
        ("blind: {region: {mass: [480, 520]}}", "outside the range"),
    ] {
        assert_has(&search(1, 1, &[setting]).refusal(""), message);
    }
    let huge = search(20, 100, &["inject: {signal: 1e9}"]);
    assert_has(&huge.cutflow("show pipeline.yaml fit.toys").expect(2).stderr, "at most 1e8");
    assert_has(&search(1, 1, &["limit: [signal]"]).edit("mean: 0.5, ", "").refusal(""), "`signal.mean`");
}

#[test]
fn a_fit_with_no_answer_stops_none_of_its_outputs() {
    let project =
        search(0, 1, &["profile: [signal]", "limit: [signal]", "significance: [signal]", "derive: {a: signal.yield}"]);
    assert!(value(&project.table("fit"), "signal.yield_limit").is_nan());
    for (output, ending) in OUTPUTS {
        shown(&project, output, &format!("shown.{ending}"));
    }
}
