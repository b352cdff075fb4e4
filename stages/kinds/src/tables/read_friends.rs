//! The part of `read` that sets other trees or files beside a table's own columns, row for row.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cutflow_api::FriendFiles;
use cutflow_api::events::{Ids, TableEvents};
use cutflow_api::prelude::*;
use cutflow_table::read::{ColumnarFile, View};
use rayon::prelude::*;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub struct Friend {
    /// Its tree, or a pattern.
    tree: Option<String>,
    /// Its files, one for each of the table's and in the same order. By default it is in the table's own files.
    #[serde(skip_serializing)]
    path: Vec<String>,
    /// Text files that list them.
    #[serde(skip_serializing)]
    list: Vec<String>,
    /// What stands before a column whose own name is taken, as in `NAME.pt`. By default the tree's name, or `friend`.
    #[serde(rename = "as")]
    name: Option<String>,
}

impl From<String> for Friend {
    fn from(tree: String) -> Self {
        Self { tree: Some(tree), ..Self::default() }
    }
}

impl Friend {
    pub fn has_own_files(&self) -> bool {
        !self.path.is_empty() || !self.list.is_empty()
    }

    pub fn check(&self, plan: &mut Plan<'_>, at: String) {
        plan.require(self.tree.is_some() || self.has_own_files(), at, "a friend needs a `tree` or a `path`");
    }

    fn name(&self) -> &str {
        let tree = self.tree.as_deref().and_then(|tree| tree.rsplit('/').next());
        let plain = tree.map(|tree| tree.trim_matches(['*', '?', '_'])).filter(|tree| !tree.is_empty());
        self.name.as_deref().or(plain).unwrap_or("friend")
    }

    pub fn files(&self, folder: &Path) -> Result<FriendFiles, Mistake> {
        let paths = self.has_own_files().then(|| cutflow_api::paths::listed_files(folder, &self.path, &self.list));
        Ok(FriendFiles { name: self.name().to_owned(), paths: paths.transpose()?, view: self.view() })
    }

    fn view(&self) -> View {
        View::of_tree(self.tree.clone())
    }
}

/// `paths` has each friend's file.
pub fn join(file: ColumnarFile, friends: &[&Friend], paths: &[PathBuf]) -> Result<ColumnarFile> {
    if friends.is_empty() {
        return Ok(file);
    }
    let mut opened = Vec::new();
    for (friend, path) in friends.iter().zip(paths) {
        let place = || format!("friend `{}` in {}", friend.name(), path.display());
        let file = ColumnarFile::open(path, &friend.view()).with_context(place)?;
        let file = file.with_context(|| format!("{} is not a ROOT, Parquet or Arrow file", place()))?;
        opened.push((friend.name(), Arc::new(file)));
    }
    Arc::new(file).with_friends(opened)
}

/// The columns of the events' id that a friend has too, each with its name in the friend.
pub fn shared_ids(file: &Schema, friends: &[&Friend], event: &Event) -> Vec<[String; 2]> {
    let mut pairs = Vec::new();
    for friend in friends {
        for column in TableEvents::entering(file, event.declared()).id(file).unwrap_or_default() {
            let theirs = format!("{}.{column}", friend.name());
            if file.has(&column) && file.has(&theirs) {
                pairs.push([column, theirs]);
            }
        }
    }
    pairs
}

/// A friend that several threads wrote, or that was made from other files, has the right number of the wrong rows.
pub fn require_same_events(file: &ColumnarFile, pairs: &[[String; 2]]) -> Result<()> {
    for pair @ [ours, theirs] in pairs {
        let compare = |rows: std::ops::Range<usize>| {
            let mut frame = Frame::new(rows.len());
            for name in pair {
                frame.set(name, file.column(name, rows.clone())?);
            }
            let ids = Ids::of_keys(&frame, pair)?;
            let Some(row) = (0..rows.len()).find(|&row| ids.words[0][row] != ids.words[1][row]) else { return Ok(()) };
            bail!(
                "a friend's rows are not those of the tree: in entry {}, `{ours}` is {} and `{theirs}` is {}. \
                 Read the friend with a stage of its own, and `join` the two by event",
                rows.start + row,
                frame.column(ours)?.get(row),
                frame.column(theirs)?.get(row)
            )
        };
        let parts = Vec::from_iter(cutflow_table::parts(file.rows()));
        parts.into_par_iter().map(compare).find_first(Result::is_err).transpose()?;
    }
    Ok(())
}
