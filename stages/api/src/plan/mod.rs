//! What a stage declares before it sees any rows: the columns that it reads, what it makes, and how its work splits.

mod expressions;

use std::fmt::Display;
use std::ops::Range;
use std::path::PathBuf;

use crate::settings::Mistake;
use cutflow_table::{Field, Schema, Type};
use serde::{Deserialize, Serialize};

use crate::PortType;

/// So many units would take longer to list than any sample takes to make.
const MAX_UNITS: u64 = 10_000_000;

/// All that is known of a value without reading it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Table(Schema),
    /// A JSON file, with the columns that applying it reads.
    Model {
        reads: Vec<String>,
    },
    /// SVG.
    Figure,
    /// HTML.
    Page,
    /// Any other bytes, with the extension that they came under.
    File(String),
}

impl Shape {
    pub fn extension(&self) -> &str {
        match self {
            Self::Table(_) => "parquet",
            Self::Model { .. } => "json",
            Self::Figure => "svg",
            Self::Page => "html",
            Self::File(extension) => extension,
        }
    }

    pub fn holds(&self) -> PortType {
        match self {
            Self::Table(_) => PortType::Table,
            Self::Model { .. } => PortType::Model,
            Self::Figure => PortType::Figure,
            Self::Page => PortType::Page,
            Self::File(_) => PortType::File,
        }
    }
}

impl From<Schema> for Shape {
    fn from(schema: Schema) -> Self {
        Self::Table(schema)
    }
}

#[derive(Clone, Debug)]
pub struct Input<'a> {
    pub name: &'a str,
    pub shape: &'a Shape,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    /// `None` for a table whose columns are known only once it is made.
    pub shape: Option<Shape>,
    /// Whether the tasks must make exactly `shape`. If not, it serves only to check later stages early.
    pub exact: bool,
}

/// One task of a stage with no input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    Events(Range<u64>),
    /// A position in [`Plan::files`].
    File(usize),
}

#[derive(Clone, Debug, Default)]
pub enum Split {
    /// One task, which sees every row.
    #[default]
    Whole,
    /// A task for each part of the leading input. The other inputs are whole.
    Rows,
    /// A task owns the events that first appear in one part of the leading input, or all of them if `whole`.
    /// `inputs` are cut to those events, and the other inputs are whole.
    Events {
        inputs: Vec<String>,
        columns: Vec<String>,
        whole: bool,
    },
    Units(Vec<Unit>),
}

/// Every `at` is the path to the setting to blame, such as `cuts.flight`, or empty for the stage as a whole.
#[derive(Default)]
pub struct Plan<'a> {
    pub inputs: Vec<Input<'a>>,
    /// Only the first is sure to be on this machine.
    pub files: &'a [PathBuf],
    /// For each input, the columns that tasks see. Only these enter their keys.
    pub reads: Vec<Vec<String>>,
    /// The input that is split, and whose columns `Sink::pass` hands on. By default the first.
    pub leader: usize,
    pub split: Split,
    pub outputs: Vec<Output>,
    /// Whether the engine adds the column `file`, the unit's position, to the output.
    pub adds_file: bool,
    /// Whether it adds `entry`, the row's position in its unit.
    pub adds_entry: bool,
    pub mistakes: Vec<Mistake>,
}

impl<'a> Plan<'a> {
    pub fn new(inputs: Vec<Input<'a>>, files: &'a [PathBuf]) -> Self {
        Self { reads: vec![Vec::new(); inputs.len()], inputs, files, ..Self::default() }
    }

    fn position(&self, input: &str) -> Option<usize> {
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
        if !self.reads[index].contains(&field.name) {
            self.reads[index].push(field.name.clone());
        }
        Some(field)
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
            self.reads[index] = self.schema(input).names().map(str::to_owned).collect();
        }
    }

    /// Declares an output. The tasks must make just these columns, or pass them on. The units are taken from here.
    pub fn output(&mut self, name: &str, shape: impl Into<Shape>) {
        self.outputs.push(Output { name: name.to_owned(), shape: Some(shape.into()), exact: true });
    }

    /// Declares a table whose columns the tasks decide, with a guess at them if there is one.
    pub fn open_output(&mut self, name: &str, guess: Option<Schema>) {
        self.outputs.push(Output { name: name.to_owned(), shape: guess.map(Shape::Table), exact: false });
    }

    /// The columns that the engine adds to each unit's rows.
    pub fn added_columns(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.adds_file.then_some("file"), self.adds_entry.then_some("entry")].into_iter().flatten()
    }

    fn lead(&mut self, input: &str, split: Split) {
        (self.leader, self.split) = (self.position(input).unwrap_or(0), split);
    }

    pub fn whole(&mut self, leader: &str) {
        self.lead(leader, Split::Whole);
    }

    pub fn by_rows(&mut self, leader: &str) {
        self.lead(leader, Split::Rows);
    }

    /// The first of `inputs` leads. `columns` come from [`crate::events::Event::plan`], and every input must have them.
    pub fn by_events(&mut self, inputs: &[&str], columns: Vec<String>) {
        self.split_events(inputs, columns, false);
    }

    /// As [`Self::by_events`], in one task. Unlike [`Self::whole`], it refuses an id that is in two files.
    pub fn whole_by_events(&mut self, inputs: &[&str], columns: Vec<String>) {
        self.split_events(inputs, columns, true);
    }

    fn split_events(&mut self, inputs: &[&str], columns: Vec<String>, whole: bool) {
        self.require(
            !columns.is_empty() || !self.mistakes.is_empty(),
            "event",
            "this stage works event by event, so it needs an id",
        );
        for input in inputs {
            columns.iter().for_each(|column| _ = self.read(input, column, "event"));
        }
        let names = inputs.iter().map(|&input| input.to_owned()).collect();
        self.lead(inputs[0], Split::Events { inputs: names, columns, whole });
    }

    /// A task for each `size` events of `events`, cut at multiples of `size` so that more events change only the last.
    pub fn by_event_ranges(&mut self, events: Range<u64>, size: u64, at: &str) {
        let blocks = events.start / size..events.end.div_ceil(size).max(events.start / size + 1);
        if blocks.end - blocks.start > MAX_UNITS {
            return self.mistake(at, format_args!("one stage can make {} events at most", MAX_UNITS * size));
        }
        let range = |block: u64| {
            Unit::Events((block * size).max(events.start)..(block + 1).saturating_mul(size).min(events.end))
        };
        self.split = Split::Units(blocks.map(range).collect());
    }
}
