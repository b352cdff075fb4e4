//! Decodes all the coordinates of a branch of unsplit vectors at once, since they share their compressed bytes and are
//! nearly always wanted together.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};

use super::basket::{Baskets, EntryLengths};
use super::shape::Shape;
use crate::Array;
use crate::cursor::Cursor;
use crate::file::File;

pub struct Coordinates {
    pub baskets: Baskets,
    shapes: Vec<Shape>,
    /// The latest that were decoded beside another, until they are asked for.
    waiting: Mutex<VecDeque<Decoded>>,
}

struct Decoded {
    coordinate: usize,
    entries: Range<usize>,
    array: Array,
}

impl Coordinates {
    pub fn new(baskets: Baskets, shapes: Vec<Shape>) -> Self {
        Self { baskets, shapes, waiting: Mutex::default() }
    }

    pub fn read(&self, file: &File, coordinate: usize, entries: Range<usize>) -> Result<Array> {
        let waiting = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let take = |waiting: &mut VecDeque<Decoded>| {
            let position =
                waiting.iter().position(|known| known.coordinate == coordinate && known.entries == entries)?;
            waiting.remove(position).map(|known| known.array)
        };
        if let Some(array) = take(&mut waiting()) {
            return Ok(array);
        }
        let mut arrays = Vec::from_iter(self.decode(file, entries.clone())?.into_iter().enumerate());
        let (_, wanted) = arrays.swap_remove(coordinate);
        let mut waiting = waiting();
        waiting.retain(|known| known.entries != entries);
        waiting.extend(arrays.into_iter().map(|(coordinate, array)| Decoded {
            coordinate,
            entries: entries.clone(),
            array,
        }));
        let excess = waiting.len().saturating_sub(self.shapes.len() * rayon::current_num_threads());
        waiting.drain(..excess);
        Ok(wanted)
    }

    fn decode(&self, file: &File, entries: Range<usize>) -> Result<Vec<Array>> {
        let mut arrays = Vec::from_iter(self.shapes.iter().map(|shape| Array::new(shape.ty(), entries.len())));
        for entries in self.baskets.read(file, entries, EntryLengths::STORED) {
            let entries = entries?;
            for (shape, array) in self.shapes.iter().zip(&mut arrays) {
                let mut bytes = Cursor::new(&entries.bytes);
                for &end in &entries.ends {
                    let mut entry = bytes.split(end - bytes.position())?;
                    shape.read(1, &mut entry, &[], array, 0)?;
                    ensure!(entry.rest().is_empty(), "an entry is longer than its type allows");
                }
            }
        }
        Ok(arrays)
    }
}
