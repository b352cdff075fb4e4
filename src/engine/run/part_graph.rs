//! Parts written out as a list, so that another machine can load some of their columns.
//!
//! A part that several others depend on is listed once, and only the columns that are asked for are listed.

use std::sync::Arc;

use anyhow::Result;
use cutflow_cache::Hash;
use cutflow_table::read::View;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::engine::data::definer::{Audience, Definer};
use crate::engine::data::input_file::InputFile;
use crate::engine::data::part::{Cell, Cells, Entrance, Node, Part, find_cell};
use crate::engine::data::selection::Selection;
use crate::engine::data::store::Store;

/// Each part comes after those that it depends on.
#[derive(Default, Serialize, Deserialize)]
pub struct PartGraph {
    parts: Vec<Listed>,
    files: Vec<InputFile>,
    definers: Vec<Arc<Definer>>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    rows: usize,
    entrances: Vec<Entrance>,
    node: ListedNode,
}

/// A [`Node`] with positions for parts, files and definers.
#[derive(Serialize, Deserialize)]
enum ListedNode {
    Own { cells: Cells, base: Option<usize> },
    Defined { base: usize, definer: usize, audience: Audience },
    File { file: usize, view: View, first_row: usize },
    Concat(Vec<usize>),
    Take { from: usize, selection: Selection },
}

/// Lists parts. All their columns must be asked for before the first part is listed.
#[derive(Default)]
pub struct Lister<'a> {
    wanted: HashMap<u64, HashSet<&'a str>>,
    positions: HashMap<u64, usize>,
    file_positions: HashMap<(&'a std::path::Path, Hash), usize>,
    graph: PartGraph,
    objects: Vec<Hash>,
    served: Vec<(&'a Part, &'a str)>,
}

impl<'a> Lister<'a> {
    pub fn ask_for(&mut self, part: &'a Part, column: &'a str) {
        if !self.wanted.entry(part.serial).or_default().insert(column) {
            return;
        }
        match &part.node {
            Node::File { file, .. } => self.served.extend(file.is_served().then_some((part, column))),
            // The marks of made rows follow from their `file`.
            Node::Own { base: None, .. } => self.ask_for(part, cutflow_api::events::FILE),
            Node::Own { cells, base: Some(base) } => match find_cell(cells, column) {
                None | Some(Cell::Salted(_)) => self.ask_for(base, column),
                Some(_) => {}
            },
            Node::Defined { base, definer, audience } => {
                for input in definer.beneath(*audience, column) {
                    self.ask_for(base, input);
                }
            }
            Node::Concat { parts, .. } => {
                for part in parts {
                    self.ask_for(part, column);
                }
            }
            Node::Take { from, .. } => self.ask_for(from, column),
        }
    }

    /// The columns that have been asked for of parts that lie on servers, in that order.
    pub fn served(&self) -> &[(&'a Part, &'a str)] {
        &self.served
    }

    /// Gives the part's position.
    pub fn list(&mut self, part: &'a Part) -> usize {
        if let Some(&position) = self.positions.get(&part.serial) {
            return position;
        }
        let node = match (self.wanted.get(&part.serial), &part.node) {
            (None, _) => ListedNode::Own { cells: Vec::new(), base: None },
            (Some(wanted), Node::Own { cells, base }) => {
                let cells: Cells = cells.iter().filter(|(name, _)| wanted.contains(name.as_str())).cloned().collect();
                self.objects.extend(cells.iter().filter_map(|(_, cell)| cell.object()));
                ListedNode::Own { cells, base: base.as_ref().map(|base| self.list(base)) }
            }
            (_, Node::Defined { base, definer, audience }) => {
                let definers = &mut self.graph.definers;
                let position = definers.iter().rposition(|known| Arc::ptr_eq(known, definer)).unwrap_or_else(|| {
                    definers.push(definer.clone());
                    definers.len() - 1
                });
                self.objects.extend(definer.objects());
                ListedNode::Defined { base: self.list(base), definer: position, audience: *audience }
            }
            (_, Node::File { file, view, first_row }) => {
                let next = self.graph.files.len();
                let position = *self.file_positions.entry((&file.path, file.key)).or_insert(next);
                if position == next {
                    self.graph.files.push(file.clone());
                }
                ListedNode::File { file: position, view: view.clone(), first_row: *first_row }
            }
            (_, Node::Concat { parts, .. }) => ListedNode::Concat(parts.iter().map(|part| self.list(part)).collect()),
            (_, Node::Take { from, selection }) => {
                self.objects.extend(selection.object());
                ListedNode::Take { from: self.list(from), selection: selection.clone() }
            }
        };
        self.positions.insert(part.serial, self.graph.parts.len());
        self.graph.parts.push(Listed { rows: part.rows, entrances: part.entrances.to_vec(), node });
        self.graph.parts.len() - 1
    }

    /// Also brings into the cache folder all that the columns need, since the other machine may reach no server.
    pub fn finish(mut self, store: &Store, has_network: bool) -> Result<PartGraph> {
        store.cache.prefetch_objects(self.objects);
        for file in &mut self.graph.files {
            *file = file.to_send(store, has_network)?;
        }
        Ok(self.graph)
    }
}

impl PartGraph {
    pub fn into_parts(self, store: &Store) -> Result<Vec<Part>> {
        let files = self.files.iter().map(|file| file.received(store)).collect::<Result<Vec<_>>>()?;
        let mut parts: Vec<Part> = Vec::new();
        for Listed { rows, entrances, node } in self.parts {
            let node = match node {
                ListedNode::Own { cells, base } => Node::Own { cells, base: base.map(|base| parts[base].clone()) },
                ListedNode::Defined { base, definer, audience } => {
                    Node::Defined { base: parts[base].clone(), definer: self.definers[definer].clone(), audience }
                }
                ListedNode::File { file, view, first_row } => Node::File { file: files[file].clone(), view, first_row },
                ListedNode::Take { from, selection } => Node::Take { from: parts[from].clone(), selection },
                ListedNode::Concat(positions) => {
                    parts.push(Part::concat(positions.into_iter().map(|position| parts[position].clone()).collect()));
                    continue;
                }
            };
            parts.push(Part::new(rows, node, entrances.into()));
        }
        Ok(parts)
    }
}
