//! Drafts published tables while their stages run, so that their columns need not be decoded again.

use std::path::{Path, PathBuf};

use cutflow_table::Schema;
use cutflow_table::write::{Format, write};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::gate::{Draft, Gate};
use super::skim;
use crate::engine::{Engine, Frames, Outlet};
use crate::graph::{Graph, Id, Publication, PublishedObject};

#[derive(Default)]
pub struct EarlyDrafts {
    /// Each with its file's name and its number of rows.
    drafts: Mutex<HashMap<String, (Draft, u64)>>,
}

impl EarlyDrafts {
    /// The draft of a file, if it has all the table's rows. A stage may add rows after its tasks.
    pub(super) fn take(&self, file: &str, rows: u64) -> Option<Draft> {
        let (draft, written) = self.drafts.lock().remove(file)?;
        (written == rows).then_some(draft)
    }

    pub fn clear(&self) {
        self.drafts.lock().clear();
    }
}

pub struct Drafter<'a> {
    folder: PathBuf,
    /// By the instance that each publishes, as positions among the graph's publications.
    wanted: HashMap<Id, Vec<(usize, &'a str)>>,
    drafts: &'a EarlyDrafts,
}

impl<'a> Drafter<'a> {
    pub fn new(graph: &'a Graph, folder: &Path, drafts: &'a EarlyDrafts) -> Self {
        let mut wanted: HashMap<Id, Vec<_>> = HashMap::default();
        for (position, Publication { file, objects }) in graph.publications.iter().enumerate() {
            if let [PublishedObject { name: None, wire, .. }] = objects.as_slice()
                && Format::of(file).is_some()
                && let Some(source) = wire.sole_source()
            {
                wanted.entry(source.instance).or_default().push((position, &*source.output));
            }
        }
        Self { folder: folder.to_owned(), wanted, drafts }
    }
}

impl Outlet for Drafter<'_> {
    fn wants(&self, id: Id, output: &str) -> Option<usize> {
        self.wanted.get(&id)?.iter().find(|(_, wanted)| *wanted == output).map(|(position, _)| *position)
    }

    fn take(&self, engine: &Engine<'_>, table: usize, schema: &Schema, frames: Frames<'_>) {
        let file = &engine.graph.publications[table].file;
        let Some(format) = Format::of(file) else { return };
        if format == Format::Root && skim::has_event_id(schema) {
            // It may be NanoAOD, which has more than one tree.
            return;
        }
        let mut rows = 0;
        let mut counted = frames.inspect(|frame| rows += frame.as_ref().map_or(0, |frame| frame.rows() as u64));
        let drafted =
            Gate::of(engine).draft(&self.folder.join(file), |mut out| write(&format, schema, &mut counted, &mut out));
        // Publishing meets any failure again, and reports it.
        if let Ok(draft) = drafted {
            self.drafts.drafts.lock().insert(file.clone(), (draft, rows));
        }
    }
}
