//! A branch that is being written, and its baskets.

use anyhow::{Result, ensure};

use super::out::{BEGIN, Label, Out};
use crate::compression::compress;
use crate::{Array, Element, Values};

const BASKET_HEADER_BYTES: usize = 19;
const MAX_BASKET_BYTES: usize = 1 << 30;

#[derive(Clone)]
pub struct Branch {
    pub name: String,
    pub element: Element,
    /// Whether its entries differ in length, as lists and texts do.
    pub has_offsets: bool,
    pub is_counter: bool,
    /// For lists, the earlier branch that holds their lengths. It is known only when the tree is finished.
    pub counter: Option<usize>,
    /// The length of its longest text, or of the longest list that it counts.
    pub longest: usize,
    pub baskets: Vec<Basket>,
}

#[derive(Clone)]
pub struct Basket {
    pub position: u64,
    pub first_entry: u64,
    /// Both lengths include the basket's key.
    pub stored: usize,
    pub length: usize,
}

/// A basket that has no place in the file yet.
pub struct Packed {
    /// What a basket adds to its key.
    pub header: Out,
    pub stored: Vec<u8>,
    /// The length of the basket before compression.
    pub length: usize,
}

impl Branch {
    pub fn new(name: &str, element: Element, is_list: bool) -> Self {
        Self {
            name: name.to_owned(),
            element,
            has_offsets: is_list || element == Element::Text,
            is_counter: false,
            counter: None,
            longest: 0,
            baskets: Vec::new(),
        }
    }

    /// Its length when expanded, and as stored.
    pub fn bytes(&self) -> [u64; 2] {
        self.baskets.iter().fold([0; 2], |sum, basket| [sum[0] + basket.length as u64, sum[1] + basket.stored as u64])
    }

    pub fn label<'a>(&'a self, tree: &'a str) -> Label<'a> {
        Label { class: "TBasket", name: &self.name, title: tree, folder: BEGIN, extra: BASKET_HEADER_BYTES }
    }

    /// A counter is given any of the lists that it counts.
    pub fn pack(&mut self, tree: &str, array: &Array, entries: usize) -> Result<Packed> {
        let mut content = Out::default();
        let mut starts = Vec::new();
        if self.is_counter {
            let counts = Vec::from_iter(array.offsets[0].windows(2).map(|pair| (pair[1] - pair[0]) as u32));
            self.longest = self.longest.max(counts.iter().copied().max().unwrap_or(0) as usize);
            content.0 = Values::U32(counts).number_bytes();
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
        let key_length = self.label(tree).length();
        let last = key_length + content.0.len();
        if self.has_offsets {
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
        header.count(if self.has_offsets { entries + 1 } else { self.element.bytes() });
        header.count(entries).count(last).u8(0);
        Ok(Packed { header, stored: compress(&content.0)?, length })
    }
}
