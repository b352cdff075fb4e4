//! `label`: gives each row its class, and divides the events into a training and a test sample.

mod truth;

use std::collections::BTreeMap;

use cutflow_learn::Split;

use crate::shared::particles::Written;
use cutflow_api::Rows;
use cutflow_api::events::{ENTRY, FILE};
use cutflow_api::prelude::*;
use cutflow_table::Mask;

/// Marks rows as true or false, or with the name of their class, and divides the events into a training and a test sample.
///
/// Say what is true in one of four ways: with the condition `signal`; with the two inputs `signal` and `background`;
/// for decays, with the input `truth` and `decay` or `pdg`; or for tracks, with the input `truth` and `segments`. For
/// several classes, give the conditions `classes`, or an input for each: `in: {prompt: a, nonprompt: b, background: c}`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Label {
    /// The condition for a signal row. A row for which it is unknown is not signal.
    signal: Option<Expr>,
    /// With `signal`, the condition for a background row, such as the sidebands. Rows that meet neither are left out.
    background: Option<Expr>,
    /// In place of `signal`, the condition for each of several classes: `{pion: pdg == 211, kaon: pdg == 321}`. The label is
    /// then the name of the class, and rows that are of none are left out.
    classes: BTreeMap<String, Expr>,
    /// A whole chain, as in `Xi- -> (Lambda -> p+ pi-) pi-`. A row is signal if its `daughters` are just these final
    /// particles of one such decay or of its conjugate. Resonances on the way, and radiated photons, are passed over.
    /// `truth` needs the columns `particle` (an id within the event), `pdg` and `parent` (-1 for none).
    decay: Option<Written>,
    /// In place of `decay`, the PDG code of the decaying particle, or a list of them. A row is signal if its daughters all
    /// have one parent of this species, whatever they are.
    pdg: Vec<i64>,
    /// The columns that hold each daughter's `particle`, which is negative for none. With `decay`, they are in its order.
    daughters: Vec<String>,
    /// List columns with the hit ids of each segment of a track. A track is true if one particle made `min_fraction` of
    /// the hits in each segment that has any. `truth` needs the columns `hit` and `particle`, which is negative for noise.
    segments: Vec<String>,
    /// With `segments`, the least share of a segment's hits. It is above 0.5.
    min_fraction: f64,
    /// The share of the events that goes to `.test`. With 0 there is no `.train` or `.test`.
    test_fraction: f64,
    /// The columns that identify an event: by default the table's own id. With `none`, rows are
    /// divided by a hash of their values.
    event: Event,
    /// Chooses another division.
    seed: u64,
}

impl Default for Label {
    fn default() -> Self {
        Self {
            signal: None,
            background: None,
            classes: BTreeMap::new(),
            decay: None,
            pdg: Vec::new(),
            daughters: vec!["particle_pos".into(), "particle_neg".into()],
            segments: Vec::new(),
            min_fraction: 0.7,
            test_fraction: 0.25,
            event: Event::default(),
            seed: 0,
        }
    }
}

impl Kind for Label {
    const NAME: &'static str = "label";
    const NAMES_IN_PLACE_OF_FIRST: bool = true;
    const INPUTS: &'static [Port] = &[
        Port::table("table", "The rows to label.").optional(),
        Port::table("truth", "The simulated particles or hits of the same events.").optional(),
        Port::table("signal", "In place of `table`, the signal rows. Only the columns of both inputs are kept.")
            .optional(),
        Port::table("background", "With `signal`, the background rows.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "The rows with `label`. By truth, also with the matched `particle`, which is -1 in a background row.",
        ),
        Port::table("train", "The rows of the training events.").optional(),
        Port::table("test", "The rows of the test events.").optional(),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let given: Vec<&str> = plan.inputs.iter().map(|input| input.name).collect();
        let class_inputs = class_inputs(&given);
        let inputs = [plan.has("table"), plan.has("truth"), !class_inputs.is_empty()];
        plan.require(self.decay.is_none() || self.pdg.is_empty(), "pdg", "give this or `decay`, but not both");
        let is_decay = self.decay.is_some() || !self.pdg.is_empty();
        let has_conditions = self.signal.is_some() || !self.classes.is_empty();
        let schema = match (inputs, [has_conditions, is_decay, !self.segments.is_empty()]) {
            ([true, false, false], [true, false, false]) => self.plan_conditions(plan),
            ([true, true, false], [false, true, false] | [false, false, true]) => self.plan_truth(plan),
            ([false, false, true], [false, false, false]) if class_inputs.len() > 1 => {
                self.plan_tables(plan, &class_inputs)
            }
            _ => {
                let ways = "one table and the condition `signal`, or `classes`; the inputs `signal` and `background`, or \
                            one for each class; or the inputs `table` and `truth`, with `decay`, `pdg` or `segments`";
                return plan.mistake("", format_args!("say what is true in one of these ways: {ways}"));
            }
        };
        plan.require(
            self.background.is_none() || self.signal.is_some(),
            "background",
            "this needs the condition `signal`",
        );
        plan.require((0.0..1.0).contains(&self.test_fraction), "test_fraction", "this is at least 0, and below 1");
        let outputs: &[&str] = if self.test_fraction > 0.0 { &["table", "train", "test"] } else { &["table"] };
        let have_one_id = class_inputs.windows(2).all(|pair| plan.events(pair[0]) == plan.events(pair[1]));
        for output in outputs {
            if have_one_id {
                plan.passed_output(output, schema.clone());
            } else {
                plan.output(output, schema.clone());
            }
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        if task.input("table").is_none() {
            let inputs = class_inputs(&Vec::from_iter(task.inputs.iter().map(|(name, _)| name.as_str())));
            for &input in &inputs {
                let rows = task.table(input)?.rows();
                let labels: Column =
                    if inputs == TWO_CLASSES { vec![input == "signal"; rows].into() } else { vec![input; rows].into() };
                self.pass(task, input, None, &Frame::new(rows).with("label", labels), out)?;
            }
            return Ok(());
        }
        let table = task.table("table")?;
        let (added, kept) = match &self.signal {
            Some(signal) => self.by_conditions(table, signal, out)?,
            None if !self.classes.is_empty() => self.by_classes(table, out)?,
            None => {
                let particles = match &self.decay {
                    Some(Written(chain)) => truth::chains(task, &self.daughters, chain)?,
                    None if self.pdg.is_empty() => truth::owners(task, &self.segments, self.min_fraction)?,
                    None => truth::parents(task, &self.daughters, &self.pdg)?,
                };
                let labels: Vec<bool> = particles.iter().map(|&particle| particle != truth::NONE).collect();
                (Frame::new(table.rows()).with("label", labels).with("particle", particles), None)
            }
        };
        self.pass(task, "table", kept, &added, out)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let unknown: usize = partials.read::<usize>()?.iter().sum();
        if unknown > 0 {
            let fate =
                if self.background.is_some() || !self.classes.is_empty() { "left out" } else { "labelled false" };
            out.warn(format!("{unknown} row(s) are {fate}, since a NaN or null leaves their class unknown"));
        }
        Ok(())
    }
}

const TWO_CLASSES: [&str; 2] = ["signal", "background"];

/// Those of the `given` inputs that each hold one class. Beside `table`, others can only be for expressions to call.
fn class_inputs<'a>(given: &[&'a str]) -> Vec<&'a str> {
    let is_class = |name: &&str| TWO_CLASSES.contains(name) || (!given.contains(&"table") && *name != "truth");
    given.iter().copied().filter(is_class).collect()
}

/// The columns that both tables have, in types that hold both.
fn shared(one: &Schema, other: &Schema) -> Schema {
    let both = |field: &Field| Some(Field { ty: field.ty.widen(&other.get(&field.name)?.ty)?, ..field.clone() });
    one.fields.iter().filter_map(both).filter(|field| !matches!(field.ty, Type::Unsupported(_))).collect()
}

/// Whether a column is among those that stand for the id of a row that has none. Its place among the files is not.
fn tells_row(field: &Field) -> bool {
    field.ty.value_type().is_some() && field.name != FILE && field.name != ENTRY
}

impl Label {
    /// Declares the columns that decide a row's side, among those in `schema`.
    fn plan_sides(&self, plan: &mut Plan<'_>, input: &str, schema: &Schema) {
        if self.test_fraction == 0.0 {
            return self.event.settle(plan);
        }
        if self.event.plan(plan, input).is_empty() {
            for field in schema.fields.iter().filter(|field| tells_row(field)) {
                plan.read(input, &field.name, "event");
            }
        }
    }

    fn plan_conditions(&self, plan: &mut Plan<'_>) -> Schema {
        for (at, condition) in [("signal", &self.signal), ("background", &self.background)] {
            if let Some(condition) = condition {
                plan.condition("table", condition, at);
            }
        }
        for (name, condition) in &self.classes {
            plan.condition("table", condition, &format!("classes.{name}"));
        }
        plan.require(
            self.classes.is_empty() || self.signal.is_none(),
            "classes",
            "give this or `signal`, but not both",
        );
        plan.require(self.classes.len() != 1, "classes", "name two or more");
        self.plan_sides(plan, "table", plan.schema("table"));
        plan.by_rows("table");
        plan.schema("table").clone().with("label", if self.classes.is_empty() { Type::Bool } else { Type::Text })
    }

    fn plan_truth(&self, plan: &mut Plan<'_>) -> Schema {
        if self.segments.is_empty() {
            plan.require(!self.daughters.is_empty(), "daughters", "name at least one column");
            if let Some(Written(chain)) = &self.decay {
                let rule = format!("name a column for each of the {} final particles of `decay`", chain.ends());
                plan.require(self.daughters.len() == chain.ends(), "daughters", rule);
            }
            for column in &self.daughters {
                plan.read_number("table", column, "daughters");
            }
            for column in ["particle", "pdg", "parent"] {
                plan.read_number("truth", column, "pdg");
            }
        } else {
            plan.require(
                self.min_fraction > 0.5 && self.min_fraction <= 1.0,
                "min_fraction",
                "this is above 0.5, and at most 1",
            );
            for (index, column) in self.segments.iter().enumerate() {
                let at = format!("segments.{index}");
                if let Some(Field { ty, .. }) = plan.read("table", column, &at) {
                    let usable = matches!(ty, Type::List(element) if element.is_whole());
                    plan.require(usable, at, format_args!("column `{column}` is {ty}, not a list of hit ids"));
                }
            }
            for column in ["hit", "particle"] {
                plan.read_number("truth", column, "segments");
            }
        }
        let id = self.event.plan(plan, "table");
        plan.by_events(&["table", "truth"], id);
        plan.schema("table").clone().with("label", Type::Bool).with("particle", Type::I64)
    }

    fn plan_tables(&self, plan: &mut Plan<'_>, inputs: &[&str]) -> Schema {
        let first = inputs[0];
        let mut schema = plan.schema(first).clone();
        for &input in inputs {
            let is_table = matches!(plan.shape(input), Some(Shape::Table(_)));
            plan.require(is_table, "", format_args!("the input `{input}` is a class, so it must be a table"));
            schema = shared(&schema, plan.schema(input));
        }
        plan.require(
            !schema.fields.is_empty(),
            "",
            format_args!("`{}` have no column in common", inputs.join("` and `")),
        );
        for input in inputs {
            self.plan_sides(plan, input, &schema);
        }
        // Without a column of its id, the events of one table would run together.
        for &other in &inputs[1..] {
            if let [Some(ours), Some(theirs)] = [first, other].map(|input| self.event.find(plan, input))
                && ours != theirs
            {
                let ids =
                    format!("`{first}` has the event id [{}], and `{other}` [{}]", ours.join(", "), theirs.join(", "));
                plan.mistake(
                    "event",
                    format_args!("{ids}. Define the missing columns, or name those of both with `event`"),
                );
            }
        }
        // The outputs take the id of the leading table, so it should be one that shows all its columns.
        let leader = inputs.iter().rfind(|input| plan.events(input).dropped.is_empty());
        plan.whole(leader.unwrap_or(&first));
        schema.with("label", if inputs == TWO_CLASSES { Type::Bool } else { Type::Text })
    }

    /// The names of the rows' classes, and the rows that have one.
    fn by_classes(&self, table: &Frame, out: &mut dyn Sink) -> Result<(Frame, Option<Vec<u32>>)> {
        let mut labels: Vec<Option<&str>> = vec![None; table.rows()];
        let mut is_unknown = vec![false; table.rows()];
        for (name, condition) in &self.classes {
            for (row, truth) in table.test(condition)?.into_iter().enumerate() {
                is_unknown[row] |= truth == Truth::Unknown;
                if truth == Truth::True
                    && let Some(other) = labels[row].replace(name)
                {
                    bail!("some rows are of both the classes `{other}` and `{name}`");
                }
            }
        }
        out.partial(
            &labels.iter().zip(is_unknown).filter(|(label, is_unknown)| label.is_none() && *is_unknown).count(),
        )?;
        let kept = (0..).zip(&labels).filter(|(_, label)| label.is_some()).map(|(row, _)| row).collect();
        let names: Vec<&str> = labels.into_iter().map(Option::unwrap_or_default).collect();
        Ok((Frame::new(table.rows()).with("label", names), Some(kept)))
    }

    /// The labels, and with `background` the rows that have one.
    fn by_conditions(&self, table: &Frame, signal: &Expr, out: &mut dyn Sink) -> Result<(Frame, Option<Vec<u32>>)> {
        let signal = table.test(signal)?;
        let labels: Vec<bool> = signal.iter().map(|&truth| truth == Truth::True).collect();
        let added = Frame::new(table.rows()).with("label", labels);
        let Some(background) = &self.background else {
            out.partial(&signal.iter().filter(|&&truth| truth == Truth::Unknown).count())?;
            return Ok((added, None));
        };
        let mut kept = Vec::new();
        let mut unknown = 0usize;
        for (row, truths) in (0..).zip(signal.into_iter().zip(table.test(background)?)) {
            match truths {
                (Truth::True, Truth::True) => bail!("some rows meet both `signal` and `background`"),
                (Truth::True, _) | (_, Truth::True) => kept.push(row),
                (Truth::False, Truth::False) => {}
                _ => unknown += 1,
            }
        }
        out.partial(&unknown)?;
        Ok((added, Some(kept)))
    }

    /// Hands on the `kept` rows of an input, or all, to each output. `added` has a row for each of the input's.
    fn pass(&self, task: &Task, input: &str, kept: Option<Vec<u32>>, added: &Frame, out: &mut dyn Sink) -> Result<()> {
        let kept = kept.map_or_else(|| Mask::all(added.rows()), |rows| Mask::from_rows(&rows, added.rows()));
        let mut hand_on = |output: &str, mask: Mask| {
            let added = added.filter(&mask);
            out.pass_rows(output, Some(input), Rows::Mask(mask), added)
        };
        if self.test_fraction > 0.0 {
            let table = task.table(input)?;
            let id = task.event_id(input)?;
            let draws = if id.columns.is_empty() {
                let telling = table.schema().fields.iter().filter(|field| tells_row(field));
                id.draws(&table.select(telling.map(|field| &field.name))?, 0)?
            } else {
                id.draws(table, 0)?
            };
            let events: Vec<u64> = draws.into_iter().map(f64::to_bits).collect();
            let is_held_out = Split::test(self.seed).holds_out(&events, self.test_fraction);
            let held_out = Mask::from_fn(table.rows(), |row| is_held_out[row]);
            hand_on("train", kept.and_not(&held_out))?;
            hand_on("test", kept.and(&held_out))?;
        }
        hand_on("table", kept)
    }
}
