//! `read`: files as a table.

use std::path::{Path, PathBuf};

use cutflow_table::read::{ColumnarFile, Explosion, View};
use indexmap::IndexMap;

use super::read_text::{ColumnType, Decimal, TextSettings};
use crate::shared::patterns;
use cutflow_api::prelude::*;
use cutflow_api::{Split, Unit};

/// Reads ROOT, Parquet, Arrow or text files as one table.
///
/// The format is told from a file's content. ROOT, Parquet and Arrow columns are decoded only when a later stage needs
/// them. Text may be separated by commas, semicolons, tabs, bars or spaces, and may be gzipped. Several files are
/// stacked by column name.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A file, a glob such as `data/*.parquet`, or a list of them, relative to the pipeline file. A glob's files are
    /// taken in the bytewise order of their paths. An `https://` or `s3://` address is downloaded into the cache.
    #[serde(skip_serializing)]
    path: Vec<String>,
    /// The TTree or RNTuple of a ROOT file, as in `folder/tree`. It may be left out if there is only one.
    tree: Option<String>,
    /// The columns to keep, by name or by a pattern such as `Muon_*`. By default, all.
    columns: Option<Vec<String>>,
    /// List columns to give a row for each item, by name or pattern, or `true` for all that are kept. They must be
    /// equally long in each entry. The other columns are repeated, and `file` and `entry` are added as by `index`.
    #[serde(default)]
    #[schemars(extend("type" = ["array", "string", "boolean"]))]
    explode: Vec<String>,
    /// Adds `file`, the file's position in the list from 0, and `entry`, the row's position in its file.
    #[serde(default)]
    index: bool,
    /// The column names of a text file that has no header.
    names: Option<Vec<String>>,
    /// The character between a text file's cells. By default it is told from the first lines.
    separator: Option<char>,
    /// The decimal mark of a text file. By default it is told from the first lines.
    decimal: Option<Decimal>,
    /// The number of lines to skip at the top of a text file. Comments and most titles are skipped without it.
    #[serde(default)]
    skip: usize,
    /// The types of some of a text file's columns, as in `{sample: text}`. By default they are told from the cells.
    #[serde(default)]
    types: IndexMap<String, ColumnType>,
}

impl Kind for Read {
    const NAME: &'static str = "read";
    const FILE_SETTINGS: &'static [&'static str] = &["path"];
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The files' rows, in order.")];
    const UNIT_SETTINGS: &'static [&'static str] = &["index"];

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        let files = cutflow_api::paths::files(folder, &self.path, "path")?;
        if files.is_empty() { Err(Mistake::new("path", "the list of files is empty")) } else { Ok(files) }
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        self.text().check(plan);
        plan.split = Split::Units((0..plan.files.len()).map(Unit::File).collect());
        // An exploded file numbers its own entries.
        (plan.adds_file, plan.adds_entry) = (self.index || self.explodes(), self.index && !self.explodes());
        let first = &plan.files[0];
        let guess = ColumnarFile::open(first, &self.view(None))
            .map_err(|error| Mistake::new("path", format!("{}: {error:#}", first.display())))
            .and_then(|file| file.map(|file| self.rows_of(file.schema()).map(|(schema, _)| schema)).transpose());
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
        if let Some(file) = ColumnarFile::open(task.file()?, &self.view(None))? {
            let (schema, lists) = self.rows_of(file.schema())?;
            if lists.is_empty() {
                out.file("table", self.view(None), schema, file.rows());
                return Ok(());
            }
            for (explosion, rows) in Explosion::parts(&file, &lists)? {
                out.file("table", self.view(Some(explosion)), schema.clone(), rows);
            }
            return Ok(());
        }
        ensure!(!self.explodes(), "a text file has no lists to `explode`");
        self.text().read(task.file()?, &|all| self.wanted(all), out)
    }
}

impl Read {
    fn text(&self) -> TextSettings<'_> {
        TextSettings {
            names: self.names.as_deref(),
            separator: self.separator,
            decimal: self.decimal,
            skip: self.skip,
            types: &self.types,
        }
    }

    fn view(&self, explosion: Option<Explosion>) -> View {
        View { tree: self.tree.clone(), explosion }
    }

    fn explodes(&self) -> bool {
        !self.explode.is_empty() && self.explode != ["false"]
    }

    /// The columns that a file gives, and which of them are lists there.
    fn rows_of(&self, file: &Schema) -> Result<(Schema, Vec<String>), Mistake> {
        let (mut schema, mut lists) = (self.wanted(file)?, Vec::new());
        if !self.explodes() {
            return Ok((schema, lists));
        }
        let asked = if self.explode == ["true"] { &["*".to_owned()][..] } else { &self.explode };
        patterns::pick(&schema, asked, "explode")?;
        for (index, pattern) in asked.iter().enumerate() {
            if !schema.fields.iter().any(|field| field.ty.is_list() && patterns::matches(pattern, &field.name)) {
                let message = format!("no column that `{pattern}` names is a list");
                return Err(Mistake::new(format!("explode.{index}"), message));
            }
        }
        for field in &mut schema.fields {
            if let Type::List(item) = field.ty.clone()
                && asked.iter().any(|pattern| patterns::matches(pattern, &field.name))
            {
                field.ty = *item;
                lists.push(field.name.clone());
            }
        }
        if let Some(taken) = ["file", Explosion::ENTRY].into_iter().find(|added| schema.has(added)) {
            let message = format!("`explode` would replace the column `{taken}`. Leave it out with `columns`");
            return Err(Mistake::new("explode", message));
        }
        Ok((schema.with(Explosion::ENTRY, Type::I64), lists))
    }

    fn wanted(&self, schema: &Schema) -> Result<Schema, Mistake> {
        self.columns.as_ref().map_or_else(|| Ok(schema.clone()), |columns| patterns::pick(schema, columns, "columns"))
    }
}
