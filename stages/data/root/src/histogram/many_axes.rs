//! `THnSparse` and `THn`.

use anyhow::{Context, Result, ensure};
use cutflow_histogram::{Axis, Count, Histogram, Storage};

use super::binned::{MAX_CELLS, axis, cell_count};
use super::classes::{Container, element_of_letter};
use super::numbers::Numbers;
use crate::Element;
use crate::cursor::Cursor;
use crate::tree::buffer::{Buffer, named, object_base};

/// The version of `TNDArrayT` from which it holds a vector.
const VECTORS_SINCE: u16 = 2;

/// The members of `THnBase`.
struct Base {
    title: String,
    axes: Vec<Axis>,
    entries: f64,
    /// How many cells one bin along each axis is worth.
    strides: Vec<u128>,
    cell_count: u128,
}

impl Base {
    fn read(buffer: &Buffer, cursor: &mut Cursor<'_>) -> Result<Self> {
        let (_, mut members) = cursor.object()?;
        let (_, title) = named(&mut members)?;
        let count = members.u32()? as usize;
        let stored = Container::Array.own_items(buffer, members)?;
        ensure!(count > 0 && stored.len() == count, "it has {} of its {count} axes, so it is damaged", stored.len());
        members.object()?;
        let mut base = Self { title, axes: Vec::new(), entries: members.f64()?, strides: Vec::new(), cell_count: 1 };
        for pointer in stored {
            let next = axis(buffer, &mut buffer.follow(pointer)?.1, &base.axes)?;
            base.strides.push(base.cell_count);
            let cells = base.cell_count.checked_mul(next.bins.count() as u128 + 2);
            base.cell_count = cells.context("its axes span more than the limit of 2^128 bins")?;
            base.axes.push(next);
        }
        name_axes(&mut base.axes);
        Ok(base)
    }

    fn with(self, filled: Vec<(u128, Count)>) -> Result<Histogram> {
        Ok(Histogram { title: self.title, ..Histogram::new(self.axes, kept_sparse(filled), self.entries)? })
    }
}

/// Even a small histogram stays sparse until all files are added up, or each would cost as much as a full one.
pub fn kept_sparse(filled: Vec<(u128, Count)>) -> Storage {
    Storage::from_filled(u128::MAX, filled)
}

/// An axis keeps its name if a cut can spell it and no other has it. If not, it gets ROOT's default, as `axis3`.
fn name_axes(axes: &mut [Axis]) {
    let names = Vec::from_iter(axes.iter().map(|axis| axis.name.clone()));
    for (index, axis) in axes.iter_mut().enumerate() {
        let name = &names[index];
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let is_default = name.strip_prefix("axis").is_some_and(|number| number.parse::<usize>().is_ok());
        if !is_plain || is_default || names.iter().filter(|other| *other == name).count() > 1 {
            axis.name = format!("axis{index}");
        }
    }
}

pub fn sparse(buffer: &Buffer, mut cursor: Cursor<'_>) -> Result<Histogram> {
    let (_, mut members) = cursor.object()?.1.object()?;
    let base = Base::read(buffer, &mut members)?;
    let _chunk_size = members.u32()?;
    let claimed = members.u64()?;
    ensure!(claimed <= MAX_CELLS as u64, "its {claimed} filled bins are past the limit of {MAX_CELLS}");
    let mut filled = Vec::new();
    for chunk in Container::Array.own_items(buffer, members)? {
        read_chunk(buffer, buffer.follow(chunk)?.1, &base, claimed as usize, &mut filled)?;
    }
    ensure!(filled.len() as u64 == claimed, "it has {} of its {claimed} filled bins, so it is damaged", filled.len());
    base.with(filled)
}

/// A `THnSparseArrayChunk`. Each bin's places on the axes are packed into as many bits as each axis needs.
fn read_chunk(
    buffer: &Buffer,
    mut cursor: Cursor<'_>,
    base: &Base,
    limit: usize,
    filled: &mut Vec<(u128, Count)>,
) -> Result<()> {
    let (_, mut members) = cursor.object()?;
    object_base(&mut members)?;
    let size = members.u32()? as usize;
    let length = members.u32()? as usize;
    let packed = Numbers::counted(&mut members, Element::U8, length)?.bytes();
    let places = Vec::from_iter(base.axes.iter().map(|axis| axis.bins.count() as u64 + 2));
    let widths = Vec::from_iter(places.iter().map(|places| places.ilog2() + 1));
    let is_sound = size == widths.iter().sum::<u32>().div_ceil(8) as usize && packed.len().is_multiple_of(size);
    ensure!(is_sound && filled.len() + packed.len() / size <= limit, "its bins do not fit its axes, so it is damaged");

    // The arrays have room for more bins than are filled.
    let count = packed.len() / size;
    let mut array = || {
        let Some(pointer) = buffer.pointer(&mut members)? else { return Ok(Numbers::NONE) };
        let (class, mut values) = buffer.follow(pointer)?;
        let element = class.strip_prefix("TArray").and_then(|letter| element_of_letter(letter.bytes().next()?));
        let element = element.with_context(|| format!("its values are in a {class}"))?;
        anyhow::Ok(Numbers::array(&mut values, element)?.first(count))
    };
    let sums = array()?;
    let squares = array()?;

    filled.reserve(count);
    for (bytes, count) in packed.chunks_exact(size).zip(sums.counts(squares, count)?) {
        let mut bytes = bytes.iter();
        let mut bits: u64 = 0;
        let mut bits_at_hand = 0;
        let mut cell = 0;
        for axis in 0..widths.len() {
            while bits_at_hand < widths[axis] {
                bits |= u64::from(bytes.next().copied().unwrap_or(0)) << bits_at_hand;
                bits_at_hand += 8;
            }
            let place = bits & ((1 << widths[axis]) - 1);
            bits >>= widths[axis];
            bits_at_hand -= widths[axis];
            ensure!(place < places[axis], "a bin lies beyond its axis, so it is damaged");
            cell += u128::from(place) * base.strides[axis];
        }
        filled.push((cell, count));
    }
    Ok(())
}

pub fn dense(buffer: &Buffer, mut cursor: Cursor<'_>, element: Element) -> Result<Histogram> {
    let (_, mut own) = cursor.object()?;
    let (_, mut members) = own.object()?;
    let base = Base::read(buffer, &mut members)?;
    let squares = array_of_many_axes(&mut members, Element::F64)?;
    let sums = array_of_many_axes(&mut own, element)?;
    // One that was never filled has no array.
    let counts = if sums.is_empty() { Vec::new() } else { sums.counts(squares, cell_count(&base.axes)?)? };
    let mut filled = Vec::new();
    for (position, count) in counts.into_iter().enumerate().filter(|(_, count)| *count != Count::default()) {
        // Here the last axis runs fastest.
        let mut rest = position;
        let mut cell = 0;
        for (axis, stride) in base.axes.iter().zip(&base.strides).rev() {
            let places = axis.bins.count() + 2;
            cell += (rest % places) as u128 * stride;
            rest /= places;
        }
        filled.push((cell, count));
    }
    base.with(filled)
}

/// A `TNDArrayT`.
fn array_of_many_axes<'a>(cursor: &mut Cursor<'a>, element: Element) -> Result<Numbers<'a>> {
    let (version, mut members) = cursor.object()?;
    let _sizes = members.object()?;
    if version >= VECTORS_SINCE {
        return Numbers::array(&mut members.object()?.1, element);
    }
    let count = members.u32()? as usize;
    Numbers::counted(&mut members, element, count)
}
