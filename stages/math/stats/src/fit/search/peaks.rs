//! Puts each peak on the bump where it gains most.

use super::bumps::Bump;
use super::{SHRINKAGE, Search, TRIAL};
use crate::fit::WIDEST_TAIL;
use crate::fit::cost::Cost;
use crate::fit::model::{Factor, Role, Rule};
use crate::fit::shape::{Meaning, Shape};
use crate::newton::Goal;

/// A bump above this is a peak beyond doubt, unless it is so wide a share of the range that it may be only its top.
const SURE: f64 = 6.0;
const WIDE: f64 = 0.075;
/// A peak under this share of the range is a spike, unless it gains `CONVINCING` more than chance would give somewhere
/// in the range. So is any peak of fewer rows than `FEWEST_ROWS`.
const NARROW: f64 = 1.0 / 200.0;
const CONVINCING: f64 = 3.0;
const FEWEST_ROWS: f64 = 2.5;

/// A peak, in the categories that share its position. They are numbered as the likelihood's terms are.
pub(super) struct Peak<'a> {
    pub component: usize,
    pub factor: &'a Factor,
    pub terms: Vec<usize>,
}

impl<'a> Search<'a> {
    /// First those whose position is known, and last those whose position follows from another's.
    pub(super) fn peaks(&self) -> Vec<Peak<'a>> {
        let mut peaks = Vec::new();
        for (component, factors) in self.model.components.iter().map(|component| &component.factors).enumerate() {
            let factor = &factors[self.observable];
            let Some(&centre) = factor.placing().first() else { continue };
            if self.model.parameters[centre].shared {
                peaks.push(Peak { component, factor, terms: self.all_terms() });
            } else {
                // The fullest category goes first, and gives the others what they share.
                let mut terms = self.all_terms();
                terms.sort_by(|&a, &b| self.total(b).total_cmp(&self.total(a)));
                peaks.extend(terms.into_iter().map(|term| Peak { component, factor, terms: vec![term] }));
            }
        }
        peaks.sort_by_key(|peak| {
            let centre = peak.factor.slots[0];
            (matches!(self.model.parameters[centre].rule, Rule::Tied(_)), self.is_open(centre))
        });
        peaks
    }

    /// The positions of peaks that are tied, as parameters.
    fn followers(&self) -> Vec<usize> {
        let centres =
            self.model.components.iter().filter_map(|component| component.factors[self.observable].placing().first());
        centres.copied().filter(|&centre| matches!(self.model.parameters[centre].rule, Rule::Tied(_))).collect()
    }

    /// Where a peak might be.
    fn candidates(&self, peak: &Peak) -> Vec<Bump> {
        let centre = peak.factor.slots[0];
        let p = self.model.arguments(peak.factor, &self.values, self.category(peak.terms[0]));
        let near = (!self.is_open(centre)).then_some(p[0]);
        let as_given = Bump {
            mean: p[0],
            sigma: peak.factor.shape.core_width(&p).unwrap_or_default(),
            excess: 0.0,
            significance: 0.0,
        };
        if !peak.factor.placing().iter().any(|&parameter| self.is_open(parameter)) {
            return vec![as_given];
        }
        let bumps_in = |terms: &[usize]| {
            let spectrum = self.pooled(terms);
            let mut expected = vec![0.0; spectrum.counts.len()];
            for &term in terms {
                let mut values = self.values.clone();
                values[self.position(self.model.components[peak.component].size, term)] = 0.0;
                for counts in self.model.density(&values, self.category(term)).counts(self.observable, spectrum.edges) {
                    for (total, count) in expected.iter_mut().zip(counts).filter(|(_, count)| count.is_finite()) {
                        *total += count;
                    }
                }
            }
            let mut bumps = spectrum.bumps(&expected, self.is_subtracted(), near);
            let [low, high] = self.bounds[self.position(centre, terms[0])];
            bumps.retain(|bump| near.is_some() || (low - bump.sigma..=high + bump.sigma).contains(&bump.mean));
            bumps
        };
        let mut bumps = bumps_in(&peak.terms);
        // The best bump may be that of a peak whose position is tied to this one's.
        if near.is_none()
            && let Some(&best) = bumps.first()
        {
            let [low, high] = self.bounds[self.position(centre, peak.terms[0])];
            for follower in self.followers() {
                let mean = best.mean - (self.values[self.position(follower, peak.terms[0])] - p[0]);
                if mean > low && mean < high {
                    bumps.push(Bump { mean, excess: 0.0, ..best });
                }
            }
        }
        if bumps.first().is_none_or(|best| best.significance < SURE || best.sigma > WIDE * self.along().length()) {
            let whole = self.pooled(&peak.terms).whole();
            bumps.extend(whole.map(|whole| Bump { mean: near.unwrap_or(whole.mean), ..whole }));
            if peak.terms.len() < self.spectra.len() {
                bumps.extend(bumps_in(&self.all_terms()).first().map(|bump| Bump { excess: 0.0, ..*bump }));
            }
            let [low, high] = self.bounds[self.position(centre, peak.terms[0])];
            if near.is_some() || high - low < self.along().length() {
                bumps.push(as_given);
            }
        }
        bumps
    }

    /// The values with a peak put on a bump. Peaks that wait at a known place take the bump's width for now.
    fn put(&self, peak: &Peak, bump: Bump) -> Vec<f64> {
        let mut values = self.values.clone();
        let all: f64 = peak.terms.iter().map(|&term| self.total(term)).sum();
        let share = (bump.excess / all).clamp(0.0, 0.98);
        for &term in &peak.terms {
            for (index, component) in self.model.components.iter().enumerate() {
                let factor = &component.factors[self.observable];
                let is_double = matches!(factor.shape, Shape::DoubleGaussian) && self.model.components.len() > 1;
                let sigma =
                    if is_double { bump.sigma.min(0.4 * WIDEST_TAIL * self.along().length()) } else { bump.sigma };
                for (&parameter, width) in factor.slots.iter().skip(1).zip(factor.shape.widths_for(sigma)) {
                    if !self.is_placed[self.position(parameter, term)] {
                        self.suggest(&mut values, parameter, term, width);
                    }
                }
                let size = values[self.position(component.size, term)];
                if index == peak.component {
                    self.suggest(&mut values, component.size, term, share.max(1e-4) * self.total(term));
                    self.suggest(&mut values, factor.slots[0], term, bump.mean);
                } else if !component.is_peak() {
                    self.suggest(&mut values, component.size, term, size * (1.0 - share));
                }
                // A polynomial or a formula that had to stand in for a large peak is bent out of all use.
                let is_pliant = matches!(factor.shape, Shape::Legendre(_) | Shape::Chebyshev(_) | Shape::Bernstein(_));
                if is_pliant && (share > 0.2 || !self.followers().is_empty()) {
                    for parameter in factor.parameters() {
                        self.suggest(&mut values, parameter, term, self.unfitted[self.position(parameter, term)]);
                    }
                }
            }
        }
        self.model.resolve(&mut values);
        values
    }

    /// Keeps each placed peak, and `peak`, near where it is and about as wide.
    pub(super) fn tethered(&self, values: &[f64], peak: Option<&Peak>) -> Vec<[f64; 2]> {
        let mut bounds = self.likelihood.cautious_bounds(values);
        for term in self.all_terms() {
            for (index, component) in self.model.components.iter().enumerate() {
                let factor = &component.factors[self.observable];
                let Some(sigma) = factor.shape.core_width(&self.model.arguments(factor, values, self.category(term)))
                else {
                    continue;
                };
                for (&parameter, slot) in factor.slots.iter().zip(factor.shape.slots()) {
                    let position = self.position(parameter, term);
                    let [low, high] = bounds[position];
                    let value = values[position].max(low).min(high);
                    let is_on_trial = peak.is_some_and(|peak| peak.component == index);
                    bounds[position] = match slot.meaning {
                        Meaning::Position if is_on_trial => {
                            [low.max(value - 3.0 * sigma), high.min(value + 3.0 * sigma)]
                        }
                        Meaning::Width => [low.max(value / SHRINKAGE), high],
                        _ => continue,
                    };
                }
            }
        }
        bounds
    }

    pub(super) fn place(&mut self, peak: &Peak) {
        let model = self.model;
        let bumps = self.candidates(peak);
        let histograms = self.histograms(&peak.terms, &bumps);
        let size = model.components[peak.component].size;
        let mut own = Vec::new();
        let mut yields = Vec::new();
        for &term in &peak.terms {
            own.extend(peak.factor.placing().iter().map(|&parameter| self.position(parameter, term)));
            // A peak whose place is known, or follows from this one's, takes its rows at once.
            let is_awake = |factor: &Factor| factor.slots.first().is_some_and(|&centre| !self.is_open(centre));
            let awake = model.components.iter().filter(|component| is_awake(&component.factors[self.observable]));
            yields.extend(awake.map(|component| component.size).chain([size]).map(|size| self.position(size, term)));
        }
        let is_indirect = |position: usize| matches!(model.role(model.owner(position).0), Role::Indirect);
        let is_background = |position: usize| match self.likelihood.meaning(position) {
            Some(Meaning::Position | Meaning::Width | Meaning::Endpoint | Meaning::Threshold) => false,
            _ => self.is_placed[position],
        };
        let first = self.free_in(&peak.terms, |position| {
            is_background(position) || yields.contains(&position) || is_indirect(position)
        });
        let second = self.free_in(&peak.terms, |position| {
            first.contains(&position) || own.contains(&position) || self.is_placed[position]
        });
        let without = Cost::new(self.likelihood, &histograms, self.values.clone(), Vec::new()).value();

        let mut best = None;
        let mut least = f64::INFINITY;
        for &bump in &bumps {
            let mut values = self.put(peak, bump);
            let bounds = self.tethered(&values, Some(peak));
            self.fit(&histograms, &mut values, first.clone(), &bounds, Goal::Rough(1.0));
            let value = self.fit(&histograms, &mut values, second.clone(), &bounds, TRIAL);
            let Some(price) = self.price(peak, &values, without - value) else { continue };
            if value + price < least {
                least = value + price;
                best = Some(values);
            }
        }
        // A peak that was not found stays out, with no rows.
        if let Some(values) = best {
            self.values = values;
            for position in own
                .into_iter()
                .chain(peak.terms.iter().map(|&term| model.position(size, self.likelihood.terms[term].category)))
            {
                self.is_placed[position] = true;
            }
        }
    }

    /// What a fitted peak must gain to be believed, for the many places in which it could have been. `None` for a spike.
    fn price(&self, peak: &Peak, values: &[f64], gain: f64) -> Option<f64> {
        let placing = peak.factor.placing();
        let size = self.model.components[peak.component].size;
        let p = self.model.arguments(peak.factor, values, self.category(peak.terms[0]));
        let share = peak.factor.shape.core_width(&p)? / self.along().length();
        let price = if self.is_open(placing[0]) { -libm::log(share.min(WIDE)) } else { 0.0 };
        let is_sought = |&width: &usize| self.is_open(width) && !self.is_placed[self.position(width, peak.terms[0])];
        if !placing[1..].iter().any(is_sought) || !self.is_first {
            return Some(price);
        }
        let rows: f64 = peak.terms.iter().map(|&term| values[self.position(size, term)]).sum();
        let is_few = !self.is_subtracted() && self.is_open(size) && rows < FEWEST_ROWS * self.likelihood.unit;
        (!is_few && (share > NARROW || gain > price + CONVINCING)).then_some(price)
    }
}
