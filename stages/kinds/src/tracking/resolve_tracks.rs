//! `resolve_tracks`: the choice among tracks that share hits.

use cutflow_ghost::Contest;

use super::columns::Ids;
use crate::tables::Best;
use cutflow_api::prelude::*;

/// Keeps the best of the tracks that share hits, in any detector. This is ambiguity resolution, or clone killing.
///
/// It takes each event's tracks from the best down, and drops one if too many of its hits are on tracks that it has
/// already kept. Of equal tracks the first is the better.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResolveTracks {
    /// Columns or expressions with a track's hits, as a list of integer ids or as one id. A negative or null id is no
    /// hit. Each entry is a detector with its own ids: join two lists from one detector with `concat(a, b)`.
    hits: Vec<Expr>,
    /// What makes a track better: `{highest: ln_l}` or `{lowest: chi2 / ndof}`. NaN and null are the worst.
    best: Best,
    /// How many hits a track may share with the better ones together: a number, or an expression such as
    /// `0.3 * len(hits)`.
    max_shared_hits: Expr,
    /// The columns that identify an event: by default the table's own id.
    #[serde(default)]
    event: Event,
}

impl Kind for ResolveTracks {
    const NAME: &'static str = "resolve_tracks";
    const INPUTS: &'static [Port] = &[Port::table("table", "A row for each track.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "The tracks that are kept, with `shared_hits`: how many are on any other track of the input.",
        ),
        Port::table("all", "Every track, with `shared_hits` and whether it is `kept`."),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.require(!self.hits.is_empty(), "hits", "name the column that holds each track's hits");
        for (index, hits) in self.hits.iter().enumerate() {
            let at = format!("hits.{index}");
            let Some(Field { ty, .. }) = plan.expression("table", hits, &at) else { continue };
            let usable = ty.is_whole() || matches!(&ty, Type::List(element) if element.is_whole());
            plan.require(usable, at, format_args!("`{hits}` is {ty}, where an integer id or a list of them is wanted"));
        }
        plan.number("table", self.best.expr(), "best");
        plan.number("table", &self.max_shared_hits, "max_shared_hits");
        if let Ok(count) = self.max_shared_hits.to_string().parse::<f64>() {
            let rule = "this is a number of hits, from 0. For a fraction of them, write `0.3 * len(hits)`";
            plan.require(count >= 0.0 && count.fract() == 0.0, "max_shared_hits", rule);
        }
        let id = self.event.plan(plan, "table");
        plan.by_events(&["table"], id);
        let schema = plan.schema("table").clone().with("shared_hits", Type::U32);
        plan.passed_output("all", schema.clone().with("kept", Type::Bool));
        plan.passed_output("table", schema);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let tracks = task.table("table")?;
        let detectors: Vec<Ids> = self.hits.iter().map(|hits| Ids::evaluate(tracks, hits)).collect::<Result<_>>()?;
        let mut merits = tracks.evaluate_floats(self.best.expr())?.into_owned();
        if matches!(self.best, Best::Lowest(_)) {
            for merit in &mut merits {
                *merit = -*merit;
            }
        }
        let limits = tracks.evaluate_floats(&self.max_shared_hits)?;
        if let Some(limit) = limits.iter().find(|&&limit| !(limit >= 0.0)) {
            bail!("`max_shared_hits` is {limit} for a track, which is no number of hits");
        }

        let mut kept = vec![false; tracks.rows()];
        let mut shared = vec![0; tracks.rows()];
        let mut contest = Contest::new(detectors.len());
        for bounds in task.events("table")?.windows(2) {
            let start = bounds[0];
            let end = bounds[1];
            contest.clear();
            for row in start..end {
                for (detector, ids) in detectors.iter().enumerate() {
                    contest.add_hits(detector, ids.row(row));
                }
                contest.end_track();
            }
            contest.decide(&merits[start..end], &limits[start..end], &mut kept[start..end], &mut shared[start..end]);
        }

        let rows: Vec<u32> = (0..tracks.rows() as u32).filter(|&row| kept[row as usize]).collect();
        let added = Frame::new(tracks.rows()).with("shared_hits", shared);
        let of_kept = added.take(&rows);
        out.pass("table", Some(rows), of_kept)?;
        out.pass("all", None, added.with("kept", kept))?;
        out.partial(&merits.iter().filter(|merit| merit.is_nan()).count())
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let unknown: usize = partials.read::<usize>()?.iter().sum();
        if unknown > 0 {
            out.warn(format!("`{}` is NaN or null for {unknown} track(s), which count as the worst", self.best.expr()));
        }
        Ok(())
    }
}
