//! Opens files on servers, and starts to fetch their columns, before a task asks for them.
//!
//! A thread that waits for a server does no work, and each file takes several round trips. So a stage lists the files
//! that its tasks will read, in order, and when a task opens one, the next few are started on other threads.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cutflow_cache::served::{Mounted, in_background};
use cutflow_table::read::{ColumnarFile, View};
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::input_file::{InputFile, Place};
use super::part::{Node, Part};
use super::store::Store;

const FILES_AHEAD: usize = 16;

/// What some tasks will read of one file.
struct Expected {
    mounted: Arc<Mounted>,
    view: View,
    /// By their names in the file.
    columns: BTreeSet<String>,
    /// If not, only a task's first read tells where in the file to start.
    is_from_the_start: bool,
    /// `None` if opening failed, which the task then finds for itself.
    open: OnceLock<Option<Arc<ColumnarFile>>>,
}

impl Expected {
    fn is(&self, path: &Path, view: &View) -> bool {
        self.mounted.path() == path && self.view.tree == view.tree
    }

    fn start(&self, already_open: Option<Arc<ColumnarFile>>) -> Option<Arc<ColumnarFile>> {
        let start = || {
            let open =
                already_open.or_else(|| ColumnarFile::open(self.mounted.path(), &self.view).ok()?.map(Arc::new))?;
            open.will_read(self.columns.iter().map(String::as_str), self.is_from_the_start);
            Some(open)
        };
        self.open.get_or_init(start).clone()
    }
}

#[derive(Default)]
pub(super) struct Ahead {
    /// The first [`FILES_AHEAD`] have been started.
    files: Mutex<VecDeque<Arc<Expected>>>,
}

impl Store {
    /// Says which columns of which parts of files are about to be read, in the order of the tasks.
    pub fn expect<'a>(&self, reads: impl Iterator<Item = (&'a Part, &'a str)>) {
        let mut expected: IndexMap<(PathBuf, Option<String>), Expected> = IndexMap::new();
        for (part, column) in reads {
            let Node::File { file, view, first_row } = &part.node else { continue };
            if !file.is_served() || self.has_decoded_copy(part, column) {
                continue;
            }
            for (file, its_view, names) in holders(file, view, column) {
                let Place::Server(mounted) = &file.place else { continue };
                let entry = expected.entry((mounted.path().to_owned(), its_view.tree.clone()));
                let new = || Expected {
                    mounted: mounted.clone(),
                    view: View::of_tree(its_view.tree.clone()),
                    columns: BTreeSet::new(),
                    is_from_the_start: *first_row == 0 && view.earlier_entries == 0,
                    open: OnceLock::new(),
                };
                entry.or_insert_with(new).columns.extend(names);
            }
        }
        let mut files = self.files.ahead.files.lock();
        let earlier = files.len();
        files.extend(expected.into_values().map(Arc::new));
        for file in files.iter().take(FILES_AHEAD).skip(earlier) {
            self.start_ahead(file);
        }
    }

    fn start_ahead(&self, file: &Arc<Expected>) {
        let already_open = self.open_already(file.mounted.path(), &file.view);
        let file = file.clone();
        in_background(move || drop(file.start(already_open)));
    }

    /// The file, if it was expected. The next in line is started in its place.
    pub(super) fn take_expected(&self, path: &Path, view: &View) -> Option<Arc<ColumnarFile>> {
        let mut files = self.files.ahead.files.lock();
        let position = files.iter().position(|file| file.is(path, view))?;
        let file = files.remove(position)?;
        if position < FILES_AHEAD
            && let Some(next) = files.get(FILES_AHEAD - 1)
        {
            self.start_ahead(next);
        }
        drop(files);
        file.start(self.open_already(path, view))
    }
}

/// The file, or else it and its friends, each with the names that a column may be stored under there.
fn holders<'a>(file: &'a InputFile, view: &'a View, column: &str) -> Vec<(&'a InputFile, &'a View, Vec<String>)> {
    let stored = view.stored_columns(column);
    if file.members.is_empty() {
        return vec![(file, view, stored)];
    }
    let mut holders = Vec::new();
    for member in &file.members {
        let names = stored.iter().flat_map(|column| member.names(column)).map(str::to_owned).collect();
        holders.push((&member.file, &member.view, names));
    }
    holders
}
