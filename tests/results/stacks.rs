//! A stack of histograms adds up to its total.

use super::*;
use crate::project::assert_has;

const ROWS: &str = "x,process,era,w\n0.5,top,a,1\n0.5,top,b,2\n0.5,ewk,a,4\n1.5,ewk,b,8\n1.5,top,a,16\n1.5,top,a,1\n";
const BINS: &str = "column: x, edges: [0, 1, 2], weight: w";
const VIEW: &str = "x_range: [0, 2], legend: none, y_label: n";

fn plot(inputs: &str, settings: &str) -> Project {
    with_csv(
        ROWS,
        &format!(
            "  all: {{uses: histogram, in: data, with: {{{BINS}}}}}
  parts: {{uses: histogram, in: data, with: {{{BINS}, by: [process, era]}}}}
  shares: {{uses: histogram, in: data, with: {{{BINS}, by: [process, era], normalise: fraction}}}}
  top: {{uses: histogram, in: data, with: {{{BINS}, cuts: [process == 'top']}}}}
  ewk: {{uses: histogram, in: data, with: {{{BINS}, cuts: [process == 'ewk']}}}}
  other: {{uses: histogram, in: data, with: {{column: w, edges: [0, 1, 2]}}}}
  p: {{uses: plot, in: {inputs}, with: {{{VIEW}, {settings}}}}}"
        ),
    )
}

/// The outline of the first series, which is the top of a stack.
fn top(inputs: &str, settings: &str) -> Vec<[f64; 2]> {
    blue_paths(&shown(&plot(inputs, settings), "p", "p.svg")).remove(0)
}

#[test]
fn the_top_of_a_stack_is_the_histogram_of_all_its_rows() {
    let total = top("all", "y_range: [0, 30]");
    for (inputs, settings) in [
        ("parts", "stack: true"),
        ("parts", "stack: true, by: process"),
        ("[top, ewk]", "stack: true"),
        ("{a: top, b: ewk}", "layers: [{table: a, stack: true}, {table: b, stack: true}]"),
        ("{a: [top, ewk]}", "by: counted"),
        ("data", "x: x, edges: [0, 1, 2], weight: w, by: era, stack: true"),
    ] {
        assert_eq!(top(inputs, &format!("y_range: [0, 30], {settings}")), total, "{settings}");
    }
}

#[test]
fn a_stack_is_normalised_as_a_whole() {
    let total = top("all", "y_range: [0, 1], normalise: fraction");
    for (inputs, settings) in [
        ("shares", "stack: true, by: process"),
        ("[top, ewk]", "stack: true, normalise: fraction"),
        ("data", "x: x, edges: [0, 1, 2], weight: w, by: era, stack: true, normalise: fraction"),
    ] {
        assert_eq!(top(inputs, &format!("y_range: [0, 1], {settings}")), total, "{settings}");
    }
}

#[test]
fn histograms_whose_sum_would_mean_nothing_are_refused() {
    assert_has(&plot("shares", "by: process").refusal("p"), "their `fraction` does not add up");
    assert_has(&plot("{a: [top, other]}", "stack: true").refusal("p"), "histograms of both `x` and `w`");
}
