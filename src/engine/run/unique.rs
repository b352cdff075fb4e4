//! Drops from a table the rows of events that an earlier file has too.
//!
//! Ids are grouped by all their columns but the last, as by run and luminosity block. Each part says between which
//! numbers it has events in each group, and that is remembered. Only the groups in which two files overlap are compared
//! event by event, a batch at a time. So files that share no event are not read again, and memory follows the batch.

use anyhow::{Context, Result};
use cutflow_api::events::{ENTRY, EventId, FILE, Ids, MAX_ID_COLUMNS};
use cutflow_api::{Rows, Shape};
use cutflow_table::{Mask, Schema};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::data::input_file::InputFile;
use crate::engine::data::load::{Loader, Purpose, Reuse};
use crate::engine::data::part::Part;
use crate::engine::data::record::OutputRecord;
use crate::engine::data::role::Role;
use crate::engine::data::store::Store;

/// About so many events are compared at a time.
const BATCH_EVENTS: usize = 1 << 20;

type ByGroup<T> = IndexMap<EventId, T, foldhash::fast::RandomState>;

/// The events of one group in one part.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Extent {
    lowest: u64,
    highest: u64,
    events: usize,
}

/// Neighbouring rows of one event. They sort by event, and then as the table does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stretch {
    group: u32,
    number: u64,
    part: u32,
    start: u32,
    end: u32,
}

struct Table<'a> {
    store: &'a Store,
    id: Schema,
    parts: Vec<Part>,
}

/// Gives a line for the summary, if any row was dropped.
pub fn drop_repeated_events(store: &Store, record: &mut OutputRecord, files: &[InputFile]) -> Result<Option<String>> {
    let Shape::Table(schema) = &record.outline.shape else { return Ok(None) };
    let events = &record.outline.events;
    let id = events.id(schema).filter(|id| (1..=MAX_ID_COLUMNS).contains(&id.len()) && *id != [FILE, ENTRY]);
    let id = id.context("`unique` needs the columns that identify an event. Name them with `event`")?;
    let id = id.iter().filter_map(|name| events.field(schema, name).cloned()).collect();
    let table = Table { store, id, parts: record.parts.iter().map(|part| part.build(&[], files, None, 0)).collect() };
    let _span = store.trace.span("events", || "unique".to_owned());

    let mut dropped_bits: Vec<Vec<u64>> = vec![Vec::new(); table.parts.len()];
    let mut dropped_rows = 0;
    for batch in table.overlapping_groups()? {
        for Stretch { part, start, end, .. } in table.repeats(&batch)? {
            let bits = &mut dropped_bits[part as usize];
            bits.resize(table.parts[part as usize].rows.div_ceil(64), 0);
            for row in start as usize..end as usize {
                bits[row / 64] |= 1 << (row % 64);
            }
            dropped_rows += u64::from(end - start);
        }
    }
    for (part, dropped) in record.parts.iter_mut().zip(dropped_bits) {
        if !dropped.is_empty() {
            let kept = Mask::from_words(&Vec::from_iter(dropped.iter().map(|word| !word)), part.rows);
            part.kept = Some(store.select(Rows::Mask(kept), part.rows)?);
        }
    }
    record.parts.retain(|part| part.kept.as_ref().is_none_or(|kept| kept.rows > 0));
    let rows: usize = table.parts.iter().map(|part| part.rows).sum();
    let said = format!("`unique` dropped {dropped_rows} of {rows} rows, whose events are in an earlier file");
    Ok((dropped_rows > 0).then_some(said))
}

/// Some groups, and the parts that have events in them.
#[derive(Default)]
struct Batch {
    groups: ByGroup<()>,
    parts: IndexSet<usize>,
    events: usize,
}

impl Table<'_> {
    /// Calls `visit` with the group, the number and the rows of each stretch of a part.
    fn each_stretch(&self, part: usize, mut visit: impl FnMut(&EventId, u64, [u32; 2])) -> Result<()> {
        let frame = Loader::new(self.store, Purpose::Export).frame(&self.parts[part], &self.id, Reuse::Never)?;
        let ids = Ids::of(&frame, &Vec::from_iter(self.id.names().map(str::to_owned)))?;
        let last = self.id.fields.len() - 1;
        for bounds in ids.bounds().windows(2) {
            let mut group = ids.get(bounds[0]);
            let number = std::mem::take(&mut group.0[last]);
            visit(&group, number, [bounds[0] as u32, bounds[1] as u32]);
        }
        Ok(())
    }

    fn extents(&self, part: usize) -> Result<Vec<(EventId, Extent)>> {
        let origins = self.store.origins(&self.parts[part], self.id.names())?;
        self.store.memoised(self.store.key(Role::EventExtents, &origins), || {
            let mut extents = ByGroup::default();
            self.each_stretch(part, |group, number, _| {
                let extent = extents.entry(*group).or_insert(Extent { lowest: number, highest: number, events: 0 });
                extent.lowest = extent.lowest.min(number);
                extent.highest = extent.highest.max(number);
                extent.events += 1;
            })?;
            Ok(extents.into_iter().collect())
        })
    }

    /// In the order in which the table meets them, so that a batch draws on few parts.
    fn overlapping_groups(&self) -> Result<Vec<Batch>> {
        if self.parts.iter().all(|part| part.source() == self.parts[0].source()) {
            return Ok(Vec::new());
        }
        let extents = (0..self.parts.len()).into_par_iter().map(|part| self.extents(part));
        let mut groups: ByGroup<Vec<(usize, Extent)>> = ByGroup::default();
        for (part, extents) in extents.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            for (group, extent) in extents {
                groups.entry(group).or_default().push((part, extent));
            }
        }
        let mut batches = Vec::new();
        let mut batch = Batch::default();
        for (group, mut extents) in groups {
            extents.sort_by_key(|(_, extent)| extent.lowest);
            if !self.files_overlap(&extents) {
                continue;
            }
            batch.groups.insert(group, ());
            for (part, extent) in extents {
                batch.parts.insert(part);
                batch.events += extent.events;
            }
            if batch.events >= BATCH_EVENTS {
                batches.push(std::mem::take(&mut batch));
            }
        }
        batches.push(batch);
        Ok(batches)
    }

    /// `extents` are sorted by their lowest numbers.
    fn files_overlap(&self, extents: &[(usize, Extent)]) -> bool {
        let (mut furthest_part, mut furthest) = (extents[0].0, extents[0].1.highest);
        for &(part, extent) in &extents[1..] {
            if extent.lowest <= furthest && self.parts[part].source() != self.parts[furthest_part].source() {
                return true;
            }
            if extent.highest > furthest {
                (furthest_part, furthest) = (part, extent.highest);
            }
        }
        false
    }

    /// The stretches of a batch whose events were first met in another file.
    fn repeats(&self, batch: &Batch) -> Result<Vec<Stretch>> {
        let stretches_of = |&part: &usize| {
            let mut stretches = Vec::new();
            let mut latest: Option<(EventId, Option<usize>)> = None;
            self.each_stretch(part, |group, number, [start, end]| {
                if latest.is_none_or(|(known, _)| known != *group) {
                    latest = Some((*group, batch.groups.get_index_of(group)));
                }
                if let Some((_, Some(group))) = latest {
                    stretches.push(Stretch { group: group as u32, number, part: part as u32, start, end });
                }
            })?;
            Ok(stretches)
        };
        let parts = Vec::from_iter(batch.parts.iter().copied());
        let mut stretches = parts.par_iter().map(stretches_of).collect::<Result<Vec<_>>>()?.concat();
        stretches.par_sort();
        let source = |stretch: &Stretch| self.parts[stretch.part as usize].source();
        let mut repeats = Vec::new();
        for event in stretches.chunk_by(|a, b| (a.group, a.number) == (b.group, b.number)) {
            repeats.extend(event[1..].iter().filter(|later| source(later) != source(&event[0])));
        }
        Ok(repeats)
    }
}
