//! `read`: files as a table.

use std::path::{Path, PathBuf};

use cutflow_table::read::{ColumnarFile, TextOptions, TextSink, View, read_text};

use crate::prelude::*;
use crate::{Split, Unit, patterns};

/// Reads Parquet, Arrow or text files as one table.
///
/// The format is told from a file's content. Parquet and Arrow columns are decoded only when a later stage needs
/// them. Text may be separated by commas, semicolons, tabs, bars or spaces, and may be gzipped. Several files are
/// stacked by column name.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A file, a glob such as `data/*.parquet`, or a list of them, relative to the pipeline file. A glob's files are
    /// taken in the bytewise order of their paths.
    #[serde(skip_serializing)]
    path: Vec<String>,
    /// The columns to keep, by name or by a pattern such as `Muon_*`. By default, all.
    columns: Option<Vec<String>>,
    /// Adds `file`, the file's position in the list from 0, and `entry`, the row's position in its file.
    #[serde(default)]
    index: bool,
    /// The column names of a text file that has no header.
    names: Option<Vec<String>>,
    /// The character between a text file's cells. By default it is told from the first lines.
    separator: Option<char>,
    /// The decimal mark of a text file. By default it is told from the first lines.
    decimal: Option<Decimal>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Decimal {
    Point,
    Comma,
}

impl Kind for Read {
    const NAME: &'static str = "read";
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The files' rows, in order.")];
    const UNIT_SETTINGS: &'static [&'static str] = &["index"];

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        let files = crate::paths::files(folder, &self.path, "path")?;
        if files.is_empty() { Err(Mistake::new("path", "the list of files is empty")) } else { Ok(files) }
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        plan.require(
            self.separator.is_none_or(|c| c.is_ascii()),
            "separator",
            "the separator must be an ASCII character",
        );
        plan.split = Split::Units((0..plan.files.len()).map(Unit::File).collect());
        (plan.adds_file, plan.adds_entry) = (self.index, self.index);
        let first = &plan.files[0];
        let guess = ColumnarFile::open(first, &View::default())
            .map_err(|error| Mistake::new("path", format!("{}: {error:#}", first.display())))
            .and_then(|file| file.map(|file| self.wanted(file.schema())).transpose());
        match guess {
            Ok(guess) => {
                let indexed =
                    |schema: Schema| plan.added_columns().fold(schema, |schema, name| schema.with(name, Type::I64));
                plan.open_output("table", guess.map(indexed));
            }
            Err(mistake) => plan.mistakes.push(mistake),
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        if let Some(file) = ColumnarFile::open(task.file()?, &View::default())? {
            out.file("table", View::default(), self.wanted(file.schema())?, file.rows());
            return Ok(());
        }
        let options = TextOptions {
            names: self.names.clone(),
            separator: self.separator.map(|c| c as u8),
            decimal_comma: self.decimal.map(|mark| mark == Decimal::Comma),
            as_text: false,
        };
        for warning in read_text(task.file()?, &options, &mut TextParts { read: self, out })? {
            out.warn(warning);
        }
        Ok(())
    }
}

impl Read {
    fn wanted(&self, schema: &Schema) -> Result<Schema, Mistake> {
        self.columns.as_ref().map_or_else(|| Ok(schema.clone()), |columns| patterns::pick(schema, columns, "columns"))
    }
}

struct TextParts<'a> {
    read: &'a Read,
    out: &'a mut dyn Sink,
}

impl TextSink for TextParts<'_> {
    fn part(&mut self, frame: Frame) -> Result<()> {
        self.out.table("table", frame.select(self.read.wanted(frame.schema())?.names())?)
    }

    fn start_again(&mut self) {
        self.out.clear();
    }
}
