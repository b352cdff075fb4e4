//! Runs one task, here or on a cluster's node. A task's key covers only the values of the columns that it reads.

use std::sync::Arc;

use anyhow::Result;
use cutflow_api::{About, Data, Shape, Sink, Stage, Task, Unit, Workplace};
use cutflow_cache::Hash;
use cutflow_table::{Frame, Schema};
use parking_lot::Mutex;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sink::{Recorder, TaskRecord};
use crate::engine::data::event_rows::{Events, Owned};
use crate::engine::data::input_file::InputFile;
use crate::engine::data::piece::Piece;
use crate::engine::data::recent::Recent;
use crate::engine::data::store::Store;
use crate::engine::data::value::{Part, Value};

/// What all of an instance's tasks share, but for the settings.
#[derive(Serialize, Deserialize)]
pub struct JobContext {
    /// What their keys share.
    pub base: Hash,
    pub forced: bool,
    pub inputs: Vec<Input>,
    pub event_columns: Option<Vec<String>>,
    pub files: Vec<InputFile>,
    pub about: Option<Arc<About>>,
    pub workplace: Workplace,
    #[serde(skip)]
    pub shared: cutflow_api::Shared,
}

#[derive(Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub value: Arc<Value>,
    /// The columns that are read.
    pub reads: Schema,
    /// An input that every task sees whole, once one has loaded it. No task waits for another to do so.
    #[serde(skip)]
    loaded: Mutex<Option<Data>>,
    /// The parts that were loaded last and that have other tasks' events too.
    #[serde(skip, default = "few_parts")]
    straddled: Recent<usize, Arc<Events>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Assignment {
    /// Its place among several, from 1. A lone task has none.
    pub number: Option<usize>,
    pub unit: Option<Unit>,
    /// The inputs that the task has only some parts of, with those parts. The leading input comes first.
    pub parts: Vec<(usize, Vec<usize>)>,
    /// The leading parts that own some of the events in the task's first.
    pub earlier: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Finished {
    pub record: TaskRecord,
    /// Its own record, and those that it leaned on.
    pub records: Vec<Hash>,
    pub ran: bool,
}

/// A task's pieces of each split input, and last those of the earlier parts' ids.
type Pieces<'a> = Vec<Vec<Piece<'a>>>;

fn few_parts() -> Recent<usize, Arc<Events>> {
    Recent::new(2)
}

/// A task's first part is often its neighbour's last. Starting from the back gives the neighbour time to load it.
fn in_reverse<I: IntoParallelIterator<Iter: IndexedParallelIterator>, T: Send>(
    parts: I,
    load: impl Fn(I::Item) -> Result<T> + Send + Sync,
) -> Result<Vec<T>> {
    Ok(parts.into_par_iter().rev().map(load).collect::<Result<Vec<T>>>()?.into_iter().rev().collect())
}

fn frames(store: &Store, pieces: &[Piece<'_>]) -> Result<Vec<Frame>> {
    pieces.par_iter().map(|piece| piece.frame(store)).collect()
}

impl Input {
    pub fn new(name: String, value: Arc<Value>, reads: Schema) -> Self {
        Self { name, value, reads, loaded: Mutex::default(), straddled: few_parts() }
    }

    pub fn parts(&self, parts: &[usize]) -> Vec<&Part> {
        parts.iter().map(|&part| &self.value.parts[part]).collect()
    }

    /// If hashing the whole input had to load it, the tasks need not do so again.
    pub fn hold(&self, store: &Store, pieces: &[Piece<'_>]) -> Result<()> {
        if pieces.iter().any(Piece::is_loaded) {
            let frame = Frame::concat(&self.reads, &frames(store, pieces)?)?;
            *self.loaded.lock() = Some(Data::Table { frame, events: Vec::new() });
        }
        Ok(())
    }

    fn events(&self, store: &Store, parts: &[usize], pieces: &[Piece<'_>], id: &[String]) -> Result<Vec<Arc<Events>>> {
        let load = |(part, piece): (_, &Piece<'_>)| {
            self.straddled.get(part).map_or_else(|| Events::of(piece.frame(store)?, id), Ok)
        };
        in_reverse(parts.par_iter().zip(pieces), load)
    }

    fn whole(&self, store: &Store) -> Result<Data> {
        if let Some(data) = self.loaded.lock().clone() {
            return Ok(data);
        }
        let blobs = self.value.blobs.iter().map(|(caption, stored)| Ok((caption.clone(), store.get(stored)?)));
        let data = match self.value.shape {
            Shape::Table(_) => {
                Data::Table { frame: store.head(&self.value, &self.reads, usize::MAX)?, events: Vec::new() }
            }
            _ => Data::Blobs(blobs.collect::<Result<_>>()?),
        };
        Ok(self.loaded.lock().get_or_insert(data).clone())
    }
}

impl Assignment {
    /// How many of its leading parts it owns the events of: all for a lone task, and else the first.
    pub fn owning(&self) -> usize {
        if self.number.is_none() { self.parts.first().map_or(0, |(_, parts)| parts.len()) } else { 1 }
    }

    fn event_range(&self) -> std::ops::Range<u64> {
        if let Some(Unit::Events(events)) = &self.unit { events.clone() } else { 0..0 }
    }
}

impl JobContext {
    /// The id's columns in one input.
    pub fn id_schema(&self, input: usize) -> Schema {
        self.event_columns.iter().flatten().filter_map(|name| self.inputs[input].reads.get(name).cloned()).collect()
    }

    fn leading_ids(&self, task: &Assignment) -> Schema {
        task.parts.first().map(|(leader, _)| self.id_schema(*leader)).unwrap_or_default()
    }

    /// The parts behind [`Pieces`], each group with its columns.
    fn groups<'s>(&'s self, task: &Assignment, ids: &'s Schema) -> Vec<(Vec<&'s Part>, &'s Schema)> {
        let own =
            task.parts.iter().map(|(input, parts)| (self.inputs[*input].parts(parts), &self.inputs[*input].reads));
        let earlier = task.parts.first().map(|(leader, _)| self.inputs[*leader].parts(&task.earlier));
        own.chain([(earlier.unwrap_or_default(), ids)]).collect()
    }

    fn files(&self, task: &Assignment) -> &[InputFile] {
        if let Some(Unit::File(file)) = task.unit { &self.files[file..=file] } else { &self.files }
    }

    fn key(&self, store: &Store, task: &Assignment, pieces: &Pieces<'_>) -> Hash {
        let identities: Vec<Vec<_>> = pieces.iter().map(|group| group.iter().map(Piece::identity).collect()).collect();
        let files: Vec<Hash> = self.files(task).iter().map(|file| file.hash).collect();
        store.key("task", &(self.base, task.event_range(), files, identities, task.owning()))
    }

    /// The task's result, if that can be found without reading a row.
    pub fn look_up(&self, store: &Store, task: &Assignment) -> Option<Finished> {
        let ids = self.leading_ids(task);
        let remembered = |(parts, schema): (Vec<_>, _)| {
            parts.into_iter().map(|part| Piece::remembered(store, part, schema)).collect::<Option<_>>()
        };
        let pieces = self.groups(task, &ids).into_iter().map(remembered).collect::<Option<_>>()?;
        self.recall(store, self.key(store, task, &pieces)).map(|finished| finished.leaning_on(&pieces))
    }

    pub fn run(&self, stage: &dyn Stage, store: &Store, task: &Assignment) -> Result<Finished> {
        let ids = self.leading_ids(task);
        let hash = |(parts, schema): (Vec<_>, _)| in_reverse(parts, |part| Piece::hashed(store, part, schema));
        let pieces = self.groups(task, &ids).into_par_iter().map(hash).collect::<Result<_>>()?;
        let finished = self.cached_or(store, self.key(store, task, &pieces), |out| {
            let (files, mut workplace) = (self.files(task), self.workplace.clone());
            workplace.log.add_extension(task.number.map_or("log".to_owned(), |number| format!("{number}.log")));
            let given = Task {
                inputs: self.load(store, task, &pieces, out)?,
                extensions: self.inputs.iter().map(|input| input.value.shape.extension().to_owned()).collect(),
                event_range: task.event_range(),
                files: files.iter().map(|file| file.local(&store.cache)).collect::<Result<_>>()?,
                workplace,
                about: self.about.clone(),
                shared: self.shared.clone(),
            };
            let mut run = || stage.run(&given, out as &mut dyn Sink);
            match (&task.unit, files) {
                (Some(Unit::File(_)), [file]) => file.reading(run),
                _ => {
                    let result = run();
                    files.iter().try_for_each(|file| file.reading(|| Ok(()))).and(result)
                }
            }
        })?;
        Ok(finished.leaning_on(&pieces))
    }

    /// Also tells `out` where the leading input's rows came from.
    fn load(
        &self,
        store: &Store,
        task: &Assignment,
        pieces: &Pieces<'_>,
        out: &mut Recorder<'_>,
    ) -> Result<Vec<(String, Data)>> {
        out.lengths = pieces.first().into_iter().flatten().map(|piece| piece.part.rows).collect();
        let stack = |((input, _), pieces): (&(usize, _), &Vec<Piece<'_>>)| {
            let frame = Frame::concat(&self.inputs[*input].reads, &frames(store, pieces)?)?;
            Ok(Data::Table { frame, events: Vec::new() })
        };
        let tables = match &self.event_columns {
            Some(id) => self.load_events(store, task, pieces, id, out)?,
            None => task.parts.par_iter().zip(pieces).map(stack).collect::<Result<_>>()?,
        };
        let mut data: Vec<Option<Data>> = vec![None; self.inputs.len()];
        task.parts.iter().zip(tables).for_each(|((input, _), table)| data[*input] = Some(table));
        let named = |(input, data): (&Input, Option<Data>)| {
            Ok((input.name.clone(), data.map_or_else(|| input.whole(store), Ok)?))
        };
        self.inputs.iter().zip(data).map(named).collect()
    }

    /// The rows of the task's events, in each split input.
    fn load_events(
        &self,
        store: &Store,
        task: &Assignment,
        pieces: &Pieces<'_>,
        id: &[String],
        out: &mut Recorder<'_>,
    ) -> Result<Vec<Data>> {
        let load = |((input, parts), pieces): (&(usize, Vec<usize>), &Vec<Piece<'_>>)| {
            self.inputs[*input].events(store, parts, pieces, id)
        };
        let loaded: Vec<_> = task.parts.par_iter().zip(pieces).map(load).collect::<Result<_>>()?;
        let earlier = self.inputs[task.parts[0].0].events(store, &task.earlier, &pieces[task.parts.len()], id)?;
        let (owned, mut tables) = (Owned::new(&loaded[0][..task.owning()], &earlier), Vec::new());
        for ((input, parts), loaded) in task.parts.iter().zip(loaded) {
            let input = &self.inputs[*input];
            let gathered = owned.gather(&input.reads, &loaded, tables.is_empty())?;
            for ((part, events), _) in parts.iter().zip(loaded).zip(gathered.has_more).filter(|(_, more)| *more) {
                input.straddled.put(*part, events, 1);
            }
            out.positions = out.positions.take().or(gathered.positions);
            tables.push(gathered.data);
        }
        Ok(tables)
    }

    fn recall(&self, store: &Store, key: Hash) -> Option<Finished> {
        let record = (!self.forced).then(|| store.recall(key))??;
        Some(Finished { record, records: vec![key], ran: false })
    }

    pub fn cached_or(
        &self,
        store: &Store,
        key: Hash,
        compute: impl FnOnce(&mut Recorder<'_>) -> Result<()>,
    ) -> Result<Finished> {
        if let Some(finished) = self.recall(store, key) {
            return Ok(finished);
        }
        let mut recorder = Recorder { store, positions: None, lengths: Vec::new(), record: TaskRecord::default() };
        compute(&mut recorder)?;
        store.remember(key, &recorder.record.links(), &recorder.record)?;
        Ok(Finished { record: recorder.record, records: vec![key], ran: true })
    }
}

impl Finished {
    fn leaning_on(mut self, pieces: &Pieces<'_>) -> Self {
        self.records.extend(pieces.iter().flatten().filter_map(|piece| piece.memo));
        self
    }
}
