//! `scan`: purity and efficiency against a threshold, and the choice of a working point.

mod bias;
mod columns;
mod groups;
pub mod keys;
mod settings;
mod targets;
mod thresholds;

use cutflow_learn::Goal;
use cutflow_learn::scan::{Curve, ScannedRows, Thresholds, Total, scan};
use rayon::prelude::*;

use self::columns::Layout;
use self::groups::{Division, Group};
use self::settings::Errors;
pub use self::settings::{Expected, Scan};
pub use self::targets::CLASS;
use self::targets::Target;
use self::thresholds::Given;
use super::classes::Labelled;
use super::inputs::{self, nullable};
use super::sculpting;
use crate::shared::weights;
use cutflow_api::Step;
use cutflow_api::prelude::*;

/// The most rows of the main table, each of which takes about 700 bytes while it is made.
const MAX_POINTS: usize = 2_000_000;

/// One group's curve, and the rows that had no place on it.
struct Scanned {
    curve: Curve,
    without_value: usize,
    without_class: usize,
}

impl Kind for Scan {
    const NAME: &'static str = "scan";
    const STEPS: &'static [Step<Self>] = &[bias::STEP];
    const ALWAYS_RUN: &'static [&'static str] = &["bias"];
    const INPUTS: &'static [Port] = &[
        Port::table("table", "The labelled rows."),
        Port::table("total", "The particles that the efficiency is taken over. By default, the signal rows.")
            .optional(),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "For each `threshold`: the `true` and `false` rows that pass, the particles `found` of the `total`, and the \
             `significance`. The fractions `purity`, `efficiency`, `ghost_rate`, `rejection` and `relative_efficiency` \
             each have `_error`, `_low` and `_high`. With `baseline`, also `baseline_purity`, `baseline_efficiency`, \
             `gain`, `purity_gain` and `false_ratio`, each with `_error`.",
        ),
        Port::table(
            "summary",
            "The `auc` with its error, and the same columns at the working point. They are null if it cannot be reached.",
        ),
        sculpting::BIAS,
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        self.plan_settings(plan);
        let mut keys = Schema::default();
        if self.scans_each_class(plan.schema("table")) {
            keys.set(Field::new(CLASS, Type::Text));
        }
        let columns = self.layout().frame(Frame::new(0), &[]);
        for (index, key) in self.by.iter().enumerate() {
            let Some(field) = plan.expression("table", key, &format!("by.{index}")) else { continue };
            plan.require(
                field.ty.value_type().is_some(),
                "by",
                format_args!("rows cannot be grouped by a {}", field.ty),
            );
            let name = field.name.as_str();
            let taken = columns.has(name) || keys.has(name) || ["auc", "auc_error"].contains(&name);
            plan.require(!taken, "by", format_args!("the result has another column `{name}`"));
            keys.set(field);
            if groups::divides(key, plan.schema("total")) {
                plan.expression("total", key, "by");
            }
        }
        let (table, summary) = self.tables(&Frame::empty(&keys), &[]);
        plan.output("table", table.schema().clone());
        plan.output("summary", summary.schema().clone());
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let total = task.table("total").ok();
        let division = Division::new(table, total, &self.by)?;
        let targets = self.targets(table.schema())?;
        self.check_size(&division, targets.len())?;
        let id = &task.event_id("table")?.columns;
        let matching = self.match_columns(id, |column| total.is_none_or(|total| total.has(column)));
        let rows_of = |frame: &Frame, rows: Option<&[u32]>| rows.map_or_else(|| frame.clone(), |rows| frame.take(rows));
        let mut scanned = Vec::new();
        for target in &targets {
            let of_group = |group: &Group| {
                let total = total.map(|total| rows_of(total, group.total.as_deref()));
                self.scan_group(target, &rows_of(table, group.table.as_deref()), total, id, &matching)
            };
            let groups = inputs::collect_all(division.groups.par_iter().map(of_group))?;
            let without_value: usize = groups.iter().map(|group| group.without_value).sum();
            if without_value > 0 {
                let variable = &target.variable;
                out.warn(format!("`{variable}` is NaN or null in {without_value} row(s), which pass no threshold"));
            }
            scanned.extend(groups);
        }
        self.classes().warn_of_unclassed(scanned.iter().map(|group| group.without_class).sum(), out);
        if division.unmatched > 0 {
            let rows = division.unmatched;
            out.warn(format!("{rows} row(s) of `total` are left out, since the table has no row in their groups"));
        }
        let curves: Vec<Curve> = scanned.into_iter().map(|group| group.curve).collect();
        let count = |fails: fn(&Curve) -> bool| match curves.iter().filter(|curve| fails(curve)).count() {
            0 => None,
            _ if self.by.is_empty() && targets.len() == 1 => Some(String::new()),
            failures => Some(format!(" in {failures} of {} groups", curves.len())),
        };
        if table.rows() == 0 {
            out.warn("the table has no rows, so there is no purity and no AUC".into());
        } else if let Some(place) = count(|curve| curve.auc.value.is_nan()) {
            out.warn(format!("there are no signal or no background rows{place}, so there is no AUC"));
        }
        if let Some(place) = count(|curve| curve.working_point.is_none()) {
            out.warn(format!("no threshold meets the goal{place}, so the working point is null"));
        }
        let thresholds = curves.iter().map(|curve| curve.working_point.as_ref().map(|point| point.threshold));
        out.state(&Vec::from_iter(thresholds))?;
        let (table, summary) = self.tables(&targets::keys(&targets, &division.keys), &curves);
        out.table("table", table)?;
        out.table("summary", summary)
    }
}

impl Scan {
    fn check_size(&self, division: &Division, classes: usize) -> Result<()> {
        let given = self.thresholds.as_ref().map(|thresholds| thresholds.values().len());
        // Thresholds that are not given lie between rows.
        let automatic = |group: &Group| group.table.as_ref().map_or(usize::MAX, Vec::len).min(self.max_thresholds);
        let points =
            classes * division.groups.iter().map(|group| given.unwrap_or_else(|| automatic(group))).sum::<usize>();
        ensure!(
            points <= MAX_POINTS,
            "the thresholds of {} groups make {points} rows, and a scan makes {MAX_POINTS} at most. Use fewer of either",
            classes * division.groups.len()
        );
        Ok(())
    }

    fn scan_group(
        &self,
        target: &Target,
        table: &Frame,
        total: Option<Frame>,
        id: &[String],
        matching: &[String],
    ) -> Result<Scanned> {
        let Labelled { ref table, labels, mut weights, mixture, unclassed, .. } = target.classes(self).label(table)?;
        let values = table.evaluate_floats(&target.variable)?;
        let mut without_value: Vec<usize> = (0..values.len()).filter(|&row| values[row].is_nan()).collect();
        if let Some(mixture) = &mixture {
            without_value.sort_by_key(|&row| mixture.rows[row]);
            without_value.dedup_by_key(|row| mixture.rows[*row]);
        }
        let factors = self.expected.map_or([1.0; 2], |expected| expected.scale(&labels, &mut weights));
        let baseline = self.baseline.as_ref().map(|baseline| inputs::holds(table, baseline)).transpose()?;
        let total = match total {
            None if !matching.is_empty() => Some(table.take(&keys::own_particles(table, &labels, matching)?)),
            total => total,
        };

        let by_event =
            (self.errors == Errors::Events).then(|| keys::EventNumbers::new(table, total.as_ref(), id)).transpose()?;
        let mut total_weights = Vec::new();
        let mut particles = None;
        if let Some(total) = &total {
            let weights = weights::of(total, self.total_weight()).context("in `total`")?;
            total_weights = weights.map_or_else(|| vec![1.0; total.rows()], |weights| weights.into_owned());
            for weight in total_weights.iter_mut() {
                *weight *= factors[1];
            }
            if !matching.is_empty() {
                particles = Some(keys::particles(table, &labels, total, matching, by_event.as_ref())?);
            }
        }
        // A row that counts in both classes is one unit in the errors.
        let units = by_event.or_else(|| Some(keys::EventNumbers::of_rows(mixture?.rows, total_weights.len())));
        let rows = ScannedRows {
            values: &values,
            labels: &labels,
            weights: weights.as_deref(),
            baseline: baseline.as_deref(),
            threshold_error: self.threshold_error,
            events: units.as_ref().map(|units| &units.of_table[..]),
            total: total.map(|_| Total {
                weights: &total_weights,
                events: units.as_ref().map(|units| &units.of_total[..]),
                particles: particles.as_deref(),
            }),
        };
        let given = self.thresholds.as_ref().map(Given::values);
        let thresholds = given.as_deref().map_or(Thresholds::Automatic(self.max_thresholds), Thresholds::Given);
        let curve = scan(rows, self.keep, thresholds, self.at);
        Ok(Scanned { curve, without_value: without_value.len(), without_class: unclassed })
    }

    fn layout(&self) -> Layout {
        let punzi = if let Some(Goal::Punzi(sigmas)) = self.at { Some(sigmas) } else { None };
        Layout {
            weighted: self.total_weight().is_some() || self.classes().is_mixture() || self.expected.is_some(),
            baseline: self.baseline.is_some(),
            punzi,
        }
    }

    /// The main table and the summary, for groups with these keys.
    fn tables(&self, keys: &Frame, curves: &[Curve]) -> (Frame, Frame) {
        let groups: Vec<u32> =
            (0..).zip(curves).flat_map(|(group, curve)| std::iter::repeat_n(group, curve.points.len())).collect();
        // A threshold from a stage that had no answer is NaN, and has none either.
        let points: Vec<_> = curves
            .iter()
            .flat_map(|curve| &curve.points)
            .map(|point| Some(point).filter(|point| !point.threshold.is_nan()))
            .collect();
        let working_points: Vec<_> = curves.iter().map(|curve| curve.working_point.as_ref()).collect();
        let areas = keys
            .clone()
            .with("auc", nullable(curves.iter().map(|curve| curve.auc.value)))
            .with("auc_error", nullable(curves.iter().map(|curve| curve.auc.error)));
        (self.layout().frame(keys.take(&groups), &points), self.layout().frame(areas, &working_points))
    }
}
