//! Writes a file of trees and histograms, in folders.

mod branch;
mod classes;
mod counters;
mod filling;
mod histogram;
mod out;
mod tree;

use std::collections::HashMap;
use std::io::{Seek, SeekFrom, Write};

use anyhow::{Context, Result, bail, ensure};
use cutflow_histogram::Histogram;

use crate::Type;
use crate::compression::{SETTING, compress};
use crate::directory::{LARGE_FILE, LARGE_KEY};
pub use filling::TreeWriter;
use out::{BEGIN, DATE, Label, Out};

const FILE: Label<'static> = Label { class: "TFile", name: "cutflow.root", title: "", folder: BEGIN, extra: 0 };
/// The version whose classes `classes.txt` describes.
const ROOT_VERSION: u32 = 62004;
const FOLDER_BYTES: usize = 60;
const MAX_NAME_BYTES: usize = 1000;

pub struct Writer<W> {
    out: W,
    position: u64,
    /// The top one comes first.
    folders: Vec<Folder>,
}

#[derive(Default)]
struct Folder {
    name: String,
    /// The positions of its own key and of its parent's.
    position: u64,
    parent: u64,
    keys: Vec<Out>,
    /// The names that are taken in it. That of a folder has its place among the folders.
    names: HashMap<String, Option<usize>>,
}

/// Where an object goes.
struct Place {
    folder: usize,
    name: String,
}

/// Where a record lies, with its key.
#[derive(Clone, Copy, Default)]
struct Span {
    position: u64,
    length: usize,
}

/// Fails for a path under which ROOT could not find an object again.
pub fn check_path(path: &str) -> Result<()> {
    for name in path.split('/') {
        ensure!(!["", ".", ".."].contains(&name), "`{path}` has an empty name in it. Write it as `folder/name`");
        ensure!(name.len() < MAX_NAME_BYTES, "a name in a ROOT file may have {} bytes at most", MAX_NAME_BYTES - 1);
        ensure!(
            !name.contains([';', ':']) && !name.contains(char::is_control),
            "`{}` cannot name an object in a ROOT file, where ; and : have a meaning",
            name.escape_debug()
        );
    }
    Ok(())
}

impl<W: Write + Seek> Writer<W> {
    pub fn new(out: W) -> Result<Self> {
        let top = Folder { name: FILE.name.to_owned(), position: BEGIN, ..Folder::default() };
        let mut writer = Self { out, position: 0, folders: vec![top] };
        writer.append(&front(&Ending::default()))?;
        Ok(writer)
    }

    /// Starts a TTree at a path such as `folder/tree`. It must be finished before the next object.
    pub fn tree(&mut self, path: &str, columns: &[(&str, Type)]) -> Result<TreeWriter<'_, W>> {
        let place = self.place(path)?;
        TreeWriter::new(self, place, columns)
    }

    /// Writes a TH1D, TH2D or TH3D. The histogram must have no categories.
    pub fn histogram(&mut self, path: &str, histogram: &Histogram) -> Result<()> {
        let place = self.place(path)?;
        let (class, object) = histogram::object(&place.name, histogram).with_context(|| format!("`{path}`"))?;
        let title = &histogram.title[..histogram.title.floor_char_boundary(MAX_NAME_BYTES)];
        self.object(&place, class, title, &object.0)
    }

    /// Takes a name, and makes the folders on the way to it.
    fn place(&mut self, path: &str) -> Result<Place> {
        check_path(path)?;
        let mut steps = path.split('/');
        let name = steps.next_back().unwrap_or_default().to_owned();
        let mut folder = 0;
        for step in steps {
            folder = match self.folders[folder].names.get(step) {
                Some(&Some(inner)) => inner,
                Some(None) => bail!("`{path}` needs a folder `{step}`, but that is the name of an object"),
                None => self.add_folder(folder, step)?,
            };
        }
        match self.folders[folder].names.insert(name.clone(), None) {
            Some(Some(_)) => bail!("`{path}` is the name of both an object and a folder"),
            Some(None) => bail!("more than one object would be called `{path}`"),
            None => Ok(Place { folder, name }),
        }
    }

    /// Its record is filled in when the file is finished.
    fn add_folder(&mut self, parent: usize, name: &str) -> Result<usize> {
        let parent_position = self.folders[parent].position;
        let folder =
            Folder { name: name.to_owned(), position: self.position, parent: parent_position, ..Folder::default() };
        let (key, _) = self.record(folder.label(), &[0; FOLDER_BYTES], FOLDER_BYTES)?;
        let index = self.folders.len();
        self.folders.push(folder);
        self.folders[parent].keys.push(key);
        self.folders[parent].names.insert(name.to_owned(), Some(index));
        Ok(index)
    }

    fn label<'a>(&self, place: &'a Place, class: &'a str, title: &'a str) -> Label<'a> {
        Label { class, name: &place.name, title, folder: self.folders[place.folder].position, extra: 0 }
    }

    fn object(&mut self, place: &Place, class: &str, title: &str, bytes: &[u8]) -> Result<()> {
        let (key, _) = self.record(self.label(place, class, title), &compress(bytes)?, bytes.len())?;
        self.folders[place.folder].keys.push(key);
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        Ok(self.out.write_all(bytes)?)
    }

    /// Gives the record's key, and where it lies.
    fn record(&mut self, label: Label<'_>, stored: &[u8], length: usize) -> Result<(Out, Span)> {
        let key = label.key(self.position, stored.len(), length);
        let span = Span { position: self.position, length: key.0.len() + stored.len() };
        self.append(&key.0)?;
        self.append(stored)?;
        Ok((key, span))
    }

    /// Writes each folder's list of keys, and goes back to say where everything is.
    pub fn finish(mut self) -> Result<W> {
        let folders = std::mem::take(&mut self.folders);
        let mut lists = Vec::new();
        for folder in &folders {
            let mut list = Out::default();
            list.count(folder.keys.len());
            for key in &folder.keys {
                list.bytes(&key.0);
            }
            let label = Label { folder: folder.position, ..folder.label() };
            lists.push(self.record(label, &list.0, list.0.len())?.1);
        }

        let mut described = Out::default();
        classes::describe(&mut described);
        let label = Label { class: "TList", name: "StreamerInfo", title: "Doubly linked list", ..FILE };
        let (_, streamers) = self.record(label, &compress(&described.0)?, described.0.len())?;

        // The one free segment runs from the end of the file, which this record is part of, to far beyond it.
        const SEGMENT_BYTES: usize = 18;
        let end = self.position + (FILE.length() + SEGMENT_BYTES) as u64;
        let mut segment = Out::default();
        segment.u16(LARGE_KEY + 1).u64(end).u64(end.next_multiple_of(1_000_000_000) + 2_000_000_000);
        let (_, free) = self.record(FILE, &segment.0, SEGMENT_BYTES)?;

        for (folder, &keys) in folders.iter().zip(&lists).skip(1) {
            let name_bytes = folder.label().length();
            self.out.seek(SeekFrom::Start(folder.position + name_bytes as u64))?;
            self.out.write_all(&folder_record(folder.position, folder.parent, name_bytes, keys).0)?;
        }
        self.out.rewind()?;
        self.out.write_all(&front(&Ending { keys: lists[0], streamers, free, end }))?;
        Ok(self.out)
    }
}

impl Folder {
    fn label(&self) -> Label<'_> {
        if self.position == BEGIN {
            return FILE;
        }
        Label { class: "TDirectory", name: &self.name, title: &self.name, folder: self.parent, extra: 0 }
    }
}

/// The records that end the file.
#[derive(Default)]
struct Ending {
    keys: Span,
    streamers: Span,
    free: Span,
    end: u64,
}

/// The file's header and its top folder.
fn front(Ending { keys, streamers, free, end }: &Ending) -> Vec<u8> {
    let mut names = Out::default();
    names.text(FILE.name).text(FILE.title);
    let name_bytes = FILE.length() + names.0.len();
    let length = names.0.len() + FOLDER_BYTES;
    let mut out = Out::default();
    out.bytes(b"root").u32(LARGE_FILE + ROOT_VERSION).u32(BEGIN as u32).u64(*end);
    out.u64(free.position).count(free.length).u32(1);
    out.count(name_bytes).u8(8).u32(SETTING).u64(streamers.position).count(streamers.length).u16(1);
    out.0.resize(BEGIN as usize, 0);
    out.bytes(&FILE.key(BEGIN, length, length).0).bytes(&names.0);
    out.bytes(&folder_record(BEGIN, 0, name_bytes, *keys).0);
    out.0
}

fn folder_record(position: u64, parent: u64, name_bytes: usize, keys: Span) -> Out {
    let mut out = Out::default();
    out.u16(LARGE_KEY + 5).u32(DATE).u32(DATE).count(keys.length).count(name_bytes);
    out.u64(position).u64(parent).u64(keys.position);
    // A UUID of zeros.
    out.u16(1).zeros(16);
    out
}
