//! Writes a table as one TTree, a basket for each column at a time.

mod classes;
mod counters;
mod out;
mod tree;

use std::io::{Seek, Write};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::compression::{SETTING, compress};
use crate::directory::{LARGE_FILE, LARGE_KEY};
use crate::{Array, Element, Type, Values};
use out::{BEGIN, DATE, Label, Out};

const TREE_NAME: &str = "tree";
const FILE: Label<'static> = Label { class: "TFile", name: "cutflow.root", title: "", extra: 0 };
/// The version whose classes `classes.txt` describes.
const ROOT_VERSION: u32 = 62004;
const BASKET_HEADER_BYTES: usize = 19;
const FOLDER_BYTES: usize = 60;
const MAX_BASKET_BYTES: usize = 1 << 30;
const MAX_NAME_BYTES: usize = 1000;
/// These mean something in a leaf list or in a branch's path.
const RESERVED_CHARACTERS: [char; 5] = ['/', ':', '[', ']', ';'];

pub struct Writer<W> {
    out: W,
    position: u64,
    entries: u64,
    columns: Vec<(String, Type)>,
    /// Chosen when the first entries come.
    branches: Vec<Branch>,
}

struct Branch {
    name: String,
    element: Element,
    /// The column whose values it holds, or whose lengths.
    column: usize,
    is_counter: bool,
    /// For lists, the earlier branch that holds their lengths.
    counter: Option<usize>,
    /// The length of its longest text, or of the longest list that it counts.
    longest: usize,
    baskets: Vec<Basket>,
}

struct Basket {
    position: u64,
    first_entry: u64,
    /// Both include the key.
    stored: usize,
    length: usize,
}

/// A basket that has no place in the file yet.
struct Packed {
    /// What a basket adds to its key.
    header: Out,
    stored: Vec<u8>,
    /// Of its bytes when expanded.
    length: usize,
}

impl Branch {
    fn new(name: &str, element: Element, column: usize) -> Self {
        Self {
            name: name.to_owned(),
            element,
            column,
            is_counter: false,
            counter: None,
            longest: 0,
            baskets: Vec::new(),
        }
    }

    fn has_offsets(&self) -> bool {
        self.counter.is_some() || self.element == Element::Text
    }

    /// Its length when expanded, and as stored.
    fn bytes(&self) -> [u64; 2] {
        self.baskets.iter().fold([0; 2], |sum, basket| [sum[0] + basket.length as u64, sum[1] + basket.stored as u64])
    }

    fn label(&self) -> Label<'_> {
        Label { class: "TBasket", name: &self.name, title: TREE_NAME, extra: BASKET_HEADER_BYTES }
    }

    /// `counts` are the values of a counter.
    fn pack(&mut self, array: &Array, counts: &[usize], entries: usize) -> Result<Packed> {
        let mut content = Out::default();
        let mut starts = Vec::new();
        if self.is_counter {
            self.longest = counts.iter().copied().fold(self.longest, usize::max);
            content.0 = Values::U32(counts.iter().map(|&count| count as u32).collect()).number_bytes();
        } else if let Values::Text(texts) = &array.values {
            for text in texts {
                self.longest = self.longest.max(text.len());
                starts.push(content.0.len());
                content.text(text);
            }
        } else {
            content.0 = array.values.number_bytes();
            starts.extend(array.offsets.iter().flatten().take(entries).map(|start| start * self.element.bytes()));
        }
        let key_length = self.label().length();
        let last = key_length + content.0.len();
        if self.has_offsets() {
            content.count(entries + 1);
            for start in starts {
                content.count(key_length + start);
            }
            content.u32(0);
        }
        let length = content.0.len();
        ensure!(length < MAX_BASKET_BYTES, "{entries} rows of `{}` exceed ROOT's limit of 1 GiB", self.name);
        let mut header = Out::default();
        header.u16(3).count(key_length + length);
        header.count(if self.has_offsets() { entries + 1 } else { self.element.bytes() });
        header.count(entries).count(last).u8(0);
        Ok(Packed { header, stored: compress(&content.0)?, length })
    }
}

impl<W: Write + Seek> Writer<W> {
    pub fn new(mut out: W, columns: &[(&str, Type)]) -> Result<Self> {
        ensure!(!columns.is_empty(), "a tree needs at least one column");
        for &(name, Type { element, depth }) in columns {
            ensure!(
                (1..MAX_NAME_BYTES).contains(&name.len()) && !name.contains(RESERVED_CHARACTERS),
                "a branch cannot be called `{name}`. Give the column a name without / : ; [ ]"
            );
            ensure!(
                depth <= usize::from(element != Element::Text),
                "column `{name}` holds lists of lists or of texts, which cannot be written to a tree. Drop it"
            );
        }
        let columns = columns.iter().map(|&(name, ty)| (name.to_owned(), ty)).collect();
        let start = front(&Ending::default());
        out.write_all(&start)?;
        Ok(Self { out, position: start.len() as u64, entries: 0, columns, branches: Vec::new() })
    }

    /// Adds some entries: an array for each column, of the type that was declared.
    pub fn add(&mut self, entries: usize, arrays: Vec<Array>) -> Result<()> {
        if self.branches.is_empty() {
            self.branches = counters::branches(&self.columns, &arrays)?;
        }
        let counted =
            |branch: &Branch| if branch.is_counter { counters::lengths(&arrays[branch.column]) } else { Vec::new() };
        let counts: Vec<Vec<usize>> = self.branches.iter().map(counted).collect();
        for list in &self.branches {
            if let Some(counter) = list.counter {
                let name = &self.branches[counter].name;
                counters::agree(name, &counts[counter], &list.name, &arrays[list.column], self.entries)?;
            }
        }
        let pack = |(branch, counts): (&mut Branch, &Vec<usize>)| branch.pack(&arrays[branch.column], counts, entries);
        let packed: Vec<Packed> = self.branches.par_iter_mut().zip(&counts).map(pack).collect::<Result<_>>()?;
        for (branch, Packed { header, stored, length }) in self.branches.iter_mut().zip(packed) {
            let mut key = branch.label().key(self.position, stored.len(), length);
            let key_length = key.bytes(&header.0).0.len();
            self.out.write_all(&key.0)?;
            self.out.write_all(&stored)?;
            let position = self.position;
            let stored = key_length + stored.len();
            branch.baskets.push(Basket { position, first_entry: self.entries, stored, length: key_length + length });
            self.position += stored as u64;
        }
        self.entries += entries as u64;
        Ok(())
    }

    /// Gives the record's key, and its position and length with the key.
    fn record(&mut self, label: Label<'_>, stored: &[u8], length: usize) -> Result<(Out, (u64, usize))> {
        let key = label.key(self.position, stored.len(), length);
        self.out.write_all(&[&key.0, stored].concat())?;
        let span = (self.position, key.0.len() + stored.len());
        self.position += span.1 as u64;
        Ok((key, span))
    }

    /// Writes the tree itself, and goes back to say at the start of the file where everything is.
    pub fn finish(mut self) -> Result<W> {
        if self.branches.is_empty() {
            let empty: Vec<Array> = self.columns.iter().map(|(_, ty)| Array::new(*ty, 0)).collect();
            self.branches = counters::branches(&self.columns, &empty)?;
        }
        let label = Label { class: "TTree", name: TREE_NAME, ..FILE };
        let tree = tree::tree(&self.branches, self.entries, label.length()).0;
        let (tree_key, _) = self.record(label, &compress(&tree)?, tree.len())?;

        let mut list = Out::default();
        list.u32(1).bytes(&tree_key.0);
        let (_, keys) = self.record(FILE, &list.0, list.0.len())?;

        let mut described = Out::default();
        classes::describe(&mut described);
        let label = Label { class: "TList", name: "StreamerInfo", title: "Doubly linked list", extra: 0 };
        let (_, streamers) = self.record(label, &compress(&described.0)?, described.0.len())?;

        // The one free segment runs from the end of the file, which this record is part of, to far beyond it.
        const SEGMENT_BYTES: usize = 18;
        let (end, mut segment) = (self.position + (FILE.length() + SEGMENT_BYTES) as u64, Out::default());
        segment.u16(LARGE_KEY + 1).u64(end).u64(end.next_multiple_of(1_000_000_000) + 2_000_000_000);
        let (_, free) = self.record(FILE, &segment.0, SEGMENT_BYTES)?;

        self.out.rewind()?;
        self.out.write_all(&front(&Ending { keys, streamers, free, end }))?;
        Ok(self.out)
    }
}

/// The position and length of each record that ends the file.
#[derive(Default)]
struct Ending {
    keys: (u64, usize),
    streamers: (u64, usize),
    free: (u64, usize),
    end: u64,
}

/// The file's header and its top folder.
fn front(Ending { keys, streamers, free, end }: &Ending) -> Vec<u8> {
    let mut names = Out::default();
    names.text(FILE.name).text(FILE.title);
    let (name_bytes, length) = (FILE.length() + names.0.len(), names.0.len() + FOLDER_BYTES);
    let mut out = Out::default();
    out.bytes(b"root").u32(LARGE_FILE + ROOT_VERSION).u32(BEGIN as u32).u64(*end).u64(free.0).count(free.1).u32(1);
    out.count(name_bytes).u8(8).u32(SETTING).u64(streamers.0).count(streamers.1).u16(1);
    out.0.resize(BEGIN as usize, 0);
    out.bytes(&FILE.key(BEGIN, length, length).0).bytes(&names.0);
    out.u16(LARGE_KEY + 5).u32(DATE).u32(DATE).count(keys.1).count(name_bytes).u64(BEGIN).u64(0).u64(keys.0);
    // A UUID of zeros.
    out.u16(1).zeros(16);
    out.0
}
