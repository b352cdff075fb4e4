//! Finds objects by their paths, through folders and lists.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use cutflow_blocks::SharedFile;
use rayon::prelude::*;

use super::Object;
use super::classes::{Class, name_of};
use crate::cursor::Cursor;
use crate::directory::{Header, Key, MAX_PATH_BYTES, keys};
use crate::file::File;
use crate::tree::buffer::Buffer;

/// The error for a path at which a file has nothing.
#[derive(Debug)]
pub struct Missing;

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the file has no such histogram")
    }
}

impl std::error::Error for Missing {}

/// The rest of a path that starts with this name. A name may itself have a `/` in it.
fn after<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(name)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// The key of the record that holds an object, and the path to it within that. `name;1` chooses an earlier cycle.
pub fn key<'a>(file: &File, path: &'a str) -> Result<(Key, &'a str)> {
    ensure!(path.len() < MAX_PATH_BYTES, "the path is longer than {MAX_PATH_BYTES} bytes");
    let mut folder = Header::of(file)?.top;
    let mut path = path.trim_matches('/');
    loop {
        let with_rest = |key: Key| {
            let cycle = path.strip_prefix(&key.name)?.strip_prefix(';');
            let rest = cycle.map_or_else(|| after(path, &key.name), |cycle| after(cycle, &key.cycle.to_string()))?;
            Some((key, rest))
        };
        // A name that is not UTF-8 is spelled otherwise than it is stored.
        let may_match = |name: &[u8]| path.as_bytes().starts_with(name) || !name.is_ascii();
        let matching = keys(file, folder, may_match)?.into_iter().filter_map(with_rest);
        let (key, rest) = matching.max_by_key(|(key, _)| (key.name.len(), key.cycle)).ok_or(Missing)?;
        if !key.is_folder() {
            return Ok((key, rest));
        }
        ensure!(!rest.is_empty(), "`{}` is a folder. Name a histogram in it, as in `folder/name`", key.name);
        folder = key.object.position;
        path = rest;
    }
}

/// The object at a path within a key's record.
pub fn object(file: &File, key: &Key, mut path: &str) -> Result<Object> {
    let mut class = known(&key.class)?;
    let buffer = Buffer::read(file, key)?;
    let mut cursor = buffer.start();
    while !path.is_empty() {
        let Class::Container(container) = class else { return part(class.decode(&buffer, cursor)?, path) };
        let mut found = Vec::new();
        for item in container.items(&buffer, cursor)? {
            let (class, cursor) = buffer.follow(item)?;
            let name = item_name(class, cursor);
            if let Some(rest) = name.and_then(|name| after(path, &name)) {
                found.push((rest, item, class, cursor));
            }
        }
        let &(rest, item, name, inner) = found.iter().min_by_key(|(rest, ..)| rest.len()).ok_or(Missing)?;
        let is_namesake = |other: &(&str, _, _, _)| other.0 == rest && other.1 != item;
        ensure!(!found.iter().any(is_namesake), "a list on its path has several items of one name");
        class = known(name)?;
        cursor = inner;
        path = rest;
    }
    class.decode(&buffer, cursor)
}

fn known(class: &str) -> Result<Class> {
    match Class::of(class) {
        Some(class) => Ok(class),
        None if class.contains("Tree") || class.to_lowercase().contains("ntuple") => {
            bail!("it is a {class}. Name it with `tree`")
        }
        None => bail!("it is a {class}, which is none of the histograms, graphs and lists that can be read"),
    }
}

/// A list that has no name goes by its class, as in ROOT.
fn item_name(class: &str, cursor: Cursor<'_>) -> Option<String> {
    let name = name_of(cursor).ok()?;
    Some(if name.is_empty() { class.to_owned() } else { name })
}

/// One of the histograms that an object is made of.
fn part(object: Object, name: &str) -> Result<Object> {
    Ok(Object::Histogram(match (object, name) {
        (Object::Efficiency(efficiency), "passed") => efficiency.passed,
        (Object::Efficiency(efficiency), "total") => efficiency.total,
        _ => bail!(Missing),
    }))
}

/// An object of a class that can be read.
pub struct Listed<T> {
    pub path: String,
    pub class: String,
    /// What was made of it, or why it cannot be read.
    pub summary: Result<T>,
}

/// All the objects of a file that [`super::read`] takes, sorted by their folders' and lists' paths.
///
/// Each is dropped once `summarise` has seen it.
pub fn list<T: Send>(file: SharedFile, summarise: impl Fn(Object) -> T + Sync) -> Result<Vec<Listed<T>>> {
    let file = File::new(file);
    let mut keys = Vec::from_iter(Header::of(&file)?.objects(&file, |class| Class::of(class).is_some())?);
    let mut seen = HashSet::new();
    keys.retain(|(_, key)| seen.insert(key.object.position));
    let in_record = |(path, key): (String, Key)| {
        let mut listed = Vec::new();
        if let Err(error) = list_record(&file, &key, &path, &summarise, &mut listed) {
            listed.push(Listed { path, class: key.class, summary: Err(error) });
        }
        listed
    };
    Ok(keys.into_par_iter().flat_map_iter(in_record).collect())
}

fn list_record<T>(
    file: &File,
    key: &Key,
    path: &str,
    summarise: &impl Fn(Object) -> T,
    listed: &mut Vec<Listed<T>>,
) -> Result<()> {
    let buffer = Buffer::read(file, key)?;
    let mut waiting = vec![(path.to_owned(), key.class.as_str(), buffer.start())];
    let mut seen = HashSet::new();
    while let Some((path, name, cursor)) = waiting.pop() {
        let class = known(name)?;
        let Class::Container(container) = class else {
            let summary = class.decode(&buffer, cursor).map(summarise);
            listed.push(Listed { path, class: name.to_owned(), summary });
            continue;
        };
        ensure!(path.len() < MAX_PATH_BYTES, "its lists contain one another");
        for item in container.items(&buffer, cursor)?.into_iter().rev() {
            let (class, cursor) = buffer.follow(item)?;
            if Class::of(class).is_some() && seen.insert(item) {
                let name = item_name(class, cursor).context("an item has no name, so the file is damaged")?;
                waiting.push((format!("{path}/{name}"), class, cursor));
            }
        }
    }
    Ok(())
}
