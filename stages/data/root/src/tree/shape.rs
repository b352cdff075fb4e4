//! How one entry of a branch is laid out, and reading it.

use anyhow::{Context, Result, ensure};

use super::buffer::IS_REFERENCED;
use super::real::Packing;
use super::vectors::{Clones, Coordinate, skip_class_name};
use crate::cursor::{Cursor, TOO_SHORT};
use crate::{Array, Element, Type};

/// Set in the version of a container whose objects are stored member by member.
const MEMBERWISE: u16 = 0x4000;

/// Every item of a list takes at least one byte, so no length in the file can make a loop outlast its bytes.
#[derive(Clone, Debug)]
pub enum Shape {
    Number(Element),
    Packed(Element, Packing),
    /// `TObject::fBits`, which the number of a process follows if something refers to the object.
    ObjectBits,
    Text,
    /// A text that ROOT leaves out altogether when it is empty.
    CString,
    List(Length, Box<Shape>),
    /// After a byte count and a version.
    Object(Box<Shape>),
    /// After a byte that says whether a pointer was null.
    Flagged(Box<Shape>),
    /// One coordinate of an unsplit vector, such as a `TLorentzVector`.
    Coordinate(Coordinate),
    /// One coordinate of each vector in an unsplit `TClonesArray`.
    Clones(Coordinate),
    /// After the name of its class.
    Named(Box<Shape>),
}

#[derive(Clone, Copy, Debug)]
pub enum Length {
    Fixed(usize),
    /// In the four bytes before the items.
    Stated,
    /// As many as fill the entry.
    Rest,
    /// The value of an earlier leaf of the same branch.
    Leaf(usize),
}

impl Shape {
    pub fn list(self, length: Length) -> Self {
        Self::List(length, Box::new(self))
    }

    pub fn object(self) -> Self {
        Self::Object(Box::new(self))
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Number(element) | Self::Packed(element, _) => Type { element: *element, depth: 0 },
            Self::ObjectBits => Type { element: Element::U32, depth: 0 },
            Self::Text | Self::CString => Type { element: Element::Text, depth: 0 },
            Self::List(_, item) => {
                let ty = item.ty();
                Type { depth: ty.depth + 1, ..ty }
            }
            Self::Object(inner) | Self::Flagged(inner) | Self::Named(inner) => inner.ty(),
            Self::Coordinate(coordinate) => Type { element: coordinate.element, depth: 0 },
            Self::Clones(coordinate) => Type { element: coordinate.element, depth: 1 },
        }
    }

    fn coordinate(&mut self) -> Option<&mut Coordinate> {
        match self {
            Self::Coordinate(coordinate) | Self::Clones(coordinate) => Some(coordinate),
            Self::List(_, inner) | Self::Object(inner) | Self::Flagged(inner) | Self::Named(inner) => {
                inner.coordinate()
            }
            _ => None,
        }
    }

    /// If it holds unsplit vectors, the name and the shape of each of their coordinates.
    pub fn coordinates(&self) -> Vec<(String, Self)> {
        let mut shape = self.clone();
        let siblings = shape.coordinate().map(|first| first.siblings());
        let mut all = Vec::new();
        for sibling in siblings.into_iter().flatten() {
            if let Some(coordinate) = shape.coordinate() {
                *coordinate = sibling;
            }
            all.push((sibling.name(), shape.clone()));
        }
        all
    }

    /// Whether a container of this shape that is stored member by member has its items one after the other.
    fn has_items_of_one_member(&self) -> bool {
        let Self::List(Length::Stated, item) = self else { return false };
        matches!(**item, Self::Coordinate(coordinate) if coordinate.has_one_member())
    }

    /// Its bytes, if they are the same in every entry.
    pub fn bytes(&self) -> Option<usize> {
        match self {
            Self::Number(element) => Some(element.bytes()),
            Self::Packed(_, packing) => Some(packing.bytes()),
            Self::List(Length::Fixed(count), item) => item.bytes()?.checked_mul(*count),
            _ => None,
        }
    }

    /// The bytes of an array that another branch counts, when that says `count`.
    pub fn bytes_if_counted(&self, count: usize) -> Option<usize> {
        match self {
            Self::List(Length::Rest, item) => item.bytes()?.checked_mul(count),
            Self::Flagged(inner) => inner.bytes_if_counted(count)?.checked_add(1),
            _ => None,
        }
    }

    /// Appends `count` of these to `out`, as items at `depth`. `leaves` are the values of the entry's earlier leaves.
    #[inline]
    pub fn read(
        &self,
        count: usize,
        from: &mut Cursor<'_>,
        leaves: &[usize],
        out: &mut Array,
        depth: usize,
    ) -> Result<()> {
        let mut take = |bytes: usize| from.take(count.checked_mul(bytes).context(TOO_SHORT)?);
        match self {
            Self::Number(element) => out.values.extend::<true>(take(element.bytes())?),
            Self::Packed(_, packing) => {
                let packed = take(packing.bytes())?.chunks_exact(packing.bytes());
                out.values.extend_reals(packed.map(|bytes| packing.unpack(bytes)))?;
            }
            Self::Coordinate(coordinate) => {
                for _ in 0..count {
                    out.values.extend::<true>(coordinate.bytes(from)?);
                }
            }
            _ => {
                for _ in 0..count {
                    self.read_one(from, leaves, out, depth)?;
                }
            }
        }
        Ok(())
    }

    fn read_one(&self, from: &mut Cursor<'_>, leaves: &[usize], out: &mut Array, depth: usize) -> Result<()> {
        match self {
            Self::Number(_) | Self::Packed(..) | Self::Coordinate(_) => self.read(1, from, leaves, out, depth)?,
            Self::Named(inner) => {
                skip_class_name(from)?;
                inner.read_one(from, leaves, out, depth)?;
            }
            Self::Clones(coordinate) => {
                let Clones { count, mut objects, .. } = Clones::parse(from)?;
                for _ in 0..count {
                    ensure!(objects.u8()? != 0, "a TClonesArray has a gap");
                    out.values.extend::<true>(coordinate.bytes(&mut objects)?);
                }
                out.push_list(depth, count);
            }
            Self::ObjectBits => {
                let bits = from.u32()?;
                out.values.extend::<true>(&bits.to_be_bytes());
                from.take(if bits & IS_REFERENCED != 0 { 2 } else { 0 })?;
            }
            Self::CString if from.rest().is_empty() => out.values.extend::<true>(&[]),
            Self::Text | Self::CString => out.values.extend::<true>(from.text_bytes()?),
            Self::Flagged(inner) => {
                let _is_present = from.u8()?;
                inner.read_one(from, leaves, out, depth)?;
            }
            Self::Object(inner) => {
                let (version, mut members) = from.object()?;
                if version & MEMBERWISE != 0 {
                    ensure!(inner.has_items_of_one_member(), "it is stored member by member, which cannot be read");
                    // The items' class has a version, or else a checksum.
                    if members.u16()? == 0 {
                        members.u32()?;
                    }
                }
                inner.read_one(&mut members, leaves, out, depth)?;
                ensure!(members.rest().is_empty(), "a container holds more than its items");
            }
            Self::List(length, item) => {
                let count = match (length, item.bytes()) {
                    (Length::Fixed(count), _) => *count,
                    (Length::Stated, _) => from.u32()? as usize,
                    (Length::Leaf(leaf), _) => leaves[*leaf],
                    (Length::Rest, Some(bytes)) => from.rest().len() / bytes,
                    (Length::Rest, None) => {
                        let mut count = 0;
                        while !from.rest().is_empty() {
                            item.read_one(from, leaves, out, depth + 1)?;
                            count += 1;
                        }
                        out.push_list(depth, count);
                        return Ok(());
                    }
                };
                item.read(count, from, leaves, out, depth + 1)?;
                out.push_list(depth, count);
            }
        }
        Ok(())
    }

    /// Passes one of these. Gives its value as a length, which means something only for an integer.
    pub fn skip(&self, from: &mut Cursor<'_>, leaves: &[usize]) -> Result<usize> {
        match self.bytes() {
            Some(bytes) => Ok(from.take(bytes)?.iter().take(8).fold(0, |value, &byte| value << 8 | usize::from(byte))),
            None => self.read_one(from, leaves, &mut Array::new(self.ty(), 0), 0).map(|()| 0),
        }
    }
}
