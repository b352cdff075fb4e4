//! `read`: files as a table.

use std::path::{Path, PathBuf};

use cutflow_table::read::{ColumnarFile, Explosion, View};
use indexmap::IndexMap;

use super::file_mark;
use super::read_function::FunctionFile;
use super::read_text::{ColumnType, Decimal, TextSettings};
use crate::shared::patterns;
use cutflow_api::Numbering;
use cutflow_api::events::{ENTRY, FILE, TableEvents};
use cutflow_api::prelude::*;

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
    /// The columns that identify an event, for every stage below, or `none`. By default they are told by their usual
    /// names, such as `run` and `event`. With `{merge: true}`, an id that is in several files is one event.
    #[serde(default)]
    event: Event,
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
    /// Reads this correction of a correctionlib file, plain or compound, as a function for expressions to call.
    correction: Option<String>,
    /// Reads a JSON file of the good luminosity blocks of each run, as a condition to call with `(run, block)`.
    #[serde(default)]
    luminosity_mask: bool,
}

impl Kind for Read {
    const NAME: &'static str = "read";
    const FILE_SETTINGS: &'static [&'static str] = &["path"];
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The files' rows, in order.")];
    const COSTLY: bool = true;

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        let files = cutflow_api::paths::files(folder, &self.path, "path")?;
        if files.is_empty() { Err(Mistake::new("path", "the list of files is empty")) } else { Ok(files) }
    }

    fn view(&self) -> Option<View> {
        self.function().is_none().then(|| self.view_of(None))
    }

    fn decodes(&self, file: &Schema) -> Vec<String> {
        let mut columns = Vec::new();
        if self.numbers_rows() {
            columns.extend(file_mark::marking_columns(file).names().map(str::to_owned));
        }
        if let Ok(table) = self.table_of(file)
            && !table.lists.is_empty()
        {
            columns.extend(Explosion::reads(&table.lists));
        }
        columns
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        if let Some(function) = self.function() {
            return function.plan(plan);
        }
        self.text().check(plan);
        self.event.settle(plan);
        plan.by_files();
        if self.numbers_rows() {
            plan.work.numberings.push((FILE, Numbering::Units));
        }
        // An exploded file numbers its own entries.
        if self.index && !self.explodes() {
            plan.work.numberings.push((ENTRY, Numbering::Rows));
        }
        let first = &plan.files[0];
        let guess = match ColumnarFile::open(first, &self.view_of(None)) {
            Ok(Some(file)) => self.table_of(file.schema()),
            Ok(None) => return plan.open_output("table", None),
            Err(error) => Err(Mistake::new("path", format!("{}: {error:#}", first.display()))),
        };
        match guess {
            Ok(Table { mut schema, hidden, .. }) => {
                for (name, _) in &plan.work.numberings {
                    schema.set(Field::new(*name, Type::I64));
                }
                plan.open_output("table", Some(schema));
                plan.work.hidden = hidden;
            }
            Err(mistake) => plan.mistakes.push(mistake),
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        if let Some(function) = self.function() {
            return function.run(task, out);
        }
        let Some(file) = ColumnarFile::open(task.file()?, &self.view_of(None))? else {
            return self.run_on_text(task.file()?, out);
        };
        let Table { schema, lists, hidden } = self.table_of(file.schema())?;
        out.hide(hidden);
        if self.numbers_rows() {
            out.mark(file_mark::of_columnar(&file)?);
        }
        if lists.is_empty() {
            out.file("table", self.view_of(None), schema, file.rows());
            return Ok(());
        }
        for (explosion, rows) in Explosion::parts(&file, &lists)? {
            out.file("table", self.view_of(Some(explosion)), schema.clone(), rows);
        }
        Ok(())
    }
}

/// The columns that one file gives.
struct Table {
    schema: Schema,
    /// Those that are lists in the file, and are exploded.
    lists: Vec<String>,
    /// Those that `columns` leaves out, and that are kept only as the events' id.
    hidden: Vec<String>,
}

impl Read {
    fn function(&self) -> Option<FunctionFile<'_>> {
        FunctionFile::new(self.correction.as_deref(), self.luminosity_mask)
    }

    fn text(&self) -> TextSettings<'_> {
        TextSettings {
            names: self.names.as_deref(),
            separator: self.separator,
            decimal: self.decimal,
            skip: self.skip,
            types: &self.types,
        }
    }

    fn view_of(&self, explosion: Option<Explosion>) -> View {
        View { tree: self.tree.clone(), explosion }
    }

    fn explodes(&self) -> bool {
        !self.explode.is_empty() && self.explode != ["false"]
    }

    fn numbers_rows(&self) -> bool {
        self.index || self.explodes()
    }

    fn run_on_text(&self, path: &Path, out: &mut dyn Sink) -> Result<()> {
        ensure!(!self.explodes(), "a text file has no lists to `explode`");
        let hidden = parking_lot::Mutex::new(Vec::new());
        let pick = |all: &Schema| {
            // The types are not known yet, so every column with an id's name is kept.
            let table = self.table_of(&all.names().map(|name| (name, Type::I64)).collect())?;
            *hidden.lock() = table.hidden;
            Ok(table.schema)
        };
        self.text().read(path, &pick, out)?;
        out.hide(hidden.into_inner());
        if self.index {
            out.mark(file_mark::of_text(path, self.text().options())?);
        }
        Ok(())
    }

    fn table_of(&self, file: &Schema) -> Result<Table, Mistake> {
        let mut schema = match &self.columns {
            Some(columns) => patterns::pick(file, columns, "columns")?,
            None => file.clone(),
        };
        let lists = if self.explodes() { self.explode_lists(&mut schema)? } else { Vec::new() };
        let mut hidden = Vec::new();
        for name in self.id_in(file, &schema) {
            let is_added = self.numbers_rows() && [FILE, ENTRY].contains(&name.as_str());
            if !schema.has(&name) && !is_added {
                let field = file.get(&name).ok_or_else(|| Mistake::unknown("event", "column", &name, file.names()))?;
                schema.set(field.clone());
                hidden.push(name);
            }
        }
        Ok(Table { schema, lists, hidden })
    }

    /// The file's columns that identify its events, of which `kept` may lack some.
    fn id_in(&self, file: &Schema, kept: &Schema) -> Vec<String> {
        let id = TableEvents::entering(file, self.event.declared()).id(file).unwrap_or_default();
        // An exploded entry is an event in any case, and stages below may count on `file` and `entry`.
        let goes_by_entries =
            self.explodes() && self.event.declared().is_none() && !id.iter().any(|name| kept.has(name));
        if goes_by_entries { Vec::new() } else { id }
    }

    /// Gives the lists to explode their items' types, and adds `entry`. Gives their names.
    fn explode_lists(&self, schema: &mut Schema) -> Result<Vec<String>, Mistake> {
        let asked = if self.explode == ["true"] { &["*".to_owned()][..] } else { &self.explode };
        patterns::pick(schema, asked, "explode")?;
        for (index, pattern) in asked.iter().enumerate() {
            if !schema.fields.iter().any(|field| field.ty.is_list() && patterns::matches(pattern, &field.name)) {
                let message = format!("no column that `{pattern}` names is a list");
                return Err(Mistake::new(format!("explode.{index}"), message));
            }
        }
        let mut lists = Vec::new();
        for field in &mut schema.fields {
            if let Type::List(item) = field.ty.clone()
                && asked.iter().any(|pattern| patterns::matches(pattern, &field.name))
            {
                field.ty = *item;
                lists.push(field.name.clone());
            }
        }
        if let Some(taken) = [FILE, ENTRY].into_iter().find(|added| schema.has(added)) {
            let message = format!("`explode` would replace the column `{taken}`. Leave it out with `columns`");
            return Err(Mistake::new("explode", message));
        }
        schema.set(Field::new(ENTRY, Type::I64));
        Ok(lists)
    }
}
