//! What a stage declares before it sees any rows: the columns that it reads, what it makes, and how its work splits.

mod expressions;
mod split;

use std::fmt::Display;
use std::path::PathBuf;

use cutflow_table::{Field, Schema, Type};
pub use split::{Split, Unit};

use crate::Shape;
use crate::defined::DefinedColumns;
use crate::events::{Event, EventKey, TableEvents};
use crate::histogram::Layout;
use crate::settings::Mistake;

#[derive(Clone, Debug)]
pub struct Input<'a> {
    pub name: &'a str,
    pub shape: &'a Shape,
    pub events: &'a TableEvents,
    /// If it is a histogram.
    pub layout: Option<&'a Layout>,
}

impl<'a> Input<'a> {
    /// An input of which only the shape is known.
    pub fn new(name: &'a str, shape: &'a Shape) -> Self {
        Self { name, shape, events: &NO_EVENTS, layout: None }
    }
}

static NO_EVENTS: TableEvents =
    TableEvents { identity: crate::events::Identity::Unknown, dropped: Vec::new(), numbers_files: false };

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    /// `None` for a table whose columns are known only once it is made.
    pub shape: Option<Shape>,
    /// Whether the tasks must make exactly `shape`. If not, it serves only to check later stages early.
    pub exact: bool,
    /// Whether it is known to hold only rows that are passed on from an input.
    pub passes: bool,
    /// If it is a histogram.
    pub layout: Option<Layout>,
}

impl Output {
    /// Whether it holds the rows of an input of this shape: because it says so, or because it only adds columns.
    pub fn passes_rows_of(&self, input: Option<&Shape>) -> bool {
        let (Some(Shape::Table(own)), Some(Shape::Table(input))) = (&self.shape, input) else { return false };
        let adds_columns =
            own.fields.len() >= input.fields.len() && input.names().zip(own.names()).all(|(a, b)| a == b);
        self.passes || (self.exact && adds_columns)
    }
}

/// A column that the engine adds to the rows of each unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    /// The unit's position.
    Units,
    /// The row's position in its unit.
    Rows,
}

/// What tasks need of one input.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The columns that tasks see. Only these enter their keys.
    pub columns: Vec<Field>,
    pub event_key: EventKey,
    /// An id that must not be in two of the input's files.
    pub distinct: Option<Vec<String>>,
    /// Whether tasks get the histogram that the table carries.
    pub histogram: bool,
}

impl Needs {
    /// The columns in the order of the input, whose columns are `all`. Those that it does not show come last.
    pub fn schema(&self, all: Option<&Schema>) -> Schema {
        let mut fields = self.columns.clone();
        if let Some(all) = all.filter(|all| !fields.starts_with(&all.fields)) {
            fields.sort_by_cached_key(|field| all.position(&field.name).unwrap_or(usize::MAX));
        }
        fields.into_iter().collect()
    }
}

/// All that a stage declares.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// One for each input.
    pub needs: Vec<Needs>,
    /// The input that is split, and whose columns `Sink::pass` hands on. By default the first.
    pub leader: usize,
    pub split: Split,
    pub outputs: Vec<Output>,
    pub numberings: Vec<(&'static str, Numbering)>,
    /// The columns of an open output's guess that its tasks will give to `Sink::hide`.
    pub hidden: Vec<String>,
    /// How the names begin of columns that its outputs may yet gain, because an input's shape is a guess. A stage below
    /// that asks for one is checked once that input is made.
    pub may_gain: Vec<String>,
    /// Whether these tasks of a costly kind take less time than looking them up by their values would.
    pub has_quick_tasks: bool,
    /// Whether the engine drops the rows of events that an earlier file of the stage has too.
    pub drops_repeated_events: bool,
    /// See [`Plan::define`].
    pub defined: Option<DefinedColumns>,
    /// The stage's `event` setting, if it uses one.
    pub event: Event,
    pub called: crate::called::CalledInputs,
}

/// Every `at` is the path to the setting to blame, such as `cuts.flight`, or empty for the stage as a whole.
#[derive(Default)]
pub struct Plan<'a> {
    pub inputs: Vec<Input<'a>>,
    /// Only the first is sure to be on this machine.
    pub files: &'a [PathBuf],
    pub work: Work,
    pub mistakes: Vec<Mistake>,
}

impl<'a> Plan<'a> {
    pub fn new(inputs: Vec<Input<'a>>, files: &'a [PathBuf]) -> Self {
        let work = Work { needs: vec![Needs::default(); inputs.len()], ..Work::default() };
        Self { inputs, files, work, mistakes: Vec::new() }
    }

    pub(crate) fn position(&self, input: &str) -> Option<usize> {
        self.inputs.iter().position(|given| given.name == input)
    }

    pub fn has(&self, input: &str) -> bool {
        self.position(input).is_some()
    }

    pub fn shape(&self, input: &str) -> Option<&'a Shape> {
        self.position(input).map(|index| self.inputs[index].shape)
    }

    /// An input's columns. There are none if it was not given, or is not a table.
    pub fn schema(&self, input: &str) -> &'a Schema {
        static NONE: Schema = Schema { fields: Vec::new() };
        if let Some(Shape::Table(schema)) = self.shape(input) { schema } else { &NONE }
    }

    pub fn events(&self, input: &str) -> &'a TableEvents {
        self.position(input).map_or(&NO_EVENTS, |index| self.inputs[index].events)
    }

    pub fn mistake(&mut self, at: impl Into<String>, message: impl Display) {
        self.mistakes.push(Mistake::new(at, message));
    }

    pub fn require(&mut self, holds: bool, at: impl Into<String>, message: impl Display) {
        if !holds {
            self.mistake(at, message);
        }
    }

    /// Declares that tasks read a column. `None`, with a mistake noted, if there is no such column.
    pub fn read(&mut self, input: &str, column: &str, at: &str) -> Option<&'a Field> {
        let schema = self.schema(input);
        let (Some(index), Some(field)) = (self.position(input), schema.get(column)) else {
            self.unknown_column(input, column, schema, at);
            return None;
        };
        self.need(index, field);
        Some(field)
    }

    fn need(&mut self, input: usize, field: &Field) {
        let columns = &mut self.work.needs[input].columns;
        if columns.iter().all(|known| known.name != field.name) {
            columns.push(field.clone());
        }
    }

    /// As [`Self::read`], for a column of an event's id, which the table may no longer show.
    pub fn read_id(&mut self, input: &str, column: &str) -> Option<&'a Field> {
        let Some(field) = self.events(input).field(self.schema(input), column) else {
            return self.read(input, column, "event");
        };
        self.require(
            field.ty.value_type().is_some(),
            "event",
            format_args!("column `{column}` is {}, not an id", field.ty),
        );
        self.need(self.position(input)?, field);
        Some(field)
    }

    pub(crate) fn set_event_key(&mut self, input: &str, key: EventKey) {
        let Some(index) = self.position(input) else { return };
        if key.marks_files {
            self.need(index, &EventKey::mark_field());
        }
        self.work.needs[index].event_key = key;
    }

    fn unknown_column(&mut self, input: &str, column: &str, schema: &Schema, at: &str) {
        let mut mistake = Mistake::unknown(at, "column", column, schema.names());
        if self.inputs.len() > 1 {
            mistake.message = format!("in input `{input}`, {}", mistake.message);
        }
        self.mistakes.push(mistake);
    }

    /// As [`Self::read`], for a column that must hold numbers or booleans.
    pub fn read_number(&mut self, input: &str, column: &str, at: &str) -> Option<&'a Field> {
        let field = self.read(input, column, at)?;
        let usable = field.ty.is_number() || field.ty == Type::Bool;
        self.require(usable, at, format_args!("column `{column}` is {}, where a number is wanted", field.ty));
        usable.then_some(field)
    }

    pub fn read_all(&mut self, input: &str) {
        if let Some(index) = self.position(input) {
            let schema = self.schema(input);
            let columns = &mut self.work.needs[index].columns;
            columns.retain(|field| !schema.has(&field.name));
            columns.splice(0..0, schema.fields.iter().cloned());
        }
    }

    /// Declares an output. The tasks must make just these columns, or pass them on. The units are taken from here.
    pub fn output(&mut self, name: &str, shape: impl Into<Shape>) {
        self.work.outputs.push(Output {
            name: name.to_owned(),
            shape: Some(shape.into()),
            exact: true,
            passes: false,
            layout: None,
        });
    }

    /// As [`Self::output`], for a table of passed rows that may show fewer columns than they have. It keeps their id.
    pub fn passed_output(&mut self, name: &str, schema: Schema) {
        self.work.outputs.push(Output {
            name: name.to_owned(),
            shape: Some(schema.into()),
            exact: true,
            passes: true,
            layout: None,
        });
    }

    /// Declares a table whose columns the tasks decide, with a guess at them if there is one.
    pub fn open_output(&mut self, name: &str, guess: Option<Schema>) {
        self.open_blob(name, guess.map(Shape::Table));
    }

    /// As [`Self::open_output`] for a model, whose task gives its shape to `Sink::shape`.
    pub fn open_blob(&mut self, name: &str, shape: Option<Shape>) {
        self.work.outputs.push(Output { name: name.to_owned(), shape, exact: false, passes: false, layout: None });
    }

    /// Leaves it to the engine to compute columns of `input`, which must lead, whenever they are read. Tasks see the
    /// columns `for_tasks` in place of all that the plan has read of it so far.
    ///
    /// The rows of an output of [`Self::passed_output`] gain the columns `for_output`, which tasks do not make.
    pub fn define(&mut self, input: &str, mut defined: DefinedColumns, for_tasks: Vec<Field>) {
        let Some(index) = self.position(input) else { return };
        defined.for_tasks = for_tasks.iter().map(|field| field.name.clone()).collect();
        self.work.needs[index].columns = for_tasks;
        self.work.defined = Some(defined.pruned());
    }
}
