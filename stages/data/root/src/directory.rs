//! A file's header and folders, and the keys that say where each object lies.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};

use crate::cursor::Cursor;
use crate::file::{File, Record};

/// From these versions on, positions take eight bytes.
pub const LARGE_FILE: u32 = 1_000_000;
pub const LARGE_KEY: u16 = 1000;

const TREE_CLASSES: [&str; 5] = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple", "ROOT::Experimental::RNTuple"];
const FILE_HEADER_BYTES: usize = 64;
const FOLDER_BYTES: usize = 42;
/// Where in a key its own length stands.
const KEY_LENGTH_AT: usize = 14;
/// Enough for nearly every key, so that one read fetches it.
const USUAL_KEY_BYTES: usize = 256;
pub const MAX_PATH_BYTES: usize = 4096;
const MAX_LISTED_TREES: usize = 30;

#[derive(Clone, Debug)]
pub struct Key {
    pub class: String,
    pub name: String,
    pub cycle: u16,
    /// The key's own length. Positions within an object count from the start of its key.
    pub length: usize,
    pub object: Record,
}

impl Key {
    pub fn is_folder(&self) -> bool {
        self.class.starts_with("TDirectory")
    }

    pub fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        let total = cursor.u32()? as usize;
        let version = cursor.u16()?;
        let object_length = cursor.u32()? as usize;
        let _date = cursor.u32()?;
        let length = usize::from(cursor.u16()?);
        let cycle = cursor.u16()?;
        let position = cursor.seek(version > LARGE_KEY)?;
        let _folder = cursor.seek(version > LARGE_KEY)?;
        let class = cursor.text()?;
        let name = cursor.text()?;
        let _title = cursor.text_bytes()?;
        let position = position.saturating_add(length as u64);
        let stored = total.saturating_sub(length);
        Ok(Self { class, name, cycle, length, object: Record { position, stored, length: object_length } })
    }

    /// Passes a key, and gives its name.
    fn skip<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8]> {
        let _total = cursor.u32()?;
        let version = cursor.u16()?;
        let _lengths_date_and_cycle = cursor.take(12)?;
        let _positions = cursor.take(if version > LARGE_KEY { 16 } else { 8 })?;
        let _class = cursor.text_bytes()?;
        let name = cursor.text_bytes()?;
        let _title = cursor.text_bytes()?;
        Ok(name)
    }

    /// The key at a position, and the bytes within its length that follow the usual fields.
    pub fn at(file: &File, position: u64) -> Result<(Self, Vec<u8>)> {
        let mut bytes = file.read_at_most(position, USUAL_KEY_BYTES)?;
        let mut cursor = Cursor::new(&bytes);
        let length = usize::from(cursor.take(KEY_LENGTH_AT).and_then(|_| cursor.u16())?);
        if length > bytes.len() {
            bytes = file.read(position, length)?;
        }
        bytes.truncate(length);
        let mut cursor = Cursor::new(&bytes);
        let mut key = Self::parse(&mut cursor)?;
        key.object.position = position + length as u64;
        Ok((key, cursor.rest().to_vec()))
    }
}

pub struct Directory {
    /// The key of each tree's latest cycle, by the tree's path.
    pub trees: BTreeMap<String, Key>,
    /// The position of the classes' descriptions.
    pub streamers: u64,
    /// 100 times the codec's number, plus the level.
    pub compression: u32,
}

/// What the start of a file says.
pub struct Header {
    /// The position of the top folder.
    pub top: u64,
    streamers: u64,
    compression: u32,
}

impl Header {
    pub fn of(file: &File) -> Result<Self> {
        let header = file.read(0, FILE_HEADER_BYTES)?;
        ensure!(crate::is_root(&header), "it is not a ROOT file");
        let mut cursor = Cursor::new(&header[4..]);
        let large = cursor.u32()? >= LARGE_FILE;
        let begin = cursor.u32()?;
        let end = cursor.seek(large)?;
        let free = cursor.seek(large)?;
        let _free_bytes = cursor.u32()?;
        let _free_count = cursor.u32()?;
        let name_bytes = cursor.u32()?;
        let _units = cursor.u8()?;
        let compression = cursor.u32()?;
        ensure!(end <= file.length, "it is cut short: it has {} bytes of {end}", file.length);

        // Closing a file writes its list of free space. `AutoSave` writes only what has been filled so far.
        ensure!(
            free > 0,
            "it was never closed, so entries may be missing. `hadd NEW.root FILE` saves those that it has"
        );

        Ok(Self { top: u64::from(begin) + u64::from(name_bytes), streamers: cursor.seek(large)?, compression })
    }

    /// The latest cycle of each wanted object in any folder, by its path.
    pub fn objects(&self, file: &File, is_wanted: impl Fn(&str) -> bool) -> Result<BTreeMap<String, Key>> {
        let mut objects = BTreeMap::new();
        let mut folders = vec![(String::new(), self.top)];
        let mut seen = HashSet::new();
        while let Some((prefix, position)) = folders.pop() {
            ensure!(seen.insert(position) && prefix.len() < MAX_PATH_BYTES, "its folders contain one another");
            let mut keys = keys(file, position, |_| true)?;
            keys.sort_by_key(|key| key.cycle);
            for key in keys {
                let path = format!("{prefix}{}", key.name);
                if key.is_folder() {
                    folders.push((path + "/", key.object.position));
                } else if is_wanted(&key.class) {
                    objects.insert(path, key);
                }
            }
        }
        Ok(objects)
    }
}

impl Directory {
    pub fn of(file: &File) -> Result<Self> {
        let header = Header::of(file)?;
        let trees = header.objects(file, |class| TREE_CLASSES.contains(&class))?;
        Ok(Self { trees, streamers: header.streamers, compression: header.compression })
    }

    /// The tree of this name, or else those that it matches as a pattern, in which `*` stays within one folder's name.
    pub fn matching_trees(&self, name: &str) -> Vec<(&String, &Key)> {
        let name = name.trim_start_matches('/');
        if let Some(named) = self.trees.get_key_value(name) {
            return vec![named];
        }
        let Ok(pattern) = glob::Pattern::new(name) else { return Vec::new() };
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        self.trees.iter().filter(|(path, _)| pattern.matches_with(path, options)).collect()
    }

    /// There is at least one.
    pub fn chosen_trees(&self, name: Option<&str>) -> Result<Vec<(&String, &Key)>> {
        let mut listed: Vec<String> =
            self.trees.keys().take(MAX_LISTED_TREES).map(|path| format!("`{path}`")).collect();
        if self.trees.len() > listed.len() {
            listed.push(format!("and {} more, which `cutflow show FILE` lists", self.trees.len() - listed.len()));
        }
        let listed = listed.join(", ");
        match (name, self.trees.first_key_value()) {
            (_, None) => bail!("it holds no TTree and no RNTuple. If it has histograms, name one with `histogram`"),
            (None, Some(only)) if self.trees.len() == 1 => Ok(vec![only]),
            (None, _) => bail!("it holds several trees. Choose one with `tree`: {listed}"),
            (Some(name), _) => {
                let found = self.matching_trees(name);
                ensure!(!found.is_empty(), "it has no tree `{name}`. Its trees are: {listed}");
                Ok(found)
            }
        }
    }
}

/// The keys of the wanted names in the folder at a position.
pub fn keys(file: &File, folder: u64, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<Key>> {
    let bytes = file.read_at_most(folder, FOLDER_BYTES)?;
    let mut cursor = Cursor::new(&bytes);
    let large = cursor.u16()? > LARGE_KEY;
    let _dates = cursor.u64()?;
    let length = cursor.u32()?;
    let _name_bytes = cursor.u32()?;
    let _own = cursor.seek(large)?;
    let _parent = cursor.seek(large)?;
    let position = cursor.seek(large)?;
    // A folder in which nothing was written has no list.
    if position == 0 {
        return Ok(Vec::new());
    }
    let bytes = file.read(position, length as usize)?;
    let mut cursor = Cursor::new(&bytes);
    Key::skip(&mut cursor)?;
    let mut keys = Vec::new();
    for _ in 0..cursor.u32()? {
        let mut start = cursor;
        if is_wanted(Key::skip(&mut cursor)?) {
            keys.push(Key::parse(&mut start)?);
        }
    }
    Ok(keys)
}
