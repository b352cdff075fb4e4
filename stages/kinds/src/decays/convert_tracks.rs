//! `convert_tracks`: tracks as an experiment stores them, in the one form that the fits take.

use std::ops::Range;

use cutflow_api::prelude::*;
use cutflow_particles::RIGIDITY;
use cutflow_table::read::TREE_ENTRY;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::physics::{MOMENTUM, POSITION, Units, covariance_columns};
use super::stored_covariance::{Covariance, NumberLists};
use super::track_layout::{Layout, TrackRows, Wishes};
use super::track_parameters::{Form, Stored};
use crate::learning::collect_all;
use crate::shared::patterns;

const TRACK: &str = "track";
const CHARGE: &str = "charge";
/// Where along its track one of EDM4hep's states is.
const LOCATION: &str = "location";
/// So many tracks are converted at a time, which keeps their columns in the processor's cache.
const BLOCK_TRACKS: usize = 1024;

/// Turns an experiment's track parameters and their covariance into a point and a momentum, as the fits want them.
///
/// The input has a row for each track, or a row for each event with lists. The columns are found by their usual names,
/// in any letter case and behind any prefix. The covariance may be the elements `cov_d0_d0`, `cov_d0_z0` and so on, or
/// `sigma_d0` and `rho_d0_z0`, or the list `covariance`, or the lists `variances` and `correlations`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConvertTracks {
    /// The stored parameters.
    form: Form,
    /// What stands before the tracks' columns, such as `InDetTrackParticles`. It may be left out if there is only one.
    collection: Option<String>,
    /// The columns or expressions for any parameters that have other names, as in `{q_over_p: charge / p}`.
    #[serde(default)]
    columns: IndexMap<String, Expr>,
    /// The point that the parameters are about, as numbers or expressions. By default each track's `vx vy vz` or
    /// `referencePoint`, for ATLAS the beam line, and else the origin.
    reference: Option<[Expr; 3]>,
    /// For `lcio` and `belle2`, the field along z in tesla, as a number or an expression.
    field: Option<Expr>,
    /// Those of the input, which the output keeps. By default the experiment's own.
    units: Option<Units>,
    /// Of an event's lists, those to give each track, by name or pattern and without the collection's prefix. By default,
    /// all of the collection's.
    keep: Option<Vec<String>>,
    /// The columns that identify an event: by default the table's own id.
    #[serde(default)]
    event: Event,
}

/// What the summary may have to say.
#[derive(Default, Serialize, Deserialize)]
struct Remarks {
    unusable: usize,
    lacks_correlations: bool,
    mixes_locations: bool,
}

impl Kind for ConvertTracks {
    const NAME: &'static str = "convert_tracks";
    const INPUTS: &'static [Port] = &[Port::table("table", "A row for each track, or for each event.")];
    const OUTPUTS: &'static [Port] = &[Port::table(
        "table",
        "A row for each track, with `track`, `charge`, `x y z`, `px py pz`, the covariance from `cov_x_x` to \
         `cov_pz_pz`, and the input's other columns.",
    )];

    fn plan(&self, plan: &mut Plan<'_>) {
        if let Err(mistake) = self.try_plan(plan) {
            plan.mistakes.push(mistake);
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let frame = task.table("table")?;
        let layout = self.wishes().layout(frame.schema())?;
        let mut remarks = Remarks {
            lacks_correlations: layout.covariance.as_ref().is_some_and(|stored| !stored.has_correlations()),
            ..Remarks::default()
        };
        for rows in TrackRows::batches(frame, layout.leader())? {
            let batch = frame.slice(rows.clone());
            let tracks = TrackRows::of(&batch, layout.leader())?;
            let mut added = self.carried(&batch, &layout, &tracks, task.events("table").ok())?;
            if self.form == Form::Lcio {
                let locations =
                    added.floats(LOCATION).or_else(|_| batch.floats(&format!("{}{LOCATION}", layout.prefix)));
                remarks.mixes_locations |= locations.is_ok_and(|all| all.iter().any(|location| *location != all[0]));
            }
            let (charges, columns) = self.convert(&layout, &tracks)?;
            remarks.unusable += charges.null_count();
            added.set(CHARGE, charges);
            for (name, column) in converted_names(&layout).into_iter().zip(columns) {
                added.set(name, column);
            }
            let owners = || tracks.rows.iter().map(|row| row + rows.start as u32).collect();
            out.pass("table", tracks.events.is_some().then(owners), added)?;
        }
        out.partial(&remarks)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let remarks: Vec<Remarks> = partials.read()?;
        let unusable: usize = remarks.iter().map(|remarks| remarks.unusable).sum();
        if unusable > 0 {
            out.warn(format!(
                "{unusable} track(s) have no charge, since a parameter is missing or their curvature is 0"
            ));
        }
        if remarks.iter().any(|remarks| remarks.lacks_correlations) {
            out.warn("the parameters have errors but no correlations, which are taken as 0".to_owned());
        }
        if remarks.iter().any(|remarks| remarks.mixes_locations) {
            out.warn(
                "the states are at several places along their tracks. Keep one, as with `location == 1`".to_owned(),
            );
        }
        Ok(())
    }
}

fn converted_names(layout: &Layout) -> Vec<String> {
    let mut names = Vec::from_iter(POSITION.iter().chain(&MOMENTUM).map(|&name| name.to_owned()));
    if layout.covariance.is_some() {
        names.extend(covariance_columns().map(|(_, _, name)| name));
    }
    names
}

/// How many lists lie around a type's numbers. `None` if it has none.
fn depth_of_numbers(ty: &Type) -> Option<usize> {
    match ty {
        Type::List(item) => depth_of_numbers(item).map(|depth| depth + 1),
        _ => ty.is_number().then_some(0),
    }
}

impl ConvertTracks {
    fn wishes(&self) -> Wishes<'_> {
        let Self { form, collection, columns, reference, .. } = self;
        Wishes { form: *form, collection: collection.as_deref(), columns, reference: reference.as_ref() }
    }

    fn units(&self, layout: &Layout) -> Result<Units, Mistake> {
        self.units.or_else(|| self.form.units(&layout.prefix)).ok_or_else(|| {
            let advice = "`units: {length: mm, momentum: MeV}` for ATLAS, or `{length: mm, momentum: GeV}` for ACTS";
            Mistake::new("form", format!("the perigees' units are not known. Give {advice}"))
        })
    }

    fn try_plan(&self, plan: &mut Plan<'_>) -> Result<(), Mistake> {
        let table = plan.schema("table");
        let layout = self.wishes().layout(table)?;
        let name = self.form.name();
        match (self.form.needs_field(), &self.field) {
            (true, None) => plan.mistake("form", format!("the form `{name}` needs `field`, in tesla along z")),
            (false, Some(_)) => plan.mistake("field", format!("the form `{name}` has its momentum without a field")),
            _ => {}
        }
        let Some(is_listed) = self.plan_expressions(plan, &layout) else { return Ok(()) };

        let mut output = if is_listed { Schema::default() } else { table.clone() };
        output.fields.retain(|field| !layout.is_of_covariance(&field.name));
        let mut has_track = !is_listed && table.has(TRACK);
        if is_listed {
            for (stored, field) in self.members(table, &layout)? {
                plan.read("table", &stored, "keep");
                has_track |= field.name == TRACK;
                output.set(field);
            }
        } else {
            plan.require(self.keep.is_none(), "keep", "the tracks are rows already, and keep all their columns");
            let location = format!("{}{LOCATION}", layout.prefix);
            if self.form == Form::Lcio && table.has(&location) {
                plan.read("table", &location, "");
            }
        }
        if self.plan_numbering(plan, is_listed, has_track) {
            output.set(Field::new(TRACK, Type::I64));
        }
        output.set(Field::new(CHARGE, Type::I32));
        let units = self.units(&layout)?;
        for (index, name) in converted_names(&layout).into_iter().enumerate() {
            let field = Field::new(name, Type::F64);
            let unit = [units.length.name(), units.momentum.name()].get(index / 3).copied();
            output.set(unit.map_or_else(|| field.clone(), |unit| field.clone().with_unit(unit)));
        }
        if is_listed {
            // An event's other lists would be repeated for each of its tracks.
            let of_events =
                table.fields.iter().filter(|field| field.ty.value_type().is_some() && !output.has(&field.name));
            let of_events = Vec::from_iter(of_events.cloned());
            output.fields.extend(of_events);
        }
        plan.passed_output("table", output);
        Ok(())
    }

    /// Says whether the table has a row for each event. `None` if that cannot be told.
    fn plan_expressions(&self, plan: &mut Plan<'_>, layout: &Layout) -> Option<bool> {
        let place = |expr: &Expr| match self.columns.iter().find(|(_, given)| *given == expr) {
            Some((name, _)) => format!("columns.{name}"),
            None if self.field.as_ref() == Some(expr) => "field".to_owned(),
            None if self.reference.iter().flatten().any(|given| given == expr) => "reference".to_owned(),
            None => "form".to_owned(),
        };
        let leader = plan.expression("table", layout.leader(), &place(layout.leader()))?;
        let tracks = usize::from(leader.ty.is_list());
        let numbers = layout.numbers().into_iter().chain(&self.field).map(|expr| (expr, 0..=tracks, "a number"));
        let lists = layout.lists().into_iter().map(|expr| (expr, tracks + 1..=tracks + 1, "a list of numbers"));
        for (expr, depths, wanted) in numbers.chain(lists) {
            if let Some(field) = plan.expression("table", expr, &place(expr)) {
                let fits = depth_of_numbers(&field.ty).is_some_and(|depth| depths.contains(&depth));
                let found = &field.ty;
                plan.require(fits, place(expr), format_args!("`{expr}` is {found}, where each track needs {wanted}"));
            }
        }
        Some(tracks == 1)
    }

    /// Splits the work, and says whether the tracks are to be numbered. A track's number is its place among its event's,
    /// or else its entry in one of several trees, which is how ALICE's other tables name it.
    fn plan_numbering(&self, plan: &mut Plan<'_>, is_listed: bool, has_track: bool) -> bool {
        let has_id = self.event.find(plan, "table").is_some_and(|id| !id.is_empty());
        let is_in_tree = plan.schema("table").get(TREE_ENTRY).is_some_and(|field| field.ty == Type::I64);
        self.event.settle(plan);
        plan.by_rows("table");
        if is_listed {
            let advice = "Give `read` the setting `index: true`, or name its columns with `event`";
            let is_settled = has_id || self.event.declared().is_some();
            plan.require(
                is_settled,
                "event",
                format_args!("the table has no id, so its tracks would lose their events. {advice}"),
            );
        }
        if has_track || is_listed {
            return !has_track;
        }
        if is_in_tree {
            plan.read("table", TREE_ENTRY, "");
        } else if has_id {
            let id = self.event.plan(plan, "table");
            plan.by_events(&["table"], id);
        }
        is_in_tree || has_id
    }

    /// The event's lists that each track gets an item of: their names in the table, and their fields among the tracks.
    fn members(&self, table: &Schema, layout: &Layout) -> Result<Vec<(String, Field)>, Mistake> {
        let mut offered = Schema::default();
        for field in &table.fields {
            if let (Some(member), Type::List(item)) = (field.name.strip_prefix(&layout.prefix), &field.ty) {
                offered.fields.push(Field { ty: (**item).clone(), ..field.renamed(member) });
            }
        }
        let stored = |field: &Field| format!("{}{}", layout.prefix, field.name);
        let kept = match &self.keep {
            Some(patterns) => patterns::pick(&offered, patterns, "keep")?,
            // Without a prefix, nothing tells the tracks' lists from the event's others.
            None if layout.prefix.is_empty() => Schema::default(),
            None => offered.fields.into_iter().filter(|field| !layout.is_of_covariance(&stored(field))).collect(),
        };
        Ok(kept.fields.into_iter().map(|field| (stored(&field), field)).collect())
    }

    /// Each track's items of its event's lists, and its number. `events` has their bounds, if rows are split by them.
    fn carried(
        &self,
        frame: &Frame,
        layout: &Layout,
        tracks: &TrackRows<'_>,
        events: Option<&[usize]>,
    ) -> Result<Frame> {
        let mut carried = Frame::new(tracks.rows.len());
        if tracks.events.is_some() {
            for (stored, field) in self.members(frame.schema(), layout)? {
                let column = tracks.column(&Expr::column(&stored));
                carried.set(field.name, column.map_err(|error| anyhow::anyhow!("{error}. Name the others in `keep`"))?);
            }
        }
        if carried.has(TRACK) {
            return Ok(carried);
        }
        if let Some(bounds) = tracks.events.as_deref().or(events) {
            carried.set(TRACK, Vec::from_iter(bounds.windows(2).flat_map(|event| 0..(event[1] - event[0]) as i64)));
        } else if frame.has(TREE_ENTRY) {
            carried.set(TRACK, frame.column(TREE_ENTRY)?.clone());
        }
        Ok(carried)
    }

    /// Gives the charges, and then a column for each of [`converted_names`].
    fn convert(&self, layout: &Layout, tracks: &TrackRows<'_>) -> Result<(Column, Vec<Vec<f64>>)> {
        let read = |exprs: &[Expr]| exprs.iter().map(|expr| tracks.numbers(expr)).collect::<Result<Vec<_>>>();
        let mut givens = read(&layout.givens)?;
        if let Some(field) = &self.field {
            let units = self.units(layout)?;
            let rigidity = RIGIDITY * units.momentum.per_gev() / units.length.per_cm();
            givens.push(tracks.numbers(field)?.into_iter().map(|tesla| rigidity * tesla).collect());
        }
        let covariance =
            |stored: &Covariance<_, _>| stored.read(|expr| tracks.numbers(expr), |expr| tracks.lists(expr));
        let stored_columns = StoredColumns {
            form: self.form,
            parameters: read(&layout.parameters)?,
            givens,
            reference: read(&layout.reference)?,
            covariance: layout.covariance.as_ref().map(covariance).transpose()?,
        };

        let count = tracks.rows.len();
        let mut charges = vec![0; count];
        let mut columns = Vec::from_iter(converted_names(layout).iter().map(|_| vec![0.0; count]));
        let mut blocks = Vec::from_iter(charges.chunks_mut(BLOCK_TRACKS).map(|charges| (charges, Vec::new())));
        for column in &mut columns {
            for ((_, block), values) in blocks.iter_mut().zip(column.chunks_mut(BLOCK_TRACKS)) {
                block.push(values);
            }
        }
        let done = blocks.into_par_iter().enumerate().map(|(index, (charges, mut columns))| {
            let first = index * BLOCK_TRACKS;
            stored_columns.convert(first..first + charges.len(), charges, &mut columns)
        });
        collect_all(done)?;
        let is_usable = Vec::from_iter(charges.iter().map(|&charge| charge != 0));
        Ok((Column::from(charges).with_valid(&is_usable), columns))
    }
}

/// The values of a [`Layout`], each with an item for every track.
struct StoredColumns {
    form: Form,
    parameters: Vec<Vec<f64>>,
    givens: Vec<Vec<f64>>,
    reference: Vec<Vec<f64>>,
    covariance: Option<Covariance<Vec<f64>, NumberLists>>,
}

impl StoredColumns {
    /// A track that has no finite point and momentum gets the charge 0.
    fn convert(&self, tracks: Range<usize>, charges: &mut [i32], columns: &mut [&mut [f64]]) -> Result<()> {
        let elements = Vec::from_iter(covariance_columns().map(|(row, column, _)| [row, column]));
        let (state_columns, covariance_columns) = columns.split_at_mut(6);
        for (place, track) in tracks.enumerate() {
            let mut converted = self.form.convert(Stored {
                parameters: std::array::from_fn(|index| self.parameters[index][track]),
                givens: std::array::from_fn(|index| self.givens.get(index).map_or(0.0, |values| values[track])),
            });
            for (coordinate, reference) in converted.state.iter_mut().zip(&self.reference) {
                *coordinate += reference[track];
            }
            if converted.state.iter().chain([&converted.signed_curvature]).all(|value| value.is_finite()) {
                charges[place] = if converted.signed_curvature > 0.0 { 1 } else { -1 };
            }
            for (column, value) in state_columns.iter_mut().zip(converted.state) {
                column[place] = value;
            }
            if let Some(stored) = &self.covariance {
                let covariance = converted.covariance(&stored.of(track)?);
                for (values, &[row, column]) in covariance_columns.iter_mut().zip(&elements) {
                    values[place] = covariance[row][column];
                }
            }
        }
        Ok(())
    }
}
