//! Adds up the tasks' cut flows, and says what was lost on the way.

use super::background::Pairs;
use super::request::Style;
use crate::shared::cut_flow::CutFlow;
use cutflow_api::prelude::*;

pub const USABLE: &str = "usable_tracks";
pub const HAS_VERTEX: &str = "has_vertex";
/// The share of fits that may fail without a word.
const FAILURES: f64 = 0.01;

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub flow: CutFlow,
    pub unknown_charges: u64,
    /// Events that have no other to be mixed with.
    pub unmixed: u64,
    pub fits: u64,
    pub failures: u64,
}

impl Style {
    /// What the cut flow counts.
    pub fn combinations(self) -> &'static str {
        match self {
            Self::V0 => "pairs",
            Self::Decay => "combinations",
        }
    }
}

pub fn merge(style: Style, pairs: Pairs, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
    let mut total = Tally::default();
    for tally in partials.read::<Tally>()? {
        total.flow.add(&tally.flow);
        total.unknown_charges += tally.unknown_charges;
        total.unmixed += tally.unmixed;
        total.fits += tally.fits;
        total.failures += tally.failures;
    }
    let Tally { flow, unknown_charges, unmixed, fits, failures } = total;
    if unknown_charges > 0 {
        out.warn(format!("{unknown_charges} track(s) are in no pair, since their charge is NaN or null"));
    }
    if unmixed > 0 {
        out.warn(format!(
            "{unmixed} event(s) are mixed with none, since they have no vertex or are alone in their class"
        ));
    }
    for (step, why) in [
        (USABLE, "a track has a value that is missing or infinite, no momentum, or an impossible covariance"),
        (HAS_VERTEX, "their event has no primary vertex"),
    ] {
        let Some([before, after]) = flow.0.array_windows().find(|[_, after]| after.name == step) else { continue };
        if after.passed < before.passed {
            let lost = before.passed - after.passed;
            out.warn(format!("{lost} of {} {} are left out: {why}", before.passed, style.combinations()));
        }
    }
    if failures as f64 > FAILURES * fits as f64 {
        let conversions = if style == Style::V0 { "`decay: gamma`" } else { "`collinear: true`" };
        out.warn(format!(
            "{failures} of {fits} fits failed ({:.1}%). The cut flow says how. `max_dr` spares the fit tracks that are \
             far apart, and conversions need {conversions}",
            100.0 * failures as f64 / fits as f64
        ));
    }
    if flow.0.first().is_some_and(|all| all.passed == 0) {
        let lack = match (style, pairs) {
            (Style::Decay, _) => "no event has tracks or candidates with the charges of all the products",
            (_, Pairs::Opposite | Pairs::Rotated) => "no event has tracks of both charges",
            (_, Pairs::SameSign) => "no event has two tracks of one charge",
            (_, Pairs::Mixed) => "no two events have a vertex and tracks of opposite charge",
        };
        out.warn(lack.to_owned());
    } else if let Some(warning) = flow.warning() {
        out.warn(warning);
    }
    out.table("cutflow", flow.frame())
}
