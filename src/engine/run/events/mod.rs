//! Gives each task of an event-wise stage the rows of its events.
//!
//! A task owns the events that first appear in one part of the leading input. If every input is in the order of its ids,
//! a task's rows are one span of each, which [`ordered`] finds from the ends of the parts alone. Otherwise [`scattered`]
//! looks up every id, and lists each task's rows. Either way the shares are remembered under the origins of the ids, and
//! one id in two files is refused on the way.

mod align;
mod ordered;
mod scattered;

pub use align::align;
use anyhow::{Result, bail};
use cutflow_api::events::{FILE, Ids};
use cutflow_cache::{Hash, Links};
use cutflow_table::read::FOLDER;
use cutflow_table::{Field, Frame, Schema, Type};
use foldhash::HashMap;

use crate::engine::data::load::{Loader, Purpose, Reuse};
use crate::engine::data::part::{Part, SOURCE};
use crate::engine::data::record::Share;
use crate::engine::data::role::Role;
use crate::engine::data::store::Store;
use crate::engine::data::value::Value;

pub struct EventInput<'a> {
    /// Among the stage's inputs.
    pub position: usize,
    pub name: &'a str,
    pub value: &'a Value,
    /// The id's columns.
    pub id: Schema,
}

/// The inputs whose events are looked for. The first leads.
struct Survey<'a> {
    store: &'a Store,
    inputs: &'a [EventInput<'a>],
    /// Whether sources are ignored, so that equal ids are one event wherever they come from.
    merges: bool,
    /// Whether the id may hold a stage's other keys too, in which null is a value like any other.
    has_keys: bool,
}

/// A part's rows as stretches, in each of which the id and the source stay the same.
struct Stretches {
    /// The first row of each, and then the number of rows.
    bounds: Vec<u32>,
    /// For each of the id's columns, its word in each stretch.
    words: Vec<Vec<u64>>,
    /// One for each stretch, or one for all.
    sources: Vec<u64>,
}

impl Stretches {
    fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    fn id<const WORDS: usize>(&self, stretch: usize) -> [u64; WORDS] {
        std::array::from_fn(|column| self.words.get(column).map_or(0, |words| words[stretch]))
    }

    fn source(&self, stretch: usize) -> u64 {
        self.sources[stretch.min(self.sources.len() - 1)]
    }
}

impl Survey<'_> {
    fn frame(&self, input: usize, part: &Part, with_sources: bool) -> Result<Frame> {
        let mut schema = self.inputs[input].id.clone();
        if with_sources {
            schema.fields.push(Field::new(SOURCE, Type::U64));
        }
        Loader::new(self.store, Purpose::Stage).frame(part, &schema, Reuse::Never)
    }

    fn stretches(&self, input: usize, part: usize) -> Result<Stretches> {
        let part = &self.inputs[input].value.parts[part];
        let source = if self.merges { Some(0) } else { part.source() };
        let frame = self.frame(input, part, source.is_none())?;
        let columns = Vec::from_iter(frame.schema().names().map(str::to_owned));
        let ids = if self.has_keys { Ids::of_keys(&frame, &columns) } else { Ids::of(&frame, &columns) }?;
        let bounds = ids.bounds();
        let starts = &bounds[..bounds.len() - 1];
        let mut words =
            Vec::from_iter(ids.words.iter().map(|column| Vec::from_iter(starts.iter().map(|&row| column[row]))));
        let sources = source.map_or_else(|| words.pop().unwrap_or_default(), |source| vec![source]);
        Ok(Stretches { bounds: bounds.into_iter().map(|row| row as u32).collect(), words, sources })
    }

    /// The error for an id that is in two sources, of which one has it at this row.
    fn clash(&self, input: usize, part: usize, row: usize, sources: [u64; 2]) -> anyhow::Error {
        let EventInput { name, value, id, .. } = &self.inputs[input];
        let frame = match self.frame(input, &value.parts[part], false) {
            Ok(frame) => frame,
            Err(error) => return error,
        };
        let values =
            Vec::from_iter(frame.columns().map(|(field, column)| format!("{} = {}", field.name, column.get(row))));
        let all: indexmap::IndexSet<u64> =
            value.parts.iter().flat_map(|part| part.entrances.iter()).map(|entrance| entrance.source).collect();
        let [first, second] = sources.map(|source| all.get_index_of(&source).map_or(0, |index| index + 1));
        let columns = Vec::from_iter(id.names()).join(", ");
        let has_folders = value.schema().is_ok_and(|schema| schema.has(FOLDER)) && !id.has(FOLDER);
        let apart = match id.has(FILE) {
            _ if has_folders => format!("or the tree's folder: `event: [folder, {columns}]`"),
            true => format!("as in `event: [sample, {columns}]`"),
            false => format!("or `file`, which `read` adds with `index: true`: `event: [file, {columns}]`"),
        };
        anyhow::anyhow!(
            "in input `{name}`, the event with {} is in two files or stacked tables (number {first} and number {second}). \
             If they are two events, put in the id a column that tells them apart, such as a stacked axis or a label, \
             {apart}. If they are one, say `event: {{columns: [{columns}], merge: true}}`",
            values.join(", ")
        )
    }

    /// The shares of each task, as they were found now or in an earlier run.
    fn shares(&self, memos: &mut Vec<Hash>) -> Result<Vec<Vec<Share>>> {
        let store = self.store;
        let mut origins = Vec::new();
        for input in self.inputs {
            let names = || input.id.names().chain([SOURCE]);
            let parts =
                input.value.parts.iter().map(|part| store.origins(part, names())).collect::<Result<Vec<_>>>()?;
            origins.push((input.position, &input.id, parts));
        }
        let key = store.key(Role::EventShares, &(origins, self.merges, self.has_keys));
        memos.push(key);
        if let Some(shares) = store.recall(key) {
            return Ok(shares);
        }
        let _span = store.trace.span("events", || self.inputs[0].name.to_owned());
        let mut held = Vec::new();
        for input in self.inputs {
            let with_sources = input.id.clone().with(SOURCE, Type::U64);
            let is_mixed = !self.merges && input.value.parts.iter().any(|part| part.source().is_none());
            held.push(store.hold(&input.value.parts, if is_mixed { &with_sources } else { &input.id })?);
        }
        let shares = match self.inputs[0].id.fields.len() {
            1 => self.find_shares::<1>(),
            2 => self.find_shares::<2>(),
            3 => self.find_shares::<3>(),
            _ => self.find_shares::<{ cutflow_api::events::MAX_ID_COLUMNS }>(),
        }?;
        let objects = shares.iter().flatten().flat_map(Share::objects).collect();
        store.remember(key, &Links { objects, records: Vec::new() }, &shares)?;
        Ok(shares)
    }

    fn find_shares<const WORDS: usize>(&self) -> Result<Vec<Vec<Share>>> {
        match ordered::shares::<WORDS>(self)? {
            Some(shares) => Ok(shares),
            None => scattered::shares::<WORDS>(self),
        }
    }
}

/// Refuses an input in which one id has two sources.
pub fn check_distinct(store: &Store, input: &EventInput<'_>, memos: &mut Vec<Hash>) -> Result<()> {
    check_witnesses(store, input, memos)?;
    if Part::concat(input.value.parts.clone()).source().is_none() {
        Survey { store, inputs: std::slice::from_ref(input), merges: false, has_keys: true }.shares(memos)?;
    }
    Ok(())
}

/// A program's output has lost its rows' sources, so the tables that it was given must answer for them.
fn check_witnesses(store: &Store, input: &EventInput<'_>, memos: &mut Vec<Hash>) -> Result<()> {
    for witness in &input.value.witnesses {
        let schema = witness.schema()?;
        let id: Option<Schema> = input.id.names().map(|name| schema.get(name).cloned()).collect();
        if let Some(id) = id {
            let alone = Value { witnesses: Vec::new(), ..(**witness).clone() };
            check_distinct(store, &EventInput { value: &alone, id, ..*input }, memos)?;
        }
    }
    Ok(())
}

/// An id with `file` would part the events of a file that has two numbers.
fn check_file_numbers(inputs: &[EventInput<'_>]) -> Result<()> {
    let mut positions = HashMap::default();
    for input in inputs.iter().filter(|input| input.value.events.numbers_files && input.id.has(FILE)) {
        for entrance in input.value.parts.iter().flat_map(|part| part.entrances.iter()) {
            let Some(file) = entrance.file.filter(|file| file.is_source) else { continue };
            let known = *positions.entry(entrance.source).or_insert(file.position);
            if known != file.position {
                bail!(
                    "one file is `file` {known} in one table and {} in another, so its events would be parted. Give both \
                     `read` stages the same list of files, or name an id without `file` in `event`",
                    file.position
                );
            }
        }
    }
    Ok(())
}

/// Each task's shares of the inputs, of which the first leads. With `whole`, there is one task.
pub fn shares(
    store: &Store,
    inputs: &[EventInput<'_>],
    merges: bool,
    whole: bool,
    memos: &mut Vec<Hash>,
) -> Result<Vec<Vec<Share>>> {
    check_file_numbers(inputs)?;
    if !merges {
        for input in inputs {
            check_witnesses(store, input, memos)?;
        }
    }
    let tasks = Survey { store, inputs, merges, has_keys: false }.shares(memos)?;
    if !whole && !tasks.is_empty() {
        return Ok(tasks);
    }
    let mut all = Vec::from_iter(inputs.iter().map(|input| Share { input: input.position, pieces: Vec::new() }));
    for task in tasks {
        for (all, share) in all.iter_mut().zip(task) {
            all.pieces.extend(share.pieces);
        }
    }
    Ok(vec![all])
}
