//! `ghost_likelihood`: a track's fit quality and missing hits as one log-likelihood.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cutflow_ghost::{MissTerm, counting_term, fit_term};

use cutflow_api::prelude::*;

/// Adds a log-likelihood that is near 0 for real tracks and very negative for ghosts, in any detector.
///
/// It is the sum of the terms that you list, after Needham, LHCb-2008-026. Each term is a column too: `ln_l_fit`, and
/// `ln_l_NAME` for each name in `counts` and `misses`. A name that is in both gives `ln_l_NAME_misses` as well.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GhostLikelihood {
    /// The term for the track fit: ln P(chi2), finite for any chi2.
    fit: Option<Fit>,
    /// Binomial terms, by name: hits found among those expected, or hits over a threshold among those found.
    counts: BTreeMap<String, Count>,
    /// Terms for drift cells that a track crossed without a hit, by name.
    misses: BTreeMap<String, Misses>,
    /// The name of the sum's column, and the start of the terms' names.
    #[serde(rename = "as")]
    name: String,
}

impl Default for GhostLikelihood {
    fn default() -> Self {
        Self { fit: None, counts: BTreeMap::new(), misses: BTreeMap::new(), name: "ln_l".to_owned() }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Fit {
    /// The fit's chi2.
    chi2: Expr,
    /// Its degrees of freedom.
    ndof: Expr,
    /// The term is divided by this, to soften the tail of poor fits.
    weight: f64,
    /// `[u1, u2]` of the beta distribution that P(chi2) follows for real tracks. Its integral up to P replaces P.
    beta: Option<[f64; 2]>,
}

impl Default for Fit {
    fn default() -> Self {
        Self { chi2: Expr::column("chi2"), ndof: Expr::column("ndof"), weight: 1.0, beta: None }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Count {
    /// The hits on the track. More than `expected` count as `expected`.
    found: Expr,
    /// The hits that it should have.
    expected: Expr,
    /// The chance of each, for a real track. Of a list, each track takes the likeliest.
    efficiency: Vec<f64>,
    /// The term is 0 where this is false.
    #[serde(default)]
    when: Option<Expr>,
}

/// Each miss adds ln(`floor` + exp(`slope` r + `offset`)), with r its distance from the wire.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Misses {
    /// A list column with each miss's distance.
    distances: String,
    /// The density of misses near the wire.
    floor: f64,
    /// How fast it rises towards the wall, in the inverse of the distances' unit.
    slope: f64,
    /// Sets where it rises.
    offset: f64,
    /// The term is 0 where this is false.
    #[serde(default)]
    when: Option<Expr>,
}

impl Kind for GhostLikelihood {
    const NAME: &'static str = "ghost_likelihood";
    const INPUTS: &'static [Port] = &[Port::table("table", "A row for each track.")];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The tracks, with `ln_l` and a column for each term.")];

    fn plan(&self, plan: &mut Plan<'_>) {
        let positive = |x: f64| x > 0.0 && x.is_finite();
        if let Some(fit) = &self.fit {
            plan.number("table", &fit.chi2, "fit.chi2");
            plan.number("table", &fit.ndof, "fit.ndof");
            plan.require(positive(fit.weight), "fit.weight", "this must be above 0");
            plan.require(fit.beta.into_iter().flatten().all(positive), "fit.beta", "both must be above 0");
        }
        for (name, count) in &self.counts {
            let at = |setting: &str| format!("counts.{name}.{setting}");
            plan.number("table", &count.found, &at("found"));
            plan.number("table", &count.expected, &at("expected"));
            if let Some(when) = &count.when {
                plan.condition("table", when, &at("when"));
            }
            let sound = !count.efficiency.is_empty() && count.efficiency.iter().all(|&e| 0.0 < e && e < 1.0);
            plan.require(sound, at("efficiency"), "an efficiency is a fraction above 0 and below 1");
        }
        for (name, misses) in &self.misses {
            let at = |setting: &str| format!("misses.{name}.{setting}");
            super::columns::read_list(plan, "table", &misses.distances, &at("distances"));
            if let Some(when) = &misses.when {
                plan.condition("table", when, &at("when"));
            }
            plan.require(positive(misses.floor), at("floor"), "this must be above 0");
            plan.require(misses.slope.is_finite(), at("slope"), "this must be finite");
            plan.require(misses.offset.is_finite(), at("offset"), "this must be finite");
        }

        let terms = self.term_columns();
        plan.require(!terms.is_empty(), "", "there is no term: give `fit`, `counts` or `misses`");
        if let Some((_, twice)) = terms.iter().enumerate().find(|(index, term)| terms[..*index].contains(term)) {
            plan.mistake("", format_args!("two terms would both be the column `{twice}`: rename one"));
        }
        let columns = std::iter::once(&self.name).chain(&terms);
        plan.output("table", columns.fold(plan.schema("table").clone(), |schema, name| schema.with(name, Type::F64)));
        plan.by_rows("table");
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let tracks = task.table("table")?;
        let mut terms = Vec::new();
        if let Some(Fit { chi2, ndof, weight, beta }) = &self.fit {
            terms.push(fit_term(&tracks.evaluate_floats(chi2)?, &tracks.evaluate_floats(ndof)?, *weight, *beta));
        }
        for (name, count) in &self.counts {
            terms.push(count.term(tracks).with_context(|| format!("in `counts.{name}`"))?);
        }
        for Misses { distances, floor, slope, offset, when } in self.misses.values() {
            let lists = tracks.lists(distances)?;
            let term = MissTerm { floor: *floor, slope: *slope, offset: *offset };
            terms.push(only_when(when, tracks, term.ln(&lists.offsets, lists.values.floats()?.into_owned()))?);
        }

        let mut sum = vec![0.0; tracks.rows()];
        for term in terms.iter() {
            for (sum, term) in sum.iter_mut().zip(term) {
                *sum += term;
            }
        }
        let undefined = sum.iter().filter(|sum| sum.is_nan()).count();
        let mut added = Frame::new(tracks.rows()).with(&self.name, sum);
        for (name, term) in self.term_columns().into_iter().zip(terms) {
            added.set(name, term);
        }
        out.pass("table", None, added)?;
        out.partial(&undefined)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let undefined: usize = partials.read::<usize>()?.iter().sum();
        if undefined > 0 {
            let cause = "a value is missing, chi2 is negative or ndof is not above 0";
            out.warn(format!("`{}` is NaN for {undefined} tracks, where {cause}", self.name));
        }
        Ok(())
    }
}

impl GhostLikelihood {
    fn term_columns(&self) -> Vec<String> {
        let misses =
            |name: &String| if self.counts.contains_key(name) { format!("{name}_misses") } else { name.clone() };
        let fit = self.fit.iter().map(|_| "fit".to_owned());
        let terms = fit.chain(self.counts.keys().cloned()).chain(self.misses.keys().map(misses));
        terms.map(|term| format!("{}_{term}", self.name)).collect()
    }
}

impl Count {
    fn term(&self, tracks: &Frame) -> Result<Vec<f64>> {
        let mut odd_rows = Vec::new();
        let found = tracks.evaluate(&self.found)?;
        let expected = tracks.evaluate(&self.expected)?;
        // Counts are most often bytes, which need no check.
        if let ([0, 0], Some(found), Some(expected)) =
            ([found.null_count(), expected.null_count()], found.values::<u8>(), expected.values())
        {
            return only_when(&self.when, tracks, counting_term(found, expected, &self.efficiency));
        }
        let mut counts = |expr, column| as_counts(column, |row, value| odd_rows.push((row, expr, value)));
        let found = counts(&self.found, &found)?;
        let expected = counts(&self.expected, &expected)?;
        let mut terms = counting_term(&found, &expected, &self.efficiency);
        for &(row, ..) in odd_rows.iter() {
            terms[row] = f64::NAN;
        }
        let terms = only_when(&self.when, tracks, terms)?;
        match odd_rows.into_iter().find(|&(row, _, value)| terms[row].is_nan() && !value.is_nan()) {
            Some((_, expr, value)) => bail!("`{expr}` is {value} for a track, which is no number of hits"),
            None => Ok(terms),
        }
    }
}

/// `odd` is told of each row that is missing, negative or no integer.
fn as_counts(column: &Column, mut odd: impl FnMut(usize, f64)) -> Result<Cow<'_, [u32]>> {
    column.numbers().or_else(|_| {
        let count = |(row, &value): (usize, &f64)| {
            if f64::from(value as u32) != value {
                odd(row, value);
            }
            value as u32
        };
        Ok(column.floats()?.iter().enumerate().map(count).collect())
    })
}

fn only_when(condition: &Option<Expr>, tracks: &Frame, mut terms: Vec<f64>) -> Result<Vec<f64>> {
    let Some(condition) = condition else { return Ok(terms) };
    for (term, truth) in terms.iter_mut().zip(tracks.test(condition)?) {
        let otherwise = if truth == Truth::False { 0.0 } else { f64::NAN };
        *term = if truth == Truth::True { *term } else { otherwise };
    }
    Ok(terms)
}
