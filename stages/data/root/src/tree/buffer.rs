//! The bytes of one stored object, and the pointers between the objects within it.
//!
//! A pointer is followed only when asked for, by going to where its target was first written. So there is no table of
//! objects to keep, and no recursion for a damaged file to exploit.

use anyhow::{Context, Result};

use crate::cursor::{Cursor, HAS_BYTE_COUNT, TOO_SHORT};
use crate::directory::Key;
use crate::file::File;

/// A class's name follows.
pub const NEW_CLASS: u32 = u32::MAX;
/// A reference is its target's position plus this, which leaves 0 for null and 1 for the outermost object.
pub const REFERENCE_OFFSET: usize = 2;
const CLASS_REFERENCE: u32 = 0x8000_0000;
/// Set in a `TObject` that is followed by the number of its process.
pub const IS_REFERENCED: u32 = 1 << 4;

pub struct Buffer {
    bytes: Vec<u8>,
    key_length: usize,
}

/// Where an object was first written. Equal pointers mean the same object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pointer(usize);

impl Buffer {
    pub fn read(file: &File, key: &Key) -> Result<Self> {
        Ok(Self { bytes: file.whole(key.object)?, key_length: key.length })
    }

    pub fn start(&self) -> Cursor<'_> {
        Cursor::new(&self.bytes)
    }

    fn at(&self, position: usize) -> Result<Cursor<'_>> {
        let mut cursor = self.start();
        cursor.take(position)?;
        Ok(cursor)
    }

    fn referred(&self, reference: u32) -> Option<usize> {
        (reference as usize).checked_sub(self.key_length + REFERENCE_OFFSET)
    }

    /// Passes a pointer, and its target if that is written in its place.
    pub fn pointer(&self, cursor: &mut Cursor<'_>) -> Result<Option<Pointer>> {
        let position = cursor.position();
        let word = cursor.u32()?;
        match word.checked_sub(HAS_BYTE_COUNT) {
            Some(length) => cursor.take(length as usize).map(|_| Some(Pointer(position))),
            None => Ok(self.referred(word).map(Pointer)),
        }
    }

    /// The target's class, and its bytes.
    pub fn follow(&self, pointer: Pointer) -> Result<(&str, Cursor<'_>)> {
        let mut cursor = self.at(pointer.0)?;
        let length = cursor.u32()?.wrapping_sub(HAS_BYTE_COUNT);
        let mut target = cursor.split(length as usize)?;
        let class = match target.u32()? {
            NEW_CLASS => class_name(&mut target),
            tag => class_name(&mut self.at(self.referred(tag ^ CLASS_REFERENCE).context(TOO_SHORT)? + 4)?),
        };
        Ok((class?, target))
    }

    /// The items of a `TObjArray`.
    pub fn array(&self, mut cursor: Cursor<'_>) -> Result<Vec<Option<Pointer>>> {
        let (count, mut items) = collection(&mut cursor)?;
        let _lower_bound = items.u32()?;
        (0..count).map(|_| self.pointer(&mut items)).collect()
    }

    /// The items of a `TList`, each of which has a text of options after it.
    pub fn list(&self, mut cursor: Cursor<'_>) -> Result<Vec<Option<Pointer>>> {
        let (count, mut items) = collection(&mut cursor)?;
        let mut pointers = Vec::new();
        for _ in 0..count {
            pointers.push(self.pointer(&mut items)?);
            let _options = items.text_bytes()?;
        }
        Ok(pointers)
    }
}

fn class_name<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let name = std::ffi::CStr::from_bytes_until_nul(cursor.rest()).ok().and_then(|name| name.to_str().ok());
    let name = name.context("a class has no name, so the file is damaged")?;
    cursor.take(name.len() + 1)?;
    Ok(name)
}

fn collection<'a>(cursor: &mut Cursor<'a>) -> Result<(u32, Cursor<'a>)> {
    let (_, mut members) = cursor.object()?;
    object_base(&mut members)?;
    let _name = members.text_bytes()?;
    Ok((members.u32()?, members))
}

/// The members of a `TObject`.
pub struct ObjectBase {
    pub id: u32,
    pub bits: u32,
}

pub fn object_base(cursor: &mut Cursor<'_>) -> Result<ObjectBase> {
    if u32::from(cursor.u16()?) << 16 & HAS_BYTE_COUNT != 0 {
        cursor.u32()?;
    }
    let base = ObjectBase { id: cursor.u32()?, bits: cursor.u32()? };
    cursor.take(if base.bits & IS_REFERENCED != 0 { 2 } else { 0 })?;
    Ok(base)
}

/// Passes a `TNamed`. Gives its name and title.
pub fn named(cursor: &mut Cursor<'_>) -> Result<(String, String)> {
    let (_, mut members) = cursor.object()?;
    object_base(&mut members)?;
    Ok((members.text()?, members.text()?))
}
