//! The error bars of counts, in every figure that shows them.

use super::*;

/// Bins with 0, 1 and 2 rows, and one with a row of weight 1 beside bins with others.
const ROWS: &str = "x,w\n1.5,1\n2.5,3\n2.5,3\n";
/// Garwood's intervals for 0, 1 and 2, from scipy's chi2.ppf.
const GARWOOD: [[f64; 2]; 3] = [[0.0, 1.8410], [0.1728, 3.2995], [0.7082, 4.6379]];
const BINS: &str = "column: x, bins: 3, range: [0, 3]";

/// Checks the bars of the first three black points, in units in which the first two markers are 1 apart.
#[track_caller]
fn assert_garwood(bars: &[[f64; 2]], markers: &[[f64; 2]]) {
    let height = |pixel: f64| (pixel - markers[0][1]) / (markers[1][1] - markers[0][1]);
    for (bin, interval) in GARWOOD.into_iter().enumerate() {
        let found = [0, 1].map(|end| height(bars[2 * bin + end][1]));
        assert!((found[0] - interval[0]).abs() + (found[1] - interval[1]).abs() < 0.02, "{bin}: {found:?}");
    }
}

/// The error bars and the markers of each panel's series in this colour.
fn points(project: &Project, output: &str, colour: &str) -> Vec<[Vec<[f64; 2]>; 2]> {
    let paths = paths(&shown(project, output, "figure.svg"), colour);
    let is_bars = |path: &[[f64; 2]]| path.len() >= 6 && path[0][0] == path[1][0] && path[0][1] > path[1][1];
    let is_points =
        |pair: &&[Vec<[f64; 2]>]| is_bars(&pair[0]) && pair[1].first().map(|at| at[0]) == Some(pair[0][0][0]);
    paths.windows(2).filter(is_points).map(|pair| [pair[0].clone(), pair[1].clone()]).collect()
}

#[test]
fn counts_have_garwoods_bars_in_every_figure_and_in_empty_bins() {
    let project = with_csv(
        ROWS,
        &format!(
            "  h: {{uses: histogram, in: data, with: {{{BINS}}}}}
  scaled: {{uses: histogram, in: data, with: {{{BINS}, normalise: density}}}}
  rows: {{uses: plot, in: data, with: {{x: x, edges: [0, 1, 2, 3], layers: [{{draw: points, colour: black}}]}}}}
  table: {{uses: plot, in: h, with: {{layers: [{{draw: points, colour: black, scale: 100}}]}}}}
  density: {{uses: plot, in: scaled, with: {{layers: [{{draw: points, colour: black}}]}}}}
  line: {{uses: fit_curve, in: h, with: {{x: centre, y: count, model: a, start: {{a: 1}}}}}}
  peak: {{uses: fit_mass, in: data, with: {{{BINS}}}}}"
        ),
    );
    for output in ["h.figure", "scaled.figure", "rows", "table", "density", "line.figure", "peak.figure"] {
        let found = points(&project, output, "#000000");
        let [bars, markers] = found.first().unwrap_or_else(|| panic!("{output} has no points"));
        assert_garwood(bars, markers);
    }
}

#[test]
fn a_ratio_keeps_the_bars_of_its_data() {
    let project = with_csv(
        ROWS,
        &format!(
            "  h: {{uses: histogram, in: data, with: {{{BINS}}}}}
  flat: {{uses: select, in: h, with: {{define: {{count: 2.5, count_error: 0.1}}}}}}
  p:
    uses: plot
    in: {{flat: flat, h: h}}
    with: {{ratio: true, layers: [{{table: flat, stack: true}}, {{table: h, draw: points, colour: black}}]}}"
        ),
    );
    let [main, ratio] = &points(&project, "p", "#000000")[..] else { panic!("each panel has the data") };
    assert_garwood(&main[0], &main[1]);
    assert_garwood(&ratio[0], &ratio[1]);
}

#[test]
fn weighted_bins_have_the_root_of_their_squares_even_where_the_weight_is_one() {
    let project = with_csv(
        ROWS,
        &format!("  h: {{uses: histogram, in: data, with: {{{BINS}, weight: w, draw: points, by: 1}}}}"),
    );
    let paths = blue_paths(&shown(&project, "h.figure", "figure.svg"));
    let [bars, markers] = &paths[..2] else { unreachable!() };
    let height = |pixel: f64| 1.0 + 5.0 * (pixel - markers[0][1]) / (markers[1][1] - markers[0][1]);
    let expected = [0.0, 2.0, 6.0 - 18f64.sqrt(), 6.0 + 18f64.sqrt()];
    assert_eq!(bars.len(), expected.len());
    assert!(bars.iter().zip(expected).all(|(end, expected)| (height(end[1]) - expected).abs() < 0.02), "{bars:?}");
}
