//! Reads TTrees, RNTuples and histograms, and writes TTrees and histograms, without ROOT.
//!
//! No length in a file is trusted. Each is checked against the bytes that are there before anything is allocated for
//! it, so a damaged file gives an error.

mod array;
mod compression;
mod cursor;
mod directory;
mod expanded;
mod file;
mod four_vectors;
pub mod histogram;
mod ntuple;
mod tree;
mod write;

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use cutflow_blocks::SharedFile;

pub use array::{Array, Element, Type, Values};
use directory::{Directory, Key};
use file::File;
use tree::streamers::Streamers;
pub use write::{TreeWriter, Writer, check_path};

/// The characters that make a tree's name a pattern.
pub const WILDCARDS: [char; 3] = ['*', '?', '['];

/// No real file comes near this, however well it compresses.
const MAX_ENTRIES_PER_BYTE: u64 = 1 << 16;
/// Enough for the descriptions of a flat tree's classes, even uncompressed.
const USUAL_STREAMER_BYTES: u64 = 32 << 10;

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    /// Or what it holds, if that cannot be read.
    pub ty: Result<Type, String>,
}

/// What a format makes of one object in a file.
struct Contents {
    entries: usize,
    columns: Vec<Column>,
    decoder: Box<dyn Decoder>,
}

trait Decoder: Send + Sync {
    /// Fills an empty array with some entries of a column that has a type.
    fn decode(&self, file: &File, column: usize, entries: Range<usize>, out: &mut Array) -> Result<()>;
    /// All the bytes that decoding a column can depend on, beside those that opening read.
    fn stored_ranges(&self, column: usize) -> Vec<Range<u64>>;
}

/// A TTree, a TNtuple or an RNTuple. Any number of threads may read from it at once.
pub struct Tree {
    file: File,
    path: String,
    contents: Contents,
    compression: u32,
}

/// Whether a file that starts with these six bytes or more is a ROOT file, and not a text that starts with the word.
pub fn is_root(start: &[u8]) -> bool {
    start.starts_with(b"root\0")
}

/// The paths of a file's TTrees and RNTuples, sorted.
pub fn tree_names(file: SharedFile) -> Result<Vec<String>> {
    Ok(Directory::of(&File::new(file))?.trees.into_keys().collect())
}

/// Whether a file has a tree that a path or a pattern names.
pub fn has_tree(file: SharedFile, name: &str) -> Result<bool> {
    Ok(!Directory::of(&File::new(file))?.matching_trees(name).is_empty())
}

impl Tree {
    /// `name` is a path such as `folder/tree`, and may be left out if the file has only one tree.
    pub fn open(file: SharedFile, name: Option<&str>) -> Result<Self> {
        Ok(Self::open_all(file, name)?.swap_remove(0))
    }

    /// As [`Self::open`], where `name` may be a pattern such as `DF_*/tracks`. They come in the order of their paths.
    pub fn open_all(shared: SharedFile, name: Option<&str>) -> Result<Vec<Self>> {
        let directory = Directory::of(&File::new(shared.clone()))?;
        // The classes' descriptions are read once, and only if there is a TTree.
        let mut streamers = None;
        let mut open_ttree = |file: &File, key: &Key| {
            let known = match streamers.take() {
                Some(known) => known,
                None => Streamers::read(file, directory.streamers)?,
            };
            tree::open(file, key, streamers.insert(known))
        };
        let mut trees = Vec::new();
        let chosen = directory.chosen_trees(name)?;
        let descriptions = directory.streamers..directory.streamers.saturating_add(USUAL_STREAMER_BYTES);
        shared.will_read(&|| chosen.iter().map(|(_, key)| key.object.range()).chain([descriptions.clone()]).collect());
        for (path, key) in chosen {
            let file = File::new(shared.clone());
            let contents = match key.class.as_str() {
                "ROOT::RNTuple" => ntuple::open(&file, key),
                "ROOT::Experimental::RNTuple" => bail!("`{path}` is an RNTuple from before ROOT 6.34 fixed the format"),
                _ => open_ttree(&file, key),
            };
            let mut contents = contents.with_context(|| format!("tree `{path}` cannot be read"))?;
            four_vectors::rename(&mut contents.columns);
            let entries = contents.entries;
            ensure!(entries as u64 / MAX_ENTRIES_PER_BYTE <= file.length, "it is too short for its {entries} entries");
            trees.push(Self { file, path: path.clone(), contents, compression: directory.compression });
        }
        Ok(trees)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn entries(&self) -> usize {
        self.contents.entries
    }

    /// Whether the file's codec takes longer to undo than reading the values from a plain file would.
    pub fn is_slow_to_expand(&self) -> bool {
        const LZ4: u32 = 4;
        !self.compression.is_multiple_of(100) && self.compression / 100 != LZ4
    }

    pub fn columns(&self) -> &[Column] {
        &self.contents.columns
    }

    /// All the bytes that reading a column can depend on, beside those that opening read.
    pub fn stored_ranges(&self, column: usize) -> Vec<Range<u64>> {
        self.contents.decoder.stored_ranges(column)
    }

    /// `column` is a position in [`Self::columns`].
    pub fn read(&self, column: usize, entries: Range<usize>) -> Result<Array> {
        ensure!(entries.start <= entries.end && entries.end <= self.entries(), "it has no entry {}", entries.end);
        let mut array = match &self.columns()[column].ty {
            Ok(ty) => Array::new(*ty, entries.len()),
            Err(holds) => bail!("it holds {holds}"),
        };
        if !entries.is_empty() {
            self.contents.decoder.decode(&self.file, column, entries, &mut array)?;
        }
        Ok(array)
    }
}
