//! `read`: files as a table.

use std::path::{Path, PathBuf};

use cutflow_table::read::{ColumnarFile, Explosion, ItemDefault, View};
use indexmap::IndexMap;

use super::file_mark;
use super::read_defaults::{Defaults, Presence};
use super::read_friends::{self, Friend};
use super::read_function::FunctionFile;
use super::read_histogram;
use super::read_text::{ColumnType, Decimal, TextSettings};
use super::read_totals::{Shares, Totals};
use crate::results::text_or::TextOr;
use crate::shared::patterns;
use cutflow_api::events::{ENTRY, FILE, TableEvents};
use cutflow_api::prelude::*;
use cutflow_api::{FriendFiles, Numbering};

/// Reads ROOT, Parquet, Arrow or text files as one table.
///
/// The format is told from a file's content. ROOT, Parquet and Arrow columns are decoded only when a later stage needs
/// them. Text may be separated by commas, semicolons, tabs, bars or spaces, and may be gzipped. Several files are
/// stacked by column name.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A file, a glob such as `data/*.parquet`, or a list of them, relative to the pipeline file. A glob's files are
    /// taken in the bytewise order of their paths. It may be an `https://`, `davs://`, `root://` or `s3://` URL.
    #[serde(default, skip_serializing)]
    path: Vec<String>,
    /// A text file with a path, a glob or a URL on each line, relative to itself. Its files follow those of `path`.
    #[serde(default, skip_serializing)]
    list: Vec<String>,
    /// The TTree or RNTuple of a ROOT file, as in `folder/tree`. It may be left out if there is only one. A pattern such
    /// as `DF_*/tracks` stacks the trees that it matches, and adds `folder` or `tree`, and `tree_entry`.
    tree: Option<String>,
    /// Tables with the same rows, whose columns are added: the names of other trees, or maps for other files.
    #[serde(default)]
    friends: Vec<TextOr<Friend>>,
    /// The columns to keep, by name or by a pattern such as `Muon_*`. By default, all.
    columns: Option<Vec<String>>,
    /// The columns to leave out, by name or pattern.
    #[serde(default)]
    exclude: Vec<String>,
    /// Values for the columns that a file lacks, by name or pattern, as in `{genWeight: 1, HLT_*: false}`.
    #[serde(default)]
    defaults: Defaults,
    /// Constant columns, each the sum over all files of a branch such as `Runs/genEventSumw`, of a histogram, or of one
    /// bin, as in `counts[1]` or `counts[all]`.
    #[serde(default)]
    totals: Totals,
    /// Drops the rows of an event that an earlier file has too, as where two datasets overlap.
    #[serde(default)]
    unique: bool,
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
    /// Reads this histogram, profile, efficiency or graph of ROOT files, as in `folder/list/name`, summed over the files.
    histogram: Option<String>,
    /// Reads this correction of a correctionlib file, plain or compound, as a function for expressions to call.
    correction: Option<String>,
    /// Reads a JSON file of the good luminosity blocks of each run, as a condition to call with `(run, block)`.
    #[serde(default)]
    luminosity_mask: bool,
}

impl Kind for Read {
    const NAME: &'static str = "read";
    const FILE_SETTINGS: &'static [&'static str] = &["path", "list", "friends"];
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The files' rows, in order.")];
    const COSTLY: bool = true;

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        let files = cutflow_api::paths::listed_files(folder, &self.path, &self.list)?;
        if files.is_empty() {
            let mistake = Mistake::new("path", "there are no files to read. Name them with `path` or `list`");
            return Err(mistake.of_kind(cutflow_api::settings::MistakeKind::Missing));
        }
        Ok(files)
    }

    fn friends(&self, folder: &Path) -> Result<Vec<FriendFiles>, Mistake> {
        let files = |(index, friend): (usize, &TextOr<Friend>)| {
            friend.0.files(folder).map_err(|mistake| mistake.under(index).under("friends"))
        };
        self.friends.iter().enumerate().map(files).collect()
    }

    fn view(&self) -> Option<View> {
        self.function()
            .is_none()
            .then(|| View { histogram: self.histogram.clone(), ..View::of_tree(self.tree.clone()) })
    }

    fn decodes(&self, file: &Schema) -> Vec<String> {
        let mut columns = Vec::new();
        if self.numbers_rows() {
            columns.extend(file_mark::marking_columns(file).names().map(str::to_owned));
        }
        if let Ok(table) = self.table_of(file) {
            let view = View { item_defaults: table.item_defaults, ..View::default() };
            columns.extend(Explosion::reads(&table.lists).iter().flat_map(|list| view.stored_columns(list)));
        }
        if self.unique {
            columns.extend(TableEvents::entering(file, self.event.declared()).id(file).unwrap_or_default());
        }
        columns.extend(self.totals.reads(file));
        columns.extend(read_friends::shared_ids(file, &self.friend_list(), &self.event).into_iter().flatten());
        columns
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        if let Some(name) = &self.histogram {
            self.refuse_settings_beside("histogram", plan);
            return read_histogram::plan(name, plan);
        }
        if let Some(function) = self.function() {
            self.refuse_settings_beside(if self.luminosity_mask { "luminosity_mask" } else { "correction" }, plan);
            return function.plan(plan);
        }
        self.text().check(plan);
        self.defaults.check(plan);
        for (index, friend) in self.friends.iter().enumerate() {
            friend.0.check(plan, format!("friends.{index}"));
        }
        let both = "`unique` drops an event's rows in a later file, and `merge` keeps them. Choose one";
        plan.require(!(self.unique && self.event.merges()), "unique", both);
        plan.work.drops_repeated_events = self.unique;
        self.event.settle(plan);
        plan.by_files();
        if self.numbers_rows() {
            plan.work.numberings.push((FILE, Numbering::Units));
        }
        // An exploded file numbers its own entries.
        if self.index && !self.explodes() {
            plan.work.numberings.push((ENTRY, Numbering::Rows));
        }
        // Only the first file is at hand, and the others may have more columns.
        let may_have_more = self.defaults.has_patterns() && plan.files.len() > 1;
        if self.friends.iter().any(|friend| friend.0.has_own_files()) {
            return plan.open_output("table", None);
        }
        let first = &plan.files[0];
        let guess = match self.open(&vec![first.clone(); 1 + self.friends.len()]) {
            Ok(Some(file)) => self.table_of(file.schema()),
            Ok(None) => return plan.open_output("table", None),
            Err(error) => Err(Mistake::new("path", format!("{}: {error:#}", first.display()))),
        };
        match guess {
            Ok(_) if may_have_more => plan.open_output("table", None),
            Ok(FileTable { mut schema, hidden, .. }) => {
                let id = TableEvents::entering(&schema, self.event.declared()).id(&schema).unwrap_or_default();
                let no_id = "`unique` needs the columns that identify an event. Name them with `event`";
                plan.require(!self.unique || !id.is_empty(), "unique", no_id);
                for name in self.totals.names() {
                    schema.set(Field::new(name, Type::F64));
                }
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
        if let Some(name) = &self.histogram {
            return read_histogram::run(name, task, out);
        }
        if let Some(function) = self.function() {
            return function.run(task, out);
        }
        let Some(file) = self.open(&task.files)? else {
            return self.run_on_text(task.file()?, out);
        };
        let ids = read_friends::shared_ids(file.schema(), &self.friend_list(), &self.event);
        read_friends::require_same_events(&file, &ids)?;
        let mut table = self.table_of(file.schema())?;
        let presence = self.take_constants(&mut table);
        self.report(FileReport { presence, shares: self.totals.shares(&file)? }, out)?;
        let FileTable { schema, lists, hidden, item_defaults, .. } = table;
        out.hide(hidden);
        if self.numbers_rows() {
            out.mark(file_mark::of_columnar(&file)?);
        }
        let whole = View { item_defaults, ..View::of_tree(self.tree.clone()) };
        for entries in file.trees() {
            let view = View { earlier_entries: entries.start, ..whole.clone() };
            if lists.is_empty() {
                out.file("table", view, schema.clone(), entries.len());
                continue;
            }
            for (explosion, rows) in Explosion::parts(&file, &view, &lists, entries)? {
                out.file("table", View { explosion: Some(explosion), ..view.clone() }, schema.clone(), rows);
            }
        }
        Ok(())
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        if self.histogram.is_some() {
            return read_histogram::merge(partials, out);
        }
        let files: Vec<FileReport> = partials.read()?;
        self.defaults.fill(&Vec::from_iter(files.iter().map(|file| &file.presence)), out)?;
        self.totals.fill(&Vec::from_iter(files.iter().map(|file| &file.shares)), &self.defaults, out)
    }
}

/// What one file adds to the constant columns.
#[derive(Serialize, Deserialize)]
struct FileReport {
    presence: Presence,
    shares: Shares,
}

/// The columns that one file gives.
struct FileTable {
    schema: Schema,
    /// The columns that are lists in the file, and are exploded.
    lists: Vec<String>,
    /// The columns that `columns` leaves out, and that are kept only as the events' id.
    hidden: Vec<String>,
    /// The columns that the file lacks, and that have one value for all rows.
    constants: Vec<String>,
    item_defaults: Vec<ItemDefault>,
}

impl Read {
    /// The settings for tables mean nothing for a histogram or a function, and must not be ignored in silence.
    fn refuse_settings_beside(&self, chosen: &str, plan: &mut Plan<'_>) {
        let [given, defaults] = [self, &Self::default()].map(|read| serde_json::to_value(read).unwrap_or_default());
        for (setting, value) in given.as_object().into_iter().flatten() {
            let is_allowed = setting == chosen || defaults[setting] == *value;
            plan.require(is_allowed, setting, format_args!("`{setting}` does not go with `{chosen}`"));
        }
    }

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

    fn friend_list(&self) -> Vec<&Friend> {
        self.friends.iter().map(|friend| &friend.0).collect()
    }

    /// `paths` has a file and then those of its friends. `None` for a text file.
    fn open(&self, paths: &[PathBuf]) -> Result<Option<ColumnarFile>> {
        let file = ColumnarFile::open(&paths[0], &View::of_tree(self.tree.clone()))?;
        file.map(|file| read_friends::join(file, &self.friend_list(), &paths[1..])).transpose()
    }

    fn take_constants(&self, table: &mut FileTable) -> Presence {
        self.defaults.take_constants(&mut table.schema, |name| table.constants.iter().any(|known| known == name))
    }

    fn report(&self, found: FileReport, out: &mut dyn Sink) -> Result<()> {
        if self.defaults.is_empty() && self.totals.is_empty() { Ok(()) } else { out.partial(&found) }
    }

    fn explodes(&self) -> bool {
        !self.explode.is_empty() && self.explode != ["false"]
    }

    fn numbers_rows(&self) -> bool {
        self.index || self.explodes()
    }

    fn run_on_text(&self, path: &Path, out: &mut dyn Sink) -> Result<()> {
        ensure!(!self.explodes(), "a text file has no lists to `explode`");
        ensure!(self.friends.is_empty(), "a text file cannot have `friends`. Read each alone, and `join` them");
        ensure!(self.totals.is_empty(), "a text file has no `totals`. Sum a column with `aggregate`");
        let picked = parking_lot::Mutex::new((Vec::new(), Presence::default()));
        let pick = |all: &Schema| {
            // The types are not known yet, so every column with an id's name is kept.
            let mut table = self.table_of(&all.names().map(|name| (name, Type::I64)).collect())?;
            let presence = self.take_constants(&mut table).without_types();
            *picked.lock() = (table.hidden, presence);
            Ok(table.schema)
        };
        self.text().read(path, &pick, out)?;
        let (hidden, presence) = picked.into_inner();
        out.hide(hidden);
        self.report(FileReport { presence, shares: Shares::new() }, out)?;
        if self.index {
            out.mark(file_mark::of_text(path, self.text().options())?);
        }
        Ok(())
    }

    fn table_of(&self, file: &Schema) -> Result<FileTable, Mistake> {
        let stored = file.fields.len();
        let mut file = file.clone();
        let item_defaults = self.defaults.complete(&mut file, self.columns.as_deref().unwrap_or_default());
        // A default under the name of a total is that total's.
        let is_total = |field: &Field| self.totals.names().any(|name| name == field.name);
        let added = file.fields.split_off(stored);
        file.fields.extend(added.into_iter().filter(|field| !is_total(field)));
        let mut constants = Vec::from_iter(file.names().skip(stored).map(str::to_owned));
        constants.retain(|name| item_defaults.iter().all(|default| default.name != *name));

        let file = &file;
        let mut schema = self.kept_columns(file)?;
        if let Some(Field { name, .. }) = schema.fields.iter().find(|field| is_total(field)) {
            let message = format!("the total would replace the column `{name}`. Give it another name");
            return Err(Mistake::new(format!("totals.{name}"), message));
        }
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
        if let Some(name) = lists.iter().find(|list| constants.contains(list)) {
            let message = format!("a file lacks `{name}` and all its collection, so it cannot be exploded");
            return Err(Mistake::new("explode", message));
        }
        Ok(FileTable { schema, lists, hidden, constants, item_defaults })
    }

    fn kept_columns(&self, file: &Schema) -> Result<Schema, Mistake> {
        let mut kept = self.columns.as_ref().map_or_else(|| file.clone(), |_| Schema::default());
        for (index, pattern) in self.columns.iter().flatten().enumerate() {
            match patterns::pick_with_records(file, std::slice::from_ref(pattern), "") {
                Ok(picked) => {
                    for field in picked.fields {
                        kept.set(field);
                    }
                }
                // A total is added later, and other files may have the columns of a pattern that has a default.
                Err(_) if self.totals.names().any(|name| name == pattern) || self.defaults.value(pattern).is_some() => {
                }
                Err(mistake) => return Err(Mistake { path: format!("columns.{index}"), ..mistake }),
            }
        }
        kept.fields.retain(|field| !self.exclude.iter().any(|pattern| patterns::matches(pattern, &field.name)));
        Ok(kept)
    }

    /// The file's columns that identify its events, of which `kept` may lack some.
    fn id_in(&self, file: &Schema, kept: &Schema) -> Vec<String> {
        let id = TableEvents::entering(file, self.event.declared()).id(file).unwrap_or_default();
        // An exploded entry is an event in any case, and stages below may count on `file` and `entry`.
        let is_wanted = self.unique || self.event.declared().is_some() || id.iter().any(|name| kept.has(name));
        let goes_by_entries = self.explodes() && !is_wanted;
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
