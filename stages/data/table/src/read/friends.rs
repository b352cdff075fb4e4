//! Tables with the same rows, side by side.

use std::ops::Range;
use std::sync::{Arc, Once};

use anyhow::{Result, ensure};

use super::{Backend, ColumnarFile};
use crate::Schema;

/// A table and its friends.
pub struct Friends {
    /// The table itself comes first.
    pub tables: Vec<Arc<ColumnarFile>>,
    /// For each column, its table and its name there.
    places: Vec<(usize, String)>,
}

impl Friends {
    pub fn place(&self, column: usize) -> (&ColumnarFile, &str) {
        let (table, name) = &self.places[column];
        (&self.tables[*table], name)
    }
}

/// The names that a column of a table with friends may have in the friend that is called `friend`.
pub fn names_in_friend<'a>(friend: &str, column: &'a str) -> Vec<&'a str> {
    let unprefixed = column.strip_prefix(friend).and_then(|rest| rest.strip_prefix('.'));
    std::iter::once(column).chain(unprefixed).collect()
}

impl ColumnarFile {
    /// Adds the columns of some friends, each of which has a name. A column whose own name is taken is `friend.column`.
    pub fn with_friends(self: Arc<Self>, friends: Vec<(&str, Arc<Self>)>) -> Result<Self> {
        let mut schema: Schema = self.schema.clone();
        let mut positions = self.positions.clone();
        let mut places = Vec::from_iter(schema.names().map(|name| (0, name.to_owned())));
        let mut tables = vec![self.clone()];
        for (name, friend) in friends {
            self.require_same_rows(name, &friend)?;
            for field in &friend.schema.fields[..friend.stored_columns()] {
                let mut shown = field.name.clone();
                if positions.contains_key(&shown) {
                    shown = format!("{name}.{shown}");
                }
                ensure!(!positions.contains_key(&shown), "two friends have `{shown}`. Give one another name with `as`");
                positions.insert(shown.clone(), places.len());
                places.push((tables.len(), field.name.clone()));
                schema.fields.push(field.renamed(shown));
            }
            tables.push(friend);
        }
        let backend = Backend::Friends(Friends { tables, places });
        let announced = schema.names().map(|_| Once::new()).collect();
        Ok(Self { file: self.file.clone(), description: self.description, backend, schema, positions, announced })
    }

    fn stored_columns(&self) -> usize {
        if let Backend::Root(chain) = &self.backend { chain.stored_columns() } else { self.schema.fields.len() }
    }

    fn require_same_rows(&self, name: &str, friend: &Self) -> Result<()> {
        if let (Backend::Root(ours), Backend::Root(theirs)) = (&self.backend, &friend.backend)
            && let (Some(our_folders), Some(their_folders)) = (ours.folders(), theirs.folders())
        {
            let entries = |folders: &[&str], spans: &[Range<usize>], folder: &str| -> usize {
                let first = folders.partition_point(|other| format!("{other}/") < format!("{folder}/"));
                let count = folders[first..].iter().take_while(|other| **other == folder).count();
                spans[first..first + count].iter().map(Range::len).sum()
            };
            for folder in our_folders.iter().chain(&their_folders) {
                let wanted = entries(&our_folders, ours.spans(), folder);
                let found = entries(&their_folders, theirs.spans(), folder);
                ensure!(
                    wanted == found,
                    "in folder `{folder}`, friend `{name}` has {found} entries where the tree has {wanted}"
                );
            }
        }
        let wanted = self.rows();
        let found = friend.rows();
        ensure!(wanted == found, "friend `{name}` has {found} entries where the tree has {wanted}");
        Ok(())
    }
}
