//! Histograms, fits, figures and reports.

mod components;
mod error_bars;
mod figures;
mod fits;
mod histograms;
mod inference;
mod models;
mod on_demand;
mod plots;
mod reports;
mod reshaping;
mod reweight;
mod stacks;
mod systematics;

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use crate::project::Project;

/// A project whose stage `data` reads this CSV, followed by `rest`.
fn with_csv(csv: &str, rest: &str) -> Project {
    let project = Project::new(&format!("stages:\n  data: {{uses: read, with: {{path: data.csv}}}}\n{rest}"));
    project.write("data.csv", csv);
    project
}

/// The same with a Gaussian peak at 0.5 of width 0.005 on a flat background. `t` has a mean of 2 for the peak's rows,
/// and of 1 for the others.
fn with_peak(signal: usize, background: usize, rest: &str) -> Project {
    let (mut rng, rows) = (Rng::new(4, 0), signal + background);
    let label: Vec<bool> = (0..rows).map(|row| row < signal).collect();
    let mut column = |draw: fn(&mut Rng, bool) -> f64| {
        label.iter().map(|&is_signal| draw(&mut rng, is_signal)).collect::<Vec<f64>>()
    };
    let frame = Frame::new(rows)
        .with(
            "mass",
            column(|rng, is_signal| if is_signal { 0.5 + 0.005 * rng.normal() } else { rng.between(0.4, 0.6) }),
        )
        .with("t", column(|rng, is_signal| rng.exponential() * if is_signal { 2.0 } else { 1.0 }))
        .with("label", label.clone());
    let project = Project::new(&format!("stages:\n  data: {{uses: read, with: {{path: data.parquet}}}}\n{rest}"));
    project.write_table("data.parquet", &frame);
    project
}

fn floats(frame: &Frame, column: &str) -> Vec<f64> {
    frame.floats(column).unwrap().into_owned()
}

#[track_caller]
fn shown(project: &Project, output: &str, file: &str) -> String {
    project.cutflow(&format!("show pipeline.yaml {output} -o {file}")).expect(0);
    project.read(file)
}

/// The texts of a figure, between bars.
fn words(svg: &str) -> String {
    let texts = svg.split("fill-opacity=\"0\">").skip(1).filter_map(|rest| rest.split_once("</text>"));
    texts.fold("|".to_owned(), |all, (text, _)| all + text + "|")
}

fn blue_paths(svg: &str) -> Vec<Vec<[f64; 2]>> {
    paths(svg, "#0072b2")
}

/// The corners of every path that is stroked in this colour, in pixels.
fn paths(svg: &str, colour: &str) -> Vec<Vec<[f64; 2]>> {
    let corners = |line: &str| {
        let steps = line
            .split('"')
            .nth(1)
            .unwrap()
            .split(['M', 'L'])
            .filter_map(|step| step.trim_end_matches("h.01").split_once(' '));
        steps.map(|(x, y)| [x.parse().unwrap(), y.parse().unwrap()]).collect()
    };
    svg.lines().filter(|line| line.contains(&format!(r#"stroke="{colour}""#))).map(corners).collect()
}
