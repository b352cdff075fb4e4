//! Chooses what a plot's strip of ratios divides by what.

use cutflow_expr::unknown_name;
use cutflow_figure::{Panel, Series};

use super::super::ratio::{Formula, Ratio, Term};
use super::Plot;
use super::assemble::{Part, Role};
use cutflow_api::prelude::*;

/// Gives each panel its strip, all with one range.
pub(super) fn add_strips(plot: &Plot, ratio: &Ratio, parts: &mut [Part], out: &mut dyn Sink) -> Result<()> {
    let known = || parts.iter().flat_map(|part| &part.roles).flat_map(|role| &role.names);
    for name in ratio.to.iter().chain(&ratio.of) {
        ensure!(known().any(|known| known == name), "in `ratio`, {}", unknown_name("series", name, known()));
    }
    let mut strips = Vec::new();
    let mut unmatched = Vec::new();
    for part in &*parts {
        strips.push(divided(plot, ratio, part, &mut unmatched)?);
    }
    ensure!(
        unmatched.is_empty() || strips.iter().any(|strip| !strip.ratios.is_empty()),
        "`ratio` needs a second series with the same bins or `x` as the one that it divides by, or a line"
    );
    if !unmatched.is_empty() {
        unmatched.dedup();
        let names = unmatched.join("`, `");
        out.warn(format!("the ratio leaves out `{names}`, with other bins or `x`. Choose the series in `ratio.of`"));
    }
    let strips = Vec::from_iter(strips.into_iter().map(|strip| [strip.bands, strip.ratios].concat()));
    let axis = ratio.axis("Ratio", strips.iter().flatten());
    for (part, series) in parts.iter_mut().zip(strips) {
        part.figure.lower = Some(Panel { y: axis.clone(), ..ratio.strip("", series) });
    }
    Ok(())
}

#[derive(Default)]
struct Strip {
    bands: Vec<Series>,
    ratios: Vec<Series>,
}

/// `unmatched` gets the names of the series that cannot be divided.
fn divided(plot: &Plot, ratio: &Ratio, part: &Part, unmatched: &mut Vec<String>) -> Result<Strip> {
    let formula = |role: &Role| {
        let curve = plot.layers.get(role.layer)?.curve.as_ref()?;
        let scale = plot.layers[role.layer].scale.unwrap_or(1.0);
        let evaluate = move |places: &[f64]| {
            let heights = curve.evaluate_formula(places.len(), &|_| Some(places))?;
            Ok(heights.into_iter().map(|height| scale * height).collect())
        };
        Some(Box::new(evaluate) as Box<Formula<'_>>)
    };
    let formulas = Vec::from_iter(part.roles.iter().map(formula));
    let term = |index: usize| Term {
        series: part.roles[index].alone.as_ref().unwrap_or(&part.figure.main.series[index]),
        formula: formulas[index].as_deref(),
        log: [plot.log_x, plot.log_y],
    };
    let all = 0..part.roles.len();
    let is_stacked = |index: usize| part.roles[index].alone.is_some();
    let chosen: Vec<usize> = match (&ratio.to, &part.total) {
        (Some(name), _) => all.clone().filter(|&index| part.roles[index].names.contains(name)).collect(),
        (None, Some(_)) => all.clone().filter(|&index| is_stacked(index)).collect(),
        (None, None) => all.clone().take(1).collect(),
    };
    let is_whole_stack = all.clone().all(|index| is_stacked(index) == chosen.contains(&index));
    let total = part.total.as_ref().map(Term::of);

    let mut numerators = Vec::new();
    for index in all.clone().filter(|index| !chosen.contains(index)) {
        let role = &part.roles[index];
        let is_named = ratio.of.iter().any(|name| role.names.contains(name));
        if is_named || (ratio.of.is_empty() && !role.is_overlay && !is_stacked(index)) {
            numerators.push((term(index), role.group.as_str(), role.names.first().map_or("", String::as_str)));
        }
    }
    if ratio.of.is_empty() && !chosen.iter().any(|&index| is_stacked(index)) {
        numerators.extend(total.map(|total| (total, "", "the stack")));
    }

    let mut strip = Strip::default();
    let only = match chosen[..] {
        [] => return Ok(strip),
        _ if is_whole_stack => total,
        [index] => Some(term(index)),
        _ => None,
    };
    strip.bands.extend(only.map(|divisor| divisor.band()));
    for (numerator, group, name) in numerators {
        // If several series have the name, each group is divided by its own.
        let own = chosen.iter().find(|&&index| part.roles[index].group == group);
        let divisor = only.or(own.map(|&index| term(index)));
        match divisor.map(|divisor| numerator.over(&divisor)).transpose()?.flatten() {
            Some(series) => strip.ratios.push(series),
            None => unmatched.push(name.to_owned()),
        }
    }
    Ok(strip)
}
