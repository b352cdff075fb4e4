//! Fills one TTree, a basket for each branch at a time.

use std::io::{Seek, Write};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::branch::{Basket, Branch, Packed};
use super::counters::{self, Collection};
use super::{MAX_NAME_BYTES, Place, Writer, tree};
use crate::{Array, Element, Type};

/// These mean something in a leaf list or in a branch's path.
const RESERVED_CHARACTERS: [char; 5] = ['/', ':', '[', ']', ';'];

pub struct TreeWriter<'a, W> {
    file: &'a mut Writer<W>,
    place: Place,
    entries: u64,
    columns: Vec<(String, Type)>,
    /// A branch for each column, but for those that a counter replaces.
    values: Vec<Option<Branch>>,
    /// Chosen when the first entries come.
    collections: Option<Vec<Collection>>,
}

impl<'a, W: Write + Seek> TreeWriter<'a, W> {
    pub(super) fn new(file: &'a mut Writer<W>, place: Place, columns: &[(&str, Type)]) -> Result<Self> {
        ensure!(!columns.is_empty(), "a tree needs at least one column");
        let mut values = Vec::new();
        for &(name, Type { element, depth }) in columns {
            ensure!(
                (1..MAX_NAME_BYTES).contains(&name.len()) && !name.contains(RESERVED_CHARACTERS),
                "a branch cannot be called `{name}`. Give the column a name without / : ; [ ]"
            );
            ensure!(
                depth <= usize::from(element != Element::Text),
                "column `{name}` holds lists of lists or of texts, which cannot be written to a tree. Drop it"
            );
            values.push(Some(Branch::new(name, element, depth > 0)));
        }
        let columns = columns.iter().map(|&(name, ty)| (name.to_owned(), ty)).collect();
        Ok(Self { file, place, entries: 0, columns, values, collections: None })
    }

    fn take_collections(&mut self, first: &[Array]) -> Vec<Collection> {
        if let Some(collections) = self.collections.take() {
            return collections;
        }
        let collections = counters::collections(&self.columns, first);
        for own in collections.iter().filter_map(|collection| collection.own) {
            self.values[own] = None;
        }
        collections
    }

    /// Adds some entries: an array for each column, of the type that was declared.
    pub fn add(&mut self, entries: usize, arrays: Vec<Array>) -> Result<()> {
        let mut collections = self.take_collections(&arrays);
        let first_entry = self.entries;
        collections.par_iter_mut().for_each(|collection| collection.compare(&arrays, first_entry));

        let mut branches: Vec<(&mut Branch, &Array)> = Vec::new();
        for counter in collections.iter_mut().flat_map(|collection| &mut collection.counters) {
            branches.push((&mut counter.branch, &arrays[counter.lists[0]]));
        }
        for (branch, array) in self.values.iter_mut().zip(&arrays) {
            branches.extend(branch.as_mut().map(|branch| (branch, array)));
        }
        let tree = &self.place.name;
        let packed = branches.par_iter_mut().map(|(branch, array)| branch.pack(tree, array, entries));
        let packed: Vec<Packed> = packed.collect::<Result<_>>()?;
        for ((branch, _), Packed { header, stored, length }) in branches.into_iter().zip(packed) {
            let position = self.file.position;
            let mut key = branch.label(tree).key(position, stored.len(), length);
            let key_length = key.bytes(&header.0).0.len();
            self.file.append(&key.0)?;
            self.file.append(&stored)?;
            let stored = key_length + stored.len();
            branch.baskets.push(Basket { position, first_entry, stored, length: key_length + length });
        }
        self.collections = Some(collections);
        self.entries += entries as u64;
        Ok(())
    }

    /// Writes the tree itself. Gives a warning for each column that its counter has replaced with other values.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let empty = Vec::from_iter(self.columns.iter().map(|(_, ty)| Array::new(*ty, 0)));
        let collections = self.take_collections(&empty);
        let (branches, warnings) = counters::arrange(&self.columns, self.values, collections)?;
        let key_length = self.file.label(&self.place, "TTree", "").length();
        let tree = tree::tree(&self.place.name, &branches, self.entries, key_length);
        self.file.object(&self.place, "TTree", "", &tree.0)?;
        Ok(warnings)
    }
}
