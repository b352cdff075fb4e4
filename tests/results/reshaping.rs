//! Histograms of several axes, and histograms made from histograms.

use super::*;
use crate::project::assert_has;

/// Each weight is a power of two, so a sum tells which rows are in it. The last three are outside an axis.
const ROWS: &str =
    "x,y,kind,w\n0.5,1,a,1\n1.5,1,b,2\n2.5,3,a,4\n3.5,3,a,8\n0.5,5,b,16\n9,1,a,32\n-1,3,b,64\n1.5,99,a,128\n";
const MAP: &str = "column: [x, y], edges: [[0, 1, 2, 3, 4], [0, 2, 4, 6]], weight: w";

fn from_map(settings: &str) -> Project {
    with_csv(
        ROWS,
        &format!(
            "  map: {{uses: histogram, in: data, with: {{{MAP}, by: kind}}}}
  h: {{uses: histogram, in: map, with: {{{settings}}}}}"
        ),
    )
}

#[test]
fn two_axes_have_a_row_for_each_bin_and_a_map() {
    let project =
        with_csv(ROWS, &format!("  map: {{uses: histogram, in: data, with: {{{MAP}}}}}\n  p: {{uses: plot, in: map}}"));
    let table = project.table("map");
    assert_eq!(floats(&table, "count"), [1.0, 0.0, 16.0, 2.0, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 8.0, 0.0]);
    assert_eq!(floats(&table, "y_high")[..4], [2.0, 4.0, 6.0, 2.0]);
    assert_eq!(floats(&table, "x_centre")[..4], [0.5, 0.5, 0.5, 1.5]);
    for output in ["map.figure", "p"] {
        assert_has(&words(&shown(&project, output, "figure.svg")), "|88% outside the range|");
    }
}

#[test]
fn a_projection_sums_the_other_axes_with_their_flow() {
    for (settings, expected) in [
        ("column: x", &[17.0, 130.0, 4.0, 8.0][..]),
        ("column: y", &[35.0, 76.0, 16.0]),
        ("column: x, cuts: [2 <= y < 6]", &[16.0, 0.0, 4.0, 8.0]),
        ("column: x, cuts: [y > 4]", &[16.0, 128.0, 0.0, 0.0]),
        ("column: x, cuts: [x >= 1, x < 3]", &[130.0, 4.0]),
        ("column: x, cuts: ['kind == \"b\" or y < 2']", &[17.0, 2.0, 0.0, 0.0]),
        ("column: x, rebin: 2, flow: fold", &[211.0, 44.0]),
        ("column: x, edges: [1, 2, 4], flow: fold", &[211.0, 44.0]),
        ("column: x, range: [2, 4], bins: 1, scale: 0.5", &[6.0]),
        ("column: x, bins: 1, by: kind", &[141.0, 18.0]),
        ("column: x, bins: 1, by: y", &[3.0, 12.0, 16.0]),
        ("column: x, bins: 1, weight: 'where(kind == \"a\", 1, -1)'", &[123.0]),
        ("column: [y, x], rebin: [3, 2]", &[19.0, 12.0]),
    ] {
        assert_eq!(floats(&from_map(settings).table("h"), "count"), expected, "{settings}");
    }
    let sliced = from_map("column: x, bins: 1, by: y, scale: -2").table("h");
    assert_eq!(floats(&sliced, "y_low"), [0.0, 2.0, 4.0]);
    assert_eq!(floats(&sliced, "count_error"), [20f64.sqrt(), 320f64.sqrt(), 32.0]);
}

#[test]
fn what_the_bins_cannot_answer_is_refused() {
    for (settings, message) in [
        ("cuts: [2 <= y < 5]", "splits the bin with `y` from 4 to 6"),
        ("cuts: [2.01 < y < 2.02]", "splits the bin with `y` from 2 to 4"),
        ("cuts: [y < 50]", "splits the bin with `y` above 6"),
        ("cuts: [x < y]", "splits the bin"),
        ("cuts: [y == 2]", "keeps no bin"),
        ("column: x, rebin: 3", "cannot be merged 3 at a time"),
        ("column: x, edges: [0, 1.5, 4]", "1.5 is no edge of the axis `x`"),
        ("column: z", "there is no binned axis `z`"),
        ("column: x, weight: y", "`y` has no one value in a bin"),
        ("by: [x, y]", "at least one axis must keep its bins"),
    ] {
        assert_has(&from_map(settings).refusal("h"), message);
    }
}

#[test]
fn stacked_instances_are_one_histogram_with_their_flow() {
    let project = with_csv(
        ROWS,
        "  each:
    uses: histogram
    in: data
    foreach: {sample: {top: 1, ewk: 1000}}
    with: {column: x, edges: [0, 2, 4], weight: w * $item.sample}
  h: {uses: histogram, in: each@*, with: {flow: fold}}",
    );
    assert_eq!(floats(&project.table("h"), "count"), [211.0 * 1001.0, 44.0 * 1001.0]);
    let project = project.edit("flow: fold}", "flow: fold, by: sample}");
    assert_eq!(floats(&project.table("h"), "count"), [211.0, 44.0, 211_000.0, 44_000.0]);
    assert_eq!(floats(&project.edit("ewk: 1000", "ewk: 2").table("h"), "count"), [211.0, 44.0, 422.0, 88.0]);
    assert_has(&project.edit(", by: sample", "").edit("sample", "variation").refusal("h"), "would count events twice");
    project.edit("  h: {", "  p: {uses: plot, in: each@*, with: {stack: true}}\n  h: {");
    assert_has(&project.refusal("p"), "would count events twice");
    project.edit("stack: true", "stack: false").run("p");
    assert_has(&project.edit("[0, 2, 4]", "[0, $item.variation, 4]").refusal("h"), "different bins on axis `x`");
}

#[test]
fn sums_and_ratios_of_two_histograms_have_independent_errors() {
    let combined = |port: &str| {
        with_csv(
            "x,a,b\n0.5,6,1\n0.5,8,1\n1.5,3,0\n",
            &format!(
                "  a: {{uses: histogram, in: data, with: {{column: x, edges: [0, 1, 2], weight: a}}}}
  b: {{uses: histogram, in: data, with: {{column: x, edges: [0, 1, 2], weight: b}}}}
  h: {{uses: histogram, in: {{table: a, {port}: b}}}}
  merged: {{uses: histogram, in: h, with: {{rebin: 2}}}}"
            ),
        )
    };
    // The first bins are 14 ± 10 and 2 ± √2.
    for (port, name, value, variance) in [
        ("plus", "count", 16.0, 102.0),
        ("minus", "count", 12.0, 102.0),
        ("times", "count", 28.0, 792.0),
        ("over", "ratio", 7.0, 49.5f64),
    ] {
        let table = combined(port).table("h");
        assert_eq!([floats(&table, name)[0], floats(&table, &format!("{name}_error"))[0]], [value, variance.sqrt()]);
    }
    let ratio = combined("over");
    assert_has(&ratio.cutflow("run h").expect(0).stderr, "1 filled bin(s) have no value, since `over` is 0");
    assert_has(&ratio.refusal("merged"), "the `ratio` of several bins does not add up");
}

#[test]
fn measurements_keep_their_errors_and_unequal_bins_are_drawn_for_each_unit() {
    let project = with_csv(
        "pt,n,n_error\n1,10,3\n1.5,20,4\n4,40,2\n",
        "  h:
    uses: histogram
    in: data
    with: {column: pt, edges: [0, 2, 6], weight: n, weight_error: n_error, normalise: width, x_label: 'pT [GeV]'}",
    );
    let table = project.table("h");
    assert_eq!(floats(&table, "count_error"), [5.0, 2.0]);
    assert_eq!([floats(&table, "per_unit"), floats(&table, "per_unit_error")], [[15.0, 10.0], [2.5, 0.5]]);
    assert_has(&words(&shown(&project, "h.figure", "figure.svg")), "|Entries / GeV|");
    project.edit("normalise: width", "normalise: fraction");
    assert_has(&words(&shown(&project, "h.figure", "figure.svg")), "|Fraction / bin|");
}

#[test]
fn an_infinite_bin_is_counted_and_drawn() {
    let project = with_csv(
        ROWS,
        "  h: {uses: histogram, in: data, with: {column: x, edges: [0, 1, .inf], weight: w, draw: steps, by: 1}}
  p: {uses: plot, in: h}",
    );
    assert_eq!(floats(&project.table("h"), "count"), [17.0, 174.0]);
    for output in ["h.figure", "p"] {
        let svg = shown(&project, output, "figure.svg");
        assert_has(&words(&svg), "|25% below the range|");
        assert_has(&words(&svg), "|The last bin of x has no end|");
    }
}

#[test]
fn a_plot_reports_what_lies_past_its_range() {
    let project = with_csv(
        ROWS,
        "  h: {uses: histogram, in: data, with: {column: x, bins: 11, range: [-1, 10]}}
  rows: {uses: plot, in: data, with: {x: x, x_range: [0, 4]}}
  bins: {uses: plot, in: h, with: {x_range: [0, 2]}}",
    );
    let said = project.cutflow("run").expect(0).stderr;
    assert_has(&said, "rows: `x` is in no bin for 2 of 8 values: 1 below 0, 1 above 4");
    assert_has(&said, "% above the range");
    let quiet = project.edit("x_range", "flow: quiet, x_range").cutflow("run").expect(0).stderr;
    assert!(!quiet.contains("above"), "{quiet}");
}

#[test]
fn a_histograms_table_from_a_file_is_still_drawn() {
    let project = with_csv(
        ROWS,
        "  h: {uses: histogram, in: data, with: {column: x, edges: [-2, 1, 10], by: kind}}\n  p: {uses: plot, in: h}",
    );
    let direct = shown(&project, "p", "direct.svg");
    project.write("data.csv", project.csv("h"));
    project.write("pipeline.yaml", "stages:\n  h: {uses: read, with: {path: data.csv}}\n  p: {uses: plot, in: h}");
    assert_eq!(shown(&project, "p", "stored.svg"), direct);
}

#[test]
fn an_efficiency_is_the_same_from_rows_and_from_histograms() {
    let bins = "column: x, edges: [0, 2, 4, 6]";
    let project = with_csv(
        ROWS,
        &format!(
            "  found: {{uses: select, in: data, with: {{cuts: [kind == 'a']}}}}
  passed: {{uses: histogram, in: found, with: {{column: [x, y], bins: 6, range: [0, 6]}}}}
  total: {{uses: histogram, in: data, with: {{column: [x, y], bins: 6, range: [0, 6]}}}}
  kinds: {{uses: histogram, in: data, with: {{{bins}, by: kind}}}}
  condition: {{uses: efficiency, in: data, with: {{{bins}, passing: kind == 'a'}}}}
  tables: {{uses: efficiency, in: {{passed: found, total: data}}, with: {{{bins}}}}}
  histograms: {{uses: efficiency, in: {{passed: passed, total: total}}, with: {{{bins}}}}}
  category: {{uses: efficiency, in: kinds, with: {{passing: kind == 'a'}}}}
  backwards: {{uses: efficiency, in: {{passed: data, total: found}}, with: {{{bins}}}}}"
        ),
    );
    let table = project.table("condition");
    assert_eq!(format!("{:?}", floats(&table, "efficiency")), "[0.5, 1.0, NaN]");
    // For 2 of 2, the lower end is the square root of the tail's probability.
    assert!((floats(&table, "efficiency_low")[1] - 0.158_655_253_931_457_f64.sqrt()).abs() < 1e-10);
    for other in ["tables", "histograms", "category"] {
        assert_eq!(project.csv(other), project.csv("condition"), "{other}");
    }
    assert_has(&project.cutflow("run backwards").expect(0).stderr, "in 1 bin(s) `passed` is no part of `total`");
}

#[test]
fn histograms_have_the_same_bits_on_any_processor() {
    let project = with_peak(
        70_000,
        80_000,
        "  map: {uses: histogram, in: data, with: {column: [mass, t], bins: [200, null], range: [[0.45, 0.55], null], edges: [null, [0, 1, 3, .inf]], weight: t, by: floor(4 * t)}}
  slice: {uses: histogram, in: map, with: {column: mass, rebin: 4, cuts: [t > 1]}}
  share: {uses: efficiency, in: data, with: {column: t, bins: 9, range: [0, 9], passing: label, weight: mass}}
publish: {map.csv: map, slice.csv: slice, share.csv: share, share.svg: share.figure}",
    );
    project.assert_same_bits("");
}
