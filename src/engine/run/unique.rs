//! Drops from a table the rows of events that an earlier file has too.
//!
//! Ids are grouped by all their columns but the last, as by run and luminosity block. Each part says between which
//! numbers it has events in each group, and that is remembered. Only the groups in which two files overlap are compared
//! event by event, a batch at a time. So files that share no event are not read again, and memory follows the batch.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result};
use cutflow_api::events::{ENTRY, EventId, FILE, Ids, MAX_ID_COLUMNS};
use cutflow_api::{Rows, Shape};
use cutflow_table::{Mask, Schema};
use foldhash::{HashMap, HashMapExt};
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::data::input_file::InputFile;
use crate::engine::data::load::{Loader, Purpose, Reuse};
use crate::engine::data::part::Part;
use crate::engine::data::record::OutputRecord;
use crate::engine::data::role::Role;
use crate::engine::data::store::Store;

/// About so many rows are compared at a time.
const BATCH_ROWS: usize = 1 << 20;

type ByGroup<T> = IndexMap<EventId, T, foldhash::fast::RandomState>;

/// The events of one group in one part.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Extent {
    lowest: u64,
    highest: u64,
    rows: usize,
}

/// The events that a part has in some groups.
struct PartEvents {
    part: usize,
    numbers: Vec<u64>,
    stretches: Vec<Stretch>,
}

/// Neighbouring rows of one group.
struct Stretch {
    group: usize,
    first_row: usize,
    /// Where their numbers stand in [`PartEvents::numbers`].
    numbers: Range<usize>,
}

#[derive(Clone, Copy)]
struct Row {
    part: u32,
    row: u32,
}

struct IdTable<'a> {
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
    let table = IdTable { store, id, parts: record.parts.iter().map(|part| part.build(&[], files, None, 0)).collect() };
    let _span = store.trace.span("events", || "unique".to_owned());

    let mut dropped_bits: Vec<Vec<u64>> = vec![Vec::new(); table.parts.len()];
    let mut dropped_rows = 0;
    for batch in table.overlapping_groups()? {
        for Row { part, row } in table.repeats(&batch)?.into_iter().flatten() {
            let bits = &mut dropped_bits[part as usize];
            if bits.is_empty() {
                bits.resize(table.parts[part as usize].rows.div_ceil(64), 0);
            }
            bits[row as usize / 64] |= 1 << (row % 64);
            dropped_rows += 1;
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
struct GroupBatch {
    groups: ByGroup<()>,
    parts: BTreeSet<usize>,
    rows: usize,
}

impl IdTable<'_> {
    /// Calls `visit` with the group, the first row and the events' numbers of each stretch of a part.
    fn each_stretch(&self, part: usize, mut visit: impl FnMut(EventId, usize, &[u64])) -> Result<()> {
        let frame = Loader::new(self.store, Purpose::Export).frame(&self.parts[part], &self.id, Reuse::Never)?;
        let mut groups = Ids::of(&frame, &Vec::from_iter(self.id.names().map(str::to_owned)))?;
        let numbers = groups.words.pop().unwrap_or_default();
        for bounds in groups.bounds().windows(2) {
            visit(groups.get(bounds[0]), bounds[0], &numbers[bounds[0]..bounds[1]]);
        }
        Ok(())
    }

    fn extents(&self, part: usize) -> Result<Vec<(EventId, Extent)>> {
        let origins = self.store.origins(&self.parts[part], self.id.names())?;
        self.store.memoised(self.store.key(Role::EventExtents, &origins), || {
            let mut extents = ByGroup::default();
            self.each_stretch(part, |group, _, numbers| {
                let extent = extents.entry(group).or_insert(Extent { lowest: u64::MAX, highest: 0, rows: 0 });
                for &number in numbers {
                    extent.lowest = extent.lowest.min(number);
                    extent.highest = extent.highest.max(number);
                }
                extent.rows += numbers.len();
            })?;
            Ok(extents.into_iter().collect())
        })
    }

    /// In the order in which the table meets them, so that a batch draws on few parts.
    fn overlapping_groups(&self) -> Result<Vec<GroupBatch>> {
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
        let mut batch = GroupBatch::default();
        for (group, mut extents) in groups {
            extents.sort_by_key(|(_, extent)| extent.lowest);
            if !self.files_overlap(&extents) {
                continue;
            }
            batch.groups.insert(group, ());
            for (part, extent) in extents {
                batch.parts.insert(part);
                batch.rows += extent.rows;
            }
            if batch.rows >= BATCH_ROWS {
                batches.push(std::mem::take(&mut batch));
            }
        }
        batches.push(batch);
        Ok(batches)
    }

    /// `extents` are sorted by their lowest numbers.
    fn files_overlap(&self, extents: &[(usize, Extent)]) -> bool {
        let mut furthest_part = extents[0].0;
        let mut furthest = extents[0].1.highest;
        for &(part, extent) in &extents[1..] {
            if extent.lowest <= furthest && self.parts[part].source() != self.parts[furthest_part].source() {
                return true;
            }
            if extent.highest > furthest {
                furthest_part = part;
                furthest = extent.highest;
            }
        }
        false
    }

    fn events(&self, part: usize, groups: &ByGroup<()>) -> Result<PartEvents> {
        let mut events = PartEvents { part, numbers: Vec::new(), stretches: Vec::new() };
        self.each_stretch(part, |group, first_row, numbers| {
            if let Some(group) = groups.get_index_of(&group) {
                let start = events.numbers.len();
                events.numbers.extend_from_slice(numbers);
                events.stretches.push(Stretch { group, first_row, numbers: start..events.numbers.len() });
            }
        })?;
        Ok(events)
    }

    /// For each group of a batch, the rows whose events were first met in another file.
    fn repeats(&self, batch: &GroupBatch) -> Result<Vec<Vec<Row>>> {
        let parts = Vec::from_iter(batch.parts.iter().copied()).into_par_iter();
        let parts = parts.map(|part| self.events(part, &batch.groups)).collect::<Result<Vec<_>>>()?;
        let mut groups: Vec<Vec<(&PartEvents, &Stretch)>> = vec![Vec::new(); batch.groups.len()];
        for events in &parts {
            for stretch in &events.stretches {
                groups[stretch.group].push((events, stretch));
            }
        }
        let repeats_in = |stretches: Vec<(&PartEvents, &Stretch)>| {
            let rows = stretches.iter().map(|(_, stretch)| stretch.numbers.len()).sum();
            let mut first_sources = HashMap::with_capacity(rows);
            let mut repeats = Vec::new();
            for (events, stretch) in stretches {
                let source = self.parts[events.part].source().unwrap_or_default();
                for (row, &number) in (stretch.first_row..).zip(&events.numbers[stretch.numbers.clone()]) {
                    if *first_sources.entry(number).or_insert(source) != source {
                        repeats.push(Row { part: events.part as u32, row: row as u32 });
                    }
                }
            }
            repeats
        };
        Ok(groups.into_par_iter().map(repeats_in).collect())
    }
}
