//! Scales the traces of a plot's layers, and piles up those that are stacked.

use foldhash::HashMap;

use super::super::binned::Normalise;
use super::super::heights::Heights;
use super::layer::{Layer, Trace};
use cutflow_api::prelude::*;

/// Adds up the points of a trace that share their place, as those of two stacked tables do. True if there were any.
pub fn add_repeats(trace: &mut Trace) -> bool {
    let mut places = HashMap::default();
    let mut firsts = Vec::new();
    let mut repeats = Vec::new();
    for (index, point) in trace.heights.points.iter().enumerate() {
        let place = [point.x, point.x_span[0], point.x_span[1]].map(|x| (x + 0.0).to_bits());
        let target = *places.entry(place).or_insert(firsts.len());
        if target == firsts.len() {
            firsts.push(index);
        } else {
            repeats.push((target, index));
        }
    }
    let mut sums = trace.heights.take(&firsts);
    for &(target, index) in &repeats {
        sums.add(target, &trace.heights, index);
    }
    trace.heights = sums;
    trace.tags = firsts.iter().filter_map(|&index| trace.tags.get(index).cloned()).collect();
    !repeats.is_empty()
}

/// Applies `normalise`, `scale`, `overlay` and `stack`. Gives the heights that the traces of the first stack have on
/// their own, by their positions among all traces.
pub fn scale_and_stack(layers: &[Layer], traces: &mut [Vec<Trace>]) -> Result<HashMap<usize, Heights>> {
    let mut stacks: Vec<Vec<Member<'_>>> = Vec::new();
    let all = layers.iter().zip(traces).flat_map(|(layer, traces)| traces.iter_mut().map(move |trace| (layer, trace)));
    for (position, (layer, trace)) in all.enumerate() {
        let member = Member { layer, trace, position };
        let is_alike = |other: &Member<'_>| other.is_stacked() && layer.shape() == other.layer.shape();
        match stacks.iter_mut().find(|stack| member.is_stacked() && is_alike(&stack[0])) {
            Some(stack) => stack.push(member),
            None => stacks.push(vec![member]),
        }
    }
    let mut alone = HashMap::default();
    for stack in &mut stacks {
        scale(stack);
        if stack[0].is_stacked() {
            if alone.is_empty() {
                alone.extend(stack.iter().map(|member| (member.position, member.trace.heights.clone())));
            }
            pile_up(stack)?;
        }
    }
    Ok(alone)
}

/// A trace in a stack. One that is not stacked is a stack of its own.
struct Member<'a> {
    layer: &'a Layer,
    trace: &'a mut Trace,
    position: usize,
}

impl Member<'_> {
    fn is_stacked(&self) -> bool {
        self.layer.stack && self.trace.overlay.is_none()
    }
}

fn scale(stack: &mut [Member<'_>]) {
    let total: f64 = stack.iter().map(|member| member.trace.heights.total()).sum();
    for Member { layer, trace, .. } in stack {
        let normalise = layer.normalise.unwrap_or_default();
        if trace.binned && normalise != Normalise::None {
            trace.heights.scale(|edges| normalise.factor(total, edges));
        }
        for factor in [layer.scale, trace.overlay].into_iter().flatten() {
            trace.heights.scale(|_| factor);
        }
    }
}

/// The first of the legend ends on top.
fn pile_up(stack: &mut [Member<'_>]) -> Result<()> {
    for Member { trace, .. } in stack.iter().filter(|member| member.trace.binned) {
        let mut bins: Vec<[f64; 2]> = trace.heights.points.iter().map(|point| point.x_span).collect();
        bins.sort_by(|a, b| a[0].total_cmp(&b[0]));
        ensure!(
            bins.is_sorted_by(|a, b| a[1] <= b[0]),
            "one stacked series has histograms with different bins, which cannot be added up"
        );
    }
    let mut beneath: Option<&Trace> = None;
    for Member { trace, .. } in stack.iter_mut().rev().filter(|member| !member.trace.heights.points.is_empty()) {
        if let Some(beneath) = beneath {
            let places = |trace: &Trace| Vec::from_iter(trace.heights.points.iter().map(|point| point.x));
            ensure!(places(trace) == places(beneath), "stacked series must have the same bins");
            for point in 0..beneath.heights.points.len() {
                trace.heights.add(point, &beneath.heights, point);
            }
        }
        beneath = Some(trace);
    }
    Ok(())
}
