//! What a figure needs for approval: its label, ratios, boxes, bands, overlays and panels.

use super::*;
use crate::project::assert_has;

const POINTS: &str = "x,y,y_error,y_syst_a,y_syst_b_up,y_syst_b_down,who\n\
    1,4,1,0.3,0.4,0,us\n2,8,1,0.6,0.8,0,us\n1,8,1,0,0,0,them\n2,5,1,0,0,0,them\n";
const EVENTS: &str = "x,process,w,region\n0.5,top,3,a\n0.5,top,4,a\n1.5,top,2,b\n0.5,ewk,1,a\n1.5,ewk,6,b\n\
    0.5,higgs,0.5,a\n1.5,higgs,0.25,b\n0.5,data,4,a\n1.5,data,12,b\n";
const STACKED: &str = "x: x, edges: [0, 1, 2], weight: w, y_range: [0, 20], legend: outside, layers: [
    {by: process, cuts: [process != 'data'], stack: true}, {cuts: [process == 'data'], draw: points, colour: black}]";
const BLUE: &str = "#0072b2";
const RED: &str = "#d55e00";
const BLACK: &str = "#000000";

fn plot(csv: &str, settings: &str) -> Project {
    with_csv(csv, &format!("  p:\n    uses: plot\n    in: data\n    with: {{{settings}}}\n"))
}

fn drawn(csv: &str, settings: &str) -> String {
    shown(&plot(csv, settings), "p", "p.svg")
}

/// One frame of a figure, whose y axis is known to run over `range`.
struct View<'a> {
    svg: &'a str,
    top: f64,
    height: f64,
    range: [f64; 2],
}

impl<'a> View<'a> {
    fn of(svg: &'a str, position: usize, range: [f64; 2]) -> Self {
        let svg = svg.split("<svg x=").nth(1 + position).unwrap().split("</svg>").next().unwrap();
        let number = |place: usize| svg.split('"').nth(place).unwrap().parse().unwrap();
        Self { svg, top: number(3), height: number(7), range }
    }

    fn value(&self, pixel: f64) -> f64 {
        let value = self.range[1] - (pixel - self.top) / self.height * (self.range[1] - self.range[0]);
        (100.0 * value).round() / 100.0
    }

    /// The heights of the corners of the first path in this colour that has `sign`.
    fn heights(&self, colour: &str, sign: &str) -> Vec<f64> {
        let line = self.svg.lines().find(|line| line.contains(&format!("stroke=\"{colour}\"")) && line.contains(sign));
        let steps = line.unwrap_or_else(|| panic!("no {sign} in {}", self.svg)).split('"').nth(1).unwrap();
        let after = steps.split([' ', 'V']).skip(1);
        let pixels = after.map(|rest| rest.split(char::is_alphabetic).next().unwrap().parse().unwrap());
        pixels.map(|pixel| self.value(pixel)).collect()
    }

    fn markers(&self, colour: &str) -> Vec<f64> {
        self.heights(colour, "h.01")
    }
}

#[test]
fn an_experiment_gets_its_usual_label() {
    for (label, expected) in [
        ("{name: CMS Preliminary, luminosity: 138, energy: 13}", "|CMS Preliminary|138 fb−1 (13 TeV)|"),
        ("{name: ATLAS Internal, luminosity: 0.0359, energy: 0.9}", "|ATLAS Internal|√s = 900 GeV, 35.9 pb−1|"),
        ("{name: Belle II, luminosity: '1 ab^{-1}'}", "|Belle II|1 ab−1|"),
    ] {
        assert_has(&words(&drawn(POINTS, &format!("x: x, y: y, experiment: {label}"))), expected);
    }
}

#[test]
fn boxes_show_the_systematic_error_in_the_figure_and_in_its_ratio() {
    let svg = drawn(
        POINTS,
        "x: x, y: y, by: who, y_range: [0, 10], ratio: {to: them, range: [0, 2], label: ours over theirs}",
    );
    assert_eq!(View::of(&svg, 0, [0.0, 10.0]).heights(BLUE, "fill-opacity"), [4.5, 3.7, 9.0, 7.4]);
    let strip = View::of(&svg, 1, [0.0, 2.0]);
    assert_eq!(strip.markers(BLUE), [0.5, 1.6]);
    assert_eq!(strip.heights(BLUE, "fill-opacity"), [0.56, 0.46, 1.8, 1.48]);
    assert_has(&words(&svg), "|ours over theirs|");
    assert!(!drawn(POINTS, "x: x, y: y, y_syst: 0").contains("0.16"));
}

#[test]
fn unequal_errors_make_unequal_bars() {
    let svg = drawn("x,y,y_error_up,y_error_down\n1,5,3,1\n", "x: x, y: y, y_range: [0, 10]");
    assert_eq!(View::of(&svg, 0, [0.0, 10.0]).heights(BLUE, "L"), [4.0, 8.0]);
}

#[test]
fn a_ratio_may_be_to_a_formula_or_to_a_line_with_other_points() {
    for line in ["{curve: 4 * x**2, label: model}", "{points: [[0, -8], [3, 28]], draw: line, label: model}"] {
        let layers = format!("layers: [{{cuts: [who == 'us']}}, {line}]");
        let svg = drawn(POINTS, &format!("x: x, y: y, {layers}, ratio: {{to: model, range: [0, 2]}}"));
        assert_eq!(View::of(&svg, 1, [0.0, 2.0]).markers(BLUE), [1.0, 0.5]);
    }
}

#[test]
fn each_group_is_divided_by_its_own_and_an_empty_side_is_no_mistake() {
    let layers = "layers: [{}, {y: y * x, label: theory}]";
    let svg = drawn(POINTS, &format!("x: x, y: y, by: who, {layers}, ratio: {{to: theory, range: [0, 2]}}"));
    let strip = View::of(&svg, 1, [0.0, 2.0]);
    assert_eq!(strip.markers(BLUE), [1.0, 0.5]);
    assert_eq!(strip.heights(RED, "L")[2..], [0.4, 0.6]);
    let svg = drawn(POINTS, "x: who, y: y, by: x, y_syst: 0, ratio: {to: 2, range: [0, 2]}");
    assert_eq!(View::of(&svg, 1, [0.0, 2.0]).markers(BLUE), [0.5, 1.6]);
    let svg = drawn(POINTS, "x: x, y: y, layers: [{cuts: [x > 9]}, {}], ratio: true");
    assert_has(&words(&svg), "|Ratio|");
}

#[test]
fn a_new_range_of_the_ratio_reads_no_rows() {
    let project = plot(POINTS, "x: x, y: y, by: who, ratio: {range: [0, 2]}");
    project.run("p");
    let before = shown(&project, "p", "p.svg");
    project.edit("[0, 2]}", "[0, 3]}, experiment: CMS");
    assert_eq!(project.traced("run p").tasks(), "");
    assert_ne!(shown(&project, "p", "p.svg"), before);
}

#[test]
fn an_overlay_leaves_the_stack_its_band_and_its_ratio() {
    let settings = "overlay: {higgs: 10}, ratio: {range: [0, 2]}";
    let rest = format!(
        "  h: {{uses: histogram, in: data, with: {{column: x, edges: [0, 1, 2], weight: w, by: process}}}}
  s: {{uses: stack, in: h, with: {{y_range: [0, 20], legend: outside, {settings}}}}}"
    );
    for svg in [drawn(EVENTS, &format!("{STACKED}, {settings}")), shown(&with_csv(EVENTS, &rest), "s.figure", "s.svg")]
    {
        assert_has(&words(&svg), "|higgs × 10|");
        let main = View::of(&svg, 0, [0.0, 20.0]);
        assert_eq!(main.heights(BLUE, "L"), [0.0, 8.0, 8.0, 8.0, 0.0]);
        assert_eq!(main.heights("#882255", "L"), [0.0, 5.0, 5.0, 2.5, 2.5, 0.0]);
        // The second bin has the widest band: the root of 2² + 6².
        let hatching = main.heights("#555555", "L");
        assert_eq!(hatching.iter().copied().reduce(f64::max), Some(14.32));
        assert_eq!(hatching.iter().copied().reduce(f64::min), Some(1.68));
        assert_eq!(View::of(&svg, 1, [0.0, 2.0]).markers(BLACK), [0.5, 1.5]);
    }
}

#[test]
fn a_negative_sample_hides_no_other_and_the_total_is_drawn() {
    let rows = "x,process,w\n0.5,interference,-3\n0.5,top,5\n";
    let svg =
        drawn(rows, "x: x, edges: [0, 1], weight: w, by: process, stack: true, y_range: [-10, 10], legend: outside");
    let view = View::of(&svg, 0, [-10.0, 10.0]);
    assert_eq!(view.heights(RED, "L"), [0.0, 5.0, 5.0, 0.0]);
    assert_eq!(view.heights(BLACK, "L"), [0.0, 2.0, 2.0, 0.0]);
    assert_eq!(view.value(paths(view.svg, BLUE)[1][1][1]), -3.0);
}

#[test]
fn panels_share_their_axes_their_colours_and_one_legend() {
    let svg = drawn(EVENTS, &format!("{STACKED}, panels: region, series: {{b: second}}, x_label: mass"));
    assert_eq!(View::of(&svg, 0, [0.0, 20.0]).markers(BLACK), [12.0]);
    assert_eq!(View::of(&svg, 1, [0.0, 20.0]).markers(BLACK), [4.0]);
    assert_eq!(View::of(&svg, 1, [0.0, 20.0]).heights(BLUE, "L")[1], 8.5);
    let words = words(&svg);
    for once in ["|second|", "|a|", "|top|", "|mass|", "|20|"] {
        assert_eq!(words.matches(once).count(), 1, "{once} in {words}");
    }
    // With no range given, equal values are equally high in both panels.
    let svg = drawn(POINTS, "x: x, y: y, y_syst: 0, panels: who");
    let [ours, theirs] = [0, 1].map(|panel| View::of(&svg, panel, [0.0, 10.0]).markers(BLUE));
    assert_eq!(ours[1], theirs[0]);
}

#[test]
fn a_fit_styles_and_stacks_its_components() {
    let project = with_peak(
        600,
        600,
        "  fit:
    uses: fit_mass
    in: data
    with: {column: mass, range: [0.4, 0.6], stack: true, series: {background: Combinatorial}, y_range: [0, 400],
           experiment: LHCb Simulation, x_label: '$m$ (GeV/$c^2$)', bins: 40}",
    );
    let svg = shown(&project, "fit.figure", "fit.svg");
    assert_has(&words(&svg), "|Simulation|Fit|Signal|Combinatorial|");
    assert_has(&words(&svg), "|Entries / (0.005 GeV/c2)|");
    let view = View::of(&svg, 0, [0.0, 400.0]);
    let [total, top] = [BLUE, RED].map(|colour| view.heights(colour, "L").into_iter().fold(0.0, f64::max));
    assert!(total == top && total > 200.0);
}

#[test]
fn a_fitted_curve_may_have_a_ratio_in_place_of_its_pulls() {
    let rest = "  fit: {uses: fit_curve, in: data, with: {x: x, y: y, model: a, start: {a: 1}, cuts: [who == 'us'],
    ratio: {range: [0, 2]}}}";
    let svg = shown(&with_csv(POINTS, rest), "fit.figure", "fit.svg");
    let strip = View::of(&svg, 1, [0.0, 2.0]);
    assert_eq!(strip.markers(BLACK), [0.67, 1.33]);
    assert_eq!(strip.heights(BLACK, "fill-opacity")[2..], [1.5, 1.23]);
}

#[test]
fn a_sentinel_does_not_choose_the_bins_and_true_is_blue() {
    let rows = (0..50).map(|row| format!("{},{}\n", if row < 10 { -999.0 } else { f64::from(row) / 10.0 }, row >= 45));
    let svg = drawn(&format!("x,real\n{}", String::from_iter(rows)), "x: x, by: real, bins: 1, y_range: [0, 50]");
    assert_has(&words(&svg), "|20% below the range|");
    assert_eq!(View::of(&svg, 0, [0.0, 50.0]).heights(BLUE, "L")[1], 5.0);
}

#[test]
fn a_map_is_the_same_when_its_table_is_read_in_parts() {
    let settings = "x: mass, y: t, map: true, bins: [20, 10], x_range: [0.4, 0.6], y_range: [0, 3], cuts: [label]";
    let rest = format!(
        "  parts: {{uses: plot, in: data, with: {{{settings}}}}}
  whole: {{uses: plot, in: {{table: data, unused: data}}, with: {{{settings}, layers: [{{table: table}}]}}}}"
    );
    let project = with_peak(100_000, 50_000, &rest);
    let svg = shown(&project, "parts", "p.svg");
    // An exponential of mean 2 has exp(-1.5) above 3.
    assert_has(&words(&svg), "|22% outside the range|");
    assert!(svg == shown(&project, "whole", "p.svg"));
}

#[test]
fn a_map_of_rows_is_normalised() {
    let settings = "x: x, y: y, map: true, bins: [2, 1], x_range: [0, 2], y_range: [0, 4], z_label: Share";
    let rest = format!(
        "  parts: {{uses: plot, in: data, with: {{{settings}, normalise: density}}}}
  whole: {{uses: plot, in: {{table: data, unused: data}}, with: {{{settings}, layers: [{{table: table, normalise: density}}]}}}}
  scaled: {{uses: plot, in: data, with: {{{settings}, scale: 0.0625}}}}"
    );
    // Four rows in cells with an area of 4.
    let project = with_csv("x,y\n0.5,1\n1.5,1\n1.5,2\n1.5,3\n", &rest);
    let expected = shown(&project, "scaled", "p.svg");
    assert!(shown(&project, "parts", "p.svg") == expected && shown(&project, "whole", "p.svg") == expected);
}

#[test]
fn many_dots_keep_every_stray_and_make_a_small_file() {
    let rest = "  more: {uses: select, in: data, with: {define: {y: 'where(t > 16, t, t / 16)'}}}
  strays: {uses: select, in: more, with: {cuts: [y > 2]}}
  p: {uses: plot, in: more, with: {x: mass, y: y, y_range: [0, 40]}}";
    let project = with_peak(100_000, 50_000, rest);
    let svg = shown(&project, "p", "p.svg");
    let view = View::of(&svg, 0, [0.0, 40.0]);
    let dots = Vec::from_iter(paths(view.svg, BLUE).concat().into_iter().map(|dot| view.value(dot[1])));
    let strays = floats(&project.table("strays"), "y");
    assert!(strays.len() > 10 && svg.len() < 100_000);
    assert!(strays.iter().all(|stray| dots.iter().any(|dot| (dot - stray).abs() < 0.2)));
}

#[test]
fn bad_settings_of_a_figure_are_refused() {
    for (settings, message) in [
        ("by: who, ratio: thm", "them"),
        ("by: who, ratio: {range: [2, 1]}", "low to high"),
        ("by: who, ratio: {too: us}", "`to`"),
        ("by: who, stack: true, overlay: {thm: 2}", "them"),
        ("by: who, stack: true, overlay: {us: 0}", "give a factor"),
        ("panels: wh", "who"),
        ("panels: who, map: true", "one panel"),
        ("columns: 2", "`panels`"),
        ("band: true", "`stack`"),
        ("experiment: {name: CMS, luminosity: -1}", "above zero"),
        ("layers: [{}, {points: [[7, 1]]}], ratio: true", "same bins or `x`"),
    ] {
        assert_has(&plot(POINTS, &format!("x: x, y: y, {settings}")).refusal(""), message);
    }
}
